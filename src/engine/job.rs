//! What goes into an engine, and what comes out.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::digest;
use crate::error::{Error, Result};
use crate::number::{Extent, Format, Value};
use crate::program::Program;

/// A program, and from 1 to 2^24 points to run it on.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub program: Arc<Program>,
    pub points: Points,
}

/// Inputs are finite values of the format that loads them. Under `+ftz` the engine flushes them.
#[derive(Clone, Debug)]
pub(crate) enum Points {
    /// Every combination of one value from each lane, with the last lane changing fastest.
    Product(Vec<Lane>),
    /// Points one after another. In the digest, row r is position r of axis 0.
    Rows(Values),
}

/// The values of one input. `position` is that of the first on its axis, for the digest.
#[derive(Clone, Debug)]
pub(crate) enum Lane {
    /// One value, whose factor in the digest is 1.
    Pinned(Value),
    /// Neighbouring values of a format that is not tapered, ascending, with zero counted once.
    Consecutive {
        first: Value,
        length: u32,
        position: u64,
    },
    Listed {
        values: Vec<Value>,
        position: u64,
    },
}

/// Values in bulk: `Narrow` exactly where the format [is narrow](Format::is_narrow).
#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// Zeros and NaNs may have any sign and payload.
    Narrow(Vec<f32>),
    Wide(Vec<Value>),
}

#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub tally: Tally,
    /// A row of outputs for each point, in order.
    pub outputs: Option<Values>,
}

/// A job's outputs in brief. Two engines agree where their tallies are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tally {
    /// Points at which some finished sum was infinite or NaN.
    pub non_finite: u64,
    pub digest: u64,
    /// One for each output.
    pub extents: Vec<Extent>,
}

impl Job {
    pub fn len(&self) -> usize {
        match &self.points {
            Points::Product(lanes) => lanes.iter().map(Lane::len).product(),
            Points::Rows(values) => values.len() / self.program.inputs,
        }
    }

    pub fn work(&self) -> u64 {
        self.len() as u64 * self.program.cost()
    }

    /// Writes the inputs of the point at `index` into `point`.
    pub fn point(&self, mut index: usize, point: &mut [Value]) {
        match &self.points {
            Points::Product(lanes) => {
                for (lane, input) in lanes.iter().zip(point).rev() {
                    *input = lane.value(self.program.arithmetic.format(), index % lane.len());
                    index /= lane.len();
                }
            }
            Points::Rows(values) => {
                for (k, input) in point.iter_mut().enumerate() {
                    *input = values.get(index * self.program.inputs + k);
                }
            }
        }
    }
}

impl Lane {
    pub fn len(&self) -> usize {
        match self {
            Self::Pinned(_) => 1,
            Self::Consecutive { length, .. } => *length as usize,
            Self::Listed { values, .. } => values.len(),
        }
    }

    pub fn value(&self, format: Format, index: usize) -> Value {
        match self {
            Self::Pinned(value) => *value,
            Self::Consecutive { first, .. } => format.advance(*first, index as u128),
            Self::Listed { values, .. } => values[index],
        }
    }

    pub fn position(&self) -> Option<u64> {
        match self {
            Self::Pinned(_) => None,
            Self::Consecutive { position, .. } | Self::Listed { position, .. } => Some(*position),
        }
    }
}

impl Values {
    pub fn new(format: Format, values: impl IntoIterator<Item = Value>) -> Self {
        let values = values.into_iter();
        if format.is_narrow() {
            Self::Narrow(values.map(Value::to_f32).collect())
        } else {
            Self::Wide(values.collect())
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Narrow(values) => values.len(),
            Self::Wide(values) => values.len(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Value {
        match self {
            Self::Narrow(values) => values[index].into(),
            Self::Wide(values) => values[index],
        }
    }

    pub fn zeros(format: Format, count: usize) -> Self {
        if format.is_narrow() {
            Self::Narrow(vec![0.0; count])
        } else {
            Self::Wide(vec![Value::ZERO; count])
        }
    }

    /// The given rows, each of `width` values.
    pub fn gather(&self, rows: &[usize], width: usize) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[usize], width: usize) -> Vec<T> {
            if width == 1 {
                return rows.iter().map(|&row| values[row]).collect();
            }
            let mut picked = Vec::with_capacity(rows.len() * width);
            rows.iter().for_each(|row| picked.extend_from_slice(&values[row * width..][..width]));
            picked
        }
        match self {
            Self::Narrow(values) => Self::Narrow(pick(values, rows, width)),
            Self::Wide(values) => Self::Wide(pick(values, rows, width)),
        }
    }

    /// Equal rows may be missed where they hold zeros or NaNs with other bits.
    #[inline]
    pub fn rows_are_equal(&self, a: usize, b: usize, width: usize) -> bool {
        match self {
            Self::Narrow(values) => {
                let bits: &[u32] = bytemuck::cast_slice(values);
                bits[a * width..][..width] == bits[b * width..][..width]
            }
            Self::Wide(values) => values[a * width..][..width] == values[b * width..][..width],
        }
    }

    pub fn append(&mut self, more: Self) {
        match (self, more) {
            (Self::Narrow(values), Self::Narrow(more)) => values.extend(more),
            (Self::Narrow(values), Self::Wide(more)) => {
                values.extend(more.into_iter().map(Value::to_f32))
            }
            (Self::Wide(values), more) => {
                values.extend((0..more.len()).map(|index| more.get(index)))
            }
        }
    }

    /// Undoes [`Self::gather`]: overwrites the given rows with those of `source`.
    pub fn scatter(&mut self, source: &Self, rows: &[usize], width: usize) {
        let places = rows.iter().flat_map(|row| row * width..(row + 1) * width).enumerate();
        match (self, source) {
            (Self::Narrow(values), Self::Narrow(source)) => {
                places.for_each(|(from, to)| values[to] = source[from])
            }
            (Self::Narrow(values), _) => {
                places.for_each(|(from, to)| values[to] = source.get(from).to_f32())
            }
            (Self::Wide(values), _) => places.for_each(|(from, to)| values[to] = source.get(from)),
        }
    }

    /// The extent of the values at `start`, `start + stride` and so on, `count` in all.
    pub fn extent(&self, start: usize, stride: usize, count: usize) -> Extent {
        match self {
            Self::Narrow(values) if stride == 1 => {
                dispatch!(Level::new(), _ => Extent::of_singles(values[start..][..count].iter()))
            }
            Self::Narrow(values) => {
                Extent::of_singles(values[start..].iter().step_by(stride).take(count))
            }
            Self::Wide(values) => {
                let mut extent = Extent::empty();
                for k in 0..count {
                    // Few values move an end, so the ends are written only then.
                    let value = &values[start + k * stride];
                    if value.is_nan() || *value < extent.min || *value > extent.max {
                        extent = extent.join(Extent::of(*value));
                    }
                }
                extent
            }
        }
    }
}

impl Outcome {
    /// Tallies outputs on the host.
    pub fn new(job: &Job, outputs: Values, non_finite: u64) -> Self {
        let width = job.program.outputs();
        let extents = (0..width).map(|k| outputs.extent(k, width, job.len())).collect();
        let tally = Tally { non_finite, digest: digest::of_job(job, &outputs), extents };
        Self { tally, outputs: Some(outputs) }
    }
}

/// An outcome that surely has its outputs.
pub(crate) struct Whole {
    pub tally: Tally,
    pub outputs: Values,
}

impl TryFrom<Outcome> for Whole {
    type Error = Error;

    fn try_from(Outcome { tally, outputs }: Outcome) -> Result<Self> {
        Ok(Self {
            tally,
            outputs: outputs.ok_or_else(|| Error::device("an engine returned no outputs"))?,
        })
    }
}

impl From<Whole> for Outcome {
    fn from(Whole { tally, outputs }: Whole) -> Self {
        Self { tally, outputs: Some(outputs) }
    }
}
