//! Finding the layers of a quantized model that sum in integers, and the steps that can then go.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use crate::error::{Result, refuse};
use crate::model::{
    Activation, Coding, Constant, Network, Neuron, Node, Operator, ValueId, origin,
};
use crate::number::{Arithmetic, Format, Rounding, Value};

/// Nodes are given by their numbers.
#[derive(Default)]
pub(super) struct Plan {
    pub fused: HashMap<usize, Fused>,
    /// For each node that quantizes the sums of such a layer, s_x ⊗ s_w for each of its values.
    pub multipliers: HashMap<usize, Vec<Value>>,
    /// The dequantizing nodes that only such layers read.
    pub unread: HashSet<usize>,
    /// The quantizing nodes that need not add their zero point, and the nodes that would only take
    /// it away again.
    pub stay_centred: HashSet<usize>,
    pub centred: HashSet<usize>,
}

/// A layer that sums in integers.
pub(super) struct Fused {
    /// For each value of its operand, the dequantizing node and the place there. `None` is padding.
    pub sources: Vec<Option<(usize, usize)>>,
    /// The weights and the bias of each neuron.
    pub rows: Vec<(Vec<i32>, i32)>,
    /// The most that a source differs from its zero point.
    pub most: u32,
}

/// Who reads what, in a graph.
struct Links<'a> {
    network: &'a Network,
    nodes: &'a [Node],
    /// The results of each node.
    results: Vec<Range<usize>>,
    /// For each node, the nodes that read it. The outputs count as `None`.
    readers: Vec<BTreeSet<Option<usize>>>,
}

impl Plan {
    pub fn new(network: &Network, arithmetics: &[Arithmetic]) -> Result<Self> {
        let mut plan = Self::default();
        if !network.graph.is_quantized() {
            return Ok(plan);
        }
        let links = Links::new(network);
        let is_fused =
            |n: usize| matches!(links.nodes[n].operator, Operator::Quantize { is_fused: true, .. });
        for (n, arithmetic) in arithmetics.iter().enumerate() {
            let Some(readers) = links.sole_readers(n) else { continue };
            if arithmetic.fuses_qdq() || readers.iter().copied().all(is_fused) {
                links.fuse(n, &readers, &mut plan);
            }
            if links.only_undo(n, &readers) {
                plan.stay_centred.insert(n);
                plan.centred.extend(readers);
            }
        }
        for (n, (node, readers)) in links.nodes.iter().zip(&links.readers).enumerate() {
            if is_fused(n) && !plan.multipliers.contains_key(&n) {
                refuse!(
                    "{}: it can't sum in integers; that needs integer codes, and one scale for each row of weights and each vector",
                    network.place_of(n)
                );
            }
            let sums_codes =
                |reader: &Option<usize>| reader.is_some_and(|r| plan.fused.contains_key(&r));
            if matches!(node.operator, Operator::Dequantize(_))
                && !readers.is_empty()
                && readers.iter().all(sums_codes)
            {
                plan.unread.insert(n);
            }
        }
        Ok(plan)
    }
}

impl<'a> Links<'a> {
    fn new(network: &'a Network) -> Self {
        let (graph, results) = (&network.graph, network.node_results());
        let readers = vec![BTreeSet::new(); graph.nodes.len()];
        let mut links = Self { network, nodes: &graph.nodes, results, readers };
        let operands = graph
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(n, node)| node.operands.iter().map(move |operand| (Some(n), operand)));
        for (reader, values) in operands.chain([(None, &graph.outputs)]) {
            for &value in values {
                if let Some((source, _)) = links.origin(value) {
                    links.readers[source].insert(reader);
                }
            }
        }
        links
    }

    /// The node that gives `value`, and its place among the results. `None` for an input.
    fn origin(&self, value: ValueId) -> Option<(usize, usize)> {
        origin(&self.results, value)
    }

    /// The readers of node `n`, if it has some, and all are nodes that read nothing else.
    fn sole_readers(&self, n: usize) -> Option<Vec<usize>> {
        let reads_only_it = |&reader: &usize| {
            let mut values = self.nodes[reader].operands.iter().flatten();
            values.all(|&value| self.origin(value).is_some_and(|(source, _)| source == n))
        };
        let readers = self.readers[n].iter().map(|reader| reader.filter(reads_only_it));
        readers.collect::<Option<Vec<_>>>().filter(|readers| !readers.is_empty())
    }

    /// Whether node `n` quantizes with one zero point, and its `readers` dequantize with the same.
    fn only_undo(&self, n: usize, readers: &[usize]) -> bool {
        let Operator::Quantize { coding: own, .. } = &self.nodes[n].operator else { return false };
        let undoes = |&reader: &usize| match &self.nodes[reader].operator {
            Operator::Dequantize(other) => {
                (other.code, &other.zero_points) == (own.code, &own.zero_points)
            }
            _ => false,
        };
        own.zero_points.len() == 1 && readers.iter().all(undoes)
    }

    /// Adds node `n` to the plan, if it is a layer between integers and integers.
    fn fuse(&self, n: usize, readers: &[usize], plan: &mut Plan) -> Option<()> {
        let Operator::Layer { index, vectors, groups } = self.nodes[n].operator else {
            return None;
        };
        let (layer, operand) = (&self.network.layers()[index], &self.nodes[n].operands[0]);
        let codes: Vec<_> =
            layer.neurons.iter().map(|neuron| neuron.codes.as_deref()).collect::<Option<_>>()?;
        let sources: Vec<_> =
            operand.iter().map(|&value| self.source(value)).collect::<Option<_>>()?;

        // s_x ⊗ s_w for each result. A part of nothing but padding takes the scale of the others.
        let scale_of = |&(node, k): &(usize, usize)| self.coding(node).scale(k);
        let first = sources.iter().flatten().map(scale_of).next()?;
        let mut products = Vec::new();
        for (part, sources) in sources.chunks(operand.len() / (vectors * groups)).enumerate() {
            let mut scales = sources.iter().flatten().map(scale_of);
            let scale = scales.next().unwrap_or(first);
            scales.all(|other| other == scale).then_some(())?;
            let group = codes.chunks(codes.len() / groups).nth(part % groups)?;
            products.extend(group.iter().map(|codes| Rounding::SINGLE.mul(scale, codes.scale)));
        }
        let mut rows = Vec::new();
        for (k, (neuron, codes)) in layer.neurons.iter().zip(&codes).enumerate() {
            let mut biases = products[k..]
                .iter()
                .step_by(layer.neurons.len())
                .map(|&product| integer_bias(neuron, product));
            let bias = biases.next()??;
            biases.all(|other| other == Some(bias)).then_some(())?;
            rows.push((codes.weights.clone(), bias));
        }

        let mut multipliers = Vec::new();
        for &reader in readers {
            let Operator::Quantize { coding, .. } = &self.nodes[reader].operator else {
                return None;
            };
            let [least, _] = coding.code.range()?;
            // Runtimes drop a ReLU whose work the saturation does.
            let saturates_at_zero = coding.zero_points == [least]
                && coding.scales.iter().chain(&products).all(|scale| !scale.is_negative());
            let is_bare = layer.activation == Activation::None
                || (layer.activation == Activation::Relu && saturates_at_zero);
            is_bare.then_some(())?;
            let of_value = |&value: &ValueId| products[value as usize - self.results[n].start];
            multipliers
                .push((reader, self.nodes[reader].operands[0].iter().map(of_value).collect()));
        }
        // Unless it reads a quantizing node, a source may be any value of its codes' format.
        let reach = |&(node, k): &(usize, usize)| {
            let coding = self.coding(node);
            let limit = coding.code.format().limit().to_f64() as i32;
            let range = coding.code.range().filter(|_| plan.centred.contains(&node));
            range.unwrap_or([-limit, limit]).map(|end| end.abs_diff(coding.zero_point(k)))
        };
        let most = sources.iter().flatten().flat_map(reach).max()?;
        plan.multipliers.extend(multipliers);
        plan.fused.insert(n, Fused { sources, rows, most });
        Some(())
    }

    /// An entry of [`Fused::sources`], if `value` is a dequantized integer or a constant zero.
    fn source(&self, value: ValueId) -> Option<Option<(usize, usize)>> {
        let (node, k) = self.origin(value)?;
        match &self.nodes[node].operator {
            Operator::Dequantize(coding) => coding.code.range().map(|_| Some((node, k))),
            Operator::Constants { values, .. } => {
                (values[k] == Constant::from(Value::ZERO)).then_some(None)
            }
            _ => None,
        }
    }

    fn coding(&self, node: usize) -> &Coding {
        let Operator::Dequantize(coding) = &self.nodes[node].operator else {
            unreachable!("a source dequantizes")
        };
        coding
    }
}

/// A neuron's bias in units of `product`, which is s_x ⊗ s_w. A stored integer must be in those
/// units, to within the 1% that onnxruntime allows. A float is quantized to them, as it is there.
fn integer_bias(neuron: &Neuron, product: Value) -> Option<i32> {
    match (neuron.codes.as_ref()?.bias, neuron.bias()) {
        (Some((code, scale)), _) => {
            let is_near =
                (scale.to_f64() - product.to_f64()).abs() <= product.to_f64().abs() / 100.0;
            (is_near || code == 0).then_some(code)
        }
        (None, Some(bias)) if bias.as_value() != Some(Value::ZERO) => {
            let units =
                Rounding::SINGLE.div(Format::FP32.round(bias), product).to_f64().round_ties_even();
            (units.abs() <= i32::MAX.into()).then_some(units as i32)
        }
        (None, _) => Some(0),
    }
}
