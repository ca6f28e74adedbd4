//! Judging finished tiles, and adding them to a thread's summary.

use super::Both;
use super::audit::Audit;
use super::check::{Replays, check_exponents};
use super::region::{Region, Task};
use super::sampler::Repeat;
use super::summary::Summary;
use super::walk::Shared;
use crate::engine::{Outcome, Tally, Values, digest};
use crate::error::Result;
use crate::judge::{Effort, Findings, Ruling, View};
use crate::number::Extent;
use crate::question::grid::{Grid, Tile};

/// Progress is passed on once this share of the run is done, or this many points were run.
const ANNOUNCED_SHARE: f64 = 1e-4;
const ANNOUNCED_POINTS: u128 = 1024;

/// A tile whose outputs are known, or about to be.
pub(super) struct Leaf {
    pub task: Task,
    /// As in [`Region::reads`].
    pub reads: Vec<bool>,
    pub repeat: Repeat,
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

pub(super) struct Ledger<'a> {
    shared: &'a Shared<'a>,
    summary: Summary,
    replays: Both<Replays>,
    audit: Audit,
    /// The share of the run that is done and not yet passed on.
    done: f64,
}

impl<'a> Ledger<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        let summary = Summary::new(shared.plan.program.outputs());
        Self {
            shared,
            summary,
            replays: shared.plan.programs().map(|_| Replays::default()),
            audit: Audit::default(),
            done: 0.0,
        }
    }

    /// Replays what still waits, and returns the summary.
    pub fn close(mut self) -> Result<Summary> {
        let queues = self.shared.checkers.as_ref().zip(self.replays.as_mut());
        self.summary.run.replayed +=
            queues.try_map(|(checker, queue)| checker.finish_replays(queue))?.tested;
        self.summary.run.replayed += self.audit.finish(self.shared)?;
        self.shared.advance(self.done);
        Ok(self.summary)
    }

    /// Enters the work of bounding a region, and the points that narrowing it has cleared.
    pub fn enter_bounded(&mut self, region: &Region) -> Result<()> {
        self.summary.run.bounded += u128::from(region.bounded);
        for shortened in region.task.programs.iter() {
            check_exponents(&shortened.program.arithmetic, shortened.overflowed.into())?;
        }
        let Some(before) = &region.before_narrowing else { return Ok(()) };
        self.enter_cleared(before, &[&region.task.tile], region.bounded)
    }

    /// Enters a region whose cells were run, and cleared but for the tasks in `open`. A second engine
    /// has `repeated` some.
    pub fn enter_cells(
        &mut self,
        Region { task, bounded, .. }: &Region,
        open: &[Task],
        [cells, repeated]: [usize; 2],
    ) -> Result<()> {
        let run = &mut self.summary.run;
        run.cells += cells as u128;
        run.cells_cross_checked += repeated as u128;
        run.work += cells as u128 * u128::from(task.cost());
        let open = Vec::from_iter(open.iter().map(|task| &task.tile));
        self.enter_cleared(&task.tile, &open, *bounded)?;
        self.shared.advance(std::mem::take(&mut self.done));
        Ok(())
    }

    /// Enters the points of `tile` outside its parts `open`, which don't meet, as passing.
    fn enter_cleared(&mut self, tile: &Tile, open: &[&Tile], bounded: u64) -> Result<()> {
        let (shared, grid) = (self.shared, &self.shared.plan.grid);
        self.summary.run.replayed += self.audit.sample(shared, tile, open, bounded)?;
        let cleared =
            open.iter().fold(grid.len(tile), |all, part| all.saturating_sub(grid.len(part)));
        self.summary.count([cleared, 0, 0, 0, 0]);
        self.summary.run.settled = self.summary.run.settled.saturating_add(cleared);
        self.done +=
            shared.share_of(tile) - open.iter().map(|part| shared.share_of(part)).sum::<f64>();
        Ok(())
    }

    /// Enters a region on which the goal has ruled from its bounds.
    pub fn enter_settled(&mut self, region: &Region, ruling: Ruling) -> Result<()> {
        let (grid, Task { tile, programs, .. }) = (&self.shared.plan.grid, &region.task);
        let mut findings = self.shared.records().findings();
        if ruling == Ruling::AllFail {
            findings.fail_all(grid, tile);
        } else {
            self.summary.run.replayed +=
                self.audit.sample(self.shared, tile, &[], region.bounded)?;
        }
        if let Some(point) = self.shared.point_to_replay(tile, region.bounded, 0) {
            let expected =
                region.bounds.as_ref().zip(programs.as_ref()).map(|(bounds, shortened)| {
                    (
                        bounds.outputs.clone(),
                        bounds.finiteness_known.then_some(shortened.overflowed),
                    )
                });
            self.replay(&point, expected)?;
        }
        let non_finite = if programs.tested.overflowed { grid.len(tile) } else { 0 };
        self.commit(tile, findings, non_finite, 0);
        Ok(())
    }

    /// As [`Self::enter`], for a region whose bounds give each output one value.
    pub fn enter_constant(
        &mut self,
        Region { task, bounds, reads, bounded, .. }: Region,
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
        let replayed = self.shared.point_to_replay(&task.tile, bounded, 0);
        self.enter(
            Leaf { task, reads: vec![false; reads.len()], repeat: Repeat::Never, replayed },
            0,
            outcomes,
        )
    }

    /// Judges a leaf, of which `evaluated` points were run, and adds it to the summary. Gives its
    /// task back instead if judging takes too long.
    pub fn enter(
        &mut self,
        leaf: Leaf,
        evaluated: u128,
        outcomes: Both<Outcome>,
    ) -> Result<Option<Task>> {
        let (plan, grid, tile) = (self.shared.plan, &self.shared.plan.grid, &leaf.task.tile);
        let views = leaf.views(grid, &outcomes);
        let mut findings = self.shared.records().findings();
        let extents = outcomes.as_ref().map(|outcome| &outcome.tally.extents[..]);
        let is_judged = match (plan.screen(tile, extents, &findings), &views) {
            (Some(ruling), _) => {
                if ruling == Ruling::AllFail {
                    findings.fail_all(grid, tile);
                }
                true
            }
            (None, Some(views)) => {
                plan.judge(views, &mut findings, &mut Effort::new(&self.shared.cancelled))?
            }
            (None, None) => false,
        };
        if !is_judged {
            self.shared.keep(findings);
            return Ok(Some(leaf.task));
        }
        self.enter_judged(leaf, evaluated, outcomes, findings).map(|()| None)
    }

    /// The same, for a leaf that has been judged.
    pub fn enter_judged(
        &mut self,
        leaf: Leaf,
        evaluated: u128,
        outcomes: Both<Outcome>,
        findings: Findings,
    ) -> Result<()> {
        let (grid, tile) = (&self.shared.plan.grid, &leaf.task.tile);
        let views = leaf.views(grid, &outcomes);
        let points = grid.len(tile);
        let non_finite =
            outcomes.as_ref().zip(leaf.task.programs.as_ref()).map(|(outcome, shortened)| {
                let counted = u128::from(outcome.tally.non_finite) * (points / evaluated.max(1));
                if shortened.overflowed { points } else { counted }
            });
        if let Some(point) = &leaf.replayed {
            let rows: Both<Vec<_>> = match &views {
                Some(views) => views.as_ref().map(|view| {
                    let row = (view.offsets(point)[0]..).take(view.width);
                    row.map(|index| view.values.get(index)).collect()
                }),
                // The outputs stayed on the device. What is at stake here is the pruning.
                None => {
                    let outputs =
                        self.shared.run_shortened(&leaf.task, std::slice::from_ref(point))?;
                    outputs.row(0).map(<[_]>::to_vec)
                }
            };
            let expected = rows.zip(non_finite).map(|(row, non_finite)| {
                let is_non_finite =
                    (non_finite == 0 || non_finite == points).then_some(non_finite > 0);
                (row.into_iter().map(Extent::of).collect(), is_non_finite)
            });
            self.replay(point, expected)?;
        }
        if let (Some(views), Some(dump)) = (&views, self.shared.dump) {
            dump.write(&views.tested)?;
        }
        if let (Some(views), Some(canvas)) = (&views, self.shared.canvas) {
            canvas.paint(self.shared.plan, views, non_finite.tested, &self.shared.cancelled)?;
        }
        let tally = &outcomes.tested.tally;
        self.summary.cover(tally.digest.wrapping_mul(self.collapsed_factor(&leaf)), &tally.extents);
        self.summary.run.work += evaluated * u128::from(leaf.task.cost());
        self.summary.run.cross_checked += if leaf.repeat == Repeat::Always { evaluated } else { 0 };
        self.commit(tile, findings, non_finite.tested, evaluated);
        Ok(())
    }

    fn commit(&mut self, tile: &Tile, findings: Findings, non_finite: u128, evaluated: u128) {
        let points = self.shared.plan.grid.len(tile);
        self.summary.count([
            points,
            findings.violations,
            findings.undecided,
            findings.changed,
            non_finite,
        ]);
        let run = &mut self.summary.run;
        run.evaluated += evaluated;
        run.settled = run.settled.saturating_add(points - evaluated);
        self.shared.keep(findings);
        self.done += self.shared.share_of(tile);
        if evaluated > ANNOUNCED_POINTS || self.done > ANNOUNCED_SHARE {
            self.shared.advance(std::mem::take(&mut self.done));
        }
    }

    /// The digest's factors that a job leaves out: those of the collapsed axes, and of the box.
    fn collapsed_factor(&self, Leaf { task: Task { tile, .. }, reads, .. }: &Leaf) -> u64 {
        let grid = &self.shared.plan.grid;
        let collapsed = grid.lengths(tile).enumerate().filter(|&(k, _)| !reads[k]);
        let factors = collapsed.map(|(k, length)| {
            digest::factor(digest::axis_seed(k), grid.position(tile, k), length as u64)
        });
        let of_box = digest::factor(digest::axis_seed(reads.len()), tile.part as u64, 1);
        factors.fold(of_box, u64::wrapping_mul)
    }

    /// Queues `point` for the original programs, with what each output was taken to lie within,
    /// and whether the point was taken to be non-finite, if that is known.
    fn replay(&mut self, point: &Tile, expected: Both<(Vec<Extent>, Option<bool>)>) -> Result<()> {
        let queues = self.shared.checkers.as_ref().zip(self.replays.as_mut()).zip(expected);
        let replayed = queues.try_map(|((checker, queue), (outputs, non_finite))| {
            checker.replay(
                queue,
                point.sides.iter().map(|side| side.lo),
                outputs.into_iter(),
                non_finite,
            )
        });
        self.summary.run.replayed += replayed?.tested;
        Ok(())
    }
}
