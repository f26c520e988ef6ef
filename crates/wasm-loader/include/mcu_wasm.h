/* What every module that cranelift-mcu compiles has in common. */
#ifndef MCU_WASM_H
#define MCU_WASM_H
#include <stddef.h>
#include <stdint.h>

/* How a call ended: one of these. */
typedef unsigned mcu_wasm_trap;
enum {
    MCU_WASM_OK = 0,
    MCU_WASM_UNREACHABLE = 1,
    MCU_WASM_MEMORY_OUT_OF_BOUNDS = 2,
    MCU_WASM_TABLE_OUT_OF_BOUNDS = 3,
    MCU_WASM_NULL_FUNCTION = 4,
    MCU_WASM_SIGNATURE_MISMATCH = 5,
    MCU_WASM_DIVISION_BY_ZERO = 6,
    MCU_WASM_INTEGER_OVERFLOW = 7,
    MCU_WASM_INVALID_CONVERSION = 8,
    MCU_WASM_STACK_OVERFLOW = 9,
    MCU_WASM_OUT_OF_FUEL = 10,
    MCU_WASM_INTERRUPTED = 11,
    MCU_WASM_HOST = 12,
    MCU_WASM_TOO_SMALL = 13,
    MCU_WASM_OUT_OF_RAM = 14,
    MCU_WASM_EXIT = 15
};

/* An address, which takes 32 bits on every target. */
typedef uint32_t __attribute__((may_alias)) mcu_wasm_address;

/* Zero is null. An externref is the host's to choose; a funcref must have come from a module. */
typedef uint32_t mcu_wasm_ref;

typedef struct __attribute__((may_alias)) { uint64_t halves[2]; } mcu_wasm_v128;

/* A memory, in bytes, or a table, in elements. */
typedef struct { mcu_wasm_address base; uint32_t size, capacity; } mcu_wasm_region;

/* The part of an instance that lies just below its memory. */
typedef struct {
    mcu_wasm_region memory;
    mcu_wasm_address user;       /* Free for the host's use. */
    uint32_t fuel;               /* What is left, if the module burns it. */
    volatile uint32_t interrupt; /* Set it to 1 to stop an interruptible module. */
    uint32_t internal[3];
    uint32_t refused_pages;      /* What memory.grow asked for when it last failed. */
} mcu_wasm_control;

/* What lies just below the control block of a module that was compiled with --ram. */
typedef struct { mcu_wasm_address piece, reserve, state_size, pages; } mcu_wasm_pager;

static inline const mcu_wasm_pager *mcu_wasm_pager_of(const mcu_wasm_region *memory) {
    if (!(memory->capacity >> 31)) return NULL;
    return (const mcu_wasm_pager *)((uintptr_t)memory - sizeof(mcu_wasm_pager));
}

/* The most RAM that the instance has used: a number for --ram. Without that option, zero. */
static inline uint32_t mcu_wasm_ram_used(const mcu_wasm_region *memory) {
    const mcu_wasm_pager *pager = mcu_wasm_pager_of(memory);
    return pager ? pager->state_size + 132 * pager->pages : 0;
}

static inline int mcu_wasm_in_bounds(const mcu_wasm_region *memory, uint32_t address, uint32_t length) {
    return length <= memory->size && address <= memory->size - length;
}

/* Where an instance's last trap happened, and the buffer that its frames were copied to, if any. */
typedef struct __attribute__((may_alias)) { mcu_wasm_address address, trace; } mcu_wasm_record;
typedef mcu_wasm_trap mcu_wasm_recorder(mcu_wasm_trap, uint32_t *trace, void *stack);

/* A buffer starts with five words: the recorder, the room after them, and a trap's address, number
   and bytes of stack. */
static inline void mcu_wasm_set_trace(mcu_wasm_record *record, uintptr_t recorder, uint32_t *buffer, size_t size) {
    record->trace = 0;
    if (size < 20) return;
    buffer[0] = recorder, buffer[1] = (size - 20) & ~(size_t)3;
    buffer[2] = buffer[3] = buffer[4] = 0;
    record->trace = (uintptr_t)buffer;
}

static inline void mcu_wasm_print_hex(uint32_t value, int digits, int (*put)(int)) {
    while (digits--) put("0123456789abcdef"[value >> 28]), value <<= 4;
}

/* Writes the word that `clif-mcu trap` takes. `base` is where an image is, or zero. */
static inline void mcu_wasm_print_record(const mcu_wasm_record *record, uint32_t base, int (*put)(int)) {
    const uint32_t *trace = (const uint32_t *)(uintptr_t)record->trace;
    mcu_wasm_print_hex(record->address - base, 8, put);
    if (!trace || trace[2] != record->address) return;
    for (int word = 2; word < 5; word++) put(':'), mcu_wasm_print_hex(word == 2 ? base : trace[word], 8, put);
    put(':');
    for (uint32_t at = 0; at < trace[1] && at < trace[4]; at++)
        mcu_wasm_print_hex((uint32_t)((const uint8_t *)(trace + 5))[at] << 24, 2, put);
}

/* Not a trap: the task waits, and can be resumed. An import gives this to make it wait. */
enum { MCU_WASM_SUSPENDED = 254 };

/* A call that runs on a stack of its own, in a module that was compiled with --suspendable. */
typedef struct {
    mcu_wasm_address stack, stack_end;
    uint32_t has_stack_limits;
    mcu_wasm_address thunk, slots;
    /* Zero, or why it is suspended: MCU_WASM_OUT_OF_FUEL, MCU_WASM_INTERRUPTED or MCU_WASM_HOST. */
    uint32_t reason;
    uint32_t import;
    mcu_wasm_address call[4], internal[4], top, resume, context;
} mcu_wasm_task;

typedef union __attribute__((may_alias)) {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
    mcu_wasm_ref ref;
} mcu_wasm_slot;
typedef void mcu_wasm_thunk(void *context, void *slots);
typedef mcu_wasm_trap mcu_wasm_resumer(void *context, mcu_wasm_task *task, mcu_wasm_trap verdict);

/* Gives a task its stack, of `size` bytes. It can then make any number of calls, one at a time. */
static inline void mcu_wasm_set_stack(mcu_wasm_task *task, uint64_t *stack, size_t size) {
    task->stack = (uintptr_t)stack;
    task->top = (uintptr_t)(stack + size / 8);
    task->reason = task->thunk = task->resume = task->has_stack_limits = 0;
#if defined __ARM_ARCH_PROFILE && __ARM_ARCH_PROFILE == 'M' && __ARM_ARCH >= 8
    task->has_stack_limits = 1;
#endif
}

/* For the functions that start a task. It has `slots` slots at the top of its stack, if they fit. */
static inline int mcu_wasm_prepare(mcu_wasm_task *task, uintptr_t resume, mcu_wasm_control *control,
                                   uintptr_t thunk, uint32_t slots) {
    task->reason = task->thunk = 0;
    if ((task->top - task->stack) / 8 < slots) return 0;
    task->slots = task->stack_end = task->top - 8 * slots;
    task->resume = resume;
    task->context = (uintptr_t)(control + 1);
    task->thunk = thunk;
    return 1;
}

static inline mcu_wasm_slot *mcu_wasm_slots(const mcu_wasm_task *task) {
    return (mcu_wasm_slot *)(uintptr_t)task->slots;
}

static inline mcu_wasm_trap mcu_wasm_switch(mcu_wasm_task *task, mcu_wasm_trap verdict) {
    if (!task->reason && !task->thunk) return MCU_WASM_HOST;
    return ((mcu_wasm_resumer *)(uintptr_t)task->resume)((void *)(uintptr_t)task->context, task, verdict);
}

/* Runs a task until it ends, or gives MCU_WASM_SUSPENDED. Its imports run on the caller's stack. */
static inline mcu_wasm_trap mcu_wasm_resume(mcu_wasm_task *task) {
    typedef mcu_wasm_trap function(uintptr_t, uintptr_t, uintptr_t);
    mcu_wasm_trap status;
    do {
        status = MCU_WASM_OK;
        if (task->reason == MCU_WASM_HOST)
            status = ((function *)(uintptr_t)task->call[0])(task->call[1], task->call[2], task->call[3]);
        if (status == MCU_WASM_SUSPENDED) {
            if (task->import != UINT32_MAX) return status;
            status = MCU_WASM_HOST; /* Another instance's call cannot be made a second time. */
        }
        status = mcu_wasm_switch(task, status);
    } while (task->reason == MCU_WASM_HOST);
    return task->reason ? (mcu_wasm_trap)MCU_WASM_SUSPENDED : status;
}

/* Ends a suspended call as a trap would, and puts the module's own stack pointer back. */
static inline void mcu_wasm_cancel(mcu_wasm_task *task) {
    mcu_wasm_switch(task, 255);
}

/* The host's address for `length` bytes at a module's `address`, or null if they are out of bounds.
   With --ram they take RAM, or give null if there is none, and may move when anything else is
   written: by the module, by mcu_wasm_write, or through another call of this. */
static inline void *mcu_wasm_bytes(const mcu_wasm_region *memory, uint32_t address, uint32_t length) {
    typedef void *reserve(uintptr_t, uint32_t, uint32_t);
    const mcu_wasm_pager *pager = mcu_wasm_pager_of(memory);
    if (!mcu_wasm_in_bounds(memory, address, length)) return NULL;
    if (!pager) return (void *)(uintptr_t)(memory->base + address);
    return ((reserve *)(uintptr_t)pager->reserve)((uintptr_t)memory + sizeof(mcu_wasm_control), address, length);
}

/* Where the bytes from an address in bounds are, or null for zeros. Cuts `length` to those there. */
static inline const uint8_t *mcu_wasm_piece(const mcu_wasm_region *memory, uint32_t address, uint32_t *length) {
    typedef uint64_t piece(uintptr_t, uint32_t);
    const mcu_wasm_pager *pager = mcu_wasm_pager_of(memory);
    uint64_t found;
    if (!pager) return (const uint8_t *)(uintptr_t)(memory->base + address);
    found = ((piece *)(uintptr_t)pager->piece)((uintptr_t)memory + sizeof(mcu_wasm_control), address);
    if (found >> 32 < *length) *length = (uint32_t)(found >> 32);
    return (const uint8_t *)(uintptr_t)(uint32_t)found;
}

/* As mcu_wasm_bytes, for reading: it takes no RAM and moves nothing, and may point into flash.
   With --ram it also gives null for bytes that are not in one piece. */
static inline const void *mcu_wasm_view(const mcu_wasm_region *memory, uint32_t address, uint32_t length) {
    uint32_t found = length, more;
    const uint8_t *start;
    if (!mcu_wasm_in_bounds(memory, address, length)) return NULL;
    if (!length) return memory;
    for (start = mcu_wasm_piece(memory, address, &found); start && found < length; found += more) {
        more = length - found;
        if (mcu_wasm_piece(memory, address + found, &more) != start + found) return NULL;
    }
    return start;
}

/* Copies bytes out of a module's memory, which takes none of its RAM. */
static inline mcu_wasm_trap mcu_wasm_read(const mcu_wasm_region *memory, uint32_t address, void *to, uint32_t length) {
    uint8_t *next = (uint8_t *)to;
    if (!mcu_wasm_in_bounds(memory, address, length)) return MCU_WASM_MEMORY_OUT_OF_BOUNDS;
    while (length) {
        uint32_t part = length;
        const uint8_t *from = mcu_wasm_piece(memory, address, &part);
        for (address += part, length -= part; part--;) *next++ = from ? *from++ : 0;
    }
    return MCU_WASM_OK;
}

/* Copies bytes in: all of them, or none. They must not come from that memory. */
static inline mcu_wasm_trap mcu_wasm_write(const mcu_wasm_region *memory, uint32_t address, const void *from, uint32_t length) {
    const uint8_t *next = (const uint8_t *)from;
    uint8_t *to = (uint8_t *)mcu_wasm_bytes(memory, address, length);
    if (!mcu_wasm_in_bounds(memory, address, length)) return MCU_WASM_MEMORY_OUT_OF_BOUNDS;
    if (length && !to) return MCU_WASM_OUT_OF_RAM;
    while (length--) *to++ = *next++;
    return MCU_WASM_OK;
}
#endif
