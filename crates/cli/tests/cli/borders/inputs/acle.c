// Every ACLE intrinsic that computes, in a table named TABLE. With MAIN, compares two such tables.
#include <arm_acle.h>

typedef unsigned long long Wide;
typedef Wide Case(int a, int b, Wide c);

#ifndef MAIN
#define CASE(name, ...) static Wide name##_(int a, int b, Wide c) { return __VA_ARGS__; }
#define ONE(name) CASE(name, __##name(a))
#define TWO(name) CASE(name, __##name(a, b))
#define THREE(name) CASE(name, __##name(a, b, c))
#define PARALLEL(X, kind) X(kind##add8) X(kind##sub8) X(kind##add16) X(kind##sub16) X(kind##asx) X(kind##sax)
#define HALVES(X, name) X(name##bb) X(name##bt) X(name##tb) X(name##tt) X(name##wb) X(name##wt)

static unsigned flags(void) {
  unsigned bits;
  __asm volatile("mrs %0, apsr" : "=r"(bits));
  return bits >> 27 & 1;
}

static volatile union { unsigned char byte; unsigned short half; unsigned word; Wide pair; } cell;
#define EXCHANGE(load, store, field) ({ \
  Wide old; \
  cell.pair = c; \
  do old = __builtin_arm_##load(&cell.field); while (__builtin_arm_##store(old + a, &cell.field)); \
  old + 3 * cell.pair; })

#if __ARM_ARCH_PROFILE == 'A'
// The register for user code's own thread data is in coprocessor 15.
#define OF_THIS_CPU(CASE) \
  CASE(pair, EXCHANGE(ldrex, strex, pair)) \
  CASE(coprocessor, __builtin_arm_mcr(15, 0, a, 13, 0, 2), __builtin_arm_mrc(15, 0, 13, 0, 2)) \
  CASE(double_to_int, bits(__builtin_arm_vcvtr_d(a / 7.0, 0))) \
  CASE(double_to_unsigned, bits(__builtin_arm_vcvtr_d(a / 7.0, 1)))
#elif __ARM_ARCH == 8
#define OF_THIS_CPU(CASE) \
  CASE(byte, EXCHANGE(ldaex, stlex, byte)) \
  CASE(half, EXCHANGE(ldaex, stlex, half)) \
  CASE(word, EXCHANGE(ldaex, stlex, word)) \
  CASE(target, __builtin_arm_cmse_TT((void *)a)) \
  CASE(unprivileged, __builtin_arm_cmse_TTT((void *)a))
#else
#define OF_THIS_CPU(CASE)
#endif

static unsigned bits(float x) { return (union { float x; unsigned bits; }){x}.bits; }

#define ALL(ONE, TWO, THREE, CASE) \
  PARALLEL(TWO, s) PARALLEL(TWO, q) PARALLEL(TWO, sh) PARALLEL(TWO, u) PARALLEL(TWO, uq) PARALLEL(TWO, uh) \
  HALVES(TWO, smul) HALVES(THREE, smla) \
  ONE(cls) ONE(qdbl) ONE(sxtb16) ONE(uxtb16) \
  TWO(qadd) TWO(qsub) TWO(sxtab16) TWO(uxtab16) TWO(usad8) TWO(sel) \
  TWO(smuad) TWO(smuadx) TWO(smusd) TWO(smusdx) \
  THREE(usada8) THREE(smlad) THREE(smladx) THREE(smlsd) THREE(smlsdx) \
  THREE(smlald) THREE(smlaldx) THREE(smlsld) THREE(smlsldx) \
  CASE(clsll, __clsll(c)) \
  CASE(ssat, __ssat(a, 9)) CASE(ssat_all, __ssat(a, 32)) CASE(usat, __usat(a, 9)) CASE(usat_none, __usat(a, 0)) \
  CASE(ssat16, __ssat16(a, 9)) CASE(usat16, __usat16(a, 9)) \
  CASE(ssat_right, __ssat(a >> 15, 16)) CASE(usat_left, __usat((unsigned)a << 3, 31)) \
  CASE(ssat_logical, __ssat((unsigned)a >> 15, 16)) \
  CASE(extend_rotated, __sxtb16(__ror(a, 8))) CASE(add_rotated, __uxtab16(a, __ror(b, 24))) \
  CASE(extend_askew, __sxtb16(__ror(a, 4))) \
  CASE(to_int, bits(__builtin_arm_vcvtr_f(a / 7.0f, 0))) \
  CASE(to_unsigned, bits(__builtin_arm_vcvtr_f(a / 7.0f, 1))) \
  /* Each of these is wrong if an instruction is dropped, merged or moved. */ \
  CASE(select, __usub8(a, b), __sel(a, b)) \
  CASE(select_twice, ({ __usub8(a, b); unsigned x = __sel(a, b); __ssub16(b, a); x + 3 * __sel(a, b); })) \
  CASE(select_in_loop, ({ for (int i = b & 3; i >= 0; i--) __uadd8(a, b), c = c * 5 + __sel(c, i); c; })) \
  CASE(select_after_branch, ({ if (c & 1) __sadd16(a, b); else __usub8(b, a); __sel(a, ~a); })) \
  CASE(saturated, ({ int x = __qadd(a, b); __asm volatile("" : "+r"(x)); flags(); })) \
  OF_THIS_CPU(CASE)

ALL(ONE, TWO, THREE, CASE)
#define ENTRY(name, ...) name##_,
Case *const TABLE[] = {ALL(ENTRY, ENTRY, ENTRY, ENTRY) 0};

#else
extern Case *const ours[], *const theirs[];

static const unsigned EDGES[] = {0, 1, -1, 0x7fffffff, 0x80000000, 0x80008000, 0x7fff7fff, 0x807f01ff, 0x12345678, 0xfedc4321};
enum { COUNT = sizeof EDGES / sizeof *EDGES, Q_AND_GE = 0x080f0000 };

static Wide run(Case *function, int a, int b, Wide c, unsigned *flags) {
  __asm volatile("msr APSR_nzcvqg, %0" : : "r"(0x00050000) : "cc", "memory");
  Wide result = function(a, b, c);
  __asm volatile("mrs %0, apsr" : "=r"(*flags) : : "memory");
  return result;
}

// Gives the number of the first case that differs.
int main(void) {
  for (int i = 0; ours[i]; i++)
    for (int j = 0; j < COUNT * COUNT * COUNT; j++) {
      unsigned a = EDGES[j % COUNT], b = EDGES[j / COUNT % COUNT], x, y;
      Wide c = (Wide)EDGES[j / COUNT / COUNT] << 32 | EDGES[j * 7 / 3 % COUNT];
      if (run(ours[i], a, b, c, &x) != run(theirs[i], a, b, c, &y) || (x ^ y) & Q_AND_GE) return 1 + i;
    }
  return 0;
}
#endif
