//! One thread's share of a walk: shorten a tile, then settle it, cut it, or run and judge it.

use std::sync::atomic::Ordering;

use super::check::{Replays, check_exponents, run_one};
use super::cut;
use super::frontier::{Frontier, Task, lock};
use super::plan::Goal;
use super::random::Dice;
use super::summary::Summary;
use super::walk::Shared;
use crate::bounds::{Bounds, Shortened};
use crate::engine::{Job, Outcome, Tally, Values, digest};
use crate::error::Result;
use crate::judge::{Effort, Findings, Ruling, View};
use crate::number::Extent;
use crate::question::grid::Tile;

const MAX_BATCH_JOBS: usize = 4096;
/// A tile that is dumped is written point by point, however little of it has to be run.
const MAX_DUMPED_POINTS: u128 = 1 << 22;

pub(super) struct Worker<'a> {
    shared: &'a Shared<'a>,
    stack: Vec<Task>,
    batch: Vec<(Leaf, Job)>,
    batch_work: u64,
    replays: Replays,
    summary: Summary,
    /// The share of the run that is done and not yet announced.
    done: f64,
}

/// A tile whose outputs are known, or about to be.
struct Leaf {
    task: Task,
    /// The inputs that the outputs depend on. The others are collapsed.
    reads: Vec<bool>,
    /// Whether the second engine repeats it.
    repeated: bool,
    /// A point of it to run through the original network.
    replayed: Option<Tile>,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        let summary = Summary::new(shared.plan.program.outputs());
        Self {
            shared,
            stack: Vec::new(),
            batch: Vec::new(),
            batch_work: 0,
            replays: Replays::default(),
            summary,
            done: 0.0,
        }
    }

    /// Works until the frontier is empty or paused.
    pub fn work(mut self, frontier: &Frontier) -> Result<Summary> {
        /// However this thread ends, the others must not wait for it.
        struct Leaving<'f>(&'f Frontier);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.pause();
            }
        }
        let _leaving = Leaving(frontier);
        while !frontier.is_paused() && !self.shared.cancelled.load(Ordering::Relaxed) {
            let task = match self.stack.pop().or_else(|| frontier.try_take()) {
                Some(task) => task,
                None if !self.batch.is_empty() => {
                    self.run_batch()?;
                    continue;
                }
                None => match frontier.take() {
                    Some(task) => task,
                    None => break,
                },
            };
            self.visit(task)?;
            if self.stack.len() > 1 && frontier.is_hungry() {
                frontier.give([self.stack.remove(0)]);
            }
        }
        self.run_batch()?;
        self.summary.run.replayed += self.shared.checker.finish_replays(&mut self.replays)?;
        self.shared.advance(self.done);
        frontier.give(self.stack);
        Ok(self.summary)
    }

    fn visit(&mut self, Task { tile, network: parent }: Task) -> Result<()> {
        let (plan, grid) = (self.shared.plan, &self.shared.plan.grid);
        if self.shared.dump.is_some() && grid.len(&tile) > MAX_DUMPED_POINTS {
            return self.push(self.halves(&tile, |_| true), Task { tile, network: parent });
        }
        let varying: Vec<_> = tile.sides.iter().map(|side| side.lo != side.hi).collect();
        if !self.shared.prunes {
            let task = Task { tile, network: parent };
            if grid.len(&task.tile) > self.shared.engines.job_points(&plan.program) {
                return self.push(self.halves(&task.tile, |_| true), task);
            }
            return self.enqueue(task, varying, None);
        }
        let bounded = parent.program.cost();
        let (network, mut bounds) = parent.within(&plan.loaded(&tile));
        self.summary.run.bounded += u128::from(bounded);
        let task = Task { tile, network };
        if plan.rival.is_some() {
            bounds.reads = varying;
        } else if self.settle(&task, &bounds, bounded)? {
            return Ok(());
        }
        let (tile, program) = (&task.tile, &task.network.program);
        let points = self.points_to_run(tile, &bounds.reads);
        let most = self.shared.engines.job_points(program);
        // Small tiles are worth cutting only while that keeps shortening the program.
        let shrinks = program.cost() * 4 < bounded * 3 || program.cost() > 1 << 16;
        let faces = (points > most || (points > most / 32 && shrinks))
            .then(|| cut::at_face(plan, tile, program))
            .flatten();
        match faces {
            None if points <= most.div_ceil(if shrinks { 4 } else { 1 }) => {
                self.enqueue(task, bounds.reads, Some(bounded))
            }
            None => self.push(cut::to_shorten(plan, tile, program, &bounds, points), task),
            halves => self.push(halves, task),
        }
    }

    /// Accounts for a tile from its bounds alone, if they are enough.
    fn settle(&mut self, task: &Task, bounds: &Bounds, bounded: u64) -> Result<bool> {
        let (plan, tile) = (self.shared.plan, &task.tile);
        let replayed = self.point_to_replay(tile, bounded, 0);
        if let Some(outputs) = bounds.constant() {
            let outputs = Values::new(plan.program.output_format, outputs);
            let digest = digest::hash(&outputs, 0, outputs.len());
            let outcome = Outcome {
                tally: Tally { non_finite: 0, digest, extents: bounds.outputs.clone() },
                outputs: Some(outputs),
            };
            self.account(
                Leaf {
                    task: task.clone(),
                    reads: vec![false; tile.sides.len()],
                    repeated: false,
                    replayed,
                },
                None,
                &outcome,
            )?;
            return Ok(true);
        }
        if plan.goal == Goal::Sweep || (plan.goal == Goal::FiniteProof && !bounds.finiteness_known)
        {
            return Ok(false);
        }
        let mut findings = self.shared.records().findings();
        match plan.screen(tile, &bounds.outputs, &findings) {
            None => return Ok(false),
            Some(Ruling::AllFail) => findings.fail_all(&plan.grid, tile),
            Some(_) => {}
        }
        if let Some(point) = replayed {
            let non_finite = bounds.finiteness_known.then_some(task.network.overflowed);
            self.replay(&point, bounds.outputs.iter().copied(), non_finite)?;
        }
        let points = plan.grid.len(tile);
        self.commit(tile, findings, if task.network.overflowed { points } else { 0 }, 0);
        Ok(true)
    }

    /// Adds a tile to the batch. `bounded` is what bounding it cost, if it was pruned.
    fn enqueue(&mut self, mut task: Task, reads: Vec<bool>, bounded: Option<u64>) -> Result<()> {
        let (cost, mut dice) = (task.network.program.cost(), Dice::seeded(&task.tile));
        let points = self.points_to_run(&task.tile, &reads);
        let mut replayed = bounded
            .and_then(|bounded| self.point_to_replay(&task.tile, bounded, points as u64 * cost));
        // The second engine may be far slower, so a sample is a small job cut out of the tile.
        let sample = self.shared.checker.points_to_repeat(points, cost, &mut dice);
        while sample > 0 && self.points_to_run(&task.tile, &reads) > sample {
            let Some(mut halves) = self.halves(&task.tile, |k| reads[k]) else { break };
            halves.rotate_left(dice.below(2) as usize);
            let [kept, other] = halves;
            let replayed = replayed.take_if(|point| other.contains(point));
            self.add(Leaf {
                task: Task { tile: other, network: task.network.clone() },
                reads: reads.clone(),
                repeated: false,
                replayed,
            });
            task.tile = kept;
        }
        self.add(Leaf { task, reads, repeated: sample > 0, replayed });
        let is_full = self.batch_work >= self.shared.engines.main.engine.batch_work()
            || self.batch.len() >= MAX_BATCH_JOBS;
        if is_full { self.run_batch() } else { Ok(()) }
    }

    fn add(&mut self, leaf: Leaf) {
        let job = self.shared.plan.job(&leaf.task.network.program, &leaf.task.tile, &leaf.reads);
        self.batch_work += job.work();
        self.batch.push((leaf, job));
    }

    fn run_batch(&mut self) -> Result<()> {
        let (leaves, jobs): (Vec<_>, Vec<_>) = self.batch.drain(..).unzip();
        if jobs.is_empty() {
            return Ok(());
        }
        self.batch_work = 0;
        let (shared, findings) = (self.shared, self.shared.records().findings());
        let wanted = |index: usize, tally: &Tally| {
            let leaf: &Leaf = &leaves[index];
            shared.dump.is_some()
                || leaf.replayed.is_some()
                || shared.plan.screen(&leaf.task.tile, &tally.extents, &findings).is_none()
        };
        let outcomes = shared.engines.main.engine.run(&jobs, &wanted)?;
        for ((leaf, job), outcome) in leaves.into_iter().zip(&jobs).zip(outcomes) {
            if leaf.repeated {
                shared.checker.repeat(job, &outcome)?;
            }
            check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
            self.account(leaf, Some(job), &outcome)?;
        }
        Ok(())
    }

    /// Judges a leaf and adds it to the summary, or cuts it where judging takes too long.
    fn account(
        &mut self,
        leaf: Leaf,
        job: Option<&Job>,
        Outcome { tally, outputs }: &Outcome,
    ) -> Result<()> {
        let (plan, grid, tile) = (self.shared.plan, &self.shared.plan.grid, &leaf.task.tile);
        let view = outputs
            .as_ref()
            .map(|outputs| View::new(grid, tile, &leaf.reads, outputs, tally.extents.len()));
        let mut findings = self.shared.records().findings();
        let judged = match (plan.screen(tile, &tally.extents, &findings), &view) {
            (Some(ruling), _) => {
                if ruling == Ruling::AllFail {
                    findings.fail_all(grid, tile);
                }
                true
            }
            (None, Some(view)) => self.judge(view, &leaf.reads, &mut findings)?,
            (None, None) => false,
        };
        if !judged {
            self.shared.keep(findings);
            if self.shared.cancelled.load(Ordering::Relaxed) {
                self.stack.push(leaf.task);
                return Ok(());
            }
            return self.push(cut::to_judge(plan, tile), leaf.task.clone());
        }
        let (points, evaluated) = (grid.len(tile), job.map_or(0, Job::len) as u128);
        let non_finite = if leaf.task.network.overflowed {
            points
        } else {
            u128::from(tally.non_finite) * (points / evaluated.max(1))
        };
        if let (Some(view), Some(point)) = (&view, &leaf.replayed) {
            let start = view.offsets(point)[0];
            let outputs =
                (start..start + view.width).map(|index| Extent::of(view.values.get(index)));
            self.replay(
                point,
                outputs,
                (non_finite == 0 || non_finite == points).then_some(non_finite > 0),
            )?;
        }
        if let (Some(view), Some(dump)) = (&view, self.shared.dump) {
            dump.write(view)?;
        }
        self.summary.cover(tally.digest.wrapping_mul(self.collapsed_factor(&leaf)), &tally.extents);
        self.summary.run.work += u128::from(job.map_or(0, Job::work));
        self.summary.run.cross_checked += if leaf.repeated { evaluated } else { 0 };
        self.commit(tile, findings, non_finite, evaluated);
        Ok(())
    }

    /// Returns false if it gave up.
    fn judge(&self, view: &View, reads: &[bool], findings: &mut Findings) -> Result<bool> {
        let (plan, mut effort) = (self.shared.plan, Effort::new(&self.shared.cancelled));
        if let (Some((judge, program)), Some(engine)) = (&plan.rival, &self.shared.rival) {
            let rival = run_one(engine, &plan.job(program, view.tile, reads))?;
            judge.judge(view, &rival.outputs, findings)?;
        }
        let by_target = plan
            .target
            .as_ref()
            .map_or(Ok(true), |judge| judge.judge(view, findings, &mut effort))?;
        Ok(by_target
            && plan.property.as_ref().is_none_or(|judge| judge.judge(view, findings, &mut effort)))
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
        if evaluated > 1024 || self.done > 1e-4 {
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
        factors.fold(
            digest::factor(digest::axis_seed(reads.len()), tile.part as u64, 1),
            u64::wrapping_mul,
        )
    }

    fn point_to_replay(&self, tile: &Tile, bounded: u64, work: u64) -> Option<Tile> {
        let mut dice = Dice::seeded((tile, work));
        let chosen = self.shared.checker.should_replay(bounded, work, &mut dice);
        chosen.then(|| dice.point_in(&self.shared.plan.grid, tile))
    }

    fn replay(
        &mut self,
        point: &Tile,
        outputs: impl Iterator<Item = Extent>,
        non_finite: Option<bool>,
    ) -> Result<()> {
        let inputs = point.sides.iter().map(|side| self.shared.plan.load(side.lo));
        self.summary.run.replayed +=
            self.shared.checker.replay(&mut self.replays, inputs, outputs, non_finite)?;
        Ok(())
    }

    fn points_to_run(&self, tile: &Tile, reads: &[bool]) -> u128 {
        let lengths = self.shared.plan.grid.lengths(tile).zip(reads);
        lengths
            .filter(|(_, read)| **read)
            .fold(1, |points, (length, _)| points.saturating_mul(length))
    }

    fn halves(&self, tile: &Tile, eligible: impl Fn(usize) -> bool) -> Option<[Tile; 2]> {
        let grid = &self.shared.plan.grid;
        let axis = grid.longest_axis(tile, eligible)?;
        grid.halve(tile, axis).or_else(|| grid.halve_width(tile, axis))
    }

    /// Goes on with the halves of a task, or leaves it open for good if there are none.
    fn push(&mut self, halves: Option<[Tile; 2]>, Task { tile, network }: Task) -> Result<()> {
        let child = |tile| Task { tile, network: Shortened::clone(&network) };
        match halves {
            Some(halves) => self.stack.extend(halves.into_iter().rev().map(child)),
            None => lock(&self.shared.abandoned).push(tile),
        }
        Ok(())
    }
}
