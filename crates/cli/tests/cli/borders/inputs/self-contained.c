/* The same work in ordinary functions and in a section of their own. Gives 0, or the number of a case. */
typedef unsigned long u32;
typedef unsigned long long u64;
typedef __SIZE_TYPE__ size_t;
struct __attribute__((packed)) odd { char c; u32 word; };

#define BOTH(type, name, params, ...) \
    __attribute__((noinline)) type flash_##name params { __VA_ARGS__; } \
    __attribute__((noinline, section(".text.ram"))) type ram_##name params { __VA_ARGS__; }
#define ARITHMETIC(X) \
    X(mul, (unsigned)a * (unsigned)b) X(mul32, (u32)a * (u32)b) X(mul64, a * b) \
    X(widen, (u64)(u32)a * (u32)b) X(swiden, (long long)(long)a * (long)b) \
    X(div, (unsigned)a / (unsigned)b) X(srem, (int)a % (int)b) X(sdiv32, (long)a / (long)b) \
    X(div64, a / b) X(sdiv64, (long long)a / (long long)b) X(srem64, (long long)a % (long long)b) \
    X(tenth, a / 10) X(left, a << (b & 63)) X(right, (long)a >> (b & 31)) \
    X(zeros, __builtin_clzl(a | 1) + __builtin_ctzl(b))
#define DEFINE(name, value) BOTH(u64, name, (u64 a, u64 b), return value)
ARITHMETIC(DEFINE)

BOTH(void, packed, (char *to, char *from, size_t n), ((struct odd *)to)->word = ((struct odd *)from)->word + n)
BOTH(void, fixed, (char *to, char *from, size_t n), __builtin_memmove(to, from, 23))
BOTH(void, move, (char *to, char *from, size_t n), __builtin_memmove(to, from, n))
BOTH(void, words, (char *to, char *from, size_t n),
     __builtin_memmove((unsigned *)((size_t)to & -4), (unsigned *)((size_t)from & -4), n))
BOTH(void, copy, (char *to, char *from, size_t n), __builtin_memcpy(to + 60, from, n))
BOTH(void, fill, (char *to, char *from, size_t n), __builtin_memset(to, *from, n))
BOTH(void, clear, (char *to, char *from, size_t n), __builtin_memset(to, 0, 39))

static const volatile u64 operands[] = { 3, 0x8000000180008001, -7, 0x123456789abcdef1, 0xfffd };
static volatile char buffers[2][112] __attribute__((aligned(4)));

typedef void Bulk(char *, char *, size_t);
static int agree(Bulk *flash, Bulk *ram) {
    for (int to = 0; to < 15; to += 3)
        for (int n = 0; n < 30; n += 7) {
            for (int i = 0; i < 112; i++) buffers[0][i] = buffers[1][i] = i;
            flash((char *)buffers[0] + to, (char *)buffers[0] + 5, n);
            ram((char *)buffers[1] + to, (char *)buffers[1] + 5, n);
            for (int i = 0; i < 112; i++)
                if (buffers[0][i] != buffers[1][i]) return 0;
        }
    return 1;
}

int main(void) {
    int case_number = 0;
#define COMPARE(name, value) case_number++; \
    for (int i = 0; i < 25; i++) \
        if (flash_##name(operands[i / 5], operands[i % 5]) != ram_##name(operands[i / 5], operands[i % 5])) \
            return case_number;
    ARITHMETIC(COMPARE)
#define AGREE(name) case_number++; if (!agree(flash_##name, ram_##name)) return case_number;
    AGREE(packed) AGREE(fixed) AGREE(move) AGREE(words) AGREE(copy) AGREE(fill) AGREE(clear)
    return 0;
}

/* It keeps enough values for a shared prologue and epilogue to pay. */
#define REG(address) (*(volatile unsigned *)(address))
__attribute__((section(".text.ram")))
unsigned rewrite(volatile unsigned *to, const unsigned *from, unsigned blocks, unsigned key) {
    unsigned sum = 0, parity = 0;
    REG(0x12c) = key;
    while (blocks--) {
        REG(0x128) = key | 0xc0;
        for (unsigned i = 0; i < 32; i++) {
            unsigned word = *from++;
            *to++ = word, sum += word, parity ^= sum;
            while (!(REG(0x12c) & 8)) {}
        }
        REG(0x128) = key;
    }
    return sum + parity;
}
