//! Weak functions that may be absent, through `Module` alone.

use crate::support::{module, target};
use cranelift_codegen::Context;
use cranelift_mcu::McuModule;
use cranelift_mcu::code::RelocKind::{self, ThumbCall, ThumbJump24};
use cranelift_module::{FuncId, Linkage, Module};

const LAST_CALL: &str = "function %f() {\n fn0 = %hook()\nblock0:\n call fn0()\n return\n}";

fn thumb() -> McuModule {
    module(&target("thumbv7m-none-eabi opt_level=speed"))
}

fn declare_hook(module: &mut McuModule) -> FuncId {
    module.declare_function("hook", Linkage::Preemptible, &module.make_signature()).unwrap()
}

/// Defines the function in `text`, and gives the kind of its first relocation.
fn define(module: &mut McuModule, text: &str) -> RelocKind {
    let func = cranelift_reader::parse_functions(text).unwrap().remove(0);
    let id = module.declare_function("f", Linkage::Export, &func.signature).unwrap();
    module.define_function(id, &mut Context::for_function(func)).unwrap();
    module.compiled(id).unwrap().relocs[0].kind
}

#[test]
fn a_weak_import_is_called_and_not_jumped_to() {
    let mut module = thumb();
    declare_hook(&mut module);
    assert_eq!(define(&mut module, LAST_CALL), ThumbCall);
    module.emit().unwrap();
}

#[test]
fn a_symbol_that_turns_weak_after_a_jump_to_it_must_be_defined() {
    let late = || {
        let mut module = thumb();
        assert_eq!(define(&mut module, LAST_CALL), ThumbJump24);
        (declare_hook(&mut module), module)
    };
    for error in [
        late().1.emit().unwrap_err().to_string(),
        late().1.finish().emit().unwrap_err().to_string(),
    ] {
        assert!(error.contains("before it was declared weak"), "{error}");
    }
    let (hook, mut module) = late();
    module.define_function_bytes(hook, 2, &[0x70, 0x47], &[]).unwrap();
    module.emit().unwrap();
}

#[test]
fn a_return_call_to_a_weak_import_is_refused() {
    let mut module = thumb();
    declare_hook(&mut module);
    define(
        &mut module,
        "function %f() tail {\n fn0 = %hook() tail\nblock0:\n return_call fn0()\n}",
    );
    assert!(module.emit().unwrap_err().to_string().contains("`return_call`"));
}
