//! Working out a node whose operands are all constants.

use super::element::Element;
use super::tensor::Tensor;
use crate::engine::reference::Machine;
use crate::error::{Error, Result, refuse};
use crate::model::{Graph, Labels, Layer, Network, Node, Operator, Reduction, ValueId};
use crate::number::{Binary, Format, Unary, Value};
use crate::program::Program;
use crate::watch::Pace;

/// What each operation takes of the budget. A function that is rounded correctly takes long,
/// and longest in fp64, where it needs arithmetic of more precision.
pub(super) fn cost(operator: &Operator, element: Element) -> usize {
    use Unary::{Abs, Ceil, Floor, Neg, Relu, Round, Sign, Step};
    match operator {
        Operator::Unary(Relu | Step | Abs | Neg | Sign | Floor | Ceil | Round) => 4,
        Operator::Unary(_) | Operator::Softmax { .. } if element == Element::Fp64 => 256,
        Operator::Unary(_) | Operator::Softmax { .. } => 64,
        Operator::LayerNorm { .. } => 32,
        _ => 4,
    }
}

/// Whether a result depends on the sign of a zero, which constants have lost too.
pub(super) fn divides_by_zero(operator: &Operator, operands: &[&Tensor]) -> bool {
    let numbers = |k: usize| operands[k].floats().unwrap_or_default().iter();
    match operator {
        // 0/0 is NaN for either sign.
        Operator::Binary(Binary::Div) => {
            numbers(0).zip(numbers(1)).any(|(a, &b)| a.abs() > 0.0 && b == 0.0)
        }
        Operator::Unary(function) => function.divides_oddly() && numbers(0).any(|&x| x == 0.0),
        _ => false,
    }
}

/// The list of the node's results, in the type of its operands.
pub(super) fn work_out(
    operator: Operator,
    layer: Option<Layer>,
    operands: &[&Tensor],
) -> Result<Tensor> {
    let element = operands[0].element;
    if let Some(format) = element.format() {
        let operands = operands.iter().map(|operand| operand.floats());
        let results = floats(operator, layer, &operands.collect::<Result<Vec<_>>>()?, format)?;
        return Ok(Tensor::of_floats(element, results));
    }
    let operands = operands.iter().map(|operand| operand.integers());
    let results = integers(&operator, &operands.collect::<Result<Vec<_>>>()?)?;
    let fitting = results.into_iter().map(|result| result.filter(|&n| element.wrap(n) == n));
    let results = fitting.collect::<Option<Vec<_>>>().ok_or_else(|| {
        Error::input(format!("its arithmetic overflows {element}, or divides by zero"))
    })?;
    Ok(Tensor::of_integers(element, results))
}

/// Runs the node as a network of its own, so that constants follow the same rules as all values.
fn floats(
    operator: Operator,
    layer: Option<Layer>,
    operands: &[&[f64]],
    format: Format,
) -> Result<Vec<f64>> {
    let point: Vec<_> = operands.iter().copied().flatten().map(|&n| Value::from(n)).collect();
    if point.is_empty() {
        return Ok(Vec::new());
    }
    let mut numbers = 0 as ValueId..;
    let operands = operands.iter().map(|operand| numbers.by_ref().take(operand.len()).collect());
    let node =
        Node { operator, operands: operands.collect(), own_type: Some(format), is_pinned: false };
    let graph = Graph {
        inputs: point.len(),
        input_type: Some(Format::FP64),
        outputs: numbers.take(node.width(layer.as_slice())).collect(),
        layers: layer.into_iter().collect(),
        nodes: vec![node],
    };
    let (program, _) = Program::lower(&Network::of_graph(graph, Labels::default())?, None)?;
    Ok(Machine::new(&program)
        .outputs_at(&point, &mut Pace::default())?
        .into_iter()
        .map(Value::to_f64)
        .collect())
}

/// The integer arithmetic with which exporters work out shapes. `None` stands for no result.
fn integers(operator: &Operator, operands: &[&[i64]]) -> Result<Vec<Option<i64>>> {
    let each = |function: &dyn Fn(i64) -> Option<i64>| {
        operands[0].iter().map(|&n| function(n)).collect::<Vec<_>>()
    };
    Ok(match (operator, operands) {
        (Operator::Unary(Unary::Neg), _) => each(&i64::checked_neg),
        (Operator::Unary(Unary::Abs), _) => each(&i64::checked_abs),
        (Operator::Unary(Unary::Sign), _) => each(&|n| Some(n.signum())),
        (Operator::Unary(Unary::Relu), _) => each(&|n| Some(n.max(0))),
        (Operator::Unary(Unary::Pow { exponent }), _) if exponent.to_f64().fract() == 0.0 => {
            each(&|n| n.checked_pow((exponent.to_f64() as i64).try_into().ok()?))
        }
        (&Operator::Binary(operation), [a, b]) => {
            a.iter().zip(*b).map(|(&a, &b)| combine(operation, a, b)).collect()
        }
        (Operator::Where, [condition, a, b]) => {
            (0..a.len()).map(|k| Some(if condition[k] != 0 { a[k] } else { b[k] })).collect()
        }
        (&Operator::Reduce { reduction, length }, [all]) => {
            let sum = |run: &[i64]| run.iter().try_fold(0i64, |sum, &n| sum.checked_add(n));
            let reduce = |run: &[i64]| match reduction {
                Reduction::Sum => sum(run),
                Reduction::Mean => Some(sum(run)? / length as i64),
                Reduction::Min => run.iter().copied().min(),
                Reduction::Max => run.iter().copied().max(),
            };
            all.chunks(length).map(reduce).collect()
        }
        _ => refuse!("its operands are integers, where floating point is needed"),
    })
}

fn combine(operation: Binary, a: i64, b: i64) -> Option<i64> {
    match operation {
        Binary::Add => a.checked_add(b),
        Binary::Sub => a.checked_sub(b),
        Binary::Mul => a.checked_mul(b),
        Binary::Div => a.checked_div(b),
        Binary::PRelu => a.checked_mul(if a < 0 { b } else { 1 }),
        Binary::Min => Some(a.min(b)),
        Binary::Max => Some(a.max(b)),
        Binary::Less => Some((a < b).into()),
        Binary::LessOrEqual => Some((a <= b).into()),
        Binary::Equal => Some((a == b).into()),
    }
}
