//! The one error type.

use std::fmt::Display;
use std::path::Path;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, as a message that names the cause and, where there is one, the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
}

/// The sorts of bad input that some callers tell from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Overflow,
    LackOfMemory,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Bad input or usage.
    Input,
    /// A file could not be read or written.
    Io,
    /// A device failed, or did not finish its work.
    Device,
    /// Two engines gave different bits.
    Mismatch,
    /// A signal or the time limit stopped work that has no partial result.
    Stopped,
}

impl Error {
    /// An error of the given kind.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None }
    }

    /// Bad input or usage.
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// Bad input of one sort: a parameter or an input is too large for its arithmetic.
    pub(crate) fn overflow(message: impl Into<String>) -> Self {
        Self { cause: Some(Cause::Overflow), ..Self::input(message) }
    }

    pub(crate) fn is_overflow(&self) -> bool {
        self.cause == Some(Cause::Overflow)
    }

    /// Bad input of another sort: the work is too large for the memory that it may take.
    pub(crate) fn lack_of_memory(message: impl Into<String>) -> Self {
        Self { cause: Some(Cause::LackOfMemory), ..Self::input(message) }
    }

    pub(crate) fn is_lack_of_memory(&self) -> bool {
        self.cause == Some(Cause::LackOfMemory)
    }

    pub(crate) fn is_stop(&self) -> bool {
        self.kind == ErrorKind::Stopped
    }

    /// A failure to read or write the file at `path`.
    pub(crate) fn io(path: &Path, cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
    }

    pub(crate) fn device(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Device, message)
    }

    /// The same error, prefixed with the file, flag or other place where it arose.
    /// A stop has none, nor has a lack of memory.
    #[must_use]
    pub(crate) fn at(self, place: impl Display) -> Self {
        if self.is_stop() || self.is_lack_of_memory() {
            return self;
        }
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// For work to which a stop is one of the ways to end. It then gives `None`.
pub(crate) fn unless_stopped<T>(outcome: Result<T>) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error| if error.is_stop() { Ok(None) } else { Err(error) })
}

/// Returns early with an input error.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::input(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// A user's text as it is shown in a message: quoted, short, and free of control characters.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", excerpt(text, 60))
}

/// The first `length` characters of a user's text, free of control characters.
pub(crate) fn excerpt(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// `text`, with its control characters written as escapes.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
