//! Judging finished tiles, and adding them to a thread's summary.
//!
//! A tile is entered whole or not at all, so the summary is sound whenever the work is stopped.

mod audit;
mod summary;

pub(crate) use summary::Summary;
use summary::add;

use self::audit::Audit;
use super::cells::RanCells;
use super::check::{Replays, check_exponents, mismatch};
use super::context::Context;
use super::region::{Region, Task};
use crate::engine::{Outcome, Tally, Values, digest};
use crate::error::Result;
use crate::judge::mean::ErrorSums;
use crate::judge::{Effort, Findings, Ruling, View};
use crate::number::Extent;
use crate::plan::Both;
use crate::question::grid::{Grid, Tile};
use crate::watch::Watch;

/// Progress is passed on once this share of the run is done, or this many points were run.
const ANNOUNCED_SHARE: f64 = 1e-4;
const ANNOUNCED_POINTS: u128 = 1024;

/// A tile whose outputs are known, or about to be.
pub(crate) struct Leaf {
    pub task: Task,
    /// As in [`Region::reads`].
    pub reads: Vec<bool>,
    /// Whether a second engine has run it too.
    pub is_repeated: bool,
    /// A point of it to run through the original programs.
    pub replayed: Option<Tile>,
}

impl Leaf {
    /// `None` where an engine has kept the outputs to itself.
    fn views<'a>(&'a self, grid: &'a Grid, outcomes: &'a Both<Outcome>) -> Option<Both<View<'a>>> {
        let view = |Outcome { tally, outputs }: &'a Outcome| {
            let outputs = outputs.as_ref().ok_or(())?;
            Ok(View::new(grid, &self.task.tile, &self.reads, outputs, tally.extents.len()))
        };
        outcomes.as_ref().try_map::<_, ()>(view).ok()
    }
}

pub(crate) struct Ledger<'a> {
    context: &'a Context<'a>,
    summary: Summary,
    replays: Both<Replays>,
    audit: Audit,
    /// The share of the run that is done and not yet passed on.
    done: f64,
}

impl<'a> Ledger<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let summary = Summary::new(context.plan.program.outputs());
        Self {
            context,
            summary,
            replays: context.plan.programs().map(|_| Replays::default()),
            audit: Audit::default(),
            done: 0.0,
        }
    }

    pub fn close(self) -> Summary {
        self.context.advance(self.done);
        self.summary
    }

    /// Whether enough samples wait for [`Self::check_samples`] to fill a batch.
    pub fn has_many_samples(&self) -> bool {
        let width = self.context.plan.program.inputs;
        self.replays.tested.is_full(width) || self.audit.is_full(width)
    }

    /// Runs the points that were sampled from the tiles so far through the original programs. The
    /// findings at one that bounds have cleared must not be such as `contradict` them.
    pub fn check_samples(
        &mut self,
        contradict: &dyn Fn(&Findings) -> bool,
        watch: &Watch,
    ) -> Result<()> {
        let queues = self.context.checkers.as_ref().zip(self.replays.as_mut());
        self.summary.run.replayed +=
            queues.try_map(|(checker, queue)| queue.run(checker, watch))?.tested;
        self.summary.run.replayed += self.audit.run(self.context, contradict, watch)?;
        Ok(())
    }

    /// Enters the work of bounding a region, and the points that narrowing it has cleared.
    pub fn enter_bounded(&mut self, region: &Region) -> Result<()> {
        self.summary.run.bounded += u128::from(region.bounding_cost);
        self.summary.run.branches += u128::from(region.branches);
        for shortened in region.task.programs.iter() {
            check_exponents(&shortened.program.arithmetic, shortened.overflowed.into())?;
        }
        if let Some(before) = &region.before_narrowing {
            self.enter_cleared(before, &[&region.task.tile], region.bounding_cost);
        }
        Ok(())
    }

    /// Enters the cells of a region that were cleared.
    pub fn enter_cells(&mut self, Region { task, bounding_cost, .. }: &Region, cells: &RanCells) {
        let run = &mut self.summary.run;
        run.cells += cells.count as u128;
        run.cells_cross_checked += cells.repeated as u128;
        run.work += cells.count as u128 * u128::from(task.cost());
        let open = Vec::from_iter(cells.open.iter().map(|task| &task.tile));
        self.enter_cleared(&task.tile, &open, *bounding_cost);
        self.context.advance(std::mem::take(&mut self.done));
    }

    /// Enters the points of `tile` outside its parts `open`, which don't meet, as passing.
    fn enter_cleared(&mut self, tile: &Tile, open: &[&Tile], bounding_cost: u64) {
        let (context, grid) = (self.context, &self.context.plan.grid);
        self.audit.sample(context, tile, open, bounding_cost);
        let cleared =
            open.iter().fold(grid.len(tile), |all, part| all.saturating_sub(grid.len(part)));
        add(&mut self.summary.points, cleared);
        add(&mut self.summary.run.settled, cleared);
        self.done +=
            context.share_of(tile) - open.iter().map(|part| context.share_of(part)).sum::<f64>();
    }

    /// Enters a region on which the goal has ruled from its bounds.
    pub fn enter_settled(&mut self, region: &Region, ruling: Ruling) {
        let (grid, Task { tile, programs, .. }) = (&self.context.plan.grid, &region.task);
        let mut findings = self.context.records().findings();
        if ruling == Ruling::AllFail {
            findings.fail_all(grid, tile);
        } else {
            self.audit.sample(self.context, tile, &[], region.bounding_cost);
        }
        if let Some(point) = self.context.point_to_replay(tile, region.bounding_cost, 0) {
            let expected =
                region.bounds.as_ref().zip(programs.as_ref()).map(|(bounds, shortened)| {
                    (
                        bounds.outputs.clone(),
                        bounds.finiteness_known.then_some(shortened.overflowed),
                    )
                });
            self.replay(&point, expected);
        }
        let non_finite = if programs.tested.overflowed { grid.len(tile) } else { 0 };
        self.commit(tile, findings, non_finite, 0);
    }

    /// Enters a region whose bounds give each output one value, or gives its task back if judging
    /// takes too long.
    pub fn enter_constant(
        &mut self,
        Region { task, bounds, reads, bounding_cost, .. }: Region,
    ) -> Result<Option<Task>> {
        let outcomes = bounds.zip(task.programs.as_ref()).map(|(bounds, shortened)| {
            let outputs =
                Values::new(shortened.program.output_format, bounds.constant().unwrap_or_default());
            let digest = digest::hash(&outputs, 0, outputs.len());
            Outcome {
                tally: Tally { non_finite: 0, digest, extents: bounds.outputs },
                outputs: Some(outputs),
            }
        });
        let replayed = self.context.point_to_replay(&task.tile, bounding_cost, 0);
        let leaf = Leaf { task, reads: vec![false; reads.len()], is_repeated: false, replayed };
        Ok((!self.enter(&leaf, 0, outcomes)?).then_some(leaf.task))
    }

    /// Judges a leaf, of which `evaluated` points were run, and adds it to the summary. Returns false
    /// instead if judging takes too long.
    pub fn enter(&mut self, leaf: &Leaf, evaluated: u128, outcomes: Both<Outcome>) -> Result<bool> {
        let (plan, grid, tile) = (self.context.plan, &self.context.plan.grid, &leaf.task.tile);
        let views = leaf.views(grid, &outcomes);
        let mut findings = self.context.records().findings();
        let extents = outcomes.as_ref().map(|outcome| &outcome.tally.extents[..]);
        let is_judged = match (plan.screen(tile, extents, &findings), &views) {
            (Some(ruling), _) => {
                if ruling == Ruling::AllFail {
                    findings.fail_all(grid, tile);
                }
                true
            }
            (None, Some(views)) => {
                plan.judge(views, &mut findings, &mut Effort::new(&self.context.watch))?
            }
            (None, None) => false,
        };
        let sums = match (self.context.weights, &views) {
            _ if !is_judged => None,
            (None, _) => Some(ErrorSums::default()),
            (Some(weights), views) => {
                let views = views.as_ref().expect("engines return the outputs for a mean");
                let effort = &mut Effort::new(&self.context.watch);
                plan.sum_errors((views, extents.tested), weights, effort)?
            }
        };
        let Some(sums) = sums else {
            self.context.keep(findings);
            return Ok(false);
        };
        self.enter_judged(leaf, evaluated, outcomes, findings)?;
        self.summary.error_sums.merge(&sums);
        Ok(true)
    }

    /// The same, for a leaf that has been judged.
    pub fn enter_judged(
        &mut self,
        leaf: &Leaf,
        evaluated: u128,
        outcomes: Both<Outcome>,
        mut findings: Findings,
    ) -> Result<()> {
        let (grid, tile) = (&self.context.plan.grid, &leaf.task.tile);
        let views = leaf.views(grid, &outcomes);
        let points = grid.len(tile);
        let non_finite =
            outcomes.as_ref().zip(leaf.task.programs.as_ref()).map(|(outcome, shortened)| {
                let counted = u128::from(outcome.tally.non_finite) * (points / evaluated.max(1));
                if shortened.overflowed { points } else { counted }
            });
        if self.context.plan.overflows.is_some() && non_finite.tested > 0 {
            self.judge_overflows(leaf, non_finite.tested, &mut findings)?;
        }
        if let Some(point) = &leaf.replayed {
            let rows: Both<Vec<_>> = match &views {
                Some(views) => views.as_ref().map(|view| {
                    let row = (view.offsets(point)[0]..).take(view.width);
                    row.map(|index| view.values.get(index)).collect()
                }),
                // The outputs stayed on the device. What is at stake here is the pruning.
                None => {
                    let outputs =
                        self.context.run_shortened(&leaf.task, std::slice::from_ref(point))?;
                    outputs.row(0).map(<[_]>::to_vec)
                }
            };
            let expected = rows.zip(non_finite).map(|(row, non_finite)| {
                let is_non_finite =
                    (non_finite == 0 || non_finite == points).then_some(non_finite > 0);
                (row.into_iter().map(Extent::of).collect(), is_non_finite)
            });
            self.replay(point, expected);
        }
        if let Some(views) = &views {
            let mut sinks = self.context.sinks.iter();
            sinks.try_for_each(|sink| sink.take(self.context, views, non_finite.tested))?;
        }
        let tally = &outcomes.tested.tally;
        self.summary.cover(tally.digest.wrapping_mul(self.collapsed_factor(leaf)), &tally.extents);
        self.summary.run.work += evaluated * u128::from(leaf.task.cost());
        self.summary.run.cross_checked += if leaf.is_repeated { evaluated } else { 0 };
        self.commit(tile, findings, non_finite.tested, evaluated);
        Ok(())
    }

    /// Counts the `non_finite` points of a leaf as violations, and keeps the first ones.
    fn judge_overflows(
        &self,
        leaf: &Leaf,
        non_finite: u128,
        findings: &mut Findings,
    ) -> Result<()> {
        let (context, Task { tile, programs, .. }) = (self.context, &leaf.task);
        if non_finite == context.plan.grid.len(tile) {
            findings.fail_all(&context.plan.grid, tile);
        } else {
            context.find_non_finite(&programs.tested.program, (tile, &leaf.reads), findings)?;
        }
        if !findings.improved() && context.records().violations.is_empty() {
            return Err(mismatch(format!(
                "the host finds no overflow in {tile}, where one was counted"
            )));
        }
        findings.violations = non_finite;
        Ok(())
    }

    fn commit(&mut self, tile: &Tile, findings: Findings, non_finite: u128, evaluated: u128) {
        let points = self.context.plan.grid.len(tile);
        let summary = &mut self.summary;
        add(&mut summary.points, points);
        add(&mut summary.violations, findings.violations);
        add(&mut summary.undecided, findings.undecided);
        add(&mut summary.changed, findings.changed);
        add(&mut summary.non_finite, non_finite);
        add(&mut summary.run.evaluated, evaluated);
        add(&mut summary.run.settled, points - evaluated);
        self.context.keep(findings);
        self.done += self.context.share_of(tile);
        if evaluated > ANNOUNCED_POINTS || self.done > ANNOUNCED_SHARE {
            self.context.advance(std::mem::take(&mut self.done));
        }
    }

    /// The digest's factors that a job leaves out: those of the collapsed axes, and of the box.
    fn collapsed_factor(&self, Leaf { task: Task { tile, .. }, reads, .. }: &Leaf) -> u64 {
        let grid = &self.context.plan.grid;
        let collapsed = grid.lengths(tile).enumerate().filter(|&(k, _)| !reads[k]);
        let factors = collapsed.map(|(k, length)| {
            digest::factor(digest::axis_seed(k), grid.position(tile, k), length as u64)
        });
        let of_box = digest::factor(digest::axis_seed(reads.len()), tile.part as u64, 1);
        factors.fold(of_box, u64::wrapping_mul)
    }

    /// Queues `point` for the original programs, with what each output was taken to lie within,
    /// and whether the point was taken to be non-finite, if that is known.
    fn replay(&mut self, point: &Tile, expected: Both<(Vec<Extent>, Option<bool>)>) {
        for (queue, (outputs, non_finite)) in self.replays.as_mut().zip(expected) {
            queue.add(point.sides.iter().map(|side| side.lo), outputs, non_finite);
        }
    }
}
