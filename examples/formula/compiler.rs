//! A front end for functions of one integer, written in postfix: `square: x x *`.
//!
//! A word is `x`, a number, `+`, `-`, `*` or `/`, or else a function of one `int`, which may be C's.

use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Value};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_mcu::{McuBuilder, McuModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compiles one definition a line to an ELF object.
pub fn compile(triple: &str, source: &str) -> Result<Vec<u8>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed_and_size")?;

    // Only these two lines would be different with cranelift-object.
    let target = cranelift_mcu::lookup_by_name(triple)?.finish(Flags::new(flags))?;
    let mut module = McuModule::new(McuBuilder::new(target, "formula", default_libcall_names())?);

    for line in source.lines().filter(|line| !line.trim().is_empty()) {
        let (name, body) = line.split_once(':').ok_or("expected `name: words`")?;
        define(&mut module, name.trim(), body)?;
    }
    Ok(module.finish().emit()?)
}

/// C's `int (int)`. On these targets an `int` is as wide as a pointer.
fn signature(module: &impl Module) -> Signature {
    let int = vec![AbiParam::new(module.target_config().pointer_type())];
    Signature { params: int.clone(), returns: int, ..module.make_signature() }
}

fn define(module: &mut impl Module, name: &str, body: &str) -> Result<()> {
    let mut context = module.make_context();
    context.func.signature = signature(module);
    let id = module.declare_function(name, Linkage::Export, &context.func.signature)?;

    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);

    let x = builder.block_params(entry)[0];
    let mut stack = Vec::new();
    for word in body.split_whitespace() {
        let value = translate(module, &mut builder, word, x, &mut stack)?;
        stack.push(value);
    }
    let [result] = stack[..] else { return Err(format!("`{name}` must leave one value").into()) };
    builder.ins().return_(&[result]);
    builder.finalize(module.target_config());
    Ok(module.define_function(id, &mut context)?)
}

fn translate(
    module: &mut impl Module,
    builder: &mut FunctionBuilder,
    word: &str,
    x: Value,
    stack: &mut Vec<Value>,
) -> Result<Value> {
    let mut pop = || stack.pop().ok_or(format!("`{word}` lacks an operand"));
    Ok(match (word, word.parse::<i16>()) {
        ("x", _) => x,
        (_, Ok(number)) => {
            builder.ins().iconst(module.target_config().pointer_type(), i64::from(number))
        }
        ("+" | "-" | "*" | "/", _) => {
            let (right, left) = (pop()?, pop()?);
            match word {
                "+" => builder.ins().iadd(left, right),
                "-" => builder.ins().isub(left, right),
                "*" => builder.ins().imul(left, right),
                _ => builder.ins().sdiv(left, right),
            }
        }
        _ => {
            let callee = module.declare_function(word, Linkage::Import, &signature(module))?;
            let callee = module.declare_func_in_func(callee, builder.func);
            let call = builder.ins().call(callee, &[pop()?]);
            builder.inst_results(call)[0]
        }
    })
}
