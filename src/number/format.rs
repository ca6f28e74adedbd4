//! Formats, as data, and their names.

use std::fmt;
use std::str::FromStr;

use super::{Mode, Real, Rounding, Runtime, Value, serde_as_text};
use crate::error::{Error, Result, quote, refuse};

/// A set of floating-point values. Parse one from a name such as `fp16`, `p3q4` or `binary8p4se`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    fraction_bits: u32,
    /// Zero where the exponent is unbounded.
    exponent_bits: u32,
    emin: i32,
    largest: Value,
    overflow: Overflow,
}

/// What a result becomes when it is too large for its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// An infinity of its sign.
    Infinity,
    /// NaN.
    Nan,
    /// The largest value of its sign.
    Saturate,
}

/// Each named format, with the name that is printed first.
const NAMED: [(Format, &[&str]); 13] = [
    (Format::E2M1FN, &["e2m1fn", "float4_e2m1fn"]),
    (Format::E2M3FN, &["e2m3fn", "float6_e2m3fn"]),
    (Format::finite(2, 3, -2, 0b111, 4, Overflow::Saturate), &["e3m2fn", "float6_e3m2fn"]),
    (Format::E4M3FN, &["e4m3fn", "float8_e4m3fn"]),
    (Format::finite(3, 4, -7, 0b1111, 7, Overflow::Nan), &["e4m3fnuz", "float8_e4m3fnuz"]),
    (Format::E5M2, &["e5m2", "float8_e5m2"]),
    (Format::finite(2, 5, -15, 0b111, 15, Overflow::Nan), &["e5m2fnuz", "float8_e5m2fnuz"]),
    (Format::FP16, &["fp16", "float16", "binary16", "f16", "half"]),
    (Format::BF16, &["bf16", "bfloat16"]),
    (Format::TF32, &["tf32", "tensorfloat32"]),
    (Format::FP32, &["fp32", "float32", "binary32", "f32", "single"]),
    (Format::FP64, &["fp64", "float64", "binary64", "f64", "double"]),
    (Format::FP128, &["fp128", "float128", "binary128", "f128", "quad"]),
];

impl Format {
    /// IEEE 754 binary16.
    pub const FP16: Self = Self::ieee(10, 5);
    /// bfloat16.
    pub const BF16: Self = Self::ieee(7, 8);
    /// IEEE 754 binary32.
    pub const FP32: Self = Self::ieee(23, 8);
    /// IEEE 754 binary64.
    pub const FP64: Self = Self::ieee(52, 11);
    pub(crate) const FP128: Self = Self::ieee(112, 15);
    pub(crate) const TF32: Self = Self::ieee(10, 8);
    pub(crate) const E5M2: Self = Self::ieee(2, 5);
    pub(crate) const E4M3FN: Self = Self::finite(3, 4, -6, 0b1110, 8, Overflow::Nan);
    pub(crate) const E2M3FN: Self = Self::finite(3, 2, 0, 0b1111, 2, Overflow::Saturate);
    pub(crate) const E2M1FN: Self = Self::finite(1, 2, 0, 0b11, 2, Overflow::Saturate);
    /// The powers of two that scale a block, and zero.
    pub(crate) const E8M0: Self = Self::finite(0, 8, -127, 1, 127, Overflow::Saturate);
    /// The values of fp32 that C can cast to 32 bits. Any other is NaN.
    pub(crate) const CASTABLE: Self = Self::finite(23, 8, -126, (1 << 24) - 1, 30, Overflow::Nan);
    /// Holds every value of every format.
    pub(crate) const WIDEST: Self = Self::unbounded(112);
    /// Has exactly the integers among the values of `WIDEST`: its subnormals are 1 apart.
    pub(crate) const INTEGERS: Self =
        Self::finite(112, 15, 112, (2 << 112) - 1, Value::MAX_EXPONENT, Overflow::Infinity);

    const fn finite(p: u32, q: u32, emin: i32, top: u128, emax: i32, overflow: Overflow) -> Self {
        let largest = Value::from_parts(false, top, emax - p as i32);
        Self { fraction_bits: p, exponent_bits: q, emin, largest, overflow }
    }

    pub(crate) const fn ieee(p: u32, q: u32) -> Self {
        let emax = (1 << (q - 1)) - 1;
        Self::finite(p, q, 1 - emax, (2 << p) - 1, emax, Overflow::Infinity)
    }

    /// The integers up to ±(2^(`bits`-1) - 1): one binade, and subnormals that are as far apart.
    pub(crate) const fn integer(bits: u32) -> Self {
        let p = bits - 2;
        Self::finite(p, 1, p as i32, (2 << p) - 1, p as i32, Overflow::Saturate)
    }

    /// [Integers](Self::integer), scaled so that their one binade runs from 1 to 2.
    pub(crate) fn below_two(self) -> Self {
        Self { emin: 0, largest: self.largest.scaled(-self.emin), ..self }
    }

    /// Whether it is [integers](Self::integer).
    pub(crate) fn is_fixed_point(self) -> bool {
        self.exponent_bits == 1 && self == Self::integer(self.fraction_bits + 2)
    }

    /// IEEE P3109's signed format with `p` fraction bits and `q` exponent bits. Its only NaN has the
    /// code of -0, so the top binade holds numbers, but for an infinity at its end if it has one.
    const fn p3109(p: u32, q: u32, overflow: Overflow) -> Self {
        let (bias, has_infinity) = (1 << (q - 1), matches!(overflow, Overflow::Infinity));
        Self::finite(p, q, 1 - bias, (2 << p) - 1 - has_infinity as u128, bias - 1, overflow)
    }

    pub(crate) fn is_p3109(self) -> bool {
        let Self { fraction_bits: p, exponent_bits: q, overflow, .. } = self;
        p > 0
            && q > 0
            && p + q < 16
            && overflow != Overflow::Nan
            && self == Self::p3109(p, q, overflow)
    }

    /// The values of fp32 that have at most `p` fraction bits, its subnormals included.
    pub(crate) const fn singles_with(p: u32) -> Self {
        Self::finite(p, 8, p as i32 - 149, (2 << p) - 1, 127, Overflow::Infinity)
    }

    /// The same exponents, with `more` fraction bits, if a value can have so many.
    pub(crate) fn refined(self, more: u32) -> Option<Self> {
        let (p, emax) = (self.fraction_bits + more, self.largest.exponent());
        (p <= Self::WIDEST.fraction_bits).then(|| {
            Self::finite(p, self.exponent_bits, self.emin, (2 << p) - 1, emax, self.overflow)
        })
    }

    /// The exponent of the smallest positive value, or of the machine's limit.
    pub(crate) fn last_place(self) -> i32 {
        self.emin - self.fraction_bits as i32
    }

    /// No real result is NaN here, so NaN can stand for running out of machine exponent.
    pub(crate) const fn unbounded(p: u32) -> Self {
        Self::finite(p, 0, -Value::MAX_EXPONENT, (2 << p) - 1, Value::MAX_EXPONENT, Overflow::Nan)
    }

    /// The formats that have names, narrowest first.
    pub fn named() -> impl Iterator<Item = Self> {
        NAMED.iter().map(|&(format, _)| format)
    }

    /// Every name of this format, starting with the one that it prints as.
    pub fn names(self) -> Vec<String> {
        let given =
            NAMED.iter().filter(|(format, _)| *format == self).flat_map(|(_, names)| *names);
        let (p, q) = (self.fraction_bits, self.exponent_bits);
        let systematic = match self.overflow {
            _ if q == 0 => Some(format!("p{p}")),
            overflow if self.is_p3109() => {
                let domain = if overflow == Overflow::Infinity { 'e' } else { 'f' };
                Some(format!("binary{}p{}s{domain}", 1 + p + q, p + 1))
            }
            _ if q == 1 => Some(format!("int{}", p + 2)),
            _ if self == Self::CASTABLE => Some("within_int32".to_owned()),
            _ if self == Self::E8M0 => Some("e8m0".to_owned()),
            Overflow::Infinity => Some(format!("p{p}q{q}")),
            _ => None,
        };
        given.map(|&name| name.to_owned()).chain(systematic).collect()
    }

    /// P, the number of stored fraction bits. The precision is one more.
    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    /// Q, the number of exponent bits; `None` where the exponent is unbounded.
    pub fn exponent_bits(self) -> Option<u32> {
        self.is_bounded().then_some(self.exponent_bits)
    }

    /// The width of a stored value; `None` where the exponent is unbounded.
    pub fn bits(self) -> Option<u32> {
        Some(1 + self.exponent_bits()? + self.fraction_bits)
    }

    /// The largest finite value; `None` where the exponent is unbounded.
    pub fn largest(self) -> Option<Value> {
        self.is_bounded().then_some(self.largest)
    }

    /// The smallest normal value; `None` where the exponent is unbounded.
    pub fn smallest_normal(self) -> Option<Value> {
        self.is_bounded().then(|| Value::power_of_two(self.emin))
    }

    /// The smallest positive value; `None` where the exponent is unbounded.
    pub fn smallest(self) -> Option<Value> {
        Some(self.smallest_normal()?.scaled(-(self.fraction_bits as i32)))
    }

    /// What overflow gives; `None` where the exponent is unbounded.
    pub fn overflow(self) -> Option<Overflow> {
        self.is_bounded().then_some(self.overflow)
    }

    /// The value nearest to `number`, with ties to even and the format's own overflow.
    pub fn round(self, number: &Real) -> Value {
        Rounding::new(self, Mode::Even).round_real(number)
    }

    pub(crate) fn is_bounded(self) -> bool {
        self.exponent_bits != 0
    }

    /// The exponent of the smallest normal value, or of the machine's limit.
    pub(crate) fn emin(self) -> i32 {
        self.emin
    }

    /// The largest finite value, or the machine's limit.
    pub(crate) fn limit(self) -> Value {
        self.largest
    }

    /// Whether every value is an `f32`, as the fast engines need. They round by an `f32`'s exponent
    /// field, so they can't take P3109's formats of 8 exponent bits, whose lowest normal values are
    /// subnormal there.
    pub(crate) fn is_narrow(self) -> bool {
        Self::FP32.contains(self) && !(self.emin < Self::FP32.emin && self.is_p3109())
    }

    /// A format that contains both: one of them if possible, and otherwise a common wide one.
    pub(crate) fn hull(self, other: Self) -> Self {
        let mut candidates = [self, other, Self::FP32, Self::FP64].into_iter();
        candidates.find(|wide| wide.contains(self) && wide.contains(other)).unwrap_or(Self::WIDEST)
    }

    /// Whether every finite value of `other` is one of this format.
    pub(crate) fn contains(self, other: Self) -> bool {
        self.fraction_bits >= other.fraction_bits
            && self.largest >= other.largest
            && self.last_place() <= other.last_place()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.names()[0])
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        if let Some(&(format, _)) = NAMED.iter().find(|(_, names)| names.contains(&&*name)) {
            return Ok(format);
        }
        match &*name {
            // ml_dtypes gives these two the IEEE layout.
            "float8_e4m3" => return Ok(Self::ieee(3, 4)),
            "float8_e3m4" => return Ok(Self::ieee(4, 3)),
            "fp8" | "float8" => refuse!(
                "{} is ambiguous: write `e4m3fn` or `e5m2`, or with scales `e4m3fn/row` or `mxfp8`",
                quote(text)
            ),
            "e4m3" => refuse!(
                "`e4m3` is ambiguous: write `e4m3fn` (no infinities, largest value 448) \
                 or `p3q4` (IEEE layout, largest value 240)"
            ),
            _ => {}
        }
        if name.contains("..") {
            refuse!(
                "{} is a family of formats, which only a list can hold, as in `compare --formats`; name one of them",
                quote(text)
            );
        }
        if let Some(format) = parse_p3109(&name) {
            return format;
        }
        let widths = name.strip_prefix('p').and_then(|rest| match rest.split_once('q') {
            Some((p, q)) => Some((number(p)?, Some(number(q)?))),
            None => Some((number(rest)?, None)),
        });
        match widths {
            Some((p @ 1..=112, None)) => Ok(Self::unbounded(p)),
            Some((p @ 1..=112, Some(q @ 2..=15))) => Ok(Self::ieee(p, q)),
            Some(_) => {
                refuse!("{} is out of range: pPqQ needs 1 ≤ P ≤ 112 and 2 ≤ Q ≤ 15", quote(text))
            }
            None if Runtime::named(&name).is_some() => {
                refuse!("{name} is a runtime, and no format of numbers; see docs/runtimes.md")
            }
            None => refuse!(
                "unknown format {}: write a name such as fp16, bf16 or e4m3fn, or pPqQ for P fraction \
                 bits and Q exponent bits (`everyfloat formats` lists the names)",
                quote(text)
            ),
        }
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// `None` unless `name` starts as `binaryKpP` does.
fn parse_p3109(name: &str) -> Option<Result<Format>> {
    let (bits, rest) = name.strip_prefix("binary")?.split_once('p')?;
    let (precision, kind) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let (k, p) = (number(bits)?, number(precision)?);
    let refusal = |fix: String| Some(Err(Error::input(format!("{}: {fix}", quote(name)))));
    let overflow = match kind {
        _ if !(2..k).contains(&p) || k > 16 => {
            return refusal(
                "binaryKpP needs 2 ≤ P < K ≤ 16, where the precision P counts the leading bit"
                    .into(),
            );
        }
        "se" => Overflow::Infinity,
        "sf" => Overflow::Saturate,
        _ => {
            return refusal(format!(
                "P3109's signed formats are modelled: write `binary{k}p{p}se`, which has infinities, \
                 or `binary{k}p{p}sf`, which saturates"
            ));
        }
    };
    Some(Ok(Format::p3109(p - 1, k - p, overflow)))
}

serde_as_text!(Format);
