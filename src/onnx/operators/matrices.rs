//! Matrix products. Nothing is folded into a weight, since that would change the roundings.

use super::elementwise::combine;
use crate::error::{Result, refuse};
use crate::model::{Neuron, NeuronCodes, Operator};
use crate::number::{Binary, Real};
use crate::onnx::builder::{Bias, Builder};
use crate::onnx::call::Call;
use crate::onnx::tensor::{self, Tensor};

pub(super) fn matmul(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (left, right) = (call.operand(0)?, call.operand(1)?);
    // A vector stands for a row on the left, and for a column on the right.
    let as_row = |vector: &Tensor| vector.reshaped([&[1], &*vector.shape].concat());
    let rows = if left.rank() == 1 { as_row(left)? } else { left.clone() };
    let columns = if right.rank() < 2 { as_row(right)? } else { transposed(builder, right)? };
    if left.rank() == 0 || right.rank() == 0 || rows.shape.last() != columns.shape.last() {
        refuse!("shapes {:?} and {:?} can't be multiplied", left.shape, right.shape);
    }
    let result = product(builder, &rows, &columns)?;
    await_bias(builder, &result, &rows, &columns);
    let (stack, matrix) = result.shape.split_at(result.rank() - 2);
    let kept = [left, right].into_iter().zip(matrix).filter(|(operand, _)| operand.rank() > 1);
    result.reshaped(stack.iter().chain(kept.map(|(_, length)| length)).copied().collect())
}

/// alpha·A·B + beta·C.
pub(super) fn gemm(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (a, b) = (call.operand(0)?, call.operand(1)?);
    let columns = matrix(builder, b, !call.flag("transB")?)?;
    let (width, length, is_turned) = (columns.shape[0], columns.shape[1], call.flag("transA")?);
    // From operator set 29 on, A is any stack of vectors.
    let stack = if is_turned && a.rank() > 1 { transposed(builder, a)? } else { a.clone() };
    let stack = match stack.shape.last() {
        Some(&last) if last == length && (call.opset >= 29 || a.rank() == 2) => stack,
        _ => matrix(builder, a, is_turned)?,
    };
    let (leading, last) = stack.shape.split_at(stack.rank() - 1);
    if last != [length] {
        refuse!("shapes {:?} and {:?} can't be multiplied", stack.shape, [length, width]);
    }
    let rows = stack.reshaped(vec![leading.iter().product(), length])?;
    let shape = [leading, &[width]].concat();
    let addend = call.optional(2).map(|c| builder.broadcast_to(c, &shape)).transpose()?;
    let (alpha, beta) = (call.finite("alpha", 1.0)?, call.finite("beta", 1.0)?);
    let has_biases = addend.as_ref().is_some_and(|addend| !addend.is_computed());
    if let Some(addend) = addend.as_ref().filter(|_| has_biases)
        && rows.is_computed() != columns.is_computed()
        && (alpha, beta) != (1.0, 1.0)
    {
        return weighted_sum(builder, [&rows, &columns, addend], [alpha, beta])?.reshaped(shape);
    }
    let result = product(builder, &rows, &columns)?.reshaped(shape)?;
    if has_biases {
        await_bias(builder, &result, &rows, &columns);
    }
    let result = scaled(builder, result, alpha)?;
    let Some(addend) = addend.filter(|_| beta != 0.0) else { return Ok(result) };
    let addend = scaled(builder, addend, beta)?;
    combine(builder, Binary::Add, &result, &addend)
}

pub(super) fn with_bias(
    builder: &mut Builder,
    sums: Tensor,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    match bias {
        Some(bias) => combine(builder, Binary::Add, &sums, bias),
        None => Ok(sums),
    }
}

/// An operand of `Gemm` as a matrix, which is transposed if `is_turned`.
fn matrix(builder: &mut Builder, operand: &Tensor, is_turned: bool) -> Result<Tensor> {
    let matrix = match operand.rank() {
        2 => operand.clone(),
        // MATLAB passes an input of shape [1, 1, 1, n].
        _ if operand.is_computed() => operand.reshaped(vec![1, operand.len()])?,
        _ => refuse!("an operand has shape {:?}, and is not a matrix", operand.shape),
    };
    if is_turned { transposed(builder, &matrix) } else { Ok(matrix) }
}

fn scaled(builder: &mut Builder, data: Tensor, factor: f32) -> Result<Tensor> {
    if factor == 1.0 {
        return Ok(data);
    }
    combine(builder, Binary::Mul, &data, &Tensor::scalar(data.element, factor.into()))
}

/// A layer for A·B, and then one for (alpha ⊗ A·B) ⊕ (beta ⊗ C), where C is constant.
fn weighted_sum(
    builder: &mut Builder,
    [rows, columns, addend]: [&Tensor; 3],
    [alpha, beta]: [f32; 2],
) -> Result<Tensor> {
    let (values, weights) = if rows.is_computed() { (rows, columns) } else { (columns, rows) };
    let (width, constants) = (addend.len(), addend.parameters()?);
    let terms = if values.shape[0] == 1 {
        // C joins the first layer as constant neurons, so that the two make a chain.
        let mut neurons = dense_neurons(builder, weights, None)?;
        let constant = |n: usize| Neuron::sparse([], Some(constants[n].clone()));
        neurons.extend(builder.neurons(width, 0, constant)?);
        builder.layer(neurons, (1, 1), values)?
    } else {
        let product = product(builder, rows, columns)?;
        builder.joined(&[&product, addend])?
    };
    let (alpha, beta) = (Real::of(alpha.into()), Real::of(beta.into()));
    let neuron = |n| Neuron::sparse([(n, alpha.clone()), (width + n, beta.clone())], None);
    let neurons = builder.neurons(width, 2, neuron)?;
    builder.layer(neurons, (1, 1), &terms)
}

/// Lets the layer that gave `result` take the `Add` of a constant as its bias.
fn await_bias(builder: &mut Builder, result: &Tensor, rows: &Tensor, columns: &Tensor) {
    if let Some(values) = result.values().filter(|_| rows.is_computed() != columns.is_computed()) {
        builder.mark(Bias::Awaited(values.clone()));
    }
}

/// Swaps the last two axes.
fn transposed(builder: &mut Builder, matrices: &Tensor) -> Result<Tensor> {
    let mut order: Vec<_> = (0..matrices.rank()).collect();
    order.swap(matrices.rank() - 2, matrices.rank() - 1);
    builder.permuted(matrices, &order)
}

/// The product of each of the `rows`, of shape [.., m, k], with each of the `columns`, of shape
/// [.., n, k]. It has shape [.., m, n], and is a layer if just one operand is constant.
fn product(builder: &mut Builder, rows: &Tensor, columns: &Tensor) -> Result<Tensor> {
    let (row_stack, row_matrix) = rows.shape.split_at(rows.rank() - 2);
    let (column_stack, column_matrix) = columns.shape.split_at(columns.rank() - 2);
    let (stack, length) = (tensor::broadcast(row_stack, column_stack)?, row_matrix[1]);
    let (m, n) = (row_matrix[0], column_matrix[0]);
    let shape = [&stack[..], &[m, n]].concat();
    if length == 0 || shape.contains(&0) {
        return builder.broadcast_to(&Tensor::scalar(rows.element, 0.0), &shape);
    }
    match (rows.is_computed(), columns.is_computed()) {
        (true, false) => layer(builder, rows, columns, &stack),
        (false, true) => {
            let turned = layer(builder, columns, rows, &stack)?;
            transposed(builder, &turned)
        }
        _ => {
            let a = rows.reshaped([row_stack, &[m, 1, length]].concat())?;
            let b = columns.reshaped([column_stack, &[1, n, length]].concat())?;
            let (pairs, both) =
                ([&stack[..], &[m, n, length]].concat(), builder.alike(&[&a, &b], false)?);
            let (a, b) =
                (builder.broadcast_to(&both[0], &pairs)?, builder.broadcast_to(&both[1], &pairs)?);
            let sums = builder.apply(Operator::Products { length }, &[&a, &b])?;
            sums.reshaped(shape)
        }
    }
}

/// [`product`], of computed vectors with rows of weights. Both broadcast to the axes in `stack`.
fn layer(
    builder: &mut Builder,
    vectors: &Tensor,
    weights: &Tensor,
    stack: &[usize],
) -> Result<Tensor> {
    let depth = stack.len();
    let vectors =
        builder.broadcast_to(vectors, &[stack, &vectors.shape[vectors.rank() - 2..]].concat())?;
    // An axis along which the weights change makes groups of neurons. The others share them.
    let weight_shape = [&vec![1; depth + 2 - weights.rank()], &*weights.shape].concat();
    let (grouping, sharing): (Vec<_>, Vec<_>) = (0..depth).partition(|&k| weight_shape[k] != 1);
    let order = [&sharing[..], &[depth], &grouping, &[depth + 1]].concat();
    let vectors = builder.permuted(&vectors, &order)?;
    let (shared, grouped) = vectors.shape[..=depth].split_at(sharing.len() + 1);
    let neurons = dense_neurons(builder, weights, None)?;
    let parts = (shared.iter().product(), grouped.iter().product());
    let results = builder.layer(neurons, parts, &vectors)?;
    builder
        .unpermuted(&results.reshaped([shared, grouped, &[weight_shape[depth]]].concat())?, &order)
}

/// A neuron for each run of `weights` along their last axis.
pub(super) fn dense_neurons(
    builder: &mut Builder,
    weights: &Tensor,
    biases: Option<&Tensor>,
) -> Result<Vec<Neuron>> {
    let length = weights.shape[weights.rank() - 1].max(1);
    let (weight_codes, bias_codes) = (&weights.codes, biases.and_then(|all| all.codes.as_ref()));
    // A sum in integers needs one scale for the whole row.
    let codes_of = |n: usize| {
        let row = &weight_codes.as_ref()?[n * length..][..length];
        let bias = bias_codes.map(|codes| (codes[n].0, codes[n].1.into()));
        let (weights, scale) = (row.iter().map(|&(code, _)| code).collect(), row[0].1);
        let fits =
            |&(code, own): &(i32, f32)| own == scale && code.unsigned_abs() <= NeuronCodes::LARGEST;
        row.iter().all(fits).then(|| Box::new(NeuronCodes { weights, scale: scale.into(), bias }))
    };
    let (count, biases) = (weights.len() / length, biases.map(Tensor::parameters).transpose()?);
    if let Some(biases) = biases.as_ref().filter(|biases| biases.len() != count) {
        refuse!("it has {} biases for {count} channels", biases.len());
    }
    let mut weights = weights.each_parameter()?;
    builder.neurons(count, length, |n| {
        let bias = biases.as_ref().map(|biases| biases[n].clone());
        Neuron {
            codes: codes_of(n),
            ..Neuron::dense(weights.by_ref().take(length).collect(), bias)
        }
    })
}
