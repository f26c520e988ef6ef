//! Walking a copy of the native stack.

use super::Record;
use super::table::{Call, Callee, Role, Table};
use rustc_hash::{FxHashMap, FxHashSet};

/// A module's table, with its calls by their return addresses.
pub(super) struct Linked<'a> {
    pub table: Table<'a>,
    calls: FxHashMap<u32, (u32, usize)>,
}

/// A call in progress.
#[derive(Clone, Copy)]
pub(super) struct Activation<'a> {
    /// The caller, among the table's functions.
    pub function: u32,
    pub call: &'a Call,
    /// Where in the copy the callee's first stack pointer is.
    at: u32,
}

/// Why a walk ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// It has come to where the host called the module.
    Entry,
    /// The copy ends.
    Cut,
    /// A frame is not the module's.
    Lost,
}

impl<'a> Linked<'a> {
    pub fn new(table: Table<'a>, addresses: &[u32]) -> Self {
        let mut calls = FxHashMap::default();
        // A linker gives a function that it has dropped the address 0 or 1.
        for ((function, &address), number) in
            table.functions.iter().zip(addresses).zip(0..).filter(|it| *it.0.1 > 1)
        {
            let sites = function.calls.iter().enumerate();
            calls.extend(
                sites.map(|(index, call)| {
                    (address.wrapping_add(call.return_offset), (number, index))
                }),
            );
        }
        Self { table, calls }
    }

    pub fn returning_to(&self, address: u32, at: u32) -> Option<Activation<'_>> {
        let &(function, index) = self.calls.get(&(address & !1))?;
        Some(Activation {
            function,
            call: &self.table.functions[function as usize].calls[index],
            at,
        })
    }

    pub fn role(&self, function: u32) -> Role<'a> {
        self.table.functions.get(function as usize).map_or(Role::Glue, |it| it.role)
    }

    fn word(&self, record: &Record, at: u32) -> Option<u32> {
        let bytes = record.stack.get(at as usize..)?.get(..self.table.word.into())?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0u32, |word, &byte| word << 8 | u32::from(byte))
                .wrapping_sub(record.base),
        )
    }

    /// The calls in progress from `first` outwards.
    pub fn walk<'b>(
        &'b self,
        record: &Record,
        first: Activation<'b>,
    ) -> (Vec<Activation<'b>>, End) {
        let (mut calls, end) = self.follow(record, first);
        let last = calls[calls.len() - 1];
        if end == End::Lost
            && self.role(last.function) == Role::HostTrap
            && let Some((rest, end)) = self.past_host(record, last.at + last.call.depth)
        {
            calls.extend(rest);
            return (calls, end);
        }
        (calls, end)
    }

    fn follow<'b>(
        &'b self,
        record: &Record,
        mut last: Activation<'b>,
    ) -> (Vec<Activation<'b>>, End) {
        let mut calls = Vec::new();
        loop {
            calls.push(last);
            // The gate calls a thunk with the stack pointer at the exit, or with an address below it.
            let at = last.at.saturating_add(last.call.depth);
            let pushed = if self.table.calls_push { self.table.word.into() } else { 0 };
            if Some(at.saturating_add(pushed)) == record.depth {
                return (calls, End::Entry);
            }
            let Some(slot) =
                last.call.saved.and_then(|below| at.checked_sub(below)).filter(|_| at > last.at)
            else {
                return (calls, End::Lost);
            };
            let Some(address) = self.word(record, slot) else { return (calls, End::Cut) };
            let Some(next) = self.returning_to(address, at) else { return (calls, End::Lost) };
            last = next;
        }
    }

    /// Whether a call to `from` may come to `to`, by tail calls if any.
    fn reaches(&self, from: Callee, to: Callee) -> bool {
        let (mut work, mut seen) = (vec![from], FxHashSet::default());
        while let Some(callee) = work.pop() {
            match callee {
                _ if callee == to => return true,
                Callee::Function(index) if seen.insert(index) => {
                    work.extend(
                        self.table
                            .functions
                            .get(index as usize)
                            .into_iter()
                            .flat_map(|it| &it.jumps),
                    );
                }
                Callee::Unknown if to != Callee::Host => return true,
                _ => {}
            }
        }
        false
    }

    /// Nothing describes an import's frames. So this looks above them for the return address of an
    /// import from which every call leads to the one before, and gives up if there are two.
    fn past_host<'b>(&'b self, record: &Record, from: u32) -> Option<(Vec<Activation<'b>>, End)> {
        let word = u32::from(self.table.word);
        let leads_to = |inner: &Activation, outer: &Activation| {
            self.reaches(outer.call.callee, Callee::Function(inner.function))
        };
        let mut chains =
            (from..record.stack.len() as u32).step_by(word.max(1) as usize).filter_map(|slot| {
                // An Arm function saves its return address at the top of its frame.
                let at = if self.table.calls_push { slot } else { slot + word };
                let first = self
                    .returning_to(self.word(record, slot)?, at)
                    .filter(|it| self.reaches(it.call.callee, Callee::Host))?;
                let (calls, end) = self.follow(record, first);
                (end != End::Lost && calls.is_sorted_by(leads_to)).then_some((calls, end))
            });
        chains.next().filter(|_| chains.next().is_none())
    }
}
