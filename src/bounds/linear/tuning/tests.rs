//! For each term of a certified bound, a case that fails without it. The slopes and multipliers are
//! set by hand, since any of them must be sound.

use super::{Batch, Problem, Schedule, Stages};
use crate::bounds::linear::nonlinear::{Bend, Pairing, Step};
use crate::bounds::linear::tests::{Boxed, whole};
use crate::bounds::linear::{Mix, NodeId, Relaxation, Tightening};
use crate::bounds::tests::run;
use crate::model::{Network, random};
use crate::number::enclosure::Interval;
use crate::number::{Format, Mode, Rounding, Unary, Value};
use crate::watch::Pace;

const HUGE: f32 = (1u64 << 60) as f32;

/// A thorough relaxation of one input.
fn over(lo: f64, hi: f64) -> Relaxation {
    Boxed::new(&[vec![lo.into(), hi.into()]], Format::FP64).thorough(0).relaxation
}

fn bent(relaxation: &mut Relaxation, bend: Bend) -> NodeId {
    relaxation.bend_all(&[Step { bend, pairing: Pairing::None, site: None }])[0]
}

fn sum(relaxation: &mut Relaxation, terms: &[(NodeId, f64)]) -> NodeId {
    let terms = Vec::from_iter(terms.iter().map(|&(node, weight)| (node, Interval::point(weight))));
    relaxation.affine(&terms, Interval::point(0.0))
}

/// The bound on `node`, given for each bend the part of its operand, its slope and its multiplier.
fn certified(relaxation: &Relaxation, node: NodeId, bends: &[([f64; 2], f32, f32)]) -> f64 {
    let stages = Stages::new(relaxation, &[node]);
    assert_eq!(stages.bends.len(), bends.len());
    let (mut batch, mut problem) = (Batch::new(&stages), Problem::new(&[node], Mix::of_one()));
    for (place, &([lo, hi], slope, multiplier)) in bends.iter().enumerate() {
        problem = problem.within(place, Interval { lo, hi });
        (batch.lines[place].slope[0], problem.splits[place].multiplier) = (slope, multiplier);
    }
    batch.certify(relaxation, &[problem], &[0])[0]
}

fn tuned(relaxation: &Relaxation, node: NodeId) -> f64 {
    let stages = Stages::new(relaxation, &[node]);
    let (mut batch, problems) = (Batch::new(&stages), &mut [Problem::new(&[node], Mix::of_one())]);
    let schedule = Schedule { steps: 40, rate: 0.3, decay: 0.9, goal: f32::NEG_INFINITY };
    batch.tune(problems, schedule, &mut Pace::default()).unwrap();
    batch.certify(relaxation, problems, &[0])[0]
}

/// Each function is highest, less a line, between two knots, where only the sag covers it.
#[test]
fn a_line_of_any_slope_holds_between_the_knots_and_over_any_part() {
    let (mut rng, mut outlined) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..400 {
        let (function, lo) = (random::function(&mut rng), rng.f64() * 8.0 - 5.0);
        let (hi, sign) = (lo + rng.f64() * 6.0, if rng.bool() { 1.0 } else { -1.0 });
        let mut relaxation = over(lo, hi);
        let y = bent(&mut relaxation, Bend::Function(function, 0));
        if relaxation.outlines.is_empty() {
            continue;
        }
        let at =
            |x: f64| function.rounded(x.into(), &Rounding::new(Format::FP64, Mode::Even)).to_f64();
        let start = lo + (hi - lo) * rng.f64() / 2.0;
        let end = start + (hi - start) * rng.f64();
        let slope = ((at(end) - at(start)) / (end - start)) as f32;
        let objective = sum(&mut relaxation, &[(y, sign), (0, -sign * f64::from(slope))]);
        let points = (0..=200).map(|k| (start + (end - start) * f64::from(k) / 200.0).min(end));
        let truth = points.map(|x| sign * (at(x) - f64::from(slope) * x)).fold(f64::MIN, f64::max);
        let bound = certified(&relaxation, objective, &[([start, end], slope, 0.0)]);
        assert!(bound >= truth, "{bound} < {truth} for {function} from {start} to {end}");
        outlined += 1;
    }
    assert!(outlined > 200, "{outlined}");
}

#[test]
fn a_multiplier_counts_from_the_end_of_its_split() {
    let mut relaxation = over(-4.0, 4.0);
    let y = bent(&mut relaxation, Bend::Function(Unary::Tanh, 0));
    // Over the part from -2 to -1, x goes up to -1, and -x up to 2.
    for (sign, truth) in [(1.0, -1.0), (-1.0, 2.0)] {
        let objective = sum(&mut relaxation, &[(0, sign), (y, 0.0)]);
        let bound = certified(&relaxation, objective, &[([-2.0, -1.0], 0.0, -sign as f32)]);
        assert!((truth..truth + 1e-12).contains(&bound), "{bound}");
    }
}

/// The exact sum is below zero on the whole box. A split of that would leave no point in this half.
#[test]
fn a_split_is_of_the_rounded_sum_whose_sign_may_differ_from_the_exact_one() {
    let text = r#"{"version": 1, "format": "p3q5", "inputs": 2, "layers": [
        {"activation": "relu", "neurons": [{"weights": [1.125, -1.375], "bias": 0.03125}]}]}"#;
    let program = whole(&Network::from_json(text).unwrap(), None);
    let sides = [[1.5, 1.625], [1.375, 1.5]].map(|ends| ends.map(Value::from).to_vec());
    // The exact sum is highest at this corner, where it is -1/32.
    assert_eq!(run(&program.program, &[sides[0][1], sides[1][0]]).0, [Value::from(0.03125)]);

    let mut boxed = Boxed::new(&sides, "p3q5".parse().unwrap()).thorough(0);
    let output = boxed.add(&program, false, Tightening::Bending).1[0];
    for multiplier in [0.0, 1.0, 100.0] {
        let bound = certified(&boxed.relaxation, output, &[([0.0, 1.0], 1.0, multiplier)]);
        assert!(bound >= 0.03125, "{bound}");
    }
}

/// At x = 1 the objective is 2 or more, and `f64` loses all of that beside what cancels.
#[test]
fn slopes_and_multipliers_that_cancel_still_count_toward_the_rounding() {
    let mut relaxation = over(-1.0, 1.0);
    let [a, b] = [(); 2].map(|()| bent(&mut relaxation, Bend::Relu(0)));
    let objective = sum(&mut relaxation, &[(a, 1.0), (b, 1.0)]);
    let by_slopes = [([1.0; 2], HUGE, 0.0), ([1.0; 2], -HUGE, 0.0)];
    assert!(certified(&relaxation, objective, &by_slopes) >= 2.0);

    let stages = Stages::new(&relaxation, &[objective]);
    let mut problem = Problem::new(&[0], Mix::of_one());
    for (place, multiplier) in [HUGE, -HUGE].into_iter().enumerate() {
        problem = problem.within(place, Interval::ONE);
        problem.splits[place].multiplier = multiplier;
    }
    assert!(Batch::new(&stages).certify(&relaxation, &[problem], &[0])[0] >= 1.0);
}

#[test]
fn a_descent_that_has_gone_astray_bounds_nothing() {
    let mut relaxation = over(-1.0, 1.0);
    let y = bent(&mut relaxation, Bend::Relu(0));
    for wild in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for (slope, multiplier) in [(wild, 0.0), (1.0, wild)] {
            assert_eq!(
                certified(&relaxation, y, &[([0.0, 1.0], slope, multiplier)]),
                f64::INFINITY
            );
        }
    }
}

#[test]
fn tuning_finds_the_better_of_two_rules_for_one_quantity() {
    let mut relaxation = over(-1.0, 1.0);
    let [loose, tight] = [3.0, 0.0].map(|radius: f64| {
        relaxation.affine(&[(0, Interval::ONE)], Interval { lo: -radius, hi: radius })
    });
    for pair @ [first, second] in [[loose, tight], [tight, loose]] {
        for sign in [1.0, -1.0] {
            let both = relaxation.either(first, second);
            let objective = sum(&mut relaxation, &[(both, sign)]);
            let bound = tuned(&relaxation, objective);
            assert!((1.0..1.01).contains(&bound), "{bound} for {pair:?}");
        }
    }
}
