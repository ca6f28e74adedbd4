//! The operators on floats, as onnxruntime's CPU provider computes them on x86-64 with FMA.
//!
//! Its integers are those of `+qdq=fused`. Which graphs it rewrites first is for the ONNX reader to
//! say, since only that sees the operators as the file has them.

use super::{join, spread};
use crate::error::{Result, refuse};
use crate::model::{Layer, Network, Node, Operator, Reduction, Vetting};
use crate::number::Binary::{self, Add, Div, Max, Min, Mul, Sub};
use crate::number::routine::{Mlas, Routine};
use crate::number::{Arithmetic, Format, Rounding, Runtime, Unary, Value};
use crate::program::builder::{ProgramWriter, interleave};
use crate::program::matrix::Matrix;
use crate::program::quantized::Calculator;
use crate::program::{Operation, ValueId, columns};

/// A sum of products starts again from 0 after this many.
const BLOCK: usize = 256;
/// The values in a vector of AVX2.
const LANES: usize = 8;
/// A longer softmax is summed in another order under AVX-512.
const LONGEST_SOFTMAX: usize = 16;

/// Refuses a network of which it is not known what onnxruntime would be given.
pub(in crate::program) fn check(network: &Network) -> Result<()> {
    match &network.labels.onnxruntime {
        Vetting::Failed(reason) => refuse!("{reason}; {ADVICE}"),
        Vetting::Unseen if network.is_from_tflite() => {
            refuse!("onnxruntime runs no .tflite file; choose tflite-micro or litert")
        }
        Vetting::Unseen if !is_dense_chain(network) => refuse!(
            "onnxruntime's bits depend on how an ONNX file writes the graph; give the ONNX file \
             that it will run"
        ),
        Vetting::Unseen | Vetting::Passed(_) => Ok(()),
    }
}

/// Only such a network is converted to plain `Gemm` nodes.
fn is_dense_chain(network: &Network) -> bool {
    let is_dense = |(node, layer): (&Node, &Layer)| layer.is_dense(node.operands[0].len());
    network.is_chain() && network.graph.nodes.iter().zip(network.layers()).all(is_dense)
}

const ADVICE: &str = "docs/runtimes.md lists what is known, and `--format fp32+fma` comes near";

/// Whether its steps are the same as in any other arithmetic of fp32.
pub(in crate::program) fn is_ordinary(operator: &Operator) -> bool {
    use Operator::{Binary, Cast, Constants, Dequantize, Quantize, Reduce, Where};
    matches!(
        operator,
        Constants { .. } | Binary(_) | Where | Cast { .. } | Quantize { .. } | Dequantize(_)
    ) || matches!(operator, Reduce { reduction: Reduction::Min | Reduction::Max, .. })
}

/// Any node that is neither [ordinary](is_ordinary) nor a layer.
pub(in crate::program) fn node(
    w: &mut ProgramWriter,
    operator: &Operator,
    operands: &[&[ValueId]],
) -> Result<Vec<ValueId>> {
    match *operator {
        Operator::Unary(own) => function(w, own, operands[0]),
        Operator::Softmax { length: length @ ..=LONGEST_SOFTMAX, log: false } => {
            Ok(softmax(w, operands[0], length))
        }
        Operator::Softmax { log: false, .. } => refuse!(
            "onnxruntime's Softmax of over {LONGEST_SOFTMAX} values depends on the processor; {ADVICE}"
        ),
        Operator::LayerNorm { length: length @ ..=Routine::MAX_LENGTH, epsilon, .. } => {
            Ok(layer_norm(w, operands, length, Rounding::SINGLE.round(epsilon)))
        }
        _ => unknown(operator.name()),
    }
}

fn unknown<T>(name: &str) -> Result<T> {
    refuse!("onnxruntime's bits are not known for {name}; {ADVICE}")
}

/// To the bias is added one chain of fused steps for each block.
pub(in crate::program) fn layer(
    w: &mut ProgramWriter,
    mut matrix: Matrix,
    operand: &[ValueId],
    activation: Option<Unary>,
) -> Result<Vec<ValueId>> {
    let is_short = operand.len() / matrix.shape.parts() <= BLOCK;
    // With one term, the plain arithmetic is the same, and lets cells look through the layer.
    let arithmetic = match matrix.rows.iter().all(|row| row.weights.len() <= 1) {
        true => Format::FP32.into(),
        false => Arithmetic::from(Runtime::Onnxruntime).without_runtime(),
    };
    let (sums, pending) = if is_short || arithmetic.is_plain() {
        let own = activation.filter(|own| matches!(own, Unary::Relu | Unary::Step));
        (w.dot(matrix, operand, arithmetic, own), activation.filter(|_| own.is_none()))
    } else {
        let biases = matrix.take_biases().unwrap_or(vec![Value::ZERO; matrix.results().count()]);
        let (blocks, count) = w.sums_of_blocks(&matrix, operand, BLOCK, arithmetic);
        let with_bias = |(bias, run): (_, &[_])| [&[bias], run].concat();
        let runs = w.numbers(biases).into_iter().zip(blocks.chunks(count)).flat_map(with_bias);
        (join(w, Add, 1 + count, &Vec::from_iter(runs)), activation)
    };
    pending.map_or(Ok(sums.clone()), |own| function(w, own, &sums))
}

fn function(w: &mut ProgramWriter, function: Unary, x: &[ValueId]) -> Result<Vec<ValueId>> {
    use Unary::*;
    let is_single = |number: Value| Rounding::SINGLE.round(number) == number;
    if !function.parameters().into_iter().all(|(_, number)| is_single(number)) {
        return unknown(&function.to_string());
    }
    let own = Mlas::ALL.into_iter().find(|own| own.exact() == function && *own != Mlas::Exp);
    Ok(match function {
        _ if let Some(own) = own => routine(w, Routine::Function(own), &[x]),
        Relu | Step | Abs | Neg | Sign | Floor | Ceil | Round | Sqrt | Reciprocal => {
            map(w, function, x)
        }
        LeakyRelu { alpha } => w.with_constant(x, Binary::PRelu, alpha),
        HardSigmoid { alpha, beta } => hard_sigmoid(w, x, alpha, beta),
        HardSwish => {
            let gate = hard_sigmoid(w, x, (1f32 / 6.0).into(), 0.5.into());
            w.pairs(x, Mul, &gate)
        }
        Swish { alpha } => {
            let scaled = w.with_constant(x, Mul, alpha);
            let gate = routine(w, Routine::Function(Mlas::Sigmoid), &[&scaled]);
            w.pairs(x, Mul, &gate)
        }
        Softsign => {
            let size = map(w, Abs, x);
            let divisor = w.with_constant(&size, Add, Value::ONE);
            let factor = map(w, Reciprocal, &divisor);
            w.pairs(&factor, Mul, x)
        }
        Pow { exponent } if exponent == Value::from(2.0) => map(w, function, x),
        Pow { exponent } if exponent == Value::from(3.0) => {
            let square = w.pairs(x, Mul, x);
            w.pairs(&square, Mul, x)
        }
        _ => return unknown(&function.to_string()),
    })
}

fn hard_sigmoid(w: &mut ProgramWriter, x: &[ValueId], alpha: Value, beta: Value) -> Vec<ValueId> {
    let steps = [(Mul, alpha), (Add, beta), (Min, Value::ONE), (Max, Value::ZERO)];
    steps
        .into_iter()
        .fold(x.to_vec(), |x, (operator, number)| w.with_constant(&x, operator, number))
}

/// With e = exp(x ⊖ max x): e ⊗ (1 ⊘ Σ e). The sum runs on lanes, and neighbours are then joined.
fn softmax(w: &mut ProgramWriter, x: &[ValueId], length: usize) -> Vec<ValueId> {
    let greatest = join(w, Max, length, x);
    let below = w.pairs(x, Sub, &spread(&greatest, length));
    let powers = routine(w, Routine::Function(Mlas::Exp), &[&below]);
    let mut lanes = columns(&powers, length);
    for (k, column) in lanes.split_off(length.min(LANES)).into_iter().enumerate() {
        lanes[k] = w.pairs(&lanes[k], Add, &column);
    }
    while lanes.len() > 1 {
        let pair = |two: &[Vec<_>]| two.iter().cloned().reduce(|a, b| w.pairs(&a, Add, &b));
        lanes = lanes.chunks(2).filter_map(pair).collect();
    }
    let factors = map(w, Unary::Reciprocal, &lanes[0]);
    w.pairs(&powers, Mul, &spread(&factors, length))
}

/// A run that fills a vector has a kernel of its own, which multiplies by a reciprocal and fuses.
fn layer_norm(
    w: &mut ProgramWriter,
    operands: &[&[ValueId]],
    length: usize,
    epsilon: Value,
) -> Vec<ValueId> {
    let (x, scales, is_vectorized) = (operands[0], operands[1], length >= LANES);
    let (means, squares) = if is_vectorized {
        (routine(w, Routine::WideMean { length }, &[x]), None)
    } else {
        let (means, squares) = welford(w, x, length);
        (means, Some(squares))
    };
    let centred = w.pairs(x, Sub, &spread(&means, length));
    let squares = squares.unwrap_or_else(|| sum_of_squares(w, &centred, length));
    let variances = w.with_constant(&squares, Div, (length as f64).into());
    let padded = w.with_constant(&variances, Add, epsilon);
    let deviations = map(w, Unary::Sqrt, &padded);
    let standardized = if is_vectorized {
        let factors = map(w, Unary::Reciprocal, &deviations);
        w.pairs(&centred, Mul, &spread(&factors, length))
    } else {
        w.pairs(&centred, Div, &spread(&deviations, length))
    };
    match operands.get(2) {
        Some(biases) if is_vectorized => {
            routine(w, Routine::MulAdd, &[&standardized, scales, biases])
        }
        biases => {
            let scaled = w.pairs(&standardized, Mul, scales);
            biases.map_or(scaled.clone(), |biases| w.pairs(&scaled, Add, biases))
        }
    }
}

/// The mean of each run, and the sum of the squares of its distances from that.
fn welford(w: &mut ProgramWriter, x: &[ValueId], length: usize) -> (Vec<ValueId>, Vec<ValueId>) {
    let columns = columns(x, length);
    let (mut means, mut squares) =
        (columns[0].clone(), vec![w.constant(Value::ZERO); columns[0].len()]);
    for (count, x) in (2..).zip(&columns[1..]) {
        let before = w.pairs(x, Sub, &means);
        let step = w.with_constant(&before, Div, f64::from(count).into());
        means = w.pairs(&means, Add, &step);
        let after = w.pairs(x, Sub, &means);
        let product = w.pairs(&before, Mul, &after);
        squares = w.pairs(&squares, Add, &product);
    }
    // A mean never moves past the new value, so no product is negative. This tells the bounds so.
    (means, map(w, Unary::Relu, &squares))
}

/// Fused on lanes, which are then folded in halves. The rest follows one by one, and is fused but for
/// a first group of four, which the compiler of onnxruntime's Linux builds has vectorized.
fn sum_of_squares(w: &mut ProgramWriter, x: &[ValueId], length: usize) -> Vec<ValueId> {
    let columns = columns(x, length);
    let (vectors, rest) = columns.as_chunks::<LANES>();
    let first = vectors[0].concat();
    let add_squares =
        |w: &mut _, sums: Vec<_>, x: &[_]| routine(w, Routine::MulAdd, &[x, x, &sums]);
    let mut sums = w.pairs(&first, Mul, &first);
    sums = vectors[1..].iter().fold(sums, |sums, vector| add_squares(w, sums, &vector.concat()));
    while sums.len() > columns[0].len() {
        let (lower, upper) = sums.split_at(sums.len() / 2);
        sums = w.pairs(lower, Add, upper);
    }
    let (unfused, fused) = rest.split_at(rest.len() / 4 * 4);
    for x in unfused {
        let squares = w.pairs(x, Mul, x);
        sums = w.pairs(&sums, Add, &squares);
    }
    fused.iter().fold(sums, |sums, x| add_squares(w, sums, x))
}

fn map(w: &mut ProgramWriter, function: Unary, x: &[ValueId]) -> Vec<ValueId> {
    w.push(Operation::Map { function, rounding: Rounding::SINGLE }, x.to_vec())
}

fn routine(w: &mut ProgramWriter, routine: Routine, operands: &[&[ValueId]]) -> Vec<ValueId> {
    w.push(Operation::Routine(routine), interleave(operands))
}
