//! Splitting a formula into boxes of inputs.

use std::collections::BTreeMap;

use super::{Bounds, Case, Condition, Limit};
use crate::error::{Result, refuse};

/// The most bounds and comparisons in all boxes together.
const MAX_SIZE: usize = 1 << 22;

/// A formula without negations. Whatever reads no input stays one [`Condition`], so that only
/// choices between inputs are multiplied out.
pub(super) enum Formula {
    Input(Bound),
    Output(Condition),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

pub(super) struct Bound {
    pub input: usize,
    pub is_upper: bool,
    pub limit: Limit,
}

impl Formula {
    /// The conjunction of `parts` if `all`, and otherwise their disjunction.
    pub fn join(all: bool, parts: Vec<Self>) -> Self {
        if parts.iter().any(|part| !matches!(part, Self::Output(_))) {
            return if all { Self::All(parts) } else { Self::Any(parts) };
        }
        let conditions = parts.into_iter().filter_map(|part| match part {
            Self::Output(condition) => Some(condition),
            _ => None,
        });
        let join = if all { Condition::all } else { Condition::any };
        Self::Output(join(conditions.collect()))
    }

    /// The disjunctive normal form.
    fn expand(&self, budget: &mut Budget) -> Result<Vec<Conjunction<'_>>> {
        match self {
            Self::Input(bound) => Ok(vec![vec![Fact::Input(bound)]]),
            Self::Output(condition) => Ok(vec![vec![Fact::Output(condition)]]),
            Self::Any(parts) => parts.iter().try_fold(Vec::new(), |mut choices, part| {
                choices.extend(part.expand(budget)?);
                Ok(choices)
            }),
            Self::All(parts) => parts.iter().try_fold(vec![Vec::new()], |so_far, part| {
                multiply(so_far, &part.expand(budget)?, budget)
            }),
        }
    }
}

#[derive(Clone, Copy)]
enum Fact<'a> {
    Input(&'a Bound),
    Output(&'a Condition),
}

type Conjunction<'a> = Vec<Fact<'a>>;

fn multiply<'a>(
    left: Vec<Conjunction<'a>>,
    right: &[Conjunction<'a>],
    budget: &mut Budget,
) -> Result<Vec<Conjunction<'a>>> {
    let mut product = Vec::new();
    for facts in left {
        budget.spend(facts.len().saturating_mul(right.len().saturating_sub(1)))?;
        for (mut facts, more) in std::iter::repeat_n(facts, right.len()).zip(right) {
            budget.spend(more.len())?;
            facts.extend(more);
            product.push(facts);
        }
    }
    Ok(product)
}

struct Budget(usize);

impl Budget {
    fn spend(&mut self, size: usize) -> Result<()> {
        let Some(left) = self.0.checked_sub(size) else {
            refuse!(
                "written out box by box, the formula has more than {MAX_SIZE} constraints; \
                 split it into several files"
            );
        };
        self.0 = left;
        Ok(())
    }
}

/// The formula's boxes in file order, less those that contradict themselves.
pub(super) fn split(formula: &Formula, inputs: usize) -> Result<Vec<Case>> {
    let mut boxes = BTreeMap::new();
    let mut contradiction = None;
    let mut budget = Budget(MAX_SIZE);
    // Expanding copies a constraint once more for each `and` around it.
    for (place, facts) in formula.expand(&mut Budget(4 * MAX_SIZE))?.into_iter().enumerate() {
        budget.spend(inputs)?;
        let mut bounds = vec![Bounds::default(); inputs];
        let mut conditions = Vec::new();
        for fact in facts {
            match fact {
                Fact::Input(bound) => bounds[bound.input].tighten(bound),
                Fact::Output(condition) => {
                    budget.spend(condition.size())?;
                    conditions.push(condition.clone());
                }
            }
        }
        match bounds.iter().enumerate().find_map(|(input, bounds)| bounds.contradiction(input)) {
            Some(found) => contradiction = contradiction.or(Some(found)),
            None => {
                let (_, choices) = boxes.entry(bounds).or_insert((place, Vec::new()));
                choices.push(Condition::all(conditions));
            }
        }
    }
    if let Some(contradiction) = contradiction.filter(|_| boxes.is_empty()) {
        refuse!("no input satisfies {contradiction}; check the bounds");
    }
    let mut boxes: Vec<_> = boxes.into_iter().collect();
    boxes.sort_by_key(|&(_, (place, _))| place);
    let case = |(bounds, (_, choices))| Case { bounds, unsafe_when: Condition::any(choices) };
    Ok(boxes.into_iter().map(case).collect())
}

impl Bounds {
    fn tighten(&mut self, Bound { is_upper, limit, .. }: &Bound) {
        let side = if *is_upper { &mut self.hi } else { &mut self.lo };
        let is_tighter = |old: &Limit| match limit.at.cmp(&old.at) {
            order if order.is_eq() => limit.strict,
            order => order.is_lt() == *is_upper,
        };
        if side.as_ref().is_none_or(is_tighter) {
            *side = Some(limit.clone());
        }
    }

    /// The bounds in words, if no real number lies between them.
    fn contradiction(&self, input: usize) -> Option<String> {
        let (lo, hi) = (self.lo.as_ref()?, self.hi.as_ref()?);
        let is_empty = if lo.strict || hi.strict { lo.at >= hi.at } else { lo.at > hi.at };
        let [above, below] = [lo, hi].map(|limit| if limit.strict { "<" } else { "<=" });
        is_empty
            .then(|| format!("{} {above} X_{input} {below} {}", lo.at.readable(), hi.at.readable()))
    }
}
