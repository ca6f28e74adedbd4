//! `everyfloat formats`.

use std::io::{self, Write};

use clap::Args;
use serde::Serialize;

use super::{Exit, console};
use crate::report::columns::table;
use crate::report::text::both_ways;
use crate::{Family, Format, Overflow, Real, Result, Value};

/// The values of formats up to this width are listed.
const MAX_LISTED_BITS: u32 = 8;

const EXAMPLES: &str = "\
Examples:
  everyfloat formats
  everyfloat formats e4m3fn
  everyfloat formats fixed16i6
  everyfloat formats p4q5 --json";

const BEYOND_THE_NAMES: &str = "
pPqQ has P fraction bits and Q exponent bits, laid out as in IEEE 754. pP has an unbounded exponent.
binaryKpPse is IEEE P3109's format of K bits and precision P; binaryKpPsf saturates instead of having
infinities. fixedWiI is ap_fixed<W,I>: W bits, of which I lie before the point; it truncates and wraps.
positN is the posit of N bits, and positNeE has E exponent bits instead of 2.
In a list, a range stands for a family, as in p2..10q3..8 or fixed8..16i4.

An arithmetic is a format and any modifiers, as in e4m3fn+sat+acc=fp32:
  +round=M     even, away, zero, up, down or odd. The default is even; down in fixed point, away in hif8
  +sat         overflow gives the largest value
  +ftz         subnormals are flushed to zero
  +fma         products are not rounded
  +acc=F       products and sums round to the format F
  +acc=exact   a neuron's sum is exact, and is rounded once, as with a posit's quire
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
    /// A format, as in bf16, p4q5, fixed16i6 or posit8. Up to 8 bits, its values are listed too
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
    lowest: Option<Value>,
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

/// In fixed point, that between any two values.
fn gap_above_one(format: Format) -> Value {
    match format.family() {
        Family::Float => Value::power_of_two(-(format.fraction_bits() as i32)),
        Family::Fixed => Value::power_of_two(format.last_place()),
        Family::Tapered => (format.advance(Value::ONE, 1).to_f64() - 1.0).into(),
    }
}

impl Facts {
    fn of(format: Format) -> Self {
        let (overflow, special_values): (_, &[_]) = match format.overflow() {
            Some(Overflow::Infinity) => (Some("inf"), &["inf", "-inf", "nan"]),
            Some(Overflow::Nan) if format.is_posit() => (Some("never"), &["nan"]),
            Some(Overflow::Wrap) => (Some("wraps"), &[]),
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
            epsilon: gap_above_one(format),
            lowest: format.is_bounded().then(|| format.lowest()),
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
        let digits =
            if self.name.is_narrow() && !self.name.is_fixed() { Format::FP64 } else { self.name };
        let show = |value: Option<Value>| value.map(|value| both_ways(digits, value));
        let listed = |words: String| Some(words).filter(|words| !words.is_empty());
        let (format, precision) = (self.name, self.fraction_bits + 1);
        let (most, near) =
            if format.family() == Family::Tapered { ("up to ", ", near 1") } else { ("", "") };
        let decimal_digits = f64::from(precision) * std::f64::consts::LOG10_2;
        let precision = format!("{most}{precision} bits, or {decimal_digits:.1} digits{near}");
        let rows = [
            ("other names", listed(self.other_names.join(", "))),
            ("layout", Some(self.layout())),
            ("precision", Some(precision).filter(|_| !format.is_fixed())),
            (if format.is_fixed() { "step" } else { "gap above 1" }, show(Some(self.epsilon))),
            ("lowest", show(self.lowest.filter(|_| format.is_fixed()))),
            ("largest", show(self.largest)),
            ("smallest normal", show(self.smallest_normal)),
            ("smallest", show(self.smallest.filter(|_| !format.is_fixed()))),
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
        let is_listed = |value: &&Value| format.is_fixed() || !value.is_negative();
        let rows = self.values.iter().filter(is_listed).map(|&value| {
            let pattern = self.name.bit_pattern(value).unwrap_or_default();
            [format!("{pattern:0width$b}"), value.to_string(), digits.decimal(value)]
        });
        let others = if format.is_fixed() { "" } else { ": these, and their negatives" };
        writeln!(out, "\n{} finite values{others}\n", self.values.len())?;
        writeln!(out, "{}", table(&["bits", "hex", "decimal"], &[], rows))
    }

    fn layout(&self) -> String {
        let (format, fraction) = (self.name, self.fraction_bits);
        let Some((bits, exponent)) = self.bits.zip(self.exponent_bits) else {
            return format!("{fraction} fraction bits, and an unbounded exponent");
        };
        let parts = match format.integer_bits() {
            Some(before) => format!("two's complement, with {before} before the point"),
            None if format.is_float() => {
                format!("1 sign, {exponent} exponent, {fraction} fraction")
            }
            None => {
                let prefix = if format.is_posit() { "a regime" } else { "a prefix" };
                format!("1 sign, {prefix}, up to {exponent} exponent, up to {fraction} fraction")
            }
        };
        format!("{bits} bits: {parts}")
    }
}
