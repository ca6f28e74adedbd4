//! The classes that planes can't rule out on a tile.

use super::Linearized;
use crate::error::Result;
use crate::judge::{Chooser, Leaders, UnsafeCase, leader};
use crate::question::grid::Tile;
use crate::search::context::Context;
use crate::search::random;
use crate::search::region::Task;

impl Linearized {
    /// The unsafe case on the tile of `task`, with the names of its clauses. `None` if an output
    /// can't be bounded.
    pub(super) fn changes_of_class(
        &mut self,
        context: &Context,
        task: &Task,
        leaders: &Leaders,
    ) -> Result<Option<(UnsafeCase, Vec<usize>)>> {
        let usual = class_in_the_middle(context, task)?;
        let rivals = Chooser::BOTH.map(|chooser| self.rivals(leaders, chooser, usual));
        let [Some(ours), Some(theirs)] = rivals else { return Ok(None) };
        Ok(Some(leaders.around(usual, &[ours, theirs])))
    }

    /// The classes other than the `usual` one that `chooser` may have at a violation.
    fn rivals(&mut self, leaders: &Leaders, chooser: Chooser, usual: usize) -> Option<Vec<usize>> {
        let others = (0..leaders.width).filter(|&class| class != usual);
        let lead = |class| Some((class, self.add_form(&leaders.lead(chooser, class, usual), 0.0)?));
        let mut leads: Vec<_> = others.map(lead).collect::<Option<_>>()?;
        let relaxation = &mut self.relaxation;
        leads.retain(|lead| relaxation.range(lead.1).hi >= 0.0);
        relaxation.tighten(leads.iter().map(|lead| lead.1));
        leads.retain(|lead| relaxation.range(lead.1).hi >= 0.0);
        relaxation.tighten_thoroughly(leads.iter().map(|lead| lead.1).collect(), true);
        leads.retain(|lead| relaxation.range(lead.1).hi >= 0.0);
        Some(leads.into_iter().map(|lead| lead.0).collect())
    }
}

/// Any class would be sound. If the tile has only one, this is it.
fn class_in_the_middle(context: &Context, task: &Task) -> Result<usize> {
    let Tile { sides, .. } = &task.tile;
    let middle =
        Vec::from_iter(sides.iter().map(|side| side.lo.to_f64().midpoint(side.hi.to_f64())));
    let point = random::point_near(&context.plan.grid, &task.tile, &middle);
    let outputs = context.run_shortened(task, &[point])?;
    let scores = outputs.row(0).tested;
    Ok(leader(scores.len(), |class| scores[class]))
}
