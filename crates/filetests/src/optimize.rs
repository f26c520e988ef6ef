//! `test optimize`.

use crate::clif::{Error, File, Function};
use crate::compile::guarded;
use crate::expectations;
use crate::summary::Recorder;
use cranelift_codegen::ir::UserFuncName;
use cranelift_mcu::Target;
use cranelift_mcu::code::{Observer, Options};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub(crate) fn test(file: &File, target: &Target, recorder: &mut Recorder) {
    for function in &file.functions {
        match text(function, target) {
            Ok(text) => {
                recorder.check(function.line, expectations::filecheck(file, function, &text))
            }
            Err(error) => recorder.fail(error.line, 1, error.message),
        }
    }
}

/// Keeps the CLIF that the mid-end leaves.
#[derive(Debug, Default)]
struct MidEnd(OnceLock<String>);

impl Observer for MidEnd {
    fn after_pass(&self, _: &UserFuncName, pass: &'static str, _: Duration, state: &dyn Display) {
        if pass == "mid-end" {
            self.0.get_or_init(|| state.to_string());
        }
    }
}

/// The function's CLIF after optimisation, whether or not the later stages accept it.
pub(crate) fn text(function: &Function, target: &Target) -> Result<String, Error> {
    let (mid_end, mut options) = (Arc::new(MidEnd::default()), Options::default());
    options.observer = Some(mid_end.clone());
    let mut clif = function.clif.clone();
    clif.srclocs.clear();
    let compiled = guarded(function.line, || {
        target.compile_function(&clif, &options).map_err(|error| function.explain(&error))
    });
    let unseen = || compiled.err().unwrap_or(Error::new(function.line, "the mid-end did not run"));
    mid_end.0.get().cloned().ok_or_else(unseen)
}
