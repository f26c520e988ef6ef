#define CHECK(holds) if (!(holds)) return __LINE__
static volatile int three = 3;
__attribute__((used)) static int cell = 40;

__asm__(".set STEP, 5\n"
        ".macro bump reg\n add #STEP, \\reg\n .endm\n"
        ".section .text.outer, \"ax\", @progbits\n"
        "outer: add &cell, r12\n ret\n"
        ".text");
int outer(int);

__attribute__((naked, noinline)) static int triangle(int unused, int n) {
    __asm__("clr r12");
    __asm__("1: add r13, r12");
    __asm__("dec r13\n jnz 1b\n br #outer");
}

int main(void) {
    int x = three;
    CHECK(outer(x) == 43);
    CHECK(triangle(0, x + 1) == 50);
    __asm__("bump %0\n .rept 2\n inc %0\n .endr" : "+r"(x));
    CHECK(x == 10);
    __asm__ volatile("bis.b #1, &cell\n mov %2, %0\n add @%0, %1" : "=&r"(x), "+m"(cell) : "i"(&three) : "memory");
    CHECK(cell == 44);
    __asm__ volatile("push %1\n call #outer\n pop %0" : "=r"(x) : "r"(three) : "r12");
    CHECK(x == 3);
    return 0;
}
