//! The MSP430 EABI, as TI and GCC have it and as clang has it.

use super::Abi;
use super::layout::{Assigner, Location, Locations, Member};
use cranelift_codegen::ir::{Type, types};

const FIRST_REGISTER: u8 = 12;
const REGISTERS: u32 = 4;
/// Where a helper takes a 64-bit first operand.
const HELPER_OPERAND: Location = Location::Words { first: 8, registers: 4, offset: 0 };

#[derive(Clone)]
pub struct Eabi {
    abi: Abi,
    free: u32,
    next_offset: u32,
    is_first: bool,
    /// A 32-bit value may take the last register and a word of the stack.
    may_split: bool,
    /// Every argument goes on the stack.
    stack_only: bool,
}

impl Eabi {
    pub fn new(abi: Abi, variadic: bool) -> Self {
        let stack_only = variadic && abi.clang;
        Self { abi, free: REGISTERS, next_offset: 0, is_first: true, may_split: true, stack_only }
    }

    fn take_registers(&mut self, count: u32, offset: u32) -> Location {
        let first = FIRST_REGISTER + (REGISTERS - self.free) as u8;
        self.free -= count;
        Location::Words { first, registers: count as u8, offset }
    }

    fn take_stack(&mut self, bytes: u32) -> u32 {
        let align = if bytes == 1 && self.abi.packs_bytes() { 1 } else { 2 };
        let offset = self.next_offset.next_multiple_of(align);
        self.next_offset = offset + bytes;
        offset
    }

    fn value(&mut self, ty: Type, last_named: bool) -> Location {
        let words = ty.bytes().div_ceil(2);
        if self.stack_only || last_named {
            Location::stack(self.take_stack(ty.bytes()))
        } else if self.abi.helper && self.is_first && words == 4 {
            HELPER_OPERAND
        } else if words <= self.free {
            self.take_registers(words, 0)
        } else if words == 2 && self.free == 1 && self.may_split {
            let offset = self.take_stack(2);
            self.take_registers(1, offset)
        } else {
            self.may_split = false;
            Location::stack(self.take_stack(ty.bytes()))
        }
    }
}

impl Assigner for Eabi {
    const WORD: Type = types::I16;
    const ALIGN: u32 = 2;

    fn argument(&mut self, members: &[Member], last_named: bool, places: &mut Locations) {
        for &member in members {
            places.push(match member {
                Member::Value(ty) => self.value(ty, last_named),
                Member::Struct { .. } if self.abi.structs_by_reference() => {
                    self.value(Self::WORD, last_named)
                }
                Member::Struct { size, .. } => Location::stack(self.take_stack(size)),
            });
            self.is_first = false;
        }
    }

    fn result(&mut self, ty: Type) -> Option<Location> {
        let words = ty.bytes().div_ceil(2);
        (words <= self.free).then(|| self.take_registers(words, 0))
    }

    fn unnamed(&self) -> Location {
        Location::stack(self.next_offset.next_multiple_of(2))
    }

    fn stack_bytes(&self) -> u32 {
        self.next_offset
    }
}
