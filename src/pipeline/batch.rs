//! Compiles a module's functions together: in parallel, and callees before their callers.

use super::{Pipeline, Trace};
use crate::code::{CompiledFunction, Symbol};
use crate::ext::Extensions;
use crate::machine::{self, Backend, Inst, Pseudo, RegSet};
use crate::target::model::Goal;
use crate::{Error, Result, outline};
use cranelift_codegen::ir::{Function, UserExternalName, UserFuncName};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// Below this many CLIF instructions, threads cost more than they save.
const PARALLEL_FROM: usize = 20_000;

/// One function of a batch that is compiled together.
pub(crate) struct Member {
    /// How the other members refer to it.
    pub name: UserExternalName,
    pub func: Function,
    pub extensions: Extensions,
    /// Whether the linker may put another definition in its place.
    pub replaceable: bool,
    /// Whether the linker is likely to drop it for another object's copy.
    pub is_duplicate: bool,
}

/// The code of a batch: one function a member, and the sequences that were outlined from them.
pub(crate) struct Batch {
    pub members: Vec<CompiledFunction>,
    pub outlined: Vec<CompiledFunction>,
}

/// Runs `job` on each input. An error is that of the first to fail, on any number of threads.
fn for_each<S: Send, T: Send>(
    inputs: Vec<(usize, S)>,
    parallel: bool,
    job: impl Fn(usize, S) -> Result<T> + Sync,
) -> Result<Vec<T>, (usize, Error)> {
    let job = |(index, input)| job(index, input).map_err(|error| (index, error));
    match parallel {
        true => inputs.into_par_iter().map(job).collect::<Vec<_>>().into_iter().collect(),
        false => inputs.into_iter().map(job).collect(),
    }
}

impl<B: Backend> Pipeline<'_, B> {
    pub(super) fn compile_batch(&self, members: Vec<Member>) -> Result<Batch, (usize, Error)> {
        let parallel = members.iter().map(|member| member.func.dfg.num_insts()).sum::<usize>()
            >= PARALLEL_FROM;
        let inputs = members.iter().map(|member| &member.extensions).enumerate().collect();
        let pipelines = for_each(inputs, false, |_, extensions| self.for_function(extensions))?;
        // Another target may number the float registers in another way.
        let is_known = |&(index, member): &(usize, &Member)| {
            !member.replaceable
                && !pipelines[index].has_own_target
                && self.target.model().goal != Goal::None
        };
        let by_name: FxHashMap<_, _> = members
            .iter()
            .enumerate()
            .filter(is_known)
            .map(|(index, member)| (&member.name, index))
            .collect();

        let mut code: Vec<Option<(machine::Function<B::Inst>, RegSet)>> =
            members.iter().map(|_| None).collect();
        for wave in waves(&members, &by_name) {
            let clobbers = |symbol: &Symbol| match symbol {
                Symbol::User(name) => {
                    code[*by_name.get(name)?].as_ref().map(|&(_, clobbers)| clobbers)
                }
                _ => None,
            };
            let inputs = wave.iter().map(|&index| (index, &members[index])).collect();
            let compiled = for_each(inputs, parallel, |index, member| {
                let pipeline = &pipelines[index];
                let clobbers = |symbol: &_| clobbers(symbol).filter(|_| !pipeline.has_own_target);
                let mut func = pipeline.compile(&member.func, &member.extensions, &clobbers)?;
                let clobbers = overwritten(&mut func);
                Ok((func, clobbers))
            })?;
            wave.into_iter().zip(compiled).for_each(|(index, func)| code[index] = Some(func));
        }
        let mut code: Vec<_> = code.into_iter().flatten().map(|(func, _)| func).collect();

        // A stack limit is checked for the function's own frame alone.
        let may_share = |(index, func): &(usize, &mut machine::Function<B::Inst>)| {
            let (member, pipeline) = (&members[*index], &pipelines[*index]);
            func.goal == Goal::Size
                && pipeline.shares_code
                && !pipeline.has_own_target
                && !func.frame.no_merge
                && !member.is_duplicate
                && func.frame.limit.is_none()
                && !func.frame.names_handlers
        };
        let mut sharing: Vec<_> =
            code.iter_mut().enumerate().filter(may_share).map(|(_, func)| func).collect();
        let name = UserFuncName::default();
        let mut trace = Trace::new(&name, self.options);
        sharing.retain(|_| !trace.skips("outline"));
        let outlined = outline::run(&self.backend, &mut sharing);
        for (member, func) in members.iter().zip(&code) {
            trace.function = &member.func.name;
            trace.done("outline", func);
        }
        let outlined = outlined
            .into_iter()
            .map(|mut func| self.lay_out(&name, &mut func))
            .collect::<Result<_>>()
            .map_err(|error| (0, error))?;

        let members =
            for_each(code.into_iter().enumerate().collect(), parallel, |index, mut func| {
                pipelines[index].lay_out(&members[index].func.name, &mut func)
            })?;
        Ok(Batch { members, outlined })
    }
}

/// The members in groups, each of which refers only to earlier groups, but for recursion.
fn waves(members: &[Member], by_name: &FxHashMap<&UserExternalName, usize>) -> Vec<Vec<usize>> {
    let callees = |index: usize| {
        members[index]
            .func
            .params
            .user_named_funcs()
            .values()
            .filter_map(|name| by_name.get(name).copied())
    };
    let mut waves: Vec<Vec<usize>> = Vec::new();
    // How many waves it takes to finish each member; zero until its callees are done.
    let mut heights: Vec<Option<usize>> = vec![None; members.len()];
    for root in 0..members.len() {
        let mut stack = Vec::new();
        let mut next = Some(root).filter(|&root| heights[root].is_none());
        loop {
            if let Some(index) = next {
                heights[index] = Some(0);
                stack.push((index, callees(index)));
            }
            let Some((index, rest)) = stack.last_mut() else { break };
            next = rest.find(|&callee| heights[callee].is_none());
            if next.is_none() {
                let wave = callees(*index).filter_map(|callee| heights[callee]).max().unwrap_or(0);
                heights[*index] = Some(wave + 1);
                waves.resize(waves.len().max(wave + 1), Vec::new());
                waves[wave].push(*index);
                stack.pop();
            }
        }
    }
    waves
}

/// Every register that a finished function, or anything that it calls, may write.
fn overwritten<I: Inst>(func: &mut machine::Function<I>) -> RegSet {
    let mut regs = RegSet::EMPTY;
    for item in func.items_mut() {
        regs |= match item.inst.as_pseudo() {
            Some(Pseudo::Entry { .. } | Pseudo::Undefined { .. }) => RegSet::EMPTY,
            Some(Pseudo::TailCall { call, .. }) => call.clobbers,
            _ => item.inst.reads_and_writes().1,
        };
    }
    regs
}
