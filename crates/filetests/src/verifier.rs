//! `test verifier`.

use crate::clif::File;
use crate::summary::Recorder;
use cranelift_codegen::settings::{self, Flags};
use cranelift_codegen::verify_function;

/// Checks that each function has just the errors that its `error:` comments name.
pub(crate) fn test(file: &File, recorder: &mut Recorder) {
    let flags = Flags::new(settings::builder());
    for function in &file.functions {
        let mut errors = verify_function(&function.clif, &flags).err().unwrap_or_default().0;
        let expected = function
            .comments
            .iter()
            .filter_map(|comment| Some((comment, comment.directive("error")?)));
        let mut missing = Vec::new();
        for (comment, text) in expected {
            match errors
                .iter()
                .position(|error| error.location == comment.entity && error.message.contains(text))
            {
                Some(index) => _ = errors.remove(index),
                None => missing.push(format!("line {} lacks the error `{text}`", comment.line)),
            }
        }
        missing.extend(errors.iter().map(|error| format!("unexpected error: {error}")));
        recorder.check(
            function.line,
            if missing.is_empty() { Ok(()) } else { Err(missing.join("\n")) },
        );
    }
}
