//! Follows the stack pointer through the final code, for unwind tables and stack bounds.

use crate::code::UnwindStep;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct State {
    /// How far the stack pointer is below where it was on entry.
    pub depth: i32,
    /// A register that marks the frame while the stack pointer moves, and the depth it marks.
    pub frame_base: Option<(u16, i32)>,
}

#[derive(Default)]
pub struct Stack {
    pub state: State,
    pub deepest: i32,
    pub pointer: u16,
    /// How far the canonical frame address is above the stack pointer on entry.
    pub bias: i32,
    /// Each saved register, and the depth of its slot. It is saved while the stack is that deep.
    saves: Vec<(u16, i32)>,
    described: State,
}

impl Stack {
    pub fn note_save(&mut self, register: u16, below: u32) {
        if self.saves.iter().all(|&(known, _)| known != register) {
            self.saves.push((register, self.state.depth + below as i32));
        }
    }

    /// Adds the steps from the last description to the present state.
    pub fn describe(&mut self, at: u32, steps: &mut Vec<(u32, UnwindStep)>) {
        let (old, new) = (std::mem::replace(&mut self.described, self.state), self.state);
        let rule = |state: State| state.frame_base.unwrap_or((self.pointer, state.depth));
        if rule(old) != rule(new) {
            let (register, depth) = rule(new);
            steps.push((
                at,
                UnwindStep::FrameAddress { register, offset: (depth + self.bias).max(0) as u32 },
            ));
        }
        for &(register, depth) in &self.saves {
            match (old.depth >= depth, new.depth >= depth) {
                (false, true) => {
                    steps.push((at, UnwindStep::Saved { register, offset: -depth - self.bias }))
                }
                (true, false) => steps.push((at, UnwindStep::Restored { register })),
                _ => {}
            }
        }
    }
}
