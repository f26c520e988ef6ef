//! Loads and stores, in as many pieces as their width and alignment need.

use super::Legalizer;
use super::operand::Operand;
use crate::Result;
use crate::abi::helpers::Routine;
use crate::ir::{self, Access, Area, Op, System, Value, Values, Width};
use crate::target::model::Goal;
use cranelift_codegen::ir::{self as clif, Endianness, MemFlags, TrapCode, Type};

/// An alignment that is enough for any access.
const ALIGNED: u32 = 8;

/// A place in memory, and how it is to be accessed.
#[derive(Clone, Copy)]
pub(super) struct Place {
    base: Value,
    offset: i32,
    /// What the address is certainly a multiple of.
    pub align: u32,
    pub volatile: bool,
    pub readonly: bool,
    trap: Option<TrapCode>,
}

impl Place {
    pub fn new(base: Value, align: u32) -> Self {
        Self { base, offset: 0, align, volatile: false, readonly: false, trap: None }
    }

    pub fn aligned(base: Value) -> Self {
        Self::new(base, ALIGNED)
    }

    pub fn volatile(base: Value) -> Self {
        Self::aligned(base).made_volatile()
    }

    /// The same place, whose accesses are neither dropped nor merged.
    pub fn made_volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    /// The same kind of place at another address.
    pub fn moved_to(self, base: Value, align: u32) -> Self {
        Self { base, offset: 0, align: self.align.min(align), ..self }
    }

    /// The place for an atomic access, which is always aligned.
    pub fn atomic(self) -> Self {
        Self { align: ALIGNED, volatile: true, readonly: false, ..self }
    }

    pub fn after(self, bytes: u32) -> Self {
        let align = 1 << (self.align | bytes).trailing_zeros();
        Self { offset: self.offset.wrapping_add_unsigned(bytes), align, ..self }
    }

    fn access(self, bytes: u32) -> Access {
        let width = Width::of_bytes(bytes);
        let Self { volatile, readonly, trap, .. } = self;
        Access { width, aligned: self.align >= bytes.min(4), volatile, readonly, trap }
    }
}

impl Legalizer<'_> {
    /// The place that a CLIF access names, and whether its bytes are in big-endian order.
    pub(super) fn place(
        &mut self,
        address: clif::Value,
        offset: i32,
        flags: MemFlags,
    ) -> Result<(Place, bool)> {
        let (base, flags) = (self.address(&self.get(address))?, self.clif.dfg.mem_flags[flags]);
        let align = if flags.aligned() { ALIGNED } else { self.known_alignment(base, offset) };
        // The stack is always there.
        let trap = flags.trap_code().filter(|_| !matches!(self.b.func[base].op, Op::Frame { .. }));
        let place =
            Place { base, offset, align, volatile: false, readonly: flags.readonly(), trap };
        Ok((place, flags.explicit_endianness() == Some(Endianness::Big)))
    }

    /// What `base + offset` is certainly a multiple of.
    pub(super) fn known_alignment(&self, base: Value, offset: i32) -> u32 {
        let low_bits = match self.b.func[base].op {
            Op::Frame { area, offset: start } => {
                let align = match area {
                    Area::Slot(slot) => self.b.func.frame.slots[slot].align,
                    _ => self.model.word_bytes(),
                };
                align | start.wrapping_add(offset) as u32
            }
            _ => !self.b.known_zeros(base) | offset as u32,
        };
        1 << (low_bits | ALIGNED).trailing_zeros()
    }

    pub(super) fn address_of(&mut self, place: Place) -> Value {
        match self.b.func[place.base].op {
            _ if place.offset == 0 => place.base,
            Op::Frame { area, offset } => {
                self.frame_address(area, offset.wrapping_add(place.offset))
            }
            _ => self.op_constant(Op::Add, place.base, place.offset as u32),
        }
    }

    /// The word-level type of a float or a vector that one access to `place` can move.
    fn in_one_access(&self, ty: Type, place: Place) -> Option<ir::Type> {
        let float = self.hardware_float(ty).filter(|_| place.align >= 4);
        float.or(self.is_simd(ty).then_some(ir::Type::Vector))
    }

    pub(super) fn load(&mut self, ty: Type, place: Place) -> Operand {
        if let Some(part) = self.in_one_access(ty, place) {
            return Operand::single(ty, self.load_as(part, place, ty.bytes()));
        }
        if self.goes_in_pairs(ty, place) {
            let load = |offset| {
                let address = self.address_of(place.after(offset));
                self.b.tuple(Op::System { op: System::LoadPair }, &[ir::Type::Word; 2], &[address])
            };
            let words: Values = (0..ty.bytes()).step_by(8).flat_map(load).collect();
            return self.operand(ty, &words);
        }
        let words = self.load_words(place, ty.bytes());
        self.operand(ty, &words)
    }

    pub(super) fn store(&mut self, place: Place, x: &Operand) {
        if self.in_one_access(x.ty, place).is_some() {
            return self.store_piece(place, x.parts[0], x.ty.bytes());
        }
        let words = self.words(x);
        if !self.goes_in_pairs(x.ty, place) {
            return self.store_words(place, &words, x.ty.bytes());
        }
        for (pair, offset) in words.chunks(2).zip((0..).step_by(8)) {
            let address = self.address_of(place.after(offset));
            self.system_effect(System::StorePair, &[address, pair[0], pair[1]]);
        }
    }

    /// Whether this is a volatile access that must move two words at once, as other compilers' do.
    fn goes_in_pairs(&self, ty: Type, place: Place) -> bool {
        let is_aligned = self.model.pair_align.is_some_and(|align| place.align >= align);
        place.volatile && place.trap.is_none() && ty.bytes() >= 8 && is_aligned
    }

    /// The alignment that decides how wide the accesses to a place are.
    pub(super) fn usable_align(&self, place: Place) -> u32 {
        let is_whole = place.volatile && self.model.unaligned_volatile;
        if is_whole { self.model.word_bytes() } else { place.align }
    }

    /// The offset and size of each access that it takes to cover `bytes` bytes.
    pub(super) fn pieces(
        &self,
        align: u32,
        bytes: u32,
    ) -> impl Iterator<Item = (u32, u32)> + Clone + use<> {
        let word = self.model.word_bytes();
        let widest = if self.model.unaligned { word } else { word.min(align) };
        let piece = move |offset: u32| {
            (offset < bytes).then(|| (offset, widest.min(1 << (bytes - offset).ilog2())))
        };
        std::iter::successors(piece(0), move |&(offset, size)| piece(offset + size))
    }

    /// Reads `bytes` bytes. Any that are left over in the last word are zero.
    pub(super) fn load_words(&mut self, place: Place, bytes: u32) -> Values {
        let mut words = Values::new();
        if let Some(places) = self.words_for_helper(Routine::UnalignedLoad, place, bytes) {
            for place in places {
                let address = self.address_of(place);
                words.push(
                    self.helper(Routine::UnalignedLoad, &[self.word_operand(address)]).parts[0],
                );
            }
            return words;
        }
        for (offset, size) in self.pieces(self.usable_align(place), bytes) {
            let piece = self.load_piece(place.after(offset), size);
            match (offset % self.model.word_bytes(), words.last_mut()) {
                (within @ 1.., Some(word)) => {
                    let piece = self.op_constant(Op::Shl, piece, 8 * within);
                    *word = self.op(Op::Or, *word, piece);
                }
                _ => words.push(piece),
            }
        }
        words
    }

    pub(super) fn store_words(&mut self, place: Place, words: &[Value], bytes: u32) {
        if let Some(places) = self.words_for_helper(Routine::UnalignedStore, place, bytes) {
            for (place, &word) in places.zip(words) {
                let args = [word, self.address_of(place)].map(|word| self.word_operand(word));
                self.helper(Routine::UnalignedStore, &args);
            }
            return;
        }
        let word_bytes = self.model.word_bytes();
        for (offset, size) in self.pieces(self.usable_align(place), bytes) {
            let mut piece = words[(offset / word_bytes) as usize];
            if offset % word_bytes != 0 {
                piece = self.op_constant(Op::Lshr, piece, 8 * (offset % word_bytes));
            }
            self.store_piece(place.after(offset), piece, size);
        }
    }

    /// The place of each word, if a call for each is shorter than an access for each byte. A fault
    /// in a helper could not be traced to its trap code.
    fn words_for_helper(
        &self,
        routine: Routine,
        place: Place,
        bytes: u32,
    ) -> Option<impl Iterator<Item = Place> + use<>> {
        let (model, word) = (self.model, self.model.word_bytes());
        let by_bytes = !model.unaligned && place.align == 1 && bytes.is_multiple_of(word);
        let is_plain = place.trap.is_none() && !place.volatile;
        let pays = by_bytes && model.goal == Goal::Size && !self.extensions.helper_abi;
        (is_plain && pays && self.may_call(routine))
            .then(|| (0..bytes / word).map(move |index| place.after(index * word)))
    }

    fn load_as(&mut self, ty: ir::Type, place: Place, size: u32) -> Value {
        let address = self.address_of(place);
        self.b.value(Op::Load { access: place.access(size), signed: false }, ty, &[address])
    }

    pub(super) fn load_piece(&mut self, place: Place, size: u32) -> Value {
        self.load_as(ir::Type::Word, place, size)
    }

    pub(super) fn store_piece(&mut self, place: Place, word: Value, size: u32) {
        let address = self.address_of(place);
        self.b.effect(Op::Store { access: place.access(size) }, &[address, word]);
    }

    /// Converts between the target's byte order and big-endian, lane by lane, if `big`.
    pub(super) fn swap_bytes_if(&mut self, x: Operand, big: bool) -> Operand {
        if !big {
            return x;
        }
        if self.is_simd(x.ty) {
            return self.swap_lane_bytes(x);
        }
        self.map_lanes(x.ty, &[x], |this, lane| {
            let words = this.reverse_bytes(&lane[0]);
            this.operand(lane[0].ty, &words)
        })
    }
}
