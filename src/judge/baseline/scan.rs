//! Comparing every row of a tile's outputs with the baseline's.

use fearless_simd::{Level, dispatch};

use super::{BaselineJudge, Test};
use crate::engine::Values;
use crate::error::{Result, refuse};
use crate::judge::classes::leader;
use crate::judge::measure::reported;
use crate::judge::{Findings, View};
use crate::number::enclosure::Interval;
use crate::number::{Value, larger};

/// Rows are first looked at this many at a time.
const STRETCH: usize = 256;

/// A difference of two `f32` is off by at most 2^-53 of itself in `f64`, and is never subnormal.
const SLACK: f64 = 1.0 / (1u64 << 50) as f64;

/// A pass over the rows of one tile.
struct Scan<'a> {
    judge: &'a BaselineJudge,
    view: &'a View<'a>,
    theirs: &'a Values,
    findings: &'a mut Findings,
    /// The points that a row stands for.
    copies: u128,
    /// No later row whose error is at most this is a new record.
    bar: f64,
    wants_violations: bool,
}

impl BaselineJudge {
    /// `theirs` is laid out as the view's own values are.
    pub fn judge(&self, view: &View, theirs: &Values, findings: &mut Findings) -> Result<()> {
        let rows = theirs.len() / view.width;
        let mut scan = Scan {
            judge: self,
            view,
            theirs,
            copies: view.grid.len(&view.points_of(0)),
            bar: if self.tracks { findings.bar(0, view.tile) } else { f64::MAX },
            wants_violations: findings.wants_violations(view.tile),
            findings,
        };
        for first in (0..rows).step_by(STRETCH) {
            let stretch = first..rows.min(first + STRETCH);
            if !scan.count_in_bulk(first, stretch.len()) {
                stretch.into_iter().try_for_each(|row| scan.judge_row(row))?;
            }
        }
        Ok(())
    }
}

impl Scan<'_> {
    /// Counts `count` rows from `first` on in hardware floats, unless one of them needs more than
    /// counting: it is not finite, is too near the bound, or may be a point that is kept.
    fn count_in_bulk(&mut self, first: usize, count: usize) -> bool {
        let (Values::Narrow(ours), Values::Narrow(theirs)) = (self.view.values, self.theirs) else {
            return false;
        };
        let width = self.view.width;
        let [ours, theirs] = [ours, theirs].map(|values| &values[first * width..][..count * width]);
        let rows = || ours.chunks_exact(width).zip(theirs.chunks_exact(width));
        let bound = match &self.judge.test {
            Test::Within(bound, _) => *bound,
            _ => Interval::point(f64::MAX),
        };
        let [harmless, passes] = [self.bar, bound.lo].map(|limit| limit * (1.0 - SLACK));
        let limits = [harmless, passes, bound.hi * (1.0 + SLACK)];
        let distance = |(&a, &b): (&f32, &f32)| (f64::from(a) - f64::from(b)).abs();
        let (is_clear, exceeding) = if width == 1 {
            dispatch!(Level::new(), _ => sort_errors(ours.iter().zip(theirs).map(distance), limits))
        } else {
            let outputs = || self.judge.outputs.clone();
            let errors = rows().map(|(a, b)| {
                a[outputs()].iter().zip(&b[outputs()]).map(distance).fold(0.0, larger)
            });
            let (is_clear, exceeding) = sort_errors(errors, limits);
            (is_clear && ours.iter().chain(theirs).all(|x| x.is_finite()), exceeding)
        };
        if !is_clear {
            return false;
        }

        let compares_leaders =
            width > 1 && (self.judge.tracks || matches!(self.judge.test, Test::SameLeader));
        let differs =
            |(a, b): &(&[f32], &[f32])| leader(width, |k| a[k]) != leader(width, |k| b[k]);
        let changed = if compares_leaders { rows().filter(differs).count() } else { 0 };
        let counts = |(_, b): &(&[f32], &[f32])| !self.judge.excuses(width, |k| b[k].into());
        let violations = match self.judge.test {
            Test::Nothing | Test::Within(..) => exceeding,
            Test::SameLeader if changed == 0 || self.judge.doubt.is_none() => changed,
            Test::SameLeader => rows().filter(differs).filter(counts).count(),
            Test::SameSide(threshold) => {
                let (k, threshold) =
                    (self.judge.outputs.start, Interval::between(threshold, threshold).lo);
                let is_above = |row: &[f32]| f64::from(row[k]) > threshold;
                rows().filter(|(a, b)| is_above(a) != is_above(b)).filter(counts).count()
            }
        };
        if violations > 0 && self.wants_violations {
            return false;
        }
        self.count(violations, changed);
        true
    }

    /// Judges one row exactly.
    fn judge_row(&mut self, row: usize) -> Result<()> {
        let (judge, view, width) = (self.judge, self.view, self.view.width);
        let [ours, theirs] =
            [view.values, self.theirs].map(|values| move |k: usize| values.get(row * width + k));
        if !judge.watched(width).all(|k| theirs(k).is_finite()) {
            refuse!(
                "there is nothing to compare with at {}: {} gives an infinity or NaN; choose a wider \
                 baseline, or a --domain that leaves such points out",
                view.grid.describe(&view.points_of(row).first().at),
                judge.name
            );
        }
        let leaders = [ours, theirs].map(|outputs| {
            (0..width).all(|k| !outputs(k).is_nan()).then(|| leader(width, outputs))
        });
        let error = judge
            .outputs
            .clone()
            .all(|k| ours(k).is_finite())
            .then(|| Difference::new(judge.outputs.clone().map(|k| [ours(k), theirs(k)])));
        if let Some(error) =
            error.as_ref().filter(|error| judge.tracks && error.rough.hi > self.bar)
        {
            let points = view.points_of(row);
            self.findings.offer(0, error.reported(), &points);
            self.bar = self.findings.bar(0, &points);
        }

        let is_violated = match (&judge.test, error) {
            (Test::Nothing, _) => false,
            (_, None) => true,
            (Test::Within(near, bound), Some(error)) => {
                error.rough.lo > near.hi || (error.rough.hi > near.lo && error.exact() > *bound)
            }
            (Test::SameLeader, _) => {
                !(0..width).all(|k| ours(k).is_finite())
                    || (leaders[0] != leaders[1] && !judge.excuses(width, theirs))
            }
            (Test::SameSide(threshold), _) => {
                let k = judge.outputs.start;
                (ours(k) > *threshold) != (theirs(k) > *threshold) && !judge.excuses(width, theirs)
            }
        };
        if is_violated && self.wants_violations {
            // The first points of later rows come later still, so one that is too late ends this.
            let points = view.points_of(row);
            self.wants_violations = self.findings.wants_violations(&points);
            self.findings.fail_all(view.grid, &points);
        } else {
            self.count(is_violated.into(), 0);
        }
        self.count(0, usize::from(width > 1 && leaders[0] != leaders[1]));
        Ok(())
    }

    fn count(&mut self, violations: usize, changed: usize) {
        let findings = &mut *self.findings;
        for (count, rows) in
            [(&mut findings.violations, violations), (&mut findings.changed, changed)]
        {
            *count = count.saturating_add(self.copies.saturating_mul(rows as u128));
        }
    }
}

/// Whether each error is at most `harmless`, and either at most `passes` or above `fails`; and how
/// many are above. An error that is infinite or NaN is not harmless. Compilers vectorize this loop.
#[inline(always)]
fn sort_errors(
    errors: impl Iterator<Item = f64>,
    [harmless, passes, fails]: [f64; 3],
) -> (bool, usize) {
    let (mut unclear, mut exceeding) = (0u64, 0u64);
    for error in errors {
        unclear |= u64::from(!((error <= harmless) & ((error <= passes) | (error > fails))));
        exceeding += u64::from(error > fails);
    }
    (unclear == 0, exceeding as usize)
}

/// The largest distance within some pairs of finite values.
struct Difference<I> {
    pairs: I,
    rough: Interval,
}

impl<I: Iterator<Item = [Value; 2]> + Clone> Difference<I> {
    fn new(pairs: I) -> Self {
        let rough =
            pairs.clone().filter(|[a, b]| a != b).fold(Interval::point(0.0), |most, [a, b]| {
                let [low, high] = [a.min(b), a.max(b)].map(|value| Interval::between(value, value));
                let Interval { lo, hi } = high - low;
                Interval { lo: most.lo.max(lo), hi: most.hi.max(hi) }
            });
        Self { pairs, rough }
    }

    fn exact(&self) -> crate::number::Rational {
        let distances =
            self.pairs.clone().map(|[a, b]| a.max(b).to_rational() - a.min(b).to_rational());
        distances.max().unwrap_or_default()
    }

    /// As a report gives it.
    fn reported(&self) -> Value {
        let [least, most] = [self.rough.lo, self.rough.hi].map(|end| reported().round(end.into()));
        if least == most { least } else { reported().round_rational(&self.exact()) }
    }
}
