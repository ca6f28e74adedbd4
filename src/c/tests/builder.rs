//! Graphs for the tests of C.

use crate::model::{
    Builtin, Coding, Constant, Graph, Labels, Layer, Network, Node, Operator, ValueId,
};
use crate::number::{Arithmetic, Value};

/// Builds a graph, a node at a time.
pub(super) struct Builder {
    graph: Graph,
    next: ValueId,
}

impl Builder {
    pub fn new(inputs: usize) -> (Self, Vec<ValueId>) {
        let next = inputs as ValueId;
        (Self { graph: Graph { inputs, ..Graph::default() }, next }, (0..next).collect())
    }

    pub fn push(&mut self, operator: Operator, operands: &[&[ValueId]]) -> Vec<ValueId> {
        let operands = operands.iter().map(|operand| operand.to_vec()).collect();
        let (node, first) =
            (Node { operator, operands, own_type: None, is_pinned: false }, self.next);
        self.next += node.width(&self.graph.layers) as ValueId;
        self.graph.nodes.push(node);
        (first..self.next).collect()
    }

    pub fn layer(&mut self, layer: Layer, vectors: usize, x: &[ValueId]) -> Vec<ValueId> {
        self.graph.layers.push(layer);
        self.push(Operator::Layer { index: self.graph.layers.len() - 1, vectors, groups: 1 }, &[x])
    }

    pub fn requantized(&mut self, coding: &Coding, x: &[ValueId]) -> Vec<ValueId> {
        self.requantized_by(None, coding, x)
    }

    pub fn requantized_by(
        &mut self,
        builtin: Option<Builtin>,
        coding: &Coding,
        x: &[ValueId],
    ) -> Vec<ValueId> {
        let quantize = Operator::quantize(coding.clone(), builtin);
        let codes = self.push(quantize, &[x]);
        self.push(Operator::Dequantize(coding.clone()), &[&codes])
    }

    /// The patches of 3 × 3 in an image of `side` × `side`, whose channels change fastest.
    pub fn patches(&mut self, image: &[ValueId], side: usize) -> Vec<ValueId> {
        let values = vec![Constant::from(Value::ZERO)];
        let zero = self.push(Operator::Constants { values, saturate: false }, &[])[0];
        let channels = image.len() / (side * side);
        let source = |k: usize| {
            let (patch, channel, tap) = (k / (9 * channels), k / 9 % channels, k % 9);
            let [row, column] =
                [patch / side + tap / 3, patch % side + tap % 3].map(|at| at.wrapping_sub(1));
            if row < side && column < side {
                image[(row * side + column) * channels + channel]
            } else {
                zero
            }
        };
        (0..9 * image.len()).map(source).collect()
    }

    pub fn finish(self, outputs: Vec<ValueId>, arithmetic: Arithmetic) -> Network {
        let graph = Graph { outputs, ..self.graph };
        Network::of_graph(graph, Labels::default()).unwrap().with_arithmetic(arithmetic)
    }
}
