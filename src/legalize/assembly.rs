//! Inline assembly. A template is rewritten until each operand is one value in a register that the
//! allocator has: `"umull ${0:Q}, ${0:R}, $1, $1"` with `=r,r` becomes `"umull $0, $1, $2, $2"`.

use super::Legalizer;
use super::operand::{Operand, Operands};
use crate::assembler::inline::refusal;
use crate::assembler::registers::{self, Bank, Register};
use crate::ext::InlineAssembly;
use crate::ext::constraint::{Constraint, Direction, Place};
use crate::ir::{self, Op, System, Value, Values};
use crate::target::Isa;
use crate::{Error, Result};
use cranelift_codegen::ir::{self as clif, Type, types};
use std::ops::Range;

const MOST_CONSTRAINTS: usize = 256;

/// What one of the program's operands has become.
#[derive(Clone)]
enum Binding {
    /// These of the new operands, from the low word up.
    Operands(Range<usize>),
    /// These registers, which the template's text names.
    Registers(Bank, Range<u8>),
    Text(String),
}

/// Where a result comes from.
enum Outcome {
    /// These of the new results.
    Results(Range<usize>),
    StackPointer,
    Unused,
}

#[derive(Default)]
struct Rewrite {
    constraints: Vec<Constraint>,
    clobbers: Vec<Constraint>,
    args: Values,
    results: Vec<ir::Type>,
    bindings: Vec<Binding>,
    /// Statements that go before and after the template.
    before: String,
    after: String,
    /// The registers that constraints name.
    taken: Vec<Register>,
}

impl Rewrite {
    /// Adds an operand for each of `count` values. `place` is the first one's.
    fn add(&mut self, like: &Constraint, place: Place, count: usize) -> Range<usize> {
        let start = self.constraints.len();
        let place = |word| match place {
            Place::Tied(output) => Place::Tied(output + word),
            _ if word == 0 => place.clone(),
            _ => Place::next_word(),
        };
        self.constraints
            .extend((0..count).map(|word| Constraint { place: place(word), ..like.clone() }));
        start..start + count
    }

    fn clobber(&mut self, bank: Bank, numbers: Range<u8>) {
        let named = numbers.map(|number| Place::Register(registers::name((bank, number))));
        self.clobbers.extend(named.map(|place| Constraint::new(Direction::Clobber, place)));
    }

    /// Passes `words` values through any core registers, to or from one that cannot be allocated.
    fn copy(&mut self, is_output: bool, (bank, first): Register, words: usize) -> Binding {
        let direction = if is_output { Direction::Output } else { Direction::Input };
        let any = Constraint::new(direction, Place::Classes("r".into()));
        let temporaries: Vec<_> = (0..words)
            .map(|_| format!("${}", self.add(&any, any.place.clone(), 1).start))
            .collect();
        let (mnemonic, width) = if bank == Bank::Core { ("mov", 1) } else { ("vmov", words) };
        let numbers = first..first + (words / width) as u8;
        for (number, temporaries) in numbers.clone().zip(temporaries.chunks(width)) {
            let (register, temporaries) = (registers::name((bank, number)), temporaries.join(", "));
            match is_output {
                true => self.after += &format!("\n{mnemonic} {temporaries}, {register}"),
                false => self.before += &format!("{mnemonic} {register}, {temporaries}\n"),
            }
        }
        self.clobber(bank, numbers.clone());
        Binding::Registers(bank, numbers)
    }
}

impl Binding {
    /// The text for `${n:modifier}`.
    fn text(&self, isa: &Isa, modifier: &str) -> Option<String> {
        let words: Vec<_> = match self {
            Self::Text(text) => return Some(text.clone()),
            Self::Operands(range) => range.clone().map(|index| format!("${{{index}}}")).collect(),
            Self::Registers(bank, range) => {
                range.clone().map(|it| registers::name((*bank, it))).collect()
            }
        };
        let word = match (modifier, isa, self) {
            ("M", Isa::Arm(_), _) => return Some(format!("{{{}}}", words.join(", "))),
            ("", ..) | ("Q", Isa::Arm(_), _) | ("A" | "L", Isa::Msp430(_), _) => 0,
            ("R" | "H", Isa::Arm(_), _) | ("B" | "H", Isa::Msp430(_), _) => 1,
            ("C", Isa::Msp430(_), _) => 2,
            ("D", Isa::Msp430(_), _) => 3,
            (_, _, Self::Operands(range)) => {
                return Some(format!("${{{}:{modifier}}}", range.start));
            }
            ("P" | "q", ..) => 0,
            _ => return None,
        };
        words.into_iter().nth(word)
    }
}

impl Legalizer<'_> {
    /// Assembly from the program, which may need the rest of its function to make sense.
    pub(super) fn program_assembly(
        &mut self,
        inst: clif::Inst,
        source: &InlineAssembly,
        args: &[Operand],
    ) -> Result<Operands> {
        let dfg = &self.clif.dfg;
        let names_register =
            |it: &Constraint| it.is_result() && matches!(it.place, Place::Register(_));
        let used = source.constraints.iter().any(names_register).then(|| {
            self.used_values.get_or_init(|| {
                let values = super::instructions(self.clif).flat_map(|inst| dfg.inst_values(inst));
                values.map(|value| dfg.resolve_aliases(value)).collect()
            })
        });
        let results = dfg.inst_results(inst).iter();
        let results: Vec<_> = results
            .map(|it| (dfg.value_type(*it), used.is_none_or(|used| used.contains(it))))
            .collect();
        self.rewritten_assembly(source, args, &results)
    }

    /// The compiler's own assembly.
    pub(super) fn inline_assembly(
        &mut self,
        source: &InlineAssembly,
        args: &[Operand],
        results: &[Type],
    ) -> Result<Operands> {
        let results: Vec<_> = results.iter().map(|&ty| (ty, true)).collect();
        let values = self.rewritten_assembly(source, args, &results)?;
        self.b.func.assembly.last().map_or(Ok(()), |block| block.check()).map(|()| values)
    }

    /// `results` has each one's type, and whether it is used.
    fn rewritten_assembly(
        &mut self,
        source: &InlineAssembly,
        args: &[Operand],
        results: &[(Type, bool)],
    ) -> Result<Operands> {
        let isa = *self.target.isa();
        let misfit = || {
            let counts = format!("{} arguments and {} results", args.len(), results.len());
            refusal(&format!("the constraints do not fit {counts}"))
        };
        let mut types = args.iter().map(|it| it.ty).chain(results.iter().map(|it| it.0));
        if let Some(ty) = types.find(|&ty| ty.is_vector() || ty.bits() > 64) {
            return Err(refusal(&format!("an operand cannot have the type {ty}")));
        }
        if source.constraints.len() > MOST_CONSTRAINTS {
            return Err(refusal(&format!("it has more than {MOST_CONSTRAINTS} constraints")));
        }
        let mut new = Rewrite::default();
        let (clobbers, operands): (Vec<_>, Vec<_>) =
            source.constraints.iter().cloned().partition(|it| it.direction == Direction::Clobber);
        new.clobbers = clobbers;
        new.taken.extend(source.constraints.iter().filter_map(|it| named(&isa, &it.place)));
        // Where each operand's argument is, if it has one.
        let takes_argument = |it: &Constraint| !it.is_result() && !it.is_label();
        let argument = |number: usize| {
            args.get(operands[..number].iter().filter(|it| takes_argument(it)).count())
        };
        let has_labels = operands.iter().any(Constraint::is_label);
        if operands.iter().filter(|it| takes_argument(it)).count() != args.len()
            || operands.iter().filter(|it| it.is_result()).count() + usize::from(has_labels)
                != results.len()
        {
            return Err(misfit());
        }

        let (mut outcomes, mut stores, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for (number, constraint) in operands.iter().enumerate() {
            let tied = operands.iter().position(|it| it.place == Place::Tied(number));
            let binding = if constraint.is_label() {
                labels.push(format!(".Lgoto${{:uid}}_{number}"));
                Binding::Text(labels[labels.len() - 1].clone())
            } else if constraint.is_result() {
                let (ty, is_used) = results[outcomes.len()];
                let (binding, outcome) = self.bind_output(&mut new, constraint, ty, is_used);
                outcomes.push(outcome);
                binding
            } else if let Some(input) = tied.filter(|_| constraint.is_output()) {
                // With a value to start from, an output in memory goes by way of a register.
                let ty = argument(input).ok_or_else(misfit)?.ty;
                let direct = Constraint { indirect: false, ..constraint.clone() };
                let (binding, outcome) = self.bind_output(&mut new, &direct, ty, true);
                stores.push((self.address(argument(number).ok_or_else(misfit)?)?, ty, outcome));
                binding
            } else {
                self.bind_input(&mut new, constraint, argument(number).ok_or_else(misfit)?)?
            };
            new.bindings.push(binding);
        }
        if has_labels {
            let any = Constraint::new(Direction::Output, Place::Classes("r".into()));
            let index = new.add(&any, any.place.clone(), 1).start;
            new.after.insert_str(0, &label_stubs(&isa, index, &labels));
            outcomes.push(Outcome::Results(new.results.len()..new.results.len() + 1));
            new.results.push(ir::Type::Word);
            if self.parts_of(results[results.len() - 1].0) != (ir::Type::Word, 1) {
                return Err(misfit());
            }
        }

        let body = source.substitute(|number, modifier| {
            let text = new.bindings.get(number).and_then(|it| it.text(&isa, modifier));
            // What fits nothing is left for the assembler, which knows whether it is in a comment.
            Some(text.unwrap_or_else(|| match number < new.bindings.len() {
                true => format!("${{0:{modifier}}}"),
                false => format!("${}", number.max(new.constraints.len())),
            }))
        });
        let template = [new.before, body.template, new.after].concat();
        let source =
            InlineAssembly::with_constraints(template, [new.constraints, new.clobbers].concat());
        let values = self.assemble(&source, &new.args, &new.results)?;
        for (address, ty, outcome) in stores {
            let value = self.outcome(outcome, ty, &values)?;
            self.store(self.aligned_place(address, 1), &value);
        }
        outcomes
            .into_iter()
            .zip(results)
            .map(|(it, &(ty, _))| self.outcome(it, ty, &values))
            .collect()
    }

    fn outcome(&mut self, outcome: Outcome, ty: Type, values: &[Value]) -> Result<Operand> {
        let (part, count) = self.parts_of(ty);
        Ok(match outcome {
            Outcome::Unused => Operand {
                ty,
                parts: Values::from_elem(self.b.value(Op::Undefined, part, &[]), count),
            },
            Outcome::StackPointer => {
                let pointer = self.system(System::GetStackPointer, &[]);
                self.address_operand(ty, pointer)?
            }
            Outcome::Results(range) => {
                match (self.b.func[values[range.start]].ty, &values[range]) {
                    (given, parts) if given == part => Operand { ty, parts: parts.into() },
                    (ir::Type::Word, words) => self.operand(ty, words),
                    (given, parts) => {
                        let float = if given == ir::Type::F32 { types::F32 } else { types::F64 };
                        let words = self.words(&Operand::single(float, parts[0]));
                        self.operand(ty, &words)
                    }
                }
            }
        })
    }

    /// The kind and the number of the registers that a value of type `ty` takes in `place`.
    fn shape(&self, place: &Place, ty: Type) -> (Bank, usize) {
        let has = |codes: &[&str]| place.codes().any(|code| codes.contains(&code));
        let is_float = match named(self.target.isa(), place) {
            Some((bank, _)) => bank != Bank::Core,
            None => {
                has(&["t", "w", "x"]) && (self.hardware_float(ty).is_some() || !has(&["r", "l"]))
            }
        };
        match (is_float && matches!(self.target.isa(), Isa::Arm(_)), ty.bits()) {
            (true, 64) => (Bank::Double, 1),
            (true, _) => (Bank::Single, 1),
            (false, bits) => (Bank::Core, self.word_count(bits)),
        }
    }

    /// The register for an operand, if the allocator has none that would do.
    fn beyond_allocator(&self, new: &mut Rewrite, place: &Place, bank: Bank) -> Option<Register> {
        let isa = self.target.isa();
        let Isa::Arm(features) = isa else { return None };
        let is_thumb1 = features.thumb && !features.architecture.has_thumb2();
        let has_doubles = features.fpu.is_some_and(|fpu| fpu.double);
        let mut choices = match (named(isa, place), bank) {
            (Some(register), _) => {
                let is_beyond = match register {
                    (Bank::Core, 9) => is_thumb1 || features.reserve_r9,
                    (Bank::Core, number) => is_thumb1 && matches!(number, 8..=12 | 14),
                    (Bank::Single, number) => has_doubles && number % 2 == 1,
                    (Bank::Double, number) => !has_doubles || number >= 16,
                };
                return (is_beyond && register.0 == bank).then_some(register);
            }
            (None, Bank::Core) if is_thumb1 && place.codes().eq(["h"]) => [12, 8, 10, 11].iter(),
            (None, Bank::Double) if !has_doubles => [0, 1, 2, 3, 4, 5, 6, 7].iter(),
            _ => return None,
        };
        let free = choices
            .find(|&&it| new.taken.iter().all(|&other| !registers::overlap(other, (bank, it))));
        new.taken.push((bank, *free?));
        new.taken.last().copied()
    }

    fn bind_output(
        &mut self,
        new: &mut Rewrite,
        constraint: &Constraint,
        ty: Type,
        is_used: bool,
    ) -> (Binding, Outcome) {
        let (isa, place) = (self.target.isa(), &constraint.place);
        let ((bank, count), start) = (self.shape(place, ty), new.results.len());
        let binding = match (named(isa, place), self.beyond_allocator(new, place, bank)) {
            (Some((Bank::Core, number)), _) if number == registers::stack_pointer(isa) => {
                return (Binding::Text("sp".into()), Outcome::StackPointer);
            }
            // This is how rustc says that a register is clobbered.
            (Some((bank, first)), _) if !is_used => {
                let numbers = first..first + count as u8;
                new.clobber(bank, numbers.clone());
                return (Binding::Registers(bank, numbers), Outcome::Unused);
            }
            (_, Some(register)) => {
                let words = self.word_count(ty.bits());
                new.results.extend(std::iter::repeat_n(ir::Type::Word, words));
                new.copy(true, register, words)
            }
            _ => {
                new.results.extend(std::iter::repeat_n(part_type(bank), count));
                Binding::Operands(new.add(constraint, place.clone(), count))
            }
        };
        (binding, Outcome::Results(start..new.results.len()))
    }

    fn bind_input(
        &mut self,
        new: &mut Rewrite,
        constraint: &Constraint,
        x: &Operand,
    ) -> Result<Binding> {
        let isa = *self.target.isa();
        if constraint.indirect {
            new.args.push(self.address(x)?);
            return Ok(Binding::Operands(new.add(constraint, constraint.place.clone(), 1)));
        }
        let words =
            |this: &mut Self| if x.ty.is_int() { this.extended(x, false) } else { this.words(x) };
        let unfit =
            || refusal(&format!("the constraint `{constraint}` is not supported for its operand"));
        let mut place = constraint.place.clone();
        let (mut bank, mut count) = self.shape(&place, x.ty);
        if let Place::Tied(output) = place {
            match new.bindings.get(output).ok_or_else(unfit)?.clone() {
                Binding::Operands(range) if new.constraints[range.start].is_result() => {
                    let index =
                        new.constraints[..range.start].iter().filter(|it| it.is_result()).count();
                    bank = [Bank::Core, Bank::Single, Bank::Double]
                        .into_iter()
                        .find(|&it| part_type(it) == new.results[index])
                        .ok_or_else(unfit)?;
                    count = if bank == Bank::Core { self.word_count(x.ty.bits()) } else { 1 };
                    if count > range.len()
                        || (bank == Bank::Double) != (x.ty.bits() == 64 && count == 1)
                    {
                        return Err(unfit());
                    }
                    place = Place::Tied(range.start);
                }
                Binding::Registers(bank, numbers) => {
                    let place = Place::Register(registers::name((bank, numbers.start)));
                    return self.bind_input(new, &Constraint::new(Direction::Input, place), x);
                }
                Binding::Text(text) if text == "sp" => place = Place::Register(text),
                _ => return Err(unfit()),
            }
        }
        if named(&isa, &place) == Some((Bank::Core, registers::stack_pointer(&isa))) {
            return match self.b.func[x.parts[0]].op {
                Op::Undefined | Op::System { op: System::GetStackPointer } => {
                    Ok(Binding::Text("sp".into()))
                }
                _ => Err(Error::unsupported("inline assembly cannot set the stack pointer")),
            };
        }
        if !matches!(place, Place::Tied(_))
            && let Some(register) = self.beyond_allocator(new, &place, bank)
        {
            let words = words(self);
            new.args.extend(words.iter().copied());
            return Ok(new.copy(false, register, words.len()));
        }
        let parts = match bank {
            _ if self.hardware_float(x.ty) == Some(part_type(bank)) => x.parts.clone(),
            Bank::Core => words(self),
            _ => {
                let words = words(self);
                self.operand(if bank == Bank::Single { types::F32 } else { types::F64 }, &words)
                    .parts
            }
        };
        if parts.len() != count || self.b.func[parts[0]].ty != part_type(bank) {
            return Err(unfit());
        }
        // Each word of a wide constant is a constant by itself.
        let is_constant = count > 1 && place.allows_constant();
        let words = is_constant
            .then(|| parts.iter().map(|&it| self.b.func.as_word(it)).collect::<Option<Vec<_>>>());
        if let Some(words) =
            words.flatten().filter(|_| !place.codes().any(|it| matches!(it, "r" | "l" | "g")))
        {
            let bits = self.model.word_bytes() * 8;
            let value = words.iter().rev().fold(0, |sum, &word| sum << bits | u64::from(word));
            return Ok(Binding::Text(value.cast_signed().to_string()));
        }
        if count > 1 && matches!(place, Place::Classes(_)) && place.allows_constant() {
            place = Place::Classes("r".into());
        }
        new.args.extend(parts);
        Ok(Binding::Operands(new.add(constraint, place, count)))
    }

    /// Assembly whose operands need no rewriting.
    pub(super) fn assemble(
        &mut self,
        source: &InlineAssembly,
        args: &[Value],
        results: &[ir::Type],
    ) -> Result<Values> {
        let op = self.b.func.add_assembly(
            self.target.isa(),
            self.extensions.surroundings.as_ref(),
            source,
            args,
            results,
        )?;
        Ok(self.b.tuple(op, results, args))
    }

    /// The same value, by way of an effect. What computes it stays before this point, what uses it
    /// stays after, and nothing is known about it.
    pub(super) fn opaque(&mut self, x: &Operand) -> Result<Operand> {
        if self.is_simd(x.ty) {
            let halves = self.halves(x);
            let halves = self.opaque(&Operand { ty: types::F64, parts: halves })?;
            return Ok(Operand::single(x.ty, self.join_halves(&halves.parts)));
        }
        let source = InlineAssembly::new("", "=rw,0");
        let hide = |&part: &Value| Ok(self.assemble(&source, &[part], &[self.b.func[part].ty])?[0]);
        Ok(Operand { ty: x.ty, parts: x.parts.iter().map(hide).collect::<Result<_>>()? })
    }
}

fn named(isa: &Isa, place: &Place) -> Option<Register> {
    if let Place::Register(name) = place { registers::named(isa, name) } else { None }
}

fn part_type(bank: Bank) -> ir::Type {
    [ir::Type::Word, ir::Type::F32, ir::Type::F64][bank as usize]
}

/// What follows a template that may jump to labels: each way out puts its number in operand `result`.
fn label_stubs(isa: &Isa, result: usize, labels: &[String]) -> String {
    let (set, jump) = match isa {
        Isa::Arm(_) => {
            (&(|way| format!("movs ${result}, #{way}")) as &dyn Fn(usize) -> String, "b")
        }
        Isa::Msp430(_) => (&(|way| format!("mov #{way}, ${result}")) as _, "jmp"),
    };
    let stub = |(label, way)| format!("\n{jump} .Lgoto${{:uid}}\n{label}:\n{}", set(way));
    let stubs: String = labels.iter().zip(1..).map(stub).collect();
    format!("\n{}{stubs}\n.Lgoto${{:uid}}:", set(0))
}
