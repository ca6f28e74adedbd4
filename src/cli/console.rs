//! Writing to stdout and stderr, either of which may be closed.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::progress;
use crate::error::printable;
use crate::{Error, Result};

/// Writes results to stdout. A reader that leaves early, as `head` does, is no error.
pub(super) fn write(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    progress::clear();
    let mut out = BufWriter::new(io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("stdout"), cause))
        }
        _ => Ok(()),
    }
}

/// Writes lines of results to stdout.
pub(super) fn print(text: impl Display) -> Result<()> {
    write(|out| writeln!(out, "{text}"))
}

pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    write(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Writes progress, a notice or an error to stderr.
pub(super) fn say(message: impl Display) {
    progress::clear();
    let lines: String = message.to_string().lines().map(|line| printable(line) + "\n").collect();
    // There is nowhere left to report a failure to write here.
    let _ = io::stderr().write_all(lines.as_bytes());
}
