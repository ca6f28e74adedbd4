//! Relaxing exact operations that aren't linear: ReLU, products, quotients and curves.
//!
//! Against a baseline, two relaxations of nearly the same step would each give away their gap,
//! however close the two networks are. So a step that has a *twin* in the baseline can instead be
//! written as the twin's result plus a change, whose gap goes with the difference of their operands.

use super::curve::Curve;
use super::quadratic::Product;
use super::slopes::{Relu, usual_slopes};
use super::{Line, NodeId, Relaxation, Rule, Site};
use crate::number::Unary;
use crate::number::enclosure::{Interval, sub_up};

const ZERO: Interval = Interval::point(0.0);

/// An exact operation that isn't linear.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Bend {
    Relu(NodeId),
    Product(NodeId, NodeId),
    Quotient(NodeId, NodeId),
    Function(Unary, NodeId),
}

/// A bend, and its place in the programs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub bend: Bend,
    pub pairing: Pairing,
    pub site: Option<Site>,
}

/// A step of the baseline.
#[derive(Clone, Copy, Debug)]
pub(super) struct Twin {
    bend: Bend,
    result: NodeId,
}

/// The place of a result in a whole program, conversions aside. So the same step has the same origin
/// in any arithmetic, even after a node that a runtime takes in other steps.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub node: u32,
    pub result: u32,
}

/// What a step has to do with the other network.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pairing {
    None,
    /// It is the baseline's step with this origin.
    Lead(Origin),
    /// It is the tested network's step with this origin.
    Follow(Origin),
}

impl Bend {
    pub fn operands(self) -> [NodeId; 2] {
        match self {
            Self::Relu(x) | Self::Function(_, x) => [x, x],
            Self::Product(a, b) | Self::Quotient(a, b) => [a, b],
        }
    }

    /// Whether it is the same operation, on any operands.
    fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Function(ours, _), Self::Function(theirs, _)) => ours == theirs,
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }
}

impl Relaxation {
    /// The result of each step. Their operands are usable, and are tightened first where that helps.
    pub(super) fn bend_all(&mut self, steps: &[Step]) -> Vec<NodeId> {
        let bending = |relaxation: &Self| {
            let bends = steps.iter().map(|step| step.bend);
            Vec::from_iter(
                bends.filter(|&own| !relaxation.is_straight(own)).flat_map(Bend::operands),
            )
        };
        self.tighten(bending(self));
        if self.is_thorough() {
            let are_relus = steps.iter().all(|step| matches!(step.bend, Bend::Relu(_)));
            self.tighten_thoroughly(bending(self), are_relus);
        }
        let mut results: Vec<_> =
            steps.iter().map(|step| self.bend(step.bend, step.site)).collect();

        let mut paired = Vec::new();
        for (index, &Step { bend, pairing, .. }) in steps.iter().enumerate() {
            match pairing {
                Pairing::None => {}
                Pairing::Lead(Origin { node, result }) => {
                    let (node, result) = (node as usize, result as usize);
                    self.twins.resize(self.twins.len().max(node + 1), Vec::new());
                    let twins = &mut self.twins[node];
                    twins.resize(twins.len().max(result + 1), None);
                    twins[result] = Some(Twin { bend, result: results[index] });
                }
                Pairing::Follow(Origin { node, result }) => {
                    let twins = self.twins.get(node as usize);
                    let twin = twins.and_then(|all| *all.get(result as usize)?);
                    let twin =
                        twin.filter(|twin| bend.is_like(twin.bend) && !self.is_straight(bend));
                    paired
                        .extend(twin.map(|twin| (index, twin, self.differences(bend, twin.bend))));
                }
            }
        }
        self.tighten(paired.iter().flat_map(|(_, _, differences)| *differences));
        for (index, twin, differences) in paired {
            let (bend, alone) = (steps[index].bend, results[index]);
            let change = self.change(bend, twin, differences);
            let is_closer = self.gap(change) < self.gap(alone);
            if self.is_usable(change) && (is_closer || self.is_thorough()) {
                self.caused_by(change, bend.operands());
                let by_twin = self.combine(twin.result, 1.0, change);
                self.narrow(by_twin, self.range(alone));
                let [first, second] = if is_closer { [by_twin, alone] } else { [alone, by_twin] };
                results[index] = self.either(first, second);
            }
        }
        results
    }

    /// Whether the ranges of its operands show it to be linear.
    fn is_straight(&self, bend: Bend) -> bool {
        let is_constant = |node| self.range(node).lo == self.range(node).hi;
        match bend {
            Bend::Relu(x) => self.range(x).lo >= 0.0 || self.range(x).hi <= 0.0,
            Bend::Product(a, b) => is_constant(a) || is_constant(b),
            Bend::Quotient(_, x) | Bend::Function(_, x) => is_constant(x),
        }
    }

    fn bend(&mut self, bend: Bend, site: Option<Site>) -> NodeId {
        let [a, b] = bend.operands();
        let result = match bend {
            Bend::Relu(x) => return self.relu(x, site),
            Bend::Function(function, x) => return self.curve(&Curve::of(function), x, site),
            Bend::Product(..) => self.product(a, b),
            Bend::Quotient(..) => self.quotient(a, b),
        };
        self.caused_by(result, [a, b])
    }

    /// Between the chord and a line through zero.
    fn relu(&mut self, x: NodeId, site: Option<Site>) -> NodeId {
        let Interval { lo, hi } = self.range(x);
        if lo >= 0.0 {
            return x;
        }
        if hi <= 0.0 {
            return self.free(ZERO);
        }
        let slopes = usual_slopes(Interval { lo, hi });
        let lines = [Line { slope: slopes[0], offset: 0.0 }, above_relu(lo, hi)];
        let node = self.band(x, lines, Interval { lo: 0.0, hi }, Some(self.relus.len() as u32));
        self.relus.push(Relu { node, operand: x, slopes });
        self.outline_kink([node, x], [|x| x.max(0.0); 2], site);
        node
    }

    /// With any p and q, ab = qa + pb - pq + (a - p)(b - q). They are the middles of the ranges.
    fn product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [x, y] = [a, b].map(|node| self.range(node));
        let [p, q] = [x, y].map(|range| Interval::point(range.lo.midpoint(range.hi)));
        let (range, rest) =
            if a == b { (x.powi(2), (x - p).powi(2)) } else { (x * y, (x - p) * (y - q)) };
        let node = self.affine(&[(a, q), (b, p)], rest - p * q);
        self.narrow(node, range);
        let is_related = matches!(self.nodes[node as usize].rule, Rule::Affine { .. });
        if is_related && x.lo < x.hi && y.lo < y.hi {
            self.products.push(Product { node, factors: [a, b] });
        }
        node
    }

    /// With any q, a/b = q + (a - qb)/b. Where q is near the quotient, a - qb is small.
    fn quotient(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [x, y] = [a, b].map(|node| self.range(node));
        let guess = Interval::point(x.lo.midpoint(x.hi) / y.lo.midpoint(y.hi));
        let remainder = self.affine(&[(a, Interval::ONE), (b, -guess)], ZERO);
        let quotient = self.affine(&[(remainder, Interval::ONE / y)], guess);
        self.narrow(quotient, x / y);
        quotient
    }

    /// Each operand less that of the twin.
    fn differences(&mut self, ours: Bend, theirs: Bend) -> [NodeId; 2] {
        let ([a, b], [twin_a, twin_b]) = (ours.operands(), theirs.operands());
        let first = self.combine(a, -1.0, twin_a);
        [first, if (a, twin_a) == (b, twin_b) { first } else { self.combine(b, -1.0, twin_b) }]
    }

    /// The result of `bend` less that of its twin, whose operands are less by `da` and `db`.
    fn change(&mut self, bend: Bend, twin: Twin, [da, db]: [NodeId; 2]) -> NodeId {
        let ([a, b], [twin_a, twin_b]) = (bend.operands(), twin.bend.operands());
        match bend {
            _ if !(self.is_usable(da) && self.is_usable(db) && self.is_usable(twin.result)) => {
                self.free(Interval::UNKNOWN)
            }
            // The change lies between 0 and the difference d: above -relu(-d), and below relu(d).
            Bend::Relu(_) => {
                let Interval { lo, hi } = self.range(da);
                let mirrored = above_relu(-hi, -lo);
                let lines = [Line { offset: -mirrored.offset, ..mirrored }, above_relu(lo, hi)];
                let node =
                    self.band(da, lines, Interval { lo: lo.min(0.0), hi: hi.max(0.0) }, None);
                self.outline_kink([node, da], [|d| d.min(0.0), |d| d.max(0.0)], None);
                node
            }
            // ab - a'b' = a·db + b'·da.
            Bend::Product(..) => {
                self.affine(&[(db, self.range(a)), (da, self.range(twin_b))], ZERO)
            }
            // a/b - a'/b' = (da - (a'/b')·db)/b.
            Bend::Quotient(..) => {
                let (divisor, quotient) = (self.range(b), self.range(twin.result));
                self.affine(&[(da, Interval::ONE / divisor), (db, -quotient / divisor)], ZERO)
            }
            // By the mean value theorem, f(a) - f(a') is da times a slope of f between the two.
            Bend::Function(function, _) => {
                let slopes = Curve::of(function).slopes(self.range(a).hull(self.range(twin_a)));
                self.affine(&[(da, slopes)], ZERO)
            }
        }
    }
}

/// A line that is at least relu(x) from `lo` to `hi`. ReLU is convex, so it is enough that the line
/// is high enough at both ends, whatever its slope was rounded to.
fn above_relu(lo: f64, hi: f64) -> Line {
    if lo >= 0.0 || hi <= 0.0 {
        return Line { slope: if lo >= 0.0 { 1.0 } else { 0.0 }, offset: 0.0 };
    }
    let slope = hi / (hi - lo);
    let offset = (slope * -lo).next_up().max(sub_up(hi, (slope * hi).next_down()));
    Line { slope, offset }
}
