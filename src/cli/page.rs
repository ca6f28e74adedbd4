//! `--html`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::Args;

use super::output::check_output;
use crate::Result;
use crate::files::{FileRoles, OutputFile};

/// The process's command line, as a shell reads it.
static COMMAND: OnceLock<String> = OnceLock::new();

/// Keeps the program's `arguments` for the page.
pub(super) fn remember(arguments: &[OsString]) {
    let words: Vec<_> = arguments.iter().skip(1).map(|word| word.to_string_lossy()).collect();
    let words = ["everyfloat"].into_iter().chain(words.iter().map(AsRef::as_ref));
    // Only a NUL can't be quoted, and no shell can have passed one.
    COMMAND.get_or_init(|| shlex::try_join(words).unwrap_or_default());
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct PageFlags {
    /// Also write a self-contained page with plots
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl PageFlags {
    /// Finds out before the work whether the page can be written.
    pub fn check(&self, roles: &mut FileRoles) -> Result<()> {
        check_output(roles, "--html", self.html.as_deref())
    }

    /// Writes the page that `draw` makes, given the command that repeats the run.
    pub fn write(&self, draw: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        let page = draw(COMMAND.get().map_or("", String::as_str));
        super::progress::clear();
        let page = page?;
        OutputFile::create(path)?.finish(|out| out.write_all(page.as_bytes()))
    }
}
