//! Packs jobs into rounds, each of which fits the device's buffers and is read back once.
//!
//! A round runs in waves, which take turns at the scratch memory. A wave makes its inputs, runs its
//! programs and tallies their outputs, each in as many phases as that takes.

use std::collections::HashMap;
use std::ops::Range;

use bytemuck::Pod;

use super::kernel::Variant;
use super::layout::{self, Axis, GROUP_POINTS, Group, PHASE_VALUES, Part, bits, canonical};
use super::tape::Tape;
use crate::engine::table::function_table;
use crate::engine::{Job, Lane, Points, Tally, Values, digest};
use crate::error::{Error, Result};
use crate::model::Activation;
use crate::number::{Extent, Format, Value};
use crate::program::Program;

/// Every device takes this many workgroups in a dispatch.
const WAVE_GROUPS: u32 = 65_535;
/// The work of a round, in dispatches of full length.
const ROUND_DISPATCHES: u64 = 256;
/// A bound on a part's record, its axes and all padding.
const PART_WORDS: usize = 256;

/// The room that a round has. Sizes are in words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    /// For the heap, less the activation tables.
    pub heap: usize,
    /// For tallies and outputs together.
    pub results: usize,
    pub scratch: usize,
    /// The work of one dispatch.
    pub work: u64,
}

/// A job with its tape.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub index: usize,
    pub job: &'a Job,
    pub tape: &'a Tape,
    pub variant: Variant,
}

/// The share of a job that a round runs.
pub(super) struct Share {
    pub job: usize,
    pub points: Range<usize>,
    /// Where its raw outputs are.
    pub outputs: Range<usize>,
    tally: Range<usize>,
    /// What the kernels count for one point.
    work: u32,
    /// The digest's factor for the lanes that have one value.
    factor: u64,
}

pub(super) struct Wave {
    pub variant: Variant,
    pub groups: Range<u32>,
    /// For making inputs, running programs, and tallying.
    pub phases: [u32; 3],
    /// The work of one phase.
    pub work: u64,
    pub scratch: usize,
}

#[derive(Default)]
pub(super) struct Round {
    pub heap: Vec<u32>,
    pub shares: Vec<Share>,
    pub waves: Vec<Wave>,
    pub tally_words: usize,
    pub output_words: usize,
    pub work: u64,
    groups: Vec<Group>,
    /// The tapes that are on the heap, by address, as the fields of a part that name them.
    tapes: HashMap<*const Tape, Part>,
    tables: HashMap<Activation, u32>,
}

impl Round {
    /// How many points of a job still fit.
    pub fn room(&self, entry: Entry, budget: &Budget) -> usize {
        let Entry { job, tape, .. } = entry;
        let (inputs, outputs) = (job.program.inputs, job.program.outputs());
        let (listed, row) = match &job.points {
            Points::Product(lanes) => {
                let listed = lanes.iter().filter(|lane| matches!(lane, Lane::Listed { .. }));
                (listed.map(Lane::len).sum(), 0)
            }
            Points::Rows(_) => (0, inputs),
        };
        let is_new = !self.tapes.contains_key(&std::ptr::from_ref(tape));
        let heap = self.heap.len()
            + self.groups.len() * words::<Group>()
            + if is_new { tape.words() } else { 0 }
            + (PART_WORDS + inputs * words::<layout::Lane>() + listed);
        let group = group_points(tape, budget);
        let results = self.tally_words + self.output_words + tally_words(outputs);
        let work = (budget.work * ROUND_DISPATCHES).saturating_sub(self.work);
        (budget.heap.saturating_sub(heap) * group / (row * group + words::<Group>()))
            .min(budget.results.saturating_sub(results) / outputs)
            .min((work / job.program.cost()) as usize)
    }

    pub fn push(&mut self, entry: Entry, points: Range<usize>, budget: &Budget) {
        let Entry { job, tape, .. } = entry;
        let (inputs, outputs) = (job.program.inputs, job.program.outputs());
        let (lanes, axes, factor) = self.place_points(job, &points);
        let part = Part {
            first: points.start as u32,
            lanes: self.place(&lanes),
            axes: self.place(&axes),
            axis_count: axes.len() as u32,
            tally: self.tally_words as u32,
            kept: self.output_words as u32,
            ..self.place_tape(&job.program, tape)
        };
        let part = self.place(&[part]);
        self.push_groups(entry, part, points.clone(), budget);
        self.work += points.len() as u64 * job.program.cost();
        self.shares.push(Share {
            job: entry.index,
            outputs: claim(&mut self.output_words, points.len() * outputs),
            tally: claim(&mut self.tally_words, tally_words(outputs)),
            work: (inputs + tape.work + outputs + axes.len()) as u32,
            points,
            factor,
        });
    }

    /// Completes the heap.
    pub fn close(&mut self) {
        let groups = std::mem::take(&mut self.groups);
        let first = self.place(&groups);
        for wave in &mut self.waves {
            wave.groups = first + wave.groups.start..first + wave.groups.end;
        }
    }

    /// Puts records on the heap, and returns the index of the first in an array of their type.
    fn place<T: Pod>(&mut self, records: &[T]) -> u32 {
        let index = self.heap.len().div_ceil(words::<T>());
        self.heap.resize(index * words::<T>(), 0);
        self.heap.extend_from_slice(bytemuck::cast_slice(records));
        index as u32
    }

    fn place_words(&mut self, words: impl Iterator<Item = u32>) -> u32 {
        let index = self.heap.len() as u32;
        self.heap.extend(words);
        index
    }

    fn place_tape(&mut self, program: &Program, tape: &Tape) -> Part {
        if let Some(&part) = self.tapes.get(&std::ptr::from_ref(tape)) {
            return part;
        }
        let part = Part {
            inputs: program.inputs as u32,
            input_slot: tape.input_slot,
            tasks: self.place(&tape.tasks),
            terms: self.place(&tape.terms),
            rows: self.place(&tape.rows),
            phases: self.place(&tape.phases),
            phase_count: tape.phase_count(),
            tanh_table: self.place_table(program, Activation::Tanh),
            sigmoid_table: self.place_table(program, Activation::Sigmoid),
            outputs: program.outputs() as u32,
            output_slot: tape.output_slot,
            ..Part::default()
        };
        self.tapes.insert(tape, part);
        part
    }

    fn place_table(&mut self, program: &Program, activation: Activation) -> u32 {
        if !self.tables.contains_key(&activation)
            && program.instructions.iter().any(|step| matches!(&step.operation, crate::program::Operation::Dot(dot) if dot.activation == activation.function()))
            && let Some(table) = activation.function().and_then(|function| function_table(function, program.arithmetic.nearest()))
        {
            let index = self.place_words(table.iter().copied().map(canonical));
            self.tables.insert(activation, index);
        }
        self.tables.get(&activation).copied().unwrap_or(0)
    }

    /// The lanes, the digest's axes that have several values, and its factor for the others.
    fn place_points(
        &mut self,
        job: &Job,
        points: &Range<usize>,
    ) -> (Vec<layout::Lane>, Vec<Axis>, u64) {
        let axis = |k: usize, position: u64, divisor: u32, length: u32| {
            let start = digest::axis_seed(k).wrapping_add(position);
            Axis { divisor, length, low: start as u32, high: (start >> 32) as u32 }
        };
        let (format, inputs) = (job.program.arithmetic.format(), job.program.inputs);
        let mut divisor = job.len() as u32;
        match &job.points {
            Points::Rows(values) => {
                let range = points.start * inputs..points.end * inputs;
                let first = match values {
                    Values::Narrow(values) => self.place(&values[range]),
                    Values::Wide(values) => {
                        self.place_words(values[range].iter().copied().map(bits))
                    }
                };
                // Where row 0 would be. The shader's indices wrap in the same way.
                let origin = first.wrapping_sub((points.start * inputs) as u32);
                let (length, stride) = (divisor, inputs as u32);
                let lane =
                    |k| layout::Lane { divisor: 1, length, first: origin.wrapping_add(k), stride };
                ((0..stride).map(lane).collect(), vec![axis(0, 0, 1, length)], 1)
            }
            Points::Product(lanes) => {
                let (mut placed, mut axes, mut factor) = (Vec::new(), Vec::new(), 1u64);
                for (k, lane) in lanes.iter().enumerate() {
                    let length = lane.len() as u32;
                    divisor /= length;
                    let (first, stride) = match lane {
                        Lane::Pinned(first) | Lane::Consecutive { first, .. } => {
                            (rank(format, *first), 0)
                        }
                        Lane::Listed { values, .. } => {
                            (self.place_words(values.iter().copied().map(bits)), 1)
                        }
                    };
                    placed.push(layout::Lane { divisor, length, first, stride });
                    match lane.position() {
                        Some(position) if length > 1 => {
                            axes.push(axis(k, position, divisor, length))
                        }
                        Some(position) => {
                            factor = factor.wrapping_mul(digest::factor(
                                digest::axis_seed(k),
                                position,
                                1,
                            ));
                        }
                        None => {}
                    }
                }
                (placed, axes, factor)
            }
        }
    }

    fn push_groups(&mut self, entry: Entry, part: u32, points: Range<usize>, budget: &Budget) {
        let Entry { job, tape, variant, .. } = entry;
        let values = |count: usize| (count as u32).div_ceil(PHASE_VALUES);
        let phases =
            [values(job.program.inputs), tape.phase_count(), values(job.program.outputs())];
        let point_work = job.program.cost().div_ceil(tape.phase_count().into());
        let most = group_points(tape, budget);
        for first in points.clone().step_by(most) {
            let count = most.min(points.end - first);
            // Aligned so, a warp's accesses fall in one cache line.
            let scratch = (count * tape.scratch).next_multiple_of(32);
            let work = count as u64 * point_work;
            let fits = |wave: &Wave| {
                wave.variant == variant
                    && wave.groups.end - wave.groups.start < WAVE_GROUPS
                    && wave.scratch + scratch <= budget.scratch
                    && wave.work + work <= budget.work
            };
            let next = self.groups.len() as u32;
            let empty = Wave { variant, groups: next..next, phases, work: 0, scratch: 0 };
            if !self.waves.last().is_some_and(fits) {
                self.waves.push(empty);
            }
            let wave = self.waves.last_mut().expect("there is a wave");
            let scratch = claim(&mut wave.scratch, scratch).start as u32;
            self.groups.push(Group { part, first: first as u32, count: count as u32, scratch });
            wave.groups.end += 1;
            wave.work += work;
            wave.phases = std::array::from_fn(|k| wave.phases[k].max(phases[k]));
        }
    }
}

impl Share {
    /// Adds this share's tally to its job's, if the kernels counted all the work that was due.
    pub fn read(&self, tallies: &[u32], ticket: u32, tally: &mut Tally) -> Result<()> {
        let (sums, extents) = tallies[self.tally.clone()].split_at(layout::TALLY_WORDS as usize);
        let sum = |at: u32| u64::from(sums[at as usize]) | u64::from(sums[at as usize + 1]) << 32;
        let due = self.points.len() as u64 * u64::from(ticket.wrapping_add(self.work));
        if sum(layout::TALLY_WORK) != due {
            return Err(Error::device("it did not finish its work"));
        }
        tally.non_finite += sum(layout::TALLY_NON_FINITE);
        tally.digest =
            tally.digest.wrapping_add(sum(layout::TALLY_DIGEST).wrapping_mul(self.factor));
        let value =
            |key: u32| f32::from_bits(if key >= layout::SIGN { key ^ layout::SIGN } else { !key });
        for (extent, keys) in
            tally.extents.iter_mut().zip(extents.chunks(layout::EXTENT_WORDS as usize))
        {
            let key = |at: u32| keys[at as usize];
            extent.nan |= key(layout::EXTENT_NAN) != 0;
            if key(layout::EXTENT_MAX) != 0 {
                let (min, max) = (value(!key(layout::EXTENT_MIN)), value(key(layout::EXTENT_MAX)));
                *extent = extent.join(Extent::between(min.into(), max.into()));
            }
        }
        Ok(())
    }
}

fn words<T>() -> usize {
    size_of::<T>() / 4
}

fn tally_words(outputs: usize) -> usize {
    layout::TALLY_WORDS as usize + outputs * layout::EXTENT_WORDS as usize
}

/// The workgroups of a very wide program have fewer points.
fn group_points(tape: &Tape, budget: &Budget) -> usize {
    (budget.scratch / tape.scratch).clamp(1, GROUP_POINTS as usize)
}

fn claim(used: &mut usize, words: usize) -> Range<usize> {
    *used += words;
    *used - words..*used
}

/// The number of steps from zero to `value`, in two's complement.
fn rank(format: Format, value: Value) -> u32 {
    let steps = format.steps(Value::ZERO, value.abs()).expect("the format is bounded") as u32;
    if value.is_negative() { steps.wrapping_neg() } else { steps }
}
