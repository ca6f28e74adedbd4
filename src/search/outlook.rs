//! What planes say of a claim on a tile: where it may still fail, and which cut would help most.

use super::Plan;
use super::linearized::Linearized;
use super::mix::Mix;
use super::region::Region;
use crate::bounds::linear::{LANES, Looseness, NodeId, Plane};
use crate::judge::UnsafeCase;
use crate::number::enclosure::{Interval, sub_down, sub_up};
use crate::question::grid::{Grid, Tile};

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
/// A smaller allowance is as sound, and keeps the forms within what a relaxation holds.
pub(super) const MAX_ALLOWANCE: f64 = 1e100;

/// The part of a tile in which planes can't rule out a violation.
pub(crate) struct OpenPart {
    /// Encloses that part.
    open: Vec<Interval>,
    /// An upper bound on the margin of any point.
    pub highest: f64,
    /// Where the margin may be highest.
    pub peak: Vec<f64>,
    /// What the bounds give away for rounding, and for gaps.
    pub floor: f64,
    pub gap: f64,
    /// For each input, how much of the gap is due to it, and how much it moves the planes.
    pub blame: Vec<f64>,
    pub tilt: Vec<f64>,
    /// Whether, without any gap, the planes would still rule out nothing in the open part.
    pub is_under_floor: bool,
}

/// What planes have shown of a tile.
pub(crate) enum ByPlanes {
    /// Nothing: they weren't used, or an output may not be finite.
    Unknown,
    /// No point violates the claim.
    Clear,
    Open(OpenPart),
}

/// A clause that some point may meet.
struct OpenClause {
    nodes: Vec<NodeId>,
    planes: Vec<Plane>,
    open: Vec<Interval>,
}

impl Linearized {
    /// Looks for the dangers of `region`, with errors of up to `allowance` passing.
    pub(super) fn look(&mut self, plan: &Plan, region: &Region, allowance: f64) -> ByPlanes {
        if !plan.is_finite(region.outputs()) {
            return ByPlanes::Unknown;
        }
        let whole: Vec<_> =
            region.task.tile.sides.iter().map(|side| Interval::between(side.lo, side.hi)).collect();
        let mut clauses = Vec::new();
        for unsafe_case in plan.unsafe_cases(&region.task.tile) {
            match self.open_clauses(unsafe_case, allowance.min(MAX_ALLOWANCE), &whole) {
                Some(open) => clauses.extend(open),
                None => return ByPlanes::Unknown,
            }
        }
        let part =
            clauses.into_iter().filter_map(|clause| self.tune(clause)).reduce(OpenPart::join);
        part.map_or(ByPlanes::Clear, ByPlanes::Open)
    }

    /// The clauses that no single form rules out. `None` if one can't be bounded.
    fn open_clauses(
        &mut self,
        unsafe_case: &UnsafeCase,
        allowance: f64,
        whole: &[Interval],
    ) -> Option<Vec<OpenClause>> {
        let nodes = unsafe_case.forms.iter().map(|form| self.add_form(form, allowance));
        let nodes: Vec<_> = nodes.collect::<Option<_>>()?;
        let may_hold = |&place: &usize| self.relaxation.range(nodes[place]).hi >= 0.0;
        let clauses: Vec<_> =
            unsafe_case.clauses.iter().filter(|clause| clause.iter().all(may_hold)).collect();

        let mut needed: Vec<_> =
            clauses.iter().copied().flatten().map(|&place| nodes[place]).collect();
        needed.sort_unstable();
        needed.dedup();
        let planes = self.relaxation.planes(&needed);
        let plane_of = |node: &NodeId| &planes[needed.partition_point(|other| other < node)];
        let mut open = Vec::new();
        for clause in clauses {
            let nodes: Vec<_> = clause.iter().map(|&place| nodes[place]).collect();
            nodes.first()?;
            if nodes.iter().all(|node| plane_of(node).highest >= 0.0) {
                let planes = nodes.iter().map(plane_of).cloned().collect();
                let mut clause = OpenClause { nodes, planes, open: whole.to_vec() };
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
            let top = top_of(plane, &clause.open).min(plane.highest);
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
        let highest = top.min(top_of(&plane, &open));
        let bottom = |plane: &Plane| {
            plane.constant + dot(&plane.slopes, corner(&plane.slopes, &open, false))
        };
        let is_under_floor = planes.iter().all(|plane| bottom(plane) >= 2.0 * gap);
        let tilt = plane
            .slopes
            .iter()
            .zip(&open)
            .map(|(slope, side)| slope.abs() * (side.hi - side.lo))
            .collect();
        let peak = corner(&plane.slopes, &open, true).collect();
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
            let top = top_of(plane, &self.open);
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

impl OpenPart {
    /// The points of `tile` that are still open, or a few more.
    pub fn points_of(&self, grid: &Grid, tile: &Tile) -> Tile {
        let mut open = tile.clone();
        for ((side, axis), range) in open.sides.iter_mut().zip(&grid.axes).zip(&self.open) {
            *side = axis.cut(*side, range.lo.into(), true).map_or(*side, |[_, upper]| upper);
            *side = axis.cut(*side, range.hi.into(), false).map_or(*side, |[lower, _]| lower);
        }
        open
    }

    /// The middle of the open part.
    pub fn middle(&self) -> Vec<f64> {
        self.open.iter().map(|side| side.lo.midpoint(side.hi)).collect()
    }

    fn join(self, other: Self) -> Self {
        let (mut first, second) =
            if self.highest >= other.highest { (self, other) } else { (other, self) };
        first.open.iter_mut().zip(second.open).for_each(|(side, other)| *side = side.hull(other));
        for (sums, more) in [(&mut first.blame, second.blame), (&mut first.tilt, second.tilt)] {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
        Self {
            floor: first.floor + second.floor,
            gap: first.gap + second.gap,
            is_under_floor: first.is_under_floor || second.is_under_floor,
            ..first
        }
    }
}

/// The plane's highest value over a box, rounded up.
pub(super) fn top_of(plane: &Plane, sides: &[Interval]) -> f64 {
    // Each term and each partial sum is off by at most 2^-53 of the sum of all magnitudes.
    let (mut top, mut size) = (plane.constant, plane.constant.abs());
    for (slope, at) in plane.slopes.iter().zip(corner(&plane.slopes, sides, true)) {
        (top, size) = (top + slope * at, size + (slope * at).abs());
    }
    let top = top + size * (sides.len() + 2) as f64 * f64::EPSILON + f64::MIN_POSITIVE;
    if top.is_nan() { f64::INFINITY } else { top }
}

/// The corner of a box at which a plane with these slopes is highest, or lowest.
fn corner(slopes: &[f64], sides: &[Interval], highest: bool) -> impl Iterator<Item = f64> {
    slopes
        .iter()
        .zip(sides)
        .map(move |(&slope, side)| if (slope > 0.0) == highest { side.hi } else { side.lo })
}

fn dot(slopes: &[f64], point: impl Iterator<Item = f64>) -> f64 {
    slopes.iter().zip(point).map(|(slope, at)| slope * at).sum()
}
