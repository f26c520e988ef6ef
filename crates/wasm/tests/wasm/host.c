/* The firmware for app.wat. It returns the line of the check that failed. */
#define APP_MEMORY_CAPACITY 96
#include "app.h"

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)
#define STACK (sizeof(void *) == 2 ? 700 : 1200)

/* Floats are compared by their bits, so that no library is needed. */
#define FLOAT_BITS(x) ((union { float real; uint32_t bits; }){x}.bits)
#define DOUBLE_BITS(x) ((union { double real; uint64_t bits; }){x}.bits)

static app_t one, two;
static int32_t bias = 3;

double app_import_env_scale(app_t *app, int32_t by, double value) { return by == 2 ? value : 0; }

void app_import_env_pair(app_t *app, int64_t value, int32_t *low, int64_t *next) {
    *low = (int32_t)value;
    *next = value + (app == &one);
}

void app_import_env_refuse(app_t *app) { app_trap(app, MCU_WASM_HOST); }

/* Calls back in, where a trap must end only the inner call. */
int32_t app_import_env_again(app_t *app, int32_t depth) {
    int32_t result = -1000;
    int64_t quotient;
    mcu_wasm_trap trap = depth ? app_call_nest(app, depth - 1, &result) : app_call_divide(app, 1, 0, &quotient);
    return trap == MCU_WASM_DIVISION_BY_ZERO ? 0 : result;
}

static int traps(void) {
    int32_t word;
    int64_t wide = 77;
    CHECK(app_call_divide(&one, INT64_MIN, -1, &wide) == MCU_WASM_INTEGER_OVERFLOW && wide == 77);
    CHECK(app_call_load(&one, 57, &wide) == MCU_WASM_MEMORY_OUT_OF_BOUNDS);
    CHECK(app_call_load(&one, 0x10001, &wide) == MCU_WASM_MEMORY_OUT_OF_BOUNDS);
    CHECK(app_call_indirect(&one, 1, &word) == MCU_WASM_SIGNATURE_MISMATCH);
    CHECK(app_call_indirect(&one, 2, &word) == MCU_WASM_TABLE_OUT_OF_BOUNDS);
    CHECK(app_call_refused(&one) == MCU_WASM_HOST && *app_get_count(&one) != 0);
    CHECK(app_call_store_both(&one, 60) == MCU_WASM_MEMORY_OUT_OF_BOUNDS && one.memory[60] == 0x2a);
    CHECK(app_call_nest(&one, 1, &word) == MCU_WASM_OK && word == 2);
    CHECK(app_call_nest(&one, 10000, &word) == MCU_WASM_OK && word < 0);
    return 0;
}

/* Keeps many values in registers across a trap from deep in the module. */
static __attribute__((noinline)) int registers_survive(void) {
    static volatile unsigned seed = 1;
    static volatile float real = 1.5f;
    unsigned a = seed + 1, b = seed + 2, c = seed + 3, d = seed + 4, e = seed + 5, f = seed + 6, g = seed + 7, h = seed + 8;
    float x = real, y = real;
    int64_t wide;
    CHECK(app_call_deep(&one, 123456789123, 1e30, &wide) == MCU_WASM_STACK_OVERFLOW);
    CHECK(a == 2 && b == 3 && c == 4 && d == 5 && e == 6 && f == 7 && g == 8 && h == 9);
    CHECK(FLOAT_BITS(x) == FLOAT_BITS(1.5f) && FLOAT_BITS(y) == FLOAT_BITS(1.5f));
    return 0;
}

/* Paints the stack, recurses without end, and finds how deep the paint was touched. */
static __attribute__((noinline)) int stack_is_bounded(void) {
    int64_t wide;
    volatile uint8_t *top;
#ifdef __MSP430__
    __asm__ volatile("mov r1, %0" : "=r"(top));
#else
    __asm__ volatile("mov %0, sp" : "=r"(top));
#endif
    int depth = 2 * STACK;
    for (int below = 1; below <= depth; below++) top[-below] = 0xa5;
    CHECK(app_call_deep(&one, 123456789123, 1e30, &wide) == MCU_WASM_STACK_OVERFLOW);
    while (top[-depth] == 0xa5) depth--;
    CHECK(depth <= (int)STACK && depth > (int)STACK - APP_LEAST_STACK_SIZE);
    return 0;
}

int main(void) {
    int32_t word;
    int64_t wide;
    double real;
    CHECK(app_call_bump(&one, &word) == MCU_WASM_STACK_OVERFLOW); /* It is not initialised yet. */
    app_bind_env_bias(&one, &bias);
    app_bind_env_bias(&two, &bias);
    CHECK(app_init(&one, 63, STACK) == MCU_WASM_TOO_SMALL);
    CHECK(app_init(&one, sizeof one, 64) == MCU_WASM_STACK_OVERFLOW);
    one.memory[20] = one.memory[80] = 0xff;
    CHECK(app_init(&one, sizeof one, STACK) == MCU_WASM_OK && one.memory[20] == 0);
    CHECK(app_init_zeroed(&two, sizeof two, APP_LEAST_STACK_SIZE) == MCU_WASM_OK);

    CHECK(app_call_bump(&one, &word) == MCU_WASM_OK && word == 8);
    CHECK(app_call_indirect(&one, 0, &word) == MCU_WASM_OK && word == 11);
    CHECK(app_call_bump(&two, &word) == MCU_WASM_OK && word == 8);
    CHECK(app_call_load(&one, 1, &wide) == MCU_WASM_OK && wide == 0x0807060504030201);
    CHECK(app_call_mixed(&one, 2, 0.25, 0x100000007, &real, &word, &wide) == MCU_WASM_OK);
    CHECK(DOUBLE_BITS(real) == DOUBLE_BITS(0.25) && word == 7 && wide == 0x100000008);

    int failed = traps();
    if (failed || (failed = registers_survive()) || (failed = stack_is_bounded())) return failed;

    CHECK(app_call_grow(&one, 33, &word) == MCU_WASM_OK && word == -1 && one.control.refused_pages == 33);
    CHECK(app_call_grow(&one, 32, &word) == MCU_WASM_OK && word == 64 && one.memory[80] == 0);
    CHECK(app_get_memory(&one)->size == 96 && app_call_load(&one, 88, &wide) == MCU_WASM_OK);
    CHECK(app_call_load(&two, 88, &wide) == MCU_WASM_MEMORY_OUT_OF_BOUNDS);
    return 0;
}
