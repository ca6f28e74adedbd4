//! `everyfloat formats`.

use std::io::{self, Write};

use clap::Args;
use serde::Serialize;

use super::{Exit, console};
use crate::report::columns::table;
use crate::report::text::both_ways;
use crate::{Format, Overflow, Real, Result, Value};

/// The values of formats up to this width are listed.
const MAX_LISTED_BITS: u32 = 8;

const EXAMPLES: &str = "\
Examples:
  everyfloat formats
  everyfloat formats e4m3fn
  everyfloat formats p4q5 --json";

const BEYOND_THE_NAMES: &str = "
pPqQ has P fraction bits and Q exponent bits, laid out as in IEEE 754. pP has an unbounded exponent.
binaryKpPse is IEEE P3109's format of K bits and precision P; binaryKpPsf saturates instead of having
infinities. In a list, a range stands for a family, as in p2..10q3..8.

An arithmetic is a format and any modifiers, as in e4m3fn+sat+acc=fp32:
  +round=M     even (the default), away, zero, up, down or odd
  +sat         overflow gives the largest value
  +ftz         subnormals are flushed to zero
  +fma         products are not rounded
  +acc=F       products and sums round to the format F
  +weights=Q   the weights of matrix layers are first recoded by Q
  +quant=Q     so are their activations; +activations=Q recodes only those
  +bias=after  the sum is rounded to the format before the bias is added
  +qdq=fused   a quantized ONNX model's layers run in integers, as runtimes fuse them
  +order=O     forward (the default), bias-first, reverse or pairwise
  +unit=U      the block sums of a tensor core: v100, a100, ada, l40s, h100, h200 or b200

A quantizer Q is a format, or an element with scales: e4m3fn/row, int8/tensor, e2m1fn/mx, e5m2/mx-up,
mxfp8, mxfp6, mxfp4, mxint8 or nvfp4. Alone, one with scales is short for bf16+quant=Q.

A runtime is an arithmetic too, and takes no modifiers. It gives that runtime's bits, or refuses:
  onnxruntime   its CPU provider on x86-64 with FMA, for ONNX files
  tflite-micro  TensorFlow Lite Micro's reference kernels, for .tflite files of int8
  litert        LiteRT with XNNPACK, its default, for the same files";

/// List the number formats, or describe one
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Formats {
    /// A format, as in bf16 or p4q5. Up to 8 bits, its values are listed too
    #[arg(value_name = "NAME")]
    format: Option<Format>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What an unbounded exponent leaves undefined is `None`.
#[derive(Serialize)]
struct Facts {
    name: Format,
    other_names: Vec<String>,
    bits: Option<u32>,
    exponent_bits: Option<u32>,
    fraction_bits: u32,
    epsilon: Value,
    largest: Option<Value>,
    smallest_normal: Option<Value>,
    smallest: Option<Value>,
    overflow: Option<&'static str>,
    special_values: &'static [&'static str],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<Value>,
}

impl Formats {
    pub fn run(self) -> Result<Exit> {
        match self.format.map(Facts::with_values) {
            Some(facts) if self.json => console::print_json(&facts),
            Some(facts) => console::write(|out| facts.write(out)),
            None if self.json => {
                let formats: Vec<_> = Format::named().map(Facts::of).collect();
                console::print_json(&serde_json::json!({ "formats": formats }))
            }
            None => console::print(overview()),
        }?;
        Ok(Exit::Success)
    }
}

fn overview() -> String {
    let head = ["format", "bits", "exponent", "fraction", "largest", "smallest", "overflow"];
    let rows = Format::named().map(|format| {
        let facts = Facts::of(format);
        let width = |bits: Option<u32>| bits.unwrap_or_default().to_string();
        // Five digits or so are enough to compare ranges.
        let size = |end: Option<Value>| {
            let short = Format::unbounded(15);
            end.map(|end| short.decimal(short.round(&Real::of(end)))).unwrap_or_default()
        };
        [
            format.to_string(),
            width(facts.bits),
            width(facts.exponent_bits),
            facts.fraction_bits.to_string(),
            size(facts.largest),
            size(facts.smallest),
            facts.overflow.unwrap_or_default().to_owned(),
        ]
    });
    table(&head, &[], rows) + "\n" + BEYOND_THE_NAMES
}

impl Facts {
    fn of(format: Format) -> Self {
        let (overflow, special_values): (_, &[_]) = match format.overflow() {
            Some(Overflow::Infinity) => (Some("inf"), &["inf", "-inf", "nan"]),
            Some(Overflow::Nan) => (Some("nan"), &["nan"]),
            Some(Overflow::Saturate) if format.is_p3109() => (Some("saturates"), &["nan"]),
            Some(Overflow::Saturate) => (Some("saturates"), &[]),
            None => (None, &[]),
        };
        Self {
            name: format,
            other_names: format.names().split_off(1),
            bits: format.bits(),
            exponent_bits: format.exponent_bits(),
            fraction_bits: format.fraction_bits(),
            epsilon: Value::power_of_two(-(format.fraction_bits() as i32)),
            largest: format.largest(),
            smallest_normal: format.smallest_normal(),
            smallest: format.smallest(),
            overflow,
            special_values,
            values: Vec::new(),
        }
    }

    fn with_values(format: Format) -> Self {
        let is_small = format.bits().is_some_and(|bits| bits <= MAX_LISTED_BITS);
        Self { values: format.values().take_while(|_| is_small).collect(), ..Self::of(format) }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        // Enough digits to show a narrow format's values in full.
        let digits = if self.name.is_narrow() { Format::FP64 } else { self.name };
        let show = |value: Option<Value>| value.map(|value| both_ways(digits, value));
        let listed = |words: String| Some(words).filter(|words| !words.is_empty());
        let fraction = self.fraction_bits;
        let layout = match self.bits.zip(self.exponent_bits) {
            Some((bits, exponent)) => {
                format!("{bits} bits: 1 sign, {exponent} exponent, {fraction} fraction")
            }
            None => format!("{fraction} fraction bits, and an unbounded exponent"),
        };
        let decimal_digits = f64::from(fraction + 1) * std::f64::consts::LOG10_2;
        let rows = [
            ("other names", listed(self.other_names.join(", "))),
            ("layout", Some(layout)),
            ("precision", Some(format!("{} bits, or {decimal_digits:.1} digits", fraction + 1))),
            ("gap above 1", show(Some(self.epsilon))),
            ("largest", show(self.largest)),
            ("smallest normal", show(self.smallest_normal)),
            ("smallest", show(self.smallest)),
            ("special values", listed(self.special_values.join(", ")).or(Some("none".into()))),
            ("overflow", self.overflow.map(str::to_owned)),
        ];
        writeln!(out, "{}", self.name)?;
        for (label, text) in rows {
            text.iter().try_for_each(|text| writeln!(out, "  {label:<17}{text}"))?;
        }
        if self.values.is_empty() {
            return Ok(());
        }
        let width = self.bits.unwrap_or_default() as usize;
        let rows = self.values.iter().filter(|value| !value.is_negative()).map(|&value| {
            let pattern = self.name.bit_pattern(value).unwrap_or_default();
            [format!("{pattern:0width$b}"), value.to_string(), digits.decimal(value)]
        });
        writeln!(out, "\n{} finite values: these, and their negatives\n", self.values.len())?;
        writeln!(out, "{}", table(&["bits", "hex", "decimal"], &[], rows))
    }
}
