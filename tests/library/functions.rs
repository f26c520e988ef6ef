//! Compiled functions, as a front end and an embedder get them.

#[path = "../../examples/formula/compiler.rs"]
mod formula;

use crate::support::{data, module, target};
use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstBuilder, TrapCode};
use cranelift_mcu::code::{Options, Symbol};
use cranelift_mcu::ext::{InlineAssembly, Intrinsic};
use cranelift_mcu::{McuBuilder, McuModule};
use cranelift_mcu_harness::toolchain::{Compiler, Linker};
use cranelift_mcu_harness::{End, Program};
use cranelift_module::{Linkage, Module, ModuleError, default_libcall_names};
use cranelift_object::object::{File, Object, ObjectSection, ObjectSymbol};

const TRIPLES: [&str; 3] = ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "msp430-none-elf"];

/// Passes a byte of the first data object to the first function, and traps if that gives zero.
const CALLER: &str = "function u0:1() -> i8 uext {
    gv0 = symbol colocated %bytes+1
    fn0 = colocated u0:0(i8) -> i8
block0:
    @0010 v0 = symbol_value.i32 gv0
    @0010 v1 = load.i8 notrap v0
    @0020 v2 = call fn0(v1)
    @0030 trapz v2, user7
    @0040 return v2
}";

fn parse(text: &str) -> Function {
    cranelift_reader::parse_functions(text).unwrap().remove(0)
}

#[test]
fn the_example_front_end_calls_c_and_is_called_by_it() {
    for triple in TRIPLES {
        let target = target(triple);
        let ours =
            formula::compile(triple, include_str!("../../examples/formula/shapes.txt")).unwrap();
        let theirs = Compiler::Gcc
            .compile(&target, include_str!("../../examples/formula/main.c"), &[])
            .unwrap();
        for linker in [Linker::Gnu, Linker::Lld] {
            let image =
                Program::new(&target).object(&*ours).object(&*theirs).link_with(linker).unwrap();
            let outcome = image.run().unwrap();
            assert_eq!(
                (outcome.end, &outcome.output[..]),
                (End::Exit(0), &b"144\n78\n66\n"[..]),
                "{triple}"
            );
        }
    }
}

#[test]
fn the_context_the_object_and_the_embedder_get_the_same_code() {
    for triple in TRIPLES {
        let target = target(&format!("{triple} opt_level=speed_and_size"));
        let mut module = module(&target);
        let bytes = module.declare_data("bytes", Linkage::Export, true, false).unwrap();
        module.define_data(bytes, &data(&[1, 42])).unwrap();
        let same = parse("function u0:0(i8) -> i8 {\nblock0(v0: i8):\n return v0\n}");
        let id = module.declare_function("same", Linkage::Export, &same.signature).unwrap();
        module.define_function(id, &mut Context::for_function(same)).unwrap();

        let func = parse(CALLER);
        let id = module.declare_function("main", Linkage::Export, &func.signature).unwrap();
        let mut context = Context::for_function(func.clone());
        context.set_disasm(true);
        module.define_function(id, &mut context).unwrap();
        let object = module.finish().emit().unwrap();

        let (shown, file) = (context.compiled_code().unwrap(), File::parse(&object[..]).unwrap());
        let section = file.section_by_name(".text.main").unwrap();
        assert_eq!(shown.code_buffer(), section.data().unwrap());
        let offsets = shown.buffer.relocs().iter().map(|reloc| u64::from(reloc.offset));
        assert!(offsets.eq(section.relocations().map(|(offset, _)| offset)));
        assert_eq!(
            shown.buffer.traps().iter().map(|trap| trap.code).collect::<Vec<_>>(),
            [TrapCode::unwrap_user(7)]
        );
        assert!(shown.buffer.get_srclocs_sorted().iter().any(|source| source.loc.bits() == 0x20));
        assert!(shown.vcode.as_ref().unwrap().contains("same"));

        let image = Program::new(&target).object(object).link_with(Linker::Lld).unwrap();
        assert_eq!(image.run().unwrap().end, End::Exit(42));
        let linked = File::parse(image.elf()).unwrap();
        let address = |name: &str| Some(linked.symbol_by_name(name)?.address() as u32);
        let start = address("main").unwrap() & !1;
        let placed = target.compile_function(&func, &Options::default()).unwrap().relocate(
            start,
            |symbol| match symbol {
                Symbol::Named(name) => address(name),
                Symbol::Helper(name) => address(name),
                _ => address("same"),
            },
        );
        let placed = placed.unwrap();
        let text = linked.section_by_name(".text").unwrap();
        assert_eq!(
            placed,
            text.data_range(start.into(), placed.len() as u64).unwrap().unwrap(),
            "{triple}"
        );
    }
}

#[test]
fn a_direct_call_is_not_placed_across_instruction_sets() {
    let func = parse("function %f() {\n fn0 = %g()\nblock0:\n call fn0()\n call fn0()\n return\n}");
    for (triple, own) in [("thumbv7a-none-eabi", 0x2001), ("armv7a-none-eabi", 0x2000)] {
        let code = target(triple).compile_function(&func, &Options::default()).unwrap();
        assert!(code.relocate(0x1000, |_| Some(own)).is_ok(), "{triple}");
        assert!(code.relocate(0x1000, |_| Some(own ^ 1)).is_err(), "{triple}");
    }
}

#[test]
fn bad_functions_are_errors() {
    let mut module = module(&target("thumbv7m-none-eabi"));
    let id = module.declare_function("f", Linkage::Export, &module.make_signature()).unwrap();
    let undeclared = parse("function %f() {\n fn0 = u0:5()\nblock0:\n call fn0()\n return\n}");
    let error = module.define_functions(vec![(id, undeclared)]).unwrap_err();
    assert_eq!(
        (error.function, error.to_string().as_str()),
        (id, "in function `f`: u0:5 is not declared in the module")
    );
    let malformed = parse("function %f() -> i32 {\nblock0:\n return\n}");
    assert!(matches!(
        module.define_function(id, &mut Context::for_function(malformed)),
        Err(ModuleError::Compilation(_))
    ));
    assert!(module.define_function(id, &mut Context::new()).is_err());
}

#[test]
fn inline_assembly_survives_clif_text() {
    let mut func = parse("function %f() {\nblock0:\n return\n}");
    let entry = func.layout.entry_block().unwrap();
    let callee = Intrinsic::Assembly(InlineAssembly::new("WFI; sev @ W é", "~{memory}")).import(
        &mut func,
        &[],
        &[],
    );
    FuncCursor::new(&mut func).at_first_inst(entry).ins().call(callee, &[]);
    let compiled = target("thumbv6m-none-eabi")
        .compile_function(&parse(&func.to_string()), &Options::default())
        .unwrap();
    assert_eq!(compiled.bytes, [0x30, 0xbf, 0x40, 0xbf, 0x70, 0x47]);
}

#[test]
fn functions_can_share_a_section() {
    const CASES: u32 = 12;
    let targets: Vec<_> = (1..=CASES).map(|case| format!("block{case}")).collect();
    let bodies: String = (1..=CASES)
        .map(|case| {
            format!("block{case}:\n v{case} = iconst.i16 {}\n return v{case}\n", case * case)
        })
        .collect();
    let text = format!(
        "function %f(i16) -> i16 uext {{\nblock0(v0: i16):\n v99 = uextend.i32 v0\n br_table v99, block1, [{}]\n{bodies}}}",
        targets.join(", ")
    );
    for triple in TRIPLES {
        let target = target(triple);
        let mut builder = McuBuilder::new(target.clone(), "test", default_libcall_names()).unwrap();
        builder.per_function_section(false);
        let mut module = McuModule::new(builder);
        let func = parse(&text);
        let ids = ["first", "main"]
            .map(|name| module.declare_function(name, Linkage::Export, &func.signature).unwrap());
        module.define_functions(ids.map(|id| (id, func.clone())).into()).unwrap();
        let object = module.finish().emit().unwrap();
        assert_eq!(
            File::parse(&object[..])
                .unwrap()
                .sections()
                .filter(|section| section.name().unwrap().starts_with(".text"))
                .count(),
            1
        );
        let image = Program::new(&target).object(object).link_with(Linker::Gnu).unwrap();
        let ends = image.run_cases(CASES as usize).unwrap().into_iter().map(|outcome| outcome.end);
        assert!(ends.eq((1..=CASES as i32).map(|case| End::Exit(case * case))), "{triple}");
    }
}
