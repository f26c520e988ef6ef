//! Code sinking: moves each computation down to the common dominator of its uses, or onto the one
//! edge that needs it. It never enters a loop, and a load passes no store. What would keep more
//! values live than it frees goes only along paths that nothing joins.

use crate::ir::{Block, Cfg, Function, Op, Value};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;

/// How many blocks an instruction can be moved past.
const REACH: usize = 32;

/// Where a value is needed: in a block, or only on one of its edges.
#[derive(Clone, Copy, PartialEq, Eq)]
struct InsertionPoint {
    block: Block,
    edge: Option<usize>,
}

pub fn run(func: &mut Function, _: &TargetModel) {
    if func.blocks[Function::ENTRY].edges.is_empty() {
        return;
    }
    let cfg = func.cached_cfg();
    let mut sinker = Sinker {
        cfg: &cfg,
        needed: func.value_map(),
        writes: SecondaryMap::new(),
        last_use: func.value_map(),
        is_pointer: func.value_map(),
    };
    let in_loops = cfg.order.iter().filter(|&&block| cfg.loop_depth(block) > 0);
    for &inst in in_loops.flat_map(|&block| &func.blocks[block].insts) {
        if let Op::Load { .. } | Op::Store { .. } = func[inst].op {
            let address = func[inst].args[0];
            sinker.is_pointer[address] = func[address].op == Op::Param;
        }
    }
    let mut moved: Vec<(InsertionPoint, Value)> = Vec::new();
    // Backwards, so that an instruction's users have their places before it is given one.
    for &block in cfg.order.iter().rev() {
        let data = &func.blocks[block];
        for (index, edge) in data.edges.iter().enumerate() {
            // Code on a way back into a loop would cost every trip a jump.
            let splits = data.edges.len() > 1 && cfg.position(edge.to) > cfg.position(block);
            edge.args.iter().for_each(|&arg| {
                sinker.need(func, arg, InsertionPoint { block, edge: splits.then_some(index) })
            });
        }
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        let here = InsertionPoint { block, edge: None };
        insts.reverse();
        insts.retain(|&inst| {
            let place = sinker.place(func, inst, block).unwrap_or(here);
            func[inst].args.iter().for_each(|&arg| sinker.need(func, arg, place));
            sinker.writes[block] |= func.has_effect(inst) && !func[inst].op.is_terminator();
            moved.extend((place != here).then_some((place, inst)));
            place == here
        });
        insts.reverse();
        func.blocks[block].insts = insts;
    }
    moved.reverse();
    moved.sort_by_key(|(place, _)| (place.block, place.edge));
    for run in moved.chunk_by(|a, b| a.0 == b.0) {
        let InsertionPoint { block, edge } = run[0].0;
        let block = edge.map_or(block, |edge| func.split_edge(block, edge));
        func.blocks[block].insts.splice(..0, run.iter().map(|&(_, inst)| inst));
    }
}

struct Sinker<'a> {
    cfg: &'a Cfg,
    /// For each instruction, the lowest place that is above all its users.
    needed: SecondaryMap<Value, Option<InsertionPoint>>,
    /// Whether anything that has been seen of the block may change memory.
    writes: SecondaryMap<Block, bool>,
    /// The position of the last block that uses each value.
    last_use: SecondaryMap<Value, u32>,
    /// The parameters that are used as addresses.
    is_pointer: SecondaryMap<Value, bool>,
}

impl Sinker<'_> {
    fn need(&mut self, func: &Function, value: Value, place: InsertionPoint) {
        if !func[value].op.is_constant() {
            self.last_use[value] = self.last_use[value].max(self.cfg.position(place.block) as u32);
            let needed = &mut self.needed[func.definition(value)];
            *needed = Some(match *needed {
                Some(other) if other.block == Function::ENTRY && other.edge.is_none() => other,
                Some(other) if other != place => InsertionPoint {
                    block: common_dominator(self.cfg, other.block, place.block),
                    edge: None,
                },
                _ => place,
            });
        }
    }

    /// A better place for `inst` than `def_block`.
    fn place(&self, func: &Function, inst: Value, def_block: Block) -> Option<InsertionPoint> {
        let (cfg, op) = (self.cfg, func[inst].op);
        let lowest =
            self.needed[inst].filter(|place| place.block != def_block || place.edge.is_some())?;
        let reads = matches!(op, Op::Load { access, .. } if !access.readonly);
        if func.has_effect(inst) || reads && self.writes[def_block] {
            return None;
        }
        let no_deeper =
            |block: Block| cfg.innermost_loop(block).is_none_or(|lp| cfg.in_loop(def_block, lp));
        let path = || {
            std::iter::successors(Some(lowest.block), |&block| Some(cfg.idom(block)))
                .take_while(|&block| block != def_block)
        };
        if path().nth(REACH).is_some() {
            return None;
        }
        let is_extended = |&&arg: &&Value| {
            !func[arg].op.is_constant() && self.last_use[arg] as usize <= cfg.position(def_block)
        };
        let growth = func[inst].args.iter().filter(is_extended).count() as i32
            - func.results(inst).len() as i32;
        let lowers_pressure = growth < 0 && !reads;
        // A pointer's step stays with its last access, which may do it for nothing.
        let steps = growth == 0 && op == Op::Add && self.is_pointer[func.split_offset(inst).0];
        if growth > 0 && self.writes[def_block]
            || steps
                && cfg.innermost_loop(def_block).is_some_and(|lp| cfg.in_loop(lowest.block, lp))
        {
            return None;
        }
        // A load, or what keeps its operands live, only goes along lines that nothing joins.
        let mut best = Some(lowest).filter(|place| no_deeper(place.block));
        for block in path() {
            let place = InsertionPoint { block, edge: None };
            if !lowers_pressure && self.writes[block] {
                best = Some(place);
            }
            best = best.or(Some(place)).filter(|best| {
                no_deeper(best.block) && (lowers_pressure || cfg.preds(block).len() == 1)
            });
        }
        best
    }
}

/// A block above both, which is the entry if the nearest is far away.
fn common_dominator(cfg: &Cfg, a: Block, b: Block) -> Block {
    let mut above = std::iter::successors(Some(b), |&block| Some(cfg.idom(block))).take(REACH);
    above.find(|&block| cfg.dominates(block, a)).unwrap_or(Function::ENTRY)
}
