//! Graphs with every operator, against the reference engine.

use std::sync::Arc;

use super::draw::Draw;
use super::networks::ARITHMETICS;
use super::{Subject, assert_matches_reference};
use crate::engine::{Job, Lane, Points};
use crate::model::{Network, random};
use crate::number::{Binary, Format, Value};
use crate::program::{Instruction, Operation, Program, Zip};

/// Jobs on 24 networks, from those of them that load.
fn jobs(draw: &mut Draw, network: impl Fn(&mut Draw) -> Network) -> Vec<Job> {
    let job = |index: usize| {
        let program = Program::lower(&network(draw), None).ok()?.0;
        Some(draw.job(Arc::new(program), 100, [0.0, 0.03, 0.2, 0.8][index % 4]))
    };
    let jobs: Vec<_> = (0..24).filter_map(job).collect();
    assert!(jobs.len() >= 8, "few networks load in {}", draw.arithmetic);
    jobs
}

pub(super) fn random_graphs(subject: Subject) {
    let (mut points, mut non_finite) = (0, 0);
    for mut draw in ARITHMETICS.split_whitespace().map(Draw::new) {
        let Some(engine) = subject.open(&draw.arithmetic) else { continue };
        let jobs = jobs(&mut draw, |draw| random::graph(&mut draw.rng, draw.arithmetic, 3, 3));
        points += jobs.iter().map(Job::len).sum::<usize>() as u64;
        let outcomes = assert_matches_reference(&*engine, &jobs);
        non_finite += outcomes.iter().map(|outcome| outcome.tally.non_finite).sum::<u64>();
    }
    assert!(non_finite > points / 20 && non_finite < points / 2, "{non_finite} of {points}");
}

pub(super) fn graphs_of_mixed_types(subject: Subject) {
    for mut draw in ["fp16", "bf16", "fp32"].map(Draw::new) {
        let engine = subject.open(&draw.arithmetic).unwrap();
        let jobs = jobs(&mut draw, |draw| random::mixed_graph(&mut draw.rng, draw.format, 2, 3));
        assert_matches_reference(&*engine, &jobs);
    }
}

pub(super) fn layers_in_their_own_arithmetics(subject: Subject) {
    for arithmetic in random::arithmetics().filter(|own| own.accumulator_format().is_bounded()) {
        let mut draw = Draw::new(&arithmetic.to_string());
        let engine = subject.open(&arithmetic).unwrap();
        let job = |_| {
            let network = random::layered(&mut draw.rng, arithmetic, 3, 3);
            let program = Program::lower(&network, None).unwrap().0;
            // The inputs are values of the format that they are loaded in.
            Draw::new(&program.arithmetic.to_string()).job(Arc::new(program), 100, 0.1)
        };
        assert_matches_reference(&*engine, &Vec::from_iter((0..6).map(job)));
    }
}

/// Each operator on two values, and the rounding of a sum to the format. The operands are every
/// value of a small format, or else are drawn from all over the range, with its ends and specials.
pub(super) fn operators_on_pairs(subject: Subject) {
    use Binary::*;
    let small = "p2q3 e3m2fn p1q2+sat p2q3+ftz p2q3+round=up e2m3fn+round=odd p2q3+acc=p1q2";
    for mut draw in small.split(' ').chain(ARITHMETICS.split_whitespace()).map(Draw::new) {
        let (arithmetic, format) = (draw.arithmetic, draw.format);
        let Some(engine) = subject.open(&arithmetic) else { continue };
        let mut values: Vec<_> = match format.bits() {
            Some(..=6) => format.values().collect(),
            _ => (0..28).map(|_| draw.value(0.7)).collect(),
        };
        values.extend([Value::ZERO, format.limit(), -format.smallest().unwrap()]);
        let lane = Lane::Listed { values, position: 0 };

        let specials = [Value::INFINITY, -Value::INFINITY, Value::NAN];
        let constants = Vec::from(specials.map(|special| arithmetic.nearest().round(special)));
        let pairs = [[0, 1], [0, 2], [0, 3], [0, 4], [2, 1], [3, 1], [4, 1], [2, 3], [2, 2]];
        let step = |operator: Binary| {
            let in_format = operator == PRelu || !operator.rounds();
            let rounding = if in_format { arithmetic.result() } else { arithmetic.accumulator() };
            let zip = Zip {
                operator,
                rounding,
                operands: format.hull(rounding.format),
                length: 2,
                is_loose: false,
            };
            Instruction { operation: Operation::Zip(zip), sources: pairs.concat(), node: 0 }
        };
        let operators = [Add, Sub, Mul, Div, PRelu, Min, Max, Less, LessOrEqual, Equal];
        let mut instructions = Vec::from(operators.map(step));
        let from = arithmetic.accumulator_format();
        let convert = Operation::Convert { from, rounding: arithmetic.result() };
        let sources = (5..).take(4 * pairs.len()).collect();
        instructions.push(Instruction { operation: convert, sources, node: 0 });

        let outputs = (5..).take((operators.len() + 4) * pairs.len()).collect();
        let output_format = Format::hull(format, from);
        let program =
            Program { arithmetic, inputs: 2, constants, instructions, outputs, output_format };
        let points = Points::Product(vec![lane.clone(), lane]);
        assert_matches_reference(&*engine, &[Job { program: Arc::new(program), points }]);
    }
}
