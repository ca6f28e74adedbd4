//! The routines of runtimes, on sets of values.

use super::pair;
use crate::number::enclosure::{Interval, add_up, mul_up, sub_up};
use crate::number::routine::fixed_point::{LEAST_TOTAL, MOST_TOTAL};
use crate::number::routine::{Mlas, Routine, entry};
use crate::number::{Extent, Format, Mode, Rounding, Value};

/// Twice the most that rounding to fp32 changes a normal number by, as a share of it.
const LAST_PLACE: f64 = f32::EPSILON as f64;
/// Far more than the roundings of `f64` change any sum or quotient here, which are all below 2^32.
const SLACK: f64 = 1.0 / 1024.0;

/// Σ slope·source + offset, from which a result is at most `error` away.
pub(super) struct Line {
    pub slopes: Vec<f64>,
    pub offset: f64,
    pub error: f64,
}

/// Encloses the results for all members of the extents in `run`. `is_square` says that the first two
/// are one value.
pub(super) fn range(routine: &Routine, run: &[Extent], is_square: bool) -> Extent {
    if let Some(values) = run.iter().map(|x| x.single()).collect::<Option<Vec<_>>>() {
        return Extent::of(routine.apply(&values));
    }
    let numbers = match routine {
        _ if !run.iter().all(|x| x.has_numbers()) => Extent::of(Value::NAN),
        Routine::Function(function) => of_function(*function, run[0]),
        _ if run.iter().any(|&x| pair::holds_infinity(x)) => Extent::anything(),
        Routine::MulAdd => fused(run, is_square),
        // Rounded sums and quotients are monotonic.
        Routine::WideMean { .. } => {
            let at =
                |end: fn(&Extent) -> Value| routine.apply(&Vec::from_iter(run.iter().map(end)));
            Extent::between(at(|x| x.min), at(|x| x.max))
        }
        _ => {
            let [least, most] = of_integers(routine, run).map(|end| Value::from(end as f32));
            Extent::between(least, most)
        }
    };
    Extent { nan: numbers.nan || run.iter().any(|x| x.nan), ..numbers }
}

/// The most that `function` errs by, where the exact results lie in `values`.
pub(super) fn error_of(function: Mlas, argument: Interval, values: Interval) -> f64 {
    let accuracy = function.accuracy();
    match argument.hi <= accuracy.reach.into() && !values.is_unknown() {
        true => add_up(accuracy.absolute, mul_up(accuracy.relative, values.abs().hi)),
        false => f64::INFINITY,
    }
}

/// A line that holds on these finite `ranges`, for a routine that is nearly linear, and for a table.
pub(super) fn line(routine: &Routine, ranges: &[Interval]) -> Option<Line> {
    let (slopes, offset, error) = match routine {
        Routine::Function(_) | Routine::MulAdd | Routine::Share { .. } => return None,
        // The sum in fp64 errs by 2^-42 of the magnitudes at most, which the last place below covers.
        Routine::WideMean { length } => (vec![1.0 / *length as f64; *length], 0.0, 2f64.powi(-150)),
        Routine::Rescale { channels, pieces } => {
            let channel = channels[ranges[0].lo as usize];
            let factor = channel.multiplier.factor();
            let slopes = [vec![0.0], vec![factor; *pieces]].concat();
            (slopes, factor * f64::from(channel.bias), channel.multiplier.error())
        }
        Routine::Add { multipliers: [a, b, sum], sign } => {
            let error = (a.error() + b.error()) * sum.factor().abs() + sum.error();
            let slopes = [a.factor(), f64::from(*sign) * b.factor()].map(|own| own * sum.factor());
            (slopes.into(), 0.0, error)
        }
        Routine::Table { .. } => return chord(routine, integers(ranges[0])),
    };
    // The result is then rounded to fp32. That takes half of this, and the slopes' own roundings less.
    let sizes = slopes.iter().zip(ranges).map(|(slope, x)| slope.abs() * x.abs().hi);
    let size = sizes.sum::<f64>() + offset.abs() + error;
    Some(Line { slopes, offset, error: add_up(error, size * LAST_PLACE) })
}

/// About how a result changes with the value in this `place` of its `run`.
pub(crate) fn slope_of_routine(routine: &Routine, run: &[f64], place: usize) -> f64 {
    // A table rises by steps, so its slope is taken over a few of them.
    let reach = if matches!(routine, Routine::Table { .. }) { 4.0 } else { 0.0 };
    let ranges = Vec::from_iter(run.iter().map(|x| Interval { lo: x - reach, hi: x + reach }));
    let line = run.iter().all(|x| x.abs() < 1e9).then(|| line(routine, &ranges)).flatten();
    line.map_or(f64::from(place == 0), |line| line.slopes[place])
}

/// The line through the ends of a table's stretch, moved to the middle of all entries there.
fn chord(table: &Routine, [lo, hi]: [i32; 2]) -> Option<Line> {
    let at = |x| f64::from(table.on_integers(x, 0));
    let slope = (at(hi) - at(lo)) / f64::from(hi - lo).max(1.0);
    let rests = (lo..=hi).map(|x| Interval::point(at(x) - slope * f64::from(x)));
    let rest = rests.reduce(Interval::hull)?;
    let error = (rest.hi - rest.lo) / 2.0 + SLACK;
    Some(Line { slopes: vec![slope], offset: rest.lo.midpoint(rest.hi), error })
}

/// The least and the greatest integer in `x`. Bounds may have narrowed its ends to other numbers.
fn integers(x: Interval) -> [i32; 2] {
    let least = x.lo.ceil() as i32;
    [least, (x.hi.floor() as i32).max(least)]
}

fn of_integers(routine: &Routine, run: &[Extent]) -> [i32; 2] {
    let mut ends = run.iter().map(|x| integers(Interval::between(x.min, x.max)));
    let first = ends.next().expect("a run has members");
    let rest = ends.fold([0; 2], |[a, b], [c, d]| [a + c, b + d]);
    let extremes = |entries: &[i32], start: i32| {
        let all = (first[0]..=first[1]).map(|x| entry(entries, x - start));
        all.fold([i32::MAX, i32::MIN], |[least, most], x| [least.min(x), most.max(x)])
    };
    match routine {
        Routine::Table { first: start, entries } => extremes(entries, *start),
        Routine::Share { powers, .. } => {
            let ([weakest, strongest], [least, most]) =
                (extremes(powers, 0), rest.map(|total| total.clamp(LEAST_TOTAL, MOST_TOTAL)));
            // The total counts in units of 2^-19, a power in those of 2^-31, and a share in 2^-8.
            let share = |power, total| f64::from(power) / f64::from(total) / 16.0;
            let lowest = (share(weakest, most) - 0.5 - SLACK).ceil();
            [lowest as i32, (share(strongest, least) + 0.5 + SLACK).floor() as i32]
        }
        // A channel's number is a constant, and a multiplier rises or falls as its fraction says.
        _ => {
            let corners = first.map(|x| rest.map(|y| routine.on_integers(x, y)));
            let corners = corners.as_flattened().iter().copied();
            corners.fold([i32::MAX, i32::MIN], |[least, most], x| [least.min(x), most.max(x)])
        }
    }
}

/// a·b + c is monotonic in each while the others are fixed, so its extremes are at corners. A square
/// may have its least value at zero instead.
fn fused(run: &[Extent], is_square: bool) -> Extent {
    let [a, b, c] = [run[0], run[1], run[2]];
    let factors = match is_square {
        true => [a.min, a.max, Value::ZERO.clamp(a.min, a.max)].map(|x| (x, x)).to_vec(),
        false => vec![(a.min, b.min), (a.min, b.max), (a.max, b.min), (a.max, b.max)],
    };
    let with = |(x, y)| [c.min, c.max].map(|z| Extent::of(Rounding::SINGLE.mul_add(x, y, z)));
    factors.into_iter().flat_map(with).fold(Extent::empty(), Extent::join)
}

/// It is not monotonic, so the range is that of the exact function, widened by the largest error.
fn of_function(function: Mlas, x: Extent) -> Extent {
    let accuracy = function.accuracy();
    let ([start, end], [least, most]) =
        (accuracy.varies.map(Value::from), accuracy.results.map(Value::from));
    if end == Format::FP32.limit() && pair::holds_infinity(x) {
        return Extent::anything();
    }
    let x = Extent::between(x.min.clamp(start, end), x.max.clamp(start, end));
    if x.min == x.max {
        return Extent::of(Routine::Function(function).apply(&[x.min]));
    }
    // y + error(y) and y - error(y) both rise with y, so the ends of the range give those of all.
    // The range is rounded to nearest, and so a last place is added.
    let exact = function.exact().range(x, &Rounding::SINGLE);
    let error = |y: f64| {
        add_up(accuracy.absolute + 2f64.powi(-149), mul_up(accuracy.relative + LAST_PLACE, y.abs()))
    };
    let [lo, hi] = [exact.min, exact.max].map(Value::to_f64);
    let inward = |end: f64, mode| Rounding::new(Format::FP32, mode).round(end.into());
    let mut min = inward(-sub_up(error(lo), lo), Mode::Up).max(least);
    let mut max = inward(add_up(hi, error(hi)), Mode::Down).min(most);
    if accuracy.keeps_sign {
        min = if x.min >= Value::ZERO { min.max(Value::ZERO) } else { min };
        max = if x.max <= Value::ZERO { max.min(Value::ZERO) } else { max };
    }
    Extent::between(min, max)
}
