//! A front end's mistakes are errors, and leave the module usable.

use crate::support::{data, module, target};
use cranelift_module::FuncOrDataId::{Data, Func};
use cranelift_module::{
    DataDescription, DataId, FuncId, Linkage, Module, ModuleError, ModuleResult,
};

#[track_caller]
fn refused<T>(result: ModuleResult<T>, message: &str) {
    let error = result.err().expect("it was accepted").to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn declarations() {
    let mut module = module(&target("thumbv7m-none-eabi"));
    let signature = module.make_signature();
    refused(module.declare_function("a\0b", Linkage::Export, &signature), "null byte");
    refused(module.declare_data("", Linkage::Export, true, false), "empty");
    let import = module.declare_data("import", Linkage::Import, true, false).unwrap();
    assert!(matches!(
        module.declare_data("import", Linkage::Import, true, true),
        Err(ModuleError::IncompatibleDeclaration(_))
    ));
    assert!(matches!(
        module.define_data(import, &data(b"x")),
        Err(ModuleError::InvalidImportDefinition(_))
    ));
    assert!(matches!(
        module.define_data(DataId::from_u32(9), &data(b"x")),
        Err(ModuleError::Undeclared(_))
    ));
    refused(module.set_section(FuncId::from_u32(9), ".text"), "Undeclared");

    let [a, b] =
        ["a", "b"].map(|name| module.declare_function(name, Linkage::Local, &signature).unwrap());
    refused(module.set_alignment(a, 24), "not a power of two");
    refused(module.hide_weak(Func(a)), "not weak");
    module.define_alias(Func(a), Func(b), 0).unwrap();
    refused(module.define_alias(Func(b), Func(a), 0), "alias of itself");
    module.set_interrupt_vector(a, "5").unwrap();
    refused(module.set_interrupt_vector(b, "5"), "has a handler already");
    refused(module.check(), "`a` is declared, but never defined");
    module.finish().emit().unwrap();
}

#[test]
fn data_descriptions() {
    let mut module = module(&target("msp430-none-elf"));
    let id = module.declare_data("table", Linkage::Export, false, false).unwrap();
    refused(
        module.define_data(id, &DataDescription::new()),
        "`table`: its description has no contents",
    );
    refused(module.define_data(id, &data(&[1; 0x1_0000])), "do not fit in the address space");
    for (offsets, referent, message) in [
        (&[3][..], id, "beyond the end"),
        (&[0, 1], id, "overlaps"),
        (&[0], DataId::from_u32(7), "u1:7 is not declared"),
    ] {
        let mut description = data(&[0; 4]);
        let address = description.import_global_value(Data(referent).into());
        offsets.iter().for_each(|&offset| description.write_data_addr(offset, address, 0));
        refused(module.define_data(id, &description), message);
    }
    module.define_data(id, &data(b"x")).unwrap();
    assert!(matches!(
        module.define_data(id, &data(b"x")),
        Err(ModuleError::DuplicateDefinition(_))
    ));
}

#[test]
#[should_panic(expected = "log2_min_function_alignment too large")]
fn the_descriptor_never_gives_code() {
    let module = module(&target("thumbv7m-none-eabi"));
    let func = cranelift_reader::parse_functions("function %f() {\nblock0:\n return\n}")
        .unwrap()
        .remove(0);
    _ = cranelift_codegen::Context::for_function(func)
        .compile(module.isa(), &mut Default::default());
}
