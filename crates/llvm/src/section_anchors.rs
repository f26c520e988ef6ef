//! Section anchors: small variables that are used together lie together, so one address reaches all.
//!
//! An address costs Arm a literal and a load. A linker keeps or drops a group as a whole, so only local
//! variables join, only where a `minsize` function uses them side by side, and only if they keep
//! nothing else alive. LLVM merges in those cases too, whatever `-fdata-sections` says.

use crate::Ir;
use crate::ast::{Attribute, Constant, GlobalId, Item, Linkage, Operand, Operation, Value};
use crate::symbols::Unit;
use rustc_hash::{FxHashMap, FxHashSet};

const LARGEST_MEMBER: u32 = 32;
/// How far a 16-bit load of a word reaches.
const LARGEST_GROUP: u32 = 128;

/// Where a variable lies in its group.
#[derive(Clone, Copy)]
pub struct Anchored {
    /// The group's first variable.
    pub anchor: GlobalId,
    pub offset: u32,
    /// The alignment of the whole group.
    pub align: u32,
}

#[derive(Clone, Copy)]
struct Member {
    id: GlobalId,
    size: u32,
    align: u32,
    is_zero: bool,
}

impl Ir<'_> {
    /// Gives every variable a section of its own, even where sharing one would make less code.
    pub fn keep_variables_apart(&mut self) {
        self.module.keeps_variables_apart = true;
    }
}

impl Unit<'_> {
    /// The variables that share an anchor, each group in the order of its addresses.
    pub fn anchored_variables(&self) -> Vec<(GlobalId, Anchored)> {
        let pinned = self.pinned();
        let members = self.ir.order.iter().filter(|id| !pinned.contains(id));
        let members = Vec::from_iter(members.filter_map(|&id| self.member(id)));
        if members.len() < 2 {
            return Vec::new();
        }
        // The pairs that most functions use get together first, while there is room.
        let mut pairs = Vec::from_iter(self.pairs(&members));
        pairs.sort_by_key(|&(pair, count)| (std::cmp::Reverse(count), pair));
        let mut groups = Vec::from_iter((0..members.len()).map(|index| vec![index]));
        let mut homes = Vec::from_iter(0..members.len());
        for ((first, second), _) in pairs {
            let (first, second) = (homes[first], homes[second]);
            let mut joined = [&groups[first][..], &groups[second]].concat();
            // Loads of bytes reach least far.
            joined.sort_by_key(|&index| (members[index].size, members[index].align, index));
            if first != second && offsets(&members, &joined).1 <= LARGEST_GROUP {
                joined.iter().for_each(|&index| homes[index] = first);
                (groups[first], groups[second]) = (joined, Vec::new());
            }
        }

        let mut anchored = Vec::new();
        for group in groups.iter().filter(|group| group.len() > 1) {
            let anchor = members[group[0]].id;
            let align = group.iter().fold(1, |most, &index| members[index].align.max(most));
            let places = group.iter().zip(offsets(&members, group).0);
            anchored.extend(
                places.map(|(&at, offset)| (members[at].id, Anchored { anchor, offset, align })),
            );
        }
        anchored
    }

    /// What has an alias, or is in a list such as `llvm.used`.
    fn pinned(&self) -> FxHashSet<GlobalId> {
        let mut operands = Vec::new();
        for global in self.ir.globals.values() {
            match &global.item {
                &Item::Alias(original) => operands.push(original),
                Item::Variable(list) if global.name.starts_with("llvm.") => {
                    if let Some(Operand { value: Value::Constant(id), .. }) = list.initializer
                        && let Constant::Members(entries) = &self.ir.constants[id]
                    {
                        operands.extend(entries);
                    }
                }
                _ => {}
            }
        }
        let named = operands.into_iter().filter_map(|operand| self.symbol_in(operand));
        named
            .chain(self.ir.globals.values().filter_map(|global| {
                self.ir.global_nodes.get(&global.properties.associated?).copied()
            }))
            .collect()
    }

    fn member(&self, id: GlobalId) -> Option<Member> {
        let (global, properties) = (&self.ir.globals[id], &self.ir.globals[id].properties);
        let Item::Variable(variable) = &global.item else { return None };
        let is_placed = properties.section.is_some()
            || properties.comdat.is_some()
            || properties.associated.is_some()
            || properties.thread_local.is_some()
            || self.ir.attributes(&variable.attributes).next().is_some();
        if properties.linkage != Linkage::Local || variable.constant || is_placed {
            return None;
        }
        let initializer = variable.initializer?;
        let is_zero = matches!(initializer.value, Value::Small(0) | Value::Undefined);
        if !is_zero && self.number(initializer).is_none_or(|number| number == 0) {
            return None;
        }
        let size = self.layouts.object_size(variable.ty, 1).ok()?;
        let align = properties.align.unwrap_or(self.layouts.of(variable.ty).ok()?.align);
        ((1..=LARGEST_MEMBER).contains(&size) && align <= 8).then_some(Member {
            id,
            size,
            align,
            is_zero,
        })
    }

    fn symbol_in(&self, operand: Operand) -> Option<GlobalId> {
        match operand.value {
            Value::Global(id) => Some(id),
            Value::Constant(_) => self.evaluate(operand).ok()?.symbol,
            _ => None,
        }
    }

    /// How often each two members that could share a section are used one after the other.
    fn pairs(&self, members: &[Member]) -> FxHashMap<(usize, usize), u32> {
        let numbers: FxHashMap<_, _> =
            members.iter().enumerate().map(|(at, it)| (it.id, at)).collect();
        let mut pairs = FxHashMap::default();
        for global in self.ir.globals.values().filter(|global| global.is_defined()) {
            let Item::Function(function) = &global.item else { continue };
            let is_small = self.ir.has(&function.attributes, &Attribute::LeastSize);
            let body = function.body.iter().filter(|_| is_small);
            let addresses =
                body.flat_map(|body| &body.instructions).flat_map(|it| match &it.operation {
                    Operation::Load(access) | Operation::Store(access, _) => {
                        std::slice::from_ref(&access.pointer)
                    }
                    Operation::GetElementPtr(_, base, _) => std::slice::from_ref(base),
                    Operation::Call(call) => &call.arguments[..],
                    _ => &[],
                });
            let (mut seen, mut last) = (FxHashSet::default(), [None; 2]);
            for &used in addresses.filter_map(|&address| numbers.get(&self.symbol_in(address)?)) {
                if seen.insert(used)
                    && let Some(before) = last[usize::from(members[used].is_zero)].replace(used)
                {
                    *pairs.entry((used.min(before), used.max(before))).or_default() += 1;
                }
            }
        }
        pairs
    }
}

/// Where each of a group starts, and where the last ends.
fn offsets(members: &[Member], group: &[usize]) -> (Vec<u32>, u32) {
    let mut end = 0u32;
    let place = |&index: &usize| {
        let start = end.next_multiple_of(members[index].align);
        end = start + members[index].size;
        start
    };
    (group.iter().map(place).collect(), end)
}
