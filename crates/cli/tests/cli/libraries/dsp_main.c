// Some of CMSIS-DSP's fixed-point functions, against their definitions.
#include <arm_math.h>

#define CHECK(condition) if (!(condition)) return __LINE__
enum { N = 37, TAPS = 6 };

static int clamp(long long x, int bits) {
  long long most = (1ll << (bits - 1)) - 1;
  return x > most ? most : x < -most - 1 ? -most - 1 : x;
}

int main(void) {
  static q15_t x[N], y[N], z[2 * N], state[N + TAPS];
  static q7_t bytes[N], sums[N];
  unsigned seed = 1;
  for (int i = 0; i < N; i++) {
    seed = seed * 1664525 + 1013904223;
    x[i] = i < 3 ? -32768 : seed >> 16, y[i] = i < 3 ? -32768 : seed >> 7, bytes[i] = seed >> 24;
  }

  arm_add_q15(x, y, z, N);
  for (int i = 0; i < N; i++) CHECK(z[i] == clamp(x[i] + y[i], 16));
  arm_abs_q7(bytes, sums, N);
  for (int i = 0; i < N; i++) CHECK(sums[i] == clamp(bytes[i] < 0 ? -bytes[i] : bytes[i], 8));
  arm_q7_to_q15(bytes, z, N);
  for (int i = 0; i < N; i++) CHECK(z[i] == bytes[i] * 256);

  q63_t product;
  arm_dot_prod_q15(x, y, N, &product);
  for (int i = 0; i < N; i++) product -= x[i] * y[i];
  CHECK(product == 0);

  arm_conv_q15(x, N, y, N, z);
  for (int i = 0; i < 2 * N - 1; i++) {
    long long sum = 0;
    for (int j = 0; j < N; j++) sum += j <= i && i - j < N ? x[j] * y[i - j] : 0;
    CHECK(z[i] == clamp(sum >> 15, 16));
  }

  // The coefficients are stored last first.
  arm_fir_instance_q15 filter = {TAPS, state, y + 3};
  arm_fir_q15(&filter, x, z, N);
  for (int i = 0; i < N; i++) {
    long long sum = 0;
    for (int j = 0; j < TAPS && j <= i; j++) sum += x[i - j] * y[3 + TAPS - 1 - j];
    CHECK(z[i] == clamp(sum >> 15, 16));
  }
  return 0;
}
