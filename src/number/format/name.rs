//! The names of formats.

use std::fmt;
use std::str::FromStr;

use super::{Format, Layout, Overflow};
use crate::error::{Error, Result, quote, refuse};
use crate::number::{Runtime, Taper, serde_as_text};

/// Each named format, with the name that is printed first.
const NAMED: [(Format, &[&str]); 14] = [
    (Format::E2M1FN, &["e2m1fn", "float4_e2m1fn"]),
    (Format::E2M3FN, &["e2m3fn", "float6_e2m3fn"]),
    (Format::finite(2, 3, -2, 0b111, 4, Overflow::Saturate), &["e3m2fn", "float6_e3m2fn"]),
    (Format::E4M3FN, &["e4m3fn", "float8_e4m3fn"]),
    (Format::finite(3, 4, -7, 0b1111, 7, Overflow::Nan), &["e4m3fnuz", "float8_e4m3fnuz"]),
    (Format::E5M2, &["e5m2", "float8_e5m2"]),
    (Format::finite(2, 5, -15, 0b111, 15, Overflow::Nan), &["e5m2fnuz", "float8_e5m2fnuz"]),
    (Format::tapered(Taper::HiFloat8), &["hif8", "hifloat8"]),
    (Format::FP16, &["fp16", "float16", "binary16", "f16", "half"]),
    (Format::BF16, &["bf16", "bfloat16"]),
    (Format::TF32, &["tf32", "tensorfloat32"]),
    (Format::FP32, &["fp32", "float32", "binary32", "f32", "single"]),
    (Format::FP64, &["fp64", "float64", "binary64", "f64", "double"]),
    (Format::FP128, &["fp128", "float128", "binary128", "f128", "quad"]),
];

impl Format {
    /// The formats that have names, narrowest first.
    pub fn named() -> impl Iterator<Item = Self> {
        NAMED.iter().map(|&(format, _)| format)
    }

    /// Every name of this format, starting with the one that it prints as.
    pub fn names(self) -> Vec<String> {
        let given =
            NAMED.iter().filter(|(format, _)| *format == self).flat_map(|(_, names)| *names);
        let systematic = match self.layout {
            Layout::Float => self.name_of_float(),
            Layout::Fixed => Some(format!("fixed{}i{}", self.fraction_bits + 2, self.emin + 2)),
            Layout::Tapered(Taper::Posit { bits, exponent_bits: 2 }) => {
                Some(format!("posit{bits}"))
            }
            Layout::Tapered(Taper::Posit { bits, exponent_bits }) => {
                Some(format!("posit{bits}e{exponent_bits}"))
            }
            Layout::Tapered(Taper::HiFloat8) => None,
        };
        given.map(|&name| name.to_owned()).chain(systematic).collect()
    }

    fn name_of_float(self) -> Option<String> {
        let (p, q) = (self.fraction_bits, self.exponent_bits);
        match self.overflow {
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
        }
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
        if let Some(widths) = name.strip_prefix("posit") {
            return parse_posit(widths).map_err(|error| error.at(quote(text)));
        }
        if name.contains("fixed") {
            return parse_fixed(&name).map_err(|error| error.at(quote(text)));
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
                "unknown format {}: write a name such as fp16, bf16, e4m3fn, posit16 or fixed16i6, or \
                 pPqQ for P fraction bits and Q exponent bits (`everyfloat formats` lists the names)",
                quote(text)
            ),
        }
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// `widths` follow the word `posit`.
fn parse_posit(widths: &str) -> Result<Format> {
    let (bits, exponent_bits) = widths.split_once('e').unwrap_or((widths, "2"));
    match (bits.parse(), exponent_bits.parse()) {
        (Ok(bits @ 4..=32), Ok(exponent_bits @ 0..=3)) => {
            Ok(Format::tapered(Taper::Posit { bits, exponent_bits }))
        }
        _ => refuse!(
            "write positN for N bits, from 4 to 32, or positNeE for E exponent bits, from 0 to 3"
        ),
    }
}

fn parse_fixed(name: &str) -> Result<Format> {
    if name.contains("ufixed") {
        refuse!("fixed point is signed here; with one more bit, fixedWiI holds the same values");
    }
    let widths = name.strip_prefix("fixed").and_then(|widths| widths.split_once('i'));
    match widths.map(|(bits, before)| (bits.parse(), before.parse())) {
        Some((Ok(bits @ 2..=32), Ok(before @ -32..=64))) => Ok(Format::fixed(bits, before)),
        _ => refuse!(
            "write fixedWiI for ap_fixed<W,I>, as in fixed16i6: W bits, from 2 to 32, of which I lie \
             before the point, from -32 to 64"
        ),
    }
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
