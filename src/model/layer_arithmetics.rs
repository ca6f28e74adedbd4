//! An arithmetic for each matrix layer, and what follows from it for the other nodes.

use std::collections::BTreeMap;

use super::{Activation, Network, Operator, ValueId};
use crate::error::{Result, quote, refuse};
use crate::number::{Arithmetic, Runtime};

/// The matrix layers that have an arithmetic of their own, each by its number.
pub(crate) type LayerArithmetics = BTreeMap<usize, Arithmetic>;

impl Network {
    /// Runs one matrix layer in `arithmetic`, with the function of one value that alone reads it.
    ///
    /// `layer` is its number among the matrix layers, from 0, or the name of its node. It keeps
    /// this arithmetic whichever a run names for the rest, except where the network is a baseline
    /// in a named arithmetic.
    ///
    /// ```
    /// use everyfloat::Network;
    ///
    /// let network = Network::load("examples/wave.onnx")?
    ///     .with_arithmetic("e4m3fn+acc=fp32".parse()?)
    ///     .with_layer(0, "fp16".parse()?)?;
    /// assert_eq!(network.layer_arithmetics()[&0].to_string(), "fp16");
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn with_layer(mut self, layer: impl ToString, arithmetic: Arithmetic) -> Result<Self> {
        let layers = self.find_layers(&layer.to_string())?;
        self.layer_arithmetics.extend(layers.into_iter().map(|k| (k, arithmetic)));
        Ok(self)
    }

    /// The matrix layers that [have an arithmetic of their own](Self::with_layer), by number.
    pub fn layer_arithmetics(&self) -> &BTreeMap<usize, Arithmetic> {
        &self.layer_arithmetics
    }

    /// As [`with_layer`](Self::with_layer) for each, but it refuses a layer that is named twice.
    pub(crate) fn with_layers<K: ToString>(
        mut self,
        layers: impl IntoIterator<Item = (K, Arithmetic)>,
    ) -> Result<Self> {
        let mut given = LayerArithmetics::new();
        for (layer, arithmetic) in layers {
            for k in self.find_layers(&layer.to_string())? {
                if given.insert(k, arithmetic).is_some() {
                    refuse!("matrix layer {k} is given two arithmetics; keep one");
                }
            }
        }
        self.layer_arithmetics.extend(given);
        Ok(self)
    }

    /// The same network and choice of arithmetic, with each `+order=any` in the order of `named`.
    pub(crate) fn in_order_of(
        &self,
        chosen: Option<Arithmetic>,
        named: Arithmetic,
    ) -> (Self, Option<Arithmetic>) {
        let mut network = self.clone();
        network.layer_arithmetics.values_mut().for_each(|own| *own = own.in_order_of(named));
        (network, chosen.or(self.arithmetic).map(|own| own.in_order_of(named)))
    }

    /// The same network as a baseline runs it: with one arithmetic throughout.
    pub(crate) fn uniform(&self) -> Self {
        Self { layer_arithmetics: LayerArithmetics::new(), ..self.clone() }
    }

    /// The arithmetic of the run, and then that of each layer that has its own.
    pub(crate) fn arithmetics(&self, chosen: Option<Arithmetic>) -> Result<Vec<Arithmetic>> {
        let usual = self.arithmetic_or(chosen)?;
        Ok([usual].into_iter().chain(self.layer_arithmetics.values().copied()).collect())
    }

    /// The runtime that runs the whole network, if its arithmetic is one.
    pub(crate) fn runtime(&self, chosen: Option<Arithmetic>) -> Result<Option<Runtime>> {
        match self.arithmetics(chosen)?.iter().find_map(Arithmetic::runtime) {
            Some(runtime) if !self.layer_arithmetics.is_empty() => {
                refuse!("{runtime} runs a whole network in its own way; drop --layer")
            }
            runtime => Ok(runtime),
        }
    }

    /// The arithmetic that each node runs in.
    pub(crate) fn node_arithmetics(&self, chosen: Option<Arithmetic>) -> Result<Vec<Arithmetic>> {
        let usual = self.arithmetic_or(chosen)?;
        let is_unlike = |own: &Arithmetic| own.format().is_bounded() != usual.format().is_bounded();
        if let Some((k, own)) = self.layer_arithmetics.iter().find(|(_, own)| is_unlike(own)) {
            refuse!(
                "--layer {k}={own} can't run beside {usual}, since an unbounded exponent can't hold \
                 another format's overflow; write both as pP, or neither"
            );
        }
        let of_node = |node| self.kept_type(node, chosen).map_or(usual, |own| usual.cast(own));
        let mut all: Vec<_> = self.graph.nodes.iter().map(of_node).collect();
        self.nodes_with_own_arithmetic().into_iter().for_each(|(node, own)| all[node] = own);
        Ok(all)
    }

    /// The name of each matrix layer's node, which may be empty.
    pub(crate) fn layer_names(&self) -> impl Iterator<Item = &str> {
        self.matrix_layers().map(|node| self.labels.nodes.get(node).map_or("", String::as_str))
    }

    /// The matrix layer with this number, or else those that came from the node with this name.
    fn find_layers(&self, layer: &str) -> Result<Vec<usize>> {
        let names: Vec<_> = self.layer_names().collect();
        let named = (0..names.len()).filter(|&k| names[k] == layer && !layer.is_empty());
        let found: Vec<_> = match layer.trim().parse() {
            Ok(k) if k < names.len() => vec![k],
            _ => named.collect(),
        };
        if found.is_empty() {
            refuse!(
                "there is no matrix layer {}: the network has {}, counted from 0, and \
                 `everyfloat info` lists them with their names",
                quote(layer),
                names.len()
            );
        }
        Ok(found)
    }

    pub(super) fn nodes_with_own_arithmetic(&self) -> BTreeMap<usize, Arithmetic> {
        if self.layer_arithmetics.is_empty() {
            return BTreeMap::new();
        }
        let layers: Vec<_> = self.matrix_layers().collect();
        let nodes = |(&k, &own): (&usize, &Arithmetic)| {
            [layers[k]].into_iter().chain(self.function_of(layers[k])).map(move |node| (node, own))
        };
        self.layer_arithmetics.iter().flat_map(nodes).collect()
    }

    /// The function of one value that alone reads the sums of the layer `node`, and nothing else.
    /// A layer with an activation has that function within itself.
    fn function_of(&self, node: usize) -> Option<usize> {
        let nodes = &self.graph.nodes;
        let Operator::Layer { index, .. } = nodes[node].operator else { return None };
        let sums = self.sources().nth(self.input_ports().len() + node)?;
        let is_sum = |&value: &ValueId| sums.contains(&(value as usize));
        let mut readers =
            (node + 1..nodes.len()).filter(|&n| nodes[n].operands.iter().flatten().any(is_sum));
        let reader = readers.next()?;
        let is_its_own = self.layers()[index].activation == Activation::None
            && matches!(nodes[reader].operator, Operator::Unary(_))
            && nodes[reader].operands[0].iter().all(is_sum)
            && !self.graph.outputs.iter().any(is_sum);
        (is_its_own && readers.next().is_none()).then_some(reader)
    }
}
