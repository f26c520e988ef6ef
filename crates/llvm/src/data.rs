//! The initial bytes of variables.

use crate::ast::{
    Cast, Constant, Global, GlobalId, IntegerOp, Linkage, Operand, Operation, SectionKind, Type,
    TypeId, Value, Variable, low_bits,
};
use crate::error::{Diag, Result, bail, ensure};
use crate::layout::Scalar;
use crate::limits::DATA_BYTES;
use crate::section_anchors::Anchored;
use crate::symbols::Unit;
use cranelift_mcu::McuModule;
use cranelift_module::{DataDescription, DataId, FuncOrDataId, Module};

const PART_OF_ADDRESS: &str = "part of an address cannot be a variable's initial value";
const UNLINKABLE: &str = "a linker cannot compute this constant expression";

/// A constant as the linker sees it: a number, plus perhaps a symbol's address.
#[derive(Clone, Copy)]
pub struct Relocatable {
    pub symbol: Option<GlobalId>,
    pub number: u128,
}

struct Image {
    bytes: Vec<u8>,
    description: DataDescription,
    pointer: Scalar,
}

impl Image {
    /// Sets `count` bits, from bit `offset` on, from the bytes that `byte` gives.
    fn write(&mut self, offset: u64, count: u32, byte: impl Fn(u32) -> u8) {
        for index in 0..count.div_ceil(8) {
            let bits = byte(index) & 0xff >> (index * 8 + 8).saturating_sub(count);
            let [low, high] = (u16::from(bits) << (offset % 8)).to_le_bytes();
            let position = (offset / 8) as usize + index as usize;
            self.bytes[position] |= low;
            if high != 0 {
                self.bytes[position + 1] |= high;
            }
        }
    }
}

impl<'a> Unit<'a> {
    pub fn define_data(
        &self,
        id: DataId,
        global: &Global<'_>,
        variable: &'a Variable<'a>,
        anchored: Option<Anchored>,
        module: &mut McuModule,
    ) -> Result<()> {
        self.ir.check_attributes(&variable.attributes)?;
        let size = self.layouts.object_size(variable.ty, 1)? as usize;
        let pointer = Scalar::of(module.target().pointer_type());
        let mut image = Image { bytes: Vec::new(), description: DataDescription::new(), pointer };
        let initializer = variable
            .initializer
            .filter(|value| !matches!(value.value, Value::Small(0) | Value::Undefined));
        if initializer.is_some() || variable.constant {
            ensure!(size <= DATA_BYTES, "more than {DATA_BYTES} bytes of initial data");
            image.bytes.resize(size, 0);
            initializer.map_or(Ok(()), |value| self.write(&mut image, 0, value))?;
        }
        let Image { bytes, mut description, .. } = image;
        let has_addresses = !description.data_relocs.is_empty();
        let kind = match variable.constant {
            true if has_addresses && module.target().flags().is_pic() => SectionKind::Relro,
            true => SectionKind::ReadOnly,
            false if has_addresses || bytes.iter().any(|&byte| byte != 0) => SectionKind::Data,
            false => SectionKind::Bss,
        };
        let properties = &global.properties;
        let align = properties.align.unwrap_or(self.layouts.of(variable.ty)?.align);
        if properties.linkage == Linkage::Common {
            ensure!(
                kind == SectionKind::Bss
                    && properties.section.is_none()
                    && properties.comdat.is_none(),
                "a `common` variable must be writable zeros, with no section and no comdat"
            );
            return Ok(module.define_common(id, size.max(1) as u32, align)?);
        }
        match kind {
            SectionKind::Bss => description.define_zeroinit(size),
            _ => description.define(bytes.into()),
        }
        description.set_align(align.into());
        let by_pragma = self.pragma_section(&variable.attributes, kind);
        let by_pragma =
            by_pragma.filter(|_| properties.thread_local.is_none() && properties.section.is_none());
        if by_pragma.is_some() && kind == SectionKind::Bss {
            module.set_nobits(id)?;
        }
        description.custom_section = properties.section.as_deref().or(by_pragma).map(str::to_owned);
        if let Some(Anchored { anchor, offset, align }) = anchored {
            let family = if kind == SectionKind::Bss { "bss" } else { "data" };
            description.custom_section =
                Some(format!(".{family}.{}", self.ir.globals[anchor].name));
            description.align = if offset == 0 { Some(align.into()) } else { description.align };
        }
        if variable.constant && global.properties.unnamed_address {
            module.allow_merging(id)?;
        }
        Ok(module.define_data(id, &description)?)
    }

    /// Writes a constant at an offset in bits.
    fn write(&self, image: &mut Image, offset: u64, operand: Operand) -> Result<()> {
        let mut member = |index, member| {
            self.write(image, offset + self.layouts.member_offset(operand.ty, index)?, member)
        };
        let constant = if let Value::Constant(id) = operand.value {
            Some(&self.ir.constants[id])
        } else {
            None
        };
        match (operand.value, constant, &self.ir.types[operand.ty]) {
            (Value::Small(0) | Value::Undefined, ..) => {}
            (Value::Small(small), _, &Type::Integer(bits)) => {
                image.write(offset, bits, |index| (small >> (index * 8).min(31)) as u8)
            }
            (_, Some(Constant::Bits(limbs)), &Type::Integer(bits)) => {
                image.write(offset, bits, |at| (limbs[at as usize / 4] >> (at % 4 * 8)) as u8)
            }
            (_, Some(Constant::Bytes(bytes)), _) => {
                image.bytes[(offset / 8) as usize..][..bytes.len()].copy_from_slice(bytes)
            }
            (_, Some(Constant::Members(members)), _) => {
                (0..).zip(members).try_for_each(|(at, &it)| member(at, it))?
            }
            (_, Some(&Constant::Splat(lane)), &Type::Vector(count, _)) => {
                (0..count.into()).try_for_each(|index| member(index, lane))?
            }
            _ => self.write_scalar(image, offset, operand)?,
        }
        Ok(())
    }

    fn write_scalar(&self, image: &mut Image, offset: u64, operand: Operand) -> Result<()> {
        let (Relocatable { symbol, number }, scalar) =
            (self.evaluate(operand)?, self.constant_scalar(operand)?);
        let Some(symbol) = symbol else {
            image.write(offset, scalar.bits, |index| (number >> (index * 8)) as u8);
            return Ok(());
        };
        ensure!(scalar.bits >= image.pointer.bits, "{PART_OF_ADDRESS}");
        ensure!(scalar.signed(number) == image.pointer.signed(number), "{UNLINKABLE}");
        // The list for functions has no addends, and this one takes both kinds.
        let target = image.description.import_global_value(match self.item(symbol)? {
            FuncOrDataId::Func(id) => id.into(),
            FuncOrDataId::Data(id) => id.into(),
        });
        let addend = image.pointer.signed(number) as i64;
        image.description.write_data_addr((offset / 8) as u32, target, addend);
        Ok(())
    }

    fn constant_scalar(&self, operand: Operand) -> Result<Scalar> {
        let ty = self.ir.types.display(operand.ty);
        self.layouts
            .scalar(operand.ty)
            .ok_or_else(|| Diag::new(format_args!("this constant of `{ty}` is not supported")))
    }

    /// The value of a scalar constant.
    pub fn evaluate(&self, operand: Operand) -> Result<Relocatable> {
        let number = |number| Relocatable { symbol: None, number };
        let value = match operand.value {
            Value::Small(small) => number(small as u128),
            Value::Undefined => number(0),
            Value::Global(id) => Relocatable { symbol: Some(id), number: 0 },
            Value::Constant(id) if let Constant::Bits(limbs) = &self.ir.constants[id] => {
                number(low_bits(limbs))
            }
            Value::Constant(id) if let Constant::Expression(operation) = &self.ir.constants[id] => {
                self.fold(operation, operand)?
            }
            Value::Constant(_) | Value::Local(_) => bail!("expected a scalar constant"),
        };
        Ok(Relocatable { number: value.number & self.constant_scalar(operand)?.mask(), ..value })
    }

    /// The value of a constant that holds no address.
    pub fn number(&self, operand: Operand) -> Option<u128> {
        if matches!(operand.value, Value::Local(_)) {
            return None;
        }
        self.evaluate(operand).ok().filter(|value| value.symbol.is_none()).map(|value| value.number)
    }

    fn fold(&self, operation: &Operation<'_>, result: Operand) -> Result<Relocatable> {
        use IntegerOp::{Add, Mul, Sub, Xor};
        match *operation {
            Operation::Cast(Cast::Bits | Cast::Resize { signed: false }, value) => {
                let (from, linked) = (self.constant_scalar(value)?, self.evaluate(value)?);
                if linked.symbol.is_none() || self.constant_scalar(result)?.bits <= from.bits {
                    return Ok(linked);
                }
                ensure!(Some(from) == self.layouts.scalar(TypeId::POINTER), "{PART_OF_ADDRESS}");
                // An address that lies before its symbol still does when it is wider.
                Ok(Relocatable { number: from.signed(linked.number) as u128, ..linked })
            }
            Operation::GetElementPtr(pointee, base, ref indices) => {
                let (base, offset) = (self.evaluate(base)?, self.address_offset(pointee, indices)?);
                ensure!(
                    offset.scaled.is_empty(),
                    "an index of a constant address must be a number"
                );
                let number = base.number.wrapping_add(offset.constant as u128);
                Ok(Relocatable { number, ..base })
            }
            Operation::Integer(op, [left, right]) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                let (symbol, apply): (_, fn(u128, u128) -> u128) =
                    match (op, left.symbol, right.symbol) {
                        (Add, symbol, None) | (Add, None, symbol) => (symbol, u128::wrapping_add),
                        (Sub, symbol, None) => (symbol, u128::wrapping_sub),
                        (Sub, one, other) if one == other => (None, u128::wrapping_sub),
                        (Mul, None, None) => (None, u128::wrapping_mul),
                        (Xor, None, None) => (None, std::ops::BitXor::bitxor),
                        _ => bail!("{UNLINKABLE}"),
                    };
                Ok(Relocatable { symbol, number: apply(left.number, right.number) })
            }
            _ => bail!("{UNLINKABLE}"),
        }
    }
}
