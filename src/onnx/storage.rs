//! Reading stored tensors, from the model or from a file beside it.

use super::budget::Budget;
use super::element::Element;
use super::external::ExternalData;
use super::proto::{self, look_up};
use super::tensor::{self, Tensor};
use crate::error::{Error, Result, quote, refuse};

const MAX_EXTERNAL_BYTES: usize = 1 << 30;

/// Where tensors come from.
pub(super) struct Storage<'a> {
    data: ExternalData<'a>,
    external_bytes: usize,
}

impl<'a> Storage<'a> {
    pub fn new(data: ExternalData<'a>) -> Self {
        Self { data, external_bytes: 0 }
    }

    pub fn read(&mut self, stored: &proto::Tensor, budget: &mut Budget) -> Result<Tensor> {
        let element = Element::numbered(stored.data_type.into())?;
        let shape = tensor::shape(&stored.dims)?;
        let count = tensor::count(&shape)?;
        let length = (count * element.bits()).div_ceil(8);
        let list = if stored.data_location == proto::Tensor::EXTERNAL {
            let bytes = self.read_external(&stored.external_data, length)?;
            budget.earn(length);
            budget.spend(count, 1)?;
            decode(element, unpack(&bytes, element.bits(), count))
        } else if stored.raw_data.is_empty() {
            let list = typed(element, stored, count);
            budget.spend(list.len(), 1).map(|()| list)?
        } else if stored.raw_data.len() == length {
            budget.spend(count, 1)?;
            decode(element, unpack(&stored.raw_data, element.bits(), count))
        } else {
            refuse!(
                "shape {shape:?} needs {count} values of {element} in {length} bytes, but {} bytes \
                 are stored",
                stored.raw_data.len()
            );
        };
        if list.len() != count {
            refuse!("shape {shape:?} needs {count} values, but {} are stored", list.len());
        }
        list.reshaped(shape)
    }

    /// Reads a tensor that lists only some of its elements. The others are 0.
    pub fn read_sparse(&mut self, stored: &proto::Sparse, budget: &mut Budget) -> Result<Tensor> {
        let (Some(values), Some(indices)) = (&stored.values, &stored.indices) else {
            refuse!("it is sparse, but lacks its values or their indices");
        };
        let (values, indices) = (self.read(values, budget)?, self.read(indices, budget)?);
        let shape = tensor::shape(&stored.dims)?;
        let (count, listed) = (tensor::count(&shape)?, values.len());
        // An index is either one number, or a coordinate on each axis.
        let axes = if indices.rank() == 2 { shape.clone() } else { vec![count] };
        if indices.len() != listed * axes.len() {
            refuse!("it has {listed} values, but indices of shape {:?}", indices.shape);
        }
        budget.spend(count, 1)?;
        let mut offsets = vec![listed; count];
        for k in 0..listed {
            let mut index = indices.integers()?[k * axes.len()..].iter().zip(&axes);
            let at = index.try_fold(0, |at, (&i, &length)| {
                tensor::position(i, length).map(|i| at * length + i)
            })?;
            if std::mem::replace(&mut offsets[at], k) != listed {
                refuse!("it lists element {at} twice");
            }
        }
        let element = values.element;
        let with_zero = match values.floats() {
            Ok(numbers) => Tensor::of_floats(element, numbers.iter().copied().chain([0.0])),
            Err(_) => Tensor::of_integers(element, values.integers()?.iter().copied().chain([0])),
        };
        with_zero.picked(&offsets).reshaped(shape)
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
        let file = self.data.file(location)?;
        let rest = usize::try_from(offset.unwrap_or(0)).ok().and_then(|at| file.bytes.get(at..));
        let Some(bytes) = rest.unwrap_or_default().get(..length) else {
            refuse!("data file {} is cut short; copy it again", quote(location));
        };
        self.external_bytes += length;
        Ok(bytes.to_vec())
    }
}

/// The first `count` bit patterns of `width` bits each, packed from the lowest bit of `bytes` on.
fn unpack(bytes: &[u8], width: usize, count: usize) -> impl Iterator<Item = u64> {
    (0..count).map(move |k| {
        let (start, end) = (k * width, (k + 1) * width);
        let spanned = bytes[start / 8..end.div_ceil(8)].iter();
        let word = spanned.rfold(0, |word, &byte| word << 8 | u64::from(byte));
        word >> (start % 8) & u64::MAX >> (64 - width)
    })
}

fn decode(element: Element, patterns: impl Iterator<Item = u64>) -> Tensor {
    if element.is_float() {
        Tensor::of_floats(element, element.decode(patterns))
    } else {
        Tensor::of_integers(element, patterns.map(|bits| element.wrap(bits as i64)))
    }
}

/// The elements of a tensor that has no raw data. `count` tells where packed ones end.
fn typed(element: Element, stored: &proto::Tensor, count: usize) -> Tensor {
    let words = stored.int32_data.iter().map(|&bits| bits as u64);
    match element {
        Element::Fp32 => Tensor::of_floats(element, stored.float_data.iter().map(|&n| n.into())),
        Element::Fp64 => Tensor::of_floats(element, stored.double_data.iter().copied()),
        Element::Int64 => Tensor::of_integers(element, stored.int64_data.iter().copied()),
        Element::Uint32 | Element::Uint64 => decode(element, stored.uint64_data.iter().copied()),
        // Each word holds a byte of these.
        _ if matches!(element.bits(), 2 | 4)
            && words.len() == (count * element.bits()).div_ceil(8) =>
        {
            let bytes = Vec::from_iter(words.map(|word| word as u8));
            decode(element, unpack(&bytes, element.bits(), count))
        }
        _ => decode(element, words),
    }
}
