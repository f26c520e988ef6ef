// Each check gives its line if it fails.
#define CHECK(holds) if (!(holds)) return __LINE__
#define APART __attribute__((noinline))
#define THUMB1 (__ARM_ARCH_ISA_THUMB == 1 && __thumb__)
typedef unsigned long long u64;
static volatile int three = 3;

__attribute__((used)) static int hidden_count = 40;
__attribute__((used)) static int add_hidden(int unused, int b) { return b + hidden_count; }

__asm__(".syntax unified\n"
        ".set STEP, 5\n"
        ".macro bump reg\n adds \\reg, #STEP\n .endm\n"
        ".section .text.outer, \"ax\"\n"
        ".type outer, %function\n"
        "outer: push {r4, lr}\n movs r1, r0\n bl add_hidden\n ldr r1, =hidden_count\n"
        " ldr r1, [r1]\n adds r0, r1\n pop {r4, pc}\n .ltorg\n"
        ".section .rodata.words, \"a\"\n .balign 4\n"
        "words: .word 11, 22\n"
        ".text");
int outer(int);
extern const int words[2];

// Its statements share labels, and it takes its second argument where the convention has it.
__attribute__((naked)) static int triangle(int unused, int n) {
    __asm__("movs r0, #0");
    __asm__("1: adds r0, r1");
    __asm__("subs r1, %0" ::"i"(1));
    __asm__("bne 1b");
    __asm__("ldr r1, value\n ldr r1, [r1]\n adds r0, r1\n bx lr");
    __asm__(".align 2\n value: .word %c0" ::"i"(&words[1]));
}

static inline __attribute__((always_inline)) int spin(int n) {
    int sum = 0;
    __asm__("again%=: adds %1, %0\n subs %0, #1\n bne again%=" : "+l"(n), "+l"(sum)::"cc");
    return sum;
}

APART static int jumps(int x) {
    int y;
    __asm__ goto("adds %0, %1, #1\n cmp %1, #1\n beq %l[one]\n bgt %l[more]" : "=&l"(y) : "l"(x) : "cc" : one, more);
    return y;
one:
    return y + 10;
more:
    return y + 20;
}

APART static u64 swap(u64 x) {
    u64 y;
    __asm__("mov %Q0, %R1\n mov %R0, %Q1" : "=&r"(y) : "r"(x));
    return y;
}

APART static int named(int x) {
    register int high __asm__("r8") = x, scratch __asm__("r12") = 7, low __asm__("r2");
    __asm__("add r8, r12\n mov r2, r8\n add r8, r2" : "+r"(high), "=&r"(low) : "r"(scratch));
    return high + low;
}

APART static int clobbers(int a, int b) {
    int c = a * b;
    __asm__ volatile("movs r0, #0\n mov r8, r0\n mov r10, r0\n mov r12, r0\n mov lr, r0\n movs r4, #0\n movs r1, #0"
                     ::: "r0", "r1", "r4", "r8", "r10", "r12", "lr", "cc");
    return a + b + c;
}

APART static int calls(int x) {
    register int r0 __asm__("r0") = 0, r1 __asm__("r1") = x;
    __asm__ volatile("bl %c2" : "+r"(r0), "+r"(r1) : "i"(add_hidden) : "r2", "r3", "r12", "lr", "cc", "memory");
    return r0;
}

APART static int memory(int *p) {
    int t, copy = 0;
    __asm__("ldr %0, %1\n adds %0, %3\n str %0, %1\n str %0, %2" : "=&l"(t), "+m"(*p), "=m"(copy) : "I"(2) : "cc");
    __asm__("adds %0, #1" : "+lm"(copy)::"cc");
    return copy;
}

APART static int same_twice(int x) {
    int a = x, b = x;
    __asm__("adds %0, #1\n adds %1, #2\n adds %0, %2" : "+&l"(a), "+l"(b) : "l"(three) : "cc");
    __asm__("adds %0, #1\n adds %1, #2" : "=l"(a), "=l"(b) : "0"(a), "1"(a) : "cc");
    return a * b;
}

extern const int __start_marks[], __stop_marks[];
register unsigned stack_pointer __asm__("sp");

int main(void) {
    int x = three, cell = 4;
    CHECK(outer(x) == 83 && words[0] == 11);
    CHECK(triangle(0, x + 1) == 32);
    CHECK(spin(x) + spin(x + 1) == 16);
    CHECK(jumps(x - 3) == 1 && jumps(x - 2) == 12 && jumps(x) == 24);
    CHECK(swap(0x100000002ull * x) == 0x600000003ull);
    CHECK(named(x) == 30);
    CHECK(clobbers(x, x + 1) == 19);
    CHECK(calls(x) == 43);
    CHECK(memory(&cell) == 7 && cell == 6);
    CHECK(same_twice(x) == 72);
    __asm__("bump %0\n .rept 2\n bump %0\n .endr" : "+l"(x)::"cc");
    CHECK(x == 18);
    __asm__("ldr %0, =0x12345678 + STEP" : "=l"(x));
    CHECK(x == 0x1234567d);
    __asm__("movs %0, #%c1\n adds %0, #%n2\n adds %0, #(%B3 & 7)" : "=l"(x) : "n"(9), "n"(-4), "n"(5) : "cc");
    CHECK(x == 15);
    __asm__ volatile("1: nop\n .pushsection marks, \"aR\"\n .balign 4\n .word 1b, %c0\n .popsection" ::"i"(77));
    CHECK(__stop_marks - __start_marks == 2 && __start_marks[1] == 77);
    CHECK((unsigned)__start_marks[0] - (unsigned)main < 2000);
    __asm__ volatile("adr %0, 1f\n b 1f\n .balign 16\n1:" : "=l"(x));
    CHECK(x % 16 == 0);
    CHECK((unsigned)&cell - stack_pointer < 200);
    __asm__ volatile("push {%1}\n pop {%0}" : "=l"(x) : "l"(three));
    CHECK(x == 3);
#if !THUMB1
    x = -three;
    __asm__("cmp %0, #0\n it lt\n neglt %0, %0" : "+r"(x)::"cc");
    u64 sum = 0xffffffffu;
    __asm__("umlal %Q0, %R0, %1, %1" : "+r"(sum) : "r"(x));
    CHECK(sum == 0x100000008ull);
    __asm__("ldrd %0, %H0, %1" : "=&r"(sum) : "Q"(*(const u64 *)words));
    CHECK(sum == (22ull << 32 | 11));
    int saved[8];
    __asm__ volatile("stmia %0, {r4-r11}" ::"r"(saved) : "memory");
#endif
#if __ARM_FEATURE_DSP && __ARM_ARCH >= 6
    unsigned low = three, high = 4;
    __asm__("umaal %0, %1, %2, %2" : "+r"(low), "+r"(high) : "r"(0x10000 * three));
    CHECK(low == 7 && high == 9);
#endif
#if __ARM_FP
    float f = three;
    register float odd __asm__("s3") = f;
    __asm__("vadd.f32 %0, %0, %1\n vadd.f32 s3, s3, %0" : "+&t"(f), "+t"(odd));
    CHECK(f == 6 && odd == 9);
    __asm__("vcvt.s32.f32 %0, %1" : "=t"(x) : "x"(f));
    CHECK(x == 6);
    __asm__("mov %0, %1" : "=r"(x) : "r"(f));
    CHECK(x == 0x40c00000);
    double d = three;
    __asm__("vmov %Q0, %R0, %P1" : "=r"(sum) : "w"(d));
    CHECK(sum == 0x4008000000000000ull);
#endif
#if __ARM_ARCH_PROFILE == 'M'
    __builtin_arm_wsr("primask", 1);
    CHECK(__builtin_arm_rsr("primask") == 1);
#endif
    return 0;
}
