//! A run's progress on disk: the summary so far, and the tiles that are left.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result, refuse};
use crate::files::{self, Lock, OutputFile};
use crate::judge::Records;
use crate::model::sha256;
use crate::plan::Plan;
use crate::question::grid::{Shard, Tile};
use crate::report::{Kind, Report, Run, parse_versioned};
use crate::search::branches::Start;
use crate::search::context::OpenTiles;
use crate::search::goal::worst::saved::Ceilings;
use crate::search::ledger::Summary;
use crate::search::walk::Walk;
use crate::sync::lock;
use crate::watch::Watch;

/// Versions 1 and 2 are of sweeps, and read as this one does, with defaults for what they lack.
const VERSION: u32 = 3;

/// A checkpoint file, which this process alone holds.
pub(super) struct Checkpoint {
    path: PathBuf,
    /// Saving replaces the checkpoint, so the lock is on a file beside it.
    _lock: Lock,
    /// What the file holds. The run that it is for comes first, and then those that follow it.
    saved: Mutex<Vec<(Kind, Envelope)>>,
}

/// The file. The hash is of the state as it is written, and shows whether that is damaged.
#[derive(Clone, Serialize, Deserialize)]
struct Envelope {
    version: u32,
    sha256: String,
    state: Box<RawValue>,
    /// The searches that follow a sweep's listing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    followers: Vec<Envelope>,
}

/// What tells a run from the others that put the same question.
#[derive(Clone)]
pub(super) struct Scope {
    pub kind: Kind,
    pub shard: Option<Shard>,
    /// As in [`ShardFacts::cut`](crate::report::ShardFacts::cut).
    pub cut: Option<String>,
    /// Whether it follows a sweep's listing, and so shares that one's checkpoint.
    pub is_follower: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    /// A report without findings, which says what is being run. Around rows, it has their verdicts.
    #[serde(rename = "sweep")]
    pub question: Report,
    #[serde(default)]
    kind: Kind,
    shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut: Option<String>,
    pub summary: Summary,
    pub records: Records,
    pub open: Vec<Tile>,
    /// For some places in `open`, what is left of that tile's branches. Without them it is done anew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<(usize, Start)>,
    #[serde(default, skip_serializing_if = "OpenTiles::is_empty")]
    pub abandoned: OpenTiles,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowing: Option<Narrowing>,
}

/// How far `worst` has come.
#[derive(Serialize, Deserialize)]
pub(super) struct Narrowing {
    pub ceilings: Ceilings,
    /// The part of its time limit that it has used.
    pub spent: Duration,
    pub limit: Duration,
}

impl State {
    /// `worst` ends at its time limit at the latest, so its share is that of the time.
    fn share_done(&self) -> f64 {
        match &self.narrowing {
            Some(Narrowing { spent, limit, .. }) if spent < limit => spent.div_duration_f64(*limit),
            Some(_) => 1.0,
            None => self.summary.run.share_done,
        }
    }
}

/// The share of its run, from 0 to 1, that the checkpoint at `path` holds. It may be in use.
pub fn checkpoint_share(path: impl AsRef<Path>) -> Result<f64> {
    Ok(read(path.as_ref())?[0].0.share_done())
}

/// As [`checkpoint_share`], but 0 where the run `current` would redo the checkpoint's work.
#[cfg(feature = "cli")]
pub(crate) fn usable_share(path: &Path, current: &Report) -> Result<f64> {
    let (state, _) = &read(path)?[0];
    Ok(if state.question.missed_correction(current).is_some() { 0.0 } else { state.share_done() })
}

impl Checkpoint {
    pub fn lock(path: &Path) -> Result<Self> {
        let path = files::resolve(path);
        let mut lock_path = path.clone().into_os_string();
        lock_path.push(".lock");
        let file = File::options()
            .append(true)
            .create(true)
            .open(&lock_path)
            .map_err(|e| Error::io(&path, e))?;
        match Lock::take(file) {
            Ok(lock) => Ok(Self { path, _lock: lock, saved: Mutex::default() }),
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
    pub fn load(&self, plan: &Plan, scope: &Scope, watch: &Watch) -> Result<Option<State>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let (all, path) = (read(&self.path)?, self.path.display());
        let envelopes =
            all.iter().map(|(state, envelope)| (state.kind, envelope.clone())).collect();
        let mut states = all.into_iter().map(|(state, _)| state);
        let own = states.find(|state| !scope.is_follower || state.kind == scope.kind);
        let Some(mut state) = own else { return Ok(None) };
        // A listing is the same work whatever the verdict covers, and its followers check their own.
        state.question.covers = plan.asked.covers.clone();
        let kind = state.kind;
        if kind != scope.kind {
            refuse!(
                "{path}: this checkpoint is of a {kind}, not of a {}; name another file",
                scope.kind
            );
        }
        let difference = (state.question.differs_in(&plan.asked))
            .or((state.shard != scope.shard).then_some("shard"))
            .or((state.cut != scope.cut).then_some("cut of the grid"));
        if let Some(what) = difference {
            let grid = state.question.grid_to_name(&plan.asked);
            let hint = grid.map(|grid| format!(" with --grid {grid}")).unwrap_or_default();
            refuse!(
                "{path}: this checkpoint is of a {kind} with another {what}; repeat that command{hint}, or name another file"
            );
        }
        if let Some(missed) = state.question.missed_correction(&plan.asked) {
            watch.notice(format!("{path} comes from {missed}, so its work is redone"));
            return Ok(None);
        }
        // Without finished tiles, a checkpoint from everyfloat 0.1 hides no deeper violation.
        state.records.ranks |=
            kind.is_sweep() && plan.property.is_some() && state.summary.points == 0;
        let places = state
            .records
            .violations
            .iter()
            .chain(state.records.worst.iter().flatten().map(|record| &record.place))
            .chain(state.records.deepest.iter().map(|record| &record.place));
        let points = places.map(|place| Tile::of_point(place.part, &place.at));
        let ceilings = state.narrowing.as_ref().map(|narrowing| &narrowing.ceilings);
        let parked = ceilings.iter().flat_map(|ceilings| &ceilings.parked).map(|(tile, _)| tile);
        let tiles = state.open.iter().chain(&state.abandoned.largest).chain(parked).cloned();
        let has_ceilings = ceilings.is_some_and(|ceilings| ceilings.open.len() == state.open.len());
        let fits = tiles.chain(points).all(|tile| plan.grid.holds(&tile));
        if !fits
            || state.branches.iter().any(|&(place, _)| place >= state.open.len())
            || has_ceilings != (kind == Kind::Worst)
            || state.summary.extents.len() != plan.program.outputs()
        {
            refuse!(
                "{path}: this checkpoint is damaged: it has points outside the grid; delete it to start again"
            );
        }
        *lock(&self.saved) = envelopes;
        Ok(Some(state))
    }

    pub fn save(
        &self,
        walk: &Walk,
        run: Run,
        scope: &Scope,
        narrowing: Option<Narrowing>,
    ) -> Result<()> {
        let Scope { kind, shard, cut, .. } = scope.clone();
        let state = State {
            question: walk.context.plan.asked.clone(),
            kind,
            shard,
            cut,
            summary: Summary { run, ..walk.summary.clone() },
            records: walk.context.records().clone(),
            open: walk
                .with_unfinished(|tasks| tasks.iter().map(|task| task.tile.clone()).collect()),
            branches: walk.with_unfinished(|tasks| {
                let all = tasks.iter().enumerate();
                all.filter_map(|(place, task)| Some((place, task.saved_branches()?))).collect()
            }),
            abandoned: lock(&walk.context.abandoned).clone(),
            narrowing,
        };
        self.write(&state)
    }

    /// Around the rows of a table, it keeps the `report` so far, and no tiles.
    pub fn save_rows(&self, plan: &Plan, report: Report, scope: &Scope) -> Result<()> {
        self.write(&State {
            summary: Summary { run: report.run.clone(), ..Summary::new(plan.program.outputs()) },
            question: report,
            kind: scope.kind,
            shard: scope.shard,
            cut: None,
            records: Records::keeping(1),
            open: Vec::new(),
            branches: Vec::new(),
            abandoned: OpenTiles::default(),
            narrowing: None,
        })
    }

    fn write(&self, state: &State) -> Result<()> {
        let kind = state.kind;
        let saved = OutputFile::create(&self.path)?.finish(|out| {
            let state = serde_json::value::to_raw_value(state)?;
            let own = Envelope {
                version: VERSION,
                sha256: sha256(state.get()),
                state,
                followers: Vec::new(),
            };
            let mut saved = lock(&self.saved);
            match saved.iter_mut().find(|(other, _)| *other == kind) {
                Some((_, earlier)) => *earlier = own,
                None => saved.push((kind, own)),
            }
            let mut all = saved.iter().map(|(_, envelope)| envelope.clone());
            let first = all.next().expect("this run's own is among them");
            Ok(serde_json::to_writer(
                out,
                &Envelope { version: VERSION, followers: all.collect(), ..first },
            )?)
        });
        saved.map_err(|e| e.at("can't save the checkpoint, so the last good one stands"))
    }
}

/// The state of the file's own run and those of its followers, each with its envelope.
fn read(path: &Path) -> Result<Vec<(State, Envelope)>> {
    let open = |envelope: Envelope| match serde_json::from_str(envelope.state.get()) {
        Ok(state) if envelope.sha256 == sha256(envelope.state.get()) => Ok((state, envelope)),
        _ => refuse!("this checkpoint is damaged; delete it to start again, or name another file"),
    };
    let parse = |text: &str| {
        let mut first: Envelope = parse_versioned(text, "checkpoint", VERSION)?;
        let followers = std::mem::take(&mut first.followers);
        [first].into_iter().chain(followers).map(open).collect::<Result<_>>()
    };
    parse(&files::decode(&files::read(path)?)).map_err(|e: Error| e.at(path.display()))
}
