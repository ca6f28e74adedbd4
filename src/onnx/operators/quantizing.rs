//! Quantized models. An operator on integers is read as the float operator between dequantizing and
//! quantizing nodes, with the last marked so that a run always fuses them.

use super::{convolutions, matrices, on_codes};
use crate::error::{Error, Result, refuse};
use crate::model::{Code, Coding, Operator};
use crate::number::{Format, Mode, Rounding, Value};
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::element::{Element, is_wide};
use crate::onnx::own;
use crate::onnx::proto::{is_standard, look_up};
use crate::onnx::tensor::{self, Tensor};

/// A scale and a zero point for each element of a tensor.
struct Spread {
    scales: Vec<Value>,
    zero_points: Vec<i64>,
}

/// How a list of scales, or of zero points, lies along a tensor.
#[derive(Clone, Copy)]
struct Layout {
    axis: i64,
    /// Zero where there are no blocks.
    block_size: usize,
}

impl Layout {
    fn along(axis: i64) -> Self {
        Self { axis, block_size: 0 }
    }

    fn of(call: &Call) -> Result<Self> {
        let block_size = tensor::length(call.int("block_size")?.unwrap_or(0))?;
        Ok(Self { axis: call.int("axis")?.unwrap_or(1), block_size })
    }

    /// The entry of `list` for each element of `data`.
    fn spread(self, builder: &mut Builder, list: &Tensor, data: &Tensor) -> Result<Tensor> {
        if list.len() == 1 {
            return builder.broadcast_to(&list.reshaped(Vec::new())?, &data.shape);
        }
        let axis = if data.rank() == 1 { 0 } else { tensor::position(self.axis, data.rank())? };
        let mut wanted = data.shape.clone();
        if self.block_size > 0 {
            wanted[axis] = wanted[axis].div_ceil(self.block_size);
            if list.shape == wanted {
                let source = |at, index| if at == axis { index / self.block_size } else { index };
                return builder.indexed(list, data.shape.clone(), source);
            }
        } else if list.rank() > 1 {
            return builder.broadcast_to(list, &data.shape);
        } else if list.len() == wanted[axis] {
            wanted[axis + 1..].fill(1);
            return builder.broadcast_to(&list.reshaped(wanted[axis..].to_vec())?, &data.shape);
        }
        refuse!(
            "scales or zero points of shape {:?} don't fit axis {axis} of shape {:?}",
            list.shape,
            data.shape
        )
    }
}

impl Spread {
    /// For `data`, from the scale that is operand `k` and the zero point after it.
    fn new(
        builder: &mut Builder,
        call: &Call,
        k: usize,
        layout: Layout,
        data: &Tensor,
    ) -> Result<Self> {
        let scales = layout.spread(builder, call.operand(k)?, data)?;
        let scales = scales.floats().map_err(|e| e.at("its scale"))?;
        let zero_points = match call.optional(k + 1) {
            None => vec![0; data.len()],
            Some(list) if list.floats().is_ok_and(|all| all.iter().any(|&zero| zero != 0.0)) => {
                refuse!("a zero point of {} must be 0", list.element)
            }
            Some(list) => {
                let spread = layout.spread(builder, &list.retyped(Element::Int64), data)?;
                spread.integers().map_err(|e| e.at("its zero point"))?.to_vec()
            }
        };
        Ok(Self { scales: scales.iter().map(|&scale| scale.into()).collect(), zero_points })
    }

    fn for_tensor(builder: &mut Builder, call: &Call, k: usize, data: &Tensor) -> Result<Self> {
        if call.operand(k)?.len() != 1 || call.optional(k + 1).is_some_and(|list| list.len() != 1) {
            refuse!("operand {k} must be one scale for a whole tensor, with one zero point");
        }
        Self::new(builder, call, k, Layout::along(0), data)
    }

    fn coding(self, element: Element) -> Result<Coding> {
        let code: Code = element.to_string().parse()?;
        let narrow = |zero: i64| zero.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        Ok(Coding::new(code, self.scales, self.zero_points.into_iter().map(narrow).collect()))
    }

    fn quantize(
        self,
        builder: &mut Builder,
        data: &Tensor,
        (to, inner_type): (Element, Option<Format>),
        [saturate, is_fused]: [bool; 2],
    ) -> Result<Tensor> {
        let data = if data.element.is_float() || data.is_computed() {
            data
        } else {
            &data.retyped(Element::Fp64)
        };
        let (coding, saturate) = (self.coding(to)?, saturate || !to.is_float());
        let operator = Operator::Quantize {
            coding: coding.clone(),
            saturate,
            is_fused,
            inner_type,
            builtin: None,
        };
        let codes = builder.apply(operator, &[data])?;
        builder.codings.made.extend(codes.values().map(|values| (values.clone(), coding)));
        if !to.is_float() && codes.floats().is_ok_and(|all| all.iter().any(|code| code.is_nan())) {
            refuse!("it quantizes a constant to NaN, which {to} doesn't have");
        }
        codes.retyped(to).reshaped(data.shape.clone())
    }

    fn dequantize(self, builder: &mut Builder, codes: &Tensor, to: Element) -> Result<Tensor> {
        let Some(format) = to.format().filter(|&format| is_wide(format)) else {
            refuse!("it gives {to}, where fp16, bf16 or fp32 is needed");
        };
        if let Some(values) = codes.values() {
            let coding = self.coding(codes.element)?;
            builder.codings.read.push((values.clone(), coding.clone()));
            let operator = Operator::Dequantize(coding);
            return builder.apply(operator, &[&codes.retyped(to)])?.reshaped(codes.shape.clone());
        }
        builder.has_quantized_weights = true;
        let (numbers, nearest) = (codes.retyped(Element::Fp64), Rounding::new(format, Mode::Even));
        let centred =
            numbers.floats()?.iter().zip(&self.zero_points).map(|(code, &zero)| code - zero as f64);
        let pairs = centred.zip(self.scales);
        let values = pairs.clone().map(|(code, scale)| nearest.mul(code.into(), scale).to_f64());
        let integers = pairs.map(|(code, scale)| {
            let single = scale.to_f64() as f32;
            (f64::from(code as i32) == code && single.is_finite() && Value::from(single) == scale)
                .then_some((code as i32, single))
        });
        let codes_kept =
            if codes.element.is_float() { None } else { integers.collect::<Option<_>>() };
        Tensor { codes: codes_kept, ..Tensor::of_floats(to, values) }.reshaped(codes.shape.clone())
    }
}

pub(super) fn quantize(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let to = match (call.optional(2).map(|zero| zero.element), call.element("output_dtype")?) {
        (Some(own), Some(stated)) if own != stated => {
            refuse!("`output_dtype` is {stated}, but its zero point is {own}")
        }
        (own, stated) => own.or(stated).unwrap_or(Element::Uint8),
    };
    // Before operator set 23 the precision was left open, and runtimes divide in fp32.
    let follows_scale = call.opset >= 23 && is_standard(&call.node.domain);
    let default = if follows_scale { call.operand(1)?.element } else { Element::Fp32 };
    let precision = call.element("precision")?.unwrap_or(default);
    let inner_type = builder.inner_type(call, precision, Element::Fp32)?;
    let is_fused = look_up(&call.node.metadata_props, own::FUSED_KEY).is_some();
    let flags = [call.int("saturate")? != Some(0), is_fused];
    let spread = Spread::new(builder, call, 1, Layout::of(call)?, data)?;
    spread.quantize(builder, data, (to, inner_type), flags)
}

pub(super) fn dequantize(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (codes, scale) = (call.operand(0)?, call.operand(1)?);
    let to = call.element("output_dtype")?.unwrap_or(scale.element);
    Spread::new(builder, call, 1, Layout::of(call)?, codes)?.dequantize(builder, codes, to)
}

/// The values, in fp32, of the codes that are operand `k`. Their scale and zero point follow them.
pub(super) fn dequantized(builder: &mut Builder, call: &Call, k: usize) -> Result<Tensor> {
    let codes = call.operand(k)?;
    Spread::for_tensor(builder, call, k + 1, codes)?.dequantize(builder, codes, Element::Fp32)
}

/// Codes of the type `to`, with the scale that is operand `k` and the zero point after it.
pub(super) fn quantized(
    builder: &mut Builder,
    call: &Call,
    (data, to): (&Tensor, Element),
    k: usize,
) -> Result<Tensor> {
    Spread::for_tensor(builder, call, k, data)?.quantize(builder, data, (to, None), [true, false])
}

/// The one scale that is operand `k`, with the zero point after it.
pub(super) fn coding_for_tensor(
    builder: &mut Builder,
    call: &Call,
    k: usize,
    element: Element,
) -> Result<Coding> {
    Spread::for_tensor(builder, call, k, &Tensor::scalar(element, 0.0))?.coding(element)
}

/// `QLinearMatMul`.
pub(super) fn matmul(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    if call.operand(0)?.is_computed() == call.operand(3)?.is_computed() {
        return on_codes::matmul(builder, call);
    }
    on_integers(builder, call, Form { axes: [-2, -1], bias: None, result: 6 }, matrices::matmul)
}

/// `QLinearConv`.
pub(super) fn conv(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    on_integers(builder, call, Form { axes: [0, 0], bias: Some(8), result: 6 }, convolutions::conv)
}

/// onnxruntime's `QGemm`.
pub(super) fn gemm(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    if call.finite("alpha", 1.0)? != 1.0 || call.optional(7).is_none() {
        refuse!(
            "only an `alpha` of 1 and a quantized result are supported; quantize to the QDQ form instead"
        );
    }
    let axes = [0, if call.flag("transB")? { 0 } else { 1 }];
    on_integers(builder, call, Form { axes, bias: Some(6), result: 7 }, matrices::gemm)
}

/// Where an operator on integers has its operands. The two factors, each with its scale and zero
/// point, come first.
struct Form {
    /// The axis of each factor that a list of scales lies along.
    axes: [i64; 2],
    bias: Option<usize>,
    /// The scale of the result.
    result: usize,
}

fn on_integers(
    builder: &mut Builder,
    call: &Call,
    form: Form,
    product: fn(&mut Builder, &Call) -> Result<Tensor>,
) -> Result<Tensor> {
    let (factors, float) = ([call.operand(0)?, call.operand(3)?], call.operand(1)?.element);
    if factors[0].is_computed() == factors[1].is_computed() {
        refuse!("just one of its factors must be constant; quantize to the QDQ form instead");
    }
    let to = call.optional(form.result + 1).unwrap_or(factors[0]).element;
    if let Some(float) =
        [factors[0].element, factors[1].element, to].into_iter().find(|e| e.is_float())
    {
        refuse!(
            "it has {float}, and only integers are supported; quantize to the QDQ form instead"
        );
    }
    let mut operands = Vec::new();
    for (k, (codes, axis)) in [1, 4].into_iter().zip(factors.into_iter().zip(form.axes)) {
        let spread = Spread::new(builder, call, k, Layout::along(axis), codes)?;
        operands.push(spread.dequantize(builder, codes, float)?);
    }
    if let Some(bias) = form.bias.and_then(|k| call.optional(k)) {
        operands.push(bias_of(builder, call, bias)?);
    }
    let sums = product(builder, &call.on(operands))?;
    if !sums.is_computed() {
        refuse!("it has nothing to multiply");
    }
    Spread::new(builder, call, form.result, Layout::along(-1), &sums)?.quantize(
        builder,
        &sums,
        (to, None),
        [true; 2],
    )
}

/// An integer bias counts in units of s_x ⊗ s_w.
fn bias_of(builder: &mut Builder, call: &Call, bias: &Tensor) -> Result<Tensor> {
    let (&[input_scale], weight_scales) = (call.operand(1)?.floats()?, call.operand(4)?) else {
        return Err(Error::input("with a bias, its first factor must have one scale"));
    };
    bias.integers().map_err(|e| e.at("its bias"))?;
    let shape = builder.common_shape(&[bias, weight_scales])?;
    let (bias, scales) =
        (builder.broadcast_to(bias, &shape)?, builder.broadcast_to(weight_scales, &shape)?);
    let single = Rounding::SINGLE;
    let scales = scales.floats()?.iter().map(|&scale| single.mul(input_scale.into(), scale.into()));
    Spread { scales: scales.collect(), zero_points: vec![0; bias.len()] }.dequantize(
        builder,
        &bias,
        Element::Fp32,
    )
}
