//! The inputs that a claim of no overflow covers: every real number of its box.

use std::collections::HashSet;

use crate::error::{Result, refuse};
use crate::number::{Arithmetic, Format, Mode, Real, Rounding, Value};
use crate::question::Question;
use crate::question::grid::{Domain, Selection};

const WIDE_FORMATS: [Format; 3] = [Format::FP32, Format::FP64, Format::FP128];

/// A box of real numbers, and the values that stand for them on a grid.
pub(crate) struct RealBox {
    /// It has no `all`.
    pub domain: Domain,
    /// Rounds the numbers to those values.
    rounding: Arithmetic,
    /// The format whose values a sweep lists.
    pub listed: Format,
}

impl RealBox {
    /// `None` for any other claim, and where the question says which values its inputs are.
    ///
    /// The values are those that the numbers load as. But some numbers may overflow as they load, or
    /// nodes may load them in different ways. Then they are those of a format that has all of the
    /// network's own, and in which each end of the box loads just as it does itself.
    pub fn of(question: &Question) -> Result<Option<Self>> {
        let Some(domain) = question.domain.as_ref().filter(|_| question.forbids_overflow()) else {
            return Ok(None);
        };
        let usual = question.network.arithmetic_or(question.arithmetic)?;
        if question.grid.is_some_and(|grid| !question.round_inputs || grid != usual.format()) {
            return Ok(None);
        }
        let fed = question.network.fed_type().filter(|fed| fed.limit() > usual.format().limit());
        let domain = domain.with_all_of(question.grid.or(fed).unwrap_or(usual.format()));

        let (mut readers, mut seen) = (question.network.input_readers(usual), HashSet::new());
        readers.extend(readers.is_empty().then_some(usual));
        readers.retain(|reader| seen.insert(reader.nearest()));
        let loaded = |number: &Real| {
            let each = readers.iter().map(|reader| reader.load(number).ok());
            Vec::from_iter(each.map(|own| own.filter(|own| !own.overflowed).map(|own| own.value)))
        };
        let listed = if let [only] = readers[..] { only.format() } else { usual.format() };
        let is_faithful = |wide: &Format| {
            let loads_alike = |end: &Real| {
                Real::try_from(wide.round(end)).is_ok_and(|near| loaded(&near) == loaded(end))
            };
            readers.iter().all(|reader| wide.contains(reader.format()))
                && domain.ends().flatten().all(loads_alike)
        };
        let rounding = match readers[..] {
            [only] if domain.ends().flatten().all(|end| loaded(end)[0].is_some()) => only,
            _ => match WIDE_FORMATS.into_iter().find(is_faithful) {
                Some(wide) => wide.into(),
                None => refuse!(
                    "a bound of the domain is too large or too long even for fp128; shorten it"
                ),
            },
        };
        Ok(Some(Self { domain, rounding, listed }))
    }

    pub fn format(&self) -> Format {
        self.rounding.format()
    }

    pub fn selection(&self) -> Selection {
        Selection::new(self.rounding, None, true)
    }

    /// A point of the box that loads as the grid's point `at` does, which may lie just outside it.
    /// For an input that no binary number meets, such as exactly 0.1, it has the nearest of fp64.
    pub fn fed_as(&self, at: &[Value]) -> Vec<Value> {
        let loading = self.rounding.nearest();
        let inside = |(&value, [lo, hi]): (&Value, [&Real; 2])| {
            let (end, mode) = match Real::of(value) {
                _ if self.format() != self.listed => return value,
                number if number < *lo => (lo, Mode::Up),
                number if number > *hi => (hi, Mode::Down),
                _ => return value,
            };
            let inward = WIDE_FORMATS.map(|wide| Rounding::new(wide, mode).round_real(end));
            let is_inside =
                |&near: &Value| Real::try_from(near).is_ok_and(|near| (lo..=hi).contains(&&near));
            let mut near = inward.into_iter().filter(is_inside).chain([Format::FP64.round(end)]);
            near.find(|&near| loading.round(near) == loading.round(value)).unwrap_or(value)
        };
        at.iter().zip(self.domain.ends().cycle()).map(inside).collect()
    }

    /// Undoes [`Self::fed_as`].
    pub fn on_grid(&self, at: &[Value]) -> Vec<Value> {
        let rounding = Rounding { flush: false, ..self.rounding.nearest() };
        at.iter().map(|&value| rounding.round(value)).collect()
    }
}
