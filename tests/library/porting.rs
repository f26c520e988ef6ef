//! What front ends that were written for Cranelift's own back ends do.

use crate::support::{data, module, target};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I16;
use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Opcode, StackSlot};
use cranelift_codegen::isa::unwind::UnwindInfo;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags, SetError};
use cranelift_codegen::{Context, verify_function};
use cranelift_mcu::code::Options;
use cranelift_mcu::{McuModule, Target};
use cranelift_mcu_harness::toolchain::{Compiler, Linker};
use cranelift_mcu_harness::{End, Program};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, ModuleResult};
use cranelift_object::object::{File, Object, ObjectSection};
use gimli::UnwindSection;

fn parse(text: &str) -> Function {
    cranelift_reader::parse_functions(text).unwrap().remove(0)
}

fn define(module: &mut McuModule, name: &str, func: Function) -> (FuncId, Context) {
    let mut context = Context::for_function(func);
    let id = module.declare_function(name, Linkage::Export, &context.func.signature).unwrap();
    module.define_function(id, &mut context).unwrap();
    (id, context)
}

fn exit(target: &Target, object: Vec<u8>) -> End {
    Program::new(target).object(object).link().unwrap().run().unwrap().end
}

#[test]
fn an_owned_isa_leads_back_to_its_target() {
    let [m4, m7]: [OwnedTargetIsa; 2] = ["cortex-m4", "cortex-m7"]
        .map(|cpu| target(&format!("thumbv7em-none-eabihf cpu={cpu}")).into());
    assert_eq!(m4.pointer_bytes(), 4);
    assert_eq!(Target::try_from(m4.clone()).unwrap().cpu(), "cortex-m4");
    let module = module(&m7.try_into().unwrap());
    assert_eq!(Target::try_from(module.isa()).unwrap().cpu(), "cortex-m7");
    let foreign = isa::lookup_by_name("aarch64").unwrap().finish(Flags::new(settings::builder()));
    assert!(Target::try_from(foreign.unwrap()).unwrap_err().to_string().contains("aarch64"));
}

#[test]
fn a_cpu_is_enabled_as_a_preset_is() {
    let mut builder = cranelift_mcu::lookup_by_name("thumbv7em-none-eabi").unwrap();
    for (name, cpu) in [("cortex-m7", "cortex-m7"), ("cortex_m4", "cortex-m4")] {
        builder.enable(name).unwrap();
        assert_eq!(builder.finish(Flags::new(settings::builder())).unwrap().cpu(), cpu);
    }
    assert!(matches!(builder.enable("cortex-m0"), Err(SetError::BadValue(_))));
    assert!(matches!(builder.enable("cortex-m99"), Err(SetError::BadName(_))));
}

/// Loads its result from a slot, by a 16-bit address, which CLIF's text cannot express.
fn narrow() -> Function {
    let mut func = parse("function %main() -> i16 {\n ss0 = explicit_slot 2\nblock0:\n}");
    let (block, flags) = (func.layout.entry_block().unwrap(), MemFlagsData::trusted());
    let mut cursor = FuncCursor::new(&mut func).at_bottom(block);
    let address = cursor.ins().stack_addr(I16, StackSlot::from_u32(0), 0);
    let half = cursor.ins().iconst(I16, 21);
    let sum = cursor.ins().iadd(half, half);
    cursor.ins().store(flags, sum, address, 0);
    let loaded = cursor.ins().load(I16, flags, address, 0);
    cursor.ins().return_(&[loaded]);
    func
}

#[test]
fn is_pic_changes_nothing_on_msp430() {
    let [plain, pic] = ["msp430", "msp430 is_pic=true"].map(|description| {
        let mut module = module(&target(description));
        let (main, _) = define(&mut module, "main", narrow());
        let mut table = data(&[0; 2]);
        let main = module.declare_func_in_data(main, &mut table);
        table.write_function_addr(0, main);
        let id = module.declare_data("table", Linkage::Export, false, false).unwrap();
        module.define_data(id, &table).unwrap();
        module.emit().unwrap()
    });
    assert!(plain == pic);
    assert!(target("msp430").with_setting("is_pic", "true").is_err());
}

#[test]
fn sixteen_bit_addresses_are_verified_and_optimised() {
    let target = target("msp430 opt_level=speed");
    let mut context = Context::for_function(narrow());
    assert!(verify_function(&context.func, target.flags()).is_err());
    target.verify_function(&context.func).unwrap();
    let mut malformed = narrow();
    malformed.signature.returns.clear();
    assert!(target.verify_function(&malformed).is_err());
    assert!(target.optimize(&mut Context::for_function(malformed)).is_err());

    target.optimize(&mut context).unwrap();
    let func = context.func;
    let insts = func.layout.block_insts(func.layout.entry_block().unwrap());
    let opcodes = Vec::from_iter(insts.map(|inst| func.dfg.insts[inst].opcode()));
    assert!(![Opcode::Iadd, Opcode::Load].iter().any(|it| opcodes.contains(it)), "{func}");
    let mut module = module(&target);
    define(&mut module, "main", func);
    assert_eq!(exit(&target, module.emit().unwrap()), End::Exit(42));
}

#[test]
fn the_target_says_which_float_operations_are_calls() {
    for description in [
        "msp430",
        "thumbv7em-none-eabi",
        "thumbv7em-none-eabihf",
        "thumbv7em-none-eabihf cpu=cortex-m7",
    ] {
        let target = target(description);
        let is_native = |inst| {
            let text = format!(
                "function %f(f32) -> f32 {{\nblock0(v0: f32):\n v1 = {inst}\n return v1\n}}"
            );
            target.compile_function(&parse(&text), &Options::default()).unwrap().calls.is_empty()
        };
        assert_eq!(target.has_native_fma(), is_native("fma v0, v0, v0"), "{description}");
        assert_eq!(target.has_round(), is_native("floor v0"), "{description}");
    }
}

/// The frame's address and the saved registers at `offset` in the one function of a `.debug_frame`.
fn frame_at(section: &[u8], offset: u32) -> (gimli::CfaRule<usize>, Vec<(u16, i64)>) {
    let mut frames = gimli::DebugFrame::new(section, gimli::LittleEndian);
    frames.set_address_size(4);
    let (bases, mut context) = (Default::default(), gimli::UnwindContext::new());
    let cie = gimli::DebugFrame::cie_from_offset;
    let row = frames.unwind_info_for_address(&bases, &mut context, offset.into(), cie).unwrap();
    let mut saved = Vec::new();
    for (register, rule) in row.registers() {
        let gimli::RegisterRule::Offset(at) = *rule else { panic!("{rule:?}") };
        match register.0 {
            29 | 30 => {}
            d @ 256.. => saved.extend([(64 + 2 * (d - 256), at), (65 + 2 * (d - 256), at + 4)]),
            other => saved.push((other, at)),
        }
    }
    saved.sort();
    (row.cfa().clone(), saved)
}

#[test]
fn unwind_info_agrees_with_the_object_at_every_call() {
    let text = "function %f(i32, f32) -> i32, f32 {
        ss0 = explicit_slot 40
        fn0 = %g(i32)
    block0(v0: i32, v1: f32):
        v2 = stack_addr.i32 ss0
        call fn0(v2)
        call fn0(v0)
        return v0, v1
    }";
    for triple in ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "armv7a-none-eabi", "msp430"] {
        let target = target(triple);
        let mut module = module(&target);
        let (id, context) = define(&mut module, "f", parse(text));
        let info = context.compiled_code().unwrap().create_unwind_info(module.isa()).unwrap();
        let Some(UnwindInfo::SystemV(info)) = info else { panic!("{info:?}") };
        let mut table = gimli::write::FrameTable::default();
        let cie = table.add_cie(target.create_systemv_cie());
        table.add_fde(cie, info.to_fde(gimli::write::Address::Constant(0)));
        let mut ours = gimli::write::DebugFrame(gimli::write::EndianVec::new(gimli::LittleEndian));
        table.write_debug_frame(&mut ours).unwrap();

        let calls = module.compiled(id).unwrap().calls.clone();
        let object = module.emit().unwrap();
        let file = File::parse(&object[..]).unwrap();
        let theirs = file.section_by_name(".debug_frame").unwrap().data().unwrap();
        assert_eq!(calls.len(), 2);
        for call in calls {
            let expected = frame_at(theirs, call.offset);
            assert!(expected.1.len() > 1, "{triple}");
            assert_eq!(frame_at(ours.0.slice(), call.offset), expected, "{triple}");
        }
    }
}

/// Divides the second byte of the first data object, as 64 bits, and goes through a jump table to
/// a last call of the first function.
const REFERRING: &str = "function u0:1() -> i8 uext {
    fn0 = colocated u1:0()
    fn1 = colocated u0:0(i8) -> i8 uext
    gv0 = symbol colocated userextname0+1
block0:
    v0 = symbol_value.i32 gv0
    v1 = uload8.i64 notrap v0
    v2 = uload8.i64 notrap v0-1
    v20 = ishl v1, v2
    v3 = udiv v20, v2
    v4 = ireduce.i8 v3
    v5 = uload8.i32 notrap v0-1
    br_table v5, block1, [block2, block1, block3, block2, block4, block1, block4]
block1:
    v6 = iconst.i8 1
    return v6
block2:
    v7 = bnot v4
    return v7
block3:
    v8 = call fn1(v4)
    return v8
block4:
    v9 = ineg v4
    return v9
}";

/// A module that has all but `main`.
fn surroundings(target: &Target) -> McuModule {
    let mut module = module(target);
    let bytes = module.declare_data("bytes", Linkage::Hidden, true, false).unwrap();
    module.define_data(bytes, &data(&[2, 21])).unwrap();
    let same = "function u0:0(i8) -> i8 uext {\nblock0(v0: i8):\n return v0\n}";
    define(&mut module, "same", parse(same));
    module
}

/// Compiles `main` in one module, and gives its bytes to another.
#[expect(clippy::result_large_err, reason = "the error is Cranelift's")]
fn copied(target: &Target) -> ModuleResult<Vec<u8>> {
    let (id, context) = define(&mut surroundings(target), "main", parse(REFERRING));
    let buffer = &context.compiled_code().unwrap().buffer;
    let relocs =
        buffer.relocs().iter().map(|it| ModuleReloc::from_mach_reloc(it, &context.func, id));
    let mut module = surroundings(target);
    let id = module.declare_function("main", Linkage::Export, &context.func.signature)?;
    module.define_function_bytes(
        id,
        buffer.alignment.into(),
        buffer.data(),
        &Vec::from_iter(relocs),
    )?;
    module.emit()
}

#[test]
fn compiled_code_can_be_defined_as_bytes() {
    for description in [
        "thumbv6m-none-eabi",
        "thumbv7m-none-eabi opt_level=speed",
        "thumbv7m-none-eabi opt_level=speed_and_size is_pic=true",
        "thumbv7m-none-eabi opt_level=speed execute_only=true",
        "armv7a-none-eabi opt_level=speed",
        "msp430 opt_level=speed",
    ] {
        let target = target(description);
        assert_eq!(
            exit(&target, copied(&target).expect(description)),
            End::Exit(42),
            "{description}"
        );
    }
    let error = copied(&target("thumbv6m-none-eabi execute_only=true")).unwrap_err().to_string();
    assert!(error.contains("no relocation"), "{error}");
}

#[test]
fn padding_lies_between_blocks_in_objects_and_in_text() {
    for (triple, setting) in [
        ("thumbv6m-none-eabi", 13),
        ("thumbv7m-none-eabi", 1),
        ("thumbv7m-none-eabi", 18),
        ("armv7a-none-eabi", 14),
        ("msp430", 12),
    ] {
        let target = target(&format!("{triple} bb_padding_log2_minus_one={setting}"));
        let mut module = surroundings(&target);
        let (id, _) = define(&mut module, "main", parse(REFERRING));
        assert!(module.compiled(id).unwrap().bytes.len() > 4 << (setting - 1), "{triple}");
        let text = Compiler::Gcc.assemble(&target, &module.assembly().unwrap()).unwrap();
        for object in [text, module.emit().unwrap()] {
            let image = Program::new(&target).object(object).link_with(Linker::Gnu).unwrap();
            assert_eq!(image.run().unwrap().end, End::Exit(42), "{triple}");
        }
    }
    let most = target("thumbv7m-none-eabi bb_padding_log2_minus_one=25");
    let error = most.compile_function(&parse(REFERRING), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("padding"), "{error}");
    assert!(most.with_setting("bb_padding_log2_minus_one", "26").is_err());
}
