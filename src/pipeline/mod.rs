//! The way from CLIF to bytes.

mod batch;
mod trace;

pub(crate) use batch::{Batch, Member};

use crate::code::{CompiledFunction, Options, Symbol};
use crate::isa::arm32::Arm;
use crate::isa::msp430::Msp430;
use crate::isa::{Description, Goal};
use crate::lower::Lowered;
use crate::machine::{self, Backend, RegSet};
use crate::target::Isa;
use crate::{Error, Result, Target, ir, layout, legalize, lower, optimize, polish, regalloc};
use cranelift_codegen::ir as clif;
use trace::Trace;

/// Evaluates `$body` with `$pipeline` set up for the target's instruction set.
macro_rules! with_pipeline {
    ($target:expr, $options:expr, in_object: $in_object:expr, |$pipeline:ident| $body:expr) => {
        match *$target.isa() {
            Isa::Msp430(features) => {
                let $pipeline =
                    Pipeline::new(Msp430::new($target, features, $in_object), $target, $options);
                $body
            }
            Isa::Arm(features) => {
                let $pipeline = Pipeline::new(Arm::new($target, features), $target, $options);
                $body
            }
        }
    };
}

impl Target {
    /// Compiles one function, for an embedder that places code itself.
    pub fn compile_function(
        &self,
        func: &clif::Function,
        options: &Options,
    ) -> Result<CompiledFunction> {
        with_pipeline!(self, options, in_object: false, |pipeline| pipeline
            .lay_out(&func.name, &mut pipeline.compile(func, &|_| None)?))
    }

    /// Compiles functions in parallel. An error comes with the index of the member at fault.
    pub(crate) fn compile_batch(
        &self,
        members: Vec<Member>,
        options: &Options,
    ) -> Result<Batch, (usize, Error)> {
        with_pipeline!(self, options, in_object: true, |pipeline| pipeline.compile_batch(members))
    }
}

struct Pipeline<'a, B> {
    backend: B,
    target: &'a Target,
    description: Description,
    options: &'a Options,
}

impl<'a, B: Backend> Pipeline<'a, B> {
    fn new(backend: B, target: &'a Target, options: &'a Options) -> Self {
        Self { backend, target, description: Description::of(target), options }
    }

    /// Every stage but layout. `clobbers` knows what some callees really overwrite.
    fn compile(
        &self,
        func: &clif::Function,
        clobbers: &dyn Fn(&Symbol) -> Option<RegSet>,
    ) -> Result<machine::Function<B::Inst>> {
        let Self { backend, target, description, .. } = self;
        let checked = target.flags().regalloc_checker();
        let optimizing = description.goal != Goal::None;
        let mut trace = Trace::new(&func.name, self.options);

        let func = legalize::prepare(func, target)?;
        trace.done("mid-end", &func);
        let mut func = legalize::run(&func, target, description)?;
        trace.done("legalize", &func);
        for pass in optimize::PASSES.iter().filter(|pass| optimizing || pass.always) {
            trace.run(pass.name, &mut func, |func| (pass.run)(func, description));
            if checked {
                func.verify()
                    .map_err(|fault| Error::Internal(format!("after {}: {fault}", pass.name)))?;
            }
        }
        narrow_clobbers(backend, &mut func, clobbers);
        func.frame.unwound = self.options.unwind_tables;

        let Lowered { mut func, cfg, rematerialized } = lower::run(backend, func, description)?;
        let code = &mut func;
        trace.done("lower", code);
        trace.run("spill", code, |code| regalloc::spill(code, &cfg, rematerialized));
        let own_slots = code.spill_slots.len();
        trace.run("regalloc2", code, |code| regalloc::assign(code, &cfg, checked))?;
        if optimizing {
            trace.run("copies", code, polish::copies::run);
            trace.run("recolour", code, |code| regalloc::recolour(code, own_slots));
        }
        trace.run("slots", code, |code| regalloc::share_slots(code, &cfg));
        trace.run("landings", code, polish::landings::run);
        if optimizing {
            trace.run("copies", code, polish::copies::run);
            trace.run("dead-code", code, polish::dead_code::run);
        }
        trace.run("blocks", code, polish::flow::run);
        trace.run("peephole", code, |code| backend.peephole(code));
        trace.run("frame", code, |code| backend.build_frame(code))?;
        trace.run("traps", code, polish::traps::redirect);
        if optimizing {
            trace.run("tails", code, polish::tails::merge);
            trace.run("speculate", code, polish::speculate::run::<B>);
            if code.goal == Goal::Size {
                trace.run("late-copies", code, polish::copies::run);
            }
            trace.run("predicate", code, |code| polish::predicate::run(backend, code));
            trace.run("exits", code, |code| polish::tails::duplicate_exits(backend, code));
        }
        trace.run("order", code, polish::order::run);
        trace.run("islands", code, |code| polish::traps::add_islands(backend, code));
        if description.goal == Goal::Speed {
            trace.run("tests", code, |code| polish::tails::duplicate_tests(backend, code));
        }
        trace.run("finish", code, |code| backend.finish(code));
        if checked {
            machine::verify(code).map_err(Error::Internal)?;
        }
        Ok(func)
    }

    fn lay_out(
        &self,
        name: &clif::UserFuncName,
        func: &mut machine::Function<B::Inst>,
    ) -> Result<CompiledFunction> {
        let mut trace = Trace::new(name, self.options);
        if func.goal != Goal::None {
            trace.run("relays", func, |func| polish::relays::run(&self.backend, func));
        }
        let mut code = layout::run(&self.backend, func, self.options.listing)?;
        code.alignment = code.alignment.max(1 << self.target.flags().log2_min_function_alignment());
        trace.done("layout", func);
        Ok(code)
    }
}

/// Lets values stay in the scratch registers that a callee is known to leave alone.
fn narrow_clobbers<B: Backend>(
    backend: &B,
    func: &mut ir::Function,
    clobbers: &dyn Fn(&Symbol) -> Option<RegSet>,
) {
    for call in func.calls.values_mut() {
        if !call.handlers.is_empty() {
            // An unwinder may change any register, but for the frame's own and the reserved ones.
            let registers = backend.registers(&func.frame);
            call.clobbers =
                call.clobbers & (registers.allocatable | registers.parking | B::CALL_CLOBBERS);
        } else if let ir::Callee::Direct(symbol) = call.callee
            && let Some(known) = clobbers(&func.symbols[symbol])
        {
            call.clobbers = call.clobbers
                & (known | B::CALL_CLOBBERS | call.result_regs.iter().copied().collect());
        }
    }
}
