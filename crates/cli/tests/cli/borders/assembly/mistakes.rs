//! What cannot be assembled is an error at its line, and what would never end is refused.

use super::{M0, Project};

#[test]
fn a_mistake_outside_functions_is_an_error_at_its_line() {
    let project = Project::new(M0);
    for (text, line, message) in [
        ("nop\nfrob r0", 2, "`frob r0`"),
        ("nop\n\n.frob", 3, "not supported"),
        ("clz r0, r0", 1, "`clz r0, r0`"),
        ("a: nop\na: nop", 2, "`a` is defined already"),
        ("nop\nb 1f", 2, "no label `1` follows"),
        ("b 1b", 1, "no label `1` comes before"),
        ("nop\nbeq 1f\n.space 300\n1:", 2, "`beq 1f`"),
        ("ldr r0, =0x12345\n.space 2000", 1, "`ldr r0"),
        (".byte 256", 1, "does not fit"),
        (".byte 1\nnop", 2, "multiple of 2"),
        (".word 1 / 0", 1, "divides by zero"),
        (".word a + b", 1, "two addresses"),
        (".bss\n.word 1", 2, "only zeros"),
        (".rept 2\nnop\nfrob\n.endr", 3, "`frob`"),
        (".macro m\nfrob\n.endm\nnop\nm", 5, "`frob`"),
        (".rept 2\nnop", 1, "`.endr` is missing"),
        (".if 1\nnop", 2, "`.endif` is missing"),
        (".if later\n.endif\nlater = 1", 1, "not defined yet"),
        ("nop\n/* open", 2, "not closed"),
        (".syntax divided\nadd r0, #1", 2, "`.syntax unified`"),
        (".arm", 1, "no A32"),
        (".error \"too old\"", 1, "too old"),
        (".incbin \"absent\"", 1, "no such file"),
        (".cfi_offset lr, -4", 1, "no frame is open"),
        (".rept 1000000000\nnop\n.endr", 1, "expands to more than"),
        (".rept 9999\n.rept 9999\n.rept 9999\n.endr\n.endr\n.endr", 3, "expands to more than"),
        (".macro m\nm\n.endm\nm", 4, "nested more than"),
        (".macro m a\nm \\a\\a\n.endm\nm x", 4, "expands to more than"),
        (".space 0x7fffffff", 1, "more than"),
        (".fill 0xffffffff, 8", 1, "more than"),
        ("a: .space b - a + 1\nb:", 1, "still move"),
    ] {
        project.module_assembly("t", text);
        project.refuses(
            &format!("clif-mcu compile t.ll --target {M0} -o t.o"),
            &[&format!("t.ll:{line}:"), message],
        );
    }
}

#[test]
fn a_mistake_in_a_function_is_an_error_at_its_call() {
    let project = Project::new(M0);
    for (template, constraints, message) in [
        ("frob $0", "r", "`frob r0`"),
        ("mrs $0, basepri", "r", "`mrs r0, basepri`"),
        ("svc $0", "i", "not a constant"),
        ("bx $1", "r", "`$1` is not an operand"),
        ("bx ${0:H}", "r", "the modifier `H`"),
        ("bne 1b", "r", "no label `1`"),
        (".section .other", "r", "must end in the section"),
        ("nop", "r,r", "do not fit 1 arguments and 0 results"),
        ("nop", "{sp}", "cannot set the stack pointer"),
        ("nop", "r,~{r99}", "the clobber `~{r99}`"),
        ("nop", "r,~{r0},~{r1},~{r2},~{r3},~{r4},~{r5},~{r6},~{r7}", "more registers"),
    ] {
        let call = format!("call void asm sideeffect \"{template}\", \"{constraints}\"(i32 %x)");
        project.write(
            "t.ll",
            format!(
                "define void @f(i32 %x) {{\n call void asm \"nop\", \"\"()\n {call}\n ret void\n}}"
            ),
        );
        project
            .refuses(&format!("clif-mcu compile t.ll --target {M0} -o t.o"), &["t.ll:3", message]);
    }
}

#[test]
fn names_must_agree_across_the_module() {
    let project = Project::new(M0);
    for (text, message) in [
        ("module asm \"f: nop\"\ndefine void @f() { ret void }", "`f` is defined twice"),
        ("module asm \".word .Lnone\"", "`.Lnone` is not defined"),
        ("module asm \".globl a; .set a, b\"", "not defined here"),
        ("define i32 @f(i32 %x) naked { ret i32 %x }", "in function `f`"),
    ] {
        project.write("t.ll", text);
        project.refuses(&format!("clif-mcu compile t.ll --target {M0} -o t.o"), &[message]);
    }
}
