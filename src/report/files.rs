//! The files that a run read, joined across runs and written as text.

use std::collections::{BTreeMap, HashSet};

use super::Run;
use crate::error::excerpt;
use crate::files::FileFacts;

/// The most files of one role that the text lists.
const LISTED: usize = 3;
const LONGEST_PATH: usize = 160;

impl Run {
    /// No work yet, on these files.
    pub(crate) fn reading(files: Vec<FileFacts>) -> Self {
        Self { files, ..Self::default() }
    }

    /// Adds the files of `other`. Those that each machine had under a path of its own count once.
    pub(super) fn absorb_files(&mut self, other: &Self) {
        self.files_incomplete |= other.files_incomplete;
        let known: HashSet<_> = self.files.iter().map(|file| (&file.role, &file.sha256)).collect();
        let is_new = |file: &&FileFacts| !known.contains(&(&file.role, &file.sha256));
        let new: Vec<_> = other.files.iter().filter(is_new).cloned().collect();
        self.files.extend(new);
    }

    /// A line for each file, with the hash first as `sha256sum` has it, and a label for the first line.
    pub(crate) fn file_rows(&self) -> Vec<(&'static str, String)> {
        let (mut lines, mut counts) = (Vec::new(), BTreeMap::new());
        for FileFacts { role, path, sha256 } in &self.files {
            let count = counts.entry(role).or_insert(0);
            *count += 1;
            if *count <= LISTED {
                let (path, role) = (excerpt(path, LONGEST_PATH), role.replace('_', " "));
                lines.push(format!("{}  {path} ({})", excerpt(sha256, 64), excerpt(&role, 32)));
            }
        }
        let more = self.files.len() - lines.len();
        lines.extend((more > 0).then(|| format!("and {more} more, in --json")));
        lines.extend(self.files_incomplete.then(|| {
            "an earlier release did some of the work, and didn't record its files".to_owned()
        }));
        ["files read"].into_iter().chain(std::iter::repeat("")).zip(lines).collect()
    }

    /// The same lines, as a paragraph. `None` where no file was read.
    pub(crate) fn files_in_words(&self) -> Option<String> {
        let lines: String =
            self.file_rows().iter().map(|(_, line)| format!("\n  {line}")).collect();
        (!lines.is_empty()).then(|| format!("Files read, with their SHA-256:{lines}"))
    }
}
