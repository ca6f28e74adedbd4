//! The same network in other Rust code. Each function returns the MACs that it ran.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rustc_apfloat::{Float, FloatConvert, ieee};

use super::Dense;

/// Points in a block, whose independent sums the compiler may vectorize.
const BLOCK: usize = 64;

/// The ceiling: only the multiplies and adds of the 32×32 layer, in f32 vectors, with no rounding to
/// a format, nothing fused, and no bias or activation.
pub fn ceiling(dense: &Dense, points: usize) -> u64 {
    dispatch!(Level::new(), simd => bare_layer(simd, &dense.layers[1], points))
}

#[inline(always)]
fn bare_layer<S: Simd>(simd: S, layer: &[Vec<f32>], points: usize) -> u64 {
    let rows = vec![[S::f32s::splat(simd, 0.5); 8]; layer.len()];
    let mut results = rows.clone();
    let block = size_of_val(&rows[0]) / size_of::<f32>();
    for _ in 0..points / block {
        let rows = black_box(&rows);
        for (neuron, result) in layer.iter().zip(&mut results) {
            let mut sums = [S::f32s::splat(simd, 0.0); 8];
            for (&weight, row) in neuron.iter().zip(rows) {
                for (sum, &input) in sums.iter_mut().zip(row) {
                    *sum += input * weight;
                }
            }
            *result = sums;
        }
        black_box(&results);
    }
    (layer.len() * rows.len() * (points / block * block)) as u64
}

pub fn half(dense: &Dense, points: usize) -> u64 {
    use half::f16;
    run_blocks(dense, points, f16::from_f32, |a, b| a * b, |a, b| a + b, |x| x.max(f16::ZERO))
}

pub fn apfloat(dense: &Dense, points: usize) -> u64 {
    let load = |x: f32| -> ieee::Half {
        ieee::Single::from_bits(x.to_bits().into()).convert(&mut false).value
    };
    let relu = |x: ieee::Half| if x.is_negative() { ieee::Half::ZERO } else { x };
    run_blocks(dense, points, load, |a, b| (a * b).value, |a, b| (a + b).value, relu)
}

fn run_blocks<T: Copy>(
    dense: &Dense,
    points: usize,
    load: impl Fn(f32) -> T,
    mul: impl Fn(T, T) -> T,
    add: impl Fn(T, T) -> T,
    relu: impl Fn(T) -> T,
) -> u64 {
    let load_all = |numbers: &Vec<f32>| numbers.iter().map(|&n| load(n)).collect::<Vec<_>>();
    let layers: Vec<Vec<_>> =
        dense.layers.iter().map(|layer| layer.iter().map(load_all).collect()).collect();
    let inputs: [T; BLOCK] = std::array::from_fn(|i| load(0.5 + i as f32 / 131.0));
    let zero = load(0.0);
    let (mut values, mut next) = (vec![inputs; 32], vec![inputs; 32]);
    for _ in 0..points / BLOCK {
        values[..dense.inputs].fill(black_box(inputs));
        for layer in &layers {
            for (neuron, result) in layer.iter().zip(&mut next) {
                let (&bias, weights) = neuron.split_last().unwrap();
                let mut sums = [zero; BLOCK];
                for (&weight, row) in weights.iter().zip(&values) {
                    for (sum, &input) in sums.iter_mut().zip(row) {
                        *sum = add(*sum, mul(weight, input));
                    }
                }
                for (result, sum) in result.iter_mut().zip(sums) {
                    *result = relu(add(sum, bias));
                }
            }
            std::mem::swap(&mut values, &mut next);
        }
        black_box(&values[0]);
    }
    dense.macs() * (points / BLOCK * BLOCK) as u64
}
