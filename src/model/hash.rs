//! The hash that identifies a network in reports and checkpoints.
//!
//! Stored files hold these hashes, so the bytes that are hashed must never change.

use sha2::{Digest, Sha256};

use super::{Coding, Constant, Graph, Layer, Network, NeuronCodes, Node, Operator, ValueId};
use crate::error::Result;
use crate::number::{Format, Real, Value};
use crate::watch::{Pace, Watch};

/// Starts the hash of every graph that is not a chain. A chain's starts with its number of
/// inputs, which is far smaller than these 8 bytes read as a number.
const GRAPH_MARK: &[u8; 8] = b"graph v2";

/// The SHA-256 of `bytes`, in hexadecimal.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Hasher(Sha256::new_with_prefix(bytes), Pace::default()).finish()
}

impl Network {
    /// SHA-256 of the structure and the exact parameters, whichever file they came from.
    pub(crate) fn hash_unless_stopped(&self, watch: &Watch) -> Result<String> {
        let mut hasher = Hasher(Sha256::new(), Pace::new(watch));
        if self.is_chain() {
            hasher.count(self.inputs());
            self.layers().iter().for_each(|layer| hasher.layer(layer));
        } else {
            hasher.graph(&self.graph);
        }
        hasher.1.spend(0).map(|()| hasher.finish())
    }

    #[cfg(test)]
    pub(crate) fn hash(&self) -> String {
        self.hash_unless_stopped(&Watch::default()).unwrap()
    }
}

/// Each list and text is preceded by its length, so that no two graphs give the same bytes. After
/// a stop, it leaves neurons out.
struct Hasher(Sha256, Pace);

impl Hasher {
    fn finish(self) -> String {
        format!("{:x}", self.0.finalize())
    }

    fn graph(&mut self, Graph { inputs, input_type, layers, nodes, outputs }: &Graph) {
        self.0.update(GRAPH_MARK);
        self.count(*inputs);
        self.own_type(*input_type);
        self.count(nodes.len());
        for Node { operator, operands, own_type, is_pinned } in nodes {
            // No operator has this name, and any other node adds no bytes for it.
            if *is_pinned {
                self.text("pinned");
            }
            self.operator(operator, layers);
            self.count(operands.len());
            operands.iter().for_each(|operand| self.ids(operand));
            self.own_type(*own_type);
        }
        self.ids(outputs);
        let neurons = layers.iter().flat_map(|layer| &layer.neurons);
        for (n, neuron) in neurons.enumerate() {
            if let Some(NeuronCodes { weights, scale, bias }) = neuron.codes.as_deref() {
                self.count(n);
                self.integers(weights);
                self.value(*scale);
                self.integers(bias.map(|(code, _)| code).as_slice());
                bias.iter().for_each(|&(_, scale)| self.value(scale));
            }
        }
    }

    fn operator(&mut self, operator: &Operator, layers: &[Layer]) {
        // No operator has this name, and a node without such a type adds no bytes for it.
        if let inner_type @ Some(_) = operator.inner_type() {
            self.text("inner_type");
            self.own_type(inner_type);
        }
        self.text(operator.name());
        match *operator {
            Operator::Constants { ref values, saturate } => {
                self.count(saturate.into());
                self.count(values.len());
                for constant in values {
                    match constant {
                        Constant::Finite(number) => self.number(number),
                        Constant::NonFinite(value) => self.value(*value),
                    }
                }
            }
            Operator::Layer { index, vectors, groups } => {
                self.count(vectors);
                self.count(groups);
                self.layer(&layers[index]);
            }
            Operator::Unary(function) => {
                function.parameters().into_iter().for_each(|(_, value)| self.value(value));
            }
            Operator::Binary(_) | Operator::Where => {}
            Operator::Cast { saturate } => self.count(saturate.into()),
            // The name tells the reductions apart, and the two kinds of softmax.
            Operator::Reduce { length, reduction: _ }
            | Operator::Products { length }
            | Operator::Softmax { length, log: _ } => self.count(length),
            Operator::LayerNorm { length, epsilon, inner_type: _ } => {
                self.count(length);
                self.value(epsilon);
            }
            Operator::Quantize { ref coding, saturate, is_fused, builtin, inner_type: _ } => {
                self.coding(coding);
                self.count(saturate.into());
                self.count(usize::from(is_fused) + builtin.map_or(0, |own| 2 * (own as usize + 1)));
            }
            Operator::Dequantize(ref coding) => self.coding(coding),
        }
    }

    fn coding(&mut self, Coding { code, scales, zero_points }: &Coding) {
        self.text(&code.to_string());
        self.count(scales.len());
        scales.iter().for_each(|&scale| self.value(scale));
        self.integers(zero_points);
    }

    fn integers(&mut self, integers: &[i32]) {
        self.count(integers.len());
        integers.iter().for_each(|integer| self.0.update(integer.to_le_bytes()));
    }

    fn layer(&mut self, layer: &Layer) {
        self.0.update([layer.activation as u8]);
        self.count(layer.neurons.len());
        for neuron in &layer.neurons {
            if self.1.spend(neuron.weights.len()).is_err() {
                return;
            }
            self.count(2 * neuron.weights.len() + usize::from(neuron.bias.is_some()));
            for (input, weight) in neuron.terms() {
                self.count(input);
                self.number(weight);
            }
            neuron.bias.iter().for_each(|bias| self.number(bias));
        }
    }

    fn number(&mut self, number: &Real) {
        match number.as_value() {
            Some(value) => self.value(value),
            None => self.0.update(format!("({number})")),
        }
    }

    fn value(&mut self, value: Value) {
        self.0.update([u8::from(value.is_negative())]);
        self.0.update(value.exponent().to_le_bytes());
        self.0.update(value.significand().to_le_bytes());
    }

    fn own_type(&mut self, format: Option<Format>) {
        self.text(&format.map(|format| format.to_string()).unwrap_or_default());
    }

    fn ids(&mut self, ids: &[ValueId]) {
        self.count(ids.len());
        ids.iter().for_each(|id| self.0.update(id.to_le_bytes()));
    }

    fn text(&mut self, text: &str) {
        self.count(text.len());
        self.0.update(text);
    }

    fn count(&mut self, count: usize) {
        self.0.update((count as u64).to_le_bytes());
    }
}
