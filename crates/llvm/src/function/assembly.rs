//! Inline assembly.

use super::{Builder, Values};
use crate::ast::{self, Assembly, Call, Operand, TypeId};
use crate::error::{Diag, Result, bail, ensure};
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_mcu::ext::constraint::{Constraint, Direction, Place};
use cranelift_mcu::ext::{Attribute, InlineAssembly, Intrinsic, Processor};
use cranelift_mcu::target::Isa;

/// Where an output goes.
#[derive(Clone, Copy)]
enum Output<'c> {
    /// To this one of the call's results, from wherever the compiler likes.
    Result(usize),
    /// To a result, from this register.
    Register(&'c Place),
    /// Through this pointer.
    Memory(Operand),
}

impl Builder<'_> {
    /// Keeps memory accesses on their own sides of this point.
    pub(super) fn compiler_barrier(&mut self) {
        self.intrinsic(Intrinsic::Processor(Processor::CompilerBarrier), &[], &[]);
    }

    pub(super) fn assembly(&mut self, assembly: &Assembly<'_>, call: &Call<'_>) -> Result<Values> {
        let source = InlineAssembly::new(&*assembly.template, assembly.constraints);
        let labels = source.constraints().iter().filter(|it| it.is_label()).count();
        let is_naked = self.has(&ast::Attribute::Backend(Attribute::Naked));
        if labels == 0 && !is_naked && source.is_blank(self.target.isa()) {
            return self.blank_assembly(source.constraints(), call);
        }
        let operands = source.constraints().iter().filter(|it| it.direction != Direction::Clobber);
        let mut takers = operands.enumerate().filter(|(_, it)| !it.is_result() && !it.is_label());
        let (mut arguments, mut symbols) = (Values::new(), Vec::new());
        for &argument in &call.arguments {
            // Any instruction takes an address in a register, so that is the safer of the two.
            let taker = takers.next().filter(|(number, it)| {
                let may_be_register =
                    matches!(&it.place, Place::Classes(codes) if codes.contains(['r', 'l', 'g']));
                !it.indirect
                    && it.place.allows_constant()
                    && (!may_be_register || assembly.template.contains(&format!("${{{number}:c}}")))
            });
            match taker.and_then(|(number, _)| Some((number, self.symbol_text(argument)?))) {
                Some(symbol) => {
                    symbols.push(symbol);
                    arguments.push(self.cursor.ins().iconst(self.word, 0));
                }
                None => arguments.push(self.whole_value(argument)?),
            }
        }
        let sign = if matches!(self.target.isa(), Isa::Msp430(_)) { "#" } else { "" };
        let source = source.substitute(|number, modifier| {
            let (_, text) = symbols.iter().find(|it| it.0 == number)?;
            Some(format!("{}{text}", if modifier.is_empty() { sign } else { "" }))
        });
        let parts = self.unit.layouts.parts(call.result.ty)?;
        let way = (labels > 0).then_some(self.word);
        let results: Vec<_> = parts.iter().map(|part| part.scalar.ty).chain(way).collect();
        let mut results = self.intrinsic(Intrinsic::Assembly(source), &arguments, &results);
        self.way_out = way.and_then(|_| Some((results.pop()?, labels)));
        // The spare bits of a narrow result are whatever the assembly has left.
        Ok(results
            .into_iter()
            .zip(parts.iter())
            .map(|(it, part)| self.zext_in_reg(it, part.scalar))
            .collect())
    }

    fn whole_value(&mut self, operand: Operand) -> Result<Value> {
        match self.values(operand)?[..] {
            [value] => Ok(value),
            _ => bail!("assembly cannot take a `{}`", self.unit.ir.types.display(operand.ty)),
        }
    }

    /// How a template writes an address that the linker knows.
    fn symbol_text(&self, operand: Operand) -> Option<String> {
        let value = self.unit.evaluate(operand).ok()?;
        let name = &self.unit.ir.globals[value.symbol?].name;
        let is_word = name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it))
            && !name.starts_with(|it: char| it.is_ascii_digit());
        let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "$$");
        let name = if is_word { name } else { format!("\"{name}\"") };
        Some(match self.unit.layouts.scalar(operand.ty)?.signed(value.number) {
            0 => name,
            offset => format!("{name}{offset:+}"),
        })
    }

    /// `llvm.read_register`, or with a value `llvm.write_register`.
    pub(super) fn named_register(&mut self, call: &Call<'_>) -> Result<Values> {
        let node = call.arguments.first().filter(|it| it.ty == TypeId::METADATA).map(|it| it.value);
        let name = match node {
            Some(ast::Value::Small(node)) => self.unit.ir.text_nodes.get(&node.cast_unsigned()),
            _ => None,
        };
        let name = name.ok_or_else(|| Diag::new("the register has no name"))?.to_ascii_lowercase();
        ensure!(
            name.chars().all(|it| it.is_ascii_alphanumeric() || "_:".contains(it)),
            "`{name}` is not a register"
        );
        let value = call.arguments.get(1).map(|&it| self.value(it)).transpose()?;
        let is_read = value.is_none();
        let is_general = matches!(&*name, "sp" | "lr" | "fp" | "ip" | "sb" | "sl" | "sr")
            || name.strip_prefix('r').is_some_and(|it| it.parse::<u8>().is_ok());
        let ordered = |read: &str, write: &str| match is_read {
            true => format!("{read} $0, {name}"),
            false => format!("{write} {name}, $0"),
        };
        let fields: Vec<_> = name
            .strip_prefix("cp")
            .or(name.strip_prefix('p'))
            .unwrap_or_default()
            .split(':')
            .collect();
        let template = match (self.target.isa(), &fields[..]) {
            (Isa::Msp430(_), _) if is_read => format!("mov {name}, $0"),
            (Isa::Msp430(_), _) => format!("mov $0, {name}"),
            // ACLE writes a coprocessor's register as `cp15:0:c1:c0:0`, or a pair's as `cp15:0:c2`.
            (_, [unit, first, n, m, second]) => {
                format!(
                    "{} p{unit}, #{first}, $0, {n}, {m}, #{second}",
                    if is_read { "mrc" } else { "mcr" }
                )
            }
            (_, [unit, first, m]) => {
                format!(
                    "{} p{unit}, #{first}, ${{0:Q}}, ${{0:R}}, {m}",
                    if is_read { "mrrc" } else { "mcrr" }
                )
            }
            _ if is_general => ordered("mov", "mov"),
            _ if ["fps", "fpexc", "fpinst", "mvfr"].iter().any(|it| name.starts_with(it)) => {
                ordered("vmrs", "vmsr")
            }
            _ => ordered("mrs", "msr"),
        };
        let source = InlineAssembly::new(template, if is_read { "=r" } else { "r" });
        let results: Vec<_> =
            self.unit.layouts.parts(call.result.ty)?.iter().map(|it| it.scalar.ty).collect();
        Ok(self.intrinsic(Intrinsic::Assembly(source), value.as_slice(), &results))
    }

    /// Assembly with no instructions. What names a register goes to the back end as it is. The
    /// other operands are only made opaque, so they may have any type and any constraint.
    fn blank_assembly(&mut self, constraints: &[Constraint], call: &Call<'_>) -> Result<Values> {
        let misfit = || Diag::new("the constraints do not fit the call");
        let types = self.result_types(constraints, call);
        let mut results = Vec::new();
        for &ty in &types {
            let parts = self.unit.layouts.parts(ty)?;
            results.push(parts.iter().map(|part| self.undefined(part.scalar)).collect::<Values>());
        }
        let (mut arguments, mut next_result) = (call.arguments.iter().copied(), 0..types.len());
        let (mut outputs, mut kept, mut inputs, mut pinned) = (vec![], vec![], vec![], vec![]);
        for constraint in constraints {
            let is_pinned = matches!(constraint.place, Place::Register(_)) && !constraint.indirect;
            kept.extend(is_pinned.then(|| constraint.clone()));
            if constraint.is_result() {
                let index = next_result.next().ok_or_else(misfit)?;
                pinned.extend(is_pinned.then_some(index));
                outputs.push(match is_pinned {
                    true => Output::Register(&constraint.place),
                    false => Output::Result(index),
                });
            }
            if constraint.is_result() || constraint.direction == Direction::Clobber {
                continue;
            }
            let argument = arguments.next().ok_or_else(misfit)?;
            outputs.extend(constraint.is_output().then_some(Output::Memory(argument)));
            let values = self.values(argument)?;
            let tied = match constraint.place {
                Place::Tied(number) => Some(*outputs.get(number).ok_or_else(misfit)?),
                _ => None,
            };
            match tied {
                Some(Output::Result(index)) => {
                    ensure!(
                        types[index] == argument.ty,
                        "an input is tied to an output of another type"
                    );
                    results[index] = values;
                }
                Some(Output::Register(place)) => {
                    kept.push(Constraint::new(Direction::Input, place.clone()));
                    inputs.extend(values);
                }
                Some(Output::Memory(pointer)) => {
                    let location = self.location(pointer, 1, false)?;
                    self.write(location, argument.ty, values)?;
                }
                None if is_pinned => inputs.extend(values),
                // A constant needs no computing, but any other input is wanted here.
                None if !matches!(argument.value, ast::Value::Local(_)) => {}
                None => _ = self.opaque(&values),
            }
        }
        for index in (0..types.len()).filter(|index| !pinned.contains(index)) {
            results[index] = self.opaque(&results[index]);
        }
        let wanted = pinned.iter().flat_map(|&index| &results[index]);
        let wanted: Vec<_> = wanted.map(|&value| self.type_of(value)).collect();
        let rest = Intrinsic::Assembly(InlineAssembly::with_constraints("", kept));
        let mut given = self.intrinsic(rest, &inputs, &wanted).into_iter();
        for index in pinned {
            results[index] = given.by_ref().take(results[index].len()).collect();
        }
        Ok(results.into_iter().flatten().collect())
    }

    /// The type of each output that is a result. Several come in a struct.
    fn result_types(&self, constraints: &[Constraint], call: &Call<'_>) -> Vec<TypeId> {
        let count = constraints.iter().filter(|it| it.is_result()).count();
        match (count, &self.unit.ir.types[call.result.ty]) {
            (0, _) => Vec::new(),
            (2.., ast::Type::Struct { fields, .. }) => fields.to_vec(),
            _ => vec![call.result.ty],
        }
    }

    fn opaque(&mut self, values: &[Value]) -> Values {
        let hide =
            |&value: &Value| self.intrinsic_value(Intrinsic::Opaque, &[value], self.type_of(value));
        values.iter().map(hide).collect()
    }
}
