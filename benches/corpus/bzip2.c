/* Compresses text and expands it again. */
#include "bench.h"
#include "bzlib.h"

static uint64_t heap[150000];
static size_t used;

static void *take(void *context, int count, int size) {
    void *block = heap + used;
    used += ((size_t)count * size + 7) / 8;
    return used <= COUNT(heap) ? block : NULL;
}

static void give_back(void *context, void *block) {}

void bz_internal_error(int code) { __builtin_trap(); }

int bench_main(void) {
    static char text[2000], packed[2000], again[2000];
    bench_text(text, sizeof text);
    bz_stream in = {.next_in = text, .avail_in = sizeof text, .next_out = packed,
                    .avail_out = sizeof packed, .bzalloc = take, .bzfree = give_back};
    CHECK(BZ2_bzCompressInit(&in, 1, 0, 0) == BZ_OK);
    CHECK(BZ2_bzCompress(&in, BZ_FINISH) == BZ_STREAM_END);
    used = 0;
    bz_stream out = {.next_in = packed, .avail_in = in.total_out_lo32, .next_out = again,
                     .avail_out = sizeof again, .bzalloc = take, .bzfree = give_back};
    CHECK(BZ2_bzDecompressInit(&out, 0, 0) == BZ_OK);
    CHECK(BZ2_bzDecompress(&out) == BZ_STREAM_END);
    CHECK(memcmp(text, again, sizeof text) == 0);
    bench_sum(packed, in.total_out_lo32);
    return 0;
}
