//! Exact sums of products of integers, rounded once to fp32.
//!
//! [`Summation::Exact`](crate::number::Summation::Exact) is always right, but slow. A plain fp32
//! sum is exact too while it stays below 2^24 of its last place. So it takes the whole row if it
//! can, and otherwise pieces of it, which leaves few terms for the slow way.

use super::calculator::Calculator;
use crate::number::{Arithmetic, Binary, Format, Rounding, Value};
use crate::program::ValueId;
use crate::program::builder::ProgramWriter;
use crate::program::matrix::{Matrix, MatrixRow};

/// Pieces shorter than this don't pay for the second sum.
const SHORTEST_PIECE: usize = 8;

/// What is known of the values that a row multiplies.
#[derive(Clone, Copy)]
pub(super) struct Integers {
    /// Each is a whole number of steps, and at most this many.
    pub most: f64,
    /// The length of the blocks in which they share a step, and the exponent of the least step.
    /// `None` where the step is 1.
    pub blocks: Option<(usize, i32)>,
    /// Whether each bias, an integer of 32 bits, is a term of the exact sum.
    pub sum_biases: bool,
}

/// The sum of the magnitudes of some weights, and the exponent of their common last place.
fn measure(weights: &[Value]) -> (f64, i32) {
    let others = weights.iter().filter(|weight| !weight.is_zero());
    let grain = others.clone().map(|weight| weight.odd_parts().1).min();
    // This sum is exact wherever it is small enough to matter.
    (others.map(|weight| weight.to_f64().abs()).sum(), grain.unwrap_or(0))
}

impl Integers {
    /// Whether no partial sum of these weights with such values, in one block, needs more than 24 bits.
    fn have_short_sums(self, weights: &[Value]) -> bool {
        let (total, grain) = measure(weights);
        total * self.most <= 2f64.powi(24 + grain)
    }

    /// Whether fp32 holds every partial sum of a whole row.
    fn suit_whole(self, weights: &[Value]) -> bool {
        self.blocks.is_none()
            && self.have_short_sums(weights)
            && measure(weights).0 * self.most <= f32::MAX.into()
    }

    /// For a piece: the exponent of a power of two above the sum of its weights' magnitudes, if fp32
    /// holds every partial sum once they are divided by it. No sum then exceeds the largest value.
    fn scale_of(self, weights: &[Value]) -> Option<i32> {
        let ((total, grain), least) = (measure(weights), self.blocks.map_or(0, |blocks| blocks.1));
        let scale = if total == 0.0 { 0 } else { Value::from(total).exponent() + 1 };
        let fits = scale <= 127 && grain - scale + least >= -149;
        (fits && self.have_short_sums(weights)).then_some(scale)
    }
}

impl ProgramWriter {
    /// Each row's exact sum, rounded to fp32, ⊕ its bias unless that is [a term](Integers::sum_biases).
    /// `factors` holds the weights and `operand`.
    pub(super) fn exact_sums(
        &mut self,
        matrix: Matrix,
        operand: &[ValueId],
        integers: Integers,
        factors: Format,
    ) -> Vec<ValueId> {
        let plain = Arithmetic::from(Format::FP32);
        // Adding a value of fp32 to a sum that needed no rounding is one rounding of the whole.
        let adds_biases =
            matrix.rows.iter().all(|row| Rounding::SINGLE.round(row.bias) == row.bias);
        if adds_biases && matrix.rows.iter().all(|row| integers.suit_whole(matrix.weights_of(row)))
        {
            return self.dot(matrix, operand, plain.with_operands(factors), None);
        }
        let mut length = integers.blocks.map_or(1024, |blocks| blocks.0);
        while length >= SHORTEST_PIECE {
            if let Some([pieces, totals]) = in_pieces(&matrix, length, integers) {
                let factors = Format::singles_with(factors.fraction_bits());
                let sums = self.dot(pieces, operand, plain.with_operands(factors), None);
                // One product, rounded to fp32, is an exact sum too.
                if adds_biases && totals.rows.iter().all(|row| row.weights.len() <= 1) {
                    return self.dot(totals, &sums, plain, None);
                }
                return self.slow_sums(totals, &sums, integers, Format::FP32);
            }
            length /= 2;
        }
        self.slow_sums(matrix, operand, integers, factors)
    }

    /// A bias that is a term becomes two weights, which fp32 holds, on constant ones.
    fn slow_sums(
        &mut self,
        mut matrix: Matrix,
        operand: &[ValueId],
        integers: Integers,
        factors: Format,
    ) -> Vec<ValueId> {
        let exact = Arithmetic::exact_sums();
        if !integers.sum_biases || matrix.rows.iter().all(|row| row.bias.is_zero()) {
            let biases = matrix.take_biases().map(|biases| self.numbers(biases));
            let sums = self.dot(matrix, operand, exact.with_operands(factors), None);
            let Some(biases) = biases else { return sums };
            return self.pairs(&sums, Binary::Add, &biases);
        }
        let (width, one) = (operand.len() / matrix.shape.parts(), self.constant(Value::ONE));
        let parts = operand.chunks(width).flat_map(|part| part.iter().copied().chain([one; 2]));
        let mut longer = Matrix::new(matrix.shape);
        for row in &matrix.rows {
            let places = (0..row.weights.len()).map(|k| row.place(k)).chain([width, width + 1]);
            let high = Rounding::SINGLE.round(row.bias);
            let halves = [high, (row.bias.to_f64() - high.to_f64()).into()];
            let weights = matrix.weights_of(row).iter().copied().chain(halves);
            longer.push(Some(places.collect()), weights, Value::ZERO);
        }
        self.dot(longer, &Vec::from_iter(parts), exact, None)
    }
}

/// A matrix of pieces of `length` places, and one that adds up each row's pieces, if all are exact.
fn in_pieces(matrix: &Matrix, length: usize, integers: Integers) -> Option<[Matrix<'static>; 2]> {
    let [mut pieces, mut totals] = [(); 2].map(|()| Matrix::new(matrix.shape));
    for rows in matrix.rows.chunks(matrix.rows.len() / matrix.shape.groups) {
        let cut = |(n, row): (usize, &MatrixRow)| {
            row.blocks(length).into_iter().map(move |terms| (n, terms))
        };
        let mut cuts = Vec::from_iter(rows.iter().enumerate().flat_map(cut));
        // Pieces that read the same values come side by side.
        cuts.sort_by_key(|(n, terms)| rows[*n].place(terms.start) / length);
        let mut owned = vec![(Vec::new(), Vec::new()); rows.len()];
        for (place, (n, terms)) in cuts.into_iter().enumerate() {
            let weights = &matrix.weights_of(&rows[n])[terms.clone()];
            let scale = integers.scale_of(weights)?;
            let places = terms.map(|term| rows[n].place(term)).collect();
            pieces.push(Some(places), weights.iter().map(|w| w.scaled(-scale)), Value::ZERO);
            owned[n].0.push(place);
            owned[n].1.push(Value::power_of_two(scale));
        }
        for (row, (places, scales)) in rows.iter().zip(owned) {
            totals.push(Some(places.into()), scales, row.bias);
        }
    }
    (!pieces.rows.is_empty()).then_some([pieces, totals])
}
