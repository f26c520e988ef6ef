//! The Rust side of `isle/prelude.isle`.

/// The names that code generated from the prelude refers to.
pub mod prelude {
    pub use crate::ir::{Access, Area, Op, Shift, System, Type, Value, VectorOp, Width};
    pub use cranelift_codegen::ir::AtomicRmwOp;
    pub use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
    pub type Unit = ();
}

/// The prelude's extractors, but for `def`. The context has fields `func` and `target`.
macro_rules! word_extractors {
    () => {
        fn any_def(&mut self, value: Value) -> (Op, Value, Value, Value) {
            let data = &self.func[value];
            let arg = |index: usize| data.args.get(index).copied().unwrap_or(value);
            (data.op, arg(0), arg(1), arg(2))
        }

        fn type_of(&mut self, value: Value) -> Type {
            self.func[value].ty
        }

        fn arg_count(&mut self, value: Value) -> usize {
            self.func[value].args.len()
        }

        fn arg(&mut self, value: Value, index: usize) -> Value {
            self.func[value].args[index]
        }

        fn access_width(&mut self, access: Access) -> Width {
            access.width
        }

        fn sconst(&mut self, value: Value) -> Option<i32> {
            let spare = 32 - self.target.word_bits;
            Some((self.func.as_word(value)? << spare).cast_signed() >> spare)
        }
    };
}
pub(crate) use word_extractors;

/// Includes the code that `build.rs` made from a folder of rules, as the module `generated`.
macro_rules! include_rules {
    ($folder:literal) => {
        #[allow(warnings, clippy::all, reason = "generated code")]
        mod generated {
            extern crate alloc;
            include!(concat!(env!("OUT_DIR"), "/", $folder, ".rs"));
        }
    };
}
pub(crate) use include_rules;
