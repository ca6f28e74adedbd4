//! The nodes of a graph.
//!
//! A graph has no tensors. Its values are numbered: first the inputs, then the results of each
//! node in turn. A node lists the values that it reads, so reshaping and slicing are no nodes.

use super::{Builtin, Coding, Layer, Neuron};
use crate::error::{Result, refuse};
use crate::number::{Binary, Format, Real, Unary, Value};

/// The number of a value in a graph or a program.
pub(crate) type ValueId = u32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub operator: Operator,
    /// For each operand, the values in it. All come before this node's results.
    pub operands: Vec<Vec<ValueId>>,
    /// The type that it runs in. `None` stands for the network's arithmetic, which also replaces
    /// any type of 16 bits or more. A node first rounds what it reads to nearest in its type.
    pub own_type: Option<Format>,
    /// Whether no arithmetic replaces its own type, as for the steps of an operator on integers.
    pub is_pinned: bool,
}

/// What a node does. Those with a `length` cut each operand into runs of that many values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    /// No operands. With `saturate`, as for the bounds of `Clip`, they load as under `+sat`.
    Constants { values: Vec<Constant>, saturate: bool },
    /// Runs the network's layer `index` on each of `vectors` equal parts of one operand, as a
    /// convolution does on each patch. Both a vector and the neurons are cut into `groups` equal
    /// parts, and each neuron reads its own part. The results come a vector at a time. A second
    /// operand has the values that a convolution's stride skips. Only their tensor's scale reads them.
    Layer { index: usize, vectors: usize, groups: usize },
    /// A function of each value of one operand.
    Unary(Unary),
    /// An operation on each pair of values from two operands.
    Binary(Binary),
    /// From three operands: the second where the first is not 0, and otherwise the third.
    Where,
    /// Each value of one operand, rounded to the node's type. `saturate` acts as `+sat`.
    Cast { saturate: bool },
    /// One result for each run of one operand.
    Reduce { reduction: Reduction, length: usize },
    /// For each pair of runs from two operands, the sum of their products.
    Products { length: usize },
    /// The softmax of each run of one operand, or its logarithm.
    Softmax { length: usize, log: bool },
    /// Normalizes each run of the first operand. The second has a scale for each of those values,
    /// and the third, if there is one, a bias. All before the scale runs in any `inner_type`.
    LayerNorm { length: usize, epsilon: Value, inner_type: Option<Format> },
    /// The code of each value of one operand. Only float codes can do without `saturate`. With
    /// `is_fused`, the layer that it reads sums in integers in every arithmetic, as under
    /// `+qdq=fused`. Integer codes stay as they are through [extremes](Self::takes_extremes).
    /// It divides in any `inner_type`, and otherwise in fp32. Only TensorFlow Lite's runtimes
    /// take notice of a `builtin`.
    Quantize {
        coding: Coding,
        saturate: bool,
        is_fused: bool,
        inner_type: Option<Format>,
        builtin: Option<Builtin>,
    },
    /// The value of each code in one operand.
    Dequantize(Coding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

/// A constant, which stays exact until a run loads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Constant {
    Finite(Real),
    /// An infinity or NaN.
    NonFinite(Value),
}

impl From<Value> for Constant {
    fn from(value: Value) -> Self {
        Real::try_from(value).map_or(Self::NonFinite(value), Self::Finite)
    }
}

impl Operator {
    /// A [`Self::Quantize`] that saturates, divides in fp32, and is fused only on request.
    pub fn quantize(coding: Coding, builtin: Option<Builtin>) -> Self {
        Self::Quantize { coding, saturate: true, is_fused: false, inner_type: None, builtin }
    }

    /// Its name in network files, hashes and listings.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Constants { .. } => "constants",
            Self::Layer { .. } => "layer",
            Self::Unary(function) => function.name(),
            Self::Binary(operation) => operation.name(),
            Self::Where => "where",
            Self::Cast { .. } => "cast",
            Self::Reduce { reduction: Reduction::Sum, .. } => "reduce_sum",
            Self::Reduce { reduction: Reduction::Mean, .. } => "reduce_mean",
            Self::Reduce { reduction: Reduction::Min, .. } => "reduce_min",
            Self::Reduce { reduction: Reduction::Max, .. } => "reduce_max",
            Self::Products { .. } => "products",
            Self::Softmax { log: false, .. } => "softmax",
            Self::Softmax { log: true, .. } => "log_softmax",
            Self::LayerNorm { .. } => "layer_norm",
            Self::Quantize { .. } => "quantize",
            Self::Dequantize(_) => "dequantize",
        }
    }

    /// The type that a model states for steps inside the node. It counts only where the network
    /// runs in its own types.
    pub fn inner_type(&self) -> Option<Format> {
        match self {
            Self::LayerNorm { inner_type, .. } | Self::Quantize { inner_type, .. } => *inner_type,
            _ => None,
        }
    }

    /// Whether each result is the least or the greatest of some values.
    pub fn takes_extremes(&self) -> bool {
        matches!(
            self,
            Self::Binary(Binary::Min | Binary::Max)
                | Self::Reduce { reduction: Reduction::Min | Reduction::Max, .. }
        )
    }
}

impl Node {
    /// The number of its results. It must have passed [`Self::check`].
    pub fn width(&self, layers: &[Layer]) -> usize {
        match &self.operator {
            Operator::Constants { values, .. } => values.len(),
            Operator::Layer { index, vectors, .. } => {
                vectors.saturating_mul(layers[*index].neurons.len())
            }
            Operator::Reduce { length, .. } | Operator::Products { length } => {
                self.operands[0].len() / length
            }
            Operator::Unary(_)
            | Operator::Binary(_)
            | Operator::Where
            | Operator::Cast { .. }
            | Operator::Quantize { .. }
            | Operator::Dequantize(_)
            | Operator::Softmax { .. }
            | Operator::LayerNorm { .. } => self.operands[0].len(),
        }
    }

    /// The number of its weights, biases or constants.
    pub fn parameters(&self, layers: &[Layer]) -> usize {
        let of_neuron = |neuron: &Neuron| neuron.weights.len() + usize::from(neuron.bias.is_some());
        match &self.operator {
            Operator::Constants { values, .. } => values.len(),
            Operator::Layer { index, .. } => layers[*index].neurons.iter().map(of_neuron).sum(),
            _ => 0,
        }
    }

    /// Checks that its operands fit its operator, and are among the first `known` values.
    pub(super) fn check(&self, layers: &[Layer], known: usize) -> Result<()> {
        let (counts, run) = match self.operator {
            Operator::Constants { .. } => (0..=0, 1),
            Operator::Unary(_)
            | Operator::Cast { .. }
            | Operator::Quantize { .. }
            | Operator::Dequantize(_) => (1..=1, 1),
            Operator::Binary(_) => (2..=2, 1),
            Operator::Where => (3..=3, 1),
            Operator::Layer { vectors, groups, .. } => (1..=2, vectors.saturating_mul(groups)),
            Operator::Reduce { length, .. } | Operator::Softmax { length, .. } => (1..=1, length),
            Operator::Products { length } => (2..=2, length),
            Operator::LayerNorm { length, .. } => (2..=3, length),
        };
        if !counts.contains(&self.operands.len()) {
            refuse!("it has {} operands, and takes {}", self.operands.len(), counts.start());
        }
        if let Some(value) = self.operands.iter().flatten().find(|&&id| id as usize >= known) {
            refuse!("it reads value {value}, but only {known} values come before it");
        }
        let size = self.operands.first().map_or(0, Vec::len);
        if let Some(other) = self.operands.iter().find(|operand| operand.len() != size)
            && !matches!(self.operator, Operator::Layer { .. })
        {
            refuse!("its operands have {size} and {} values, and must be alike", other.len());
        }
        if run == 0 || !size.is_multiple_of(run) {
            refuse!("its {size} values don't make equal parts of {run}");
        }
        if let Operator::Quantize { coding, .. } | Operator::Dequantize(coding) = &self.operator {
            coding.check(size)?;
        }
        if self.is_pinned && self.own_type.is_none() {
            refuse!("it is pinned to its type, but has none; give it a `type`");
        }
        let wide = [Format::FP16, Format::BF16, Format::FP32, Format::FP64];
        if let Some(other) = self.operator.inner_type().filter(|inner| !wide.contains(inner)) {
            refuse!("it can't compute in {other} inside; choose fp16, bf16, fp32 or fp64");
        }
        if let Operator::Layer { index, groups, .. } = self.operator {
            let layer = &layers[index];
            if !layer.neurons.len().is_multiple_of(groups) {
                refuse!("its {} neurons don't make {groups} equal groups", layer.neurons.len());
            }
            if run > 1 && layer.neurons.iter().any(|neuron| neuron.inputs.is_some()) {
                refuse!("a layer that lists `inputs` takes only one vector and one group");
            }
            for (n, neuron) in layer.neurons.iter().enumerate() {
                neuron.check(size / run).map_err(|e| e.at(format_args!("neuron {n}")))?;
            }
        }
        Ok(())
    }
}
