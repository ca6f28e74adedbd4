//! What an arithmetic costs, in bits.

use std::iter::Sum;

use crate::model::Network;
use crate::number::Arithmetic;

/// Costs compare by their weights, and among equals by their activations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// The bits that store the weights of matrix layers, and their scales.
    pub weights: u64,
    /// The bits of the values that those layers read, for one point.
    pub activations: u64,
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
        Some(Self { weights: network.stored_bits(node, arithmetic)?, activations })
    }

    /// Of all matrix layers, each in its own arithmetic or else in `usual`.
    pub fn of_network(network: &Network, usual: &Arithmetic) -> Option<Self> {
        let of_layer = |(k, node)| {
            Self::of_layer(network, node, network.layer_arithmetics().get(&k).unwrap_or(usual))
        };
        network.matrix_layers().enumerate().map(of_layer).sum()
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            weights: a.weights + b.weights,
            activations: a.activations + b.activations,
        })
    }
}
