//! Functions of one value, as the words that the shaders look them up in.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use rayon::prelude::*;

use crate::engine::functions::{Cubic, Cubics, Quintic, fit_quintics};
use crate::engine::functions::{function_table, table_bits};
use crate::engine::gpu::layout::{
    self, QUINTIC_DEPTHS, QUINTIC_MARGINS, QUINTIC_NONE, QUINTIC_SCALE_BIAS, QUINTIC_SCALES, bits,
    canonical,
};
use crate::engine::gpu::lock;
use crate::number::{Format, Rounding, Unary, Value};

/// About the most words that the quintics of a function take.
const QUINTIC_WORDS: usize = 1 << 20;
/// The words before the first quintic: four special results, and one for each binade.
const HEADER_WORDS: usize = 4 + Cubics::BINADES;

/// The tables that have been built.
#[derive(Default)]
pub(in crate::engine::gpu) struct Tables(Mutex<HashMap<RoundedFunction, Arc<[u32]>>>);

type RoundedFunction = (Unary, Rounding);

/// The kind of task that reads the tables of `format`, and about how many words one takes.
pub(super) fn kind_and_size(format: Format) -> (u32, usize) {
    match table_bits(format) {
        Some(bits) => (layout::TASK_TABLE, 1 << bits),
        None => (layout::TASK_QUINTIC, QUINTIC_WORDS),
    }
}

impl Tables {
    pub(super) fn get(&self, function: Unary, nearest: Rounding) -> Arc<[u32]> {
        if let Some(table) = lock(&self.0).get(&(function, nearest)) {
            return Arc::clone(table);
        }
        // Building may run other work of the thread pool, so no lock is held meanwhile.
        let table = match function_table(function, nearest) {
            Some(results) => {
                let entries_of_a_sign = results.len() as u32 / 2;
                let results = results.iter().copied().map(canonical);
                [entries_of_a_sign].into_iter().chain(results).collect()
            }
            None => {
                let specials = [Value::ZERO, Value::NAN, Value::INFINITY, -Value::INFINITY];
                let specials = specials.map(|x| bits(function.rounded(x, &nearest)));
                [&specials[..], &quintics(function)].concat().into()
            }
        };
        Arc::clone(lock(&self.0).entry((function, nearest)).or_insert(table))
    }
}

/// A word for each binade, and twelve words for each segment. The whole process shares them.
fn quintics(function: Unary) -> Arc<[u32]> {
    static ALL: LazyLock<Mutex<HashMap<Unary, Arc<[u32]>>>> = LazyLock::new(Mutex::default);
    if let Some(words) = lock(&ALL).get(&function) {
        return Arc::clone(words);
    }
    let fit = |binade| fit_quintics(function, binade);
    let (mut binades, mut words) = (Vec::new(), Vec::new());
    for segments in (0..Cubics::BINADES).into_par_iter().map(fit).collect::<Vec<_>>() {
        let quad = (HEADER_WORDS + words.len()) as u32 / 4;
        binades.push(quad * QUINTIC_DEPTHS + segments.len().ilog2());
        let none = [0, 0, 0, 0, 0, QUINTIC_NONE.into()];
        let units = segments.into_iter().flat_map(|own| own.and_then(fixed_point).unwrap_or(none));
        words.extend(units.flat_map(|units| [units as u32, (units >> 32) as u32]));
    }
    Arc::clone(lock(&ALL).entry(function).or_insert([binades, words].concat().into()))
}

/// The coefficients in a common unit. The margin's exponent replaces the last bits of the fifth,
/// and the unit's code those of the sixth.
///
/// Their magnitudes add up to less than 2^62 units, so no step of Horner's rule overflows. The
/// margin also covers those replaced bits, 6 units for cutting the coefficients, and 5 for the
/// shader's products.
fn fixed_point(Quintic { coefficients, error }: Quintic) -> Option<[i64; 6]> {
    let total: f64 = coefficients.iter().map(|c| c.abs()).sum();
    let bias = QUINTIC_SCALE_BIAS as i32;
    let scale = Value::from(total).exponent().saturating_sub(60).max(-bias);
    let units_in_one = Value::power_of_two(-scale).to_f64();
    let slack = u64::from(QUINTIC_MARGINS + QUINTIC_SCALES + 6 + 5);
    let margin = ((error * units_in_one).ceil() as u64).saturating_add(slack);
    let margin = margin.checked_next_power_of_two()?.ilog2();
    if total > 4.0 * Cubic::OVERFLOW || margin >= QUINTIC_MARGINS {
        return None;
    }
    let mut units = coefficients.map(|c| (c * units_in_one) as i64);
    units[4] += i64::from(margin) - units[4].rem_euclid(QUINTIC_MARGINS.into());
    units[5] += i64::from(scale + bias) - units[5].rem_euclid(QUINTIC_SCALES.into());
    Some(units)
}
