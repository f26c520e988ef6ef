/* Lets a debugger stop at the first few visits to each line, and once more at the end. */

volatile short place;
unsigned char visits[4096];

__attribute__((noinline)) void stop(void) { __asm__ volatile("nop" ::: "memory"); }

void probe(short line) {
    if (line == 0 || visits[line % sizeof visits] < 2) {
        visits[line % sizeof visits]++;
        place = line;
        stop();
    }
}

void finish(int status) {
    for (;;) probe(0);
}
