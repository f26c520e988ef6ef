//! A `TargetIsa` for the parts of Cranelift that ask for one. None can be made outside Cranelift.

use cranelift_codegen::isa::aarch64;
use cranelift_codegen::settings::Flags;
use target_lexicon::Triple;

pub(crate) type StandIn = aarch64::AArch64Backend;

/// Cranelift's AArch64 back end, reporting this triple and these settings.
pub(crate) fn stand_in(triple: Triple, flags: Flags) -> StandIn {
    let own = aarch64::settings::Flags::new(&flags, &aarch64::settings::builder());
    StandIn::new_with_flags(triple, flags, own)
}
