//! WASI preview 1: each function that a module imports from it gets a body from `preview1.wat`.
//!
//! What those bodies call is added after the module's own functions, and the hooks among that
//! become imports which the host may leave out.

use crate::abi::WASI_HOOKS;
use crate::parse::{self, Function, Global, Module, Origin};
use crate::{Error, Options, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;
use wasmparser::{BinaryReader, FuncType, FunctionBody, Import, Operator, TypeRef};

const INTERFACE: &str = "wasi_snapshot_preview1";

static LIBRARY: LazyLock<Vec<u8>> =
    LazyLock::new(|| parse::binary(include_bytes!("preview1.wat")).expect("it is valid").into());

/// Links `module` with as much as it imports. `code` keeps the bodies that it gains.
pub(crate) fn link<'a>(module: &mut Module<'a>, code: &'a mut Vec<u8>) -> Result<()> {
    let library = Module::parse(&LIBRARY, &Options::default())?;
    // Each of the module's functions that is to be one of the library's.
    let mut wanted = Vec::new();
    for (function, index) in module.functions.iter().zip(0..) {
        let Origin::Import(import) = function.origin else { continue };
        let Import { module: from, name, .. } = module.imports[import];
        let mut exports = library.exports.iter().filter(|_| from == INTERFACE);
        let Some(export) = exports.find(|export| export.name == name) else { continue };
        let (given, right) = (module.function_type(index), library.function_type(export.index));
        if given != right {
            return Err(Error::Unsupported(format!(
                "the module imports WASI's `{name}` as {given}, but it is {right}"
            )));
        }
        wanted.push((index, export.index));
    }

    let first_added = module.functions.len() as u32;
    let mut linker = Linker { added: BTreeMap::new(), wanted, first_added, global: None };
    let mut bodies = Vec::new();
    while let Some(&(_, source)) = linker.wanted.get(bodies.len()) {
        bodies.push(match &library.functions[source as usize].origin {
            Origin::Defined(body) => Origin::Defined(linker.copy(module, body, code)?),
            &Origin::Import(hook) => Origin::Import(hook),
        });
    }

    let code: &'a [u8] = code;
    for ((index, source), body) in linker.wanted.into_iter().zip(bodies) {
        let ty = add_type(module, library.function_type(source));
        let origin = match body {
            Origin::Defined(range) => {
                Origin::Defined(FunctionBody::new(BinaryReader::new(&code[range], 0)))
            }
            Origin::Import(hook) => {
                let name = library.imports[hook].name;
                module.imports.push(Import { module: WASI_HOOKS, name, ty: TypeRef::Func(ty) });
                Origin::Import(module.imports.len() - 1)
            }
        };
        if index < first_added {
            module.functions[index as usize].origin = origin;
        } else {
            module.functions.push(Function { ty, origin });
        }
        module.from_wasi.insert(index);
    }
    if let (Some(_), Global { ty, origin: Origin::Defined(value) }) =
        (linker.global, &library.globals[0])
    {
        module.globals.push(Global { ty: *ty, origin: Origin::Defined(value.clone()) });
    }
    drop_unused_imports(module);
    Ok(())
}

struct Linker {
    /// Indices in the module, each with its index in the library.
    wanted: Vec<(u32, u32)>,
    first_added: u32,
    /// The other way round, for those that the library itself calls.
    added: BTreeMap<u32, u32>,
    /// The index of the library's one global, if it is used.
    global: Option<u32>,
}

impl Linker {
    /// Appends a body to `code`, with the module's indices in it.
    fn copy(
        &mut self,
        module: &Module,
        body: &FunctionBody,
        code: &mut Vec<u8>,
    ) -> Result<Range<usize>> {
        let (start, mut operators) = (code.len(), body.get_operators_reader()?);
        let text = |range: Range<u64>| &LIBRARY[range.start as usize..range.end as usize];
        code.extend(text(body.range().start..operators.original_position()));
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            let bytes = text(offset..operators.original_position());
            let index = match operator {
                Operator::Call { function_index } => self.function(function_index),
                Operator::GlobalGet { .. } | Operator::GlobalSet { .. } => {
                    *self.global.insert(module.globals.len() as u32)
                }
                _ if module.memories.is_empty() && matches!(bytes[0], 0x28..=0x3e | 0xfc) => {
                    return Err(Error::Unsupported(
                        "the module gives WASI pointers, but has no memory".into(),
                    ));
                }
                _ => {
                    code.extend(bytes);
                    continue;
                }
            };
            code.push(bytes[0]);
            code.extend([0, 7, 14, 21].map(|shift| (index >> shift) as u8 | 0x80));
            code.push((index >> 28) as u8);
        }
        Ok(start..code.len())
    }

    fn function(&mut self, source: u32) -> u32 {
        let next = self.first_added + self.added.len() as u32;
        *self.added.entry(source).or_insert_with(|| {
            self.wanted.push((next, source));
            next
        })
    }
}

/// The canonical index of a type, which the module gains if need be.
fn add_type(module: &mut Module, ty: &FuncType) -> u32 {
    let index = module.types.iter().position(|it| it == ty).unwrap_or_else(|| {
        module.canonical.push(module.types.len() as u32);
        module.types.push(ty.clone());
        module.types.len() - 1
    });
    index as u32
}

fn drop_unused_imports(module: &mut Module) {
    fn import<T>(origin: &mut Origin<T>) -> Option<&mut usize> {
        if let Origin::Import(index) = origin { Some(index) } else { None }
    }
    let mut uses: Vec<_> = (module.functions.iter_mut().filter_map(|it| import(&mut it.origin)))
        .chain(module.globals.iter_mut().filter_map(|it| import(&mut it.origin)))
        .chain(module.tables.iter_mut().filter_map(|it| it.import.as_mut()))
        .chain(module.memories.iter_mut().filter_map(|it| it.import.as_mut()))
        .collect();
    uses.sort_unstable();
    module.imports = uses.iter().map(|index| module.imports[**index]).collect();
    uses.into_iter().enumerate().for_each(|(new, index)| *index = new);
}
