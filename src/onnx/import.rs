//! From a model to a network: its inputs, its outputs and its types.

use std::collections::HashSet;
use std::path::Path;

use prost::Message;

use super::axes::{self, OpenAxis};
use super::batch::Reading;
use super::budget::Budget;
use super::builder::{Builder, DraftNode, Origin};
use super::element::{Element, is_wide};
use super::external::ExternalData;
use super::order::Needed;
use super::proto::{self, Model, ValueInfo};
use super::storage::Storage;
use super::tensor::{self, Tensor};
use super::vetting::Vetter;
use super::walk::Walk;
use super::{ends, fusing, inlining, operators, own};
use crate::error::{Error, Result, quote, refuse};
use crate::model::{AxisLengths, Code, Graph, Labels, MAX_WIDTH, Network, Operator, Port, ValueId};
use crate::number::{Arithmetic, Format};
use crate::watch::Watch;

/// Reads a model, whose external data lies in `folder`, and whose open axes have these `lengths`.
pub(crate) fn import(
    bytes: &[u8],
    folder: &Path,
    lengths: &AxisLengths,
    watch: &Watch,
) -> Result<Network> {
    let mut model = Model::decode(bytes).unwrap_or_default();
    inlining::inline(&mut model, Budget::new(bytes.len(), watch))?;
    let data = &ExternalData::new(folder, watch);
    let mut single = read(&model, Budget::new(bytes.len(), watch), data, lengths.clone())?;
    single.check_batches(watch, |entries| {
        let longer = single.batches.iter().map(|axis| (axis.place(), entries));
        // Each entry may take what the file alone may.
        read(
            &model,
            Budget::new(bytes.len() * entries, watch),
            data,
            lengths.clone().into_iter().chain(longer).collect(),
        )
    })?;
    single.network.labels.sources = data.sources();
    Ok(single.network)
}

pub(super) fn read(
    model: &Model,
    budget: Budget,
    data: &ExternalData,
    axis_lengths: AxisLengths,
) -> Result<Reading> {
    let (Some(graph), Some(opset)) = (&model.graph, opset_of(model)) else {
        refuse!("neither a JSON network nor a whole ONNX model; was the file cut short?");
    };
    let exported_graph = proto::look_up(&model.metadata_props, own::GRAPH_KEY);
    let builder = Builder::new(Storage::new(data.clone()), budget, exported_graph.is_some());
    let mut walk = Walk::new(builder, Vetter::new(model, graph), model, opset);
    let mut labels = Labels { notices: newer_opsets(model), axis_lengths, ..Labels::default() };

    let wanted = wanted_outputs(graph)?;
    let needed = Needed::find(graph, &wanted)?;
    walk.check_operators(&needed)?;
    walk.store(graph);
    let (inputs, input_type) = read_inputs(graph, &needed, &mut walk, &mut labels)?;
    walk.run(graph, &needed)?;
    ends::scale_inputs(&mut walk.builder, &mut labels)?;
    let mut outputs = read_outputs(graph, &wanted, &mut walk, &mut labels)?;

    labels.onnxruntime = walk.vetter.finish();
    let Builder { steps, mut budget, batches, images, has_quantized_weights, .. } = walk.builder;
    let recorded = |key| proto::look_up(&model.metadata_props, key);
    labels.has_quantized_weights = has_quantized_weights || recorded(own::QUANTIZED_KEY).is_some();
    if let Some(text) = recorded(own::OUTPUTS_KEY) {
        labels.outputs = recorded_outputs(text, outputs.len())?;
    }
    let mut steps = fusing::fuse(inputs, steps, &mut outputs, &mut budget)?;
    let types = match exported_graph {
        Some("") => Types::One(input_type.unwrap_or(Format::FP32)),
        Some(stated) => Types::Mixed(stated.parse().map_err(|e: Error| e.at(own::GRAPH_KEY))?),
        None => settle_types(&mut steps, input_type),
    };
    let (own_format, input_type) = match types {
        Types::One(format) => (Some(format), None),
        Types::Mixed(input_type) => (None, Some(input_type)),
    };
    let arithmetic = match recorded(own::FORMAT_KEY) {
        Some(text) => Some(text.parse().map_err(|e: Error| e.at(own::FORMAT_KEY))?),
        None => own_format.map(Arithmetic::from),
    };
    let graph = Graph { inputs, input_type, outputs, ..Graph::default() };
    let network = Network { arithmetic, ..assemble(graph, steps, labels, budget.bytes)? };
    Ok(Reading { network, batches: batches.into_values().map(|(_, axis)| axis).collect(), images })
}

/// Gives `graph` its nodes, which came from a file of so many `bytes`.
pub(super) fn assemble(
    mut graph: Graph,
    steps: Vec<DraftNode>,
    mut labels: Labels,
    bytes: usize,
) -> Result<Network> {
    for DraftNode { mut node, layer, origin, .. } in steps {
        if let Operator::Layer { index, .. } = &mut node.operator {
            *index = graph.layers.len();
        }
        graph.layers.extend(layer);
        graph.nodes.push(node);
        labels.nodes.push(origin.name);
        labels.operators.push(origin.operator);
    }
    let network = Network::of_graph(graph, labels)?;
    network.check_growth(bytes).map(|()| network)
}

/// The version of the standard operators. A model that has none of its own may leave it out, as
/// one linear model does, or one call of a function.
fn opset_of(model: &Model) -> Option<i64> {
    let needs_it =
        |node: &proto::Node| proto::is_standard(&node.domain) && inlining::opset_of(node).is_none();
    let can_lack_it =
        !model.opset_import.is_empty() && !model.graph.as_ref()?.node.iter().any(needs_it);
    proto::standard_version(&model.opset_import).or(can_lack_it.then_some(operators::NEWEST_OPSET))
}

fn recorded_outputs(text: &str, count: usize) -> Result<Vec<Port>> {
    match serde_json::from_str::<Vec<Port>>(text) {
        Ok(ports) if ports.iter().map(Port::size).fold(0, usize::saturating_add) == count => {
            Ok(ports)
        }
        _ => refuse!("its metadata {} does not list its outputs; remove it", own::OUTPUTS_KEY),
    }
}

fn newer_opsets(model: &Model) -> Vec<String> {
    let notice = |set: &proto::OperatorSet| {
        let (name, newest) = match &*set.domain {
            operators::ML_DOMAIN => ("ai.onnx.ml opset", operators::NEWEST_ML_OPSET),
            domain if proto::is_standard(domain) => ("opset", operators::NEWEST_OPSET),
            _ => return None,
        };
        (set.version > newest).then(|| {
            format!(
                "the model's {name} {} is newer than {newest}, the newest known; its operators are \
                 read as they were then",
                set.version
            )
        })
    };
    model.opset_import.iter().filter_map(notice).collect()
}

/// The outputs, but for the labels of a classifier that gives something else too. A label follows
/// from the scores that `ArgMax` or `ArgMin` picks it by, and `--same-class` is its claim.
fn wanted_outputs(graph: &proto::Graph) -> Result<Vec<&str>> {
    let all = Vec::from_iter(graph.output.iter().map(|output| &*output.name));
    if all.is_empty() {
        refuse!("the graph has no outputs");
    }
    let mut picked = HashSet::<&String>::new();
    for node in Needed::find(graph, &all)?.running_order()?.into_iter().map(|n| &graph.node[n]) {
        let picks = matches!(&*node.op_type, "ArgMax" | "ArgMin");
        if picks || node.input.iter().any(|name| picked.contains(name)) {
            picked.extend(node.output.iter().filter(|name| !name.is_empty()));
        } else if node.op_type == "LinearClassifier" {
            picked.extend(node.output.first().filter(|name| !name.is_empty()));
        }
    }
    let is_label = |output: &ValueInfo| {
        let number = output.tensor_type().map_or(0, |tensor| tensor.elem_type);
        let is_value = |element: Element| element.is_float() || element == Element::Bool;
        let may_be_value = number == 0 || Element::numbered(number.into()).is_ok_and(is_value);
        !may_be_value && picked.contains(&output.name)
    };
    let wanted = graph.output.iter().filter(|output| !is_label(output));
    let wanted = Vec::from_iter(wanted.map(|output| &*output.name));
    Ok(if wanted.is_empty() { all } else { wanted })
}

/// Numbers the inputs. Returns their count, and the widest of their types of 16 bits or more.
fn read_inputs<'a>(
    graph: &'a proto::Graph,
    needed: &Needed,
    walk: &mut Walk<'a>,
    labels: &mut Labels,
) -> Result<(usize, Option<Format>)> {
    let (mut inputs, mut count) = (Vec::new(), 0);
    // Old exporters list the weights as inputs too.
    for input in Vec::from_iter(graph.input.iter().filter(|input| !walk.knows(&input.name))) {
        let name = quote(&input.name);
        let element = input.tensor_type().map(|t| Element::numbered(t.elem_type.into()));
        if !needed.names.contains(&*input.name) && !matches!(element, Some(Ok(e)) if e.is_float()) {
            labels.notices.push(format!("input {name} is not floating-point, and is left out"));
            continue;
        }
        let (element, shape, batch) =
            declared(input, labels).map_err(|e| e.at(format_args!("input {name}")))?;
        let size = tensor::count(&shape)?;
        count += size;
        if count > MAX_WIDTH {
            refuse!("input {name}: it is too large; a network may have {MAX_WIDTH} inputs in all");
        }
        let tensor = walk.builder.new_values(element, size).reshaped(shape)?;
        let first = (count - size) as ValueId;
        walk.builder.batches.extend(batch.map(|axis| (first, (tensor.clone(), axis))));
        labels.inputs.push(port(&input.name, &tensor));
        inputs.push((&*input.name, tensor));
    }
    if inputs.is_empty() {
        refuse!("the graph has no inputs");
    }
    // Integers are codes, which the user gives as values of fp32.
    let formats = inputs.iter().map(|(_, tensor)| tensor.element.format().unwrap_or(Format::FP32));
    let widest = formats.filter(|&format| is_wide(format)).reduce(|a, b| match (a, b) {
        _ if a.contains(b) => a,
        _ if b.contains(a) => b,
        _ => Format::FP32,
    });
    for (name, mut tensor) in inputs {
        if !tensor.element.is_float() {
            tensor = ends::quantize_input(&mut walk.builder, name, &tensor)?;
        } else if tensor.element.format() != widest {
            let operator = "Cast".into();
            walk.builder.origin = Origin { name: name.into(), operator, stated_type: None };
            tensor =
                walk.builder.elementwise(Operator::Cast { saturate: false }, &[&tensor], false)?;
        }
        walk.define(name, tensor)?;
    }
    Ok((count, widest))
}

/// An input's type, its shape, and its batch if that is open.
fn declared(
    input: &ValueInfo,
    labels: &mut Labels,
) -> Result<(Element, Vec<usize>, Option<OpenAxis>)> {
    let Some(proto::TensorType { elem_type, shape: Some(shape) }) = input.tensor_type() else {
        refuse!("it has no shape; export the model with one");
    };
    let element = Element::numbered((*elem_type).into())?;
    if !element.is_float() && element.to_string().parse::<Code>().is_err() {
        refuse!("it is {element}; export the model with floating-point inputs");
    }
    let (shape, batch) = axes::shape(&input.name, &shape.dim, labels)?;
    Ok((element, shape, batch))
}

/// The values of the `wanted` outputs. Constant integers, such as a shape, are no results.
fn read_outputs(
    graph: &proto::Graph,
    wanted: &[&str],
    walk: &mut Walk,
    labels: &mut Labels,
) -> Result<Vec<ValueId>> {
    let at = |name: &str, error: Error| error.at(format_args!("output {}", quote(name)));
    let look_up = |&name| Ok((name, walk.look_up(name).map_err(|e| at(name, e))?));
    let outputs = wanted.iter().map(look_up).collect::<Result<Vec<_>>>()?;
    if !outputs.iter().any(|(_, tensor)| tensor.is_computed()) {
        refuse!("the output does not depend on the input");
    }
    let mut outputs = outputs.into_iter().peekable();
    let (mut values, mut scales) = (Vec::new(), None);
    for ValueInfo { name, .. } in &graph.output {
        let tensor = match outputs.next_if(|(kept, _)| kept == name) {
            Some((_, tensor)) if tensor.is_computed() || tensor.element.is_float() => tensor,
            other => {
                let what = if other.is_some() { "constant" } else { "a class label" };
                labels.notices.push(format!("output {} is {what}, and is left out", quote(name)));
                continue;
            }
        };
        let builder = &mut walk.builder;
        let tensor = ends::dequantize_output(builder, (name, tensor), &mut scales, labels)
            .map_err(|e| at(name, e))?;
        builder.origin =
            Origin { name: name.clone(), operator: "Constant".into(), stated_type: None };
        let tensor = builder.load(&tensor, false).map_err(|e| at(name, e))?;
        if values.len() + tensor.len() > MAX_WIDTH {
            let cause = format!("it is too large; a network may have {MAX_WIDTH} outputs in all");
            return Err(at(name, Error::input(cause)));
        }
        values.extend(tensor.values().into_iter().flat_map(|values| values.iter()));
        labels.outputs.push(port(name, &tensor));
    }
    Ok(values)
}

fn port(name: &str, tensor: &Tensor) -> Port {
    Port { name: name.into(), shape: tensor.shape.clone(), element: tensor.element.to_string() }
}

/// The types of 16 bits or more that a network computes in.
enum Types {
    One(Format),
    /// Several, inner types included. The inputs have this one.
    Mixed(Format),
}

/// If the steps have one type of 16 bits or more, leaves it to the network's arithmetic.
fn settle_types(steps: &mut [DraftNode], input_type: Option<Format>) -> Types {
    let types =
        steps.iter().filter(|step| !step.node.is_pinned).filter_map(|step| step.node.own_type);
    let mut wide = input_type.into_iter().chain(types.filter(|&format| is_wide(format)));
    let first = wide.next().unwrap_or(Format::FP32);
    let has_inner_type = |step: &DraftNode| step.node.operator.inner_type().is_some();
    if wide.any(|other| other != first) || steps.iter().any(has_inner_type) {
        return Types::Mixed(input_type.unwrap_or(Format::FP32));
    }
    for step in steps.iter_mut().filter(|step| !step.node.is_pinned) {
        step.node.own_type.take_if(|format| *format == first);
    }
    Types::One(first)
}
