//! Relaxing a target, which is exact, and so has gaps but no errors.

use super::curve::Curve;
use super::nonlinear::{Bend, Pairing, Step};
use super::{NodeId, Relaxation};
use crate::number::enclosure::{Enclosure, Function, Interval, Jet, Operator};
use crate::question::target::{Piece, Target};

impl Relaxation {
    /// The target's value. `None` where it may be undefined, or is too large.
    pub fn add_target(&mut self, target: &Target) -> Option<NodeId> {
        target.fold(|piece| {
            let (result, range) = match piece {
                Piece::Input(input) => return Some(input as NodeId),
                Piece::Constant(range) => (self.free(range), range),
                Piece::Unary(function, x) => {
                    (self.function(function, x), self.range(x).apply(function))
                }
                Piece::Binary(operator, a, b) => {
                    (self.operator(a, operator, b), self.range(a).combine(operator, self.range(b)))
                }
            };
            // The result may be another name for an operand, whose range then holds for it too.
            self.narrow(result, range);
            (!range.is_unknown() && self.is_usable(result)).then_some(result)
        })
    }

    fn function(&mut self, function: Function, x: NodeId) -> NodeId {
        match function {
            Function::Neg => self.affine(&[(x, -Interval::ONE)], Interval::point(0.0)),
            Function::Abs => {
                let positive = self.bend_one(Bend::Relu(x));
                self.leaky(x, positive, -Interval::ONE)
            }
            _ => {
                self.tighten([x]);
                self.curve(&Curve(|x| Jet::variable(x, 1.0).map(function)), x, None)
            }
        }
    }

    fn operator(&mut self, a: NodeId, operator: Operator, b: NodeId) -> NodeId {
        match operator {
            Operator::Add => self.combine(a, 1.0, b),
            Operator::Sub => self.combine(a, -1.0, b),
            Operator::Mul => self.bend_one(Bend::Product(a, b)),
            Operator::Div => self.bend_one(Bend::Quotient(a, b)),
            Operator::Pow => self.power(a, b),
            Operator::Min | Operator::Max => {
                let (excess, sign) = self.excess(a, operator == Operator::Max, b);
                if !self.is_usable(excess) {
                    return self.free(Interval::UNKNOWN);
                }
                let excess = self.bend_one(Bend::Relu(excess));
                self.combine(b, sign, excess)
            }
        }
    }

    fn power(&mut self, base: NodeId, exponent: NodeId) -> NodeId {
        let (x, n) = (self.range(base), self.range(exponent));
        self.tighten([base]);
        if n == Interval::point(2.0) {
            self.bend_one(Bend::Product(base, base))
        } else if n.lo == n.hi && (x.lo >= 0.0 || n.lo.fract() == 0.0) {
            let power = crate::number::Unary::Pow { exponent: n.lo.into() };
            self.bend_one(Bend::Function(power, base))
        } else if x.lo > 0.0 {
            let logarithm = self.function(Function::Log, base);
            let product = self.bend_one(Bend::Product(exponent, logarithm));
            if self.is_usable(product) {
                self.function(Function::Exp, product)
            } else {
                self.free(Interval::UNKNOWN)
            }
        } else {
            self.free(Interval::UNKNOWN)
        }
    }

    fn bend_one(&mut self, bend: Bend) -> NodeId {
        self.bend_all(&[Step { bend, pairing: Pairing::None, site: None }])[0]
    }

    /// x where it is positive, and otherwise `slope`·x, given relu(x).
    pub(super) fn leaky(&mut self, x: NodeId, positive: NodeId, slope: Interval) -> NodeId {
        self.affine(&[(x, slope), (positive, Interval::ONE - slope)], Interval::point(0.0))
    }

    /// An excess e and a sign s, such that the larger or smaller of `a` and `b` is b + s·relu(e).
    pub(super) fn excess(&mut self, a: NodeId, is_larger: bool, b: NodeId) -> (NodeId, f64) {
        if is_larger { (self.combine(a, -1.0, b), 1.0) } else { (self.combine(b, -1.0, a), -1.0) }
    }
}
