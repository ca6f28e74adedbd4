//! Running points again through the original program, whose outputs came from a shortened one.

use std::sync::Arc;

use super::checker::Checker;
use super::mismatch::{bits, mismatch, place};
use crate::engine::{Job, Points, Values};
use crate::error::Result;
use crate::number::{Extent, Value};
use crate::question::grid::affordable;
use crate::watch::Watch;

/// Replayed points go to the engine in batches of this many.
const REPLAY_ROWS: usize = 128;

/// Points that wait for the original program.
#[derive(Default)]
pub(crate) struct Replays {
    inputs: Vec<Value>,
    /// What each output was taken to be, or to lie within.
    outputs: Vec<Extent>,
    /// How many of them are surely non-finite, and how many may be.
    non_finite: [u64; 2],
}

impl Replays {
    /// Adds a point of the grid, and whether it was taken to be non-finite, if that is known.
    pub fn add(
        &mut self,
        inputs: impl Iterator<Item = Value>,
        outputs: impl IntoIterator<Item = Extent>,
        non_finite: Option<bool>,
    ) {
        self.inputs.extend(inputs);
        self.outputs.extend(outputs);
        self.non_finite[0] += u64::from(non_finite == Some(true));
        self.non_finite[1] += u64::from(non_finite != Some(false));
    }

    /// Whether a batch of points is waiting, of `width` inputs each.
    pub fn is_full(&self, width: usize) -> bool {
        self.inputs.len() >= affordable(REPLAY_ROWS, width) * width
    }

    /// Replays all that waits, and returns how many points that was. After a stop, they still wait.
    pub fn run(&mut self, checker: &Checker, watch: &Watch) -> Result<u128> {
        let Self { inputs, outputs, non_finite: [least, most] } = &*self;
        if inputs.is_empty() {
            return Ok(0);
        }
        let loading = checker.original.arithmetic.nearest();
        let rows = Values::new(loading.format, inputs.iter().map(|&input| loading.round(input)));
        let job = Job { program: Arc::clone(checker.original), points: Points::Rows(rows) };
        let replayed = checker.engines.host.run(&job, watch)?;
        let original = |index| Extent::of(replayed.outputs.get(index));
        if let Some(index) =
            (0..outputs.len()).find(|&i| outputs[i].join(original(i)) != outputs[i])
        {
            let Extent { min, max, .. } = outputs[index];
            let pruned = outputs[index]
                .single()
                .map_or(format!("from {min} to {max}"), |value| bits(&job, value));
            let (place, original) = (place(&job, index), bits(&job, replayed.outputs.get(index)));
            return Err(mismatch(format!(
                "{place} is {pruned} after pruning, but {original} without"
            )));
        }
        if !(*least..=*most).contains(&replayed.tally.non_finite) {
            return Err(mismatch(
                "the pruned network and the original are non-finite at different points".to_owned(),
            ));
        }
        *self = Self::default();
        Ok(job.len() as u128)
    }
}
