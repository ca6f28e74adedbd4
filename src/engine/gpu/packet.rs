//! A packet is as much of a batch as fits the device's buffers. It is uploaded and read back once.

use std::ops::Range;
use std::sync::Arc;

use super::generate::INVOCATION_WORDS;
use super::heap::Heap;
use super::layout::{self, GROUP_POINTS, Part, UNWANTED, words};
use super::order::Order;
use super::pace::Route;
use super::places::{Places, tally_words};
use super::sieve;
use super::wave::{self, JobPoints, Wave};
use crate::engine::{Job, Lane, Points, Sieve};

/// The most work of a packet, in submissions.
const PACKET_SUBMISSIONS: u64 = 64;
/// A bound on a job's record, its axes, its first parts and their padding.
const JOB_WORDS: usize = 256;
/// There is room to hand back a point for this many unsure results, of which far fewer are near a tie.
const UNSURE_PER_PLACE: usize = 1 << 15;

/// A generated kernel has room for one in this many points besides, which may leave its guards.
const POINTS_PER_PLACE: usize = 2048;
/// It runs several points in an invocation only where a job still has this many workgroups.
const FEWEST_GROUPS: usize = 32;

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
    /// A self-test can also list every point, and takes as many rounds as its points fill.
    pub is_for_a_test: bool,
}

impl Share {
    /// The points that its sieve can list.
    fn list_room(&self) -> usize {
        if self.is_for_a_test { self.points.len() } else { sieve::room(self.points.len()) }
    }
}

/// A share, and where its results will be.
pub(super) struct Packed {
    pub share: Share,
    /// For each job of its order.
    pub jobs: Vec<Places>,
    pub sifted: Option<Range<usize>>,
}

pub(super) struct Packet {
    /// That of all its orders.
    pub route: Route,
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
    pub fn new(route: Route, budget: Budget) -> Self {
        let (heap, shares, waves, tested, baselines) = Default::default();
        let (tally_words, output_words, resident_words, work, reserved) = Default::default();
        Self {
            route,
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
        if order.route() != self.route {
            return 0;
        }
        let (sieve, outputs) = (order.request.sieve(), order.request.job.program.outputs());
        let mut heap = self.heap.words.len() + self.reserved + sieve.map_or(0, sieve::heap_words);
        let mut results = self.tally_words + self.output_words + self.resident_words;
        results += sieve.map_or(0, |sieve| sieve::tally_words(sieve, share.list_room()));
        let (mut group, mut point_heap, mut point_results) = (GROUP_POINTS as usize, 0, 0);
        for (k, (job, tape)) in order.request.jobs().zip(&order.tapes).enumerate() {
            let inputs = job.program.inputs;
            heap += self.heap.words_for(tape) + JOB_WORDS + inputs * words::<layout::Lane>();
            match &job.points {
                Points::Product(lanes) => {
                    let listed = lanes.iter().filter(|lane| matches!(lane, Lane::Listed { .. }));
                    heap += listed.map(Lane::len).sum::<usize>();
                }
                Points::Rows(_) => point_heap += inputs,
            }
            let slots = (tape.slots + sieve.map_or(0, sieve::slots)).max(1);
            group = group.min(self.group_points(slots));
            let is_written = order.outputs[k].is_some() || (k > 0 && sieve.is_some());
            let hands_back = tape.unsure > 0 || !order.generated.is_empty();
            let each = usize::from(is_written) * outputs + usize::from(hands_back);
            let more_corners = job.len() - order.request.job.len();
            results += tally_words(outputs) + 1 + more_corners * each;
            point_results += each;
        }
        // At worst, each workgroup is a part of its own.
        let group_heap = point_heap * group + order.tapes.len() * words::<Part>();
        let by_heap = self.budget.heap.saturating_sub(heap) * group / group_heap;
        let by_results = self.budget.results.saturating_sub(results).checked_div(point_results);
        let work = (self.budget.work * PACKET_SUBMISSIONS).saturating_sub(self.work);
        let has_tally = results <= self.budget.results;
        by_heap
            .min(by_results.unwrap_or(if has_tally { usize::MAX } else { 0 }))
            .min((work / order.cost()) as usize)
    }

    pub fn push(&mut self, share: Share, order: &Order) {
        let (sieve, count) = (order.request.sieve(), share.points.len());
        let (mut tested, places) = self.seat(&share, order, (0, &order.request.job), sieve);
        let mut jobs = vec![places];
        let sifted = sieve.map(|sieve| {
            let tally = take(&mut self.tally_words, sieve::tally_words(sieve, share.list_room()));
            tested.record.sieve = sieve::place(
                &mut self.heap,
                sieve,
                tested.tape.slots,
                tally.start,
                share.list_room(),
            );
            tally
        });
        if let Some(job) = &order.request.baseline {
            let points = order.request.corners().map_or(share.points.clone(), |all| 0..all.len());
            let (mut baseline, mut places) =
                self.seat(&Share { points, ..share }, order, (1, job), None);
            if order.has_one_kernel_for_both() {
                // It counts their work together.
                tested.record.partner = self.heap.place(&[baseline.record]);
                jobs[0].work = jobs[0].work.map(|work| work + baseline.tape.work as u32);
                places.work = None;
            } else {
                if sieve.is_some() {
                    let words = baseline.points.len() * job.program.outputs();
                    let resident = take(&mut self.resident_words, words).start as u32;
                    (tested.record.baseline, baseline.record.baseline) = (resident, resident);
                }
                self.baselines.push(baseline);
            }
            jobs.push(places);
        }
        self.tested.push(tested);
        self.work += count as u64 * order.cost();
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

    /// Places the points of job `k` of an order, and makes room for their results.
    fn seat(
        &mut self,
        share: &Share,
        order: &Order,
        (k, job): (usize, &Job),
        sieve: Option<&Sieve>,
    ) -> (JobPoints, Places) {
        let (count, width) = (share.points.len(), job.program.outputs());
        let (tape, wants_outputs) = (&order.tapes[k], order.outputs[k].is_some());
        let generated = order.generated.get(if order.has_one_kernel_for_both() { 0 } else { k });
        let outside_guards = generated.map_or(0, |_| count / POINTS_PER_PLACE);
        let list = match tape.unsure {
            0 if generated.is_none() => 0,
            _ if share.may_hand_back_all => count,
            unsure => count.min(count * unsure / UNSURE_PER_PLACE + outside_guards + 16),
        };
        let tally = take(&mut self.tally_words, tally_words(width));
        let handed_back = take(&mut self.tally_words, 1 + list);
        let outputs = take(&mut self.output_words, usize::from(wants_outputs) * count * width);
        let points = self.heap.place_points(job, &share.points);
        let (group_points, group_words) = match generated {
            Some(kernel) => {
                let group = GROUP_POINTS as usize;
                let groups = if share.is_for_a_test { 1 } else { FEWEST_GROUPS };
                let rounds = (count / (groups * group)).clamp(1, kernel.written.rounds);
                (rounds * group, INVOCATION_WORDS * group)
            }
            None => {
                let slots = tape.slots + sieve.map_or(0, sieve::slots);
                let group = self.group_points(slots).min(count);
                // Aligned so, a warp's accesses fall in one cache line.
                (group, (group * slots).next_multiple_of(32))
            }
        };
        self.reserved +=
            2 * words::<layout::Job>() + count.div_ceil(group_points) * words::<Part>();
        let record = layout::Job {
            first_point: share.points.start as u32,
            group_points: group_points as u32,
            group_words: group_words as u32,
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
        // The tape also loops over the outputs and over the steps.
        let interpreted = width + sieve.map_or(0, |sieve| sieve.steps.len());
        let turns = tape.work + sieve.map_or(0, |sieve| sieve.turns(width) + 1);
        let work = Some((turns + generated.map_or(interpreted, |_| 0)) as u32 + points.axis_count);
        let phase_cost = match generated {
            Some(kernel) => kernel.cost,
            None => tape.phase_cost.max(sieve.map_or(0, Sieve::cost)),
        };
        let (tape, generated, factor) = (Arc::clone(tape), generated.cloned(), points.factor);
        (
            JobPoints { record, tape, generated, points: share.points.clone(), phase_cost },
            Places { points: share.points.clone(), outputs, tally, handed_back, work, factor },
        )
    }

    /// The workgroups of a very wide program have fewer points.
    fn group_points(&self, slots: usize) -> usize {
        (self.budget.memory / slots).clamp(1, GROUP_POINTS as usize)
    }
}

/// The next `count` places after those `used`.
pub(super) fn take(used: &mut usize, count: usize) -> Range<usize> {
    *used += count;
    *used - count..*used
}
