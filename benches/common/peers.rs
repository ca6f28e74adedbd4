//! The same network in other Rust code. Each function returns the MACs that it ran.

use std::hint::black_box;

use fearless_simd::{Level, dispatch};
use rustc_apfloat::{Float, FloatConvert, ieee};

use super::Dense;

/// Points in a block: eight AVX2 vectors of independent sums.
const BLOCK: usize = 64;

/// The ceiling: f32 vectors, with no rounding to a format and nothing fused.
pub fn ceiling(dense: &Dense, points: usize) -> u64 {
    dispatch!(Level::new(), _simd => run_blocks(dense, points, |x| x, |sum, w, x| sum + w * x, |x| if x > 0.0 { x } else { 0.0 }))
}

pub fn half(dense: &Dense, points: usize) -> u64 {
    use half::f16;
    run_blocks(dense, points, f16::from_f32, |sum, w, x| sum + w * x, |x| x.max(f16::ZERO))
}

pub fn apfloat(dense: &Dense, points: usize) -> u64 {
    let load = |x: f32| -> ieee::Half {
        ieee::Single::from_bits(x.to_bits().into()).convert(&mut false).value
    };
    let relu = |x: ieee::Half| if x.is_negative() { ieee::Half::ZERO } else { x };
    run_blocks(dense, points, load, |sum, w, x| (sum + (w * x).value).value, relu)
}

#[inline(always)]
fn run_blocks<T: Copy>(
    dense: &Dense,
    points: usize,
    load: impl Fn(f32) -> T,
    mac: impl Fn(T, T, T) -> T,
    relu: impl Fn(T) -> T,
) -> u64 {
    let load_all = |numbers: &Vec<f32>| numbers.iter().map(|&n| load(n)).collect::<Vec<_>>();
    let layers: Vec<Vec<_>> =
        dense.layers.iter().map(|layer| layer.iter().map(load_all).collect()).collect();
    let inputs: [T; BLOCK] = std::array::from_fn(|i| load(0.5 + i as f32 / 131.0));
    let (zero, one) = (load(0.0), load(1.0));
    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Row<T>([T; BLOCK]);
    let (mut values, mut next) = (vec![Row(inputs); 32], vec![Row(inputs); 32]);
    for _ in 0..points / BLOCK {
        values[..dense.inputs].fill(Row(black_box(inputs)));
        for layer in &layers {
            for (neuron, result) in layer.iter().zip(&mut next) {
                let (&bias, weights) = neuron.split_last().unwrap();
                let mut sums = [zero; BLOCK];
                for (&weight, row) in weights.iter().zip(&values) {
                    for (sum, &input) in sums.iter_mut().zip(&row.0) {
                        *sum = mac(*sum, weight, input);
                    }
                }
                for (result, sum) in result.0.iter_mut().zip(sums) {
                    *result = relu(mac(sum, one, bias));
                }
            }
            std::mem::swap(&mut values, &mut next);
        }
        black_box(&values[0]);
    }
    dense.macs() * (points / BLOCK * BLOCK) as u64
}
