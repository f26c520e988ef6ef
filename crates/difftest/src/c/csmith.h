/* What Csmith's programs need, in place of its own header, which wants a C library. */

#include <float.h>
#include <limits.h>
#include <stdint.h>

#define STATIC static
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
#define fabs __builtin_fabs
#define fabsf __builtin_fabsf
#define ldexp __builtin_ldexp
#include SAFE_MATH

void harness_write(const void *bytes, __SIZE_TYPE__ length);
void harness_exit(int status);

static uint32_t crc32_context;

__attribute__((noinline)) static void note(uint64_t value) {
    crc32_context = (crc32_context << 5 | crc32_context >> 27) + (uint32_t)value;
    crc32_context = (crc32_context << 2 | crc32_context >> 30) ^ (uint32_t)(value >> 32);
}

#define transparent_crc(value, name, verbose) note(value)
#define platform_main_begin()
#ifndef platform_main_end
#define platform_main_end(checksum, verbose) harness_write(&crc32_context, sizeof crc32_context)
#endif
#define crc32_gentab()
#define printf(...)

/* Many of the programs never end. Fuel stops them at once, where a time limit would be slow. */
static uint16_t fuel = 20000;
#define FUELLED (fuel && fuel--)
#define for(...) for (__VA_ARGS__) if (sizeof __func__ != sizeof "main" && !FUELLED) harness_exit(77); else
#define goto if (!FUELLED) harness_exit(77); else goto
