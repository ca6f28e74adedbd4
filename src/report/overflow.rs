//! The first step that overflows at a counterexample.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::{QUOTED, coarsely};
use crate::error::{excerpt, quote};
use crate::number::Value;

/// Where a point violates [`Claim::NoOverflow`](crate::Claim::NoOverflow) first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OverflowFacts {
    /// The input that overflows as it is loaded. There is then no node.
    pub input: Option<usize>,
    /// The node, by the number that `everyfloat info` gives it.
    pub node: Option<usize>,
    /// Its name in the model's file.
    pub name: Option<String>,
    /// Its number among the matrix layers.
    pub layer: Option<usize>,
    /// The neuron, by its place among the node's results.
    pub neuron: Option<usize>,
    /// `sum` for a neuron's, `rounding` for a change of format, or the name of an operation.
    pub step: String,
    /// What the step would give if the range had no end. `None` unless that is finite.
    pub unlimited: Option<Value>,
    /// What it gives. `None` for some steps within an operator.
    pub result: Option<Value>,
}

impl fmt::Display for OverflowFacts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.input.iter().try_for_each(|k| write!(f, "input {k}, as it is loaded"))?;
        if let Some(node) = self.node {
            write!(f, "node {node}")?;
            let labels =
                [self.name.as_deref().map(quote), self.layer.map(|k| format!("matrix layer {k}"))];
            let labels = Vec::from_iter(labels.into_iter().flatten()).join(", ");
            if !labels.is_empty() {
                write!(f, " ({labels})")?;
            }
            write!(f, ", in the {}", excerpt(&self.step, QUOTED))?;
            self.neuron.iter().try_for_each(|k| write!(f, " of neuron {k}"))?;
        }
        let shown = |value| coarsely(value, 52);
        match (self.unlimited.map(shown), self.result.map(shown)) {
            (Some(right), Some(result)) => write!(f, ": {right} becomes {result}"),
            (Some(right), None) => write!(f, ", which would be {right}"),
            (None, Some(result)) => write!(f, ", which gives {result}"),
            (None, None) => Ok(()),
        }
    }
}
