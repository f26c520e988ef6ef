//! One test: some functions, and what calls to the last of them must give.

use super::oracle::{self, Expected};
use cranelift_codegen::data_value::{DataValue, DisplayDataValues};
use cranelift_codegen::ir::Function;
use std::fmt;

#[derive(Clone)]
pub(super) struct Case {
    pub seed: u64,
    /// Each calls only those before it.
    pub functions: Vec<Function>,
    pub runs: Vec<Run>,
}

#[derive(Clone)]
pub(super) struct Run {
    pub arguments: Vec<DataValue>,
    pub expected: Expected,
}

impl Case {
    /// Interprets each list of arguments, and drops those for which CLIF promises nothing.
    pub fn new(
        seed: u64,
        functions: Vec<Function>,
        inputs: impl IntoIterator<Item = Vec<DataValue>>,
    ) -> Self {
        let run = |arguments: Vec<_>| {
            Some(Run { expected: oracle::run(&functions, &arguments, 0, |_, _, _| {})?, arguments })
        };
        let runs = inputs.into_iter().filter_map(run).collect();
        Self { seed, functions, runs }
    }

    /// About how many 16-bit operations it has.
    pub fn weight(&self) -> u32 {
        let words = |func: &Function| {
            func.dfg
                .values()
                .map(|value| func.dfg.value_type(value).bytes().div_ceil(2))
                .sum::<u32>()
        };
        self.functions.iter().map(words).sum()
    }

    pub fn entry(&self) -> &Function {
        self.functions.last().expect("a case has a function")
    }
}

/// The body of a filetest.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let callees = &self.functions[..self.functions.len() - 1];
        let local = |func: &Function| func.to_string().replacen("{\n", "{ ; mcu: local\n", 1);
        callees.iter().try_for_each(|func| write!(f, "\n{}", local(func)))?;
        write!(f, "\n{}", self.entry())?;
        for Run { arguments, expected } in &self.runs {
            let arguments: Vec<_> = arguments.iter().map(DataValue::to_string).collect();
            let call = format!("{}({})", self.entry().name, arguments.join(", "));
            match expected {
                Ok(results) => writeln!(f, "; run: {call} == {}", DisplayDataValues(results))?,
                Err(code) => writeln!(f, "; trap: {call} == {code}")?,
            }
        }
        Ok(())
    }
}
