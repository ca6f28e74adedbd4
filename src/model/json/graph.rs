//! Version 2 of the file: named inputs, nodes and outputs.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Version;
use super::operator::NodeRecord;
use super::references::{self, Reader, Writer, is_id};
use crate::error::{Result, excerpt, quote, refuse};
use crate::model::{
    Calibration, Graph, Labels, LayerArithmetics, Network, Node, Port, ValueId, Vetting,
};
use crate::number::{Arithmetic, Format};

/// A longer name is not written as an id, since references repeat it.
const LONGEST_ID: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a network")]
pub(super) struct GraphRecord<'a> {
    version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Arithmetic>,
    #[serde(default, skip_serializing_if = "LayerArithmetics::is_empty")]
    layer_formats: LayerArithmetics,
    #[serde(skip_serializing_if = "Option::is_none")]
    calibration: Option<Calibration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_type: Option<Format>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    quantized_weights: bool,
    /// Present where onnxruntime's bits are known, with the notices that go with them.
    #[serde(skip_serializing_if = "Option::is_none")]
    onnxruntime: Option<Vec<String>>,
    inputs: Vec<InputRecord>,
    nodes: Vec<NodeRecord<'a>>,
    outputs: Vec<OutputRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an input, with `name` and `shape`")]
struct InputRecord {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    shape: Vec<usize>,
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    element: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an output, with `values`")]
struct OutputRecord {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    shape: Option<Vec<usize>>,
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    element: String,
    values: String,
}

impl<'a> GraphRecord<'a> {
    pub fn of(network: &'a Network) -> Self {
        let Network { graph, arithmetic, layer_arithmetics, calibration, labels } = network;
        let label = |labels: &[String], n: usize| labels.get(n).cloned().unwrap_or_default();
        let ports = network.input_ports();
        let ids = choose_ids(network, &ports);
        let own_id = |id: &String, name: &str| (id != name).then(|| id.clone());
        let writer = Writer(ids.iter().cloned().zip(network.sources()).collect());

        let nodes =
            graph.nodes.iter().zip(&ids[ports.len()..]).enumerate().map(|(n, (node, id))| {
                NodeRecord {
                    name: label(&labels.nodes, n),
                    id: own_id(id, &label(&labels.nodes, n)),
                    onnx: label(&labels.operators, n),
                    own_type: node.own_type,
                    pinned: node.is_pinned,
                    reads: node.operands.iter().map(|operand| writer.write(operand)).collect(),
                    ..NodeRecord::of(&node.operator, &graph.layers)
                }
            });
        let inputs = ports.iter().cloned().zip(&ids).map(|(Port { name, shape, element }, id)| {
            InputRecord { id: own_id(id, &name), name, shape, element }
        });
        let mut rest = &graph.outputs[..];
        let outputs = network.output_ports().into_iter().map(|port| {
            let values = writer.write(rest.split_off(..port.size()).unwrap_or_default());
            OutputRecord { name: port.name, shape: Some(port.shape), element: port.element, values }
        });
        Self {
            version: Version::Graph,
            format: *arithmetic,
            layer_formats: layer_arithmetics.clone(),
            calibration: calibration.clone(),
            input_type: graph.input_type,
            quantized_weights: labels.has_quantized_weights,
            onnxruntime: match &labels.onnxruntime {
                Vetting::Passed(notices) => Some(notices.clone()),
                Vetting::Unseen | Vetting::Failed(_) => None,
            },
            inputs: inputs.collect(),
            nodes: nodes.collect(),
            outputs: outputs.collect(),
        }
    }

    pub fn into_network(mut self, file_bytes: usize) -> Result<Network> {
        let mut reader = Reader::new(file_bytes);
        let mut graph = Graph { input_type: self.input_type, ..Graph::default() };
        let mut labels =
            Labels { has_quantized_weights: self.quantized_weights, ..Labels::default() };
        if let Some(notices) = self.onnxruntime {
            labels.onnxruntime =
                Vetting::Passed(notices.iter().map(|own| excerpt(own, 300)).collect());
        }
        for (n, InputRecord { name, id, shape, element }) in self.inputs.into_iter().enumerate() {
            let port = Port { name, shape, element };
            let id = id.as_ref().unwrap_or(&port.name);
            reader.define(id, port.size()).map_err(|e| e.at(place("input", n, id)))?;
            labels.inputs.push(port);
        }
        graph.inputs = reader.known;

        for n in 0..self.nodes.len() {
            let place = place("node", n, self.nodes[n].id());
            refuse_reading_ahead(&self.nodes[n..], &reader).map_err(|e| e.at(&place))?;
            let record = std::mem::take(&mut self.nodes[n]);
            labels.nodes.push(record.name.clone());
            labels.operators.push(record.onnx.clone());
            add_node(record, &mut graph, &mut reader).map_err(|e| e.at(&place))?;
        }

        for (n, output) in self.outputs.into_iter().enumerate() {
            let place = place("output", n, &output.name);
            let (port, values) = output.read(&mut reader).map_err(|e| e.at(place))?;
            labels.outputs.push(port);
            graph.outputs.extend(values);
        }
        let network = Network::of_graph(graph, without_blanks(labels))?;
        network.check_growth(file_bytes)?;
        Network { arithmetic: self.format, ..network }
            .with_calibration(self.calibration)?
            .with_layers(self.layer_formats)
    }
}

impl OutputRecord {
    fn read(self, reader: &mut Reader) -> Result<(Port, Vec<ValueId>)> {
        let values = reader.read(&self.values)?;
        let shape = self.shape.unwrap_or_else(|| vec![values.len()]);
        let port = Port { name: self.name, shape, element: self.element };
        if port.size() != values.len() {
            refuse!("its shape holds {} values, but it lists {}", port.size(), values.len());
        }
        Ok((port, values))
    }
}

fn add_node(record: NodeRecord, graph: &mut Graph, reader: &mut Reader) -> Result<()> {
    let (id, own_type, is_pinned) = (record.id().to_owned(), record.own_type, record.pinned);
    let operands = record.reads.iter().map(|list| reader.read(list)).collect::<Result<_>>()?;
    let node =
        Node { operator: record.into_operator(&mut graph.layers)?, operands, own_type, is_pinned };
    node.check(&graph.layers, reader.known)?;
    reader.define(&id, node.width(&graph.layers))?;
    graph.nodes.push(node);
    Ok(())
}

/// Refuses the first of the `unread` nodes if it reads one of them, and says whether another order
/// would do.
fn refuse_reading_ahead(unread: &[NodeRecord], reader: &Reader) -> Result<()> {
    let Some(missing) = ids_read(&unread[0]).find(|id| !reader.has(id)) else { return Ok(()) };
    let mut unvisited: HashMap<_, _> = unread.iter().map(|node| (node.id(), node)).collect();
    if !unvisited.contains_key(missing) {
        return Ok(());
    }
    let mut pending = vec![missing];
    while let Some(id) = pending.pop() {
        if id == unread[0].id() {
            refuse!("it reads {}, which needs its own result: a cycle", quote(missing));
        }
        pending.extend(unvisited.remove(id).into_iter().flat_map(ids_read));
    }
    refuse!("it reads {}, which comes later; list a node after those that it reads", quote(missing))
}

fn ids_read<'a>(node: &'a NodeRecord) -> impl Iterator<Item = &'a str> {
    let references = node.reads.iter().flat_map(|list| references::parse(list).unwrap_or_default());
    references.map(|reference| reference.id)
}

fn place(kind: &str, n: usize, name: &str) -> String {
    if name.is_empty() { format!("{kind} {n}") } else { format!("{kind} {}", quote(name)) }
}

/// An id for each input and then each node, which is its name where that can serve.
fn choose_ids(network: &Network, inputs: &[Port]) -> Vec<String> {
    let node_name = |n| network.labels.nodes.get(n).map_or("", String::as_str);
    let nodes = network.graph.nodes.iter().enumerate();
    let named: Vec<_> = (inputs.iter().enumerate().map(|(n, port)| (&*port.name, "input", n)))
        .chain(nodes.map(|(n, node)| (node_name(n), node.operator.name(), n)))
        .collect();
    // Of the nodes that one ONNX node became, the last has its result, so that one keeps the name.
    let owners: HashMap<_, _> = named.iter().enumerate().map(|(k, entry)| (entry.0, k)).collect();
    let mut taken: HashSet<_> = owners.keys().map(|&name| name.to_owned()).collect();
    let ids = named.iter().enumerate().map(|(k, &(name, kind, n))| {
        if owners[name] == k && is_id(name) && name.len() <= LONGEST_ID {
            return name.to_owned();
        }
        let mut id = format!("{kind}{n}");
        while !taken.insert(id.clone()) {
            id.push('_');
        }
        id
    });
    ids.collect()
}

/// Drops the lists of labels that say nothing, as a network without them is written.
fn without_blanks(mut labels: Labels) -> Labels {
    for names in [&mut labels.nodes, &mut labels.operators] {
        if names.iter().all(String::is_empty) {
            names.clear();
        }
    }
    for ports in [&mut labels.inputs, &mut labels.outputs] {
        if matches!(&ports[..], [port] if *port == Port::unnamed(port.size())) {
            ports.clear();
        }
    }
    labels
}
