//! The folder of a submitted run, and the plan in it.

use std::fmt::{self, Display};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::script::Scripts;
use crate::error::refuse;
use crate::files::{FileRoles, Lock, OutputFile};
use crate::report::{Kind, parse_versioned};
use crate::{Error, Report, Result, Shard, files};

/// Version 1 is of a sweep, and names no kind.
pub(super) const VERSION: u32 = 2;

/// What was submitted. The folder keeps it as its plan, in `plan.json`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Submission {
    pub version: u32,
    #[serde(default)]
    pub kind: Kind,
    pub shards: u32,
    /// Where the run's paths start from.
    pub directory: PathBuf,
    /// The run's arguments, starting with its command.
    #[serde(rename = "sweep")]
    pub arguments: Vec<String>,
    pub sbatch: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_running: Option<u32>,
    /// A report without findings, which says what is run.
    pub question: Report,
}

impl Submission {
    /// Whether one shard's counterexample makes the others needless. Each row needs its own verdict.
    pub fn ends_at_a_counterexample(&self) -> bool {
        !self.kind.is_sweep() && self.question.around.is_none()
    }
}

/// An absolute path, without links once the folder exists.
pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Result<Self> {
        let whole = path.canonicalize().or_else(|_| std::path::absolute(path));
        let whole = whole.map_err(|e| Error::io(path, e))?;
        if cfg!(unix) && whole.to_string_lossy().contains('\\') {
            refuse!(
                "{}: Slurm drops a backslash from a log's path; choose another --dir",
                whole.display()
            );
        }
        Ok(Self(whole))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn result(&self) -> PathBuf {
        self.0.join("report.json")
    }

    pub fn shard_script(&self, kind: Kind) -> PathBuf {
        self.0.join(kind.command()).with_extension("sh")
    }

    pub fn merge_script(&self) -> PathBuf {
        self.0.join("merge.sh")
    }

    pub fn shard_file(&self, shard: u32, ending: &str) -> PathBuf {
        self.0.join(format!("shards/{shard}.{ending}"))
    }

    fn plan_file(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    pub fn plan(&self) -> Result<Option<Submission>> {
        let path = self.plan_file();
        let parse = |bytes: Vec<u8>| {
            let plan: Submission = parse_versioned(&files::decode(&bytes), "plan", VERSION)?;
            Shard::new(0, plan.shards).map(|_| plan)
        };
        let read = || parse(files::read(&path)?).map_err(|e| e.at(path.display()));
        path.exists().then(read).transpose()
    }

    /// Refuses a folder that holds other work. Returns whether it holds this run already.
    pub fn admit(&self, plan: &Submission) -> Result<bool> {
        let Some(earlier) = self.plan()? else {
            let ours = [self.result(), self.shard_script(plan.kind), self.merge_script()];
            return match ours.iter().find(|path| path.exists()) {
                Some(path) => refuse!("{} is in the way; choose another --dir", path.display()),
                None => Ok(false),
            };
        };
        let kind = earlier.kind;
        if kind != plan.kind {
            refuse!("{self} holds a {kind}, not a {}; choose another --dir", plan.kind);
        }
        let shards = (earlier.shards != plan.shards).then_some("number of shards");
        match earlier.question.differs_in(&plan.question).or(shards) {
            Some(what) => {
                let grid = earlier.question.grid_to_name(&plan.question);
                let other =
                    grid.map(|grid| format!(", or go on with --grid {grid}")).unwrap_or_default();
                refuse!("{self} holds a {kind} with another {what}; choose another --dir{other}")
            }
            None => Ok(true),
        }
    }

    /// Refuses a run that reads one of the files that `submit` or its tasks write.
    pub fn check_outputs(&self, roles: &mut FileRoles, kind: Kind, shards: u32) -> Result<()> {
        let of_shard = |shard| ["json", "checkpoint"].map(|ending| self.shard_file(shard, ending));
        let own = [self.result(), self.plan_file(), self.shard_script(kind), self.merge_script()];
        let mut all = own.into_iter().chain((0..shards).flat_map(of_shard));
        all.try_for_each(|path| roles.write("--dir", Some(path)))
    }

    /// Renames the reports of shards that must run again, and the result that was merged from them,
    /// so that none is taken for the new one.
    pub fn retire(&self, shards: &[u32]) -> Result<()> {
        let reports = shards.iter().map(|&shard| self.shard_file(shard, "json"));
        let result = (!shards.is_empty()).then(|| self.result()).filter(|path| path.exists());
        result.into_iter().chain(reports).try_for_each(|path| {
            fs::rename(&path, path.with_extension("outdated")).map_err(|e| Error::io(&path, e))
        })
    }

    /// Creates the folder, and holds it against other submissions while the lock lives.
    pub fn open(&mut self) -> Result<Lock> {
        for part in ["shards", "logs"] {
            fs::create_dir_all(self.0.join(part)).map_err(|e| Error::io(&self.0, e))?;
        }
        *self = Self::new(&self.0)?;
        let path = self.0.join(".lock");
        let file = File::create(&path).map_err(|e| Error::io(&path, e))?;
        match Lock::take(file) {
            Ok(lock) => Ok(lock),
            Err(TryLockError::WouldBlock) => refuse!("{self}: another `submit` is at work here"),
            // Checkpoints need locks too.
            Err(TryLockError::Error(cause)) => {
                refuse!("{self}: can't lock it ({cause}); choose a file system with locks")
            }
        }
    }

    pub fn save(&self, plan: &Submission, scripts: &Scripts) -> Result<()> {
        OutputFile::create(self.plan_file())?
            .finish(|out| Ok(serde_json::to_writer_pretty(out, plan)?))?;
        [(self.shard_script(plan.kind), &scripts.shard), (self.merge_script(), &scripts.merge)]
            .iter()
            .try_for_each(|(path, text)| {
                OutputFile::create(path)?.finish(|out| out.write_all(text.as_bytes()))
            })
    }

    /// Undoes a first [`save`](Self::save), so that a corrected command may use the folder.
    pub fn unsave(&self, kind: Kind) {
        for path in [self.shard_script(kind), self.merge_script(), self.plan_file()] {
            // What stays is refused later, with its own message.
            let _ = fs::remove_file(path);
        }
    }
}

impl Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
