//! The `cranelift_module::Module` that writes ELF objects.

/// The settings of an [`McuModule`].
pub struct McuBuilder {}

/// A module that finishes into an ELF object.
pub struct McuModule {}
