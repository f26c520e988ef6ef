//! Validating a module, and reading its sections.

use crate::names::Names;
use crate::{Error, Options, Result};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeSet;
use wasmparser::types::Types;
use wasmparser::{
    ConstExpr, Data, Element, ElementItems, Export, FuncType, FunctionBody, GlobalType, Import,
    MemoryType, Operator, Parser, Payload, TableType, TypeRef, Validator, WasmFeatures,
};
use wast::Wat;
use wast::parser::ParseBuffer;

/// A valid module. Each index space has its imports first.
#[derive(Default)]
pub(crate) struct Module<'a> {
    pub types: Vec<FuncType>,
    /// For each type, the first that equals it.
    pub canonical: Vec<u32>,
    pub imports: Vec<Import<'a>>,
    pub functions: Vec<Function<'a>>,
    pub tables: Vec<Imported<TableType>>,
    pub memories: Vec<Imported<MemoryType>>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    /// The functions that WASI's library gave their bodies.
    pub from_wasi: BTreeSet<u32>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
    pub names: Names<'a>,
    /// The sections of DWARF, by name.
    pub dwarf: Vec<(&'a str, &'a [u8])>,
    /// Where the code section's contents start.
    pub code_start: u32,
    /// Where each function starts whose body is in the input, and was not added to it.
    pub body_offsets: FxHashMap<u32, u32>,
}

/// A table or memory, with its place among the imports if it is one.
pub(crate) struct Imported<T> {
    pub ty: T,
    pub import: Option<usize>,
}

/// Where a function or global comes from.
pub(crate) enum Origin<T> {
    Import(usize),
    Defined(T),
}

pub(crate) struct Function<'a> {
    /// A canonical type.
    pub ty: u32,
    pub origin: Origin<FunctionBody<'a>>,
}

pub(crate) struct Global<'a> {
    pub ty: GlobalType,
    pub origin: Origin<ConstExpr<'a>>,
}

/// One entry of an element segment.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    Null,
    Function(u32),
    Global(u32),
}

pub(crate) fn features(options: &Options) -> WasmFeatures {
    let mut features = WasmFeatures::WASM2
        | WasmFeatures::TAIL_CALL
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::CUSTOM_PAGE_SIZES;
    features.set(WasmFeatures::MULTI_MEMORY, options.multi_memory);
    features
}

/// A module in the binary format. Text may start with a byte-order mark.
pub(crate) fn binary(source: &[u8]) -> Result<Cow<'_, [u8]>> {
    if source.starts_with(b"\0asm") {
        return Ok(source.into());
    }
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let text = str::from_utf8(source).map_err(|error| {
        let message = "this is neither a binary module nor UTF-8 text";
        Error::text(&source[..error.valid_up_to()], message.into())
    })?;
    let encode = || wast::parser::parse::<Wat>(&ParseBuffer::new(text)?)?.encode();
    encode().map(Cow::Owned).map_err(|error| {
        Error::text(source.get(..error.span().offset()).unwrap_or(source), error.message())
    })
}

pub(crate) fn validate(wasm: &[u8], features: WasmFeatures) -> Result<Types> {
    let validated = Validator::new_with_features(features).validate_all(wasm);
    validated.map_err(|error| match Error::from(error) {
        Error::Invalid { message, offset } => match missing_proposal(wasm, features) {
            Some(name) => Error::Proposal { name: name.into(), message, offset },
            None => Error::Invalid { message, offset },
        },
        named => named,
    })
}

/// The validator does not name every proposal that it misses, so try those that it does not.
fn missing_proposal(wasm: &[u8], base: WasmFeatures) -> Option<&'static str> {
    let proposals = [
        ("multi-memory", WasmFeatures::MULTI_MEMORY),
        ("memory64", WasmFeatures::MEMORY64),
        ("threads", WasmFeatures::THREADS),
        ("exceptions", WasmFeatures::EXCEPTIONS | WasmFeatures::LEGACY_EXCEPTIONS),
        ("function-references", WasmFeatures::FUNCTION_REFERENCES),
        ("gc", WasmFeatures::GC | WasmFeatures::FUNCTION_REFERENCES),
    ];
    let valid = |extra| Validator::new_with_features(base | extra).validate_all(wasm).is_ok();
    proposals.into_iter().find(|&(_, extra)| valid(extra)).map(|(name, _)| name)
}

impl<'a> Module<'a> {
    pub fn parse(wasm: &'a [u8], options: &Options) -> Result<Self> {
        validate(wasm, features(options))?;
        Self::read(wasm, options)
    }

    /// Reads a module that is known to be valid.
    pub fn read(wasm: &'a [u8], options: &Options) -> Result<Self> {
        let mut module = Self::default();
        let mut declared = Vec::new().into_iter();
        let mut parser = Parser::new(0);
        parser.set_features(features(options));
        for payload in parser.parse_all(wasm) {
            match payload? {
                Payload::TypeSection(section) => {
                    module.types = section.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                    let mut first = FxHashMap::default();
                    module.canonical = (module.types.iter().zip(0..))
                        .map(|(ty, index)| *first.entry(ty).or_insert(index))
                        .collect();
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        module.import(import?);
                    }
                }
                Payload::FunctionSection(section) => {
                    declared = section.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
                }
                Payload::TableSection(section) => {
                    for table in section {
                        module.tables.push(Imported { ty: table?.ty, import: None });
                    }
                }
                Payload::MemorySection(section) => {
                    for ty in section {
                        module.memories.push(Imported { ty: ty?, import: None });
                    }
                }
                Payload::GlobalSection(section) => {
                    for global in section {
                        let wasmparser::Global { ty, init_expr } = global?;
                        module.globals.push(Global { ty, origin: Origin::Defined(init_expr) });
                    }
                }
                Payload::ExportSection(section) => {
                    module.exports = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::StartSection { func, .. } => module.start = Some(func),
                Payload::ElementSection(section) => {
                    module.elements = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::DataSection(section) => {
                    module.data = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::CustomSection(section) => {
                    if let wasmparser::KnownCustom::Name(names) = section.as_known() {
                        module.names.read(names);
                    } else if section.name().starts_with(".debug_") {
                        module.dwarf.push((section.name(), section.data()));
                    }
                }
                Payload::CodeSectionStart { unchecked_range, .. } => {
                    module.code_start = unchecked_range.start as u32
                }
                Payload::CodeSectionEntry(body) => {
                    let ty = declared.next().expect("a valid module declares every body");
                    let ty = module.canonical[ty as usize];
                    module
                        .body_offsets
                        .insert(module.functions.len() as u32, body.range().start as u32);
                    module.functions.push(Function { ty, origin: Origin::Defined(body) });
                }
                _ => {}
            }
        }
        Ok(module)
    }

    fn import(&mut self, import: Import<'a>) {
        let index = self.imports.len();
        match import.ty {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                let ty = self.canonical[ty as usize];
                self.functions.push(Function { ty, origin: Origin::Import(index) });
            }
            TypeRef::Table(ty) => self.tables.push(Imported { ty, import: Some(index) }),
            TypeRef::Memory(ty) => self.memories.push(Imported { ty, import: Some(index) }),
            TypeRef::Global(ty) => self.globals.push(Global { ty, origin: Origin::Import(index) }),
            TypeRef::Tag(_) => unreachable!("tags do not validate"),
        }
        self.imports.push(import);
    }

    pub fn body_offset(&self, function: u32) -> Option<u32> {
        self.body_offsets.get(&function).copied()
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize].ty as usize]
    }
}

/// The operators of a valid constant expression, without its `end`.
pub(crate) fn operators<'a>(expr: &ConstExpr<'a>) -> impl Iterator<Item = Operator<'a>> + use<'a> {
    let operators = expr.get_operators_reader().into_iter().map_while(Result::ok);
    operators.filter(|operator| !matches!(operator, Operator::End))
}

/// The value of an `i32` expression that reads no global.
pub(crate) fn constant(expr: &ConstExpr<'_>) -> Option<u32> {
    let mut stack = Vec::new();
    for operator in operators(expr) {
        let apply = match operator {
            Operator::I32Const { value } => {
                stack.push(value as u32);
                continue;
            }
            Operator::I32Add => u32::wrapping_add,
            Operator::I32Sub => u32::wrapping_sub,
            Operator::I32Mul => u32::wrapping_mul,
            _ => return None,
        };
        let (right, left) = (stack.pop()?, stack.pop()?);
        stack.push(apply(left, right));
    }
    stack.pop()
}

/// The entries of a valid element segment.
pub(crate) fn items(element: &Element<'_>) -> Vec<Item> {
    match element.items.clone() {
        ElementItems::Functions(functions) => {
            functions.into_iter().map_while(Result::ok).map(Item::Function).collect()
        }
        ElementItems::Expressions(_, exprs) => (exprs.into_iter().map_while(Result::ok))
            .map(|expr| match operators(&expr).next() {
                Some(Operator::RefFunc { function_index }) => Item::Function(function_index),
                Some(Operator::GlobalGet { global_index }) => Item::Global(global_index),
                _ => Item::Null,
            })
            .collect(),
    }
}
