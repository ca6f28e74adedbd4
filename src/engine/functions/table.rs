//! A function of every value of a small format, for the fast engines to look up.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::number::{Overflow, Rounding, Unary, Value};

/// The widest format that has tables: tf32, at 2 MB each.
pub(crate) const MAX_TABLE_BITS: u32 = 19;

/// The rounded function of every value of the format, built once for the whole process. `None` for
/// formats that aren't narrow or have over [`MAX_TABLE_BITS`] bits.
///
/// A value's index is its bit pattern in the format: the number of steps from zero to its
/// magnitude, plus 2^(P+Q) if it is negative. So both zeros have entries, and an infinity, where
/// the format has one, comes one step after the largest value. Any later entries are for NaN, but
/// some formats have none, so callers deal with NaN by themselves.
pub(crate) fn function_table(function: Unary, nearest: Rounding) -> Option<Arc<[f32]>> {
    type Tables = HashMap<(Unary, Rounding), Arc<[f32]>>;
    static TABLES: LazyLock<Mutex<Tables>> = LazyLock::new(Mutex::default);

    let format = nearest.format;
    let bits = format.bits().filter(|&bits| bits <= MAX_TABLE_BITS && format.is_narrow())?;
    let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    let table =
        tables.entry((function, nearest)).or_insert_with(|| build(function, &nearest, bits));
    Some(Arc::clone(table))
}

fn build(function: Unary, nearest: &Rounding, bits: u32) -> Arc<[f32]> {
    let format = nearest.format;
    let infinity = (format.overflow() == Some(Overflow::Infinity)).then_some(Value::INFINITY);
    let finite = format.values().filter(|value| !value.is_negative());
    let mut magnitudes: Vec<_> = finite.chain(infinity).collect();
    magnitudes.resize(1 << (bits - 1), Value::NAN);
    let values = magnitudes.iter().copied().chain(magnitudes.iter().map(|&magnitude| -magnitude));
    values.map(|x| function.rounded(x, nearest).to_f32()).collect()
}
