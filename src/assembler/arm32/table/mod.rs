//! The forms, as the build script writes them from the text beside this file.

#![allow(dead_code, reason = "the back end uses only some members of each family")]
#![allow(clippy::needless_update, reason = "every operand is written alike")]

use super::form::Piece::*;
use super::form::{Form, Named, Rule, SetsFlags, Shape, Shown};
use super::needs::Needs;
use super::operand::{Kind, Name, Operand, Spelling, Stored};
use crate::code::RelocKind;

const PLAIN: Operand = Operand {
    letter: 0,
    low: 0,
    high: 0,
    kind: Kind::Single,
    stored: Stored::AsIs,
    spelling: Spelling::Plain,
};

// The kinds that the text can name, besides its own lists of words.
const BYTE_MASK_KIND: Kind = Kind::ByteMask;
const CONDITION_KIND: Kind = Kind::Condition;
const COPROCESSOR_KIND: Kind = Kind::Numbered("p");
const CR_KIND: Kind = Kind::Numbered("c");
const END_KIND: Kind = Kind::End;
const FLOAT_KIND: Kind = Kind::Float;
const FRACTION16_KIND: Kind = Kind::Fraction(16);
const FRACTION32_KIND: Kind = Kind::Fraction(32);
const LANE_KIND: Kind = Kind::Lane;
const LEFT_KIND: Kind = Kind::Left;
const MARKED_LANE_KIND: Kind = Kind::MarkedLane;
const MASKS_KIND: Kind = Kind::Masks;
const NARROWING_KIND: Kind = Kind::Narrowing;
const PATTERN_KIND: Kind = Kind::Pattern;
const PLACED_BYTE_KIND: Kind = Kind::PlacedByte;
const RIGHT_KIND: Kind = Kind::Right;
const SHIFT_KIND: Kind = Kind::Shift;
const STATUS_BYTES_KIND: Kind = Kind::StatusBytes;
const VECTORS_KIND: Kind = Kind::Vectors;
const WIDTH_KIND: Kind = Kind::Width;

include!(concat!(env!("OUT_DIR"), "/arm_forms.rs"));

/// An instruction set's forms, sorted by name.
pub fn forms(thumb: bool) -> &'static [Form] {
    if thumb { &FORMS[..THUMB_FORMS] } else { &FORMS[THUMB_FORMS..] }
}

/// The forms of one name, the best first.
pub fn forms_called(name: &str, thumb: bool) -> &'static [Form] {
    let all = forms(thumb);
    &all[all.partition_point(|it| it.name < name)..all.partition_point(|it| it.name <= name)]
}

/// The table's own spelling of a mnemonic.
pub fn unalias(name: &str) -> &str {
    ALIASES.binary_search_by_key(&name, |alias| alias.0).map_or(name, |at| ALIASES[at].1)
}
