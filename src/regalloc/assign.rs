//! Runs regalloc2, and applies its answer. The spiller has left it only to colour, but it merges
//! ranges across block parameters and may then spill them. If that costs much, it runs again
//! with each block argument copied.

use crate::ir::Cfg;
use crate::machine::{Class, Constraint, Exit, Function, Inst, Item, Origin, PhysReg, Reg, RegSet};
use crate::target::model::Goal;
use crate::{Error, Result};
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Ctx, Edit, InstOrEdit, InstRange, MachineEnv, Operand, OperandConstraint,
    Output, PReg, PRegSet, ProgPoint, RegClass, RegallocOptions, VReg,
};
use smallvec::SmallVec;
use std::cell::RefCell;

thread_local! {
    /// regalloc2's buffers, which are worth keeping from one function to the next.
    static CONTEXT: RefCell<Ctx> = RefCell::default();
}

/// The share of a function's time above which regalloc2's own spills are worth a second attempt.
const BEARABLE: f32 = 0.04;

/// With `check`, regalloc2 validates its input and its checker runs on its output.
pub fn run<I: Inst>(func: &mut Function<I>, cfg: &Cfg, check: bool) -> Result<()> {
    let (mut view, mut output) = allocate(func, cfg, check)?;
    let spills = spill_weight(func, cfg, &view, &output);
    let total: f32 =
        func.blocks.values().map(|block| block.weight(func.goal) * block.items.len() as f32).sum();
    if func.goal != Goal::None && spills > BEARABLE * total {
        let joined = func.blocks.clone();
        separate_args(func);
        let second = allocate(func, cfg, check)?;
        if spill_weight(func, cfg, &second.0, &second.1) < spills / 2.0 {
            (view, output) = second;
        } else {
            func.blocks = joined;
        }
    }
    apply(func, cfg, &view, &output);
    Ok(())
}

fn spill_weight<I: Inst>(func: &Function<I>, cfg: &Cfg, view: &View, output: &Output) -> f32 {
    let spills =
        output.edits.iter().filter(|(_, Edit::Move { from, to })| from.is_stack() || to.is_stack());
    let position =
        |point: &ProgPoint| view.blocks.partition_point(|block| block.insts.last() < point.inst());
    spills.map(|(point, _)| func.blocks[cfg.order[position(point)]].weight(func.goal)).sum()
}

fn allocate<I: Inst>(func: &mut Function<I>, cfg: &Cfg, check: bool) -> Result<(View, Output)> {
    if func.virtuals >= VReg::MAX {
        return Err(Error::unsupported(format!("the function has over {} values", VReg::MAX)));
    }
    let view = View::new(func, cfg);
    let registers = func.registers;
    let by_class = |regs: RegSet| Class::ALL.map(|class| preg_set(regs & RegSet::all(class)));
    let env = MachineEnv {
        preferred_regs_by_class: by_class(registers.allocatable - registers.callee_saved),
        non_preferred_regs_by_class: by_class(registers.allocatable & registers.callee_saved),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions { validate_ssa: check, ..RegallocOptions::default() };
    CONTEXT
        .with_borrow_mut(|context| {
            let output = regalloc2::run_with_ctx(&view, &env, &options, context)
                .map_err(|error| Error::Internal(format!("regalloc2: {error}")))?;
            if check {
                let mut checker = Checker::new(&view, &env);
                checker.prepare(output);
                checker.run().map_err(|errors| {
                    Error::Internal(format!("regalloc2's checker: {errors:?}"))
                })?;
            }
            Ok(std::mem::take(&mut context.output))
        })
        .map(|output| (view, output))
}

/// Copies each block argument, so that regalloc2 cannot merge ranges into one that it would have
/// to split more often than it is willing to. Recolouring takes the copies out again.
fn separate_args<I: Inst>(func: &mut Function<I>) {
    for data in func.blocks.values_mut() {
        let origin = Origin { location: data.location, ..Origin::default() };
        for arg in &mut data.args {
            let copy = Reg::new_virtual(func.virtuals, arg.class());
            func.virtuals += 1;
            data.items.push(Item { inst: I::copy(copy, std::mem::replace(arg, copy)), origin });
        }
    }
}

fn apply<I: Inst>(func: &mut Function<I>, cfg: &Cfg, view: &View, output: &Output) {
    let mut slots = vec![[None; 3]; output.num_spillslots];
    for (position, &block) in cfg.order.iter().enumerate() {
        let mut old = std::mem::take(&mut func.blocks[block].items).into_iter();
        let mut items = Vec::with_capacity(old.len() + 2);
        let leaves = func.blocks[block].exit == Exit::Leave;
        for step in output.block_insts_and_edits(view, Block::new(position)) {
            match step {
                InstOrEdit::Inst(inst) => {
                    let Some(mut item) = old.next() else { continue };
                    let mut places =
                        output.inst_allocs(inst).iter().filter_map(|place| place.as_reg());
                    item.inst.for_operands(|reg, _| {
                        if reg.as_virtual().is_some() {
                            *reg = phys_reg(
                                places.next().expect("every operand asked for a register"),
                            )
                            .into();
                        }
                    });
                    items.push(item);
                }
                InstOrEdit::Edit(_) if leaves && old.len() == 0 => {}
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    let class =
                        phys_reg(from.as_reg().or(to.as_reg()).expect("a move has a register"))
                            .class();
                    let mut place = |place: Allocation| match place.as_reg() {
                        Some(reg) => phys_reg(reg).into(),
                        None => *slots[place.index()][class as usize]
                            .get_or_insert_with(|| func.new_slot(class)),
                    };
                    let origin = old
                        .as_slice()
                        .first()
                        .or(items.last())
                        .map_or_else(Origin::default, |item: &Item<I>| item.origin.beside());
                    items.push(Item { inst: I::copy(place(to), place(from)), origin });
                }
            }
        }
        let data = &mut func.blocks[block];
        data.items = items;
        data.params.clear();
        data.args.clear();
    }
}

fn reg_class(class: Class) -> RegClass {
    [RegClass::Int, RegClass::Float, RegClass::Vector][class as usize]
}

fn preg(reg: PhysReg) -> PReg {
    PReg::new(reg.number().into(), reg_class(reg.class()))
}

fn preg_set(regs: RegSet) -> PRegSet {
    regs.iter().map(preg).collect()
}

fn phys_reg(reg: PReg) -> PhysReg {
    PhysReg::new(Class::ALL[reg.class() as usize], reg.hw_enc() as u8)
}

fn vreg(reg: Reg) -> Option<VReg> {
    Some(VReg::new(reg.as_virtual()?, reg_class(reg.class())))
}

fn reused_input(operand: &Operand) -> Option<usize> {
    match operand.constraint() {
        OperandConstraint::Reuse(input) => Some(input),
        _ => None,
    }
}

struct BlockView {
    insts: InstRange,
    succs: SmallVec<[Block; 4]>,
    preds: SmallVec<[Block; 4]>,
    params: SmallVec<[VReg; 4]>,
    args: SmallVec<[VReg; 4]>,
    cold: bool,
}

#[derive(Clone, Copy, Default)]
struct InstView {
    operands_end: u32,
    clobbers: RegSet,
    /// If it ends a block, whether that has successors.
    branches: Option<bool>,
}

/// A function as regalloc2 sees it: blocks numbered in order, each with a terminator.
struct View {
    blocks: Vec<BlockView>,
    insts: Vec<InstView>,
    operands: Vec<Operand>,
    vregs: usize,
}

impl View {
    fn new<I: Inst>(func: &mut Function<I>, cfg: &Cfg) -> Self {
        let size = func.size();
        let mut view = Self {
            blocks: Vec::with_capacity(cfg.order.len()),
            insts: Vec::with_capacity(size),
            operands: Vec::with_capacity(3 * size),
            vregs: func.virtuals,
        };
        let number = |&block: &crate::ir::Block| Block::new(cfg.position(block));
        for &block in &cfg.order {
            let data = &mut func.blocks[block];
            let first = regalloc2::Inst::new(view.insts.len());
            data.items
                .iter_mut()
                .for_each(|item| view.add(&mut item.inst, func.registers.allocatable));
            if !matches!(data.exit, Exit::Switch(_)) {
                view.insts.push(InstView {
                    operands_end: view.operands.len() as u32,
                    ..InstView::default()
                });
            }
            let end = view.insts.len();
            view.insts[end - 1].branches = Some(data.exit != Exit::Leave);
            view.blocks.push(BlockView {
                insts: InstRange::new(first, regalloc2::Inst::new(end)),
                succs: data.succs.iter().map(number).collect(),
                preds: cfg.preds(block).iter().map(number).collect(),
                params: data.params.iter().copied().filter_map(vreg).collect(),
                args: data.args.iter().copied().filter_map(vreg).collect(),
                cold: data.frequency < 0.01,
            });
        }
        view
    }

    fn add(&mut self, inst: &mut impl Inst, allocatable: RegSet) {
        let mut clobbers = inst.effects().clobbers & allocatable;
        let start = self.operands.len();
        inst.for_operands(|reg, constraint| {
            let Some(reg) = vreg(*reg) else { return };
            self.operands.push(match constraint {
                Constraint::Use | Constraint::UseAnywhere | Constraint::TiedUse => {
                    Operand::reg_use(reg)
                }
                Constraint::FixedUse(place) => Operand::reg_fixed_use(reg, preg(place)),
                Constraint::Def => Operand::reg_def(reg),
                Constraint::EarlyDef => Operand::reg_def_at_start(reg),
                Constraint::FixedDef(place) => {
                    clobbers.remove(place);
                    Operand::reg_fixed_def(reg, preg(place))
                }
                Constraint::TiedDef => Operand::reg_reuse_def(reg, self.operands.len() - start - 1),
            });
        });
        // regalloc2 keeps other inputs apart from reused registers, unless they are the same value
        // as the first reused input. Another reused input may then be moved over them.
        let operands = &mut self.operands[start..];
        if operands.iter().filter(|operand| reused_input(operand).is_some()).count() > 1 {
            for index in 0..operands.len() {
                let is_reused = operands.get(index + 1).and_then(reused_input).is_some();
                if !is_reused && operands[index] == Operand::reg_use(operands[index].vreg()) {
                    operands[index] = Operand::reg_use_at_end(operands[index].vreg());
                }
            }
        }
        self.insts.push(InstView {
            operands_end: self.operands.len() as u32,
            clobbers,
            branches: None,
        });
    }
}

impl regalloc2::Function for View {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].succs
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].preds
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].branches == Some(false)
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].branches == Some(true)
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        let start = inst.index().checked_sub(1).map_or(0, |before| self.insts[before].operands_end);
        &self.operands[start as usize..self.insts[inst.index()].operands_end as usize]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        preg_set(self.insts[inst.index()].clobbers)
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    /// Real sizes come later, when the slots that survive are laid out.
    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
