//! Neurons as sums of integers.

use std::collections::HashMap;

use super::{Integer, Known, LARGEST, Translator, keeps};
use crate::c::step::{Source, Step, Terms};
use crate::c::tables::Type;
use crate::number::{Rounding, Summation, Value};
use crate::program::{Dot, Instruction, Sum};

/// A neuron whose sources are all integers.
struct Row {
    terms: Vec<(f64, Integer)>,
    bias: f64,
}

impl<'a> Translator<'a> {
    /// Neurons whose results are their exact sums, rounded once to fp32.
    pub(super) fn neurons(
        &mut self,
        instruction: &'a Instruction,
        dot: &'a Dot,
    ) -> Option<Vec<Known<'a>>> {
        let is_plain =
            [dot.arithmetic.accumulator(), dot.arithmetic.result()] == [Rounding::SINGLE; 2];
        (is_plain && dot.activation.is_none()).then_some(())?;
        let (mut terms, mut biases, mut ranges) =
            (Terms::runs(String::new(), Vec::new(), 1), Vec::new(), Vec::new());
        let (mut lists, mut rows) = (HashMap::new(), HashMap::new());
        for sum in dot.sums() {
            let row = self.row(instruction, dot, sum)?;
            let size = row.size() + row.bias.abs();
            let is_whole = |number: f64| number.fract() == 0.0;
            if !(size < LARGEST
                && is_whole(row.bias)
                && row.terms.iter().all(|term| is_whole(term.0)))
            {
                // A piece is not rounded at all.
                let is_piece = |sum: &Sum| {
                    sum.bias.is_zero()
                        && self.row(instruction, dot, sum).is_some_and(|row| row.is_exact())
                };
                let piece =
                    |sum: &Sum| is_piece(sum).then_some(Known::Piece(instruction, dot, *sum));
                return dot.sums().iter().map(piece).collect();
            }
            let (weights, list): (Vec<_>, Vec<_>) =
                row.terms.iter().map(|(w, x)| (Value::from(*w), x.source)).unzip();
            let first =
                *lists.entry(list).or_insert_with_key(|list| appended(&mut terms.sources, list));
            terms.rows.push(first..first + weights.len());
            let first =
                *rows.entry(weights).or_insert_with_key(|row| appended(&mut terms.weights, row));
            terms.first_weights.push(first as i64);
            biases.push(Source::Constant(row.bias.into()));
            ranges.push([-size as i64, size as i64]);
        }
        let largest = ranges.iter().map(|range| range[1]).max()?;
        let kind = Type::of_integers([largest]).max(Type::Int32).name();
        terms.code = format!(
            "{kind} sum = $0;\nfor (int32_t k = 0; k < $n; k++)\n    sum += ({kind})$w * $x;"
        );
        let step = Step::each(None, Type::Int64, "sum".to_owned(), vec![biases]);
        let sums = self.push_rounded(Step { terms: Some(terms), ..step }, ranges);
        Some(sums.into_iter().map(Known::Exactly).collect())
    }

    /// A neuron with its pieces multiplied out, if its result is their sum rounded once.
    fn row(&self, instruction: &Instruction, dot: &Dot, sum: &Sum) -> Option<Row> {
        let mut row = Row { terms: Vec::new(), bias: sum.bias.to_f64() };
        let is_exact = dot.arithmetic.summation() == Summation::Exact;
        for term in dot.terms(sum, &instruction.sources).iter() {
            let weight = term.weight.to_f64();
            match &self.known[term.source as usize] {
                // An exact sum takes its bias as weights of constant ones.
                Known::Exactly(Integer { range: [1, 1], .. }) if is_exact => row.bias += weight,
                Known::Exactly(x) => row.terms.push((weight, *x)),
                Known::Piece(instruction, dot, sum) => {
                    let piece = self.row(instruction, dot, sum)?;
                    (piece.bias == 0.0).then_some(())?;
                    row.terms.extend(piece.terms.into_iter().map(|(own, x)| (own * weight, x)));
                }
                _ => return None,
            }
        }
        let rounds_once = match dot.arithmetic.summation() {
            // Adding weights to a bias that is no integer might have rounded it.
            Summation::Exact => sum.bias.is_zero() || row.bias == sum.bias.to_f64(),
            Summation::Chain { bias_first: false, .. } => row.is_exact(),
            _ => false,
        };
        rounds_once.then_some(row)
    }
}

impl Row {
    /// A bound on every partial sum without the bias. It is exact wherever it is small enough to matter.
    fn size(&self) -> f64 {
        self.terms.iter().map(|(weight, x)| weight.abs() * x.size()).sum()
    }

    /// Whether fp32 holds every such sum.
    fn is_exact(&self) -> bool {
        let weights = self.terms.iter().map(|term| Value::from(term.0)).filter(|w| !w.is_zero());
        keeps(&Rounding::SINGLE, self.size(), weights.map(|w| w.odd_parts().1).min().unwrap_or(0))
    }
}

/// Appends `more`, and returns where it starts.
fn appended<T: Copy>(all: &mut Vec<T>, more: &[T]) -> usize {
    all.extend_from_slice(more);
    all.len() - more.len()
}
