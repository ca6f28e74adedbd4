//! The assignments to choose from, their costs, and ways to step through them.

use crate::error::{Result, refuse};
use crate::model::Network;
use crate::number::Arithmetic;
use crate::question::Question;
use crate::run::cost::Cost;

/// For each matrix layer, the index of one of its choices.
pub(super) type Assignment = Vec<usize>;

pub(super) struct Space<'a> {
    /// A question for each claim that an assignment must meet. One of no overflow comes first.
    pub claims: &'a [Question<'a>],
    /// For each matrix layer, what it may run in, the cheapest first.
    pub layers: Vec<Vec<Choice>>,
}

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub arithmetic: Arithmetic,
    pub cost: Cost,
    /// The worst error found with this layer alone in it, or else 0. Only speed depends on it.
    pub error: f64,
}

impl<'a> Space<'a> {
    pub fn new(claims: &'a [Question<'a>], candidates: &[Arithmetic]) -> Result<Self> {
        let (network, seeks_range) = (claims[0].network, claims[0].forbids_overflow());
        let choices = |(k, node): (usize, usize)| {
            let own = network.layer_arithmetics().get(&k).map(std::slice::from_ref);
            let choice = |&arithmetic: &Arithmetic| match Cost::of_layer(network, node, &arithmetic)
            {
                Some(cost) => {
                    let cost = if seeks_range { cost.with_range(&arithmetic) } else { cost };
                    Ok(Choice { arithmetic, cost, error: 0.0 })
                }
                None => refuse!(
                    "{arithmetic} has an unbounded exponent, so no number of bits stores it; write pPqQ"
                ),
            };
            let mut choices: Vec<_> =
                own.unwrap_or(candidates).iter().map(choice).collect::<Result<_>>()?;
            choices.sort_by_key(|choice| choice.cost);
            Ok(choices)
        };
        let layers: Vec<_> =
            network.matrix_layers().enumerate().map(choices).collect::<Result<_>>()?;
        if layers.is_empty() {
            refuse!(
                "the network has no matrix layer to tune; `compare` tries one arithmetic for all of it"
            );
        }
        Ok(Self { claims, layers })
    }

    /// The network as it was given.
    pub fn network(&self) -> &'a Network {
        self.claims[0].network
    }

    pub fn is_empty(&self) -> bool {
        self.layers.iter().any(Vec::is_empty)
    }

    pub fn choices(&self, assignment: &[usize]) -> impl Iterator<Item = &Choice> {
        self.layers.iter().zip(assignment).map(|(choices, &index)| &choices[index])
    }

    pub fn cost(&self, assignment: &[usize]) -> Cost {
        self.choices(assignment).map(|choice| choice.cost).sum()
    }

    /// Gives the layers of `network`, which is a copy of the question's, these arithmetics.
    pub fn assign(&self, network: &mut Network, assignment: &[usize]) {
        let arithmetics = self.choices(assignment).map(|choice| choice.arithmetic);
        network.layer_arithmetics = arithmetics.enumerate().collect();
    }

    /// The question of one claim, about such a copy.
    pub fn about<'n>(&self, claim: usize, network: &'n Network) -> Question<'n>
    where
        'a: 'n,
    {
        Question { network, ..self.claims[claim].clone() }
    }

    /// The assignments that are likeliest to meet the claim: each layer at its least error, and
    /// each at its highest cost.
    pub fn safest(&self) -> [Assignment; 2] {
        let least_error = |choices: &Vec<Choice>| {
            let by_error = |&a: &usize, &b: &usize| choices[a].error.total_cmp(&choices[b].error);
            (0..choices.len()).rev().min_by(by_error).unwrap_or(0)
        };
        let dearest = self.layers.iter().map(|choices| choices.len() - 1);
        [self.layers.iter().map(least_error).collect(), dearest.collect()]
    }

    /// Cheaper assignments near `from`. First come those that change one layer, by the error that
    /// they add for each bit saved; then those that pay for it by making another layer dearer.
    pub fn cheaper_neighbours(&self, from: &Assignment) -> impl Iterator<Item = Assignment> {
        let changes = self.layers.iter().enumerate();
        let changes = changes.flat_map(|(k, choices)| (0..choices.len()).map(move |to| (k, to)));
        let ends = |(k, to): (usize, usize)| [from[k], to].map(|index| self.layers[k][index]);
        let (mut savings, others): (Vec<_>, Vec<_>) =
            changes.partition(|&change| ends(change)[1].cost < ends(change)[0].cost);
        let price = |&change: &_| {
            let [old, new] = ends(change);
            (new.error - old.error) / (old.cost.weights - new.cost.weights + 1) as f64
        };
        savings.sort_by(|a, b| price(a).total_cmp(&price(b)));
        let repairs: Vec<_> = others
            .into_iter()
            .filter(|&change| ends(change)[1].error < ends(change)[0].error)
            .collect();

        let changed = |changes: &[(usize, usize)]| {
            let mut assignment = from.clone();
            changes.iter().for_each(|&(k, to)| assignment[k] = to);
            assignment
        };
        let singles: Vec<_> = savings.iter().map(|&saving| changed(&[saving])).collect();
        let pairs = savings.into_iter().flat_map(move |saving| {
            let elsewhere = repairs.iter().filter(|repair| repair.0 != saving.0);
            Vec::from_iter(elsewhere.map(|&repair| changed(&[saving, repair])))
        });
        let cost = self.cost(from);
        singles.into_iter().chain(pairs.filter(move |pair| self.cost(pair) < cost))
    }

    /// The first assignment from `start` on, with the last layer changing fastest, that costs less
    /// than `bound`.
    pub fn first_below(&self, mut start: Assignment, bound: Option<Cost>) -> Option<Assignment> {
        // Choices are sorted by cost. So where an assignment is too dear, so are all that follow it
        // until a layer before its last that isn't at its cheapest moves on.
        while bound.is_some_and(|bound| self.cost(&start) >= bound) {
            let last = start.iter().rposition(|&index| index > 0)?;
            start = self.moved_on(start, last)?;
        }
        Some(start)
    }

    pub fn next(&self, assignment: Assignment) -> Option<Assignment> {
        self.moved_on(assignment, self.layers.len())
    }

    /// The first assignment after this one that differs from it in the first `layers` layers.
    fn moved_on(&self, mut assignment: Assignment, layers: usize) -> Option<Assignment> {
        let k = (0..layers).rfind(|&k| assignment[k] + 1 < self.layers[k].len())?;
        assignment[k] += 1;
        assignment[k + 1..].fill(0);
        Some(assignment)
    }

    /// The share of all assignments that come before this one.
    pub fn share_before(&self, assignment: &[usize]) -> f64 {
        let digits = self.layers.iter().zip(assignment).rev();
        digits.fold(0.0, |later, (choices, &index)| (index as f64 + later) / choices.len() as f64)
    }
}
