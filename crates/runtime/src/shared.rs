//! The routines that other routines call.

use crate::builder::Int;
use crate::float::{Format, Unpacked, compare};
use crate::{integer, multiply};
use cranelift_codegen::ir::types::{I16, I32, I64, I128};
use cranelift_codegen::ir::{AbiParam, Signature, Type};
use cranelift_codegen::isa::CallConv;
use cranelift_mcu::target::model::TargetModel;
use std::fmt;

/// A routine that has no standard name, at an integer type. Its text is its symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shared {
    /// [`Unpacked::round`].
    Round(Type),
    /// [`compare::order`].
    Order(Type),
    /// [`integer::divide`].
    Divide(Type),
    /// The whole unsigned product.
    Product(Type),
}

impl Shared {
    pub fn all(model: TargetModel) -> impl Iterator<Item = Self> {
        let from_word = move |widest: Type| {
            [I16, I32, I64, I128]
                .into_iter()
                .filter(move |ty| (model.word_bits..=widest.bits()).contains(&ty.bits()))
        };
        ([I16, I32, I64, I128].map(Self::Round).into_iter())
            .chain([I32, I64, I128].map(Self::Order))
            .chain(from_word(I128).map(Self::Divide))
            .chain(from_word(I64).map(Self::Product))
    }

    pub fn signature(self, model: TargetModel) -> Signature {
        let (params, returns) = match self {
            Self::Round(ty) => ([ty, Format { ty }.exponent_type(model.word_type())], vec![ty]),
            Self::Order(ty) => ([ty; 2], vec![model.word_type()]),
            Self::Divide(ty) => ([ty; 2], vec![ty; 2]),
            Self::Product(ty) => ([ty; 2], vec![multiply::doubled(ty)]),
        };
        let returns = returns.into_iter().map(AbiParam::new).collect();
        Signature {
            params: params.map(AbiParam::new).into(),
            returns,
            call_conv: CallConv::SystemV,
        }
    }

    pub fn body<'c>(self, a: Int<'c>, b: Int<'c>) -> Vec<Int<'c>> {
        match self {
            Self::Round(_) => vec![Unpacked { significand: a, exponent: b }.round_here()],
            Self::Order(_) => vec![compare::order_here(a, b)],
            Self::Divide(_) => integer::divide_here(a, b).into(),
            Self::Product(_) => vec![multiply::product_here(a, b)],
        }
    }
}

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, ty) = match self {
            Self::Round(ty) => ("round", ty),
            Self::Order(ty) => ("order", ty),
            Self::Divide(ty) => ("divide", ty),
            Self::Product(ty) => ("product", ty),
        };
        write!(f, "__clif_{name}{}", ty.bits())
    }
}
