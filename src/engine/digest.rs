//! The checksum of every output and its position. It is part of the report's version.
//!
//! A point adds hash(outputs)·Π a(k, position on axis k), modulo 2^64. Each factor a is odd, so no
//! change of one hash is lost, and is a difference A(i + 1) - A(i), so its sum over a range takes
//! two steps: a constant tile is covered without a visit.

use fearless_simd::{Level, dispatch};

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
    running(seed, first.wrapping_add(count)).wrapping_sub(running(seed, first))
}

/// A, the sum of the factors before a position.
#[inline]
fn running(seed: u64, position: u64) -> u64 {
    (mix(seed.wrapping_add(position)) << 1).wrapping_add(position)
}

#[inline]
fn absorb(hash: u64, word: u64) -> u64 {
    mix(hash.wrapping_add(GAMMA).wrapping_add(word))
}

#[inline]
fn absorb_narrow(hash: u64, value: &f32) -> u64 {
    // Adding zero turns -0 into +0.
    absorb(hash, if value.is_nan() { 0x7fc0_0000 } else { (value + 0.0).to_bits().into() })
}

/// The hash of the `width` outputs from `start` on.
#[inline]
pub(crate) fn hash(outputs: &Values, start: usize, width: usize) -> u64 {
    match outputs {
        Values::Narrow(values) => values[start..start + width].iter().fold(0, absorb_narrow),
        Values::Wide(values) => values[start..start + width].iter().fold(0, |hash, value| {
            let head = u64::from(value.is_negative()) << 32 | u64::from(value.exponent() as u32);
            [head, (value.significand() >> 64) as u64, value.significand() as u64]
                .into_iter()
                .fold(hash, absorb)
        }),
    }
}

pub(super) fn of_job(job: &Job, outputs: &Values) -> u64 {
    match (outputs, job.program.outputs()) {
        // The usual case, spelt out so that it is vectorized.
        (Values::Narrow(values), 1) => of_rows(job, |first, factors| {
            let hashes = values[first..].iter().map(|value| absorb_narrow(0, value));
            dispatch!(Level::new(), _ => weigh(hashes, factors))
        }),
        (_, width) => of_hashes(job, |point| hash(outputs, point * width, width)),
    }
}

pub(super) fn of_hashes(job: &Job, hash_at: impl Fn(usize) -> u64) -> u64 {
    of_rows(job, |first, factors| weigh((first..).map(&hash_at), factors))
}

/// Sums out one axis at a time. `weigh_row` does the fastest, from a row's first point on.
fn of_rows(job: &Job, weigh_row: impl Fn(usize, &[u64]) -> u64) -> u64 {
    let factors = |axis: usize, position: u64, length: usize| -> Vec<u64> {
        let seed = axis_seed(axis);
        let mut before = running(seed, position);
        let factor = |i: usize| {
            let after = running(seed, position.wrapping_add(i as u64 + 1));
            after.wrapping_sub(std::mem::replace(&mut before, after))
        };
        (0..length).map(factor).collect()
    };
    let mut axes: Vec<Vec<u64>> = match &job.points {
        Points::Product(lanes) => {
            let lanes = lanes.iter().enumerate();
            lanes.filter_map(|(k, lane)| Some(factors(k, lane.position()?, lane.len()))).collect()
        }
        Points::Rows(_) => vec![factors(0, 0, job.len())],
    };
    let fastest = axes.pop().unwrap_or_else(|| vec![1]);
    let mut sums: Vec<_> =
        (0..job.len()).step_by(fastest.len()).map(|first| weigh_row(first, &fastest)).collect();
    for factors in axes.iter().rev() {
        sums = sums.chunks(factors.len()).map(|row| weigh(row.iter().copied(), factors)).collect();
    }
    sums[0]
}

/// The sum of each factor times the next of `terms`.
#[inline(always)]
fn weigh(terms: impl Iterator<Item = u64>, factors: &[u64]) -> u64 {
    let mut sum = 0u64;
    for (factor, term) in factors.iter().zip(terms) {
        sum = sum.wrapping_add(factor.wrapping_mul(term));
    }
    sum
}
