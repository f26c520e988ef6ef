//! Matching a statement with a Thumb or an A32 instruction.

pub(super) mod a32;
pub(super) mod forms;
pub(super) mod slots;
pub(super) mod thumb;

use super::template::Argument;
use super::{Block, Branch, Choice, Field, Run};
use crate::target::arm::Features;
use forms::Family;
use slots::{Encoding, Slot};

/// The instructions whose destination, if it is also the first source, may be written once or twice.
const IN_PLACE: [&str; 14] = [
    "add", "adc", "sub", "sbc", "rsb", "and", "bic", "orr", "orn", "eor", "lsl", "lsr", "asr",
    "ror",
];

/// The suffixes that put an A32 instruction under a condition, by number. Two have a second name.
const CONDITIONS: [&str; 16] = [
    "eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "hs", "lo",
];

pub(super) fn assemble(
    block: &mut Block,
    features: &Features,
    mnemonic: &str,
    arguments: &[Argument],
) -> Result<Option<Branch>, String> {
    if let ("ldr", &[register, Argument::Literal(value)]) = (mnemonic, arguments) {
        if !features.thumb && !features.architecture.has_thumb2() {
            for (place, name) in ["mov", "orr", "orr", "orr"].into_iter().enumerate() {
                let byte = Argument::Immediate(value & 0xff << (8 * place));
                assemble(block, features, name, &[register, byte])?;
            }
            return Ok(None);
        }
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
    let named = if features.thumb { thumb_forms(mnemonic) } else { a32_forms(mnemonic) };
    let forms = passes.flat_map(|may_limit| named.iter().map(move |&form| (may_limit, form)));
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
            return Ok(append(block, encoding, features.thumb));
        }
    }
    Err(problem)
}

/// An instruction's family, its name in a listing, and its bits.
type Form<'a> = (&'static Family, &'a str, u32);

fn named(families: &'static [Family], stem: &str) -> Vec<Form<'static>> {
    let members = |family: &'static Family| {
        let names = family.names.split(' ').zip(0..);
        names.map(move |(name, index)| (family, name, family.bits + index * family.step))
    };
    let is_wanted = |&(_, name, _): &Form<'_>| name != "-" && name.trim_end_matches(".w") == stem;
    families.iter().flat_map(members).filter(is_wanted).collect()
}

fn thumb_forms(mnemonic: &str) -> Vec<Form<'_>> {
    match mnemonic.rsplit_once('.') {
        Some((stem, width @ ("w" | "n"))) => {
            let mut forms = named(thumb::FAMILIES, stem);
            forms.retain(|&(.., bits)| (width == "w") == (bits > 0xffff));
            forms
        }
        _ => named(thumb::FAMILIES, mnemonic),
    }
}

fn a32_forms(mnemonic: &str) -> Vec<Form<'_>> {
    let mut forms = named(a32::FAMILIES, mnemonic);
    for (suffix, code) in CONDITIONS.into_iter().zip((0..14).chain([2, 3])) {
        let Some(stem) = mnemonic.strip_suffix(suffix).filter(|stem| !stem.contains('.')) else {
            continue;
        };
        let takes_condition =
            |&(_, name, bits): &Form<'_>| bits >> 28 == 0xe && !matches!(name, "bkpt" | "udf");
        let plain = named(a32::FAMILIES, stem).into_iter().filter(takes_condition);
        forms.extend(
            plain.map(|(family, _, bits)| (family, mnemonic, bits & 0x0fff_ffff | code << 28)),
        );
    }
    forms
}

fn append(block: &mut Block, encoding: Encoding, thumb: bool) -> Option<Branch> {
    let (first, [low, high]) =
        (block.halfwords.len(), [encoding.bits as u16, (encoding.bits >> 16) as u16]);
    // Where the low and the high halfword go.
    let (halfwords, places): (&[u16], _) = match (thumb, high) {
        (true, 0) => (&[low], [first; 2]),
        (true, _) => (&[high, low], [first + 1, first]),
        (false, _) => (&[low, high], [first, first + 1]),
    };
    block.halfwords.extend(halfwords);
    for (operand, runs, low) in encoding.open {
        if low {
            block.operands[operand].choice = Choice::Low;
        }
        let field = |run: &Run| Field {
            operand,
            halfword: places[usize::from(run.to / 16)],
            run: Run { to: run.to % 16, ..*run },
        };
        block.fields.extend(runs.iter().map(field));
    }
    encoding.target.map(|(bits, label, forward)| Branch { halfword: first, bits, label, forward })
}
