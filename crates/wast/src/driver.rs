//! The program that carries steps out on the board.

use anyhow::Result;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, MemFlagsData, UserFuncName, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_mcu::ext::Intrinsic;
use cranelift_mcu::{McuBuilder, McuModule, Target};
use cranelift_mcu_wasm::abi::{Control, Pager};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module, default_libcall_names};
use std::mem::offset_of;

/// An address-sized value that the linker works out.
#[derive(Clone, Debug)]
pub(crate) enum Word {
    Number(u32),
    Function(String),
    /// An address in the RAM that instances share.
    Arena(u32),
    /// An address among the bytes that steps bring with them.
    Buffer(u32),
}

/// Calls a function if there is one, and then reports its status and some bytes.
#[derive(Clone)]
pub(crate) struct Step {
    pub call: Option<(String, [Word; 3])>,
    pub report: (Word, u32),
}

/// The function `(to, from, length)` that the driver has for steps to call.
pub(crate) const COPY: &str = "driver_copy";

/// The function `(to, context, length)` that copies the start of a paged memory.
pub(crate) const GATHER: &str = "driver_gather";

/// The words of a step: its function, three arguments, and the address and length to report.
const STEP_WORDS: usize = 6;

/// What steps need in memory.
#[derive(Default)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub buffer: Vec<u8>,
    /// The addresses to put in `buffer`.
    pub addresses: Vec<(u32, Word)>,
    pub arena_size: u32,
}

struct Driver {
    module: McuModule,
    arena: DataId,
    buffer: DataId,
}

/// An object whose `main(case)` carries out that step.
pub(crate) fn object(target: &Target, plan: &Plan) -> Result<Vec<u8>> {
    let mut module =
        McuModule::new(McuBuilder::new(target.clone(), "driver", default_libcall_names())?);
    let mut data = |name, writable| {
        module.declare_data(name, Linkage::Local, writable, false).map_err(Box::new)
    };
    let (arena, buffer, steps) =
        (data("arena", true)?, data("buffer", true)?, data("steps", false)?);
    let mut driver = Driver { module, arena, buffer };
    driver.define_code(steps)?;

    let word = target.pointer_type().bytes();
    let words = plan.steps.iter().flat_map(|step| {
        let (function, [a, b, c]) = match step.call.clone() {
            Some((function, arguments)) => (Word::Function(function), arguments),
            None => (Word::Number(0), [0; 3].map(Word::Number)),
        };
        [function, a, b, c, step.report.0.clone(), Word::Number(step.report.1)]
    });
    let table: Vec<_> = (0..).step_by(word as usize).zip(words).collect();
    driver.define_data(steps, vec![0; table.len() * word as usize], &table)?;
    driver.define_data(buffer, plan.buffer.clone(), &plan.addresses)?;
    let mut zeros = DataDescription::new();
    zeros.define_zeroinit(plan.arena_size as usize);
    zeros.set_align(8);
    driver.module.define_data(arena, &zeros)?;
    Ok(driver.module.emit()?)
}

impl Driver {
    fn declare(&mut self, name: &str, linkage: Linkage, params: usize) -> Result<FuncId> {
        let (mut signature, word) =
            (self.module.make_signature(), AbiParam::new(self.module.target().pointer_type()));
        (signature.params, signature.returns) = (vec![word; params], vec![word]);
        Ok(self.module.declare_function(name, linkage, &signature)?)
    }

    fn define_data(&mut self, id: DataId, mut bytes: Vec<u8>, words: &[(u32, Word)]) -> Result<()> {
        let mut description = DataDescription::new();
        let size = self.module.target().pointer_type().bytes() as usize;
        for &(offset, ref word) in words {
            match *word {
                Word::Number(number) => {
                    bytes[offset as usize..][..size].copy_from_slice(&number.to_le_bytes()[..size])
                }
                Word::Function(ref name) => {
                    let function = self.declare(name, Linkage::Import, 3)?;
                    let function = self.module.declare_func_in_data(function, &mut description);
                    description.write_function_addr(offset, function);
                }
                Word::Arena(addend) | Word::Buffer(addend) => {
                    let data =
                        if matches!(word, Word::Arena(_)) { self.arena } else { self.buffer };
                    let data = self.module.declare_data_in_data(data, &mut description);
                    description.write_data_addr(offset, data, addend.into());
                }
            }
        }
        description.define(bytes.into());
        description.set_align(8);
        Ok(self.module.define_data(id, &description)?)
    }

    fn function(
        &mut self,
        id: FuncId,
        body: impl FnOnce(&mut McuModule, &mut FunctionBuilder, &[Value]),
    ) -> (FuncId, Function) {
        let signature = self.module.declarations().get_function_decl(id).signature.clone();
        let mut func = Function::with_name_signature(UserFuncName::user(0, id.as_u32()), signature);
        let mut scratch = FunctionBuilderContext::new();
        let mut b = FunctionBuilder::new(&mut func, &mut scratch);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let params = b.block_params(entry).to_vec();
        body(&mut self.module, &mut b, &params);
        let zero = b.ins().iconst(self.module.target().pointer_type(), 0);
        b.ins().return_(&[zero]);
        b.seal_all_blocks();
        b.finalize(self.module.target().frontend_config());
        (id, func)
    }

    fn define_code(&mut self, steps: DataId) -> Result<()> {
        let word = self.module.target().pointer_type();
        let (copy, main) =
            (self.declare(COPY, Linkage::Export, 3)?, self.declare("main", Linkage::Export, 1)?);
        let write = self.declare("harness_write", Linkage::Import, 2)?;
        let step_signature = self.module.declarations().get_function_decl(copy).signature.clone();
        let copy = self.function(copy, |_, b, params| {
            let memcpy = Intrinsic::Memcpy(1).import(b.func, &[word; 3], &[]);
            b.ins().call(memcpy, params);
        });
        let gather_id = self.declare(GATHER, Linkage::Export, 3)?;
        let gather = self.function(gather_id, gather);
        let main = self.function(main, |module, b, params| {
            let (table, write) = (
                module.declare_data_in_func(steps, b.func),
                module.declare_func_in_func(write, b.func),
            );
            let table = b.ins().symbol_value(word, table);
            let offset = b.ins().imul_imm_u(params[0], STEP_WORDS as i64 * i64::from(word.bytes()));
            let step = b.ins().iadd(table, offset);
            let [function, arguments @ .., bytes, length]: [_; STEP_WORDS] =
                std::array::from_fn(|index| {
                    b.ins().load(
                        word,
                        MemFlagsData::trusted(),
                        step,
                        index as i32 * word.bytes() as i32,
                    )
                });

            let (call, report) = (b.create_block(), b.create_block());
            let status = b.append_block_param(report, word);
            b.ins().brif(function, call, &[], report, &[function.into()]);
            b.switch_to_block(call);
            let signature = b.import_signature(step_signature);
            let call = b.ins().call_indirect(signature, function, &arguments);
            let result = b.inst_results(call)[0];
            b.ins().jump(report, &[result.into()]);

            b.switch_to_block(report);
            b.ins().call(write, &[bytes, length]);
            let done = b.create_block();
            b.ins().return_(&[status]);
            b.switch_to_block(done);
        });
        Ok(self.module.define_functions(vec![copy, gather, main])?)
    }
}

/// Asks the pager for one piece after another.
fn gather(module: &mut McuModule, b: &mut FunctionBuilder, params: &[Value]) {
    let (&[to, context, length], word) = (params, module.target().pointer_type()) else {
        unreachable!("a step has three arguments")
    };
    let [head, body, zeros, bytes, done] = [(); 5].map(|()| b.create_block());
    let (address, zero) = (b.append_block_param(head, word), b.ins().iconst(word, 0));
    b.ins().jump(head, &[zero.into()]);
    b.switch_to_block(head);
    let left = b.ins().isub(length, address);
    b.ins().brif(left, body, &[], done, &[]);

    b.switch_to_block(body);
    let mut signature = module.make_signature();
    signature.params = [word, I32].map(AbiParam::new).into();
    signature.returns = vec![AbiParam::new(I64)];
    let field =
        offset_of!(Pager, piece) as i32 - (size_of::<Pager>() + size_of::<Control>()) as i32;
    let (signature, piece) = (
        b.import_signature(signature),
        b.ins().load(word, MemFlagsData::trusted(), context, field),
    );
    let wide = if word == I32 { address } else { b.ins().uextend(I32, address) };
    let call = b.ins().call_indirect(signature, piece, &[context, wide]);
    let piece = b.inst_results(call)[0];
    let [from, found] =
        [piece, b.ins().ushr_imm_u(piece, 32)].map(|half| b.ins().ireduce(word, half));
    let (part, to) = (b.ins().umin(found, left), b.ins().iadd(to, address));
    let next = b.ins().iadd(address, part);
    b.ins().brif(from, bytes, &[], zeros, &[]);

    for (block, intrinsic) in [(bytes, Intrinsic::Memcpy(1)), (zeros, Intrinsic::Memset(1))] {
        b.switch_to_block(block);
        let source = if block == zeros { b.ins().iconst(I8, 0) } else { from };
        let types = [word, b.func.dfg.value_type(source), word];
        let callee = intrinsic.import(b.func, &types, &[]);
        b.ins().call(callee, &[to, source, part]);
        b.ins().jump(head, &[next.into()]);
    }
    b.switch_to_block(done);
}
