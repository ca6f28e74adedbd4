//! The instruction for a layer of neurons.

use std::ops::Range;
use std::sync::Arc;

use super::ValueId;
use crate::number::{Arithmetic, Unary, Value};

/// Neurons, each of which pairs a stretch of the weights with a stretch of the sources.
///
/// Stretches may be shared. The neurons of a dense layer share their sources, and those of a
/// convolution share their weights too. Two stretches are either the same, or don't meet.
#[derive(Clone, Debug)]
pub(crate) struct Dot {
    /// Weights, biases, sources and results are values of its format.
    pub arithmetic: Arithmetic,
    /// Applied to each finished sum, and rounded to nearest.
    pub activation: Option<Unary>,
    /// Finite, and in the order in which they are taken.
    pub weights: Arc<Vec<Value>>,
    /// For each of the instruction's sources, its [`Term::closes`].
    pub closes: Vec<u8>,
    sums: Vec<Sum>,
    term_count: usize,
}

/// One neuron.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sum {
    pub first_weight: u32,
    pub first_source: u32,
    /// The number of terms. With none, the sum is 0 ⊕ bias in every order.
    pub length: u32,
    /// Zero where the neuron has none, which changes no sum. A bias that comes first is a value
    /// of the accumulator instead of the format, and may have overflowed there.
    pub bias: Value,
}

/// The terms of one neuron.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms<'a> {
    pub weights: &'a [Value],
    pub sources: &'a [ValueId],
    pub closes: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub weight: Value,
    pub source: ValueId,
    /// In a tensor core's sum, 1 for the last term of a block. In a pairwise sum, how often the
    /// top two partial sums on a stack are added after this product is pushed; at the end the bias
    /// is pushed, and the stack is added up from its top. In a running sum, 0.
    pub closes: u8,
}

impl Dot {
    /// An instruction with no neurons yet.
    pub fn new(arithmetic: Arithmetic, activation: Option<Unary>) -> Self {
        let (weights, closes, sums) = Default::default();
        Self { arithmetic, activation, weights, closes, sums, term_count: 0 }
    }

    pub fn push(&mut self, sum: Sum) {
        self.term_count += sum.length as usize;
        self.sums.push(sum);
    }

    pub fn sums(&self) -> &[Sum] {
        &self.sums
    }

    /// The number of terms in all neurons.
    pub fn term_count(&self) -> usize {
        self.term_count
    }

    /// Whether there are more terms than weights, so that a copy of each term would be too large.
    pub fn shares_weights(&self) -> bool {
        self.term_count > self.weights.len()
    }

    /// The terms of `sum`, given the instruction's `sources`.
    #[inline]
    pub fn terms<'a>(&'a self, sum: &Sum, sources: &'a [ValueId]) -> Terms<'a> {
        Terms {
            weights: &self.weights[sum.weights()],
            sources: &sources[sum.sources()],
            closes: &self.closes[sum.sources()],
        }
    }
}

impl Sum {
    #[inline]
    pub fn weights(&self) -> Range<usize> {
        self.first_weight as usize..self.first_weight as usize + self.length as usize
    }

    #[inline]
    pub fn sources(&self) -> Range<usize> {
        self.first_source as usize..self.first_source as usize + self.length as usize
    }
}

impl<'a> Terms<'a> {
    pub fn is_empty(self) -> bool {
        self.weights.is_empty()
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Term> + Clone + 'a {
        let terms = self.weights.iter().zip(self.sources).zip(self.closes);
        terms.map(|((&weight, &source), &closes)| Term { weight, source, closes })
    }

    /// The blocks of a tensor core's sum.
    pub fn blocks(self) -> impl Iterator<Item = Self> {
        self.closes.split_inclusive(|&closes| closes == 1).scan(0, move |end, closes| {
            let block = *end..*end + closes.len();
            *end = block.end;
            Some(Self {
                weights: &self.weights[block.clone()],
                sources: &self.sources[block],
                closes,
            })
        })
    }
}
