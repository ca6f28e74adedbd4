//! The string that names an arithmetic, and the modifiers that can't stand together in it.

use std::fmt;
use std::str::FromStr;

use super::{Arithmetic, Order, Runtime};
use crate::error::{Error, Result, quote, refuse};
use crate::number::{Block, Format, Mode, Quantizer, serde_as_text};

const MODES: [(&str, Mode); 6] = [
    ("even", Mode::Even),
    ("away", Mode::Away),
    ("zero", Mode::Zero),
    ("up", Mode::Up),
    ("down", Mode::Down),
    ("odd", Mode::Odd),
];
const ORDERS: [(&str, Order); 5] = [
    ("forward", Order::Forward),
    ("bias-first", Order::BiasFirst),
    ("reverse", Order::Reverse),
    ("pairwise", Order::Pairwise),
    ("any", Order::Any),
];
const BIASES: [(&str, bool); 2] = [("inside", false), ("after", true)];
const QDQS: [(&str, bool); 2] = [("separate", false), ("fused", true)];
const UNITS: [&str; 7] = ["v100", "a100", "ada", "l40s", "h100", "h200", "b200"];

impl FromStr for Arithmetic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let mut parts = text.split('+');
        let first = parts.next().unwrap_or_default();
        match (Runtime::named(first), parts.clone().next()) {
            (Some(runtime), None) => return Ok(runtime.into()),
            (Some(runtime), Some(_)) => {
                refuse!("{runtime} fixes every rounding; drop its modifiers")
            }
            _ if ["tflite", "tflm", "tensorflow-lite"].contains(&first.trim()) => refuse!(
                "TensorFlow Lite's runtimes round differently; choose tflite-micro or litert"
            ),
            _ if ["onnx", "ort", "onnx-runtime"].contains(&first.trim()) => {
                refuse!("there is no format {}; did you mean onnxruntime?", quote(first))
            }
            _ => {}
        }
        let mut arithmetic = match first.parse()? {
            Quantizer { element, scaling: None } => Self::from(element),
            scaled => {
                Self { weights: Some(scaled), activations: Some(scaled), ..Format::BF16.into() }
            }
        };
        // What a unit takes depends on the quantizers, so it comes last.
        let mut parts = Vec::from_iter(parts);
        parts.sort_by_key(|part| part.trim().starts_with("unit"));
        let mut given = Vec::new();
        for part in parts {
            let (name, setting) = match part.split_once('=') {
                Some((name, setting)) => (name.trim(), Some(setting.trim())),
                None => (part.trim(), None),
            };
            if given.contains(&name) {
                refuse!("`+{name}` is given twice; keep one");
            }
            arithmetic.modify(name, setting)?;
            given.push(name);
        }
        let clash =
            given.iter().find(|name| ["fma", "acc", "order", "round", "ftz"].contains(name));
        if let (Some(_), Some(name)) = (arithmetic.unit, clash) {
            refuse!(
                "`+unit` fixes how sums are formed, so `+{name}` has no meaning with it; drop one"
            );
        }
        if arithmetic.fused && arithmetic.order == Order::Pairwise {
            refuse!("`+fma` needs a running sum, which `+order=pairwise` doesn't have; drop one");
        }
        if arithmetic.fused && arithmetic.is_any_order() {
            refuse!(
                "`+order=any` covers products that are fused and those that aren't; drop `+fma`"
            );
        }
        if !arithmetic.format.is_bounded() && arithmetic.accumulator_format().is_bounded() {
            refuse!("{} can't hold an accumulator's overflow; write `+acc=pP`", arithmetic.format);
        }
        let clash = given.iter().find(|name| ["fma", "order"].contains(name));
        if let Some(name) = clash.filter(|_| arithmetic.is_exact) {
            refuse!(
                "`+acc=exact` rounds a sum only once, so `+{name}` has no meaning with it; drop one"
            );
        }
        arithmetic.check_quantizers()?;
        arithmetic.check_roundings()?;
        Ok(arithmetic)
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(runtime) = self.runtime {
            return runtime.fmt(f);
        }
        let both = self.weights.filter(|_| self.weights == self.activations);
        let short = both.filter(|both| both.is_scaled() && self.format == Format::BF16);
        let [weights, activations] = self.quantizers().map(|one| one.filter(|_| both.is_none()));
        let mode = MODES.iter().find(|&&(_, mode)| Some(mode) == self.mode);
        let parts = [
            Some(short.unwrap_or(self.format.into()).to_string()),
            mode.map(|(mode, _)| format!("round={mode}")),
            self.saturate.then(|| "sat".to_owned()),
            self.flush.then(|| "ftz".to_owned()),
            self.fused.then(|| "fma".to_owned()),
            self.accumulator.map(|format| format!("acc={format}")),
            self.is_exact.then(|| "acc=exact".to_owned()),
            both.filter(|_| short.is_none()).map(|quantizer| format!("quant={quantizer}")),
            weights.map(|quantizer| format!("weights={quantizer}")),
            activations.map(|quantizer| format!("activations={quantizer}")),
            name_of(self.order, &ORDERS).map(|order| format!("order={order}")),
            self.unit.map(|(unit, _)| format!("unit={unit}")),
            name_of(self.adds_bias_after, &BIASES).map(|place| format!("bias={place}")),
            name_of(self.fuses_qdq, &QDQS).map(|way| format!("qdq={way}")),
        ];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join("+"))
    }
}

serde_as_text!(Arithmetic);

impl Arithmetic {
    fn modify(&mut self, name: &str, setting: Option<&str>) -> Result<()> {
        match (name, setting) {
            ("sat", None) => self.saturate = true,
            ("ftz", None) => self.flush = true,
            ("fma", None) => self.fused = true,
            ("acc", Some("exact")) => self.is_exact = true,
            ("acc", Some("quire")) => refuse!("a quire's sums are exact; write `+acc=exact`"),
            ("acc", Some(format)) => self.accumulator = Some(format.parse()?),
            ("weights" | "activations" | "quant", Some(text)) => {
                let quantizer = Some(text.parse()?);
                let takes = [name != "activations", name != "weights"];
                for (operand, takes) in
                    [&mut self.weights, &mut self.activations].into_iter().zip(takes)
                {
                    if takes && std::mem::replace(operand, quantizer).is_some() {
                        refuse!(
                            "`+{name}` names an operand that has a quantizer already; for two different ones, write as in `bf16+weights=mxfp4+activations=mxfp8`"
                        );
                    }
                }
            }
            ("bias", Some(place)) => self.adds_bias_after = choose(name, place, &BIASES)?,
            ("qdq", Some(way)) => self.fuses_qdq = choose(name, way, &QDQS)?,
            ("round", Some(mode)) => self.mode = Some(choose(name, mode, &MODES)?),
            ("order", Some(order)) => self.order = choose(name, order, &ORDERS)?,
            ("unit", Some(unit)) => {
                self.use_unit(choose(name, unit, &UNITS.map(|unit| (unit, unit)))?)?
            }
            ("sat" | "ftz" | "fma", Some(_)) => refuse!("`+{name}` takes no value"),
            (
                "acc" | "weights" | "activations" | "quant" | "bias" | "qdq" | "round" | "order"
                | "unit",
                None,
            ) => {
                refuse!("`+{name}` needs a value: write `+{name}=…`")
            }
            _ => refuse!(
                "unknown modifier {}: choose from round=, sat, ftz, fma, acc=, order=, unit=, weights=, activations=, quant=, bias= and qdq=",
                quote(name)
            ),
        }
        Ok(())
    }

    fn use_unit(&mut self, unit: &'static str) -> Result<()> {
        if let Some(blocked) =
            self.quantizers().into_iter().flatten().find(|q| q.block_length().is_some())
        {
            refuse!(
                "there are no measurements of a tensor core with block scales such as those of {blocked}; drop `+unit`, or use `e4m3fn/row+unit=h100`"
            );
        }
        let [format, other] = self.factor_formats();
        if format != other {
            refuse!(
                "a tensor core needs both operands in one format, not {format} and {other}; drop `+unit`, or quantize both, as in `e4m3fn/row+unit=h100`"
            );
        }
        let Some(block) = Block::of_unit(unit, format) else {
            let taken = Format::named().filter(|&f| Block::of_unit(unit, f).is_some());
            let taken: Vec<_> = taken.map(|format| format.to_string()).collect();
            if unit == "b200" && Block::of_unit("h100", format).is_some() {
                refuse!(
                    "the b200's published sums of {format} don't fit this model; the nearest that do are those of `+unit=h100`"
                );
            }
            refuse!("the {unit} tensor core has no {format}; it takes {}", taken.join(", "));
        };
        self.unit = Some((unit, block));
        Ok(())
    }

    /// Also drops a `+round` that changes nothing, so that one arithmetic has one name.
    fn check_roundings(&mut self) -> Result<()> {
        let rounded = [self.format, self.accumulator_format(), self.matrix_accumulator()];
        if self.flush && !rounded.iter().any(|format| format.is_float()) {
            refuse!(
                "`+ftz` flushes the subnormals of floats, and {} is none; drop it",
                self.format
            );
        }
        let Some(mode) = self.mode else { return Ok(()) };
        if let Some(posit) = rounded.iter().find(|format| format.is_posit() && mode != Mode::Even) {
            refuse!("{posit} always rounds to the nearest code; drop `+round`");
        }
        let elements = self.quantizers().into_iter().flatten().map(|quantizer| quantizer.element);
        let mut all = elements.filter(|element| element.is_fixed()).chain(rounded);
        self.mode = all.any(|format| format.usual_mode() != mode).then_some(mode);
        Ok(())
    }

    fn check_quantizers(&self) -> Result<()> {
        if self.adds_bias_after && self.order == Order::BiasFirst {
            refuse!(
                "the bias can't come both first and after; drop `+order=bias-first` or `+bias=after`"
            );
        }
        if !self.is_scaled() {
            return Ok(());
        }
        if self.adds_bias_after {
            refuse!(
                "with a scaled quantizer the bias is always added in fp32, after the scales; drop `+bias=after`"
            );
        }
        let elements = self.quantizers().into_iter().flatten().map(|quantizer| quantizer.element);
        if let Some(wide) = elements.chain([self.format]).find(|format| !format.is_narrow()) {
            refuse!(
                "scales are worked out in fp32, whose precision or normal range is too small for {wide}; write fp32 in its place"
            );
        }
        // At half its size, the least operand must leave two bits of fp32 for rounding to odd.
        let is_too_wide = |quantizer: &Quantizer| {
            quantizer.may_pass_fp32(self.format)
                && self.format.last_place() == Format::FP32.last_place()
                && quantizer.element.last_place() < -19
        };
        if let Some(quantizer) = self.activations.filter(is_too_wide) {
            refuse!(
                "on values of {}, {quantizer} gives operands of a wider range than fp32 has; use `{}/mx`",
                self.format,
                quantizer.element
            );
        }
        Ok(())
    }
}

fn choose<T: Copy>(modifier: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(name, _)| *name == given) {
        Some(&(_, choice)) => Ok(choice),
        None => {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            refuse!("unknown {modifier} {}: choose from {}", quote(given), names.join(", "))
        }
    }
}

/// The name of a choice, unless it is the first, which is the default.
fn name_of<T: PartialEq>(choice: T, choices: &[(&'static str, T)]) -> Option<&'static str> {
    choices[1..].iter().find(|(_, other)| *other == choice).map(|&(name, _)| name)
}
