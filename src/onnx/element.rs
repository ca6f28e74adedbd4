//! The types of a tensor's elements.

use std::fmt;

use half::{bf16, f16};

use crate::error::{Result, refuse};
use crate::model::Code;
use crate::number::{Format, Overflow};

/// An element type, with its number in `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Fp32 = 1,
    Uint8 = 2,
    Int8 = 3,
    Uint16 = 4,
    Int16 = 5,
    Int32 = 6,
    Int64 = 7,
    Bool = 9,
    Fp16 = 10,
    Fp64 = 11,
    Uint32 = 12,
    Uint64 = 13,
    Bf16 = 16,
    E4m3fn = 17,
    E4m3fnuz = 18,
    E5m2 = 19,
    E5m2fnuz = 20,
    Uint4 = 21,
    Int4 = 22,
    E2m1fn = 23,
    Uint2 = 25,
    Int2 = 26,
    E2m3fn = 27,
    E3m2fn = 28,
}

use Element::*;

const FLOATS: [Element; 11] =
    [Fp16, Bf16, Fp32, Fp64, E4m3fn, E4m3fnuz, E5m2, E5m2fnuz, E2m1fn, E2m3fn, E3m2fn];
const INTEGERS: [Element; 13] =
    [Bool, Int2, Int4, Int8, Int16, Int32, Int64, Uint2, Uint4, Uint8, Uint16, Uint32, Uint64];

impl Element {
    pub fn numbered(number: i64) -> Result<Self> {
        match FLOATS.into_iter().chain(INTEGERS).find(|&element| element as i64 == number) {
            Some(element) => Ok(element),
            None => refuse!(
                "ONNX element type {number} is not supported; export in fp16, bf16, fp32 or fp64"
            ),
        }
    }

    pub fn of_format(format: Format) -> Option<Self> {
        FLOATS.into_iter().find(|element| element.format() == Some(format))
    }

    pub fn of_code(code: Code) -> Self {
        let named = FLOATS.into_iter().chain(INTEGERS).find(|e| e.to_string() == code.to_string());
        named.expect("each type of code has its name from ONNX")
    }

    pub fn is_float(self) -> bool {
        FLOATS.contains(&self)
    }

    /// The format of a floating-point type, which has the same name.
    pub fn format(self) -> Option<Format> {
        self.is_float().then(|| self.to_string().parse().ok())?
    }

    /// The size of a stored element.
    pub fn bits(self) -> usize {
        match self {
            Int2 | Uint2 => 2,
            Int4 | Uint4 | E2m1fn => 4,
            E2m3fn | E3m2fn => 6,
            Bool | Int8 | Uint8 | E4m3fn | E4m3fnuz | E5m2 | E5m2fnuz => 8,
            Int16 | Uint16 | Fp16 | Bf16 => 16,
            Int32 | Uint32 | Fp32 => 32,
            Int64 | Uint64 | Fp64 => 64,
        }
    }

    /// The integer of this type that has the low bits of `integer`, as a cast gives it.
    pub fn wrap(self, integer: i64) -> i64 {
        let unused = 64 - self.bits();
        match self {
            Bool => (integer != 0).into(),
            Uint2 | Uint4 | Uint8 | Uint16 | Uint32 => integer & ((1 << self.bits()) - 1),
            _ => integer << unused >> unused,
        }
    }

    /// The numbers that bit patterns of this floating-point type stand for.
    pub fn decode(self, patterns: impl Iterator<Item = u64>) -> Vec<f64> {
        let format = self.format().unwrap_or(Format::FP64);
        let decode = |bits: u64| match self {
            Fp16 => f16::from_bits(bits as u16).into(),
            Bf16 => bf16::from_bits(bits as u16).into(),
            Fp32 => f32::from_bits(bits as u32).into(),
            Fp64 => f64::from_bits(bits),
            // These two spend the pattern of -0 on NaN.
            E4m3fnuz | E5m2fnuz if bits as u8 == 0x80 => f64::NAN,
            _ => decode_small(format, self.bits(), bits),
        };
        patterns.map(decode).collect()
    }
}

/// A number of a format that is `width` bits wide, and no wider than a byte.
fn decode_small(format: Format, width: usize, bits: u64) -> f64 {
    let (sign_bit, p) = (1 << (width - 1), format.fraction_bits());
    let (field, fraction) = ((bits & (sign_bit - 1)) >> p, bits & ((1 << p) - 1));
    let significand = fraction + (u64::from(field > 0) << p);
    let scale = field.max(1) as i32 - 1 + format.emin() - p as i32;
    let magnitude = match significand as f64 * 2f64.powi(scale) {
        finite if finite <= format.limit().to_f64() => finite,
        _ if fraction == 0 && format.overflow() == Some(Overflow::Infinity) => f64::INFINITY,
        _ => f64::NAN,
    };
    if bits & sign_bit == 0 { magnitude } else { -magnitude }
}

/// Whether a run's arithmetic replaces this type. Narrower ones stay.
pub(super) fn is_wide(format: Format) -> bool {
    format.bits().is_none_or(|bits| bits >= 16)
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
