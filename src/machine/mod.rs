//! Machine code as a list of instructions, for any instruction set.

mod reg;

pub use reg::{Class, PhysReg, Reg, RegSet};
