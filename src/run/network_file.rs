//! Loading and saving networks, as JSON or as ONNX.

use std::path::Path;

use crate::error::{Result, quote, refuse};
use crate::files::{self, FileRoles, OutputFile, Source};
use crate::model::{Network, json};
use crate::onnx;

const OWN_FILE: &str = "the network";

impl Network {
    /// Reads a JSON network file or an ONNX model, telling them apart by their content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (bytes, folder) = (files::read(path)?, files::folder_of(path));
        let mut network = Self::parse(&bytes, folder).map_err(|e| e.at(path.display()))?;
        let data = |name| Source::new("the network's external data", folder.join(name));
        network.labels.sources = onnx::data_files(&bytes).into_iter().map(data).collect();
        network.labels.sources.push(Source::new(OWN_FILE, path));
        Ok(network)
    }

    /// Writes ONNX where the name ends in `.onnx`, and otherwise JSON. The file appears whole or
    /// not at all.
    ///
    /// ONNX has no numbers wider than fp64. If a parameter needs more, as 0.1 does, all are
    /// rounded as the network's own arithmetic loads them; without one, that is an error.
    ///
    /// It may replace the file that it was loaded from, but not that file's external data, nor the
    /// table that it memorizes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let others = self.labels.sources.iter().filter(|source| source.role != OWN_FILE);
        FileRoles::reading(others.cloned()).write("saving here", Some(&path))?;
        self.save_to(OutputFile::create(path)?)
    }

    /// Like [`save`](Self::save), to a file that was opened before the network was built.
    pub(crate) fn save_to(&self, file: OutputFile) -> Result<()> {
        if file.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx")) {
            if !self.layer_arithmetics.is_empty() {
                refuse!("an ONNX file holds one arithmetic; save as JSON, or drop --layer");
            }
            if self.calibration.is_some() {
                refuse!("an ONNX file holds no calibration; save as JSON, or drop --calibrate");
            }
            let bytes = onnx::export(self).map_err(|e| e.at(file.path().display()))?;
            file.finish(|out| out.write_all(&bytes))
        } else {
            file.finish(|out| json::write(self, out))
        }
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

    pub(crate) fn parse(bytes: &[u8], folder: &Path) -> Result<Self> {
        let start = files::decode(&bytes[..bytes.len().min(4096)]);
        let is_binary = start.contains(|c: char| c.is_control() && !c.is_whitespace());
        match start.trim_start() {
            _ if bytes.starts_with(b"\x1f\x8b") => {
                refuse!("it is compressed; unpack it with gunzip")
            }
            _ if bytes.starts_with(b"PK\x03\x04") => {
                refuse!("it is an archive, as PyTorch and Keras save; export the model to ONNX")
            }
            // The length of a header, and then the header in JSON.
            _ if bytes.get(4..10) == Some(b"\0\0\0\0{\"") => {
                refuse!(
                    "it is a safetensors file, which holds only weights; export the model to ONNX"
                )
            }
            text if text.starts_with('{') => Self::from_json(&files::decode(bytes)),
            _ if is_binary => onnx::import(bytes, folder),
            "" => refuse!("the file is empty"),
            text => refuse!("neither ONNX nor a JSON network, as it starts with {}", quote(text)),
        }
    }
}
