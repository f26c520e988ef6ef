//! Sets of numbers that share what they have in common.

use std::rc::Rc;

const FAN_OUT: usize = 8;

/// A persistent bit set. A copy costs nothing and a change copies one path of a tree, so a set
/// for each block takes memory in step with the differences between them.
#[derive(Clone)]
pub struct PersistentSet {
    root: Node,
    /// How many numbers the root stands for.
    span: usize,
}

#[derive(Clone)]
enum Node {
    /// Zero is the empty set at any height.
    Bits(u64),
    /// With the number of members, which is not zero.
    Branch(Rc<[Node; FAN_OUT]>, u32),
}

const EMPTY: Node = Node::Bits(0);

impl PersistentSet {
    /// An empty set for numbers below `limit`. Sets that meet must have the same limit.
    pub fn new(limit: usize) -> Self {
        let mut span = u64::BITS as usize;
        while span < limit {
            span *= FAN_OUT;
        }
        Self { root: EMPTY, span }
    }

    /// How many members there are.
    pub fn count(&self) -> usize {
        self.root.count() as usize
    }

    /// How many members are less than `bound`.
    pub fn count_below(&self, bound: usize) -> usize {
        self.root.count_below(bound, self.span) as usize
    }

    /// Whether `member` is one.
    pub fn contains(&self, member: usize) -> bool {
        let (mut node, mut shift) = (&self.root, self.span.ilog2());
        loop {
            shift -= FAN_OUT.ilog2();
            match node {
                Node::Bits(bits) => return bits >> (member % 64) & 1 != 0,
                Node::Branch(children, _) => node = &children[(member >> shift) % FAN_OUT],
            }
        }
    }

    /// Puts `member` in or takes it out, and says whether it was in.
    pub fn set(&mut self, member: usize, present: bool) -> bool {
        let was = self.contains(member);
        if was != present {
            self.root.flip(member, self.span.ilog2(), if present { 1 } else { -1 });
        }
        was
    }

    /// Adds the members of `other`, and says whether any was new.
    pub fn union_with(&mut self, other: &Self) -> bool {
        let before = self.count();
        self.root = self.root.union(&other.root);
        self.count() > before
    }

    /// Visits the members that `other` lacks, in rising order.
    pub fn difference(&self, other: &Self, mut visit: impl FnMut(usize)) {
        self.root.difference(&other.root, 0, self.span, &mut visit);
    }
}

impl Node {
    fn count(&self) -> u32 {
        match *self {
            Self::Bits(bits) => bits.count_ones(),
            Self::Branch(_, count) => count,
        }
    }

    fn count_below(&self, bound: usize, span: usize) -> u32 {
        match self {
            _ if bound >= span => self.count(),
            Self::Bits(bits) => (bits & ((1 << (bound % 64)) - 1)).count_ones(),
            Self::Branch(children, _) => {
                let part = span / FAN_OUT;
                let whole: u32 = children[..bound / part].iter().map(Self::count).sum();
                whole + children[bound / part].count_below(bound % part, part)
            }
        }
    }

    /// In a node that stands for `1 << height` numbers.
    fn flip(&mut self, member: usize, height: u32, change: i32) {
        let below = height - FAN_OUT.ilog2();
        match self {
            Self::Bits(bits) if height == u64::BITS.ilog2() => *bits ^= 1 << (member % 64),
            Self::Bits(_) => {
                *self = Self::Branch(Rc::new([EMPTY; FAN_OUT]), 0);
                self.flip(member, height, change);
            }
            Self::Branch(_, 1) if change < 0 => *self = EMPTY,
            Self::Branch(children, count) => {
                *count = count.wrapping_add_signed(change);
                Rc::make_mut(children)[(member >> below) % FAN_OUT].flip(member, below, change);
            }
        }
    }

    fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Bits(ours), Self::Bits(theirs)) => Self::Bits(ours | theirs),
            (Self::Branch(ours, _), Self::Branch(theirs, _)) if !Rc::ptr_eq(ours, theirs) => {
                let children = std::array::from_fn(|child| ours[child].union(&theirs[child]));
                let count = children.iter().map(Self::count).sum();
                let same = [other, self].into_iter().find(|node| node.count() == count);
                same.cloned().unwrap_or_else(|| Self::Branch(Rc::new(children), count))
            }
            (Self::Bits(_), _) => other.clone(),
            _ => self.clone(),
        }
    }

    fn difference(&self, other: &Self, first: usize, span: usize, visit: &mut impl FnMut(usize)) {
        match (self, other) {
            (Self::Bits(ours), Self::Bits(theirs)) => {
                let mut rest = ours & !theirs;
                while rest != 0 {
                    visit(first + rest.trailing_zeros() as usize);
                    rest &= rest - 1;
                }
            }
            (Self::Bits(_), _) => {}
            (Self::Branch(ours, _), Self::Branch(theirs, _)) if Rc::ptr_eq(ours, theirs) => {}
            (Self::Branch(ours, _), _) => {
                let (part, empty) = (span / FAN_OUT, EMPTY);
                for (index, child) in ours.iter().enumerate() {
                    let theirs =
                        if let Self::Branch(all, _) = other { &all[index] } else { &empty };
                    child.difference(theirs, first + index * part, part, visit);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PersistentSet;
    use std::collections::BTreeSet;

    #[test]
    fn agrees_with_a_plain_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        for limit in [5, 64, 65, 512, 5000] {
            let mut sets = vec![(PersistentSet::new(limit), BTreeSet::new()); 4];
            for _ in 0..2000 {
                let (other, plain_other) = sets[rng.usize(..4)].clone();
                let (set, plain) = &mut sets[rng.usize(..4)];
                let member = rng.usize(..limit);
                match rng.u8(..20) {
                    0 => (*set, *plain) = (other.clone(), plain_other.clone()),
                    1 => {
                        assert_eq!(set.union_with(&other), !plain_other.is_subset(plain));
                        plain.extend(&plain_other);
                    }
                    2..11 => assert_eq!(set.set(member, true), !plain.insert(member)),
                    _ => {
                        let member = plain.range(member..).next().copied().unwrap_or(member);
                        assert_eq!(set.set(member, false), plain.remove(&member));
                    }
                }
                let mut difference = Vec::new();
                set.difference(&other, |member| difference.push(member));
                assert!(difference.iter().eq(plain.difference(&plain_other)));
                assert_eq!(set.count_below(member), plain.range(..member).count());
                assert_eq!(set.count(), plain.len());
            }
        }
    }
}
