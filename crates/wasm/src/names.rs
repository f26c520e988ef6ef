//! The name section. Like any custom section, it cannot make a module invalid.

use std::collections::BTreeMap;
use wasmparser::{Name, NameSectionReader};

/// What a module calls its functions and globals, as far as the section can be read.
#[derive(Default)]
pub(crate) struct Names<'a> {
    pub functions: BTreeMap<u32, &'a str>,
    pub globals: BTreeMap<u32, &'a str>,
}

impl<'a> Names<'a> {
    pub fn read(&mut self, section: NameSectionReader<'a>) {
        for subsection in section.map_while(Result::ok) {
            let (names, map) = match subsection {
                Name::Function(map) => (&mut self.functions, map),
                Name::Global(map) => (&mut self.globals, map),
                _ => continue,
            };
            names.extend(map.into_iter().map_while(Result::ok).map(|it| (it.index, it.name)));
        }
    }
}

/// A function's name as part of a symbol. What linkers, assemblers or terminals would take for more
/// than text is written as `%` and two hexadecimal digits, as is the start of a trap handler's name.
pub(crate) fn symbol(name: &str) -> String {
    let is_reserved = name.strip_prefix("trap").is_some_and(|rest| rest.parse::<u32>().is_ok());
    let escape = |(index, c): (usize, char)| {
        let text = c.to_string();
        match c.is_control() || "%@\"\\".contains(c) || is_reserved && index == 0 {
            true => text.bytes().map(|byte| format!("%{byte:02X}")).collect(),
            false => text,
        }
    };
    name.char_indices().map(escape).collect()
}
