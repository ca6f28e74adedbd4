//! How a graph divides into inputs, outputs and matrix layers.

use std::ops::Range;

use super::{Layer, Network, Neuron, Node, Operator, Port, ValueId};
use crate::number::Arithmetic;

impl Port {
    /// Stands for all the inputs, or all the outputs, of a network whose file has no tensors.
    pub fn unnamed(size: usize) -> Self {
        Self { name: String::new(), shape: vec![size], element: String::new() }
    }

    /// The number of its elements.
    pub fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &length| size.saturating_mul(length))
    }
}

impl Network {
    /// The tensors that the inputs make up.
    pub(crate) fn input_ports(&self) -> Vec<Port> {
        ports_or_one(&self.labels.inputs, self.inputs())
    }

    /// The tensors that the outputs make up.
    pub(crate) fn output_ports(&self) -> Vec<Port> {
        ports_or_one(&self.labels.outputs, self.outputs())
    }

    /// Whether its outputs can be the scores of one choice: a list of them, or a tensor for each.
    pub(crate) fn gives_only_scores(&self) -> bool {
        match &self.labels.outputs[..] {
            [only] => only.shape.iter().filter(|&&length| length > 1).count() <= 1,
            ports => ports.iter().all(|port| {
                port.size() == 1 && port.element == ports[0].element && port.element != "bool"
            }),
        }
    }

    /// The numbers of the values of each [input port](Self::input_ports), and then of each node.
    pub(crate) fn sources(&self) -> impl Iterator<Item = Range<usize>> {
        let inputs = self.input_ports().into_iter().map(|port| port.size());
        let nodes = self.graph.nodes.iter().map(|node| node.width(self.layers()));
        inputs.chain(nodes).scan(0, |next, size| {
            *next += size;
            Some(*next - size..*next)
        })
    }

    /// The results of each node.
    pub(crate) fn node_results(&self) -> Vec<Range<usize>> {
        self.sources().skip(self.input_ports().len()).collect()
    }

    /// The node of each matrix layer. Their order here is their numbering, from 0.
    pub(crate) fn matrix_layers(&self) -> impl Iterator<Item = usize> {
        let nodes = &self.graph.nodes;
        (0..nodes.len()).filter(|&n| nodes[n].is_matrix_layer(self.layers()))
    }

    /// Whether some layer may sum its stored codes under `arithmetic`, whatever else that says.
    pub(crate) fn may_sum_codes(&self, arithmetic: &Arithmetic) -> bool {
        let fuses = |node: &Node| match node.operator {
            Operator::Quantize { is_fused, .. } => is_fused || arithmetic.fuses_qdq(),
            _ => false,
        };
        self.graph.nodes.iter().any(fuses)
    }

    /// The bits that store the weights of the matrix layer at `node`, and their scales, in
    /// `arithmetic`. `None` where the exponent is unbounded.
    pub(crate) fn stored_bits(&self, node: usize, arithmetic: &Arithmetic) -> Option<u64> {
        let Operator::Layer { index, groups, .. } = self.graph.nodes[node].operator else {
            return Some(0);
        };
        let quantizer = arithmetic.quantizers()[0].unwrap_or(arithmetic.format().into());
        let neurons = without_copies(self.layers()[index].neurons(), groups);
        let (mut weights, mut blocks) = (0, 0);
        for neuron in neurons {
            let block_of = |(place, _)| place / quantizer.block_length().unwrap_or(usize::MAX);
            let mut own = Vec::from_iter(neuron.terms().map(block_of));
            weights += own.len() as u64;
            own.dedup();
            blocks += own.len() as u64;
        }
        let scales = quantizer.scale_bits(neurons.len() as u64, blocks);
        Some(weights * u64::from(arithmetic.code_bits().or(quantizer.element.bits())?) + scales)
    }
}

/// Vectors whose biases differ are groups with copies of the same rows, which are stored once.
fn without_copies(neurons: &[Neuron], groups: usize) -> &[Neuron] {
    let repeat_after = |&count: &usize| {
        neurons.len().is_multiple_of(count)
            && neurons.iter().zip(&neurons[count..]).all(|(a, b)| a.weights == b.weights)
    };
    let count = (1..groups).map(|some| some * neurons.len() / groups).find(repeat_after);
    &neurons[..count.unwrap_or(neurons.len())]
}

fn ports_or_one(ports: &[Port], size: usize) -> Vec<Port> {
    let is_covered = ports.iter().map(Port::size).sum::<usize>() == size;
    if is_covered { ports.to_vec() } else { vec![Port::unnamed(size)] }
}

impl Node {
    /// Every layer is a matrix layer, except one in which neuron i reads only value i of each
    /// vector, as in `Mul` with a constant or a `MatMul` of size 1×1. Nor is a pinned layer, since
    /// no arithmetic or quantizer may change it.
    pub fn is_matrix_layer(&self, layers: &[Layer]) -> bool {
        let Operator::Layer { index, vectors, groups } = self.operator else { return false };
        let neurons = &layers[index].neurons;
        let values_per_group = self.operands[0].len() / (vectors * groups);
        let neurons_per_group = neurons.len() / groups;
        !self.is_pinned
            && neurons.iter().enumerate().any(|(i, neuron)| {
                let group_start = i / neurons_per_group * values_per_group;
                neuron.terms().any(|(input, _)| group_start + input != i)
            })
    }
}

/// Which of these adjoining ranges holds `value`, and where. `None` if it lies before them.
pub(crate) fn origin(ranges: &[Range<usize>], value: ValueId) -> Option<(usize, usize)> {
    let which = ranges.partition_point(|range| range.start <= value as usize).checked_sub(1)?;
    Some((which, value as usize - ranges[which].start))
}
