//! What a checkpoint keeps of a search for the worst error, beside its open tiles and its records.

use serde::{Deserialize, Serialize};

use super::{Parked, WorstError};
use crate::number::Value;
use crate::plan::Plan;
use crate::question::grid::Tile;
use crate::search::region::Task;
use crate::sync::lock;

/// Every ceiling that the upper end rests on. Each is a [`Value`], whose text is exact.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ceilings {
    /// One for each open tile, in their order.
    pub open: Vec<Value>,
    pub parked: Vec<(Tile, Value)>,
    height: Value,
    forgets: bool,
    dismissed: Value,
}

impl WorstError {
    /// Its state between two turns, the next of which has the tasks `open`.
    pub fn ceilings(&self, open: &[&Task]) -> Ceilings {
        let state = lock(&self.state);
        let parked =
            state.parked.iter().map(|Parked(task)| (task.tile.clone(), task.ceiling.into()));
        Ceilings {
            open: open.iter().map(|task| task.ceiling.into()).collect(),
            parked: parked.collect(),
            height: state.height.into(),
            forgets: state.forgets,
            dismissed: state.dismissed.into(),
        }
    }

    /// Goes back to a saved state.
    pub fn restore(&self, plan: &Plan, saved: &Ceilings) {
        let park = |(tile, ceiling): &(Tile, Value)| {
            Parked(Task { ceiling: ceiling.to_f64(), ..Task::whole(plan, tile.clone()) })
        };
        let state = &mut *lock(&self.state);
        state.parked = saved.parked.iter().map(park).collect();
        (state.height, state.forgets) = (saved.height.to_f64(), saved.forgets);
        state.working = saved.open.iter().map(|ceiling| ceiling.to_f64()).fold(0.0, f64::max);
        state.dismissed = saved.dismissed.to_f64();
    }
}
