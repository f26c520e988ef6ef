//! Resolves the symbols of several inputs as a linker would, so that they can share one module.

use anyhow::{Result, bail};
use cranelift_mcu::McuModule;
use cranelift_mcu::helpers::Helper;
use cranelift_module::{Linkage, Module};
use std::collections::{HashMap, HashSet};

/// A name that an input defines or refers to.
pub struct Symbol {
    pub name: String,
    pub strength: Strength,
    pub is_function: bool,
    pub is_thread_local: bool,
    pub comdat: Option<String>,
}

/// The strongest of the symbols that share a name stands for all of them, but for the local ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    WeakReference,
    Reference,
    Weak,
    Common,
    Strong,
    Local,
}

/// What must become of a symbol before its input is translated.
#[derive(Clone, PartialEq, Eq)]
pub enum Fate {
    Keep,
    /// It is local, and its name may mean something else to another input.
    Rename(String),
    /// It becomes a plain reference, to another input's symbol. If its own input still needs its
    /// definition, that becomes local under this name.
    Yield(String),
    /// As `Yield`, but its definition is gone with its comdat.
    Discard,
}

/// Gives the fate of each input's symbols, and declares the definitions that remain, so that every
/// input sees each of them as what it is. `place` says where an input has one of its symbols.
pub fn resolve(
    inputs: &[Vec<Symbol>],
    module: &mut McuModule,
    place: impl Fn(usize, usize) -> String,
) -> Result<Vec<Vec<Fate>>> {
    let all = || {
        let inputs = inputs.iter().enumerate();
        inputs
            .flat_map(|(input, symbols)| (0..).zip(symbols).map(move |(at, it)| ((input, at), it)))
    };
    let (mut comdats, mut mentions) = (HashMap::new(), HashMap::<_, usize>::new());
    for ((input, _), symbol) in all() {
        symbol.comdat.iter().for_each(|name| _ = comdats.entry(name).or_insert(input));
        *mentions.entry(symbol.name.clone()).or_default() += 1;
    }
    let is_discarded =
        |input, it: &Symbol| it.comdat.as_ref().is_some_and(|name| comdats[name] != input);

    let mut winners = HashMap::<&str, (Strength, (usize, usize))>::new();
    for (at, symbol) in all().filter(|(_, symbol)| symbol.strength != Strength::Local) {
        let strength =
            if is_discarded(at.0, symbol) { Strength::Reference } else { symbol.strength };
        let best = winners.entry(&symbol.name).or_insert((strength, at));
        if strength > best.0 {
            *best = (strength, at);
        } else if strength == Strength::Strong && best.1 != at {
            let (first, second) = (place(best.1.0, best.1.1), place(at.0, at.1));
            bail!("`{}` is defined twice: at {first}, and at {second}", symbol.name);
        }
    }

    // An intrinsic such as `llvm.sin.f32` may become a call to the C library, by name.
    let stems = all().filter_map(|(_, it)| it.name.strip_prefix("llvm.")?.split('.').next());
    let implied: HashSet<_> =
        stems.flat_map(|it| ["", "f", "l"].map(|end| format!("{it}{end}"))).collect();
    let mut fates = vec![Vec::new(); inputs.len()];
    for (at, symbol) in all() {
        let name = &symbol.name;
        let is_ambiguous = || {
            mentions[name] > 1
                || implied.contains(name)
                || Helper::named(module.target(), name).is_some()
        };
        // Its number keeps it apart from the other inputs' new names.
        let new_name = || {
            let mut new = format!("{name}.{}", at.0 + 1);
            while mentions.contains_key(&new) {
                new.push('_');
            }
            new
        };
        let fate = match symbol.strength {
            _ if is_discarded(at.0, symbol) => Fate::Discard,
            Strength::Local if is_ambiguous() => Fate::Rename(new_name()),
            Strength::Local => Fate::Keep,
            // The module makes one symbol of several common ones, and of several references.
            own @ (Strength::Common | Strength::WeakReference) if winners[&**name].0 == own => {
                Fate::Keep
            }
            _ if winners[&**name].1 == at => Fate::Keep,
            _ => Fate::Yield(new_name()),
        };
        if fate == Fate::Keep && symbol.strength >= Strength::Weak {
            match symbol.is_function {
                true => {
                    _ = module.declare_function(name, Linkage::Import, &module.make_signature())?
                }
                false => {
                    _ = module.declare_data(name, Linkage::Import, false, symbol.is_thread_local)?
                }
            }
        }
        fates[at.0].push(fate);
    }
    Ok(fates)
}
