//! What is refused, and how it is said.

use super::*;
use cranelift_mcu_wasm::{Error, Options, compile};

fn refusal(module: &str, triple: &str) -> Error {
    compile(module.as_bytes(), &target(triple, SIZE), &Options::default()).err().expect(module)
}

#[test]
fn an_unsupported_proposal_is_named() {
    for (proposal, module) in [
        ("threads", "(memory 1 1 shared)"),
        ("threads", "(func atomic.fence)"),
        ("memory64", "(memory i64 1)"),
        ("multi-memory", "(memory 1) (memory 1)"),
        ("exceptions", "(tag)"),
        ("exceptions", "(func try_table end)"),
        ("gc", "(type (struct))"),
        ("function-references", "(type (func)) (func (param (ref 0)))"),
        ("relaxed-simd", "(func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))"),
        (
            "wide-arithmetic",
            "(func (param i64) (result i64 i64) (i64.mul_wide_u (local.get 0) (local.get 0)))",
        ),
    ] {
        let error = refusal(module, M3);
        assert!(
            matches!(&error, Error::Proposal { name, .. } if name == proposal),
            "{module}: {error}"
        );
    }
}

#[test]
fn every_function_is_validated_even_if_nothing_calls_it() {
    assert!(matches!(refusal("(func (result i32))", M3), Error::Invalid { .. }));
    assert!(matches!(refusal("(func (i32.nonsense))", M3), Error::Text(_)));
}

#[test]
fn what_cannot_fit_is_refused() {
    assert!(matches!(refusal("(memory 1)", MSP430), Error::TooLarge(_)));
    assert!(matches!(refusal("(memory 65536)", M3), Error::TooLarge(_)));
    assert!(matches!(
        refusal(r#"(table (export "t") 0x4000_0000 funcref)"#, M3),
        Error::TooLarge(_)
    ));

    let mut options = Options::default();
    options.memory_limit = Some(100);
    let cut_off = compile(br#"(memory 1) (data (i32.const 100) "x")"#, &target(M3, SIZE), &options);
    assert!(matches!(cut_off, Err(Error::TooLarge(_))));
}

#[test]
fn the_form_of_the_text_does_not_change_the_object() {
    let object = |text: &str| {
        compile(text.as_bytes(), &target(M3, SIZE), &Options::default()).unwrap().object().to_vec()
    };
    let clean = include_str!("app.wat");
    assert_eq!(
        object(clean),
        object(&format!("\u{feff}{}", clean.replace('\n', "\r\n").replace("  ", "\t")))
    );
}
