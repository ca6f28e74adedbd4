//! Reading the files that hold a model's external data.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use crate::error::{Error, Result, quote, refuse};
use crate::files::{self, MAX_FILE_BYTES, Source};
use crate::watch::Watch;

/// The data files of one model. Each is read whole and once, so that the hash in a report is that
/// of the very bytes which the tensors came from. Clones share what was read.
#[derive(Clone)]
pub(super) struct ExternalData<'a> {
    folder: &'a Path,
    watch: Watch,
    read: Rc<RefCell<BTreeMap<PathBuf, Rc<DataFile>>>>,
}

pub(super) struct DataFile {
    pub bytes: Vec<u8>,
    source: Source,
}

impl<'a> ExternalData<'a> {
    pub fn new(folder: &'a Path, watch: &Watch) -> Self {
        Self { folder, watch: watch.clone(), read: Rc::default() }
    }

    pub fn file(&self, location: &str) -> Result<Rc<DataFile>> {
        let (path, mut read) = (self.find(location)?, self.read.borrow_mut());
        if let Some(file) = read.get(&path) {
            return Ok(Rc::clone(file));
        }
        let length = path.metadata().map_or(0, |file| file.len());
        let held: u64 = read.values().map(|file| file.bytes.len() as u64).sum();
        if length > MAX_FILE_BYTES.saturating_sub(held) {
            refuse!("external data must come to at most 1 GiB");
        }
        self.watch.afford(length, "reading the network")?;
        let named = self.folder.join(location);
        let (bytes, facts) =
            files::read_as("network_data", named.strip_prefix(".").unwrap_or(&named))?;
        let source = Source::read("the network's external data", &path, facts);
        Ok(Rc::clone(read.entry(path).or_insert(Rc::new(DataFile { bytes, source }))))
    }

    /// The files that have been read.
    pub fn sources(&self) -> Vec<Source> {
        self.read.borrow().values().map(|file| file.source.clone()).collect()
    }

    fn find(&self, location: &str) -> Result<PathBuf> {
        let name = quote(location);
        let outside = || {
            Error::input(format!("data file {name} is outside the model's folder; move it there"))
        };
        let unreadable =
            |e| Error::input(format!("data file {name}: {e}; keep it beside the model"));
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(descends) {
            return Err(outside());
        }
        let folder = self.folder.canonicalize().map_err(unreadable)?;
        let path = folder.join(location).canonicalize().map_err(unreadable)?;
        if !path.starts_with(&folder) {
            return Err(outside());
        }
        if !path.is_file() {
            refuse!("data file {name} is not a regular file");
        }
        Ok(path)
    }
}
