//! The command line: a file for each command, and the flags and output that they share.

mod compare;
mod approximate;
mod build;
mod console;
mod convert;
mod eval;
mod flags;
mod memorize;
mod merge;
mod output;
mod page;
mod progress;
mod prove;
mod stop;
mod sweep;

use std::error::Error as _;
use std::ffi::OsString;

use clap::error::ContextKind;
use clap::{Parser, Subcommand};

use crate::{Error, ErrorKind, Result};

const AFTER_HELP: &str = "\
Examples:
  everyfloat sweep net.onnx --format fp16 --domain -1:1 --target 'sin(x)' --max-error 0.01
  everyfloat prove net.onnx --format fp32 --property safe.vnnlib
  everyfloat eval net.onnx --format bf16 --at 0.5,-1 --trace

Exit codes:
   0  the claim holds, or there was none
   1  the claim is violated
   2  bad input or usage
   3  undecided
   4  the back ends disagree, or a device failed
  75  stopped early, by a signal or --time-limit";

/// Runs a small neural network on every floating-point input of a box
#[derive(Parser)]
#[command(name = "everyfloat", bin_name = "everyfloat", version, max_term_width = 100)]
#[command(after_help = AFTER_HELP)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sweep(sweep::Sweep),
    Prove(prove::Prove),
    Eval(eval::Eval),
    Compare(compare::Compare),
    Approximate(approximate::Approximate),
    Memorize(memorize::Memorize),
    Convert(convert::Convert),
    Merge(merge::Merge),
}

impl Command {
    fn run(self) -> Result<Exit> {
        match self {
            Self::Sweep(command) => command.run(),
            Self::Prove(command) => command.run(),
            Self::Eval(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Approximate(command) => command.run(),
            Self::Memorize(command) => command.run(),
            Self::Convert(command) => command.run(),
            Self::Merge(command) => command.run(),
        }
    }
}

/// The program's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    Violated = 1,
    BadInput = 2,
    Undecided = 3,
    Fault = 4,
    Stopped = 75,
}

/// Runs the program on `arguments`, of which the first is its name, and returns its exit code.
///
/// It takes over the process's signals, so it is called once.
#[doc(hidden)]
pub fn run_command_line(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().map(Into::into).collect();
    page::remember(&arguments);
    let exit = match CommandLine::try_parse_from(arguments) {
        Ok(line) => line.command.run().unwrap_or_else(|error| fail(&error)),
        Err(usage) => explain(&usage),
    };
    exit as u8
}

fn fail(error: &Error) -> Exit {
    console::say(format_args!("error: {error}"));
    match error.kind() {
        ErrorKind::Input | ErrorKind::Io => Exit::BadInput,
        ErrorKind::Device | ErrorKind::Mismatch => Exit::Fault,
        ErrorKind::Stopped => Exit::Stopped,
    }
}

/// Prints help, the version, or what is wrong with the arguments.
fn explain(usage: &clap::Error) -> Exit {
    if !usage.use_stderr() {
        // A reader that has seen enough of the help is no failure.
        let _ = usage.print();
        return Exit::Success;
    }
    // Our own messages already quote as much of the value as helps.
    let ours = usage.source().and_then(|cause| cause.downcast_ref::<Error>());
    if let Some((error, flag)) = ours.zip(usage.get(ContextKind::InvalidArg)) {
        let flag = flag.to_string();
        return fail(&error.clone().at(flag.split(' ').next().unwrap_or_default()));
    }
    console::say(usage.render().to_string().trim_end());
    Exit::BadInput
}
