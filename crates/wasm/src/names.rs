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
