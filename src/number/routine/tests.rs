//! What the bounds take for granted of each routine. scripts/runtimes compares them with the runtimes.

use fastrand::Rng;
use rayon::prelude::*;

use super::fixed_point::{self, LEAST_TOTAL, MOST_TOTAL};
use super::{Exactly, Mlas, Multiplier, Singles};
use crate::number::{Binary, Format, Mode, Rounding, Value};

/// The processor's own operations.
struct Native;

impl Singles for Native {
    type Number = f32;

    fn constant(&mut self, number: f32) -> f32 {
        number
    }

    fn join(&mut self, a: f32, operator: Binary, b: f32) -> f32 {
        match operator {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Min => a.min(b),
            _ => a.max(b),
        }
    }

    fn mul_add(&mut self, a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    fn if_less(&mut self, [a, b]: [f32; 2], yes: f32, no: f32) -> f32 {
        if a < b { yes } else { no }
    }

    fn power_of_two(&mut self, exponent: f32) -> f32 {
        f32::from_bits(((exponent as i32 + 127) as u32) << 23)
    }
}

/// Right to some 50 bits, where the bounds have 7 digits and some room.
fn exact(function: Mlas, x: f64) -> f64 {
    let cubic = std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x);
    match function {
        Mlas::Tanh => x.tanh(),
        Mlas::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Mlas::Erf => pxfm::f_erf(x),
        Mlas::Gelu => x / 2.0 * pxfm::f_erfc(-x * std::f64::consts::FRAC_1_SQRT_2),
        Mlas::GeluTanh => x / (1.0 + (-2.0 * cubic).exp()),
        Mlas::Exp => x.exp(),
    }
}

/// Checks every `stride`th value of fp32, and returns the largest share of the error that is allowed.
fn assert_accurate(function: Mlas, stride: u32) -> f64 {
    let accuracy = function.accuracy();
    let ([least, most], [start, end]) = (accuracy.results, accuracy.varies);
    let ends = accuracy.varies.map(|x| function.apply(&mut Native, x));
    let share = |x: f32| {
        let y = function.apply(&mut Native, x);
        assert!(least <= y && y <= most, "{function:?} of {x:e} is {y:e}");
        assert!(
            (x >= start || y == ends[0]) && (x <= end || y == ends[1]),
            "{function:?} of {x:e}"
        );
        assert!(
            !accuracy.keeps_sign || y == 0.0 || (y < 0.0) == (x < 0.0),
            "{function:?} of {x:e}"
        );
        let truth = exact(function, x.into());
        let allowed = accuracy.absolute + accuracy.relative * truth.abs();
        if x <= accuracy.reach { (f64::from(y) - truth).abs() / allowed } else { 0.0 }
    };
    let values = (0..=u32::MAX / stride).into_par_iter().map(|k| f32::from_bits(k * stride));
    let shares = values.filter(|x| x.is_finite()).map(|x| (share(x), x));
    let (worst, at) = shares.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    assert!(worst < 0.9999, "{function:?} of {at:e} errs by {worst} of what is allowed");
    worst
}

#[test]
fn functions_are_as_accurate_as_stated_on_a_sample() {
    for function in Mlas::ALL {
        assert!(assert_accurate(function, 20_011) > 0.5, "{function:?}");
    }
}

#[test]
#[ignore = "takes minutes"]
fn functions_are_as_accurate_as_stated_at_every_value() {
    for function in Mlas::ALL {
        println!("{function:?}: {} of the error that is allowed", assert_accurate(function, 1));
    }
}

/// The tests above thus speak of the reference's functions.
#[test]
fn functions_are_the_same_in_integers_and_on_the_processor() {
    let mut rng = Rng::with_seed(0);
    for function in Mlas::ALL.repeat(3000) {
        let x = if rng.bool() { f32::from_bits(rng.u32(..0x7f80_0000)) } else { rng.f32() * 10.0 };
        let x = if rng.bool() { x } else { -x };
        let native = Value::from(function.apply(&mut Native, x));
        assert_eq!(function.apply(&mut Exactly, x.into()), native, "{function:?} of {x:e}");
    }
}

#[test]
fn a_multiplier_rounds_twice_and_stays_within_its_error() {
    let (mut rng, mut nearest) = (Rng::with_seed(0), 0f64);
    let away = Rounding::new(Format::integer(32), Mode::Away);
    for _ in 0..100_000 {
        // Short fractions make ties.
        let digits = rng.choice([2, 4, 52]).unwrap();
        let factor =
            (rng.u64(1 << digits..2 << digits) as f64) * 2f64.powi(rng.i32(-30..8) - digits);
        let own = Multiplier::nearest(factor).unwrap();
        assert!((own.factor() - factor).abs() <= factor * 2f64.powi(-31));
        let x = rng.choice([i32::MAX, -i32::MAX, rng.clone().i32(..)]).unwrap() / (1 << own.left);
        let x = x >> rng.choice([0, 8, 16, 24]).unwrap().max(u32::from(x < 0));
        assert!(own.takes(x.unsigned_abs().into()));

        let product = (i128::from(x) << own.left) * i128::from(own.fraction);
        let high = (product + (1 << 30)).div_euclid(1 << 31);
        let result = own.apply(x);
        assert_eq!(
            away.round(Value::from(high as f64).scaled(-(own.right as i32))),
            f64::from(result).into()
        );
        let places = 31 + own.right;
        let error =
            ((i128::from(result) << places) - product).abs() as f64 / 2f64.powi(places as i32);
        assert!(error <= own.error(), "{own:?} of {x}");
        nearest = nearest.max(if own.right > 0 { error / own.error() } else { 0.0 });
    }
    assert_eq!(nearest, 1.0);
}

#[test]
fn a_share_is_all_but_correctly_rounded() {
    let mut rng = Rng::with_seed(0);
    for _ in 0..200_000 {
        let anywhere = (rng.i32(..=MOST_TOTAL).max(0) >> rng.u8(..9)).max(LEAST_TOTAL);
        let total = rng.choice([LEAST_TOTAL, MOST_TOTAL, anywhere, anywhere]).unwrap();
        let power = if rng.bool() { i32::MAX } else { rng.i32(0..) };
        let share = fixed_point::share(power, fixed_point::reciprocal(total));
        let error = f64::from(share) - f64::from(power) / f64::from(total) / 16.0;
        assert!(error.abs() <= 0.5 + 2f64.powi(-12), "{power} of {total}");
    }
}
