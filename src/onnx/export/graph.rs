//! Writing any graph.
//!
//! The results of each node are one tensor, with a row for each point of the batch. An operand is
//! gathered from those tensors. Reading the model back gives the same nodes on the same values.

use super::writer::Writer;
use super::{INPUT, OUTPUT};
use crate::error::{Result, refuse};
use crate::model::{Activation, Constant, Layer, Network, Node, Operator, Reduction, ValueId};
use crate::number::{Binary, Format, Mode, Rounding, Unary, Value};
use crate::onnx::element::Element;
use crate::onnx::own::{self, CastKind};
use crate::onnx::proto::{self, Entry};

/// The tensor of the inputs, or of a node's results.
struct Source {
    name: String,
    first: ValueId,
    width: usize,
    is_read: bool,
}

pub(super) fn write(network: &Network, writer: &mut Writer) -> Result<()> {
    let graph = &network.graph;
    let mut sources =
        vec![Source { name: INPUT.into(), first: 0, width: graph.inputs, is_read: true }];
    let mut first = graph.inputs as ValueId;
    for (n, node) in graph.nodes.iter().enumerate() {
        let mut operands = Vec::new();
        for (k, values) in node.operands.iter().enumerate() {
            writer.prefix = format!("node{n}.operand{k}");
            gather(writer, &mut sources, values);
            operands.push(writer.newest.clone());
        }
        (writer.prefix, writer.own_type) = (format!("node{n}"), node.own_type);
        writer.is_pinned = node.is_pinned;
        write_node(writer, node, &graph.layers, &operands)
            .map_err(|e| e.at(network.place_of(n)))?;
        (writer.own_type, writer.is_pinned) = (None, false);
        let width = node.width(&graph.layers);
        sources.push(Source { name: writer.newest.clone(), first, width, is_read: false });
        first += width as ValueId;
    }

    // A node that nothing reads still counts when it overflows, and a reader would leave it out.
    // So the outputs are taken from a tensor that has a value of each such node too.
    let mut kept = graph.outputs.clone();
    kept.iter().for_each(|&value| source_of(&mut sources, value).is_read = true);
    kept.extend(sources.iter().filter(|source| !source.is_read).map(|source| source.first));
    writer.prefix = OUTPUT.into();
    gather(writer, &mut sources, &kept);
    if kept.len() > graph.outputs.len() {
        take(writer, 0..graph.outputs.len(), "wanted");
    }
    writer.then("Identity", &[], "all");
    Ok(())
}

fn source_of(sources: &mut [Source], value: ValueId) -> &mut Source {
    &mut sources[sources.partition_point(|source| source.first <= value) - 1]
}

/// Makes the writer's newest tensor one of these values.
fn gather(writer: &mut Writer, sources: &mut [Source], values: &[ValueId]) {
    let mut distinct = values.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let (mut parts, mut rest) = (Vec::new(), &distinct[..]);
    while let Some(&lowest) = rest.first() {
        let source = source_of(sources, lowest);
        let place = |&value: &ValueId| (value - source.first) as usize;
        let taken;
        (taken, rest) = rest.split_at(rest.partition_point(|value| place(value) < source.width));
        writer.newest.clone_from(&source.name);
        if taken.len() < source.width {
            take(writer, taken.iter().map(place), &format!("part{}", parts.len()));
        }
        source.is_read = true;
        parts.push(writer.newest.clone());
    }
    if let [first, others @ ..] = &parts[..]
        && !others.is_empty()
    {
        writer.newest.clone_from(first);
        writer.push(writer.node("Concat", others, "joined").with_int("axis", 1));
    }
    if values != distinct {
        take(writer, values.iter().map(|value| distinct.partition_point(|v| v < value)), "ordered");
    }
}

fn take(writer: &mut Writer, places: impl Iterator<Item = usize>, part: &str) {
    let places = writer.indices(&format!("{part}.places"), places);
    writer.push(writer.node("Gather", &[places], part).with_int("axis", 1));
}

fn write_node(
    writer: &mut Writer,
    node: &Node,
    layers: &[Layer],
    operands: &[String],
) -> Result<()> {
    writer.newest = operands.first().map_or(INPUT, String::as_str).into();
    let (others, size) =
        (operands.get(1..).unwrap_or_default(), node.operands.first().map_or(0, Vec::len));
    let to_rows = |writer: &mut Writer| writer.reshape(&[-1, node.width(layers) as i64], "rows");
    // Cuts operand `k` into runs, makes them the newest tensor, and gives their name.
    let cut = |writer: &mut Writer, k: usize, run: &[usize]| {
        writer.newest.clone_from(&operands[k]);
        let shape = Vec::from_iter([-1].into_iter().chain(run.iter().map(|&n| n as i64)));
        writer.reshape(&shape, &format!("runs{k}"));
        writer.newest.clone()
    };
    match node.operator {
        Operator::Constants { ref values, saturate } => {
            let numbers = values.iter().map(|constant| match constant {
                Constant::Finite(number) => Format::FP64.round(number).to_f64(),
                Constant::NonFinite(value) => value.to_f64(),
            });
            let row = writer.floats("row", writer.element, &[values.len()], numbers);
            writer.then(if saturate { own::BOUNDS } else { own::CONSTANTS }, &[row], "values");
        }
        Operator::Layer { index, vectors, groups } => {
            let (layer, inputs) = (&layers[index], size / (vectors * groups));
            if groups > 1 {
                cut(writer, 0, &[groups, 1, inputs]);
                writer.grouped_sums(layer, groups, inputs)?;
            } else {
                if vectors > 1 {
                    cut(writer, 0, &[inputs]);
                }
                writer.sums(layer, inputs)?;
            }
            if vectors * groups > 1 {
                to_rows(writer);
            }
            if !others.is_empty() {
                writer.then(own::SKIPS, others, "marked");
            }
            writer.activation(layer.activation);
        }
        Operator::Unary(function) => write_function(writer, function)?,
        Operator::Binary(operation) => {
            writer.then(name_of(operation), others, "results");
            if matches!(operation, Binary::Less | Binary::LessOrEqual | Binary::Equal) {
                cast(writer, writer.element, CastKind::Formality, "values");
            }
        }
        Operator::Where => {
            cast(writer, Element::Bool, CastKind::Formality, "conditions");
            writer.then("Where", others, "values");
        }
        Operator::Cast { saturate } => {
            // Runtimes lack casts to floats of less than a byte.
            let target = node.own_type.and_then(Element::of_format).filter(|e| e.bits() >= 8);
            let kind = if saturate { CastKind::Saturating } else { CastKind::Rounding };
            cast(writer, target.unwrap_or(writer.element), kind, "rounded");
            cast(writer, writer.element, CastKind::Formality, "values");
        }
        Operator::Reduce { reduction, length } => {
            let operator = match reduction {
                Reduction::Sum => "ReduceSum",
                Reduction::Mean => "ReduceMean",
                Reduction::Min => "ReduceMin",
                Reduction::Max => "ReduceMax",
            };
            cut(writer, 0, &[length]);
            let axes = writer.integers("axes", &[1]);
            writer.then(operator, &[axes], "results");
            to_rows(writer);
        }
        Operator::Products { length } => {
            let columns = cut(writer, 1, &[length, 1]);
            cut(writer, 0, &[1, length]);
            writer.then("MatMul", &[columns], "results");
            to_rows(writer);
        }
        Operator::Softmax { length, log } => {
            cut(writer, 0, &[length]);
            writer.then(if log { "LogSoftmax" } else { "Softmax" }, &[], "results");
            to_rows(writer);
        }
        Operator::LayerNorm { length, epsilon, inner_type } => {
            let others: Vec<_> = (1..operands.len()).map(|k| cut(writer, k, &[length])).collect();
            cut(writer, 0, &[length]);
            let mut node = writer.node("LayerNormalization", &others, "results");
            state_inner_type(&mut node, inner_type);
            writer.push(with_attributes(node, &[("epsilon", epsilon)])?);
            to_rows(writer);
        }
        // Scales are in fp32, and so must be the values on either side of the codes.
        Operator::Quantize { ref coding, saturate, is_fused, inner_type, .. } => {
            if writer.element != Element::Fp32 {
                cast(writer, Element::Fp32, CastKind::Formality, "singles");
            }
            let mut node = writer.coding_node("QuantizeLinear", coding, size);
            if !saturate {
                node = node.with_int("saturate", 0);
            }
            let mark = Entry { key: own::FUSED_KEY.into(), value: String::new() };
            node.metadata_props.extend(is_fused.then_some(mark));
            state_inner_type(&mut node, inner_type);
            writer.push(node);
            cast(writer, writer.element, CastKind::Formality, "values");
        }
        Operator::Dequantize(ref coding) => {
            cast(writer, Element::of_code(coding.code), CastKind::Formality, "codes");
            let node = writer.coding_node("DequantizeLinear", coding, size);
            writer.push(node);
            if writer.element != Element::Fp32 {
                cast(writer, writer.element, CastKind::Formality, "values");
            }
        }
    }
    Ok(())
}

fn state_inner_type(node: &mut proto::Node, inner_type: Option<Format>) {
    let entry =
        |format: Format| Entry { key: own::INNER_TYPE_KEY.into(), value: format.to_string() };
    node.metadata_props.extend(inner_type.map(entry));
}

fn cast(writer: &mut Writer, to: Element, kind: CastKind, part: &str) {
    let mut node = writer.node("Cast", &[], part).with_int("to", to as i64);
    if to.is_float() && to.bits() == 8 {
        node = node.with_int("saturate", (kind == CastKind::Saturating).into());
    }
    node.metadata_props.push(Entry { key: own::CAST_KEY.into(), value: kind.name().into() });
    writer.push(node);
}

fn name_of(operation: Binary) -> &'static str {
    match operation {
        Binary::Add => "Add",
        Binary::Sub => "Sub",
        Binary::Mul => "Mul",
        Binary::Div => "Div",
        Binary::PRelu => "PRelu",
        Binary::Min => "Min",
        Binary::Max => "Max",
        Binary::Less => "Less",
        Binary::LessOrEqual => "LessOrEqual",
        Binary::Equal => "Equal",
    }
}

fn write_function(writer: &mut Writer, function: Unary) -> Result<()> {
    let (operator, attributes): (_, &[_]) = match function {
        Unary::Abs => ("Abs", &[]),
        Unary::Ceil => ("Ceil", &[]),
        Unary::Celu { alpha } => ("Celu", &[("alpha", alpha)]),
        Unary::Cos => ("Cos", &[]),
        Unary::Elu { alpha } => ("Elu", &[("alpha", alpha)]),
        Unary::Erf => ("Erf", &[]),
        Unary::Exp => ("Exp", &[]),
        Unary::Floor => ("Floor", &[]),
        Unary::Gelu | Unary::GeluTanh => ("Gelu", &[]),
        Unary::HardSigmoid { alpha, beta } => ("HardSigmoid", &[("alpha", alpha), ("beta", beta)]),
        Unary::HardSwish => ("HardSwish", &[]),
        Unary::LeakyRelu { alpha } => ("LeakyRelu", &[("alpha", alpha)]),
        Unary::Log => ("Log", &[]),
        Unary::Mish => ("Mish", &[]),
        Unary::Neg => ("Neg", &[]),
        Unary::Pow { .. } => ("Pow", &[]),
        Unary::Reciprocal => ("Reciprocal", &[]),
        Unary::Relu => ("Relu", &[]),
        Unary::Round => ("Round", &[]),
        Unary::Selu { alpha, gamma } => ("Selu", &[("alpha", alpha), ("gamma", gamma)]),
        Unary::Sigmoid => ("Sigmoid", &[]),
        Unary::Sign => ("Sign", &[]),
        Unary::Sin => ("Sin", &[]),
        Unary::Softplus => ("Softplus", &[]),
        Unary::Softsign => ("Softsign", &[]),
        Unary::Sqrt => ("Sqrt", &[]),
        Unary::Swish { alpha } => ("Swish", &[("alpha", alpha)]),
        Unary::Tanh => ("Tanh", &[]),
        Unary::Step => {
            writer.activation(Activation::Step);
            return Ok(());
        }
    };
    let mut node = with_attributes(writer.node(operator, &[], "values"), attributes)?;
    if function == Unary::GeluTanh {
        node = node.with_text("approximate", "tanh");
    }
    if let Unary::Pow { exponent } = function {
        let exponent = exactly(Format::FP64, "exponent", exponent)?;
        node.input.push(writer.floats("exponent", Element::Fp64, &[], [exponent]));
    }
    writer.push(node);
    Ok(())
}

fn with_attributes(node: proto::Node, attributes: &[(&str, Value)]) -> Result<proto::Node> {
    attributes.iter().try_fold(node, |node, &(name, value)| {
        Ok(node.with_float(name, exactly(Format::FP32, name, value)? as f32))
    })
}

/// A node's setting, which ONNX stores in `format`.
fn exactly(format: Format, name: &str, value: Value) -> Result<f64> {
    if Rounding::new(format, Mode::Even).round(value) != value {
        refuse!("ONNX stores its {name} in {format}, which can't hold {value}; save as JSON");
    }
    Ok(value.to_f64())
}
