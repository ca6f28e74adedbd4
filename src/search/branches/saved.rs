//! What the splitting of a tile starts from. A checkpoint keeps this.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::bounds::linear::Site;
use crate::bounds::linear::tuning::{Problem, Stages};
use crate::number::Value;
use crate::number::enclosure::Interval;

/// Each start is about four times as thorough as the one before: it bounds so many halves for each
/// end of each operand. The last takes a minute or two on a network of a thousand ReLUs.
const HALVES: [usize; 5] = [0, 16, 64, 256, 1024];
/// The least number of branches that the first start may bound. Each later one gets four times that.
const LEAST_PATIENCE: u64 = 256;
/// More splits than this would make a checkpoint slow to write.
const MOST_SAVED_SPLITS: usize = 1 << 17;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    /// How many earlier starts there were.
    pub(super) level: usize,
    /// How many problems may be bounded before cutting the inputs would have been quicker.
    pub(super) budget: u64,
    /// `None` for one branch of each clause.
    pub(super) open: Option<Open>,
}

/// The branches that were left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Open {
    /// A hash of all that gives the names of the clauses and the operands their meaning.
    pub names: u64,
    /// The clauses that it is about. Those of them that have no branch are ruled out.
    pub clauses: Vec<usize>,
    pub branches: Vec<Branch>,
}

/// The name of a clause, and the part that each of some operands lies in.
type Branch = (usize, Vec<(Site, [Value; 2])>);

impl Start {
    pub fn new(budget: u64) -> Self {
        Self { level: 0, budget, open: None }
    }

    pub fn is_spent(&self) -> bool {
        self.budget == 0
    }

    /// As in [`Thoroughness`](crate::bounds::linear::tuning::Thoroughness).
    pub fn halves(&self) -> usize {
        HALVES[self.level.min(HALVES.len() - 1)]
    }

    pub(super) fn more_thorough(self) -> Self {
        Self { level: self.level + 1, ..self }
    }

    /// The branches that are worth bounding before the next start, if so many problems were `tuned`
    /// for this one. With none, no operand depends on a bend, and the ranges can't be narrowed.
    pub(super) fn patience(&self, tuned: u64) -> u64 {
        match tuned > 0 && self.level < HALVES.len() - 1 {
            true => (tuned / 4).max(LEAST_PATIENCE << (2 * self.level)),
            false => u64::MAX,
        }
    }
}

impl Open {
    /// What is left of these `clauses`. A split of an operand that no longer bends is left out, which
    /// only adds points to its branch.
    pub fn problems(
        &self,
        stages: &Stages,
        clauses: Vec<(usize, Problem)>,
    ) -> Vec<(usize, Problem)> {
        let own = HashSet::<_>::from_iter(&self.clauses);
        let (known, new): (Vec<_>, Vec<_>) =
            clauses.into_iter().partition(|(name, _)| own.contains(name));
        let known = HashMap::<_, _>::from_iter(known);
        let bends: HashMap<_, _> =
            stages.sites().zip(0..).filter_map(|(site, bend)| Some((site?, bend))).collect();
        let restore = |(clause, splits): &Branch| {
            let mut problem = known.get(clause)?.clone();
            for (site, [lo, hi]) in splits {
                if let Some(&bend) = bends.get(site) {
                    problem = problem.within(bend, Interval::between(*lo, *hi));
                }
            }
            Some((*clause, problem))
        };
        new.into_iter().chain(self.branches.iter().filter_map(restore)).collect()
    }
}

/// The `open` branches with their first splits, up to `depth` of them. That only adds points to each.
pub(super) fn branches<'a>(
    open: impl Iterator<Item = (usize, &'a Problem)> + Clone,
    stages: &Stages,
    depth: usize,
) -> Vec<Branch> {
    let (sites, mut seen, mut size) = (Vec::from_iter(stages.sites()), HashSet::new(), 0);
    let mut kept = Vec::<Branch>::new();
    for (clause, problem) in open.clone() {
        let splits = problem.splits.iter().take(depth).filter_map(|split| {
            Some((sites[split.bend]?, [split.part.lo.into(), split.part.hi.into()]))
        });
        let branch: Branch = (clause, splits.collect());
        if seen.insert(branch.clone()) {
            size += branch.1.len();
            kept.push(branch);
        }
        if size > MOST_SAVED_SPLITS {
            let deepest = kept.iter().map(|branch| branch.1.len()).max().unwrap_or(0);
            return branches(open, stages, deepest * 3 / 4);
        }
    }
    kept
}
