//! A world's types, in a module for each interface.

use super::names::{Namespace, camel, snake};
use super::{Generator, join};
use crate::bindings::{put, quoted};
use crate::component::Resource;
use crate::component::link::Encoding;
use crate::component::world::{Direction, Holds, Kind, Type};
use rustc_hash::FxHashMap;
use wasmparser::PrimitiveValType;

/// Rust's own tuples are `Debug` and `PartialEq` up to this length.
const LONGEST_TUPLE: usize = 12;
const DERIVE: &str = "#[derive(Clone, Copy, Debug, PartialEq)]";
const DERIVE_EQ: &str = "#[derive(Clone, Copy, Debug, PartialEq, Eq)]";

fn number(ty: PrimitiveValType) -> Option<String> {
    use PrimitiveValType::{Bool, Char, String};
    (!matches!(ty, Bool | Char | String)).then(|| ty.to_string().replace('s', "i"))
}

impl Generator<'_> {
    /// A type as Rust spells it, borrowing for `lifetime`.
    pub(super) fn spell(&mut self, ty: &Type, lifetime: &str) -> String {
        match ty {
            Type::Primitive(PrimitiveValType::String) => match self.component.encoding {
                Encoding::Utf8 => format!("&{lifetime} str").replace("'_ ", ""),
                Encoding::Utf16 | Encoding::Latin1OrUtf16 => format!("Str<{lifetime}>"),
            },
            &Type::Primitive(primitive) => number(primitive).unwrap_or(primitive.to_string()),
            Type::List(element) => match **element {
                Type::Primitive(primitive) if let Some(number) = number(primitive) => {
                    format!("&{lifetime} [{number}]").replace("'_ ", "")
                }
                _ => format!("List<{lifetime}, {}>", self.spell(element, lifetime)),
            },
            Type::Option(payload) => format!("Option<{}>", self.spell(payload, lifetime)),
            Type::Result(cases) => {
                let cases = join(cases, |case| self.spell_or_unit(case.as_deref(), lifetime));
                format!("Result<{cases}>")
            }
            Type::Tuple(fields) => {
                let list = join(fields, |field| self.spell(field, lifetime));
                if fields.len() > LONGEST_TUPLE {
                    self.long_tuples.insert(fields.len());
                    return format!("tuples::Tuple{}<{list}>", fields.len());
                }
                self.tuple(fields.len(), &list)
            }
            &Type::Defined(index) => self.path(index) + &self.generics(index, lifetime),
            &Type::Borrow(index) => format!("Borrow<{}>", self.path(index)),
        }
    }

    pub(super) fn spell_or_unit(&mut self, ty: Option<&Type>, lifetime: &str) -> String {
        ty.map_or("()".into(), |ty| self.spell(ty, lifetime))
    }

    /// The type, value or pattern of a tuple that will be lifted or lowered.
    pub(super) fn tuple(&mut self, length: usize, list: &str) -> String {
        self.tuples.insert(length);
        format!("({list}{})", if length == 1 { "," } else { "" })
    }

    pub(super) fn path(&self, definition: usize) -> String {
        let name = &self.names.definitions[definition];
        match self.world.definitions[definition].interface {
            None => format!("types::{name}"),
            Some(index) => {
                let parent = parent(self.world.interfaces[index].direction);
                format!("{parent}::{}::{name}", self.names.interfaces[index])
            }
        }
    }

    fn generics(&self, definition: usize, lifetime: &str) -> String {
        match self.world.definitions[definition].holds {
            Holds::Nothing => String::new(),
            Holds::Lists | Holds::Strings => format!("<{lifetime}>"),
        }
    }

    /// The modules `types`, `imports` and `exports`, and how their types are lifted and lowered.
    pub(super) fn types(&mut self) -> String {
        let (mut modules, mut values) = (FxHashMap::<_, String>::default(), String::new());
        for (index, definition) in self.world.definitions.iter().enumerate() {
            let module = modules.entry(definition.interface).or_default();
            put!(module, "\n/// The type {}.", quoted(&definition.name));
            self.define(index, module, &mut values);
        }
        for (ty, resource) in self.component.resources.iter().enumerate() {
            let (side, definition) = match *resource {
                Resource::Host { definition } => ("host", definition),
                Resource::Guest { definition: Some(definition), .. } => ("guest", definition),
                Resource::Guest { definition: None, .. } => continue,
            };
            put!(values, "{side}_resource!({}, {ty});", self.path(definition));
        }

        let mut text = String::new();
        let own = modules.remove(&None).unwrap_or_default();
        put!(
            text,
            "/// The world's own types.\npub mod types {{\nuse super::prelude::*;\n{own}}}\n"
        );
        for direction in [Direction::Import, Direction::Export] {
            let parent = parent(direction);
            put!(text, "/// The types of the world's {parent}.\npub mod {parent} {{");
            for (index, interface) in self.world.interfaces.iter().enumerate() {
                if let Some(module) = modules.get(&Some(index))
                    && interface.direction == direction
                {
                    let (quoted, name) = (quoted(&interface.name), &self.names.interfaces[index]);
                    put!(text, "/// The interface {quoted}.\npub mod {name} {{");
                    put!(text, "use super::super::prelude::*;\n{module}}}");
                }
            }
            text += "}\n\n";
        }
        text + &values
    }

    fn define(&mut self, index: usize, module: &mut String, values: &mut String) {
        let definition = &self.world.definitions[index];
        let (name, path) = (self.names.definitions[index].clone(), self.path(index));
        let generics = self.generics(index, "'a");
        let mut members = Namespace::default();
        match &definition.kind {
            Kind::Record(fields) => {
                put!(module, "{DERIVE}\npub struct {name}{generics} {{");
                *values += &format!("record!({{}} {path}{generics} {{");
                for (field, ty) in fields {
                    let (field, ty) = (members.claim(snake(field), &[]), self.spell(ty, "'a"));
                    put!(module, "    pub {field}: {ty},");
                    *values += &format!(" {field}: {ty},");
                }
                put!(module, "}}");
                put!(values, " }});");
            }
            Kind::Variant(cases) => {
                let derive = if cases.iter().all(|it| it.1.is_none()) { DERIVE_EQ } else { DERIVE };
                put!(module, "{derive}\npub enum {name}{generics} {{");
                *values += &format!("variant!({{}} {path}{generics}, {} {{", cases.len());
                for (tag, (case, payload)) in cases.iter().enumerate() {
                    let case = members.claim(camel(case), &[]);
                    let payload = payload.as_ref().map(|ty| self.spell(ty, "'a"));
                    let wrap = |label| payload.as_ref().map(|ty| format!("({label}{ty})"));
                    put!(module, "    {case}{},", wrap("").unwrap_or_default());
                    *values += &format!(" {tag} {case}{},", wrap("value: ").unwrap_or_default());
                }
                put!(module, "}}");
                put!(values, " }});");
            }
            Kind::Flags(flags) => {
                let root = if definition.interface.is_some() { "in super::super" } else { "super" };
                put!(
                    module,
                    "{DERIVE_EQ}\n#[derive(Default)]\npub struct {name}(pub({root}) u32);"
                );
                put!(module, "\nimpl {name} {{");
                for (bit, flag) in flags.iter().enumerate() {
                    let flag = members.claim(snake(flag).to_ascii_uppercase(), &[]);
                    put!(module, "    pub const {flag}: Self = Self(1 << {bit});");
                }
                put!(module, "}}");
                put!(values, "flags!({path}, {});", flags.len());
            }
            &Kind::Alias(Type::Defined(other)) => {
                put!(module, "pub use {} as {name};", self.path(other));
            }
            Kind::Alias(ty) => {
                put!(module, "pub type {name}{generics} = {};", self.spell(ty, "'a"))
            }
            Kind::Resource(Direction::Import) => {
                put!(module, "/// It is the host's resource, which chooses the number.");
                put!(module, "{DERIVE_EQ}\npub struct {name}(pub u32);");
            }
            Kind::Resource(Direction::Export) => {
                put!(
                    module,
                    "/// It is the guest's resource, until the host drops it or passes it back."
                );
                put!(module, "{DERIVE_EQ}\npub struct {name}(pub canonical::Handle);");
            }
        }
    }

    /// What the tuples that have been spelled need.
    pub(super) fn tuples(&self) -> String {
        let fields = |length| join(0..length, |index| format!("{index}: T{index}"));
        let (mut structs, mut values) = (String::new(), String::new());
        // The library has those that it uses itself.
        for &length in self.tuples.iter().filter(|length| ![0, 2].contains(length)) {
            put!(values, "tuple!({});", fields(length));
        }
        for &length in &self.long_tuples {
            let types = join(0..length, |index| format!("T{index}"));
            let (name, public) = (format!("Tuple{length}<{types}>"), types.replace('T', "pub T"));
            put!(structs, "{DERIVE}\npub struct {name}({public});");
            let generics = types.replace(',', "");
            put!(values, "record!({{{generics}}} tuples::{name} {{ {}, }});", fields(length));
        }
        format!(
            "/// Tuples that are longer than Rust compares.\npub mod tuples {{\n{structs}}}\n{values}"
        )
    }
}

fn parent(direction: Direction) -> &'static str {
    match direction {
        Direction::Import => "imports",
        Direction::Export => "exports",
    }
}
