//! Splitting a formula into boxes of inputs.

use std::collections::BTreeMap;

use super::{Bounds, Case, Condition, Limit};
use crate::error::{Result, refuse};

/// The most bounds and comparisons in all boxes together.
const MAX_SIZE: usize = 1 << 22;

/// A formula without negations. A part that bounds no input stays one [`Condition`], so that only
/// the choices between boxes are multiplied out.
pub(super) enum Formula {
    Bound(Bound),
    Condition(Condition),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

/// One end of the range of one input.
pub(super) struct Bound {
    pub input: usize,
    pub is_upper: bool,
    pub limit: Limit,
}

impl Formula {
    /// `true` or `false`.
    pub fn constant(truth: bool) -> Self {
        Self::join(truth, Vec::new())
    }

    /// The conjunction of `parts` if `all`, and otherwise their disjunction.
    pub fn join(all: bool, parts: Vec<Self>) -> Self {
        if parts.iter().any(|part| !matches!(part, Self::Condition(_))) {
            return if all { Self::All(parts) } else { Self::Any(parts) };
        }
        let conditions = parts.into_iter().filter_map(|part| match part {
            Self::Condition(condition) => Some(condition),
            _ => None,
        });
        let join = if all { Condition::all } else { Condition::any };
        Self::Condition(join(conditions.collect()))
    }

    /// The disjunctive normal form.
    fn expand(&self, budget: &mut Budget) -> Result<Vec<Conjunction<'_>>> {
        match self {
            Self::Bound(bound) => Ok(vec![vec![Constraint::Bound(bound)]]),
            Self::Condition(condition) => Ok(vec![vec![Constraint::Condition(condition)]]),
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
enum Constraint<'a> {
    Bound(&'a Bound),
    Condition(&'a Condition),
}

type Conjunction<'a> = Vec<Constraint<'a>>;

/// Each conjunction on the left joined with each on the right.
fn multiply<'a>(
    left: Vec<Conjunction<'a>>,
    right: &[Conjunction<'a>],
    budget: &mut Budget,
) -> Result<Vec<Conjunction<'a>>> {
    let mut product = Vec::new();
    for constraints in left {
        budget.spend(constraints.len().saturating_mul(right.len().saturating_sub(1)))?;
        for (mut constraints, more) in std::iter::repeat_n(constraints, right.len()).zip(right) {
            budget.spend(more.len())?;
            constraints.extend(more);
            product.push(constraints);
        }
    }
    Ok(product)
}

/// The number of constraints that may still be written out.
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
    for (place, constraints) in formula.expand(&mut Budget(4 * MAX_SIZE))?.into_iter().enumerate() {
        budget.spend(inputs)?;
        let mut bounds = vec![Bounds::default(); inputs];
        let mut conditions = Vec::new();
        for constraint in constraints {
            match constraint {
                Constraint::Bound(bound) => bounds[bound.input].tighten(bound),
                Constraint::Condition(condition) => {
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
        is_empty.then(|| format!("{lo} {above} X_{input} {below} {hi}"))
    }
}
