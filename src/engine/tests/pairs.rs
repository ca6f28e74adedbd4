//! Single operations, against outside oracles.

use std::sync::Arc;

use fastrand::Rng;

use super::oracles::{Ieee, Listed, MODES, Operation};
use super::{Subject, draw, outputs};
use crate::engine::{Job, Lane, Points, Values};
use crate::number::{Arithmetic, Value};
use crate::program::{Dot, Instruction, Operation as Step, Program, Sum};

/// An output of a program: the operation on the input a, and the constants b and c.
type Column = (Operation, Value, Value);

/// Inputs and parameters are finite, so other operands enter as constants: a does where
/// `special` is given.
fn program(arithmetic: Arithmetic, special: Option<Value>, columns: &[Column]) -> Arc<Program> {
    let (mut constants, a) = (Vec::from_iter(special), u32::from(special.is_some()));
    let (mut dot, mut weights, mut sources) = (Dot::new(arithmetic, None), Vec::new(), Vec::new());
    for &(operation, b, c) in columns {
        let (terms, bias) = match operation {
            Operation::Add if b.is_finite() => (vec![(Value::ONE, a)], b),
            Operation::Add => {
                constants.push(b);
                (vec![(Value::ONE, a), (Value::ONE, constants.len() as u32)], Value::ZERO)
            }
            Operation::Multiply => (vec![(b, a)], Value::ZERO),
            Operation::Fused => (vec![(b, a)], c),
        };
        let (first, length) = (weights.len() as u32, terms.len() as u32);
        dot.push(Sum { first_weight: first, first_source: first, length, bias });
        weights.extend(terms.iter().map(|term| term.0));
        sources.extend(terms.iter().map(|term| term.1));
    }
    (dot.closes, dot.weights) = (vec![0; weights.len()], Arc::new(weights));
    Arc::new(Program {
        arithmetic,
        inputs: 1,
        outputs: (1 + constants.len() as u32..).take(columns.len()).collect(),
        constants,
        instructions: vec![Instruction { operation: Step::Dot(dot), sources, node: 0 }],
        output_format: arithmetic.format(),
    })
}

/// Checks the operations on every two `operands`. `oracle` takes three indices into them.
fn check(
    subject: Subject,
    arithmetic: &str,
    operations: &[Operation],
    operands: &[Value],
    oracle: impl Fn(Operation, [usize; 3]) -> Value,
) {
    let arithmetic: Arithmetic = arithmetic.parse().unwrap();
    let Some(engine) = subject.open(&arithmetic) else { return };
    let mut indices: Vec<usize> = (0..operands.len()).collect();
    indices.sort_by_key(|&index| operands[index]);
    let finite: Vec<_> = indices.iter().copied().filter(|&b| operands[b].is_finite()).collect();
    let mut rng = Rng::with_seed(1);
    let mut picks = Vec::new();
    for &operation in operations {
        let seconds = if operation == Operation::Add { &indices } else { &finite };
        picks.extend(seconds.iter().map(|&b| (operation, b, finite[rng.usize(..finite.len())])));
    }
    let columns: Vec<_> = picks.iter().map(|&(op, b, c)| (op, operands[b], operands[c])).collect();

    // A job for each binade, so that extreme values don't keep the others off an engine's fast paths.
    let binade = |index: usize| (operands[index].is_negative(), operands[index].exponent());
    let groups: Vec<_> =
        indices.chunk_by(|&a, &b| binade(a) == binade(b) && operands[a].is_finite()).collect();
    let usual = program(arithmetic, None, &columns);
    let job = |group: &&[usize]| match operands[group[0]] {
        first if first.is_finite() => {
            let rows = Values::new(arithmetic.format(), group.iter().map(|&a| operands[a]));
            Job { program: Arc::clone(&usual), points: Points::Rows(rows) }
        }
        special => special_job(arithmetic, special, &columns),
    };
    let jobs: Vec<_> = groups.iter().map(job).collect();
    for (group, results) in groups.iter().zip(outputs(&*engine, &jobs)) {
        for (row, &a) in group.iter().enumerate() {
            for (k, &(operation, b, c)) in picks.iter().enumerate() {
                let (got, expected) =
                    (results.get(row * picks.len() + k), oracle(operation, [a, b, c]));
                assert_eq!(
                    got,
                    expected,
                    "{operation:?} {:?} in {arithmetic}",
                    [a, b, c].map(|i| operands[i])
                );
            }
        }
    }
}

fn special_job(arithmetic: Arithmetic, special: Value, columns: &[Column]) -> Job {
    let points = Points::Product(vec![Lane::Pinned(Value::ZERO)]);
    Job { program: program(arithmetic, Some(special), columns), points }
}

const BOTH: [Operation; 2] = [Operation::Add, Operation::Multiply];
const FUSED: &str = "+fma+order=bias-first";

fn check_ieee(subject: Subject, format: Ieee, mode: &str, fused: bool, patterns: &[u128]) {
    let (modifiers, operations) =
        if fused { (FUSED, &[Operation::Fused][..]) } else { ("", &BOTH[..]) };
    let arithmetic = format!("{}+round={mode}{modifiers}", format.name());
    let operands: Vec<_> = patterns.iter().map(|&bits| format.value(bits)).collect();
    check(subject, &arithmetic, operations, &operands, |operation, indices| {
        format.answer(operation, indices.map(|index| patterns[index]), mode)
    });
}

macro_rules! formats {
    ($($p:literal $q:literal),*) => { [$(Ieee::new::<$p, $q>()),*] };
}

pub(super) fn every_pair_in_small_ieee_formats(subject: Subject) {
    let formats =
        formats![1 2, 2 2, 3 2, 4 2, 5 2, 1 3, 2 3, 3 3, 4 3, 1 4, 2 4, 3 4, 1 5, 2 5, 1 6];
    for format in formats {
        let mut patterns: Vec<u128> = (0..2 << (format.p + format.q)).collect();
        patterns.dedup_by_key(|bits| format.value(*bits));
        for mode in MODES {
            check_ieee(subject, format, mode, false, &patterns);
        }
    }
}

pub(super) fn every_pair_in_small_formats_without_infinities(subject: Subject) {
    for format in Listed::all() {
        let numbers = format.values();
        let operands: Vec<Value> = numbers.iter().map(|&number| number.into()).collect();
        for mode in MODES {
            let arithmetic = format!("{}+round={mode}", format.name);
            check(subject, &arithmetic, &BOTH, &operands, |operation, [a, b, _]| {
                // These formats span under 53 bits, so both results are exact.
                let (a, b) = (numbers[a], numbers[b]);
                format.round(if operation == Operation::Add { a + b } else { a * b }, mode).into()
            });
        }
    }
}

/// Bit patterns at the ends of the range, around one, and around where products reach the ends.
fn samples(format: Ieee, rng: &mut Rng) -> Vec<u128> {
    let Ieee { p, q, .. } = format;
    let (one, infinity, sign) = (((1 << (q - 1)) - 1) << p, ((1 << q) - 1) << p, 1 << (p + q));
    let ends = [0, 1, 2, (1 << p) - 1, 1 << p, one - 1, one, one + 1, infinity - 1, infinity];
    let mut patterns: Vec<u128> = ends.into_iter().flat_map(|bits| [bits, bits | sign]).collect();
    patterns.push(infinity + 1);
    let (top, reach) = ((1 << q) - 2, p as i32 + 2);
    for centre in [0, top / 4, top / 2, top / 2, 3 * top / 4, top].repeat(10) {
        let spread = if rng.bool() { 1 } else { reach };
        let field = (centre + rng.i32(-spread..=spread)).clamp(0, top) as u128;
        patterns.push((u128::from(rng.bool()) * sign) | field << p | draw::fraction(rng, p));
    }
    patterns
}

pub(super) fn samples_in_wide_formats(subject: Subject) {
    let formats =
        formats![10 5, 7 8, 10 8, 4 5, 11 7, 15 3, 22 8, 23 7, 23 8, 52 11, 55 9, 56 11, 112 15];
    let mut rng = Rng::with_seed(2);
    for (format, fused_mode) in formats.into_iter().zip(MODES[1..].iter().cycle()) {
        for mode in MODES {
            let patterns = samples(format, &mut rng);
            check_ieee(subject, format, mode, false, &patterns);
            if ["even", fused_mode].contains(&mode) {
                check_ieee(subject, format, mode, true, &patterns);
            }
        }
    }
}

pub(super) fn samples_in_native_floats(subject: Subject) {
    macro_rules! check_native {
        ($float:ty, $format:expr) => {
            let patterns = samples($format, &mut Rng::with_seed(3));
            let numbers: Vec<_> =
                patterns.iter().map(|&bits| <$float>::from_bits(bits as _)).collect();
            let operands: Vec<Value> = numbers.iter().map(|&number| number.into()).collect();
            let oracle = |operation, indices: [usize; 3]| {
                let [a, b, c] = indices.map(|index| numbers[index]);
                Value::from(match operation {
                    Operation::Add => a + b,
                    Operation::Multiply => a * b,
                    Operation::Fused => a.mul_add(b, c),
                })
            };
            check(subject, &$format.name(), &BOTH, &operands, oracle);
            check(subject, &($format.name() + FUSED), &[Operation::Fused], &operands, oracle);
        };
    }
    check_native!(f32, Ieee::new::<23, 8>());
    check_native!(f64, Ieee::new::<52, 11>());
}
