//! The steps for each kind of question. They say in intervals what the host's judges say exactly.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::expression::Part;
use super::{ALL, ANY, NEVER, SieveWriter, at_least, span};
use crate::engine::sieve::{Cells, Contest, Listing, Sieve, SieveStep, StepId};
use crate::judge::baseline::Doubt;
use crate::judge::{BaselineJudge, Margin, Measure, PropertyJudge, TargetJudge, Test};
use crate::number::enclosure::{Interval, Operator};
use crate::number::{Format, Mode, Rounding, Value};
use crate::question::grid::Tile;
use crate::question::property::{Comparison, Condition, Variable};

/// The step for each comparison that has one, by its address.
type Written = HashMap<*const Comparison, StepId>;

impl SieveWriter<'_> {
    pub fn ask_target(&mut self, judge: &TargetJudge) -> Option<()> {
        let target = self.target(&judge.target)?;
        let output = self.push(SieveStep::Output(judge.output))?;
        let is_broken = self.push(SieveStep::IsBroken(judge.output..judge.output + 1))?;
        let error = self.distance(output, target)?;
        let own = match judge.bound.as_ref().map(|bound| bound.measure) {
            None | Some(Measure::Error) => error,
            // A sieve finds last places as floats have them.
            Some(_) if !self.sieve.outputs.is_float() => return None,
            Some(Measure::Excess) => self.push(SieveStep::Excess(output, target))?,
            Some(Measure::Ulps) => {
                let per_ulp = self.push(SieveStep::PerUlp(target))?;
                self.push(SieveStep::Mul(error, per_ulp))?
            }
        };
        if let Some(bound) = &judge.bound {
            let exceeds = self.exceeds(own, bound.rough)?;
            self.sieve.violated = self.push(SieveStep::Max(exceeds, is_broken))?;
        }
        let mut tracked = [error, own].into_iter().enumerate().take(judge.tracked.len());
        tracked.try_for_each(|(slot, measure)| self.track(slot, measure, is_broken))
    }

    pub fn ask_baseline(&mut self, judge: &BaselineJudge) -> Option<()> {
        let [error, is_broken] = self.error_from_baseline(judge)?;
        if judge.tracks {
            self.track(0, error, is_broken)?;
        }
        if matches!(judge.test, Test::SameLeader) || (judge.tracks && self.width > 1) {
            self.sieve.changed = self.push(SieveStep::HasNewLeader)?;
        }
        let fails = match &judge.test {
            Test::Nothing => return Some(()),
            Test::Within(bound, _) => self.exceeds(error, *bound)?,
            Test::SameLeader => {
                let is_any_broken = self.push(SieveStep::IsBroken(0..self.width))?;
                let changes = self.unless_excused(self.sieve.changed, judge)?;
                self.push(SieveStep::Max(changes, is_any_broken))?
            }
            Test::SameSide(threshold) => {
                let changes = self.changes_side(judge.outputs.start, *threshold)?;
                self.unless_excused(changes, judge)?
            }
        };
        self.sieve.violated = self.push(SieveStep::Max(fails, is_broken))?;
        Some(())
    }

    /// The whole sieve for `cells`. Their score is the error, or where classes are compared, at least
    /// +0 unless the cell passes.
    pub fn for_cells(mut self, judge: &BaselineJudge, cells: Cells) -> Option<Sieve> {
        let score = if judge.compares_classes() {
            // A brick has only one score, and so none to spare for the worst error.
            (!judge.tracks).then(|| self.ask_baseline(judge))??;
            self.sieve.violated
        } else {
            let [error, is_broken] = self.error_from_baseline(judge)?;
            self.push(SieveStep::Max(error, is_broken))?
        };
        self.sieve.contests[0] = Contest { score, least: None };
        (self.sieve.cells, self.sieve.listed_violations) = (Some(cells), Listing::None);
        self.finish()
    }

    /// The error, and whether an output that it measures is not finite.
    fn error_from_baseline(&mut self, judge: &BaselineJudge) -> Option<[StepId; 2]> {
        let error = self.join(judge.outputs.clone(), ANY, |writer, k| {
            let [ours, theirs] =
                [writer.push(SieveStep::Output(k))?, writer.push(SieveStep::Baseline(k))?];
            writer.distance(ours, theirs)
        })?;
        Some([error, self.push(SieveStep::IsBroken(judge.outputs.clone()))?])
    }

    /// The step for the claim is the point's margin.
    pub fn ask_property(&mut self, judge: &PropertyJudge) -> Option<()> {
        let (grid, tile, written) = (self.grid, self.tile, &mut Written::new());
        let margin = self.join(judge.meeting(tile), ANY, |writer, part| {
            let margin = writer.condition(judge.condition(part), written)?;
            if grid.boxes[part].contains(tile) {
                return Some(margin);
            }
            let is_inside = writer.is_inside(&grid.boxes[part])?;
            writer.push(SieveStep::Min(margin, is_inside))
        })?;
        let runs = judge.outputs.chunk_by(|a, b| a + 1 == *b);
        let runs = runs.map(|run| Range { start: run[0], end: run[0] + run.len() });
        let is_broken =
            self.join(runs, ANY, |writer, run| writer.push(SieveStep::IsBroken(run)))?;
        self.sieve.violated = self.push(SieveStep::Max(margin, is_broken))?;

        let can_deepen = self.findings.may_deepen(&Margin::Infinity, tile);
        let least = self.findings.depth_to_reach(tile).filter(|_| can_deepen).map(at_least);
        self.sieve.contests[1] = Contest { score: self.sieve.violated, least };
        Some(())
    }

    /// Seeks the worst value of `measure` among the points that are not broken.
    ///
    /// Records are compared at 30 bits. An `f32` has fewer, so a point whose measure is at most one
    /// `f32` can't tie with a point whose measure is at least a greater one.
    fn track(&mut self, slot: usize, measure: StepId, is_broken: StepId) -> Option<()> {
        let is_sound = self.push(SieveStep::Neg(is_broken))?;
        let least = at_least(self.findings.bar(slot, self.tile).next_up()).max(0.0);
        let score = self.push(SieveStep::Min(measure, is_sound))?;
        self.sieve.contests[slot] = Contest { score, least: Some(least) };
        Some(())
    }

    fn distance(&mut self, a: StepId, b: StepId) -> Option<StepId> {
        let difference = self.push(SieveStep::Sub(a, b))?;
        self.push(SieveStep::Abs(difference))
    }

    /// At least +0 just where `measure` is above `bound`.
    fn exceeds(&mut self, measure: StepId, bound: Interval) -> Option<StepId> {
        // A measure that is not in doubt is a finite `f32`.
        if bound.lo >= f32::MAX.into() {
            return Some(NEVER);
        }
        let bound = self.push(SieveStep::Constant(span(bound)))?;
        let surplus = self.push(SieveStep::Sub(measure, bound))?;
        self.push(SieveStep::Strict(surplus))
    }

    /// At least +0 just where one of the network and the baseline is above `threshold`.
    fn changes_side(&mut self, output: usize, threshold: Value) -> Option<StepId> {
        // No output lies between the threshold and the `f32` at or below it.
        let threshold = Rounding::new(Format::FP32, Mode::Down).round(threshold).to_f64();
        let mut is_above = |value| {
            let value = self.push(value)?;
            let exceeds = self.exceeds(value, Interval::point(threshold))?;
            self.push(SieveStep::IsMet(exceeds))
        };
        let [ours, theirs] =
            [is_above(SieveStep::Output(output))?, is_above(SieveStep::Baseline(output))?];
        let either = self.push(SieveStep::Max(ours, theirs))?;
        let both = self.push(SieveStep::Min(ours, theirs))?;
        let not_both = self.push(SieveStep::Neg(both))?;
        self.push(SieveStep::Min(either, not_both))
    }

    /// At least +0 just where the class `changes`, and the baseline is sure of its own by the margin.
    fn unless_excused(&mut self, changes: StepId, judge: &BaselineJudge) -> Option<StepId> {
        let surplus = match &judge.doubt {
            None => return Some(changes),
            Some(Doubt { edges: Some(edges), .. }) => {
                let theirs = self.push(SieveStep::Baseline(judge.outputs.start))?;
                let [low, high] = edges.map(|edge| span(Interval::between(edge, edge)));
                let [low, high] = [low, high].map(|edge| self.push(SieveStep::Constant(edge)));
                let below = self.push(SieveStep::Sub(low?, theirs))?;
                let above = self.push(SieveStep::Sub(theirs, high?))?;
                self.push(SieveStep::Max(below, above))?
            }
            Some(doubt) => {
                let (lead, margin) = (self.lead()?, SieveStep::Constant(span(doubt.rough)));
                let margin = self.push(margin)?;
                self.push(SieveStep::Sub(lead, margin))?
            }
        };
        self.push(SieveStep::Min(changes, surplus))
    }

    /// How far the baseline's largest output is ahead of its second.
    fn lead(&mut self) -> Option<StepId> {
        let (mut first, mut second) = (self.push(SieveStep::Baseline(0))?, NEVER);
        for k in 1..self.width {
            let own = self.push(SieveStep::Baseline(k))?;
            let beaten = self.push(SieveStep::Min(first, own))?;
            second = self.push(SieveStep::Max(second, beaten))?;
            first = self.push(SieveStep::Max(first, own))?;
        }
        self.push(SieveStep::Sub(first, second))
    }

    fn condition(&mut self, condition: &Condition, written: &mut Written) -> Option<StepId> {
        let (parts, joint) = match condition {
            Condition::All(parts) => (parts, ALL),
            Condition::Any(parts) => (parts, ANY),
            Condition::Compare(comparison) => {
                let address = Arc::as_ptr(comparison);
                let step =
                    written.get(&address).copied().or_else(|| self.comparison(comparison))?;
                written.insert(address, step);
                return Some(step);
            }
        };
        self.join(parts, joint, |writer, part| writer.condition(part, written))
    }

    fn comparison(&mut self, comparison: &Comparison) -> Option<StepId> {
        let mut sum = Part::Constant(comparison.constant.rough);
        for (term, coefficient) in &comparison.terms {
            // A sieve has no step that rounds to a declared type.
            let value = match term.plain()? {
                Variable::Input(k) => self.input(k)?,
                Variable::Output(k) => self.output(k)?,
            };
            sum = match (&sum, coefficient.rough) {
                (Part::Constant(Interval { lo: 0.0, hi: 0.0 }), Interval::ONE) => value,
                (_, Interval::ONE) => self.combine(&sum, Operator::Add, &value)?,
                (_, Interval { lo: -1.0, hi: -1.0 }) => {
                    self.combine(&sum, Operator::Sub, &value)?
                }
                (_, factor) => {
                    let term = self.combine(&Part::Constant(factor), Operator::Mul, &value)?;
                    self.combine(&sum, Operator::Add, &term)?
                }
            };
        }
        let mut margin = self.step_of(&sum)?;
        if comparison.strict {
            margin = self.push(SieveStep::Strict(margin))?;
        }
        // A comparison of inputs alone only says whether those beside it apply.
        if comparison.reads_outputs { Some(margin) } else { self.push(SieveStep::IsMet(margin)) }
    }

    /// Whether a point lies in the box `whole`.
    fn is_inside(&mut self, whole: &Tile) -> Option<StepId> {
        let sides = self.tile.sides.iter().zip(&whole.sides).enumerate();
        let faces = sides.flat_map(|(k, (side, whole))| {
            let lower = (side.lo < whole.lo).then_some((k, whole.lo, true));
            lower.into_iter().chain((whole.hi < side.hi).then_some((k, whole.hi, false)))
        });
        let depth = self.join(faces, ALL, |writer, (k, at, is_lower)| {
            let (input, face) = (writer.input(k)?, Part::Constant(Interval::between(at, at)));
            let [high, low] = if is_lower { [&input, &face] } else { [&face, &input] };
            let depth = writer.combine(high, Operator::Sub, low)?;
            writer.step_of(&depth)
        })?;
        self.push(SieveStep::IsMet(depth))
    }
}
