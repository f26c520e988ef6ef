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
    pub const POINTER: Self = Self(0);
    pub const I32: Self = Self(1);
    pub const I8: Self = Self(2);
    pub const I1: Self = Self(3);
    pub const VOID: Self = Self(4);
    pub const METADATA: Self = Self(5);

    /// The type that a word stands for, unless it is an integer of an unusual width.
    pub fn common(word: &str) -> Option<Self> {
        COMMON.iter().position(|row| row.0 == word).map(Self::new)
    }
}

/// The first types of every file, which start with those of [`TypeId`]'s constants.
static COMMON: [(&str, Type); 12] = [
    ("ptr", Type::Pointer),
    ("i32", Type::Integer(32)),
    ("i8", Type::Integer(8)),
    ("i1", Type::Integer(1)),
    ("void", Type::Void),
    ("metadata", Type::Metadata),
    ("i16", Type::Integer(16)),
    ("i64", Type::Integer(64)),
    ("half", Type::Float(16)),
    ("float", Type::Float(32)),
    ("double", Type::Float(64)),
    ("fp128", Type::Float(128)),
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
        let all: PrimaryMap<_, _> = COMMON.iter().map(|row| row.1.clone()).collect();
        let interned = all.iter().map(|(id, ty)| (ty.clone(), id)).collect();
        Self { all, interned, named: FxHashMap::default() }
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
        let (wanted, found) = (self.display(expected), self.display(actual));
        ensure!(actual == expected, "expected type `{wanted}`, found `{found}`");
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
            Type::Integer(bits) => write!(f, "i{bits}"),
            &Type::Array(count, member) => write!(f, "[{count} x {}]", self.display(member)),
            &Type::Vector(count, lane) => write!(f, "<{count} x {}>", self.display(lane)),
            Type::Struct { fields, packed: false } => write!(f, "{{ {} }}", list(fields)),
            Type::Struct { fields, packed: true } => write!(f, "<{{ {} }}>", list(fields)),
            Type::Function { result, params, .. } => {
                write!(f, "{} ({})", self.display(*result), list(params))
            }
            _ => f.write_str(COMMON.get(id.index()).map_or("opaque", |row| row.0)),
        }
    }
}

impl Index<TypeId> for Types<'_> {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.all[id]
    }
}
