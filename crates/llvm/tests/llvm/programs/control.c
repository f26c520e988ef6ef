OPAQUE int interpret(const uint8_t *code) {
    static const void *const steps[] = {&&stop, &&increment, &&twice, &&stop};
    int value = 0;
    goto *steps[*code++];
increment:
    value++;
    goto *steps[*code++];
twice:
    value *= 2;
    goto *steps[*code++];
stop:
    return value;
}

/* The loop has two ways in. */
OPAQUE int irreducible(int count, int skip) {
    int total = 0;
    if (skip) goto middle;
    while (count > 0) {
        total += HIDE(10);
    middle:
        total += HIDE(1);
        count--;
    }
    return total;
}

OPAQUE int logic(int a, int b, float c) {
    if ((a > 3) & ((b == 2) | !(c < 1))) return HIDE(a);
    if ((a == b) | (c != c)) return HIDE(-1);
    return b;
}

OPAQUE int checked(int value) {
    if (__builtin_expect(value < 0, 0)) __builtin_trap();
    if (value > 100) __builtin_unreachable();
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value + 1;
}

int main(void) {
    CHECK(interpret((const uint8_t[]){1, 2, 1, 2, 2, 0}) == 12);
    CHECK(irreducible(3, 0) == 33 && irreducible(3, 1) == 23);
    CHECK(logic(4, 2, 0) == 4 && logic(5, 0, 1) == 5 && logic(4, 0, 0) == 0);
    CHECK(logic(1, 1, 0) == -1 && logic(1, 2, __builtin_nanf("")) == -1);
    CHECK(checked(41) == 42);
    return DONE;
}
