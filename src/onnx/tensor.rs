//! Tensors as the importer sees them, and their shapes.

use std::rc::Rc;

use super::element::Element;
use crate::error::{Error, Result, refuse};
use crate::model::ValueId;
use crate::number::{Format, Overflow, Real};

const MAX_RANK: usize = 32;
const MAX_ELEMENTS: usize = 1 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub element: Element,
    /// Has passed [`count`].
    pub shape: Vec<usize>,
    pub content: Content,
    /// For constants that were dequantized from integers, what each came from.
    pub codes: Option<Codes>,
}

/// Integers less their zero points, each with its scale.
pub(super) type Codes = Rc<[(i32, f32)]>;

/// A tensor's elements, with the last axis changing fastest.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// Constants of any floating-point type.
    Floats(Rc<[f64]>),
    /// Constants of any other type.
    Integers(Rc<[i64]>),
    /// Values of the graph. Unless their type is floating-point, each is 0 or 1, or is a code.
    Computed(Rc<[ValueId]>),
}

impl Tensor {
    pub fn of_floats(element: Element, numbers: impl IntoIterator<Item = f64>) -> Self {
        let numbers: Rc<[f64]> = numbers.into_iter().collect();
        Self { element, shape: vec![numbers.len()], content: Content::Floats(numbers), codes: None }
    }

    pub fn of_integers(element: Element, integers: impl IntoIterator<Item = i64>) -> Self {
        let integers: Rc<[i64]> = integers.into_iter().collect();
        Self {
            element,
            shape: vec![integers.len()],
            content: Content::Integers(integers),
            codes: None,
        }
    }

    pub fn of_values(element: Element, values: impl IntoIterator<Item = ValueId>) -> Self {
        let values: Rc<[ValueId]> = values.into_iter().collect();
        Self { element, shape: vec![values.len()], content: Content::Computed(values), codes: None }
    }

    /// A constant with no axes.
    pub fn scalar(element: Element, number: f64) -> Self {
        Self { shape: Vec::new(), ..Self::of_floats(Element::Fp64, [number]).retyped(element) }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn is_computed(&self) -> bool {
        self.values().is_some()
    }

    /// Whether an element can be ±∞. Even an input can, if it overflows as it is loaded.
    pub fn may_be_infinite(&self) -> bool {
        match self.floats() {
            Ok(numbers) => numbers.iter().any(|number| number.is_infinite()),
            Err(_) => self.element.format().and_then(Format::overflow) == Some(Overflow::Infinity),
        }
    }

    /// Its values in the graph, unless it is constant.
    pub fn values(&self) -> Option<&Rc<[ValueId]>> {
        match &self.content {
            Content::Computed(values) => Some(values),
            Content::Floats(_) | Content::Integers(_) => None,
        }
    }

    pub fn floats(&self) -> Result<&[f64]> {
        match &self.content {
            Content::Floats(numbers) => Ok(numbers),
            Content::Integers(_) => {
                refuse!("a parameter is {}, where floating point is needed", self.element)
            }
            Content::Computed(_) => {
                refuse!("a parameter depends on the input, where only a constant is supported")
            }
        }
    }

    pub fn integers(&self) -> Result<&[i64]> {
        match &self.content {
            Content::Integers(integers) => Ok(integers),
            Content::Floats(_) => {
                refuse!("an operand is {}, where integers are needed", self.element)
            }
            Content::Computed(_) => {
                refuse!("an operand depends on the input, where only a constant is supported")
            }
        }
    }

    /// Its elements as weights or biases, which must be finite constants.
    pub fn parameters(&self) -> Result<Vec<Real>> {
        self.each_parameter().map(Iterator::collect)
    }

    /// The same, with no list of them all, which would take several times the tensor's memory.
    pub fn each_parameter(&self) -> Result<impl Iterator<Item = Real>> {
        let numbers = self.floats()?;
        if let Some(&number) = numbers.iter().find(|number| !number.is_finite()) {
            Real::try_from(number).map_err(|e| e.at("parameter"))?;
        }
        Ok((0..numbers.len()).map(move |k| Real::try_from(numbers[k]).expect("it is finite")))
    }

    /// One of its axes, counted from the end if negative.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        // Some exporters give the wrong axis for a list of lengths, which has only one.
        if self.rank() == 1 && !self.is_computed() { Ok(0) } else { position(axis, self.rank()) }
    }

    /// The same elements in another shape.
    pub fn reshaped(&self, shape: Vec<usize>) -> Result<Self> {
        if count(&shape)? != self.len() {
            refuse!("shape {:?} can't become {shape:?}", self.shape);
        }
        Ok(Self { shape, ..self.clone() })
    }

    /// The same numbers under another type, with no rounding to that type.
    pub fn retyped(&self, element: Element) -> Self {
        let content = match (&self.content, element.is_float()) {
            (Content::Floats(numbers), false) => {
                Content::Integers(numbers.iter().map(|&number| number as i64).collect())
            }
            (Content::Integers(integers), true) => {
                Content::Floats(integers.iter().map(|&integer| integer as f64).collect())
            }
            (content, _) => content.clone(),
        };
        Self { element, shape: self.shape.clone(), content, codes: None }
    }

    /// The list of its elements at these offsets.
    pub fn picked(&self, offsets: &[usize]) -> Self {
        let (element, offsets) = (self.element, offsets.iter());
        match &self.content {
            Content::Floats(all) => {
                let pick = |codes: &Codes| offsets.clone().map(|&at| codes[at]).collect();
                let codes = self.codes.as_ref().map(pick);
                Self { codes, ..Self::of_floats(element, offsets.map(|&at| all[at])) }
            }
            Content::Integers(all) => Self::of_integers(element, offsets.map(|&at| all[at])),
            Content::Computed(all) => Self::of_values(element, offsets.map(|&at| all[at])),
        }
    }
}

/// The number of elements in a shape. No product of its lengths overflows if this succeeds.
pub(super) fn count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        refuse!("a tensor has {} axes, and the limit is {MAX_RANK}", shape.len());
    }
    if shape.iter().fold(1, |n: usize, &length| n.saturating_mul(length.max(1))) > MAX_ELEMENTS {
        refuse!("shape {shape:?} is too large, with more than 2^30 elements");
    }
    Ok(shape.iter().product())
}

pub(super) fn length(stated: i64) -> Result<usize> {
    usize::try_from(stated).map_err(|_| Error::input(format!("a shape has the length {stated}")))
}

/// The shape that a model states, once it has passed [`count`].
pub(super) fn shape(stated: &[i64]) -> Result<Vec<usize>> {
    let shape = stated.iter().copied().map(length).collect::<Result<Vec<_>>>()?;
    count(&shape).map(|_| shape)
}

/// Checks a distance along an axis, so that a few sums and one product of such can't overflow.
pub(super) fn distance(stated: i64, name: &str) -> Result<i64> {
    if stated.unsigned_abs() > MAX_ELEMENTS as u64 {
        refuse!("`{name}` has {stated}, which is too large; the limit is 2^30");
    }
    Ok(stated)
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

/// How far a step along each axis moves.
pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// An index into `length` things, counted from the end if it is negative.
pub(super) fn position(index: i64, length: usize) -> Result<usize> {
    let from_start = if index < 0 { index + length as i64 } else { index };
    match usize::try_from(from_start) {
        Ok(position) if position < length => Ok(position),
        _ => refuse!("index or axis {index} is out of range, as there are {length}"),
    }
}

/// The positions of some of `rank` axes, none of which may be listed twice.
pub(super) fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut is_listed = vec![false; rank];
    let list = |&axis: &i64| match position(axis, rank)? {
        at if std::mem::replace(&mut is_listed[at], true) => refuse!("axis {axis} is listed twice"),
        at => Ok(at),
    };
    axes.iter().map(list).collect()
}
