//! How much a file may expand to.
//!
//! Broadcasting, padding and shared weights let a few bytes ask for any amount of memory or time.
//! So whatever grows with a shape is paid for here before it is made. The unit is a *number*, which
//! stands for about 16 bytes, or for the time that it takes to fill them.

use crate::error::{Result, refuse};
use crate::model::{Layer, Network, Operator};

/// An amount that any file may ask for, and how much each of its bytes adds to that.
#[derive(Clone, Copy)]
struct Limit(usize, usize);

/// What importing fills. It starts at about 256 MiB.
const NUMBERS: Limit = Limit(1 << 24, 32);
/// The values that a point takes. An engine holds each for many points at once.
const VALUES: Limit = Limit(1 << 20, 2);
/// The terms and other operands that a point reads. A convolution uses each weight many times.
const OPERATIONS: Limit = Limit(1 << 26, 256);

/// A weight, or another constant, as the network holds it.
pub(super) const PARAMETER: usize = 2;
/// A neuron, without its weights.
pub(super) const NEURON: usize = 10;
/// A node, without its operands.
pub(super) const NODE: usize = 16;

pub(super) struct Budget {
    /// The size of the model, and of the external data that was read.
    bytes: usize,
    spent: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, spent: 0 }
    }

    /// Raises the budget for bytes that were read.
    pub fn earn(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Pays for `count` things of `size` numbers each.
    pub fn spend(&mut self, count: usize, size: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(count.saturating_mul(size));
        if self.spent > self.allows(NUMBERS) {
            refuse!("the network would be too large, far larger than its file; check the shapes");
        }
        Ok(())
    }

    /// Refuses a graph that was cheap to import, but would be vast to run. A chain never is, since
    /// it shares no weights.
    pub fn check_running(&self, network: &Network) -> Result<()> {
        if network.is_chain() {
            return Ok(());
        }
        let check = |count: usize, limit, what| {
            if count > self.allows(limit) {
                refuse!(
                    "the network would be too large, with {count} {what} for each point, where a \
                     file of its size may have {}; check the shapes",
                    self.allows(limit)
                );
            }
            Ok(())
        };
        let (mut values, mut operations) = (network.inputs(), 0);
        check(values, VALUES, "values").map_err(|e| e.at("the inputs"))?;
        for (n, node) in network.graph.nodes.iter().enumerate() {
            let read: usize = node.operands.iter().map(Vec::len).sum();
            values += match node.operator {
                // These have values between their steps too.
                Operator::Products { .. } => read / 2,
                Operator::Softmax { .. } | Operator::LayerNorm { .. } => 4 * node.operands[0].len(),
                Operator::Quantize { .. } => 4 * read,
                _ => node.width(network.layers()),
            };
            operations += match node.operator {
                Operator::Layer { index, vectors, .. } => vectors * terms(&network.layers()[index]),
                _ => read,
            };
            check(values, VALUES, "values")
                .and_then(|()| check(operations, OPERATIONS, "operations"))
                .map_err(|e| e.at(network.place_of(n)))?;
        }
        check(network.outputs(), VALUES, "outputs").map_err(|e| e.at("the outputs"))
    }

    fn allows(&self, Limit(free, per_byte): Limit) -> usize {
        self.bytes.saturating_mul(per_byte).saturating_add(free)
    }
}

/// The number of a layer's terms.
pub(super) fn terms(layer: &Layer) -> usize {
    layer.neurons.iter().map(|neuron| neuron.weights.len()).sum()
}
