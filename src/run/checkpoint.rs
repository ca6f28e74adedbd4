//! A sweep's progress on disk: the summary so far, and the tiles that are left.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result, refuse};
use crate::files::{self, OutputFile};
use crate::judge::Records;
use crate::model::sha256;
use crate::question::grid::{Shard, Tile};
use crate::report::{Report, parse_versioned};
use crate::search::Settings;
use crate::search::plan::Plan;
use crate::search::summary::Summary;
use crate::search::walk::Walk;

const VERSION: u32 = 1;
/// The same fields, for a sweep that a fix affects. everyfloat 0.1 refuses this version, and so
/// can't add its uncorrected work.
const CORRECTED_VERSION: u32 = 2;

/// A checkpoint file, which this process alone holds.
pub(super) struct Checkpoint {
    path: PathBuf,
    /// Saving replaces the checkpoint, so the lock is on a file beside it.
    _lock: File,
}

/// The file. The hash is of the state as it is written, and shows whether that is damaged.
#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u32,
    sha256: String,
    state: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    /// A report without findings, which says what is being swept.
    sweep: Report,
    shard: Option<Shard>,
    pub summary: Summary,
    pub records: Records,
    pub open: Vec<Tile>,
}

/// The share of its sweep, from 0 to 1, that the checkpoint at `path` holds. It may be in use.
pub fn checkpoint_share(path: impl AsRef<Path>) -> Result<f64> {
    Ok(read(path.as_ref())?.summary.run.share_done)
}

/// As [`checkpoint_share`], but 0 where the sweep `current` would redo the checkpoint's work.
#[cfg(feature = "cli")]
pub(crate) fn usable_share(path: &Path, current: &Report) -> Result<f64> {
    let State { sweep, summary, .. } = read(path)?;
    Ok(if sweep.missed_correction(current).is_some() { 0.0 } else { summary.run.share_done })
}

impl Checkpoint {
    pub fn lock(path: &Path) -> Result<Self> {
        let path = files::resolve(path);
        let mut lock_path = path.clone().into_os_string();
        lock_path.push(".lock");
        let lock = File::options()
            .append(true)
            .create(true)
            .open(&lock_path)
            .map_err(|e| Error::io(&path, e))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                refuse!(
                    "{}: another process is using this checkpoint; wait for it, or name another file",
                    path.display()
                )
            }
            Err(TryLockError::Error(cause)) => Err(Error::io(
                &path,
                format_args!("can't lock it ({cause}); keep it on a file system with locks"),
            )),
        }
    }

    /// `None` where there is no file yet, or where its work must be redone.
    pub fn load(&self, plan: &Plan, settings: &Settings) -> Result<Option<State>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let (mut state, shard) = (read(&self.path)?, settings.shard);
        if let Some(what) =
            state.sweep.differs_in(&plan.blank).or((state.shard != shard).then_some("shard"))
        {
            refuse!(
                "{}: this checkpoint is of a sweep with another {what}; repeat that command, or name another file",
                self.path.display()
            );
        }
        if let Some(missed) = state.sweep.missed_correction(&plan.blank) {
            let path = self.path.display();
            settings.notice(&format!("{path} comes from {missed}, so its work is redone"));
            return Ok(None);
        }
        // Without finished tiles, a checkpoint from everyfloat 0.1 hides no deeper violation.
        state.records.ranks |= plan.property.is_some() && state.summary.points == 0;
        let places = state
            .records
            .violations
            .iter()
            .chain(state.records.worst.iter().flatten().map(|record| &record.place))
            .chain(state.records.deepest.iter().map(|record| &record.place));
        let points = places.map(|place| Tile::of_point(place.part, &place.at));
        let fits = state.open.iter().cloned().chain(points).all(|tile| plan.grid.holds(&tile));
        if !fits || state.summary.extents.len() != plan.program.outputs() {
            refuse!(
                "{}: this checkpoint is damaged: it has points outside the grid; delete it to start again",
                self.path.display()
            );
        }
        Ok(Some(state))
    }

    pub fn save(&self, walk: &Walk, shard: Option<Shard>) -> Result<()> {
        let state = State {
            sweep: walk.shared.plan.blank.clone(),
            shard,
            summary: Summary { run: walk.run(), ..walk.summary.clone() },
            records: walk.shared.records().clone(),
            open: walk.tasks.iter().map(|task| task.tile.clone()).collect(),
        };
        let version = if state.sweep.corrections.is_empty() { VERSION } else { CORRECTED_VERSION };
        let saved = OutputFile::create(&self.path)?.finish(|out| {
            let state = serde_json::value::to_raw_value(&state)?;
            Ok(serde_json::to_writer(
                out,
                &Envelope { version, sha256: sha256(state.get()), state },
            )?)
        });
        saved.map_err(|e| e.at("can't save the checkpoint, so the last good one stands"))
    }
}

fn read(path: &Path) -> Result<State> {
    let parse = |text: &str| {
        let envelope: Envelope = parse_versioned(text, "checkpoint", CORRECTED_VERSION)?;
        match serde_json::from_str(envelope.state.get()) {
            Ok(state) if envelope.sha256 == sha256(envelope.state.get()) => Ok(state),
            _ => refuse!(
                "this checkpoint is damaged; delete it to start again, or name another file"
            ),
        }
    };
    parse(&files::decode(&files::read(path)?)).map_err(|e: Error| e.at(path.display()))
}
