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

/// Whether doubles are enough for operation `name` on floats of `operands`, if its result wraps. That
/// needs two bits below the last place, however large it is. A product is exact, and a sum has 53 bits.
fn wraps_in_doubles(name: &str, operands: Format, to: Format) -> bool {
    let top = (operands.lowest().exponent() + 1).max(0);
    name == "mul" || (name != "div" && 2 * top + 1 - to.last_place() <= 51)
}

/// The constant of `ef_mode`.
pub(super) fn mode_name(mode: Mode) -> String {
    format!("EF_{mode:?}").to_uppercase()
}

impl Operations<'_> {
    /// The address of the data of `rounding`.
    pub fn rounding(&mut self, rounding: Rounding) -> String {
        let Rounding { format, mode, overflow, is_strict, flush } = rounding;
        // Only a search for overflows has other strict roundings, and no name gives a posit a mode.
        assert!(!is_strict || matches!(overflow, Overflow::Saturate | Overflow::Wrap));
        assert!(!format.is_posit() || mode == Mode::Even);
        let beyond = match overflow {
            Overflow::Infinity => Value::INFINITY,
            Overflow::Nan | Overflow::Wrap => Value::NAN,
            Overflow::Saturate => format.limit(),
        };
        let [lowest, largest, beyond] =
            [format.lowest(), format.limit(), beyond].map(|value| Type::Double.literal(value));
        let spacing = match (format.taper(), format.integer_bits()) {
            (Some(taper), _) => {
                let [emin, emax] = taper.exponents();
                let bits = Vec::from_iter((emin..=emax).map(|at| taper.fraction_bits(at).into()));
                let table = self.definitions.integers(&format!("{format}_taper"), &bits);
                format!(".taper = {table}, .emin = {emin}, .emax = {emax}")
            }
            (_, Some(turn)) => {
                format!(".precision = {}, .emin = {turn}", turn - format.last_place() + 1)
            }
            _ => format!(".precision = {}, .emin = {}", format.fraction_bits() + 1, format.emin()),
        };
        let chosen = |all: [(bool, String); 3]| -> String {
            all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
        };
        let flags =
            [(flush, "flushes"), (rounding.wraps(), "wraps"), (format.is_posit(), "is_posit")];
        let flags = chosen(flags.map(|(is_set, flag)| (is_set, format!(", .{flag} = 1"))));
        let modifiers = chosen([
            (mode != format.usual_mode(), format!("_{mode:?}").to_lowercase()),
            (Some(overflow) != format.overflow(), "_sat".to_owned()),
            (flush, "_ftz".to_owned()),
        ]);
        let definition = format!(
            "static const ef_rounding $name = {{\n    {spacing}, .mode = {}{flags},\n    \
             .lowest = {lowest}, .largest = {largest}, .overflow = {beyond}}};",
            mode_name(mode)
        );
        format!("&{}", self.definitions.add(&format!("{format}{modifiers}"), definition))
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
        let is_narrow = Format::FP32.contains(operands)
            && Format::FP32.contains(to.format)
            && (!to.wraps() || wraps_in_doubles(name, operands, to.format));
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
