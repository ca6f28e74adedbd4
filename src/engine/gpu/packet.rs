//! A packet is as much of a batch as fits the device's buffers. It is uploaded and read back once.
//!
//! It runs in waves, which take turns at the memory for slots. A wave runs its programs and tallies
//! their outputs, each in as many phases as that takes.

use std::ops::Range;
use std::sync::Arc;

use super::heap::Heap;
use super::kernel::Kernel;
use super::layout::{self, GROUP_POINTS, Part, TALLY_OUTPUTS, words};
use super::tape::Tape;
use crate::engine::{Job, Lane, Points, Tally};
use crate::error::{Error, Result};
use crate::number::Extent;

/// Every device takes this many workgroups in a dispatch.
const WAVE_GROUPS: usize = 65_535;
/// The most work of a packet, in submissions.
const PACKET_SUBMISSIONS: u64 = 64;
/// A bound on a job's record, its axes, its first parts and their padding.
const JOB_WORDS: usize = 256;
/// There is room to hand back a point for this many cubics. One in about 5,000 is near a tie.
const CUBICS_PER_PLACE: usize = 2048;

/// The room that a packet has. Sizes are in words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub heap: usize,
    /// For tallies and outputs together.
    pub results: usize,
    pub memory: usize,
    /// The work of one submission.
    pub work: u64,
}

/// Some points of a job, which are to run or are running.
#[derive(Clone)]
pub(super) struct Share {
    /// The job's index in its batch.
    pub job: usize,
    pub points: Range<usize>,
    pub wants_outputs: bool,
    /// Whether there has to be room to hand back every point.
    pub may_hand_back_all: bool,
}

/// A share, and where its results will be.
pub(super) struct Packed {
    pub share: Share,
    pub outputs: Range<usize>,
    tally: Range<usize>,
    handed_back: Range<usize>,
    /// What the kernels count for one point.
    work: u32,
    /// The digest's factor for the lanes that have one value.
    factor: u64,
}

pub(super) struct Wave {
    /// The kernel of each phase. A shorter tape has the first of them.
    pub kernels: Vec<Kernel>,
    pub tally_phases: u32,
    pub parts: Range<u32>,
    pub groups: usize,
    /// A bound on the work of one phase.
    pub work: u64,
    pub memory: usize,
}

pub(super) struct Packet {
    /// The [main kernel](Tape::main_kernel) of all its tapes.
    pub kernel: Kernel,
    pub budget: Budget,
    pub heap: Heap,
    pub shares: Vec<Packed>,
    pub waves: Vec<Wave>,
    pub tally_words: usize,
    pub output_words: usize,
    pub work: u64,
    parts: Vec<Part>,
}

impl Packet {
    pub fn new(kernel: Kernel, budget: Budget) -> Self {
        let (heap, shares, waves, parts, tally_words, output_words, work) = Default::default();
        Self { kernel, budget, heap, shares, waves, tally_words, output_words, work, parts }
    }

    /// How many points of a share still fit.
    pub fn room(&self, share: &Share, job: &Job, tape: &Arc<Tape>) -> usize {
        if tape.main_kernel() != self.kernel {
            return 0;
        }
        let (inputs, outputs) = (job.program.inputs, job.program.outputs());
        let (listed, row) = match &job.points {
            Points::Product(lanes) => {
                let listed = lanes.iter().filter(|lane| matches!(lane, Lane::Listed { .. }));
                (listed.map(Lane::len).sum(), 0)
            }
            Points::Rows(_) => (0, inputs),
        };
        let heap = self.heap.words.len()
            + self.parts.len() * words::<Part>()
            + self.heap.words_for(tape)
            + (JOB_WORDS + inputs * words::<layout::Lane>() + listed);
        // At worst, each workgroup is a part of its own.
        let group = self.group_points(tape);
        let by_heap =
            self.budget.heap.saturating_sub(heap) * group / (row * group + words::<Part>());
        let results = self.tally_words + self.output_words + tally_words(outputs) + 1;
        let point_results =
            usize::from(share.wants_outputs) * outputs + usize::from(tape.cubics > 0);
        let by_results = self.budget.results.saturating_sub(results).checked_div(point_results);
        let work = (self.budget.work * PACKET_SUBMISSIONS).saturating_sub(self.work);
        let has_tally = results <= self.budget.results;
        by_heap
            .min(by_results.unwrap_or(if has_tally { usize::MAX } else { 0 }))
            .min((work / job.program.cost()) as usize)
    }

    pub fn push(&mut self, share: Share, job: &Job, tape: &Arc<Tape>) {
        let (count, width) = (share.points.len(), job.program.outputs());
        let list = match tape.cubics {
            0 => 0,
            _ if share.may_hand_back_all => count,
            cubics => count.min(count * cubics / CUBICS_PER_PLACE + 16),
        };
        let tally = take(&mut self.tally_words, tally_words(width));
        let handed_back = take(&mut self.tally_words, 1 + list);
        let outputs =
            take(&mut self.output_words, usize::from(share.wants_outputs) * count * width);
        let points = self.heap.place_points(job, &share.points);
        let group_points = self.group_points(tape).min(count);
        let record = layout::Job {
            first_point: share.points.start as u32,
            group_points: group_points as u32,
            // Aligned so, a warp's accesses fall in one cache line.
            group_words: (group_points * tape.slots).next_multiple_of(32) as u32,
            lanes: points.lanes,
            output_count: width as u32,
            axes: points.axes,
            axis_count: points.axis_count,
            tally: tally.start as u32,
            handed_back: handed_back.start as u32,
            handed_back_room: list as u32,
            outputs: if share.wants_outputs { outputs.start as u32 } else { layout::UNWANTED },
            ..self.heap.place_tape(tape)
        };
        self.push_parts(&record, tape, share.points.clone());
        self.work += count as u64 * job.program.cost();
        let (work, factor) = ((tape.work + width) as u32 + points.axis_count, points.factor);
        self.shares.push(Packed { share, outputs, tally, handed_back, work, factor });
    }

    /// Completes the heap.
    pub fn close(&mut self) {
        let first = self.heap.place(&self.parts);
        for wave in &mut self.waves {
            wave.parts = first + wave.parts.start..first + wave.parts.end;
        }
    }

    /// The workgroups of a very wide program have fewer points.
    fn group_points(&self, tape: &Tape) -> usize {
        (self.budget.memory / tape.slots).clamp(1, GROUP_POINTS as usize)
    }

    /// Fills the last wave with `points`, and starts new waves for the rest.
    fn push_parts(&mut self, record: &layout::Job, tape: &Tape, mut points: Range<usize>) {
        let job = self.heap.place(&[*record]);
        let (group_points, group_words) =
            (record.group_points as usize, record.group_words as usize);
        let group_work = group_points as u64 * tape.phase_cost.max(1);
        let budget = self.budget;
        let room = |wave: &Wave| {
            let has_same_kernels = wave.kernels.iter().zip(&tape.kernels).all(|(a, b)| a == b);
            (if has_same_kernels { WAVE_GROUPS - wave.groups } else { 0 })
                .min(budget.memory.saturating_sub(wave.memory) / group_words)
                .min((budget.work.saturating_sub(wave.work) / group_work) as usize)
        };
        while !points.is_empty() {
            if self.waves.last().map_or(0, room) == 0 {
                let next = self.parts.len() as u32;
                let (kernels, tally_phases, groups, work, memory) = Default::default();
                self.waves.push(Wave {
                    kernels,
                    tally_phases,
                    parts: next..next,
                    groups,
                    work,
                    memory,
                });
            }
            let wave = self.waves.last_mut().expect("there is a wave");
            let groups = room(wave).clamp(1, points.len().div_ceil(group_points));
            let end = points.end.min(points.start + groups * group_points);
            self.parts.push(Part {
                job,
                first_group: take(&mut wave.groups, groups).start as u32,
                first_point: points.start as u32,
                end_point: end as u32,
                memory: take(&mut wave.memory, groups * group_words).start as u32,
            });
            wave.parts.end += 1;
            wave.work += groups as u64 * group_work;
            wave.kernels.extend(tape.kernels.iter().skip(wave.kernels.len()));
            wave.tally_phases = wave.tally_phases.max(record.output_count.div_ceil(TALLY_OUTPUTS));
            points.start = end;
        }
    }
}

impl Packed {
    /// Fails unless the kernels counted all the work that was due.
    pub fn check_work(&self, tallies: &[u32], ticket: u32) -> Result<()> {
        let due = self.share.points.len() as u64 * u64::from(ticket.wrapping_add(self.work));
        if self.sum(tallies, layout::TALLY_WORK) != due {
            return Err(Error::device("it did not finish its work"));
        }
        Ok(())
    }

    /// The points that were handed back, unless there were more than the list holds.
    pub fn handed_back<'a>(&self, tallies: &'a [u32]) -> Option<&'a [u32]> {
        let (&count, list) = tallies[self.handed_back.clone()].split_first()?;
        list.get(..count as usize)
    }

    /// The tally of the other points.
    pub fn tally(&self, tallies: &[u32]) -> Tally {
        let value =
            |key: u32| f32::from_bits(if key >= layout::SIGN { key ^ layout::SIGN } else { !key });
        let extent = |keys: &[u32]| {
            let key = |at: u32| keys[at as usize];
            let numbers = match (key(layout::EXTENT_MIN), key(layout::EXTENT_MAX)) {
                (_, 0) => Extent::empty(),
                (min, max) => Extent::between(value(!min).into(), value(max).into()),
            };
            Extent { nan: key(layout::EXTENT_NAN) != 0, ..numbers }
        };
        let extents = &tallies[self.tally.clone()][layout::TALLY_WORDS as usize..];
        Tally {
            non_finite: self.sum(tallies, layout::TALLY_NON_FINITE),
            digest: self.sum(tallies, layout::TALLY_DIGEST).wrapping_mul(self.factor),
            extents: extents.chunks(layout::EXTENT_WORDS as usize).map(extent).collect(),
        }
    }

    fn sum(&self, tallies: &[u32], word: u32) -> u64 {
        let low = self.tally.start + word as usize;
        u64::from(tallies[low]) | u64::from(tallies[low + 1]) << 32
    }
}

fn tally_words(outputs: usize) -> usize {
    layout::TALLY_WORDS as usize + outputs * layout::EXTENT_WORDS as usize
}

/// The next `count` places after those `used`.
fn take(used: &mut usize, count: usize) -> Range<usize> {
    *used += count;
    *used - count..*used
}
