//! Which values of a format a recorded number can stand for.

use std::ops::Range;

use dashu_int::{IBig, UBig};
use rayon::prelude::*;

use crate::error::Result;
use crate::number::{Format, Mode, Overflow, Rational, Real, Rounding, Value};
use crate::question::table::{Decimal, Recorded, Table};
use crate::watch::Watch;

/// Some columns of a recording, with what they show of how they were printed.
pub(super) struct Printed<'a> {
    pub table: &'a Table<Recorded>,
    columns: Range<usize>,
    /// For each column, the most digits and the lowest last place among its decimals.
    finest: Vec<(i32, i32)>,
    /// The most digits of any decimal, unless all end in one place, as those of `%f` do.
    floating_digits: Option<i32>,
    /// Whether each decimal is a binary number, so that none shows a sign of having been rounded.
    are_binary: bool,
}

/// What one recorded number says of a value of some format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reading {
    /// The value that it names, if it names one.
    pub named: Option<Value>,
    /// The least and the greatest value that print as it, if any does.
    pub range: Option<[Value; 2]>,
}

impl Reading {
    fn only(value: Option<Value>) -> Self {
        Self { named: value, range: value.map(|value| [value; 2]) }
    }

    pub fn allows(&self, value: Value) -> bool {
        self.range.is_some_and(|[lo, hi]| (lo..=hi).contains(&value))
    }
}

impl<'a> Printed<'a> {
    pub fn new(table: &'a Table<Recorded>, columns: Range<usize>) -> Self {
        let (mut finest, mut coarsest) = (vec![(0, i32::MAX); columns.len()], i32::MIN);
        let mut are_binary = true;
        for row in 0..table.rows() {
            for (cell, (digits, place)) in table.row(row)[columns.clone()].iter().zip(&mut finest) {
                if let Recorded::Decimal(decimal) = cell {
                    (*digits, *place) = (decimal.digits.max(*digits), decimal.place.min(*place));
                    coarsest = coarsest.max(decimal.place);
                    are_binary &= decimal.number.as_value().is_some();
                }
            }
        }
        let is_floating = finest.iter().any(|&(_, place)| place < coarsest);
        let floating_digits =
            finest.iter().map(|&(digits, _)| digits).max().filter(|_| is_floating);
        Self { table, columns, finest, floating_digits, are_binary }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The name of each column; empty where the table has no header.
    pub fn names(&self) -> &[String] {
        self.table.names().get(self.columns.clone()).unwrap_or_default()
    }

    pub fn len(&self) -> usize {
        self.table.rows() * self.width()
    }

    /// Cells are numbered row by row.
    pub fn cell(&self, index: usize) -> &Recorded {
        &self.table.row(index / self.width())[self.columns.start + index % self.width()]
    }

    /// Each cell, as a value of `format`.
    pub fn read(&self, format: Format, watch: &Watch) -> Result<Vec<Reading>> {
        watch.afford((self.len() * size_of::<Reading>()) as u64, "reading the table")?;
        let reading = |index| match self.cell(index) {
            Recorded::Exact(value) => Ok(Reading::only(Some(*value))),
            Recorded::Decimal(decimal) => {
                watch.check().map(|()| self.read_decimal(decimal, index % self.width(), format))
            }
        };
        (0..self.len()).into_par_iter().map(reading).collect()
    }

    fn read_decimal(&self, decimal: &Decimal, column: usize, format: Format) -> Reading {
        let (number, place) = (decimal.number.to_rational(), self.true_place(decimal, column));
        let rounding =
            |mode| Rounding { overflow: Overflow::Infinity, ..Rounding::new(format, mode) };
        // A printer may round a tie either way, so both ends count.
        let within = |place| {
            let half = half_unit(place);
            let lo = rounding(Mode::Up).round_rational(&(&number - &half));
            let hi = rounding(Mode::Down).round_rational(&(&number + &half));
            (lo <= hi && lo.is_finite() && hi.is_finite()).then_some([lo, hi])
        };
        let nearest = rounding(Mode::Even).round_real(&decimal.number);
        match within(place) {
            Some([lo, hi]) if lo == hi => Reading::only(Some(lo)),
            Some(range) => {
                let is_exact = self.are_binary
                    && !decimal.is_padded
                    && decimal.number.as_value() == Some(nearest);
                let is_named = is_exact || self.reads_back_in(format);
                Reading { named: is_named.then_some(nearest), range: Some(range) }
            }
            // It can still be the shortest decimal of a value, which has only the digits that it needs.
            None => Reading::only(Some(nearest).filter(|&nearest| {
                let is_near = || within(decimal.place).is_some();
                place < decimal.place && is_near() || is_shortest_of_power(decimal, nearest, format)
            })),
        }
    }

    /// The last place that a decimal had before any zeros were dropped from its end. Its column was
    /// printed with some number of digits or of places, and the coarser of the two is safe.
    fn true_place(&self, decimal: &Decimal, column: usize) -> i32 {
        let (digits, place) = self.finest[column];
        match decimal.digits {
            _ if decimal.is_padded => decimal.place,
            0 => place,
            own => place.max(decimal.place - (digits - own)),
        }
    }

    /// Whether the table was printed so as to read back in `format`: with all the digits that it
    /// takes, or with the fewest for each value, which for most values is one less.
    pub fn reads_back_in(&self, format: Format) -> bool {
        let digits = (f64::from(format.fraction_bits() + 1) * std::f64::consts::LOG10_2).ceil();
        self.floating_digits.is_some_and(|most| f64::from(most) >= digits)
    }
}

/// Half of 10^`place`.
fn half_unit(place: i32) -> Rational {
    let power = UBig::from(10u8).pow(place.unsigned_abs() as usize);
    match place {
        ..0 => Rational::from_parts(IBig::ONE, power << 1),
        _ => Rational::from_parts(power.into(), 2u8.into()),
    }
}

/// The gap above a power of two is twice that below, so its shortest decimal can be more than half
/// a unit away.
fn is_shortest_of_power(decimal: &Decimal, value: Value, format: Format) -> bool {
    let prints_so = |wide: Format| {
        wide.contains(format)
            && wide.decimal(value).parse().is_ok_and(|own: Real| own == decimal.number)
    };
    value.is_ordinary()
        && value.odd_parts().0 == 1
        && [format, Format::FP32, Format::FP64].into_iter().any(prints_so)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recording;

    fn read(texts: &[impl AsRef<str>], format: Format) -> Vec<Reading> {
        let recording = Recording::from_texts(1, texts).unwrap();
        Printed::new(&recording.0, 0..1).read(format, &Watch::default()).unwrap()
    }

    /// Values of every size, with all powers of two and some short decimals.
    fn singles() -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..2000).map(|k| (rng.f32() - 0.5) * 10f32.powi(k % 12 - 7));
        let powers = (-149..128).map(|k| 2f64.powi(k) as f32);
        random.chain(powers).chain([0.0, -0.0, 0.1, 0.7, 3.0, 1e10, f32::MAX]).collect()
    }

    #[test]
    fn enough_digits_name_the_value_that_was_printed() {
        let styles: [fn(&f32) -> String; 5] = [
            |x| format!("{x:?}"),
            |x| format!("{x:.8e}"),
            |x| format!("{:e}", format!("{x:.8e}").parse::<f64>().unwrap()),
            |x| format!("{:?}", f64::from(*x)),
            |x| format!("{x:.18E}"),
        ];
        for style in styles {
            let texts: Vec<_> = singles().iter().map(style).collect();
            for ((x, text), reading) in singles().iter().zip(&texts).zip(read(&texts, Format::FP32))
            {
                assert_eq!(reading.named, Some((*x).into()), "{text}");
            }
        }
        let halves: Vec<_> = Format::FP16.values().filter(|x| x.is_finite()).step_by(16).collect();
        let texts: Vec<_> = halves.iter().map(|&x| Format::FP16.decimal(x)).collect();
        for (x, reading) in halves.into_iter().zip(read(&texts, Format::FP16)) {
            assert_eq!(reading.named, Some(x));
        }
    }

    #[test]
    fn few_digits_allow_the_value_that_was_printed_and_name_no_other() {
        let values: Vec<_> = singles().into_iter().filter(|x| x.abs() < 8.0).collect();
        let styles: [fn(&f32) -> String; 4] = [
            |x| format!("{x:.6}"),
            |x| format!("{x:.9}"),
            |x| format!("{x:.5e}"),
            |x| format!("{x:.6}").parse::<f64>().unwrap().to_string(),
        ];
        for style in styles {
            let texts: Vec<_> = values.iter().map(style).collect();
            for ((&x, text), reading) in values.iter().zip(&texts).zip(read(&texts, Format::FP32)) {
                assert!(reading.allows(x.into()), "{text}");
                assert!(reading.named.is_none_or(|own| own == x.into()), "{text}");
            }
        }
    }

    #[test]
    fn a_decimal_allows_half_a_unit_to_each_side_and_no_more() {
        let [lo, hi] = read(&["0.12", "0.13"], Format::FP32)[0].range.unwrap().map(Value::to_f32);
        assert_eq!(hi, 0.125);
        assert!(f64::from(lo) >= 0.115 && f64::from(lo.next_down()) < 0.115);
        assert!(read(&["0.12", "0.13"], Format::FP32)[1].allows(0.125f32.into()));
        // No value of fp16 prints as these, though each has a nearest one.
        let none = read(&["2.000001", "0.123457", "70000.000000"], Format::FP16);
        assert_eq!(none, [Reading::only(None); 3]);
    }
}
