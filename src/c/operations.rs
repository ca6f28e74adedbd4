//! The C for each rounded operation on floats.

use super::tables::{Definitions, Type};
use crate::number::{Binary, Format, Mode, Overflow, Rounding, Value};

/// Writes operations, and defines what they need.
pub(super) struct Operations<'a> {
    pub definitions: &'a mut Definitions,
    /// The type that holds every value.
    pub real: Type,
}

/// 32 or 64, where `rounding` is just that of a type of C.
fn native_bits(rounding: Rounding) -> Option<u32> {
    let is_native = |&format: &Format| rounding == Rounding::new(format, Mode::Even);
    [Format::FP32, Format::FP64].into_iter().find(is_native)?.bits()
}

impl Operations<'_> {
    /// The address of the data of `rounding`.
    pub fn rounding(&mut self, rounding: Rounding) -> String {
        let Rounding { format, mode, overflow, flush, .. } = rounding;
        let beyond = match overflow {
            Overflow::Infinity => Value::INFINITY,
            Overflow::Nan | Overflow::Wrap => Value::NAN,
            Overflow::Saturate => format.limit(),
        };
        let [largest, beyond] = [format.limit(), beyond].map(|value| Type::Double.literal(value));
        let (precision, emin) = (format.fraction_bits() + 1, format.emin());
        let mode = format!("{mode:?}");
        let fields =
            format!("{precision}, {emin}, {largest}, {beyond}, EF_{}", mode.to_uppercase());
        let modifiers = [
            (rounding.mode != Mode::Even, mode.to_lowercase()),
            (Some(overflow) != format.overflow(), "sat".to_owned()),
            (flush, "ftz".to_owned()),
        ];
        let stem = modifiers.into_iter().filter(|(applies, _)| *applies);
        let stem = stem.fold(format.to_string(), |stem, (_, word)| format!("{stem}_{word}"));
        let definition =
            format!("static const ef_rounding $name = {{{fields}, {}}};", u8::from(flush));
        format!("&{}", self.definitions.add(&stem, definition))
    }

    /// `x`, which is a value of `from`, rounded.
    pub fn rounded(&mut self, x: &str, from: Format, rounding: Rounding) -> String {
        match native_bits(rounding) {
            Some(_) if rounding.format.contains(from) => x.to_owned(),
            Some(_) => format!("ef_to_float({x})"),
            None => format!("({})ef_round({x}, {})", self.real.name(), self.rounding(rounding)),
        }
    }

    /// `add`, `mul`, `div` or `fma` of `arguments`, which are values of `operands`.
    pub fn call(&mut self, name: &str, arguments: &str, operands: Format, to: Rounding) -> String {
        let is_narrow = Format::FP32.contains(operands) && Format::FP32.contains(to.format);
        match native_bits(to).filter(|_| to.format.contains(operands)) {
            Some(bits) => format!("ef_{name}{bits}({arguments})"),
            None if is_narrow => format!("ef_{name}({arguments}, {})", self.rounding(to)),
            None => format!("ef_wide_{name}({arguments}, {})", self.rounding(to)),
        }
    }

    pub fn binary(
        &mut self,
        (a, operator, b): (&str, Binary, &str),
        operands: Format,
        to: Rounding,
    ) -> String {
        let mut call = |name, b: &str| self.call(name, &format!("{a}, {b}"), operands, to);
        match operator {
            Binary::Add => call("add", b),
            Binary::Sub => call("add", &format!("-({b})")),
            Binary::Mul => call("mul", b),
            Binary::Div => call("div", b),
            Binary::PRelu => format!("{a} < 0 ? {} : {a}", call("mul", b)),
            Binary::Min => format!("ef_min({a}, {b})"),
            Binary::Max => format!("ef_max({a}, {b})"),
            Binary::Less => format!("ef_less({a}, {b})"),
            Binary::LessOrEqual => format!("ef_less_or_equal({a}, {b})"),
            Binary::Equal => format!("ef_equal({a}, {b})"),
        }
    }
}
