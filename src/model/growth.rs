//! How much work a graph may ask for, given the size of its file.

use super::{Network, Operator};
use crate::error::{Result, refuse};

/// An amount that any file may ask for, and how much each of its bytes adds to that.
#[derive(Clone, Copy)]
struct Limit(usize, usize);

/// The values that a point takes. An engine holds each for many points at once.
const VALUES: Limit = Limit(1 << 20, 2);
/// The terms and other operands that a point reads. A convolution uses each weight many times.
const OPERATIONS: Limit = Limit(1 << 26, 256);

impl Network {
    /// Refuses a graph that was cheap to read, but would be vast to run. A chain never is, since
    /// it shares no weights.
    pub(crate) fn check_growth(&self, file_bytes: usize) -> Result<()> {
        if self.is_chain() {
            return Ok(());
        }
        let check = |count: usize, Limit(free, per_byte), what| {
            let allowed = file_bytes.saturating_mul(per_byte).saturating_add(free);
            if count > allowed {
                refuse!(
                    "the network would be too large, with {count} {what} for each point, where a \
                     file of its size may have {allowed}; check the shapes"
                );
            }
            Ok(())
        };
        let (mut values, mut operations) = (self.inputs(), 0);
        check(values, VALUES, "values").map_err(|e| e.at("the inputs"))?;
        for (n, node) in self.graph.nodes.iter().enumerate() {
            let read: usize = node.operands.iter().map(Vec::len).sum();
            values += match node.operator {
                // These have values between their steps too.
                Operator::Products { .. } => read / 2,
                Operator::Softmax { .. } | Operator::LayerNorm { .. } => 4 * node.operands[0].len(),
                Operator::Quantize { .. } => 4 * read,
                _ => node.width(self.layers()),
            };
            operations += match node.operator {
                Operator::Layer { index, vectors, .. } => {
                    vectors * self.layers()[index].term_count()
                }
                _ => read,
            };
            check(values, VALUES, "values")
                .and_then(|()| check(operations, OPERATIONS, "operations"))
                .map_err(|e| e.at(self.place_of(n)))?;
        }
        check(self.outputs(), VALUES, "outputs").map_err(|e| e.at("the outputs"))
    }
}
