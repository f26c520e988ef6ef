//! Calling conventions, and the attributes of parameters, functions and variables.

use super::{Kind, Parser};
use crate::ast::{Attribute, Attributes, CallingConvention, Located, Param, ParamAttributes};
use crate::error::{Diag, Result};
use crate::vocabulary::{
    CONVENTIONS, Form, KEYWORD_ATTRIBUTES, PARAM_ATTRIBUTES, ParamAttribute, STRING_ATTRIBUTES,
    Treatment, is_off,
};
use cranelift_codegen::ir::ArgumentExtension;
use std::borrow::Cow;

impl<'s> Parser<'s> {
    pub(super) fn calling_convention(&mut self) -> Result<CallingConvention> {
        let word = self.text.word();
        match CONVENTIONS.get(word) {
            None => Ok(CallingConvention::C),
            Some(&Treatment::Honoured(convention)) => {
                self.text.advance();
                Ok(convention)
            }
            Some(_) => Err(self.text.error(CONVENTIONS.refusal(word))),
        }
    }

    /// A type and then its attributes.
    pub(super) fn param(&mut self) -> Result<Param> {
        Ok(Param { ty: self.ty()?, attributes: self.param_attributes()? })
    }

    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        loop {
            let token = self.text.token;
            match (token.kind, PARAM_ATTRIBUTES.get(self.text.word())) {
                (_, Some(&Treatment::Honoured(attribute))) => {
                    self.param_attribute(attribute, &mut attributes)?
                }
                (_, Some(Treatment::Harmless(_))) => self.text.skip_keyword()?,
                (Kind::String, _) | (_, Some(Treatment::Refused(_))) => {
                    return Err(self.text.error(PARAM_ATTRIBUTES.refusal(token.text)));
                }
                (Kind::Word, _) if token.text == "addrspace" => {
                    return Err(self.text.unsupported());
                }
                _ => return Ok(attributes),
            }
        }
    }

    fn param_attribute(&mut self, kind: ParamAttribute, all: &mut ParamAttributes) -> Result<()> {
        match kind {
            ParamAttribute::Align => return self.alignment().map(|bytes| all.align = Some(bytes)),
            ParamAttribute::AlignStack => {
                self.text.advance();
                return self.power_of_two().map(|bytes| all.stack_align = Some(bytes));
            }
            ParamAttribute::ByValue | ParamAttribute::ElementType => {
                self.text.advance();
                self.text.expect(b'(')?;
                let is_copy = matches!(kind, ParamAttribute::ByValue);
                *if is_copy { &mut all.by_value } else { &mut all.element } = Some(self.ty()?);
                return self.text.expect(b')');
            }
            ParamAttribute::SignExtend => all.extension = Some(ArgumentExtension::Sext),
            ParamAttribute::ZeroExtend => all.extension = Some(ArgumentExtension::Uext),
            ParamAttribute::StructReturn => all.struct_return = true,
        }
        self.text.skip_keyword()
    }

    /// `align 4` or `align(4)`
    pub(super) fn alignment(&mut self) -> Result<u32> {
        self.text.expect_word("align")?;
        self.power_of_two()
    }

    fn power_of_two(&mut self) -> Result<u32> {
        let bracketed = self.text.eat(b'(');
        let offset = self.text.token.offset;
        let align: u32 = self.text.number()?;
        if !align.is_power_of_two() {
            return Err(Diag::new("an alignment must be a power of two").at(offset));
        }
        if bracketed {
            self.text.expect(b')')?;
        }
        Ok(align)
    }

    /// `attributes #0 = { ... }`
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.text.advance();
        let number = self.text.number_in(Kind::Hash)?;
        self.text.expect(b'=')?;
        self.text.expect(b'{')?;
        let mut attributes = Vec::new();
        while !self.text.eat(b'}') {
            attributes.extend(self.attribute()?);
        }
        self.module.attribute_groups.entry(number).or_default().append(&mut attributes);
        Ok(())
    }

    /// The attributes that end a variable, or follow the parameters of a function or a call.
    pub(super) fn function_attributes(&mut self) -> Result<Attributes<'s>> {
        let mut attributes = Attributes::default();
        loop {
            match self.text.token.kind {
                Kind::Hash if !self.text.token.text.starts_with("dbg") => {
                    attributes.groups.push(self.text.number_in(Kind::Hash)?);
                }
                // Only its name tells an attribute from the start of the next instruction.
                Kind::Word if KEYWORD_ATTRIBUTES.get(self.text.word()).is_none() => break,
                Kind::Word | Kind::String => attributes.own.extend(self.attribute()?),
                _ => break,
            }
        }
        Ok(attributes)
    }

    /// `word`, `word(arguments)`, `word=1`, `"key"` or `"key"="value"`
    fn attribute(&mut self) -> Result<Option<Located<Attribute<'s>>>> {
        let key = self.text.token;
        let (table, value) = match key.kind {
            Kind::Word => (&KEYWORD_ATTRIBUTES, self.keyword_value()?),
            Kind::String => {
                self.text.advance();
                let value = if self.text.eat(b'=') { self.text.string()? } else { "".into() };
                (&STRING_ATTRIBUTES, value)
            }
            _ => return Err(self.text.expected("an attribute")),
        };
        let error = |message: String| Diag::new(message).at(key.offset);
        let attribute = match table.get(key.text).ok_or_else(|| error(table.refusal(key.text)))? {
            Treatment::Harmless(_) => None,
            Treatment::Refused(_) if is_off(&value) => None,
            Treatment::Refused(_) => Some(Attribute::Refused(table.refusal(key.text).into())),
            Treatment::Honoured(Form::Flag(attribute)) if matches!(&*value, "" | "true") => {
                Some(attribute.clone())
            }
            Treatment::Honoured(Form::Flag(_)) if value == "false" => None,
            Treatment::Honoured(Form::Value(read)) if let Some(attribute) = read(value.clone()) => {
                Some(attribute)
            }
            Treatment::Honoured(_) => {
                let (key, value) = (key.text, value.escape_debug());
                return Err(error(format!(
                    "the attribute `{key}` cannot have the value `{value}`"
                )));
            }
        };
        Ok(attribute.map(|value| Located { value, offset: key.offset }))
    }

    /// Reads a keyword, and gives the number that follows `alignstack`.
    fn keyword_value(&mut self) -> Result<Cow<'s, str>> {
        if !self.text.eat_word("alignstack") {
            self.text.skip_keyword()?;
            if self.text.eat(b'=') {
                self.text.number::<u64>()?;
            }
            return Ok("".into());
        }
        self.text.eat(b'=');
        Ok(self.power_of_two()?.to_string().into())
    }
}
