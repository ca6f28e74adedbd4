//! Gradient descent on the bounds of up to [`WIDTH`] problems, side by side.
//!
//! A backward pass gives each bound. A forward pass then gives the value of each node where that
//! bound peaks, and those values are its gradient.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::Problem;
use super::lines::{Lines, Parameter, Step, ZEROS, pick};
use super::stages::{Bend, Spread, Stage, Stages};
use crate::bounds::matrix::{Row, WIDTH};
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::watch::Pace;

/// How far a multiplier and the weights of a mix move, beside a position.
const MULTIPLIER_RATE: f32 = 4.0;
const MIX_RATE: f32 = 0.3;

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

pub(crate) struct Batch<'a> {
    pub(super) stages: &'a Stages,
    /// For each slot.
    pub(super) coefficients: Vec<Row>,
    values: Vec<Row>,
    /// For each bend.
    pub(super) lines: Vec<Lines>,
    scratch: Vec<Row>,
    estimates: Row,
}

impl Schedule {
    /// The same descent in so many `times` as many steps, the last of which is `finer` by that factor.
    pub fn stretched(self, times: usize, finer: f32) -> Self {
        let steps = self.steps * times;
        let decay = self.decay.powf(1.0 / times as f32) / finer.powf(1.0 / steps as f32);
        Self { steps, decay, ..self }
    }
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
        Schedule { steps, rate, decay, goal }: Schedule,
        pace: &mut Pace,
    ) -> Result<()> {
        self.load(problems);
        let mut mixes = Vec::from_iter(problems.iter().map(|problem| problem.mix.clone()));
        let mut lowest = [f32::INFINITY; WIDTH];
        for earlier in 0..steps {
            pace.spend(self.stages.cost)?;
            self.backward(problems);
            if earlier == 0 {
                self.scale_multipliers(problems);
            }
            let is_best: [_; WIDTH] = from_fn(|k| self.estimates[k] < lowest[k]);
            lowest = from_fn(|k| pick(is_best[k], self.estimates[k], lowest[k]));
            let rate = rate * decay.powi(earlier as i32);
            self.forward(&Step::new(is_best, rate, earlier));
            let mixed = problems.iter_mut().enumerate().filter(|own| own.1.nodes.len() > 1);
            for (lane, Problem { nodes, mix, .. }) in mixed {
                if is_best[lane] {
                    mixes[lane].clone_from(mix);
                }
                let value = |&node| f64::from(self.values[self.stages.slot(node)][lane]);
                mix.descend(nodes.iter().map(value), f64::from(rate * MIX_RATE));
            }
            if lowest[..problems.len()].iter().all(|&bound| bound < goal) {
                break;
            }
        }
        problems.iter_mut().zip(mixes).for_each(|(problem, mix)| problem.mix = mix);
        self.store_best(problems);
        self.backward(problems);
        Ok(())
    }

    /// About the bound that [`Self::certify`] would give.
    pub fn estimate(&self, lane: usize) -> f32 {
        self.estimates[lane]
    }

    /// The values of the `inputs` where the bound in `lane` peaked last.
    pub fn peak(&self, lane: usize, inputs: usize) -> Vec<f64> {
        self.values[..inputs].iter().map(|row| f64::from(row[lane])).collect()
    }

    /// Has the line of a bend in one lane be one over `part` of its operand.
    pub(super) fn confine(&mut self, bend: usize, lane: usize, part: Interval) {
        self.lines[bend].confine(lane, self.stages.bends[bend].outline.knots_over(part));
    }

    fn load(&mut self, problems: &[Problem]) {
        for (place, (lines, bend)) in self.lines.iter_mut().zip(&self.stages.bends).enumerate() {
            if lines.is_split {
                *lines = Lines::new(bend);
            }
            let mut positions = [bend.usual_position(); WIDTH];
            for (position, problem) in positions.iter_mut().zip(problems) {
                *position = problem.positions.as_ref().map_or(*position, |all| all[place]);
            }
            lines.position = Parameter::new(positions);
        }
        for (lane, problem) in problems.iter().enumerate() {
            for split in &problem.splits {
                self.confine(split.bend, lane, split.part);
                let lines = &mut self.lines[split.bend];
                (lines.is_split, lines.multiplier.value[lane]) = (true, split.multiplier);
            }
        }
    }

    /// Goes back to the best parameters, and leaves them with the problems, for their halves.
    fn store_best(&mut self, problems: &mut [Problem]) {
        for Lines { position, multiplier, .. } in &mut self.lines {
            (position.value, multiplier.value) = (position.best, multiplier.best);
        }
        for (lane, Problem { positions, splits, .. }) in problems.iter_mut().enumerate() {
            *positions = Some(self.lines.iter().map(|own| own.position.value[lane]).collect());
            for split in splits {
                split.multiplier = self.lines[split.bend].multiplier.value[lane];
            }
        }
    }

    /// A multiplier adds to a coefficient, so it moves by what is usual for an operand of its width.
    fn scale_multipliers(&mut self, problems: &[Problem]) {
        let (bends, mut total) = (&self.stages.bends, ZEROS);
        let width = |bend: &Bend| bend.knots[bend.knots.len() - 1][0] - bend.knots[0][0];
        for bend in bends {
            let (own, width) = (&self.coefficients[bend.operand], width(bend));
            total = from_fn(|k| total[k] + own[k].abs() * width);
        }
        for (lane, problem) in problems.iter().enumerate() {
            for split in &problem.splits {
                let usual = total[lane] / bends.len() as f32 / width(&bends[split.bend]);
                self.lines[split.bend].scale[lane] = MULTIPLIER_RATE * usual;
            }
        }
    }

    pub(super) fn backward(&mut self, problems: &[Problem]) {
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

    fn forward(&mut self, step: &Step) {
        let Self { stages, coefficients, values, lines, scratch, .. } = self;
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
                        let Bend { slot, operand, .. } = stages.bends[place];
                        values[slot] = lines[place].forward(&values[operand], &coefficients[slot], step);
                    }
                }),
            }
        }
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
