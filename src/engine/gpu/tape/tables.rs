//! Functions of one value, as the words that the shaders look them up in.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::engine::functions::{Cubic, Cubics};
use crate::engine::functions::{MAX_TABLE_BITS, function_table};
use crate::engine::gpu::layout::{
    self, CUBIC_DEPTHS, CUBIC_NONE, CUBIC_SCALE_BIAS, CUBIC_SCALES, bits, canonical,
};
use crate::engine::gpu::lock;
use crate::number::{Format, Rounding, Unary, Value};

/// About the most words that the cubics of a function take.
const CUBIC_WORDS: usize = 1 << 20;

/// The tables that have been built.
#[derive(Default)]
pub(in crate::engine::gpu) struct Tables(Mutex<HashMap<RoundedFunction, Arc<[u32]>>>);

type RoundedFunction = (Unary, Rounding);

/// The kind of task that reads the tables of `format`, and about how many words one takes.
pub(super) fn kind_and_size(format: Format) -> (u32, usize) {
    match format.bits() {
        Some(bits @ ..=MAX_TABLE_BITS) => (layout::TASK_TABLE, 1 << bits),
        _ => (layout::TASK_CUBIC, CUBIC_WORDS),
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
            None => cubics(function, &nearest).into(),
        };
        Arc::clone(lock(&self.0).entry((function, nearest)).or_insert(table))
    }
}

/// Four special results, a word for each binade, and eight words for each segment.
fn cubics(function: Unary, nearest: &Rounding) -> Vec<u32> {
    let specials = [Value::ZERO, Value::NAN, Value::INFINITY, -Value::INFINITY];
    let mut words = Vec::from(specials.map(|x| bits(function.rounded(x, nearest))));
    words.resize(specials.len() + Cubics::BINADES, 0);
    for (binade, segments) in Cubics::of(function).binades().into_iter().enumerate() {
        words[specials.len() + binade] =
            words.len() as u32 / 4 * CUBIC_DEPTHS + segments.len().ilog2();
        let coefficients = segments.iter().flat_map(fixed_point);
        words.extend(coefficients.flat_map(|units| [units as u32, (units >> 32) as u32]));
    }
    words
}

/// The coefficients in a common unit, whose code replaces the last bits of the last of them.
///
/// Their magnitudes add up to less than 2^62 units, so no step of Horner's rule overflows. The
/// shader's value is off by less than [`CUBIC_SCALES`] units for the code, 4 for cutting the
/// coefficients and 3 for its own products, and its margin by less than 3. That is within
/// [`layout::CUBIC_SLACK`].
fn fixed_point(&Cubic(coefficients): &Cubic) -> [i64; 4] {
    let total: f64 = coefficients.iter().map(|c| c.abs()).sum();
    if total.is_nan() || total > 4.0 * Cubic::OVERFLOW {
        return [0, 0, 0, CUBIC_NONE.into()];
    }
    let bias = CUBIC_SCALE_BIAS as i32;
    let scale = Value::from(total).exponent().saturating_sub(60).max(-bias);
    let units_in_one = Value::power_of_two(-scale).to_f64();
    let mut units = coefficients.map(|c| (c * units_in_one) as i64);
    units[3] += i64::from(scale + bias) - units[3].rem_euclid(CUBIC_SCALES.into());
    units
}
