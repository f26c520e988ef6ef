/* Reaches the memory of paged.wat, as an object and as an image. RAM is zero for a flat one. */
#include "app.h"

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static app_t app;
_Static_assert(!RAM || sizeof app <= RAM, "the whole instance fits");

static int same(const void *bytes, const char *text, int length) {
    while (length--) if (((const char *)bytes)[length] != text[length]) return 0;
    return 1;
}

static int reach(const mcu_wasm_region *memory) {
    char text[16];
    uint32_t used = mcu_wasm_ram_used(memory);
    CHECK(!mcu_wasm_read(memory, 0x8001, text, 13) && same(text, "\0\0coovernts\0", 13));
    CHECK(same(mcu_wasm_view(memory, 0x807b, 16), "across two pages", 16));
    CHECK(!mcu_wasm_read(memory, 0x1fff8, text, 8) && same(text, "\0\0at end", 8));
    CHECK(mcu_wasm_read(memory, 0x1fff8, text, 9) == MCU_WASM_MEMORY_OUT_OF_BOUNDS);
    CHECK(mcu_wasm_write(memory, 0xffffffff, text, 2) == MCU_WASM_MEMORY_OUT_OF_BOUNDS);
    CHECK(mcu_wasm_bytes(memory, 0x20000, 0) && !mcu_wasm_bytes(memory, 0x20001, 0));
    CHECK(!mcu_wasm_view(memory, 0x5000, 4) == !!RAM && mcu_wasm_ram_used(memory) == used);

    /* Across two pages, and then across the start of the window. */
    CHECK(!mcu_wasm_write(memory, 0x1007e, "host", 4) && same(mcu_wasm_view(memory, 0x1007d, 6), "\0host", 6));
    CHECK(mcu_wasm_ram_used(memory) == (RAM ? used + 2 * 132 : 0));
    CHECK(!mcu_wasm_write(memory, 0x7efe, "seam", 4) && same(mcu_wasm_bytes(memory, 0x7efe, 4), "seam", 4));
    CHECK(same(mcu_wasm_view(memory, 0x1007e, 4), "host", 4));
    return 0;
}

static int run_out(void) {
    int64_t result;
    int32_t stored = 0;
    mcu_wasm_trap trap;
    CHECK(!app_call_hash(&app, 0x9000, 0, 0x1000, &result) && !result);
    while (!(trap = app_call_store(&app, 0x1f000 - 1000 * stored, stored + 1, 0, &result))) stored++;
    CHECK(trap == MCU_WASM_OUT_OF_RAM && stored > 10 && mcu_wasm_ram_used(&app.control.memory) + 132 > RAM);
    CHECK(mcu_wasm_write(&app.control.memory, 0x4000, "x", 1) == MCU_WASM_OUT_OF_RAM);
    CHECK(app_call_fill(&app, 0x1f000, 9, 200, &result) == MCU_WASM_OUT_OF_RAM);
    /* What is in RAM is whole, and can still be written. */
    CHECK(!app_call_store(&app, 0x1f004, 0, 0, &result));
    while (stored--) CHECK(!app_call_load(&app, 0x1f000 - 1000 * stored, 0, 0, &result) && result == stored + 1);
    CHECK(!app_init(&app, sizeof app, 1024) && !app_call_load(&app, 0x1f000, 0, 0, &result) && !result);
    return 0;
}

#ifdef __arm__
#include "mcu_wasm_loader.h"
extern const char image[], image_end[];
__asm__(".section .rodata.image\n.balign 8\nimage: .incbin \"app.img\"\nimage_end:\n.text");

static int load(void) {
    static uint64_t ram[(RAM ? RAM : 0x20100) / 8];
    mcu_wasm_instance instance;
    uint64_t slots[3] = {0x1007e};
    int line;
    CHECK(((const mcu_wasm_image *)image)->version == (RAM ? 2 : 1) && !mcu_wasm_check(image, image_end - image, CPU));
    CHECK(!mcu_wasm_instantiate(&instance, image, ram, sizeof ram, NULL, 0, 1024, 0));
    if ((line = reach(&instance.control->memory))) return line;
    CHECK(!mcu_wasm_call(&instance, "load", "iii:I", slots) && same(slots, "host", 5));
    return 0;
}
#else
static int load(void) { return 0; }
#endif

int main(void) {
    int line;
    CHECK(!app_init(&app, sizeof app, 1024));
    if ((line = reach(app_get_memory(&app))) || (line = load())) return line;
    return RAM ? run_out() : 0;
}
