//! A function of every value of a small format, for the fast engines to look up.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::number::{Format, Mode, Overflow, Rounding, Unary, Value};

/// The most bits of an index: those of tf32, at 2 MB a table.
const MAX_TABLE_BITS: u32 = 19;

/// The bits of an index into a table of `format`. `None` if it is too wide for one.
pub(crate) fn table_bits(format: Format) -> Option<u32> {
    let envelope = Some(format.envelope()).filter(|_| format.is_narrow())?;
    let bits = match format.is_float() {
        true => format.bits()?,
        // There is room for a sign, and for one step after the largest value.
        false => (envelope.steps(Value::ZERO, envelope.limit())? + 1).ilog2() + 2,
    };
    (bits <= MAX_TABLE_BITS).then_some(bits)
}

/// The rounded function of every value of the format, built once for the whole process, if it
/// [has tables](table_bits).
///
/// A value's index is its bit pattern in the format's [envelope](Format::envelope): the number of steps
/// from zero to its magnitude, plus half of the length if it is negative. So both zeros have entries,
/// and an infinity, where the format has one, comes one step after the largest value. Any other entries
/// are for NaN, but some formats have none, so callers deal with NaN by themselves.
pub(crate) fn function_table(function: Unary, nearest: Rounding) -> Option<Arc<[f32]>> {
    type Tables = HashMap<(Unary, Rounding), Arc<[f32]>>;
    static TABLES: LazyLock<Mutex<Tables>> = LazyLock::new(Mutex::default);

    let bits = table_bits(nearest.format)?;
    let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    let table =
        tables.entry((function, nearest)).or_insert_with(|| build(function, &nearest, bits));
    Some(Arc::clone(table))
}

fn build(function: Unary, nearest: &Rounding, bits: u32) -> Arc<[f32]> {
    let (format, cut) = (nearest.format, Rounding::new(nearest.format, Mode::Zero));
    let infinity = (format.overflow() == Some(Overflow::Infinity)).then_some(Value::INFINITY);
    let finite = format.envelope().values().filter(|value| !value.is_negative());
    let mut magnitudes: Vec<_> = finite.chain(infinity).collect();
    magnitudes.resize(1 << (bits - 1), Value::NAN);
    let values = magnitudes.iter().copied().chain(magnitudes.iter().map(|&magnitude| -magnitude));
    let values = values.map(|x| if cut.round(x) == x { x } else { Value::NAN });
    values.map(|x| function.rounded(x, nearest).to_f32()).collect()
}
