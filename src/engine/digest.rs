//! The checksum of every output and its position. It is part of the report's version.
//!
//! A point adds hash(outputs)·Π a(k, position on axis k), modulo 2^64. Each factor a is odd, so no
//! change of one hash is lost, and is a difference A(i + 1) - A(i), so its sum over a range takes
//! two steps: a constant tile is covered without a visit.

use super::{Job, Points, Values};

pub(crate) const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
pub(super) const MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// The SplitMix64 finalizer.
#[inline]
pub(crate) fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(MULTIPLIERS[0]);
    let word = (word ^ word >> 27).wrapping_mul(MULTIPLIERS[1]);
    word ^ word >> 31
}

pub(crate) fn axis_seed(axis: usize) -> u64 {
    mix(GAMMA.wrapping_mul(axis as u64 + 1))
}

/// The sum of the factors of `count` positions from `first` on.
#[inline]
pub(crate) fn factor(seed: u64, first: u64, count: u64) -> u64 {
    let running = |i: u64| (mix(seed.wrapping_add(i)) << 1).wrapping_add(i);
    running(first.wrapping_add(count)).wrapping_sub(running(first))
}

#[inline]
fn absorb(hash: u64, word: u64) -> u64 {
    mix(hash.wrapping_add(GAMMA).wrapping_add(word))
}

/// The hash of the `width` outputs from `start` on.
#[inline]
pub(crate) fn hash(outputs: &Values, start: usize, width: usize) -> u64 {
    match outputs {
        Values::Narrow(values) => values[start..start + width].iter().fold(0, |hash, &value| {
            // Adding zero turns -0 into +0.
            absorb(hash, if value.is_nan() { 0x7fc0_0000 } else { (value + 0.0).to_bits().into() })
        }),
        Values::Wide(values) => values[start..start + width].iter().fold(0, |hash, value| {
            let head = u64::from(value.is_negative()) << 32 | u64::from(value.exponent() as u32);
            [head, (value.significand() >> 64) as u64, value.significand() as u64]
                .into_iter()
                .fold(hash, absorb)
        }),
    }
}

pub(super) fn of_job(job: &Job, outputs: &Values) -> u64 {
    let factors = |axis: usize, position: u64, length: usize| -> Vec<u64> {
        let seed = axis_seed(axis);
        (0..length as u64).map(|i| factor(seed, position.wrapping_add(i), 1)).collect()
    };
    let mut axes: Vec<Vec<u64>> = match &job.points {
        Points::Product(lanes) => {
            let lanes = lanes.iter().enumerate();
            lanes.filter_map(|(k, lane)| Some(factors(k, lane.position()?, lane.len()))).collect()
        }
        Points::Rows(_) => vec![factors(0, 0, job.len())],
    };
    let weigh = |terms: &mut dyn Iterator<Item = u64>, factors: &[u64]| {
        terms
            .zip(factors)
            .fold(0u64, |sum, (term, &factor)| sum.wrapping_add(term.wrapping_mul(factor)))
    };
    // Sum out one axis at a time, the fastest first.
    let width = job.program.outputs();
    let fastest = axes.pop().unwrap_or_else(|| vec![1]);
    let row_sum = |first: usize| {
        let points = fastest.iter().enumerate();
        points.fold(0u64, |sum, (i, &factor)| {
            sum.wrapping_add(hash(outputs, (first + i) * width, width).wrapping_mul(factor))
        })
    };
    let mut sums: Vec<u64> = (0..job.len()).step_by(fastest.len()).map(row_sum).collect();
    for factors in axes.iter().rev() {
        sums = sums
            .chunks(factors.len())
            .map(|row| weigh(&mut row.iter().copied(), factors))
            .collect();
    }
    sums[0]
}
