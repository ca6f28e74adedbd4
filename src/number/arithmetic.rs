//! A format with its modifiers, and the string that names them.

use std::fmt;
use std::str::FromStr;

use super::{Block, Format, Mode, Overflow, Quantizer, Real, Rounding, Value, serde_as_text};
use crate::error::{Error, Result, quote, refuse};

/// How a network computes: a format, then any modifiers, as in `e4m3fn+sat+acc=fp32` or
/// `fp16+weights=int4/row`. A scaled quantizer such as `mxfp4` is short for `bf16+quant=mxfp4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    format: Format,
    mode: Mode,
    saturate: bool,
    flush: bool,
    fused: bool,
    accumulator: Option<Format>,
    weights: Option<Quantizer>,
    activations: Option<Quantizer>,
    order: Order,
    unit: Option<(&'static str, Block)>,
    adds_bias_after: bool,
    fuses_qdq: bool,
    /// See [`Self::with_operands`].
    operands: Option<Format>,
    /// See [`Summation::Exact`].
    is_exact: bool,
    /// See [`Self::trapping_saturation`].
    trap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    Forward,
    BiasFirst,
    Reverse,
    Pairwise,
    /// Every order and grouping, with any product fused or not. Only bounds can cover them all, so
    /// an engine takes it for `Forward`, which is one of them.
    Any,
}

/// The shape of a neuron's sum, once its terms stand in the order in which they are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Summation {
    /// A running sum. It starts from the bias, or starts from 0 and takes the bias last.
    Chain { fused: bool, bias_first: bool },
    /// A tree of additions, with the bias as its last leaf.
    Pairwise,
    /// Block sums from 0, then the bias by an ordinary fp32 addition.
    Blocks(Block),
    /// The exact sum, rounded to fp32, then the bias by an ordinary fp32 addition.
    Exact,
}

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

impl Arithmetic {
    /// The format of inputs, parameters and each neuron's result.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The format that weights are rounded to first.
    pub fn weight_format(&self) -> Format {
        self.bare_weights().unwrap_or(self.format)
    }

    /// The format of products and sums.
    pub fn accumulator_format(&self) -> Format {
        if self.unit.is_some() { Format::FP32 } else { self.accumulator.unwrap_or(self.format) }
    }

    /// The format of the products and sums of a matrix layer. Exact sums of integers end in fp32.
    pub(crate) fn matrix_accumulator(&self) -> Format {
        if self.quantizers().iter().all(|q| q.is_some_and(|q| q.element.is_fixed_point())) {
            Format::FP32
        } else if self.is_scaled() {
            self.accumulator.unwrap_or(Format::FP32)
        } else {
            self.accumulator_format()
        }
    }

    /// What recodes the weights of a matrix layer, and what recodes its activations.
    pub(crate) fn quantizers(&self) -> [Option<Quantizer>; 2] {
        [self.weights, self.activations]
    }

    /// Whether either operand of a matrix layer has scales.
    pub(crate) fn is_scaled(&self) -> bool {
        self.quantizers().into_iter().flatten().any(Quantizer::is_scaled)
    }

    /// The bits of an activation as a matrix layer multiplies it, with its share of a block's
    /// scale. `None` where the exponent is unbounded.
    pub(crate) fn activation_bits(&self) -> Option<f64> {
        let quantizer = self.activations.unwrap_or(self.format.into());
        let share = quantizer.block_length().map_or(0.0, |length| 8.0 / length as f64);
        Some(f64::from(quantizer.element.bits()?) + share)
    }

    /// Whether a matrix layer rounds its sum to the format, and only then adds its bias.
    pub(crate) fn adds_bias_after(&self) -> bool {
        self.adds_bias_after
    }

    /// Whether a layer of a quantized model sums in integers, where it lies between such codes.
    pub(crate) fn fuses_qdq(&self) -> bool {
        self.fuses_qdq
    }

    /// For the sums of a scaled layer, in a format that holds its operands and its accumulator.
    pub(crate) fn scaled_sums(&self) -> Self {
        let accumulator = self.accumulator.unwrap_or(Format::FP32);
        let (format, [a, b]) = (Format::FP32.hull(accumulator), self.factor_formats());
        let operands =
            if a == b { a } else { Format::singles_with(a.fraction_bits().max(b.fraction_bits())) };
        let accumulator = Some(accumulator).filter(|&accumulator| accumulator != format);
        let Self { mode, saturate, flush, fused, order, unit, trap, .. } = *self;
        Self { accumulator, mode, saturate, flush, fused, order, unit, trap, ..format.into() }
            .with_operands(operands)
    }

    /// For a layer that is no matrix layer. Under scaled quantizers, a unit takes only elements.
    pub(crate) fn outside_matrix_layers(self) -> Self {
        match self.unit {
            Some(_) if self.is_scaled() => {
                Self { unit: None, accumulator: Some(Format::FP32), ..self }
            }
            _ => self,
        }
    }

    /// The same, for weights and sources that are known to be values of `format`. That is how a unit
    /// takes them. In any other sum it changes no result, and only allows shorter ways.
    pub(crate) fn with_operands(self, format: Format) -> Self {
        Self { operands: Some(format), ..self }
    }

    /// A format that holds the weights and the sources of a sum.
    pub(crate) fn operand_format(&self) -> Format {
        self.operands.unwrap_or(self.format)
    }

    /// Plain fp32, but with [exact sums](Summation::Exact).
    pub(crate) fn exact_sums() -> Self {
        Self { is_exact: true, ..Format::FP32.into() }
    }

    fn bare_weights(&self) -> Option<Format> {
        self.weights.filter(|weights| !weights.is_scaled()).map(|weights| weights.element)
    }

    /// Whether there are no modifiers.
    pub fn is_plain(&self) -> bool {
        *self == self.format.into()
    }

    /// Rounds products and sums.
    pub(crate) fn accumulator(&self) -> Rounding {
        self.operation(self.accumulator_format())
    }

    /// Rounds a finished sum to the format.
    pub(crate) fn result(&self) -> Rounding {
        self.operation(self.format)
    }

    /// Rounds to nearest into the format, as loading, `tanh` and `sigmoid` do.
    pub(crate) fn nearest(&self) -> Rounding {
        Rounding { flush: self.flush, ..self.loading(self.format) }
    }

    pub(crate) fn order(&self) -> Order {
        self.order
    }

    pub(crate) fn summation(&self) -> Summation {
        match (self.unit, self.order) {
            _ if self.is_exact => Summation::Exact,
            (Some((_, block)), _) => Summation::Blocks(block),
            (None, Order::Pairwise) => Summation::Pairwise,
            (None, order) => Summation::Chain {
                fused: self.fused,
                bias_first: matches!(order, Order::BiasFirst | Order::Reverse),
            },
        }
    }

    pub(crate) fn is_any_order(&self) -> bool {
        self.order == Order::Any
    }

    /// The same arithmetic in each order that has a name, fused and not.
    pub(crate) fn in_named_orders(self) -> impl Iterator<Item = Self> {
        let orders = [Order::Forward, Order::Reverse, Order::BiasFirst, Order::Pairwise];
        let all = [false, true]
            .into_iter()
            .flat_map(move |fused| orders.map(|order| Self { order, fused, ..self }));
        all.filter(|named| !(named.fused && named.order == Order::Pairwise))
    }

    /// With `+order=any` replaced by the order of `named`. Any other order stays as it is.
    pub(crate) fn in_order_of(self, Self { order, fused, .. }: Self) -> Self {
        if self.is_any_order() { Self { order, fused, ..self } } else { self }
    }

    /// For whatever has to run points, which needs one order.
    pub(crate) fn refuse_any_order(&self) -> Result<()> {
        if self.is_any_order() {
            refuse!(
                "`+order=any` can only be bounded, by `prove` or `worst`; to run points, name one order or leave it out"
            );
        }
        Ok(())
    }

    /// Whether a bias comes first, into an accumulator that may have to round it.
    pub(crate) fn rounds_first_bias(&self) -> bool {
        // A bias is finite, so it doesn't matter what either makes of an infinity.
        let bias = Rounding { overflow: Overflow::Nan, ..self.result() };
        matches!(self.summation(), Summation::Chain { bias_first: true, .. })
            && !self.accumulator().keeps(&bias)
    }

    /// The plain arithmetic of `format`, with only the modifiers that apply to every type.
    pub(crate) fn cast(&self, format: Format) -> Self {
        Self { saturate: self.saturate, flush: self.flush, trap: self.trap, ..format.into() }
    }

    /// The same arithmetic, with `+sat`.
    pub(crate) fn saturating(self) -> Self {
        Self { saturate: true, ..self }
    }

    /// The same arithmetic, but an operation that would saturate gives NaN. The two agree up to
    /// the first overflow, so the non-finite points of this one are those at which one happens.
    pub(crate) fn trapping_saturation(self) -> Self {
        Self { trap: true, ..self }
    }

    /// Loads an input or a bias.
    pub(crate) fn load(&self, number: &Real) -> Result<Loaded> {
        Loaded::new(self.nearest(), number)
    }

    pub(crate) fn load_weight(&self, number: &Real) -> Result<Loaded> {
        let Some(weights) = self.bare_weights() else { return self.load(number) };
        let first = Loaded::new(self.loading(weights), number)?;
        let second = self.load(&Real::of(first.value))?;
        Ok(Loaded { saturated: first.saturated || second.saturated, ..second })
    }

    fn loading(&self, format: Format) -> Rounding {
        let nearest = Rounding::new(format, Mode::Even);
        let saturate = self.saturate && format.is_bounded();
        if saturate { Rounding { overflow: Overflow::Saturate, ..nearest } } else { nearest }
    }

    fn operation(&self, format: Format) -> Rounding {
        let overflow = match self.loading(format).overflow {
            Overflow::Saturate if self.trap => Overflow::Nan,
            overflow => overflow,
        };
        Rounding { format, mode: self.mode, overflow, flush: self.flush }
    }

    fn modify(&mut self, name: &str, setting: Option<&str>) -> Result<()> {
        match (name, setting) {
            ("sat", None) => self.saturate = true,
            ("ftz", None) => self.flush = true,
            ("fma", None) => self.fused = true,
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
            ("round", Some(mode)) => self.mode = choose(name, mode, &MODES)?,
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

    /// The format of each operand in the sums of a matrix layer.
    fn factor_formats(&self) -> [Format; 2] {
        // Bare weights are loaded into the format afterwards.
        let weights = self.weights.filter(|q| q.is_scaled() || self.format.contains(q.element));
        let own = |quantizer: Option<Quantizer>| quantizer.filter(|_| self.is_scaled());
        [weights, self.activations].map(|q| own(q).map_or(self.format, Quantizer::operand_format))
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

/// A number as the network holds it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loaded {
    pub value: Value,
    pub saturated: bool,
}

impl Loaded {
    fn new(rounding: Rounding, number: &Real) -> Result<Self> {
        let value = Rounding { overflow: Overflow::Infinity, ..rounding }.round_real(number);
        let format = rounding.format;
        match format.largest() {
            _ if value.is_finite() => Ok(Self { value, saturated: false }),
            Some(largest) if rounding.overflow == Overflow::Saturate => {
                Ok(Self { value: largest.with_sign(value.is_negative()), saturated: true })
            }
            Some(largest) => Err(Error::overflow(format!(
                "{} overflows {format}, whose largest value is {}; use a wider format, or add +sat",
                quote(&number.readable()),
                format.decimal(largest)
            ))),
            None => refuse!("{number} is beyond the machine exponent of {format}"),
        }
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

impl From<Format> for Arithmetic {
    fn from(format: Format) -> Self {
        Self {
            format,
            mode: Mode::Even,
            saturate: false,
            flush: false,
            fused: false,
            accumulator: None,
            weights: None,
            activations: None,
            order: Order::Forward,
            unit: None,
            adds_bias_after: false,
            fuses_qdq: false,
            operands: None,
            is_exact: false,
            trap: false,
        }
    }
}

impl FromStr for Arithmetic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let mut parts = text.split('+');
        let mut arithmetic = match parts.next().unwrap_or_default().parse()? {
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
        arithmetic.check_quantizers()?;
        Ok(arithmetic)
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let both = self.weights.filter(|_| self.weights == self.activations);
        let short = both.filter(|both| both.is_scaled() && self.format == Format::BF16);
        let [weights, activations] = self.quantizers().map(|one| one.filter(|_| both.is_none()));
        let parts = [
            Some(short.unwrap_or(self.format.into()).to_string()),
            name_of(self.mode, &MODES).map(|mode| format!("round={mode}")),
            self.saturate.then(|| "sat".to_owned()),
            self.flush.then(|| "ftz".to_owned()),
            self.fused.then(|| "fma".to_owned()),
            self.accumulator.map(|format| format!("acc={format}")),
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
