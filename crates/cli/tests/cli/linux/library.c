#include <stdio.h>

int shared_count = 10;
__attribute__((visibility("hidden"))) int hidden_count = 20;
__thread int exported_local = 100;
static __thread long long own_local[3] = {1, 2, 3};
__attribute__((tls_model("initial-exec"))) __thread int early_local = 7;
extern __thread int program_local;
extern int absent __attribute__((weak));

/* The program has its own, which calls and addresses here must find. */
__attribute__((noinline)) int replaced(void) { return printf("the library's own\n"); }

int (*const table[])(void) = {replaced};
int (*address_of_replaced(void))(void) { return replaced; }
int *either(int first) { return first ? &shared_count : &hidden_count; }
int early(void) { return ++early_local; }

int step(int by) {
  own_local[by % 3] += by;
  exported_local += by;
  return (int)own_local[2] + exported_local + program_local;
}

void report(void) {
  fprintf(stdout, "library: %d %d %d %d\n", shared_count, hidden_count, replaced(), &absent == 0);
}
