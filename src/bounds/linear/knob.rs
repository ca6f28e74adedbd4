//! Tuning the relaxations that have a choice, so that one objective's plane comes out lower.
//!
//! Every setting is sound. Each step moves a knob toward the setting that is tightest at the point
//! where the last plane peaked, which is a step down the gradient of that plane's top.

use super::{NodeId, Relaxation, Rule, magnitude, middle_and_radius};
use crate::number::enclosure::Interval;

/// A relaxation with a choice, as a setting from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Knob {
    pub node: NodeId,
    pub kind: Choice,
    pub setting: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Choice {
    /// The slope of the line under the ReLU of this node.
    LowerSlope(NodeId),
    /// The point along a diagonal of two factors' ranges at which their product's plane is exact.
    Anchor(NodeId, NodeId),
}

impl Relaxation {
    pub fn has_knobs(&self) -> bool {
        !self.knobs.is_empty()
    }

    /// Moves each knob by `step`, for the objective in `lane` of the last pass, which peaks at `peak`.
    pub fn tune(&mut self, lane: usize, peak: impl Iterator<Item = f64>, step: f64) {
        let values = self.values_at(lane, peak);
        let mut knobs = std::mem::take(&mut self.knobs);
        for Knob { node, kind, setting } in
            knobs.iter_mut().filter(|knob| (knob.node as usize) < values.len())
        {
            let coefficient = self.coefficients[*node as usize][lane];
            let mut turn = |is_up: bool| {
                *setting = (*setting + if is_up { step } else { -step }).clamp(0.0, 1.0);
                *setting
            };
            match *kind {
                _ if coefficient == 0.0 => {}
                Choice::LowerSlope(x) => {
                    if let (Rule::Band { lower, .. }, true) =
                        (&mut self.nodes[*node as usize].rule, coefficient < 0.0)
                    {
                        lower.slope = turn(values[x as usize] > 0.0);
                    }
                }
                Choice::Anchor(a, b) => {
                    let [along_a, along_b] = [a, b].map(|factor| {
                        let range = self.nodes[factor as usize].range;
                        (values[factor as usize] - range.lo) / (range.hi - range.lo)
                    });
                    // Planes that are exact on the rising diagonal lie under the product, and those
                    // on the falling one lie above it. Above a square, only the chord will do.
                    let anchor = match coefficient < 0.0 {
                        true => [turn(along_a + along_b > 1.0); 2],
                        false if a == b => [0.5; 2],
                        false => {
                            let setting = turn(along_a > along_b);
                            [setting, 1.0 - setting]
                        }
                    };
                    self.anchor_product(*node, [a, b], anchor);
                }
            }
        }
        self.knobs = knobs;
    }

    /// With any p and q, ab = qa + pb - pq + (a - p)(b - q). This sets the rule of `product`, an
    /// affine node over its two factors, with p and q at these shares of their ranges.
    pub(super) fn anchor_product(
        &mut self,
        product: NodeId,
        [a, b]: [NodeId; 2],
        shares: [f64; 2],
    ) {
        let (x, y) = (self.range(a), self.range(b));
        let [p, q] = [(x, shares[0]), (y, shares[1])]
            .map(|(range, share)| range.lo + share * (range.hi - range.lo));
        let (dx, dy) = (x - Interval::point(p), y - Interval::point(q));
        let rest = if a == b && p == q { dx.powi(2) } else { dx * dy };
        let (middle, radius) = middle_and_radius(rest - Interval::point(p) * Interval::point(q));
        let node = &mut self.nodes[product as usize];
        if let Rule::Affine { terms, constant } = &mut node.rule {
            self.terms[terms.start as usize..terms.end as usize].copy_from_slice(&[(a, q), (b, p)]);
            (*constant, node.gap) = (middle, radius);
            node.size = q.abs() * magnitude(x) + p.abs() * magnitude(y) + middle.abs() + radius;
        }
    }

    /// The value that each node takes in the bound of `lane`, with the inputs at `inputs`.
    fn values_at(&self, lane: usize, inputs: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.coefficients.len());
        values.extend(inputs);
        for (node, lanes) in self.nodes.iter().zip(&self.coefficients).skip(self.inputs) {
            let is_raised = lanes[lane] > 0.0;
            values.push(match &node.rule {
                Rule::Free => {
                    if is_raised {
                        node.range.hi
                    } else {
                        node.range.lo
                    }
                }
                Rule::Affine { terms, constant } => {
                    let terms = self.terms[terms.start as usize..terms.end as usize].iter();
                    let sum: f64 =
                        terms.map(|&(source, weight)| weight * values[source as usize]).sum();
                    sum + constant + (node.error + node.gap).copysign(lanes[lane])
                }
                Rule::Band { source, lower, upper } => {
                    let line = if is_raised { upper } else { lower };
                    line.slope * values[*source as usize] + line.offset
                }
            });
        }
        values
    }
}
