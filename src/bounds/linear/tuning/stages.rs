//! What some objectives depend on in a relaxation, laid out for matrix products.

use std::ops::Range;

use super::hull::Hull;
use crate::bounds::linear::outline::{Outline, Site};
use crate::bounds::linear::{NodeId, Relaxation, Rule};
use crate::bounds::matrix::Matrix;
use crate::number::enclosure::Interval;

/// Inner knots count as further out by this share of the outline's height. A line along a whole
/// edge of the hull then touches an inner knot, which says rightly where to turn it.
const INNER_BONUS: f64 = 1e-5;

/// Each node that matters has a *slot*. The first slots are *leaves*, which have only a range.
pub(crate) struct Stages {
    /// For each node of the relaxation, its slot and its place among the bends.
    slots: Vec<u32>,
    places: Vec<Option<u32>>,
    pub(super) count: usize,
    pub(super) leaves: Vec<Spread>,
    pub(super) stages: Vec<Stage>,
    pub(super) bends: Vec<Bend>,
    /// The work of a pass for one objective.
    pub(super) cost: usize,
}

/// A middle and a radius.
pub(super) type Spread = [f32; 2];

pub(super) enum Stage {
    /// The slots from `first` on are sums of earlier ones, each with a constant.
    Sums {
        first: usize,
        matrix: Matrix,
        constants: Vec<Spread>,
    },
    Bends(Range<usize>),
}

/// A node that has an outline.
pub(super) struct Bend {
    pub outline: Outline,
    pub slot: usize,
    pub operand: usize,
    /// For each knot: x, low and high.
    pub knots: Vec<[f32; 3]>,
    pub hulls: [Hull; 2],
}

impl Stages {
    /// `relaxation` is thorough, and so each of its bands has an outline.
    pub fn new(relaxation: &Relaxation, objectives: &[NodeId]) -> Self {
        let Relaxation { nodes, terms, inputs, .. } = relaxation;
        let mut outlines = vec![None; nodes.len()];
        relaxation.outlines.iter().for_each(|own| outlines[own.node as usize] = Some(own));
        let terms_of = |id: usize| match &nodes[id].rule {
            Rule::Affine { terms: own, .. } => &terms[own.start as usize..own.end as usize],
            Rule::Free | Rule::Band { .. } => &[],
        };
        let mut matters = Vec::from_iter((0..nodes.len()).map(|id| id < *inputs));
        objectives.iter().for_each(|&node| matters[node as usize] = true);
        for id in (0..nodes.len()).rev() {
            match outlines[id] {
                _ if !matters[id] => {}
                Some(outline) => matters[outline.operand as usize] = true,
                None => terms_of(id).iter().for_each(|term| matters[term.0 as usize] = true),
            }
        }
        let is_leaf = |&id: &usize| outlines[id].is_none() && terms_of(id).is_empty();
        let (leaves, inner): (Vec<_>, Vec<_>) =
            (0..nodes.len()).filter(|&id| matters[id]).partition(is_leaf);
        let mut slots = vec![u32::MAX; nodes.len()];
        leaves.iter().chain(&inner).zip(0..).for_each(|(&id, slot)| slots[id] = slot);

        let (mut stages, mut bends, mut rest) = (Vec::new(), Vec::new(), &inner[..]);
        let mut places = vec![None; nodes.len()];
        while let Some(&head) = rest.first() {
            let (is_bent, first) = (outlines[head].is_some(), slots[head]);
            let is_early = |term: &(NodeId, f64)| slots[term.0 as usize] < first;
            let joins = |&&id: &&usize| {
                outlines[id].is_some() == is_bent && (is_bent || terms_of(id).iter().all(is_early))
            };
            let run;
            (run, rest) = rest.split_at(rest.iter().take_while(joins).count());
            if is_bent {
                stages.push(Stage::Bends(bends.len()..bends.len() + run.len()));
                for outline in run.iter().filter_map(|&id| outlines[id]) {
                    places[outline.node as usize] = Some(bends.len() as u32);
                    bends.push(Bend::new(outline, &slots));
                }
                continue;
            }
            let slotted =
                |&(source, weight): &(NodeId, f64)| (slots[source as usize], weight as f32);
            let sums = run.iter().map(|&id| terms_of(id).iter().map(slotted).collect());
            let constants = run.iter().map(|&id| match nodes[id].rule {
                Rule::Affine { constant, .. } => [constant, nodes[id].error + nodes[id].gap],
                Rule::Free | Rule::Band { .. } => unreachable!("only affine nodes have terms"),
            });
            stages.push(Stage::Sums {
                first: first as usize,
                matrix: Matrix::new(sums.collect()),
                constants: constants.map(|own| own.map(|number| number as f32)).collect(),
            });
        }
        let spread = |&id: &usize| {
            let Interval { lo, hi } = nodes[id].range;
            [lo.midpoint(hi) as f32, ((hi - lo) / 2.0) as f32]
        };
        Self {
            slots,
            places,
            count: leaves.len() + inner.len(),
            cost: leaves.len() + inner.iter().map(|&id| terms_of(id).len() + 1).sum::<usize>(),
            leaves: leaves.iter().map(spread).collect(),
            stages,
            bends,
        }
    }

    /// For each bend, its name if it may be split.
    pub fn sites(&self) -> impl Iterator<Item = Option<Site>> {
        self.bends.iter().map(|bend| bend.outline.site)
    }

    pub(super) fn slot(&self, node: NodeId) -> usize {
        self.slots[node as usize] as usize
    }

    /// The place of `node` among the bends, if it is one.
    pub(super) fn place(&self, node: usize) -> Option<usize> {
        self.places[node].map(|place| place as usize)
    }
}

impl Bend {
    fn new(outline: &Outline, slots: &[u32]) -> Self {
        let (knots, span) = (&outline.knots, outline.span());
        let top = knots.iter().map(|knot| knot.high).fold(f64::MIN, f64::max);
        let bottom = knots.iter().map(|knot| knot.low).fold(f64::MAX, f64::min);
        let rounded = knots.iter().map(|knot| {
            let is_inner = span.lo < knot.x && knot.x < span.hi;
            let bonus = if is_inner { INNER_BONUS * (top - bottom) } else { 0.0 };
            [knot.x, knot.low - bonus, knot.high + bonus].map(|number| number as f32)
        });
        Self {
            slot: slots[outline.node as usize] as usize,
            operand: slots[outline.operand as usize] as usize,
            knots: rounded.collect(),
            hulls: Hull::both(knots),
            outline: outline.clone(),
        }
    }

    /// The position to start from. Often only one side has a choice.
    pub fn usual_position(&self) -> f32 {
        let [below, above] = self.hulls.map(|hull| hull.usual);
        let sides = [below.midpoint(above), below, above];
        sides.into_iter().find(|position| !position.is_nan()).unwrap_or(0.5)
    }
}
