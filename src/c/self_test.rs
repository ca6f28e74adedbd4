//! The points that a C file tests itself on.

use std::iter::zip;

use fastrand::Rng;

use super::ends::{End, Ends, values_at};
use super::tables::{Definitions, Type, table};
use crate::engine::reference::Machine;
use crate::number::{Format, Mode, Rounding, Value};
use crate::program::Program;
use crate::watch::Pace;

/// Within these counts of points, a test has at most so many inputs and outputs, and so many terms.
const NUMBERS: usize = 2048;
const TERMS: u64 = 1 << 22;
const POINTS: [usize; 2] = [2, 16];
/// The most points that are tried, if the program is small.
const TRIES: usize = 2000;

#[derive(Clone)]
struct Trial {
    point: Vec<Value>,
    outputs: Vec<Value>,
}

/// Points of `given`, one after another, and how many of them have outputs of their own. They are the
/// same on every run.
///
/// Where a network saturates or gives NaN, a wrong step wouldn't show. So a point that repeats some
/// outputs is moved toward one that has others, by halving, until it has new ones.
pub(super) fn points(program: &Program, given: Format, codes: Option<&End>) -> (Vec<Value>, usize) {
    let affordable = (TERMS / program.cost()) as usize;
    let count = NUMBERS / (program.inputs + program.outputs());
    let count = count.min(affordable).clamp(POINTS[0], POINTS[1]);
    let (largest, rounding) =
        (program.arithmetic.format().limit(), Rounding::new(given, Mode::Zero));
    let (mut rng, mut kept, mut repeats) = (Rng::with_seed(0), Vec::<Trial>::new(), Vec::new());
    let (mut machine, pace) = (Machine::new(program), &mut Pace::default());
    let mut between: Option<[Trial; 2]> = None;
    for _ in 0..(4 * affordable).clamp(count, TRIES) {
        let numbers: Vec<_> = match &between {
            Some([a, b]) => {
                zip(&a.point, &b.point).map(|(a, b)| a.to_f64().midpoint(b.to_f64())).collect()
            }
            None => draw(&mut rng, program, codes, kept.len() + repeats.len()),
        };
        let load = |number: f64| rounding.round(Value::from(number).clamp(-largest, largest));
        let point = Vec::from_iter(numbers.into_iter().map(load));
        let outputs = machine.outputs_at(&point, pace).expect("nothing can stop it");
        let trial = Trial { point, outputs };
        let differs = |other: &&Trial| other.outputs != trial.outputs;
        between = match between {
            _ if kept.iter().all(|other| differs(&other)) => {
                kept.push(trial);
                None
            }
            Some(ends) if ends.iter().any(|end| end.point == trial.point) => None,
            Some([a, b]) => Some(if differs(&&a) { [a, trial] } else { [trial, b] }),
            None => {
                repeats.push(trial.point.clone());
                let other = rng.choice(Vec::from_iter(kept.iter().filter(differs))).cloned();
                other.map(|other| [trial, other])
            }
        };
        if kept.len() == count {
            break;
        }
    }
    let all = kept.iter().map(|trial| &trial.point).chain(&repeats);
    (all.take(count).flatten().copied().collect(), kept.len())
}

/// Any codes, or else numbers of about one size: first the usual ones and subnormals, and then any.
fn draw(rng: &mut Rng, program: &Program, codes: Option<&End>, number: usize) -> Vec<f64> {
    let subnormal = Value::power_of_two(program.arithmetic.format().emin()).to_f64();
    let (least, size) = match [1.0, 0.25, 4.0, 1.0, 0.01, 2.0, 100.0, subnormal].get(number) {
        Some(&size) => (-1.0, size),
        None => (if rng.bool() { -1.0 } else { 0.0 }, 2f64.powi(rng.i32(-2..=20))),
    };
    let input = |k: usize| match codes {
        Some(End { coding, range: [least, most], .. }) => {
            let code = *least as f64 + rng.f64() * (most - least) as f64;
            (code - f64::from(coding.zero_point(k))) * coding.scale(k).to_f64()
        }
        None => (least + (1.0 - least) * rng.f64()) * size,
    };
    (0..program.inputs).map(input).collect()
}

/// A function `ef_test_floats`, which says whether `name` gives the program's outputs at `points`.
pub(super) fn of_floats(
    name: &str,
    program: &Program,
    (points, kind): (&[Value], Type),
    to: &mut Definitions,
) -> String {
    let outputs = values_at(program, &program.outputs, points);
    let [inputs, outputs] =
        [("test_inputs", points), ("test_outputs", &outputs)].map(|(stem, all)| {
            to.add(stem, table(kind.name(), all.iter().map(|&value| kind.literal(value))))
        });
    let test = function("floats", name, program, points, [&inputs, &outputs]);
    test.replace("$type", kind.name()).replace("$same", "ef_is_same(ef_got[ef_k], ef_wanted[ef_k])")
}

/// The same for the codes at those points, as `ef_test_codes`.
pub(super) fn of_codes(
    name: &str,
    program: &Program,
    (points, ends): (&[Value], &Ends),
    to: &mut Definitions,
) -> String {
    let [inputs, outputs] =
        [("test_input_codes", &ends.inputs), ("test_output_codes", &ends.outputs)].map(
            |(stem, end)| {
                to.add(
                    stem,
                    table(
                        end.type_name(),
                        end.codes_at(program, points).iter().map(i64::to_string),
                    ),
                )
            },
        );
    let test = function("codes", &format!("{name}_codes"), program, points, [&inputs, &outputs]);
    test.replace("$type", ends.outputs.type_name())
        .replace("$same", "ef_got[ef_k] == ef_wanted[ef_k]")
}

fn function(
    what: &str,
    tested: &str,
    program: &Program,
    points: &[Value],
    tables: [&str; 2],
) -> String {
    include_str!("templates/testing.c")
        .replace("$what", what)
        .replace("$points", &(points.len() / program.inputs).to_string())
        .replace("$inputs", &program.inputs.to_string())
        .replace("$outputs", &program.outputs().to_string())
        .replace("$given", tables[0])
        .replace("$wanted", tables[1])
        .replace("$tested", tested)
}
