//! Making sure that a job writes no file that it also reads, and no file twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Source, resolve};
use crate::error::{Result, refuse};

/// The files that a job reads, and those that it has asked to write so far.
#[derive(Default)]
pub(crate) struct FileRoles(HashMap<Identity, Role>);

#[derive(Clone, Copy)]
enum Role {
    Input(&'static str),
    Output(&'static str),
}

/// The same for all spellings of a path, and for all links to a file.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    #[cfg(unix)]
    Inode(u64, u64),
    Path(PathBuf),
}

impl FileRoles {
    pub fn reading(sources: impl IntoIterator<Item = Source>) -> Self {
        let role = |Source { role, path, .. }| (Identity::of(&path), Role::Input(role));
        Self(sources.into_iter().map(role).collect())
    }

    /// Adds the output that `flag` names, if it was given. Refuses one that has a role already.
    pub fn write(&mut self, flag: &'static str, path: Option<impl AsRef<Path>>) -> Result<()> {
        let Some(path) = path else { return Ok(()) };
        let (identity, path) = (Identity::of(path.as_ref()), path.as_ref().display());
        match self.0.insert(identity, Role::Output(flag)) {
            None => Ok(()),
            Some(Role::Input(role)) => {
                refuse!("{path}: {flag} would replace {role}, which is an input; name another file")
            }
            Some(Role::Output(other)) => {
                refuse!("{path}: {other} and {flag} name the same file; give each its own")
            }
        }
    }
}

impl Identity {
    fn of(path: &Path) -> Self {
        #[cfg(unix)]
        if let Ok(file) = path.metadata() {
            use std::os::unix::fs::MetadataExt;
            return Self::Inode(file.dev(), file.ino());
        }
        let path = resolve(path);
        // The usual file systems of these two ignore case.
        let ignores_case = cfg!(any(windows, target_os = "macos"));
        Self::Path(if ignores_case { path.to_string_lossy().to_lowercase().into() } else { path })
    }
}
