/* Calls the function in gcd.clif, and tells the debugger or simulator whether it was right. */

unsigned gcd(unsigned, unsigned);

void reset(void) {
    register unsigned operation __asm__("r0");
    unsigned reason = gcd(1071, 462) == 21 ? 0x20026 : 0x20023; /* success, or an error */
    register unsigned argument __asm__("r1") = reason;
    operation = 0x18; /* semihosting's SYS_EXIT */
    for (;;) __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(argument));
}

__attribute__((section(".vectors"), used)) static void (*const vector)(void) = reset;
