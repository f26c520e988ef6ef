/* A guest for `world.wit`, written to the canonical ABI. */

#define IMPORT(name) __attribute__((import_module("test:rules/files"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))

typedef struct { char *start; unsigned length; } span;

IMPORT("[constructor]file") int file_new(const char *, int);
IMPORT("[method]file.size") long long file_size(int);
IMPORT("[static]file.new") int file_static_new(void);
IMPORT("names") void names(span *);
IMPORT("measure") int measure(span *, int);
IMPORT("open") int open_with(int);
__attribute__((import_module("$root"), import_name("wait"))) void wait(void);
__attribute__((import_module("[export]test:rules/counters"), import_name("[resource-new]counter")))
int counter_new(int *);

static _Alignas(8) char heap[4096];
static int used, frees;

EXPORT("cabi_realloc") void *allocate(void *old, int old_size, int align, int size) {
    used = ((used + align - 1) & -align) + size;
    return heap + used - size;
}

EXPORT("longest-name") span *longest_name(void) {
    span list;
    names(&list);
    span *all = (span *)list.start, *longest = all;
    for (unsigned i = 0; i < list.length; i++)
        if (all[i].length > longest->length) longest = &all[i];
    return longest;
}

EXPORT("cabi_post_longest-name") void free_name(span *name) { name->start[0] = '?', frees++; }
EXPORT("frees") int get_frees(void) { return frees; }

EXPORT("hoard") long long hoard(int count) {
    long long total = file_static_new();
    while (count--) total += file_size(file_new("log", 3));
    return total;
}

/* Every element of the list is the same bytes. */
EXPORT("share") int share(int count, unsigned length) {
    static span lists[512];
    for (int i = 0; i < count; i++) lists[i] = (span){heap, length};
    return measure(lists, count);
}

EXPORT("toggle") int toggle(void) { return open_with(0xf9); }
EXPORT("block") void block(void) { wait(); }

EXPORT("test:rules/counters#[constructor]counter") int construct(int start) {
    int *counter = allocate(0, 0, 4, 4);
    *counter = start;
    return counter_new(counter);
}

EXPORT("test:rules/counters#[method]counter.next") int next(int *counter) { return ++*counter; }
EXPORT("test:rules/counters#[dtor]counter") void destroy(int *counter) { frees += 100; }
