//! Sums of products, whose remainders are bounded together.

use fastrand::Rng;

use super::{Boxed, points};
use crate::number::enclosure::Interval;
use crate::number::{Format, Rational, Value};
use crate::question::target::Target;

/// The top of the lowered plane over `part` of the box, after a check at each point of that part.
fn top_on(text: &str, whole: &[Vec<Value>], part: &[Vec<Value>]) -> f64 {
    let target: Target = text.parse().unwrap();
    let mut relaxation = Boxed::new(whole, Format::FP64).relaxation;
    let node = relaxation.add_target(&target).unwrap();
    let mut planes = relaxation.planes(&[node]);
    let ends = part.iter().map(|side| Interval::between(side[0], side[side.len() - 1]));
    relaxation.lower_over_products(&mut planes, &Vec::from_iter(ends));

    let exact = |number: f64| Value::from(number).to_rational();
    let height = |point: Vec<Value>| {
        let terms = planes[0].slopes.iter().zip(&point).map(|(&s, at)| exact(s) * at.to_rational());
        let height = terms.fold(exact(planes[0].constant), |sum: Rational, term| sum + term);
        let sides: Vec<_> = point.iter().map(|&value| (value, value)).collect();
        let truth = target.enclose_precisely(&sides, 100).unwrap().hi.unwrap();
        assert!(truth <= height, "{text} at {point:?}");
        Interval::of_rational(&height).hi
    };
    points(part).into_iter().map(height).fold(f64::NEG_INFINITY, f64::max)
}

fn side(first: f64, step: f64) -> Vec<Value> {
    (0..5).map(|k| Value::from(first + f64::from(k) * step)).collect()
}

#[test]
fn a_concave_form_costs_nothing() {
    let sides = [side(-1.0, 0.5), side(-1.0, 0.5)];
    let top = top_on("x*(y - 2*x) + y*(x - 2*y) + 0.25", &sides, &sides);
    assert!((0.25..0.250001).contains(&top), "{top}");
}

#[test]
fn remainders_that_cancel_cost_nothing() {
    let sides = [side(1.0, 0.5), side(-3.0, 1.0)];
    let top = top_on("(x + y)*(x - y) - x*x + y*y", &sides, &sides);
    assert!(top < 1e-6, "{top}");
}

/// Narrow boxes far from zero leave the bound's own rounding as most of what it must allow for.
#[test]
fn lowered_planes_hold_on_any_part_of_the_box() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..400 {
        let mut factor = || {
            let [a, b, c, d] = [(); 4].map(|()| f64::from(rng.i8(-9..10)) / 10.0);
            let sum = format!("({a}*x + {b}*y + {c}*z + {d})");
            [format!("max({sum}, 0)"), format!("({sum}*y)"), "x".into(), sum.clone(), sum]
                [rng.usize(..5)]
            .clone()
        };
        let text = [(); 3].map(|()| format!("{}*{}", factor(), factor())).join(" - ");
        let scale = 2f64.powi([0, -3, -30, -45][rng.usize(..4)]);
        let whole = [(); 3].map(|()| side(4.0 * rng.f64() - 3.0, scale * (0.1 + rng.f64())));
        let part = whole.clone().map(|side| side[rng.usize(..=2)..=rng.usize(2..5)].to_vec());
        top_on(&text, &whole, &part);
    }
}
