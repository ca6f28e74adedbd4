//! Fixed point, tapered formats and exact sums, against the reference engine.

use std::sync::Arc;

use super::draw::Draw;
use super::networks::random_jobs;
use super::{Subject, assert_matches_reference};
use crate::engine::{Job, Points, Values, cpu};
use crate::model::{Activation, random};
use crate::number::{Binary, Format, Unary};
use crate::program::{Instruction, Operation, Program, Zip};

/// Each kernel, at the ends of what it takes, and beside them.
const NETWORKS: &str = "
    fixed16i6 fixed2i2 fixed8i0 fixed8i12 fixed18i18 fixed25i5 fixed26i5 fixed32i16 fixed24i-3
    fixed16i6+round=up fixed12i4+round=even fixed12i4+round=away fixed9i3+round=odd+order=pairwise
    fixed9i3+round=zero+fma fixed16i6+sat fixed10i3+sat+round=even+order=reverse
    fixed8i3+acc=fixed24i10 fixed16i6+acc=fixed32i12 fixed12i5+acc=fixed8i3+order=bias-first
    fixed8i3+acc=fixed12i3+round=even fixed8i3+acc=fp16 fp16+acc=fixed20i8+fma fp32+acc=fixed24i8+sat
    posit4 posit4e3 posit5e1 posit8 posit8e0 posit16 posit16e0 posit16e1 posit16e3 posit17 posit28
    posit32 posit32e3 posit16+fma posit12+order=bias-first+sat posit8+acc=posit16 posit16+acc=fp32
    posit32+acc=fp64 fp16+acc=posit20+order=pairwise
    hif8 hif8+round=even hif8+round=up+sat hif8+round=odd hif8+round=zero+fma hif8+acc=fp32
    fixed16i6+acc=exact fixed24i24+acc=exact fixed32i8+acc=exact+round=away fixed8i2+acc=exact+sat
    posit8+acc=exact posit16+acc=exact posit32+acc=exact hif8+acc=exact fp16+acc=exact+round=down
    bf16+acc=exact+ftz fp32+acc=exact e4m3fn+acc=exact";

/// Those in which a sum can overflow and come back, and some in which it can't.
const TRAPPING: &str = "fixed7i3 fixed7i3+sat fixed6i3+acc=fixed9i3+round=even fixed7i3+fma+round=zero
    fixed8i4+acc=fixed6i2+order=bias-first fixed7i3+acc=exact p2q3+round=zero fp16+round=down+acc=fp32
    e2m1fn+acc=fixed8i4 hif8+sat posit8";

pub(super) fn networks_in_fixed_point_and_tapered_formats(subject: Subject) {
    let trapping = TRAPPING.split_whitespace().map(Draw::new);
    let trapping = trapping.map(|draw| Draw { arithmetic: draw.arithmetic.trapping(), ..draw });
    let mut count = 0;
    for mut draw in NETWORKS.split_whitespace().map(Draw::new).chain(trapping) {
        let Some(engine) = subject.open(&draw.arithmetic) else { continue };
        let jobs = random_jobs(&mut draw, &[Activation::Relu, Activation::None], 16, 150);
        let jobs = Vec::from_iter(jobs.into_iter().filter(|job| cpu::can_run(&job.program)));
        count += assert_matches_reference(&*engine, &jobs).len();
    }
    assert!(count > 900, "{count}");
}

pub(super) fn steps_in_fixed_point_and_tapered_formats(subject: Subject) {
    let names = "fixed16i6 fixed8i1+round=even fixed12i12+round=odd fixed6i9+sat fixed22i4+round=up
        fixed25i20+round=zero fixed32i16 fixed32i32+round=away posit6e3 posit12e1 posit24 posit32 hif8
        hif8+round=down+sat";
    for mut draw in names.split_whitespace().map(Draw::new) {
        let Some(engine) = subject.open(&draw.arithmetic) else { continue };
        let (rounding, operands) = (draw.arithmetic.result(), draw.format);
        let zips = [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::PRelu]
            .map(|operator| Zip { operator, rounding, operands, length: 2, is_loose: false });
        let drawn = std::iter::repeat_with(|| random::function(&mut draw.rng));
        let drawn =
            Vec::from_iter(drawn.filter(|f| ![Unary::Step, Unary::Sign].contains(f)).take(2));
        let maps =
            [Unary::Abs, Unary::Neg, Unary::Ceil, Unary::Sqrt, Unary::Reciprocal, Unary::Gelu]
                .into_iter()
                .chain(drawn)
                .map(|function| Operation::Map { function, rounding: rounding.to_nearest() });
        let steps = job(&mut draw, zips.map(Operation::Zip).into_iter().chain(maps), operands);

        let from_singles = Operation::Convert { from: Format::FP32, rounding };
        let conversions = job(&mut Draw::new("fp32"), [from_singles], operands);
        assert_matches_reference(&*engine, &[steps]);
        assert_matches_reference(&*engine, &[conversions]);
    }
}

/// Each operation reads both inputs, and all results are outputs.
fn job(
    draw: &mut Draw,
    operations: impl IntoIterator<Item = Operation>,
    output_format: Format,
) -> Job {
    let instruction = |operation| Instruction { operation, sources: vec![0, 1], node: 0 };
    let mut program = Program {
        arithmetic: draw.arithmetic,
        inputs: 2,
        constants: Vec::new(),
        instructions: operations.into_iter().map(instruction).collect(),
        outputs: Vec::new(),
        output_format,
    };
    program.outputs = (2..program.values() as u32).collect();
    let points = Values::new(draw.format, (0..800).map(|_| draw.value(0.5)));
    Job { program: Arc::new(program), points: Points::Rows(points) }
}
