//! What a quantized model stores: how its values and its weights are coded.

use std::fmt;
use std::str::FromStr;

use super::Neuron;
use crate::error::{Error, Result, quote, refuse};
use crate::number::{Format, Mode, Rounding, Value, serde_as_text};

/// The type of a quantized value, or *code*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    /// From 2 to 16 bits, with the whole range of two's complement if it is signed.
    Integer { bits: u32, is_signed: bool },
    /// One of the 4- and 8-bit floats of ONNX.
    Float(Format),
}

/// A code q stands for (q - zero point)·scale. Each list has one entry, or one for each value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Coding {
    pub code: Code,
    /// Finite values of fp32.
    pub scales: Vec<Value>,
    pub zero_points: Vec<i32>,
}

/// The integers that a neuron's parameters were worked out from, for sums in integers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NeuronCodes {
    /// Each is less its zero point.
    pub weights: Vec<i32>,
    pub scale: Value,
    /// The bias and its scale, unless the model stores it as a float.
    pub bias: Option<(i32, Value)>,
}

impl Code {
    /// The least and the greatest code, of integers.
    pub fn range(self) -> Option<[i32; 2]> {
        let Self::Integer { bits, is_signed } = self else { return None };
        let least = if is_signed { -(1 << (bits - 1)) } else { 0 };
        Some([least, least + (1 << bits) - 1])
    }

    /// A format that holds every code.
    pub fn format(self) -> Format {
        match self {
            Self::Integer { bits, .. } => Format::integer(bits + 1),
            Self::Float(format) => format,
        }
    }
}

impl Coding {
    /// Keeps only one entry of a list whose entries are all alike.
    pub fn new(code: Code, mut scales: Vec<Value>, mut zero_points: Vec<i32>) -> Self {
        fn shorten<T: PartialEq>(list: &mut Vec<T>) {
            if list.iter().all(|entry| *entry == list[0]) {
                list.truncate(1);
            }
        }
        shorten(&mut scales);
        shorten(&mut zero_points);
        Self { code, scales, zero_points }
    }

    pub fn scale(&self, place: usize) -> Value {
        self.scales[place % self.scales.len()]
    }

    pub fn zero_point(&self, place: usize) -> i32 {
        self.zero_points[place % self.zero_points.len()]
    }

    /// Rounds to nearest among the values of the codes' [format](Code::format).
    pub fn nearest(&self) -> Rounding {
        Rounding::new(self.code.format(), Mode::Even)
    }

    /// Checks that it suits `size` values.
    pub(super) fn check(&self, size: usize) -> Result<()> {
        for (count, what) in
            [(self.scales.len(), "scales"), (self.zero_points.len(), "zero points")]
        {
            if count != 1 && count != size.max(1) {
                refuse!("it has {count} {what} for {size} values; give one, or one for each");
            }
        }
        self.scales.iter().try_for_each(|&scale| check_scale(scale))?;
        let [least, most] = self.code.range().unwrap_or([0; 2]);
        match self.zero_points.iter().find(|zero| !(least..=most).contains(zero)) {
            Some(zero) if least == most => {
                refuse!("its zero point is {zero}; that of {} must be 0", self.code)
            }
            Some(zero) => refuse!("its zero point is {zero}, which is no {}", self.code),
            None => Ok(()),
        }
    }
}

impl NeuronCodes {
    /// The most that a weight can differ from its zero point.
    pub const LARGEST: u32 = (1 << 16) - 1;

    pub(super) fn check(&self, neuron: &Neuron) -> Result<()> {
        let weights = neuron.weights.len();
        if neuron.inputs.is_some() {
            refuse!("a neuron that lists `inputs` can't have `codes`");
        }
        if self.bias.is_some() && neuron.bias.is_none() {
            refuse!("it has a code for its bias, but no bias");
        }
        if self.weights.len() != weights {
            refuse!("{} codes for {weights} weights; give one for each", self.weights.len());
        }
        if let Some(code) = self.weights.iter().find(|code| code.unsigned_abs() > Self::LARGEST) {
            refuse!("the code {code} of a weight has more than 16 bits");
        }
        [self.scale].into_iter().chain(self.bias.map(|(_, scale)| scale)).try_for_each(check_scale)
    }
}

fn check_scale(scale: Value) -> Result<()> {
    if !scale.is_finite() || Value::from(scale.to_f64() as f32) != scale {
        refuse!("the scale {scale} is no finite value of fp32");
    }
    Ok(())
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer { bits, is_signed: true } => write!(f, "int{bits}"),
            Self::Integer { bits, is_signed: false } => write!(f, "uint{bits}"),
            Self::Float(format) => format.fmt(f),
        }
    }
}

impl FromStr for Code {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let integers = [2, 4, 8, 16]
            .into_iter()
            .flat_map(|bits| [true, false].map(|is_signed| Self::Integer { bits, is_signed }));
        let floats =
            ["e2m1fn", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"].into_iter().flat_map(str::parse);
        let all = Vec::from_iter(integers.chain(floats.map(Self::Float)));
        all.iter().copied().find(|code| code.to_string() == text).ok_or_else(|| {
            let names = Vec::from_iter(all.iter().map(Self::to_string)).join(", ");
            Error::input(format!(
                "{} is no type of quantized values; those are {names}",
                quote(text)
            ))
        })
    }
}

serde_as_text!(Code);
