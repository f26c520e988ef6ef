/* The parts of a C library that the torture tests lean on. MSP430 has no other. */

#include <stddef.h>

#define WEAK __attribute__((weak))

WEAK size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

WEAK int strncmp(const char *one, const char *other, size_t limit) {
    for (; limit && *one && *one == *other; limit--) one++, other++;
    return limit ? (unsigned char)*one - (unsigned char)*other : 0;
}

WEAK int strcmp(const char *one, const char *other) { return strncmp(one, other, -1); }

WEAK char *strncpy(char *to, const char *from, size_t length) {
    for (size_t index = 0; index < length; index++) to[index] = *from ? *from++ : 0;
    return to;
}

WEAK char *strcpy(char *to, const char *from) { return strncpy(to, from, strlen(from) + 1); }

WEAK void *memchr(const void *bytes, int wanted, size_t length) {
    for (const unsigned char *byte = bytes; length--; byte++)
        if (*byte == (unsigned char)wanted) return (void *)byte;
    return NULL;
}

WEAK char *strchr(const char *text, int wanted) { return memchr(text, wanted, strlen(text) + 1); }

extern char __heap_start[], __heap_end[];

WEAK void *malloc(size_t size) {
    static char *next = __heap_start;
    char *block = next + (-(size_t)next & 7);
    if (block > __heap_end || size > (size_t)__heap_end - (size_t)block) return NULL;
    next = block + size;
    return block;
}

WEAK void *calloc(size_t count, size_t size) {
    void *block = malloc(count * size);
    return block ? __builtin_memset(block, 0, count * size) : NULL;
}

WEAK void free(void *block) {}

/* The tests give their verdict by exit status, so what they print is dropped. */
WEAK int printf(const char *format, ...) { return 0; }
WEAK int puts(const char *text) { return 0; }

void abort(void);
WEAK void __assert_func(const char *file, int line, const char *function, const char *text) { abort(); }
