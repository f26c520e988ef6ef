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
    MCU_WASM_TOO_SMALL = 13
};

/* An address, which takes 32 bits on every target. */
typedef uint32_t __attribute__((may_alias)) mcu_wasm_address;

/* Zero is null. An externref is the host's to choose; a funcref must have come from a module. */
typedef uint32_t mcu_wasm_ref;

typedef struct { uint64_t halves[2]; } mcu_wasm_v128;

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

/* The host's address for `length` bytes at a module's `address`, or null if they are out of bounds. */
static inline void *mcu_wasm_bytes(const mcu_wasm_region *memory, uint32_t address, uint32_t length) {
    if (length > memory->size || address > memory->size - length) return NULL;
    return (void *)(uintptr_t)(memory->base + address);
}
#endif
