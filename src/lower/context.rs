//! What the rules see while a function is lowered: the Rust side of `isle/lower.isle`.

use crate::ir::{Area, Block, Cfg, Function, Op, Type, Value, Width};
use crate::machine::{Class, Inst, Item, Origin, Reg};
use crate::target::model::{Goal, TargetModel};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

/// Up to the eight words of an `i128` on MSP430, and a carry. ISLE needs it to be `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List<T>([Option<T>; 10]);

/// The results of one instruction.
pub type Regs = List<Reg>;

impl<T: Copy> List<T> {
    pub fn one(item: T) -> Self {
        Self::default().then(item)
    }

    pub fn then(mut self, item: T) -> Self {
        self.0[self.len()] = Some(item);
        self
    }

    pub fn len(&self) -> usize {
        self.iter().count()
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.iter().map_while(|&item| item)
    }
}

impl<T: Copy> Default for List<T> {
    fn default() -> Self {
        Self([None; 10])
    }
}

impl<T: Copy> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().fold(Self::default(), Self::then)
    }
}

#[derive(Clone, Copy, Default)]
struct ValueInfo {
    block: Block,
    uses: u32,
    /// How many of those are as the address of a load or store.
    address_uses: u32,
    /// It is passed to a block.
    passed_on: bool,
    /// How many instructions with an effect come before it in its block.
    epoch: u32,
    /// Its index in its block.
    position: u32,
    /// Something that was emitted reads its register.
    needed: bool,
    folded: bool,
}

pub struct Lower<'a, I> {
    pub func: &'a Function,
    pub target: &'a TargetModel,
    info: Vec<ValueInfo>,
    /// For each virtual register, the one that turned out to hold its value.
    aliases: Vec<Option<Reg>>,
    root: Value,
    origin: Origin,
    /// The block's instructions, last first, up to `root_start`; then the root's, in order.
    items: Vec<Item<I>>,
    root_start: usize,
    pending_constants: Vec<Value>,
    remats: FxHashMap<I, Reg>,
}

fn class_of(ty: Type) -> Class {
    match ty {
        Type::F32 | Type::F64 => Class::Float,
        Type::Vector => Class::Vector,
        Type::Word | Type::Tuple(_) => Class::Int,
    }
}

impl<'a, I: Inst> Lower<'a, I> {
    pub(super) fn new(func: &'a Function, cfg: &Cfg, target: &'a TargetModel) -> Self {
        let mut info = vec![ValueInfo::default(); func.values.len()];
        for &block in &cfg.order {
            let data = &func.blocks[block];
            let mut epoch = 0;
            for (position, &inst) in data.insts.iter().enumerate() {
                info[inst.index()].position = position as u32;
                (info[inst.index()].block, info[inst.index()].epoch) = (block, epoch);
                epoch += u32::from(func[inst].op.has_effect());
                func[inst].args.iter().for_each(|arg| info[arg.index()].uses += 1);
                if matches!(func[inst].op, Op::Load { .. } | Op::Store { .. }) {
                    info[func[inst].args[0].index()].address_uses += 1;
                }
            }
            for arg in data.edges.iter().flat_map(|edge| &edge.args) {
                info[arg.index()].uses += 1;
                info[arg.index()].passed_on = true;
            }
        }
        Self {
            func,
            target,
            aliases: vec![None; info.len()],
            info,
            root: Value::default(),
            origin: Origin::default(),
            items: Vec::new(),
            root_start: 0,
            pending_constants: Vec::new(),
            remats: FxHashMap::default(),
        }
    }

    pub(super) fn is_needed(&self, inst: Value) -> bool {
        let must_run = self.func[inst].op.has_effect() && !self.info[inst.index()].folded;
        must_run || self.func.results(inst).any(|result| self.info[result.index()].needed)
    }

    pub(super) fn start(&mut self, root: Value) {
        self.end_root();
        self.root = root;
        self.origin = Origin { location: self.func[root].location, ..Origin::default() };
        self.note_access(root);
    }

    fn end_root(&mut self) {
        self.items[self.root_start..].reverse();
        self.root_start = self.items.len();
    }

    fn note_access(&mut self, inst: Value) {
        if let Op::Load { access, .. } | Op::Store { access } = self.func[inst].op {
            self.origin.trap = self.origin.trap.or(access.trap);
            self.origin.volatile |= access.volatile;
            self.origin.unaligned |= !access.aligned;
        }
    }

    pub(super) fn define(&mut self, inst: Value, regs: Regs) {
        for (result, reg) in self.func.results(inst).zip(regs.iter()) {
            self.aliases[result.index()] = Some(reg);
        }
    }

    pub(super) fn take_items(&mut self) -> Vec<Item<I>> {
        self.end_root();
        self.root_start = 0;
        self.items.drain(..).rev().collect()
    }

    pub(super) fn next_constant(&mut self) -> Option<Value> {
        self.pending_constants.pop()
    }

    pub(super) fn resolve(&self, mut reg: Reg) -> Reg {
        while let Some(alias) = reg.as_virtual().and_then(|index| self.aliases[index]) {
            reg = alias;
        }
        reg
    }

    /// The register that has been given `value`. A rule may leave anything in a result that is not needed.
    pub(super) fn computed_in(&self, value: Value) -> Option<Reg> {
        let reg = Reg::new_virtual(value.index(), class_of(self.func[value].ty));
        self.info[value.index()].needed.then(|| self.resolve(reg))
    }

    /// The number of virtual registers, and those that are rematerialised.
    pub(super) fn finish(self) -> (usize, Vec<(Reg, I)>) {
        let mut remats: Vec<_> = self.remats.into_iter().map(|(inst, reg)| (reg, inst)).collect();
        remats.sort_unstable_by_key(|&(reg, _)| reg);
        (self.aliases.len(), remats)
    }

    pub fn reg(&mut self, value: Value) -> Reg {
        let first = !std::mem::replace(&mut self.info[value.index()].needed, true);
        if first && self.func[value].op.is_constant() {
            self.pending_constants.push(value);
        }
        Reg::new_virtual(value.index(), class_of(self.func[value].ty))
    }

    pub fn temp(&mut self, ty: Type) -> Reg {
        self.aliases.push(None);
        Reg::new_virtual(self.aliases.len() - 1, class_of(ty))
    }

    pub fn anywhere(&self, ty: Type) -> Reg {
        Reg::new_virtual(0, class_of(ty))
    }

    pub fn emit(&mut self, inst: I) {
        let effects = inst.effects();
        let origin =
            if effects.loads || effects.side_effects { self.origin } else { self.origin.beside() };
        self.items.push(Item { inst, origin });
    }

    pub fn rematerialized(&mut self, inst: &I) -> Reg {
        if let Some(&reg) = self.remats.get(inst) {
            return reg;
        }
        let (mut remat, mut reg) = (inst.clone(), Reg::new_virtual(0, Class::Int));
        remat.for_operands(|operand, constraint| {
            if constraint.is_def() {
                reg = Reg::new_virtual(self.aliases.len(), operand.class());
            }
        });
        self.aliases.push(None);
        self.remats.insert(remat, reg);
        reg
    }

    /// The instruction being lowered.
    pub fn root(&self) -> Value {
        self.root
    }

    /// The instructions of its block that come before the one being lowered.
    pub fn before_root(&self) -> &'a [Value] {
        let info = &self.info[self.root.index()];
        &self.func.blocks[info.block].insts[..info.position as usize]
    }

    /// Whether something that was emitted already, and so comes later, reads the value's register.
    pub fn is_read_later(&self, value: Value) -> bool {
        self.info[value.index()].needed
    }

    pub fn use_count(&self, value: Value) -> u32 {
        self.info[value.index()].uses
    }

    /// Whether `value` is only ever an address, so that it need not be computed for itself.
    pub fn is_only_address(&self, value: Value) -> bool {
        self.info[value.index()].uses == self.info[value.index()].address_uses
    }

    /// Whether `value` becomes a block's parameter, as a loop's next pointer does.
    pub fn is_passed_on(&self, value: Value) -> bool {
        self.info[value.index()].passed_on
    }

    /// Whether `value` is in the block being lowered.
    pub fn is_local(&self, value: Value) -> bool {
        self.info[value.index()].block == self.info[self.root.index()].block
    }

    /// Whether `value` has one user, and is in the block being lowered.
    pub fn is_private(&self, value: Value) -> bool {
        let info = &self.info[value.index()];
        info.uses == 1 && !info.needed && self.is_local(value)
    }

    pub fn is_foldable(&self, value: Value) -> bool {
        let op = self.func[value].op;
        value == self.root || op.is_constant() || (op.is_pure() && self.is_private(value))
    }

    pub fn result_needed(&self, index: usize) -> bool {
        self.func
            .results(self.root)
            .nth(index)
            .is_some_and(|result| self.info[result.index()].needed)
    }

    /// Whether `value` is a load with one user that can be done by the instruction being lowered.
    pub fn is_foldable_load(&self, value: Value) -> bool {
        let op @ Op::Load { .. } = self.func[value].op else { return false };
        let passed =
            self.info[self.root.index()].epoch.wrapping_sub(self.info[value.index()].epoch);
        passed == u32::from(op.has_effect()) && self.is_private(value)
    }

    pub fn fold_load(&mut self, load: Value) {
        self.info[load.index()].folded = true;
        self.note_access(load);
    }

    pub fn stack_argument(&self, value: Value) -> Option<(Width, bool, Area, i32)> {
        let Op::Load { access, signed } = self.func[value].op else { return None };
        let Op::Frame { area: Area::Incoming, offset } = self.func[self.func[value].args[0]].op
        else {
            return None;
        };
        let plain = access.readonly && access.aligned && !self.func[value].op.has_effect();
        plain.then_some((access.width, signed, Area::Incoming, offset))
    }

    pub fn goal(&self) -> Goal {
        self.target.goal
    }
}

/// The methods that `isle/prelude.isle` and `isle/lower.isle` ask of a context, which must
/// dereference to [`Lower`].
macro_rules! lower_prelude {
    () => {
        $crate::ir::isle::word_extractors!();

        fn def(&mut self, value: Value) -> Option<(Op, Value, Value, Value)> {
            self.is_foldable(value).then(|| self.any_def(value))
        }

        fn reg(&mut self, value: Value) -> Reg {
            Lower::reg(self, value)
        }

        fn temp(&mut self, ty: &Type) -> Reg {
            Lower::temp(self, *ty)
        }

        fn no_regs(&mut self, (): ()) -> Regs {
            Regs::default()
        }

        fn one_reg(&mut self, reg: Reg) -> Regs {
            Regs::one(reg)
        }

        fn then_reg(&mut self, regs: Regs, reg: Reg) -> Regs {
            regs.then(reg)
        }

        fn emit(&mut self, inst: &Inst) {
            Lower::emit(self, inst.clone());
        }

        fn rematerialized(&mut self, inst: &Inst) -> Reg {
            Lower::rematerialized(self, inst)
        }

        fn anywhere(&mut self, ty: &Type) -> Reg {
            Lower::anywhere(self, *ty)
        }

        fn stack_argument(&mut self, value: Value) -> Option<(Width, bool, Area, i32)> {
            Lower::stack_argument(self, value)
        }
    };
}
pub(crate) use lower_prelude;
