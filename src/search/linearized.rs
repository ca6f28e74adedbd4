//! A tile's programs and target in one relaxation, so that any linear form of them can be bounded.

use super::region::{Region, Task, loaded};
use super::{Both, Plan};
use crate::bounds::Shortened;
use crate::bounds::linear::{NodeId, Relaxation};
use crate::judge::{Form, Signal};
use crate::number::enclosure::Interval;

/// Larger programs, or more inputs times results, would take too much memory and time to relax.
const MAX_COST: u64 = 1 << 22;
const MAX_SHARES: usize = 1 << 24;

pub(super) struct Linearized {
    pub relaxation: Relaxation,
    outputs: Both<Vec<NodeId>>,
    /// `None` with no target, and where it may be undefined.
    target: Option<NodeId>,
}

impl Linearized {
    /// Bounds `task` with the help of planes. The relaxation is `None` where only intervals could
    /// be used.
    pub fn new(plan: &Plan, task: Task) -> (Region, Option<Self>) {
        let sides = &task.tile.sides;
        let values: usize = task.programs.iter().map(|shortened| shortened.program.values()).sum();
        let results = values - task.programs.iter().count() * sides.len();
        let fits = task.cost() <= MAX_COST && results * sides.len() <= MAX_SHARES;
        let inputs = sides.iter().map(|side| Interval::between(side.lo, side.hi));
        let Some(mut relaxation) =
            fits.then(|| Relaxation::new(inputs, plan.grid.format, values)).flatten()
        else {
            return (task.bound(), None);
        };
        let mut add = |shortened: &Shortened, is_baseline| {
            relaxation.add_program(
                shortened,
                &loaded(shortened, &task.tile),
                is_baseline,
                task.tightening,
            )
        };
        let baseline = task.programs.baseline.as_ref().map(|baseline| add(baseline, true));
        let (results, outputs) =
            Both { tested: add(&task.programs.tested, false), baseline }.unzip();
        let target = plan.target.as_ref().and_then(|judge| relaxation.add_target(&judge.target));
        (Region::new(task, results), Some(Self { relaxation, outputs, target }))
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
