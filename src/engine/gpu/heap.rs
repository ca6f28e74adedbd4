//! All that is uploaded for a packet, in one list of words.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::layout::{self, Axis, Digit, bits, words};
use super::tape::Tape;
use crate::engine::{Job, Lane, Points, Values, digest};
use crate::number::{Format, Value};

/// A bound on the padding between the lists of a tape, or before a table.
const PADDING: usize = 64;

#[derive(Default)]
pub(super) struct Heap {
    pub words: Vec<u32>,
    /// The tapes that are on it, by address, as the fields of a job that name them.
    tapes: HashMap<usize, layout::Job>,
    /// The place of each table, by address.
    tables: HashMap<usize, u32>,
}

/// A job's points, as the shaders make them.
pub(super) struct PlacedPoints {
    pub lanes: u32,
    /// The digest's axes that have several values.
    pub axes: u32,
    pub axis_count: u32,
    /// The digest's factor for the others.
    pub factor: u64,
}

impl Heap {
    /// Adds records, and returns the index of the first in an array of their type.
    pub fn place<T: Pod>(&mut self, records: &[T]) -> u32 {
        let index = self.words.len().div_ceil(words::<T>());
        self.words.resize(index * words::<T>(), 0);
        self.words.extend_from_slice(bytemuck::cast_slice(records));
        index as u32
    }

    /// Adds words that may be read four at a time.
    fn place_quads(&mut self, words: &[u32]) -> u32 {
        self.place::<[u32; 4]>(&[]);
        self.place(words)
    }

    fn place_values(&mut self, values: &[Value]) -> u32 {
        let index = self.words.len() as u32;
        self.words.extend(values.iter().copied().map(bits));
        index
    }

    /// The words that [`Self::place_tape`] would add.
    pub fn words_for(&self, tape: &Arc<Tape>) -> usize {
        if self.tapes.contains_key(&address(tape)) {
            return 0;
        }
        let tables = tape.tables.iter().filter(|table| !self.tables.contains_key(&address(table)));
        tape.heap_words() + PADDING + tables.map(|table| table.len() + PADDING).sum::<usize>()
    }

    pub fn place_tape(&mut self, tape: &Arc<Tape>) -> layout::Job {
        if let Some(&placed) = self.tapes.get(&address(tape)) {
            return placed;
        }
        let tables: Vec<_> = tape.tables.iter().map(|table| self.place_table(table)).collect();
        let placed = layout::Job {
            tables: self.place(&tables),
            tasks: self.place(&tape.tasks),
            bundles: self.place(&tape.bundles),
            words: self.place_quads(&tape.words),
            phases: self.place(&[&tape.first_tasks[..], &[tape.tasks.len() as u32]].concat()),
            phase_count: tape.kernels.len() as u32,
            output_names: tape.output_names,
            ..layout::Job::default()
        };
        self.tapes.insert(address(tape), placed);
        placed
    }

    fn place_table(&mut self, table: &Arc<[u32]>) -> u32 {
        if let Some(&place) = self.tables.get(&address(table)) {
            return place;
        }
        let place = self.place_quads(table);
        self.tables.insert(address(table), place);
        place
    }

    pub fn place_points(&mut self, job: &Job, points: &Range<usize>) -> PlacedPoints {
        let (lanes, axes, factor) = match &job.points {
            Points::Rows(values) => {
                let lanes = self.place_rows(values, job.program.inputs, points);
                (lanes, vec![axis(0, 0, Digit::new(1, job.len() as u32))], 1)
            }
            Points::Product(lanes) => self.place_product(lanes, job),
        };
        let axis_count = axes.len() as u32;
        PlacedPoints { lanes: self.place(&lanes), axes: self.place(&axes), axis_count, factor }
    }

    fn place_rows(
        &mut self,
        values: &Values,
        inputs: usize,
        rows: &Range<usize>,
    ) -> Vec<layout::Lane> {
        let range = rows.start * inputs..rows.end * inputs;
        let first = match values {
            Values::Narrow(values) => self.place(&values[range]),
            Values::Wide(values) => self.place_values(&values[range]),
        };
        // Where row 0 would be. The shader's indices wrap in the same way.
        let origin = first.wrapping_sub((rows.start * inputs) as u32);
        let (digit, stride) = (Digit::new(1, rows.end as u32), inputs as u32);
        let lane = |k| layout::Lane { digit, first: origin.wrapping_add(k), stride };
        (0..stride).map(lane).collect()
    }

    fn place_product(&mut self, lanes: &[Lane], job: &Job) -> (Vec<layout::Lane>, Vec<Axis>, u64) {
        let (mut placed, mut axes, mut factor) = (Vec::new(), Vec::new(), 1u64);
        let mut divisor = job.len() as u32;
        for (k, lane) in lanes.iter().enumerate() {
            let length = lane.len() as u32;
            divisor /= length;
            let (first, stride) = match lane {
                Lane::Pinned(first) | Lane::Consecutive { first, .. } => {
                    (rank(job.program.arithmetic.format().envelope(), *first), 0)
                }
                Lane::Listed { values, .. } => (self.place_values(values), 1),
            };
            let digit = Digit::new(divisor, length);
            placed.push(layout::Lane { digit, first, stride });
            match lane.position() {
                Some(position) if length > 1 => axes.push(axis(k, position, digit)),
                Some(position) => {
                    factor = factor.wrapping_mul(digest::factor(digest::axis_seed(k), position, 1));
                }
                None => {}
            }
        }
        (placed, axes, factor)
    }
}

fn address<T: ?Sized>(shared: &Arc<T>) -> usize {
    Arc::as_ptr(shared).addr()
}

fn axis(k: usize, position: u64, digit: Digit) -> Axis {
    let start = digest::axis_seed(k).wrapping_add(position);
    Axis { digit, low: start as u32, high: (start >> 32) as u32 }
}

/// The number of steps from zero to `value`, in two's complement.
pub(super) fn rank(format: Format, value: Value) -> u32 {
    let steps = format.steps(Value::ZERO, value.abs()).expect("the format is bounded") as u32;
    if value.is_negative() { steps.wrapping_neg() } else { steps }
}
