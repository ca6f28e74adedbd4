//! `everyfloat completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{CommandLine, Exit, console};
use crate::Result;

const EXAMPLES: &str = "\
Examples:
  everyfloat completions bash > ~/.local/share/bash-completion/completions/everyfloat
  everyfloat completions fish > ~/.config/fish/completions/everyfloat.fish";

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        // The generator panics where it can't write, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut CommandLine::command(), "everyfloat", &mut script);
        console::write(|out| out.write_all(&script))?;
        Ok(Exit::Success)
    }
}
