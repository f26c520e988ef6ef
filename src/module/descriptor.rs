//! The two promises of `Module` that only one of Cranelift's own back ends can keep.
//!
//! `Module::isa` must give a `TargetIsa`, and `define_function` must leave the code in the
//! `Context`. Neither can be made outside Cranelift, so its AArch64 back end lends the shells.

use super::item::Body;
use super::{McuModule, assembly};
use crate::Target;
use crate::code::{CompiledFunction, RelocKind, StackMap, Symbol};
use crate::debug::{FrameLayout, LabelRange, Place};
use crate::target::{StandIn, stand_in};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::bitset::CompoundBitSet;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::incremental_cache::{CacheKvStore, serialize_compiled};
use cranelift_codegen::ir::{
    ExternalName, Function, InstBuilder, RelSourceLoc, Type, UserExternalName,
};
use cranelift_codegen::isa::aarch64;
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{
    Context, FinalizedMachExceptionHandler, LabelValueLoc, MachBuffer, MachBufferFrameLayout,
    VCodeConstants, ValueLabelsRanges, ValueLocRange,
};
use cranelift_module::{FuncId, FuncOrDataId, Module, ModuleError, ModuleResult};
use regalloc2::{PReg, RegClass};
use std::borrow::Cow;
use std::ops::Range;
use target_lexicon::{Aarch64Architecture, Architecture, Triple};

/// A `TargetIsa` that reports the target's triple and settings, and cannot compile.
pub(super) fn isa(target: &Target) -> StandIn {
    let mut flags = settings::builder();
    for value in target.flags().iter() {
        // This alignment overflows as code is emitted, which is better than AArch64 code.
        let poisoned = value.name == "log2_min_function_alignment";
        let text = if poisoned { u8::MAX.to_string() } else { value.value_string() };
        flags.set(value.name, &text).expect("a setting takes the value that it shows");
    }
    stand_in(target.triple().clone(), Flags::new(flags))
}

/// Makes `ctx.compiled_code()` show the function `id`, by way of a cache that holds only that.
pub(super) fn show(module: &McuModule, id: FuncId, ctx: &mut Context) -> ModuleResult<()> {
    let item = &module.items[FuncOrDataId::Func(id)];
    let Body::Defined(contents, Some(code)) = &item.body else {
        return Err(ModuleError::Undeclared(item.name.clone()));
    };
    let control = &mut ControlPlane::default();
    let architecture = Architecture::Aarch64(Aarch64Architecture::Aarch64);
    let triple = Triple { architecture, ..Triple::unknown() };
    let lender = stand_in(triple, Flags::new(settings::builder()));
    let mut stencil = Context::for_function(empty_function()).compile_stencil(&lender, control)?;
    stencil.buffer = buffer(id, &code.compiled, &contents.bytes, &mut ctx.func)
        .finish(&VCodeConstants::default(), control);
    stencil.value_labels_ranges = value_labels(&code.compiled);
    stencil.buffer.alignment = item.alignment;
    let internal = |error: postcard::Error| {
        ModuleError::Backend(crate::Error::Internal(error.to_string()).into())
    };
    if !code.compiled.calls.is_empty() {
        // Cranelift exports no way to add handlers or stack maps, but for its cache's format.
        // These are the fields of `MachBufferFinalized`, in order.
        let (buffer, none) = (&stencil.buffer, &[(); 0][..]);
        let (sites, handlers) = call_sites(&code.compiled);
        let fields = (
            (buffer.data(), buffer.relocs(), buffer.traps()),
            (sites, none, handlers),
            (buffer.get_srclocs_sorted(), none, none),
            (stack_maps(&code.compiled), buffer.frame_layout(), none, buffer.alignment, none),
        );
        let bytes = postcard::to_allocvec(&fields).map_err(internal)?;
        stencil.buffer = postcard::from_bytes(&bytes).map_err(internal)?;
    }
    stencil.vcode = if ctx.want_disasm { assembly::body(&module.items, id, code) } else { None };
    let entry = serialize_compiled(stencil).1.map_err(internal)?;
    ctx.compile_with_cache(module.isa(), &mut OneEntry(entry), control)?;
    Ok(())
}

/// A `MachCallSite`: its return address, frame offset and range of handlers.
type Site = (u32, Option<u32>, Range<u32>);

fn call_sites(compiled: &CompiledFunction) -> (Vec<Site>, Vec<FinalizedMachExceptionHandler>) {
    let mut handlers = Vec::new();
    let sites = compiled.calls.iter().filter_map(|call| {
        let start = handlers.len() as u32;
        handlers.extend(&call.handlers);
        Some((call.return_offset?, call.frame_offset, start..handlers.len() as u32))
    });
    (sites.collect(), handlers)
}

/// A `UserStackMap`: the offsets of each type's references, and what they count from.
type References = (Vec<(Type, CompoundBitSet)>, Option<u32>);

/// Each map with its return address, and the bytes of stack that it spans.
fn stack_maps(compiled: &CompiledFunction) -> Vec<(u32, u32, References)> {
    let convert = |map: &StackMap| {
        let mut by_type: Vec<(Type, CompoundBitSet)> = Vec::new();
        for &(ty, offset) in &map.entries {
            let index = by_type.iter().position(|known| known.0 == ty).unwrap_or_else(|| {
                by_type.push((ty, CompoundBitSet::new()));
                by_type.len() - 1
            });
            by_type[index].1.insert(offset as usize);
        }
        let call = &compiled.calls[compiled.calls.partition_point(|it| it.offset < map.offset) - 1];
        (map.offset, call.frame_offset.unwrap_or(call.depth), (by_type, Some(0)))
    };
    compiled.stack_maps.iter().map(convert).collect()
}

fn empty_function() -> Function {
    let mut func = Function::new();
    let block = func.dfg.make_block();
    func.layout.append_block(block);
    FuncCursor::new(&mut func).at_bottom(block).ins().return_(&[]);
    func
}

fn buffer(
    id: FuncId,
    compiled: &CompiledFunction,
    bytes: &[u8],
    func: &mut Function,
) -> MachBuffer<aarch64::inst::Inst> {
    enum Event {
        End,
        Start(RelSourceLoc),
        Trap(cranelift_codegen::ir::TrapCode),
    }
    // The buffer takes these only at its end, so the bytes go in between them.
    let mut events = Vec::new();
    for source in compiled.source_ranges.iter().filter(|source| !source.location.is_default()) {
        let base = func.params.ensure_base_srcloc(source.location);
        let location = RelSourceLoc::from_base_offset(base, source.location);
        events
            .extend([(source.range.start, Event::Start(location)), (source.range.end, Event::End)]);
    }
    events.extend(compiled.traps.iter().map(|trap| (trap.offset, Event::Trap(trap.code))));
    events.sort_by_key(|&(offset, _)| offset);

    let mut buffer = MachBuffer::new();
    for (offset, event) in events {
        buffer.put_data(&bytes[buffer.cur_offset() as usize..offset as usize]);
        match event {
            Event::End => buffer.end_srcloc(),
            Event::Start(location) => _ = buffer.start_srcloc(location),
            Event::Trap(code) => buffer.add_trap(code),
        }
    }
    buffer.put_data(&bytes[buffer.cur_offset() as usize..]);

    for reloc in &compiled.relocs {
        let mut user = |name| ExternalName::user(func.declare_imported_user_function(name));
        let name = match &reloc.symbol {
            Symbol::User(name) => user(name.clone()),
            Symbol::Named(name) => ExternalName::testcase(&**name),
            Symbol::Helper(name) => ExternalName::testcase(name),
            Symbol::Start | Symbol::Outlined(_) => user(UserExternalName::new(0, id.as_u32())),
        };
        let kind = if reloc.kind == RelocKind::Abs32 { Reloc::Abs4 } else { Reloc::Arm32Call };
        buffer.add_reloc_at_offset(reloc.offset, kind, &name, reloc.addend.into());
    }
    let FrameLayout { bottom, frame_pointer, ref slots } = compiled.frame_layout;
    let mut layout = MachBufferFrameLayout {
        frame_to_fp_offset: frame_pointer.unwrap_or(bottom),
        stackslots: Default::default(),
    };
    for (slot, data) in &func.sized_stack_slots {
        (layout.stackslots[slot].offset, layout.stackslots[slot].key) = (u32::MAX, data.key);
    }
    slots.iter().for_each(|&(slot, offset)| layout.stackslots[slot].offset = offset);
    buffer.set_frame_layout(layout);
    buffer
}

fn value_labels(compiled: &CompiledFunction) -> ValueLabelsRanges {
    let mut ranges = ValueLabelsRanges::default();
    for &LabelRange { label, range: Range { start, end }, place } in &compiled.value_labels {
        let loc = match place {
            Place::Frame(offset) => LabelValueLoc::CFAOffset(offset.into()),
            Place::Register(number) => {
                // DWARF's numbers for the s and the d registers start at multiples of 64.
                let class = if number < 64 { RegClass::Int } else { RegClass::Float };
                LabelValueLoc::Reg(PReg::new(usize::from(number % 64), class).into())
            }
        };
        ranges.entry(label).or_default().push(ValueLocRange { loc, start, end });
    }
    ranges
}

struct OneEntry(Vec<u8>);

impl CacheKvStore for OneEntry {
    fn get(&self, _key: &[u8]) -> Option<Cow<'_, [u8]>> {
        Some(Cow::Borrowed(&self.0))
    }

    fn insert(&mut self, _key: &[u8], _entry: Vec<u8>) {}
}
