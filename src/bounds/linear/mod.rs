//! Linear bounds that allow for rounding.
//!
//! Intervals forget how values depend on each other. A [`Relaxation`] keeps that: each value of a
//! tile is a linear function of earlier ones, give or take an *error* from rounding and a *gap* from
//! whatever isn't linear. Substituting backward bounds any of them by a plane over the inputs.
//! Cutting a tile shrinks the gaps, but not the errors.

mod backward;
mod choice;
mod curve;
mod mix;
mod nonlinear;
mod outline;
mod plane;
mod program;
mod quadratic;
mod quantized;
mod routine;
mod slopes;
mod stray;
mod target;
#[cfg(test)]
mod tests;
pub(crate) mod tuning;

use std::ops::Range;

pub(crate) use backward::{LANES, Looseness, cost_of_tightening};
pub(crate) use mix::Mix;
pub(crate) use outline::Site;
pub(crate) use plane::Plane;
pub(crate) use program::{Inherited, Tightening, has_bias_below_fp64};

use self::backward::Lanes;
use self::nonlinear::Twin;
use self::outline::Outline;
use self::quadratic::Product;
use self::slopes::Relu;
use self::tuning::Thoroughness;
use super::error::MAX_MAGNITUDE;
use crate::number::enclosure::{Interval, sub_up};
use crate::number::{Format, larger};
use crate::watch::{Pace, Watch};

pub(crate) type NodeId = u32;

/// Real quantities on a box of inputs, and linear relations that hold between them at every point.
pub(crate) struct Relaxation {
    /// The first nodes are the inputs, which are values of `grid`.
    inputs: usize,
    grid: Format,
    nodes: Vec<Node>,
    /// The terms of all [`Rule::Affine`] nodes.
    terms: Vec<(NodeId, f64)>,
    /// How many nodes have been tightened.
    tightened: u32,
    /// For each of those, as far as there is room, the share of its width that is due to each input.
    shares: Vec<f32>,
    /// For the same nodes, if the inputs are few: see [`Self::kept_planes`].
    kept_planes: Vec<f64>,
    /// The coefficient of each node in the last backward pass.
    coefficients: Vec<Lanes>,
    /// The baseline's steps that aren't linear, by [`Inherited::origin`].
    twins: Vec<Vec<Option<Twin>>>,
    relus: Vec<Relu>,
    products: Vec<Product>,
    /// Present where it is [thorough](Self::thorough), and only then are there outlines.
    thoroughness: Option<Thoroughness>,
    outlines: Vec<Outline>,
    /// About how many problems were tuned for its ranges.
    tuned: u64,
    /// After a stop nothing more is tightened, and adding a program fails.
    pace: Pace,
}

#[derive(Clone, Debug)]
struct Node {
    range: Interval,
    rule: Rule,
    /// How far rounding may move it from its rule.
    error: f64,
    /// How much its rule gives away for being linear, and the nodes whose widths are the cause.
    gap: f64,
    causes: [NodeId; 2],
    /// The sum of the magnitudes of all parts of its rule, which bounds the backward pass's own errors.
    size: f64,
    /// Once it has been tightened, how many nodes were before it.
    tightened: Option<u32>,
}

#[derive(Clone, Debug)]
enum Rule {
    /// Anything within its range.
    Free,
    /// Σ weight·source + constant, give or take the node's error and gap.
    Affine { terms: Range<u32>, constant: f64 },
    /// Between two lines over one source. A ReLU's lower slope is `tuned`, in this place of the list.
    Band { source: NodeId, lower: Line, upper: Line, tuned: Option<u32> },
}

#[derive(Clone, Copy, Debug)]
struct Line {
    slope: f64,
    offset: f64,
}

impl Line {
    /// Its slope in each lane.
    #[inline(always)]
    fn slopes(self, tuned: Option<u32>, relus: &[Relu]) -> Lanes {
        tuned.map_or([self.slope; LANES], |place| relus[place as usize].slopes)
    }
}

/// A number below the normal range of `f64` is off by up to 2^-1075, which is no share of itself,
/// and a later coefficient can magnify that without limit. So every node counts as this much larger:
/// 2^-53 of it is far above what the constant and all the products of a rule can lose that way.
const LEAST_SIZE: f64 = 1e-250;

/// Stands for no node among [`Node::causes`].
const NO_CAUSE: NodeId = NodeId::MAX;

impl Relaxation {
    /// With room for programs of this many `values`. `None` if an input is too large.
    pub fn new(
        inputs: impl Iterator<Item = Interval>,
        grid: Format,
        values: usize,
        watch: &Watch,
    ) -> Option<Self> {
        let (shares, kept_planes, coefficients, twins, relus, products) = Default::default();
        let (nodes, terms) = (Vec::with_capacity(2 * values), Vec::new());
        let mut relaxation = Self {
            inputs: 0,
            grid,
            nodes,
            terms,
            tightened: 0,
            shares,
            kept_planes,
            coefficients,
            twins,
            relus,
            products,
            thoroughness: None,
            tuned: 0,
            outlines: Vec::new(),
            pace: Pace::new(watch),
        };
        for range in inputs {
            relaxation.inputs += 1;
            let input = relaxation.free(range);
            relaxation.is_usable(input).then_some(())?;
        }
        Some(relaxation)
    }

    /// Has it [tune](tuning) the range of each operand that may bend. That takes tens of times as long
    /// or more, and its operands can then be split.
    pub fn thorough(self, thoroughness: Thoroughness) -> Self {
        Self { thoroughness: Some(thoroughness), ..self }
    }

    pub fn tuned(&self) -> u64 {
        self.tuned
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    fn is_thorough(&self) -> bool {
        self.thoroughness.is_some()
    }

    #[inline]
    pub fn range(&self, node: NodeId) -> Interval {
        self.nodes[node as usize].range
    }

    /// Whether other nodes may depend on this one.
    #[inline]
    pub fn is_usable(&self, node: NodeId) -> bool {
        is_moderate(self.range(node))
    }

    /// A quantity of which only the range is known.
    pub fn free(&mut self, range: Interval) -> NodeId {
        let is_input = self.nodes.len() < self.inputs;
        let gap = if is_input { 0.0 } else { (range.hi - range.lo) / 2.0 };
        let (rule, size) = (Rule::Free, magnitude(range));
        self.push(Node {
            range,
            rule,
            error: 0.0,
            gap,
            causes: [NO_CAUSE; 2],
            size,
            tightened: None,
        })
    }

    /// Σ weight·source + constant, for some weights and a constant within these intervals. They may
    /// differ from point to point.
    pub fn affine(&mut self, terms: &[(NodeId, Interval)], constant: Interval) -> NodeId {
        let range =
            terms.iter().fold(constant, |sum, &(source, weight)| sum + weight * self.range(source));
        let is_usable =
            |&(source, weight): &(NodeId, Interval)| self.is_usable(source) && is_moderate(weight);
        if !(terms.iter().all(is_usable) && is_moderate(constant)) {
            return self.free(range);
        }
        let (first, (constant, mut gap)) = (self.terms.len(), middle_and_radius(constant));
        let mut size = constant.abs();
        for &(source, weight) in terms {
            let ((weight, radius), magnitude) =
                (middle_and_radius(weight), magnitude(self.range(source)));
            self.terms.push((source, weight));
            (gap, size) = (gap + radius * magnitude, size + weight.abs() * magnitude);
        }
        let rule = Rule::Affine { terms: first as u32..self.terms.len() as u32, constant };
        self.push(Node {
            range,
            rule,
            error: 0.0,
            gap,
            causes: [NO_CAUSE; 2],
            size: size + gap,
            tightened: None,
        })
    }

    /// `a` + `sign`·`b`.
    fn combine(&mut self, a: NodeId, sign: f64, b: NodeId) -> NodeId {
        self.affine(&[(a, Interval::ONE), (b, Interval::point(sign))], Interval::point(0.0))
    }

    /// Σ weight·source + constant, give or take a rounding `error`, and known to lie in `range`.
    /// The sources are usable. A weight or the constant may be the nearest `f64` to the true one,
    /// where `error` covers the weights that underflow.
    #[inline]
    fn rounded(
        &mut self,
        terms: impl Iterator<Item = (NodeId, f64)>,
        constant: f64,
        error: f64,
        range: Interval,
    ) -> NodeId {
        let (first, mut size) = (self.terms.len(), constant.abs() + error);
        let mut largest_weight = 0.0;
        self.terms.extend(terms.inspect(|&(source, weight)| {
            size += weight.abs() * magnitude(self.nodes[source as usize].range);
            largest_weight = larger(largest_weight, weight.abs());
        }));
        if !(size < MAX_MAGNITUDE && largest_weight < MAX_MAGNITUDE) {
            self.terms.truncate(first);
            return self.free(range);
        }
        let rule = Rule::Affine { terms: first as u32..self.terms.len() as u32, constant };
        self.push(Node {
            range,
            rule,
            error,
            gap: 0.0,
            causes: [NO_CAUSE; 2],
            size,
            tightened: None,
        })
    }

    /// A quantity within `range` that lies between two lines over a usable `source`.
    fn band(
        &mut self,
        source: NodeId,
        [lower, upper]: [Line; 2],
        range: Interval,
        tuned: Option<u32>,
    ) -> NodeId {
        let over = self.range(source);
        let height = |x: f64| (upper.slope - lower.slope) * x + upper.offset - lower.offset;
        let gap = (height(over.lo) + height(over.hi)) / 4.0;
        // No slope is above 1.
        let size = magnitude(over) + lower.offset.abs() + upper.offset.abs();
        let rule = Rule::Band { source, lower, upper, tuned };
        self.push(Node {
            range,
            rule,
            error: 0.0,
            gap,
            causes: [tuned.map_or(NO_CAUSE, |_| source), NO_CAUSE],
            size,
            tightened: None,
        })
    }

    /// Notes that `node` also lies within `range`.
    fn narrow(&mut self, node: NodeId, range: Interval) {
        let is_input = (node as usize) < self.inputs;
        let Node { range: own, rule, gap, size, .. } = &mut self.nodes[node as usize];
        // An end that is NaN says nothing, and `max` and `min` pass it over.
        *own = Interval { lo: own.lo.max(range.lo), hi: own.hi.min(range.hi) };
        if matches!(rule, Rule::Free) && !is_input {
            (*gap, *size) = ((own.hi - own.lo) / 2.0, magnitude(*own));
        }
    }

    /// Notes which nodes' widths the gap of `node` is due to, and returns it.
    fn caused_by(&mut self, node: NodeId, causes: [NodeId; 2]) -> NodeId {
        self.nodes[node as usize].causes = causes;
        node
    }

    fn gap(&self, node: NodeId) -> f64 {
        self.nodes[node as usize].gap
    }

    #[inline]
    fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(Node { size: node.size + LEAST_SIZE, ..node });
        (self.nodes.len() - 1) as NodeId
    }
}

#[inline(always)]
fn magnitude(range: Interval) -> f64 {
    larger(-range.lo, range.hi)
}

/// False for an interval that is unknown.
#[inline(always)]
fn is_moderate(range: Interval) -> bool {
    -MAX_MAGNITUDE < range.lo && range.hi < MAX_MAGNITUDE
}

/// The radius is rounded up.
fn middle_and_radius(range: Interval) -> (f64, f64) {
    if range.lo == range.hi {
        return (range.lo, 0.0);
    }
    let middle = range.lo.midpoint(range.hi);
    (middle, larger(sub_up(range.hi, middle), sub_up(middle, range.lo)))
}
