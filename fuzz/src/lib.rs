//! What the fuzz targets share. Any input may be refused, but none may cause a panic or an
//! internal error.

use cranelift_codegen::ir::Function;
use cranelift_mcu::{Error, McuBuilder, McuModule, Target};
use cranelift_mcu_filetests::{Level, Settings};
use cranelift_module::FuncId;
use std::sync::LazyLock;

static TARGETS: LazyLock<[Target; 4]> = LazyLock::new(|| {
    ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "armv7a-none-eabihf", "msp430-none-elf"].map(
        |triple| {
            let mut settings = Settings::new(cranelift_mcu::lookup_by_name(triple).unwrap());
            settings.optimize(Level::Size);
            settings.finish().unwrap()
        },
    )
});

/// Compiles what `fill` declares, for the target that the input's length chooses.
pub fn compile(input: &str, fill: impl FnOnce(&mut McuModule) -> Option<Vec<(FuncId, Function)>>) {
    let target = TARGETS[input.len() % TARGETS.len()].clone();
    let builder = McuBuilder::new(target, "fuzz", cranelift_module::default_libcall_names());
    let mut module = McuModule::new(builder.unwrap());
    let Some(functions) = fill(&mut module) else { return };
    match module.define_functions(functions) {
        Ok(()) if module.check().is_ok() => _ = module.emit().unwrap(),
        Ok(()) => {}
        Err(failure) => assert!(!matches!(failure.error, Error::Internal(_)), "{failure}"),
    }
}

/// Compiles LLVM IR.
pub fn compile_llvm_ir(text: &str) {
    compile(text, |module| Some(cranelift_mcu_llvm::translate(text, module).ok()?.functions));
}
