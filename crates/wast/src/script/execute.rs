//! Carrying commands out, in as few runs of the simulator as the board allows.

use super::{Action, Command, Expectation, Finding, Script, Verdict};
use crate::values::mismatch;
use crate::{GUARD, Reply, Session};
use anyhow::Result;
use cranelift_mcu::Target;
use cranelift_mcu_harness::TooLarge;
use cranelift_mcu_wasm::abi::{Control, Region};
use cranelift_mcu_wasm::{Interface, Trap};
use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;

/// The commands of instances that import from each other, in order.
type Group<'a> = Vec<&'a Command>;

pub(super) fn script(script: &Script, target: &Target) -> Result<Vec<Finding>> {
    let mut leaders: Vec<_> = (0..script.instances.len()).collect();
    for (index, instance) in script.instances.iter().enumerate() {
        for &(from, _) in &instance.imports {
            let (old, new) = (leaders[index], leaders[from]);
            leaders.iter_mut().filter(|leader| **leader == old).for_each(|leader| *leader = new);
        }
    }
    let mut groups = BTreeMap::<_, Group>::new();
    script
        .commands
        .iter()
        .for_each(|command| groups.entry(leaders[command.instance]).or_default().push(command));
    let mut findings = Vec::new();
    if !groups.is_empty() {
        run(script, target, &groups.into_values().collect::<Vec<_>>(), &mut findings)?;
    }
    Ok(findings)
}

fn run(
    script: &Script,
    target: &Target,
    groups: &[Group],
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let interface = |command: &Command| script.instances[command.instance].module.interface();
    let (mut session, mut ids, mut steps) = (Session::new(target), HashMap::new(), Vec::new());
    let mut guards = Vec::new();
    for group in groups {
        session.recycle();
        let made = || {
            group
                .iter()
                .filter(|it| matches!(it.action, Action::Instantiate))
                .map(|it| interface(it))
        };
        let spare =
            made().fold(Session::ram(target), |left, it| left.saturating_sub(it.instance_size));
        let share = spare / made().filter(|it| grows(it)).count().max(1) as u32;
        for &command in group {
            let step = match &command.action {
                Action::Instantiate => {
                    let instance = &script.instances[command.instance];
                    let Interface { instance_size, largest_instance_size, .. } =
                        *interface(command);
                    let imports = instance
                        .imports
                        .iter()
                        .map(|(from, export)| (ids[from], export.clone()))
                        .collect();
                    let size = largest_instance_size.min(instance_size + share);
                    let (id, step) = session.instantiate(instance.module.clone(), size, imports);
                    ids.insert(command.instance, id);
                    step
                }
                Action::Call(export, slots) => session.call(ids[&command.instance], export, slots),
                Action::Get(export, size) => session.read(ids[&command.instance], export, *size),
            };
            steps.push((
                command,
                step,
                grows(interface(command)).then(|| session.read_state(ids[&command.instance], 0)),
            ));
        }
        for command in group.iter().filter(|it| matches!(it.action, Action::Instantiate)) {
            guards.push((command.line, session.read_guards(ids[&command.instance])));
        }
    }

    let replies = match (session.run(), groups) {
        (Err(error), [group]) if error.is::<TooLarge>() => {
            let assertions =
                group.iter().filter(|command| !matches!(command.expectation, Expectation::Success));
            findings.extend(
                assertions.map(|it| Finding {
                    line: it.line,
                    verdict: Verdict::Skipped(error.to_string()),
                }),
            );
            return Ok(());
        }
        (Err(error), _) if error.is::<TooLarge>() => {
            return groups
                .chunks(groups.len().div_ceil(2))
                .try_for_each(|half| run(script, target, half, findings));
        }
        (replies, _) => replies?,
    };
    let mut starved = HashMap::new();
    for (command, step, state) in steps {
        if let Some(Ok(Ok(control))) = state.map(|state| &replies[state])
            && let Some(reason) = starvation(interface(command), control)
        {
            starved.entry(command.instance).or_insert(reason);
        }
        if replies[step] == Ok(Err(Trap::OutOfRam)) {
            starved
                .entry(command.instance)
                .or_insert("the module writes more than --ram holds".into());
        }
        let verdict =
            match (failure(&command.expectation, &replies[step]), starved.get(&command.instance)) {
                (None, _) if matches!(command.expectation, Expectation::Success) => continue,
                (None, _) => Verdict::Passed,
                (Some(_), Some(reason)) if replies[step].is_ok() => {
                    Verdict::Skipped(reason.clone())
                }
                (Some(failure), _) => Verdict::Failed(failure),
            };
        findings.push(Finding { line: command.line, verdict });
    }
    for (line, steps) in guards {
        if steps.iter().any(|&step| matches!(&replies[step], Ok(Ok(bytes)) if *bytes != GUARD)) {
            let verdict = Verdict::Failed("the bytes next to the instance were overwritten".into());
            findings.push(Finding { line, verdict });
        }
    }
    Ok(())
}

fn grows(interface: &Interface) -> bool {
    interface.largest_instance_size > interface.instance_size
}

/// Says so if `memory.grow` has just failed for no reason but the size of the board.
fn starvation(interface: &Interface, control: &[u8]) -> Option<String> {
    const PAGE: u64 = 1 << 16;
    let word = |offset: usize| {
        control[offset..].first_chunk().map(|bytes| u64::from(u32::from_le_bytes(*bytes)))
    };
    let field = |offset| word(offset_of!(Control, memory) + offset);
    let (size, capacity) = (field(offset_of!(Region, size))?, field(offset_of!(Region, capacity))?);
    let wanted = size + PAGE * word(offset_of!(Control, refused_pages))?;
    let allowed = (interface.largest_instance_size - interface.context_offset).into();
    (capacity < wanted && wanted <= allowed).then(|| {
        format!(
            "the memory grows to {} KiB, and the board has room for {} KiB",
            wanted >> 10,
            capacity >> 10
        )
    })
}

fn failure(expectation: &Expectation, reply: &Reply) -> Option<String> {
    match (reply, expectation) {
        (Err(end), _) => Some(format!("the program {end}")),
        (Ok(Ok(_)), Expectation::Success) => None,
        (Ok(Ok(slots)), Expectation::Results(patterns)) => mismatch(patterns, slots),
        (Ok(Ok(_)), Expectation::Trap(text)) => {
            Some(format!("there was no trap, but there should be: {text}"))
        }
        (Ok(Err(trap)), Expectation::Trap(text)) if describes(text, *trap) => None,
        (Ok(Err(trap)), Expectation::Trap(text)) => {
            Some(format!("the trap is \"{trap}\", not \"{text}\""))
        }
        (Ok(Err(trap)), _) => Some(format!("trapped: {trap}")),
    }
}

/// Scripts give the start of a message, or add an index to it.
fn describes(text: &str, trap: Trap) -> bool {
    let similar = |message: &str| message.starts_with(text) || text.starts_with(message);
    similar(trap.message()) || trap == Trap::TableOutOfBounds && similar("undefined element")
}
