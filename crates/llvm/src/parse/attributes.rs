//! Calling conventions, and the attributes of parameters and functions.

use super::{Kind, Parser};
use crate::ast::{Attributes, CallingConvention, Param, ParamAttributes, Traits};
use crate::error::{Fault, Result};
use cranelift_codegen::ir::ArgumentExtension;
use cranelift_mcu::ext::Exception;

impl Parser<'_> {
    pub(super) fn calling_convention(&mut self) -> Result<CallingConvention> {
        let convention = match self.text.word() {
            "ccc" | "coldcc" => CallingConvention::C,
            "fastcc" => CallingConvention::Fast,
            "arm_aapcscc" => CallingConvention::ArmBase,
            "arm_aapcs_vfpcc" => CallingConvention::ArmVfp,
            "msp430_intrcc" => CallingConvention::Msp430Interrupt,
            word if word.ends_with("cc") || word.starts_with("cc") => {
                return Err(self.text.unsupported());
            }
            _ => return Ok(CallingConvention::C),
        };
        self.text.advance();
        Ok(convention)
    }

    /// A type and then its attributes.
    pub(super) fn param(&mut self) -> Result<Param> {
        Ok(Param { ty: self.ty()?, attributes: self.param_attributes()? })
    }

    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        loop {
            match self.text.word() {
                "" if self.text.token.kind == Kind::String => {
                    self.string_attribute(&mut Traits::default())?;
                    continue;
                }
                "align" => {
                    attributes.align = Some(self.alignment()?);
                    continue;
                }
                word @ ("byval" | "elementtype") => {
                    self.text.advance();
                    self.text.expect(b'(')?;
                    let field = if word == "byval" {
                        &mut attributes.by_value
                    } else {
                        &mut attributes.element
                    };
                    *field = Some(self.ty()?);
                    self.text.expect(b')')?;
                    continue;
                }
                "zeroext" => attributes.extension = ArgumentExtension::Uext,
                "signext" => attributes.extension = ArgumentExtension::Sext,
                "sret" => attributes.struct_return = true,
                "noundef"
                | "nonnull"
                | "captures"
                | "nocapture"
                | "readonly"
                | "writeonly"
                | "readnone"
                | "noalias"
                | "dereferenceable"
                | "dereferenceable_or_null"
                | "range"
                | "initializes"
                | "returned"
                | "immarg"
                | "writable"
                | "dead_on_unwind"
                | "dead_on_return"
                | "nofree"
                | "nofpclass"
                | "allocalign"
                | "allocptr"
                | "inreg"
                | "noext"
                | "byref"
                | "alignstack" => {}
                "inalloca" | "preallocated" | "nest" | "swiftself" | "swiftasync"
                | "swifterror" | "addrspace" => {
                    return Err(self.text.unsupported());
                }
                _ => return Ok(attributes),
            }
            self.text.skip_keyword()?;
        }
    }

    /// `align 4` or `align(4)`
    pub(super) fn alignment(&mut self) -> Result<u32> {
        self.text.expect_word("align")?;
        let bracketed = self.text.eat(b'(');
        let offset = self.text.token.offset;
        let align: u32 = self.text.number()?;
        if !align.is_power_of_two() {
            return Err(Fault::new("an alignment must be a power of two").at(offset));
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
        let mut traits = Traits::default();
        while !self.text.eat(b'}') {
            if self.text.token.kind == Kind::String {
                self.string_attribute(&mut traits)?;
            } else if self.text.token.kind == Kind::Word {
                self.keyword_attribute(&mut traits)?;
            } else {
                return Err(self.text.expected("an attribute"));
            }
        }
        self.module.attribute_groups.insert(number, traits);
        Ok(())
    }

    /// The attributes after the parameters of a function or a call.
    pub(super) fn function_attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        loop {
            match self.text.token.kind {
                Kind::Hash if !self.text.token.text.starts_with("dbg") => {
                    attributes.groups.push(self.text.number_in(Kind::Hash)?);
                }
                Kind::String => self.string_attribute(&mut attributes.own)?,
                Kind::Word if is_function_attribute(self.text.token.text) => {
                    self.keyword_attribute(&mut attributes.own)?;
                }
                _ => return Ok(attributes),
            }
        }
    }

    fn keyword_attribute(&mut self, traits: &mut Traits) -> Result<()> {
        match self.text.word() {
            "cold" => traits.cold = true,
            "returns_twice" => traits.returns_twice = true,
            "optnone" => traits.unoptimized = true,
            "optsize" | "minsize" => traits.small = true,
            "naked" => traits.naked = true,
            "strictfp" => traits.strict_float = true,
            // To ignore these would take away a protection that the user asked for.
            "ssp" | "sspreq" | "sspstrong" | "safestack" | "shadowcallstack" => {
                return Err(self.text.unsupported());
            }
            _ => {}
        }
        self.text.skip_keyword()?;
        if self.text.eat(b'=') {
            self.text.number::<u64>()?;
        }
        Ok(())
    }

    /// `"key"` or `"key"="value"`
    fn string_attribute(&mut self, traits: &mut Traits) -> Result<()> {
        if self.text.token.text.starts_with("cmse_nonsecure") {
            return Err(self.text.unsupported());
        }
        let key = self.text.take(Kind::String, "an attribute")?.text;
        let value =
            if self.text.eat(b'=') { self.text.take(Kind::String, "a string")?.text } else { "" };
        if key == "interrupt" {
            traits.interrupt = true;
            traits.vector = value.parse().ok();
            // Clang and GCC have one name for both aborts, and return as from a prefetch abort.
            traits.exception = match value {
                "FIQ" => Some(Exception::Fiq),
                "SWI" => Some(Exception::Svc),
                "UNDEF" => Some(Exception::Undefined),
                "ABORT" => Some(Exception::PrefetchAbort),
                _ => None,
            };
        }
        Ok(())
    }
}

/// Outside a group, only its name tells an attribute from the start of the next instruction.
fn is_function_attribute(word: &str) -> bool {
    (word.starts_with("no") && word != "notail")
        || matches!(
            word,
            "alignstack"
                | "allockind"
                | "allocsize"
                | "alwaysinline"
                | "builtin"
                | "cold"
                | "convergent"
                | "hot"
                | "inlinehint"
                | "memory"
                | "minsize"
                | "mustprogress"
                | "naked"
                | "null_pointer_is_valid"
                | "optnone"
                | "optsize"
                | "readnone"
                | "readonly"
                | "returns_twice"
                | "speculatable"
                | "ssp"
                | "sspreq"
                | "sspstrong"
                | "strictfp"
                | "uwtable"
                | "willreturn"
        )
}
