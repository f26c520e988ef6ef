#include <mbedtls/aes.h>
#include <mbedtls/bignum.h>
#include <mbedtls/ecp.h>
#include <string.h>

// Each block follows a word with its size in words, which is negative while it is in use.
static int heap[8192];

void *allocate(size_t count, size_t size) {
  int words = (count * size + 3) / 4, *block = heap;
  while (*block && *block != words) block += 1 + (*block < 0 ? -*block : *block);
  if (!words || block + words + 2 > heap + sizeof heap / sizeof *heap) return NULL;
  *block = -words;
  return memset(block + 1, 0, 4 * words);
}

void release(void *block) {
  if (block) ((int *)block)[-1] *= -1;
}

__attribute__((no_builtin)) size_t strlen(const char *text) {
  return *text ? 1 + strlen(text + 1) : 0;
}

int main(void) {
  return !!mbedtls_mpi_self_test(0) | !!mbedtls_aes_self_test(0) << 1 | !!mbedtls_ecp_self_test(0) << 2;
}
