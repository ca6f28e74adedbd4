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
    is_overflow: bool,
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
        Self { kind, message: message.into(), is_overflow: false }
    }

    /// Bad input or usage.
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// Bad input of one sort: a parameter or an input is too large for its arithmetic.
    pub(crate) fn overflow(message: impl Into<String>) -> Self {
        Self { is_overflow: true, ..Self::input(message) }
    }

    pub(crate) fn is_overflow(&self) -> bool {
        self.is_overflow
    }

    /// A failure to read or write the file at `path`.
    pub(crate) fn io(path: &Path, cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
    }

    pub(crate) fn device(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Device, message)
    }

    /// The same error, prefixed with the file, flag or other place where it arose.
    #[must_use]
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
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
