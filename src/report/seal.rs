//! What a report says of its shard, and the hash by which damage to it is found.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Count, Kind, Report};
use crate::error::{Error, Result, refuse};
use crate::judge::Verdict;
use crate::judge::mean::ErrorSums;
use crate::model::sha256;
use crate::question::grid::Shard;

/// Which part of the grid a shard's report covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShardFacts {
    /// Which part this is, from 0.
    pub index: u32,
    /// The number of parts.
    pub count: u32,
    /// The points that it accounts for. In a proof, at most 2^128 - 1 are counted. Around
    /// the rows of a table, it counts those.
    pub points: u128,
    #[serde(default, skip_serializing_if = "Kind::is_sweep")]
    pub(crate) kind: Kind,
    /// Where the grid was cut by width, a hash that is the same for all shards that fit together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cut: Option<String>,
    /// In a proof, or a sweep that covers more than it lists, the verdict on this part alone. A
    /// shard that stopped early is undecided. Under `worst`, it is violated where an output is
    /// infinite or NaN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// What a finished shard adds to the mean and the RMS error, if those were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error_sums: Option<ErrorSums>,
    /// A hash of the report outside `run`, by which damage is found.
    pub seal: String,
    /// Only in files of everyfloat 0.1. See [`Report::upgrade_seal`].
    #[serde(default, skip_serializing)]
    pub(crate) deepest_seal: Option<String>,
}

impl ShardFacts {
    /// The unsealed facts of a sweep's shard.
    pub(crate) fn new(shard: Shard, points: u128) -> Self {
        let (index, count) = (shard.index(), shard.count());
        let (kind, cut, verdict, error_sums, seal, deepest_seal) = Default::default();
        Self { index, count, points, kind, cut, verdict, error_sums, seal, deepest_seal }
    }
}

impl Report {
    /// Marks this as the report of a shard, which has no verdict on the grid.
    pub(crate) fn seal_as(&mut self, facts: ShardFacts) {
        self.verdict = Some(Verdict::Partial);
        self.shard = Some(facts.clone());
        self.shard = Some(ShardFacts { seal: self.seal(), ..facts });
    }

    /// In everyfloat 0.1, the seal left out `deepest` and `empty_boxes`. A second one covered them, just
    /// where all of the shard was searched for the deepest violation. If those fit, it gets today's.
    pub(super) fn upgrade_seal(mut self) -> Self {
        let Some(mut facts) = self.shard.clone() else { return self };
        let first = Self { deepest: None, empty_boxes: None, ..self.clone() }.seal();
        let second = facts.deepest_seal.take();
        if facts.seal == first && second.as_ref().is_none_or(|seal| *seal == self.seal()) {
            self.deepest = self.deepest.filter(|_| second.is_some());
            self.shard = Some(ShardFacts { seal: self.seal(), ..facts });
        }
        self
    }

    /// The shard that this reports on, provided that it is whole and ran to its end.
    pub fn finished_shard(&self) -> Result<&ShardFacts> {
        let shard = self.sealed_shard()?;
        if self.run.stopped {
            refuse!("shard {} stopped early; run it again to finish it", shard.index);
        }
        Ok(shard)
    }

    /// The shard that this reports on, provided that the report is whole.
    pub(super) fn sealed_shard(&self) -> Result<&ShardFacts> {
        let shard = self.shard.as_ref().ok_or_else(|| {
            Error::input("this is not the report of a shard; run it with --shard I/N")
        })?;
        if shard.seal != self.seal() || Shard::new(shard.index, shard.count).is_err() {
            refuse!("the report of shard {} is damaged; run that shard again", shard.index);
        }
        Ok(shard)
    }

    /// Covers all that is outside `run`.
    fn seal(&self) -> String {
        let unsealed = |shard| ShardFacts { seal: String::new(), ..shard };
        let shard = self.shard.clone().map(unsealed);
        let mut report = json!(Self { shard, ..self.clone() });
        // A seal covers the count as a number, however long.
        report["points"] = json!(self.points.as_ref().map(Count::to_number));
        // Stored seals cover this empty `run`, whatever fields it has gained since.
        report["run"] = json!({
            "program": "", "backend": "", "device": "", "threads": 0, "evaluated": 0, "settled": 0,
            "work": 0, "bounded": 0, "check": null, "checked_by": null, "cross_checked": 0,
            "replayed": 0, "mismatches": 0, "seconds": 0.0, "stopped": false, "share_done": 0.0,
        });
        sha256(format!("{report:#}"))
    }
}
