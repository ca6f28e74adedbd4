//! Functions of one value. Their attributes are exact.

use std::collections::BTreeMap;

use super::elementwise;
use crate::error::{Result, refuse};
use crate::model::Operator;
use crate::number::{Unary, Value};
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::tensor::{Content, Tensor};

pub(super) fn apply(builder: &mut Builder, call: &Call, function: Unary) -> Result<Tensor> {
    elementwise::function(builder, function, call.operand(0)?)
}

pub(super) fn celu(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let alpha = Value::from(call.finite("alpha", 1.0)?);
    if alpha.is_zero() {
        refuse!("`alpha` is 0, and the function divides by it");
    }
    apply(builder, call, Unary::Celu { alpha })
}

pub(super) fn elu(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    apply(builder, call, Unary::Elu { alpha: call.finite("alpha", 1.0)?.into() })
}

pub(super) fn gelu(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let forms = [("none", Unary::Gelu), ("tanh", Unary::GeluTanh)];
    apply(builder, call, call.choice("approximate", &forms)?)
}

pub(super) fn hard_sigmoid(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (alpha, beta) = (call.finite("alpha", 0.2)?.into(), call.finite("beta", 0.5)?.into());
    apply(builder, call, Unary::HardSigmoid { alpha, beta })
}

pub(super) fn leaky_relu(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    apply(builder, call, Unary::LeakyRelu { alpha: call.finite("alpha", 0.01)?.into() })
}

pub(super) fn selu(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (alpha, gamma) = if call.opset < 6 { (1.6732, 1.0507) } else { (1.673_263_2, 1.050_701) };
    let (alpha, gamma) = (call.finite("alpha", alpha)?.into(), call.finite("gamma", gamma)?.into());
    apply(builder, call, Unary::Selu { alpha, gamma })
}

pub(super) fn swish(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    apply(builder, call, Unary::Swish { alpha: call.finite("alpha", 1.0)?.into() })
}

/// `Pow` with constant exponents, as one node for each different one.
pub(super) fn pow(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (base, exponents) = elementwise::pair(call)?;
    let shape = builder.common_shape(&[base, &exponents])?;
    let base = builder.broadcast_to(base, &shape)?;
    let at = builder.broadcast_offsets(&exponents.shape, &shape)?;
    let exponents: Vec<_> = match &exponents.content {
        Content::Floats(numbers) => numbers.iter().map(|&number| Value::from(number)).collect(),
        Content::Integers(integers) => {
            integers.iter().map(|&n| Value::from_parts(n < 0, n.unsigned_abs().into(), 0)).collect()
        }
        Content::Computed(_) => {
            refuse!("its exponent depends on the input, and must be a constant")
        }
    };
    let mut places = BTreeMap::<Value, Vec<usize>>::new();
    at.iter().enumerate().for_each(|(n, &at)| places.entry(exponents[at]).or_default().push(n));
    let raise = |(exponent, places): (Value, Vec<usize>)| {
        if !exponent.is_finite() {
            refuse!("its exponent is {exponent}, and must be finite");
        }
        let powers =
            builder.apply(Operator::Unary(Unary::Pow { exponent }), &[&base.picked(&places)]);
        Ok((places, powers?))
    };
    let parts = places.into_iter().map(raise).collect::<Result<Vec<_>>>()?;
    if parts.is_empty() { Ok(base) } else { builder.merged(&parts)?.reshaped(shape) }
}
