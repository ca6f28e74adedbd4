//! The command that `submit` is asked to run.

use std::path::Path;

use clap::Parser;

use super::folder::Folder;
use crate::cli::around::AroundFlags;
use crate::cli::misuse;
use crate::cli::prove::Prove;
use crate::cli::sweep::Sweep;
use crate::cli::worst::Worst;
use crate::error::refuse;
use crate::files::FileRoles;
use crate::plan::Plan;
use crate::plan::rows::RowPlans;
use crate::report::Kind;
use crate::run::client::Against;
use crate::watch::Watch;
use crate::{Report, Result, Settings};

/// Flags that the batch script sets, or that can't span shards.
const NOT_FOR_SHARDS: [&str; 9] = [
    "--shard",
    "--checkpoint",
    "--report",
    "--requeue",
    "--cancel",
    "--dump",
    "--html",
    "--save-violations",
    "--vnncomp",
];

#[derive(Parser)]
#[command(name = "everyfloat", no_binary_name = true)]
enum Submitted {
    Sweep(Sweep),
    Prove(Box<Prove>),
    Worst(Worst),
}

pub(super) fn find_flag<'a>(arguments: &[String], flags: &[&'a str]) -> Option<&'a str> {
    let is_given =
        |flag: &&str| arguments.iter().any(|given| given.split('=').next() == Some(flag));
    flags.iter().copied().find(is_given)
}

/// Refuses here what each task would refuse on its node. Returns what identifies the run: its
/// kind, and its report without findings.
pub(super) fn validate(
    arguments: &[String],
    directory: &Path,
    folder: &Folder,
    shards: u32,
) -> Result<(Kind, Report)> {
    let is_named = |kind: &Kind| arguments.first().is_some_and(|word| word == kind.command());
    let Some(kind) = Kind::ALL.into_iter().find(is_named) else {
        refuse!("only `sweep`, `prove` and `worst` can be submitted: write one after the --");
    };
    if let Some(flag) = find_flag(arguments, &NOT_FOR_SHARDS) {
        refuse!("drop {flag}: under `submit`, each shard keeps its own files in --dir");
    }
    let submitted = Submitted::try_parse_from(arguments).map_err(misuse)?;
    let mean = matches!(&submitted, Submitted::Sweep(sweep) if sweep.averages.mean);
    let mut rows = AroundFlags::default();
    let (mut network, mut question, run, gap) = match submitted {
        Submitted::Sweep(Sweep { network, question, run, .. }) => (network, question, run, 0.0),
        Submitted::Prove(prove) => {
            rows = prove.rows;
            (prove.network, prove.question, prove.run, 0.0)
        }
        Submitted::Worst(Worst { network, question, run, gap, .. }) => {
            (network, question, run, gap)
        }
    };
    run.settings().thread_count()?;
    let baseline = match &mut question.against {
        Some(Against::File(path)) => Some(path),
        _ => None,
    };
    network.layers.calibration.shares_columns = rows.around.is_some();
    let own = network.layers.calibration.calibrate.iter_mut().chain([&mut network.network]);
    let asked = question.claim.property.iter_mut().chain(&mut rows.around);
    for path in asked.chain(baseline).chain(own) {
        *path = directory.join(&path);
    }
    // `--memory` is about the jobs, and not about this machine.
    let here = &Settings::new();
    let (columns, network) = (&network.layers.calibration.columns, network.load(here)?);
    let question = rows.apply(question.about(&network, here)?.mean(mean), columns)?;
    folder.check_outputs(&mut FileRoles::reading(question.sources()), kind, shards)?;
    let watch = &Watch::default();
    let plan = match kind {
        Kind::Sweep => Plan::of_sweep(&question, watch),
        Kind::Proof => match &question.around {
            Some(around) => RowPlans::new(&question, around, watch).map(|plans| plans.whole),
            None => Plan::of_proof(&question, watch),
        },
        Kind::Worst => Plan::of_worst(&question, gap, watch),
    };
    Ok((kind, plan?.comparing_two()?.asked))
}
