//! Strength reduction: gives each innermost loop the induction variables that suit the target.
//!
//! The loop's affine values are grouped by their uses, [`super::plan`] chooses the variables that
//! serve the groups and the exit test most cheaply, and each use is rebuilt from its variable.
//!
//! ```text
//! loop(i = 0):                    loop(q = p, left = 100):
//!     store p + (i << 2), x           store q, x
//!     branch i + 1 < 100              branch left - 1 != 0
//!     next (i + 1)                    next (q + 4, left - 1)
//! ```

use super::induction::{Affine, InductionVariables};
use super::linear::{Linear, add_multiple};
use super::plan::{Exit, Group, Memory, Plan, Problem, UseKind};
use super::{ExitBranch, LoopInfo, build_at_end, with_preheaders};
use crate::analysis::{ExitTest, Range};
use crate::ir::{Block, Builder, Function, KnownBitsAnalysis, Op, Type, Value};
use crate::optimize::aliases::Aliases;
use crate::target::model::{Goal, MemoryAccess, TargetModel};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_entity::SecondaryMap;
use std::mem::discriminant;

/// A loop with more groups of affine values than this is left alone.
const GROUPS: usize = 16;

pub(crate) fn run(func: &mut Function, target: &TargetModel) {
    let Some(cfg) = with_preheaders(func) else { return };
    let (def_blocks, uses) = (func.defining_blocks(&cfg), func.use_counts(&cfg));
    let mut aliases = Aliases::default();
    for lp in cfg.low_loops(0).into_iter().rev() {
        let info = LoopInfo::new(&cfg, lp);
        aliases.apply(func, &[info.preheader]);
        aliases.apply(func, info.blocks());
        reduce(&mut Builder::new(func, target), &info, &def_blocks, &uses, &mut aliases);
    }
    aliases.apply(func, &cfg.order);
}

/// A branch that ends the loop after a number of trips that is known on entry.
struct Test {
    branch: ExitBranch<1>,
    exit: Exit,
    /// The use of an affine value that goes when the test is rewritten, and who has it.
    tested: (Value, Value),
}

fn reduce(
    builder: &mut Builder,
    info: &LoopInfo,
    def_blocks: &SecondaryMap<Value, Block>,
    uses: &SecondaryMap<Value, u32>,
    aliases: &mut Aliases,
) -> Option<()> {
    let ivs = InductionVariables::new(builder, info, def_blocks);
    ivs.basic.first()?;
    let branches = info.exit_branches(builder, def_blocks);
    let test = branches.into_iter().rev().find_map(|it| find_test(builder, info, &ivs, uses, it));
    let (func, target) = (&*builder.func, builder.target);
    let groups = find_groups(func, info, &ivs, uses, test.as_ref())?;

    let present: Vec<Affine> =
        ivs.values[..ivs.basic.len()].iter().map(|(_, affine)| affine.clone()).collect();
    let mut held: Vec<Value> = (ivs.values.iter().flat_map(|&(value, _)| &func[value].args))
        .chain(test.iter().flat_map(|test| &test.branch.limit))
        .filter(|&&arg| ivs.is_invariant(arg) && !func[arg].op.is_constant())
        .map(|&arg| func.split_offset(arg).0)
        .collect();
    held.sort_unstable();
    held.dedup();
    let registers =
        info.spare_registers(func, def_blocks, target) + (present.len() + held.len()) as i32;
    let plan = Problem {
        func,
        target,
        groups: &groups,
        exit: test.as_ref().map(|test| &test.exit),
        registers,
    }
    .solve(&present)?;

    let variables: Vec<_> =
        plan.variables.iter().map(|variable| add_variable(builder, info, variable)).collect();
    if let Some(test) = &test {
        let choice = plan.choices[groups.len()];
        let limit = test.exit.limit(&plan.variables[choice]).expect("the plan is feasible");
        let limit = build_at_end(builder, info.preheader, |builder| limit.build(builder));
        let tested = variables[choice][usize::from(test.exit.after_step)];
        test.branch.replace_test(builder, IntCC::Equal, [tested, limit]);
    }
    if !builder.func.names.is_empty() {
        let counter = test.map(|_| plan.choices[groups.len()]);
        let variables: Vec<_> = plan.variables.iter().zip(variables.iter().copied()).collect();
        super::names::recover(builder.func, builder.target, &ivs, &variables, counter);
    }
    rewrite_groups(builder, info, def_blocks, &groups, &plan, &variables, aliases);
    Some(())
}

fn find_test(
    builder: &mut Builder,
    info: &LoopInfo,
    ivs: &InductionVariables,
    uses: &SecondaryMap<Value, u32>,
    branch: ExitBranch<1>,
) -> Option<Test> {
    let ExitBranch { block, edge, leave, tested: [tested], limit: [limit] } = branch;
    let (func, target) = (&*builder.func, builder.target);
    let terminator = func.terminator(block);
    let user = match func[terminator].args[0] {
        condition if condition == tested => terminator,
        comparison => Some(comparison).filter(|&it| uses[it] <= 1)?,
    };
    // A narrow counter is tested through a mask, and so is its limit.
    let mask_of = |value: Value| {
        (func[value].op == Op::And).then(|| func.as_word(func[value].args[1])).flatten()
    };
    let mask = mask_of(tested).filter(|&mask| {
        let limit_bits = func.as_word(limit).or(mask_of(limit)).unwrap_or(u32::MAX);
        (mask == 0xff || mask == 0xffff)
            && limit_bits & !mask == 0
            && leave == IntCC::Equal
            && uses[tested] == 1
    });
    let (user, tested) =
        if mask.is_some() { (tested, func[tested].args[0]) } else { (user, tested) };
    let Affine { start, step } = ivs.get(tested).filter(|_| ivs.is_invariant(limit))?;
    let stride = step.as_constant()?;
    let limit_sum = Linear::of(builder.func, limit, target);
    let mut distance = limit_sum.plus(start, -1);
    let mut in_preheader = |build: &dyn Fn(&mut Builder) -> Value| {
        let value = build_at_end(builder, info.preheader, build);
        Linear::of(builder.func, value, target)
    };
    if let Some(mask) = mask {
        (stride.abs() == 1 && (target.goal == Goal::Speed || distance.terms.is_empty()))
            .then_some(())?;
        let trips = distance.times(stride);
        let trips = in_preheader(&|builder| {
            let trips = trips.build(builder);
            builder.binary_const(Op::And, trips, mask)
        });
        distance = trips.times(stride);
    } else if leave == IntCC::Equal {
    } else if let (Some(first), Some(limit)) = (start.as_constant(), limit_sum.as_constant()) {
        let test = ExitTest::constant(target.word_bits, first, stride, leave.complement(), limit);
        distance = step.times(test.most_passes()? as i32);
    } else if !matches!(
        (leave.unsigned(), stride),
        (IntCC::UnsignedGreaterThanOrEqual, 1) | (IntCC::UnsignedLessThanOrEqual, -1)
    ) {
        return None;
    } else if (leave, start.as_constant()) != (IntCC::UnsignedGreaterThanOrEqual, Some(0)) {
        // The counter stops at the limit, unless it starts beyond it.
        (target.goal == Goal::Speed).then_some(())?;
        let last = in_preheader(&|builder| {
            let first = start.build(builder);
            let beyond = builder.binary(Op::Compare { cc: leave }, first, limit);
            builder.value(Op::Select, Type::Word, &[beyond, first, limit])
        });
        distance = last.plus(start, -1);
    }

    // A variable must not come full circle before the loop ends.
    let range = |sum: &Linear| sum.range(|value| known_range(builder.func, value, target));
    let (first, gap) = (range(start), range(&distance));
    let (condition, bound) = (IntCC::NotEqual, first.add(gap));
    let trips = ExitTest { first, step: range(step), condition, bound, gap }.most_passes();
    let by_ranges =
        trips.map_or(1, |trips| target.word_mask() / (trips as u32 * stride.unsigned_abs()).max(1));
    // Only a ratio's factors of two shorten the circle.
    let walked = ivs.promised_stride(builder, uses);
    let by_accesses =
        if info.has_one_exit(builder.func) { walked / stride.unsigned_abs() } else { 0 };
    let largest_ratio = by_ranges.max((2 << by_accesses.max(1).ilog2()) - 1);
    let after_step =
        block == info.bottom && builder.func.blocks[block].edges[1 - edge].to == info.header;
    let exit = Exit { distance, step: step.clone(), after_step, largest_ratio };
    Some(Test { branch, exit, tested: (user, tested) })
}

/// What a word's own operation shows of it.
fn known_range(func: &Function, value: Value, target: &TargetModel) -> Range {
    let (bits, zeros) =
        (target.word_bits, KnownBitsAnalysis::at_a_glance(func, value, target).zeros);
    let most = Range::between(bits, 0, (!zeros & target.word_mask()).into());
    most.meet(Range::aligned(bits, zeros.trailing_ones()))
}

/// The affine values that something other than an affine value needs.
fn find_groups(
    func: &Function,
    info: &LoopInfo,
    ivs: &InductionVariables,
    uses: &SecondaryMap<Value, u32>,
    test: Option<&Test>,
) -> Option<Vec<Group>> {
    let mut kinds: Vec<(u32, Option<UseKind>)> = vec![(0, None); ivs.values.len()];
    let mut note = |value: Value, kind: Option<UseKind>| {
        if let Some((count, old)) = ivs.position(value).map(|index| &mut kinds[index]) {
            *count += 1;
            if kind == Some(UseKind::Operand) || matches!(*old, None | Some(UseKind::AfterLoop)) {
                *old = kind.or(*old);
            }
        }
    };
    for &block in info.blocks() {
        for &inst in &func.blocks[block].insts {
            let (args, every_trip) = (&func[inst].args, info.runs_once(block));
            for (index, &arg) in args.iter().enumerate() {
                let kind = match func[inst].op {
                    _ if ivs.position(inst).is_some()
                        || test.is_some_and(|test| test.tested == (inst, arg)) =>
                    {
                        None
                    }
                    Op::Load { access, signed } => Some(UseKind::Address(Memory {
                        access: MemoryAccess { width: access.width, load: true, signed },
                        ty: func[inst].ty,
                        every_trip,
                    })),
                    Op::Store { access } if index == 0 => Some(UseKind::Address(Memory {
                        access: MemoryAccess { width: access.width, load: false, signed: false },
                        ty: func[args[1]].ty,
                        every_trip,
                    })),
                    _ => Some(UseKind::Operand),
                };
                note(arg, kind);
            }
        }
    }
    for edge in info.edges(func) {
        for (index, &arg) in edge.args.iter().enumerate() {
            let is_step = edge.to == info.header && ivs.basic.binary_search(&index).is_ok();
            note(
                arg,
                (!is_step).then_some(if info.contains(edge.to) {
                    UseKind::Operand
                } else {
                    UseKind::AfterLoop
                }),
            );
        }
    }

    let mut groups: Vec<Group> = Vec::new();
    for ((value, affine), (count, kind)) in ivs.values.iter().zip(kinds) {
        // The low word of a wide sum is tied to the others.
        if func[*value].op == Op::Result {
            return None;
        }
        let Some(kind) = kind.or((uses[*value] > count).then_some(UseKind::AfterLoop)) else {
            continue;
        };
        let suits = |group: &Group| {
            group.affine.step == affine.step
                && group.affine.start.terms == affine.start.terms
                && discriminant(&group.members[0].2) == discriminant(&kind)
        };
        let index =
            groups.iter().position(suits).or((groups.len() < GROUPS).then_some(groups.len()))?;
        if index == groups.len() {
            groups.push(Group { affine: affine.clone(), members: Default::default() });
        }
        groups[index].members.push((*value, affine.start.constant, kind));
    }
    for group in &mut groups {
        let least = group.members.iter().map(|member| member.1).min()?;
        group.affine.start.constant = least;
        group.members.iter_mut().for_each(|member| member.1 = member.1.wrapping_sub(least));
    }
    Some(groups)
}

/// Makes a new parameter of the header. Gives its value before and after the step.
fn add_variable(builder: &mut Builder, info: &LoopInfo, variable: &Affine) -> [Value; 2] {
    let param = builder.func.add_param(info.header, Type::Word);
    let [start, step] = build_at_end(builder, info.preheader, |builder| {
        [variable.start.build(builder), variable.step.build(builder)]
    });
    let next = build_at_end(builder, info.bottom, |builder| builder.binary(Op::Add, param, step));
    builder.func.blocks[info.preheader].edges[0].args.push(start);
    for &block in info.blocks() {
        let edges = builder.func.blocks[block].edges.iter_mut();
        edges.filter(|edge| edge.to == info.header).for_each(|edge| edge.args.push(next));
    }
    [param, next]
}

/// Makes each member anew, at the start of its block.
fn rewrite_groups(
    builder: &mut Builder,
    info: &LoopInfo,
    def_blocks: &SecondaryMap<Value, Block>,
    groups: &[Group],
    plan: &Plan,
    variables: &[[Value; 2]],
    aliases: &mut Aliases,
) {
    let mut rewrites = Vec::new();
    for (group, &choice) in groups.iter().zip(&plan.choices) {
        let (ratio, rest) = group.express(&plan.variables[choice]).expect("the plan is feasible");
        let offset = rest.as_constant().unwrap_or(0);
        let base = build_at_end(builder, info.preheader, |builder| {
            rest.offset(offset.wrapping_neg()).build(builder)
        });
        rewrites.extend(group.members.iter().map(|&(value, distance, _)| {
            (value, base, variables[choice][0], ratio, offset.wrapping_add(distance))
        }));
    }
    rewrites.sort_by_key(|rewrite| def_blocks[rewrite.0]);
    for rewrites in rewrites.chunk_by(|a, b| def_blocks[a.0] == def_blocks[b.0]) {
        let block = def_blocks[rewrites[0].0];
        let old = std::mem::take(&mut builder.func.blocks[block].insts);
        // A builder of its own, which cannot reuse what comes later in the block.
        let mut builder = Builder::new(builder.func, builder.target);
        builder.switch_to(block);
        for &(value, base, variable, ratio, offset) in rewrites {
            builder.location = builder.func[value].location;
            let sum = add_multiple(&mut builder, base, variable, ratio);
            aliases.set(value, builder.binary_const(Op::Add, sum, offset.cast_unsigned()));
        }
        builder.func.blocks[block].insts.extend(old);
    }
}
