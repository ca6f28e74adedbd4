//! Operators that take several steps. Every step rounds to the accumulator, and the last is then
//! rounded to the format.

use super::builder::{ProgramWriter, interleave};
use super::{Operation, ValueId, Zip};
use crate::number::{Arithmetic, Binary, Format, Rounding, Unary, Value};

/// Writes the steps of one operator, which works on runs of `length` values.
pub(super) struct Steps<'a> {
    builder: &'a mut ProgramWriter,
    accumulator: Rounding,
    result: Rounding,
    length: usize,
    is_any_order: bool,
    /// Whether it looks for overflows, and a sum that wraps and comes back is none.
    checks_finished_sums: bool,
}

/// Values, with a format that holds them.
#[derive(Clone)]
struct Operand {
    values: Vec<ValueId>,
    format: Format,
}

impl<'a> Steps<'a> {
    pub fn new(builder: &'a mut ProgramWriter, arithmetic: &Arithmetic, length: usize) -> Self {
        Self {
            builder,
            accumulator: arithmetic.accumulator(),
            result: arithmetic.result(),
            length,
            is_any_order: arithmetic.is_any_order(),
            checks_finished_sums: arithmetic.traps() && arithmetic.step_by_step().wraps_once(),
        }
    }

    /// Σ x.
    pub fn sum(mut self, x: &[ValueId]) -> Vec<ValueId> {
        let sum = self.add_up_given(x);
        self.finish(sum)
    }

    /// (Σ x) ⊘ n.
    pub fn mean(mut self, x: &[ValueId]) -> Vec<ValueId> {
        let sum = self.add_up_given(x);
        let mean = self.divide_by_count(&sum);
        self.finish(mean)
    }

    /// Σ a ⊗ b.
    pub fn products(mut self, a: &[ValueId], b: &[ValueId]) -> Vec<ValueId> {
        let sum = self.summing(2, |steps| {
            let products = steps.step(&steps.given(a), Binary::Mul, &steps.given(b));
            steps.add_up(products)
        });
        self.finish(sum)
    }

    /// With d = x ⊖ max x and e = exp d: e ⊘ Σ e, or else d ⊖ log Σ e.
    pub fn softmax(mut self, x: &[ValueId], log: bool) -> Vec<ValueId> {
        let (rounding, length) = (self.result, self.length);
        let max = Zip {
            operator: Binary::Max,
            rounding,
            operands: rounding.format,
            length,
            is_loose: false,
        };
        let largest = self.builder.zip(max, x.to_vec());
        let shifted = self.step(&self.given(x), Binary::Sub, &self.spread(self.given(&largest)));
        let powers = self.function(Unary::Exp, &shifted);
        let total = self.add_up(powers.clone());
        let last = if log {
            let logarithm = self.function(Unary::Log, &total);
            self.step(&shifted, Binary::Sub, &self.spread(logarithm))
        } else {
            self.step(&powers, Binary::Div, &self.spread(total))
        };
        self.finish(last)
    }

    /// With d = x ⊖ mean x: (d ⊘ √(mean(d ⊗ d) ⊕ epsilon)) ⊗ scale ⊕ bias. All that comes before
    /// the scale runs in `inner`, if that is given.
    pub fn layer_norm(
        mut self,
        operands: &[&[ValueId]],
        epsilon: Value,
        inner: Option<Arithmetic>,
    ) -> Vec<ValueId> {
        let mut last = match inner {
            None => self.standardized(operands[0], epsilon),
            Some(inner) => {
                let x = self.builder.rounded(operands[0], self.result, inner.result());
                let inside =
                    Steps::new(self.builder, &inner, self.length).standardized(&x, epsilon);
                let values = self.builder.rounded(&inside.values, inner.result(), self.result);
                self.given(&values)
            }
        };
        for (operator, operand) in [Binary::Mul, Binary::Add].into_iter().zip(&operands[1..]) {
            last = self.step(&last, operator, &self.given(operand));
        }
        self.finish(last)
    }

    fn standardized(&mut self, x: &[ValueId], epsilon: Value) -> Operand {
        let sum = self.add_up_given(x);
        let mean = self.divide_by_count(&sum);
        let centred = self.step(&self.given(x), Binary::Sub, &self.spread(mean));

        let squares = self.step(&centred, Binary::Mul, &centred);
        let sum = self.add_up(squares);
        let variance = self.divide_by_count(&sum);
        let epsilon = self.accumulator.to_nearest().round(epsilon);
        let epsilon = self.repeated(epsilon, self.accumulator.format, &variance);
        let padded = self.step(&variance, Binary::Add, &epsilon);
        let deviation = self.function(Unary::Sqrt, &padded);
        self.step(&centred, Binary::Div, &self.spread(deviation))
    }

    /// Values that the operator reads.
    fn given(&self, values: &[ValueId]) -> Operand {
        Operand { values: values.to_vec(), format: self.result.format }
    }

    /// Values that a step gave.
    fn held(&self, values: Vec<ValueId>) -> Operand {
        Operand { values, format: self.accumulator.format }
    }

    /// Repeats the value of each run for all of its members.
    fn spread(&self, operand: Operand) -> Operand {
        let copies = |value| std::iter::repeat_n(value, self.length);
        Operand { values: operand.values.into_iter().flat_map(copies).collect(), ..operand }
    }

    /// A constant of `format`, once for each value of `partner`.
    fn repeated(&mut self, value: Value, format: Format, partner: &Operand) -> Operand {
        Operand { values: vec![self.builder.constant(value); partner.values.len()], format }
    }

    fn zip(&mut self, operator: Binary, length: usize, sources: Operand) -> Operand {
        let rounding = self.accumulator;
        let is_loose = self.is_any_order && matches!(operator, Binary::Add | Binary::Mul);
        let zip = Zip {
            operator,
            rounding,
            operands: rounding.format.hull(sources.format),
            length,
            is_loose,
        };
        let results = self.builder.zip(zip, sources.values);
        self.held(results)
    }

    fn step(&mut self, a: &Operand, operator: Binary, b: &Operand) -> Operand {
        let values = interleave(&[&a.values, &b.values]);
        self.zip(operator, 2, Operand { values, format: a.format.hull(b.format) })
    }

    fn function(&mut self, function: Unary, x: &Operand) -> Operand {
        let map = Operation::Map { function, rounding: self.accumulator.to_nearest() };
        let results = self.builder.push(map, x.values.clone());
        self.held(results)
    }

    /// The sum of each run of values of the accumulator.
    fn add_up(&mut self, terms: Operand) -> Operand {
        self.zip(Binary::Add, self.length, terms)
    }

    /// The sum of each run of the operator's own operand.
    fn add_up_given(&mut self, x: &[ValueId]) -> Operand {
        self.summing(1, |steps| {
            if steps.accumulator.keeps(&steps.result) {
                return steps.add_up(steps.held(x.to_vec()));
            }
            // An accumulator holds only its own values, so the first term is added to zero.
            let zero = steps.builder.constant(Value::ZERO);
            let runs = x.chunks(steps.length).flat_map(|run| [&[zero], run].concat());
            steps.zip(Binary::Add, steps.length + 1, steps.given(&Vec::from_iter(runs)))
        })
    }

    /// The `sums` of terms that have so many `factors`. Where only finished sums may count as
    /// overflows, they are formed in an accumulator that no partial sum passes.
    fn summing(&mut self, factors: i32, sums: impl FnOnce(&mut Self) -> Operand) -> Operand {
        if !self.checks_finished_sums {
            return sums(self);
        }
        let (own, bits) = (self.accumulator, |format: Format| format.lowest().exponent() + 1);
        let needed = factors * bits(self.result.format) + self.length.ilog2() as i32 + 1;
        let wide = own.format.widened((needed - bits(own.format)).max(0) as u32);
        self.accumulator.format = wide;
        let sums = sums(self).values;
        let wide = std::mem::replace(&mut self.accumulator, own);
        let sums = self.builder.rounded(&sums, wide, own);
        self.held(sums)
    }

    /// The count is exact, even where the accumulator doesn't hold it.
    fn divide_by_count(&mut self, sum: &Operand) -> Operand {
        let count = Value::from(self.length as f64);
        let holds = |format: &Format| format.round(&(self.length as i64).into()) == count;
        let format = [self.accumulator.format, Format::FP32].into_iter().find(holds);
        let count = self.repeated(count, format.unwrap_or(Format::FP64), sum);
        self.step(sum, Binary::Div, &count)
    }

    fn finish(self, last: Operand) -> Vec<ValueId> {
        self.builder.rounded(&last.values, self.accumulator, self.result)
    }
}
