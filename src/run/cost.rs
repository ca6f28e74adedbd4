//! What an arithmetic costs, in bits.

use std::iter::Sum;

use crate::model::{Network, Operator};
use crate::number::{Arithmetic, Format, Summation};

/// Costs compare by their weights, and among equals by each further field in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// The bits that store the weights of matrix layers, and their scales.
    pub weights: u64,
    /// The bits of the values that those layers read, for one point.
    pub activations: u64,
    /// The bits of the accumulators of their neurons.
    pub accumulators: u64,
    /// The bits before the point of each layer's format and of its accumulator. They count only
    /// where a tuning seeks the least range.
    pub range: i64,
}

impl Cost {
    /// Of the matrix layer at `node`. `None` where the exponent is unbounded, or where the
    /// arithmetic need not be what stores the weights.
    pub fn of_layer(network: &Network, node: usize, arithmetic: &Arithmetic) -> Option<Self> {
        if network.may_sum_codes(arithmetic) {
            return None;
        }
        let values = network.graph.nodes[node].operands[0].len();
        let activations = (values as f64 * arithmetic.activation_bits()?).ceil() as u64;
        let neurons = match network.graph.nodes[node].operator {
            Operator::Layer { index, .. } => network.layers()[index].neurons().len(),
            _ => 0,
        };
        let accumulators = neurons as u64 * accumulator_bits(arithmetic);
        let weights = network.stored_bits(node, arithmetic)?;
        Some(Self { weights, activations, accumulators, range: 0 })
    }

    /// The same cost of one layer in `arithmetic`, with its range.
    pub fn with_range(self, arithmetic: &Arithmetic) -> Self {
        let formats = [arithmetic.format(), arithmetic.matrix_accumulator()];
        Self { range: formats.map(bits_before_point).iter().sum(), ..self }
    }

    /// Of all matrix layers, each in its own arithmetic or else in `usual`.
    pub fn of_network(network: &Network, usual: &Arithmetic) -> Option<Self> {
        let of_layer = |(k, node)| {
            Self::of_layer(network, node, network.layer_arithmetics().get(&k).unwrap_or(usual))
        };
        network.matrix_layers().enumerate().map(of_layer).sum()
    }
}

/// The sign included. For fixed point they are its integer bits.
fn bits_before_point(format: Format) -> i64 {
    i64::from(format.limit().exponent()) + 2
}

/// An exact sum is held in fixed point that spans every product. An unbounded exponent counts as
/// that of fp128.
fn accumulator_bits(arithmetic: &Arithmetic) -> u64 {
    let span = |format: Format| bits_before_point(format) - i64::from(format.last_place());
    let format = arithmetic.matrix_accumulator();
    match arithmetic.summation() {
        Summation::Exact => (span(arithmetic.format()) + span(arithmetic.weight_format())) as u64,
        _ => format.bits().unwrap_or(format.fraction_bits() + 16).into(),
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            weights: a.weights + b.weights,
            activations: a.activations + b.activations,
            accumulators: a.accumulators + b.accumulators,
            range: a.range + b.range,
        })
    }
}
