//! The steps of runtimes, against the reference engine.

use std::sync::Arc;

use super::draw::Draw;
use super::{Subject, assert_matches_reference};
use crate::engine::{Job, Points, Values};
use crate::model::random;
use crate::number::routine::{Mlas, Routine};
use crate::number::{Format, Runtime, Value};
use crate::program::{Instruction, Operation, Program};

pub(super) fn random_networks_of_runtimes(subject: Subject) {
    let engine = subject.open(&Format::FP32.into()).unwrap();
    for runtime in Runtime::ALL {
        let mut draw = Draw::new(&runtime.to_string());
        let job = |index: usize| {
            let network = random::for_runtime(&mut draw.rng, draw.arithmetic, 3, 3);
            let program = Program::lower(&network, None).unwrap().0;
            draw.job(Arc::new(program), 100, [0.0, 0.0, 0.03, 0.5][index % 4])
        };
        assert_matches_reference(&*engine, &Vec::from_iter((0..60).map(job)));
    }
}

/// All over the range, where a function changes its formula, and at infinities and NaN.
pub(super) fn functions_of_onnxruntime(subject: Subject) {
    let mut draw = Draw::new("fp32");
    let engine = subject.open(&draw.arithmetic).unwrap();
    let borders = [0.921875, 1.3037, 3.925, 9.0, 18.0, 87.3, 87.7, 88.0, 88.37626, f32::MAX];
    let near = borders.into_iter().flat_map(|x| [x.next_down(), x, x.next_up().min(f32::MAX)]);
    let mut values = Vec::from_iter(near.flat_map(|x| [x, -x]).map(Value::from));
    values.extend((0..1000).map(|_| draw.value(0.5)));
    values.extend((0..1000).map(|_| Value::from((draw.rng.f32() - 0.5) * 24.0)));
    // In order, whole rows take one formula.
    values.extend((-600..600).map(|k| Value::from(k as f32 / 199.0)));

    let step = |function| {
        let operation = Operation::Routine(Routine::Function(function));
        Instruction { operation, sources: vec![0, 1, 2, 3], node: 0 }
    };
    let program = Program {
        arithmetic: draw.arithmetic,
        inputs: 1,
        constants: vec![Value::INFINITY, -Value::INFINITY, Value::NAN],
        instructions: Mlas::ALL.map(step).into(),
        outputs: (4..).take(4 * Mlas::ALL.len()).collect(),
        output_format: Format::FP32,
    };
    let points = Points::Rows(Values::new(Format::FP32, values));
    assert_matches_reference(&*engine, &[Job { program: Arc::new(program), points }]);
}
