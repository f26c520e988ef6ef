//! Objects mean the same to both linkers, and so does their assembly text.

use crate::support::{data, module, target};
use cranelift_mcu::target::Isa;
use cranelift_mcu::{McuModule, Target};
use cranelift_mcu_harness::toolchain::{Compiler, Linker};
use cranelift_mcu_harness::{End, Program};
use cranelift_module::FuncOrDataId::{Data, Func};
use cranelift_module::{DataDescription, Linkage, Module};
use cranelift_object::object::{
    File, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind,
};

const CHECKS: &str = r#"
    extern const struct { const char *greeting, *same, *odd, *missing; int (*seven)(void); } table;
    extern const char bytes[], third;
    extern int zeros[8], replaced_too, also_seven(void);
    int replaced_too = 5;
    int main(void) {
        if (table.greeting[1] != 'e' || table.greeting != table.same) return 1;
        if (table.odd != bytes + 1 || *table.odd != 2 || third != 3) return 2;
        if (table.missing) return 3;
        if (table.seven() != 7 || also_seven() != 7) return 4;
        if (zeros[7]++ || (unsigned)zeros % 64) return 5;
        return *(volatile int *)&replaced_too == 5 ? 0 : 6;
    }"#;

fn everything(target: &Target) -> McuModule {
    let mut module = module(target);
    let signature = module.make_signature();
    let seven = module.declare_function("odd \"name\" + 7", Linkage::Local, &signature).unwrap();
    let code: &[u8] = if matches!(target.isa(), Isa::Arm(_)) {
        &[7, 0x20, 0x70, 0x47]
    } else {
        &[0x3c, 0x40, 7, 0, 0x30, 0x41]
    };
    module.define_function_bytes(seven, 2, code, &[]).unwrap();
    let alias = module.declare_function("also_seven", Linkage::Hidden, &signature).unwrap();
    module.define_alias(Func(alias), Func(seven), 0).unwrap();
    module.add_constructor(seven, 200).unwrap();

    let mut define = |name, linkage, writable, description: DataDescription| {
        let id = module.declare_data(name, linkage, writable, false).unwrap();
        module.define_data(id, &description).unwrap();
        id
    };
    let strings = ["greeting", "same"].map(|name| {
        define(
            name,
            Linkage::Local,
            false,
            DataDescription { align: Some(1), ..data(b"hello \"\\\n\0") },
        )
    });
    let bytes = define("bytes", Linkage::Export, false, data(&[1, 2, 3]));
    define("zeros", Linkage::Export, true, DataDescription { align: Some(64), ..data(&[0; 32]) });
    define("replaced_too", Linkage::Preemptible, true, data(&[9; 4]));
    define("dropped", Linkage::Export, false, data(b"unused"));
    define("kept", Linkage::Local, false, DataDescription { used: true, ..data(b"unused") });
    strings.into_iter().for_each(|id| module.allow_merging(id).unwrap());
    let third = module.declare_data("third", Linkage::Export, false, false).unwrap();
    module.define_alias(Data(third), Data(bytes), 2).unwrap();

    let missing = module.declare_data("missing", Linkage::Preemptible, false, false).unwrap();
    let word = target.pointer_type().bytes();
    let mut description = data(&vec![0xee; 5 * word as usize]);
    for (index, (id, addend)) in
        (0..).zip([(strings[0], 0), (strings[1], 0), (bytes, 1), (missing, 0)])
    {
        let address = module.declare_data_in_data(id, &mut description);
        description.write_data_addr(index * word, address, addend);
    }
    let address = module.declare_func_in_data(seven, &mut description);
    description.write_function_addr(4 * word, address);
    let table = module.declare_data("table", Linkage::Export, false, false).unwrap();
    module.define_data(table, &description).unwrap();
    module
}

#[test]
fn every_kind_of_definition_links_and_runs() {
    for description in [
        "thumbv6m-none-eabi",
        "thumbv7em-none-eabihf",
        "msp430-none-elf",
        "msp430-none-elf cpu=msp430x lld_relocations=true",
    ] {
        let target = target(description);
        let mut module = everything(&target);
        let text = module.assembly().unwrap();
        let object = module.finish().emit().unwrap();
        let [for_gnu, for_lld] = [Compiler::Gcc, Compiler::Clang]
            .map(|compiler| compiler.compile(&target, CHECKS, &[]).unwrap());
        for (form, object, linker) in [
            ("object", object.clone(), Linker::Gnu),
            ("object", object, Linker::Lld),
            ("text", Compiler::Gcc.assemble(&target, &text).unwrap(), Linker::Gnu),
            ("text", Compiler::Clang.assemble(&target, &text).unwrap(), Linker::Lld),
        ] {
            let case = format!("{description}, {form}, {linker:?}");
            let checks = if linker == Linker::Gnu { &for_gnu } else { &for_lld };
            let image = Program::new(&target)
                .without_runtime()
                .object(object)
                .object(&checks[..])
                .link_with(linker)
                .expect(&case);
            assert_eq!(image.run().unwrap().end, End::Exit(0), "{case}");
            let file = File::parse(image.elf()).unwrap();
            let can_retain =
                form == "object" || linker == Linker::Gnu || matches!(target.isa(), Isa::Arm(_));
            assert_eq!(file.symbol_by_name("kept").is_some(), can_retain, "{case}");
            assert!(file.symbol_by_name("dropped").is_none(), "{case}");
            let constructor = &file.section_by_name(".init_array").unwrap().data().unwrap()[..2];
            assert_eq!(
                constructor,
                &file.symbol_by_name("also_seven").unwrap().address().to_le_bytes()[..2],
                "{case}"
            );
        }
    }
}

#[test]
fn sections_are_ordered_to_leave_no_padding() {
    let mut module = module(&target("thumbv7m-none-eabi"));
    for (name, size) in [("a", 1), ("b", 4), ("c", 2), ("d", 8)] {
        let id = module.declare_data(name, Linkage::Export, false, false).unwrap();
        module.define_data(id, &data(&vec![1; size])).unwrap();
    }
    let object = module.finish().emit().unwrap();
    let object = File::parse(&object[..]).unwrap();
    let names: Vec<_> = object
        .sections()
        .filter_map(|section| section.name().unwrap().strip_prefix(".rodata."))
        .collect();
    assert_eq!(names, ["b", "d", "c", "a"]);
}

#[test]
fn thread_locals_have_their_own_sections() {
    let mut module = module(&target("armv7-unknown-linux-gnueabihf"));
    for (name, byte) in [("set", 1), ("clear", 0)] {
        let id = module.declare_data(name, Linkage::Export, true, true).unwrap();
        module.define_data(id, &data(&[byte; 4])).unwrap();
    }
    let object = module.finish().emit().unwrap();
    let object = File::parse(&object[..]).unwrap();
    let kind = |name| object.section_by_name(name).unwrap().kind();
    assert_eq!(
        (kind(".tdata.set"), kind(".tbss.clear")),
        (SectionKind::Tls, SectionKind::UninitializedTls)
    );
    assert_eq!(object.symbol_by_name("clear").unwrap().kind(), SymbolKind::Tls);
}
