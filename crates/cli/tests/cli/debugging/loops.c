/* Loops whose variables differ on every trip, so that a stale value cannot pass for the right one. */
#include <stdint.h>

volatile uint32_t seed = 0x9e3779b9, sink;
uint32_t words[7];
int16_t halves[7];
uint8_t bytes[7];

__attribute__((noinline)) uint32_t mix(uint32_t bits) {
    sink = bits;
    return bits * 2654435761u + 17;
}

__attribute__((noinline)) void fill(uint32_t state, int count) {
    for (int i = 0; i < count; i++) {
        uint32_t before = state;
        state = state * 1664525 + 1013904223;
        uint32_t high = state >> 11 | 0x100;
        words[i] = state ^ before;
        halves[i] = high;
        bytes[i] = high + before;
    }
}

__attribute__((noinline)) int32_t scan(int count) {
    int32_t best = -1;
    uint32_t last = 5;
    int at = 0;
    while (at < count) {
        int32_t level = halves[at] * 3 + bytes[at];
        if (level > best)
            best = level;
        else if (level & 4)
            sink = mix(last + 1);
        else
            sink = mix(level);
        last = words[at];
        at++;
    }
    return best + last;
}

__attribute__((noinline)) uint64_t wide(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e) {
    uint64_t total = a;
    uint32_t f = a ^ e, g = b + d, h = c - e, j = a * d;
    for (int k = 4; k > 0; k--) {
        uint32_t low = words[k];
        uint32_t next = words[k + 1];
        total += (uint64_t)low * next;
        uint32_t kept = f;
        f = g + mix(low);
        g = h ^ next;
        h = j + (uint32_t)(total >> 32);
        j = kept + b + c + d + e;
    }
    return total + f + g + h + j;
}

int main(void) {
    fill(seed, 7 + !seed);
    sink = scan(7 + !seed);
    sink = wide(words[0], words[1], words[2], words[3], words[4]) >> 20;
    return 0;
}
