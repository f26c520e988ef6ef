//! Value labels and the frame layout, held to what the running code has.

use crate::support::{module, target};
use cranelift_codegen::ir::{
    Function, RelSourceLoc, StackSlot, Value, ValueLabel, ValueLabelAssignments, ValueLabelStart,
};
use cranelift_codegen::{Context, LabelValueLoc};
use cranelift_mcu_harness::toolchain::{Compiler, Linker};
use cranelift_mcu_harness::{Program, debugger};
use cranelift_module::{Linkage, Module};
use std::fs;

const LABELS: u32 = 14;

/// Keeps more values over a call than there are registers. Value `n` is `1000 + n`.
fn crowded() -> Function {
    let mut text = "function %crowded(i16) -> i16 {
        ss0 = explicit_slot 40
        ss1 = explicit_slot 2
        fn0 = %stop(i32, i32)
        fn1 = %next(i16) -> i16
    block0(v0: i16):\n"
        .to_owned();
    text.extend((1..LABELS).map(|it| format!("v{it} = call fn1(v{})\n", it - 1)));
    text += "v50 = stack_addr.i32 ss0\n v51 = stack_addr.i32 ss1\n store notrap v3, v51\n call fn0(v50, v51)\n";
    text += "v100 = bnot v0\n";
    text.extend((1..LABELS).map(|it| format!("v{} = isub v{it}, v{}\n", 100 + it, 99 + it)));
    let mut func = cranelift_reader::parse_functions(&format!("{text} return v{} }}", 99 + LABELS))
        .unwrap()
        .remove(0);
    label(&mut func, LABELS);
    func
}

#[test]
fn labels_and_slots_are_where_the_context_says() {
    let c = "short crowded(short); short next(short it) { return it + 1; } void stop(void) {}
        int main(void) { return crowded(1000); }";
    for description in ["thumbv6m-none-eabi opt_level=speed", "thumbv7m-none-eabi"] {
        let (target, func) = (target(description), crowded());
        let (mut module, mut ctx) = (module(&target), Context::for_function(func));
        let id = module.declare_function("crowded", Linkage::Export, &ctx.func.signature).unwrap();
        module.define_function(id, &mut ctx).unwrap();
        let (code, compiled) = (ctx.compiled_code().unwrap(), module.compiled(id).unwrap());
        let in_call = compiled.calls.last().unwrap().return_offset.unwrap() - 1;
        let layout = code.buffer.frame_layout().unwrap();
        let frame = layout.frame_to_fp_offset;

        let (mut script, mut spilled) = ("break stop\ncontinue\nup\n".to_owned(), 0);
        for label in (0..LABELS).map(ValueLabel::from_u32) {
            let mut ranges = code.value_labels_ranges[&label].iter();
            let place = match ranges.find(|it| (it.start..it.end).contains(&in_call)).unwrap().loc {
                LabelValueLoc::Reg(reg) => format!("$r{}", reg.to_real_reg().unwrap().hw_enc()),
                LabelValueLoc::CFAOffset(offset) => {
                    spilled += 1;
                    format!("*(short *)((char *)$sp + {frame} + {offset})")
                }
            };
            script += &format!("printf \"=%d\\n\", (short){place}\n");
        }
        let slot = layout.stackslots[StackSlot::from_u32(1)].offset;
        script += &format!("printf \"=%d\\n\", *(short *)((char *)$sp + {slot})\n");
        assert!((1..LABELS).contains(&spilled), "{description}");

        let caller = Compiler::Clang.compile(&target, c, &["-g"]).unwrap();
        let program = Program::new(&target).object(module.emit().unwrap()).object(caller);
        let folder = tempfile::tempdir().unwrap();
        let [image, commands] = ["image", "script"].map(|name| folder.path().join(name));
        fs::write(&image, program.link_with(Linker::Gnu).unwrap().elf()).unwrap();
        fs::write(&commands, script).unwrap();
        let log = debugger::debug(&target, &image, &commands).unwrap();
        let shown = log.lines().filter_map(|line| line.strip_prefix('=')?.parse::<u32>().ok());
        assert!(shown.eq((1000..1000 + LABELS).chain([1003])), "{description}\n{log}");
    }
}

/// Gives the first `count` values their own numbers as labels.
fn label(func: &mut Function, count: u32) {
    let labelled = (0..count).map(|it| {
        let start =
            ValueLabelStart { from: RelSourceLoc::default(), label: ValueLabel::from_u32(it) };
        (Value::from_u32(it), ValueLabelAssignments::Starts(vec![start]))
    });
    func.dfg.values_labels = Some(labelled.collect());
}

/// Only a byte of the sum is stored, so the `bor` goes, and the register has another sum.
#[test]
fn a_value_whose_upper_bits_are_not_computed_has_no_range() {
    for (store, is_whole) in [("store", true), ("istore8", false)] {
        let text = format!(
            "function %f(i32, i32) {{
            block0(v0: i32, v1: i32):
                v2 = iconst.i32 0x300
                v3 = bor v0, v2
                v4 = iadd v3, v1
                {store} notrap v4, v1
                return
            }}"
        );
        let mut func = cranelift_reader::parse_functions(&text).unwrap().remove(0);
        label(&mut func, 5);
        let code = target("thumbv7m-none-eabi").compile_function(&func, &Default::default());
        let labels = Vec::from_iter(code.unwrap().value_labels.iter().map(|it| it.label.as_u32()));
        assert!(labels.contains(&1));
        assert_eq!(labels.contains(&4), is_whole, "{store}");
    }
}
