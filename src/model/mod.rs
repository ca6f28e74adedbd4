//! Networks: the model, its checks, and its files.

pub(crate) mod json;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Result, refuse};
use crate::number::{Arithmetic, Real};

/// The most inputs, and the most neurons in a layer.
pub(crate) const MAX_WIDTH: usize = 1 << 24;

/// A list of layers. Parameters stay exact until a run rounds them into its format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub(crate) inputs: usize,
    pub(crate) layers: Vec<Layer>,
    pub(crate) arithmetic: Option<Arithmetic>,
}

/// Neurons that read the layer before, and share an activation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    pub(crate) activation: Activation,
    pub(crate) neurons: Vec<Neuron>,
}

/// A weighted sum, with or without a bias.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neuron {
    /// `None` reads the whole layer before.
    pub(crate) inputs: Option<Vec<usize>>,
    pub(crate) weights: Vec<Real>,
    pub(crate) bias: Option<Real>,
}

/// What a layer does to each finished sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activation {
    /// The sum itself.
    None,
    /// The larger of the sum and 0. NaN stays NaN.
    Relu,
    /// 1 where the sum is at least 0, and otherwise 0, NaN included.
    Step,
    /// The exact hyperbolic tangent, rounded once to nearest.
    Tanh,
    /// The exact 1 / (1 + e^-x), rounded once to nearest.
    Sigmoid,
}

impl Network {
    /// Checks that each layer fits the one before it.
    pub fn new(inputs: usize, layers: Vec<Layer>) -> Result<Self> {
        if !(1..=MAX_WIDTH).contains(&inputs) {
            refuse!("a network needs from 1 to {MAX_WIDTH} inputs, not {inputs}");
        }
        if layers.is_empty() {
            refuse!("a network needs at least one layer");
        }
        let mut width = inputs;
        for (l, layer) in layers.iter().enumerate() {
            let count = layer.neurons.len();
            if !(1..=MAX_WIDTH).contains(&count) {
                refuse!("layer {l}: a layer needs from 1 to {MAX_WIDTH} neurons, not {count}");
            }
            for (n, neuron) in layer.neurons.iter().enumerate() {
                neuron.check(width).map_err(|e| e.at(format_args!("layer {l}, neuron {n}")))?;
            }
            width = count;
        }
        Ok(Self { inputs, layers, arithmetic: None })
    }

    /// Sets the arithmetic that runs use unless they name another.
    #[must_use]
    pub fn with_arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic: Some(arithmetic), ..self }
    }

    /// The network's own arithmetic, if it has one.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        self.arithmetic
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.neurons.len())
    }

    /// The layers, from the input on.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The number of neurons in all layers.
    pub fn neurons(&self) -> usize {
        self.layers.iter().map(|layer| layer.neurons.len()).sum()
    }

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        let neurons = self.layers.iter().flat_map(|layer| &layer.neurons);
        neurons.map(|neuron| neuron.weights.len() + usize::from(neuron.bias.is_some())).sum()
    }

    /// `chosen`, or else the network's own arithmetic.
    pub(crate) fn arithmetic_or(&self, chosen: Option<Arithmetic>) -> Result<Arithmetic> {
        match chosen.or(self.arithmetic) {
            Some(arithmetic) => Ok(arithmetic),
            None => refuse!("the network names no format; choose one, as in --format fp16"),
        }
    }

    /// SHA-256 of the structure and the exact parameters, whichever file they came from.
    pub(crate) fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        let count = |n: usize| (n as u64).to_le_bytes();
        let add_number = |hasher: &mut Sha256, number: &Real| match number.as_value() {
            Some(value) => {
                hasher.update([u8::from(value.is_negative())]);
                hasher.update(value.exponent().to_le_bytes());
                hasher.update(value.significand().to_le_bytes());
            }
            None => hasher.update(format!("({number})")),
        };
        hasher.update(count(self.inputs));
        for layer in &self.layers {
            hasher.update([layer.activation as u8]);
            hasher.update(count(layer.neurons.len()));
            for neuron in &layer.neurons {
                hasher.update(count(2 * neuron.weights.len() + usize::from(neuron.bias.is_some())));
                for (input, weight) in neuron.terms() {
                    hasher.update(count(input));
                    add_number(&mut hasher, weight);
                }
                if let Some(bias) = &neuron.bias {
                    add_number(&mut hasher, bias);
                }
            }
        }
        hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Layer {
    /// A layer of these neurons.
    pub fn new(activation: Activation, neurons: Vec<Neuron>) -> Self {
        Self { activation, neurons }
    }

    /// What follows each sum.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// The neurons, in order.
    pub fn neurons(&self) -> &[Neuron] {
        &self.neurons
    }
}

impl Neuron {
    /// A neuron with a weight for each value of the layer before.
    pub fn dense(weights: Vec<Real>, bias: Option<Real>) -> Self {
        Self { inputs: None, weights, bias }
    }

    /// A neuron that reads only some values of the layer before, in ascending order.
    pub fn sparse(terms: impl IntoIterator<Item = (usize, Real)>, bias: Option<Real>) -> Self {
        let (inputs, weights) = terms.into_iter().unzip();
        Self { inputs: Some(inputs), weights, bias }
    }

    /// Each weight, with the position in the layer before of the value that it multiplies.
    pub fn terms(&self) -> impl ExactSizeIterator<Item = (usize, &Real)> {
        let input = |k: usize| self.inputs.as_ref().map_or(k, |inputs| inputs[k]);
        self.weights.iter().enumerate().map(move |(k, weight)| (input(k), weight))
    }

    /// The bias, if there is one.
    pub fn bias(&self) -> Option<&Real> {
        self.bias.as_ref()
    }

    fn check(&self, width: usize) -> Result<()> {
        let weights = self.weights.len();
        let Some(inputs) = &self.inputs else {
            if weights != width {
                refuse!(
                    "{weights} weights for {width} inputs; give one weight for each, or list `inputs`"
                );
            }
            return Ok(());
        };
        if weights != inputs.len() {
            refuse!(
                "{weights} weights for {} listed inputs; give one weight for each",
                inputs.len()
            );
        }
        if let Some(pair) = inputs.windows(2).find(|pair| pair[0] >= pair[1]) {
            refuse!(
                "input {} follows input {}; list them once each, in ascending order",
                pair[1],
                pair[0]
            );
        }
        if let Some(input) = inputs.last().filter(|&&input| input >= width) {
            refuse!("there is no input {input}: the layer before has {width}, counted from 0");
        }
        Ok(())
    }
}
