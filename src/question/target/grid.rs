//! Enclosing a target at every point of a product of axes.
//!
//! Each step is computed only over the axes that it depends on: in `sin(3*x)*y`, there is one sine
//! for each x, and only the product is taken at every point.

use std::borrow::Cow;

use super::Target;
use super::tape::Node;
use crate::number::enclosure::{Function, Interval, Operator};
use crate::number::{larger, smaller};

/// A step's enclosures over the product of some axes, with the last changing fastest.
#[derive(Default)]
struct Table {
    /// A bit for each axis of more than one point, the first axis lowest.
    axes: u64,
    values: Vec<Interval>,
}

impl Target {
    /// Replaces `out` with an enclosure for each point of the product of `axes`, in grid order.
    /// These can be a little wider than those of [`Self::enclose`].
    pub(crate) fn enclose_grid(&self, axes: &[Vec<Interval>], out: &mut Vec<Interval>) {
        self.enclose_product(axes, true, out);
    }

    /// The same, with the very enclosures of [`Self::enclose`], whatever other points there are.
    pub(crate) fn enclose_each(&self, axes: &[Vec<Interval>]) -> Vec<Interval> {
        let mut out = Vec::new();
        self.enclose_product(axes, false, &mut out);
        out
    }

    fn enclose_product(&self, axes: &[Vec<Interval>], may_widen: bool, out: &mut Vec<Interval>) {
        out.clear();
        if axes.iter().any(Vec::is_empty) {
            return;
        }
        let long: Vec<usize> = (0..axes.len()).filter(|&axis| axes[axis].len() > 1).collect();
        let lengths: Vec<usize> = long.iter().map(|&axis| axes[axis].len()).collect();
        let mut tables: Vec<Table> = Vec::with_capacity(self.tape.steps.len());
        for (slot, step) in self.tape.steps.iter().enumerate() {
            tables.push(match (step.fixed, step.node) {
                (None, Node::Input(input)) => Table {
                    axes: long.binary_search(&input).map_or(0, |place| 1 << place),
                    values: axes[input].clone(),
                },
                (None, Node::Unary(function, a)) if may_widen => tables[a].apply(function),
                (None, Node::Unary(function, a)) => tables[a].map(|a| a.apply(function)),
                (None, Node::Binary(operator, a, b)) if may_widen => {
                    tables[a].combine(operator, &tables[b], &lengths)
                }
                (None, Node::Binary(operator, a, b)) => {
                    tables[a].zip(&tables[b], &lengths, |a, b| a.combine(operator, b))
                }
                (fixed, _) => Table { axes: 0, values: vec![fixed.unwrap_or(Interval::UNKNOWN)] },
            });
            self.tape.last_read_by(slot).for_each(|operand| tables[operand] = Table::default());
        }
        let (result, all) = (tables.pop().unwrap_or_default(), (1 << lengths.len()) - 1);
        if result.axes == all {
            *out = result.values;
        } else {
            spread(&result.values, result.axes, all, &lengths, out);
        }
    }
}

impl Table {
    fn map(&self, f: impl Fn(Interval) -> Interval) -> Self {
        Self { axes: self.axes, values: self.values.iter().map(|&a| f(a)).collect() }
    }

    fn apply(&self, function: Function) -> Self {
        let quick = || self.axes.count_ones() > 1 && self.is_moderate();
        match function {
            Function::Neg => self.map(|a| -a),
            Function::Abs if quick() => self.map(quick_abs),
            Function::Sqrt if quick() => self.map(quick_sqrt),
            _ => self.map(|a| a.apply(function)),
        }
    }

    fn combine(&self, operator: Operator, other: &Self, lengths: &[usize]) -> Self {
        let mixed = (self.axes | other.axes).count_ones() > 1;
        let quick = mixed && self.is_moderate() && other.is_moderate();
        match operator {
            Operator::Add if quick => self.zip(other, lengths, quick_sum),
            Operator::Sub if quick => self.zip(other, lengths, |a, b| quick_sum(a, -b)),
            Operator::Mul if quick => self.zip(other, lengths, quick_product),
            // Each divisor serves many points, so its reciprocal is worth taking.
            Operator::Div if quick && self.axes & !other.axes != 0 => {
                self.combine(Operator::Mul, &other.map(|b| Interval::point(1.0) / b), lengths)
            }
            Operator::Pow if quick && other.values == [Interval::point(2.0)] => {
                self.map(quick_square)
            }
            _ => self.zip(other, lengths, |a, b| a.combine(operator, b)),
        }
    }

    /// Whether nothing is unknown, and no sum or product of two such tables can overflow.
    fn is_moderate(&self) -> bool {
        self.values.iter().fold(true, |all, a| all & (a.lo > -1e150) & (a.hi < 1e150))
    }

    fn zip(
        &self,
        other: &Self,
        lengths: &[usize],
        f: impl Fn(Interval, Interval) -> Interval,
    ) -> Self {
        let axes = self.axes | other.axes;
        let (a, b) = (self.over(axes, lengths), other.over(axes, lengths));
        Self { axes, values: a.iter().zip(&*b).map(|(&a, &b)| f(a, b)).collect() }
    }

    fn over(&self, axes: u64, lengths: &[usize]) -> Cow<'_, [Interval]> {
        if axes == self.axes {
            return Cow::Borrowed(&self.values);
        }
        let mut values = Vec::with_capacity(points(axes, lengths));
        spread(&self.values, self.axes, axes, lengths, &mut values);
        Cow::Owned(values)
    }
}

fn points(axes: u64, lengths: &[usize]) -> usize {
    lengths.iter().enumerate().filter(|(axis, _)| axes >> axis & 1 == 1).map(|(_, n)| n).product()
}

/// Appends `values`, which run over the axes `from`, repeated so as to run over the axes `to`.
fn spread(values: &[Interval], from: u64, to: u64, lengths: &[usize], out: &mut Vec<Interval>) {
    let inner = |values, out: &mut _| spread(values, from >> 1, to >> 1, &lengths[1..], out);
    if from == to {
        out.extend_from_slice(values);
    } else if from == 0 {
        out.resize(out.len() + points(to, lengths), values[0]);
    } else if from & 1 == 1 {
        values.chunks(values.len() / lengths[0]).for_each(|part| inner(part, out));
    } else {
        let start = out.len();
        inner(values, out);
        let (end, copies) = (out.len(), if to & 1 == 1 { lengths[0] } else { 1 });
        (1..copies).for_each(|_| out.extend_from_within(start..end));
    }
}

/// Moves rounded ends out by at least a unit in the last place, or by `floor` if that is more.
#[inline(always)]
fn widen(lo: f64, hi: f64, floor: f64) -> Interval {
    let margin = |end: f64| larger(end.abs() * f64::EPSILON, floor);
    Interval { lo: lo - margin(lo), hi: hi + margin(hi) }
}

/// A subnormal sum is exact, so its ends need no least step outward.
#[inline(always)]
fn quick_sum(a: Interval, b: Interval) -> Interval {
    widen(a.lo + b.lo, a.hi + b.hi, 0.0)
}

#[inline(always)]
fn quick_product(a: Interval, b: Interval) -> Interval {
    let [p, q, r, s] = [a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi];
    let (lo, hi) = (smaller(smaller(p, q), smaller(r, s)), larger(larger(p, q), larger(r, s)));
    widen(lo, hi, f64::MIN_POSITIVE)
}

#[inline(always)]
fn quick_abs(a: Interval) -> Interval {
    Interval { lo: larger(larger(a.lo, -a.hi), 0.0), hi: larger(a.hi, -a.lo) }
}

/// No square root is subnormal, so its ends need no least step outward.
#[inline(always)]
fn quick_sqrt(a: Interval) -> Interval {
    if a.lo < 0.0 { Interval::UNKNOWN } else { widen(a.lo.sqrt(), a.hi.sqrt(), 0.0) }
}

#[inline(always)]
fn quick_square(a: Interval) -> Interval {
    let Interval { lo, hi } = quick_abs(a);
    let square = widen(lo * lo, hi * hi, f64::MIN_POSITIVE);
    Interval { lo: larger(square.lo, 0.0), ..square }
}
