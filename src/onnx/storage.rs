//! Reading stored tensors, from the model or from a file beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use half::{bf16, f16};

use super::proto::{self, look_up};
use super::tensor::{self, Element, Tensor};
use crate::error::{Error, Result, quote, refuse};

const MAX_EXTERNAL_BYTES: usize = 1 << 30;

/// Where tensors come from, and how much may be made of them.
pub(super) struct Storage<'a> {
    folder: &'a Path,
    model_bytes: usize,
    external_bytes: usize,
    spent: usize,
}

impl<'a> Storage<'a> {
    pub fn new(folder: &'a Path, model_bytes: usize) -> Self {
        Self { folder, model_bytes, external_bytes: 0, spent: 0 }
    }

    /// Accounts for memory that is about to be filled. Broadcasting and shared weights would
    /// otherwise let a few bytes ask for any amount.
    pub fn spend(&mut self, numbers: usize) -> Result<()> {
        let allowed = (self.model_bytes + self.external_bytes).saturating_mul(16);
        self.spent = self.spent.saturating_add(numbers);
        if self.spent.saturating_sub(1 << 23) > allowed {
            refuse!("the network would be far larger than its file; check the shapes");
        }
        Ok(())
    }

    pub fn read(&mut self, stored: &proto::Tensor) -> Result<Tensor> {
        let element = Element::numbered(stored.data_type.into())?;
        let shape = stored.dims.iter().map(|&n| tensor::length(n)).collect::<Result<Vec<_>>>()?;
        let count = tensor::count(&shape)?;
        let numbers = if stored.data_location == proto::Tensor::EXTERNAL {
            raw(
                element,
                &self.read_external(&stored.external_data, count.saturating_mul(size(element)))?,
            )
        } else if stored.raw_data.is_empty() {
            typed(element, stored)
        } else if stored.raw_data.len().is_multiple_of(size(element)) {
            raw(element, &stored.raw_data)
        } else {
            refuse!("{} bytes are not a whole number of {element} values", stored.raw_data.len());
        };
        if numbers.len() != count {
            refuse!("shape {shape:?} needs {count} values, but {} are stored", numbers.len());
        }
        self.spend(count)?;
        Ok(Tensor { shape, ..Tensor::list(element, numbers) })
    }

    fn read_external(&mut self, entries: &[proto::Entry], length: usize) -> Result<Vec<u8>> {
        let number = |key| {
            let parsed = look_up(entries, key).map(str::parse::<u64>).transpose();
            parsed.map_err(|_| Error::input(format!("the {key} of its data is not a number")))
        };
        if let Some(stated) = number("length")?.filter(|&stated| stated != length as u64) {
            refuse!("its shape needs {length} bytes, but {stated} are stored");
        }
        if length > MAX_EXTERNAL_BYTES - self.external_bytes {
            refuse!("external data must come to at most 1 GiB");
        }
        let (location, offset) = (look_up(entries, "location").unwrap_or(""), number("offset")?);
        let mut file = self.open(location)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset.unwrap_or(0)))
            .and_then(|_| file.take(length as u64).read_to_end(&mut bytes))
            .map_err(|e| Error::input(format!("data file {}: {e}", quote(location))))?;
        if bytes.len() < length {
            refuse!("data file {} is cut short; copy it again", quote(location));
        }
        self.external_bytes += length;
        Ok(bytes)
    }

    fn open(&self, location: &str) -> Result<File> {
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
        File::open(path).map_err(unreadable)
    }
}

fn size(element: Element) -> usize {
    match element {
        Element::Bool => 1,
        Element::Fp16 | Element::Bf16 => 2,
        Element::Fp32 | Element::Int32 => 4,
        Element::Fp64 | Element::Int64 => 8,
    }
}

fn from_bits(element: Element, bits: u64) -> f64 {
    match element {
        Element::Fp16 => f16::from_bits(bits as u16).into(),
        Element::Bf16 => bf16::from_bits(bits as u16).into(),
        Element::Fp32 => f32::from_bits(bits as u32).into(),
        Element::Fp64 => f64::from_bits(bits),
        Element::Bool | Element::Int32 => (bits as i32).into(),
        Element::Int64 => bits as i64 as f64,
    }
}

fn raw(element: Element, bytes: &[u8]) -> Vec<f64> {
    let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &b| bits << 8 | u64::from(b));
    bytes.chunks(size(element)).map(|bytes| from_bits(element, little_endian(bytes))).collect()
}

fn typed(element: Element, stored: &proto::Tensor) -> Vec<f64> {
    match element {
        Element::Fp32 => stored.float_data.iter().map(|&number| number.into()).collect(),
        Element::Fp64 => stored.double_data.clone(),
        Element::Int64 => stored.int64_data.iter().map(|&number| number as f64).collect(),
        _ => stored.int32_data.iter().map(|&bits| from_bits(element, bits as u64)).collect(),
    }
}
