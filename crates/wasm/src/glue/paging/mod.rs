//! The routines of [paged memory](crate::paging).

mod access;
mod pool;
mod window;

pub(crate) use access::{claim, memory_copy};

use crate::abi::Region;
use crate::emit::Emitter;
use crate::layout::{Space, control, region};
use crate::paging::{Pool, pager};
use crate::program::{ModuleEnv, Routine};
use crate::types;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Signature, Value};
use cranelift_codegen::isa::CallConv;

/// Those that take a context may be called by the host, so they neither trap nor use the pinned
/// register. A number is the index of a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Paged {
    /// `(context, address) -> (pointer, length)`: as [`Pager::piece`](crate::abi::Pager::piece).
    Piece(u32),
    /// `(context, address, length, to)`: copies bytes out, from the lowest up.
    Gather(u32),
    /// `(context, address, length) -> pointer`: as `Reserve`, without regard to the window.
    Admit,
    /// `(context, address, length) -> pointer`: as [`Pager::reserve`](crate::abi::Pager::reserve).
    Reserve(u32),
    /// `(context)`: gives up the window.
    Dissolve,
    /// `(start, end)`: reverses words.
    Reverse,
    /// `(address, request) -> pointer`: checks bytes and finds them. See [`Self::request`]. If they
    /// are only read, they are at most a span.
    Locate(u32),
    /// `(address, request) -> pointer`: the same for a span, by way of the cache.
    Translate,
    /// `(address) -> pointer`: either, with one request, which saves its callers an instruction.
    Request { memory: u32, request: u8 },
    /// `()`: that, for a place outside the window. It preserves every register, so it
    /// takes and gives [`pager::PLACE`], and takes [`pager::LENGTH`].
    Outside { writes: bool },
    /// `()`: the same, when the cache is of no use.
    Uncached { writes: bool },
    /// `()`: stores what is in the first buffer, with the same arguments. It keeps the window.
    Put,
}

impl Paged {
    /// A span's length and whether it is written, as one short immediate.
    pub fn request(length: u32, writes: bool) -> u8 {
        (length << 1) as u8 | u8::from(writes)
    }

    pub fn signature(self, env: &ModuleEnv) -> Signature {
        let (mut convention, word) = (env.target.default_call_conv(), env.target.pointer_type());
        let (params, result): (&[_], _) = match self {
            Self::Piece(_) => (&[word, I32], Some(I64)),
            Self::Gather(_) => (&[word, I32, I32, word], None),
            Self::Admit | Self::Reserve(_) => (&[word, I32, I32], Some(word)),
            Self::Dissolve => (&[word], None),
            Self::Reverse => (&[word, word], None),
            Self::Locate(_) => (&[I32, I32], Some(word)),
            Self::Translate => (&[I32, word], Some(word)),
            Self::Request { .. } => (&[I32], Some(word)),
            Self::Outside { .. } | Self::Uncached { .. } | Self::Put => {
                convention = CallConv::PreserveAll;
                (&[], None)
            }
        };
        types::signature(convention, params.iter().copied(), result)
    }
}

pub(super) fn build(e: &mut Emitter, routine: Paged) {
    match routine {
        Paged::Piece(memory) if is_pooled(e, memory) => pool::piece(e),
        Paged::Reserve(memory) if is_pooled(e, memory) => window::reserve(e),
        Paged::Piece(memory) | Paged::Reserve(memory) => forward(e, routine, memory),
        Paged::Gather(memory) => pool::gather(e, memory),
        Paged::Admit => pool::admit(e),
        Paged::Dissolve => window::dissolve(e),
        Paged::Reverse => window::reverse(e),
        Paged::Locate(memory) => access::locate(e, memory),
        Paged::Request { memory, request } => access::request(e, memory, request),
        Paged::Translate => access::translate(e),
        Paged::Outside { writes } => access::outside(e, writes),
        Paged::Uncached { writes } => access::uncached(e, writes),
        Paged::Put => access::put(e),
    }
}

/// Fills in the first memory's region and pager, and opens its window.
pub(super) fn describe(e: &mut Emitter, memory: Space) {
    for (field, value) in [
        (control::MEMORY + region::SIZE, e.int(memory.min)),
        (control::MEMORY + region::CAPACITY, e.int(memory.max | Region::PAGED)),
        (pager::PIECE, e.address_of(Routine::Paged(Paged::Piece(0)))),
        (pager::RESERVE, e.address_of(Routine::Paged(reserver(e, 0)))),
        (pager::STATE_SIZE, e.int(pool(e).state_size)),
    ] {
        e.set(field, value);
    }
    if let Some(window) = memory.window {
        window::open(e, window);
    }
}

/// `Piece` or `Reserve` for a memory that is flat, or is imported and so may be either kind.
fn forward(e: &mut Emitter, routine: Paged, memory: u32) {
    let [context, address] = e.word_params();
    e.context = context;
    let (space, is_piece) =
        (e.env.layout.memories[memory as usize], routine == Paged::Piece(memory));
    if space.contents.is_none() {
        let is_paged = has_pager(e, space);
        let flat = e.begin_if(is_paged);
        let region = e.locate(space.region).0;
        let owner = e.offset(region, -control::MEMORY);
        let code = e.load(I32, owner, if is_piece { pager::PIECE } else { pager::RESERVE });
        let mut arguments = e.params.clone();
        arguments[0] = e.resize(owner, e.env.target.pointer_type());
        let signature = e.b.import_signature(routine.signature(e.env));
        let call = e.b.ins().call_indirect(signature, code, &arguments);
        let result = e.b.inst_results(call)[0];
        give(e, result);
        e.b.switch_to_block(flat);
    }
    let base = e.base(space);
    let pointer = e.b.ins().iadd(base, address);
    if is_piece {
        let size = e.size(space);
        let length = e.b.ins().isub(size, address);
        give_piece(e, pointer, length);
    } else {
        give(e, pointer);
    }
}

/// Whether an imported memory is paged.
pub(super) fn has_pager(e: &mut Emitter, space: Space) -> Value {
    let capacity = e.region_field(space, region::CAPACITY);
    e.b.ins().band_imm_u(capacity, i64::from(Region::PAGED))
}

fn is_pooled(e: &Emitter, memory: u32) -> bool {
    memory == 0 && e.env.layout.pool().is_some()
}

fn pool<'a>(e: &Emitter<'a>) -> &'a Pool {
    e.env.layout.pool().expect("only the first memory has these routines")
}

/// The routine that reserves bytes of a memory.
fn reserver(e: &Emitter, memory: u32) -> Paged {
    match e.env.layout.memories[memory as usize].window {
        None if is_pooled(e, memory) => Paged::Admit,
        _ => Paged::Reserve(memory),
    }
}

/// Calls a routine that has a result.
fn ask(e: &mut Emitter, routine: Paged, arguments: &[Value]) -> Value {
    let result = e.call(Routine::Paged(routine), arguments)[0];
    e.resize(result, I32)
}

/// The pointer and length of the piece at an address.
fn ask_piece(e: &mut Emitter, memory: u32, address: Value) -> (Value, Value) {
    let piece = e.call(Routine::Paged(Paged::Piece(memory)), &[e.context, address])[0];
    e.b.ins().isplit(piece)
}

fn give(e: &mut Emitter, result: Value) {
    let result = e.resize(result, e.b.func.signature.returns[0].value_type);
    e.b.ins().return_(&[result]);
}

fn give_piece(e: &mut Emitter, pointer: Value, length: Value) {
    let pointer = e.resize(pointer, e.env.target.pointer_type());
    let pointer = e.resize(pointer, I32);
    let piece = e.b.ins().iconcat(pointer, length);
    give(e, piece);
}

fn below(e: &mut Emitter, a: Value, b: Value) -> Value {
    e.b.ins().icmp(IntCC::UnsignedLessThan, a, b)
}

/// Emits `leave`, which must end its block, for when `condition` holds.
fn leave_if(e: &mut Emitter, condition: Value, leave: impl FnOnce(&mut Emitter)) {
    let otherwise = e.begin_if(condition);
    leave(e);
    e.b.switch_to_block(otherwise);
}

fn when(e: &mut Emitter, condition: Value, then: impl FnOnce(&mut Emitter)) {
    let after = e.begin_if(condition);
    then(e);
    e.b.ins().jump(after, &[]);
    e.b.switch_to_block(after);
}

/// A loop over `N` words, which `step` advances for as long as `test` holds. Gives their last values.
fn repeat<const N: usize>(
    e: &mut Emitter,
    first: [Value; N],
    test: impl FnOnce(&mut Emitter, [Value; N]) -> Value,
    step: impl FnOnce(&mut Emitter, [Value; N]) -> [Value; N],
) -> [Value; N] {
    let head = e.b.create_block();
    let values = first.map(|_| e.b.append_block_param(head, I32));
    e.b.ins().jump(head, &first.map(Into::into));
    e.b.switch_to_block(head);
    let goes_on = test(e, values);
    let done = e.begin_if(goes_on);
    let next = step(e, values);
    e.b.ins().jump(head, &next.map(Into::into));
    e.b.switch_to_block(done);
    values
}
