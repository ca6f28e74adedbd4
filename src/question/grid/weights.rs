//! How much of the box each grid point stands for, in a mean.

use super::domain::Entry;
use super::{Axis, Domain, Grid, Selection, Side, Tile};
use crate::error::Result;
use crate::number::{Format, Mode, Rational, Rounding, Value};
use crate::question::property::Bounds;

/// The share of each value of each input. A point weighs the product of its values' shares, and
/// the points of a box add up to 1, but for roundings to the 53 bits of a share.
pub(crate) struct Weights(Vec<Vec<Stretch>>);

/// Neighbouring values with the same share, which reach to the start of the next stretch.
struct Stretch {
    /// The position of the first on its side of the box.
    start: u128,
    share: Value,
}

impl Weights {
    /// The arithmetic of shares: that of `f64`, with no bound on the exponent.
    pub fn rounding() -> Rounding {
        Rounding::new(Format::unbounded(52), Mode::Even)
    }

    /// For a grid that can be listed, whose points `selection` took from `domain`.
    pub fn of_domain(grid: &Grid, domain: &Domain, selection: Selection) -> Result<Self> {
        let domain = domain.for_inputs(grid.axes.len())?;
        Self::new(grid, |k, axis, side| {
            Ok(match &domain.entries()[k] {
                Entry::All => by_width(axis, side, [None, None]),
                Entry::Range { lo, hi } => {
                    by_width(axis, side, [lo, hi].map(|end| Some(end.to_rational())))
                }
                Entry::Steps { lo, hi, count } => {
                    by_levels(axis, side, &selection.levels(lo, hi, *count)?)
                }
            })
        })
    }

    /// The same, for a property with one box.
    pub fn of_bounds(grid: &Grid, bounds: &[Bounds]) -> Result<Self> {
        Self::new(grid, |k, axis, side| {
            let ends = [&bounds[k].lo, &bounds[k].hi].map(|end| Some(end.as_ref()?.at.clone()));
            Ok(by_width(axis, side, ends))
        })
    }

    fn new(
        grid: &Grid,
        of_input: impl Fn(usize, &Axis, Side) -> Result<Vec<Stretch>>,
    ) -> Result<Self> {
        let sides = grid.axes.iter().zip(&grid.boxes[0].sides).enumerate();
        let stretches = sides.map(|(k, (axis, &side))| match side.lo == side.hi {
            true => Ok(Vec::new()),
            false => of_input(k, axis, side),
        });
        stretches.collect::<Result<_>>().map(Self)
    }

    /// For each input that varies in the box, the shares of its values in `tile`, which is small.
    pub fn shares_in(&self, grid: &Grid, tile: &Tile) -> Vec<Vec<Value>> {
        let along = |(k, stretches): (usize, &Vec<Stretch>)| {
            let first = u128::from(grid.position(tile, k));
            let end = first + grid.axes[k].len(tile.sides[k]);
            let rest = &stretches[stretches.partition_point(|own| own.start <= first) - 1..];
            let mut shares = Vec::new();
            for (index, own) in rest.iter().enumerate().take_while(|(_, own)| own.start < end) {
                let next = rest.get(index + 1).map_or(end, |next| next.start.min(end));
                shares.resize((next - first) as usize, own.share);
            }
            shares
        };
        self.0.iter().enumerate().filter(|(_, own)| !own.is_empty()).map(along).collect()
    }
}

/// Each value gets the part of the range that is nearest to it. An open end is the last value.
fn by_width(axis: &Axis, side: Side, [lo, hi]: [Option<Rational>; 2]) -> Vec<Stretch> {
    let lo = lo.unwrap_or_else(|| side.lo.to_rational());
    let hi = hi.unwrap_or_else(|| side.hi.to_rational());
    let (rounding, length) = (Weights::rounding(), axis.len(side));
    let at = |position| axis.advance(side.lo, position);
    // Under `--round-inputs` the outermost values can lie outside the range.
    let edge_before = |position: u128| match position {
        0 => lo.clone(),
        _ if position == length => hi.clone(),
        _ => {
            let sum = at(position - 1).to_rational() + at(position).to_rational();
            (sum / Rational::from(2u8)).clamp(lo.clone(), hi.clone())
        }
    };
    let whole = rounding.round_rational(&(&hi - &lo));
    let (mut stretches, mut start) = (Vec::new(), 0);
    while start < length {
        let (width, count) = if start < 2 || start + 2 >= length {
            (rounding.round_rational(&(edge_before(start + 1) - edge_before(start))), 1)
        } else {
            let before = at(start - 1);
            let steps = even_steps(axis, Side { lo: before, hi: at(length - 2) });
            (rounding.add(at(start + 1), -before).scaled(-1), steps.max(2) - 1)
        };
        stretches.push(Stretch { start, share: rounding.div(width, whole) });
        start += count;
    }
    stretches
}

/// So many steps from the start of `side` are equally long. Every format spaces its values evenly
/// from one power of two to the next.
fn even_steps(axis: &Axis, Side { lo, hi }: Side) -> u128 {
    if matches!(axis, Axis::Listed(_)) || lo.is_zero() {
        return 0;
    }
    let power = Value::power_of_two(lo.exponent());
    let end = if lo.is_negative() { -power } else { power.scaled(1) };
    axis.len(Side { lo, hi: axis.floor(end.min(hi)) }) - 1
}

/// Each value gets the `levels` that are nearest to it. Unless the grid lists cells, they equal it.
fn by_levels(axis: &Axis, side: Side, levels: &[Value]) -> Vec<Stretch> {
    let (rounding, values) = (Weights::rounding(), Vec::from_iter(axis.values(side)));
    let mut counts = vec![0u32; values.len()];
    let mut nearest = 0;
    for &level in levels {
        let distance = |position: usize| rounding.add(values[position], -level).abs();
        while nearest + 1 < values.len()
            && (values[nearest + 1] <= level || distance(nearest + 1) < distance(nearest))
        {
            nearest += 1;
        }
        counts[nearest] += 1;
    }
    let share = |count| Value::from(f64::from(count) / levels.len() as f64);
    (0..).zip(counts).map(|(start, count)| Stretch { start, share: share(count) }).collect()
}
