//! Which checks a proof removes, and which it must not. `bounds.wast` runs the edge cases.

use super::*;
use cranelift_mcu_wasm::{Options, compile};

/// The checks in a module with one page, where `body` is an export's with two parameters and a local.
fn checks(body: &str, others: &str) -> usize {
    let module =
        format!(r#"(memory 1) (func (export "f") (param i32 i32) (local i32) {body}) {others}"#);
    compile(module.as_bytes(), &target(M3, SIZE), &Options::default()).unwrap().statistics().checks
}

#[test]
fn a_constant_or_masked_address_is_proved_up_to_the_last_byte() {
    for (offset, left) in [(0, 0), (1, 1)] {
        assert_eq!(
            checks(&format!("(drop (i32.load offset={offset} (i32.const 65532)))"), ""),
            left
        );
        assert_eq!(
            checks(
                &format!(
                    "(drop (i32.load offset={offset} (i32.and (local.get 0) (i32.const 0xfffc))))"
                ),
                ""
            ),
            left
        );
    }
}

#[test]
fn loads_share_a_check_but_a_store_comes_before_a_later_trap() {
    let store = |offset| format!("(i32.store offset={offset} (local.get 0) (i32.const 0))");
    assert_eq!(
        checks("(drop (i32.load (local.get 0))) (drop (i32.load offset=8 (local.get 0)))", ""),
        1
    );
    assert_eq!(checks(&(store(8) + &store(0)), ""), 1);
    assert_eq!(checks(&(store(0) + &store(8)), ""), 2);
}

#[test]
fn a_counted_loop_bounds_its_pointer() {
    let fill = |start| {
        format!(
            "(local.set 0 (i32.const {start})) (local.set 1 (i32.const 10))
             (loop (i32.store (local.get 0) (i32.const 0))
               (local.set 0 (i32.add (local.get 0) (i32.const 4)))
               (br_if 0 (local.tee 1 (i32.sub (local.get 1) (i32.const 1)))))"
        )
    };
    assert_eq!(checks(&fill(65496), ""), 0);
    assert_eq!(checks(&fill(65497), ""), 1);
}

#[test]
fn only_a_private_function_trusts_its_callers() {
    let callee = |export| format!("(func $g {export} (param i32) (drop (i32.load (local.get 0))))");
    assert_eq!(checks("(call $g (i32.const 8))", &callee("")), 0);
    assert_eq!(checks("(call $g (i32.const 8))", &callee(r#"(export "g")"#)), 1);
    assert_eq!(checks("(call $g (i32.const 8)) (call $g (local.get 0))", &callee("")), 1);
}

#[test]
fn a_frame_is_proved_only_if_nothing_else_moves_the_stack_pointer() {
    let frame = "(global.set 0 (local.tee 2 (i32.sub (global.get 0) (i32.const 16))))
        (i32.store offset=12 (local.get 2) (local.get 0))
        (global.set 0 (i32.add (local.get 2) (i32.const 16)))";
    let pointer = "(global (mut i32) (i32.const 65536))";
    assert_eq!(checks(frame, pointer), 0);
    assert_eq!(checks(frame, &format!(r#"{pointer} (export "sp" (global 0))"#)), 1);
    assert_eq!(
        checks(
            frame,
            &format!(r#"{pointer} (func (export "set") (param i32) (global.set 0 (local.get 0)))"#)
        ),
        1
    );
}

#[test]
fn a_guard_leaves_a_check_on_each_stream_that_it_has_no_room_for() {
    // The loop's cold copy has a check for each access.
    for (streams, checks) in [(64, 64), (70, 70 + 6)] {
        let load =
            |factor| format!("(drop (i32.load (i32.mul (local.get 0) (i32.const {factor}))))");
        let loads: String = (2..2 + streams).map(load).collect();
        let module = format!(
            r#"(memory 1) (func (export "f") (param i32 i32) (loop {loads} (br_if 0 (local.get 1))))"#
        );
        let compiled = compile(module.as_bytes(), &target(M3, SPEED), &Options::default()).unwrap();
        assert_eq!(compiled.statistics().checks, checks);
    }
}

#[test]
fn one_guard_serves_a_nest_with_a_variable_stride() {
    let module = include_str!("nests.wast").split("\n(assert").next().unwrap();
    let mut options = Options::default();
    options.listing = true;
    let compiled = compile(module.as_bytes(), &target(M3, SPEED), &options).unwrap();
    // That of `peek`, and one in the cold copy of each of the two others.
    assert_eq!(compiled.statistics().checks, 3);
    let nest = compiled.clif().split("\nfunction").find(|it| it.contains("0x8000")).unwrap();
    assert_eq!(nest.matches("brif").count(), 2 * 2 + 1, "{nest}");
}

#[test]
fn an_or_into_clear_bits_is_a_sum() {
    let loads = |shift| {
        let index = format!("(i32.shl (local.get 0) (i32.const {shift}))");
        format!(
            "(local.set 0 {index}) (drop (i32.load (i32.or (local.get 0) (i32.const 4)))) (drop (i32.load (local.get 0)))"
        )
    };
    assert_eq!([checks(&loads(3), ""), checks(&loads(2), "")], [1, 2]);
}
