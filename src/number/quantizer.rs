//! How the weights or the activations of a matrix layer are recoded, and the names for that.

use std::fmt;
use std::str::FromStr;

use super::{Format, Overflow, Rounding};
use crate::error::{Error, Result, quote, refuse};

/// An element, and the scales that bring values into its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Quantizer {
    /// With a scaling it is a float, or [integers](Format::integer).
    pub element: Format,
    /// `None` for a bare format.
    pub scaling: Option<Scaling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scaling {
    /// An fp32 scale for each row of weights, or for each vector of activations.
    Row,
    /// One fp32 scale.
    Tensor,
    /// A power of two for each block, which puts its largest value in the element's top binade.
    Mx,
    /// The least power of two for each block with which nothing saturates.
    MxUp,
    /// One fp32 scale, and an e4m3fn scale for each block.
    Nv,
}

const SCALINGS: [(&str, Scaling); 4] = [
    ("row", Scaling::Row),
    ("tensor", Scaling::Tensor),
    ("mx", Scaling::Mx),
    ("mx-up", Scaling::MxUp),
];

const NAMED: [(&str, Format, Scaling); 5] = [
    ("mxfp8", Format::E4M3FN, Scaling::Mx),
    ("mxfp6", Format::E2M3FN, Scaling::Mx),
    ("mxfp4", Format::E2M1FN, Scaling::Mx),
    ("mxint8", Format::integer(8), Scaling::Mx),
    ("nvfp4", Format::E2M1FN, Scaling::Nv),
];

impl Scaling {
    /// The number of places that share a block's scale, if there are blocks.
    pub fn block_length(self) -> Option<usize> {
        match self {
            Self::Row | Self::Tensor => None,
            Self::Mx | Self::MxUp => Some(32),
            Self::Nv => Some(16),
        }
    }

    /// Whether it has a scale for the whole tensor, which calibration can fix.
    pub fn spans_tensor(self) -> bool {
        matches!(self, Self::Tensor | Self::Nv)
    }
}

impl Quantizer {
    pub fn is_scaled(self) -> bool {
        self.scaling.is_some()
    }

    pub fn block_length(self) -> Option<usize> {
        self.scaling?.block_length()
    }

    /// Rounds to the element. Under a power of two, integers count in steps of 2^(2-N).
    pub fn rounding(self) -> Rounding {
        let format = match self.scaling {
            Some(Scaling::Mx | Scaling::MxUp) if self.element.is_integers() => {
                self.element.below_two()
            }
            _ => self.element,
        };
        let nearest = Rounding::new(format, format.usual_mode());
        if format.is_bounded() {
            Rounding { overflow: Overflow::Saturate, ..nearest }
        } else {
            nearest
        }
    }

    /// A format that holds the operands that it gives.
    pub fn operand_format(self) -> Format {
        match self.scaling {
            None | Some(Scaling::Row | Scaling::Tensor) => self.element,
            Some(Scaling::Mx | Scaling::MxUp) => Format::singles_with(self.element.fraction_bits()),
            // The scale has 4 bits, and the element 2.
            Some(Scaling::Nv) => Format::singles_with(5),
        }
    }

    /// Whether it can round a value of `format` up to 2^128. An element below 2 can't, since no
    /// scale is above 2^127.
    pub fn may_pass_fp32(self, format: Format) -> bool {
        self.scaling == Some(Scaling::MxUp)
            && format.limit().exponent() == 127
            && self.rounding().format.limit().exponent() > 0
    }

    /// The bits of the scales of a tensor with so many `rows`, and so many `blocks` in all.
    pub fn scale_bits(self, rows: u64, blocks: u64) -> u64 {
        match self.scaling {
            None => 0,
            Some(Scaling::Row) => 32 * rows,
            Some(Scaling::Tensor) => 32,
            Some(Scaling::Mx | Scaling::MxUp) => 8 * blocks,
            Some(Scaling::Nv) => 32 + 8 * blocks,
        }
    }
}

impl From<Format> for Quantizer {
    fn from(element: Format) -> Self {
        Self { element, scaling: None }
    }
}

/// Reads lower case.
impl FromStr for Quantizer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |text: &str| NAMED.into_iter().find(|(name, ..)| *name == text.trim());
        if let Some((_, element, scaling)) = named(text) {
            return Ok(Self { element, scaling: Some(scaling) });
        }
        let Some((element, scaling)) = text.split_once('/') else {
            if text.trim().starts_with("mx") || text.trim().starts_with("nv") {
                let names = NAMED.map(|(name, ..)| name).join(", ");
                refuse!(
                    "unknown quantizer {}: choose from {names}, or write ELEMENT/mx",
                    quote(text)
                );
            }
            let element = element_named(text)?;
            if element.is_integers() {
                refuse!("`{element}` needs a scale: write `{element}/row` or `{element}/tensor`");
            }
            return Ok(element.into());
        };
        let Some(&(suffix, scaling)) = SCALINGS.iter().find(|(name, _)| *name == scaling.trim())
        else {
            let names = SCALINGS.map(|(name, _)| name).join(", ");
            refuse!("unknown scaling {}: choose from {names}, or write `nvfp4`", quote(scaling));
        };
        if let Some((name, element, _)) = named(element) {
            refuse!("`{name}` has its scales already: write `{name}` or `{element}/{suffix}`");
        }
        let element = element_named(element)?;
        if !element.is_float() {
            refuse!(
                "scales bring values up to the largest element, which suits floats and integers, but not {element}; write `{element}` alone, or `int8/{suffix}`"
            );
        }
        if !element.is_narrow() {
            refuse!(
                "scales are worked out in fp32, whose precision or normal range is too small for {element}; write `fp16/{suffix}`, or a narrower element"
            );
        }
        Ok(Self { element, scaling: Some(scaling) })
    }
}

fn element_named(text: &str) -> Result<Format> {
    let width = |prefix| text.trim().strip_prefix(prefix)?.parse::<u32>().ok();
    match (width("int"), width("uint")) {
        (Some(bits @ 2..=16), _) => Ok(Format::integer(bits)),
        (Some(_), _) => refuse!("{} is out of range: intN needs 2 ≤ N ≤ 16", quote(text)),
        (_, Some(bits)) => refuse!(
            "quantizers have no zero point, so they take no {}: write `int{}/row`, or give a quantized ONNX model",
            quote(text),
            bits.clamp(2, 16)
        ),
        _ => text.parse(),
    }
}

impl fmt::Display for Quantizer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let named = NAMED.iter().find(|&&(_, e, s)| (e, Some(s)) == (self.element, self.scaling));
        let suffix = SCALINGS.iter().find(|&&(_, scaling)| Some(scaling) == self.scaling);
        match (named, suffix) {
            (Some((name, ..)), _) => f.write_str(name),
            (_, Some((suffix, _))) => write!(f, "{}/{suffix}", self.element),
            _ => write!(f, "{}", self.element),
        }
    }
}
