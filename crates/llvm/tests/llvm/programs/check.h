#include <stdarg.h>
#include <stdint.h>

void harness_exit(int status);
int putchar(int byte);

#define CHECK(condition) ((condition) ? (void)0 : harness_exit(__LINE__))
#define DONE (putchar('o'), putchar('k'), 0)

/* The optimiser can assume nothing of a weak function, or of a volatile's value. */
#define OPAQUE __attribute__((weak, noinline))
#define HIDE(value) ({ volatile __typeof__(value) hidden = (value); hidden; })
