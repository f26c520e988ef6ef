//! Strength reduction: gives each innermost loop the induction variables that suit the target.

use super::affine::{Affine, Evolution};
use super::linear::{Linear, add_multiple};
use super::plan::{Exit, Group, Memory, Plan, Problem, Role};
use super::{Shape, build_at_end, last_tested, low_loops, with_preheaders};
use crate::ir::{Block, Builder, Function, Op, Type, Value};
use crate::isa::{Description, Goal};
use crate::optimize::aliases::Aliases;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_entity::SecondaryMap;
use std::mem::discriminant;

/// A loop with more groups of affine values than this is left alone.
const GROUPS: usize = 16;

pub(crate) fn run(func: &mut Function, target: &Description) {
    let Some(cfg) = with_preheaders(func) else { return };
    let (def_blocks, uses) = (func.defining_blocks(&cfg), func.use_counts(&cfg));
    let mut aliases = Aliases::default();
    for lp in low_loops(&cfg, 0).into_iter().rev() {
        let shape = Shape::new(&cfg, lp);
        aliases.apply(func, &[shape.preheader]);
        aliases.apply(func, shape.blocks());
        reduce(&mut Builder::new(func, target), &shape, &def_blocks, &uses, &mut aliases);
    }
    aliases.apply(func, &cfg.order);
}

/// A branch that ends the loop after a number of trips that is known on entry.
struct Test {
    block: Block,
    edge: usize,
    exit: Exit,
    /// The use of an affine value that goes when the test is rewritten, and who has it.
    tested: (Value, Value),
}

fn reduce(
    builder: &mut Builder,
    shape: &Shape,
    def_blocks: &SecondaryMap<Value, Block>,
    uses: &SecondaryMap<Value, u32>,
    aliases: &mut Aliases,
) -> Option<()> {
    let evolution = Evolution::new(builder, shape, def_blocks);
    evolution.basic.first()?;
    let test = shape
        .tests(builder.func)
        .into_iter()
        .rev()
        .find_map(|(block, edge)| find_test(builder, shape, &evolution, uses, block, edge));
    let (func, target) = (&*builder.func, builder.target);
    let groups = find_groups(func, shape, &evolution, uses, test.as_ref())?;

    let present: Vec<Affine> = evolution.values[..evolution.basic.len()]
        .iter()
        .map(|(_, affine)| affine.clone())
        .collect();
    let mut held: Vec<Value> = (evolution.values.iter().flat_map(|&(value, _)| &func[value].args))
        .chain(test.iter().flat_map(|test| &func[func[func.terminator(test.block)].args[0]].args))
        .filter(|&&arg| evolution.is_invariant(arg) && !func[arg].op.is_constant())
        .map(|&arg| func.split_offset(arg).0)
        .collect();
    held.sort_unstable();
    held.dedup();
    let registers =
        shape.spare_registers(func, def_blocks, target) + (present.len() + held.len()) as i32;
    let plan = Problem {
        func,
        target,
        groups: &groups,
        exit: test.as_ref().map(|test| &test.exit),
        registers,
    }
    .solve(&present)?;

    let variables: Vec<_> =
        plan.variables.iter().map(|variable| add_variable(builder, shape, variable)).collect();
    if let Some(test) = &test {
        let choice = plan.choices[groups.len()];
        let limit = test.exit.limit(&plan.variables[choice], target).expect("the plan is feasible");
        let limit = build_at_end(builder, shape.preheader, |builder| limit.build(builder));
        let tested = variables[choice][usize::from(test.exit.after_step)];
        let cc = if test.edge == 0 { IntCC::Equal } else { IntCC::NotEqual };
        let condition = build_at_end(builder, test.block, |builder| {
            builder.binary(Op::Compare { cc }, tested, limit)
        });
        let terminator = builder.func.terminator(test.block);
        builder.func[terminator].args[0] = condition;
    }
    rewrite_groups(builder, shape, def_blocks, &groups, &plan, &variables, aliases);
    Some(())
}

fn find_test(
    builder: &mut Builder,
    shape: &Shape,
    evolution: &Evolution,
    uses: &SecondaryMap<Value, u32>,
    block: Block,
    edge: usize,
) -> Option<Test> {
    let (zero, target) = (builder.word(0), builder.target);
    let func = &*builder.func;
    let terminator = func.terminator(block);
    let condition = func[terminator].args[0];
    let (user, cc, tested, limit) = match (func[condition].op, &func[condition].args[..]) {
        (Op::Compare { .. }, _) if uses[condition] > 1 => return None,
        (Op::Compare { cc }, &[a, b]) if evolution.is_invariant(a) => {
            (condition, cc.swap_args(), b, a)
        }
        (Op::Compare { cc }, &[a, b]) => (condition, cc, a, b),
        _ => (terminator, IntCC::NotEqual, condition, zero),
    };
    let leave = if edge == 0 { cc } else { cc.complement() };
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
    let Affine { start, step } = evolution.get(tested).filter(|_| evolution.is_invariant(limit))?;
    let stride = step.as_constant()?;
    let limit_sum = Linear::of(builder.func, limit, target);
    let mut distance = limit_sum.plus(start, -1, target);
    let mut in_preheader = |build: &dyn Fn(&mut Builder) -> Value| {
        let value = build_at_end(builder, shape.preheader, build);
        Linear::of(builder.func, value, target)
    };
    let signed = leave != leave.unsigned();
    let number = |bits: i32| {
        if signed { i64::from(bits) } else { i64::from(bits.cast_unsigned() & target.word_mask()) }
    };
    if let Some(mask) = mask {
        (stride.abs() == 1 && (target.goal == Goal::Speed || distance.terms.is_empty()))
            .then_some(())?;
        let trips = distance.times(stride, target);
        let trips = in_preheader(&|builder| {
            let trips = trips.build(builder);
            builder.binary_const(Op::And, trips, mask)
        });
        distance = trips.times(stride, target);
    } else if leave == IntCC::Equal {
    } else if let (Some(first), Some(limit)) = (start.as_constant(), limit_sum.as_constant()) {
        let last = last_tested(number(first), stride.into(), leave, number(limit))?;
        let wrapped = target.signed(last as u32);
        distance = Linear::constant(Some(wrapped).filter(|_| number(wrapped) == last)?)
            .plus(start, -1, target);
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
        distance = last.plus(start, -1, target);
    }

    let span = distance.as_constant().map(|distance| {
        distance.wrapping_mul(stride.signum()).cast_unsigned() & target.word_mask()
    });
    let largest_ratio = match span.filter(|span| span % stride.unsigned_abs() == 0) {
        Some(span) => target.word_mask() / span.max(1),
        None if shape.has_one_exit(builder.func) => {
            let reached = |ratio: &u32| {
                evolution.walks_memory(builder.func, ratio.saturating_mul(stride.unsigned_abs()))
            };
            [1 << 12, 256, 64, 32, 16, 8, 4, 2]
                .into_iter()
                .find(reached)
                .map_or(1, |ratio| 2 * ratio - 1)
        }
        None => 1,
    };
    let after_step =
        block == shape.bottom && builder.func.blocks[block].edges[1 - edge].to == shape.header;
    Some(Test {
        block,
        edge,
        tested: (user, tested),
        exit: Exit { distance, step: step.clone(), after_step, largest_ratio },
    })
}

/// The affine values that something other than an affine value needs.
fn find_groups(
    func: &Function,
    shape: &Shape,
    evolution: &Evolution,
    uses: &SecondaryMap<Value, u32>,
    test: Option<&Test>,
) -> Option<Vec<Group>> {
    let mut roles: Vec<(u32, Option<Role>)> = vec![(0, None); evolution.values.len()];
    let mut note = |value: Value, role: Option<Role>| {
        if let Some((count, old)) = evolution.position(value).map(|index| &mut roles[index]) {
            *count += 1;
            if role == Some(Role::Operand) || matches!(*old, None | Some(Role::AfterLoop)) {
                *old = role.or(*old);
            }
        }
    };
    for &block in shape.blocks() {
        for &inst in &func.blocks[block].insts {
            let (args, every_trip) = (&func[inst].args, shape.runs_once(block));
            for (index, &arg) in args.iter().enumerate() {
                let role = match func[inst].op {
                    _ if evolution.position(inst).is_some()
                        || test.is_some_and(|test| test.tested == (inst, arg)) =>
                    {
                        None
                    }
                    Op::Load { access, signed } => Some(Role::Address(Memory {
                        width: access.width,
                        ty: func[inst].ty,
                        load: true,
                        signed,
                        every_trip,
                    })),
                    Op::Store { access } if index == 0 => Some(Role::Address(Memory {
                        width: access.width,
                        ty: func[args[1]].ty,
                        load: false,
                        signed: false,
                        every_trip,
                    })),
                    _ => Some(Role::Operand),
                };
                note(arg, role);
            }
        }
    }
    for edge in shape.edges(func) {
        for (index, &arg) in edge.args.iter().enumerate() {
            let is_step = edge.to == shape.header && evolution.basic.binary_search(&index).is_ok();
            note(
                arg,
                (!is_step).then_some(if shape.contains(edge.to) {
                    Role::Operand
                } else {
                    Role::AfterLoop
                }),
            );
        }
    }

    let mut groups: Vec<Group> = Vec::new();
    for ((value, affine), (count, role)) in evolution.values.iter().zip(roles) {
        // The low word of a wide sum is tied to the others.
        if func[*value].op == Op::Result {
            return None;
        }
        let Some(role) = role.or((uses[*value] > count).then_some(Role::AfterLoop)) else {
            continue;
        };
        let suits = |group: &Group| {
            group.affine.step == affine.step
                && group.affine.start.terms == affine.start.terms
                && discriminant(&group.members[0].2) == discriminant(&role)
        };
        let index =
            groups.iter().position(suits).or((groups.len() < GROUPS).then_some(groups.len()))?;
        if index == groups.len() {
            groups.push(Group { affine: affine.clone(), members: Default::default() });
        }
        groups[index].members.push((*value, affine.start.constant, role));
    }
    for group in &mut groups {
        let least = group.members.iter().map(|member| member.1).min()?;
        group.affine.start.constant = least;
        group.members.iter_mut().for_each(|member| member.1 = member.1.wrapping_sub(least));
    }
    Some(groups)
}

/// Makes a new parameter of the header. Gives its value before and after the step.
fn add_variable(builder: &mut Builder, shape: &Shape, variable: &Affine) -> [Value; 2] {
    let param = builder.func.add_param(shape.header, Type::Word);
    let [start, step] = build_at_end(builder, shape.preheader, |builder| {
        [variable.start.build(builder), variable.step.build(builder)]
    });
    let next = build_at_end(builder, shape.bottom, |builder| builder.binary(Op::Add, param, step));
    builder.func.blocks[shape.preheader].edges[0].args.push(start);
    for &block in shape.blocks() {
        let edges = builder.func.blocks[block].edges.iter_mut();
        edges.filter(|edge| edge.to == shape.header).for_each(|edge| edge.args.push(next));
    }
    [param, next]
}

/// Makes each member anew, at the start of its block.
fn rewrite_groups(
    builder: &mut Builder,
    shape: &Shape,
    def_blocks: &SecondaryMap<Value, Block>,
    groups: &[Group],
    plan: &Plan,
    variables: &[[Value; 2]],
    aliases: &mut Aliases,
) {
    let mut recipes = Vec::new();
    for (group, &choice) in groups.iter().zip(&plan.choices) {
        let (ratio, rest) =
            group.express(&plan.variables[choice], builder.target).expect("the plan is feasible");
        let offset = rest.as_constant().unwrap_or(0);
        let base = build_at_end(builder, shape.preheader, |builder| {
            rest.with_constant(rest.constant - offset).build(builder)
        });
        recipes.extend(group.members.iter().map(|&(value, distance, _)| {
            (value, base, variables[choice][0], ratio, offset.wrapping_add(distance))
        }));
    }
    recipes.sort_by_key(|recipe| def_blocks[recipe.0]);
    for recipes in recipes.chunk_by(|a, b| def_blocks[a.0] == def_blocks[b.0]) {
        let block = def_blocks[recipes[0].0];
        let old = std::mem::take(&mut builder.func.blocks[block].insts);
        // A builder of its own, which cannot reuse what comes later in the block.
        let mut builder = Builder::new(builder.func, builder.target);
        builder.switch_to(block);
        for &(value, base, variable, ratio, offset) in recipes {
            builder.location = builder.func[value].location;
            let sum = add_multiple(&mut builder, base, variable, ratio);
            aliases.set(value, builder.binary_const(Op::Add, sum, offset.cast_unsigned()));
        }
        builder.func.blocks[block].insts.extend(old);
    }
}
