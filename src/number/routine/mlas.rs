//! The functions of onnxruntime's library MLAS, as a processor with FMA works them out.
//!
//! Each is written once, over the operations that an engine supplies. The coefficients are MLAS's.
#![expect(clippy::excessive_precision, reason = "the coefficients stand as they were published")]

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use crate::number::Binary::{self, Add, Div, Max, Min, Mul, Sub};
use crate::number::Unary;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mlas {
    Tanh,
    Sigmoid,
    Erf,
    Gelu,
    GeluTanh,
    /// That of `Softmax`, which gives 0 in place of most subnormals.
    Exp,
}

/// The operations of fp32. What they make of NaN is left open, unless they give it back.
pub(crate) trait Singles {
    type Number: Copy;

    fn constant(&mut self, number: f32) -> Self::Number;
    /// `Add`, `Sub`, `Mul`, `Div`, `Min` or `Max`.
    fn join(&mut self, a: Self::Number, operator: Binary, b: Self::Number) -> Self::Number;
    /// Rounds once.
    fn mul_add(&mut self, a: Self::Number, b: Self::Number, c: Self::Number) -> Self::Number;
    /// `yes` where the first of `pair` is less than the second.
    fn if_less(
        &mut self,
        pair: [Self::Number; 2],
        yes: Self::Number,
        no: Self::Number,
    ) -> Self::Number;
    /// What [`Self::if_less`] would choose, if that is known and the same for all of a number's lanes.
    #[inline(always)]
    fn is_less(&mut self, _: [Self::Number; 2]) -> Option<bool> {
        None
    }
    /// For an integer from -127 to 127. The least gives 0.
    fn power_of_two(&mut self, exponent: Self::Number) -> Self::Number;
}

/// What holds of a function at each finite value of fp32. An ignored test tries them all.
pub(crate) struct Accuracy {
    /// Where the exact function is y, the result lies within `absolute` + `relative`·|y| of it.
    pub absolute: f64,
    pub relative: f64,
    /// That holds for arguments up to this.
    pub reach: f32,
    /// The least and the greatest result.
    pub results: [f32; 2],
    /// The result is constant outside these arguments.
    pub varies: [f32; 2],
    /// Whether no result has the opposite sign of its argument.
    pub keeps_sign: bool,
}

const TANH_END: f32 = 9.0;
const SIGMOID_END: f32 = 18.0;
const ERF_END: f32 = 3.925;
/// The upper end is ours. `Softmax` has no argument above 0.
const EXP_ENDS: [f32; 2] = [-88.3762626647949, 88.0];

// Each polynomial starts with its highest power.
#[rustfmt::skip]
mod polynomials {
    pub const TANH: [&[f32]; 2] = [
        &[-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08,
          1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03],
        &[1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03],
    ];
    pub const SIGMOID: [&[f32]; 2] = [
        &[4.37031012579801e-11, 1.15627324459942e-07, 6.08574864600143e-05, 8.51377133304701e-03,
          2.48287947061529e-01],
        &[6.10247389755681e-13, 5.76102136993427e-09, 6.29106785017040e-06, 1.70198817374094e-03,
          1.16817656904453e-01, 9.93151921023180e-01],
    ];
    pub const ERF_NEAR_ZERO: &[f32] =
        &[-5.99104969e-4, 4.99339588e-3, -2.67667342e-2, 1.12818025e-1, -3.76124859e-1, 1.28379151e-1];
    pub const ERF_EXPONENT: &[f32] = &[1.72948930e-5, -3.83208680e-4, 3.88393435e-3, -2.42545605e-2,
        1.06777847e-1, 6.34846687e-1, 1.28717512e-1];
    pub const EXP_IN_ERF: &[f32] =
        &[1.38319808e-3, 8.37550033e-3, 4.16689515e-2, 1.66664466e-1, 4.99999851e-1, 1.0, 1.0];
    pub const EXP: &[f32] =
        &[1.37805939e-3, 8.37312452e-3, 4.16695364e-2, 1.66664720e-1, 4.99999851e-1, 1.0, 1.0];
}

impl Mlas {
    pub const ALL: [Self; 6] =
        [Self::Tanh, Self::Sigmoid, Self::Erf, Self::Gelu, Self::GeluTanh, Self::Exp];

    /// The function that it stands for.
    pub fn exact(self) -> Unary {
        match self {
            Self::Tanh => Unary::Tanh,
            Self::Sigmoid => Unary::Sigmoid,
            Self::Erf => Unary::Erf,
            Self::Gelu => Unary::Gelu,
            Self::GeluTanh => Unary::GeluTanh,
            Self::Exp => Unary::Exp,
        }
    }

    pub fn accuracy(self) -> Accuracy {
        let (all, above_one) = ([f32::MIN, f32::MAX], 1.0 + 2.0 * f32::EPSILON);
        let around = |end: f32| [-end, end];
        let (absolute, relative, results, varies) = match self {
            Self::Tanh => (2e-42, 3.4e-7, around(above_one), around(TANH_END)),
            Self::Sigmoid => (1.8e-7, 0.0, [0.0, 1.0 + f32::EPSILON], around(SIGMOID_END)),
            Self::Erf => (1e-42, 1e-7, around(1.0), around(ERF_END)),
            Self::Gelu => (1e-7, 1.5e-7, [-0.17, f32::MAX], all),
            Self::GeluTanh => (8e-7, 2.2e-7, [-0.171, f32::MAX], all),
            Self::Exp => (8.4e-39, 1e-7, [0.0, f32::MAX], EXP_ENDS),
        };
        let reach = if self == Self::Exp { EXP_ENDS[1] } else { f32::MAX };
        let keeps_sign = matches!(self, Self::Tanh | Self::Erf | Self::Gelu);
        Accuracy { absolute, relative, reach, results, varies, keeps_sign }
    }

    /// NaN gives NaN if each operation gives it back.
    #[inline(always)]
    pub fn apply<S: Singles>(self, s: &mut S, x: S::Number) -> S::Number {
        match self {
            Self::Tanh => odd_quotient(s, x, TANH_END, polynomials::TANH),
            Self::Sigmoid => {
                let centred = odd_quotient(s, x, SIGMOID_END, polynomials::SIGMOID);
                let shifted = with(s, centred, Add, 0.5);
                with(s, shifted, Max, 0.0)
            }
            Self::Erf => erf(s, x),
            Self::Gelu => {
                let scaled = with(s, x, Mul, FRAC_1_SQRT_2);
                let curve = erf(s, scaled);
                gated(s, x, curve)
            }
            Self::GeluTanh => {
                let scaled = with(s, x, Mul, 0.035677408136300125);
                let square = s.join(scaled, Mul, x);
                let slope = with(s, square, Add, 0.7978845608028654);
                let cubic = s.join(slope, Mul, x);
                let curve = odd_quotient(s, cubic, TANH_END, polynomials::TANH);
                gated(s, x, curve)
            }
            Self::Exp => {
                let x = clamped(s, x, EXP_ENDS);
                exp(s, x, polynomials::EXP)
            }
        }
    }
}

#[inline(always)]
fn with<S: Singles>(s: &mut S, a: S::Number, operator: Binary, b: f32) -> S::Number {
    let b = s.constant(b);
    s.join(a, operator, b)
}

#[inline(always)]
fn clamped<S: Singles>(s: &mut S, x: S::Number, [least, most]: [f32; 2]) -> S::Number {
    let raised = with(s, x, Max, least);
    with(s, raised, Min, most)
}

#[inline(always)]
fn horner<S: Singles>(s: &mut S, x: S::Number, coefficients: &[f32]) -> S::Number {
    let mut sum = s.constant(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        let coefficient = s.constant(coefficient);
        sum = s.mul_add(sum, x, coefficient);
    }
    sum
}

/// x·p(x²) / q(x²), with x kept within ±`end`.
#[inline(always)]
fn odd_quotient<S: Singles>(s: &mut S, x: S::Number, end: f32, [p, q]: [&[f32]; 2]) -> S::Number {
    let x = clamped(s, x, [-end, end]);
    let square = s.join(x, Mul, x);
    let even = horner(s, square, p);
    let (above, below) = (s.join(even, Mul, x), horner(s, square, q));
    s.join(above, Div, below)
}

/// (x/2)·(`curve` + 1).
#[inline(always)]
fn gated<S: Singles>(s: &mut S, x: S::Number, curve: S::Number) -> S::Number {
    let (gate, half) = (with(s, curve, Add, 1.0), with(s, x, Mul, 0.5));
    s.join(half, Mul, gate)
}

/// 2^m times a polynomial of x - m·log 2, where the logarithm is taken away in two parts.
#[inline(always)]
fn exp<S: Singles>(s: &mut S, x: S::Number, polynomial: &[f32]) -> S::Number {
    // At this size, the values of fp32 are the integers.
    let (anchor, log2_e) = (s.constant(12_582_912.0), s.constant(LOG2_E));
    let anchored = s.mul_add(x, log2_e, anchor);
    let m = s.join(anchored, Sub, anchor);
    let (high, low) = (s.constant(-6.93145752e-1), s.constant(-1.42860677e-6));
    let rough = s.mul_add(m, high, x);
    let rest = s.mul_add(m, low, rough);
    let (fraction, power) = (horner(s, rest, polynomial), s.power_of_two(m));
    s.join(fraction, Mul, power)
}

#[inline(always)]
fn erf<S: Singles>(s: &mut S, x: S::Number) -> S::Number {
    let (zero, border) = (s.constant(0.0), s.constant(0.921875));
    let opposite = s.join(zero, Sub, x);
    let size = s.join(x, Max, opposite);
    let size = with(s, size, Min, ERF_END);
    let result = match s.is_less([border, size]) {
        Some(true) => erf_far(s, size),
        Some(false) => erf_near(s, size),
        None => {
            let (far, near) = (erf_far(s, size), erf_near(s, size));
            s.if_less([border, size], far, near)
        }
    };
    let negative = s.join(zero, Sub, result);
    s.if_less([x, zero], negative, result)
}

#[inline(always)]
fn erf_near<S: Singles>(s: &mut S, size: S::Number) -> S::Number {
    let square = s.join(size, Mul, size);
    let excess = horner(s, square, polynomials::ERF_NEAR_ZERO);
    s.mul_add(excess, size, size)
}

#[inline(always)]
fn erf_far<S: Singles>(s: &mut S, size: S::Number) -> S::Number {
    let (zero, one) = (s.constant(0.0), s.constant(1.0));
    let excess = horner(s, size, polynomials::ERF_EXPONENT);
    let exponent = s.mul_add(excess, size, size);
    let exponent = s.join(zero, Sub, exponent);
    let complement = exp(s, exponent, polynomials::EXP_IN_ERF);
    s.join(one, Sub, complement)
}
