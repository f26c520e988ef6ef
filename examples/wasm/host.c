/* Firmware that runs one module image from two flash addresses, and outlives its mistakes. */
#include "mcu_wasm_loader.h"

int putchar(int);

/* A real host would receive an image and write it to flash. */
__asm__(".section .rodata.images, \"a\"\n"
        ".balign 8\n first_image: .incbin \"plugin.img\"\n first_end:\n"
        ".space 1000\n"
        ".balign 8\n second_image: .incbin \"plugin.img\"\n"
        ".text");
extern const uint8_t first_image[], first_end[], second_image[];

static mcu_wasm_instance instance;

static void print(const char *text) {
    while (*text) putchar(*text++);
}

static mcu_wasm_trap module_print(mcu_wasm_control *control, uint64_t *slots) {
    uint32_t length = slots[1];
    const char *text = mcu_wasm_bytes(&control->memory, slots[0], length);
    if (!text) return MCU_WASM_MEMORY_OUT_OF_BOUNDS;
    while (length--) putchar(*text++);
    return MCU_WASM_OK;
}

static const mcu_wasm_import imports[] = {{"env", "print", "ii:", module_print}};

/* A watchdog: the timer's interrupt stops whatever the module is doing. */
static volatile uint32_t *const systick = (volatile uint32_t *)0xe000e010;
void SysTick_Handler(void) {
    systick[0] = 0;
    instance.control->interrupt = 1;
}

static void share(uint64_t total) {
    if (mcu_wasm_call(&instance, "share", "I:I", &total)) return;
    print("share: ");
    putchar('0' + (int)total);
    print("\n");
}

static void survive(const char *name, const char *signature, uint32_t fuel) {
    uint64_t slot;
    instance.control->fuel = fuel;
    print(name);
    switch (mcu_wasm_call(&instance, name, signature, &slot)) {
    case MCU_WASM_MEMORY_OUT_OF_BOUNDS: print(": out of bounds\n"); break;
    case MCU_WASM_STACK_OVERFLOW: print(": stack overflow\n"); break;
    case MCU_WASM_OUT_OF_FUEL: print(": out of fuel\n"); break;
    case MCU_WASM_INTERRUPTED: print(": interrupted\n"); break;
    default: print(": something else\n");
    }
}

static int run(const uint8_t *image) {
    static struct { uint64_t ram[48]; volatile uint32_t guard; } block = {.guard = 0x5afe};
    if (mcu_wasm_check(image, first_end - first_image, CPU)) return 1;
    if (mcu_wasm_instantiate(&instance, image, block.ram, sizeof block.ram, imports, 1, 1024, 100))
        return 2;
    share(8);
    survive("scribble", ":", 10000);
    survive("recurse", ":i", 10000);
    survive("spin", ":", 10000);
    systick[1] = 50000;
    systick[0] = 7;
    survive("spin", ":", UINT32_MAX);
    share(8);
    return block.guard != 0x5afe;
}

int main(void) {
    print("at the first address\n");
    if (run(first_image)) return 1;
    print("at the second address\n");
    return run(second_image);
}
