//! A packet is as much of a batch as fits the device's buffers. It is uploaded and read back once.

use std::ops::Range;
use std::sync::Arc;

use super::heap::Heap;
use super::kernel::Kernel;
use super::layout::{self, GROUP_POINTS, Part, UNWANTED, words};
use super::order::Order;
use super::sieve;
use super::tape::Tape;
use super::wave::{self, JobPoints, Wave};
use crate::engine::{Job, Lane, Points, Sieve, Tally, Wants};
use crate::error::{Error, Result};
use crate::number::Extent;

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

/// Some points of an order, which are to run or are running.
#[derive(Clone)]
pub(super) struct Share {
    /// The order's index in its batch.
    pub order: usize,
    pub points: Range<usize>,
    /// Whether there has to be room to hand back every point.
    pub may_hand_back_all: bool,
}

/// A share, and where its results will be.
pub(super) struct Packed {
    pub share: Share,
    /// For each job of its order.
    pub jobs: Vec<Places>,
    pub sifted: Option<Range<usize>>,
}

pub(super) struct Places {
    pub outputs: Range<usize>,
    tally: Range<usize>,
    handed_back: Range<usize>,
    /// What the shaders count for one point.
    work: u32,
    /// The digest's factor for the lanes that have one value.
    factor: u64,
}

pub(super) struct Packet {
    /// The [main kernel](Order::main_kernel) of all its orders.
    pub kernel: Kernel,
    pub budget: Budget,
    pub heap: Heap,
    pub shares: Vec<Packed>,
    /// Empty until it is closed.
    pub waves: Vec<Wave>,
    pub tally_words: usize,
    pub output_words: usize,
    /// The outputs of baselines that only sieves read. They follow the others, and stay on the device.
    pub resident_words: usize,
    pub work: u64,
    tested: Vec<JobPoints>,
    baselines: Vec<JobPoints>,
    /// A bound on what closing it adds to the heap.
    reserved: usize,
}

impl Packet {
    pub fn new(kernel: Kernel, budget: Budget) -> Self {
        let (heap, shares, waves, tested, baselines) = Default::default();
        let (tally_words, output_words, resident_words, work, reserved) = Default::default();
        Self {
            kernel,
            budget,
            heap,
            shares,
            waves,
            tally_words,
            output_words,
            resident_words,
            work,
            tested,
            baselines,
            reserved,
        }
    }

    /// How many points of a share still fit.
    pub fn room(&self, share: &Share, order: &Order) -> usize {
        if order.main_kernel() != self.kernel {
            return 0;
        }
        let (sieve, outputs) = (order.request.sieve(), order.request.job.program.outputs());
        let mut heap = self.heap.words.len() + self.reserved + sieve.map_or(0, sieve::heap_words);
        let mut results = self.tally_words + self.output_words + self.resident_words;
        results += sieve.map_or(0, |_| sieve::tally_words(share.points.len()));
        let (mut group, mut point_heap, mut point_results) = (GROUP_POINTS as usize, 0, 0);
        for (k, (job, tape)) in order.jobs().zip(&order.tapes).enumerate() {
            let inputs = job.program.inputs;
            heap += self.heap.words_for(tape) + JOB_WORDS + inputs * words::<layout::Lane>();
            match &job.points {
                Points::Product(lanes) => {
                    let listed = lanes.iter().filter(|lane| matches!(lane, Lane::Listed { .. }));
                    heap += listed.map(Lane::len).sum::<usize>();
                }
                Points::Rows(_) => point_heap += inputs,
            }
            group = group.min(self.group_points(tape.slots + sieve.map_or(0, sieve::slots)));
            let is_written = order.outputs[k].is_some() || (k > 0 && sieve.is_some());
            results += tally_words(outputs) + 1;
            point_results += usize::from(is_written) * outputs + usize::from(tape.cubics > 0);
        }
        // At worst, each workgroup is a part of its own.
        let group_heap = point_heap * group + order.tapes.len() * words::<Part>();
        let by_heap = self.budget.heap.saturating_sub(heap) * group / group_heap;
        let by_results = self.budget.results.saturating_sub(results).checked_div(point_results);
        let work = (self.budget.work * PACKET_SUBMISSIONS).saturating_sub(self.work);
        let has_tally = results <= self.budget.results;
        by_heap
            .min(by_results.unwrap_or(if has_tally { usize::MAX } else { 0 }))
            .min((work / order.request.cost()) as usize)
    }

    pub fn push(&mut self, share: Share, order: &Order) {
        let (request, count) = (&order.request, share.points.len());
        let (sieve, wants_outputs) = (request.sieve(), matches!(request.wants, Wants::Outputs));
        let (mut tested, places) =
            self.seat(&share, &request.job, &order.tapes[0], wants_outputs, sieve);
        let mut jobs = vec![places];
        let sifted = sieve.map(|sieve| {
            let tally = take(&mut self.tally_words, sieve::tally_words(count));
            tested.record.sieve =
                sieve::place(&mut self.heap, sieve, tested.tape.slots, tally.start, count);
            tally
        });
        if let Some(job) = &request.baseline {
            let (mut baseline, places) =
                self.seat(&share, job, &order.tapes[1], wants_outputs, None);
            if sieve.is_some() {
                let resident = take(&mut self.resident_words, count * job.program.outputs());
                (tested.record.baseline, baseline.record.baseline) =
                    (resident.start as u32, resident.start as u32);
            }
            self.baselines.push(baseline);
            jobs.push(places);
        }
        self.tested.push(tested);
        self.work += count as u64 * request.cost();
        self.shares.push(Packed { share, jobs, sifted });
    }

    /// Completes the heap. Baselines run first, since sieves read their outputs.
    pub fn close(&mut self) {
        let [mut baselines, mut tested] =
            [&mut self.baselines, &mut self.tested].map(std::mem::take);
        let records = baselines.iter_mut().chain(&mut tested).map(|job| &mut job.record);
        for record in records.filter(|record| record.baseline != UNWANTED) {
            record.baseline += self.output_words as u32;
            if record.sieve == UNWANTED {
                record.outputs = record.baseline;
            }
        }
        self.waves = wave::arrange([baselines, tested], self.budget, &mut self.heap);
    }

    /// Places one job of a share, and makes room for its results.
    fn seat(
        &mut self,
        share: &Share,
        job: &Job,
        tape: &Arc<Tape>,
        wants_outputs: bool,
        sieve: Option<&Sieve>,
    ) -> (JobPoints, Places) {
        let (count, width) = (share.points.len(), job.program.outputs());
        let list = match tape.cubics {
            0 => 0,
            _ if share.may_hand_back_all => count,
            cubics => count.min(count * cubics / CUBICS_PER_PLACE + 16),
        };
        let tally = take(&mut self.tally_words, tally_words(width));
        let handed_back = take(&mut self.tally_words, 1 + list);
        let outputs = take(&mut self.output_words, usize::from(wants_outputs) * count * width);
        let points = self.heap.place_points(job, &share.points);
        let slots = tape.slots + sieve.map_or(0, sieve::slots);
        let group_points = self.group_points(slots).min(count);
        self.reserved +=
            2 * words::<layout::Job>() + count.div_ceil(group_points) * words::<Part>();
        let record = layout::Job {
            first_point: share.points.start as u32,
            group_points: group_points as u32,
            // Aligned so, a warp's accesses fall in one cache line.
            group_words: (group_points * slots).next_multiple_of(32) as u32,
            lanes: points.lanes,
            output_count: width as u32,
            axes: points.axes,
            axis_count: points.axis_count,
            tally: tally.start as u32,
            handed_back: handed_back.start as u32,
            handed_back_room: list as u32,
            outputs: if wants_outputs { outputs.start as u32 } else { UNWANTED },
            sieve: UNWANTED,
            baseline: UNWANTED,
            ..self.heap.place_tape(tape)
        };
        let turns = tape.work + width + sieve.map_or(0, |sieve| sieve::work(sieve, width));
        let (work, factor) = (turns as u32 + points.axis_count, points.factor);
        let phase_cost = tape.phase_cost.max(sieve.map_or(0, Sieve::cost));
        (
            JobPoints { record, tape: Arc::clone(tape), points: share.points.clone(), phase_cost },
            Places { outputs, tally, handed_back, work, factor },
        )
    }

    /// The workgroups of a very wide program have fewer points.
    fn group_points(&self, slots: usize) -> usize {
        (self.budget.memory / slots).clamp(1, GROUP_POINTS as usize)
    }
}

impl Places {
    /// Fails unless the shaders counted all the work that was due for so many `points`.
    pub fn check_work(&self, tallies: &[u32], ticket: u32, points: usize) -> Result<()> {
        let due = points as u64 * u64::from(ticket.wrapping_add(self.work));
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
pub(super) fn take(used: &mut usize, count: usize) -> Range<usize> {
    *used += count;
    *used - count..*used
}
