//! A function's formula as C, written by running its one definition on text.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Neg};

use super::tables::{Type, is_single};
use crate::number::Value;
use crate::number::enclosure::{Enclosure, Function};

// Relative errors are in units of 2^-53, and to first order.
/// That of each function in `quick.c`.
const FUNCTION_ERROR: f64 = (1 << 14) as f64;
/// Half of what `ef_estimate_settles` allows, which leaves room for higher orders.
const MOST_ERROR: f64 = (1 << 17) as f64;

/// An expression in `x`, which is finite, and known to be above zero or to be below it.
#[derive(Clone)]
pub(super) struct Formula {
    /// In the spans of `functions.c`, with `s` for `x`. `None` if that lacks a function.
    pub precise: Option<String>,
    /// In doubles, for an `x` of fp32. `None` unless its error has a bound.
    quick: Option<Estimate>,
    is_negative: Option<bool>,
}

/// With `x` and the constants within fp32, no formula leaves the range of a double before it has
/// gone far beyond that of a float.
#[derive(Clone)]
struct Estimate {
    text: String,
    error: f64,
    /// Its value, if it doesn't depend on `x`.
    known: Option<f64>,
    /// Whether it is exactly a value of fp32, so that a double holds its product with another.
    is_single: bool,
}

impl Estimate {
    fn new(text: String, error: f64, known: Option<f64>) -> Self {
        let text = known.map_or(text, |number| Type::Double.literal(number.into()));
        Self { text, error, known, is_single: false }
    }
}

impl Formula {
    pub fn argument(is_negative: bool) -> Self {
        let quick = Estimate { is_single: true, ..Estimate::new("x".to_owned(), 0.0, None) };
        Self { precise: Some("s".to_owned()), quick: Some(quick), is_negative: Some(is_negative) }
    }

    /// The expression in doubles, if it is close enough.
    pub fn estimate(&self) -> Option<&str> {
        self.quick.as_ref().filter(|quick| quick.error <= MOST_ERROR).map(|quick| &quick.text[..])
    }

    fn called(&self, name: &str, more: &str) -> Option<String> {
        Some(format!("ef_{name}({}{more})", self.precise.as_ref()?))
    }

    fn joined(
        self,
        other: Self,
        (name, sign, apply): (&str, char, fn(f64, f64) -> f64),
        error: impl Fn(&Estimate, &Estimate) -> Option<f64>,
        is_negative: Option<bool>,
    ) -> Self {
        let precise = other.precise.and_then(|other| self.called(name, &format!(", {other}")));
        let quick = self.quick.zip(other.quick).and_then(|(a, b)| {
            let known = a.known.zip(b.known).map(|(a, b)| apply(a, b));
            Some(Estimate::new(format!("({} {sign} {})", a.text, b.text), error(&a, &b)?, known))
        });
        Self { precise, quick, is_negative }
    }

    fn sign_of_product(&self, other: &Self) -> Option<bool> {
        Some(self.is_negative? != other.is_negative?)
    }
}

impl Neg for Formula {
    type Output = Self;

    fn neg(self) -> Self {
        let precise = self.called("minus", "");
        let negated = |Estimate { text, error, known, is_single }| Estimate {
            is_single,
            ..Estimate::new(format!("(-{text})"), error, known.map(f64::neg))
        };
        Self {
            precise,
            quick: self.quick.map(negated),
            is_negative: self.is_negative.map(|is| !is),
        }
    }
}

impl Add for Formula {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sign = self.is_negative.filter(|_| self.is_negative == other.is_negative);
        // Terms of opposite signs may cancel, which only exact ones can afford.
        let error = |a: &Estimate, b: &Estimate| {
            let error = a.error.max(b.error);
            (sign.is_some() || error == 0.0).then_some(error + 1.0)
        };
        self.joined(other, ("plus", '+', f64::add), error, sign)
    }
}

impl Mul for Formula {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let error = |a: &Estimate, b: &Estimate| {
            Some(if a.is_single && b.is_single { 0.0 } else { a.error + b.error + 1.0 })
        };
        let sign = self.sign_of_product(&other);
        self.joined(other, ("times", '*', f64::mul), error, sign)
    }
}

impl Div for Formula {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let sign = self.sign_of_product(&other);
        self.joined(other, ("over", '/', f64::div), |a, b| Some(a.error + b.error + 1.0), sign)
    }
}

impl Enclosure for Formula {
    fn constant(&self, value: impl Into<Value>) -> Self {
        let value = value.into();
        let (number, quick) =
            (value.to_f64(), Estimate::new(String::new(), 0.0, Some(value.to_f64())));
        Self {
            precise: (Value::from(number) == value)
                .then(|| format!("ef_exactly({}, n)", quick.text)),
            quick: is_single(value).then_some(Estimate { is_single: true, ..quick }),
            is_negative: Some(value.is_negative()),
        }
    }

    fn pi(&self) -> Self {
        let quick = Some(Estimate::new(String::new(), 1.0, Some(PI)));
        Self { precise: Some("ef_span_pi(n)".to_owned()), quick, is_negative: Some(false) }
    }

    fn map(&self, function: Function) -> Self {
        use Function::*;
        // By how much each can magnify its argument's error, as far out as a float can tell.
        let (same, positive) = (self.is_negative, Some(false));
        let (growth, is_negative) = match function {
            Exp | Sigmoid => (Some(501.0), positive),
            Expm1 => (Some(501.0), same),
            Erfc => (Some(1002.0), positive),
            Tanh | Erf | Sqrt => (Some(1.0), same),
            Log1p => ((same == positive).then_some(1.0), same),
            Log => (self.quick.as_ref().filter(|x| x.error == 0.0).map(|_| 0.0), None),
            Sin | Cos => (None, None),
            _ => return Self { precise: None, quick: None, is_negative: None },
        };
        let name = format!("{function:?}").to_lowercase();
        let quick = self.quick.as_ref().zip(growth).map(|(x, growth)| match (function, x.known) {
            (Sqrt, Some(known)) => Estimate::new(String::new(), x.error + 1.0, Some(known.sqrt())),
            _ => {
                let text = format!("ef_quick_{name}({})", x.text);
                Estimate::new(text, growth * x.error + FUNCTION_ERROR, None)
            }
        });
        Self { precise: self.called(&format!("span_{name}"), ""), quick, is_negative }
    }

    fn power(&self, exponent: Value) -> Self {
        let literal = format!(", {}", Type::Double.literal(exponent));
        let precise = self
            .called("span_pow", &literal)
            .filter(|_| Value::from(exponent.to_f64()) == exponent);
        // Few factors stay within the range of a double.
        let (size, one) = (exponent.to_f64().abs(), self.constant(1.0));
        let quick = (size <= 6.0 && exponent.scaled(1).is_integer()).then(|| {
            let start = if exponent.is_integer() { one.clone() } else { self.map(Function::Sqrt) };
            let power = (0..size as u32).fold(start, |power, _| power * self.clone());
            if exponent.is_negative() { one / power } else { power }.quick
        });
        Self { precise, quick: quick.flatten(), is_negative: Some(false) }
    }

    fn ramp(&self, top: f64) -> Self {
        let top = format!(", {}", Type::Double.literal(top.into()));
        let ramp =
            |x: &Estimate| Estimate::new(format!("ef_quick_ramp({}{top})", x.text), x.error, None);
        let quick = self.quick.as_ref().map(ramp);
        Self { precise: self.called("span_ramp", &top), quick, is_negative: Some(false) }
    }

    fn is_negative(&self) -> bool {
        self.is_negative.expect("a formula asks only about its argument")
    }
}
