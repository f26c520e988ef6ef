/* The firmware for tasks.wat. It returns the line of the check that failed. */
#include "app.h"

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)
#define FLOAT_BITS(x) ((union { float real; uint32_t bits; }){x}.bits)
#define DOUBLE_BITS(x) ((union { double real; uint64_t bits; }){x}.bits)
#define GUARD 8
#define WORDS (APP_LEAST_TASK_STACK_SIZE / 8)
#define PLAIN (APP_LEAST_STACK_SIZE + 600)
#define PAINT 0xa5a5a5a5a5a5a5a5

static app_t app;
static uint64_t stacks[2][GUARD + WORDS];
static mcu_wasm_task task, other;
static int waits, imports_on_a_tasks_stack;

int64_t app_import_env_wait(app_t *it, int32_t how, double value) {
    volatile char here;
    imports_on_a_tasks_stack += (uintptr_t)&here - (uintptr_t)stacks < sizeof stacks;
    if (how == 8) app_trap(it, MCU_WASM_TABLE_OUT_OF_BOUNDS);
    if (waits++ < how) app_suspend(it);
    return DOUBLE_BITS(value) == DOUBLE_BITS(2.5) ? 0x100000000 : 0;
}

int32_t app_import_env_back(app_t *it, int32_t depth) {
    int32_t result = 0;
    return depth && app_call_nest(it, depth - 1, &result) ? -100 : result;
}

void app_import_env_echo(app_t *it, int32_t add, const mcu_wasm_v128 *in, mcu_wasm_v128 *out, float *real) {
    uint64_t low = in->halves[0], high = in->halves[1];
    out->halves[0] = high + add, out->halves[1] = low, *real = 1.5f;
}

/* Two calls share the processor, while the host keeps values of its own in registers. */
static __attribute__((noinline)) int by_fuel(void) {
    static volatile unsigned seed = 1;
    static volatile float real = 1.5f;
    unsigned a = seed + 1, b = seed + 2, c = seed + 3, d = seed + 4, e = seed + 5, turns = 0;
    float x = real, y = real, sums[4];
    int64_t mixes[4];
    app.control.fuel = 50 + 31;
    CHECK(!app_call_mix(&app, 50, &mixes[0], &sums[0]) && !app_call_mix(&app, 31, &mixes[1], &sums[1]));
    CHECK(app_call_mix(&app, 1, &mixes[2], &sums[2]) == MCU_WASM_OUT_OF_FUEL);
    mcu_wasm_trap first = app_start_mix(&app, &task, 50), second = app_start_mix(&app, &other, 31);
    CHECK(first == MCU_WASM_SUSPENDED && task.reason == MCU_WASM_OUT_OF_FUEL);
    CHECK(mcu_wasm_resume(&task) == MCU_WASM_SUSPENDED); /* There is still no fuel. */
    for (; first == MCU_WASM_SUSPENDED; turns++) {
        app.control.fuel = 7;
        if (second == MCU_WASM_SUSPENDED) second = mcu_wasm_resume(&other);
        app.control.fuel = 5;
        first = mcu_wasm_resume(&task);
    }
    CHECK(!first && !second && turns == 10 && !app.control.fuel);
    app_finish_mix(&task, &mixes[2], &sums[2]);
    app_finish_mix(&other, &mixes[3], &sums[3]);
    CHECK(mixes[0] == mixes[2] && mixes[1] == mixes[3] && mixes[0] != mixes[1]);
    CHECK(FLOAT_BITS(sums[2]) == FLOAT_BITS(637.5f) && FLOAT_BITS(sums[3]) == FLOAT_BITS(248.0f));
    CHECK(a == 2 && b == 3 && c == 4 && d == 5 && e == 6);
    CHECK(FLOAT_BITS(x) == FLOAT_BITS(1.5f) && FLOAT_BITS(y) == FLOAT_BITS(1.5f));
    CHECK(mcu_wasm_resume(&task) == MCU_WASM_HOST); /* It has ended. */
    return 0;
}

static int by_import(void) {
    int64_t wide;
    int32_t word;
    float real;
    static mcu_wasm_v128 vector = {{1, 2}}, echoed;
    app.control.fuel = 1000, waits = 0;
    CHECK(app_start_framed(&app, &task, 2) == MCU_WASM_SUSPENDED && task.reason == MCU_WASM_HOST);
    CHECK(mcu_wasm_resume(&task) == MCU_WASM_SUSPENDED);
    CHECK(!app_call_framed(&app, 0, &wide) && wide == 0x100000000 + 192); /* Below the one that waits. */
    CHECK(!mcu_wasm_resume(&task) && (app_finish_framed(&task, &wide), wide == 0x100000000 + 224));

    waits = 0;
    CHECK(app_start_framed(&app, &task, 1) == MCU_WASM_SUSPENDED);
    mcu_wasm_cancel(&task);
    CHECK(!task.reason && waits == 1 && !app_call_framed(&app, 0, &wide) && (int32_t)wide == 224);

    CHECK(app_start_framed(&app, &task, 8) == MCU_WASM_TABLE_OUT_OF_BOUNDS);
    CHECK(app_start_framed(&app, &task, 9) == MCU_WASM_UNREACHABLE && !task.reason);
    CHECK(!app_call_framed(&app, 0, &wide) && (int32_t)wide == 160);
    app_reset_stack(&app);
    CHECK(!app_call_framed(&app, 0, &wide) && (int32_t)wide == 224 && *app_get_ready(&app) == 5);

    CHECK(!app_start_nest(&app, &task, 2) && (app_finish_nest(&task, &word), word == 3));
    CHECK(!app_start_echo(&app, &task, 5, &vector));
    app_finish_echo(&task, &echoed, &real);
    CHECK(echoed.halves[0] == 7 && echoed.halves[1] == 1 && FLOAT_BITS(real) == FLOAT_BITS(1.5f));
    CHECK(!imports_on_a_tasks_stack);
    return 0;
}

static int guards_are_whole(unsigned words) {
    for (unsigned at = 0; at < words; at++)
        if (stacks[0][at] != PAINT || stacks[1][at] != PAINT) return 0;
    return 1;
}

/* The call is suspended at every depth, up to where it runs out of stack. */
static int overflow(void) {
    mcu_wasm_trap status;
    unsigned depth = 0;
    app.control.fuel = 0;
    for (status = app_start_deep(&app, &task, 1); status == MCU_WASM_SUSPENDED; depth++)
        app.control.fuel = 1, status = mcu_wasm_resume(&task);
    CHECK(status == MCU_WASM_STACK_OVERFLOW && depth > 0);
    return 0;
}

#if defined __ARM_ARCH_PROFILE && __ARM_ARCH_PROFILE == 'M'
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define READ(name) ({ uint32_t value; __asm__ volatile("mrs %0, " #name : "=r"(value)); value; })
static void (*vectors[16])(void) __attribute__((aligned(256)));
static volatile int failed_in_handler = -1;

/* It takes far more stack than a task leaves free. */
static void tick(void) {
    volatile uint8_t buffer[2 * APP_LEAST_TASK_STACK_SIZE];
    for (unsigned at = 0; at < sizeof buffer; at += 4) buffer[at] = 0;
    app.control.interrupt = 1;
}

static int by_interruption(void) {
    app.control.fuel = UINT32_MAX;
    REGISTER(0xe000e014) = 20000, REGISTER(0xe000e018) = 0, REGISTER(0xe000e010) = 7;
    CHECK(app_start_spin(&app, &task) == MCU_WASM_SUSPENDED);
    for (int turn = 0; turn < 5; turn++)
        CHECK(task.reason == MCU_WASM_INTERRUPTED && mcu_wasm_resume(&task) == MCU_WASM_SUSPENDED);
    REGISTER(0xe000e010) = 0, REGISTER(0xe000ed04) = 1 << 25;
    mcu_wasm_cancel(&task);
    app.control.interrupt = 0;
    return 0;
}

/* The tasks' stacks lie below the limits, which must hold again afterwards. */
static __attribute__((noinline)) int in_this_mode(void) {
    uint32_t control = READ(control) & 3, psp = READ(psp);
#if __ARM_ARCH >= 8
    uint32_t limits[] = {READ(msplim), READ(psplim)};
#endif
    int failed = by_fuel();
    if (failed || (failed = overflow()) || (!READ(ipsr) && (failed = by_interruption()))) return failed;
    CHECK((READ(control) & 3) == control && READ(psp) == psp);
#if __ARM_ARCH >= 8
    CHECK(READ(msplim) == limits[0] && READ(psplim) == limits[1] && limits[0] > task.top);
#endif
    return 0;
}

static void handler(void) { failed_in_handler = in_this_mode(); }

static __attribute__((noinline)) int in_every_mode(void) {
    volatile char here;
    uint32_t sp = (uintptr_t)&here & ~7;
    vectors[3] = ((void (**)(void))REGISTER(0xe000ed08))[3], vectors[11] = handler, vectors[15] = tick;
    REGISTER(0xe000ed08) = (uintptr_t)vectors;
#if __ARM_ARCH >= 8
    __asm__ volatile("msr msplim, %0; msr psplim, %0" :: "r"(sp - 12000));
#endif
    int failed = in_this_mode();
    if (failed) return failed;
    /* As under an operating system: the thread has the process stack, and handlers another. */
    __asm__ volatile("mov r0, sp; msr psp, r0; msr control, %0; isb; msr msp, %1"
                     :: "l"(READ(control) | 2), "l"(sp - 6000) : "r0", "memory");
    failed = in_this_mode();
    __asm__ volatile("svc 0" ::: "memory");
    return failed ? failed : failed_in_handler;
}
#else
static int in_every_mode(void) { return 0; }
#endif

int main(void) {
    for (unsigned at = 0; at < GUARD + WORDS; at++) stacks[0][at] = stacks[1][at] = PAINT;
    mcu_wasm_set_stack(&other, stacks[1] + GUARD + WORDS - 33, 264);
    mcu_wasm_set_stack(&task, stacks[0] + GUARD, APP_LEAST_TASK_STACK_SIZE);
    CHECK(app_start_spin(&app, &task) == MCU_WASM_STACK_OVERFLOW); /* It is not initialised yet. */
    CHECK(app_init_task(&app, &other, sizeof app, PLAIN) == MCU_WASM_STACK_OVERFLOW);
    CHECK(app_init_task(&app, &task, sizeof app, 8) == MCU_WASM_STACK_OVERFLOW);
    CHECK(app_start_spin(&app, &task) == MCU_WASM_STACK_OVERFLOW);
    mcu_wasm_set_stack(&other, stacks[1] + GUARD, APP_LEAST_TASK_STACK_SIZE);

    app.control.fuel = 2;
    CHECK(app_init_task(&app, &task, sizeof app, PLAIN) == MCU_WASM_SUSPENDED && *app_get_ready(&app) == 2);
    app.control.fuel = 3;
    CHECK(!mcu_wasm_resume(&task) && *app_get_ready(&app) == 5);

    app.control.fuel = app.control.interrupt = 1;
    CHECK(app_start_spin(&app, &task) == MCU_WASM_SUSPENDED && task.reason == MCU_WASM_INTERRUPTED);
    CHECK(mcu_wasm_resume(&task) == MCU_WASM_SUSPENDED && task.reason == MCU_WASM_OUT_OF_FUEL);
    mcu_wasm_cancel(&task);

    int failed = by_fuel();
    if (failed || (failed = by_import()) || (failed = overflow())) return failed;
    CHECK(guards_are_whole(GUARD + 256 / 8)); /* What is left for interrupts is untouched. */
    if ((failed = in_every_mode())) return failed;
    CHECK(guards_are_whole(GUARD));
    return 0;
}
