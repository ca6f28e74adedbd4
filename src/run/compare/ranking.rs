//! How the rows of a comparison rank: their order, and the best trade-offs of error against bits.

use super::rows::{Comparison, Row};
use super::sort::{Figure, Sort};
use crate::number::Value;
use crate::report::{Bracket, Report};

/// What a report says of its worst error.
pub(super) enum WorstError {
    Infinite,
    /// The sign of a zero leaves it without an upper end.
    Unknown,
    /// A bracket that is closed.
    AtMost(Bracket),
    Between(Bracket),
    /// Only the listed points were measured.
    AtLeast(Value),
    /// Some step is infinite or NaN, and only the finite outputs were measured.
    OfFinite(Value),
    /// Every point that the row covers was run.
    Exactly(Value),
}

impl WorstError {
    pub fn of(report: &Report) -> Option<Self> {
        let listed = report.max_error.as_ref().map(|worst| worst.value);
        Some(match report.worst {
            Some(bracket) if bracket.lower.is_infinite() => Self::Infinite,
            _ if report.zero_divisor.is_some() => listed.map(|_| Self::Unknown)?,
            Some(bracket) if !bracket.closed => Self::Between(bracket),
            Some(bracket) if report.covers.is_some() => Self::AtMost(bracket),
            None if report.non_finite > Some(0) => Self::OfFinite(listed?),
            _ if report.has_only_listed_errors() => Self::AtLeast(listed?),
            _ => Self::Exactly(listed?),
        })
    }
}

/// Where an error is known to lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ErrorRange {
    pub lower: Value,
    pub upper: Value,
    /// Whether the ends are equal, or within the 1% that a sweep aims at.
    pub is_closed: bool,
}

impl ErrorRange {
    fn exactly(error: Value) -> Self {
        Self { lower: error, upper: error, is_closed: true }
    }

    fn at_least(lower: Value) -> Self {
        Self { lower, upper: Value::INFINITY, is_closed: !lower.is_finite() }
    }

    /// The end that stands for it in an order or a plot: the upper one, if there is one.
    pub fn shown(self) -> Value {
        if self.upper.is_finite() { self.upper } else { self.lower }
    }

    /// Whether it is below `other` by more than the play in a closed bracket. An open one counts
    /// as its upper end, which is all that is proved of it.
    fn is_below(self, other: Self) -> bool {
        self.upper < if other.is_closed { other.lower } else { other.upper }
    }
}

impl Row {
    /// `None` where it was not measured, or depends on the sign of a zero.
    pub(crate) fn error(&self, figure: Figure) -> Option<ErrorRange> {
        let report = self.report().filter(|report| report.zero_divisor.is_none())?;
        let worst = WorstError::of(report);
        let average = match figure {
            Figure::Mean => report.mean_error?,
            Figure::Rms => report.rms_error?,
            Figure::Worst => {
                return match worst? {
                    WorstError::Unknown => None,
                    WorstError::Infinite => Some(ErrorRange::exactly(Value::INFINITY)),
                    WorstError::AtMost(ends) | WorstError::Between(ends) => Some(ErrorRange {
                        lower: ends.lower.into(),
                        upper: ends.upper.into(),
                        is_closed: ends.closed,
                    }),
                    WorstError::AtLeast(error) | WorstError::OfFinite(error) => {
                        Some(ErrorRange::at_least(error))
                    }
                    WorstError::Exactly(error) => Some(ErrorRange::exactly(error)),
                };
            }
        };
        // An output can be infinite between the listed points, and at none of them.
        Some(match worst {
            Some(WorstError::Infinite) => ErrorRange::at_least(average),
            _ => ErrorRange::exactly(average),
        })
    }

    /// The bits of a weight, with its share of the scales. `None` where the exponent is unbounded.
    pub(crate) fn weight_bits(&self) -> Option<f64> {
        self.widths.in_bits()[1]
    }
}

impl Comparison {
    /// Sets the order of the text, the page and the CSV, which is [`Sort::Bits`] until then, and
    /// of the JSON, which is [`Sort::Given`].
    #[must_use]
    pub fn sort(self, sort: Sort) -> Self {
        Self { sort: Some(sort), ..self }
    }

    /// The rows in the order of the text, the page and the CSV.
    pub fn sorted_rows(&self) -> Vec<&Row> {
        self.rows_by(self.sort.unwrap_or_default())
    }

    pub(super) fn rows_by(&self, sort: Sort) -> Vec<&Row> {
        // NaN sorts last.
        let error = |row: &Row| row.error(sort.figure()).map_or(Value::NAN, ErrorRange::shown);
        let mut rows = Vec::from_iter(&self.rows);
        match sort {
            Sort::Bits => rows.sort_by_key(|row| (row.widths, error(row))),
            Sort::Cost => rows.sort_by_key(|row| (row.cost().unwrap_or(u64::MAX), error(row))),
            Sort::Worst | Sort::Mean | Sort::Rms => {
                rows.sort_by_key(|row| (error(row), row.widths))
            }
            Sort::Given => {}
        }
        rows
    }

    /// The error that the order goes by, if it was measured, and otherwise the worst.
    pub(crate) fn leading_figure(&self) -> Figure {
        self.sort.filter(|_| self.asked.mean).unwrap_or_default().figure()
    }

    /// Whether the rows are averaged over only some of the inputs that they cover. A format that
    /// holds just those is then spared the rounding of its inputs, and would look better than it is.
    pub(super) fn favours_listed_format(&self) -> bool {
        self.rows
            .iter()
            .filter_map(Row::report)
            .any(|report| report.mean && report.covers.is_some())
    }

    /// Notes in each row the errors for which it is a best trade-off: its error is below that of
    /// every row with narrower weights, and no row with equally narrow ones has an error below it.
    /// Only rows with a width and a finite upper end take part.
    pub(super) fn mark_best(&mut self) {
        let is_biased = self.favours_listed_format();
        for figure in Figure::ALL.into_iter().filter(|&own| own == Figure::Worst || !is_biased) {
            let place = |row: &Row| {
                row.weight_bits().zip(row.error(figure).filter(|error| error.upper.is_finite()))
            };
            let all = Vec::from_iter(self.rows.iter().filter_map(place));
            let is_best = |(bits, error): (f64, ErrorRange)| {
                all.iter().all(|&(other_bits, other)| match other_bits < bits {
                    true => error.is_below(other),
                    false => other_bits > bits || !other.is_below(error),
                })
            };
            for row in self.rows.iter_mut().filter(|row| place(row).is_some_and(is_best)) {
                row.best_for.push(figure);
            }
        }
    }
}
