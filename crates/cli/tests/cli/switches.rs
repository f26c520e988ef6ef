//! A switch is lowered alike, whichever language it comes in.

use crate::Folder;
use object::{Object, ObjectSection};

const M4F: &str = "--target thumbv7em-none-eabihf";

/// The code of the function `f`, or of a WebAssembly module's first function.
fn code(file: &str, source: &str) -> Vec<u8> {
    let folder = Folder::with(file, source);
    folder.ok(&format!("clif-mcu compile {file} {M4F} -O size -o out.o"));
    let bytes = folder.read("out.o");
    let object = object::File::parse(&*bytes).unwrap();
    let mut names = [".text.f", ".text.in.function_0"].into_iter();
    let section = names.find_map(|name| object.section_by_name(name));
    section.unwrap().data().unwrap().to_vec()
}

#[test]
fn a_sparse_switch_is_16_bytes_from_every_input() {
    let ll = "define i32 @f(i32 %x) {
        switch i32 %x, label %nine [i32 3, label %seven  i32 199, label %seven]
        seven: ret i32 7
        nine: ret i32 9
    }";
    let entry = |case| if matches!(case, 3 | 199) { "block1" } else { "block2" };
    let entries: Vec<_> = (0..=200).map(entry).collect();
    let clif = format!(
        "function %f(i32) -> i32 {{
        block0(v0: i32):
            br_table v0, block2, [{}]
        block1:
            v1 = iconst.i32 7
            return v1
        block2:
            v2 = iconst.i32 9
            return v2
        }}",
        entries.join(", ")
    );
    for (file, source) in
        [("in.ll", ll), ("in.clif", &clif), ("in.wat", include_str!("sparse-switch.wat"))]
    {
        assert_eq!(code(file, source).len(), 16, "{file}");
    }
}

#[test]
fn clif_can_name_its_cases() {
    let function = |cases: &str, last: &str| {
        format!(
            "function %main() -> i32 {{
                fn0 = %mcu_cases(i64, i64, i64) -> i32
                fn1 = %mcu_opaque(i64) -> i64
            block0:
                v0 = iconst.i64 -5000000000
                v1 = iconst.i64 17
                v2 = call fn1(v0)
                v3 = call fn0(v2, {cases})
                {last}
            block1:
                v4 = iconst.i32 0
                return v4
            block2:
                v5 = iconst.i32 1
                return v5
            }}"
        )
    };
    let table = "br_table v3, block2, [block2, block1]";
    Folder::with("in.clif", function("v1, v0", table)).ok(&format!("clif-mcu run in.clif {M4F}"));
    for (cases, last, message) in [
        ("v1, v2", table, "must be a constant"),
        ("v1, v1", table, "the same value"),
        ("v1, v0", "br_table v3, block2, [block1]", "one entry for each case"),
        ("v1, v0", "return v3", "mcu_cases"),
    ] {
        let folder = Folder::with("in.clif", function(cases, last));
        folder.refuses(&format!("clif-mcu compile in.clif {M4F}"), &[message]);
    }
}

#[test]
fn only_a_dense_switch_becomes_a_table() {
    let has_table = |step: usize| {
        let cases: String =
            (0..8).map(|case| format!("i32 {}, label %to{case}\n", case * step)).collect();
        let blocks: String = (0..9).map(|case| format!("to{case}: ret i32 {case}\n")).collect();
        let ir =
            format!("define i32 @f(i32 %x) {{ switch i32 %x, label %to8 [{cases}] {blocks} }}");
        Folder::with("in.ll", ir)
            .ok(&format!("clif-mcu compile in.ll {M4F} --emit asm"))
            .contains("tbb")
    };
    assert_eq!([has_table(1), has_table(1000)], [true, false]);
}
