//! Taking out the terms of a target that cancel, as in `x - x` or `(x + 1)^2 - x^2`.
//!
//! Intervals don't see such a cancellation, so every point would need a look of its own, and often
//! in fractions. Each step is therefore multiplied out into a polynomial, whose variables are the
//! inputs and the steps that are no sums or products: its *atoms*.

use std::collections::{BTreeMap, BTreeSet};

use super::tape::{Node, Subexpression, Tape, TapeWriter};
use crate::number::Rational;
use crate::number::enclosure::{Function, Operator, size};

/// A step that would go beyond any of these is an atom, so that parsing is always quick.
const MAX_TERMS: usize = 32;
const MAX_DEGREE: usize = 16;
const MAX_COEFFICIENT_BITS: usize = 1 << 10;
/// A longer target is left as it is.
const MAX_STEPS: usize = 1 << 10;

/// A step, multiplied out.
#[derive(Clone, Default)]
struct Expansion {
    /// Each product of atoms, as their slots in order, with its coefficient. None is zero.
    terms: BTreeMap<Vec<usize>, Rational>,
    /// Every atom that went in, cancelled or not, and how often the step reads it as it is written.
    atoms: BTreeMap<usize, usize>,
    /// Whether terms of opposite signs have met.
    cancels: bool,
}

/// The same function, with the same points at which it is undefined.
pub(super) fn without_cancellation(tape: Tape) -> Tape {
    if tape.steps.len() > MAX_STEPS {
        return tape;
    }
    let mut expansions: Vec<Expansion> = Vec::new();
    for slot in 0..tape.steps.len() {
        let expansion = expand(&tape, slot, &expansions).filter(Expansion::is_small);
        expansions.push(expansion.unwrap_or_else(|| Expansion::of_atom(slot)));
    }
    let is_rewritten = |slot: usize| expansions[slot].is_shorter(&tape);
    if !(0..expansions.len()).any(is_rewritten) {
        return tape;
    }
    // `x/x` is 1, but is also its own atom, which says where it is defined.
    let is_own_atom = |slot: usize| expansions[slot].atoms.contains_key(&slot);
    let mut needed = BTreeSet::from([tape.steps.len() - 1]);
    for slot in (0..tape.steps.len()).rev() {
        if needed.contains(&slot) && is_rewritten(slot) {
            needed.extend(expansions[slot].atoms.keys());
        }
        if needed.contains(&slot) && (!is_rewritten(slot) || is_own_atom(slot)) {
            needed.extend(tape.steps[slot].node.operands());
        }
    }
    let (mut builder, mut built) = (TapeWriter::default(), BTreeMap::<_, Subexpression>::new());
    for slot in needed {
        if !is_rewritten(slot) || is_own_atom(slot) {
            let copy = match tape.steps[slot].node {
                Node::Constant(index) => Subexpression::Constant(tape.constants[index].clone()),
                Node::Unary(function, a) => builder.unary(function, built[&a].clone()),
                Node::Binary(operator, a, b) => {
                    builder.binary(operator, built[&a].clone(), built[&b].clone())
                }
                leaf => builder.leaf(leaf),
            };
            built.insert(slot, copy);
        }
        if is_rewritten(slot) {
            built.insert(slot, expansions[slot].build(&mut builder, &built));
        }
    }
    builder.finish(built.pop_last().expect("the result is needed").1)
}

/// `None` for an atom.
fn expand(tape: &Tape, slot: usize, before: &[Expansion]) -> Option<Expansion> {
    let scaled = |a: usize, factor| before[a].times(&Expansion::of_constant(factor));
    Some(match tape.steps[slot].node {
        Node::Constant(index) => Expansion::of_constant(tape.constants[index].clone()),
        Node::Unary(Function::Neg, a) => scaled(a, -Rational::ONE),
        Node::Binary(Operator::Add, a, b) => before[a].plus(&before[b]),
        Node::Binary(Operator::Sub, a, b) => before[a].plus(&scaled(b, -Rational::ONE)),
        Node::Binary(Operator::Mul, a, b) => before[a].times(&before[b]),
        Node::Binary(Operator::Div, a, b) if a == b => Expansion {
            atoms: [(slot, 2)].into(),
            cancels: true,
            ..Expansion::of_constant(Rational::ONE)
        },
        Node::Binary(Operator::Div, a, b) => scaled(a, Rational::ONE / before[b].constant()?),
        Node::Binary(Operator::Pow, a, b) => {
            let exponent = before[b].constant()?;
            let count = (1..=MAX_DEGREE).find(|&count| Rational::from(count) == *exponent)?;
            let times =
                |power: Expansion, _| Some(power.times(&before[a])).filter(Expansion::is_small);
            let power = (1..count).try_fold(before[a].clone(), times)?;
            Expansion { atoms: before[a].atoms.clone(), ..power }
        }
        _ => return None,
    })
}

impl Expansion {
    fn of_constant(constant: Rational) -> Self {
        let term = (constant != Rational::ZERO).then_some((Vec::new(), constant));
        Self { terms: term.into_iter().collect(), ..Self::default() }
    }

    fn of_atom(slot: usize) -> Self {
        let terms = [(vec![slot], Rational::ONE)].into();
        Self { terms, atoms: [(slot, 1)].into(), cancels: false }
    }

    /// Its value, if it has no atoms and is not zero.
    fn constant(&self) -> Option<&Rational> {
        self.terms.get(&Vec::new()).filter(|_| self.atoms.is_empty())
    }

    fn is_small(&self) -> bool {
        let is_small = |(atoms, coefficient): (&Vec<usize>, _)| {
            atoms.len() <= MAX_DEGREE && size(coefficient) <= MAX_COEFFICIENT_BITS
        };
        self.terms.len() <= MAX_TERMS && self.terms.iter().all(is_small)
    }

    /// Whether something cancels, and atoms are read less often than in the written form.
    /// Only an input may be read more often: `(x^2 - 1)*exp(x)` is exactly 0 at 1, but two terms with
    /// an enclosure of `exp(x)` each would never show that.
    fn is_shorter(&self, tape: &Tape) -> bool {
        let uses = |atom: &usize| self.terms.keys().filter(|atoms| atoms.contains(atom)).count();
        let is_input = |atom: &usize| matches!(tape.steps[*atom].node, Node::Input(_));
        let reads = self.atoms.values().copied().fold(0, usize::saturating_add);
        self.cancels
            && self.atoms.keys().map(uses).sum::<usize>() < reads
            && self.atoms.iter().all(|(atom, &reads)| is_input(atom) || uses(atom) <= reads)
    }

    fn plus(&self, other: &Self) -> Self {
        self.joined(other, self.terms.clone().into_iter().chain(other.terms.clone()))
    }

    fn times(&self, other: &Self) -> Self {
        let pairs = self.terms.iter().flat_map(|a| other.terms.iter().map(move |b| (a, b)));
        let products = pairs.map(|((left, a), (right, b))| {
            let mut atoms = [&left[..], right].concat();
            atoms.sort_unstable();
            (atoms, a * b)
        });
        self.joined(other, products)
    }

    /// The sum of `terms`, which come from `self` and `other`.
    fn joined(&self, other: &Self, terms: impl Iterator<Item = (Vec<usize>, Rational)>) -> Self {
        let mut joined = Self {
            terms: BTreeMap::new(),
            atoms: self.atoms.clone(),
            cancels: self.cancels || other.cancels,
        };
        for (&atom, &more) in &other.atoms {
            let reads = joined.atoms.entry(atom).or_default();
            *reads = reads.saturating_add(more);
        }
        for (atoms, addend) in terms {
            let is_variable = !atoms.is_empty();
            let sum = joined.terms.entry(atoms).or_default();
            joined.cancels |= is_variable && &*sum * &addend < Rational::ZERO;
            *sum += addend;
        }
        joined.terms.retain(|_, coefficient| *coefficient != Rational::ZERO);
        joined
    }

    /// An atom that has cancelled stays, times zero, since it may be undefined.
    fn build(
        &self,
        builder: &mut TapeWriter,
        built: &BTreeMap<usize, Subexpression>,
    ) -> Subexpression {
        let has_cancelled = |atom: &&usize| !self.terms.keys().any(|atoms| atoms.contains(atom));
        let zeros =
            self.atoms.keys().filter(has_cancelled).map(|&atom| (vec![atom], Rational::ZERO));
        let mut sum = None;
        for (atoms, coefficient) in zeros.chain(self.terms.clone()) {
            let is_bare = coefficient == Rational::ONE && !atoms.is_empty();
            let mut product = (!is_bare).then_some(Subexpression::Constant(coefficient));
            for run in atoms.chunk_by(|a, b| a == b) {
                let mut power = built[&run[0]].clone();
                if run.len() > 1 {
                    let exponent = Subexpression::Constant(run.len().into());
                    power = builder.binary(Operator::Pow, power, exponent);
                }
                product = join(builder, product, Operator::Mul, power);
            }
            sum = product.and_then(|product| join(builder, sum, Operator::Add, product));
        }
        sum.expect("what cancels has an atom")
    }
}

fn join(
    builder: &mut TapeWriter,
    left: Option<Subexpression>,
    operator: Operator,
    right: Subexpression,
) -> Option<Subexpression> {
    Some(match left {
        Some(left) => builder.binary(operator, left, right),
        None => right,
    })
}
