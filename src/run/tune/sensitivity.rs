//! The worst error, or whether a step overflows, with each layer alone in each candidate.

use super::space::Space;
use super::witnesses::{Witnesses, hunt, if_it_loads};
use crate::engine::gpu;
use crate::error::Result;
use crate::judge::Records;
use crate::model::Network;
use crate::number::{Arithmetic, Format, power_of_two};
use crate::plan::{Plan, Settings};
use crate::program::Program;
use crate::question::Question;
use crate::question::grid::Place;
use crate::report::{Backend, Point};
use crate::run::sweep::sweep;
use crate::search::goal::proof::Proof;
use crate::search::goal::worst::WorstError;
use crate::watch::Watch;

/// Up to this many points × parameters in all, which take a second or so, each cell is a sweep.
const SWEPT_WORK: f64 = (1u64 << 31) as f64;
/// The share of the time limit after which the remaining cells are left empty.
const TIME_SHARE: f64 = 1.0 / 3.0;

#[derive(Clone, Debug)]
pub(super) struct Sensitivity {
    /// For each matrix layer, a cell for each candidate.
    pub cells: Vec<Vec<Measurement>>,
    /// Whether each error is the worst of the whole grid, and not just the worst that a hunt found.
    pub is_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measurement {
    /// Time ran out, or the layer has an arithmetic of its own.
    Unmeasured,
    /// The layer's parameters overflow, whatever the other layers run in.
    Unloadable,
    /// A step overflows at some point, against the claim.
    Overflows,
    /// A hunt finds no such point, and nothing else is claimed.
    Fits,
    /// It is infinite where an input overflows, or an output is infinite or NaN.
    Error(f64),
}

impl Measurement {
    pub fn error(self) -> Option<f64> {
        match self {
            Self::Unmeasured | Self::Fits => None,
            Self::Unloadable | Self::Overflows => Some(f64::INFINITY),
            Self::Error(error) => Some(error),
        }
    }
}

impl Sensitivity {
    /// Each cell's worst point becomes a witness.
    pub fn measure(
        space: &Space,
        candidates: &[Arithmetic],
        witnesses: &mut Witnesses,
        (settings, watch): (&Settings, &Watch),
    ) -> Result<Self> {
        let (original, layers) = (space.network(), space.layers.len());
        let mut table = Self {
            cells: vec![vec![Measurement::Unmeasured; candidates.len()]; layers],
            is_exact: true,
        };
        let (mut network, measuring) = (original.clone(), watch.limited_to_share(TIME_SHARE));
        for k in (0..layers).filter(|k| !original.layer_arithmetics().contains_key(k)) {
            watch.show(|shown| {
                shown.status = Some(format!("measuring the sensitivity of layer {k}"))
            });
            for (column, &candidate) in candidates.iter().enumerate() {
                if measuring.is_stopped() {
                    return Ok(table);
                }
                network.layer_arithmetics.insert(k, candidate);
                let how = (settings, &watch.limited_to_share(TIME_SHARE).aside());
                match table.measure_cell(space, &network, witnesses, how) {
                    Err(error) if error.is_stop() => return Ok(table),
                    cell => table.cells[k][column] = cell?,
                }
            }
            network.layer_arithmetics.remove(&k);
        }
        Ok(table)
    }

    /// Gives each choice of `space` its error, and drops those in which the layer's weights don't load.
    pub fn inform(&self, space: &mut Space, candidates: &[Arithmetic]) {
        for (choices, cells) in space.layers.iter_mut().zip(&self.cells) {
            choices.retain_mut(|choice| {
                let column = candidates.iter().position(|&other| other == choice.arithmetic);
                let cell = column.map_or(Measurement::Unmeasured, |column| cells[column]);
                choice.error = cell.error().unwrap_or(0.0);
                cell != Measurement::Unloadable
            });
        }
    }

    fn measure_cell(
        &mut self,
        space: &Space,
        network: &Network,
        witnesses: &mut Witnesses,
        (settings, watch): (&Settings, &Watch),
    ) -> Result<Measurement> {
        let claim = space.claims.len() - 1;
        let question = &space.about(claim, network);
        let Some((program, _)) =
            if_it_loads(Program::lower_on(question.network, question.arithmetic, None, watch))?
        else {
            return Ok(Measurement::Unloadable);
        };
        if settings.backend == Backend::Gpu || settings.device.is_some() {
            gpu::can_run(&program)?;
        }
        if space.claims[0].forbids_overflow() {
            let Some(plan) = if_it_loads(Plan::of_proof(&space.about(0, network), watch))? else {
                return Ok(Measurement::Unloadable);
            };
            self.is_exact = false;
            if let Some(place) = hunt(&plan, &Proof::default(), watch)?.violations.pop_first() {
                return witnesses.add(0, place).map(|()| Measurement::Overflows);
            }
        }
        if question.forbids_overflow() {
            return Ok(Measurement::Fits);
        }
        let Some(plan) = if_it_loads(plan_of_errors(question, watch))? else {
            return Ok(Measurement::Error(f64::INFINITY));
        };
        let cells = self.cells.len() * self.cells[0].len();
        let (violation, worst) = if plan.work() * cells as f64 <= SWEPT_WORK && !plan.is_any_order()
        {
            let report = sweep(question, &plan, (settings, watch), None)?;
            self.is_exact &= !report.run.stopped;
            let place = |Point { part, at, .. }| Place { part, at };
            (
                report.counterexample.map(place),
                report.max_error.map(|worst| (worst.value, place(worst.point))),
            )
        } else {
            let mut records = hunt(&plan, &WorstError::new(0.0), watch)?;
            self.is_exact = false;
            (
                records.violations.pop_first(),
                records.worst[Records::ERROR].take().map(|worst| (worst.value, worst.place)),
            )
        };
        let found = violation.map(|place| (f64::INFINITY, place));
        let Some((error, place)) = found.or(worst.map(|(error, place)| (error.to_f64(), place)))
        else {
            return Ok(Measurement::Unmeasured);
        };
        witnesses.add(claim, place)?;
        Ok(Measurement::Error(error))
    }
}

/// A plan that seeks the worst error on the question's grid, and claims only that it is finite.
fn plan_of_errors(question: &Question, watch: &Watch) -> Result<Plan> {
    let mut question = question.clone();
    if question.target.is_none() && !question.has_baseline() {
        question.against = Some(Format::FP32.into());
    }
    // A property stays long enough to give its grid.
    if question.property().is_none() {
        question.claim = None;
    }
    let mut plan = Plan::new(&question, watch)?;
    plan.property = None;
    Ok(plan.claiming_error_within(power_of_two(1 << 15)))
}
