//! Loading and saving networks, as JSON or as ONNX, and saving them as C.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Result, quote, refuse};
use crate::files::{self, FileRoles, OutputFile, Source};
use crate::model::{AxisLengths, Network, axis_lengths, json};
use crate::watch::Watch;
use crate::{c, onnx, tflite};

/// The role of a JSON network file, which alone can be written again with all that it held.
const JSON_FILE: &str = "the network";
/// About the memory that reading takes, for each byte of a JSON network.
const BYTES_PER_JSON_BYTE: u64 = 6;

/// The kinds of file that a network is saved as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Json,
    Onnx,
    C,
}

impl FileKind {
    /// Refuses a name that promises another kind of file.
    pub fn named(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.rsplit_once('.').map(|(_, ending)| ending) {
            None | Some("json") => Ok(Self::Json),
            Some("onnx") => Ok(Self::Onnx),
            Some("c") => Ok(Self::C),
            Some(ending) => refuse!(
                "{}: a network can't be written as {}; end the name in .onnx, .json or .c",
                path.display(),
                quote(&format!(".{ending}"))
            ),
        }
    }
}

impl Network {
    /// Reads a JSON network file, an ONNX model or a `.tflite` file, telling them apart by their content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), &AxisLengths::new(), &Watch::default())
    }

    /// Like [`load`](Self::load), with a length for each axis that an ONNX model leaves open. Only
    /// the batch needs none. An axis goes by its name, or by its input and its place, as in `x:1`.
    ///
    /// ```
    /// use everyfloat::Network;
    ///
    /// let network = Network::load_with_axes("tests/fixtures/sum-over-time.onnx", [("time", 4)])?;
    /// assert_eq!(network.inputs(), 4);
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn load_with_axes(
        path: impl AsRef<Path>,
        lengths: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Result<Self> {
        let network = Self::read(path.as_ref(), &axis_lengths(lengths)?, &Watch::default())?;
        network.refuse_unknown_axes(None).map(|()| network)
    }

    /// It takes `lengths` for axes that the file lacks, since a baseline's file may have them.
    pub(crate) fn read(path: &Path, lengths: &AxisLengths, watch: &Watch) -> Result<Self> {
        let length = path.metadata().map_or(0, |file| file.len().min(files::MAX_FILE_BYTES));
        watch.afford(3 * length, "reading the network")?;
        let ((bytes, facts), folder) = (files::read_as("network", path)?, files::folder_of(path));
        if let Some(length) = files::unpacked_length(&bytes) {
            watch.afford(3 * length, "reading the network")?;
        }
        let bytes = files::unpack(bytes, path)?;
        let mut network =
            Self::parse(&bytes, folder, lengths, watch).map_err(|e| e.at(path.display()))?;
        let data = |name| Source::new("the network's external data", folder.join(name));
        network.labels.sources.extend(onnx::data_files(&bytes).into_iter().map(data));
        let role = if is_json(&start_of(&bytes)) {
            JSON_FILE
        } else if tflite::is_model(&bytes) {
            "the network's .tflite file"
        } else {
            "the network's ONNX file"
        };
        network.labels.sources.insert(0, Source::read(role, path, facts));
        Ok(network)
    }

    /// Writes ONNX where the name ends in `.onnx`, and JSON where it ends in `.json` or has no
    /// ending. The file appears whole or not at all.
    ///
    /// A name that ends in `.c` gets C with the bits of the network's own arithmetic, and a header
    /// beside it. That replaces no files but those that were written in this way.
    ///
    /// ONNX has no numbers wider than fp64. If a parameter needs more, as 0.1 does, all are
    /// rounded as the network's own arithmetic loads them; without one, that is an error.
    ///
    /// JSON may replace the JSON file that the network was loaded from. No other file that it came
    /// from is replaced, since an ONNX model holds more than a network keeps of it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with_notices(path.as_ref()).map(drop)
    }

    /// Also gives what the user should know of the file.
    pub(crate) fn save_with_notices(&self, path: &Path) -> Result<Vec<String>> {
        let sources = self.labels.sources.iter();
        let kind = FileKind::named(path);
        let is_json = matches!(kind, Ok(FileKind::Json));
        let kept = sources.filter(|source| !(is_json && source.role == JSON_FILE));
        let mut roles = FileRoles::reading(kept.cloned());
        roles.write("saving here", Some(path))?;
        let (kind, file) = (kind?, OutputFile::create(path)?);
        match kind {
            FileKind::Json => file.finish(|out| json::write(self, out)).map(|()| Vec::new()),
            FileKind::Onnx => self.save_onnx(path, file).map(|()| Vec::new()),
            FileKind::C => self.save_c(path, file, roles),
        }
    }

    fn save_c(&self, path: &Path, file: OutputFile, mut roles: FileRoles) -> Result<Vec<String>> {
        let (header_path, name) = c_names(path);
        roles.write("its header", Some(&header_path))?;
        let header_file = OutputFile::create(&header_path)?;
        for path in [&header_path, path] {
            let (mut start, old) = (Vec::new(), std::fs::File::open(path));
            let read = old.and_then(|old| old.take(c::MARK.len() as u64).read_to_end(&mut start));
            if path.exists() && !(read.is_ok() && c::MARK.as_bytes().starts_with(&start)) {
                refuse!(
                    "{}: everyfloat didn't write this file, so it stays; remove it, or choose another name",
                    path.display()
                );
            }
        }
        let c::Files { source, header, notices } = c::files(self, &name)?;
        file.finish(|out| out.write_all(source.as_bytes()))?;
        header_file.finish(|out| out.write_all(header.as_bytes())).map(|()| notices)
    }

    fn save_onnx(&self, path: &Path, file: OutputFile) -> Result<()> {
        if !self.layer_arithmetics.is_empty() {
            refuse!("an ONNX file holds one arithmetic; save as JSON, or drop --layer");
        }
        if self.calibration.is_some() {
            refuse!("an ONNX file holds no calibration; save as JSON, or drop --calibrate");
        }
        if let Some(runtime) = self.arithmetic().and_then(|own| own.runtime())
            && !self.is_chain()
        {
            refuse!(
                "a graph that is written as ONNX loses the bits of {runtime}; save as JSON or C"
            );
        }
        let bytes = onnx::export(self).map_err(|e| e.at(path.display()))?;
        file.finish(|out| out.write_all(&bytes))
    }

    /// Reads the text of a JSON network file. Its numbers are taken exactly.
    pub fn from_json(text: &str) -> Result<Self> {
        json::parse(text)
    }

    /// The text of a JSON network file, with one neuron a line and every parameter exact.
    pub fn to_json(&self) -> String {
        let mut text = Vec::new();
        json::write(self, &mut text).expect("writing to memory can't fail");
        String::from_utf8(text).expect("JSON is UTF-8")
    }

    pub(crate) fn parse(
        bytes: &[u8],
        folder: &Path,
        lengths: &AxisLengths,
        watch: &Watch,
    ) -> Result<Self> {
        let start = start_of(bytes);
        let is_binary = start.contains(|c: char| c.is_control() && !c.is_whitespace());
        match start.trim_start() {
            _ if tflite::is_model(bytes) => {
                let mut network = tflite::import(bytes, watch)?;
                network.labels.axis_lengths.clone_from(lengths);
                Ok(network)
            }
            _ if bytes.starts_with(b"PK\x03\x04") => {
                refuse!(
                    "it is an archive, as PyTorch and Keras save; export the model to ONNX or .tflite"
                )
            }
            // The length of a header, and then the header in JSON.
            _ if bytes.get(4..10) == Some(b"\0\0\0\0{\"") => {
                refuse!(
                    "it is a safetensors file, which holds only weights; export the model to ONNX"
                )
            }
            text if is_json(text) => {
                watch.afford(BYTES_PER_JSON_BYTE * bytes.len() as u64, "reading the network")?;
                let mut network = Self::from_json(&files::decode(bytes))?;
                network.labels.axis_lengths.clone_from(lengths);
                Ok(network)
            }
            _ if is_binary => onnx::import(bytes, folder, lengths, watch),
            "" => refuse!("the file is empty"),
            text => refuse!(
                "neither ONNX, .tflite nor a JSON network, as it starts with {}",
                quote(text)
            ),
        }
    }
}

/// The header that goes with a C file, and the name of its function.
pub(crate) fn c_names(path: &Path) -> (PathBuf, String) {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    (path.with_extension("h"), c::function_name(&stem))
}

fn start_of(bytes: &[u8]) -> Cow<'_, str> {
    files::decode(&bytes[..bytes.len().min(4096)])
}

fn is_json(start: &str) -> bool {
    start.trim_start().starts_with('{')
}
