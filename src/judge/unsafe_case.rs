//! What it takes to violate a claim, in linear forms that bounds and searches can work on.

use std::collections::HashMap;

use super::Leaders;
use crate::number::Value;
use crate::number::enclosure::Interval;
use crate::question::property::{Comparison, Condition, Enclosure, Variable};

/// A conjunction is multiplied out into at most this many clauses.
const MAX_CLAUSES: usize = 256;

/// A point whose outputs are finite can violate the claim only if it meets some clause. It meets
/// a clause if every form of the clause is at least zero there.
#[derive(Clone, Debug, Default)]
pub(crate) struct UnsafeCase {
    pub forms: Vec<Form>,
    /// Places in `forms`.
    pub clauses: Vec<Vec<usize>>,
    /// Present where the classes must differ. It gives better clauses, for one tile at a time.
    pub leaders: Option<Leaders>,
}

/// Σ coefficient·signal + constant, with the exact numbers enclosed.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub terms: Vec<(Signal, Interval)>,
    pub constant: Interval,
}

/// A number that belongs to a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Input(usize),
    Output(usize),
    Baseline(usize),
    Target,
    /// An error up to which the point surely passes.
    Allowance,
}

impl From<Variable> for Signal {
    fn from(variable: Variable) -> Self {
        match variable {
            Variable::Input(k) => Self::Input(k),
            Variable::Output(k) => Self::Output(k),
        }
    }
}

impl UnsafeCase {
    /// The two signals of some pair are further apart than is allowed.
    pub fn of_errors(pairs: impl Iterator<Item = [Signal; 2]>) -> Self {
        let mut unsafe_case = Self::default();
        for [a, b] in pairs.flat_map(|[a, b]| [[a, b], [b, a]]) {
            let mut form = Form::difference(a, b);
            form.terms.push((Signal::Allowance, -Interval::ONE));
            unsafe_case.add_clause([form]);
        }
        unsafe_case
    }

    /// The largest of `width` outputs differ, and the baseline's is ahead by at least the `margin`.
    pub fn of_leaders(width: usize, margin: Interval) -> Self {
        Self {
            forms: Vec::new(),
            clauses: vec![Vec::new()],
            leaders: Some(Leaders { width, margin }),
        }
    }

    /// The network is above `threshold` and the baseline at most `low`, or the network is not and the
    /// baseline is at least `high`.
    pub fn of_sides(output: usize, threshold: Value, [low, high]: [Value; 2]) -> Self {
        let mut unsafe_case = Self::default();
        let beyond = |signal, sign: Interval, edge| Form {
            terms: vec![(signal, sign)],
            constant: -sign * Interval::between(edge, edge),
        };
        for (sign, edge) in [(Interval::ONE, low), (-Interval::ONE, high)] {
            unsafe_case.add_clause([
                beyond(Signal::Output(output), sign, threshold),
                beyond(Signal::Baseline(output), -sign, edge),
            ]);
        }
        unsafe_case
    }

    pub fn of_condition(condition: &Condition) -> Self {
        let mut unsafe_case = Self::default();
        unsafe_case.clauses = unsafe_case.multiply_out(condition, &mut HashMap::new());
        // The forms say nothing where the property's own arithmetic may overflow.
        for (variable, safe) in condition.safe_magnitudes() {
            for sign in [Interval::ONE, -Interval::ONE] {
                let terms = vec![(variable.into(), sign)];
                unsafe_case.add_clause([Form { terms, constant: Interval::point(-safe) }]);
            }
        }
        unsafe_case
    }

    /// How deep a point lies in the unsafe case, roughly.
    pub fn margin(&self, signal: impl Fn(Signal) -> f64) -> f64 {
        if let Some(leaders) = &self.leaders {
            return leaders.depth(signal);
        }
        let margins = self.clauses.iter().map(|clause| self.depth_in(clause, &signal));
        margins.max_by(f64::total_cmp).unwrap_or(f64::NEG_INFINITY)
    }

    /// The forms of the clause at this `share` of the way from the one that a point is nearest to.
    pub fn clause_by_nearness(&self, share: f64, signal: impl Fn(Signal) -> f64) -> Vec<Form> {
        if let Some(leaders) = &self.leaders {
            return leaders.clause_by_nearness(share, signal);
        }
        let mut clauses =
            Vec::from_iter(self.clauses.iter().map(|own| (self.depth_in(own, &signal), own)));
        clauses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let clause = clauses.get((share * clauses.len() as f64) as usize);
        clause.iter().flat_map(|own| own.1).map(|&place| self.forms[place].clone()).collect()
    }

    fn depth_in(&self, clause: &[usize], signal: impl Fn(Signal) -> f64) -> f64 {
        let values = clause.iter().map(|&place| self.forms[place].value(&signal));
        values.min_by(f64::total_cmp).unwrap_or(0.0)
    }

    fn add_clause(&mut self, forms: impl IntoIterator<Item = Form>) {
        let first = self.forms.len();
        self.forms.extend(forms);
        self.clauses.push((first..self.forms.len()).collect());
    }

    /// The clauses of `condition`. A part of a conjunction that would make too many is left out,
    /// which can only add to the unsafe case.
    fn multiply_out(
        &mut self,
        condition: &Condition,
        places: &mut HashMap<*const Comparison, usize>,
    ) -> Vec<Vec<usize>> {
        match condition {
            Condition::Compare(comparison) => {
                let place = places.entry(&raw const **comparison).or_insert_with(|| {
                    self.forms.push(Form::of(comparison));
                    self.forms.len() - 1
                });
                vec![vec![*place]]
            }
            Condition::Any(parts) => {
                parts.iter().flat_map(|part| self.multiply_out(part, places)).collect()
            }
            Condition::All(parts) => parts.iter().fold(vec![Vec::new()], |clauses, part| {
                let others = self.multiply_out(part, places);
                if clauses.len().min(others.len()) > 1 && clauses.len() * others.len() > MAX_CLAUSES
                {
                    return clauses;
                }
                let joined = |clause: &Vec<usize>| {
                    Vec::from_iter(others.iter().map(|other| [&clause[..], other].concat()))
                };
                clauses.iter().flat_map(joined).collect()
            }),
        }
    }
}

impl Form {
    pub(super) fn difference(a: Signal, b: Signal) -> Self {
        Self {
            terms: vec![(a, Interval::ONE), (b, -Interval::ONE)],
            constant: Interval::point(0.0),
        }
    }

    fn of(comparison: &Comparison) -> Self {
        let Enclosure { terms, constant } = comparison.enclosure();
        Self { terms: terms.into_iter().map(|(v, c)| (v.into(), c)).collect(), constant }
    }

    pub fn value(&self, signal: impl Fn(Signal) -> f64) -> f64 {
        self.terms
            .iter()
            .fold(self.constant.lo, |sum, &(term, coefficient)| sum + coefficient.lo * signal(term))
    }
}
