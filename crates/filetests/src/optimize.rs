//! `test optimize`.

use crate::clif::{Error, File, Function};
use crate::expectations;
use crate::summary::Recorder;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_mcu::{McuBuilder, McuModule, Target};
use cranelift_module::Module;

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

/// The function's CLIF after optimisation.
pub(crate) fn text(function: &Function, target: &Target) -> Result<String, Error> {
    let at = |error: &dyn std::fmt::Display| Error::new(function.line, error);
    let builder =
        McuBuilder::new(target.clone(), "test", cranelift_module::default_libcall_names());
    let module = McuModule::new(builder.map_err(|error| at(&error))?);
    let mut context = Context::for_function(function.clif.clone());
    context.func.srclocs.clear();
    context.verify(module.isa()).map_err(|error| at(&error))?;
    context.optimize(module.isa(), &mut ControlPlane::default()).map_err(|error| at(&error))?;
    Ok(context.func.to_string())
}
