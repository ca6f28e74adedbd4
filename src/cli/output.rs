//! Where a report goes, and the exit code that follows from it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Exit, console};
use crate::files::{FileRoles, OutputFile};
use crate::{Report, Result, Verdict};

/// The forms of a report.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,

    /// Also write the JSON report to this file, which appears whole or not at all
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

impl OutputFlags {
    /// Finds out before the work whether its result can be written.
    pub fn check(&self, roles: &mut FileRoles) -> Result<()> {
        check_output(roles, "--report", self.report.as_deref())
    }

    /// Prints and saves `report`.
    pub fn deliver(&self, report: &Report) -> Result<Exit> {
        self.write(report, &report.to_json()).map(|()| Exit::from(report))
    }

    /// Prints and saves a result. Each is tried even if the other fails.
    pub fn write(&self, text: impl Display, json: &str) -> Result<()> {
        let saved = self.report.iter().try_for_each(|path| save(json, path));
        if self.json { console::print(json) } else { console::print(text) }?;
        saved
    }
}

/// Refuses an output that would replace another of the command's files, or that can't be written.
pub(super) fn check_output(
    roles: &mut FileRoles,
    flag: &'static str,
    path: Option<&Path>,
) -> Result<()> {
    roles.write(flag, path)?;
    // The draft is dropped at once, since a kill would leave behind one that stayed open for hours.
    path.iter().try_for_each(|path| OutputFile::create(path).map(drop))
}

pub(super) fn save(json: &str, path: &Path) -> Result<()> {
    OutputFile::create(path)?.finish(|out| writeln!(out, "{json}"))
}

/// Writes the file that `make` gives, if its flag was given.
pub(super) fn save_if_named(path: Option<&Path>, make: impl FnOnce() -> String) -> Result<()> {
    path.map_or(Ok(()), |path| {
        OutputFile::create(path)?.finish(|out| out.write_all(make().as_bytes()))
    })
}

impl From<&Report> for Exit {
    fn from(report: &Report) -> Self {
        match report.verdict {
            Some(Verdict::Violated) => Self::Violated,
            // A shard has no verdict, but one that stops has nothing more to add to its counterexample.
            _ if report.run.stopped && report.counterexample.is_some() => Self::Violated,
            _ if report.run.stopped => Self::Stopped,
            Some(Verdict::Undecided) => Self::Undecided,
            Some(Verdict::Holds | Verdict::Partial) | None => Self::Success,
        }
    }
}

/// For a choice among arithmetics, which is partial only where it was stopped.
impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Success,
            Verdict::Violated => Self::Violated,
            Verdict::Undecided => Self::Undecided,
            Verdict::Partial => Self::Stopped,
        }
    }
}
