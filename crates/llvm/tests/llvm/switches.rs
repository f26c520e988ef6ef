//! Random switches, tried on and around every case, against LLVM's own code for the host.

use crate::{M0, M4F, MSP430, run, run_with_llvm, target};
use std::collections::BTreeMap;
use std::fmt::Write;

/// Clumps of cases with gaps of every size, some of them across the ends of the type.
fn cases(random: &mut fastrand::Rng, mask: u128) -> BTreeMap<u128, u8> {
    let (mut cases, targets) = (BTreeMap::new(), random.u8(1..12));
    for _ in 0..random.u8(1..4) {
        let starts = [0, 2, 40, mask - 4, mask / 2 - 3, random.u128(..)];
        let (mut value, gap) =
            (random.choice(starts).unwrap(), random.choice([1, 2, 4, 30]).unwrap());
        for _ in 0..random.u8(1..16) {
            cases.insert(value & mask, random.u8(..targets));
            value = value.wrapping_add(random.u128(1..=gap));
        }
    }
    cases
}

fn program() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut ir, mut main) = (String::from("declare i32 @putchar(i32)\n"), String::new());
    for (index, bits) in [5, 8, 8, 16, 16, 32, 32, 64, 128].repeat(4).into_iter().enumerate() {
        let (mask, is_complete) = (u128::MAX >> (128 - bits), index % 4 == 3);
        let cases = cases(&mut random, mask);
        let nearby: &[u128] = if is_complete { &[0] } else { &[0, 1, u128::MAX, 1 << (bits - 1)] };
        let trials =
            cases.keys().flat_map(|case| nearby.iter().map(|&step| case.wrapping_add(step) & mask));
        let trials: Vec<_> = trials.map(|value| format!("i{bits} {value}")).collect();
        let arms: String =
            cases.iter().map(|(value, to)| format!("i{bits} {value}, label %to{to}\n")).collect();
        let blocks: String = (0..12).map(|to| format!("to{to}: br label %join\n")).collect();
        let results: String = (0..12).map(|to| format!(", [{to}, %to{to}]")).collect();
        let default = if is_complete { "never" } else { "join" };
        let incoming =
            if is_complete { results[2..].to_owned() } else { format!("[99, %loop]{results}") };
        let count = trials.len();
        writeln!(
            ir,
            "@trials{index} = constant [{count} x i{bits}] [{}]
            define void @switch{index}() {{
            entry: br label %loop
            loop:
                %trial = phi i16 [0, %entry], [%next, %join]
                %at = getelementptr i{bits}, ptr @trials{index}, i16 %trial
                %value = load i{bits}, ptr %at
                switch i{bits} %value, label %{default} [{arms}]
            never: unreachable
            {blocks}
            join:
                %result = phi i32 {incoming}
                call i32 @putchar(i32 %result)
                %next = add i16 %trial, 1  %more = icmp ult i16 %next, {count}
                br i1 %more, label %loop, label %done
            done: ret void
            }}",
            trials.join(", ")
        )
        .unwrap();
        writeln!(main, "call void @switch{index}()").unwrap();
    }
    ir + &format!("define i32 @main() {{ {main} ret i32 0 }}")
}

#[test]
fn every_value_reaches_its_block() {
    let ir = program();
    let expected = run_with_llvm(&ir);
    assert!(expected.len() > 1000);
    for triple in [M0, M4F, MSP430] {
        for level in ["speed", "speed_and_size"] {
            assert!(run(&target(triple, level), &ir) == expected, "{triple} for {level}");
        }
    }
}
