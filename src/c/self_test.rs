//! The points that a C file tests itself on.

use fastrand::Rng;

use super::ends::{End, Ends, values_at};
use super::tables::{Definitions, Type, table};
use crate::number::{Format, Mode, Rounding, Value};
use crate::program::Program;

/// Within these counts of points, a test has at most so many inputs and outputs, and so many terms.
const NUMBERS: usize = 2048;
const TERMS: u64 = 1 << 22;
const POINTS: [usize; 2] = [2, 16];

/// Points of `given`, one after another. They are the same on every run.
pub(super) fn points(program: &Program, given: Format, codes: Option<&End>) -> Vec<Value> {
    let count = NUMBERS / (program.inputs + program.outputs());
    let count = count.min((TERMS / program.cost()) as usize).clamp(POINTS[0], POINTS[1]);
    let (mut rng, loading) = (Rng::with_seed(0), program.arithmetic.format());
    let mut input = |point: usize, k: usize| match codes {
        Some(End { coding, range: [least, most], .. }) => {
            let code = *least as f64 + rng.f64() * (most - least) as f64;
            (code - f64::from(coding.zero_point(k))) * coding.scale(k).to_f64()
        }
        None => {
            let subnormal = Value::power_of_two(loading.emin()).to_f64();
            (2.0 * rng.f64() - 1.0) * [1.0, 0.25, 4.0, 1.0, 0.01, 2.0, 100.0, subnormal][point % 8]
        }
    };
    let (largest, rounding) = (loading.limit(), Rounding::new(given, Mode::Zero));
    let places = (0..count).flat_map(|point| (0..program.inputs).map(move |k| (point, k)));
    places
        .map(|(point, k)| rounding.round(Value::from(input(point, k)).clamp(-largest, largest)))
        .collect()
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
