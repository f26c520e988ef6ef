//! Arm's intrinsics, against llc's code for the same IR.

use super::{Backend, Project, input};
use cranelift_mcu_harness::End;
use cranelift_mcu_harness::toolchain::Linker;

#[test]
fn results_and_flags_agree() {
    for (triple, cpu) in [
        ("thumbv7em-none-eabihf", "cortex-m4"),
        ("thumbv8m.main-none-eabihf", "cortex-m33"),
        ("armv7a-none-eabihf", "cortex-a7"),
    ] {
        let (project, source) = (Project::new(triple), input("acle.c"));
        project.clang("main.c", &source, &format!("-mcpu={cpu} -O2 -DMAIN -c"));
        for name in ["theirs", "ours"] {
            project.ir(&format!("{name}.c"), &source, &format!("-mcpu={cpu} -O2 -DTABLE={name}"));
        }
        project.compile(Backend::Llc, "theirs");
        for level in ["none", "speed"] {
            project.compile(Backend::Ours(level), "ours");
            let end = project.run(Linker::Lld, "main.o theirs.o ours.o");
            assert_eq!(end, End::Exit(0), "{cpu} -O {level}");
        }
        let code = project.ok(&format!("llvm-objdump-22 -d --mcpu={cpu} ours.o"));
        for folded in ["r0, asr #15", "r0, lsl #3", "r0, ror #8", "r1, ror #24"] {
            assert!(code.contains(folded), "no `{folded}` on {cpu}");
        }
    }
}

/// What no emulator here shows the effect of.
#[test]
fn system_and_coprocessor_instructions_are_the_same() {
    let mut calls = vec!["dbg(5)".into(), "dmb(11)".into(), "dsb(14)".into(), "isb(15)".into()];
    for two in ["", "2"] {
        calls.extend([
            format!("cdp{two}(3, 9, 10, 11, 12, 5)"),
            format!("mcr{two}(4, 6, a, 10, 11, 5)"),
            format!("mrc{two}(5, 6, 10, 11, 7)"),
            format!("mcrr{two}(6, 13, a, 14)"),
            format!("mrrc{two}(7, 13, 14)"),
        ]);
        let transfers = ["ldc", "stc"].map(|name| ["", "l"].map(|long| (name, long)));
        calls.extend(
            transfers
                .as_flattened()
                .iter()
                .map(|(name, long)| format!("{name}{two}{long}(2, 9, (void *)a)")),
        );
    }
    let of_armv8m = ["TT", "TTT", "TTA", "TTAT"].map(|name| format!("cmse_{name}((void *)a)"));
    for (triple, more) in [("armv7a-none-eabi", &[][..]), ("thumbv8m.main-none-eabi", &of_armv8m)] {
        let project = Project::new(triple);
        let function = |(index, call): (usize, &String)| {
            format!("auto f{index}(long long a) {{ return __builtin_arm_{call}; }}\n")
        };
        let source: String = calls.iter().chain(more).enumerate().map(function).collect();
        project.ir("t.cpp", &source, "-O2 -w -fomit-frame-pointer -fno-exceptions");
        project.ok("cat >>t.ll <<< 'define void @hints() nounwind {
            call void @llvm.arm.hint(i32 5) call void @llvm.arm.hint(i32 20)
            call void @llvm.arm.undefined(i32 254) call void @llvm.arm.undefined(i32 4000) ret void }
            declare void @llvm.arm.hint(i32) declare void @llvm.arm.undefined(i32)'");
        let [theirs, ours] = [Backend::Llc, Backend::Ours("speed")].map(|backend| {
            project.compile(backend, "t");
            project.ok("llvm-objdump-22 -d t.o")
        });
        assert_eq!(ours, theirs, "{triple}");
    }
}

#[test]
fn an_instruction_that_the_cpu_lacks_is_an_error() {
    let project = Project::new("thumbv7m-none-eabi");
    for name in ["smuad", "crc32w"] {
        let call = format!("%r = call i32 @llvm.arm.{name}(i32 %a, i32 %a)");
        let declaration = format!("declare i32 @llvm.arm.{name}(i32, i32)");
        project.write(
            "t.ll",
            format!("define i32 @f(i32 %a) {{\n{call}\nret i32 %r\n}}\n{declaration}"),
        );
        project.refuses("clif-mcu compile t.ll --target thumbv7m-none-eabi", &["t.ll:2", name]);
    }
}
