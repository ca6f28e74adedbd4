//! Gradient descent on the bounds of up to [`WIDTH`] problems, side by side.
//!
//! A backward pass gives each bound. A forward pass then gives the value of each node where that
//! bound peaks, and those values are its gradient.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::hull::Hull;
use super::stages::{Bend, Spread, Stage, Stages};
use super::{Problem, knob};
use crate::bounds::matrix::{Row, WIDTH};
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::watch::Pace;

const ZEROS: Row = [0.0; WIDTH];

struct Knobs {
    b1: f32,
    b2: f32,
    beta: f32,
    mix: f32,
    other: f32,
    primal: f32,
}
static KNOBS: std::sync::LazyLock<Knobs> = std::sync::LazyLock::new(|| Knobs {
    b1: knob("B1", 0.7),
    b2: knob("B2", 0.95),
    beta: knob("BR", 2.0),
    mix: knob("MR", 0.3),
    other: knob("OT", 0.01),
    primal: knob("PR", 0.0),
});

/// How long and how boldly to descend.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub steps: usize,
    /// How far a position moves in the first step, and the share of that which each step keeps.
    pub rate: f32,
    pub decay: f32,
    /// It ends early once all bounds are below this.
    pub goal: f32,
}

/// A split that may pay: the operand of `bend` lies in one of the two `parts`.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub bend: usize,
    pub parts: [Interval; 2],
}

pub(crate) struct Batch<'a> {
    pub(super) stages: &'a Stages,
    /// For each slot.
    coefficients: Vec<Row>,
    values: Vec<Row>,
    /// For each bend.
    lines: Vec<Lines>,
    scratch: Vec<Row>,
    /// Each lane's bound, roughly.
    estimates: Row,
}

/// The line of one bend, in each lane.
#[derive(Clone)]
struct Lines {
    /// The ends of the operand, and the hulls over them from below and from above.
    ends: [Row; 2],
    first: [Row; 2],
    turn: [Row; 2],
    position: Parameter,
    /// As of the last backward pass, with the operand at which the line touches.
    slope: Row,
    offset: Row,
    touch: Row,
    mean: Row,
    /// Whether any lane splits it. The `scale` of the multiplier is 0 in those that don't.
    is_split: bool,
    multiplier: Parameter,
    scale: Row,
}

/// A number that is tuned by the rule Adam, and what it was when the bound was lowest.
#[derive(Clone)]
struct Parameter {
    value: Row,
    best: Row,
    heading: Row,
    square: Row,
}

impl Parameter {
    const ZERO: Self = Self { value: ZEROS, best: ZEROS, heading: ZEROS, square: ZEROS };

    /// The next move against `gradient`, of about 1.
    #[inline(always)]
    fn descent(&mut self, gradient: Row, [b1, b2]: [f32; 2]) -> Row {
        self.heading = from_fn(|k| b1 * self.heading[k] + (1.0 - b1) * gradient[k]);
        self.square = from_fn(|k| b2 * self.square[k] + (1.0 - b2) * gradient[k] * gradient[k]);
        from_fn(|k| -self.heading[k] / (self.square[k] + 1e-30).sqrt())
    }

    #[inline(always)]
    fn keep_where(&mut self, is_best: &[bool; WIDTH]) {
        self.best = from_fn(|k| pick(is_best[k], self.value[k], self.best[k]));
    }
}

/// Both are worked out, so that the compiler can choose between whole vectors.
#[inline(always)]
fn pick(condition: bool, yes: f32, no: f32) -> f32 {
    if condition { yes } else { no }
}

impl<'a> Batch<'a> {
    pub fn new(stages: &'a Stages) -> Self {
        let lines = stages.bends.iter().map(Lines::new).collect();
        let (coefficients, values) = (vec![ZEROS; stages.count], vec![ZEROS; stages.count]);
        Self { stages, coefficients, values, lines, scratch: Vec::new(), estimates: ZEROS }
    }

    /// Leaves each problem with the best lines, multipliers and mix that it finds.
    pub fn tune(
        &mut self,
        problems: &mut [Problem],
        schedule: Schedule,
        pace: &mut Pace,
    ) -> Result<()> {
        self.load(problems);
        let mut mixes = Vec::from_iter(problems.iter().map(|problem| problem.mix.clone()));
        let mut lowest = [f32::INFINITY; WIDTH];
        for step in 0..schedule.steps {
            pace.spend(self.stages.cost)?;
            self.backward(problems);
            if step == 0 {
                self.scale_multipliers(problems);
            }
            let is_best: [_; WIDTH] = from_fn(|k| step == 0 || self.estimates[k] < lowest[k]);
            lowest = from_fn(|k| pick(is_best[k], self.estimates[k], lowest[k]));
            for (lane, problem) in problems.iter().enumerate() {
                if is_best[lane] && problem.nodes.len() > 1 {
                    mixes[lane].clone_from(&problem.mix);
                }
            }
            let rate = schedule.rate * schedule.decay.powi(step as i32);
            // Adam's averages start from zero, and so are too small at first.
            let warming = |memory: f32| 1.0 - memory.powi(step as i32 + 1);
            self.forward(&is_best, rate * warming(KNOBS.b2).sqrt() / warming(KNOBS.b1), step);
            for (lane, Problem { nodes, mix, .. }) in problems.iter_mut().enumerate() {
                if nodes.len() > 1 {
                    let value = |&node| f64::from(self.values[self.stages.slot(node)][lane]);
                    mix.descend(nodes.iter().map(value), f64::from(rate * KNOBS.mix));
                }
            }
            if lowest[..problems.len()].iter().all(|&bound| bound < schedule.goal) {
                break;
            }
        }
        if schedule.steps > 0 {
            for Lines { position, multiplier, .. } in &mut self.lines {
                (position.value, multiplier.value) = (position.best, multiplier.best);
            }
            for (lane, (problem, mix)) in problems.iter_mut().zip(mixes).enumerate() {
                problem.mix = mix;
                problem.positions =
                    Some(self.lines.iter().map(|lines| lines.position.value[lane]).collect());
                for split in &mut problem.splits {
                    split.multiplier = self.lines[split.bend].multiplier.value[lane];
                }
            }
        }
        self.backward(problems);
        Ok(())
    }

    /// About the bound that [`Self::certify`] would give.
    pub fn estimate(&self, lane: usize) -> f32 {
        self.estimates[lane]
    }

    pub(super) fn slope(&self, bend: usize, lane: usize) -> f32 {
        self.lines[bend].slope[lane]
    }

    /// The values of the `inputs` where the bound in `lane` peaked last.
    pub fn peak(&self, lane: usize, inputs: usize) -> Vec<f64> {
        self.values[..inputs].iter().map(|row| f64::from(row[lane])).collect()
    }

    /// Up to `count` splits of the `problem` in `lane`, by what their gaps cost its bound.
    pub fn candidates(&self, lane: usize, problem: &Problem, count: usize) -> Vec<Candidate> {
        let bends = &self.stages.bends;
        let mut parts = vec![None; bends.len()];
        problem.splits.iter().for_each(|split| parts[split.bend] = Some(split.part));
        let mut scored = Vec::with_capacity(bends.len());
        for (place, bend) in bends.iter().enumerate().filter(|own| own.1.outline.site.is_some()) {
            let [below, above] = match parts[place].map(|part| bend.outline.knots_over(part)) {
                Some([_] | [_, _]) => continue,
                Some(knots) => Hull::both(knots),
                None => bend.hulls,
            };
            // A split on the side that the line is not on only adds a multiplier.
            let coefficient = self.coefficients[bend.slot][lane];
            let [near, far] = if coefficient > 0.0 { [above, below] } else { [below, above] };
            let far = Hull { gap: KNOBS.other * far.gap, ..far };
            let Hull { gap, widest, .. } = if near.gap >= far.gap { near } else { far };
            let lines = &self.lines[place];
            let (x, w) = (lines.mean[lane], widest as f32);
            let share = ((x - lines.ends[0][lane]) / (w - lines.ends[0][lane]))
                .min((lines.ends[1][lane] - x) / (lines.ends[1][lane] - w))
                .max(0.0);
            if gap > 0.0 {
                scored.push((
                    coefficient.abs() * gap * (1.0 - KNOBS.primal + KNOBS.primal * share),
                    place,
                    widest,
                ));
            }
        }
        if scored.len() > count {
            scored.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        }
        let candidate = |(_, bend, at): (f32, usize, f64)| {
            let whole = parts[bend].unwrap_or(bends[bend].outline.span());
            Candidate { bend, parts: [Interval { hi: at, ..whole }, Interval { lo: at, ..whole }] }
        };
        scored.into_iter().take(count).map(candidate).collect()
    }

    fn load(&mut self, problems: &[Problem]) {
        for (place, (lines, bend)) in self.lines.iter_mut().zip(&self.stages.bends).enumerate() {
            if lines.is_split {
                *lines = Lines::new(bend);
            }
            lines.position = Parameter { value: [bend.usual_position(); WIDTH], ..Parameter::ZERO };
            for (position, problem) in lines.position.value.iter_mut().zip(problems) {
                *position = problem.positions.as_ref().map_or(*position, |all| all[place]);
            }
        }
        for (lane, problem) in problems.iter().enumerate() {
            for split in &problem.splits {
                let knots = self.stages.bends[split.bend].outline.knots_over(split.part);
                let lines = &mut self.lines[split.bend];
                for (side, hull) in Hull::both(knots).into_iter().enumerate() {
                    (lines.first[side][lane], lines.turn[side][lane]) = (hull.first, hull.turn);
                    lines.ends[side][lane] = [knots[0], knots[knots.len() - 1]][side].x as f32;
                }
                (lines.is_split, lines.multiplier.value[lane]) = (true, split.multiplier);
            }
        }
    }

    /// A multiplier is like a coefficient, so it moves by the size that one of its operand may have.
    fn scale_multipliers(&mut self, problems: &[Problem]) {
        let (bends, mut total) = (&self.stages.bends, ZEROS);
        let width = |bend: &Bend| bend.knots[bend.knots.len() - 1][0] - bend.knots[0][0];
        for bend in bends {
            total = from_fn(|k| total[k] + self.coefficients[bend.operand][k].abs() * width(bend));
        }
        for (lane, problem) in problems.iter().enumerate() {
            for split in &problem.splits {
                let usual = total[lane] / bends.len() as f32 / width(&bends[split.bend]);
                self.lines[split.bend].scale[lane] = KNOBS.beta * usual;
            }
        }
    }

    fn backward(&mut self, problems: &[Problem]) {
        let Self { stages, coefficients, lines, scratch, .. } = self;
        coefficients.fill(ZEROS);
        for (lane, problem) in problems.iter().enumerate() {
            for (node, weight) in problem.terms() {
                coefficients[stages.slot(node)][lane] += weight as f32;
            }
        }
        let mut total = ZEROS;
        for stage in stages.stages.iter().rev() {
            match stage {
                Stage::Sums { first, matrix, constants } => {
                    let (earlier, own) = coefficients.split_at_mut(*first);
                    add_highest(&mut total, own, constants);
                    matrix.backward(&own[..constants.len()], earlier, scratch);
                }
                Stage::Bends(places) => dispatch!(Level::new(), _ => {
                    for place in places.clone().rev() {
                        lines[place].backward(&stages.bends[place], coefficients, &mut total);
                    }
                }),
            }
        }
        add_highest(&mut total, coefficients, &stages.leaves);
        self.estimates = total;
    }

    /// Also takes a step of this `rate`, after keeping the parameters of the lanes that are best.
    fn forward(&mut self, is_best: &[bool; WIDTH], rate: f32, step: usize) {
        let Self { stages, coefficients, values, lines, scratch, .. } = self;
        let memory = [KNOBS.b1, KNOBS.b2];
        let share = (1.0 / (step + 1) as f32).max(0.1);
        set_highest(values, coefficients, &stages.leaves);
        for stage in &stages.stages {
            match stage {
                Stage::Sums { first, matrix, constants } => {
                    let (earlier, own) = values.split_at_mut(*first);
                    set_highest(own, &coefficients[*first..], constants);
                    matrix.forward(earlier, &mut own[..constants.len()], scratch);
                }
                Stage::Bends(places) => dispatch!(Level::new(), _ => {
                    for place in places.clone() {
                        let (bend, lines) = (&stages.bends[place], &mut lines[place]);
                        let x = values[bend.operand];
                        values[bend.slot] = from_fn(|k| lines.slope[k] * x[k] + lines.offset[k]);
                        lines.mean = from_fn(|k| lines.mean[k] + share * (x[k] - lines.mean[k]));
                        lines.descend(&x, &coefficients[bend.slot], is_best, rate, memory);
                    }
                }),
            }
        }
    }
}

impl Lines {
    fn new(Bend { knots, hulls, .. }: &Bend) -> Self {
        Self {
            ends: [knots[0], knots[knots.len() - 1]].map(|[x, ..]| [x; WIDTH]),
            first: hulls.map(|hull| [hull.first; WIDTH]),
            turn: hulls.map(|hull| [hull.turn; WIDTH]),
            position: Parameter::ZERO,
            slope: ZEROS,
            offset: ZEROS,
            touch: ZEROS,
            mean: ZEROS,
            is_split: false,
            multiplier: Parameter::ZERO,
            scale: ZEROS,
        }
    }

    #[inline(always)]
    fn backward(&mut self, bend: &Bend, coefficients: &mut [Row], total: &mut Row) {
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

    /// The operand is `x` at the peak, and the bend's coefficient is `own`.
    #[inline(always)]
    fn descend(
        &mut self,
        x: &Row,
        own: &Row,
        is_best: &[bool; WIDTH],
        rate: f32,
        memory: [f32; 2],
    ) {
        let Self { position, multiplier, turn, touch, ends: [lo, hi], scale, .. } = self;
        position.keep_where(is_best);
        let gradient =
            from_fn(|k| own[k] * pick(own[k] > 0.0, turn[1][k], turn[0][k]) * (x[k] - touch[k]));
        let moves = position.descent(gradient, memory);
        position.value = from_fn(|k| {
            let moved = position.value[k] + rate * moves[k];
            pick(moved > 1.0, 1.0, pick(moved > 0.0, moved, 0.0))
        });
        if !self.is_split {
            return;
        }
        multiplier.keep_where(is_best);
        let old = multiplier.value;
        let gradient = from_fn(|k| {
            let is_low = (old[k] > 0.0) | ((old[k] == 0.0) & (x[k] < lo[k]));
            let is_high = (old[k] < 0.0) | (x[k] > hi[k]);
            pick(is_low, x[k] - lo[k], pick(is_high, x[k] - hi[k], 0.0))
        });
        let moves = multiplier.descent(gradient, memory);
        // It stops at zero, and leaves it only for an end that the peak lies beyond.
        multiplier.value = from_fn(|k| {
            let moved = old[k] + rate * scale[k] * moves[k];
            let side = pick(old[k] == 0.0, -gradient[k], old[k]);
            pick(moved * side > 0.0, moved, 0.0)
        });
    }
}

/// Adds to `total` the most that each coefficient can make of its spread.
fn add_highest(total: &mut Row, coefficients: &[Row], spreads: &[Spread]) {
    dispatch!(Level::new(), _ => {
        let mut sum = *total;
        for (own, &[middle, radius]) in coefficients.iter().zip(spreads) {
            sum = from_fn(|k| sum[k] + (own[k] * middle + own[k].abs() * radius));
        }
        *total = sum;
    });
}

/// Sets each value to the end of its spread at which it does so.
fn set_highest(values: &mut [Row], coefficients: &[Row], spreads: &[Spread]) {
    dispatch!(Level::new(), _ => {
        for ((value, own), &[middle, radius]) in values.iter_mut().zip(coefficients).zip(spreads) {
            *value = from_fn(|k| pick(own[k] > 0.0, middle + radius, middle - radius));
        }
    });
}
