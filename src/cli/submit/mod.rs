//! `everyfloat submit`: a long run as a Slurm array, with everything about it in one folder.

mod folder;
mod script;
pub(super) mod slurm;
mod status;
mod submitted;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Exit, console, output};
use crate::error::refuse;
use crate::{Error, Report, Result, Shard};
use folder::{Folder, Submission};
use script::Scripts;
use slurm::Queue;
use status::Status;
use submitted::{find_flag, validate};

const USAGE: &str = "everyfloat submit --shards <N> --dir <DIR> [OPTIONS] [SBATCH OPTIONS] -- sweep|prove|worst <NETWORK> …";

const EXAMPLES: &str = "\
Any other option before the -- goes to sbatch. DIR/report.json is the result.

Examples:
  everyfloat submit --shards 100 --dir run --time=4:00:00 --gpus=1 -- sweep net.onnx --format fp16
  everyfloat submit --shards 100 --dir proof -- prove net.onnx --property safe.vnnlib
  everyfloat submit --dir run --status
  everyfloat submit --dir run                 # resubmits what is unfinished";

/// Options of `sbatch` that would run something else.
const NOT_FOR_SBATCH: [&str; 3] = ["--array", "-a", "--wrap"];
const NOTHING_TO_SUBMIT: &str = "no shard needs submitting";

/// Run `sweep`, `prove` or `worst` as a Slurm array, or resubmit what is unfinished
#[derive(Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub(super) struct Submit {
    /// The number of array tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,

    /// The folder for the plan, scripts, logs, checkpoints and result; the nodes must see it
    #[arg(long)]
    dir: PathBuf,

    /// Run at most this many of the submitted tasks at once [default: as last submitted]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_running: Option<u32>,

    /// Show the batch script and its sbatch command, and write and submit nothing
    #[arg(long)]
    dry_run: bool,

    /// Show each shard's progress, and submit nothing
    #[arg(long, conflicts_with = "dry_run")]
    status: bool,

    /// Print the status as JSON
    #[arg(long, requires = "status")]
    json: bool,

    /// Filled in by [`mark_sbatch_options`].
    #[arg(long, hide = true)]
    sbatch: Vec<String>,

    /// The run, as it would be typed after `everyfloat` [default: the one in DIR]
    #[arg(last = true)]
    command: Vec<String>,
}

/// Rewrites each argument of `submit` that isn't its own as `--sbatch=ARGUMENT`, since clap
/// can't mix unknown options with known ones.
pub(super) fn mark_sbatch_options(arguments: &mut [OsString]) {
    let [_, command, rest @ ..] = arguments else { return };
    if command != "submit" {
        return;
    }
    let mut own = Submit::augment_args(clap::Command::new("submit"));
    own.build();
    let mut rest = rest.iter_mut().take_while(|argument| *argument != "--");
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy();
        let long = text.strip_prefix("--").and_then(|flag| flag.split('=').next());
        match own.get_arguments().find(|flag| long.is_some() && flag.get_long() == long) {
            Some(flag) if flag.get_action().takes_values() && !text.contains('=') => {
                rest.next();
            }
            None if text != "-h" => {
                *argument = [OsStr::new("--sbatch="), argument].into_iter().collect();
            }
            _ => {}
        }
    }
}

impl Submit {
    /// `called_as` is the program's name on its command line.
    pub fn run(self, called_as: &OsStr) -> Result<Exit> {
        let mut folder = Folder::new(&self.dir)?;
        let plan = match (folder.plan()?, self.status) {
            (Some(plan), true) => return status::show(&folder, &reread(&folder, plan), self.json),
            (None, true) => refuse!("{folder}: nothing was submitted here yet"),
            (earlier, false) => self.plan(&folder, earlier)?,
        };
        folder.admit(&plan)?;
        let scripts = Scripts::new(&program(called_as), &folder, &plan)?;
        let _lock = (!self.dry_run).then(|| folder.open()).transpose()?;
        let is_new = !folder.admit(&plan)?;
        // The queue is read first, so that a task which ends meanwhile has left its report.
        let queue = if is_new { Queue::default() } else { Queue::read(&folder, &plan)? };
        let status = Status::read(&folder, &plan, &queue);
        status.refuse_damage()?;
        let outdated = status.announce_outdated();
        let idle = Shard::array(&status.idle());
        let array = (!idle.is_empty()).then(|| array_arguments(&folder, &plan, &idle));
        if self.dry_run {
            let call = array.map(|arguments| format!("sbatch {}", script::words(&arguments)));
            let call = call.as_deref().unwrap_or(NOTHING_TO_SUBMIT);
            return console::print(format_args!("{}\n# {call}", scripts.shard))
                .map(|()| Exit::Success);
        }
        if status.is_finished() {
            return finish(&folder, &status, &queue);
        }
        folder.save(&plan, &scripts)?;
        folder.retire(&outdated)?;
        let array = array.as_deref().map(slurm::sbatch).transpose();
        if is_new && array.is_err() {
            folder.unsave(plan.kind);
        }
        let array = array?;
        console::print(match array {
            Some(id) => {
                let verb = if plan.kind.is_sweep() { "sweeps" } else { "runs" };
                format!("job {id} {verb} shards {idle} of {}", plan.shards)
            }
            None => NOTHING_TO_SUBMIT.to_owned(),
        })?;
        let merge = submit_merge(&folder, &plan, &queue, array)?;
        console::print(format_args!(
            "job {merge} will merge them into {}",
            folder.result().display()
        ))?;
        Ok(Exit::Success)
    }

    /// What the command line says, with what it leaves out taken from the `earlier` submission.
    fn plan(&self, folder: &Folder, earlier: Option<Submission>) -> Result<Submission> {
        let shards = self.shards.or(earlier.as_ref().map(|plan| plan.shards));
        let max_running = self.max_running.or(earlier.as_ref().and_then(|plan| plan.max_running));
        let sbatch = match &earlier {
            Some(plan) if self.sbatch.is_empty() => plan.sbatch.clone(),
            _ => self.sbatch.clone(),
        };
        let (shards, directory, arguments) = match (shards, earlier) {
            (Some(shards), _) if !self.command.is_empty() => {
                let here = std::env::current_dir().map_err(|e| Error::io(Path::new("."), e))?;
                (shards, here, self.command.clone())
            }
            (Some(shards), Some(plan)) => {
                (shards, plan.directory.clone(), on_its_own_grid(folder, plan))
            }
            _ => refuse!("a new --dir needs --shards N, and `-- sweep NETWORK …` at the end"),
        };
        Shard::new(0, shards).map_err(|e| e.at("--shards"))?;
        if let Some(flag) = find_flag(&sbatch, &NOT_FOR_SBATCH) {
            refuse!("`submit` can't pass {flag} to sbatch, as it sets what runs");
        }
        let (kind, question) = validate(&arguments, &directory, folder, shards)?;
        Ok(Submission {
            version: folder::VERSION,
            kind,
            shards,
            directory,
            arguments,
            sbatch,
            max_running,
            question,
        })
    }
}

fn array_arguments(folder: &Folder, plan: &Submission, indices: &str) -> Vec<String> {
    let limit = plan.max_running.map(|most| format!("%{most}")).unwrap_or_default();
    let array = format!("--array={indices}{limit}");
    slurm::sbatch_arguments(folder, plan, &folder.shard_script(plan.kind), "%a", array)
}

/// The arguments that go on with `plan`. In everyfloat 0.1 the same ones could mean a smaller grid.
fn on_its_own_grid(folder: &Folder, plan: Submission) -> Vec<String> {
    let Submission { mut arguments, directory, shards, question, .. } = plan;
    if question.against.is_some() && find_flag(&arguments, &["--domain", "--property"]).is_none() {
        arguments.insert(1, "--domain=0:1".to_owned());
    }
    let now = validate(&arguments, &directory, folder, shards).ok();
    if let Some(grid) = now.and_then(|(_, now)| question.grid_to_name(&now)) {
        console::say(format_args!(
            "note: this run was begun on the values of {grid} alone, and goes on with --grid {grid}"
        ));
        arguments.insert(1, format!("--grid={grid}"));
    }
    arguments
}

/// Reads the property of a plan from everyfloat 0.1 again, to learn whether a fix affects it.
fn reread(folder: &Folder, plan: Submission) -> Submission {
    let is_old = plan.question.has_old_property();
    let question = is_old.then(|| validate(&plan.arguments, &plan.directory, folder, plan.shards));
    // The status is shown even where the run's files have moved or changed since.
    match question.and_then(Result::ok).filter(|(_, now)| now.differs_in(&plan.question).is_none())
    {
        Some((_, question)) => Submission { question, ..plan },
        None => plan,
    }
}

/// The path by which the nodes run this program. Under Python, `current_exe` is the interpreter.
fn program(called_as: &OsStr) -> PathBuf {
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.to_lowercase().contains("python") && !name.ends_with(".py") && path.is_file()
    };
    let candidates = [std::env::current_exe(), std::path::absolute(called_as)];
    candidates.into_iter().flatten().find(is_ours).unwrap_or_else(|| "everyfloat".into())
}

/// Makes sure that one merge job waits for all arrays, the `new` one among them. Returns its id.
fn submit_merge(
    folder: &Folder,
    plan: &Submission,
    queue: &Queue,
    new: Option<u64>,
) -> Result<u64> {
    if let (None, Some(&id)) = (new, queue.merges.first()) {
        return Ok(id);
    }
    let arrays: Vec<_> = queue.arrays.iter().chain(&new).map(u64::to_string).collect();
    // With `afterany`, a merge that lacks shards still runs, and its log names them.
    let dependency = format!("--dependency=afterany:{}", arrays.join(":"));
    let arguments =
        slurm::sbatch_arguments(folder, plan, &folder.merge_script(), "merge", dependency);
    let id = slurm::sbatch(&arguments)
        .map_err(|e| e.at("the shards are queued, but not their merge, so submit again"))?;
    queue.merges.iter().for_each(|&outdated| slurm::cancel(outdated));
    Ok(id)
}

/// Merges finished shards here, as that takes no time.
fn finish(folder: &Folder, status: &Status, queue: &Queue) -> Result<Exit> {
    let paths: Vec<_> = status.done().iter().map(|&done| folder.shard_file(done, "json")).collect();
    let report = Report::merge(&paths)?;
    output::save(&report.to_json(), &folder.result())?;
    let reason = if status.is_refuted() {
        queue.merges.iter().chain(&queue.arrays).for_each(slurm::cancel);
        "a shard found a counterexample"
    } else {
        "all shards are done"
    };
    console::say(format_args!("{reason}: {}", folder.result().display()));
    console::print(&report)?;
    Ok(Exit::from(&report))
}
