//! The helpers that no standard library has. A module defines those that its code calls.

use super::{Helper, Routine};
use crate::Target;
use crate::ext::Attribute;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstBuilder, UserFuncName};

const PREFIX: &str = "__mcu_";

impl Helper {
    pub(crate) fn is_bundled(&self) -> bool {
        self.name.starts_with(PREFIX)
    }

    /// The definition of the helper with this name, if it is a bundled one.
    pub(crate) fn bundled_definition(target: &Target, name: &str) -> Option<Function> {
        let helper = name.starts_with(PREFIX).then(|| Self::named(target, name))??;
        let mut func =
            Function::with_name_signature(UserFuncName::testcase(name), helper.signature());
        // In a helper a product is always expanded in place.
        Attribute::HelperAbi.apply(&mut func);
        Attribute::Optimized.apply(&mut func);
        let (narrow, wide) =
            (func.signature.params[0].value_type, func.signature.returns[0].value_type);
        let block = func.dfg.make_block();
        func.layout.append_block(block);
        let mut cursor = FuncCursor::new(&mut func).at_bottom(block);
        let [a, b] = [(); 2].map(|()| {
            let factor = cursor.func.dfg.append_block_param(block, narrow);
            match helper.routine {
                Routine::SignedProduct(_) => cursor.ins().sextend(wide, factor),
                _ => cursor.ins().uextend(wide, factor),
            }
        });
        let product = cursor.ins().imul(a, b);
        cursor.ins().return_(&[product]);
        Some(func)
    }
}
