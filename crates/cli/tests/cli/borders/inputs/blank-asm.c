/* Assembly with no instructions still has its outputs, ties and clobbers. Gives 0, or a line. */
#define CHECK(x) if (!(x)) return __LINE__
typedef unsigned long long u64;

int main(void) {
    volatile char local = 0;
#ifdef __MSP430__
    register unsigned sp __asm__("r1");
#else
    register unsigned sp __asm__("sp");
#endif
    __asm__ volatile("" : "=r"(sp));
    CHECK((unsigned)&local - sp < 100);
    __asm__ volatile("  /* a comment */\n" : "=r"(sp));
    CHECK((unsigned)&local - sp < 100);

    int word = 5, in_memory = 6, either = 7, anywhere = 8;
    __asm__("" : "+r"(word), "+m"(in_memory));
    __asm__("" : "+r,m"(either));
    __asm__("" : "+g"(anywhere) : "i"(3), "X"(word));
    CHECK(word == 5 && in_memory == 6 && either == 7 && anywhere == 8);

    register int passed __asm__("r5") = 77;
    register int received __asm__("r5");
    __asm__ volatile("" : "=r"(received) : "r"(passed) : "r6", "cc", "memory");
    CHECK(received == 77);
#ifndef __MSP430__
    u64 wide = 0x1122334455667788;
    float single = 1.5f;
    __asm__("@ %0 and %1" : "+r"(wide), "+r"(single));
    CHECK(wide == 0x1122334455667788 && single == 1.5f);
#endif
    return 0;
}
