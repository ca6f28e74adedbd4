//! What a report says of its shard, and the hashes by which damage to it is found.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Count, Kind, Report};
use crate::error::{Error, Result, refuse};
use crate::judge::Verdict;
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
    /// The points that it accounts for. In a proof, at most 2^128 - 1 are counted.
    pub points: u128,
    /// everyfloat 0.1 drops this field as it reads. The seal then fails, so it takes no other kind
    /// of shard for a sweep's.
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
    /// A hash of the report outside `run`, by which damage is found.
    pub seal: String,
    /// A second hash, which also covers `deepest` and `empty_boxes`. It is present just where all
    /// of the shard was searched for the deepest violation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deepest_seal: Option<String>,
}

impl ShardFacts {
    /// The unsealed facts of a sweep's shard.
    pub(crate) fn new(shard: Shard, points: u128) -> Self {
        let (index, count) = (shard.index(), shard.count());
        let (kind, cut, verdict, seal, deepest_seal) = Default::default();
        Self { index, count, points, kind, cut, verdict, seal, deepest_seal }
    }
}

impl Report {
    /// Marks this as the report of a shard, which has no verdict on the grid. `is_ranked` says that
    /// all of the shard was searched for the deepest violation.
    pub(crate) fn seal_as(&mut self, facts: ShardFacts, is_ranked: bool) {
        self.verdict = Some(Verdict::Partial);
        self.shard = Some(facts.clone());
        let (seal, deepest_seal) = (self.seal(), is_ranked.then(|| self.deepest_seal()));
        self.shard = Some(ShardFacts { seal, deepest_seal, ..facts });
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
        let is_whole = shard.seal == self.seal()
            && shard.deepest_seal.as_ref().is_none_or(|seal| *seal == self.deepest_seal());
        if !is_whole || Shard::new(shard.index, shard.count).is_err() {
            refuse!("the report of shard {} is damaged; run that shard again", shard.index);
        }
        Ok(shard)
    }

    /// Leaves out the fields that everyfloat 0.1 drops as it reads, so that it can merge our shards.
    /// The corrections stay in, so that it refuses a shard whose results it would get wrong.
    fn seal(&self) -> String {
        Self { deepest: None, empty_boxes: None, ..self.clone() }.deepest_seal()
    }

    /// Covers all that is outside `run`.
    fn deepest_seal(&self) -> String {
        let unsealed = |shard| ShardFacts { seal: String::new(), deepest_seal: None, ..shard };
        let shard = self.shard.clone().map(unsealed);
        let mut report = json!(Self { shard, ..self.clone() });
        // A seal covers the count as a number, however long.
        report["points"] = json!(self.points.as_ref().map(Count::to_number));
        // The seals of everyfloat 0.1 cover this empty `run`, whatever fields it has gained since.
        report["run"] = json!({
            "program": "", "backend": "", "device": "", "threads": 0, "evaluated": 0, "settled": 0,
            "work": 0, "bounded": 0, "check": null, "checked_by": null, "cross_checked": 0,
            "replayed": 0, "mismatches": 0, "seconds": 0.0, "stopped": false, "share_done": 0.0,
        });
        sha256(format!("{report:#}"))
    }
}
