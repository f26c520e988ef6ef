//! What the tests share.

use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_mcu::{McuBuilder, McuModule, Target};
use cranelift_module::{DataDescription, default_libcall_names};

/// The target for `triple` and any number of `name=value` settings, its own or shared ones.
pub fn target(description: &str) -> Target {
    let mut words = description.split_whitespace();
    let mut builder = cranelift_mcu::lookup_by_name(words.next().unwrap()).unwrap();
    let mut shared = settings::builder();
    for (name, value) in words.map(|word| word.split_once('=').unwrap()) {
        builder.set(name, value).or_else(|_| shared.set(name, value)).unwrap();
    }
    builder.finish(Flags::new(shared)).unwrap()
}

pub fn module(target: &Target) -> McuModule {
    let mut builder = McuBuilder::new(target.clone(), "test", default_libcall_names()).unwrap();
    builder.listing(true);
    McuModule::new(builder)
}

pub fn data(bytes: &[u8]) -> DataDescription {
    let mut description = DataDescription::new();
    description.define(bytes.into());
    description
}
