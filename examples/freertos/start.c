/* Start-up code, and semihosting for output. */
#include <stdint.h>
#include <string.h>

extern char data_start[], data_end[], data_image[], bss_start[], bss_end[], stack_top[];
void SVC_Handler(void), PendSV_Handler(void), SysTick_Handler(void);
int main(void);

static void semihost(uint32_t operation, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { semihost(0x04, (uintptr_t)text); }

_Noreturn void finish(int status) {
    for (;;) semihost(0x18, status ? 0x20023 : 0x20026);
}

static void fault(void) { finish(1); }

void reset(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
    __asm__ volatile("dsb; isb" ::: "memory");
#endif
    memcpy(data_start, data_image, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    finish(main());
}

__attribute__((used, section(".vectors"))) static void *const vectors[16] = {
    stack_top, reset, fault, fault, [11] = SVC_Handler, [14] = PendSV_Handler, SysTick_Handler,
};
