//! Collecting tiles into batches, and cutting out the samples that a second engine repeats.

use super::entry::Entry;
use super::sampler::{Repeat, Sampler};
use crate::question::grid::affordable;
use crate::search::context::Context;
use crate::search::goal::cut;
use crate::search::ledger::Leaf;
use crate::search::random;
use crate::search::region::Task;

/// All threads together keep at least this many batches on each device.
pub(super) const BATCHES_PER_DEVICE: usize = 3;
const MAX_JOBS: usize = 4096;
/// The host may have to hold all outputs of a batch at once.
const MAX_OUTPUTS: usize = 1 << 26;

/// Tiles that wait for the engine.
#[derive(Default)]
pub(super) struct Waiting {
    pub entries: Vec<Entry>,
    work: u64,
    outputs: usize,
}

impl Waiting {
    pub fn fills_a_batch(&self, context: &Context) -> bool {
        let (engines, inputs) = (context.engines(), context.plan.program.inputs);
        let engine = &engines.main.engine;
        // Each thread has batches on the way. Together they should not take long to come back.
        let crowd = engines.threads / (BATCHES_PER_DEVICE * engine.devices().max(1));
        !self.entries.is_empty()
            && (self.work >= engine.batch_work() / crowd.max(1) as u64
                || self.outputs >= MAX_OUTPUTS
                || self.entries.len() >= affordable(MAX_JOBS, inputs))
    }

    /// Adds a tile, of which only the inputs in `reads` are varied. If it was pruned, `bounding_cost` is
    /// what that cost.
    pub fn add(
        &mut self,
        context: &Context,
        (mut task, reads): (Task, Vec<bool>),
        bounding_cost: Option<u64>,
        sampler: &mut Sampler,
    ) {
        let (grid, mut rng) = (&context.plan.grid, random::seeded(&task.tile));
        let points = task.points_to_run(grid, &reads);
        let work = points as u64 * task.cost();
        let mut replayed = bounding_cost
            .and_then(|bounding_cost| context.point_to_replay(&task.tile, bounding_cost, work));
        // The second engine may be far slower, so a sample is a small job cut out of the tile.
        let (sample, repeat) = sampler.choose(context, &task, points, &mut rng);
        while sample > 0 && task.points_to_run(grid, &reads) > sample {
            let Some(mut halves) = cut::halves(grid, &task.tile, |k| reads[k]) else { break };
            rng.shuffle(&mut halves);
            let [kept, other] = halves;
            let replayed = replayed.take_if(|point| other.contains(point));
            let leaf =
                Leaf { task: task.part(other), reads: reads.clone(), is_repeated: false, replayed };
            self.push(Entry::new(context, leaf, Repeat::Never));
            task.tile = kept;
        }
        self.push(Entry::new(context, Leaf { task, reads, is_repeated: false, replayed }, repeat));
    }

    fn push(&mut self, entry: Entry) {
        for job in entry.jobs.iter() {
            self.work += job.work();
            self.outputs += job.len() * job.program.outputs();
        }
        self.entries.push(entry);
    }
}
