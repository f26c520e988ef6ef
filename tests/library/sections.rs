//! A function's section and names reach its code, whichever way it is defined.

use crate::support::{module, target};
use cranelift_codegen::Context;
use cranelift_mcu::McuModule;
use cranelift_module::FuncOrDataId::Func;
use cranelift_module::{FuncId, Linkage, Module};

const QUOTIENT: &str = "function u0:0(i32, i32) -> i32 {
    fn0 = %mcu_unchecked_udiv(i32, i32) -> i32
block0(v0: i32, v1: i32):
    v2 = call fn0(v0, v1)
    return v2
}";

fn declare(module: &mut McuModule, name: &str) -> (FuncId, Context) {
    let func = cranelift_reader::parse_functions(QUOTIENT).unwrap().remove(0);
    let id = module.declare_function(name, Linkage::Export, &func.signature).unwrap();
    (id, Context::for_function(func))
}

#[test]
fn one_function_at_a_time() {
    for (triple, helper) in
        [("thumbv6m-none-eabi", "__aeabi_uidiv"), ("msp430-none-elf", "__mspabi_divul")]
    {
        let mut module = module(&target(&format!("{triple} opt_level=speed_and_size")));
        let (ram, mut context) = declare(&mut module, "ram");
        module.set_section(ram, ".ramfunc").unwrap();
        module.define_function(ram, &mut context).unwrap();
        assert_eq!(module.compiled(ram).unwrap().relocs, []);

        let (plain, mut context) = declare(&mut module, "plain");
        module.define_function(plain, &mut context).unwrap();
        let error = module.set_section(plain, ".ramfunc").unwrap_err().to_string();
        assert!(error.contains("before it is defined"), "{error}");
        let (alias, _) = declare(&mut module, helper);
        let error = module.define_alias(Func(alias), Func(plain), 0).unwrap_err().to_string();
        assert!(error.contains("call itself"), "{error}");

        // The refused alias left no trace.
        let (_, mut context) = declare(&mut module, helper);
        module.define_function(alias, &mut context).unwrap();
        assert_eq!(module.compiled(alias).unwrap().relocs, []);
    }
}
