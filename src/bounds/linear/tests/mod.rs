//! Planes, against the reference engine at every point of a box.

mod extremes;
mod kinks;
mod orders;
mod products;
mod strays;
mod terms;
mod thorough;

use fastrand::Rng;

use super::tuning::Thoroughness;
use super::{NodeId, Relaxation, Tightening};
use crate::bounds::Shortened;
use crate::bounds::tests::{random_side, run};
use crate::model::{Network, random};
use crate::number::enclosure::Interval;
use crate::number::{Arithmetic, Extent, Format, Rational, Runtime, Value};
use crate::program::Program;
use crate::question::target::Target;
use crate::sync::Crew;
use crate::watch::Watch;

pub(super) fn whole(network: &Network, arithmetic: Option<Arithmetic>) -> Shortened {
    Shortened::whole(&Program::lower(network, arithmetic).unwrap().0.into())
}

/// Every combination of one value from each side.
fn points(sides: &[Vec<Value>]) -> Vec<Vec<Value>> {
    sides.iter().fold(vec![Vec::new()], |points, side| {
        points
            .iter()
            .flat_map(|point| side.iter().map(|&value| [point, &[value][..]].concat()))
            .collect()
    })
}

/// A relaxation on the box around some points, which are values of `grid`.
pub(super) struct Boxed {
    pub relaxation: Relaxation,
    sides: Vec<Vec<Value>>,
}

impl Boxed {
    pub fn new(sides: &[Vec<Value>], grid: Format) -> Self {
        let inputs = sides.iter().map(|side| Interval::between(side[0], side[side.len() - 1]));
        Self {
            relaxation: Relaxation::new(inputs, grid, 0, &Watch::default()).unwrap(),
            sides: sides.to_vec(),
        }
    }

    pub fn thorough(self, halves: usize) -> Self {
        let thoroughness = Thoroughness { crew: Crew::new(1).into(), halves };
        Self { relaxation: self.relaxation.thorough(thoroughness), ..self }
    }

    pub fn add(
        &mut self,
        shortened: &Shortened,
        is_baseline: bool,
        care: Tightening,
    ) -> (Shortened, Vec<NodeId>) {
        let load = |value| shortened.program.arithmetic.nearest().round(value);
        let loaded = self
            .sides
            .iter()
            .map(|side| Extent::between(load(side[0]), load(side[side.len() - 1])));
        let ((shorter, _), outputs) = self
            .relaxation
            .add_program(shortened, &Vec::from_iter(loaded), is_baseline, care)
            .unwrap();
        (shorter, outputs)
    }

    /// Asserts that `node` lies in its range and between its two planes, exactly, for each value that
    /// `truth` gives at each point. Returns how far apart the planes are in the middle of the box.
    fn check(
        &mut self,
        node: NodeId,
        truth: impl Fn(&[Value]) -> Vec<Rational>,
        case: &dyn Fn() -> String,
    ) -> f64 {
        let relaxation = &mut self.relaxation;
        let negated = relaxation.affine(&[(node, -Interval::ONE)], Interval::point(0.0));
        let (mut planes, range) = (relaxation.planes(&[node, negated]), relaxation.range(node));
        // The same two again, after each way to improve them.
        let whole = Vec::from_iter((0..self.sides.len()).map(|k| relaxation.range(k as NodeId)));
        relaxation.tune_slopes(&relaxation.peaks(&whole), 0.375);
        let mut improved = relaxation.planes(&[node, negated]);
        relaxation.lower_over_products(&mut improved, &whole);
        planes.extend(improved);
        let exact = |number: f64| Value::from(number).to_rational();
        for point in points(&self.sides) {
            for value in truth(&point) {
                assert!(
                    exact(range.lo) <= value && value <= exact(range.hi),
                    "{point:?} in {}",
                    case()
                );
                for (plane, value) in planes.iter().zip([value.clone(), -value].into_iter().cycle())
                {
                    let terms = plane
                        .slopes
                        .iter()
                        .zip(&point)
                        .map(|(&slope, at)| exact(slope) * at.to_rational());
                    let height = terms.fold(exact(plane.constant), |sum, term| sum + term);
                    assert!(
                        value <= height && value <= exact(plane.highest),
                        "{point:?} in {}",
                        case()
                    );
                }
            }
        }
        let middle =
            self.sides.iter().map(|side| side[0].to_f64().midpoint(side[side.len() - 1].to_f64()));
        let tilt =
            middle.enumerate().map(|(k, at)| (planes[0].slopes[k] + planes[1].slopes[k]) * at);
        tilt.sum::<f64>() + planes[0].constant + planes[1].constant
    }
}

/// Checks each output, and its difference from fp32, on a box and then on a part of that box.
/// Returns how many of those the planes bound more closely than their ranges do.
fn check_random_box(rng: &mut Rng, network: &Network, grid: Format) -> usize {
    check_box([(); 2].map(|()| random_side(rng, grid, 6)), rng, network, grid, |boxed| boxed)
}

/// The same on these `sides`, in a relaxation that is first `prepared`.
fn check_box(
    mut sides: [Vec<Value>; 2],
    rng: &mut Rng,
    network: &Network,
    grid: Format,
    prepared: fn(Boxed) -> Boxed,
) -> usize {
    let originals = [whole(network, Some(Format::FP32.into())), whole(network, None)];
    let (mut programs, mut closer) = (originals.clone(), 0);
    let largest = originals[1].program.arithmetic.format().limit();
    if sides.iter().flatten().any(|value| value.abs() > largest) {
        return 0;
    }
    for care in [Tightening::Bending, Tightening::All] {
        let mut boxed = prepared(Boxed::new(&sides, grid));
        let (baseline, theirs) = boxed.add(&programs[0], true, care);
        let (tested, ours) = boxed.add(&programs[1], false, care);
        programs = [baseline, tested];
        let case = || format!("{sides:?} of {}", network.to_json());
        for (point, (original, shorter)) in points(&sides)
            .iter()
            .flat_map(|point| originals.iter().zip(&programs).map(move |pair| (point, pair)))
        {
            let (outputs, is_finite) = run(&shorter.program, point);
            assert_eq!(
                run(&original.program, point),
                (outputs, is_finite && !shorter.overflowed),
                "{}",
                case()
            );
        }
        for (k, (ours, theirs)) in ours.into_iter().zip(theirs).enumerate() {
            let output = |which: usize, point: &[Value]| {
                run(&originals[which].program, point).0[k].to_rational()
            };
            let difference = boxed.relaxation.combine(ours, -1.0, theirs);
            let is_usable = |&node: &NodeId| boxed.relaxation.is_usable(node);
            let usable = [ours, difference].into_iter().filter(is_usable).collect();
            boxed.relaxation.tighten_thoroughly(usable, false);
            if boxed.relaxation.is_usable(ours) {
                boxed.check(ours, |point| vec![output(1, point)], &case);
            }
            if [ours, theirs, difference].iter().all(|&node| boxed.relaxation.is_usable(node)) {
                let width = boxed.check(
                    difference,
                    |point| vec![output(1, point) - output(0, point)],
                    &case,
                );
                let range = boxed.relaxation.range(difference);
                closer += usize::from(width < (range.hi - range.lo) / 2.0);
            }
        }
        for side in &mut sides {
            side.drain(..rng.usize(..side.len()));
        }
    }
    closer
}

#[test]
fn planes_hold_at_every_point_under_every_modifier() {
    let mut closer = 0;
    for (seed, arithmetic) in random::arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for case in 0..60 {
            let network = [random::chain, random::graph][case % 2](&mut rng, arithmetic, 2, 2);
            let grid = if case % 5 == 0 { Format::ieee(5, 4) } else { arithmetic.format() };
            closer += check_random_box(&mut rng, &network, grid);
        }
    }
    assert!(closer > 300, "{closer}");
}

#[test]
fn planes_hold_with_an_arithmetic_for_each_layer() {
    let mut closer = 0;
    for (seed, arithmetic) in random::arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for _ in 0..30 {
            let network = random::layered(&mut rng, arithmetic, 2, 2);
            closer += check_random_box(&mut rng, &network, arithmetic.format());
        }
    }
    assert!(closer > 100, "{closer}");
}

#[test]
fn planes_hold_on_quantized_models() {
    let mut closer = 0;
    for (seed, name) in ["fp32", "fp16", "bf16+qdq=fused", "p4q4+sat"].into_iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for _ in 0..150 {
            let network = random::quantized_graph(&mut rng, name.parse().unwrap(), 2, 2);
            closer += check_random_box(&mut rng, &network, Format::ieee(4, 3));
        }
    }
    assert!(closer > 20, "{closer}");
}

#[test]
fn planes_hold_under_runtimes() {
    for runtime in Runtime::ALL {
        let (mut rng, mut closer) = (Rng::with_seed(runtime as u64), 0);
        for case in 0..200 {
            let network = random::for_runtime(&mut rng, runtime.into(), 2, 2);
            let grid = [Format::ieee(4, 3), Format::ieee(23, 3)][case % 2];
            closer += check_random_box(&mut rng, &network, grid);
        }
        assert!(closer > 5, "{closer} under {runtime}");
    }
}

/// A block's scale jumps wherever its largest value passes a power of two.
#[test]
fn planes_hold_across_the_jumps_of_scales() {
    let mut closer = 0;
    for (seed, arithmetic) in random::scaled_arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for case in 0..5 {
            let network = random::wide_chain(&mut rng, arithmetic, 2);
            let network = if case == 4 { random::calibrated(&mut rng, network) } else { network };
            closer += check_random_box(&mut rng, &network, Format::ieee(6, 3));
        }
    }
    assert!(closer > 20, "{closer}");
}

/// With small rounding errors, a gap that is too small has nothing to hide behind.
#[test]
fn planes_hold_where_only_the_gaps_matter() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1500 {
        let network = random::graph(&mut rng, Format::ieee(4, 4).into(), 2, 2);
        check_random_box(
            &mut rng,
            &network.with_arithmetic("p19q8".parse().unwrap()),
            Format::ieee(4, 3),
        );
    }
}

#[test]
fn planes_hold_for_every_function_and_operator_of_a_target() {
    let functions =
        "abs sqrt exp exp2 expm1 log log2 log1p sin cos tan atan sinh cosh tanh erf sigmoid -";
    let others = [
        "x*y",
        "x/y",
        "x^2",
        "x^3",
        "x^-2",
        "x^1.5",
        "x^y",
        "min(x, y)",
        "max(x*x, 0.1*y)",
        "x - 0.9*x",
    ];
    let texts =
        functions.split(' ').map(|name| format!("{name}(x - y/4)")).chain(others.map(String::from));
    let mut rng = Rng::with_seed(2);
    for text in texts {
        let (target, mut closer) = (text.parse::<Target>().unwrap(), 0);
        for _ in 0..30 {
            let sides = [(); 2].map(|()| {
                let (first, step) = (rng.i32(-200..400), 1 << rng.u8(..6));
                Vec::from_iter((0..5).map(|k| Value::from(f64::from(first + k * step) / 128.0)))
            });
            let mut boxed = Boxed::new(&sides, Format::FP16);
            let Some(node) = boxed.relaxation.add_target(&target) else { continue };
            let truth = |point: &[Value]| {
                let sides: Vec<_> = point.iter().map(|&value| (value, value)).collect();
                let enclosure = target.enclose_precisely(&sides, 100).unwrap();
                vec![(enclosure.lo.unwrap() + enclosure.hi.unwrap()) / Rational::from(2)]
            };
            let (width, range) =
                (boxed.check(node, truth, &|| text.clone()), boxed.relaxation.range(node));
            closer += usize::from(width < (range.hi - range.lo) / 4.0);
        }
        assert!(closer >= 4, "planes gain on {text} in only {closer} boxes");
    }
}

#[test]
fn the_difference_from_a_baseline_is_carried_through_a_bend() {
    let text = r#"{"version": 1, "format": "fp16", "inputs": 1, "layers": [
        {"activation": "relu", "neurons": [{"weights": [0.3], "bias": -0.2}]},
        {"activation": "tanh", "neurons": [{"weights": [3.1], "bias": -0.1}]}]}"#;
    let network = Network::from_json(text).unwrap();
    let side = Vec::from_iter((0..=64).map(|k| Value::from(f64::from(k) / 32.0)));
    let mut boxed = Boxed::new(&[side], Format::FP16);
    let programs = [whole(&network, Some(Format::FP32.into())), whole(&network, None)];
    let [theirs, ours] = [0, 1].map(|k| boxed.add(&programs[k], k == 0, Tightening::All).1[0]);
    let difference = boxed.relaxation.combine(ours, -1.0, theirs);
    let output = |k: usize, point: &[Value]| run(&programs[k].program, point).0[0].to_rational();
    let width =
        boxed.check(difference, |point| vec![output(1, point) - output(0, point)], &String::new);
    assert!(width < 0.01, "{width}");
}
