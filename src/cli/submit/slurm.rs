//! Talking to Slurm, through its commands.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::{Folder, Submission};
use crate::cli::console;
use crate::error::{quote, refuse};
use crate::{Error, ErrorKind, Result, files};

/// The jobs of one folder that are queued or running.
#[derive(Default)]
pub(super) struct Queue {
    /// Slurm's word for the state of each shard's task, in lower case.
    pub tasks: BTreeMap<u32, String>,
    pub arrays: BTreeSet<u64>,
    pub merges: Vec<u64>,
}

impl Queue {
    /// A job is known by the path of its script, so no list of ids can go stale.
    pub fn read(folder: &Folder, plan: &Submission) -> Result<Self> {
        let mut squeue = Command::new("squeue");
        squeue.args(["--me", "--all", "--array", "--noheader", "--format=%F %K %T %o"]);
        // These variables hold a user's default filters, which would hide jobs.
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
            squeue.env_remove(name);
        }
        let listing = output_of(&mut squeue)?;
        let mut queue = Self::default();
        for (job, task, state) in jobs_of(&listing, &folder.shard_script(plan.kind)) {
            queue.arrays.insert(job);
            queue.tasks.extend(task.map(|task| (task, state.to_lowercase())));
        }
        let merges = jobs_of(&listing, &folder.merge_script()).into_iter();
        queue.merges = merges.filter(|(.., state)| *state == "PENDING").map(|job| job.0).collect();
        Ok(queue)
    }
}

/// The id, task and state of each job that runs `script`, whose path may hold line breaks.
fn jobs_of<'a>(listing: &'a str, script: &Path) -> Vec<(u64, Option<u32>, &'a str)> {
    let ending = format!(" {}\n", script.display());
    let jobs = listing.match_indices(&ending).filter_map(|(end, _)| {
        match listing[..end].lines().next_back()?.split(' ').collect::<Vec<_>>()[..] {
            [job, task, state] => Some((job.parse().ok()?, task.parse().ok(), state)),
            _ => None,
        }
    });
    jobs.collect()
}

/// The arguments of `sbatch` for one of the folder's scripts. The user's options can override
/// the name of the `log`, but not the option `ours`.
pub(super) fn sbatch_arguments(
    folder: &Folder,
    plan: &Submission,
    script: &Path,
    log: &str,
    ours: String,
) -> Vec<String> {
    // Slurm reads the log's whole path as a pattern.
    let log = format!("--output={}/logs/{log}.log", folder.to_string().replace('%', "%%"));
    let last = [ours, "--parsable".to_owned(), script.display().to_string()];
    [&[log], &plan.sbatch[..], &last].concat()
}

/// Returns the job's id.
pub(super) fn sbatch(arguments: &[String]) -> Result<u64> {
    let answer = output_of(Command::new("sbatch").args(arguments)).map_err(|error| match error
        .to_string()
    {
        text if text.contains("Invalid job array") => Error::input(format!(
            "{text}; keep --shards within MaxArraySize, which `scontrol show config` gives"
        )),
        _ => error,
    })?;
    // A site's wrapper may print lines before the id, and a cluster's name may follow it.
    match answer.lines().next_back().and_then(|line| line.split(';').next()?.parse().ok()) {
        Some(id) => Ok(id),
        None => refuse!("sbatch gave no job id, but {}", quote(&answer)),
    }
}

/// Cancels a job that would do no harm if it ran.
pub(in crate::cli) fn cancel(job: impl Display) {
    if let Err(error) = output_of(Command::new("scancel").arg(job.to_string())) {
        console::say(format_args!("note: {error}"));
    }
}

/// Asks Slurm to end this job and queue it again.
pub(in crate::cli) fn requeue(job: &str) {
    console::say(format_args!("requeueing job {job}"));
    if let Err(error) = output_of(Command::new("scontrol").args(["requeue", job])) {
        console::say(format_args!("note: {error}; submit again to resume"));
    }
}

/// Runs a command, passes on its warnings, and returns what it printed.
fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let failure = |message| Error::new(ErrorKind::Io, message);
    let output = command.stdin(Stdio::null()).output().map_err(|cause| {
        failure(format!("can't run {name} ({}); is Slurm on this machine?", cause.kind()))
    })?;
    let complaint = files::decode(&output.stderr);
    if !output.status.success() {
        return Err(failure(format!("{name} failed ({}): {}", output.status, complaint.trim())));
    }
    console::say(complaint);
    Ok(files::decode(&output.stdout).into_owned())
}
