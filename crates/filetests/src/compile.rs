//! `test compile`.

use crate::clif::{Error, File, Function};
use crate::expectations;
use crate::summary::Recorder;
use cranelift_mcu::Target;
use cranelift_mcu::code::{Options, Symbol};
use std::panic::{self, AssertUnwindSafe};

/// Compiles each function, and checks its `error:` comment or else its filecheck lines.
pub(crate) fn test(file: &File, target: &Target, must_fail: bool, recorder: &mut Recorder) {
    for function in &file.functions {
        let expected = (function.comments.iter())
            .find_map(|comment| Some((comment.line, comment.directive("error")?)));
        match (listing(function, target), expected) {
            (Err(error), _) if error.is_internal() => {
                recorder.fail(error.line, 1, error.message);
            }
            (Err(error), Some((line, text))) => {
                // A comment after the function does not say where the error is.
                let right = error.message.contains(text)
                    && (line == error.line || line > function.last_line());
                let reason = || format!("expected the error `{text}` here, but got: {error}");
                recorder.check(line, right.then_some(()).ok_or_else(reason));
            }
            (Err(_), None) if must_fail => recorder.check(function.line, Ok(())),
            (Err(error), None) => recorder.fail(error.line, 1, error.message),
            (Ok(_), _) if must_fail || expected.is_some() => {
                recorder.fail(
                    function.line,
                    1,
                    format!("`{}` compiled, but should not", function.name),
                );
            }
            (Ok(text), _) => {
                let comments = file.preamble.iter().chain(&function.comments);
                recorder.check(function.line, expectations::filecheck(comments, &text))
            }
        }
    }
}

/// How the message of a fault in the compiler starts.
pub(crate) const INTERNAL: &str = "internal compiler error";

/// The function's assembly text.
pub(crate) fn listing(function: &Function, target: &Target) -> Result<String, Error> {
    let mut options = Options::default();
    options.listing = true;
    let compiled = guarded(function.line, || {
        target.compile_function(&function.clif, &options).map_err(|error| function.explain(&error))
    })?;
    Ok(compiled.listing.unwrap_or_default().render(".L", |symbol| match symbol {
        Symbol::Start => function.name.clone(),
        other => other.to_string(),
    }))
}

/// Turns a panic into an error, so that one fault in the compiler does not hide the other results.
pub(crate) fn guarded<T>(line: usize, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::new(line, format!("{INTERNAL}: {text}")))
    })
}
