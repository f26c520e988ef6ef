//! What assembly text calls the types and flags of ELF sections.

use object::elf::*;

pub const SHF_ARM_PURECODE: u32 = 0x2000_0000;

pub const FLAG_LETTERS: [(u32, char); 11] = [
    (SHF_ALLOC, 'a'),
    (SHF_WRITE, 'w'),
    (SHF_EXECINSTR, 'x'),
    (SHF_MERGE, 'M'),
    (SHF_STRINGS, 'S'),
    (SHF_TLS, 'T'),
    (SHF_GNU_RETAIN, 'R'),
    (SHF_LINK_ORDER, 'o'),
    (SHF_GROUP, 'G'),
    (SHF_EXCLUDE, 'e'),
    (SHF_ARM_PURECODE, 'y'),
];

pub const KINDS: [(u32, &str); 6] = [
    (SHT_PROGBITS, "progbits"),
    (SHT_NOBITS, "nobits"),
    (SHT_NOTE, "note"),
    (SHT_INIT_ARRAY, "init_array"),
    (SHT_FINI_ARRAY, "fini_array"),
    (SHT_PREINIT_ARRAY, "preinit_array"),
];

const VARIABLES: u32 = SHF_ALLOC | SHF_WRITE;

/// The families of names that imply a type and flags.
const SPECIAL: &[(&str, u32, u32)] = &[
    (".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".init", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".fini", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".rodata", SHT_PROGBITS, SHF_ALLOC),
    (".bss", SHT_NOBITS, VARIABLES),
    (".sbss", SHT_NOBITS, VARIABLES),
    (".gnu.linkonce.b", SHT_NOBITS, VARIABLES),
    (".lower.bss", SHT_NOBITS, VARIABLES),
    (".upper.bss", SHT_NOBITS, VARIABLES),
    (".either.bss", SHT_NOBITS, VARIABLES),
    (".tbss", SHT_NOBITS, VARIABLES | SHF_TLS),
    (".tdata", SHT_PROGBITS, VARIABLES | SHF_TLS),
    (".noinit", SHT_NOBITS, VARIABLES),
    (".init_array", SHT_INIT_ARRAY, VARIABLES),
    (".fini_array", SHT_FINI_ARRAY, VARIABLES),
    (".preinit_array", SHT_PREINIT_ARRAY, VARIABLES),
    (".data", SHT_PROGBITS, VARIABLES),
    (".note", SHT_NOTE, 0),
];

/// The type and the flags that a section has because of its name.
pub fn implied_by(name: &str) -> (u32, u32) {
    let is_under = |family: &str| {
        name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    SPECIAL.iter().find(|it| is_under(it.0)).map_or((SHT_PROGBITS, 0), |it| (it.1, it.2))
}
