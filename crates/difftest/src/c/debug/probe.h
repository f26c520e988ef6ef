/* Two ways to stop at a line: in a call, and in place, where scratch registers hold values too. */

extern volatile short place;
extern unsigned char visits[4096];
void probe(short line), finish(int status);

/* An instruction that no compiler makes, and that the debugger puts its breakpoints on.
   The call changes no register. */
#if defined __MSP430__
#define MARKER "call #stop"
#elif defined __arm__ || defined __aarch64__
#define MARKER "sev"
#else
#define MARKER "pause"
#endif

#define MARK(line) \
    (visits[line % sizeof visits] < 2 && ({ \
        visits[line % sizeof visits]++; \
        place = line; \
        __asm__ volatile(MARKER ::: "cc", "memory"); \
        0; \
    }))
