// The sweep defines one of these at a time.
#ifndef FUNCTION
#define FUNCTION
#endif
#ifndef CALLEE
#define CALLEE
#endif
#ifndef VARIABLE
#define VARIABLE
#endif
#ifndef STATEMENT
#define STATEMENT
#endif
#ifdef PRAGMA
#define QUOTE(text) #text
#define APPLY(text) _Pragma(QUOTE(text))
APPLY(PRAGMA)
#endif

#ifdef __cplusplus
struct Shape { virtual int sides() const { return 3; } };
inline int shared = 5;
int ask(int);
int initialised = ask(shared);
void *operator new(__SIZE_TYPE__, void *place) noexcept { return place; }
Shape *make(void *place) { return new (place) Shape; }
extern "C" {
#endif

__attribute__((CALLEE)) void callee(int);
void last(void), fill(char *);
extern volatile int imported;
extern volatile float real;
extern volatile double precise;
extern const unsigned char *packet;

__attribute__((VARIABLE)) int data = 1;
__attribute__((VARIABLE)) int zero;
__attribute__((VARIABLE)) extern const int constant;
const int constant = 3;
int *const pointer = &data;
int *const *exported = &pointer;
static int unused;

__attribute__((FUNCTION)) void subject(void) {
    const unsigned char *p = packet;
    callee(p[0] | p[1] << 8 | (long)p[2] << 16 | (unsigned long)p[3] << 24 ? data : zero);
    switch (imported) {
    case 0: callee(imported / data); break;
    case 1: real = real * real + real; break;
    case 2: precise = precise * precise; break;
    case 3: imported = 0x1234567 & __INT_MAX__; break;
    case 4: imported *= zero; break;
    case 5: zero = imported + 5; break;
    case 6: data = imported - 6; break;
    case 7: callee(77); break;
    case 8: imported = 8; break;
    case 9: __builtin_trap();
    }
    STATEMENT;
    last();
}

void buffered(void) {
    char buffer[24];
    fill(buffer);
}

#ifdef __cplusplus
}
#endif
