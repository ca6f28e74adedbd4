//! Adding up the errors of a tile, for the mean and the RMS error of a box.
//!
//! A point's terms are its weight times its error, and that times the error again, each rounded as
//! [`Weights::rounding`] says. They depend on the point alone and are added exactly, so neither the
//! engine nor the way in which the grid is cut shows in the sums.

mod sums;

pub(crate) use sums::ErrorSums;

use self::sums::Adder;
use super::target::MEAN_TOLERANCE;
use super::{BaselineJudge, Effort, TargetJudge, View};
use crate::engine::Values;
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::number::{Value, larger};
use crate::question::grid::{Tile, Weights};

/// The most points of a tile that is added up at once. That takes well under a second.
pub(crate) const MOST_POINTS: u128 = Adder::MOST_TERMS / 4;
/// What is worked out for this many points fits a core's cache.
const BLOCK_POINTS: u128 = 1 << 13;
/// A product of `f64` that comes to at least this has not been rounded as a subnormal.
const SURELY_NORMAL: f64 = 2.0 * f64::MIN_POSITIVE;

/// What errors are measured against.
#[derive(Clone, Copy)]
pub(crate) enum Truth<'a> {
    Target(&'a TargetJudge),
    /// Its outputs are laid out as the network's are.
    Baseline(&'a BaselineJudge, &'a Values),
}

impl Truth<'_> {
    /// The sums of a tile whose measured outputs are finite. `None` if the effort ran out first.
    pub fn sum_errors(
        self,
        view: &View,
        weights: &Weights,
        effort: &mut Effort,
    ) -> Result<Option<ErrorSums>> {
        let grid = view.grid;
        assert!(grid.len(view.tile) <= MOST_POINTS, "a larger tile is cut before it is run");
        let (mut errors, mut squares) = (Adder::new(), Adder::new());
        let mut blocks = vec![view.tile.clone()];
        while let Some(block) = blocks.pop() {
            let longest = grid.longest_axis(&block, |_| true);
            if let Some(k) = longest.filter(|_| grid.len(&block) > BLOCK_POINTS) {
                blocks.extend(grid.halve(&block, k).expect("the side has several values"));
                continue;
            }
            let (offsets, shares) = (view.offsets(&block), weights.shares_in(grid, &block));
            let quick = products(&shares).into_iter().zip(self.in_doubles(view, &block, &offsets));
            for (index, (weight, error)) in quick.enumerate() {
                // No share is above 1, so a normal weight is a product of normal numbers. With no
                // underflow and no overflow, `f64` gives the very terms that are worked out below.
                let (term, square) = (weight * error, weight * error * error);
                let is_normal = (weight >= SURELY_NORMAL)
                    & (term >= SURELY_NORMAL)
                    & (SURELY_NORMAL..=f64::MAX).contains(&square);
                if is_normal | (error == 0.0) {
                    errors.add_double(term);
                    squares.add_double(square);
                    continue;
                }
                if effort.is_spent() && !view.tile.is_point() {
                    return Ok(None);
                }
                let error = match error.is_finite() {
                    true => error.into(),
                    false => self.in_full(view, (&block, index), offsets[index], effort)?,
                };
                let term = Weights::rounding().mul(product_at(&shares, index), error);
                errors.add(term);
                squares.add(Weights::rounding().mul(term, error));
            }
        }
        Ok(Some(ErrorSums { errors: errors.finish(), squares: squares.finish() }))
    }

    /// The error at each point of `block`. It is not finite where `f64` can't give it.
    fn in_doubles(self, view: &View, block: &Tile, offsets: &[usize]) -> Vec<f64> {
        match (self, view.values) {
            (Self::Target(judge), values) => {
                let sides = view.grid.axes.iter().zip(&block.sides);
                let axes = Vec::from_iter(sides.map(|(axis, &side)| {
                    axis.values(side).map(|value| Interval::between(value, value)).collect()
                }));
                let targets = judge.target.enclose_each(&axes);
                let error = |(offset, t)| distance(enclosed(values, offset + judge.output), t);
                offsets.iter().zip(targets).map(error).collect()
            }
            (Self::Baseline(judge, Values::Narrow(theirs)), Values::Narrow(ours)) => {
                let at = |place: usize| (f64::from(ours[place]) - f64::from(theirs[place])).abs();
                let mut errors = vec![0.0; offsets.len()];
                for k in judge.outputs.clone() {
                    for (error, offset) in errors.iter_mut().zip(offsets) {
                        *error = larger(*error, at(offset + k));
                    }
                }
                errors
            }
            (Self::Baseline(judge, theirs), ours) => {
                let at = |place: usize| match [ours, theirs].map(|own| enclosed(own, place)) {
                    [a, b] if a.lo == a.hi && b.lo == b.hi => (a.lo - b.lo).abs(),
                    _ => f64::INFINITY,
                };
                let error =
                    |offset| judge.outputs.clone().map(|k| at(offset + k)).fold(0.0, larger);
                offsets.iter().map(error).collect()
            }
        }
    }

    /// The error at the point of `block` with this index, whose outputs start at `offset`.
    fn in_full(
        self,
        view: &View,
        (block, index): (&Tile, usize),
        offset: usize,
        effort: &mut Effort,
    ) -> Result<Value> {
        let output = |k: usize| view.values.get(offset + k);
        match self {
            Self::Target(judge) => {
                let point = Tile::of_point(block.part, &view.grid.place(block, index as u128).at);
                judge.error_for_mean(view.grid, &point, output(judge.output), effort)
            }
            Self::Baseline(judge, theirs) => {
                let at = |k| Weights::rounding().add(output(k), -theirs.get(offset + k)).abs();
                Ok(judge.outputs.clone().map(at).fold(Value::ZERO, Value::max))
            }
        }
    }
}

#[inline(always)]
fn enclosed(values: &Values, place: usize) -> Interval {
    match values {
        Values::Narrow(values) => Interval::point(values[place].into()),
        Values::Wide(values) => Interval::between(values[place], values[place]),
    }
}

/// The distance between two enclosed numbers, or NaN where the enclosures are too wide to tell it.
#[inline(always)]
fn distance(f: Interval, t: Interval) -> f64 {
    let (least, most) = (larger(f.lo - t.hi, t.lo - f.hi), larger(f.hi - t.lo, t.hi - f.lo));
    let is_known = !t.is_unknown() && most - least <= least * MEAN_TOLERANCE;
    if is_known { least + (most - least) / 2.0 } else { f64::NAN }
}

/// The weight of each point, in grid order, given the shares along each input.
fn products(shares: &[Vec<Value>]) -> Vec<f64> {
    shares.iter().fold(vec![1.0], |weights, along| {
        let along = Vec::from_iter(along.iter().map(|share| share.to_f64()));
        let mut longer = Vec::with_capacity(weights.len() * along.len());
        weights.iter().for_each(|weight| longer.extend(along.iter().map(|share| weight * share)));
        longer
    })
}

/// One of those weights, multiplied in the same order, and beyond the range of `f64`.
fn product_at(shares: &[Vec<Value>], index: usize) -> Value {
    let mut stride: usize = shares.iter().map(Vec::len).product();
    shares.iter().fold(Value::ONE, |weight, along| {
        stride /= along.len();
        Weights::rounding().mul(weight, along[index / stride % along.len()])
    })
}
