//! Relaxing a choice between two values that a comparison makes, as `Where` and masks do.

use super::nonlinear::Bend;
use super::program::{EVERYWHERE, Relaxer};
use super::{NO_CAUSE, NodeId, Relaxation, Site, is_moderate};
use crate::bounds::facts::Facts;
use crate::number::enclosure::Interval;
use crate::number::{Binary, Rounding, Unary, Value};
use crate::program::{Operation, ValueId, Zip};

/// `yes` only where `guard` is at least zero, and `no` only where it is at most zero.
#[derive(Clone, Copy)]
struct Choice {
    guard: NodeId,
    yes: NodeId,
    no: NodeId,
}

impl Relaxer<'_> {
    /// The results of [`Operation::Select`], from `first` on.
    pub fn select(&mut self, sources: &[ValueId], facts: &Facts, first: Site) -> Vec<NodeId> {
        let choice = |run: &[ValueId]| self.choice(run[0], [1, 2].map(|k| self.node(run[k])));
        let chosen = self.choose_all(&Vec::from_iter(sources.chunks(3).map(choice)), first);
        let result = |(run, chosen): (&[ValueId], Option<_>)| {
            let condition = facts.range(run[0]);
            match condition.single() {
                Some(known) => self.node(run[if known.is_zero() { 2 } else { 1 }]),
                None if condition.min > Value::ZERO => self.node(run[1]),
                None => chosen.unwrap_or_else(|| self.relaxation.free(EVERYWHERE)),
            }
        };
        sources.chunks(3).zip(chosen).map(result).collect()
    }

    /// The exact product of each pair. That with a comparison is a choice between the other and zero.
    pub fn products(&mut self, sources: &[ValueId], first: Site) -> Vec<NodeId> {
        let zero = self.relaxation.free(Interval::point(0.0));
        let masking = |pair: &[ValueId]| {
            [0, 1].into_iter().find_map(|k| self.choice(pair[k], [self.node(pair[1 - k]), zero]))
        };
        let choices = Vec::from_iter(sources.chunks(2).map(masking));
        let products = Vec::from_iter(sources.chunks(2).zip(&choices).map(|(pair, choice)| {
            choice.is_none().then(|| Bend::Product(self.node(pair[0]), self.node(pair[1])))
        }));
        let masked = self.choose_all(&choices, Site { step: 1, ..first });
        let results = masked.into_iter().zip(self.bend_some(products.into_iter(), first));
        results.map(|(a, b)| a.or(b).unwrap_or_else(|| self.relaxation.free(EVERYWHERE))).collect()
    }

    /// Keeps the guard of each result, from `first` on, that is a comparison, its opposite or a copy.
    pub fn note_guards(&mut self, operation: &Operation, sources: &[ValueId], first: ValueId) {
        let keeps_one = |rounding: &Rounding| rounding.round(Value::ONE) == Value::ONE;
        for (value, run) in (first..).zip(sources.chunks(operation.run_length())) {
            let (a, b) = (self.node(run[0]), self.node(run[run.len() - 1]));
            let (relaxation, earlier) = (&mut *self.relaxation, self.guards.get(&run[0]).copied());
            let guard = match operation {
                Operation::Zip(Zip { operator: Binary::Less | Binary::LessOrEqual, .. }) => {
                    Some(relaxation.combine(b, -1.0, a))
                }
                Operation::Zip(Zip { operator: Binary::Equal, .. }) => earlier
                    .filter(|_| relaxation.range(b) == Interval::point(0.0))
                    .map(|guard| relaxation.combine(b, -1.0, guard)),
                Operation::Map { function: Unary::Step, rounding } if keeps_one(rounding) => {
                    Some(a)
                }
                Operation::Convert { rounding, .. } if keeps_one(rounding) => earlier,
                _ => return,
            };
            let is_usable =
                |&guard: &NodeId| [guard, a, b].iter().all(|&own| relaxation.is_usable(own));
            self.guards.extend(guard.filter(is_usable).map(|guard| (value, guard)));
        }
    }

    /// The choice that `condition` makes between two nodes, if its guard is known.
    fn choice(&self, condition: ValueId, [yes, no]: [NodeId; 2]) -> Option<Choice> {
        let guard = *self.guards.get(&condition)?;
        let is_usable = self.relaxation.is_usable(yes) && self.relaxation.is_usable(no);
        is_usable.then_some(Choice { guard, yes, no })
    }

    /// The result of each choice that there is. They make the values from `first` on.
    fn choose_all(&mut self, choices: &[Option<Choice>], first: Site) -> Vec<Option<NodeId>> {
        let kinks = choices.iter().map(|choice| Some(Bend::Relu(choice.as_ref()?.guard)));
        let each = choices.iter().zip(self.bend_some(kinks, first));
        each.map(|(&choice, positive)| Some(self.relaxation.choose(choice?, positive?))).collect()
    }
}

impl Relaxation {
    /// The chosen value, given the ReLU of the guard g. All of these nodes are usable.
    ///
    /// With any k, yes - no = k·g + r, so the result is no + k·relu(g), plus r where it is `yes`.
    /// Where the two sides meet as g passes zero, some k leaves little for r. The kink is then a
    /// ReLU, which can be split, and can follow its twin in a baseline.
    fn choose(&mut self, Choice { guard, yes, no }: Choice, positive: NodeId) -> NodeId {
        match self.range(guard) {
            range if range.lo > 0.0 => return yes,
            range if range.hi < 0.0 => return no,
            _ => {}
        }
        let jump = self.combine(yes, -1.0, no);
        let factor = Interval::point(self.ratio(jump, guard));
        let rest = self.affine(&[(jump, Interval::ONE), (guard, -factor)], Interval::point(0.0));
        self.tighten([rest]);
        let (either, left) = (self.range(yes).hull(self.range(no)), self.range(rest));
        let left = left.hull(Interval::point(0.0));
        if !(is_moderate(self.range(rest)) && left.hi - left.lo < either.hi - either.lo) {
            return self.free(EVERYWHERE);
        }
        let result = self.affine(&[(no, Interval::ONE), (positive, factor)], left);
        self.caused_by(result, [guard, NO_CAUSE])
    }

    /// The multiple of `unit` that is nearest to `node` over the box, going by their planes.
    fn ratio(&mut self, node: NodeId, unit: NodeId) -> f64 {
        if !self.is_usable(node) {
            return 0.0;
        }
        let zero = Interval::point(0.0);
        let [below, under] = [node, unit].map(|own| self.affine(&[(own, -Interval::ONE)], zero));
        let planes = self.planes(&[node, below, unit, under]);
        let (mut product, mut square) = (0.0, 0.0);
        for (k, input) in self.nodes[..self.inputs].iter().enumerate() {
            let rise = |of: usize| {
                (planes[of].slopes[k] - planes[of + 1].slopes[k])
                    * (input.range.hi - input.range.lo)
            };
            (product, square) = (product + rise(0) * rise(2), square + rise(2) * rise(2));
        }
        Some(product / square).filter(|ratio| ratio.is_finite()).unwrap_or(0.0)
    }
}
