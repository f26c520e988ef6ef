#include <stdint.h>

struct point { int x, y; };
enum colour { RED, GREEN = 5 };
typedef struct {
    struct point corner;
    enum colour colour;
    unsigned filled : 1, layer : 4;
    const char *name;
    uint8_t sides[3];
} shape;

shape door = {{3, -4}, GREEN, 1, 9, "door", {1, 2, 3}};
volatile int sink, seed = 7;
volatile long long total_area = 6300000000;

/* No caller may count on what it leaves in its registers. */
__attribute__((noinline)) void look(const void *at) { sink = at != 0; }

static inline int scale(int value, int factor) {
    int scaled = value * factor;
    sink = scaled; /* in scale */
    return scaled + value + factor;
}

__attribute__((noinline)) long long measure(const shape *figure, int margin) {
    static int calls;
    struct point far = {figure->corner.x + margin, figure->corner.y - margin};
    long long area = total_area;
    float ratio = margin / 4.0f;
    int marks[2] = {margin, 12};
    const int limit = 1000;
    calls += seed;
    look(marks); /* in measure */
    return area + scale(far.y, margin) + far.x + (int)(ratio * seed) + limit + calls + figure->layer;
}

__attribute__((noinline)) int add_up(const int *numbers, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        total += numbers[i];
        look(0); /* in the loop */
    }
    return total;
}

__attribute__((noinline)) int reuse(int first) {
    int gone = first * seed;
    sink = gone;
    look(0); /* in reuse */
    return seed;
}

int main(void) {
    static int numbers[] = {10, 20, 30, 40};
    sink = measure(&door, seed - 1);
    sink = add_up(numbers, seed - 3);
    return reuse(seed);
}
