//! What a component imports and exports, as its validator typed it.

use super::refuse;
use crate::Result;
use rustc_hash::FxHashMap;
use wasmparser::PrimitiveValType;
use wasmparser::component_types::{
    ComponentAnyTypeId, ComponentDefinedType, ComponentDefinedTypeId, ComponentEntityType,
    ComponentFuncTypeId, ComponentValType, ResourceId,
};
use wasmparser::types::TypesRef;

/// The interfaces of a component, with their types and functions.
#[derive(Clone, Debug, Default)]
pub(super) struct World {
    pub interfaces: Vec<Scope>,
    pub definitions: Vec<Definition>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    Import,
    Export,
}

/// An imported or exported interface.
#[derive(Clone, Debug)]
pub(super) struct Scope {
    pub name: String,
    pub direction: Direction,
}

#[derive(Clone, Debug)]
pub(super) enum Type {
    Primitive(PrimitiveValType),
    List(Box<Type>),
    Option(Box<Type>),
    Result([Option<Box<Type>>; 2]),
    Tuple(Vec<Type>),
    /// One of [`World::definitions`]. That of a resource stands for an owning handle.
    Defined(usize),
    Borrow(usize),
}

/// A type that has a name.
#[derive(Clone, Debug)]
pub(super) struct Definition {
    /// The interface, unless the world itself holds it.
    pub interface: Option<usize>,
    pub name: String,
    pub kind: Kind,
    /// Whether its values hold strings or lists.
    pub holds: Holds,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Record(Vec<(String, Type)>),
    /// An enum too.
    Variant(Vec<(String, Option<Type>)>),
    Flags(Vec<String>),
    Alias(Type),
    /// The host implements a resource that is imported, and the guest one that is exported.
    Resource(Direction),
}

/// What the values of a type point to. Each kind may hold those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holds {
    #[default]
    Nothing,
    Lists,
    Strings,
}

#[derive(Clone, Debug)]
pub(super) struct Function {
    pub direction: Direction,
    pub interface: Option<usize>,
    pub name: String,
    pub params: Vec<(String, Type)>,
    pub result: Option<Type>,
}

impl World {
    pub fn holds<'a>(&self, types: impl IntoIterator<Item = &'a Type>) -> Holds {
        let holds = |ty: &Type| match ty {
            Type::Primitive(PrimitiveValType::String) => Holds::Strings,
            Type::Primitive(_) | Type::Borrow(_) => Holds::Nothing,
            Type::List(element) => self.holds_one(element).max(Holds::Lists),
            Type::Option(payload) => self.holds_one(payload),
            Type::Result(cases) => {
                cases.iter().flatten().map(|ty| self.holds_one(ty)).max().unwrap_or_default()
            }
            Type::Tuple(fields) => self.holds(&fields[..]),
            Type::Defined(index) => self.definitions[*index].holds,
        };
        types.into_iter().map(holds).max().unwrap_or_default()
    }

    fn holds_one(&self, ty: &Type) -> Holds {
        self.holds(std::slice::from_ref(ty))
    }
}

impl Function {
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.params.iter().map(|(_, ty)| ty).chain(&self.result)
    }
}

/// Adds a component's imports and exports to a world, one at a time.
pub(super) struct WorldBuilder<'t> {
    pub world: World,
    /// The definition of each resource that has been named.
    pub resources: FxHashMap<ResourceId, usize>,
    named: FxHashMap<ComponentDefinedTypeId, Type>,
    types: TypesRef<'t>,
    direction: Direction,
    interface: Option<usize>,
}

impl<'t> WorldBuilder<'t> {
    pub fn new(types: TypesRef<'t>) -> Self {
        let (world, resources, named) = Default::default();
        Self { world, resources, named, types, direction: Direction::Import, interface: None }
    }

    pub fn add(&mut self, direction: Direction, name: &str) -> Result<()> {
        let types = self.types;
        let item = match direction {
            Direction::Import => types.component_item_for_import(name),
            Direction::Export => types.component_item_for_export(name),
        };
        (self.direction, self.interface) = (direction, None);
        let ty = item.expect("the validator knows every name").ty;
        let ComponentEntityType::Instance(instance) = ty else { return self.item(name, ty) };
        self.interface = Some(self.world.interfaces.len());
        self.world.interfaces.push(Scope { name: name.into(), direction });
        types[instance].exports.iter().try_for_each(|(name, item)| self.item(name, item.ty))
    }

    fn item(&mut self, name: &str, ty: ComponentEntityType) -> Result<()> {
        use ComponentAnyTypeId::{Defined, Resource};
        use ComponentEntityType as Entity;
        let what = match ty {
            Entity::Func(ty) => return self.function(name, ty),
            Entity::Type { created: Resource(resource), .. } => {
                let known = self.resources.get(&resource.resource());
                let alias = known.map(|&index| Kind::Alias(Type::Defined(index)));
                let index = self.define(name, alias.unwrap_or(Kind::Resource(self.direction)));
                self.resources.entry(resource.resource()).or_insert(index);
                return Ok(());
            }
            Entity::Type { referenced: Defined(referenced), created: Defined(created) } => {
                let kind = self.kind(referenced)?;
                let same = if let Kind::Alias(ty) = &kind { Some(ty.clone()) } else { None };
                let index = self.define(name, kind);
                self.named.insert(created, same.unwrap_or(Type::Defined(index)));
                return Ok(());
            }
            Entity::Type { .. } => "the type of a function, instance or component",
            Entity::Instance(_) => "an instance within an instance",
            Entity::Module(_) => "a core module",
            Entity::Component(_) => "a component",
            Entity::Value(_) => "a value",
        };
        Err(refuse(format!("importing or exporting {what} ({name:?})")))
    }

    fn define(&mut self, name: &str, kind: Kind) -> usize {
        let holds = match &kind {
            Kind::Record(fields) => self.world.holds(fields.iter().map(|(_, ty)| ty)),
            Kind::Variant(cases) => self.world.holds(cases.iter().flat_map(|(_, ty)| ty)),
            Kind::Alias(ty) => self.world.holds([ty]),
            Kind::Flags(_) | Kind::Resource(_) => Holds::Nothing,
        };
        let definition = Definition { interface: self.interface, name: name.into(), kind, holds };
        self.world.definitions.push(definition);
        self.world.definitions.len() - 1
    }

    fn function(&mut self, name: &str, ty: ComponentFuncTypeId) -> Result<()> {
        let ty = &self.types.get(ty).expect("the type is the validator's");
        let params = (ty.params.iter())
            .map(|(name, ty)| Ok((name.to_string(), self.value(*ty)?)))
            .collect::<Result<_>>()?;
        let (result, direction) = (self.optional(ty.result)?, self.direction);
        let (interface, name) = (self.interface, name.into());
        self.world.functions.push(Function { direction, interface, name, params, result });
        Ok(())
    }

    fn optional(&mut self, ty: Option<ComponentValType>) -> Result<Option<Type>> {
        ty.map(|ty| self.value(ty)).transpose()
    }

    fn value(&mut self, ty: ComponentValType) -> Result<Type> {
        let id = match ty {
            ComponentValType::Primitive(primitive) => return Ok(Type::Primitive(primitive)),
            ComponentValType::Type(id) => id,
        };
        Ok(match self.kind(id)? {
            Kind::Alias(ty) => ty,
            // Only an interface that is made from loose exports can leave a type unnamed.
            kind => {
                let ty = Type::Defined(self.define("unnamed", kind));
                self.named.insert(id, ty.clone());
                ty
            }
        })
    }

    /// What a type is: an alias, unless it needs a name and has none yet.
    fn kind(&mut self, id: ComponentDefinedTypeId) -> Result<Kind> {
        use ComponentDefinedType as Defined;
        let types = self.types;
        let mut aliases = std::iter::successors(Some(id), |&id| types.peel_alias(id));
        if let Some(ty) = aliases.find_map(|id| self.named.get(&id)) {
            return Ok(Kind::Alias(ty.clone()));
        }
        Ok(Kind::Alias(match &types[id] {
            Defined::Record(record) => {
                let fields = record.fields.iter();
                let fields = fields.map(|(name, &ty)| Ok((name.to_string(), self.value(ty)?)));
                return fields.collect::<Result<_>>().map(Kind::Record);
            }
            Defined::Variant(variant) => {
                let cases = variant.cases.iter();
                let cases =
                    cases.map(|(name, case)| Ok((name.to_string(), self.optional(case.ty)?)));
                return cases.collect::<Result<_>>().map(Kind::Variant);
            }
            Defined::Enum(names) => {
                return Ok(Kind::Variant(names.iter().map(|it| (it.to_string(), None)).collect()));
            }
            Defined::Flags(names) => {
                return Ok(Kind::Flags(names.iter().map(ToString::to_string).collect()));
            }
            Defined::Primitive(primitive) => Type::Primitive(*primitive),
            Defined::List { element, .. } => Type::List(self.value(*element)?.into()),
            Defined::Option { ty, .. } => Type::Option(self.value(*ty)?.into()),
            Defined::Result { ok, err, .. } => Type::Result([
                self.optional(*ok)?.map(Box::new),
                self.optional(*err)?.map(Box::new),
            ]),
            Defined::Tuple(tuple) => {
                Type::Tuple(tuple.types.iter().map(|&ty| self.value(ty)).collect::<Result<_>>()?)
            }
            Defined::Own(resource) => Type::Defined(self.resource(resource.resource())?),
            Defined::Borrow(resource) => Type::Borrow(self.resource(resource.resource())?),
            Defined::Map { .. }
            | Defined::FixedLengthList { .. }
            | Defined::Future { .. }
            | Defined::Stream { .. } => unreachable!("these do not validate"),
        }))
    }

    fn resource(&self, id: ResourceId) -> Result<usize> {
        self.resources.get(&id).copied().ok_or_else(|| refuse("a handle to an unnamed resource"))
    }
}
