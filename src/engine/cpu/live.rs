//! The terms that are left of a neuron's sum on one block, once its dead sources are taken out.
//!
//! Neurons that read the same sources share one list.

use super::carrier::Carrier;
use super::rows::{Exponents, Rows};
use super::simd::Simd;
use crate::number::Summation;

#[derive(Clone, Copy)]
pub(super) struct LiveTerm {
    /// Its place among the neuron's weights.
    pub index: u32,
    pub slot: u32,
    pub exponents: Exponents,
    /// As [`Term::closes`](crate::program::Term::closes), with the dead terms gone.
    pub closes: u32,
}

#[derive(Default)]
pub(super) struct Live {
    /// It only grows. The first `count` are in use.
    terms: Vec<LiveTerm>,
    count: usize,
    /// The least exponent of a live source.
    pub least: i16,
    /// Whether a pairwise sum's bias is first added to a partial sum of dead terms.
    pub ends_dead: bool,
}

impl Live {
    #[inline(always)]
    pub fn terms(&self) -> &[LiveTerm] {
        &self.terms[..self.count]
    }

    /// Lists the terms whose `slots` are not all zeros.
    #[inline(always)]
    pub fn gather<S: Simd, T: Carrier>(&mut self, slots: &[u32], rows: &Rows<S, T>) {
        if self.terms.len() < slots.len() {
            let blank = LiveTerm { index: 0, slot: 0, exponents: Exponents::OF_ZEROS, closes: 0 };
            self.terms.resize(slots.len(), blank);
        }
        let (terms, mut count, mut least) = (&mut self.terms[..], 0, i16::MAX);
        for (index, &slot) in (0..).zip(slots) {
            let exponents = rows.exponents(slot);
            terms[count] = LiveTerm { index, slot, exponents, closes: 0 };
            count += usize::from(exponents.is_live());
            least = least.min(if exponents.is_live() { exponents.low } else { i16::MAX });
        }
        (self.count, self.least) = (count, least);
    }

    /// Bounds on the exponents of all live sources.
    pub fn exponents(&self) -> Exponents {
        let join = |a: Exponents, b: Exponents| Exponents {
            low: a.low.min(b.low),
            high: a.high.max(b.high),
        };
        let all = self.terms().iter().map(|term| term.exponents);
        all.reduce(join).unwrap_or(Exponents { low: 0, high: 0 })
    }

    /// Fills in `closes`, from those of all the terms. Adding zero changes no partial sum, and nor
    /// does a block of zeros. A running sum is a stack on which each term is added at once.
    pub fn close(&mut self, closes: &[u8], summation: Summation) {
        let terms = &mut self.terms[..self.count];
        // The height of the whole stack, and the height at which each live partial sum stands.
        let (mut height, mut heights, mut live) = (0, [0; u32::BITS as usize + 1], 0);
        for k in 0..terms.len() {
            let start = terms[k].index as usize;
            let end = terms.get(k + 1).map_or(closes.len(), |next| next.index as usize);
            terms[k].closes = match summation {
                Summation::Chain { .. } | Summation::Exact => 1,
                Summation::Blocks(_) => closes[start..end].contains(&1).into(),
                Summation::Pairwise => {
                    if k == 0 {
                        height = closes[..start].iter().map(|&closes| 1 - i32::from(closes)).sum();
                    }
                    let mut lowest = height + 1;
                    for &closes in &closes[start..end] {
                        height += 1 - i32::from(closes);
                        lowest = lowest.min(height);
                    }
                    let joined = heights[..live].iter().filter(|&&other| other >= lowest).count();
                    live -= joined;
                    heights[live] = lowest;
                    live += 1;
                    joined as u32
                }
            };
        }
        self.ends_dead = live > 0 && heights[live - 1] < height;
    }
}
