//! Elementary functions at any precision: reduce the argument, then sum a series.
//!
//! Every step is interval arithmetic, so a poor reduction could widen a result but never falsify
//! it.
//! The formulas avoid cancellation, and so keep relative precision. Those that take `x` by value
//! expect a point; [`BigInterval::map_rising`] extends them to intervals.

use dashu_int::IBig;

use super::big_interval::{BigInterval, integer};
use super::dyadic::{Dyadic, EXPONENT_BITS};
use super::series::{ln2, pi, series};

/// Angles from 2 to this power on would need too many bits of π.
pub(crate) const MAX_ANGLE_BITS: isize = 1 << 16;

/// The integer nearest to the lower end.
fn nearest(x: &BigInterval) -> IBig {
    (x.lo.floor(1) + 1u8) >> 1
}

/// The k and r with `x` = k·`period` + r, working with `extra` bits more.
fn reduce(
    x: &BigInterval,
    period: impl Fn(usize) -> BigInterval,
    extra: usize,
) -> (IBig, BigInterval) {
    let Ok(length) = usize::try_from(x.magnitude()) else { return (IBig::ZERO, x.clone()) };
    let rough = length + 16;
    let k = nearest(&(x.clone().with_bits(rough) / period(rough)));
    let rest = x - period(x.bits + length + extra) * integer(k.clone());
    (k, rest.with_bits(x.bits))
}

/// For |x| ≤ 1.
fn small_expm1(x: &BigInterval) -> BigInterval {
    x * series(x, |k| (1, k + 1))
}

/// Encloses e^x and 2^x alike, where their exponent would be out of range.
fn beyond_range(x: &BigInterval) -> Option<BigInterval> {
    const LENGTH: usize = EXPONENT_BITS - 2;
    (x.magnitude() > LENGTH as isize).then(|| {
        let edge = Dyadic::new(1, IBig::ONE << LENGTH);
        let large = BigInterval { lo: edge, hi: Dyadic::infinity(), bits: x.bits };
        if x.lo.is_negative() { integer(1) / large } else { large }
    })
}

pub(super) fn exp(x: BigInterval) -> BigInterval {
    beyond_range(&x).unwrap_or_else(|| {
        let (k, rest) = reduce(&x, ln2, 0);
        (small_expm1(&rest) + integer(1)).scaled(k)
    })
}

pub(super) fn exp2(x: BigInterval) -> BigInterval {
    beyond_range(&x).unwrap_or_else(|| {
        let k = nearest(&x);
        let rest = (&x - integer(k.clone())) * ln2(x.bits);
        (small_expm1(&rest) + integer(1)).scaled(k)
    })
}

pub(super) fn expm1(x: BigInterval) -> BigInterval {
    // Ending exactly at x settles a tie in α·expm1(x) however tiny x is.
    if x.magnitude() <= 0 { small_expm1(&x).at_least(x.lo) } else { exp(x) - integer(1) }
}

/// For |x| ≤ 1/2, as 2·atanh(x/(2 + x)).
fn small_log1p(x: &BigInterval) -> BigInterval {
    let t = x / (x + integer(2));
    (series(&(&t * &t), |k| (2 * k - 1, 2 * k + 1)) * t).scaled(1)
}

/// The k and log m with `x` = 2^k·m and 3/4 ≤ m < 3/2.
fn split_log(x: &BigInterval) -> (BigInterval, BigInterval) {
    let top = x.lo.top();
    let k = if x.lo < Dyadic::new(3, &top - 2u8) { top - 1u8 } else { top };
    let m = BigInterval::point(x.lo.clone().scaled(-&k), x.bits);
    (integer(k), small_log1p(&(m - integer(1))))
}

pub(super) fn log(x: BigInterval) -> BigInterval {
    if x.lo.is_infinite() {
        return x;
    }
    let (k, rest) = split_log(&x);
    ln2(x.bits) * k + rest
}

pub(super) fn log2(x: BigInterval) -> BigInterval {
    if x.lo.is_infinite() {
        return x;
    }
    let (k, rest) = split_log(&x);
    rest / ln2(x.bits) + k
}

pub(super) fn log1p(x: BigInterval) -> BigInterval {
    if x.magnitude() < 0 { small_log1p(&x) } else { (x + integer(1)).map_rising(log) }
}

/// Extends an odd function from the numbers that are not negative.
fn odd(x: BigInterval, f: impl Fn(BigInterval) -> BigInterval) -> BigInterval {
    if x.lo.is_negative() { -f(-x) } else { f(x) }
}

pub(super) fn atan(x: BigInterval) -> BigInterval {
    // Two halvings of the angle take t from at most 1 to below 1/5.
    let halve = |t: BigInterval| &t / ((&t * &t + integer(1)).sqrt() + integer(1));
    let up_to_one = |t: BigInterval| {
        let t = halve(halve(t));
        (series(&-(&t * &t), |k| (2 * k - 1, 2 * k + 1)) * t).scaled(2)
    };
    odd(x, |x| {
        if x.magnitude() <= 0 {
            up_to_one(x)
        } else {
            pi(x.bits).scaled(-1) - up_to_one(integer(1) / x)
        }
    })
}

pub(super) fn sinh(x: BigInterval) -> BigInterval {
    odd(x, |x| {
        let u = expm1(x);
        (&u / (&u + integer(1)) + u).scaled(-1)
    })
}

/// For x ≥ 0.
pub(super) fn cosh(x: BigInterval) -> BigInterval {
    let power = exp(x);
    (integer(1) / &power + power).scaled(-1).at_least(Dyadic::ONE)
}

pub(super) fn tanh(x: BigInterval) -> BigInterval {
    odd(x, |x| {
        let u = expm1(BigInterval::point(-x.lo.clone().scaled(1), x.bits));
        (-(&u / (&u + integer(2)))).at_most(x.hi.min(Dyadic::ONE))
    })
}

pub(super) fn sigmoid(x: BigInterval) -> BigInterval {
    integer(1) / (exp(-x) + integer(1))
}

pub(super) fn erf(x: BigInterval) -> BigInterval {
    odd(x, |x| {
        let (square, bits) = (&x * &x, x.bits);
        // 1 - erf x ≤ exp(-x²), and ln 2 < 3/4.
        if square.lo > Dyadic::new(3 * bits, -2) {
            return integer(1)
                - BigInterval { lo: Dyadic::ZERO, hi: Dyadic::new(1, -(bits as isize)), bits };
        }
        let sum = series(&square.clone().scaled(1), |k| (1, 2 * k + 1));
        (sum * (-square).map_rising(exp) * x / pi(bits).sqrt()).scaled(1).at_most(Dyadic::ONE)
    })
}

pub(super) fn erfc(x: BigInterval) -> BigInterval {
    let (square, bits) = (&x * &x, x.bits);
    if !x.lo.is_positive() || square.lo <= Dyadic::new(3 * bits, -2) {
        // Where x is positive, the subtraction cancels about 2x² bits at most.
        let lost = if x.lo.is_positive() { 2 << square.magnitude().max(0) } else { 0 };
        return (integer(1) - erf(x.with_bits(bits + lost))).with_bits(bits);
    }
    // The asymptotic series 1 - 1/(2x²) + 1·3/(2x²)² - … has its true sum between any two partial
    // sums in a row. Its terms fall to about exp(-x²), which is below 2^-bits here.
    let step = integer(-1) / square.clone().scaled(1);
    let (mut sum, mut term) = (integer(0), integer(1).with_bits(bits));
    for k in 0..3 * bits / 4 {
        if term.magnitude() < -(bits as isize) {
            break;
        }
        sum = sum + &term;
        term = term * &step * integer(2 * k + 1);
    }
    (&sum + term).hull(sum) * (-square).map_rising(exp) / (x * pi(bits).sqrt())
}

/// `quarters`·π/2 + `rest`, where |`rest`| < 1 and its sign is known.
struct Angle {
    quarters: IBig,
    rest: BigInterval,
}

impl Angle {
    fn new(x: &Dyadic, bits: usize) -> Self {
        let x = BigInterval::point(x.clone(), bits);
        let mut extra = 16;
        // Near a multiple of π/2 the leading bits cancel, though never all, as π is irrational.
        loop {
            let (quarters, rest) = reduce(&x, |bits| pi(bits).scaled(-1), extra);
            let size = rest.clone().abs().lo.magnitude();
            if quarters.is_zero() || size > 8 - extra as isize {
                return Self { quarters, rest };
            }
            extra *= 4;
        }
    }

    /// The last multiple of π/2 at or below the angle.
    fn floor(&self) -> IBig {
        &self.quarters - u8::from(self.rest.lo.is_negative())
    }

    /// The sine of the angle plus `phase`·π/2.
    fn sin(&self, phase: u8) -> BigInterval {
        let quadrant = (&self.quarters + phase) & 3u8;
        let z = -(&self.rest * &self.rest);
        let size = if quadrant.is_multiple_of(2) {
            series(&z, |k| (1, 2 * k * (2 * k + 1))) * &self.rest
        } else {
            series(&z, |k| (1, 2 * k * (2 * k - 1))).at_most(Dyadic::ONE)
        };
        if quadrant < 2 { size } else { -size }
    }
}

/// An interval of angles, by its ends.
pub(super) struct AngleRange {
    first: Angle,
    /// `None` for a point.
    last: Option<Angle>,
}

impl AngleRange {
    /// `None` where the angles are too large to reduce.
    pub fn new(x: &BigInterval) -> Option<Self> {
        (x.magnitude() <= MAX_ANGLE_BITS).then(|| Self {
            first: Angle::new(&x.lo, x.bits),
            last: (!x.is_point()).then(|| Angle::new(&x.hi, x.bits)),
        })
    }

    /// Whether it passes (4n + `quadrant`)·π/2 for some n, after its start.
    fn passes(&self, quadrant: u8) -> bool {
        let turns = |angle: &Angle| (angle.floor() - quadrant) >> 2;
        self.last.as_ref().is_some_and(|last| turns(last) != turns(&self.first))
    }

    fn at_ends(&self, f: impl Fn(&Angle) -> BigInterval) -> BigInterval {
        self.last.iter().map(&f).fold(f(&self.first), BigInterval::hull)
    }

    /// The sine where `phase` is 0, and the cosine where it is 1.
    pub fn sin(&self, phase: u8) -> BigInterval {
        let turns = [(1 - phase, 1), (3 - phase, -1)];
        let passed = turns.into_iter().filter(|&(quadrant, _)| self.passes(quadrant));
        passed.fold(self.at_ends(|angle| angle.sin(phase)), |range, (_, y)| range.hull(integer(y)))
    }

    /// `None` where it passes a pole.
    pub fn tan(&self) -> Option<BigInterval> {
        let smooth = !self.passes(1) && !self.passes(3);
        smooth.then(|| self.at_ends(|angle| angle.sin(0) / angle.sin(1)))
    }
}
