use fastrand::Rng;
use rayon::prelude::*;

use super::Function;
use crate::engine::cpu::carrier::{Carrier, MAX_POINTS, load, points, store};
use crate::engine::cpu::rows::{Detail, Rows};
use crate::engine::cpu::simd::{InstructionSet, Simd, dispatch, vectorized};
use crate::number::{Arithmetic, Rounding, Unary, Value};

fn nearest(arithmetic: &str) -> Rounding {
    arithmetic.parse::<Arithmetic>().unwrap().nearest()
}

#[inline(always)]
fn apply<S: Simd, T: Carrier>(simd: S, function: &Function, values: &mut [T]) {
    let mut rows = Rows::<S, T>::new(simd, 1, &mut crate::watch::Pace::default()).unwrap();
    for block in values.chunks_exact_mut(points::<S, T>()) {
        rows.set(0, load(simd, block), Detail::Finiteness);
        function.run(simd, &mut rows, &[], 0, Detail::Finiteness);
        store::<S, T>(rows.of(0), block);
    }
}

/// Checks a function in one carrier, with one set of instructions.
fn check_in<T: Carrier>(
    set: InstructionSet,
    f: Unary,
    nearest: Rounding,
    xs: &[f64],
    expected: &[Value],
) {
    let function = Function::new::<T>(f, nearest, 1);
    let mut values: Vec<_> = xs.iter().map(|&x| T::of(x)).collect();
    values.resize(xs.len().next_multiple_of(MAX_POINTS), T::ZERO);
    dispatch!(set, simd => apply(simd, &function, &mut values));
    for ((x, &y), &expected) in xs.iter().zip(&values).zip(expected) {
        assert_eq!(Value::from(y.into()), expected, "{f} of {x:e} in {nearest:?}");
    }
}

fn reference(f: Unary, nearest: Rounding, xs: &[f64]) -> Vec<Value> {
    xs.iter().map(|&x| f.rounded(x.into(), &nearest)).collect()
}

/// Checks every carrier that holds the format, with every instruction set.
fn check(f: Unary, nearest: Rounding, xs: &[f64]) {
    let expected = reference(f, nearest, xs);
    for set in InstructionSet::available() {
        check_in::<f64>(set, f, nearest, xs, &expected);
        if nearest.format.is_narrow() {
            check_in::<f32>(set, f, nearest, xs, &expected);
        }
    }
}

/// Zeros, infinities, NaN, and both ends of the subnormal and the normal values.
fn edges(nearest: Rounding) -> Vec<f64> {
    let format = nearest.format;
    let (smallest, normal) = (format.smallest().unwrap(), format.smallest_normal().unwrap());
    let ends = [smallest, format.previous(normal), normal, format.limit()];
    let others = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, f64::INFINITY, f64::NAN].map(Value::from);
    let sizes = ends.into_iter().chain(others).map(|size| nearest.round(size).to_f64());
    sizes.flat_map(|size| [size, -size]).collect()
}

#[test]
fn small_formats_give_the_reference_at_every_value() {
    for nearest in ["e2m1fn", "e2m3fn", "e4m3fn", "e5m2fnuz+sat", "p3q2", "p1q8+ftz"].map(nearest) {
        let values = nearest.format.values().map(|x| nearest.round(x).to_f64());
        let xs: Vec<_> = values.chain(edges(nearest)).collect();
        Unary::samples().into_iter().for_each(|f| check(f, nearest, &xs));
    }
    for nearest in ["fp16", "bf16"].map(nearest) {
        let xs: Vec<_> = nearest.format.values().map(Value::to_f64).chain(edges(nearest)).collect();
        check(Unary::Gelu, nearest, &xs);
    }
}

#[test]
fn wide_formats_give_the_reference_on_runs_of_every_spacing() {
    let mut rng = Rng::with_seed(1);
    for arithmetic in ["fp32", "fp32+sat+ftz", "p16q3", "p12q8", "fp64", "fp64+sat+ftz"] {
        let nearest = nearest(arithmetic);
        let runs = if nearest.format.is_narrow() { 12 } else { 1 };
        for f in Unary::samples() {
            // A row may share a polynomial of any width, around zero too, or none.
            let (mut xs, length) = (Vec::new(), if runs > 1 { MAX_POINTS as i32 } else { 32 });
            for _ in 0..runs {
                let first = (rng.f64() - 0.5) * 2f64.powi(rng.i32(-6..6));
                let finest = if rng.bool() { -24 } else { -9 };
                let step = first * rng.f64() * 2f64.powi(rng.i32(finest..-3));
                let run = (0..length).map(|i| first - f64::from(i) * step);
                xs.extend(run.map(|x| nearest.round(x.into()).to_f64()));
            }
            xs.extend(edges(nearest));
            check(f, nearest, &xs);
        }
    }
}

#[test]
fn near_ties_overflow_and_underflow_are_settled_in_fp32() {
    let run = |first: f32| (0..1 << 15).map(move |i| f32::from_bits(first.to_bits() + i).into());
    // Each run has a few near-ties. The last three cross overflow, underflow and exact ties.
    let cases = [
        (Unary::Tanh, 0.7),
        (Unary::Gelu, -5.0),
        (Unary::Log, 0.999),
        (Unary::Exp, 88.6),
        (Unary::Exp, -103.8),
        (Unary::HardSwish, 1.175e-38),
    ];
    for (f, first) in cases {
        check(f, nearest("fp32"), &run(first).collect::<Vec<_>>());
    }
}

/// `EVERYFLOAT_FUNCTION` may name one function, and `EVERYFLOAT_STRIDE` may thin the values out.
#[test]
#[ignore = "takes many minutes for each function"]
fn every_fp32_value_gives_the_reference() {
    let (nearest, only) = (nearest("fp32"), std::env::var("EVERYFLOAT_FUNCTION").ok());
    let stride = std::env::var("EVERYFLOAT_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    for f in Unary::samples().into_iter().filter(|f| only.as_ref().is_none_or(|n| n == f.name())) {
        (0..1u32 << 12).into_par_iter().for_each(|top| {
            let patterns = (0..1 << 20).step_by(stride).map(|rest| top << 20 | rest);
            let xs: Vec<f64> = patterns.map(|bits| f32::from_bits(bits).into()).collect();
            check_in::<f32>(InstructionSet::chosen(), f, nearest, &xs, &reference(f, nearest, &xs));
        });
    }
}
