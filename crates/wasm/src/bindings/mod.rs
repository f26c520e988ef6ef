//! Source text with which C and Rust firmware use a statically linked module.

mod c;
mod c_tasks;
mod rust;
mod rust_tasks;

use crate::{Error, Export, ExternType, Import, Interface, Linking, Result};
use rustc_hash::FxHashSet;
use wasmparser::{FuncType, ValType};

/// Appends a line to a `String`.
macro_rules! put {
    ($text:expr, $($format:tt)*) => {{
        $text.push_str(&format!($($format)*));
        $text.push('\n');
    }};
}
pub(crate) use put;

impl Interface {
    /// A C header, which C++ can include too.
    pub fn c_header(&self) -> Result<String> {
        if self.component.is_some() {
            return Err(Error::Unsupported("a component has bindings for Rust, not for C".into()));
        }
        self.require_static().map(|()| c::header(self))
    }

    /// The items of a `no_std` Rust module, for `include!`. A component's are typed by its world.
    pub fn rust_bindings(&self) -> Result<String> {
        self.require_static()?;
        // Each of these is an address that the module would trust, which safe code must not forge.
        let imported = self.imported_functions().map(|it| it.1);
        let functions = imported.chain(self.exported_functions().map(|it| it.1));
        let mut types = functions.flat_map(|ty| ty.params().iter().chain(ty.results()));
        if self.imports.iter().any(|import| import.slot.is_some())
            || types.any(|&ty| ty == ValType::FUNCREF)
        {
            return Err(Error::Unsupported(
                "Rust bindings cannot pass a `funcref`, or import anything but functions".into(),
            ));
        }
        let core = rust::module(self);
        Ok(match &self.component {
            Some(component) => component.rust_bindings(self, &core),
            None => core,
        })
    }

    fn require_static(&self) -> Result<()> {
        match self.linking {
            Linking::Static => Ok(()),
            Linking::Dynamic => Err(Error::Unsupported("bindings need static linking".into())),
        }
    }

    /// Each imported function once.
    pub(crate) fn imported_functions(&self) -> impl Iterator<Item = (&Import, &FuncType)> {
        let mut seen = FxHashSet::default();
        self.imports.iter().filter_map(move |import| match &import.ty {
            ExternType::Function(ty) if seen.insert(&import.identifier) => Some((import, ty)),
            _ => None,
        })
    }

    pub(crate) fn exported_functions(&self) -> impl Iterator<Item = (&Export, &FuncType)> {
        self.exports.iter().filter_map(|export| match &export.ty {
            ExternType::Function(ty) => Some((export, ty)),
            _ => None,
        })
    }
}

impl Import {
    fn quoted(&self) -> String {
        format!("{} {}", quoted(&self.module), quoted(&self.name))
    }
}

/// Joins what `item` makes of each type and its index.
fn each(types: &[ValType], item: impl Fn(usize, ValType) -> String) -> String {
    types.iter().enumerate().map(|(index, &ty)| item(index, ty)).collect()
}

/// A name as printable ASCII that can end no comment, and can start no trigraph or escape.
pub(crate) fn quoted(name: &str) -> String {
    let safe = |byte: u8| match byte {
        b' ' | b'.' | b'-' | b'_' | b':' | b'$' | b'@' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("\"{}\"", name.bytes().map(safe).collect::<String>())
}
