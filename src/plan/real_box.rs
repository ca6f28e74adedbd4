//! The inputs that a claim of no overflow covers: every real number of its box.

use std::collections::HashSet;

use crate::error::{Result, refuse};
use crate::number::{Arithmetic, Format, Mode, Real, Rounding, Value};
use crate::question::Question;
use crate::question::grid::{Domain, Selection};

/// The formats in which a step can load inputs, the narrowest first.
pub(super) const WIDE_FORMATS: [Format; 3] = [Format::FP32, Format::FP64, Format::FP128];

/// A box of real numbers, and the values that stand for them on a grid.
#[derive(Clone)]
pub(crate) struct RealBox {
    /// It has no `all`.
    pub domain: Domain,
    /// Rounds the numbers to those values.
    rounding: Arithmetic,
    /// The ways in which nodes load an input.
    readers: Vec<Rounding>,
    /// The format whose values a sweep lists.
    pub listed: Format,
}

impl RealBox {
    /// `None` for any other claim, and where the question says which values its inputs are.
    ///
    /// The values are those that the numbers load as. That won't do if some numbers overflow as they
    /// load, or if nodes load them in different ways. The values are then those of a wider format, with
    /// one that loads as each number does. So 0.49999999999, which is 0.5 in fp32 and 0.25 in
    /// `fixed6i4`, takes fp64.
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
        // A rounding changes only at its values and halfway between them. Two more bits give each of
        // those places, and a value between any two that are neighbours, whichever readers they are of.
        let more_bits = if readers.len() > 1 { 2 } else { 0 };
        let is_faithful = |wide: &Format| {
            let is_fine_for = |reader: &Arithmetic| {
                reader.format().envelope().refined(more_bits).is_some_and(|own| wide.contains(own))
            };
            let loads_alike = |end: &Real| {
                Real::try_from(wide.round(end)).is_ok_and(|near| loaded(&near) == loaded(end))
            };
            readers.iter().all(is_fine_for) && domain.ends().flatten().all(loads_alike)
        };
        let rounding = match readers[..] {
            [only] if domain.ends().flatten().all(|end| loaded(end)[0].is_some()) => only,
            _ => match WIDE_FORMATS.into_iter().find(is_faithful) {
                Some(wide) => wide.into(),
                None => refuse!(
                    "the domain is too large or too fine even for fp128; shorten its bounds, \
                     or name the format of the inputs with --grid"
                ),
            },
        };
        let readers = readers.iter().map(Arithmetic::nearest).collect();
        Ok(Some(Self { domain, rounding, readers, listed }))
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
        let roundings = [&self.readers[..], &[self.rounding.nearest()]].concat();
        let inside = |(&value, [lo, hi]): (&Value, [&Real; 2])| {
            let (end, mode) = match Real::of(value) {
                number if number < *lo => (lo, Mode::Up),
                number if number > *hi => (hi, Mode::Down),
                _ => return value,
            };
            let inward = WIDE_FORMATS.map(|wide| Rounding::new(wide, mode).round_real(end));
            let is_inside =
                |&near: &Value| Real::try_from(near).is_ok_and(|near| (lo..=hi).contains(&&near));
            let mut near = inward.into_iter().filter(is_inside).chain([Format::FP64.round(end)]);
            near.find(|&near| roundings.iter().all(|own| own.round(near) == own.round(value)))
                .unwrap_or(value)
        };
        at.iter().zip(self.domain.ends().cycle()).map(inside).collect()
    }

    /// Undoes [`Self::fed_as`].
    pub fn on_grid(&self, at: &[Value]) -> Vec<Value> {
        let rounding = Rounding { flush: false, ..self.rounding.nearest() };
        at.iter().map(|&value| rounding.round(value)).collect()
    }
}
