//! The hashes by which damage to a shard's report is found.

use serde_json::json;

use super::{Report, ShardFacts};
use crate::error::{Error, Result, refuse};
use crate::model::sha256;
use crate::question::grid::Shard;

impl Report {
    /// Marks this as the report of `shard`, which accounts for `points`. `is_ranked` says that all
    /// of the shard was searched for the deepest violation.
    pub(crate) fn seal_as(&mut self, shard: Shard, points: u128, is_ranked: bool) {
        let (index, count) = (shard.index(), shard.count());
        let facts = ShardFacts { index, count, points, seal: String::new(), deepest_seal: None };
        self.shard = Some(facts.clone());
        let (seal, deepest_seal) = (self.seal(), is_ranked.then(|| self.deepest_seal()));
        self.shard = Some(ShardFacts { seal, deepest_seal, ..facts });
    }

    /// The shard that this reports on, provided that it is whole and ran to its end.
    pub fn finished_shard(&self) -> Result<&ShardFacts> {
        let shard = self.shard.as_ref().ok_or_else(|| {
            Error::input("this is not the report of a shard; sweep with --shard I/N")
        })?;
        let is_whole = shard.seal == self.seal()
            && shard.deepest_seal.as_ref().is_none_or(|seal| *seal == self.deepest_seal());
        if !is_whole || Shard::new(shard.index, shard.count).is_err() {
            refuse!("the report of shard {} is damaged; run that shard again", shard.index);
        }
        if self.run.stopped {
            refuse!("shard {} stopped early; run it again to finish it", shard.index);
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
        // The seals of everyfloat 0.1 cover this empty `run`, whatever fields it has gained since.
        report["run"] = json!({
            "program": "", "backend": "", "device": "", "threads": 0, "evaluated": 0, "settled": 0,
            "work": 0, "bounded": 0, "check": null, "checked_by": null, "cross_checked": 0,
            "replayed": 0, "mismatches": 0, "seconds": 0.0, "stopped": false, "share_done": 0.0,
        });
        sha256(format!("{report:#}"))
    }
}
