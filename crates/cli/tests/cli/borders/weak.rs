//! Symbols that may be absent, or replaced by the linker.

use super::{BACKENDS, Backend, LINKERS, Project, input};
use cranelift_mcu_harness::End;
use cranelift_mcu_harness::toolchain::Linker;

const ARM: [&str; 3] = ["thumbv6m-none-eabi", "thumbv7m-none-eabi", "armv7r-none-eabi"];

#[test]
fn an_absent_function_may_be_called_often() {
    for triple in ["thumbv6m-none-eabi", "thumbv7em-none-eabihf"] {
        let project = Project::new(triple);
        project.ir("main.c", &input("weak-called-often.c"), "-O2");
        project.exits_with(0, &["main"], "main.o");
    }
}

/// As a jump, the call would fall into whatever comes next.
#[test]
fn a_last_call_to_an_absent_function_does_nothing() {
    let source = "
        void on_event(void) __attribute__((weak)), trace(int, int, int) __attribute__((weak));
        volatile int events, erased;
        #define APART __attribute__((noinline))
        APART void guarded(void) { events++; if (on_event) on_event(); }
        APART void notify(void) { events++; on_event(); }
        APART void erase(void) { erased = 40; }
        // Here the call ends a sequence that can be outlined.
        #define STEP(name) APART void name(void) { trace(0x1234, 0x777, 0x5555); events++; }
        STEP(first) STEP(second) STEP(third) STEP(fourth)
        int main(void) { guarded(); notify(); first(); fourth(); return events + erased; }";
    for triple in ARM {
        let project = Project::new(triple);
        project.ir("main.c", source, "-Os");
        project.exits_with(4, &["main"], "--no-gc-sections main.o");
    }
}

#[test]
fn an_absent_symbol_is_null_in_every_mode() {
    let source = "
        extern int absent[8] __attribute__((weak)), present[8] __attribute__((weak));
        void hook(void) __attribute__((weak));
        int *volatile seen;
        int main(void) {
            seen = &absent[3];
            return (hook != 0) + 2 * (absent != 0) + 4 * ((__UINTPTR_TYPE__)seen != 3 * sizeof(int))
                + (present ? present[1] : 8);
        }";
    for (triple, options) in [
        ("thumbv6m-none-eabi", "size --set is_pic"),
        ("thumbv7m-none-eabi", "speed --set is_pic"),
        ("armv7r-none-eabi", "none --set is_pic"),
        ("thumbv6m-none-eabi", "size --features +execute-only"),
        ("thumbv7m-none-eabi", "size --features +execute-only,+long-calls"),
        ("msp430-none-elf", "size"),
    ] {
        let project = Project::new(triple);
        project.ir("main.c", source, "-O2");
        project.clang("other.c", "int present[8] = {0, 16};", "-c");
        project.compile(Backend::Ours(options), "main");
        for linker in LINKERS {
            assert_eq!(project.run(linker, "main.o other.o"), End::Exit(16), "{triple} {options}");
        }
    }
}

#[test]
fn a_global_function_may_be_replaced_in_its_own_file() {
    let source = "
        volatile int port = 1;
        __attribute__((noinline)) int read_port(void) { return port; }
        int scaled(int a, int b, int c) { return read_port() * a + b - c; }";
    let main = "
        int scaled(int, int, int);
        volatile int log_[4];
        __attribute__((noinline)) void record(int a, int b, int c, int d) {
            log_[0] = a, log_[1] = b, log_[2] = c, log_[3] = d;
        }
        int MOCK(void) { record(10, 20, 30, 40); return 5; }
        int main(void) { return scaled(4, 9, 2); }";
    for triple in &ARM[..2] {
        let project = Project::new(triple);
        project.clang("wrap.c", main, "-c -O1 -DMOCK=__wrap_read_port");
        project.clang("strong.c", main, "-c -O1 -DMOCK=read_port");
        project.ir("t.c", source, "-O2");
        for backend in BACKENDS {
            project.compile(backend, "t");
            let wrapped = project.run(Linker::Lld, "--wrap=read_port wrap.o t.o");
            project.ok("arm-none-eabi-objcopy --weaken-symbol=read_port t.o");
            let weakened = project.run(Linker::Gnu, "strong.o t.o");
            assert_eq!([wrapped, weakened], [End::Exit(27), End::Exit(27)], "{triple} {backend:?}");
        }
    }
}
