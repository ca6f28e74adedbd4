//! Joining the reports of shards.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::{ClaimFacts, Deepest, Point, Report, Worst};
use crate::error::{Result, refuse};
use crate::question::grid::Shard;

impl Report {
    /// Joins the JSON reports of all shards of a sweep, in any order, into that of the whole.
    ///
    /// Refuses shards that are missing, repeated, damaged, unfinished, or of another sweep, and
    /// those from everyfloat 0.1 whose results a later fix changes.
    pub fn merge(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut whole: Option<(Self, u32, &Path)> = None;
        let mut seen = BTreeMap::new();
        let (mut covered, mut is_ranked) = (0u128, true);
        // The shards, grouped by the fixes that they have, with the report of one for each group.
        let mut groups: Vec<(Self, Vec<u32>)> = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let (report, name) = (Self::load(path)?, path.display());
            let shard = report.finished_shard().map_err(|e| e.at(&name))?.clone();
            match groups.iter_mut().find(|(member, _)| member.corrections == report.corrections) {
                Some((_, indices)) => indices.push(shard.index),
                None => groups.push((report.clone(), vec![shard.index])),
            }
            match &mut whole {
                None => whole = Some((report, shard.count, path)),
                Some((whole, count, first)) => {
                    let difference = whole
                        .differs_in(&report)
                        .or((*count != shard.count).then_some("number of shards"));
                    if let Some(what) = difference {
                        refuse!(
                            "{name} has another {what} than {}; merge only the shards of one sweep",
                            first.display()
                        );
                    }
                    whole.absorb(report);
                }
            }
            if let Some(earlier) = seen.insert(shard.index, path) {
                refuse!(
                    "shard {} is repeated, in {} and {name}; give each once",
                    shard.index,
                    earlier.display()
                );
            }
            covered = covered.saturating_add(shard.points);
            is_ranked &= shard.deepest_seal.is_some();
        }
        let Some((mut whole, count, _)) = whole else { refuse!("there are no reports to merge") };
        refuse_outdated(&groups, count)?;
        let missing: Vec<_> = (0..count).filter(|index| !seen.contains_key(index)).collect();
        if !missing.is_empty() {
            refuse!(
                "{} of {count} shards are missing; run them with --array={}",
                missing.len(),
                Shard::array(&missing)
            );
        }
        if whole.points != Some(covered.into()) {
            refuse!(
                "the shards cover {covered} points, which is not the whole grid; run them all with one version"
            );
        }
        if matches!(whole.claim, Some(ClaimFacts::Property(_))) && !is_ranked {
            whole.deepest = Some(None);
        }
        whole.shard = None;
        whole.conclude();
        Ok(whole)
    }

    fn absorb(&mut self, other: Self) {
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
        self.deepest = self.deepest.take().map(|ours| {
            let both = ours.into_iter().chain(other.deepest.flatten());
            both.min_by_key(|d: &Deepest| (Reverse(d.exact.clone()), order(&d.point)))
        });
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
