//! The `main` of a run test.
//!
//! Each function gets one trampoline, which loads arguments from memory and writes the results out.
//! Each case is only a row of a table: the trampoline's address, and the arguments' address.

use super::case::Case;
use crate::clif::Function;
use anyhow::Result;
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, Type, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_mcu::{McuModule, Target};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module};

/// The alignment of the largest type.
const ALIGNMENT: usize = 16;

/// The object that defines `main`. The cases of one function must be next to each other.
pub(super) fn object(target: &Target, cases: &[Case]) -> Result<Vec<u8>> {
    let mut driver = Driver {
        module: super::module(target)?,
        pointer: target.pointer_type(),
        functions: Vec::new(),
    };
    let word = driver.pointer.bytes() as usize;
    let table = driver.module.declare_data("driver.table", Linkage::Local, false, false)?;
    let mut description = DataDescription::new();
    let own_address = driver.module.declare_data_in_data(table, &mut description);
    let mut bytes = vec![0; 2 * word * cases.len()];
    let mut rows = (0..).step_by(2 * word);
    for group in cases.chunk_by(|left, right| std::ptr::eq(left.function, right.function)) {
        let trampoline = driver.trampoline(group[0].function)?;
        let trampoline = driver.module.declare_func_in_data(trampoline, &mut description);
        let (offsets, size) = layout(&group[0].function.clif.signature.params);
        for (case, row) in group.iter().zip(rows.by_ref()) {
            let start = bytes.len().next_multiple_of(size.next_power_of_two().min(ALIGNMENT));
            bytes.resize(start + size, 0);
            for (argument, offset) in case.arguments.iter().zip(&offsets) {
                argument.write_to_slice_le(&mut bytes[start + offset..]);
            }
            description.write_function_addr(row, trampoline);
            description.write_data_addr(row + word as u32, own_address, start as i64);
        }
    }
    description.define(bytes.into());
    description.set_align(ALIGNMENT as u64);
    driver.module.define_data(table, &description)?;
    driver.main(table)?;
    driver.module.define_functions(driver.functions)?;
    Ok(driver.module.emit()?)
}

/// The most bytes that the table for `cases` takes.
pub(super) fn table_size(cases: &[Case]) -> usize {
    let row = |case: &Case| {
        8 + layout(&case.function.clif.signature.params).1.next_multiple_of(ALIGNMENT)
    };
    cases.iter().map(row).sum()
}

/// The results in what a trampoline wrote.
pub(super) fn results(signature: &Signature, output: &[u8]) -> Option<Vec<DataValue>> {
    let (offsets, size) = layout(&signature.returns);
    let read = |(result, offset): (&AbiParam, usize)| {
        DataValue::read_from_slice_le(&output[offset..], result.value_type)
    };
    (output.len() == size).then(|| signature.returns.iter().zip(offsets).map(read).collect())
}

/// The offsets of naturally aligned values, and their whole size.
fn layout(values: &[AbiParam]) -> (Vec<usize>, usize) {
    let mut end = 0usize;
    let place = |value: &AbiParam| {
        let size = value.value_type.bytes() as usize;
        end = end.next_multiple_of(size) + size;
        end - size
    };
    (values.iter().map(place).collect(), end)
}

struct Driver {
    module: McuModule,
    pointer: Type,
    functions: Vec<(FuncId, ir::Function)>,
}

impl Driver {
    /// A C signature with words for its parameters and results.
    fn signature(&self, parameters: usize, results: usize) -> Signature {
        let mut signature = self.module.make_signature();
        signature.params = vec![AbiParam::new(self.pointer); parameters];
        signature.returns = vec![AbiParam::new(self.pointer); results];
        signature
    }

    /// Adds a function of one word and one block.
    fn define(
        &mut self,
        (name, linkage): (&str, Linkage),
        results: usize,
        body: impl FnOnce(&mut Self, &mut FunctionBuilder, Value) -> Result<()>,
    ) -> Result<FuncId> {
        let mut clif = ir::Function::new();
        clif.signature = self.signature(1, results);
        let id = self.module.declare_function(name, linkage, &clif.signature)?;
        let mut context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut clif, &mut context);
        let block = builder.create_block();
        builder.append_block_params_for_function_params(block);
        builder.switch_to_block(block);
        let parameter = builder.block_params(block)[0];
        body(self, &mut builder, parameter)?;
        self.functions.push((id, clif));
        Ok(id)
    }

    fn address(&self, builder: &mut FunctionBuilder, data: DataId) -> Value {
        let symbol = self.module.declare_data_in_func(data, builder.func);
        builder.ins().symbol_value(self.pointer, symbol)
    }

    fn trampoline(&mut self, function: &Function) -> Result<FuncId> {
        let signature = &function.clif.signature;
        let callee = self.module.declare_function(
            &super::symbol(&function.name),
            Linkage::Import,
            signature,
        )?;
        let write = self.module.declare_function(
            "harness_write",
            Linkage::Import,
            &self.signature(2, 0),
        )?;
        let (result_offsets, size) = layout(&signature.returns);
        let buffer = self.module.declare_anonymous_data(true, false)?;
        let mut description = DataDescription::new();
        description.define_zeroinit(size);
        description.set_align(size.next_power_of_two().min(ALIGNMENT) as u64);
        self.module.define_data(buffer, &description)?;

        let name = format!("driver.call.{}", function.name);
        self.define((&name, Linkage::Local), 0, |driver, builder, address| {
            let flags = MemFlagsData::trusted();
            let arguments: Vec<_> = (signature.params.iter().zip(layout(&signature.params).0))
                .map(|(parameter, offset)| {
                    builder.ins().load(parameter.value_type, flags, address, offset as i32)
                })
                .collect();
            let callee = driver.module.declare_func_in_func(callee, builder.func);
            let call = builder.ins().call(callee, &arguments);
            let buffer = driver.address(builder, buffer);
            for (result, offset) in
                builder.inst_results(call).to_vec().into_iter().zip(result_offsets)
            {
                builder.ins().store(flags, result, buffer, offset as i32);
            }
            let write = driver.module.declare_func_in_func(write, builder.func);
            let size = builder.ins().iconst(driver.pointer, size as i64);
            builder.ins().call(write, &[buffer, size]);
            builder.ins().return_(&[]);
            Ok(())
        })
    }

    fn main(&mut self, table: DataId) -> Result<FuncId> {
        self.define(("main", Linkage::Export), 1, |driver, builder, index| {
            let (pointer, flags) = (driver.pointer, MemFlagsData::trusted());
            let table = driver.address(builder, table);
            let shift = builder.ins().iconst(pointer, i64::from((2 * pointer.bytes()).ilog2()));
            let offset = builder.ins().ishl(index, shift);
            let row = builder.ins().iadd(table, offset);
            let trampoline = builder.ins().load(pointer, flags, row, 0);
            let arguments = builder.ins().load(pointer, flags, row, pointer.bytes() as i32);
            let signature = builder.import_signature(driver.signature(1, 0));
            builder.ins().call_indirect(signature, trampoline, &[arguments]);
            let success = builder.ins().iconst(pointer, 0);
            builder.ins().return_(&[success]);
            Ok(())
        })
    }
}
