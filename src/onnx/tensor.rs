//! Tensors as the importer sees them.

use std::fmt;
use std::rc::Rc;

use crate::error::{Error, Result, refuse};
use crate::number::{Format, Real, Value};

const MAX_RANK: usize = 32;

/// An element type, with its number in `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    Fp32 = 1,
    Int32 = 6,
    Int64 = 7,
    Bool = 9,
    Fp16 = 10,
    Fp64 = 11,
    Bf16 = 16,
}

impl Element {
    pub fn numbered(number: i64) -> Result<Self> {
        use Element::*;
        match [Fp32, Int32, Int64, Bool, Fp16, Fp64, Bf16].into_iter().find(|&e| e as i64 == number)
        {
            Some(element) => Ok(element),
            None => refuse!(
                "ONNX element type {number} is not supported; export in fp16, bf16, fp32 or fp64"
            ),
        }
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::Fp16 => Some(Format::FP16),
            Self::Bf16 => Some(Format::BF16),
            Self::Fp32 => Some(Format::FP32),
            Self::Fp64 => Some(Format::FP64),
            Self::Int32 | Self::Int64 | Self::Bool => None,
        }
    }

    /// Whether a cast to this type leaves `number` as it is.
    pub fn holds(self, number: f64) -> bool {
        match (self.format(), self) {
            (Some(format), _) => {
                Real::try_from(number).is_ok_and(|real| format.round(&real) == Value::from(number))
            }
            (None, Self::Bool) => number == 0.0 || number == 1.0,
            (None, Self::Int32) => f64::from(number as i32) == number,
            (None, _) => number as i64 as f64 == number,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tensor {
    pub element: Element,
    /// Has passed [`count`].
    pub shape: Vec<usize>,
    pub content: Content,
}

/// A tensor's elements, with the last axis changing fastest.
#[derive(Clone, Debug)]
pub(super) enum Content {
    /// Exact, but for integers beyond 2^53, which serve only to mean "to the end".
    Constant(Rc<[f64]>),
    /// The network's values after this many arithmetic operators.
    Computed(usize),
}

impl Tensor {
    pub fn list(element: Element, numbers: impl IntoIterator<Item = f64>) -> Self {
        let numbers: Rc<[f64]> = numbers.into_iter().collect();
        Self { element, shape: vec![numbers.len()], content: Content::Constant(numbers) }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.content, Content::Computed(_))
    }

    pub fn numbers(&self) -> Result<&[f64]> {
        match &self.content {
            Content::Constant(numbers) => Ok(numbers),
            Content::Computed(_) => {
                refuse!("an operand depends on the input, where only a constant is supported")
            }
        }
    }

    pub fn integers(&self) -> Result<Vec<i64>> {
        if self.element.format().is_some() {
            refuse!("an operand is {}, where integers are needed", self.element);
        }
        Ok(self.numbers()?.iter().map(|&number| number as i64).collect())
    }

    pub fn parameters(&self) -> Result<Vec<Real>> {
        if self.element.format().is_none() {
            refuse!("a parameter is {}, where floating point is needed", self.element);
        }
        self.numbers()?.iter().map(|&n| Real::try_from(n).map_err(|e| e.at("parameter"))).collect()
    }

    /// The same elements in another shape.
    pub fn reshaped(&self, shape: Vec<usize>) -> Result<Self> {
        if count(&shape)? != self.len() {
            refuse!("shape {:?} can't become {shape:?}", self.shape);
        }
        Ok(Self { shape, ..self.clone() })
    }

    /// For each element of a tensor of `shape`, the element of this one that broadcasts to it.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Vec<usize>> {
        if broadcast(&self.shape, shape)? != shape {
            refuse!("shape {:?} does not broadcast to {shape:?}", self.shape);
        }
        let mut steps = vec![0; shape.len() - self.shape.len()];
        let own = self.shape.iter().zip(strides(&self.shape));
        steps.extend(own.map(|(&length, stride)| if length == 1 { 0 } else { stride }));
        Ok(offsets(shape, &steps))
    }
}

/// The number of elements in a shape. No product of its lengths overflows if this succeeds.
pub(super) fn count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        refuse!("a tensor has {} axes, and the limit is {MAX_RANK}", shape.len());
    }
    if shape.iter().fold(1, |n: usize, &length| n.saturating_mul(length.max(1))) > 1 << 30 {
        refuse!("shape {shape:?} has more than 2^30 elements");
    }
    Ok(shape.iter().product())
}

pub(super) fn length(stated: i64) -> Result<usize> {
    usize::try_from(stated).map_err(|_| Error::input(format!("a shape has the length {stated}")))
}

/// The shape that two operands broadcast to, as in NumPy.
pub(super) fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = long.to_vec();
    for (length, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *length == 1 {
            *length = other;
        } else if other != 1 && other != *length {
            refuse!("shapes {a:?} and {b:?} do not broadcast");
        }
    }
    count(&shape).map(|_| shape)
}

pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// Where each element of `shape` lies, if a step along each axis moves by `steps`.
pub(super) fn offsets(shape: &[usize], steps: &[usize]) -> Vec<usize> {
    if shape.contains(&0) {
        return Vec::new();
    }
    shape.iter().zip(steps).fold(vec![0], |starts, (&length, &step)| {
        starts.iter().flat_map(|start| (0..length).map(move |i| start + i * step)).collect()
    })
}

/// An index into `length` things, counted from the end if it is negative.
pub(super) fn position(index: i64, length: usize) -> Result<usize> {
    let from_start = if index < 0 { index + length as i64 } else { index };
    match usize::try_from(from_start) {
        Ok(position) if position < length => Ok(position),
        _ => refuse!("index or axis {index} is out of range, as there are {length}"),
    }
}
