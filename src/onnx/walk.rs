//! Running a model's nodes on stand-ins.

use std::collections::{BTreeMap, HashMap};

use super::builder::{Builder, Origin};
use super::call::{Call, required};
use super::operators::{self, Definition, Meaning};
use super::order::{self, Needed};
use super::proto::{self, Graph, Model};
use super::tensor::Tensor;
use super::vetting::Vetter;
use super::{inlining, own};
use crate::error::{Error, Result, excerpt, quote, refuse};

pub(super) struct Walk<'a> {
    pub builder: Builder<'a>,
    pub vetter: Vetter<'a>,
    opset: i64,
    /// The functions of everyfloat's own that the model defines as they should be.
    own_functions: Vec<&'static str>,
    names: HashMap<&'a str, Named<'a>>,
}

/// What a name stands for. Stored tensors are read when they are first needed.
enum Named<'a> {
    Stored(&'a proto::Tensor),
    Sparse(&'a proto::Sparse),
    Known(Tensor),
}

impl<'a> Walk<'a> {
    pub fn new(builder: Builder<'a>, vetter: Vetter<'a>, model: &Model, opset: i64) -> Self {
        let own_functions = own::defined_in(&model.functions);
        Self { builder, vetter, opset, own_functions, names: HashMap::new() }
    }

    /// Makes a graph's stored tensors known by their names.
    pub fn store(&mut self, graph: &'a Graph) {
        for tensor in &graph.initializer {
            self.names.insert(&tensor.name, Named::Stored(tensor));
        }
        for sparse in &graph.sparse_initializer {
            if let Some(values) = &sparse.values {
                self.names.insert(&values.name, Named::Sparse(sparse));
            }
        }
    }

    pub fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    pub fn define(&mut self, name: &'a str, tensor: Tensor) -> Result<()> {
        match self.names.insert(name, Named::Known(tensor)) {
            Some(_) => order::taken(name),
            None => Ok(()),
        }
    }

    pub fn look_up(&mut self, name: &str) -> Result<Tensor> {
        let Some(named) = self.names.get_mut(name) else {
            refuse!(
                "{} is missing: it is neither an input, a stored tensor nor a node's result",
                quote(name)
            );
        };
        let Builder { storage, budget, .. } = &mut self.builder;
        let tensor = match named {
            Named::Known(tensor) => return Ok(tensor.clone()),
            Named::Stored(stored) => storage.read(stored, budget),
            Named::Sparse(stored) => storage.read_sparse(stored, budget),
        };
        let tensor = tensor.map_err(|e| e.at(format_args!("tensor {}", quote(name))))?;
        *named = Named::Known(tensor.clone());
        Ok(tensor)
    }

    /// Refuses a model that needs operators which aren't supported, and names all of them.
    pub fn check_operators(&self, needed: &Needed) -> Result<()> {
        let mut missing = BTreeMap::<(&str, &str), (String, usize)>::new();
        let mut open: Vec<_> = needed.nodes().collect();
        open.reverse();
        while let Some((n, node)) = open.pop() {
            open.extend(node.branches().flat_map(|branch| branch.node.iter().enumerate()));
            if self.definition(node).is_none() {
                let first_use = || (order::name_of(n, node), 0);
                missing.entry((&node.op_type, &node.domain)).or_insert_with(first_use).1 += 1;
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let describe = |(&(operator, domain), (first, uses)): (&(&str, &str), &(String, usize))| {
            let domain = if proto::is_standard(domain) { "" } else { &format!("{domain}.") };
            let more = if *uses > 1 { &format!(", and {} more", uses - 1) } else { "" };
            format!("{} ({first}{more})", excerpt(&format!("{domain}{operator}"), 100))
        };
        let fix = "docs/operators.md lists those that are supported";
        let plural = if missing.len() > 1 { "s" } else { "" };
        let list: Vec<_> = missing.iter().map(describe).collect();
        refuse!("unsupported operator{plural}: {}; {fix}", list.join(", "))
    }

    /// Runs the needed nodes of a graph.
    pub fn run(&mut self, graph: &'a Graph, needed: &Needed) -> Result<()> {
        for n in needed.running_order()? {
            let node = &graph.node[n];
            self.run_node(n, node, needed).map_err(|e| e.at(order::place(n, node)))?;
        }
        Ok(())
    }

    fn definition(&self, node: &proto::Node) -> Option<Definition> {
        match &*node.domain {
            own::DOMAIN if self.own_functions.contains(&&*node.op_type) => {
                own::definition(&node.op_type)
            }
            operators::ML_DOMAIN => operators::machine_learning(&node.op_type),
            operators::RUNTIME_DOMAIN => operators::of_runtime(&node.op_type),
            domain if proto::is_standard(domain) => operators::standard(&node.op_type),
            _ => None,
        }
    }

    fn run_node(&mut self, n: usize, node: &'a proto::Node, needed: &Needed) -> Result<()> {
        let Some(definition) = self.definition(node) else { refuse!("unsupported operator") };
        definition.check(node)?;
        let mut operands = Vec::new();
        for name in &node.input {
            let operand = (!name.is_empty()).then(|| self.look_up(name)).transpose()?;
            // An operator may go through a constant without paying, so each use is paid for here.
            let constants = operand.iter().filter(|operand| !operand.is_computed());
            self.builder.budget.spend(constants.map(Tensor::len).sum(), 1)?;
            operands.push(operand);
        }
        let is_read = node.output.iter().map(|name| needed.names.contains(&**name)).collect();
        let opset = inlining::opset_of(node).unwrap_or(self.opset);
        let call = Call { node, operands, is_read, opset };
        self.builder.is_pinning = proto::look_up(&node.metadata_props, own::PINNED_KEY).is_some();
        let stated_type = proto::look_up(&node.metadata_props, own::TYPE_KEY).map(str::parse);
        self.builder.origin = Origin {
            name: node.name.clone(),
            operator: node.op_type.clone(),
            stated_type: stated_type.transpose().map_err(|e: Error| e.at(own::TYPE_KEY))?,
        };
        let mut results = match definition.meaning {
            Meaning::One(run) => vec![run(&mut self.builder, &call)?],
            Meaning::Several(run) => run(&mut self.builder, &call)?,
            Meaning::Branch => self.run_branch(node, call.operand(0)?)?,
        }
        .into_iter();
        self.builder.is_pinning = false;
        self.vetter.see(n, node, &call, results.as_slice().first());
        for (k, name) in node.output.iter().enumerate() {
            match results.next() {
                _ if !call.is_read[k] => {}
                Some(result) => self.define(name, result)?,
                None => refuse!("its result {k}, {}, is not supported", quote(name)),
            }
        }
        Ok(())
    }

    /// `If`, on a constant condition. PyTorch writes one to squeeze an axis that is open.
    fn run_branch(&mut self, node: &'a proto::Node, condition: &Tensor) -> Result<Vec<Tensor>> {
        let name = match condition.integers()? {
            [0] => "else_branch",
            [_] => "then_branch",
            _ => refuse!("its condition has shape {:?}, and must be one value", condition.shape),
        };
        let attribute = node.attribute.iter().find(|attribute| attribute.name == name);
        let branch = required(attribute.and_then(|attribute| attribute.g.as_deref()), name)?;
        let outputs: Vec<_> = branch.output.iter().map(|output| &*output.name).collect();
        if let Some(stored) = branch.initializer.iter().find(|stored| self.knows(&stored.name)) {
            return order::taken(&stored.name);
        }
        self.store(branch);
        let needed = Needed::find(branch, &outputs)?;
        self.run(branch, &needed)?;
        let results = outputs.iter().map(|name| self.look_up(name)).collect();
        // The branch's names end with it.
        let stored = branch.initializer.iter().map(|stored| &stored.name);
        for name in stored.chain(needed.nodes().flat_map(|(_, node)| &node.output)) {
            self.names.remove(&**name);
        }
        results
    }
}
