use fearless_simd::prelude::*;

use super::nearest::Nearest;
use super::*;
use crate::model::{Activation, Layer, Network, Neuron};

#[test]
fn each_arithmetic_gets_the_narrowest_exact_carrier() {
    let kind = |name: &str| {
        let layer = Layer::new(Activation::None, vec![Neuron::dense(vec![1.into()], None)]);
        let arithmetic = name.parse().unwrap();
        let program =
            Program::lower(&Network::new(1, vec![layer]).unwrap(), Some(arithmetic)).unwrap().0;
        can_run(&program).then(|| match Fast::<f64>::new(&arithmetic) {
            _ if runs_in_f32(&program) => "f32",
            Some(_) => "f64",
            None => "general",
        })
    };
    let kinds = [
        (Some("f32"), "fp16 tf32+ftz e4m3fn+sat fp32+fma p6q8+fma p21q8+acc=fp32"),
        (Some("f64"), "p11q5 p23q7 bf16+fma p15q8+fma p22q8+acc=fp32 fp32+acc=fp64 fp64+sat"),
        (
            Some("general"),
            "p16q8+fma fp16+round=up fp16+acc=bf16 fp32+order=pairwise fp16+unit=v100",
        ),
        (None, "p24q8 p10q9 p10 fp128 fp64+round=up fp64+acc=fp32 fp16+acc=fp128"),
    ];
    for (expected, names) in kinds {
        for name in names.split(' ') {
            assert_eq!(kind(name), expected, "{name}");
        }
    }
}

/// Ties, and the ends of a binade, are where splitting tricks go wrong.
#[test]
fn every_significand_rounds_to_nearest_even() {
    for p in [1, 2, 7, 10] {
        dispatch!(Level::new(), simd => check_significands(simd, p));
    }
}

#[inline(always)]
fn check_significands<S: Simd>(simd: S, p: u32) {
    let nearest = Nearest::<f32>::new(Rounding::new(Format::ieee(p, 8), Mode::Even));
    let (shift, offsets) = (23 - p, S::u32s::from_fn(simd, |lane| lane as u32));
    for first in (1f32.to_bits()..2f32.to_bits()).step_by(S::u32s::LEN) {
        let bits = offsets + first;
        let even = (bits + ((1 << (shift - 1)) - 1) + ((bits >> shift) & 1)) >> shift << shift;
        let (x, expected) = (S::f32s::from_bits(bits), S::f32s::from_bits(even));
        for rounded in [
            nearest.round::<S>(x),
            nearest.round_normal::<S>(x),
            nearest.round_normal_by_products::<S>(x),
        ] {
            assert!(rounded.simd_eq(expected).all_true(), "P = {p}, near {first:#x}");
        }
    }
}
