//! The names of registers, where directives and constraints have them.

use crate::target::Isa;

/// A set of registers that are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Core,
    Single,
    Double,
}

pub type Register = (Bank, u8);

pub fn named(isa: &Isa, name: &str) -> Option<Register> {
    let name = name.to_ascii_lowercase();
    let (first, aliases): (u8, &[&str]) = match isa {
        Isa::Arm(_) => (9, &["sb", "sl", "fp", "ip", "sp", "lr", "pc"]),
        Isa::Msp430(_) => (0, &["pc", "sp", "sr", "cg"]),
    };
    if let Some(index) = aliases.iter().position(|&alias| alias == name) {
        return Some((Bank::Core, first + index as u8));
    }
    let (prefix, digits) = name.split_at_checked(1).filter(|it| !it.1.starts_with('+'))?;
    match (prefix, digits.parse().ok()?, isa) {
        ("r", number @ ..16, _) => Some((Bank::Core, number)),
        ("a", number @ 1..=4, Isa::Arm(_)) => Some((Bank::Core, number - 1)),
        ("v", number @ 1..=8, Isa::Arm(_)) => Some((Bank::Core, number + 3)),
        ("s", number @ ..32, Isa::Arm(_)) => Some((Bank::Single, number)),
        ("d", number @ ..32, Isa::Arm(_)) => Some((Bank::Double, number)),
        _ => None,
    }
}

pub fn name((bank, number): Register) -> String {
    format!("{}{number}", ['r', 's', 'd'][bank as usize])
}

pub fn overlap(a: Register, b: Register) -> bool {
    match (a.0, b.0) {
        (Bank::Single, Bank::Double) => a.1 / 2 == b.1,
        (Bank::Double, Bank::Single) => overlap(b, a),
        _ => a == b,
    }
}

pub fn stack_pointer(isa: &Isa) -> u8 {
    if matches!(isa, Isa::Arm(_)) { 13 } else { 1 }
}

/// The size of the return address that a call pushes.
pub fn pushed_by_call(isa: &Isa) -> i32 {
    if matches!(isa, Isa::Arm(_)) { 0 } else { 2 }
}
