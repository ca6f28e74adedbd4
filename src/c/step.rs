//! What one C function does, as steps that each have their C but no loops and no places in memory.

use std::ops::Range;

use super::tables::Type;
use crate::number::Value;
use crate::program::Dot;

/// Its first step reads `inputs`, and its last writes `outputs`.
pub(super) struct Procedure {
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Result { step: u32, index: u32 },
    Constant(Value),
}

pub(super) struct Step {
    /// The node of the network that it came from.
    pub node: Option<usize>,
    /// The number of its results.
    pub width: usize,
    /// A type that holds them.
    pub kind: Type,
    /// An expression for result `i`, in which `$0` stands for its source in the first operand, and
    /// so on. That of the last step is a statement.
    pub code: String,
    /// Each has a source for each result.
    pub operands: Vec<Vec<Source>>,
    pub terms: Option<Terms>,
    /// The definition of what `code` knows as `$table`.
    pub table: Option<String>,
}

/// The many values that each result of a step is made of.
pub(super) struct Terms {
    /// Statements that come before the step's expression. `$n` stands for the number of terms, and
    /// `$x` and `$w` for the source and the weight of term `k`.
    pub code: String,
    /// For each result, its stretch of the sources. Two are either the same, or don't meet.
    pub rows: Vec<Range<usize>>,
    pub sources: Vec<Source>,
    /// For each result, where its weights start. Empty where there are no weights.
    pub first_weights: Vec<i64>,
    pub weights: Vec<Value>,
}

impl Procedure {
    /// Starts with a step that gives `width` results by `code`, which reads `inputs[i]`.
    pub fn loading(width: usize, kind: Type, code: String) -> (Self, Vec<Source>) {
        let mut procedure = Self { steps: Vec::new() };
        let inputs = procedure.push(Step { width, ..Step::each(None, kind, code, Vec::new()) });
        (procedure, inputs)
    }

    /// Adds a step, and returns its results.
    pub fn push(&mut self, step: Step) -> Vec<Source> {
        let number = self.steps.len() as u32;
        let results = (0..step.width as u32).map(|index| Source::Result { step: number, index });
        self.steps.push(step);
        results.collect()
    }

    /// Ends with a statement that writes `$0` to `outputs[i]`.
    pub fn storing(mut self, kind: Type, code: String, outputs: Vec<Source>) -> Self {
        self.push(Step::each(None, kind, code, vec![outputs]));
        self
    }
}

impl Step {
    /// A step without terms.
    pub fn each(node: Option<usize>, kind: Type, code: String, operands: Vec<Vec<Source>>) -> Self {
        let width = operands.first().map_or(0, Vec::len);
        Self { node, width, kind, code, operands, terms: None, table: None }
    }

    /// A step with terms, and no operands.
    pub fn of_runs(kind: Type, code: String, terms: Terms) -> Self {
        let width = terms.rows.len();
        Self { width, terms: Some(terms), ..Self::each(None, kind, code, Vec::new()) }
    }

    /// The step of each result that it reads.
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.lists().flatten().filter_map(|source| source.step())
    }

    /// Its operands, and the sources of its terms.
    pub fn lists(&self) -> impl Iterator<Item = &Vec<Source>> {
        self.operands.iter().chain(self.terms.iter().map(|terms| &terms.sources))
    }
}

impl Terms {
    /// Those of `dot`, whose own sources and weights these stand for.
    pub fn of_neurons(dot: &Dot, code: String, sources: Vec<Source>, weights: Vec<Value>) -> Self {
        let rows = dot.sums().iter().map(|sum| sum.sources()).collect();
        let first_weights = dot.sums().iter().map(|sum| sum.first_weight.into()).collect();
        Self { code, rows, sources, first_weights, weights }
    }

    /// Runs of `length` sources, without weights.
    pub fn runs(code: String, sources: Vec<Source>, length: usize) -> Self {
        let rows = (0..sources.len()).step_by(length).map(|first| first..first + length).collect();
        Self { code, rows, sources, first_weights: Vec::new(), weights: Vec::new() }
    }
}

impl Source {
    pub fn step(self) -> Option<usize> {
        match self {
            Self::Result { step, .. } => Some(step as usize),
            Self::Constant(_) => None,
        }
    }
}
