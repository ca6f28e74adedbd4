//! A tile's programs and target in one relaxation, so that any linear form of them can be bounded.

mod clauses;
mod rivals;
mod roots;

use super::context::Context;
use super::region::{Region, Task, loaded};
use crate::bounds::Shortened;
use crate::bounds::linear::{NodeId, Relaxation, Tightening, cost_of_tightening};
use crate::error::Result;
use crate::judge::{Form, Signal};
use crate::number::enclosure::Interval;
use crate::plan::Both;

/// A relaxation takes about this much for each term, with its matrices.
const BYTES_PER_TERM: u64 = 40;
/// With more terms, it would take minutes to tighten even a shallow network once.
const MAX_COST: u64 = 1 << 26;
/// Tightening that reads up to this many terms takes some tens of milliseconds, and is always tried.
const CHEAP_TIGHTENING: u64 = 1 << 24;
/// Running a full job takes about as long as reading its program 500 times does. Dearer tightening
/// gets a quarter of the time that running the tile would take.
const READINGS_PER_JOB: f64 = 125.0;
/// A smaller allowance is as sound, and keeps the forms within what a relaxation holds.
pub(crate) const MAX_ALLOWANCE: f64 = 1e100;

pub(crate) struct Linearized {
    pub relaxation: Relaxation,
    outputs: Both<Vec<NodeId>>,
    /// `None` with no target, and where it may be undefined.
    target: Option<NodeId>,
}

impl Linearized {
    /// Bounds `task` with the help of planes. The relaxation is `None` where only intervals could
    /// be used.
    pub fn new(context: &Context, task: &Task) -> Result<(Region, Option<Self>)> {
        Self::within(context, task, |relaxation| relaxation)
    }

    /// The same, in a relaxation that is first `prepared`.
    fn within(
        context: &Context,
        task: &Task,
        prepared: impl FnOnce(Relaxation) -> Relaxation,
    ) -> Result<(Region, Option<Self>)> {
        let Context { plan, watch, .. } = context;
        let values: usize = task.programs.iter().map(|shortened| shortened.program.values()).sum();
        let inputs = task.tile.sides.iter().map(|side| Interval::between(side.lo, side.hi));
        let empty = || Relaxation::new(inputs, plan.grid.format, values, watch).map(prepared);
        let is_possible = can_pay(context, task) && fits(context, task);
        let Some(mut relaxation) = is_possible.then(empty).flatten() else {
            return Ok((task.bound(watch)?, None));
        };
        let mut add = |shortened: &Shortened, is_baseline| {
            relaxation.add_program(
                shortened,
                &loaded(shortened, &task.tile),
                is_baseline,
                task.tightening.unwrap_or(Tightening::Bending),
            )
        };
        let baseline =
            task.programs.baseline.as_ref().map(|baseline| add(baseline, true)).transpose()?;
        let (results, outputs) =
            Both { tested: add(&task.programs.tested, false)?, baseline }.unzip();
        let target = plan.target.as_ref().and_then(|judge| relaxation.add_target(&judge.target));
        Ok((Region::new(task, results), Some(Self { relaxation, outputs, target })))
    }

    /// Encloses the target.
    pub fn target_range(&self) -> Interval {
        self.target.map_or(Interval::UNKNOWN, |target| self.relaxation.range(target))
    }

    /// The value of `form`. `None` if it reads something that may not be finite.
    pub fn add_form(&mut self, form: &Form, allowance: f64) -> Option<NodeId> {
        let (mut terms, mut constant) = (Vec::with_capacity(form.terms.len()), form.constant);
        for &(signal, coefficient) in &form.terms {
            match signal {
                Signal::Input(k) => terms.push((k as NodeId, coefficient)),
                Signal::Output(k) => terms.push((self.outputs.tested[k], coefficient)),
                Signal::Baseline(k) => {
                    terms.push((self.outputs.baseline.as_ref()?[k], coefficient))
                }
                Signal::Target => terms.push((self.target?, coefficient)),
                Signal::Allowance => constant = constant + coefficient * Interval::point(allowance),
            }
        }
        let node = self.relaxation.affine(&terms, constant);
        let is_usable = |node| self.relaxation.is_usable(node);
        (is_usable(node) && terms.iter().all(|term| is_usable(term.0))).then_some(node)
    }
}

/// Whether planes cost less than running the tile. In a very deep network they may not, since their
/// cost grows with the square of the depth.
fn can_pay(context: &Context, task: &Task) -> bool {
    let cost: u64 = task.programs.iter().map(|own| cost_of_tightening(&own.program)).sum();
    let jobs = || {
        let points = context.plan.grid.len(&task.tile) as f64;
        points / context.engines().main.engine.job_points() as f64
    };
    // Where the order of sums is open, running settles nothing.
    cost <= CHEAP_TIGHTENING
        || context.plan.is_any_order()
        || cost as f64 <= jobs() * READINGS_PER_JOB * task.cost() as f64
}

/// Whether a relaxation is within the limits of time and memory. The user hears of it if not.
fn fits(context: &Context, task: &Task) -> bool {
    let (cost, watch) = (task.cost(), &context.watch);
    let obstacle = match watch.afford(cost * BYTES_PER_TERM, "working them out") {
        _ if cost > MAX_COST => format!("they take up to {MAX_COST} terms; try a smaller model"),
        Err(lack) => lack.to_string(),
        Ok(()) => return true,
    };
    watch.notice(format!("bounding by intervals, which are far weaker than planes: {obstacle}"));
    false
}
