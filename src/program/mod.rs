//! A network with its parameters rounded and its terms in running order.

use std::ops::Range;

use crate::error::Result;
use crate::model::{Activation, Network, Neuron};
use crate::number::{Arithmetic, Order, Summation, Value};

/// What an engine runs: a whole network, or one shortened for a tile.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub arithmetic: Arithmetic,
    pub inputs: usize,
    /// Never empty. The nodes of the last are the outputs; any other may have none.
    pub stages: Vec<Stage>,
}

/// A layer.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub activation: Activation,
    pub nodes: Vec<Node>,
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// A result that is known, activation included. It may be infinite or NaN, and it does not
    /// make a point count as non-finite.
    Constant(Value),
    /// A neuron without a bias has a bias of zero, which changes no sum. With no terms, the sum
    /// is 0 ⊕ bias in every order.
    Sum { terms: Range<u32>, bias: Value },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    /// Finite.
    pub weight: Value,
    /// A node of the stage before, or an input.
    pub input: u32,
    /// Under [`Summation::Blocks`], 1 for the last term of a block. Under [`Summation::Pairwise`],
    /// how often the top two partial sums on a stack are added after this product is pushed; at
    /// the end the bias is pushed, and the stack is added up from its top. Otherwise 0.
    pub closes: u32,
}

/// What rounding the parameters lost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Losses {
    pub saturated_parameters: u64,
    pub vanished_weights: u64,
}

impl Losses {
    pub fn notice(&self, arithmetic: &Arithmetic) -> Option<String> {
        let count = self.saturated_parameters;
        (count > 0)
            .then(|| format!("parameters too large for {arithmetic} were saturated: {count}"))
    }
}

impl Program {
    pub fn lower(network: &Network, arithmetic: Arithmetic) -> Result<(Self, Losses)> {
        let mut losses = Losses::default();
        let mut stages = Vec::new();
        for (l, layer) in network.layers().iter().enumerate() {
            let mut stage = Stage::new(layer.activation());
            for (n, neuron) in layer.neurons().iter().enumerate() {
                let lowered = stage.lower(neuron, &arithmetic, &mut losses);
                lowered.map_err(|e| e.at(format_args!("layer {l}, neuron {n}")))?;
            }
            stages.push(stage);
        }
        Ok((Self { arithmetic, inputs: network.inputs(), stages }, losses))
    }

    pub fn outputs(&self) -> usize {
        self.stages.last().map_or(0, |stage| stage.nodes.len())
    }

    /// The work of one point, in terms and nodes.
    pub fn cost(&self) -> u64 {
        self.stages.iter().map(Stage::cost).sum()
    }
}

impl Stage {
    pub fn new(activation: Activation) -> Self {
        Self { activation, nodes: Vec::new(), terms: Vec::new() }
    }

    pub fn cost(&self) -> u64 {
        (self.terms.len() + self.nodes.len()) as u64
    }

    pub fn terms_of(&self, terms: &Range<u32>) -> &[Term] {
        &self.terms[terms.start as usize..terms.end as usize]
    }

    fn lower(
        &mut self,
        neuron: &Neuron,
        arithmetic: &Arithmetic,
        losses: &mut Losses,
    ) -> Result<()> {
        let start = self.terms.len();
        for (k, (input, weight)) in neuron.terms().enumerate() {
            let loaded =
                arithmetic.load_weight(weight).map_err(|e| e.at(format_args!("weight {k}")))?;
            losses.saturated_parameters += u64::from(loaded.saturated);
            losses.vanished_weights +=
                u64::from(loaded.value.is_zero() && weight.as_value() != Some(Value::ZERO));
            self.terms.push(Term { weight: loaded.value, input: input as u32, closes: 0 });
        }
        arrange(&mut self.terms[start..], arithmetic);
        let bias = neuron
            .bias()
            .map(|bias| arithmetic.load(bias))
            .transpose()
            .map_err(|e| e.at("bias"))?;
        losses.saturated_parameters += u64::from(bias.is_some_and(|bias| bias.saturated));
        let terms = start as u32..self.terms.len() as u32;
        self.nodes.push(Node::Sum { terms, bias: bias.map_or(Value::ZERO, |bias| bias.value) });
        Ok(())
    }
}

fn arrange(terms: &mut [Term], arithmetic: &Arithmetic) {
    match arithmetic.summation() {
        Summation::Chain { .. } if arithmetic.order() == Order::Reverse => terms.reverse(),
        Summation::Chain { .. } => {}
        Summation::Pairwise => {
            for (place, term) in terms.iter_mut().enumerate() {
                term.closes = place.trailing_ones();
            }
        }
        Summation::Blocks(block) => {
            for members in
                terms.chunk_by_mut(|a, b| a.input / block.length == b.input / block.length)
            {
                members[members.len() - 1].closes = 1;
            }
        }
    }
}
