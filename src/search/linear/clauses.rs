//! Ruling out with planes each clause that a violation could meet.

use super::{Linearized, MAX_ALLOWANCE};
use crate::bounds::linear::{LANES, Looseness, Mix, NodeId, Plane};
use crate::error::Result;
use crate::judge::UnsafeCase;
use crate::number::enclosure::{Interval, sub_down, sub_up};
use crate::search::context::Context;
use crate::search::region::{ByPlanes, OpenPart, Region};

/// Each plane of a clause cuts the box that the others have left, this many times over.
const CLIPPING_PASSES: usize = 2;
/// A relaxation and a mix are tuned up to this many times, by a step that shrinks.
const TUNING_ROUNDS: i32 = 12;
const FIRST_STEP: f64 = 0.5;
const STEP_DECAY: f64 = 0.8;
/// Tuning is no use on a plane whose top is this many times what it gives away, and each round
/// leaves less to hope for.
const HOPELESS: f64 = 4.0;
const HOPE_DECAY: f64 = 0.65;

/// A clause that some point may meet.
pub(super) struct OpenClause {
    /// Tells it from the other clauses of its tile, whatever bounds have shown.
    pub name: usize,
    pub nodes: Vec<NodeId>,
    pub planes: Vec<Plane>,
    pub open: Vec<Interval>,
}

impl Linearized {
    /// Looks for where `region` may violate the claim, with errors of up to `allowance` passing.
    pub fn look(&mut self, context: &Context, region: &Region, allowance: f64) -> Result<ByPlanes> {
        let Some(clauses) = self.open_clauses(context, region, allowance)? else {
            return Ok(ByPlanes::Unknown);
        };
        let mut parts = Vec::with_capacity(clauses.len());
        for clause in clauses {
            context.watch.check()?;
            parts.extend(self.tune(clause));
        }
        Ok(parts.into_iter().reduce(OpenPart::join).map_or(ByPlanes::Clear, ByPlanes::Open))
    }

    /// The clauses that no single form rules out. `None` if one can't be bounded.
    pub(super) fn open_clauses(
        &mut self,
        context: &Context,
        region: &Region,
        allowance: f64,
    ) -> Result<Option<Vec<OpenClause>>> {
        let (plan, tile) = (context.plan, &region.task.tile);
        if !plan.is_finite(region.outputs()) {
            return Ok(None);
        }
        let whole = Vec::from_iter(tile.sides.iter().map(|own| Interval::between(own.lo, own.hi)));
        let (mut clauses, mut first) = (Vec::new(), 0);
        for case in plan.unsafe_cases(tile) {
            let open = match &case.leaders {
                Some(leaders) => (self.changes_of_class(context, &region.task, leaders)?)
                    .and_then(|(case, names)| self.open_in(&case, names, 0.0, &whole)),
                None => self.open_in(case, first.., allowance.min(MAX_ALLOWANCE), &whole),
            };
            let Some(open) = open else { return Ok(None) };
            clauses.extend(open);
            first += case.clauses.len();
        }
        Ok(Some(clauses))
    }

    /// The same for one case, whose clauses have these `names`.
    fn open_in(
        &mut self,
        unsafe_case: &UnsafeCase,
        names: impl IntoIterator<Item = usize>,
        allowance: f64,
        whole: &[Interval],
    ) -> Option<Vec<OpenClause>> {
        let nodes = unsafe_case.forms.iter().map(|form| self.add_form(form, allowance));
        let nodes: Vec<_> = nodes.collect::<Option<_>>()?;
        let may_hold = |&place: &usize| self.relaxation.range(nodes[place]).hi >= 0.0;
        let named = names.into_iter().zip(&unsafe_case.clauses);
        let clauses = Vec::from_iter(named.filter(|(_, clause)| clause.iter().all(may_hold)));

        let mut needed: Vec<_> =
            clauses.iter().flat_map(|clause| clause.1).map(|&place| nodes[place]).collect();
        needed.sort_unstable();
        needed.dedup();
        let planes = self.relaxation.planes(&needed);
        let plane_of = |node: &NodeId| &planes[needed.partition_point(|other| other < node)];
        let mut open = Vec::new();
        for (name, clause) in clauses {
            let nodes: Vec<_> = clause.iter().map(|&place| nodes[place]).collect();
            nodes.first()?;
            if nodes.iter().all(|node| plane_of(node).highest >= 0.0) {
                let planes = nodes.iter().map(plane_of).cloned().collect();
                let mut clause = OpenClause { name, nodes, planes, open: whole.to_vec() };
                open.extend(clause.clip().then_some(clause));
            }
        }
        Some(open)
    }

    /// Tries to rule a clause out with better planes, and says what is left of it.
    ///
    /// Where all of its forms are at least zero, so is any mix of them, and bounding a good mix as
    /// one objective lets their gaps and errors cancel. The relaxation is then tuned to that mix.
    fn tune(&mut self, mut clause: OpenClause) -> Option<OpenPart> {
        clause.keep_lowest(LANES - 1);
        let (relaxation, is_mixed) = (&mut self.relaxation, clause.nodes.len() > 1);
        let mut best: Option<(f64, Plane, Looseness)> = None;
        let mut mix = Mix::of_planes(&clause.planes, &clause.open);
        relaxation.reset_slopes();
        for round in 0..TUNING_ROUNDS {
            // The last objective is the mix, or the only form.
            let mixed = is_mixed.then(|| mix.add_to(relaxation, &clause.nodes));
            let objectives = Vec::from_iter(clause.nodes.iter().copied().chain(mixed));
            clause.planes = relaxation.planes(&objectives);
            relaxation.lower_over_products(&mut clause.planes, &clause.open);
            clause.clip().then_some(())?;

            let lane = objectives.len() - 1;
            let plane = &clause.planes[lane];
            let top = plane.top(&clause.open).min(plane.highest);
            if best.as_ref().is_none_or(|best| top < best.0) {
                best = Some((top, plane.clone(), relaxation.looseness(lane)));
            }
            let can_improve =
                is_mixed || relaxation.has_slopes_to_tune() || relaxation.has_products();
            let is_hopeless = best.as_ref().is_some_and(|(top, _, looseness)| {
                let room = looseness.gap + if is_mixed { looseness.floor } else { 0.0 };
                *top > HOPELESS * HOPE_DECAY.powi(round) * room
            });
            if !can_improve || is_hopeless {
                break;
            }
            let (peaks, step) =
                (relaxation.peaks(&clause.open), FIRST_STEP * STEP_DECAY.powi(round));
            relaxation.tune_slopes(&peaks, step);
            mix.descend(clause.nodes.iter().map(|&node| peaks.value(node, lane)), step);
        }
        let (top, plane, Looseness { floor, gap, blame }) = best?;
        let OpenClause { planes, open, .. } = clause;
        let highest = top.min(plane.top(&open));
        let is_under_floor = planes.iter().all(|plane| plane.bottom(&open) >= 2.0 * gap);
        let tilt = plane
            .slopes
            .iter()
            .zip(&open)
            .map(|(slope, side)| slope.abs() * (side.hi - side.lo))
            .collect();
        let peak = plane.corner(&open, true).collect();
        (highest >= 0.0).then_some(OpenPart {
            open,
            highest,
            peak,
            floor,
            gap,
            blame,
            tilt,
            is_under_floor,
        })
    }
}

impl OpenClause {
    /// Cuts off what lies under zero on some plane. Returns whether anything is left.
    fn clip(&mut self) -> bool {
        let passes = if self.planes.len() > 1 { CLIPPING_PASSES } else { 1 };
        for plane in self.planes.iter().cycle().take(passes * self.planes.len()) {
            let top = plane.top(&self.open);
            if top < 0.0 || plane.highest < 0.0 {
                return false;
            }
            // With the other inputs at their best, this one can move top/|slope| from its own.
            for (side, &slope) in self.open.iter_mut().zip(&plane.slopes) {
                let reach = (top / slope.abs()).next_up();
                if reach < side.hi - side.lo && slope > 0.0 {
                    side.lo = side.lo.max(sub_down(side.hi, reach));
                } else if reach < side.hi - side.lo {
                    side.hi = side.hi.min(sub_up(side.lo, -reach));
                }
            }
        }
        true
    }

    /// Leaves out all but the `count` forms with the lowest planes, which can only add to the unsafe case.
    fn keep_lowest(&mut self, count: usize) {
        if self.nodes.len() > count {
            let mut forms: Vec<_> = self.nodes.drain(..).zip(self.planes.drain(..)).collect();
            forms.sort_by(|a, b| a.1.highest.total_cmp(&b.1.highest));
            (self.nodes, self.planes) = forms.into_iter().take(count).unzip();
        }
    }
}
