//! The files that something was read from, and what a report says of them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::resolve;

/// A file that was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileFacts {
    /// What it was read as, such as `network`, `baseline_data` or `property`.
    pub role: String,
    /// Its path, as that was given.
    pub path: String,
    /// The SHA-256 of the bytes that were read, as `sha256sum` gives it.
    pub sha256: String,
}

impl FileFacts {
    pub(crate) fn new(role: &str, path: &Path, bytes: &[u8]) -> Self {
        let sha256 = format!("{:x}", Sha256::digest(bytes));
        Self { role: role.to_owned(), path: path.display().to_string(), sha256 }
    }

    /// The same file, read as something else.
    pub(crate) fn in_role(&self, role: &str) -> Self {
        Self { role: role.to_owned(), ..self.clone() }
    }
}

/// A file that something came from, which no output may replace.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// What messages call it, as in "the network".
    pub role: &'static str,
    /// Absolute, so that it outlasts a change of the working directory.
    pub path: PathBuf,
    /// `None` for a file that was only named, as the data of an unused tensor is.
    pub facts: Option<FileFacts>,
}

impl Source {
    pub fn new(role: &'static str, path: impl AsRef<Path>) -> Self {
        Self { role, path: resolve(path.as_ref()), facts: None }
    }

    pub fn read(role: &'static str, path: &Path, facts: FileFacts) -> Self {
        Self { facts: Some(facts), ..Self::new(role, path) }
    }
}
