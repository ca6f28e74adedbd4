//! Replacing each call of a model's own function with the function's nodes.

use std::collections::HashMap;

use prost::Message;

use super::budget::{self, Budget};
use super::operators::{ML_DOMAIN, RUNTIME_DOMAIN};
use super::proto::{self, Attribute, Entry, Function, Graph, Model, Node, look_up};
use super::{order, own};
use crate::error::{Result, quote, refuse};

/// How deep calls and branches may lie within each other.
const MAX_DEPTH: usize = 64;
/// In the metadata of a node that came from a function: its standard operator set, where that is
/// not the model's.
const OPSET_KEY: &str = "everyfloat.opset";

/// The functions that everyfloat writes stay, since each is read as a node of its own.
pub(super) fn inline(model: &mut Model, budget: Budget) -> Result<()> {
    let kept = own::defined_in(&model.functions);
    let is_inlined = |f: &&Function| f.domain != own::DOMAIN || !kept.contains(&&*f.name);
    let mut functions = HashMap::new();
    for f in model.functions.iter().filter(is_inlined) {
        if proto::is_standard(&f.domain) || [ML_DOMAIN, RUNTIME_DOMAIN].contains(&&*f.domain) {
            refuse!(
                "the function {} is in a domain of operators, where a runtime may run its own \
                 instead; give it a domain of its own",
                quote(&f.name)
            );
        }
        if functions.insert([&f.domain, &f.name, &f.overload].map(String::clone), f).is_some() {
            refuse!("the function {} is defined twice", quote(&f.name));
        }
    }
    let Some(graph) = model.graph.as_mut().filter(|_| !functions.is_empty()) else { return Ok(()) };
    let opset = proto::standard_version(&model.opset_import);
    Inliner { functions, opset, budget, calls: 0 }.expand_within(graph, 0)
}

/// The version of the standard operators for a node that doesn't follow the model's.
pub(super) fn opset_of(node: &Node) -> Option<i64> {
    look_up(&node.metadata_props, OPSET_KEY)?.parse().ok()
}

struct Inliner<'a> {
    /// By domain, name and overload.
    functions: HashMap<[String; 3], &'a Function>,
    opset: Option<i64>,
    budget: Budget,
    calls: usize,
}

impl Inliner<'_> {
    fn expand_within(&mut self, graph: &mut Graph, depth: usize) -> Result<()> {
        for (n, node) in std::mem::take(&mut graph.node).into_iter().enumerate() {
            let place = (depth == 0).then(|| order::place(n, &node));
            let expanded = self.expand(node, depth, &mut graph.node);
            expanded.map_err(|e| place.iter().fold(e, |e, place| e.at(place)))?;
        }
        Ok(())
    }

    /// Adds `node` to `nodes`, or else what it calls.
    fn expand(&mut self, mut node: Node, depth: usize, nodes: &mut Vec<Node>) -> Result<()> {
        if depth > MAX_DEPTH {
            refuse!("a function calls itself, or calls are nested more than {MAX_DEPTH} deep");
        }
        let key = [&node.domain, &node.op_type, &node.overload].map(String::clone);
        let Some(&function) = self.functions.get(&key) else {
            for branch in node.attribute.iter_mut().flat_map(|attribute| &mut attribute.g) {
                self.expand_within(branch, depth + 1)?;
            }
            nodes.push(node);
            return Ok(());
        };
        if node.input.len() > function.input.len() || node.output.len() > function.output.len() {
            refuse!("the call of {} has more operands or results than it", quote(&function.name));
        }
        self.calls += 1;
        self.budget
            .spend(1, budget::NODE + function.input.len() + function.attribute_proto.len())?;
        let given = node.input.iter().map(String::as_str).chain(std::iter::repeat(""));
        let attributes = function.attribute_proto.iter().chain(&node.attribute);
        let mut scope = Scope {
            call: if node.name.is_empty() { &function.name } else { &node.name },
            number: self.calls,
            opset: proto::standard_version(&function.opset_import)
                .filter(|&own| Some(own) != self.opset),
            operands: function.input.iter().map(String::as_str).zip(given).collect(),
            attributes: attributes.map(|attribute| (&*attribute.name, attribute)).collect(),
            budget: &mut self.budget,
        };
        let mut body = Vec::new();
        for inner in &function.node {
            scope.budget.spend(1, inner.encoded_len() / 16)?;
            body.push(inner.clone());
        }
        body.iter_mut().try_for_each(|inner| scope.bind(inner))?;
        // A result may be an operand, or be given twice, so each gets a node.
        for (own, result) in function.output.iter().zip(&node.output) {
            let mut copy = Node::new("Identity", &[own], "");
            scope.bind(&mut copy)?;
            body.push(Node { output: vec![result.clone()], ..copy });
        }
        body.into_iter().try_for_each(|inner| self.expand(inner, depth + 1, nodes))
    }
}

/// What the names in a function stand for in one call.
struct Scope<'a> {
    call: &'a str,
    /// Tells the call's own tensors from those of all other calls.
    number: usize,
    opset: Option<i64>,
    /// An operand that is left out has the empty name.
    operands: HashMap<&'a str, &'a str>,
    attributes: HashMap<&'a str, &'a Attribute>,
    budget: &'a mut Budget,
}

impl Scope<'_> {
    fn bind(&mut self, node: &mut Node) -> Result<()> {
        self.budget.spend(1, 2 * budget::NODE + self.call.len() / 16)?;
        node.name = match &*node.name {
            "" => self.call.into(),
            own => format!("{}/{own}", self.call),
        };
        node.input.iter_mut().chain(&mut node.output).try_for_each(|name| self.rename(name))?;
        let entry = |opset: i64| Entry { key: OPSET_KEY.into(), value: opset.to_string() };
        node.metadata_props.splice(..0, self.opset.map(entry));
        for mut attribute in std::mem::take(&mut node.attribute) {
            self.budget.spend(1, budget::NODE)?;
            if attribute.ref_attr_name.is_empty() {
                attribute.g.iter_mut().try_for_each(|branch| self.bind_within(branch))?;
                node.attribute.push(attribute);
            } else if let Some(&given) = self.attributes.get(&*attribute.ref_attr_name) {
                if given.g.is_some() {
                    refuse!(
                        "a graph as the attribute {} of a function is not supported",
                        quote(&given.name)
                    );
                }
                self.budget.spend(1, given.encoded_len() / 16)?;
                node.attribute.push(Attribute { name: attribute.name, ..given.clone() });
            }
        }
        Ok(())
    }

    fn bind_within(&mut self, branch: &mut Graph) -> Result<()> {
        let sparse = branch.sparse_initializer.iter_mut().flat_map(|sparse| &mut sparse.values);
        let stored = branch.initializer.iter_mut().chain(sparse).map(|tensor| &mut tensor.name);
        let ports = branch.input.iter_mut().chain(&mut branch.output).map(|port| &mut port.name);
        stored.chain(ports).try_for_each(|name| self.rename(name))?;
        branch.node.iter_mut().try_for_each(|node| self.bind(node))
    }

    fn rename(&mut self, name: &mut String) -> Result<()> {
        *name = match self.operands.get(&**name) {
            _ if name.is_empty() => String::new(),
            Some(&given) => given.into(),
            None => format!("{name} in call {}", self.number),
        };
        self.budget.spend(1, 2 + name.len() / 16)
    }
}
