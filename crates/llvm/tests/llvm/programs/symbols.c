extern int absent __attribute__((weak));

int order;
__attribute__((constructor(200))) static void second(void) { order = HIDE(order) * 10 + 2; }
__attribute__((constructor(101))) static void first(void) { order = HIDE(order) * 10 + 1; }
__attribute__((constructor)) static void third(void) { order = HIDE(order) * 10 + 3; }

int original(void) { return HIDE(5); }
int renamed(void) __attribute__((weak, alias("original")));
int counter = 9;
extern int same_counter __attribute__((alias("counter")));

__attribute__((section(".data.special"), aligned(32))) int16_t table[4] = {1, -2, 3, -4};
int odd_name __asm__("a name \"with\" \\ and \xc3\xa9") = 4;

struct node { const struct node *next; int16_t *entry; int (*action)(void); uintptr_t number; double real; };
const struct node ring[2] = {
    {&ring[1], &table[3], original, (uintptr_t)&table[1] + 2, 0.1},
    {&ring[0], table - 1, renamed, 77, -1e300},
};

int main(void) {
    CHECK(!HIDE(&absent) && order == 123 && HIDE(odd_name) == 4);
    CHECK(renamed() == 5 && HIDE(&same_counter) == &counter);
    CHECK(HIDE((uintptr_t)table) % 32 == 0);

    const struct node *node = HIDE(&ring[0]);
    CHECK(node->next->next == node && *node->entry == -4 && node->next->entry[2] == -2);
    CHECK(node->action() + node->next->action() == 10 && *(int16_t *)node->number == 3);
    CHECK(node->real == 0.1 && node->next->real == -1e300);
    return DONE;
}
