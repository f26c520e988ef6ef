// Compiled with r4-r11 and d8-d15 fixed, so that they hold what the unwinder restored.
#include <cstdio>

using Next = int(volatile void *);
using Frame = int(Next *);
extern "C" Frame small, one_float, crowded, medium, large, dynamic, variadic;
extern "C" int changed_registers(int (*run)(Frame *), Frame *frame);

static int caught;

static int guarded(Frame *frame) {
  try {
    frame([](volatile void *) -> int { throw 5; });
  } catch (int value) {
    caught += value;
  }
  return 0;
}

static Frame *const frames[] = {small, one_float, crowded, medium, large, dynamic, variadic};
static unsigned next;

int main() {
  for (; next < sizeof frames / sizeof *frames; next++)
    std::printf("%d ", changed_registers(guarded, frames[next]));
  std::printf("caught %d\n", caught);
}
