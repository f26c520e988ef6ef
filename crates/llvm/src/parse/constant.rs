//! Operands: names and constants.

use super::lexer::unescape;
use super::{Kind, Parser, locals, number};
use crate::ast::{Constant, Operand, Pair, Type, TypeId, Value};
use crate::error::{Diag, Result, ensure};
use crate::limits;

impl<'s> Parser<'s> {
    /// A type and a value.
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    /// A type, which must be `ty`, and a value.
    pub(super) fn operand_like(&mut self, ty: TypeId) -> Result<Operand> {
        let operand = self.operand()?;
        self.module.types.check(operand.ty, ty).map(|()| operand)
    }

    /// `i32 %a, i32 %b`
    pub(super) fn typed_pair(&mut self) -> Result<Pair> {
        let first = self.operand()?;
        self.text.expect(b',')?;
        Ok([first, self.operand_like(first.ty)?])
    }

    /// A comma, a type and a value.
    pub(super) fn next_operand(&mut self) -> Result<Operand> {
        self.text.expect(b',')?;
        self.operand()
    }

    pub(super) fn operand_of(&mut self, ty: TypeId) -> Result<Operand> {
        Ok(Operand { ty, value: self.value(ty)? })
    }

    pub(super) fn value(&mut self, ty: TypeId) -> Result<Value> {
        let token = self.text.token;
        let value = match token.kind {
            Kind::Local => match &mut self.locals {
                Some(locals) if self.depth == 0 => Value::Local(locals.mention(token)),
                _ => return Err(self.text.expected("a constant")),
            },
            Kind::Global if ty == TypeId::POINTER => {
                let id = self.global_named(token)?;
                self.module.globals[id].used |= !self.is_in_metadata;
                Value::Global(id)
            }
            Kind::Number => self.literal(ty)?,
            _ => match self.text.word() {
                "null" if ty == TypeId::POINTER => Value::Small(0),
                "false" if ty == TypeId::I1 => Value::Small(0),
                "true" if ty == TypeId::I1 => Value::Small(1),
                "zeroinitializer" => Value::Small(0),
                "undef" | "poison" => Value::Undefined,
                word if word.starts_with("u0x") => self.literal(ty)?,
                _ => {
                    return self
                        .nested(|parser| parser.compound(ty))
                        .map_err(|error| error.at(token.offset));
                }
            },
        };
        self.text.advance();
        Ok(value)
    }

    fn not_of_type(&self, ty: TypeId) -> Diag {
        self.text.expected(&format!("a value of type `{}`", self.module.types.display(ty)))
    }

    fn constant(&mut self, constant: Constant<'s>) -> Value {
        Value::Constant(self.module.constants.push(constant))
    }

    fn literal(&mut self, ty: TypeId) -> Result<Value> {
        let text = self.text.token.text;
        let limbs = match self.module.types[ty] {
            Type::Integer(_) if let Ok(small) = text.parse() => return Ok(Value::Small(small)),
            Type::Integer(bits @ ..=limits::INTEGER_BITS) => number::integer(text, bits),
            Type::Float(bits) => match number::float(text, bits) {
                Some(value) if bits <= 32 || value == 0 => return Ok(Value::Small(value as i32)),
                value => {
                    value.map(|value| [0, 32, 64, 96].map(|shift| (value >> shift) as u32).into())
                }
            },
            _ => None,
        };
        let limbs = limbs.ok_or_else(|| self.not_of_type(ty))?;
        Ok(self.constant(Constant::Bits(limbs)))
    }

    /// A constant that takes several tokens.
    fn compound(&mut self, ty: TypeId) -> Result<Value> {
        let constant = match (&self.module.types[ty], self.text.word()) {
            (&Type::Array(count, TypeId::I8), "c") => {
                self.text.advance();
                let bytes = unescape(self.text.take(Kind::String, "a string")?.text);
                let length = bytes.len() as u64;
                ensure!(length == count, "this string has {length} bytes, not {count}");
                Constant::Bytes(bytes)
            }
            (Type::Array(..), "") => self.members(ty, b'[', b']')?,
            (Type::Vector(..), "") => self.members(ty, b'<', b'>')?,
            (Type::Struct { packed: false, .. }, "") => self.members(ty, b'{', b'}')?,
            (Type::Struct { packed: true, .. }, "") => {
                self.text.expect(b'<')?;
                let members = self.members(ty, b'{', b'}')?;
                self.text.expect(b'>')?;
                members
            }
            (&Type::Vector(_, lane), "splat") => {
                self.text.advance();
                self.text.expect(b'(')?;
                let value = self.operand_like(lane)?;
                self.text.expect(b')')?;
                Constant::Splat(value)
            }
            (Type::Pointer, "blockaddress") => return self.block_address(),
            (Type::Pointer, "dso_local_equivalent" | "no_cfi") => {
                self.text.advance();
                return self.value(ty);
            }
            _ => {
                let (actual, operation) =
                    self.constant_expression()?.ok_or_else(|| self.not_of_type(ty))?;
                self.module.types.check(actual, ty)?;
                Constant::Expression(operation)
            }
        };
        Ok(self.constant(constant))
    }

    fn members(&mut self, ty: TypeId, open: u8, close: u8) -> Result<Constant<'s>> {
        if !self.text.eat(open) {
            return Err(self.not_of_type(ty));
        }
        let mut members = Vec::new();
        self.list(close, |parser| {
            let offset = parser.text.token.offset;
            let member = parser.operand()?;
            if let Some(expected) = parser.module.types.member(ty, members.len() as u64) {
                parser.module.types.check(member.ty, expected).map_err(|error| error.at(offset))?;
            }
            members.push(member);
            Ok(())
        })?;
        let types = &self.module.types;
        let is_complete = types.member_count(ty) == Some(members.len() as u64);
        ensure!(is_complete, "this is the wrong number of members for `{}`", types.display(ty));
        Ok(Constant::Members(members))
    }

    /// Only `indirectbr` can use a block's address, so any number but zero can stand for it.
    fn block_address(&mut self) -> Result<Value> {
        self.text.advance();
        self.text.expect(b'(')?;
        let function = self.text.take(Kind::Global, "a function")?;
        let function = self.global_named(function)?;
        self.text.expect(b',')?;
        let block = locals::name_of(self.text.take(Kind::Local, "a block")?);
        self.text.expect(b')')?;
        let next = self.module.block_addresses.len() as i32 + 1;
        ensure!(next <= i16::MAX.into(), "more than {} blocks have their address taken", i16::MAX);
        Ok(Value::Small(*self.module.block_addresses.entry((function, block)).or_insert(next)))
    }
}
