//! One `run`, `print` or `trap` command.

use crate::clif::{Comment, Function};
use cranelift_codegen::data_value::{DataValue, DisplayDataValues};
use cranelift_codegen::ir::TrapCode;
use cranelift_mcu_harness::{End, Outcome};
use cranelift_reader::{Comparison, RunCommand, parse_run_command};

pub(super) struct Case<'a> {
    pub function: &'a Function,
    pub line: usize,
    pub arguments: Vec<DataValue>,
    pub expected: Expected,
    /// Whether it was written for processors that make other NaNs.
    pub foreign: bool,
}

pub(super) enum Expected {
    Equal(Vec<DataValue>),
    Unequal(Vec<DataValue>),
    Trap(TrapCode),
    /// The results are only printed.
    Anything,
}

impl<'a> Case<'a> {
    /// The command in `comment`, if it has one. As in `clif-util`, it calls the function above it.
    pub fn parse(
        function: &'a Function,
        comment: &Comment,
        foreign: bool,
    ) -> Result<Option<Self>, String> {
        let signature = &function.clif.signature;
        let parse = |text: &str| parse_run_command(text, signature).map_err(|error| error.message);
        let (invocation, expected) = if let Some(command) = comment.directive("trap") {
            let usage = "write a trap as `; trap: %f(1, 0) == int_divz`";
            let (call, code) = command.split_once("==").ok_or(usage)?;
            let code = code
                .trim()
                .parse()
                .map_err(|()| format!("`{}` is not a trap code", code.trim()))?;
            match parse(&format!("print: {call}"))? {
                Some(RunCommand::Print(invocation)) => (invocation, Expected::Trap(code)),
                _ => return Err(usage.into()),
            }
        } else {
            let text = comment.text.trim_start_matches(';').trim();
            match parse(text)? {
                None => return Ok(None),
                Some(RunCommand::Print(invocation)) => (invocation, Expected::Anything),
                // A bare `run` expects anything but zero, whichever integer type is returned.
                Some(RunCommand::Run(invocation, ..)) if !text.contains(':') => {
                    let zero = DataValue::from_integer(0, signature.returns[0].value_type);
                    (invocation, Expected::Unequal(vec![zero.map_err(|error| error.to_string())?]))
                }
                Some(RunCommand::Run(call, Comparison::Equals, values)) => {
                    (call, Expected::Equal(values))
                }
                Some(RunCommand::Run(call, Comparison::NotEquals, values)) => {
                    (call, Expected::Unequal(values))
                }
            }
        };
        Ok(Some(Self {
            function,
            line: comment.line,
            arguments: invocation.args,
            expected,
            foreign,
        }))
    }

    fn results(&self, outcome: &Outcome) -> Option<Vec<DataValue>> {
        match outcome.end {
            End::Exit(0) => super::driver::results(&self.function.clif.signature, &outcome.output),
            _ => None,
        }
    }

    /// Whether an outcome is as expected in all but what CLIF leaves to the processor.
    pub fn expects_foreign_nan(&self, outcome: &Outcome) -> bool {
        let (Expected::Equal(values), Some(results)) = (&self.expected, self.results(outcome))
        else {
            return false;
        };
        self.foreign && super::nan::differ_in_open_bits(self.function, values, &results)
    }

    /// Whether the outcome is the expected one, and a description of it.
    pub fn judge(&self, outcome: &Outcome) -> (bool, String) {
        let results = self.results(outcome);
        let same = |left: &[DataValue], right: &[DataValue]| {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| left.bitwise_eq(right))
        };
        let (holds, wanted) = match &self.expected {
            Expected::Equal(values) => (
                results.as_ref().is_some_and(|results| same(results, values)),
                format!(", not {}", DisplayDataValues(values)),
            ),
            Expected::Unequal(values) => (
                results.as_ref().is_some_and(|results| !same(results, values)),
                format!(", but should differ from {}", DisplayDataValues(values)),
            ),
            Expected::Trap(code) => {
                (outcome.end == End::Trap(*code), format!(", but should trap with {code}"))
            }
            Expected::Anything => (results.is_some(), String::new()),
        };
        let happened = results.map_or(outcome.end.to_string(), |results| {
            format!("gave {}", DisplayDataValues(&results))
        });
        let arguments: Vec<_> = self.arguments.iter().map(DataValue::to_string).collect();
        (holds, format!("%{}({}) {happened}{wanted}", self.function.name, arguments.join(", ")))
    }
}
