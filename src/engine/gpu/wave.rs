//! A packet runs in waves, which take turns at the memory for slots. A wave runs its programs, sifts
//! their outputs and tallies them, each in as many phases as that takes, or all in a generated kernel.

use std::ops::Range;
use std::sync::Arc;

use super::compiler::Generated;
use super::heap::Heap;
use super::kernel::Kernel;
use super::layout::{self, Part, TALLY_OUTPUTS, UNWANTED};
use super::packet::{Budget, take};
use super::tape::Tape;

/// Every device takes this many workgroups in a dispatch.
const WAVE_GROUPS: usize = 65_535;

#[derive(Default)]
pub(super) struct Wave {
    /// The kernel of each phase. A shorter tape has the first of them.
    pub kernels: Vec<Kernel>,
    pub generated: Option<Arc<Generated>>,
    pub sifts: bool,
    pub tally_phases: u32,
    pub parts: Range<u32>,
    pub groups: usize,
    /// A bound on the work of one phase.
    pub work: u64,
    pub memory: usize,
}

/// Some points of a job, which are yet to be put into waves.
pub(super) struct JobPoints {
    pub record: layout::Job,
    pub tape: Arc<Tape>,
    pub generated: Option<Arc<Generated>>,
    pub points: Range<usize>,
    /// The most work of one point in one phase.
    pub phase_cost: u64,
}

/// Each group of jobs runs after all of the group before it.
pub(super) fn arrange(groups: [Vec<JobPoints>; 2], budget: Budget, heap: &mut Heap) -> Vec<Wave> {
    let (mut waves, mut parts) = (Vec::new(), Vec::new());
    for jobs in groups {
        let mut own = Vec::new();
        for job in jobs {
            job.add_to_waves(heap.place(&[job.record]), budget, &mut own, &mut parts);
        }
        waves.extend(own);
    }
    let first = heap.place(&parts);
    waves.iter_mut().for_each(|wave| wave.parts = first + wave.parts.start..first + wave.parts.end);
    waves
}

impl JobPoints {
    /// Fills the last wave with its points, and starts new waves for the rest.
    fn add_to_waves(&self, job: u32, budget: Budget, waves: &mut Vec<Wave>, parts: &mut Vec<Part>) {
        let (Self { record, tape, .. }, mut points) = (self, self.points.clone());
        let (group_points, group_words) =
            (record.group_points as usize, record.group_words as usize);
        let group_work = group_points as u64 * self.phase_cost.max(1);
        let id = |generated: &Option<Arc<Generated>>| generated.as_ref().map(|kernel| kernel.id);
        let room = |wave: &Wave| {
            let has_same_kernels = wave.kernels.iter().zip(&tape.kernels).all(|(a, b)| a == b)
                && id(&wave.generated) == id(&self.generated);
            (if has_same_kernels { WAVE_GROUPS - wave.groups } else { 0 })
                .min(budget.memory.saturating_sub(wave.memory) / group_words)
                .min((budget.work.saturating_sub(wave.work) / group_work) as usize)
        };
        while !points.is_empty() {
            if waves.last().map_or(0, room) == 0 {
                let next = parts.len() as u32;
                waves.push(Wave {
                    parts: next..next,
                    generated: self.generated.clone(),
                    ..Wave::default()
                });
            }
            let wave = waves.last_mut().expect("there is a wave");
            let groups = room(wave).clamp(1, points.len().div_ceil(group_points));
            let end = points.end.min(points.start + groups * group_points);
            parts.push(Part {
                job,
                first_group: take(&mut wave.groups, groups).start as u32,
                first_point: points.start as u32,
                end_point: end as u32,
                memory: take(&mut wave.memory, groups * group_words).start as u32,
            });
            wave.parts.end += 1;
            wave.work += groups as u64 * group_work;
            wave.kernels.extend(tape.kernels.iter().skip(wave.kernels.len()));
            wave.sifts |= record.sieve != UNWANTED;
            wave.tally_phases = wave.tally_phases.max(record.output_count.div_ceil(TALLY_OUTPUTS));
            points.start = end;
        }
    }
}
