use fastrand::Rng;

use super::{Cubic, Cubics, Polynomials, Quintic, Segments, fit_quintics};
use crate::number::{Format, Mode, Rounding, Unary};

/// Checks the error bound at the ends of some segments of a binade, and inside them.
fn check_binade(function: Unary, binade: usize, points: usize, rng: &mut Rng) {
    // Its error is far below the hundredth of a margin that the cubics have to spare.
    let precise = Rounding::new(Format::ieee(46, 11), Mode::Even);
    let cubics = Cubics::of(function);
    let count = cubics.binade(binade).len() as u32;
    let length = (1 << 23) / count;
    for point in 0..points {
        let segment = [0, count - 1].get(point / 3).copied().unwrap_or_else(|| rng.u32(..count));
        let offset = [0, length - 1, rng.u32(..length)][point % 3];
        let x = f32::from_bits((binade as u32) << 23 | (segment * length + offset));
        let (y, truth) = (cubics.evaluate(x), function.rounded(x.into(), &precise).to_f64());
        let is_close = (y - truth).abs() <= Cubic::margin(y);
        let overflows = y.abs() == Cubic::OVERFLOW && truth / y >= 1.0;
        assert!(y.is_nan() || is_close || overflows, "{function} of {x:e} is {truth:e}, not {y:e}");
    }
}

#[test]
fn cubics_keep_their_error_bound() {
    let mut rng = Rng::with_seed(1);
    for function in Unary::samples() {
        for exponent in [0, 1, 100, 120, 126, 127, 128, 129, 150, 254, 255] {
            check_binade(function, exponent, 24, &mut rng);
            check_binade(function, exponent + 256, 24, &mut rng);
        }
    }
}

#[test]
#[ignore = "fits every binade of every function"]
fn cubics_keep_their_error_bound_in_every_binade() {
    let mut rng = Rng::with_seed(2);
    for function in Unary::samples() {
        (0..Cubics::BINADES).for_each(|binade| check_binade(function, binade, 60, &mut rng));
    }
}

#[test]
fn common_functions_have_a_cubic_for_nearly_every_finite_value() {
    for function in [Unary::Tanh, Unary::Sigmoid, Unary::Gelu, Unary::Exp] {
        let cubics = Cubics::of(function);
        for (index, segments) in (0..Cubics::BINADES).map(|index| (index, cubics.binade(index))) {
            let missing = segments.iter().filter(|cubic| cubic.0[0].is_nan()).count();
            let allowed = if index % 256 == 255 { 1 } else { segments.len() / 256 };
            assert!(missing <= allowed, "{function} lacks {missing} cubics in binade {index}");
        }
    }
}

#[test]
fn quintics_keep_their_error_bound() {
    let (mut rng, precise) = (Rng::with_seed(6), Rounding::new(Format::FP128, Mode::Even));
    let exponents = [0, 1, 100, 124, 126, 127, 128, 129, 130, 150, 254];
    for function in Unary::samples() {
        for binade in exponents.into_iter().flat_map(|exponent| [exponent, exponent + 256]) {
            let segments = fit_quintics(function, binade as usize);
            let length = (1 << 23) / segments.len() as u32;
            // The error is largest at the ends.
            for offset in [0, length - 1, rng.u32(..length), rng.u32(..length)] {
                let segment = rng.usize(..segments.len());
                let Some(Quintic { coefficients, error }) = segments[segment] else { continue };
                let x = f32::from_bits(binade << 23 | (segment as u32 * length + offset));
                let t = (f64::from(offset) / f64::from(length)).into();
                let step = |y, &c: &f64| precise.add(precise.mul(y, t), c.into());
                let y = coefficients.iter().rfold(0.0.into(), step);
                let truth = function.rounded(x.into(), &precise);
                let overflows = y.to_f64().abs() == Cubic::OVERFLOW && truth.abs() >= y.abs();
                let is_close = precise.add(y, -truth).to_f64().abs() <= error;
                assert!(is_close || overflows, "{function} of {x:e} is {truth}, not {y}");
            }
        }
    }
}

#[test]
fn polynomials_enclose_their_function() {
    let mut rng = Rng::with_seed(3);
    for function in Unary::samples() {
        let polynomials = Polynomials::of(function);
        for _ in 0..40 {
            let middle = (rng.f64() - 0.5) * 2f64.powi(rng.i32(-4..5));
            let reach = rng.f64() * 2f64.powi(rng.i32(-8..1));
            let Some(polynomial) = polynomials.covering(middle - reach, middle + reach) else {
                continue;
            };
            // The ends of the window, where the error is largest, and a point within.
            for s in [-1.0, 1.0, f64::from(rng.i32(-1024..1024)) / 1024.0] {
                let x = (s - polynomial.offset) / polynomial.scale;
                let sum = polynomial.higher.iter().rfold(0.0, |sum, c| (sum + c) * s);
                let [low, high] = polynomial.constants.map(|constant| sum + constant);
                let truth = function.rounded(x.into(), &Rounding::new(Format::FP64, Mode::Even));
                assert!((low..=high).contains(&truth.to_f64()), "{function} of {x:e} is {truth}");
            }
        }
    }
}

#[test]
fn common_functions_have_a_polynomial_for_every_short_range() {
    for function in [Unary::Tanh, Unary::Sigmoid, Unary::Gelu, Unary::GeluTanh, Unary::Exp] {
        for lo in (-40..40).map(|step| f64::from(step) / 10.0) {
            assert!(Polynomials::of(function).covering(lo, lo + 0.08).is_some(), "{function} {lo}");
        }
    }
}

/// Returns how many of the points got a result from a segment.
fn check_segments(function: Unary, segments: usize, points: usize, rng: &mut Rng) -> usize {
    let (all, nearest) = (Segments::of(function), Rounding::new(Format::FP64, Mode::Even));
    let mut settled = 0;
    for _ in 0..segments {
        let first = ((rng.f64() - 0.5) * 2f64.powi(rng.i32(-6..5))).to_bits() >> 44 << 44;
        // The ends of the segment come last, when it has been fitted.
        for offset in (0..points).map(|_| rng.u64(..1 << 44)).chain([0, (1 << 44) - 1]) {
            let x = f64::from_bits(first + offset);
            let Some(y) = all.rounded(x) else { continue };
            assert_eq!(y, function.rounded(x.into(), &nearest).to_f64(), "{function} of {x:e}");
            settled += 1;
        }
    }
    settled
}

#[test]
fn segments_give_the_reference_in_fp64() {
    let mut rng = Rng::with_seed(4);
    for function in Unary::samples() {
        let settled = check_segments(function, 8, 14, &mut rng);
        let is_common = matches!(function, Unary::Tanh | Unary::Gelu | Unary::Sigmoid | Unary::Exp);
        assert!(!is_common || settled > 80, "{function} settled only {settled}");
    }
}

#[test]
#[ignore = "runs the reference in fp64 on millions of values"]
fn segments_give_the_reference_in_fp64_at_length() {
    let mut rng = Rng::with_seed(5);
    Unary::samples().into_iter().for_each(|f| _ = check_segments(f, 200, 300, &mut rng));
}
