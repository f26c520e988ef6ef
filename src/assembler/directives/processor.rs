//! Arm's own directives: the instruction set, the processor, literal pools and raw instructions.

use super::Outcome;
use crate::assembler::inline::Way;
use crate::assembler::instruction::StackEffect;
use crate::assembler::passes::Assembler;
use crate::target::Isa;
use crate::target::arm::Features;

/// The build attributes that start-up code gives by name.
const TAGS: [(&str, u32); 5] = [
    ("Tag_ABI_align_needed", 24),
    ("Tag_ABI_align8_needed", 24),
    ("Tag_ABI_align_preserved", 25),
    ("Tag_ABI_align8_preserved", 25),
    ("Tag_ABI_VFP_args", 28),
];

impl Assembler<'_> {
    pub(super) fn processor_directive(&mut self, name: &str, operands: &[&str]) -> Outcome {
        let word = operands.first().map(|it| it.to_ascii_lowercase()).unwrap_or_default();
        Some(match (name, &*word) {
            (".syntax", "unified" | "divided") => {
                self.pass.is_divided = word == "divided";
                Ok(())
            }
            (".thumb" | ".force_thumb", "") | (".code", "16") => self.switch_mode(true),
            (".arm", "") | (".code", "32") => self.switch_mode(false),
            (".thumb_func", "") => {
                self.pass.marks_function = true;
                self.switch_mode(true)
            }
            (".cpu", _) => self.change_features(|old| old.with_cpu(&word)),
            (".arch", _) => self.change_features(|old| old.with_architecture(&word)),
            (".fpu", _) => self.change_features(|old| old.with_fpu(&word)),
            (".arch_extension", _) => self.change_features(|old| old.with_extension(&word)),
            (".eabi_attribute", _) => self.attribute(operands),
            (".unreq", _) => {
                self.pass.scope.registers.insert(word.clone(), word);
                Ok(())
            }
            (".ltorg" | ".pool", "") => self.literal_pool(),
            (".inst" | ".inst.n" | ".inst.w", _) => {
                operands.iter().try_for_each(|text| self.raw_instruction(name, text))
            }
            _ => return None,
        })
    }

    fn change_features(
        &mut self,
        change: impl FnOnce(Features) -> Option<Features>,
    ) -> Result<(), String> {
        if let Isa::Arm(features) = &mut self.pass.isa {
            *features = change(*features).ok_or("the name is not known")?;
        }
        Ok(())
    }

    fn switch_mode(&mut self, thumb: bool) -> Result<(), String> {
        if matches!(self.pass.isa, Isa::Arm(it) if it.architecture.is_m_profile() && !thumb) {
            return Err("this CPU has no A32".into());
        }
        if thumb == self.is_thumb() && self.offset().is_multiple_of(self.instruction_unit()) {
            return Ok(());
        }
        self.change_features(|old| Some(old.with_mode(thumb)))?;
        self.align(self.instruction_unit(), &[], u32::MAX)
    }

    fn attribute(&mut self, operands: &[&str]) -> Result<(), String> {
        let [tag, value] = super::take(operands, 2)?;
        // A string names the processor or the ABI's version, as the object does anyway.
        if !value.starts_with('"') {
            let known = TAGS.iter().find(|it| it.0 == tag).map(|it| it.1);
            let pair = (known.map_or_else(|| self.constant(tag), Ok)?, self.constant(value)?);
            if !matches!(pair.0, 6..32 | 34 | 36 | 38 | 42 | 44 | 46 | 66 | 68) || pair.1 > 127 {
                return Err("the attribute is not known".into());
            }
            self.pass.object.attributes.push(pair);
        }
        Ok(())
    }

    fn raw_instruction(&mut self, directive: &str, text: &str) -> Result<(), String> {
        let bits: u32 = self.constant(text)?;
        let [low, high] = [bits as u16, (bits >> 16) as u16];
        let halfwords: &[u16] = match (directive, self.is_thumb(), high) {
            (".inst", false, _) => &[low, high],
            (".inst" | ".inst.n", true, 0) => &[low],
            (".inst" | ".inst.w", true, _) => &[high, low],
            _ => return Err("the instruction cannot have this width".into()),
        };
        // It takes its place in an IT block, as any other does.
        let conditional = self.pass.prefixes.is_open();
        self.pass.prefixes.skip();
        self.put_code(halfwords, 1, Way::Jump(None), conditional, StackEffect::None)
    }
}
