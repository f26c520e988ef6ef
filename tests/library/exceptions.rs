//! What a runtime learns of calls, and handlers that a real unwinder enters.

use crate::support::{data, module, target};
use cranelift_codegen::ir::{ExceptionTag, types};
use cranelift_codegen::{Context, ExceptionContextLoc, FinalizedMachExceptionHandler as Handler};
use cranelift_mcu::{McuBuilder, McuModule};
use cranelift_mcu_harness::toolchain::Compiler;
use cranelift_mcu_harness::{End, Program};
use cranelift_module::{FuncId, Linkage, Module, default_libcall_names};
use std::process::Command;

const TRIPLES: &[&str] =
    &["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "armv4t-none-eabi", "msp430-none-elf"];
const LINUX: &[(&str, &str)] = &[
    ("thumbv7neon-unknown-linux-gnueabihf", "arm-linux-gnueabihf"),
    ("armv7-unknown-linux-gnueabihf", "arm-linux-gnueabihf"),
    ("arm-unknown-linux-gnueabi", "arm-linux-gnueabi"),
];

fn define(module: &mut McuModule, name: &str, text: &str) -> (FuncId, Context) {
    let func = cranelift_reader::parse_functions(text).unwrap().remove(0);
    let id = module.declare_function(name, Linkage::Export, &func.signature).unwrap();
    let mut context = Context::for_function(func);
    module.define_function(id, &mut context).unwrap();
    (id, context)
}

/// Gives the callee its own address, that of its second handler, and its stack and frame pointers.
const REPORTS: &str = "function %reports() -> i32 {
    ss0 = explicit_slot 4
    sig0 = (i32, i32, i32, i32) system_v
    fn0 = %look sig0
    fn1 = %reports() -> i32
block0:
    jump block3
block3:
    v0 = func_addr.i32 fn1
    v1 = get_exception_handler_address.i32 block3, 1
    v2 = get_stack_pointer.i32
    v3 = get_frame_pointer.i32
    v4 = iconst.i32 77
    v5 = iconst.i32 88
    v8 = stack_addr.i32 ss0
    store notrap aligned v5, v8
    try_call fn0(v0, v1, v2, v3), sig0, block1, [ tag3: block2(exn0), context v4, default: block2(exn1) ], stack_map=[i32 @ ss0+0]
block1:
    v6 = iconst.i32 0
    return v6
block2(v7: i32):
    return v7
}";

#[test]
fn the_context_tells_where_handlers_contexts_and_references_are() {
    for (triple, level) in TRIPLES.iter().flat_map(|it| [(it, "none"), (it, "speed_and_size")]) {
        let target = target(&format!("{triple} preserve_frame_pointers=true opt_level={level}"));
        let mut module = module(&target);
        let (id, context) = define(&mut module, "reports", REPORTS);
        let buffer = &context.compiled_code().unwrap().buffer;
        let [site] = &buffer.call_sites().collect::<Vec<_>>()[..] else { panic!("not one call") };
        let &[
            Handler::Tag(tag, first),
            Handler::Context(ExceptionContextLoc::SPOffset(context)),
            Handler::Default(second),
        ] = site.exception_handlers
        else {
            panic!("{site:?}")
        };
        assert!(tag == ExceptionTag::from_u32(3) && first != second);
        assert_eq!(module.compiled(id).unwrap().calls[0].handlers, site.exception_handlers);
        let [(back, _, map)] = buffer.user_stack_maps() else { panic!("not one stack map") };
        let [(types::I32, reference)] = map.entries().collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!(*back, site.ret_addr);

        let frame = site.frame_offset.unwrap();
        let look = format!(
            "#include <stdint.h>
             static int wrong = 99;
             void look(long start, long handler, long sp, long fp) {{
               if (handler - start != {second}) wrong = 1;
               else if (fp - sp != {frame}) wrong = 2;
               else if ((uintptr_t)__builtin_return_address(0) - start != {back}) wrong = 3;
               else if (*(int *)(uintptr_t)(sp + {context}) != 77) wrong = 4;
               else wrong = *(int *)(uintptr_t)(sp + {reference}) != 88 ? 5 : 0;
             }}
             long reports(void);
             int main(void) {{ return reports() + wrong; }}"
        );
        let look = Compiler::Gcc.compile(&target, &look, &["-O1"]).unwrap();
        let program = Program::new(&target).object(module.emit().unwrap()).object(look);
        assert_eq!(program.link().unwrap().run().unwrap().end, End::Exit(0), "{triple} {level}");
    }
}

/// Gives what `provoke` does, or else a thrown `int` plus the selector, times the argument.
const CATCHES: &str = "function %catches(i32, f64) -> i32 {
    sig0 = (i32) -> i32 system_v
    fn0 = %provoke sig0
    fn1 = %__cxa_begin_catch(i32) -> i32
    fn2 = %__cxa_end_catch()
block0(v0: i32, v1: f64):
    try_call fn0(v0), sig0, block1(ret0), [ tag0: block2(exn0, exn1) ]
block1(v2: i32):
    return v2
block2(v3: i32, v4: i32):
    v5 = call fn1(v3)
    v6 = load.i32 v5
    call fn2()
    v7 = iadd v6, v4
    v8 = imul v7, v0
    v9 = fcvt_to_sint_sat.i32 v1
    v10 = iadd v8, v9
    return v10
}";

const PROVOKES: &str = r#"
extern "C" int printf(const char *, ...), catches(int, double);
extern "C" int provoke(int kind) {
  if (kind == 2) throw 20;
  if (kind == 3) throw 'c';
  return 5;
}
int main() {
  printf("%d %d", catches(1, 100.5), catches(2, 100.5));
  try { catches(3, 0); } catch (char letter) { printf(" %c", letter); }
}"#;

#[test]
fn a_personality_routine_enters_a_handler_with_its_payload() {
    for &(triple, gnu) in LINUX {
        let target = target(&format!("{triple} is_pic=true opt_level=speed"));
        let mut builder = McuBuilder::new(target, "test", default_libcall_names()).unwrap();
        builder.listing(true).unwind_tables(true).unwrap();
        let mut module = McuModule::new(builder);
        let (id, _) = define(&mut module, "catches", CATCHES);

        // C++'s table: a header, each call with its handler and action, one action and one type.
        let mut sites = Vec::new();
        for call in &module.compiled(id).unwrap().calls {
            let (landing, action) = match call.handlers[..] {
                [Handler::Tag(_, landing)] => (landing, 1),
                _ => (0, 0),
            };
            let length = call.return_offset.unwrap() - call.offset;
            sites.extend([call.offset, length, landing].into_iter().flat_map(u32::to_le_bytes));
            sites.push(action);
        }
        let mut table = [&[0xff, 0x90, 0, 3, sites.len() as u8], &sites[..], &[1, 0]].concat();
        table.resize(table.len().next_multiple_of(4) + 4, 0);
        table[2] = table.len() as u8 - 3;
        let mut description = data(&table);
        let int = module.declare_data("_ZTIi", Linkage::Import, false, false).unwrap();
        let int = module.declare_data_in_data(int, &mut description);
        description.write_data_addr(table.len() as u32 - 4, int, 0);
        let signature = module.make_signature();
        let routine = module.declare_function("__gxx_personality_v0", Linkage::Import, &signature);
        module.set_personality(id, routine.unwrap(), &description).unwrap();

        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("main.cpp"), PROVOKES).unwrap();
        std::fs::write(folder.path().join("text.s"), module.assembly().unwrap()).unwrap();
        std::fs::write(folder.path().join("object.o"), module.emit().unwrap()).unwrap();
        for ours in ["object.o", "text.s"] {
            let script = format!("{gnu}-g++ main.cpp {ours} && qemu-arm -L /usr/{gnu} a.out");
            let output =
                Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
            assert_eq!(output.stdout, b"5 142 c", "{triple} {ours}: {output:?}");
        }
    }
}

/// Thumb-1 copies the high registers to low ones between two pushes.
const SAVES_ALL: &str = "function %saves_all() {
    fn0 = %mcu_asm_nopWTOr5KCTOr6KCTOr7KCTOr8KCTOr9KCTOr10KCTOr11K()
    fn1 = %other()
block0:
    call fn0()
    call fn1()
    return
}";

#[test]
fn outlining_a_part_of_the_prologue_leaves_the_table_alone() {
    let func = cranelift_reader::parse_functions(SAVES_ALL).unwrap().remove(0);
    let [alone, shared] = [1, 6].map(|count| {
        let target = target("thumbv6m-none-eabi opt_level=speed_and_size");
        let mut builder = McuBuilder::new(target, "test", default_libcall_names()).unwrap();
        builder.listing(true).unwind_tables(true).unwrap();
        let mut module = McuModule::new(builder);
        let declare = |number| {
            let id =
                module.declare_function(&format!("f{number}"), Linkage::Export, &func.signature);
            (id.unwrap(), func.clone())
        };
        let functions = (0..count).map(declare).collect();
        module.define_functions(functions).unwrap();
        module.assembly().unwrap()
    });
    assert!(shared.contains("bl outlined"), "{shared}");
    let table =
        |text: &str| text.lines().find(|line| line.contains(".unwind_raw")).unwrap().to_owned();
    assert_eq!(table(&shared), table(&alone));
}

#[test]
fn unwind_tables_are_never_written_unlinked() {
    let mut builder = McuBuilder::new(target(TRIPLES[0]), "", default_libcall_names()).unwrap();
    builder.unwind_tables(true).unwrap();
    let error = McuModule::new(builder).finish().emit().unwrap_err();
    assert!(error.to_string().contains("McuModule::emit"), "{error}");
}
