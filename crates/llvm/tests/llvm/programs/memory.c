#pragma pack(push, 1)
struct fields { uint64_t a : 61, b : 59; int64_t c : 43; uint32_t d : 5; };
struct unaligned { char tag; uint32_t word; int64_t wide; float real; };
#pragma pack(pop)

typedef int16_t lanes __attribute__((vector_size(8)));

OPAQUE void fill(volatile char *bytes, int count, char value) {
    while (count--) *bytes++ = value;
}

OPAQUE void update(struct fields *fields, struct unaligned *record) {
    fields->b += 3;
    fields->c = -fields->c;
    record->wide += record->word;
    record->real *= 2;
}

OPAQUE int scopes(int which) {
    char outer[10];
    fill(outer, 10, 1);
    int total = 0;
    for (int round = 0; round < 2; round++) {
        { char large[40]; fill(large, 40, 2); total += large[39]; }
        { char left[12], right[12]; fill(left, 12, 3); fill(right, 12, 4); total += left[11] + right[which]; }
    }
    return total + outer[9];
}

OPAQUE int growing(int count) {
    int total = 0;
    for (int length = 1; length <= count; length++) {
        char bytes[length];
        fill(bytes, length, length);
        total += bytes[length - 1];
    }
    char *aligned = __builtin_alloca_with_align(count, 256);
    return total + HIDE((uintptr_t)aligned) % 32;
}

OPAQUE void scale(lanes *vector) { *vector = (*vector * 3 >> 1) + (*vector < 0); }

OPAQUE int through_assembly(int *memory, int value) {
    int copy;
    __asm__ volatile("" : "+m"(*memory), "+r"(value));
    __asm__ volatile("" : "=rm"(copy) : "0"(value));
    return copy;
}

int main(void) {
    struct fields fields = {~(uint64_t)0 >> 3, ((uint64_t)1 << 59) - 1, -5, 21};
    struct unaligned record = {1, 0x80000001, -1, 1.5};
    update(&fields, &record);
    CHECK(fields.a == ~(uint64_t)0 >> 3 && fields.b == 2 && fields.c == 5 && fields.d == 21);
    CHECK(record.tag == 1 && record.wide == 0x80000000 && record.real == 3);

    CHECK(scopes(0) == 19 && growing(9) == 45);

    int word = 1;
    CHECK(through_assembly(&word, 77) == 77 && word == 1);

    lanes vector = {2, -4, 100, 0};
    scale(&vector);
    CHECK(vector[0] == 3 && vector[1] == -7 && vector[2] == 150 && vector[3] == 0);

    char text[] = "abcdefgh";
    __builtin_memmove(text + 1, text, HIDE(5));
    __builtin_memset(text + 6, '.', 2);
    CHECK(text[0] == 'a' && text[1] == 'a' && text[5] == 'e' && text[7] == '.' && !text[8]);
    return DONE;
}
