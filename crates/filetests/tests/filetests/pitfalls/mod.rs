//! Kinds of fault that other back ends for these targets have had.
//!
//! Those about ranges are in `edges`, and missing helpers in `instructions`. Those that need only
//! CLIF are in `filetests/runtests/pitfalls.clif`.

mod arm;
mod msp430;

use crate::support::*;
use cranelift_mcu_harness::toolchain::Linker;

#[test]
fn an_address_in_data_is_as_wide_as_a_pointer() {
    let clif = "; data: %record = %far 0xaa 0xbb 0xcc 0xdd\n; data: %far writable = 1";
    let c = "extern const struct { char *address; unsigned char after[4]; } record; extern char far;
        int main(void) { return record.address != &far || record.after[0] != 0xaa || record.after[3] != 0xdd; }";
    for target in [M3, MSP430].map(target) {
        succeeds(&target, with_c(&target, clif, c).link_with(Linker::Gnu));
    }
}

#[test]
fn the_stack_limit_covers_saved_registers_and_outgoing_arguments() {
    let types = ", i32".repeat(100);
    let parameters: String = (1..=100).map(|index| format!(", v{index}: i32")).collect();
    let rotated: String = (2..=100).chain([1]).map(|index| format!(", v{index}")).collect();
    let clif = format!(
        "function %dive(i32 vmctx{types}) -> i32 {{
            gv0 = vmctx
            stack_limit = gv0
            fn0 = %dive(i32 vmctx{types}) -> i32
        block0(v0: i32{parameters}):
            v101 = call fn0(v0{rotated})
            v102 = iadd v101, v1
            v103 = iadd v102, v2
            return v103
        }}
        function %start(i32) -> i32 {{
            fn0 = %dive(i32 vmctx{types}) -> i32
        block0(v0: i32):
            v1 = call fn0(v0{})
            return v1
        }}",
        ", v0".repeat(100)
    );
    // Even cases run into the limit, and odd ones look at the canary below it. The margin is for
    // the trap itself: the exception's frame and the harness's report.
    let c = "long start(long);
        enum { MARGIN = sizeof(int) == 2 ? 12 : 80, CANARY = 500 };
        static volatile unsigned char *limit;
        int main(int index, char **unused) {
            if (index % 2) {
                for (int i = MARGIN; i < CANARY; i++) if (limit[-1 - i] != 0xa5) return 1;
                return 0;
            }
            limit = (unsigned char *)__builtin_frame_address(0) - 1500 - 8 * index;
            for (int i = 0; i < CANARY; i++) limit[-1 - i] = 0xa5;
            return start((__UINTPTR_TYPE__)limit);
        }";
    for target in [M0, M3, MSP430].map(target) {
        let outcomes = with_c(&target, &clif, c).link().unwrap().run_cases(64).unwrap();
        for pair in outcomes.chunks(2) {
            let ends = format!("{}, then {}", pair[0].end, pair[1].end);
            assert_eq!(ends, "trapped with stk_ovf, then exited with status 0", "{target:?}");
        }
    }
}
