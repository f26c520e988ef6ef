//! Stack colouring without lifetime markers. A slot that no unknown pointer reaches is live from its
//! first use to its last, and throughout each loop that uses it.

use super::pointers::Object;
use super::{Body, instructions};
use crate::analysis::{Cfg, LiveInterval, Packer};
use cranelift_codegen::ir::{InstructionData, Opcode, StackSlot};
use cranelift_entity::SecondaryMap;
use std::cmp::Reverse;
use std::ops::Range;

impl Body<'_> {
    pub fn share_slots(&mut self) {
        let (func, cfg) = (&*self.func, Cfg::of(self.func));
        if func.sized_stack_slots.values().filter(|slot| slot.size > 0).count() < 2
            || !cfg.is_reducible
        {
            return;
        }
        let pointers = self.pointers(&cfg, false);
        let mut spans = SecondaryMap::<StackSlot, Option<Range<u32>>>::new();
        let (mut position, mut loop_end) = (0, 0);
        for (place, &block) in cfg.order.iter().enumerate() {
            // An outermost loop is one position.
            position += u32::from(place >= loop_end);
            loop_end = cfg.headed_loop(block).map_or(0, |lp| cfg.loops[lp].span.end).max(loop_end);
            for inst in func.layout.block_insts(block) {
                position += u32::from(place >= loop_end);
                let opcode = func.dfg.insts[inst].opcode();
                let arguments = func.dfg.inst_args(inst).iter().filter(|_| {
                    opcode == Opcode::Icmp
                        || opcode.is_call()
                        || opcode.can_load()
                        || opcode.can_store()
                });
                for slot in arguments.filter_map(|&it| pointers.slot(it)) {
                    spans[slot].get_or_insert(position..0).end = position + 1;
                }
            }
        }
        let is_private = |slot| !pointers.captured.contains(&Object::Slot(slot));
        let mut slots = Vec::from_iter(
            spans
                .iter()
                .filter(|it| is_private(it.0))
                .filter_map(|(slot, span)| Some((slot, span.clone()?))),
        );
        slots.sort_by_key(|(slot, _)| Reverse(func.sized_stack_slots[*slot].size));

        let (mut packer, mut hosts, mut moves) =
            (Packer::new(slots.len()), Vec::new(), SecondaryMap::new());
        let all = &mut self.func.sized_stack_slots;
        for (slot, span) in slots {
            // Legalization gives a slot of a word or more a word's alignment.
            let natural = all[slot].size.clamp(1, self.model.word_bytes()).ilog2() as u8;
            let shift = all[slot].align_shift.max(natural).min(16);
            let (bin, offset) =
                packer.place(&LiveInterval::from_iter([span]), all[slot].size, 1 << shift);
            if let Some(&host) = hosts.get(bin) {
                let host: StackSlot = host;
                all[host].align_shift = all[host].align_shift.max(all[slot].align_shift).max(shift);
                (all[slot].size, moves[slot]) = (0, Some((host, offset)));
            } else {
                hosts.push(slot);
            }
        }
        for (guest, &(host, _)) in moves.iter().filter_map(|(slot, to)| Some((slot, to.as_ref()?)))
        {
            self.forget_slot(guest);
            self.forget_slot(host);
        }
        for inst in Vec::from_iter(instructions(self.func)) {
            if let InstructionData::StackAddr { stack_slot, offset, .. } =
                &mut self.func.dfg.insts[inst]
                && let Some((host, start)) = moves[*stack_slot]
            {
                (*stack_slot, *offset) =
                    (host, i32::from(*offset).wrapping_add_unsigned(start).into());
            }
        }
    }
}
