struct bytes { char b[3]; };
struct pair { float x, y; };
struct large { int64_t first; int32_t rest[20]; };

OPAQUE int64_t sum(const char *kinds, ...) {
    va_list list, copy;
    va_start(list, kinds);
    va_copy(copy, list);
    int64_t total = 0;
    for (; *kinds; kinds++) {
        if (*kinds == 'i') total += va_arg(copy, int);
        if (*kinds == 'l') total += va_arg(copy, int64_t);
        if (*kinds == 'd') total += (int32_t)va_arg(copy, double);
    }
    va_end(copy);
    va_end(list);
    return total;
}

OPAQUE struct bytes rotate(int8_t add, struct bytes in) {
    return (struct bytes){{in.b[1] + add, in.b[2], in.b[0]}};
}

OPAQUE struct pair mix(float a, double b, struct pair c, float d) {
    return (struct pair){a + c.x, (float)b + c.y * d};
}

OPAQUE int64_t spoil(int before, struct large copy, int after) {
    copy.rest[19] += before;
    return copy.first + HIDE(copy.rest[19]) + after;
}

OPAQUE _Bool negative(int8_t value) { return value < 0; }
OPAQUE int32_t twice(int32_t value) { return 2 * value; }
OPAQUE int32_t choose(int32_t value) { return value > 9 ? twice(value) : value ? twice(-value) : 7; }

/* MSP430's stack could not hold this many frames. */
OPAQUE int32_t count_down(int32_t left, int32_t total) {
    if (!left) return total;
    __attribute__((musttail)) return HIDE(&count_down)(left - 1, total + 2);
}

int main(void) {
    CHECK(sum("ildil", 1, (int64_t)1 << 40, 2.5, -4, (int64_t)8) == ((int64_t)1 << 40) + 7);

    struct { char odd; struct bytes in; } holder = {0, {{1, 2, 3}}};
    struct bytes turned = rotate(-1, holder.in);
    CHECK(turned.b[0] == 1 && turned.b[1] == 3 && turned.b[2] == 1);

    struct pair mixed = mix(1, 2, (struct pair){4, 8}, 16);
    CHECK(mixed.x == 5 && mixed.y == 130);

    struct large large = {1000, {[19] = 30}};
    CHECK(spoil(2, large, 400) == 1432 && large.rest[19] == 30);

    CHECK(HIDE(&negative)(-1) && !negative(1));
    CHECK(choose(10) == 20 && choose(3) == -6 && choose(0) == 7);
    CHECK(count_down(40000, 1) == 80001);
    return DONE;
}
