// A configuration with no more than the self tests need.
#define MBEDTLS_HAVE_ASM
#define MBEDTLS_SELF_TEST
#define MBEDTLS_AES_C
#define MBEDTLS_BIGNUM_C
#define MBEDTLS_ECP_C
#define MBEDTLS_ECP_DP_SECP192R1_ENABLED
#define MBEDTLS_ECP_NIST_OPTIM
#define MBEDTLS_CIPHER_MODE_CTR
#define MBEDTLS_PLATFORM_C
#define MBEDTLS_PLATFORM_MEMORY
#define MBEDTLS_PLATFORM_CALLOC_MACRO allocate
#define MBEDTLS_PLATFORM_FREE_MACRO release
#define MBEDTLS_PLATFORM_PRINTF_MACRO(...) 0

#include <stddef.h>
void *allocate(size_t count, size_t size);
void release(void *block);
