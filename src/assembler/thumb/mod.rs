//! Matching a statement with a Thumb instruction.

pub(super) mod forms;
pub(super) mod slots;

use super::template::Argument;
use super::{Block, Branch, Choice, Field, Run};
use crate::target::arm::Features;
use forms::{FAMILIES, Family};
use slots::{Encoding, Slot};

/// The instructions whose destination, if it is also the first source, may be written once or twice.
const IN_PLACE: [&str; 14] = [
    "add", "adc", "sub", "sbc", "rsb", "and", "bic", "orr", "orn", "eor", "lsl", "lsr", "asr",
    "ror",
];

pub(super) fn assemble(
    block: &mut Block,
    features: &Features,
    mnemonic: &str,
    arguments: &[Argument],
) -> Result<Option<Branch>, String> {
    if let ("ldr", &[register, Argument::Literal(value)]) = (mnemonic, arguments) {
        assemble(block, features, "movw", &[register, Argument::Immediate(value & 0xffff)])?;
        return assemble(
            block,
            features,
            "movt",
            &[register, Argument::Immediate(value >> 16 & 0xffff)],
        );
    }
    let other_spelling = match *arguments {
        _ if !IN_PLACE.iter().any(|name| mnemonic.starts_with(name)) => None,
        [first, second] => Some(vec![first, first, second]),
        [first, again, second] if first == again => Some(vec![first, second]),
        _ => None,
    };

    let mut problem = format!("the instruction `{mnemonic}` is not supported");
    // Where there are high registers, a form that leaves the allocator free is worth its size.
    let passes = [false, true].into_iter().skip(usize::from(!features.architecture.has_thumb2()));
    let forms = passes.flat_map(|may_limit| named(mnemonic).map(move |form| (may_limit, form)));
    for (may_limit, (family, name, bits)) in forms {
        problem = format!("`{mnemonic}` is not supported with these operands on this CPU");
        let fits = |arguments: &&[Argument]| {
            arguments.len() == family.slots.len() && family.needs.is_met(features)
        };
        let Some(arguments) =
            [Some(arguments), other_spelling.as_deref()].into_iter().flatten().find(fits)
        else {
            continue;
        };
        let mut encoding = Encoding { bits, ..Encoding::default() };
        let encode =
            |(slot, &argument): (&Slot, _)| slot.encode(argument, block, features, &mut encoding);
        if let Some(texts) =
            family.slots.iter().zip(arguments).map(encode).collect::<Option<Vec<_>>>()
            && (may_limit || encoding.open.iter().all(|&(.., low)| !low))
        {
            block.lines.push(format!("{name} {}", texts.join(", ")).trim_end().to_owned());
            return Ok(append(block, encoding));
        }
    }
    Err(problem)
}

/// The forms that go by `mnemonic`, each with its own name and bits.
fn named(mnemonic: &str) -> impl Iterator<Item = (&'static Family, &'static str, u32)> {
    let (stem, wide) = match mnemonic.rsplit_once('.') {
        Some((stem, width @ ("w" | "n"))) => (stem, Some(width == "w")),
        _ => (mnemonic, None),
    };
    let families = FAMILIES
        .iter()
        .filter(move |family| wide.is_none_or(|wide| wide == (family.bits > 0xffff)));
    families.flat_map(move |family| {
        let members = family
            .names
            .split(' ')
            .zip(0..)
            .filter(move |&(name, _)| name != "-" && name.trim_end_matches(".w") == stem);
        members.map(move |(name, index)| (family, name, family.bits + index * family.step))
    })
}

fn append(block: &mut Block, encoding: Encoding) -> Option<Branch> {
    if encoding.bits > 0xffff {
        block.halfwords.push((encoding.bits >> 16) as u16);
    }
    let last = block.halfwords.len();
    block.halfwords.push(encoding.bits as u16);
    for (operand, runs, low) in encoding.open {
        if low {
            block.operands[operand].choice = Choice::Low;
        }
        let field = |run: &Run| Field {
            operand,
            halfword: last - usize::from(run.to / 16),
            run: Run { to: run.to % 16, ..*run },
        };
        block.fields.extend(runs.iter().map(field));
    }
    encoding.target.map(|(bits, label, forward)| Branch { halfword: last, bits, label, forward })
}
