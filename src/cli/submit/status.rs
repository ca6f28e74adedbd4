//! How far each shard of a submitted run has come.

use std::path::PathBuf;

use serde::Serialize;

use super::folder::{Folder, Submission};
use super::slurm::Queue;
use crate::cli::{Exit, console};
use crate::error::refuse;
use crate::report::columns::table;
use crate::report::text::percent;
use crate::report::{Correction, Kind};
use crate::run::checkpoint::usable_share;
use crate::{Report, Result, Shard, Verdict};

const DONE: &str = "done";
/// Neither done nor in the queue.
const IDLE: &str = "idle";

#[derive(Serialize)]
pub(super) struct Status {
    /// The merged report, once it exists.
    report: Option<PathBuf>,
    share_done: f64,
    shards: Vec<ShardStatus>,
    #[serde(skip)]
    needs_every_shard: bool,
}

#[derive(Serialize)]
struct ShardStatus {
    index: u32,
    /// [`DONE`], [`IDLE`], or Slurm's word.
    state: String,
    share_done: f64,
    /// For a proof's shard that is done, the verdict on its part.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    /// What is wrong with its checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    damage: Option<String>,
    /// The fix that its report lacks, for which it must run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    outdated: Option<Correction>,
}

pub(super) fn show(folder: &Folder, plan: &Submission, json: bool) -> Result<Exit> {
    let queue = Queue::read(folder, plan).unwrap_or_else(|error| {
        console::say(format_args!("note: queued shards show as idle, since: {error}"));
        Queue::default()
    });
    let status = Status::read(folder, plan, &queue);
    status.announce_outdated();
    if json { console::print_json(&status) } else { console::print(status.describe(plan.kind)) }?;
    Ok(Exit::Success)
}

impl Status {
    pub fn read(folder: &Folder, plan: &Submission, queue: &Queue) -> Self {
        let shards: Vec<_> =
            (0..plan.shards).map(|index| ShardStatus::read(folder, plan, queue, index)).collect();
        let total: f64 = shards.iter().map(|shard| shard.share_done).sum();
        let is_current = shards.iter().all(|shard| shard.outdated.is_none());
        let report = Some(folder.result()).filter(|path| is_current && path.exists());
        let needs_every_shard = plan.question.around.is_some();
        Self { report, share_done: total / f64::from(plan.shards), shards, needs_every_shard }
    }

    /// Whether the shards that are done can be merged.
    pub fn is_finished(&self) -> bool {
        self.is_refuted() || self.shards.iter().all(|shard| shard.state == DONE)
    }

    /// Whether a shard has a counterexample that makes the others needless.
    pub fn is_refuted(&self) -> bool {
        !self.needs_every_shard
            && self.shards.iter().any(|shard| shard.verdict == Some(Verdict::Violated))
    }

    pub fn done(&self) -> Vec<u32> {
        self.in_state(DONE)
    }

    /// The shards that need submitting.
    pub fn idle(&self) -> Vec<u32> {
        if self.is_refuted() { Vec::new() } else { self.in_state(IDLE) }
    }

    fn in_state(&self, state: &str) -> Vec<u32> {
        self.shards.iter().filter(|shard| shard.state == state).map(|shard| shard.index).collect()
    }

    /// Names the finished shards that must run again. Returns their numbers.
    pub fn announce_outdated(&self) -> Vec<u32> {
        let outdated = self.shards.iter().filter_map(|shard| Some((shard.index, shard.outdated?)));
        let (indices, missed): (Vec<_>, Vec<_>) = outdated.unzip();
        if let Some(missed) = missed.first() {
            let shards = Shard::array(&indices);
            console::say(format_args!(
                "note: shards {shards} come from {missed}, and must run again"
            ));
        }
        indices
    }

    /// Refuses a damaged checkpoint now, since its task would wait in the queue only to refuse it.
    pub fn refuse_damage(&self) -> Result<()> {
        match self.shards.iter().find_map(|shard| shard.damage.as_ref()) {
            Some(damage) if !self.is_refuted() => refuse!("{damage}"),
            _ => Ok(()),
        }
    }

    /// Neighbours that are alike share a line, so that a thousand shards stay readable.
    fn describe(&self, kind: Kind) -> String {
        let cells = |shard: &ShardStatus| {
            let done = match shard.verdict {
                Some(_) if kind == Kind::Worst => "infinite error".into(),
                Some(verdict) => format!("{verdict:?}").to_lowercase(),
                None if shard.state == DONE => "100%".into(),
                None => percent(shard.share_done),
            };
            (shard.state.clone(), shard.damage.clone().unwrap_or(done))
        };
        let rows = self.shards.chunk_by(|a, b| cells(a) == cells(b)).map(|alike| {
            let indices: Vec<_> = alike.iter().map(|shard| shard.index).collect();
            let (state, progress) = cells(&alike[0]);
            [Shard::array(&indices), state, progress]
        });
        let done = self.done().len();
        let covered = if kind.is_sweep() { "swept" } else { "done" };
        let outlook = match &self.report {
            Some(path) if self.is_finished() => format!("the result is {}", path.display()),
            None if self.is_finished() => "submit again to merge them now".to_owned(),
            _ if self.idle().is_empty() => format!("{} is {covered}", percent(self.share_done)),
            _ => {
                format!("{} is {covered}; submit again for the idle ones", percent(self.share_done))
            }
        };
        let table = table(&["shard", "state", "progress"], &[], rows);
        format!("{table}\n\n{done} of {} shards are done; {outlook}", self.shards.len())
    }
}

impl ShardStatus {
    fn read(folder: &Folder, plan: &Submission, queue: &Queue, index: u32) -> Self {
        let finished = Report::load(folder.shard_file(index, "json")).ok().filter(|report| {
            let part = report.finished_shard().map(|shard| (shard.kind, shard.index, shard.count));
            part.ok() == Some((plan.kind, index, plan.shards))
                && report.differs_in(&plan.question).is_none()
        });
        let outdated = finished.as_ref().and_then(|done| done.missed_correction(&plan.question));
        let is_done = finished.is_some() && outdated.is_none();
        let checkpoint = folder.shard_file(index, "checkpoint");
        let (state, share) = match is_done {
            true => (DONE, Ok(1.0)),
            false => (
                queue.tasks.get(&index).map_or(IDLE, String::as_str),
                if checkpoint.exists() {
                    usable_share(&checkpoint, &plan.question)
                } else {
                    Ok(0.0)
                },
            ),
        };
        let damage = share.as_ref().err().map(ToString::to_string);
        let verdict = finished.and_then(|report| report.shard?.verdict);
        Self {
            index,
            verdict,
            state: state.to_owned(),
            share_done: share.unwrap_or(0.0),
            damage,
            outdated,
        }
    }
}
