//! The command line: a file for each command, and the flags and output that they share.

mod approximate;
mod around;
mod build;
mod cluster;
mod compare;
mod completions;
mod console;
mod convert;
mod devices;
mod eval;
mod flags;
mod formats;
mod identify;
mod info;
mod memorize;
mod merge;
mod output;
mod page;
mod probe;
mod progress;
mod prove;
mod stop;
mod submit;
mod sweep;
mod trace;
mod tune;
mod worst;

use std::error::Error as _;
use std::ffi::{OsStr, OsString};

use clap::error::ContextKind;
use clap::{Parser, Subcommand};

use crate::question::ROWS_ARE_FOR_PROVE;
use crate::{Error, ErrorKind, Real, Result};

const AFTER_HELP: &str = "\
Examples:
  everyfloat sweep net.onnx --format fp16 --domain -1:1 --against fp32 --max-error 0.01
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
    Prove(Box<prove::Prove>),
    Worst(worst::Worst),
    Eval(eval::Eval),
    Identify(identify::Identify),
    Compare(compare::Compare),
    Tune(tune::Tune),
    Approximate(approximate::Approximate),
    Memorize(memorize::Memorize),
    Info(info::InfoCommand),
    Convert(convert::Convert),
    Merge(merge::Merge),
    Submit(submit::Submit),
    Formats(formats::Formats),
    Devices(devices::Devices),
    Probe(probe::ProbeCommand),
    Completions(completions::Completions),
}

impl Command {
    fn run(self, called_as: &OsStr) -> Result<Exit> {
        match self {
            Self::Sweep(command) => command.run(),
            Self::Prove(command) => command.run(),
            Self::Worst(command) => command.run(),
            Self::Eval(command) => command.run(),
            Self::Identify(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Tune(command) => command.run(),
            Self::Approximate(command) => command.run(),
            Self::Memorize(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Convert(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Submit(command) => command.run(called_as),
            Self::Formats(command) => command.run(),
            Self::Devices(command) => command.run(),
            Self::Probe(command) => command.run(),
            Self::Completions(command) => command.run(),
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
    let mut arguments: Vec<_> = arguments.into_iter().map(Into::into).collect();
    page::remember(&arguments);
    submit::mark_sbatch_options(&mut arguments);
    let outcome = match CommandLine::try_parse_from(&arguments) {
        Ok(line) => line.command.run(&arguments[0]),
        Err(usage) if is_help(&usage) => {
            // It is no failure if the reader of the help, such as `head`, closes the pipe.
            let _ = usage.print();
            Ok(if usage.use_stderr() { Exit::BadInput } else { Exit::Success })
        }
        Err(usage) => Err(detached_threshold(&arguments).unwrap_or_else(|| misuse(usage))),
    };
    outcome.unwrap_or_else(|error| fail(&error)) as u8
}

fn fail(error: &Error) -> Exit {
    // A stop was asked for, so it is no error to the user.
    console::say(format_args!("{}{error}", if error.is_stop() { "" } else { "error: " }));
    match error.kind() {
        ErrorKind::Input | ErrorKind::Io => Exit::BadInput,
        ErrorKind::Device | ErrorKind::Mismatch => Exit::Fault,
        ErrorKind::Stopped => Exit::Stopped,
    }
}

fn is_help(usage: &clap::Error) -> bool {
    use clap::error::ErrorKind::*;
    matches!(usage.kind(), DisplayHelp | DisplayVersion | DisplayHelpOnMissingArgumentOrSubcommand)
}

/// What is wrong with the arguments. Where a parser of ours found it, its message stands alone.
fn misuse(usage: clap::Error) -> Error {
    let flag = usage.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let is_unknown = usage.kind() == clap::error::ErrorKind::UnknownArgument;
    if is_unknown && ["--around", "--radius", "--robust"].contains(&&*flag) {
        return Error::input(ROWS_ARE_FOR_PROVE);
    }
    let ours = usage.source().and_then(|cause| cause.downcast_ref::<Error>());
    match ours.filter(|_| !flag.is_empty()) {
        Some(error) => error.clone().at(flag.split(' ').next().unwrap_or("")),
        None => Error::input(usage.to_string().trim_start_matches("error: ")),
    }
}

/// The threshold between classes is optional, so without its `=` it is taken for another argument.
fn detached_threshold(arguments: &[OsString]) -> Option<Error> {
    let is_about_classes = |pair: &&[OsString]| pair[0] == "--same-class" || pair[0] == "--robust";
    let [flag, next] = arguments.windows(2).find(is_about_classes)? else { return None };
    let threshold = next.to_str()?.parse::<Real>().ok()?.readable();
    Some(Error::input(format!("write the threshold as {}={threshold}", flag.display())))
}
