/* Each function makes one volatile access in the source. */
typedef unsigned long long u64;
typedef char bytes __attribute__((vector_size(4)));
#define PACKED __attribute__((packed))
struct PACKED uart { volatile unsigned ctrl, data; volatile unsigned short half; };
struct PACKED odd { volatile float single; volatile u64 wide; };
struct PACKED __attribute__((aligned(2))) even { volatile unsigned long word; };
struct fields { volatile unsigned a : 3, b : 9, c : 4; };

void put(struct uart *u, unsigned c) { u->data = c; }
unsigned get(struct uart *u) { return u->data; }
unsigned get_half(struct uart *u) { return u->half; }
void put_absolute(unsigned c) { ((struct uart *)0x4000)->data = c; }
float get_single(struct odd *p) { return p->single; }
u64 get_packed_wide(struct odd *p) { return p->wide; }
unsigned long get_even(struct even *p) { return p->word; }
void put_wide(volatile u64 *p, u64 v) { *p = v; }
u64 get_wide(volatile u64 *p) { return *p; }
unsigned get_low_part(volatile u64 *p) { return *p; }
unsigned char get_low_byte(volatile unsigned *p) { return *p; }
double get_double(volatile double *p) { return *p; }
unsigned get_field(struct fields *p) { return p->b; }
void touch_vector(volatile bytes *p) { (void)*p; }
