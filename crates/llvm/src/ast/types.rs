//! Types, interned so that equal ones have equal numbers.

use crate::error::{Result, ensure};
use cranelift_codegen::entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Index;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId, "type");

impl TypeId {
    pub const VOID: Self = Self(0);
    pub const POINTER: Self = Self(1);
    pub const METADATA: Self = Self(2);
    pub const HALF: Self = Self(3);
    pub const FLOAT: Self = Self(4);
    pub const DOUBLE: Self = Self(5);
    pub const FP128: Self = Self(6);
    pub const I1: Self = Self(7);
    pub const I8: Self = Self(8);
    pub const I16: Self = Self(9);
    pub const I32: Self = Self(10);
    pub const I64: Self = Self(11);
}

/// The types of [`TypeId`]'s constants, in order.
const COMMON: [Type; 12] = [
    Type::Void,
    Type::Pointer,
    Type::Metadata,
    Type::Float(16),
    Type::Float(32),
    Type::Float(64),
    Type::Float(128),
    Type::Integer(1),
    Type::Integer(8),
    Type::Integer(16),
    Type::Integer(32),
    Type::Integer(64),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Metadata,
    Pointer,
    Integer(u32),
    Float(u32),
    Array(u64, TypeId),
    Vector(u32, TypeId),
    Struct {
        fields: Vec<TypeId>,
        packed: bool,
    },
    Function {
        result: TypeId,
        params: Vec<TypeId>,
        variadic: bool,
    },
    /// A named struct whose fields are not known.
    Opaque,
}

pub struct Types<'s> {
    all: PrimaryMap<TypeId, Type>,
    interned: FxHashMap<Type, TypeId>,
    named: FxHashMap<&'s str, TypeId>,
}

impl Default for Types<'_> {
    fn default() -> Self {
        let interned =
            COMMON.into_iter().enumerate().map(|(index, ty)| (ty, TypeId::new(index))).collect();
        Self { all: COMMON.into_iter().collect(), interned, named: FxHashMap::default() }
    }
}

impl<'s> Types<'s> {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self.interned.entry(ty).or_insert_with_key(|ty| self.all.push(ty.clone()))
    }

    /// The struct with this name, which is opaque until it is defined.
    pub fn named(&mut self, name: &'s str) -> TypeId {
        *self.named.entry(name).or_insert_with(|| self.all.push(Type::Opaque))
    }

    pub fn define(&mut self, named: TypeId, body: TypeId) {
        self.all[named] = self.all[body].clone();
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = TypeId> + use<> {
        self.all.keys()
    }

    /// A vector's lane type and lane count. Anything else is its own single lane.
    pub fn lanes(&self, ty: TypeId) -> (TypeId, u32) {
        match self[ty] {
            Type::Vector(count, lane) => (lane, count),
            _ => (ty, 1),
        }
    }

    /// How many members a struct, an array or a vector has.
    pub fn member_count(&self, ty: TypeId) -> Option<u64> {
        match &self[ty] {
            Type::Struct { fields, .. } => Some(fields.len() as u64),
            &Type::Array(count, _) => Some(count),
            &Type::Vector(count, _) => Some(count.into()),
            _ => None,
        }
    }

    /// The type of a member of a struct, an array or a vector.
    pub fn member(&self, ty: TypeId, index: u64) -> Option<TypeId> {
        match &self[ty] {
            _ if index >= self.member_count(ty)? => None,
            Type::Struct { fields, .. } => Some(fields[index as usize]),
            &Type::Array(_, member) | &Type::Vector(_, member) => Some(member),
            _ => None,
        }
    }

    pub fn check(&self, actual: TypeId, expected: TypeId) -> Result<()> {
        ensure!(
            actual == expected,
            "expected type `{}`, found `{}`",
            self.display(expected),
            self.display(actual)
        );
        Ok(())
    }

    /// The type as the IR spells it.
    pub fn display(&self, id: TypeId) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(f, id))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, id: TypeId) -> fmt::Result {
        if let Some((name, _)) = self.named.iter().find(|&(_, &named)| named == id) {
            return write!(f, "%{name}");
        }
        let list = |types: &[TypeId]| {
            types.iter().map(|&ty| self.display(ty).to_string()).collect::<Vec<_>>().join(", ")
        };
        match &self[id] {
            Type::Void => f.write_str("void"),
            Type::Metadata => f.write_str("metadata"),
            Type::Pointer => f.write_str("ptr"),
            Type::Opaque => f.write_str("opaque"),
            Type::Integer(bits) => write!(f, "i{bits}"),
            Type::Float(16) => f.write_str("half"),
            Type::Float(32) => f.write_str("float"),
            Type::Float(64) => f.write_str("double"),
            Type::Float(bits) => write!(f, "fp{bits}"),
            &Type::Array(count, member) => write!(f, "[{count} x {}]", self.display(member)),
            &Type::Vector(count, lane) => write!(f, "<{count} x {}>", self.display(lane)),
            Type::Struct { fields, packed: false } => write!(f, "{{ {} }}", list(fields)),
            Type::Struct { fields, packed: true } => write!(f, "<{{ {} }}>", list(fields)),
            Type::Function { result, params, .. } => {
                write!(f, "{} ({})", self.display(*result), list(params))
            }
        }
    }
}

impl Index<TypeId> for Types<'_> {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.all[id]
    }
}
