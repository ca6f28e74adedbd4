//! Listing the files in which a model keeps external data, so that no output replaces one.
//!
//! Tensors that the network doesn't use count too. The messages here have only the fields that
//! lead to a tensor's location, so decoding them skips the weights.

use std::collections::BTreeSet;

use prost::Message;

use super::proto::{Entry, look_up};

/// The location of each data file, relative to the model's folder. None if `bytes` are not ONNX.
pub(crate) fn data_files(bytes: &[u8]) -> BTreeSet<String> {
    let Model { graph, functions } = Model::decode(bytes).unwrap_or_default();
    let Graph { node, initializer, sparse_initializer } = graph.unwrap_or_default();
    let nodes = node.iter().chain(functions.iter().flat_map(|function| &function.node));
    let defaults = functions.iter().flat_map(|function| &function.attribute_proto);
    let attributes = || nodes.clone().flat_map(|node| &node.attribute).chain(defaults.clone());
    let sparse = sparse_initializer.iter().chain(attributes().flat_map(|a| &a.sparse_tensor));
    let tensors = (initializer.iter().chain(attributes().flat_map(|attribute| &attribute.t)))
        .chain(sparse.flat_map(|sparse| sparse.values.iter().chain(&sparse.indices)));
    tensors
        .filter_map(|tensor| look_up(&tensor.external_data, "location"))
        .map(Into::into)
        .collect()
}

#[derive(Message)]
struct Model {
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "25")]
    functions: Vec<Function>,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "15")]
    sparse_initializer: Vec<Sparse>,
}

#[derive(Message)]
struct Function {
    #[prost(message, repeated, tag = "7")]
    node: Vec<Node>,
    #[prost(message, repeated, tag = "11")]
    attribute_proto: Vec<Attribute>,
}

#[derive(Message)]
struct Node {
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(message, optional, tag = "5")]
    t: Option<Tensor>,
    #[prost(message, optional, tag = "22")]
    sparse_tensor: Option<Sparse>,
}

#[derive(Message)]
struct Sparse {
    #[prost(message, optional, tag = "1")]
    values: Option<Tensor>,
    #[prost(message, optional, tag = "2")]
    indices: Option<Tensor>,
}

#[derive(Message)]
struct Tensor {
    #[prost(message, repeated, tag = "13")]
    external_data: Vec<Entry>,
}
