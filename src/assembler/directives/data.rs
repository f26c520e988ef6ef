//! Data and alignment.

use super::{Outcome, take};
use crate::assembler::expression::Sum;
use crate::assembler::passes::Assembler;
use crate::assembler::source;
use crate::code::object::Content::Data;
use crate::target::Isa;
use gimli::leb128::write::Leb128;

const MOST_ALIGNMENT: u32 = 1 << 24;

impl Assembler<'_> {
    pub(super) fn data_directive(&mut self, name: &str, operands: &[&str]) -> Outcome {
        let word = if matches!(self.pass.isa, Isa::Arm(_)) { 4 } else { 2 };
        let mut each = |put: &dyn Fn(&mut Self, &str) -> Result<(), String>| {
            // After an error the rest still takes its room, for a later pass may not have it.
            operands.iter().map(|text| put(self, text)).fold(Ok(()), Result::and)
        };
        Some(match name {
            ".byte" | ".dc.b" => each(&|this, text| this.integer(text, 1)),
            ".short" | ".hword" | ".2byte" | ".dc.w" => each(&|this, text| this.integer(text, 2)),
            ".word" | ".dc.a" => each(&|this, text| this.integer(text, word)),
            ".long" | ".int" | ".4byte" | ".dc.l" => each(&|this, text| this.integer(text, 4)),
            ".quad" | ".8byte" => each(&|this, text| this.integer(text, 8)),
            ".float" | ".single" => {
                each(&|this, text| this.put(Data, &float::<f32>(text)?.to_le_bytes(), 1))
            }
            ".double" => each(&|this, text| this.put(Data, &float::<f64>(text)?.to_le_bytes(), 1)),
            ".uleb128" | ".sleb128" => each(&|this, text| {
                let value: i64 = this.constant(text)?;
                let is_signed = name == ".sleb128";
                let bytes =
                    if is_signed { Leb128::signed(value) } else { Leb128::unsigned(value as u64) };
                this.put(Data, bytes.bytes(), 1)
            }),
            ".ascii" => each(&|this, text| this.strings(text, &[])),
            ".asciz" | ".string" => each(&|this, text| this.strings(text, &[0])),
            ".space" | ".skip" | ".zero" => {
                take(operands, 1).and_then(|[count, fill]| self.fill(count, "1", fill))
            }
            ".fill" => {
                take(operands, 1).and_then(|[count, size, fill]| self.fill(count, size, fill))
            }
            ".org" => take(operands, 1).and_then(|[place, fill]| self.advance(place, fill)),
            ".incbin" => take(operands, 1).and_then(|[file, skip, count]| {
                let (bytes, skip) = (self.file(file)?, self.constant_or(skip, 0)?);
                let rest = bytes.get(skip..).ok_or("the file is too short")?;
                let count = self.constant_or(count, rest.len())?;
                self.put(Data, &rest[..count.min(rest.len())], 1)
            }),
            ".even" => self.align(2, &[], u32::MAX),
            ".align" | ".p2align" | ".balign" => self.alignment(name, operands, 1),
            ".p2alignw" | ".balignw" => self.alignment(name, operands, 2),
            ".p2alignl" | ".balignl" => self.alignment(name, operands, 4),
            _ => return None,
        })
    }

    pub(super) fn constant_or<T: TryFrom<i64>>(
        &mut self,
        text: &str,
        default: T,
    ) -> Result<T, String> {
        if text.is_empty() { Ok(default) } else { self.constant(text) }
    }

    fn integer(&mut self, text: &str, size: usize) -> Result<(), String> {
        // Each operand has a `.` of its own.
        self.pass.statements += 1;
        self.symbols.statement = (self.pass.statements, self.label());
        let sum = self.evaluate(text);
        self.put_value(sum.clone().unwrap_or_default(), size).and(sum.map(drop))
    }

    fn strings(&mut self, mut text: &str, end: &[u8]) -> Result<(), String> {
        loop {
            let (bytes, rest) = source::string(text)?;
            self.put(Data, &[&bytes, end].concat(), 1)?;
            if rest.is_empty() {
                return Ok(());
            }
            text = rest;
        }
    }

    fn fill(&mut self, count: &str, size: &str, value: &str) -> Result<(), String> {
        let (count, size) = (self.constant(count)?, self.constant_or(size, 1)?);
        let value = u64::from(self.constant_or(value, 0i64)? as u32).to_le_bytes();
        self.put(Data, value.get(..size).ok_or("the size is more than 8")?, count)
    }

    fn advance(&mut self, place: &str, fill: &str) -> Result<(), String> {
        let end = match self.evaluate(place)? {
            Sum { plus: Some(label), minus: None, offset, .. }
                if let Some(((section, start), _)) = self.symbols.place(label, false)
                    && section == self.pass.section[0] =>
            {
                start.wrapping_add(offset)
            }
            sum => sum.constant()?,
        };
        let count = u32::try_from(end).ok().and_then(|end| end.checked_sub(self.offset()));
        let fill = self.constant_or(fill, 0i64)? as u8;
        self.pass.is_placed = true;
        self.put(Data, &[fill], count.ok_or("that place has been passed")?)
    }

    fn alignment(&mut self, name: &str, operands: &[&str], width: usize) -> Result<(), String> {
        let [amount, fill, most] = take(operands, 0)?;
        let amount = self.constant_or(amount, 2u32)?;
        let bytes = if name.starts_with(".b") { amount.max(1) } else { 1u32.unbounded_shl(amount) };
        if !bytes.is_power_of_two() || bytes > MOST_ALIGNMENT {
            return Err(format!("the alignment is not a power of two up to {MOST_ALIGNMENT}"));
        }
        let width = if fill.is_empty() { 0 } else { width };
        let (fill, most) = (self.constant_or(fill, 0i64)?, self.constant_or(most, 0)?);
        self.align(bytes, &fill.to_le_bytes()[..width], if most == 0 { bytes } else { most })
    }
}

fn float<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    let digits = text.strip_prefix("0f").or(text.strip_prefix("0d")).unwrap_or(text);
    digits.parse().map_err(|_| format!("`{text}` is not a float"))
}
