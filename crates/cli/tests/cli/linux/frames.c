/* Frames of every shape, each of which calls `next` while it has registers and stack in use. */
#include <stdarg.h>

typedef int Next(volatile void *);
volatile int word = 3;
volatile float single = 1.5f;
volatile double real = 2.5;

#define LOAD(type, from) type a##from = from, b##from = from, c##from = from, d##from = from, \
  e##from = from, f##from = from, g##from = from, h##from = from
#define STORE(to) to = a##to, to = b##to, to = c##to, to = d##to, to = e##to, to = f##to, \
  to = g##to, to = h##to

int small(Next *next) { return next(0) + 1; }

int one_float(Next *next) {
  float kept = single;
  next(0);
  return single = kept, 0;
}

int crowded(Next *next) {
  LOAD(int, word);
  LOAD(float, single);
  LOAD(double, real);
  next(0);
  return STORE(word), STORE(single), STORE(real), 0;
}

#define WITH_ARRAY(name, bytes) int name(Next *next) { \
  volatile char array[bytes];                          \
  LOAD(int, word);                                     \
  next(array);                                         \
  return STORE(word), 0;                               \
}
WITH_ARRAY(medium, 300)
WITH_ARRAY(large, 70000)
WITH_ARRAY(dynamic, 40 * word)

__attribute__((noinline)) int unnamed(Next *next, ...) {
  va_list rest;
  va_start(rest, next);
  int sum = next(&rest) + va_arg(rest, int);
  va_end(rest);
  return sum;
}

int variadic(Next *next) { return unnamed(next, 1, 2, 3, 4, 5, 6) + 1; }
