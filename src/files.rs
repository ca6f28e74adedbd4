//! Reading files within a size limit, and writing them whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result, refuse};

const MAX_FILE_BYTES: u64 = 1 << 30;

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|e| Error::io(path, e))?;
    let stated = file.metadata().map_or(0, |m| m.len());
    let mut bytes = Vec::new();
    if stated <= MAX_FILE_BYTES {
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(|e| Error::io(path, e))?;
    }
    if stated.max(bytes.len() as u64) >= MAX_FILE_BYTES {
        refuse!("{}: a file must be smaller than 1 GiB", path.display());
    }
    Ok(bytes)
}

/// UTF-8, or what a byte-order mark says. Bad bytes become U+FFFD, which no number contains.
pub(crate) fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A file that appears under its name only once it is complete.
///
/// Create it before the work that fills it, so that a bad path costs nothing.
#[derive(Debug)]
pub(crate) struct OutputFile {
    draft: NamedTempFile,
    path: PathBuf,
}

impl OutputFile {
    /// Starts a draft beside `path`. Dropping it leaves `path` as it was.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        // Renaming over a link or a device would replace it, not write to it.
        let path = path.as_ref().canonicalize().unwrap_or_else(|_| path.as_ref().to_owned());
        if path.exists() && !path.is_file() {
            return Err(Error::io(&path, "not a regular file; give the name of a file to write"));
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(".everyfloat-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let draft = builder.tempfile_in(folder_of(&path)).map_err(|e| match e.kind() {
            io::ErrorKind::NotFound => {
                Error::io(&path, "its folder doesn't exist; create it first")
            }
            kind => Error::io(&path, format_args!("can't write in its folder: {kind}")),
        })?;
        Ok(Self { draft, path })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn draft(&self) -> &File {
        self.draft.as_file()
    }

    /// Writes the rest of the file with `fill`, then gives it its name.
    pub fn finish(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut writer = BufWriter::new(self.draft());
        let written = fill(&mut writer).and_then(|()| writer.flush());
        drop(writer);
        written.and_then(|()| self.draft().sync_all()).map_err(|e| Error::io(&self.path, e))?;
        self.draft.persist(&self.path).map_err(|e| Error::io(&self.path, e.error))?;
        Ok(())
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
