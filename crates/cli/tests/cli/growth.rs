//! Memory and frames grow no faster than the input does.

use crate::Folder;

const M4F: &str = "--target thumbv7em-none-eabihf";
const START: &str = "declare void @g(i32)\ndefine i32 @f(ptr %p, i1 %s0) {\n";

fn each(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(line).collect()
}

/// The most memory that compiling `ir` takes, in megabytes.
fn peak(ir: &str) -> u32 {
    let script = format!("/usr/bin/time -f %M clif-mcu compile in.ll {M4F} 2>&1");
    Folder::with("in.ll", ir).ok(&script).trim().parse::<u32>().unwrap() / 1000
}

#[test]
fn a_long_condition_takes_less_memory_than_llc() {
    let terms = each(10_000, |i| {
        let (next, op) = (i + 1, if i % 3 == 0 { "or" } else { "and" });
        format!(
            "%a{i} = getelementptr i32, ptr %p, i32 {i}\n%v{i} = load i32, ptr %a{i}
            %c{i} = icmp ult i32 %v{i}, {next}\n%s{next} = {op} i1 %s{i}, %c{i}\n"
        )
    });
    let end =
        "br i1 %s10000, label %a, label %b\na:\ncall void @g(i32 0)\nret i32 1\nb:\nret i32 0\n}";
    let peak = peak(&format!("{START}{terms}{end}"));
    assert!(peak <= 145, "{peak} MB");
}

/// Every value is live in each of the blocks, and dead in all but one of the ways out between them.
#[test]
fn values_that_outlive_many_exits_take_linear_memory() {
    let [small, large] = [1000, 3000].map(|count| {
        let loads = each(count, |i| format!("%v{i} = load volatile i32, ptr %p\n"));
        let exits = each(count, |i| {
            format!(
                "%c{i} = load volatile i1, ptr %p\nbr i1 %c{i}, label %a{i}, label %b{i}
                a{i}:\ncall void @g(i32 {i})\nret i32 %v{i}\nb{i}:\n"
            )
        });
        let stores = each(count, |i| format!("store volatile i32 %v{i}, ptr %p\n"));
        peak(&format!("{START}{loads}{exits}{stores}ret i32 0\n}}"))
    });
    assert!(large <= 3 * small, "{small} MB, and then {large} MB");
}

/// The bytes that a function with this body takes below its saved registers.
fn frame(body: &str) -> u32 {
    let c = format!("void use(char *, int);\nvoid f(volatile int *p) {{\n{body}}}");
    let listing = Folder::with("in.c", c).ok(&format!(
        "clang-22 {} -O2 -S -emit-llvm in.c && clif-mcu compile in.ll {M4F} -O speed --emit asm",
        M4F.replace(' ', "=")
    ));
    let lowerings =
        listing.lines().filter(|line| line.trim().starts_with("sub") && line.contains(" sp,"));
    lowerings.map(|line| line.rsplit('#').next().unwrap().parse::<u32>().unwrap()).sum()
}

#[test]
fn any_number_of_scoped_buffers_share_their_place() {
    let scoped = each(500, |i| format!("{{ char text[64]; use(text, {i}); }}\n"));
    assert_eq!(frame(&scoped) / 8 * 8, 64);

    // The same behind 300 that are all live, and twice over.
    let kept = each(300, |i| format!("char kept{i}[128]; use(kept{i}, {i});\n"));
    assert_eq!(frame(&format!("{{ {kept}{scoped} }} {{ {kept} }}")) / 8 * 8, 300 * 128 + 64);
}

#[test]
fn any_number_of_spills_share_their_slots() {
    let phase =
        each(400, |i| format!("int v{i} = *p;\n")) + &each(400, |i| format!("*p = v{i};\n"));
    let frame = frame(&format!("{{ {phase} }} {{ {phase} }} {{ {phase} }}"));
    assert!((1500..=1600).contains(&frame), "{frame} bytes");
}
