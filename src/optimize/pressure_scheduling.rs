//! Schedules each block for low register pressure. Instructions keep their order, except that one
//! which makes more values than it uses up waits until it is needed, or until it has become the
//! last user of its operands. Of waiting operands the largest goes first, as Sethi and Ullman do.
//! ```text
//! v1 = load b32 %a+0  =>  v2 = mul v8, v9
//! v2 = mul v8, v9         v1 = load b32 %a+0
//! v3 = add v1, v2         v3 = add v1, v2
//! ```

use super::alias_analysis::{MemoryLocation, folded_addresses};
use crate::ir::{Block, Function, Op, Value, Values};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;

/// How many loads can wait at once. Each is checked against every store.
const WAITING_LOADS: usize = 48;
/// How many instructions can wait behind a value that has several users.
const SHARED_SIZE: u32 = 3;
/// How far up a waiting expression the news of a last use is carried.
const RECONSIDERED: usize = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Placed,
    Waiting,
    /// It waits until it is needed, come what may.
    Held,
}

#[derive(Clone, Copy, Default)]
struct State {
    status: Status,
    /// How many uses in this block are still to be placed, and one more if it lives on.
    uses_left: u32,
    /// The sum of the numbers of the instructions that have those uses: if one is left, its own.
    users: u32,
    /// How many live values it would use up, with the waiting instructions that feed only it.
    frees: u32,
    /// How many waiting instructions it needs, itself included.
    size: u32,
    /// At the end of the block, a waiting instruction needs it.
    is_part: bool,
}

pub fn run(func: &mut Function, target: &TargetModel) {
    let cfg = func.cached_cfg();
    let def_blocks = func.defining_blocks(&cfg);
    let mut scheduler = Scheduler {
        target,
        folded: folded_addresses(func, &cfg),
        state: func.value_map(),
        order: Vec::new(),
        loads: Vec::new(),
        stack: Vec::new(),
        last_uses: Vec::new(),
    };
    let mut last_used = func.value_map::<Block>();
    for &block in &cfg.order {
        func.operands(block)
            .for_each(|operand| last_used[scheduler.register(func, operand)] = block);
    }
    for &block in &cfg.order {
        if func.blocks[block].insts.len() > 2 {
            let is_live_through = |value: Value| {
                cfg.innermost_loop(block).is_some_and(|lp| !cfg.in_loop(def_blocks[value], lp))
            };
            scheduler.count_uses(func, block, |value| {
                last_used[value] != block || is_live_through(value)
            });
            scheduler.schedule(func, block);
            std::mem::swap(&mut func.blocks[block].insts, &mut scheduler.order);
        }
    }
}

struct Scheduler<'a> {
    target: &'a TargetModel,
    /// The sums that accesses do for themselves.
    folded: SecondaryMap<Value, bool>,
    state: SecondaryMap<Value, State>,
    order: Vec<Value>,
    loads: Vec<Value>,
    /// Instructions to place, each with whether its operands have been pushed above it.
    stack: Vec<(Value, bool)>,
    /// Values that have just come down to one use.
    last_uses: Vec<Value>,
}

impl Scheduler<'_> {
    /// The value that must be in a register for `operand` to be used.
    fn register(&self, func: &Function, operand: Value) -> Value {
        if self.folded[operand] { func[operand].args[0] } else { operand }
    }

    fn reads(&self, func: &Function, inst: Value) -> Values {
        let args = func[inst].args.iter().filter(|_| !self.folded[inst]);
        args.map(|&arg| self.register(func, arg))
            .filter(|&arg| !func[arg].op.is_constant())
            .collect()
    }

    fn count_uses(&mut self, func: &Function, block: Block, is_live_out: impl Fn(Value) -> bool) {
        let data = &func.blocks[block];
        let defined = data.insts.iter().flat_map(|&inst| func.results(inst));
        for value in func.operands(block).chain(defined) {
            let value = self.register(func, value);
            self.state[value] = State { uses_left: is_live_out(value).into(), ..State::default() };
        }
        for &inst in &data.insts {
            for operand in self.reads(func, inst) {
                let state = &mut self.state[operand];
                state.uses_left += 1;
                state.users = state.users.wrapping_add(inst.as_u32());
            }
        }
        data.edges
            .iter()
            .flat_map(|edge| &edge.args)
            .for_each(|&arg| self.state[arg].uses_left += 1);
    }

    fn schedule(&mut self, func: &Function, block: Block) {
        let (&terminator, body) =
            func.blocks[block].insts.split_last().expect("the block is complete");
        let last = flag_setters(func, terminator);
        self.order.clear();
        self.loads.clear();
        for &inst in body {
            (self.state[inst].status, self.state[inst].is_part) = (Status::Held, false);
            if func.has_effect(inst) {
                self.place_loads_before(func, inst);
                self.place(func, inst);
            } else if !self.folded[inst] && !last.contains(&inst) {
                self.state[inst].status = Status::Waiting;
                if self.is_due(func, inst) {
                    self.place(func, inst);
                } else if matches!(func[inst].op, Op::Load { access, .. } if !access.readonly) {
                    self.add_waiting_load(func, inst);
                }
            }
            self.place_last_users(func);
        }
        // Whole expressions go first, and of those the ones that hold registers meanwhile.
        for &inst in body {
            if self.state[inst].status == Status::Waiting {
                func[inst]
                    .args
                    .iter()
                    .for_each(|&arg| self.state[func.definition(arg)].is_part = true);
            }
        }
        for least in [2, 1, 0] {
            for &inst in body {
                let State { status, size, is_part, .. } = self.state[inst];
                if status != Status::Placed
                    && !last.contains(&inst)
                    && (least == 0 || size >= least && !is_part)
                {
                    self.place(func, inst);
                    self.place_last_users(func);
                }
            }
        }
        last.iter().for_each(|&inst| self.place(func, inst));
        self.last_uses.clear();
        self.order.push(terminator);
    }

    /// The instruction that has the only use left of each result of `inst`.
    fn sole_user(&self, func: &Function, inst: Value) -> Option<Value> {
        let states = func.results(inst).map(|result| self.state[result]);
        let mut users = states
            .filter(|state| state.uses_left > 0)
            .map(|state| (state.uses_left == 1).then_some(state.users));
        let first = users.next()??;
        (first != 0 && users.all(|user| user == Some(first))).then(|| Value::from_u32(first))
    }

    /// Whether to place `inst` now. It notes what doing so would gain.
    fn is_due(&mut self, func: &Function, inst: Value) -> bool {
        let reads = self.reads(func, inst);
        let (mut frees, mut size, mut forced) = (0, 1u32, false);
        let mut makes =
            func.results(inst).filter(|&result| self.state[result].uses_left > 0).count() as u32;
        for (index, &operand) in reads.iter().enumerate() {
            let source = func.definition(operand);
            let State { status, frees: its_frees, size: its_size, .. } = self.state[source];
            if status == Status::Placed {
                let uses = reads[index..].iter().filter(|&&other| other == operand).count() as u32;
                frees += u32::from(self.state[operand].uses_left == uses);
            } else if !reads[..index].iter().any(|&other| func.definition(other) == source) {
                size = size.saturating_add(its_size);
                frees += its_frees;
                if self.sole_user(func, source) != Some(inst) {
                    makes += 1;
                    forced |= its_size > SHARED_SIZE;
                }
            }
        }
        (self.state[inst].frees, self.state[inst].size) = (frees, size);
        let is_operand = self.target.memory_operands
            && matches!(func[inst].op, Op::Load { .. })
            && self.sole_user(func, inst).is_some();
        forced || frees >= makes && !is_operand
    }

    fn add_waiting_load(&mut self, func: &Function, load: Value) {
        if self.loads.len() == WAITING_LOADS {
            self.loads.retain(|&load| self.state[load].status != Status::Placed);
        }
        if self.loads.len() == WAITING_LOADS {
            let oldest = self.loads.remove(0);
            self.place(func, oldest);
        }
        self.loads.push(load);
    }

    /// Places the waiting loads whose bytes `effect` may change.
    fn place_loads_before(&mut self, func: &Function, effect: Value) {
        let written = match func[effect].op {
            Op::Load { access, .. } if !access.volatile => return,
            Op::Store { access } if !access.volatile => {
                MemoryLocation::of(func, effect, self.target)
            }
            _ => None,
        };
        // What is about to be used anyway goes first, and may use the loads up.
        let mut operands = func[effect].args.clone();
        operands
            .sort_by_key(|&operand| std::cmp::Reverse(self.state[func.definition(operand)].size));
        for operand in operands.into_iter().filter(|_| !self.loads.is_empty()).collect::<Values>() {
            self.place(func, func.definition(operand));
        }
        let mut loads = std::mem::take(&mut self.loads);
        loads.retain(|&load| {
            let read = || MemoryLocation::of(func, load, self.target);
            if self.state[load].status != Status::Placed
                && written.zip(read()).is_none_or(|(a, b)| a.may_clobber(b, self.target))
            {
                self.place(func, load);
                self.last_uses.push(load);
                self.place_last_users(func);
            }
            self.state[load].status != Status::Placed
        });
        self.loads = loads;
    }

    /// Places `inst`, after whatever it needs that is waiting.
    fn place(&mut self, func: &Function, inst: Value) {
        self.stack.push((inst, false));
        while let Some((inst, ready)) = self.stack.pop() {
            if self.state[inst].status == Status::Placed {
                continue;
            }
            if ready {
                self.append(func, inst);
                continue;
            }
            self.stack.push((inst, true));
            let first = self.stack.len();
            let sources = func[inst].args.iter().rev().map(|&arg| func.definition(arg));
            self.stack.extend(
                sources
                    .filter(|&source| self.state[source].status != Status::Placed)
                    .map(|source| (source, false)),
            );
            // A pointer's loads go before its step, which can then replace it.
            let (base, step) = func.split_offset(inst);
            if step != 0 && !self.folded[inst] {
                let loads = self.loads.iter().filter(|&&load| func[load].args[0] == base);
                self.stack.extend(loads.map(|&load| (load, false)));
            }
            self.stack[first..].sort_by_key(|&(source, _)| self.state[source].size);
        }
    }

    fn append(&mut self, func: &Function, inst: Value) {
        self.order.push(inst);
        self.state[inst].status = Status::Placed;
        for operand in self.reads(func, inst) {
            let state = &mut self.state[operand];
            state.uses_left -= 1;
            state.users = state.users.wrapping_sub(inst.as_u32());
            self.last_uses.extend((state.uses_left == 1).then_some(operand));
        }
    }

    /// Places the waiting expressions that no longer make more values than they use up.
    fn place_last_users(&mut self, func: &Function) {
        while let Some(value) = self.last_uses.pop() {
            let State { uses_left, users, .. } = self.state[value];
            let mut user = (uses_left == 1).then(|| Value::from_u32(users));
            for _ in 0..RECONSIDERED {
                let Some(inst) = user.filter(|&inst| self.state[inst].status == Status::Waiting)
                else {
                    break;
                };
                if self.is_due(func, inst) {
                    self.place(func, inst);
                }
                user = self.sole_user(func, inst);
            }
        }
    }
}

/// What a branch tests, in order. Placed last, it leaves its flags for the branch.
fn flag_setters(func: &Function, terminator: Value) -> Values {
    let mut setters = Values::new();
    if func[terminator].op == Op::Branch {
        let mut tested = func[terminator].args[0];
        if let Op::Compare { .. } | Op::FloatCompare { .. } = func[tested].op {
            setters.push(tested);
            if func.as_word(func[tested].args[1]) == Some(0) {
                tested = func[tested].args[0];
            }
        }
        if matches!(func[tested].op, Op::Add | Op::And)
            && func.as_word(func[tested].args[1]).is_some()
        {
            setters.insert(0, tested);
        }
    }
    setters
}
