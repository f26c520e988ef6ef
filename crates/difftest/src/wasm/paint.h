/* What the hosts of `paint.rs` share. */
#include <stddef.h>
#include <stdint.h>

void harness_write(const void *bytes, size_t length);

/* How far the paint goes past the size that is given. */
#define OVERHANG 768
#define PAINT 0xc5

#ifdef __MSP430__
#define READ_STACK_POINTER "mov r1, %0"
#else
#define READ_STACK_POINTER "mov %0, sp"
#endif

/* Makes a call on a painted stack, and reports `size`, `depth`, the status and the bytes used.
   GCC keeps outgoing arguments within the frame, so the stack pointer is that of the call. */
#define MEASURE(status, size, depth, call) do { \
        volatile uint8_t *top, *at; \
        __asm__ volatile(READ_STACK_POINTER : "=r"(top)); \
        for (at = top - (size) - OVERHANG; at < top; at++) *at = PAINT; \
        status = call; \
        for (at = top - (size) - OVERHANG; at < top && *at == PAINT; at++) {} \
        uint16_t record[] = {size, depth, status, top - at}; \
        harness_write(record, sizeof record); \
    } while (0)

/* Every import. It takes no stack. */
static __attribute__((used)) unsigned nothing(void) { return 0; }
