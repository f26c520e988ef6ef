//! The cases that the two ABIs' texts single out.

use super::helpers::Helper;
use super::{Abi, Location, Results};
use crate::ext::{Attribute, Convention};
use crate::{Result, Target, lookup_by_name};
use cranelift_codegen::settings::{self, Flags};

const BASE: &str = "thumbv7m-none-eabi";
const VFP: &str = "thumbv7em-none-eabihf";
const MSP430: &str = "msp430-none-elf";

fn target(triple: &str) -> Target {
    lookup_by_name(triple).unwrap().finish(Flags::new(settings::builder())).unwrap()
}

/// Each place: `r2x2` is two registers from r2, `@4` a stack offset and `s1` a float register.
fn places(triple: &str, signature: &str, attributes: &[&str]) -> Result<String> {
    let text = format!("function %f{signature} {{}}");
    let signature = &cranelift_reader::parse_functions(&text).unwrap()[0].signature;
    let attributes: Vec<_> =
        attributes.iter().map(|name| Attribute::parse(name).unwrap()).collect();
    let convention = match attributes.last() {
        Some(Attribute::Params(convention)) => convention.clone(),
        _ => Convention::default(),
    };
    let [clang, helper] =
        [Attribute::ClangAbi, Attribute::HelperAbi].map(|wanted| attributes.contains(&wanted));
    let layout = Abi::new(&target(triple), clang, helper).layout(signature, &convention)?;
    let show = |location: &Location| match *location {
        Location::Float { first } => format!("s{first}"),
        Location::Words { registers: 0, offset, .. } => format!("@{offset}"),
        Location::Words { first, registers: 1, .. } => format!("r{first}"),
        Location::Words { first, registers, .. } => format!("r{first}x{registers}"),
    };
    let results = match &layout.results {
        Results::Registers(locations) => locations.iter().map(show).collect(),
        Results::Memory { pointer, offsets, .. } => vec![format!("[{}]{offsets:?}", show(pointer))],
    };
    let arrow = (!results.is_empty()).then(|| "->".into());
    Ok(layout.params.iter().map(show).chain(arrow).chain(results).collect::<Vec<_>>().join(" "))
}

#[test]
fn arguments_and_results_get_their_places() {
    let cases: &[(_, _, &[_], _)] = &[
        (BASE, "(i32, i64, i32)", &[], "r0 r2x2 @0"),
        (BASE, "(i32, i32, i32, i64, i8, f64)", &[], "r0 r1 r2 @0 @8 @16"),
        (BASE, "(i32, i128, i32) -> i128", &[], "r0 r2x2 @8 -> r0x4"),
        (BASE, "(i32, i32 sarg(14), i32)", &[], "r0 r1x3 @4"),
        (BASE, "(i32, i32 sarg(8), i32)", &["params_align1"], "r0 r2x2 @0"),
        (BASE, "(i8, i32 sret)", &[], "r1 r0"),
        (BASE, "(i32) -> i8, i64, i64", &[], "r1 -> [r0][0, 8, 16]"),
        (BASE, "(i32, i32x4, i8x8)", &[], "r0 r2x2 @8"),
        (VFP, "(f32, f64, f32, i32) -> f32, i32, f64", &[], "s0 s2 s1 r0 -> s0 r0 s2"),
        (VFP, "(f32, i32x4, f64, f16) -> f32x4", &[], "s0 s4 s2 s1 -> s0"),
        (VFP, "(f32, f64, f32, f32)", &["params_group2to4"], "s0 s2 s4 s5"),
        (
            VFP,
            "(f32, f64x2, f64x2, f64x2, f64, f64, f32)",
            &["params_group4to6"],
            "s0 s4 s8 s12 @0 @8 @16",
        ),
        (
            VFP,
            "(i8x16, i8x16, i8x16, i8x16, f32, i32, i32 sarg(16), i32)",
            &[],
            "s0 s4 s8 s12 @0 r0 @4 @20",
        ),
        (VFP, "(f32, f64) -> f64", &["params_named1"], "r0 r2x2 -> r0x2"),
        (VFP, "(f64, f64) -> f64", &["helper_abi"], "r0x2 r2x2 -> r0x2"),
        (MSP430, "(i16, i64, i16, i32) -> i64", &[], "r12 @0 r13 r14x2 -> r12x4"),
        (MSP430, "(i16, i32, i32, i16)", &[], "r12 r13x2 r15 @2"),
        (MSP430, "(i16, i32, i64, i32, i16)", &[], "r12 r13x2 @0 @8 r15"),
        (MSP430, "(i64, i8, i8, i8, i16)", &[], "r12x4 @0 @1 @2 @4"),
        (MSP430, "(i64, i8, i8, i8, i16)", &["clang_abi"], "r12x4 @0 @2 @4 @6"),
        (MSP430, "(i16 sarg(6), i16)", &[], "r12 r13"),
        (MSP430, "(i16 sarg(3), i16, i64)", &["clang_abi"], "@0 r12 @4"),
        (MSP430, "(i16, i16, i16)", &["params_named2"], "r12 @0 @2"),
        (MSP430, "(i16, i16, i16)", &["clang_abi", "params_named2"], "@0 @2 @4"),
        (MSP430, "(i64, i16) -> i64", &["helper_abi"], "r8x4 r12 -> r12x4"),
        (MSP430, "(i16) -> i128", &[], "r13 -> [r12][0]"),
    ];
    for &(triple, signature, attributes, expected) in cases {
        assert_eq!(
            places(triple, signature, attributes).unwrap(),
            expected,
            "{triple} {signature}"
        );
    }
}

#[test]
fn impossible_signatures_are_refused() {
    let cases: &[(_, &[_], _)] = &[
        ("() windows_fastcall", &[], "another target"),
        ("(i64 sret)", &[], "64-bit addresses"),
        ("(i32 sarg(4000000000))", &[], "more than"),
        ("(i32) tail", &["params_named1"], "variadic"),
        ("(i32)", &["params_group0to2"], "does not fit"),
    ];
    for &(signature, attributes, expected) in cases {
        let message = places(BASE, signature, attributes).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn each_helper_has_its_own_name() {
    for target in [BASE, VFP, MSP430].map(target) {
        Helper::all(&target)
            .for_each(|helper| assert_eq!(Helper::named(&target, helper.name), Some(helper)));
    }
}
