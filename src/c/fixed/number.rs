//! An expression of C that stands for a number in fixed point.

use crate::c::operations::mode_name;
use crate::c::tables::Type;
use crate::number::{Binary, Mode, Overflow, Rounding, Value};

/// An integer that counts steps of 2^`place`. Whatever could pass 64 bits is `None`.
#[derive(Clone)]
pub(super) struct Number {
    /// It has the type `int64_t`, unless it is just a literal, or a mark such as `$0`.
    pub text: String,
    pub place: i32,
    /// The least and the greatest that it can be.
    pub range: [i128; 2],
}

pub(super) fn hull([a, b]: [i128; 2], [c, d]: [i128; 2]) -> [i128; 2] {
    [a.min(c), b.max(d)]
}

pub(super) fn range_of_bits(bits: u32) -> [i128; 2] {
    [-1 << (bits - 1), (1 << (bits - 1)) - 1]
}

impl Number {
    pub fn new(text: impl Into<String>, place: i32, range: [i128; 2]) -> Option<Self> {
        let fits = range.iter().all(|end| end.abs() <= i64::MAX.into());
        fits.then(|| Self { text: text.into(), place, range })
    }

    /// Any result of `to`, if that is in fixed point.
    pub fn of_format(text: &str, to: &Rounding) -> Option<Self> {
        let bits = to.format.bits().filter(|_| to.format.is_fixed())?;
        Self::new(text, to.format.last_place(), range_of_bits(bits))
    }

    /// A literal, in the longest steps that it is a multiple of.
    pub fn of_value(value: Value) -> Option<Self> {
        value.is_finite().then_some(())?;
        let (odd, place) = if value.is_zero() { (0, 0) } else { value.odd_parts() };
        let code = if value.is_negative() { -(odd as i128) } else { odd as i128 };
        Self::new(code.to_string(), place, [code; 2])
    }

    pub fn named(&self, text: &str) -> Self {
        Self { text: text.to_owned(), ..*self }
    }

    /// Zero, in the same steps.
    pub fn zero(&self) -> Self {
        Self { range: [0; 2], ..self.named("0") }
    }

    /// The narrowest type that holds it.
    pub fn kind(&self) -> Type {
        Type::of_integers(self.range.map(|end| end as i64))
    }

    /// In parentheses, unless it is one term already.
    fn grouped(&self) -> String {
        let mut depth = 0;
        let is_one_term = self.text.chars().all(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c != ' ' || depth > 0
        });
        if is_one_term { self.text.clone() } else { format!("({})", self.text) }
    }

    /// As a first operand, which decides the type of the result.
    fn wide(&self) -> String {
        let is_leaf = self.text.starts_with(|c: char| c == '$' || c == '-' || c.is_ascii_digit());
        format!("{}{}", if is_leaf { "(int64_t)" } else { "" }, self.grouped())
    }

    /// The same number in steps of 2^`place`, of which it must be a multiple.
    pub fn at(&self, place: i32) -> Option<Self> {
        self.shifted(place, Mode::Down)
    }

    /// Rounded to steps of 2^`place`.
    pub fn shifted(&self, place: i32, mode: Mode) -> Option<Self> {
        let [least, most] = self.range;
        match place - self.place {
            0 => Some(self.clone()),
            shift @ -62..0 => {
                let text = format!("{} * {}", self.wide(), 1i64 << -shift);
                Self::new(text, place, [least << -shift, most << -shift])
            }
            shift @ 1..=63 => {
                let text = format!("ef_shifted({}, {shift}, {})", self.text, mode_name(mode));
                Self::new(text, place, [least >> shift, -(-most >> shift)])
            }
            _ => None,
        }
    }

    /// Rounded, and then wrapped or saturated.
    pub fn rounded(&self, to: &Rounding) -> Option<Self> {
        let any = Self::of_format("", to)?;
        let limit = match to.overflow {
            Overflow::Wrap => "ef_wrapped",
            Overflow::Saturate => "ef_saturated",
            _ => return None,
        };
        let (x, bits) = (self.shifted(any.place, to.mode)?, to.format.bits()?);
        let fits = hull(x.range, any.range) == any.range;
        Some(if fits { x } else { any.named(&format!("{limit}({}, {bits})", x.text)) })
    }

    fn aligned(&self, other: &Self) -> Option<[Self; 2]> {
        let place = self.place.min(other.place);
        Some([self.at(place)?, other.at(place)?])
    }

    /// Either of the two, as `text` chooses from them.
    fn either(&self, other: &Self, text: impl FnOnce(&Self, &Self) -> String) -> Option<Self> {
        let [a, b] = self.aligned(other)?;
        Self::new(text(&a, &b), a.place, hull(a.range, b.range))
    }

    /// A variable with this one's name that can hold `other` too.
    pub fn or(&self, other: &Self) -> Option<Self> {
        self.either(other, |_, _| self.text.clone())
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let [a, b] = self.aligned(other)?;
        let range = [0, 1].map(|end| a.range[end] + b.range[end]);
        Self::new(format!("{} + {}", a.wide(), b.text), a.place, range)
    }

    pub fn negated(&self) -> Self {
        let [least, most] = self.range;
        Self { range: [-most, -least], ..self.named(&format!("(-{})", self.wide())) }
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let ends = self.range.into_iter().flat_map(|a| other.range.map(|b| [a * b; 2]));
        let text = format!("{} * {}", self.wide(), other.grouped());
        Self::new(text, self.place + other.place, ends.reduce(hull)?)
    }

    /// 1 where it has this `relation` to `other`, and otherwise 0. Compilers warn of a plain comparison
    /// that a type decides.
    pub fn truth(&self, relation: &str, other: &Self) -> Option<Self> {
        let [a, b] = self.aligned(other)?;
        Self::new(format!("(int64_t)(ef_order({}, {}) {relation} 0)", a.text, b.text), 0, [0, 1])
    }

    /// `yes` where it has this `relation` to zero, and otherwise `no`.
    pub fn choose(&self, relation: &str, yes: &Self, no: &Self) -> Option<Self> {
        let test = format!("ef_order({}, 0) {relation} 0", self.text);
        yes.either(no, |yes, no| format!("({test} ? {} : {})", yes.wide(), no.text))
    }

    /// As [`Binary::apply`]. A divisor must not be zero.
    pub fn apply(&self, operator: Binary, other: &Self, to: &Rounding) -> Option<Self> {
        let call = |name: &str, a: &Self, b: &Self| format!("{name}({}, {})", a.text, b.text);
        match operator {
            Binary::Add => self.plus(other)?.rounded(to),
            Binary::Sub => self.plus(&other.negated())?.rounded(to),
            Binary::Mul => self.times(other)?.rounded(to),
            Binary::Div => {
                let a = self.at(self.place.min(to.format.last_place() - 2 + other.place))?;
                let range = hull(a.range, a.negated().range);
                Self::new(call("ef_quotient", &a, other), a.place - other.place, range)?.rounded(to)
            }
            Binary::PRelu => self.choose("<", &self.times(other)?.rounded(to)?, self),
            Binary::Min => self.either(other, |a, b| call("ef_least", a, b)),
            Binary::Max => self.either(other, |a, b| call("ef_greatest", a, b)),
            Binary::Less => self.truth("<", other),
            Binary::LessOrEqual => self.truth("<=", other),
            Binary::Equal => self.truth("==", other),
        }
    }
}
