//! Reading files within a size limit, and writing them whole or not at all.

mod lock;
mod roles;
mod source;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf, is_separator};

use flate2::bufread::MultiGzDecoder;
use tempfile::NamedTempFile;

use crate::error::{Error, Result, refuse};
pub(crate) use lock::Lock;
pub(crate) use roles::FileRoles;
pub use source::FileFacts;
pub(crate) use source::Source;

pub(crate) const MAX_FILE_BYTES: u64 = 1 << 30;
/// The longest chain of symbolic links that is followed, as on Linux.
const MAX_LINKS: usize = 40;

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

/// Reads a file that a report will name in this `role`, and hashes those very bytes.
pub(crate) fn read_as(role: &str, path: &Path) -> Result<(Vec<u8>, FileFacts)> {
    let bytes = read(path)?;
    let facts = FileFacts::new(role, path, &bytes);
    Ok((bytes, facts))
}

const GZIP: &[u8] = b"\x1f\x8b";

/// What the file at `path` holds: its `bytes`, unpacked if they are gzip's.
pub(crate) fn unpack(bytes: Vec<u8>, path: &Path) -> Result<Vec<u8>> {
    unpack_within(bytes, MAX_FILE_BYTES).map_err(|e| e.at(path.display()))
}

/// The length that a gzipped file states at its end. A damaged one may state any.
pub(crate) fn unpacked_length(bytes: &[u8]) -> Option<u64> {
    let stated = u64::from(u32::from_le_bytes(*bytes.strip_prefix(GZIP)?.last_chunk()?));
    // Deflate shrinks nothing by more than this.
    Some(stated.min(1032 * bytes.len() as u64).min(MAX_FILE_BYTES))
}

fn unpack_within(bytes: Vec<u8>, limit: u64) -> Result<Vec<u8>> {
    if !bytes.starts_with(GZIP) {
        return Ok(bytes);
    }
    let mut content = Vec::new();
    match MultiGzDecoder::new(&bytes[..]).take(limit).read_to_end(&mut content) {
        Ok(length) if (length as u64) < limit => Ok(content),
        Ok(_) => refuse!("once it is unpacked, a file must be smaller than 1 GiB"),
        Err(cause) => refuse!("it is gzipped, but damaged or cut short ({cause}); copy it again"),
    }
}

/// Decodes UTF-8, or the encoding that a byte-order mark names. Bad bytes become U+FFFD, which no number contains.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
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
        let path = resolve(path.as_ref());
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

/// The absolute path, without links, of a file that need not exist yet. Where its folder doesn't
/// exist either, the path is left as it is.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
        let links = std::iter::successors(Some(path.to_owned()), follow);
        let end = links.take(MAX_LINKS).last().unwrap_or_default();
        // A name that ends in a slash is that of a folder, and must not turn into that of a file.
        let name = end.file_name().filter(|_| !end.to_string_lossy().ends_with(is_separator));
        let whole = name.and_then(|name| Some(folder_of(&end).canonicalize().ok()?.join(name)));
        whole.unwrap_or(end)
    })
}
