//! Copying and filling memory.

use super::Legalizer;
use super::memory::Place;
use crate::abi::helpers::Routine;
use crate::ir::{Op, Value, Values};
use smallvec::SmallVec;

/// The most accesses that stand in for a call, when bytes matter and when cycles do.
const INLINE_COPY: [usize; 2] = [3, 16];
const INLINE_FILL: [usize; 2] = [4, 16];

type Pieces = SmallVec<[(u32, u32); 16]>;

impl Legalizer<'_> {
    /// A place whose address is a multiple of `align`, or of more if that can be seen.
    pub(super) fn aligned_place(&self, address: Value, align: u32) -> Place {
        Place::new(address, align.max(self.known_alignment(address, 0)))
    }

    pub(super) fn copy(&mut self, to: Place, from: Place, length: Value, may_overlap: bool) {
        let align = to.align.min(from.align);
        let mut limit = INLINE_COPY[usize::from(self.wants_speed())];
        if may_overlap {
            limit = limit.min(self.machine.registers as usize / 2);
        }
        if let Some(pieces) = self.few_pieces(align, length, limit) {
            // Neighbouring loads and stores can be paired, unless a move takes two memory operands.
            let batch = if may_overlap {
                limit
            } else if self.machine.memory_operands {
                1
            } else {
                2
            };
            for pieces in pieces.chunks(batch) {
                let values: Values = pieces
                    .iter()
                    .map(|&(offset, size)| self.load_piece(from.after(offset), size))
                    .collect();
                for (&(offset, size), value) in pieces.iter().zip(values) {
                    self.store_piece(to.after(offset), value, size);
                }
            }
            return;
        }
        let routines = match may_overlap {
            true => [Routine::AlignedMove(promise(align)), Routine::Memmove],
            false => [Routine::AlignedCopy(promise(align)), Routine::Memcpy],
        };
        let args = [self.address_of(to), self.address_of(from), length];
        self.call_with_words(routines[usize::from(!self.has_helper(routines[0]))], &args);
    }

    /// Fills with the low byte of `value`.
    pub(super) fn fill(&mut self, to: Place, value: Value, length: Value) {
        if let Some(pieces) =
            self.few_pieces(to.align, length, INLINE_FILL[usize::from(self.wants_speed())])
        {
            let widest = pieces.first().map_or(1, |&(_, size)| size);
            let mut pattern = if widest > 1 { self.extend_word(value, 8, false) } else { value };
            for bits in [8, 16].into_iter().filter(|&bits| bits < 8 * widest) {
                let raised = self.op_constant(Op::Shl, pattern, bits);
                pattern = self.op(Op::Or, pattern, raised);
            }
            return pieces
                .into_iter()
                .for_each(|(offset, size)| self.store_piece(to.after(offset), pattern, size));
        }
        let (address, align) = (self.address_of(to), promise(to.align));
        if !self.has_helper(Routine::AlignedFill(align)) {
            self.call_with_words(Routine::Memset, &[address, value, length]);
        } else if self.is_zero(value) {
            self.call_with_words(Routine::AlignedClear(align), &[address, length]);
        } else {
            self.call_with_words(Routine::AlignedFill(align), &[address, length, value]);
        }
    }

    /// The accesses that cover a constant length, if there are no more than `limit`.
    fn few_pieces(&self, align: u32, length: Value, limit: usize) -> Option<Pieces> {
        let pieces: Pieces =
            self.pieces(align, self.b.func.as_word(length)?).take(limit + 1).collect();
        (pieces.len() <= limit).then_some(pieces)
    }

    fn call_with_words(&mut self, routine: Routine, words: &[Value]) {
        let args: super::operand::Operands =
            words.iter().map(|&word| self.word_operand(word)).collect();
        self.call_helper(routine, &args);
    }
}

/// The greatest alignment that there are helpers for and that `align` implies.
fn promise(align: u32) -> u8 {
    match align {
        8.. => 8,
        4.. => 4,
        _ => 1,
    }
}
