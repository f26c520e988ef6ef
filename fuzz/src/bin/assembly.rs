//! Assembly outside functions.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    cranelift_mcu_fuzz::compile(text, |module| module.add_assembly(text).ok().map(|()| Vec::new()));
});
