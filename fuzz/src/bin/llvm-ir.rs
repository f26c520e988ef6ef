//! `.ll` text.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = cranelift_mcu_llvm::DebugInfo::read(text);
    cranelift_mcu_fuzz::compile_llvm_ir(text);
});
