/* The part of every guest that does not depend on its world.
 *
 * A guest knows no types. It passes on the core values that it is given, mixes them and its whole
 * heap into a digest, and does one misdeed that the host has planned. */

#include <stdint.h>

#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))
#define HOST(name) IMPORT("test:random/host", name)
#define GUEST(name) EXPORT("test:random/guest#" name)
#define POST_RETURN(name) EXPORT("cabi_post_test:random/guest#" name)

typedef uint32_t i32;
typedef uint64_t i64;
typedef float f32;
typedef double f64;
typedef union { i64 i64; i32 i32; f32 f32; f64 f64; } core;

HOST("ping") void ping(i32);
HOST("accept") void accept(i32);
HOST("look") void look(i32);
HOST("both") void both(i32, i32);
IMPORT("test:random/shapes", "[resource-drop]a") void drop_a(i32);
IMPORT("test:random/shapes", "[resource-drop]b") void drop_b(i32);
IMPORT("[export]test:random/guest", "[resource-new]g") i32 new_g(i32);
IMPORT("[export]test:random/guest", "[resource-rep]g") i32 rep_g(i32);
IMPORT("[export]test:random/guest", "[resource-drop]g") void drop_g(i32);

/* The first two each start three: a change to a core value, to a byte, and to a word. */
enum { ARGUMENTS = 1, RESULT = 4, BAD_REALLOC = 7, LEAVE_REALLOC, LEAVE_POST_RETURN };
enum { ABSOLUTE, RELATIVE, IN_TEXT };

static struct { i32 what, index, how; i64 value, a, b; } plan;
static _Alignas(8) unsigned char heap[32768];
static _Alignas(8) const char text[256] = "Constant data, which stays in flash: \xc3\xa9\xf0\x9f\xa6\x80";
static i32 used, allocations;
static i64 digest;

static void mix(i64 value) { digest = (digest ^ value ^ digest >> 29) * 0x100000001b3 + 1; }

static i64 change(i64 old) {
    return plan.value + (plan.how == RELATIVE ? old : plan.how == IN_TEXT ? (uintptr_t)text : 0);
}

static i32 allocate(i32 align, i32 size) {
    i32 start = (used + align - 1) & -align;
    if (size > sizeof heap - start) __builtin_trap();
    used = start + size;
    return (uintptr_t)(heap + start);
}

/* Takes note of what the host wrote, and may spoil a core value, or the heap from `mark` on. */
__attribute__((noinline)) static void tamper(i32 phase, core *values, i32 count, i32 mark) {
    i32 bytes = used - mark, words = bytes / 4;
    for (i32 i = 0; i < count; i++) mix(values[i].i64);
    for (i32 i = 0; i < used; i++) mix(heap[i]);
    if (plan.what == phase + 1 && bytes) {
        heap[mark + plan.index % bytes] = plan.value;
    } else if (plan.what == phase + 2 && words) {
        i32 *word = (i32 *)(heap + (mark & -4)) + plan.index % words;
        *word = change(*word);
    } else if (plan.what - phase < 3 && count) {
        values[plan.index % count].i64 = change(values[plan.index % count].i64);
    }
}

__attribute__((noinline)) static void drop_borrows(void) {
    for (i32 handle = 0; handle < 64; handle++) {
        if (plan.a >> handle & 1) drop_a(handle);
        if (plan.b >> handle & 1) drop_b(handle);
    }
}

/* A host that still reads the result after this sees other bytes. */
__attribute__((noinline)) static void post_return(core result) {
    mix(result.i64);
    for (; used; used--) heap[used - 1] = 0xa5;
    if (plan.what == LEAVE_POST_RETURN) plan.index % 2 ? ping(0) : (void)new_g(0);
}

static i32 echo(i32 address, i32 length) {
    core values[] = {{address}, {length}}, result = {allocate(4, 8)};
    tamper(ARGUMENTS, values, 2, 0);
    ((i32 *)result.i32)[0] = values[0].i32;
    ((i32 *)result.i32)[1] = values[1].i32;
    tamper(RESULT, &result, 1, 0);
    return result.i32;
}

EXPORT("_initialize") void initialize(void) { mix(1); }
EXPORT("digest") i64 get_digest(void) { return digest; }

EXPORT("plan") void set_plan(i32 what, i32 index, i32 how, i64 value, i64 a, i64 b) {
    plan.what = what, plan.index = index, plan.how = how, plan.value = value, plan.a = a, plan.b = b;
    allocations = 0;
}

EXPORT("cabi_realloc") i32 reallocate(const char *old, i32 old_size, i32 align, i32 size) {
    mix((uintptr_t)old), mix(old_size), mix(align), mix(size);
    i32 address = allocate(align, size);
    for (i32 i = 0; i < old_size && i < size; i++) ((char *)address)[i] = old[i];
    if (allocations++ != plan.index % 4) return address;
    if (plan.what == LEAVE_REALLOC) ping(0);
    /* Only a wild address is worth giving: the host would overwrite whatever else lay there. */
    i32 other = change(address);
    return plan.what == BAD_REALLOC && (plan.how == RELATIVE || other > 60000) ? other : address;
}

/* The handles that the guest owns, of each resource. */
typedef struct { i32 count, handles[64]; } pile;
static pile pile_a, pile_g;

static i32 push(pile *to, i32 handle) { return to->handles[to->count++] = handle; }

GUEST("give") i32 give(i32 handle) { return push(&pile_a, handle); }
GUEST("keep") i32 keep(i32 handle) { return push(&pile_g, handle); }
GUEST("peek") i32 peek(i32 rep, i32 handle) { return rep * 100 + push(&pile_g, handle); }
GUEST("make") i32 make(i32 rep) { return new_g(rep + 2 * (i32)(mix(0), digest % 1000)); }

/* A resource with an odd representation takes another with it. */
GUEST("[dtor]g") void destroy(i32 rep) {
    ping(rep);
    if (rep % 2 && pile_g.count) drop_g(pile_g.handles[--pile_g.count]);
}

/* The handle 99 stands for the latest of the right type. */
GUEST("act") i32 act(i32 action, i32 handle) {
    pile *from = action < 3 ? &pile_g : &pile_a;
    if (action == 0) return push(from, new_g(handle));
    if (handle == 99) {
        if (!from->count) return 0;
        handle = from->handles[from->count - 1];
        from->count -= action != 1 && action != 3;
    }
    switch (action) {
    case 1: return rep_g(handle);
    case 2: drop_g(handle); break;
    case 3: look(handle); break;
    case 4: accept(handle); break;
    case 5: drop_a(handle); break;
    case 6: drop_b(handle); break;
    case 7: both(handle, handle); break;
    }
    return handle;
}
