//! Tells an observer, if there is one, of each pass.

use crate::code::{Observer, Options};
use crate::{Error, Result};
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
        self.done_to(self.function, pass, state);
    }

    /// For a pass over many functions.
    pub fn done_to(&mut self, function: &UserFuncName, pass: &'static str, state: &dyn Display) {
        if let Some((observer, start)) = &mut self.observer {
            observer.after_pass(function, pass, start.elapsed(), state);
            *start = Instant::now();
        }
    }

    pub fn skips(&self, pass: &str) -> bool {
        self.observer.is_some_and(|(observer, _)| observer.skips(pass))
    }

    /// Ends compilation if `pass` is to be left out.
    pub fn start(&mut self, pass: &'static str, state: &dyn Display) -> Result<()> {
        if !self.skips(pass) {
            return Ok(());
        }
        self.done(pass, state);
        Err(Error::unsupported(format!("the pass `{pass}` was left out")))
    }
}
