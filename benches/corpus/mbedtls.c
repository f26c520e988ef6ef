/* Encrypts, encodes, decodes, decrypts and hashes a message. */
#include "bench.h"
#include "mbedtls/aes.h"
#include "mbedtls/base64.h"
#include "mbedtls/sha256.h"

int bench_main(void) {
    static mbedtls_aes_context aes;
    static uint8_t key[32], text[1024], secret[sizeof text], again[sizeof text], letters[1400];
    uint8_t chain[16] = {0};
    size_t size;
    bench_text(text, sizeof text);
    CHECK(mbedtls_sha256_ret(text, sizeof text, key, 0) == 0);
    CHECK(mbedtls_aes_setkey_enc(&aes, key, 128) == 0);
    CHECK(mbedtls_aes_crypt_cbc(&aes, MBEDTLS_AES_ENCRYPT, sizeof text, chain, text, secret) == 0);
    CHECK(mbedtls_base64_encode(letters, sizeof letters, &size, secret, sizeof secret) == 0);
    CHECK(mbedtls_base64_decode(secret, sizeof secret, &size, letters, size) == 0);
    memset(chain, 0, sizeof chain);
    CHECK(mbedtls_aes_setkey_dec(&aes, key, 128) == 0);
    CHECK(mbedtls_aes_crypt_cbc(&aes, MBEDTLS_AES_DECRYPT, size, chain, secret, again) == 0);
    CHECK(memcmp(text, again, sizeof text) == 0);
    CHECK(mbedtls_sha256_ret(secret, sizeof secret, key, 0) == 0);
    bench_sum(key, sizeof key);
    return 0;
}
