//! Layers of neurons.

use serde::{Deserialize, Serialize};

use super::NeuronCodes;
use crate::error::{Result, refuse};
use crate::number::{Real, Unary};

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
    /// Only in a quantized model.
    pub(crate) codes: Option<Box<NeuronCodes>>,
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

impl Layer {
    pub(crate) fn term_count(&self) -> usize {
        self.neurons.iter().map(|neuron| neuron.weights.len()).sum()
    }

    /// Whether each neuron reads all of so many `inputs`.
    pub(crate) fn is_dense(&self, inputs: usize) -> bool {
        self.neurons.iter().all(|neuron| neuron.weights.len() == inputs)
    }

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

impl Activation {
    pub(crate) fn function(self) -> Option<Unary> {
        match self {
            Self::None => None,
            Self::Relu => Some(Unary::Relu),
            Self::Step => Some(Unary::Step),
            Self::Tanh => Some(Unary::Tanh),
            Self::Sigmoid => Some(Unary::Sigmoid),
        }
    }
}

impl Neuron {
    /// A neuron with a weight for each value of the layer before.
    pub fn dense(weights: Vec<Real>, bias: Option<Real>) -> Self {
        Self { inputs: None, weights, bias, codes: None }
    }

    /// A neuron that reads only some values of the layer before, in ascending order.
    pub fn sparse(terms: impl IntoIterator<Item = (usize, Real)>, bias: Option<Real>) -> Self {
        let (inputs, weights) = terms.into_iter().unzip();
        Self { inputs: Some(inputs), weights, bias, codes: None }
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

    pub(super) fn check(&self, width: usize) -> Result<()> {
        let weights = self.weights.len();
        self.codes.iter().try_for_each(|codes| codes.check(self))?;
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
