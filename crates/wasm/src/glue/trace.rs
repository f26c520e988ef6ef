//! Copying the native stack at a trap. Only a host that gives a buffer links this.

use crate::abi::Trace;
use crate::emit::Emitter;
use crate::layout::control::EXIT;
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I32;
use std::mem::offset_of;

/// `recorder(status, trace, stack pointer) -> status`.
pub(super) fn recorder(e: &mut Emitter) {
    let ([status, trace, stack], word) = (e.word_params(), e.env.target.pointer_type());
    let (address, exit) = (e.get(e.env.layout.trap_address()), e.get(EXIT));
    let depth = e.b.ins().isub(exit, stack);
    e.store(address, trace, offset_of!(Trace, address) as i32);
    e.store(status, trace, offset_of!(Trace, status) as i32);
    e.store(depth, trace, offset_of!(Trace, depth) as i32);
    let capacity = e.load(I32, trace, offset_of!(Trace, capacity) as i32);
    let (length, head) = (e.b.ins().umin(depth, capacity), e.b.create_block());
    let left = e.b.append_block_param(head, I32);
    e.b.ins().jump(head, &[length.into()]);

    e.b.switch_to_block(head);
    let done = e.begin_if(left);
    let left = e.offset(left, -(word.bytes() as i32));
    let [from, to] = [stack, trace].map(|start| e.b.ins().iadd(start, left));
    let value = e.load(word, from, 0);
    e.store(value, to, size_of::<Trace>() as i32);
    e.b.ins().jump(head, &[left.into()]);

    e.b.switch_to_block(done);
    e.b.ins().return_(&[e.params[0]]);
}
