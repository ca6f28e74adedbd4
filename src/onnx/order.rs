//! Which of a graph's nodes its outputs need, and in which order they can run.

use std::collections::{HashMap, HashSet};

use super::proto::{Graph, Node};
use crate::error::{Result, quote, refuse};

/// The nodes that some outputs need.
pub(super) struct Needed<'a> {
    graph: &'a Graph,
    /// For each node, the nodes whose results it reads. `None` if it isn't needed.
    sources: Vec<Option<Vec<usize>>>,
    /// The names that are outputs, or that a needed node reads.
    pub names: HashSet<&'a str>,
}

impl<'a> Needed<'a> {
    pub fn find(graph: &'a Graph, outputs: &[&'a str]) -> Result<Self> {
        let mut producers = HashMap::new();
        for (n, node) in graph.node.iter().enumerate() {
            for name in node.output.iter().filter(|name| !name.is_empty()) {
                if producers.insert(&**name, n).is_some() {
                    return taken(name).map_err(|e| e.at(place(n, node)));
                }
            }
        }
        let producers_of = |names: &[&str]| -> Vec<usize> {
            names.iter().filter_map(|name| producers.get(name).copied()).collect()
        };
        let mut names: HashSet<_> = outputs.iter().copied().collect();
        let mut sources = vec![None; graph.node.len()];
        let mut open = producers_of(outputs);
        while let Some(n) = open.pop() {
            if sources[n].is_none() {
                let read = names_read_by(&graph.node[n]);
                open.extend(&*sources[n].insert(producers_of(&read)));
                names.extend(read);
            }
        }
        Ok(Self { graph, sources, names })
    }

    /// The nodes in the file's order, each with its position there.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &'a Node)> {
        self.graph.node.iter().enumerate().filter(|&(n, _)| self.sources[n].is_some())
    }

    /// The nodes' positions in the file's order, but with each node after those that it reads.
    pub fn running_order(&self) -> Result<Vec<usize>> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Unseen,
            Waiting,
            Placed,
        }
        let (mut order, mut states) = (Vec::new(), vec![State::Unseen; self.sources.len()]);
        for (first, _) in self.nodes() {
            // Each node on the path waits for the next, and has looked at so many of its sources.
            let mut path = vec![(first, 0)];
            while let Some((n, seen)) = path.pop() {
                if states[n] == State::Placed {
                    continue;
                }
                states[n] = State::Waiting;
                match self.sources[n].as_ref().and_then(|sources| sources.get(seen)) {
                    Some(&source) if states[source] == State::Waiting => {
                        let place = place(source, &self.graph.node[source]);
                        refuse!("{place}: it depends on its own result, so the graph has a cycle");
                    }
                    Some(&source) => path.extend([(n, seen + 1), (source, 0)]),
                    None => {
                        states[n] = State::Placed;
                        order.push(n);
                    }
                }
            }
        }
        Ok(order)
    }
}

/// The names of a node's operands, and all names that its branches read.
fn names_read_by(node: &Node) -> Vec<&str> {
    let mut names: Vec<_> = node.input.iter().map(String::as_str).collect();
    for branch in node.branches() {
        names.extend(branch.node.iter().flat_map(names_read_by));
        names.extend(branch.output.iter().map(|output| &*output.name));
    }
    names.retain(|name| !name.is_empty());
    names
}

/// How messages refer to node `n`, without its operator.
pub(super) fn name_of(n: usize, node: &Node) -> String {
    match (&*node.name, node.output.first()) {
        ("", Some(result)) => format!("node {n}, which gives {}", quote(result)),
        ("", None) => format!("node {n}"),
        (name, _) => format!("node {}", quote(name)),
    }
}

/// How messages refer to node `n`.
pub(super) fn place(n: usize, node: &Node) -> String {
    format!("{} ({})", name_of(n, node), quote(&node.op_type).trim_matches('`'))
}

pub(super) fn taken<T>(name: &str) -> Result<T> {
    refuse!("the name {} is already taken by another tensor", quote(name))
}
