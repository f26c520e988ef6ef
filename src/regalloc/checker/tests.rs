//! Code that has been allocated for real passes, and is refused once it is corrupted.

use super::{Reference, landing_pads};
use crate::ext::Extensions;
use crate::isa::arm32::Arm;
use crate::isa::msp430::Msp430;
use crate::lower::Select;
use crate::machine::{Constraint, Function, Inst, Reg};
use crate::postalloc::{copy_propagation, dce};
use crate::{legalize, lower, regalloc};
use cranelift_codegen::settings::{self, Configurable};

/// A loop that rotates its parameters, with more values than registers live across its call.
fn source(ty: &str) -> String {
    let each = |line: &dyn Fn(u32) -> String| (10..24).map(line).collect::<String>();
    format!(
        "function %f({ty}, {ty}, {ty}) -> {ty} {{
            fn0 = %mcu_volatile_load({ty}) -> {ty}
            fn1 = %mcu_volatile_store({ty}, {ty})
            fn2 = %g({ty}, {ty}) -> {ty}
        block0(v0: {ty}, v1: {ty}, v2: {ty}):
            {} jump block1(v1, v2)
        block1(v3: {ty}, v4: {ty}):
            v5 = iconst.{ty} 12345
            v6 = call fn2(v5, v3)
            {} brif v6, block1(v4, v3), block2
        block2:
            v7 = isub v3, v4
            return v7
        }}",
        each(&|value| format!("v{value} = call fn0(v0)\n")),
        each(&|value| format!("call fn1(v0, v{value})\n")),
    )
}

/// The checker's verdict once `corrupt` has had the allocated code, unless it finds nothing to do.
fn verdict<B: Select>(
    (triple, ty): (&str, &str),
    corrupt: impl FnOnce(&mut Function<B::Inst>) -> Option<()>,
) -> Option<Result<(), String>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed").unwrap();
    let target =
        crate::lookup_by_name(triple).unwrap().finish(settings::Flags::new(flags)).unwrap();
    let backend = B::new(&target, false);
    let clif = cranelift_reader::parse_functions(&source(ty)).unwrap().remove(0);
    let mut extensions = Extensions::decode(&clif).unwrap();
    let clif = legalize::prepare(&clif, &mut extensions, &target).unwrap();
    let ir = legalize::run(&clif, &extensions, &target, &[]).unwrap();
    let lower::Lowered { mut func, cfg, remats } =
        lower::run(&backend, ir, target.model(), None).unwrap();

    let reference = Reference::new(&mut func, &remats);
    regalloc::spill(&mut func, &cfg, &remats);
    regalloc::assign(&mut func, &cfg, true).unwrap();
    regalloc::recolour(&mut func);
    regalloc::share_slots(&mut func, &cfg);
    [landing_pads::run, copy_propagation::run, dce::run].iter().for_each(|pass| pass(&mut func));
    corrupt(&mut func).map(|()| reference.check(&mut func).map_err(|error| error.to_string()))
}

/// `corrupt` is given each number in turn, for as long as it finds that many places.
fn each_is_refused<B: Select>(
    target: (&str, &str),
    corrupt: impl Fn(&mut Function<B::Inst>, usize) -> Option<()>,
) {
    let verdicts: Vec<_> =
        (0..).map_while(|place| verdict::<B>(target, |func| corrupt(func, place))).collect();
    assert!(verdicts.len() > 3 && verdicts.iter().all(Result::is_err), "{target:?}: {verdicts:#?}");
}

/// Changes the operand with this number, among those that `change` has another place for.
fn change_operand<I: Inst>(
    func: &mut Function<I>,
    place: usize,
    change: impl Fn(Reg, Constraint) -> Option<Reg>,
) -> Option<()> {
    let mut seen = 0;
    for item in func.items_mut() {
        item.inst.for_operands(|reg, constraint| {
            if let Some(other) = change(*reg, constraint) {
                *reg = if seen == place { other } else { *reg };
                seen += 1;
            }
        });
    }
    (place < seen).then_some(())
}

fn corruptions_are_refused<B: Select>(target: (&str, &str)) {
    assert_eq!(verdict::<B>(target, |_| Some(())), Some(Ok(())));
    // An instruction, a copy, a spill or a constant is lost.
    each_is_refused::<B>(target, |func, mut place| {
        let mut blocks = func.blocks.values_mut();
        let block = blocks
            .find(|it| place.checked_sub(it.items.len()).map(|rest| place = rest).is_none())?;
        block.items.remove(place);
        Some(())
    });
    // A slot is taken for another.
    each_is_refused::<B>(target, |func, place| {
        let count = func.spill_slots.len();
        let next = |reg: Reg, _| Some(Reg::new_slot((reg.as_slot()? + 1) % count, reg.class()));
        change_operand(func, place, next)
    });
    // A result goes to another register.
    each_is_refused::<B>(target, |func, place| {
        let all = func.registers.allocatable;
        change_operand(func, place, |reg, constraint| {
            let reg = reg.as_real().filter(|&reg| constraint.is_def() && all.contains(reg))?;
            all.iter().find(|&other| other > reg).or(all.first()).map(Reg::from)
        })
    });
}

#[test]
fn corrupt_thumb1_code_is_refused() {
    corruptions_are_refused::<Arm>(("thumbv6m-none-eabi", "i32"));
}

#[test]
fn corrupt_msp430_code_is_refused() {
    corruptions_are_refused::<Msp430>(("msp430-none-elf", "i16"));
}
