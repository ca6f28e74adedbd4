//! A layer's parameters as values, and the instruction that multiplies them with an operand.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::builder::ProgramWriter;
use super::{Dot, Losses, Operation, Sum, ValueId};
use crate::error::Result;
use crate::model::{Layer, Neuron};
use crate::number::{Arithmetic, Order, Summation, Unary, Value};
use crate::watch::Pace;

/// Rows of finite weights, which run on an operand as in [`crate::model::Operator::Layer`].
pub(super) struct Matrix<'a> {
    pub weights: Vec<Value>,
    pub rows: Vec<MatrixRow<'a>>,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub vectors: usize,
    pub groups: usize,
}

#[derive(Clone)]
pub(super) struct MatrixRow<'a> {
    /// The places that it reads in its part of the operand, in ascending order. `None` reads all.
    pub places: Option<Cow<'a, [usize]>>,
    pub weights: Range<usize>,
    pub bias: Value,
}

impl Shape {
    /// The number of parts that the operand is cut into.
    pub fn parts(self) -> usize {
        self.vectors * self.groups
    }
}

impl MatrixRow<'_> {
    pub fn place(&self, term: usize) -> usize {
        self.places.as_ref().map_or(term, |places| places[term])
    }

    /// Its terms at these `places`.
    pub fn terms_within(&self, places: Range<usize>) -> Range<usize> {
        let before = |place: usize| match &self.places {
            Some(own) => own.partition_point(|&own| own < place),
            None => place.min(self.weights.len()),
        };
        before(places.start)..before(places.end)
    }

    /// Its terms, cut wherever their places pass a multiple of `length`.
    pub fn blocks(&self, length: usize) -> Vec<Range<usize>> {
        let count = self.weights.len();
        let starts_block =
            |&k: &usize| k == 0 || self.place(k) / length != self.place(k - 1) / length;
        let starts = Vec::from_iter((0..count).filter(starts_block).chain([count]));
        starts.windows(2).map(|ends| ends[0]..ends[1]).collect()
    }
}

impl<'a> Matrix<'a> {
    pub fn new(shape: Shape) -> Self {
        Self { weights: Vec::new(), rows: Vec::new(), shape }
    }

    /// The parameters of `layer`, which has the number `index`, as `arithmetic` loads them.
    pub fn load(
        (index, layer): (usize, &'a Layer),
        shape: Shape,
        arithmetic: &Arithmetic,
        losses: &mut Losses,
        pace: &mut Pace,
    ) -> Result<Self> {
        let mut matrix = Self::new(shape);
        matrix.weights.reserve_exact(layer.term_count());
        for (n, neuron) in layer.neurons.iter().enumerate() {
            pace.spend(neuron.weights.len())?;
            let loaded = matrix.load_neuron(neuron, arithmetic, losses);
            loaded.map_err(|e| e.at(format_args!("layer {index}, neuron {n}")))?;
        }
        Ok(matrix)
    }

    pub fn push(
        &mut self,
        places: Option<Cow<'a, [usize]>>,
        weights: impl IntoIterator<Item = Value>,
        bias: Value,
    ) {
        let first = self.weights.len();
        self.weights.extend(weights);
        self.rows.push(MatrixRow { places, weights: first..self.weights.len(), bias });
    }

    pub fn weights_of(&self, row: &MatrixRow) -> &[Value] {
        &self.weights[row.weights.clone()]
    }

    /// For each result in turn, the part of the operand that it reads, and its row.
    pub fn results(&self) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        let (groups, rows) = (self.shape.groups, self.rows.len() / self.shape.groups);
        let of_part = move |part| (0..rows).map(move |row| (part, part % groups * rows + row));
        (0..self.shape.parts()).flat_map(of_part)
    }

    /// Leaves the rows without biases, and returns the bias of each result. `None` if all are zero.
    pub fn take_biases(&mut self) -> Option<Vec<Value>> {
        let biases: Vec<_> = self.results().map(|(_, row)| self.rows[row].bias).collect();
        self.rows.iter_mut().for_each(|row| row.bias = Value::ZERO);
        biases.iter().any(|bias| !bias.is_zero()).then_some(biases)
    }

    fn load_neuron(
        &mut self,
        neuron: &'a Neuron,
        arithmetic: &Arithmetic,
        losses: &mut Losses,
    ) -> Result<()> {
        let first = self.weights.len();
        for (k, weight) in neuron.weights.iter().enumerate() {
            let loaded =
                arithmetic.load_weight(weight).map_err(|e| e.at(format_args!("weight {k}")))?;
            losses.saturated_parameters += u64::from(loaded.overflowed);
            losses.vanished_weights +=
                u64::from(loaded.value.is_zero() && weight.as_value() != Some(Value::ZERO));
            self.weights.push(loaded.value);
        }
        let loaded = neuron.bias().map(|bias| arithmetic.load(bias)).transpose();
        let loaded = loaded.map_err(|e| e.at("bias"))?;
        losses.saturated_parameters += u64::from(loaded.is_some_and(|bias| bias.overflowed));
        self.rows.push(MatrixRow {
            places: neuron.inputs.as_deref().map(Cow::Borrowed),
            weights: first..self.weights.len(),
            bias: loaded.map_or(Value::ZERO, |bias| bias.value),
        });
        Ok(())
    }
}

impl ProgramWriter {
    /// Adds the neurons of `matrix`, and returns their results.
    pub fn dot(
        &mut self,
        mut matrix: Matrix,
        operand: &[ValueId],
        arithmetic: Arithmetic,
        activation: Option<Unary>,
    ) -> Vec<ValueId> {
        let (is_reversed, summation) =
            (arithmetic.order() == Order::Reverse, arithmetic.summation());
        let first_bias = arithmetic.rounding_of_first_bias();
        for row in &mut matrix.rows {
            if is_reversed {
                matrix.weights[row.weights.clone()].reverse();
            }
            row.bias = first_bias.map_or(row.bias, |accumulator| accumulator.round(row.bias));
        }

        let (mut dot, mut sources) = (Dot::new(arithmetic, activation), Vec::new());
        let width = operand.len() / matrix.shape.parts();
        let all = Vec::from_iter(0..width);
        // The lists of sources that may serve again: that of a whole part, and the newest other.
        let mut lists = [None; 2];
        for (part, row) in matrix.results() {
            let row = &matrix.rows[row];
            let some = row.places.as_deref().filter(|places| places.len() < width);
            let list = &mut lists[usize::from(some.is_some())];
            let first_source = match *list {
                Some((listed, first)) if listed == (part, some) => first,
                _ => {
                    let (first, places) = (sources.len(), some.unwrap_or(&all));
                    sources.extend(places.iter().map(|&place| operand[part * width + place]));
                    if is_reversed {
                        sources[first..].reverse();
                    }
                    dot.closes.extend((0..places.len()).map(|k| closes_of(places, k, summation)));
                    list.insert(((part, some), first as u32)).1
                }
            };
            let (first_weight, length) = (row.weights.start as u32, row.weights.len() as u32);
            dot.push(Sum { first_weight, first_source, length, bias: row.bias });
        }
        dot.weights = Arc::new(matrix.weights);
        self.push(Operation::Dot(dot), sources)
    }
}

/// [`Term::closes`](super::Term::closes) for term `k` of a neuron that reads these `places`.
pub(crate) fn closes_of(places: &[usize], k: usize, summation: Summation) -> u8 {
    match summation {
        Summation::Chain { .. } | Summation::Exact => 0,
        Summation::Pairwise => k.trailing_ones() as u8,
        Summation::Blocks(block) => {
            let block_of = |place: &usize| place / block.length as usize;
            u8::from(places.get(k + 1).map(block_of) != Some(block_of(&places[k])))
        }
    }
}
