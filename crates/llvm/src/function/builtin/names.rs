//! LLVM's intrinsic functions, called builtins here to tell them from the back end's intrinsics.

use super::processor;
use crate::ast::{FloatOp, IntegerOp};
use cranelift_codegen::ir::Opcode;
use cranelift_mcu::ext::Intrinsic;

#[derive(Clone, Copy)]
pub enum Builtin {
    /// A hint that has no code.
    Nothing,
    Lifetime {
        starts: bool,
    },
    /// A hint that gives its first argument back.
    Identity,
    /// A question that the optimiser left open, with its cautious answer.
    Answer(i32),
    ObjectSize,
    Trap,
    DebugTrap,
    ClearCache,
    /// With the intrinsic that does it, given an alignment, and that for a volatile one.
    Copy([fn(u8) -> Intrinsic; 2]),
    Fill([fn(u8) -> Intrinsic; 2]),
    VaStart,
    VaCopy,
    ThreadPointer,
    StackSave,
    StackRestore,
    FrameAddress,
    ReturnAddress,
    PointerMask,
    Processor(processor::Operation),
    Integer(Integer),
    Float(Float),
    /// Combines the lanes of a vector.
    Reduce(Reduction),
}

#[derive(Clone, Copy)]
pub enum Integer {
    Abs,
    Extreme(Opcode),
    LeadingZeros,
    TrailingZeros,
    Population,
    Reverse(Opcode),
    Funnel { left: bool },
    Overflow { op: IntegerOp, signed: bool },
    Saturate { op: IntegerOp, signed: bool },
    ThreeWay { signed: bool },
}

#[derive(Clone, Copy)]
pub enum Float {
    /// An operation on the sign bit alone.
    Sign(Opcode),
    /// A CLIF instruction, and how many operands it has.
    Instruction(Opcode, usize),
    MultiplyAdd,
    /// The lesser or the greater operand, but never a NaN if there is a number.
    Number {
        least: bool,
    },
    Canonicalize,
    IsClass,
    ToIntegerSaturating {
        signed: bool,
    },
    IntegerPower,
    /// A function of the C library.
    Library(&'static str),
    /// A function of the C library that gives some results through pointers: all from this one on.
    LibraryWithOutputs(&'static str, usize),
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Integer(IntegerOp),
    Extreme(Opcode),
    /// In order, from a start value.
    Float(FloatOp),
}

const MATH: [&str; 24] = [
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "exp2", "ldexp", "llrint",
    "llround", "log", "log10", "log2", "lrint", "lround", "pow", "round", "sin", "sinh", "tan",
    "tanh", "cbrt",
];

impl Builtin {
    /// Looks up what follows `llvm.`, which may end in any number of type names.
    pub fn named(name: &str) -> Option<Self> {
        let ends = name.rmatch_indices('.').map(|(end, _)| end);
        std::iter::once(name.len()).chain(ends).find_map(|end| Self::exactly(&name[..end]))
    }

    fn exactly(name: &str) -> Option<Self> {
        let signed = name.starts_with('s');
        let arithmetic = |name: &str| match name.strip_prefix(['s', 'u'])? {
            "add" => Some(IntegerOp::Add),
            "sub" => Some(IntegerOp::Sub),
            "mul" => Some(IntegerOp::Mul),
            "shl" => Some(IntegerOp::Shl),
            _ => None,
        };
        Some(match name {
            "assume"
            | "dbg"
            | "donothing"
            | "experimental.noalias.scope.decl"
            | "fake.use"
            | "invariant.end"
            | "prefetch"
            | "pseudoprobe"
            | "sideeffect"
            | "va_end"
            | "var.annotation" => Self::Nothing,
            "clear_cache" => Self::ClearCache,
            "lifetime.start" | "lifetime.end" => Self::Lifetime { starts: name.ends_with("start") },
            "annotation"
            | "arithmetic.fence"
            | "expect"
            | "launder.invariant.group"
            | "ptr.annotation"
            | "threadlocal.address"
            | "strip.invariant.group" => Self::Identity,
            "is.constant" | "invariant.start" => Self::Answer(0),
            "allow.runtime.check" | "allow.ubsan.check" => Self::Answer(1),
            "objectsize" => Self::ObjectSize,
            "trap" | "ubsantrap" => Self::Trap,
            "debugtrap" => Self::DebugTrap,
            "memcpy" => Self::Copy([Intrinsic::Memcpy, Intrinsic::VolatileMemcpy]),
            "memcpy.inline" => Self::Copy([Intrinsic::InlineMemcpy, Intrinsic::VolatileMemcpy]),
            "memmove" => Self::Copy([Intrinsic::Memmove, Intrinsic::VolatileMemmove]),
            "memset" => Self::Fill([Intrinsic::Memset, Intrinsic::VolatileMemset]),
            "memset.inline" => Self::Fill([Intrinsic::InlineMemset, Intrinsic::VolatileMemset]),
            "va_start" => Self::VaStart,
            "va_copy" => Self::VaCopy,
            "thread.pointer" => Self::ThreadPointer,
            "stacksave" => Self::StackSave,
            "stackrestore" => Self::StackRestore,
            "frameaddress" => Self::FrameAddress,
            "returnaddress" => Self::ReturnAddress,
            "ptrmask" => Self::PointerMask,

            "abs" => Self::Integer(Integer::Abs),
            "smin" | "smax" | "umin" | "umax" => {
                Self::Integer(Integer::Extreme(name.parse().ok()?))
            }
            "ctlz" => Self::Integer(Integer::LeadingZeros),
            "cttz" => Self::Integer(Integer::TrailingZeros),
            "ctpop" => Self::Integer(Integer::Population),
            "bswap" => Self::Integer(Integer::Reverse(Opcode::Bswap)),
            "bitreverse" => Self::Integer(Integer::Reverse(Opcode::Bitrev)),
            "fshl" | "fshr" => Self::Integer(Integer::Funnel { left: name == "fshl" }),
            "scmp" | "ucmp" => Self::Integer(Integer::ThreeWay { signed }),
            _ if let Some(op) = name.strip_suffix(".with.overflow").and_then(arithmetic) => {
                Self::Integer(Integer::Overflow { op, signed })
            }
            _ if let Some(op) = name.strip_suffix(".sat").and_then(arithmetic) => {
                Self::Integer(Integer::Saturate { op, signed })
            }

            "fabs" => Self::Float(Float::Sign(Opcode::Fabs)),
            "copysign" => Self::Float(Float::Sign(Opcode::Fcopysign)),
            "sqrt" | "floor" | "ceil" | "trunc" => {
                Self::Float(Float::Instruction(name.parse().ok()?, 1))
            }
            "roundeven" | "rint" | "nearbyint" => {
                Self::Float(Float::Instruction(Opcode::Nearest, 1))
            }
            "minimum" => Self::Float(Float::Instruction(Opcode::Fmin, 2)),
            "maximum" => Self::Float(Float::Instruction(Opcode::Fmax, 2)),
            "fma" => Self::Float(Float::Instruction(Opcode::Fma, 3)),
            "fmuladd" => Self::Float(Float::MultiplyAdd),
            "minnum" | "maxnum" | "minimumnum" | "maximumnum" => {
                Self::Float(Float::Number { least: name.starts_with("min") })
            }
            "canonicalize" => Self::Float(Float::Canonicalize),
            "is.fpclass" => Self::Float(Float::IsClass),
            "fptosi.sat" | "fptoui.sat" => {
                Self::Float(Float::ToIntegerSaturating { signed: name == "fptosi.sat" })
            }
            "powi" => Self::Float(Float::IntegerPower),
            "frexp" => Self::Float(Float::LibraryWithOutputs("frexp", 1)),
            "modf" => Self::Float(Float::LibraryWithOutputs("modf", 1)),
            "sincos" => Self::Float(Float::LibraryWithOutputs("sincos", 0)),
            _ if let Some(name) = MATH.into_iter().find(|&each| each == name) => {
                Self::Float(Float::Library(name))
            }

            _ if let Some(operation) = processor::Operation::named(name) => {
                Self::Processor(operation)
            }
            _ => Self::Reduce(match name.strip_prefix("vector.reduce.")? {
                "add" => Reduction::Integer(IntegerOp::Add),
                "mul" => Reduction::Integer(IntegerOp::Mul),
                "and" => Reduction::Integer(IntegerOp::And),
                "or" => Reduction::Integer(IntegerOp::Or),
                "xor" => Reduction::Integer(IntegerOp::Xor),
                name @ ("smin" | "smax" | "umin" | "umax") => {
                    Reduction::Extreme(name.parse().ok()?)
                }
                "fadd" => Reduction::Float(FloatOp::Add),
                "fmul" => Reduction::Float(FloatOp::Mul),
                _ => return None,
            }),
        })
    }
}
