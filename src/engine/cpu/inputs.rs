//! A job's points, one input of one block at a time.

use super::carrier::Carrier;
use super::ranks::Ranks;
use crate::engine::{Job, Lane, Points, Values};
use crate::number::Format;

pub(super) enum Inputs<'a, T> {
    Product(Vec<Column<T>>),
    Rows { values: &'a Values, width: usize },
}

/// A lane's values, each of which is held for `stride` points.
pub(super) struct Column<T> {
    values: Vec<T>,
    stride: usize,
}

impl<'a, T: Carrier> Inputs<'a, T> {
    pub fn new(job: &'a Job) -> Self {
        match &job.points {
            Points::Rows(values) => Self::Rows { values, width: job.program.inputs },
            Points::Product(lanes) => {
                let mut stride = job.len();
                let column = |lane: &Lane| {
                    stride /= lane.len();
                    Column { values: values_of(lane, job.program.arithmetic.format()), stride }
                };
                Self::Product(lanes.iter().map(column).collect())
            }
        }
    }

    /// Fills `block` with one input of the points from `start` on.
    pub fn fill(&self, input: usize, start: usize, block: &mut [T]) {
        match self {
            Self::Product(columns) => columns[input].fill(start, block),
            Self::Rows { values: Values::Narrow(values), width } => {
                let rows = values[start * width..].chunks_exact(*width);
                block
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(number, row)| *number = T::of(row[input].into()));
            }
            Self::Rows { values: Values::Wide(values), width } => {
                let rows = values[start * width..].chunks_exact(*width);
                block
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(number, row)| *number = T::of(row[input].to_f64()));
            }
        }
    }
}

impl<T: Carrier> Column<T> {
    fn fill(&self, start: usize, mut block: &mut [T]) {
        let mut index = start / self.stride % self.values.len();
        let mut repeats = self.stride - start % self.stride;
        if self.values.len() == 1 {
            return block.fill(self.values[0]);
        }
        while !block.is_empty() {
            let length = if self.stride == 1 { self.values.len() - index } else { repeats };
            let part;
            (part, block) = block.split_at_mut(length.min(block.len()));
            if self.stride == 1 {
                part.copy_from_slice(&self.values[index..][..part.len()]);
                index = 0;
            } else {
                part.fill(self.values[index]);
                index = if index + 1 == self.values.len() { 0 } else { index + 1 };
                repeats = self.stride;
            }
        }
    }
}

fn values_of<T: Carrier>(lane: &Lane, format: Format) -> Vec<T> {
    match lane {
        Lane::Pinned(value) => vec![T::of(value.to_f64())],
        Lane::Listed { values, .. } => values.iter().map(|value| T::of(value.to_f64())).collect(),
        Lane::Consecutive { first, length, .. } => {
            let ranks = Ranks::new(format);
            let rank = ranks.rank(first.abs().to_f64()) as i64;
            let start = if first.is_negative() { -rank } else { rank };
            let value = |place: i64| {
                let magnitude = ranks.magnitude(place.unsigned_abs());
                T::of(if place < 0 { -magnitude } else { magnitude })
            };
            (start..start + i64::from(*length)).map(value).collect()
        }
    }
}
