//! Joining the reports of shards.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::path::Path;

use super::{Count, Deepest, Kind, Point, Report, Run, ShardFacts, Worst};
use crate::error::{Error, Result, refuse};
use crate::files;
use crate::judge::Verdict;
use crate::judge::mean::ErrorSums;
use crate::question::grid::Shard;

/// The shards that have been read so far.
struct Merged<'a> {
    /// Their findings together.
    whole: Report,
    /// The file and the facts of the first one, which the others must fit.
    first: (&'a Path, ShardFacts),
    files: BTreeMap<u32, (&'a Path, ShardFacts)>,
    /// The refusal of the first one that stopped early.
    stopped: Option<Error>,
    /// The shards, grouped by the fixes that they have, with the report of one for each group.
    groups: Vec<(Report, Vec<u32>)>,
}

impl<'a> Merged<'a> {
    fn load(path: &'a Path) -> Result<Self> {
        let (bytes, file) = files::read_as("shard", path)?;
        let mut whole =
            Report::from_json(&files::decode(&bytes)).map_err(|e| e.at(path.display()))?;
        whole.run.files.push(file);
        let shard = whole.sealed_shard().map_err(|e| e.at(path.display()))?.clone();
        let stopped = whole.finished_shard().err().map(|e| e.at(path.display()));
        whole.run.widen_to_grid();
        let groups = vec![(whole.clone(), vec![shard.index])];
        let files = BTreeMap::from([(shard.index, (path, shard.clone()))]);
        Ok(Self { whole, first: (path, shard), files, stopped, groups })
    }

    fn add(&mut self, path: &'a Path) -> Result<()> {
        let Self { whole: report, first: (_, shard), stopped, .. } = Self::load(path)?;
        let (name, first_name, first) = (path.display(), self.first.0.display(), &self.first.1);
        let (kind, index) = (first.kind, shard.index);
        if shard.kind != kind {
            refuse!(
                "{name} is a shard of a {}, and {first_name} of a {kind}; merge only the shards of one run",
                shard.kind
            );
        }
        // A sweep that has stopped may not have cut the covered grid yet.
        let is_unfinished = kind.is_sweep() && (shard.cut.is_none() || first.cut.is_none());
        let difference = (self.whole.differs_in(&report))
            .or((shard.count != first.count).then_some("number of shards"))
            .or((shard.cut != first.cut && !is_unfinished).then_some("cut of the grid"));
        if let Some(what) = difference {
            let mut both = [&self.whole, &report];
            both.sort_by_key(|own| &own.run.program);
            let older = both[0]
                .grid_to_name(both[1])
                .filter(|_| both[0].run.program != both[1].run.program);
            let hint = older.map(|grid| format!(", all with --grid {grid}")).unwrap_or_default();
            refuse!(
                "{name} has another {what} than {first_name}; merge only the shards of one {kind}{hint}"
            );
        }
        if let Some((earlier, _)) = self.files.insert(index, (path, shard)) {
            refuse!(
                "shard {index} is repeated, in {} and {name}; give each once",
                earlier.display()
            );
        }
        match self.groups.iter_mut().find(|(member, _)| member.corrections == report.corrections) {
            Some((_, indices)) => indices.push(index),
            None => self.groups.push((report.clone(), vec![index])),
        }
        self.stopped = self.stopped.take().or(stopped);
        if kind == Kind::Proof {
            self.whole.run.absorb_open(&report.run);
        }
        self.whole.absorb(report, kind);
        Ok(())
    }

    fn shards(&self) -> impl Iterator<Item = &ShardFacts> {
        self.files.values().map(|(_, shard)| shard)
    }

    /// Refuses shards that don't add up to all of the work on the whole grid.
    fn check_complete(&self) -> Result<()> {
        self.stopped.clone().map_or(Ok(()), Err)?;
        self.check_present(self.whole.points.as_ref().and_then(Count::to_u128).unwrap_or(u128::MAX))
    }

    /// Refuses shards that don't account for so many `points`, finished or not.
    fn check_present(&self, points: u128) -> Result<()> {
        let count = self.first.1.count;
        refuse_outdated(&self.groups, count)?;
        let missing: Vec<_> = (0..count).filter(|index| !self.files.contains_key(index)).collect();
        if !missing.is_empty() {
            refuse!(
                "{} of {count} shards are missing; run them with --array={}",
                missing.len(),
                Shard::array(&missing)
            );
        }
        let covered = self.shards().map(|shard| shard.points).fold(0, u128::saturating_add);
        if covered != points {
            refuse!(
                "the shards cover {covered} points, which is not the whole grid; run them all with one version"
            );
        }
        Ok(())
    }

    fn into_sweep(self) -> Result<Report> {
        self.check_complete()?;
        let doubt =
            self.shards().filter_map(|shard| shard.verdict).find(|&own| own != Verdict::Holds);
        let sums = self.shards().try_fold(ErrorSums::default(), |mut sums, shard| {
            sums.merge(shard.error_sums.as_ref()?);
            Some(sums)
        });
        let mut whole = self.whole;
        if let Some(sums) = sums {
            [whole.mean_error, whole.rms_error] = sums.averages().map(Some);
        }
        if whole.is_of_property() {
            whole.deepest = Some(whole.deepest.flatten());
        }
        whole.conclude(doubt);
        Ok(whole)
    }

    /// Each row needs its verdict, but one that a shard left open can stay so.
    fn into_rows(self, rows: usize) -> Result<Report> {
        self.check_present(rows as u128)?;
        let mut whole = self.whole;
        whole.rows.sort_by_key(|own| own.row);
        whole.conclude_rows();
        Ok(whole)
    }

    fn into_proof(self) -> Result<Report> {
        if let Some(rows) = self.whole.around.as_ref().map(|around| around.rows) {
            return self.into_rows(rows);
        }
        // A counterexample decides the claim, whatever became of the other shards.
        if self.whole.counterexample.is_some() {
            let (open_count, open, open_shares) = Default::default();
            let run = Run { stopped: false, open_count, open, open_shares, ..self.whole.run };
            return Ok(Report { verdict: Some(Verdict::Violated), run, ..self.whole });
        }
        self.check_complete()?;
        if self.shards().all(|shard| shard.verdict == Some(Verdict::Holds)) {
            let run = Run { share_done: 1.0, ..self.whole.run };
            return Ok(Report { verdict: Some(Verdict::Holds), run, ..self.whole });
        }
        Ok(Report { verdict: Some(Verdict::Undecided), ..self.whole })
    }

    fn into_bracket(self) -> Result<Report> {
        // An infinite error is the worst, whatever became of the other shards.
        if self.whole.counterexample.is_none() {
            self.check_complete()?;
        }
        Ok(Report { verdict: None, run: Run { stopped: false, ..self.whole.run }, ..self.whole })
    }
}

impl Report {
    /// Joins the JSON reports of all shards of a sweep, a proof or a search for the worst error, in
    /// any order, into that of the whole.
    ///
    /// Refuses shards that are missing, repeated, damaged, unfinished, or of another run, and those
    /// from everyfloat 0.1 whose results a later fix changes. Except in a sweep, a shard with a
    /// counterexample is enough, and the others may be missing or unfinished. [Around](Self::around)
    /// the rows of a table, all shards are needed, but they may be unfinished.
    pub fn merge(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let [first, others @ ..] = paths else { refuse!("there are no reports to merge") };
        let mut merged = Merged::load(first.as_ref())?;
        others.iter().try_for_each(|path| merged.add(path.as_ref()))?;
        merged.whole.shard = None;
        merged.whole.run.files.sort_by_key(|file| file.role == "shard");
        match merged.first.1.kind {
            Kind::Sweep => merged.into_sweep(),
            Kind::Proof => merged.into_proof(),
            Kind::Worst => merged.into_bracket(),
        }
    }

    fn absorb(&mut self, mut other: Self, kind: Kind) {
        if let Some((ours, theirs)) = self.worst.zip(other.worst) {
            let order = ours.lower.total_cmp(&theirs.lower);
            // Records have only 30 bits, and the one that is kept must be that of the lower end.
            match order {
                _ if kind.is_sweep() => {}
                Ordering::Less if theirs.lower.is_finite() => self.max_error = None,
                Ordering::Greater if ours.lower.is_finite() => other.max_error = None,
                _ => {}
            }
            if order.is_lt() || self.worst_point.is_none() {
                self.worst_point = other.worst_point;
            }
        }
        self.worst = self.worst.zip(other.worst).map(|(ours, theirs)| ours.join(theirs));
        // A listed violation comes before one that was found beyond the listing.
        match [self.violations, other.violations] {
            [Some(0), Some(1..)] if other.counterexample.is_some() => self.counterexample = None,
            [Some(1..), Some(0)] if self.counterexample.is_some() => other.counterexample = None,
            _ => {}
        }
        let counts = [
            (&mut self.violations, other.violations),
            (&mut self.undecided, other.undecided),
            (&mut self.non_finite, other.non_finite),
            (&mut self.changed, other.changed),
        ];
        for (ours, theirs) in counts {
            *ours = ours.zip(theirs).map(|(a, b)| a.saturating_add(b));
        }
        let order = |point: &Point| (point.part, point.at.clone());
        self.counterexample =
            self.counterexample.take().into_iter().chain(other.counterexample).min_by_key(order);
        self.deepest = self.deepest.take().zip(other.deepest).map(|(ours, theirs)| {
            let both = ours.into_iter().chain(theirs);
            both.min_by_key(|d: &Deepest| (Reverse(d.exact.clone()), order(&d.point)))
        });
        self.zero_divisor = self.zero_divisor.take().into_iter().chain(other.zero_divisor).min();
        self.empty_boxes = self.empty_boxes.or(other.empty_boxes);
        let records = [
            (&mut self.max_error, other.max_error),
            (&mut self.max_excess, other.max_excess),
            (&mut self.max_ulp_error, other.max_ulp_error),
        ];
        for (ours, theirs) in records {
            *ours = ours
                .take()
                .into_iter()
                .chain(theirs)
                .min_by_key(|worst: &Worst| (-worst.value, order(&worst.point)));
        }
        for (ours, theirs) in self.outputs.iter_mut().zip(other.outputs) {
            ours.min = ours.min.into_iter().chain(theirs.min).min();
            ours.max = ours.max.max(theirs.max);
        }
        let digest = |text: &Option<String>| u64::from_str_radix(text.as_deref()?, 16).ok();
        self.digest = digest(&self.digest)
            .zip(digest(&other.digest))
            .map(|(a, b)| format!("{:016x}", a.wrapping_add(b)));
        self.rows.append(&mut other.rows);
        self.run.absorb(&other.run);
    }
}

/// Refuses a group of shards that lacks a fix which the sweep needs, and names its members.
fn refuse_outdated(groups: &[(Report, Vec<u32>)], count: u32) -> Result<()> {
    for (member, indices) in groups {
        if let Some(missed) = groups.iter().find_map(|(other, _)| member.missed_correction(other)) {
            let mut indices = indices.clone();
            indices.sort_unstable();
            refuse!(
                "{} of {count} shards come from {missed}; run them again with --array={}",
                indices.len(),
                Shard::array(&indices)
            );
        }
    }
    Ok(())
}
