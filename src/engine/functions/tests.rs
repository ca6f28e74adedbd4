use fastrand::Rng;

use super::{Cubic, Cubics};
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
        for (index, segments) in Cubics::of(function).binades().into_iter().enumerate() {
            let missing = segments.iter().filter(|cubic| cubic.0[0].is_nan()).count();
            let allowed = if index % 256 == 255 { 1 } else { segments.len() / 256 };
            assert!(missing <= allowed, "{function} lacks {missing} cubics in binade {index}");
        }
    }
}
