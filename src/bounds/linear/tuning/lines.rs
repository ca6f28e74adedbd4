//! The line that stands for one bend, and the multiplier of its split, in each lane of a batch.

use std::array::from_fn;

use super::hull::Hull;
use super::stages::Bend;
use crate::bounds::linear::outline::Knot;
use crate::bounds::matrix::{Row, WIDTH};

pub(super) const ZEROS: Row = [0.0; WIDTH];

/// The share of the earlier gradients, and of their squares, that a step keeps.
const MEMORY: [f32; 2] = [0.7, 0.95];
/// The least share of the operand's latest value in its mean.
const LATEST_SHARE: f32 = 0.1;

#[derive(Clone)]
pub(super) struct Lines {
    /// The ends of the operand, and the hulls over them from below and from above.
    ends: [Row; 2],
    first: [Row; 2],
    turn: [Row; 2],
    pub position: Parameter,
    /// As of the last backward pass, with the operand at which the line touches.
    pub slope: Row,
    offset: Row,
    touch: Row,
    /// The operand where the bounds have peaked, on average.
    mean: Row,
    /// Whether any lane splits it. The `scale` of the multiplier's steps is 0 in those that don't.
    pub is_split: bool,
    pub multiplier: Parameter,
    pub scale: Row,
}

/// A number that is tuned by the rule Adam, and what it was when the bound was lowest.
#[derive(Clone)]
pub(super) struct Parameter {
    pub value: Row,
    pub best: Row,
    heading: Row,
    square: Row,
}

/// One step of a descent.
pub(super) struct Step {
    /// The lanes whose bounds are the lowest so far.
    is_best: [bool; WIDTH],
    rate: f32,
    latest_share: f32,
}

impl Step {
    /// After so many `earlier` ones.
    pub fn new(is_best: [bool; WIDTH], rate: f32, earlier: usize) -> Self {
        // The means start from zero, and so are too small at first.
        let [heading, square] = MEMORY.map(|memory| 1.0 - memory.powi(earlier as i32 + 1));
        let latest_share = LATEST_SHARE.max(1.0 / (earlier + 1) as f32);
        Self { is_best, rate: rate * square.sqrt() / heading, latest_share }
    }
}

impl Parameter {
    pub fn new(value: Row) -> Self {
        Self { value, best: value, heading: ZEROS, square: ZEROS }
    }

    /// The next move against `gradient`, of about the step's rate.
    #[inline(always)]
    fn descent(&mut self, gradient: Row, step: &Step) -> Row {
        let [a, b] = MEMORY;
        self.best = from_fn(|k| pick(step.is_best[k], self.value[k], self.best[k]));
        self.heading = from_fn(|k| a * self.heading[k] + (1.0 - a) * gradient[k]);
        self.square = from_fn(|k| b * self.square[k] + (1.0 - b) * gradient[k] * gradient[k]);
        from_fn(|k| -step.rate * self.heading[k] / (self.square[k] + 1e-30).sqrt())
    }
}

/// Both are worked out, so that the compiler can choose between whole vectors.
#[inline(always)]
pub(super) fn pick(condition: bool, yes: f32, no: f32) -> f32 {
    if condition { yes } else { no }
}

impl Lines {
    pub fn new(Bend { knots, hulls, .. }: &Bend) -> Self {
        Self {
            ends: [knots[0], knots[knots.len() - 1]].map(|[x, ..]| [x; WIDTH]),
            first: hulls.map(|hull| [hull.first; WIDTH]),
            turn: hulls.map(|hull| [hull.turn; WIDTH]),
            position: Parameter::new(ZEROS),
            slope: ZEROS,
            offset: ZEROS,
            touch: ZEROS,
            mean: ZEROS,
            is_split: false,
            multiplier: Parameter::new(ZEROS),
            scale: ZEROS,
        }
    }

    /// Has the line in one lane be one over these `knots` alone.
    pub fn confine(&mut self, lane: usize, knots: &[Knot]) {
        for (side, hull) in Hull::both(knots).into_iter().enumerate() {
            (self.first[side][lane], self.turn[side][lane]) = (hull.first, hull.turn);
            self.ends[side][lane] = [knots[0], knots[knots.len() - 1]][side].x as f32;
        }
    }

    /// How far the operand's mean is along the way `from` a point inside its range to an end.
    pub fn share_of_the_way(&self, lane: usize, from: f32) -> f32 {
        let mean = self.mean[lane];
        (mean - from) / (self.ends[usize::from(mean > from)][lane] - from)
    }

    /// Passes the bend's coefficients on to its operand, and adds what is left to `total`.
    #[inline(always)]
    pub fn backward(&mut self, bend: &Bend, coefficients: &mut [Row], total: &mut Row) {
        let (own, [lo, hi]) = (coefficients[bend.slot], &self.ends);
        let by_side = |rows: &[Row; 2], k: usize| pick(own[k] > 0.0, rows[1][k], rows[0][k]);
        let slope: Row =
            from_fn(|k| by_side(&self.first, k) + self.position.value[k] * by_side(&self.turn, k));
        let (mut furthest, mut touch) = ([f32::NEG_INFINITY; WIDTH], ZEROS);
        for &[x, low, high] in &bend.knots {
            for k in 0..WIDTH {
                let distance = pick(own[k] > 0.0, high - slope[k] * x, slope[k] * x - low);
                let is_further = (distance > furthest[k]) & (lo[k] <= x) & (x <= hi[k]);
                furthest[k] = pick(is_further, distance, furthest[k]);
                touch[k] = pick(is_further, x, touch[k]);
            }
        }
        let passed = &mut coefficients[bend.operand];
        for k in 0..WIDTH {
            self.offset[k] = pick(own[k] > 0.0, furthest[k], -furthest[k]);
            total[k] += own[k].abs() * furthest[k];
            passed[k] += own[k] * slope[k];
        }
        (self.slope, self.touch) = (slope, touch);
        if self.is_split {
            for (k, multiplier) in self.multiplier.value.into_iter().enumerate() {
                total[k] -= multiplier * pick(multiplier > 0.0, lo[k], hi[k]);
                passed[k] += multiplier;
            }
        }
    }

    /// The bend's value where its operand is `x`. It then takes a step, given its `own` coefficient.
    #[inline(always)]
    pub fn forward(&mut self, x: &Row, own: &Row, step: &Step) -> Row {
        let Self { position, turn, touch, mean, .. } = self;
        *mean = from_fn(|k| mean[k] + step.latest_share * (x[k] - mean[k]));
        let gradient =
            from_fn(|k| own[k] * pick(own[k] > 0.0, turn[1][k], turn[0][k]) * (x[k] - touch[k]));
        let moves = position.descent(gradient, step);
        position.value = from_fn(|k| {
            let moved = position.value[k] + moves[k];
            pick(moved > 1.0, 1.0, pick(moved > 0.0, moved, 0.0))
        });
        if self.is_split {
            self.move_multiplier(x, step);
        }
        from_fn(|k| self.slope[k] * x[k] + self.offset[k])
    }

    /// It stops at zero, and leaves zero only for an end that `x` lies beyond.
    #[inline(always)]
    fn move_multiplier(&mut self, x: &Row, step: &Step) {
        let (old, [lo, hi]) = (self.multiplier.value, &self.ends);
        let gradient = from_fn(|k| {
            let is_low = (old[k] > 0.0) | ((old[k] == 0.0) & (x[k] < lo[k]));
            let is_high = (old[k] < 0.0) | (x[k] > hi[k]);
            pick(is_low, x[k] - lo[k], pick(is_high, x[k] - hi[k], 0.0))
        });
        let moves = self.multiplier.descent(gradient, step);
        self.multiplier.value = from_fn(|k| {
            let moved = old[k] + self.scale[k] * moves[k];
            pick(moved * pick(old[k] == 0.0, -gradient[k], old[k]) > 0.0, moved, 0.0)
        });
    }
}
