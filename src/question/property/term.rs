//! Arithmetic in a declared floating-point type, where each operation is rounded.

use super::Variable;
use crate::number::enclosure::Interval;
use crate::number::{Binary, Extent, Format, Mode, Overflow, Rounding, Value};

/// [`Term::safe_magnitude`] is a power of two within these, which linear bounds can work with.
const SAFE_EXPONENTS: std::ops::RangeInclusive<i32> = -330..=330;

/// A variable, and what is done to it in turn. Rounded sums and products commute, so any linear
/// expression can start from one of its variables.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    first: Variable,
    steps: Vec<Step>,
}

/// Each result is rounded to nearest in the format.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Negate,
    /// `Add`, `Mul` or `Div` by a finite constant. A divisor is not zero.
    With(Binary, Value, Format),
    Add(Term, Format),
}

/// Σ coefficient·variable + constant, for some numbers within these intervals. They may differ from
/// point to point, and a variable may come several times.
pub(crate) struct Enclosure {
    pub terms: Vec<(Variable, Interval)>,
    pub constant: Interval,
}

impl From<Variable> for Term {
    fn from(first: Variable) -> Self {
        Self { first, steps: Vec::new() }
    }
}

impl Term {
    pub(super) fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// The variable, if the term is no more than that.
    pub fn plain(&self) -> Option<Variable> {
        self.steps.is_empty().then_some(self.first)
    }

    /// The variable, if it reads only one, and that once.
    pub(super) fn sole_variable(&self) -> Option<Variable> {
        (!self.steps.iter().any(|step| matches!(step, Step::Add(..)))).then_some(self.first)
    }

    pub fn for_each_variable(&self, visit: &mut impl FnMut(Variable)) {
        visit(self.first);
        for step in &self.steps {
            if let Step::Add(addend, _) = step {
                addend.for_each_variable(visit);
            }
        }
    }

    /// Encloses its values, given those `of` each variable. At one point it is exact.
    #[inline]
    pub fn extent(&self, of: &impl Fn(Variable) -> Extent) -> Extent {
        self.steps.iter().fold(of(self.first), |x, step| match *step {
            Step::Negate => Extent { min: -x.max, max: -x.min, ..x },
            Step::With(operator, constant, format) => {
                combine(x, operator, Extent::of(constant), format)
            }
            Step::Add(ref addend, format) => combine(x, Binary::Add, addend.extent(of), format),
        })
    }

    /// Adds `factor` times the term to `sum`. That is right wherever no operation overflows.
    ///
    /// Rounding x gives x·(1 + δ) + η, where δ is at most half a last place of 1, and η at most half
    /// of the least subnormal. So each step widens the factor of all that came before it.
    pub(super) fn enclose(&self, mut factor: Interval, sum: &mut Enclosure) {
        let within = |exponent| {
            let radius = Value::power_of_two(exponent);
            Interval::between(-radius, radius)
        };
        for step in self.steps.iter().rev() {
            if let Step::With(.., format) | Step::Add(_, format) = step {
                sum.constant = sum.constant + factor * within(format.last_place() - 1);
                factor = factor * (Interval::ONE + within(-(format.fraction_bits() as i32) - 1));
            }
            match *step {
                Step::Negate => factor = -factor,
                Step::With(Binary::Mul, c, _) => factor = factor * Interval::between(c, c),
                Step::With(Binary::Div, c, _) => factor = factor / Interval::between(c, c),
                Step::With(_, c, _) => {
                    sum.constant = sum.constant + factor * Interval::between(c, c);
                }
                Step::Add(ref addend, _) => addend.enclose(factor, sum),
            }
        }
        sum.terms.push((self.first, factor));
    }

    /// No operation overflows while the magnitude of every variable is below this.
    pub(super) fn safe_magnitude(&self) -> f64 {
        let exponents = Vec::from_iter(SAFE_EXPONENTS);
        let safe = exponents.partition_point(|&e| self.reach(Value::power_of_two(e)).is_finite());
        exponents[..safe].last().map_or(0.0, |&e| Value::power_of_two(e).to_f64())
    }

    /// Bounds its magnitude from that of the variables. Rounding upward is above rounding to
    /// nearest, and an overflow on the way leaves a result that isn't finite.
    fn reach(&self, variables: Value) -> Value {
        let up =
            |format| Rounding { overflow: Overflow::Infinity, ..Rounding::new(format, Mode::Up) };
        self.steps.iter().fold(variables, |x, step| match *step {
            Step::Negate => x,
            Step::With(operator, constant, format) => {
                operator.apply(x, constant.abs(), &up(format))
            }
            Step::Add(ref addend, format) => up(format).add(x, addend.reach(variables)),
        })
    }
}

/// A sum, or an operation with one constant. On finite operands each is monotonic, so the results
/// lie between those of the lower ends and of the upper ends.
fn combine(a: Extent, operator: Binary, b: Extent, format: Format) -> Extent {
    let apply = |a, b| operator.apply(a, b, &Rounding::new(format, Mode::Even));
    if let (Some(a), Some(b)) = (a.single(), b.single()) {
        return Extent::of(apply(a, b));
    }
    let (one, other) = (apply(a.min, b.min), apply(a.max, b.max));
    if a.is_finite() && b.is_finite() && !one.is_nan() && !other.is_nan() {
        Extent::between(one.min(other), one.max(other))
    } else {
        Extent::anything()
    }
}
