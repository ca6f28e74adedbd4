//! The bound of a box that a comparison of one input amounts to.

use dashu_base::Sign;

use super::cases::{Bound, Formula};
use super::{Comparison, Limit, Term, Variable};
use crate::number::{Extent, Format, Rational, Value};

/// `None` unless `comparison` reads one input and nothing else. `declared` is the type of its
/// arithmetic, if that rounds.
pub(super) fn as_bound(comparison: &Comparison, declared: Option<Format>) -> Option<Formula> {
    let [(term, coefficient)] = &comparison.terms[..] else { return None };
    let Variable::Input(input) = term.sole_variable()? else { return None };
    if coefficient.exact.is_zero() {
        return None;
    }
    let on_term = Bound {
        input,
        is_upper: coefficient.exact.sign() == Sign::Negative,
        limit: Limit {
            at: -comparison.constant.exact.clone() / &coefficient.exact,
            strict: comparison.strict,
        },
    };
    match term.plain() {
        Some(_) => Some(Formula::Bound(on_term)),
        None => solve(term, &on_term, declared?),
    }
}

/// Finds by bisection the values of `format` at which `term` keeps to `bound`.
///
/// Each step of the term is monotonic, so its truth changes at most once. A NaN would break that,
/// but it takes an overflow, and so shows at an end of the format too.
fn solve(term: &Term, bound: &Bound, format: Format) -> Option<Formula> {
    let holds_at = |x: Value| {
        let value = term.extent(&|_| Extent::of(x)).single().filter(|value| !value.is_nan())?;
        let order = match value.is_finite() {
            true => value.to_rational().cmp(&bound.limit.at),
            false => value.cmp(&Value::ZERO),
        };
        Some(if order.is_eq() { !bound.limit.strict } else { order.is_lt() == bound.is_upper })
    };
    let (mut lo, mut hi) = (-format.largest()?, format.largest()?);
    let is_upper = holds_at(lo)?;
    if holds_at(hi)? == is_upper {
        return Some(Formula::constant(is_upper));
    }
    while let steps @ 2.. = format.steps(lo, hi)? {
        let middle = format.advance(lo, steps / 2);
        *(if holds_at(middle)? == is_upper { &mut lo } else { &mut hi }) = middle;
    }
    // As in a plain bound, a strict one names the first value that is left out.
    let strict = bound.limit.strict;
    let at: Rational = if is_upper == strict { hi } else { lo }.to_rational();
    Some(Formula::Bound(Bound { input: bound.input, is_upper, limit: Limit { at, strict } }))
}
