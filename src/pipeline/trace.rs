//! Tells an observer, if there is one, of each pass.

use crate::code::{Observer, Options};
use cranelift_codegen::ir::UserFuncName;
use std::fmt::Display;
use std::time::Instant;

pub struct Trace<'a> {
    function: &'a UserFuncName,
    /// With the time at which the last pass ended.
    observer: Option<(&'a dyn Observer, Instant)>,
}

impl<'a> Trace<'a> {
    pub fn new(function: &'a UserFuncName, options: &'a Options) -> Self {
        Self {
            function,
            observer: options.observer.as_deref().map(|observer| (observer, Instant::now())),
        }
    }

    pub fn done(&mut self, pass: &'static str, state: &dyn Display) {
        if let Some((observer, start)) = &mut self.observer {
            observer.after_pass(self.function, pass, start.elapsed(), state);
            *start = Instant::now();
        }
    }

    pub fn run<S: Display, R>(
        &mut self,
        pass: &'static str,
        state: &mut S,
        run: impl FnOnce(&mut S) -> R,
    ) -> R {
        let result = run(state);
        self.done(pass, state);
        result
    }
}
