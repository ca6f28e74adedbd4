//! A format with its modifiers, and the roundings and sums that follow from them.

mod name;
mod overflow;
mod runtime;

pub(crate) use runtime::Runtime;

use super::{Block, Format, Mode, Overflow, Quantizer, Real, Rounding, Value};
use crate::error::{Error, Result, quote, refuse};

/// How a network computes: a format, then any modifiers, as in `e4m3fn+sat+acc=fp32` or
/// `fp16+weights=int4/row`. A scaled quantizer such as `mxfp4` is short for `bf16+quant=mxfp4`.
/// `onnxruntime`, `tflite-micro` and `litert` give the bits of those runtimes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    format: Format,
    /// `None` leaves each format its own.
    mode: Option<Mode>,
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
    runtime: Option<Runtime>,
    /// See [`Self::with_operands`].
    operands: Option<Format>,
    /// See [`Summation::Exact`].
    is_exact: bool,
    /// See [`Self::trapping`].
    trap: bool,
    /// See [`Self::guarding`].
    loads_to_odd: bool,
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
    /// The exact sum of the products and the bias, rounded once to the format.
    Exact,
}

impl Arithmetic {
    /// The format of inputs, parameters and each neuron's result.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The format that the weights of matrix layers are rounded to first.
    pub fn weight_format(&self) -> Format {
        self.bare_weights().unwrap_or(self.format)
    }

    /// The format of products and sums. Under `+acc=exact` only the finished sum is rounded to it.
    pub fn accumulator_format(&self) -> Format {
        if self.unit.is_some() { Format::FP32 } else { self.accumulator.unwrap_or(self.format) }
    }

    /// The format of the products and sums of a matrix layer. Exact sums of integers end in fp32.
    pub(crate) fn matrix_accumulator(&self) -> Format {
        if self.quantizers().iter().all(|q| q.is_some_and(|q| q.element.is_integers())) {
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
        Some(f64::from(self.code_bits().or(quantizer.element.bits())?) + share)
    }

    /// For a runtime that takes only models of codes, their bits.
    pub(crate) fn code_bits(&self) -> Option<u32> {
        matches!(self.runtime?, Runtime::TfliteMicro | Runtime::Litert).then_some(8)
    }

    /// Whether a matrix layer rounds its sum to the format, and only then adds its bias.
    pub(crate) fn adds_bias_after(&self) -> bool {
        self.adds_bias_after
    }

    /// Whether a layer of a quantized model sums in integers, where it lies between such codes.
    pub(crate) fn fuses_qdq(&self) -> bool {
        self.fuses_qdq
    }

    /// The runtime whose bits it gives, if it is one.
    pub(crate) fn runtime(&self) -> Option<Runtime> {
        self.runtime
    }

    /// What engines see of it: under a runtime, the arithmetic of an ordinary step.
    pub(crate) fn without_runtime(self) -> Self {
        Self { runtime: None, ..self }
    }

    /// For the sums of a scaled layer, in a format that holds its operands and its accumulator.
    pub(crate) fn scaled_sums(&self) -> Self {
        let accumulator = self.accumulator.unwrap_or(Format::FP32);
        let (format, [a, b]) = (Format::FP32.hull(accumulator), self.factor_formats());
        let operands =
            if a == b { a } else { Format::singles_with(a.fraction_bits().max(b.fraction_bits())) };
        let accumulator = Some(accumulator).filter(|&accumulator| accumulator != format);
        let Self { mode, saturate, flush, fused, order, unit, is_exact, trap, .. } = *self;
        let plain = Self::from(format).with_operands(operands);
        Self { accumulator, mode, saturate, flush, fused, order, unit, is_exact, trap, ..plain }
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

    /// The format of each operand in the sums of a matrix layer.
    fn factor_formats(&self) -> [Format; 2] {
        // Bare weights are loaded into the format afterwards.
        let weights = self.weights.filter(|q| q.is_scaled() || self.format.contains(q.element));
        let own = |quantizer: Option<Quantizer>| quantizer.filter(|_| self.is_scaled());
        [weights, self.activations].map(|q| own(q).map_or(self.format, Quantizer::operand_format))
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

    /// Rounds into the format as loading does: [to nearest](Rounding::to_nearest), but in fixed point.
    pub(crate) fn nearest(&self) -> Rounding {
        let nearest = self.rounding(self.format).to_nearest();
        Rounding { mode: if self.loads_to_odd { Mode::Odd } else { nearest.mode }, ..nearest }
    }

    /// Rounds the activations of a matrix layer to a quantizer that has no scales.
    pub(crate) fn bare_activations(&self) -> Option<Rounding> {
        let bare = self.activations.filter(|quantizer| !quantizer.is_scaled())?;
        let rounding =
            if bare.element.is_fixed() { self.rounding(bare.element) } else { bare.rounding() };
        Some(if self.trap { rounding.trapping() } else { rounding })
    }

    /// Whether every value of the format is one of the accumulator, which adding zero leaves as it is.
    pub(crate) fn accumulator_holds_format(&self) -> bool {
        let (format, wide) = (self.format, self.accumulator_format());
        wide.contains(format) && (!wide.is_float() || wide.emin() <= format.emin())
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

    /// What rounds a bias that comes first, if the accumulator may have to.
    pub(crate) fn rounding_of_first_bias(&self) -> Option<Rounding> {
        // A bias is finite, so it doesn't matter what either makes of an infinity.
        let bias = Rounding { overflow: Overflow::Nan, ..self.result() };
        let is_first = matches!(self.summation(), Summation::Chain { bias_first: true, .. });
        let sums = if self.trap && self.wraps_once() { self.with_unlimited_sums() } else { *self };
        Some(sums.accumulator()).filter(|accumulator| is_first && !accumulator.keeps(&bias))
    }

    /// The plain arithmetic of `format`, with only the modifiers that apply to every type.
    pub(crate) fn cast(&self, format: Format) -> Self {
        Self { saturate: self.saturate, flush: self.flush, trap: self.trap, ..format.into() }
    }

    /// The same arithmetic, with `+sat`.
    pub(crate) fn saturating(self) -> Self {
        Self { saturate: true, ..self }
    }

    /// Only for loading inputs. It rounds them to odd, with two more bits than `format`. Rounding
    /// that again, to any format within `format`, gives what rounding the exact number does.
    pub(crate) fn guarding(format: Format) -> Option<Self> {
        Some(Self { loads_to_odd: true, ..format.refined(2)?.into() })
    }

    /// Loads a bias or a constant. One that would wrap is an error.
    pub(crate) fn load(&self, number: &Real) -> Result<Loaded> {
        Loaded::new(self.nearest(), number)
    }

    /// The same for an input, which may wrap.
    pub(crate) fn load_input(&self, number: &Real) -> Result<Loaded> {
        match (self.load(number), self.nearest()) {
            (Err(_), own) if own.wraps() => {
                Ok(Loaded { value: own.round_real(number), overflowed: true })
            }
            (loaded, _) => loaded,
        }
    }

    /// What loads the weights of a layer. Only a matrix layer's are rounded by a bare `+weights`.
    pub(crate) fn for_weights(self, is_matrix_layer: bool) -> Self {
        Self { weights: self.weights.filter(|_| is_matrix_layer), ..self }
    }

    pub(crate) fn load_weight(&self, number: &Real) -> Result<Loaded> {
        let Some(weights) = self.bare_weights() else { return self.load(number) };
        let first =
            Loaded::new(Rounding { flush: false, ..self.rounding(weights).to_nearest() }, number)?;
        let second = self.load(&Real::of(first.value))?;
        Ok(Loaded { overflowed: first.overflowed || second.overflowed, ..second })
    }

    fn rounding(&self, format: Format) -> Rounding {
        let overflow = match format.overflow() {
            Some(_) if self.saturate => Overflow::Saturate,
            own => own.unwrap_or(Overflow::Nan),
        };
        let (mode, flush) =
            (self.mode.unwrap_or(format.usual_mode()), self.flush && format.is_float());
        Rounding { format, mode, overflow, is_strict: format.is_fixed(), flush }
    }

    fn operation(&self, format: Format) -> Rounding {
        if self.trap { self.rounding(format).trapping() } else { self.rounding(format) }
    }
}

/// A number as the network holds it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loaded {
    pub value: Value,
    /// Whether it saturated or wrapped.
    pub overflowed: bool,
}

impl Loaded {
    fn new(rounding: Rounding, number: &Real) -> Result<Self> {
        let value = Rounding { overflow: Overflow::Infinity, ..rounding }.round_real(number);
        let format = rounding.format;
        match format.largest() {
            // A posit stops at its largest value, whatever `overflow` says.
            Some(largest) if format.is_posit() && value.abs() == largest => Ok(Self {
                value,
                overflowed: !(Real::of(-largest)..=Real::of(largest)).contains(number),
            }),
            _ if value.is_finite() => Ok(Self { value, overflowed: false }),
            Some(_) if rounding.overflow == Overflow::Saturate => {
                Ok(Self { value: format.end(value.is_negative()), overflowed: true })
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

impl From<Runtime> for Arithmetic {
    fn from(runtime: Runtime) -> Self {
        Self { runtime: Some(runtime), fused: true, fuses_qdq: true, ..Format::FP32.into() }
    }
}

impl From<Format> for Arithmetic {
    fn from(format: Format) -> Self {
        Self {
            format,
            mode: None,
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
            runtime: None,
            operands: None,
            is_exact: false,
            trap: false,
            loads_to_odd: false,
        }
    }
}
