//! Types.

use super::{Kind, Parser};
use crate::ast::{Type, TypeId};
use crate::error::{Result, ensure};

impl Parser<'_> {
    /// `%name = type { ... }`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let name = self.text.take(Kind::Local, "a name")?.text;
        let named = self.module.types.named(name);
        ensure!(self.module.types[named] == Type::Opaque, "`%{name}` is defined twice");
        self.text.expect(b'=')?;
        self.text.expect_word("type")?;
        if !self.text.eat_word("opaque") {
            let body = self.ty()?;
            ensure!(
                matches!(self.module.types[body], Type::Struct { .. }),
                "only a struct type can have a name"
            );
            self.module.types.define(named, body);
        }
        Ok(())
    }

    /// Any type but a function's.
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let ty = match self.text.token.kind {
            Kind::Word => self.simple_type()?,
            Kind::Local => self.module.types.named(self.text.token.text),
            _ => return self.nested(Self::composite_type),
        };
        self.text.advance();
        if self.text.is(b'*') {
            return Err(self
                .text
                .error("typed pointers are not supported; LLVM 15 and later write `ptr`"));
        }
        Ok(ty)
    }

    /// A type that may be a function's.
    pub(super) fn any_type(&mut self) -> Result<TypeId> {
        let result = self.ty()?;
        if !self.text.eat(b'(') {
            return Ok(result);
        }
        let (mut params, mut variadic) = (Vec::new(), false);
        self.list(b')', |parser| {
            variadic = parser.text.eat_word("...");
            if !variadic {
                params.push(parser.ty()?);
            }
            Ok(())
        })?;
        Ok(self.module.types.intern(Type::Function { result, params, variadic }))
    }

    fn simple_type(&mut self) -> Result<TypeId> {
        Ok(match self.text.token.text {
            word if let Some(ty) = TypeId::common(word) => ty,
            "bfloat" | "x86_fp80" | "ppc_fp128" | "token" | "target" => {
                return Err(self.text.unsupported());
            }
            word => match word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
                Some(bits @ 1..=0x80_0000) => self.module.types.intern(Type::Integer(bits)),
                _ => return Err(self.text.expected("a type")),
            },
        })
    }

    fn composite_type(&mut self) -> Result<TypeId> {
        let ty = if self.text.eat(b'[') {
            let (count, member) = self.repeated_type(b']')?;
            Type::Array(count, member)
        } else if self.text.eat(b'{') {
            self.struct_type(false)?
        } else if !self.text.eat(b'<') {
            return Err(self.text.expected("a type"));
        } else if self.text.eat(b'{') {
            let ty = self.struct_type(true)?;
            self.text.expect(b'>')?;
            ty
        } else {
            let (count, lane) = self.repeated_type(b'>')?;
            let scalar = matches!(
                self.module.types[lane],
                Type::Integer(..=128) | Type::Float(_) | Type::Pointer
            );
            ensure!(
                scalar && count > 0,
                "a vector must have lanes, each a scalar of at most 128 bits"
            );
            Type::Vector(count, lane)
        };
        Ok(self.module.types.intern(ty))
    }

    /// `4 x i32]`
    fn repeated_type<Count: std::str::FromStr>(&mut self, close: u8) -> Result<(Count, TypeId)> {
        let count = self.text.number()?;
        self.text.expect_word("x")?;
        let member = self.ty()?;
        self.text.expect(close)?;
        Ok((count, member))
    }

    fn struct_type(&mut self, packed: bool) -> Result<Type> {
        let mut fields = Vec::new();
        self.list(b'}', |parser| parser.ty().map(|field| fields.push(field)))?;
        Ok(Type::Struct { fields, packed })
    }
}
