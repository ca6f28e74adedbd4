//! Finding out whether a plan's answer can depend on the sign of a zero.

use std::sync::Arc;

use super::{Both, Plan};
use crate::engine::reference::Machine;
use crate::error::Result;
use crate::judge::{Measure, Records, Signal, TargetJudge, UnsafeCase};
use crate::number::{Format, Real, Value};
use crate::program::Program;
use crate::question::grid::Tile;
use crate::watch::{Pace, Watch};

impl Plan {
    pub fn may_divide_by_negative_zero(&self) -> bool {
        self.programs().iter().any(|program| program.may_divide_by_negative_zero())
    }

    /// For each program that may divide by -0 on the way to an output that the question reads, the
    /// plan of a proof that it never does so on this grid.
    pub fn on_zero_divisors(&self) -> Vec<Self> {
        let watched = Vec::from_iter(self.watched());
        let flagging =
            |program: &Arc<Program>| program.flagging_zero_divisors(&watched).map(Arc::new);
        let plan = |program: Arc<Program>, named_orders, any_order| {
            let zero = "0".parse().expect("a number is a target");
            let bound = Some((Measure::Error, &Real::ZERO));
            Self {
                program,
                losses: self.losses,
                grid: self.grid.clone(),
                selection: self.selection,
                target: Some(TargetJudge::new(zero, 0, Format::FP32, bound)),
                property: None,
                baseline: None,
                overflows: None,
                asked: self.asked.clone(),
                notices: Vec::new(),
                named_orders,
                any_order,
                unsafe_case: UnsafeCase::of_errors(
                    [[Signal::Output(0), Signal::Target]].into_iter(),
                ),
                partitions: None,
            }
        };
        let orders = || self.named_orders.iter().filter_map(flagging).collect();
        let tested = flagging(&self.program).map(|flag| plan(flag, orders(), self.any_order));
        let baseline = self.programs().baseline.and_then(flagging);
        tested
            .into_iter()
            .chain(baseline.map(|flag| plan(flag.clone(), vec![flag], None)))
            .collect()
    }

    /// For one of [those plans](Self::on_zero_divisors), whether some doubtful divisor is zero `at` a point.
    pub fn is_flagged(&self, at: &[Value], watch: &Watch) -> Result<bool> {
        let flags = Machine::new(&self.program).outputs_at(at, &mut Pace::new(watch))?;
        Ok(flags.iter().any(|flag| !flag.is_zero()))
    }

    /// Whether the point `at`, of box `part`, violates the claim, or has an output that isn't finite,
    /// whichever sign each of its zero divisors has.
    pub fn fails_for_any_sign(&self, part: usize, at: &[Value], watch: &Watch) -> Result<bool> {
        let outputs = |program: &Program| -> Result<Option<Vec<Vec<Value>>>> {
            let run = |own: &Program| Machine::new(own).outputs_at(at, &mut Pace::new(watch));
            program.with_each_sign(run)?.map(|each| each.iter().map(run).collect()).transpose()
        };
        let theirs = self.programs().baseline.map(|program| outputs(program)).transpose()?;
        let theirs: Vec<_> = match theirs {
            None => vec![None],
            Some(Some(each)) => each.into_iter().map(Some).collect(),
            Some(None) => return Ok(false),
        };
        let tile = Tile::of_point(part, at);
        let fails = |ours: &Vec<Value>| {
            theirs.iter().all(|theirs| {
                let mut findings = Records::keeping(1).findings();
                let both = Both { tested: &ours[..], baseline: theirs.as_deref() };
                self.watched().any(|k| !ours[k].is_finite())
                    || (self.judge_point(&tile, both, &mut findings).is_ok()
                        && findings.violations > 0)
            })
        };
        for order in &self.named_orders {
            if outputs(order)?.is_some_and(|each| each.iter().all(fails)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
