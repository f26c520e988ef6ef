//! Choosing what to compile for.

pub mod arm;
pub mod msp430;

use cranelift_codegen::ir::{Type, types};
use cranelift_codegen::isa::{CallConv, LookupError, TargetFrontendConfig};
use cranelift_codegen::settings::{Configurable, Flags, SetResult};
use std::sync::Arc;
use target_lexicon::Triple;

/// A processor, an ABI and the settings to compile with. It is cheap to clone.
#[derive(Clone)]
pub struct Target(Arc<Settings>);

struct Settings {
    triple: Triple,
    cpu: &'static str,
    isa: Isa,
    flags: Flags,
}

/// An instruction set, with the options that belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// 32-bit Arm.
    Arm(arm::Features),
    /// MSP430 or MSP430X.
    Msp430(msp430::Features),
}

impl Target {
    /// The triple that was looked up.
    pub fn triple(&self) -> &Triple {
        &self.0.triple
    }

    /// The CPU's name.
    pub fn cpu(&self) -> &'static str {
        self.0.cpu
    }

    /// The instruction set and its options.
    pub fn isa(&self) -> &Isa {
        &self.0.isa
    }

    /// Cranelift's shared settings.
    pub fn flags(&self) -> &Flags {
        &self.0.flags
    }

    /// The type of an address in memory and in signatures.
    pub fn pointer_type(&self) -> Type {
        match self.isa() {
            Isa::Arm(_) => types::I32,
            Isa::Msp430(_) => types::I16,
        }
    }

    /// The convention that C code uses.
    pub fn default_call_conv(&self) -> CallConv {
        CallConv::SystemV
    }

    /// What `cranelift-frontend` needs to know.
    pub fn frontend_config(&self) -> TargetFrontendConfig {
        todo!()
    }
}

/// A target whose CPU and features can still be set.
#[derive(Clone)]
pub struct TargetBuilder {}

impl Configurable for TargetBuilder {
    fn set(&mut self, _name: &str, _value: &str) -> SetResult<()> {
        todo!()
    }

    fn enable(&mut self, _name: &str) -> SetResult<()> {
        todo!()
    }
}

impl TargetBuilder {
    /// Combines the target's settings with the shared ones.
    pub fn finish(&self, _flags: Flags) -> crate::Result<Target> {
        todo!()
    }
}

/// Looks a target up by triple.
pub fn lookup(_triple: Triple) -> Result<TargetBuilder, LookupError> {
    todo!()
}

/// Looks a target up by the text of its triple.
pub fn lookup_by_name(_triple: &str) -> Result<TargetBuilder, LookupError> {
    todo!()
}
