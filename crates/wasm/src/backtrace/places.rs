//! Following the module's offsets through the compiler, to make its [`Table`].
//!
//! The back end keeps the source location of a call, and drops it when one call comes to stand for
//! several. So before it runs, the places are noted that each callee is called from.

use super::table::{self, Call, Callee, INLINED, Origin, Place, Role, Source, Table, UNKNOWN};
use crate::emit::trap_code;
use crate::parse;
use crate::program::{Body, ModuleEnv, Program, Routine};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{
    ExternalName, Function, Inst, InstructionData, Opcode, SourceLoc, TrapCode,
};
use cranelift_mcu::code::{CallSite, CompiledFunction, Symbol, UnwindStep};
use cranelift_mcu::program::Inlined;
use cranelift_mcu::target::Isa;
use cranelift_module::{FuncId, FuncOrDataId, Module as _};
use rustc_hash::FxHashMap;

/// What an instruction may go to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Destination {
    Function(FuncId),
    Trap(TrapCode),
    /// Every call counts here too, as the back end may make a direct one through a register.
    Any,
}

/// Where an access goes that is out of bounds, or whose memory is paged.
const ACCESS: Destination = Destination::Trap(TrapCode::HEAP_OUT_OF_BOUNDS);

fn destination(id: FuncId, routine: Routine) -> Destination {
    if matches!(routine, Routine::Paged(_)) { ACCESS } else { Destination::Function(id) }
}

#[derive(Default)]
pub(crate) struct Places {
    pub(super) inlined: Vec<(u32, Place)>,
    known: FxHashMap<(u32, Place), Place>,
    sources: FxHashMap<(FuncId, Destination), Vec<Place>>,
}

/// Each instruction's location.
pub(crate) fn locations(func: &Function) -> SecondaryMap<Inst, SourceLoc> {
    (0..func.dfg.num_insts() as u32).map(Inst::from_u32).map(|it| (it, func.srcloc(it))).collect()
}

impl Places {
    /// The place that a callee's has become by inlining at `call`.
    fn within(&mut self, place: SourceLoc, call: SourceLoc) -> SourceLoc {
        if place.is_default() || call.is_default() {
            return if place.is_default() { call } else { place };
        }
        let key = match place.bits().checked_sub(INLINED) {
            None => (place.bits(), call.bits()),
            Some(index) => {
                let (offset, inner) = self.inlined[index as usize];
                (offset, self.within(SourceLoc::new(inner), call).bits())
            }
        };
        SourceLoc::new(*self.known.entry(key).or_insert_with(|| {
            self.inlined.push(key);
            INLINED + self.inlined.len() as u32 - 1
        }))
    }

    /// Gives each copy its place. `before` has the [`locations`] that `bodies` had before inlining.
    pub fn follow_inlining(
        &mut self,
        bodies: &mut [Body],
        index: &FxHashMap<FuncId, usize>,
        mut before: Vec<SecondaryMap<Inst, SourceLoc>>,
        copies: &[Inlined],
    ) {
        for group in copies.chunk_by(|_, [copy, original]| copy != original) {
            let [[(caller, call), _], copies @ ..] = group else { continue };
            let Some([_, (callee, _)]) = copies.first() else { continue };
            let (caller, callee) = (index[caller], index[callee]);
            let call = before[caller][*call];
            for &[(_, copy), (_, original)] in copies {
                let place = self.within(before[callee][original], call);
                before[caller][copy] = place;
                bodies[caller].func.set_srcloc(copy, place);
            }
            let unproved = bodies[callee].unproved.clone();
            bodies[caller].unproved.extend(unproved.into_iter().map(|it| self.within(it, call)));
        }
    }

    /// Notes where a function calls and traps, as it goes to the back end.
    pub fn note(
        &mut self,
        env: &ModuleEnv,
        program: &Program,
        Body { id, func, unproved, .. }: &Body,
    ) {
        let mut add =
            |to, place: SourceLoc| self.sources.entry((*id, to)).or_default().push(place.bits());
        for inst in func.layout.blocks().flat_map(|block| func.layout.block_insts(block)) {
            let data = &func.dfg.insts[inst];
            let codes: &[_] = match data.opcode() {
                Opcode::Udiv | Opcode::Urem | Opcode::Srem => &[TrapCode::INTEGER_DIVISION_BY_ZERO],
                Opcode::Sdiv => &[TrapCode::INTEGER_DIVISION_BY_ZERO, TrapCode::INTEGER_OVERFLOW],
                Opcode::FcvtToSint | Opcode::FcvtToUint => {
                    &[TrapCode::BAD_CONVERSION_TO_INTEGER, TrapCode::INTEGER_OVERFLOW]
                }
                _ => &[],
            };
            for code in codes.iter().copied().chain(data.trap_code()) {
                add(Destination::Trap(code), func.srcloc(inst));
            }
            match *data {
                InstructionData::Call { func_ref, .. } => {
                    if let ExternalName::User(name) = func.dfg.ext_funcs[func_ref].name {
                        let callee = FuncId::from_u32(func.params.user_named_funcs()[name].index);
                        add(destination(callee, program.by_id[&callee]), func.srcloc(inst));
                        add(Destination::Any, func.srcloc(inst));
                    }
                }
                InstructionData::CallIndirect { .. } => add(Destination::Any, func.srcloc(inst)),
                _ => {}
            }
        }
        // One check may stand for several accesses.
        if !env.options.has_exact_traps() {
            unproved.iter().for_each(|&it| add(ACCESS, it));
            let translated = unproved.iter().filter(|_| env.layout.paging.is_some());
            translated.for_each(|&it| add(Destination::Any, it));
        }
    }

    /// Adds the table to the object, all of whose functions must be defined.
    pub fn write(mut self, env: &ModuleEnv, program: &mut Program, source: Source) {
        let object = &program.object;
        let routines = &program.by_id;
        let ids = object.declarations().get_functions().map(|(id, _)| id);
        let ids: Vec<_> = ids.filter(|&id| object.compiled(id).is_some()).collect();
        let (mut candidates, mut sets) = (Vec::new(), FxHashMap::default());
        let callee_of = |site: &CallSite| {
            Some(match final_callee(program, site)?.map(|id| (id, routines.get(&id).copied())) {
                Some((_, Some(Routine::Trap(trap)))) => {
                    (Callee::Trap(trap as u8), Destination::Trap(trap_code(trap)))
                }
                Some((id, Some(Routine::Import(_)))) => (Callee::Host, Destination::Function(id)),
                Some((id, routine)) => {
                    let index = ids.binary_search(&id).map(|index| Callee::Function(index as u32));
                    (
                        index.unwrap_or(Callee::Unknown),
                        routine.map_or(Destination::Any, |it| destination(id, it)),
                    )
                }
                None => (Callee::Unknown, Destination::Any),
            })
        };
        let mut call = |id: FuncId, code: &CompiledFunction, site: &CallSite| {
            let (return_offset, (callee, to)) = (site.return_offset?, callee_of(site)?);
            // On MSP430 an outlined sequence may hold several calls.
            let is_outlined = to == Destination::Any && callee != Callee::Unknown;
            let is_shared = is_outlined || to == ACCESS && !env.options.has_exact_traps();
            let origin = match location_at(code, site.offset).filter(|_| !is_shared) {
                Some(place) => Origin::Exact(place.bits()),
                None => Origin::OneOf(*sets.entry((id, to)).or_insert_with(|| {
                    let mut places = self.sources.remove(&(id, to)).unwrap_or(vec![UNKNOWN]);
                    places.sort_unstable();
                    places.dedup();
                    candidates.push(places);
                    candidates.len() as u32 - 1
                })),
            };
            let saved = saved_return_address(env, code, site.offset);
            Some(Call { return_offset, depth: site.depth, saved, callee, origin })
        };
        let functions = (ids.iter().filter_map(|&id| Some((id, object.compiled(id)?))))
            .map(|(id, code)| table::Function {
                role: routines.get(&id).map_or(Role::Glue, |&it| role(env, it)),
                calls: code.calls.iter().filter_map(|site| call(id, code, site)).collect(),
                jumps: code
                    .calls
                    .iter()
                    .filter(|site| site.return_offset.is_none())
                    .filter_map(|site| Some(callee_of(site)?.0))
                    .collect(),
            })
            .collect();
        let table = Table {
            name: &env.interface.name,
            word: env.target.pointer_type().bytes() as u8,
            calls_push: matches!(env.target.isa(), Isa::Msp430(_)),
            functions,
            inlined: self.inlined,
            candidates,
            source,
        };
        let addresses =
            ids.iter().enumerate().map(|(index, &id)| (Table::address_offset(index), id));
        program.object.add_debug_section(table::SECTION, table.write(), addresses.collect());
    }
}

/// The function that a call reaches, past any outlined sequence that only jumps on, or `Some(None)`
/// if it is indirect. No helper traps, so a call to one gives `None`.
fn final_callee(program: &Program, site: &CallSite) -> Option<Option<FuncId>> {
    let id = match &site.callee {
        None => return Some(None),
        Some(Symbol::User(name)) => FuncId::from_u32(name.index),
        Some(Symbol::Named(name))
            if let Some(FuncOrDataId::Func(id)) = program.object.get_name(name) =>
        {
            id
        }
        _ => return None,
    };
    if program.by_id.contains_key(&id) {
        return Some(Some(id));
    }
    match &program.object.compiled(id)?.calls[..] {
        [] => None,
        [only] if only.return_offset.is_none() => final_callee(program, only),
        _ => Some(Some(id)),
    }
}

fn role<'a>(env: &'a ModuleEnv, routine: Routine) -> Role<'a> {
    match routine {
        Routine::Function(index) => match env.module.functions[index as usize].origin {
            parse::Origin::Import(import) => {
                let import = &env.module.imports[import];
                Role::Import(import.module, import.name)
            }
            parse::Origin::Defined(_) => {
                env.module.body_offset(index).map_or(Role::Glue, Role::Body)
            }
        },
        Routine::HostTrap => Role::HostTrap,
        _ => Role::Glue,
    }
}

fn location_at(code: &CompiledFunction, offset: u32) -> Option<SourceLoc> {
    let ranges = &code.source_ranges;
    let found = ranges.get(ranges.partition_point(|it| it.range.end <= offset))?;
    found.range.contains(&offset).then_some(found.location)
}

/// How far below its first stack pointer a function has its return address, at a call.
fn saved_return_address(env: &ModuleEnv, code: &CompiledFunction, offset: u32) -> Option<u32> {
    const LR: u16 = 14;
    if matches!(env.target.isa(), Isa::Msp430(_)) {
        return Some(0);
    }
    let earlier = &code.unwind[..code.unwind.partition_point(|&(at, _)| at <= offset)];
    earlier.iter().rev().find_map(|&(_, step)| match step {
        UnwindStep::Saved { register: LR, offset } => Some(Some(offset.unsigned_abs())),
        UnwindStep::Restored { register: LR } => Some(None),
        _ => None,
    })?
}
