/* Runs each kernel once, and checks it against plain C. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 1024 };

typedef union {
    uint8_t u8[BYTES];
    int16_t i16[BYTES / 2];
    int32_t i32[BYTES / 4];
    uint32_t u32[BYTES / 4];
    float f32[BYTES / 4];
} buffer;

typedef void kernel(buffer *out, const buffer *a, const buffer *b, int bytes);
kernel add_images, sum_of_differences, dot_product, cross_fade, swap_channels, mix_audio,
    clamp_words, scale_floats;

static buffer a, b, wanted;

static int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

/* `step` works out what is wanted for element `i`. */
#define CHECK(name, lanes, step)                                                                   \
    do {                                                                                           \
        buffer out = {0};                                                                          \
        wanted = out;                                                                              \
        for (size_t i = 0; i < BYTES / sizeof *a.lanes; i++) step;                                 \
        name(&out, &a, &b, BYTES);                                                                 \
        if (memcmp(&out, &wanted, BYTES)) return fputs(#name " is wrong\n", stderr), 1;            \
    } while (0)

int main(void) {
    for (int i = 0; i < BYTES / 2; i++) a.i16[i] = rand(), b.i16[i] = rand();
    CHECK(add_images, u8, wanted.u8[i] = clamp(a.u8[i] + b.u8[i], 0, 255));
    CHECK(sum_of_differences, u8, wanted.u32[0] += abs(a.u8[i] - b.u8[i]));
    CHECK(dot_product, i16, wanted.u32[0] += a.i16[i] * b.i16[i]);
    CHECK(cross_fade, u8, wanted.u8[i] = (a.u8[i] * 77 + b.u8[i] * 179) >> 8);
    CHECK(swap_channels, u8, wanted.u8[i] = a.u8[i % 2 ? i : i ^ 2]);
    CHECK(mix_audio, i16,
          wanted.i16[i] = clamp(((a.i16[i] * 23170 + 0x4000) >> 15) + b.i16[i], -32768, 32767));
    CHECK(clamp_words, i32, wanted.i32[i] = clamp(a.i32[i], -1000000000, 1000000000));

    /* Half of these are subnormal. */
    for (int i = 0; i < BYTES / 4; i++) a.u32[i] &= 0x80ffffff, b.u32[i] &= 0x80ffffff;
    CHECK(scale_floats, f32, wanted.f32[i] = a.f32[i] * 1.5f + b.f32[i]);
    return 0;
}
