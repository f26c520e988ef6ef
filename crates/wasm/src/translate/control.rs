//! Blocks, loops and branches.

use super::{Translator, VALID};
use crate::emit::Values;
use crate::types;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, JumpTableData, Value};
use smallvec::SmallVec;
use wasmparser::{BlockType, BrTable, FuncType, Operator, ValType};

/// A block, loop or `if` that has not ended.
pub(super) struct Frame {
    kind: Kind,
    /// Where a branch to it goes, with the values as parameters: a loop's start, or else its end.
    label: Block,
    /// How many values a branch to it takes.
    arity: usize,
    /// Whether anything goes to `label`.
    used: bool,
    /// The operands below its parameters.
    height: usize,
}

enum Kind {
    Block,
    Loop,
    /// The first arm of an `if`, with the start of the second and the parameters of both.
    Then(Block, Values),
}

type Arguments = SmallVec<[BlockArg; 4]>;

fn arguments(values: &[Value]) -> Arguments {
    values.iter().map(|&value| value.into()).collect()
}

impl Translator<'_, '_> {
    pub(super) fn begin_body(&mut self, ty: &FuncType) {
        self.begin(Kind::Block, 0, ty.results());
    }

    pub(super) fn operator(&mut self, operator: &Operator) {
        use Operator::*;
        match (operator, &mut self.skipping) {
            (Block { .. } | Loop { .. } | If { .. }, Some(depth)) => *depth += 1,
            (End, Some(depth @ 1..)) => *depth -= 1,
            (End, _) => self.end(),
            (Else, None | Some(0)) => self.second_arm(),
            (_, Some(_)) => {}
            (Block { blockty }, _) => {
                let (params, results) = self.block_type(blockty);
                self.begin(Kind::Block, params.len(), &results);
            }
            (Loop { blockty }, _) => {
                let (params, _) = self.block_type(blockty);
                self.begin(Kind::Loop, params.len(), &params);
                self.jump(0);
                self.resume_at_label();
                self.poll();
            }
            (If { blockty }, _) => {
                let (params, results) = self.block_type(blockty);
                let condition = self.pop_condition();
                let otherwise = self.e.begin_if(condition);
                self.e.b.seal_block(otherwise);
                let values = self.stack[self.stack.len() - params.len()..].into();
                self.begin(Kind::Then(otherwise, values), params.len(), &results);
            }
            (Br { relative_depth }, _) => self.jump(*relative_depth),
            (BrIf { relative_depth }, _) => {
                let condition = self.pop_condition();
                let (label, values) = self.target(*relative_depth);
                let next = self.e.b.create_block();
                self.e.b.ins().brif(condition, label, &values, next, &[]);
                self.e.b.seal_block(next);
                self.e.b.switch_to_block(next);
            }
            (BrTable { targets }, _) => self.branch_table(targets),
            (Return, _) => self.jump(self.checks.len() as u32 - 1),
            (Unreachable, _) => {
                self.e.trap(self.unreachable);
                self.skipping = Some(0);
            }
            _ => self.straight(operator),
        }
    }

    fn block_type(&self, ty: &BlockType) -> (SmallVec<[ValType; 2]>, SmallVec<[ValType; 2]>) {
        match *ty {
            BlockType::Empty => Default::default(),
            BlockType::Type(result) => (SmallVec::new(), [result].into_iter().collect()),
            BlockType::FuncType(index) => {
                let ty = &self.e.env.module.types[index as usize];
                (ty.params().into(), ty.results().into())
            }
        }
    }

    fn begin(&mut self, kind: Kind, params: usize, label_types: &[ValType]) {
        let label = self.e.b.create_block();
        for ty in types::all(label_types) {
            self.e.b.func.dfg.append_block_param(label, ty);
        }
        let height = self.stack.len() - params;
        self.checks.push(Frame { kind, label, arity: label_types.len(), used: false, height });
    }

    /// The label at a depth, and the operands that a branch gives it.
    fn target(&mut self, depth: u32) -> (Block, Arguments) {
        let index = self.checks.len() - 1 - depth as usize;
        let frame = &mut self.checks[index];
        frame.used = true;
        (frame.label, arguments(&self.stack[self.stack.len() - frame.arity..]))
    }

    fn jump(&mut self, depth: u32) {
        let (label, values) = self.target(depth);
        self.e.b.ins().jump(label, &values);
        self.skipping = Some(0);
    }

    fn branch_table(&mut self, targets: &BrTable) {
        let index = self.pop();
        let mut call = |depth| {
            let (label, values) = self.target(depth);
            self.e.b.func.dfg.block_call(label, &values)
        };
        let default = call(targets.default());
        let calls: Vec<_> = targets.targets().map(|depth| call(depth.expect(VALID))).collect();
        let table = self.e.b.create_jump_table(JumpTableData::new(default, &calls));
        self.e.b.ins().br_table(index, table);
        self.skipping = Some(0);
    }

    fn innermost(&mut self) -> &mut Frame {
        self.checks.last_mut().expect("valid code is within its function's block")
    }

    /// Goes on at the innermost label, with its parameters as operands.
    fn resume_at_label(&mut self) {
        let Frame { label, arity, height, .. } = *self.innermost();
        self.e.b.switch_to_block(label);
        self.stack.truncate(height);
        self.stack.extend(&self.e.b.block_params(label)[..arity]);
        self.skipping = None;
    }

    fn second_arm(&mut self) {
        if self.skipping.is_none() {
            self.jump(0);
        }
        let frame = self.innermost();
        let height = frame.height;
        let Kind::Then(start, params) = std::mem::replace(&mut frame.kind, Kind::Block) else {
            unreachable!("a valid `else` follows an `if`")
        };
        self.e.b.switch_to_block(start);
        self.stack.truncate(height);
        self.stack.extend(params);
        self.skipping = None;
    }

    fn end(&mut self) {
        if matches!(self.innermost().kind, Kind::Then(..)) {
            self.second_arm();
        }
        let Frame { label, used, ref kind, .. } = *self.innermost();
        // Without a branch to the end, the code before it simply carries on.
        let joins = used && matches!(kind, Kind::Block);
        if joins && self.skipping.is_none() {
            self.jump(0);
        }
        self.e.b.seal_block(label);
        if joins {
            self.resume_at_label();
        }
        self.checks.pop();
    }
}
