//! Where everything lives in an instance.
//!
//! From the lowest address: imports, large state (tables, further memories, segments, function
//! records), globals, the control block, and the first memory. Offsets count from the context,
//! which is the start of that memory, so the state that is used most is nearest to it.

use crate::abi::{ALIGNMENT, Control, ImportedFunction, Region, TrapRecord};
use crate::paging::{self, Flash, Paging, Pool, Window, pager};
use crate::parse::{self, Item, Module, Origin};
use crate::summary::CodeSummary;
use crate::{Error, Linking, Options, Result, StackPointer, types};
use cranelift_codegen::settings::OptLevel;
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use wasmparser::{DataKind, ElementKind, ExternalKind, TypeRef};

/// No memory or table is larger, so that sums of sizes do not wrap.
const LARGEST_REGION: u32 = 1 << 30;

/// The bytes in a reference.
pub(crate) const REFERENCE: u32 = 4;

/// Offsets from the context to the fields of the control block.
pub(crate) mod control {
    use super::{Control, offset_of};

    pub const START: i32 = -(size_of::<Control>() as i32);
    pub const MEMORY: i32 = START + offset_of!(Control, memory) as i32;
    pub const FUEL: i32 = START + offset_of!(Control, fuel) as i32;
    pub const INTERRUPT: i32 = START + offset_of!(Control, interrupt) as i32;
    pub const STACK_ALLOWANCE: i32 = START + offset_of!(Control, stack_allowance) as i32;
    pub const STACK_LIMIT: i32 = START + offset_of!(Control, stack_limit) as i32;
    pub const REFUSED_PAGES: i32 = START + offset_of!(Control, refused_pages) as i32;
    pub const EXIT: i32 = START + offset_of!(Control, exit) as i32;
}

/// Offsets within a [`Region`].
pub(crate) mod region {
    use super::{Region, offset_of};

    pub const BASE: i32 = offset_of!(Region, base) as i32;
    pub const SIZE: i32 = offset_of!(Region, size) as i32;
    pub const CAPACITY: i32 = offset_of!(Region, capacity) as i32;
}

/// Offsets within the record that a `funcref` points to.
pub(crate) mod funcref {
    /// The context of the function's instance.
    pub const OWNER: i32 = 0;
    /// The address of its signature, as text that ends with a zero.
    pub const SIGNATURE: i32 = 4;
    /// Its code, which only its own instance calls.
    pub const CODE: i32 = 8;
    /// Its thunk, through which other instances call it.
    pub const THUNK: i32 = 12;
    /// The way into its instance, for that thunk.
    pub const ENTER: i32 = 16;
    pub const SIZE: u32 = 20;
}

/// Where something is, for the host as for the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At this offset from the context.
    Own(i32),
    /// At the address that is stored at this offset from the context.
    Imported(i32),
}

/// A memory, or a table that is in RAM. Sizes count bytes for the one and elements for the other.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    /// Where its [`Region`] is.
    pub region: Place,
    /// The offset of its contents, unless it is imported.
    pub contents: Option<i32>,
    /// The size that it starts with, and is never below.
    pub min: u32,
    /// The size that it is never above.
    pub max: u32,
    /// Whether it is a memory that is reached as a paged one, which it may not really be.
    pub is_paged: bool,
    pub window: Option<Window>,
}

impl Space {
    pub fn fixed_size(&self) -> Option<u32> {
        (self.min == self.max).then_some(self.min)
    }
}

pub(crate) enum Table {
    /// Nothing changes or reads it but `call_indirect`, so it becomes code. It maps the indices
    /// that are not null to functions.
    Constant {
        size: u32,
        functions: BTreeMap<u32, u32>,
        /// For each type, its functions with their indices, sorted.
        by_type: BTreeMap<u32, Vec<(u32, u32)>>,
    },
    Stored(Space),
}

/// A passive segment. Any other is empty by the time that code runs.
#[derive(Clone, Copy)]
pub(crate) struct Passive {
    /// The offset of a word with its length, which dropping it clears.
    pub length: i32,
    /// For an element segment, the offset of its references.
    pub contents: i32,
}

pub(crate) struct Layout {
    /// The offset of each import's slot. Functions that the linker finds have none.
    pub imports: Vec<Option<i32>>,
    pub memories: Vec<Space>,
    pub tables: Vec<Table>,
    /// A private immutable global with a literal value has no place.
    pub globals: Vec<Option<Place>>,
    pub data: Vec<Option<Passive>>,
    pub elements: Vec<Option<Passive>>,
    /// The record of each function that can be referred to.
    pub funcrefs: BTreeMap<u32, i32>,
    /// The offset of the [`TrapRecord`].
    pub trap_record: i32,
    /// The offset of a word that says whether the host has float registers, if the module uses none
    /// but must restore them: an import that traps skips its own epilogue.
    pub host_fpu: Option<i32>,
    /// In a suspendable module, the offset of the address of the task that is running.
    pub task: Option<i32>,
    pub paging: Option<Paging>,
    /// The data of a module's only memory, unless that is paged or imported.
    pub flat_data: Flash,
    /// The bytes between the imports and the context.
    pub state_size: u32,
    /// The bytes before the context.
    pub context_offset: u32,
}

/// Hands out space downwards from the control block.
pub(crate) struct Allocator(u64);

impl Allocator {
    pub fn used(&self) -> u64 {
        self.0
    }

    /// An offset that has wrapped is never used, because the total is checked.
    pub fn take(&mut self, bytes: u64, alignment: u64) -> i32 {
        self.0 = (self.0 + bytes).next_multiple_of(alignment);
        (self.0 as i32).wrapping_neg()
    }
}

fn clamp(size: u64) -> u32 {
    size.min(LARGEST_REGION.into()) as u32
}

impl Layout {
    pub fn new(
        module: &Module,
        summary: &CodeSummary,
        target: &Target,
        options: &Options,
    ) -> Result<Self> {
        let exports = |kind| -> BTreeSet<u32> {
            let exports = module.exports.iter().filter(|export| export.kind == kind);
            exports.map(|export| export.index).collect()
        };
        let mut space = Allocator(size_of::<Control>() as u64);
        let is_paged = options.ram.is_some() && !module.memories.is_empty();
        if is_paged {
            space.take(pager::SIZE, 4);
        }
        // These come first, as the gate reaches them by short offsets.
        let trap_record = space.take(size_of::<TrapRecord>() as u64, 4);
        let imports_can_trap = options.linking == Linking::Static
            && module.imports.iter().any(|import| matches!(import.ty, TypeRef::Func(_)));
        let lacks_fpu = matches!(target.isa(), Isa::Arm(_)) && !target.model().f32;
        let host_fpu = (imports_can_trap && lacks_fpu).then(|| space.take(4, 4));
        // Imports are placed last, and until then their places hold their indices.
        let import = |index: usize| Place::Imported(index as i32);

        let exported = exports(ExternalKind::Global);
        let mut globals: Vec<_> = (module.globals.iter().zip(0..))
            .map(|(global, index)| match &global.origin {
                Origin::Import(index) => Some(import(*index)),
                Origin::Defined(expr) => {
                    let literal = parse::operators(expr).count() == 1;
                    let bytes = types::clif(global.ty.content_type).bytes().into();
                    (global.ty.mutable || !literal || exported.contains(&index))
                        .then(|| Place::Own(space.take(bytes, bytes.min(8))))
                }
            })
            .collect();

        let task = options.suspendable.then(|| space.take(4, 4));

        let data = (module.data.iter())
            .map(|data| matches!(data.kind, DataKind::Passive))
            .map(|passive| passive.then(|| Passive { length: space.take(4, 4), contents: 0 }))
            .collect();

        let exported = exports(ExternalKind::Memory);
        let mut memories = Vec::new();
        for (memory, index) in module.memories.iter().zip(0..) {
            let bytes = |pages: u64| pages << memory.ty.page_size_log2();
            let limit = options.memory_limit.filter(|_| memory.import.is_none());
            let limited = |bytes: u64| bytes.min(limit.map_or(u64::MAX, u64::from));
            let min = limited(bytes(memory.ty.initial));
            if min > LARGEST_REGION.into() {
                return Err(Error::TooLarge(format!(
                    "the module declares {min} bytes of memory, and the most is 1 GiB; set a memory limit"
                )));
            }
            let grows = memory.import.is_some()
                || index == 0
                    && (summary.grown_memories.contains(&index)
                        || options.growable_exports && exported.contains(&index));
            let max = if grows { limited(memory.ty.maximum.map_or(u64::MAX, bytes)) } else { min };
            let (region, contents) = match memory.import {
                Some(index) => (import(index), None),
                None if index == 0 => (Place::Own(control::MEMORY), Some(0)),
                None => (Place::Own(space.take(12, 4)), Some(space.take(min, 8))),
            };
            memories.push(Space {
                region,
                contents,
                min: clamp(min),
                max: clamp(max),
                is_paged,
                window: None,
            });
        }

        check_data_within_limit(module, &memories)?;

        let exported = exports(ExternalKind::Table);
        let mut constant = constant_tables(module, |index| {
            !exported.contains(&index) && !summary.accessed_tables.contains(&index)
        });
        let mut tables = Vec::new();
        for (table, index) in module.tables.iter().zip(0..) {
            let (min, maximum) = (table.ty.initial, table.ty.maximum.unwrap_or(u64::MAX));
            let stored = |region, contents, max| {
                Table::Stored(Space {
                    region,
                    contents,
                    min: min as u32,
                    max,
                    is_paged: false,
                    window: None,
                })
            };
            tables.push(if let Some(functions) = constant[index as usize].take() {
                let mut by_type = BTreeMap::<_, Vec<_>>::new();
                for (&index, &function) in &functions {
                    let ty = module.functions[function as usize].ty;
                    by_type.entry(ty).or_default().push((function, index));
                }
                by_type.values_mut().for_each(|entries| entries.sort_unstable());
                Table::Constant { size: min as u32, functions, by_type }
            } else if let Some(index) = table.import {
                stored(import(index), None, clamp(maximum))
            } else {
                let grows = summary.grown_tables.contains(&index)
                    || options.growable_exports && exported.contains(&index);
                let max =
                    maximum.min(min + u64::from(if grows { options.table_growth } else { 0 }));
                let region = Place::Own(space.take(size_of::<Region>() as u64, 4));
                stored(region, Some(space.take(max * u64::from(REFERENCE), 4)), max as u32)
            });
        }

        let mut referenced = summary.referenced.clone();
        let mut elements = Vec::new();
        for element in &module.elements {
            let items = parse::items(element);
            let stored = match element.kind {
                ElementKind::Passive => true,
                ElementKind::Active { table_index, .. } => {
                    matches!(tables[table_index.unwrap_or(0) as usize], Table::Stored(_))
                }
                ElementKind::Declared => false,
            };
            referenced.extend(items.iter().filter_map(|item| match item {
                Item::Function(function) if stored => Some(*function),
                _ => None,
            }));
            elements.push(matches!(element.kind, ElementKind::Passive).then(|| Passive {
                length: space.take(4, 4),
                contents: space.take(items.len() as u64 * u64::from(REFERENCE), 4),
            }));
        }
        let funcrefs =
            referenced.into_iter().map(|f| (f, space.take(funcref::SIZE.into(), 4))).collect();

        let slot_size = |ty: &TypeRef| match (ty, options.linking) {
            (TypeRef::Func(_), Linking::Static) => 0,
            (TypeRef::Func(_), Linking::Dynamic) => size_of::<ImportedFunction>() as u64,
            _ => 4,
        };
        let import_size: u64 = module.imports.iter().map(|import| slot_size(&import.ty)).sum();
        let paging = (options.ram.zip(memories.first()))
            .map(|(ram, &memory)| {
                Paging::new(
                    module,
                    memory,
                    &mut space,
                    import_size,
                    ram,
                    target.flags().opt_level(),
                )
            })
            .transpose()?;
        let mut next = space.take(import_size, ALIGNMENT as u64);
        let imports: Vec<_> = (module.imports.iter().map(|import| slot_size(&import.ty) as i32))
            .map(|size| {
                next = next.wrapping_add(size);
                (size != 0).then_some(next.wrapping_sub(size))
            })
            .collect();

        let stored = tables.iter_mut().filter_map(|table| match table {
            Table::Stored(space) => Some(space),
            Table::Constant { .. } => None,
        });
        let regions = stored.chain(&mut memories).map(|space| &mut space.region);
        for place in regions.chain(globals.iter_mut().flatten()) {
            if let Place::Imported(slot) = place {
                *slot = imports[*slot as usize].expect("only functions lack a slot");
            }
        }
        let (context_offset, state_size) = (space.0 as u32, (space.0 - import_size) as u32);
        let flat_data = match memories[..] {
            [only] if only.contents.is_some() && !only.is_paged => Flash::of(module, only),
            _ => Flash::default(),
        };
        let mut layout = Self {
            flat_data,
            paging,
            imports,
            memories,
            tables,
            globals,
            data,
            elements,
            funcrefs,
            trap_record,
            host_fpu,
            task,
            state_size,
            context_offset,
        };
        layout.check_size(space.0, target, options)?;
        if let Some(pool) = layout.pool().filter(|_| target.flags().opt_level() == OptLevel::Speed)
        {
            let top = StackPointer::find(module, &layout).map(|it| it.top);
            layout.memories[0].window = Window::choose(module, layout.memories[0], pool, top);
        }
        Ok(layout)
    }

    fn check_size(&self, state: u64, target: &Target, options: &Options) -> Result<()> {
        let total = state + u64::from(self.memory_sizes().0);
        match options.ram {
            Some(ram) if total > ram.into() => Err(paging::too_little(total, ram)),
            _ if total >> target.pointer_type().bits().min(31) != 0 => {
                Err(too_large(total, options))
            }
            _ => Ok(()),
        }
    }

    /// The pages of the first memory, if it has any.
    pub fn pool(&self) -> Option<&Pool> {
        self.paging.as_ref()?.pool.as_ref()
    }

    /// The fewest and the most bytes that an instance has from its context on.
    pub fn memory_sizes(&self) -> (u32, u32) {
        match self.pool() {
            Some(pool) => (pool.capacity * paging::PAGE, pool.capacity * paging::PAGE),
            None => self.first_memory().map_or((0, 0), |memory| (memory.min, memory.max)),
        }
    }

    pub fn trap_address(&self) -> i32 {
        self.trap_record + offset_of!(TrapRecord, address) as i32
    }

    pub fn trace(&self) -> i32 {
        self.trap_record + offset_of!(TrapRecord, trace) as i32
    }

    /// The memory that starts at the context, unless there is none or it is imported.
    fn first_memory(&self) -> Option<Space> {
        self.memories.first().copied().filter(|memory| memory.contents.is_some())
    }

    /// A table that an operator reads or writes.
    pub fn stored_table(&self, index: u32) -> Space {
        match self.tables[index as usize] {
            Table::Stored(space) => space,
            Table::Constant { .. } => unreachable!("nothing reads or writes a constant table"),
        }
    }

    /// The bytes in the smallest instance.
    pub fn instance_size(&self) -> u32 {
        self.context_offset + self.memory_sizes().0
    }
}

/// Refuses data that would make every instantiation trap only because of the memory limit.
fn check_data_within_limit(module: &Module, memories: &[Space]) -> Result<()> {
    for data in &module.data {
        if let DataKind::Active { memory_index, offset_expr } = &data.kind
            && let Some(start) = parse::constant(offset_expr)
        {
            let index = *memory_index as usize;
            let (ty, min) = (module.memories[index].ty, memories[index].min);
            let end = u64::from(start) + data.data.len() as u64;
            if end > min.into() && end <= ty.initial << ty.page_size_log2() {
                return Err(Error::TooLarge(format!(
                    "the module has data up to address {end}, past the memory limit of {min} bytes"
                )));
            }
        }
    }
    Ok(())
}

fn too_large(bytes: u64, options: &Options) -> Error {
    let remedy = match options.ram {
        Some(_) => "give a smaller --ram",
        None => "with --ram BYTES, only what the module writes takes RAM",
    };
    Error::TooLarge(format!(
        "an instance needs {bytes} bytes, which is too many for the target; {remedy}"
    ))
}

/// The contents of each table that is `private`, and is filled with known functions without a trap.
fn constant_tables(
    module: &Module,
    private: impl Fn(u32) -> bool,
) -> Vec<Option<BTreeMap<u32, u32>>> {
    let mut tables: Vec<_> = (module.tables.iter().zip(0..))
        .map(|(table, index)| (table.import.is_none() && private(index)).then(BTreeMap::new))
        .collect();
    for element in &module.elements {
        let ElementKind::Active { table_index, offset_expr } = &element.kind else { continue };
        let index = table_index.unwrap_or(0) as usize;
        tables[index] = tables[index].take().and_then(|mut functions| {
            let (start, items) = (parse::constant(offset_expr)?, parse::items(element));
            let end = start.checked_add(items.len() as u32)?;
            for (slot, item) in (start..end).zip(items) {
                match item {
                    Item::Null => functions.remove(&slot),
                    Item::Function(function) => functions.insert(slot, function),
                    Item::Global(_) => return None,
                };
            }
            (u64::from(end) <= module.tables[index].ty.initial).then_some(functions)
        });
    }
    tables
}
