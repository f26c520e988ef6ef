//! A front end that defines one function at a time, and leaves the optimising to the module.

use crate::support::{data, target};
use cranelift_codegen::{CodegenError, Context};
use cranelift_mcu::{McuBuilder, McuModule};
use cranelift_mcu_harness::{End, Program};
use cranelift_module::FuncOrDataId::{Data, Func};
use cranelift_module::{
    DataDescription, FuncId, Linkage, Module, ModuleError, ModuleResult, default_libcall_names,
};
use cranelift_object::object::{File, Object, ObjectSymbol};

const M4: &str = "thumbv7em-none-eabi opt_level=speed_and_size";

/// Adds the first data object's byte to its argument, which it keeps in a slot.
const ADD: &str = "function u0:0(i8) -> i8 {
    ss0 = explicit_slot 1
    gv0 = symbol colocated userextname0
    fn0 = colocated u1:0()
block0(v0: i8):
    v1 = stack_addr.i32 ss0
    store notrap v0, v1
    v2 = symbol_value.i32 gv0
    v3 = load.i8 notrap v2
    v4 = load.i8 notrap v1
    v5 = iadd v3, v4
    return v5
}";

const MAIN: &str = "function u0:0() -> i8 uext {
    fn0 = colocated u0:0(i8) -> i8
block0:
    v0 = iconst.i8 40
    v1 = call fn0(v0)
    return v1
}";

/// The verifier takes it, but no object can hold it.
const CALLS_NOTHING: &str = "function u0:0() {\n fn0 = u0:99()\nblock0:\n call fn0()\n return\n}";

fn context(text: &str) -> Context {
    Context::for_function(cranelift_reader::parse_functions(text).unwrap().remove(0))
}

fn module(description: &str, whole_program: bool) -> McuModule {
    let mut builder =
        McuBuilder::new(target(description), "test", default_libcall_names()).unwrap();
    builder.listing(true).whole_program(whole_program);
    McuModule::new(builder)
}

#[expect(clippy::result_large_err, reason = "the error is Cranelift's")]
fn define(
    module: &mut McuModule,
    name: &str,
    linkage: Linkage,
    text: &str,
) -> ModuleResult<FuncId> {
    let mut context = context(text);
    let id = module.declare_function(name, linkage, &context.func.signature)?;
    module.define_function(id, &mut context).map(|()| id)
}

/// Its data is defined last.
fn program(description: &str, whole_program: bool) -> McuModule {
    let mut module = module(description, whole_program);
    let two = module.declare_data("two", Linkage::Local, false, false).unwrap();
    define(&mut module, "add", Linkage::Local, ADD).unwrap();
    define(&mut module, "main", Linkage::Export, MAIN).unwrap();
    module.define_data(two, &data(&[2])).unwrap();
    module
}

fn size_of(object: &[u8], name: &str) -> Option<u64> {
    File::parse(object).unwrap().symbol_by_name(name).map(|it| it.size())
}

#[test]
fn the_setting_optimises_across_functions_however_the_module_is_written() {
    for (triple, bytes) in [("thumbv6m-none-eabi", 4), ("thumbv7em-none-eabi", 4), ("msp430", 6)] {
        let description = format!("{triple} opt_level=speed_and_size");
        let whole = || program(&description, true);
        whole().check().unwrap();
        assert!(!whole().assembly().unwrap().contains("two"));
        let plain = program(&description, false).emit().unwrap();
        assert!(size_of(&plain, "add").is_some() && size_of(&plain, "two").is_some());
        for object in [whole().emit().unwrap(), whole().finish().emit().unwrap()] {
            let sizes = ["main", "add", "two"].map(|name| size_of(&object, name));
            assert_eq!(sizes, [Some(bytes), None, None], "{triple}");
            let image = Program::new(&target(&description)).object(object).link().unwrap();
            assert_eq!(image.run().unwrap().end, End::Exit(42), "{triple}");
        }
    }
    let unoptimised = program("thumbv7em-none-eabi", true).emit().unwrap();
    assert!(size_of(&unoptimised, "add").is_some());
}

#[test]
fn the_context_shows_no_code_that_is_not_final() {
    let mut context = context("function u0:0() {\nblock0:\n return\n}");
    for whole_program in [false, true] {
        let mut module = module(M4, whole_program);
        let id = module.declare_function("f", Linkage::Export, &context.func.signature).unwrap();
        module.define_function(id, &mut context).unwrap();
        assert_eq!(context.compiled_code().is_none(), whole_program);
        assert_eq!(module.compiled(id).is_none(), whole_program);
        module.compile_deferred().unwrap();
        assert_eq!(module.compiled(id).unwrap().bytes, [0x70, 0x47]);
    }
}

#[test]
fn mistakes_that_need_no_compiling_are_errors_at_once() {
    let mut module = program(M4, true);
    let twice = define(&mut module, "main", Linkage::Export, MAIN);
    assert!(matches!(twice, Err(ModuleError::DuplicateDefinition(_))));
    let malformed = "function u0:0() -> i8 {\nblock0:\n return\n}";
    let malformed = define(&mut module, "malformed", Linkage::Local, malformed);
    assert!(matches!(malformed, Err(ModuleError::Compilation(CodegenError::Verifier(_)))));
    let unknown = CALLS_NOTHING.replace("u0:99", "%mcu_unheard_of");
    let error = define(&mut module, "unknown", Linkage::Local, &unknown).unwrap_err().to_string();
    assert!(error.contains("`unknown`") && error.contains("mcu_unheard_of"), "{error}");
    assert_eq!(size_of(&module.emit().unwrap(), "main"), Some(4));
}

#[test]
fn a_late_error_names_its_function_and_is_never_forgotten() {
    for description in [M4, "msp430"] {
        let broken = || {
            let mut module = program(description, true);
            let id = define(&mut module, "broken", Linkage::Export, CALLS_NOTHING).unwrap();
            module.add_debug_section(".debug_own", vec![0; 4], vec![(0, id)]);
            module
        };
        let [mut once, mut twice] = [broken(), broken()];
        for error in [
            broken().emit().unwrap_err().to_string(),
            broken().finish().emit().unwrap_err().to_string(),
            once.assembly().unwrap_err().to_string(),
            once.emit().unwrap_err().to_string(),
            twice.compile_deferred().unwrap_err().to_string(),
            twice.check().unwrap_err().to_string(),
            twice.finish().emit().unwrap_err().to_string(),
        ] {
            assert!(error.contains("`broken`") && error.contains("u0:99"), "{error}");
        }
    }
}

#[test]
fn a_function_that_was_fitted_to_its_callers_gets_no_more() {
    for is_used in [false, true] {
        let mut module = module(M4, true);
        let two = module.declare_data("two", Linkage::Export, true, false).unwrap();
        module.define_data(two, &data(&[2])).unwrap();
        let kept = ADD.replace("block0(", "fn1 = %mcu_no_inline()\nblock0(");
        let add = define(&mut module, "add", Linkage::Local, &kept).unwrap();
        define(&mut module, "main", Linkage::Export, MAIN).unwrap();
        if is_used {
            module.mark_used(Func(add)).unwrap();
        }
        module.compile_deferred().unwrap();
        define(&mut module, "late", Linkage::Export, MAIN).unwrap();
        let error = module.emit().err().map(|error| error.to_string());
        assert_eq!(error.as_ref().map(|it| it.contains("mark_used")), (!is_used).then_some(true));
    }
}

#[test]
fn only_local_data_that_nothing_leads_to_is_left_out() {
    let mut module = program(M4, true);
    let mut define = |name: &str, linkage, to: Option<_>, description: DataDescription| {
        let (id, mut description) =
            (module.declare_data(name, linkage, true, false).unwrap(), description);
        let pointee = module.declare_data_in_data(to.unwrap_or(id), &mut description);
        description.write_data_addr(0, pointee, 0);
        module.define_data(id, &description).unwrap();
        id
    };
    let word = || data(&[0; 4]);
    let mut local = |name, to| define(name, Linkage::Local, to, word());
    let (dead, far) = (local("dead", None), local("far", None));
    local("dead_too", Some(dead));
    let near = local("near", Some(far));
    let [used, aliased, _] = ["used", "aliased", "assembled"].map(|name| local(name, None));
    define("root", Linkage::Export, Some(near), word());
    define("retained", Linkage::Local, None, DataDescription { used: true, ..word() });
    let placed = DataDescription { custom_section: Some(".own".into()), ..word() };
    define("placed", Linkage::Local, None, placed);
    module.mark_used(Data(used)).unwrap();
    let alias = module.declare_data("alias", Linkage::Export, true, false).unwrap();
    module.define_alias(Data(alias), Data(aliased), 0).unwrap();
    module.add_assembly(".data\n.long assembled").unwrap();

    let object = module.emit().unwrap();
    for name in ["far", "near", "root", "used", "aliased", "assembled", "retained", "placed"] {
        assert_eq!(size_of(&object, name), Some(4), "{name}");
    }
    assert_eq!(["dead", "dead_too"].map(|name| size_of(&object, name)), [None; 2]);
}
