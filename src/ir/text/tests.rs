use super::syntax::Variants;
use crate::ir::{Function, Op, System, VectorOp};
use crate::{Error, lookup_by_name};
use cranelift_codegen::settings::{self, Flags};
use strum::VariantNames;

const PAGE: &str = include_str!("../../../docs/ir.md");

fn parse(text: &str) -> crate::Result<Function> {
    let builder = lookup_by_name("thumbv7em-none-eabihf").unwrap();
    Function::parse(text, &builder.finish(Flags::new(settings::builder())).unwrap())
}

/// What the first column of the tables in a section of the page names.
fn documented(heading: &str) -> Vec<&'static str> {
    let section = PAGE.split("\n## ").find(|text| text.starts_with(heading)).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split(" | ").next());
    let mut words: Vec<_> = (cells.flat_map(|cell| cell.split('`').step_by(2)))
        .filter_map(|form| form.split(' ').next().filter(|word| !word.is_empty()))
        .collect();
    words.sort_unstable();
    words
}

#[test]
fn the_page_has_each_operation_once() {
    let words = |rows: &[(&'static str, &str)]| Vec::from_iter(rows.iter().map(|row| row.0));
    for (heading, mut words) in [
        ("Operations", words(Op::WORDS)),
        ("System operations", words(System::WORDS)),
        ("Vector operations", VectorOp::VARIANTS.to_vec()),
    ] {
        words.sort_unstable();
        assert_eq!(documented(heading), words, "under `{heading}` in docs/ir.md");
    }
}

/// Forms that the filetests' functions may not have.
const RARE: &str = r#"function param_regs(r0, f0, q1) slots(size(8) align(4)) limit(r10 loads(+0, -4) offset(+8)) interrupt(fiq) traps_to("on \"trap\"\n\u{e9}") {
block0:
    (v0: s8, v1: f32, v2: vector) = entry
    store b32 aligned volatile trap(user7) %"a b"-4, linked tls_local_exec u1:2 in_bounds(v0) @12
    (v3) = system assembly "adds $0, $1, #1\nnop" "=r,r" label0+1
    (v4: u1) = call indirect result_regs(r0) clobbers(r0..r3, r12, f0..f15) stack_map(i32 slot0 4) handlers(context 4, landing label0 tag(tag3) edge(1)) v3
    catch block1, block7(float 0x3f800000: f32, undefined: f64)
block1:
    v5: vector = vector shift_right b16 signed imm(3) lanes 0x000000000000000000000000000000ff: vector
    switch (0, 1, 0) v0, block2, block7(v1, undefined: f64)
block2 cold:
    trap heap_oob
block7(v6: f32, v7: f64):
    tail_call %g arg_regs(r0, r1) pop(-8) thread_pointer, incoming-4
}
"#;

#[test]
fn samples_round_trip() {
    let samples = PAGE.split("```ir\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    for text in samples.chain([RARE]) {
        assert_eq!(parse(text).unwrap().to_string(), text);
        let untidy = format!("\u{feff}\n{}", text.replace('\n', " ; comment\r\n\r\n\t"));
        assert_eq!(parse(&untidy).unwrap().to_string(), text);
    }
}

#[test]
fn errors_have_a_line_and_a_column() {
    for (body, expected) in [
        ("v1 = frob v0", "4:6: expected an operation, but found `frob`"),
        ("v1 = add v0, v2", "4:14: v2 is not defined above"),
        ("v1 = add v0", "4:6: the types do not fit `add`, which is `ww -> w`"),
        ("v1 = add v0 v0", "4:13: expected the end of the line, but found `v0`"),
        ("v0 = add v0, 1", "4:1: v0 is defined twice"),
        ("v1 = add v0, 0x100000000", "4:14: expected a number that fits a word"),
        ("v1 = load b24 v0", "4:11: expected a width"),
        ("v1 = load b8 slot0+0", "4:14: expected one of the function's slots"),
        ("v1 = pinned", "4:6: `pinned` is not an instruction"),
        ("(v1) = entry", "4:8: `entry` is the first instruction of block0"),
        ("(v1, v2) = add_wide v0, v0", "4:12: here `add_wide` needs 4 operands and 2 results"),
        ("system assembly \"frob\" \"\"", "4:1: inline assembly: `frob`"),
        ("return v0", "4:1: here `return` needs 0 operands"),
        ("jump block1", "4:6: block1 is the entry, or is not defined"),
        ("jump block4000000000", "4:6: expected a block numbered below a million"),
        ("jump block1(v0)\nblock1:\nreturn", "4:1: block0 gives a successor the wrong arguments"),
        ("switch (1) v0, block1\nblock1:\nreturn", "4:1: a handler or a table names an edge"),
        ("return\nblock1:\nreturn", "5:1: block1 cannot be reached"),
        ("v1 = clz v0", "5:1: expected an operation, but found `}`"),
        (
            "branch v0, block1, block2\nblock1:\nv1 = clz v0\nreturn\nblock2:\nv2 = clz v1\nreturn",
            "9:6: block2 uses a value whose definition does not dominate it",
        ),
    ] {
        let text = format!("function param_regs(r0) {{\nblock0:\n(v0) = entry\n{body}\n}}\n");
        let error = parse(&text).err().expect(body).to_string();
        assert!(error.starts_with(expected), "{body}: {error}");
    }
}

#[test]
fn damaged_text_is_refused_or_round_trips() {
    let pieces: Vec<_> = RARE.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut pieces = pieces.clone();
        let (at, other) = (rng.usize(..pieces.len()), pieces[rng.usize(..pieces.len())]);
        pieces[at] = rng.choice(["", "é", other]).unwrap();
        match parse(&pieces.concat()).map(|func| func.to_string()) {
            Ok(text) => assert_eq!(parse(&text).unwrap().to_string(), text),
            Err(error) => assert!(matches!(error, Error::Syntax { .. })),
        }
    }
}
