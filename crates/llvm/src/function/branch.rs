//! Terminators, and the edges between blocks.

use super::operand::Binding;
use super::{Builder, Builtin};
use crate::ast::{
    self, Block, BlockId, Instruction, IntegerOp, Operand, Operation, Pair, Tail, TerminatorKind,
    TypeId,
};
use crate::error::{Diag, Result, ensure};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, JumpTableData, TrapCode};
use cranelift_mcu::ext::Intrinsic;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeSet;

/// The code of `llvm.trap`.
pub const TRAP: TrapCode = TrapCode::unwrap_user(1);

/// How many instructions of a condition may be turned into branches.
const MAX_DEFERRED: usize = 64;

/// A condition that is made of others.
enum BooleanOp {
    And(Pair),
    Or(Pair),
    Not(Operand),
}

impl BooleanOp {
    fn of(instruction: &Instruction<'_>) -> Option<Self> {
        const FALSE: ast::Value = ast::Value::Small(0);
        const TRUE: ast::Value = ast::Value::Small(1);
        Some(match instruction.operation {
            _ if instruction.ty != TypeId::I1 => return None,
            Operation::Integer(IntegerOp::And, pair) => Self::And(pair),
            Operation::Integer(IntegerOp::Or | IntegerOp::DisjointOr, pair) => Self::Or(pair),
            Operation::Integer(IntegerOp::Xor, [it, Operand { value: TRUE, .. }]) => Self::Not(it),
            Operation::Select(a, [b, Operand { value: FALSE, .. }]) => Self::And([a, b]),
            Operation::Select(a, [Operand { value: TRUE, .. }, b]) => Self::Or([a, b]),
            _ => return None,
        })
    }
}

impl<'a> Builder<'a> {
    /// Holds back the instructions that only compute the block's branch condition.
    ///
    /// These machines have no cheap way to put a comparison in a register, so `a && b` is better
    /// as two branches, each right after its own comparison.
    pub(super) fn defer_condition(
        &mut self,
        block: &Block<'_>,
        instructions: &'a [Instruction<'a>],
    ) {
        let TerminatorKind::Branch(condition) = block.terminator.kind else { return };
        let mut wanted: SmallVec<[ast::Value; 8]> = smallvec![condition.value];
        let mut budget = MAX_DEFERRED;
        for instruction in instructions.iter().rev() {
            let Some(result) = instruction.result else { continue };
            let Some(index) = wanted.iter().position(|&value| value == ast::Value::Local(result))
            else {
                continue;
            };
            wanted.swap_remove(index);
            match BooleanOp::of(instruction) {
                _ if self.source.body.uses[result] > 1 || budget == 0 => continue,
                Some(BooleanOp::And(pair) | BooleanOp::Or(pair)) => {
                    wanted.extend(pair.map(|it| it.value))
                }
                Some(BooleanOp::Not(value)) => wanted.push(value.value),
                None if matches!(
                    instruction.operation,
                    Operation::Compare(..) | Operation::FloatCompare(..)
                ) => {}
                None => continue,
            }
            budget -= 1;
            self.define_at(result, instruction.ty, Binding::Deferred(instruction));
        }
    }

    pub(super) fn terminate(&mut self, block: &'a Block<'a>) -> Result<()> {
        let targets = &block.terminator.targets;
        match block.terminator.kind {
            TerminatorKind::Return(value) => self.return_from_function(value)?,
            TerminatorKind::Jump if let Some(value) = self.tail_call_return(targets[0]) => {
                self.return_from_function(value)?
            }
            TerminatorKind::Jump => self.jump(targets[0])?,
            TerminatorKind::Branch(condition) if self.boolean_op(condition)?.is_some() => {
                let (no, yes) = (self.split_edge(targets[1])?, self.split_edge(targets[0])?);
                self.branch_on(condition, yes, no)?;
            }
            TerminatorKind::Branch(condition) => {
                let ((yes, yes_arguments), (no, no_arguments)) =
                    (self.edge(targets[0])?, self.edge(targets[1])?);
                let condition = self.value(condition)?;
                self.cursor.ins().brif(condition, yes, &yes_arguments, no, &no_arguments);
            }
            TerminatorKind::Switch(value, ref cases) => {
                let cases = cases.iter().zip(&targets[1..]).map(|(&case, &target)| (case, target));
                self.switch(value, cases, Some(targets[0]))?;
            }
            TerminatorKind::Indirect(address) => {
                // A block may be listed twice.
                let targets: BTreeSet<_> = targets.iter().copied().collect();
                let (addresses, source) = (&self.unit.ir.block_addresses, self.source);
                let number = |target: BlockId| {
                    addresses.get(&(source.global, source.body.blocks[target].name))
                };
                let cases = targets
                    .iter()
                    .filter_map(|&target| Some((ast::Value::Small(*number(target)?), target)));
                self.switch(address, cases, None)?;
            }
            TerminatorKind::AssemblyGoto => {
                let way = self.way_out.take().filter(|&(_, labels)| labels + 1 == targets.len());
                ensure!(
                    way.is_some() || targets.len() == 1,
                    "the labels do not fit the constraints"
                );
                for (number, &target) in targets.iter().enumerate().skip(1) {
                    let (taken, next) = (self.split_edge(target)?, self.new_block());
                    let (way, _) = way.expect("it was checked above");
                    let number = self.cursor.ins().iconst(self.word, number as i64);
                    let is_taken = self.cursor.ins().icmp(ir::condcodes::IntCC::Equal, way, number);
                    self.cursor.ins().brif(is_taken, taken, &[], next, &[]);
                    self.cursor.goto_bottom(next);
                }
                self.jump(targets[0])?
            }
            TerminatorKind::Unreachable => self.unreachable(),
        }
        Ok(())
    }

    /// Without a default, some case always matches.
    fn switch(
        &mut self,
        operand: Operand,
        cases: impl Iterator<Item = (ast::Value, BlockId)>,
        default: Option<BlockId>,
    ) -> Result<()> {
        let (scalar, mut arguments) = (self.integer_lane(operand.ty)?, vec![self.value(operand)?]);
        let (mut edge_blocks, mut numbers, mut edges) =
            (FxHashMap::default(), FxHashSet::default(), Vec::new());
        let mut targets = Vec::from_iter(default);
        for (case, target) in cases {
            let number = self.unit.number(Operand { value: case, ..operand });
            let number = number.ok_or_else(|| Diag::new("a case must be a number"))?;
            ensure!(numbers.insert(number), "two cases have the same value");
            arguments.push(self.constant(scalar, number));
            targets.push(target);
        }
        if default.is_none() {
            let (current, never) = (self.block(), self.new_block());
            self.cursor.goto_bottom(never);
            self.unreachable();
            self.cursor.goto_bottom(current);
            edges.push(self.cursor.func.dfg.block_call(never, &[]));
        }
        for target in targets {
            let edge_block =
                edge_blocks.get(&target).map_or_else(|| self.split_edge(target), |&it| Ok(it))?;
            edge_blocks.insert(target, edge_block);
            edges.push(self.cursor.func.dfg.block_call(edge_block, &[]));
        }
        let index = self.intrinsic_value(Intrinsic::Cases, &arguments, ir::types::I32);
        let table = self.cursor.func.create_jump_table(JumpTableData::new(edges[0], &edges[1..]));
        self.cursor.ins().br_table(index, table);
        Ok(())
    }

    pub(super) fn unreachable(&mut self) {
        self.intrinsic(Intrinsic::Unreachable, &[], &[]);
        self.cursor.ins().trap(TRAP);
    }

    fn boolean_op(&self, condition: Operand) -> Result<Option<BooleanOp>> {
        let ast::Value::Local(local) = condition.value else { return Ok(None) };
        let Binding::Deferred(instruction) = self.binding(local, condition.ty)? else {
            return Ok(None);
        };
        Ok(BooleanOp::of(instruction))
    }

    fn branch_on(&mut self, condition: Operand, yes: ir::Block, no: ir::Block) -> Result<()> {
        let ([first, second], is_and) = match self.boolean_op(condition)? {
            Some(BooleanOp::And(pair)) => (pair, true),
            Some(BooleanOp::Or(pair)) => (pair, false),
            Some(BooleanOp::Not(value)) => return self.branch_on(value, no, yes),
            None => {
                let condition = self.value(condition)?;
                self.cursor.ins().brif(condition, yes, &[], no, &[]);
                return Ok(());
            }
        };
        let undecided = self.new_block();
        let (if_true, if_false) = if is_and { (undecided, no) } else { (yes, undecided) };
        self.branch_on(first, if_true, if_false)?;
        self.cursor.goto_bottom(undecided);
        self.branch_on(second, yes, no)
    }

    /// The CLIF block for a successor, and what its phis take from the current block.
    fn edge(&mut self, target: BlockId) -> Result<(ir::Block, SmallVec<[BlockArg; 8]>)> {
        self.entered.insert(target);
        let mut arguments = SmallVec::new();
        for phi in &self.source.body.blocks[target].phis {
            let name = self.source.body.blocks[self.current].name;
            let operand = phi
                .from(self.current)
                .ok_or_else(|| Diag::new(format_args!("this phi has no value for `{name}`")));
            let values = operand
                .and_then(|operand| self.values(operand))
                .map_err(|error| error.at(phi.place.offset))?;
            arguments.extend(values.into_iter().map(BlockArg::Value));
        }
        Ok((self.blocks[target].unwrap(), arguments))
    }

    fn jump(&mut self, target: BlockId) -> Result<()> {
        let (block, arguments) = self.edge(target)?;
        self.cursor.ins().jump(block, &arguments);
        Ok(())
    }

    /// A block without parameters that leads to a successor, for several branches to share.
    fn split_edge(&mut self, target: BlockId) -> Result<ir::Block> {
        if self.source.body.blocks[target].phis.is_empty() {
            return Ok(self.edge(target)?.0);
        }
        let (current, edge_block) = (self.block(), self.new_block());
        if self.flow.is_cold(target) {
            self.cursor.func.layout.set_cold(edge_block);
        }
        self.cursor.goto_bottom(edge_block);
        self.jump(target)?;
        self.cursor.goto_bottom(current);
        Ok(edge_block)
    }

    /// If the current block ends in a tail call and `target` only returns its result, that result.
    /// Returning here instead lets the back end turn the call into a jump.
    fn tail_call_return(&self, target: BlockId) -> Option<Option<Operand>> {
        let body = self.source.body;
        let TerminatorKind::Return(returned) = body.blocks[target].terminator.kind else {
            return None;
        };
        let is_code = |instruction: &&Instruction<'_>| {
            !matches!(self.unit.builtin(instruction), Some((Builtin::Nothing, _)))
        };
        let last = body.instructions(self.current).iter().rfind(is_code)?;
        let is_tail_call = matches!(&last.operation, Operation::Call(call) if matches!(call.tail, Tail::May | Tail::Must));
        let has_frame = !self.cursor.func.sized_stack_slots.is_empty();
        if !is_tail_call || has_frame || body.instructions(target).iter().any(|each| is_code(&each))
        {
            return None;
        }
        let Some(returned) = returned else { return Some(None) };
        let phi = body.blocks[target]
            .phis
            .iter()
            .find(|phi| returned.value == ast::Value::Local(phi.result))?;
        let value = phi.from(self.current)?;
        (value.value == ast::Value::Local(last.result?)).then_some(Some(value))
    }
}
