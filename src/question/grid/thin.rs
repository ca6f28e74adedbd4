//! The points of a grid that a narrower format holds.

use super::{Axis, Grid, Side};
use crate::number::{Format, Mode, Overflow, Rounding, Value};

/// Where neither format contains the other, a side with up to this many values is checked one by one.
const MAX_CHECKED_VALUES: u128 = 1 << 16;

impl Grid {
    /// A part of this grid, which has one box: along each range, only the values of `narrow`, or the
    /// two ends where it has none. The points of `lo:hi:N` stay as they are.
    pub fn thinned_to(&self, narrow: Format) -> Self {
        let is_narrow = |value: Value| Rounding::new(narrow, Mode::Even).round(value) == value;
        let thin = |(axis, &side): (&Axis, &Side)| match axis {
            Axis::Every(wide) => thin_range(*wide, side, narrow),
            Axis::Listed(_) => (axis.clone(), side),
        };
        let (axes, sides): (Vec<_>, _) =
            self.axes.iter().zip(&self.boxes[0].sides).map(thin).unzip();
        let is_all_narrow = axes.iter().all(|axis| match axis {
            Axis::Every(format) => *format == narrow,
            Axis::Listed(values) => values.iter().copied().all(is_narrow),
        });
        Self::of_box(if is_all_narrow { narrow } else { self.format }, axes, sides)
    }
}

fn thin_range(wide: Format, side: Side, narrow: Format) -> (Axis, Side) {
    let inward = |end, mode| {
        Rounding { overflow: Overflow::Infinity, ..Rounding::new(narrow, mode) }.round(end)
    };
    let (axis, inner) = (
        Axis::Every(narrow),
        Side { lo: inward(side.lo, Mode::Up), hi: inward(side.hi, Mode::Down) },
    );
    if inner.lo > inner.hi {
        let ends = if side.lo == side.hi { vec![side.lo] } else { vec![side.lo, side.hi] };
        return (Axis::Listed(ends.into()), side);
    }
    let is_wide = |value| Rounding::new(wide, Mode::Even).round(value) == value;
    let is_part = wide.contains(narrow)
        || (axis.len(inner) <= MAX_CHECKED_VALUES && axis.values(inner).all(is_wide));
    if is_part { (axis, inner) } else { (Axis::Every(wide), side) }
}
