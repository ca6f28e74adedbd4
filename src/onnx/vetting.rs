//! Whether onnxruntime would compute a model as its graph stands.
//!
//! By default it first rewrites a graph, and some of that changes bits. Its kernels also differ with
//! details that a network doesn't keep. So each node must be of a form that is known to be harmless.
//! This only ever refuses: the bits follow from the network alone.

use std::collections::{BTreeSet, HashMap};

use super::call::Call;
use super::element::Element;
use super::order;
use super::proto::{self, Graph, Model};
use super::tensor::Tensor;
use crate::error::{Result, excerpt, refuse};
use crate::model::Vetting;

/// These only move values, and onnxruntime may move or drop them to join their neighbours.
const MOVES: &str = "Identity Dropout Reshape Flatten Squeeze Unsqueeze Transpose Expand Slice Cast \
    CastLike MaxPool";
/// These round at most once, and in the one way.
const EXACT: &str = "Concat Split Gather GatherND Tile Pad Constant ConstantOfShape Shape Size Mod \
    Add Sub Mul Div Sum PRelu Min Max Clip Where Less LessOrEqual Equal Greater GreaterOrEqual And Or \
    Not Abs Ceil Floor Neg Reciprocal Relu Round Sign Sqrt LeakyRelu ReduceMin ReduceMax GlobalMaxPool \
    QuantizeLinear DequantizeLinear ArrayFeatureExtractor Scaler ZipMap";
/// These are known only where they depend on the input. On constants they were worked out exactly.
const COMPUTED: &str = "Tanh Sigmoid Erf Gelu HardSigmoid HardSwish Softsign Swish Pow Softmax \
    LayerNormalization MatMul Gemm Conv QLinearMatMul QLinearConv QGemm";
/// Between codes, each of these becomes an operator on integers with roundings of its own.
const JOINED_WITH_CODES: &str = "Add Mul Softmax Where";
/// Up to this many terms, it doesn't matter whether a sum starts from its bias.
const SHORT: usize = 256;

const LONE_INT8: &str = " of int8, unless each code is dequantized at once, and only once; quantize activations to uint8";
const SATURATION: &str = "on x86 processors without VNNI, onnxruntime saturates pairs of products with \
    weights this large; quantize with `reduce_range`, or set its option `session.x64quantprecision` to 1";
const SOFTMAX: &str = "under AVX-512, onnxruntime's Softmax gives subnormals where this gives 0";
const SILU: &str = "under AVX-512, onnxruntime keeps the Sigmoid in x·Sigmoid(x) from passing 1, \
    which it does here by a last place at some x between 17 and 18";

pub(super) struct Vetter<'a> {
    /// How often each name is read, the model's outputs included.
    readers: HashMap<&'a str, usize>,
    made: HashMap<&'a str, Made<'a>>,
    /// Objections to the node that makes a name, which the right reader lifts: the `Add` that turns a
    /// `MatMul` into a `Gemm`, or the `DequantizeLinear` that pairs with int8 codes.
    pending: HashMap<&'a str, String>,
    objection: Option<String>,
    caveats: BTreeSet<&'static str>,
}

/// What is known of the node that made a tensor.
#[derive(Clone, Copy, Default)]
struct Made<'a> {
    /// The operator, if it has not been followed by anything but [`MOVES`].
    by: &'a str,
    is_moved: bool,
    /// The one constant number that it multiplied or divided by.
    factor: Option<f64>,
    is_reciprocal: bool,
    /// For a product: whether it has over [`SHORT`] terms and no bias, and is one of two matrices.
    is_long: bool,
    is_flat: bool,
    /// The type, the scale and the zero point of the codes that it came from.
    coding: Option<(Element, f64, i64)>,
    /// An operator among [`JOINED_WITH_CODES`] that read codes, and was followed by no more than a limit.
    on_codes: Option<&'a str>,
    /// A constant that onnxruntime works out at each run: one that comes from an input, from a stored
    /// tensor that an input of its name may replace, or from dequantized codes.
    is_unfolded: bool,
    /// Whether it was dequantized from int32.
    is_from_int32: bool,
    /// Whether onnxruntime may not know its rank.
    is_reshaped: bool,
}

impl<'a> Vetter<'a> {
    pub fn new(model: &Model, graph: &'a Graph) -> Self {
        let mut readers = HashMap::new();
        let outputs = graph.output.iter().map(|output| &output.name);
        for name in graph.node.iter().flat_map(|node| &node.input).chain(outputs) {
            *readers.entry(&**name).or_default() += 1;
        }
        // Before version 4, every stored tensor had to be an input too.
        let input = Made { is_unfolded: model.ir_version >= 4, ..Made::default() };
        let made = graph.input.iter().map(|own| (&*own.name, input)).collect();
        let (pending, objection, caveats) = Default::default();
        Self { readers, made, pending, objection, caveats }
    }

    /// Takes note of a node that has run, and of its first result.
    pub fn see(&mut self, n: usize, node: &'a proto::Node, call: &Call, result: Option<&Tensor>) {
        if self.objection.is_some() {
            return;
        }
        let word = |why| {
            let (place, operator) = (order::place(n, node), excerpt(&node.op_type, 100));
            format!("{place}: onnxruntime's bits are not known for {operator}{why}")
        };
        match self.check(node, call, result) {
            Err(why) => self.objection = Some(word(why.to_string())),
            Ok(made) => {
                if node.op_type == "MatMul" && self.source(node, 0).factor.is_some() {
                    let why = " of a tensor that was scaled, since it joins the two".to_owned();
                    self.pending.insert(&node.output[0], word(why));
                }
                if node.op_type == "QuantizeLinear"
                    && result.is_some_and(|own| own.is_computed() && own.element == Element::Int8)
                {
                    self.pending.insert(&node.output[0], word(LONE_INT8.to_owned()));
                }
                self.made.extend(node.output.iter().map(|name| (&**name, made)));
            }
        }
    }

    pub fn finish(self) -> Vetting {
        match self.objection.or(self.pending.into_values().min()) {
            Some(objection) => Vetting::Failed(objection),
            None => Vetting::Passed(self.caveats.into_iter().map(str::to_owned).collect()),
        }
    }

    fn source(&self, node: &proto::Node, k: usize) -> Made<'a> {
        node.input.get(k).and_then(|name| self.made.get(&**name)).copied().unwrap_or_default()
    }

    fn is_read_once(&self, name: &str) -> bool {
        self.readers.get(name) == Some(&1)
    }

    /// An error has the end of the sentence that refuses it.
    fn check(
        &mut self,
        node: &'a proto::Node,
        call: &Call,
        result: Option<&Tensor>,
    ) -> Result<Made<'a>> {
        let (operator, tensors) = (&*node.op_type, || call.operands.iter().flatten());
        let is_among = |list: &str| list.split_whitespace().any(|name| name == operator);
        let is_computed = tensors().any(Tensor::is_computed);
        let is_known = is_among(MOVES) || is_among(EXACT) || (is_computed && is_among(COMPUTED));
        let is_marked = node.metadata_props.iter().any(|entry| entry.key.starts_with("everyfloat"));
        if !is_known || is_marked {
            refuse!("");
        }
        let moves_constants = !is_computed && (is_among(MOVES) || operator == "Constant");
        let is_other = |own: &&Tensor| own.element.is_float() && own.element != Element::Fp32;
        if let Some(other) = tensors().chain(result).find(is_other).filter(|_| !moves_constants) {
            refuse!(" in {}", other.element);
        }

        let sources = Vec::from_iter((0..node.input.len()).map(|k| self.source(node, k)));
        let stays = |(made, own): (&Made, &Option<Tensor>)| {
            !made.is_folded() || own.as_ref().is_some_and(Tensor::is_computed)
        };
        let is_constant = !result.is_some_and(Tensor::is_computed);
        let has_computed_shape = matches!(operator, "Reshape" | "Expand" | "Squeeze" | "Unsqueeze")
            && sources.get(1).is_some_and(|shape| !matches!(shape.by, "" | "Constant"));
        let inherited = Made {
            is_unfolded: is_constant && sources.iter().zip(&call.operands).any(stays),
            is_reshaped: has_computed_shape || sources.iter().any(|made| made.is_reshaped),
            ..Made::default()
        };
        let first = sources.first().copied().unwrap_or_default();
        if let Some(moved) = is_among(MOVES).then_some(first).or(passed_on(call, &sources)) {
            let Made { is_unfolded, is_reshaped, .. } = inherited;
            return Ok(Made { is_moved: true, is_unfolded, is_reshaped, ..moved });
        }
        let reads_codes = sources.iter().any(|made| made.by == "DequantizeLinear");
        let on_codes = match operator {
            "Relu" | "Clip" => first.on_codes,
            _ => (reads_codes && is_computed && is_among(JOINED_WITH_CODES)).then_some(operator),
        };
        let made = Made { by: operator, on_codes, ..inherited };
        match operator {
            "QuantizeLinear" | "DequantizeLinear" => self.coding(node, call, result, made),
            _ if !is_computed => Ok(made),
            "MatMul" | "Gemm" | "Conv" => self.product(node, call, made),
            "QLinearMatMul" | "QLinearConv" | "QGemm" => {
                if call.operand(3)?.is_computed() {
                    refuse!(" unless its second factor is constant");
                }
                self.mind_saturation(call.operand(3)?);
                Ok(made)
            }
            // It is dropped, and the product is joined with the codes after it.
            "Relu" if first.is_product() && first.coding.is_some() => {
                if first.is_moved || !self.is_read_once(&node.output[0]) {
                    refuse!(" unless it stands right between a product of codes and its codes");
                }
                Ok(first)
            }
            "Add" | "Sum" => self.sum(node, call, &sources).map(|()| made),
            "Mul" | "Div" => self.scaling(call, &sources, made),
            _ => self.function(call, first).map(|()| made),
        }
    }

    fn product(&mut self, node: &proto::Node, call: &Call, made: Made<'a>) -> Result<Made<'a>> {
        let (data, weights, addend) = (call.operand(0)?, call.operand(1)?, call.optional(2));
        let [of_data, of_weights] = [0, 1].map(|k| self.source(node, k));
        let is_coded = [of_data, of_weights].map(|own| own.by == "DequantizeLinear");
        match node.op_type.as_str() {
            _ if weights.is_computed() || !data.is_computed() => {
                refuse!(" unless its second operand is constant")
            }
            _ if of_weights.is_unfolded => refuse!(
                " with weights that are also inputs, or that it works out at each run; store them"
            ),
            _ if is_coded.contains(&true) => {
                let is_direct = is_coded == [true; 2] && !of_data.is_moved && !of_weights.is_moved;
                if !(is_direct && self.is_read_once(&node.output[0])) {
                    refuse!(" unless it stands right between its codes");
                }
                let of_bias = self.source(node, 2);
                let is_plain =
                    of_bias.is_folded() || (of_bias.is_from_int32 && !of_bias.is_unfolded);
                if addend.is_some_and(|bias| bias.rank() != 1 || !is_plain) {
                    refuse!(" of codes, unless its bias is a stored list of floats or of int32");
                }
            }
            "Conv" => refuse!(" of floats, whose sums depend on the processor"),
            _ => {}
        }
        if node.op_type == "Conv" {
            return Ok(Made { coding: of_data.coding, ..made });
        }
        if weights.rank() != 2
            || [call.finite("alpha", 1.0)?, call.finite("beta", 1.0)?] != [1.0; 2]
        {
            refuse!(" unless its weights are one matrix, with an `alpha` and a `beta` of 1");
        }
        let is_long = weights.shape[usize::from(call.flag("transB")?)] > SHORT;
        if is_long && addend.is_some_and(Tensor::is_computed) {
            refuse!(" of over {SHORT} terms and a computed addend");
        }
        let is_flat = data.rank() == 2 && !of_data.is_reshaped;
        Ok(Made { is_long: is_long && addend.is_none(), is_flat, coding: of_data.coding, ..made })
    }

    /// A `MatMul` of two matrices and the `Add` of a row become a `Gemm`, as they become a layer here.
    fn sum(&mut self, node: &'a proto::Node, call: &Call, sources: &[Made]) -> Result<()> {
        for (k, made) in sources.iter().enumerate().filter(|(_, made)| made.is_product()) {
            let is_row = |own: &Tensor| {
                !own.is_computed()
                    && own.rank() == 1
                    && call.optional(k).and_then(|sums| sums.shape.last()) == Some(&own.len())
            };
            let becomes_gemm = (&*node.op_type, made.by) == ("Add", "MatMul")
                && made.is_flat
                && !made.is_moved
                && self.is_read_once(&node.input[k])
                && call.optional(1 - k).is_some_and(is_row);
            match becomes_gemm {
                _ if made.coding.is_some() => {
                    refuse!(" of a product of codes; use a Gemm with a bias")
                }
                true => drop(self.pending.remove(&*node.input[k])),
                false if made.is_long => {
                    refuse!(" of a product of over {SHORT} terms, unless it adds a row to a matrix")
                }
                false => {}
            }
        }
        Ok(())
    }

    fn scaling(&mut self, call: &Call, sources: &[Made], made: Made<'a>) -> Result<Made<'a>> {
        let number =
            |k| call.optional(k)?.floats().ok().filter(|all| all.len() == 1).map(|all| all[0]);
        let is_product = call.node.op_type == "Mul";
        let factor = number(1).or(number(0).filter(|_| is_product));
        let has = |test: fn(&Made) -> bool| sources.iter().any(test);
        if factor.is_some() && has(|own| own.by == "MatMul") {
            refuse!(" of a MatMul and one number, since it joins the two");
        }
        if is_product && has(|own| own.is_reciprocal) {
            refuse!(" by 1/x, which it turns into a division");
        }
        if factor.is_some_and(|factor| (factor - 0.044715).abs() < 1e-4) {
            refuse!(
                " in a GELU that is written out, which it replaces; export with operator set 20"
            );
        }
        if is_product && has(|own| own.by == "Sigmoid") {
            self.caveats.insert(SILU);
        }
        Ok(Made { factor, is_reciprocal: !is_product && number(0) == Some(1.0), ..made })
    }

    fn function(&mut self, call: &Call, first: Made) -> Result<()> {
        let is_root_of_two =
            |factor: f64| [0.5, 2.0].iter().any(|y| (factor * factor - y).abs() < 0.01);
        match call.node.op_type.as_str() {
            "Erf" if first.factor.is_some_and(is_root_of_two) => {
                refuse!(
                    " in a GELU that is written out, which it replaces; export with operator set 20"
                )
            }
            "Pow" if call.operand(1)?.len() != 1 => refuse!(" with several exponents"),
            "Pow"
                if call.operand(1)?.floats().is_ok_and(|exponent| exponent == [3.0])
                    && call.operand(0)?.shape.last().is_none_or(|&length| length == 1) =>
            {
                refuse!(" by 3 where the last axis has length 1, for which it calls the C library")
            }
            "Softmax" => drop(self.caveats.insert(SOFTMAX)),
            "Swish" => drop(self.caveats.insert(SILU)),
            "LayerNormalization" => {
                let data = call.operand(0)?;
                let run = &data.shape[data.axis(call.int("axis")?.unwrap_or(-1))?..];
                if data.rank() == 3 && first.by == "Add" {
                    refuse!(" of a sum with three axes, since it joins the two");
                }
                if call.operands[1..].iter().flatten().any(|own| own.shape != run)
                    || call.is_read.iter().skip(1).any(|&is_read| is_read)
                    || call.element("stash_type")?.is_some_and(|own| own != Element::Fp32)
                {
                    refuse!(
                        " with a scale that is broadcast, further results or another `stash_type`"
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// `QuantizeLinear` and `DequantizeLinear`.
    fn coding(
        &mut self,
        node: &proto::Node,
        call: &Call,
        result: Option<&Tensor>,
        made: Made<'a>,
    ) -> Result<Made<'a>> {
        let (data, source) = (call.operand(0)?, self.source(node, 0));
        let is_quantizing = node.op_type == "QuantizeLinear";
        let element = result.filter(|_| is_quantizing).unwrap_or(data).element;
        let is_bias = element == Element::Int32 && !data.is_computed();
        if !(matches!(element, Element::Int8 | Element::Uint8) || is_bias)
            || call.flag("block_size")?
        {
            refuse!(" with blocks, or with other codes than those of 8 bits");
        }
        let zero_point = call.optional(2).map(Tensor::integers).transpose()?.unwrap_or(&[0]);
        if is_bias && zero_point.iter().any(|&zero| zero != 0) {
            refuse!(" of int32 with a zero point, which it ignores in a bias");
        }
        if !data.is_computed() {
            self.mind_saturation(data);
            return Ok(Made { is_from_int32: is_bias, ..made });
        }
        let (&[scale], &[zero_point]) = (call.operand(1)?.floats()?, zero_point) else {
            refuse!(" with several scales for its activations");
        };
        let coding = Some((element, scale, zero_point));
        // On x86 it has no kernels for int8, and turns each lone pair of these nodes into uint8.
        let is_lone = self.is_read_once(&node.output[0])
            && call.optional(2).is_some()
            && (is_quantizing
                || (source.by == "QuantizeLinear" && !source.is_moved && source.coding == coding));
        if element == Element::Int8 && !is_lone {
            refuse!("{LONE_INT8}");
        }
        match source {
            _ if !is_quantizing => drop(self.pending.remove(&*node.input[0])),
            Made { on_codes: Some(operator), .. } => {
                refuse!(" after {operator} of codes, which it makes one operator on integers")
            }
            Made { by: "DequantizeLinear", coding: before, .. } if before != coding => {
                refuse!(" of other codes, since it merges their scales")
            }
            Made { coding: Some((before, ..)), is_moved, .. }
                if source.is_product() && (is_moved || before != element) =>
            {
                refuse!(" unless it follows its product at once, and keeps the type of the codes")
            }
            _ => {}
        }
        Ok(Made { coding, ..made })
    }

    /// AVX2 adds two products of uint8 and int8 in 16 bits.
    fn mind_saturation(&mut self, weights: &Tensor) {
        let is_large = |codes: &[i64]| codes.iter().any(|code| code.abs() > 64);
        if weights.element == Element::Int8
            && weights.rank() > 1
            && weights.integers().is_ok_and(is_large)
        {
            self.caveats.insert(SATURATION);
        }
    }
}

/// Where a node adds 0 or multiplies by 1, its other operand. onnxruntime drops such a node.
fn passed_on<'a>(call: &Call, sources: &[Made<'a>]) -> Option<Made<'a>> {
    let (neutral, places) = match call.node.op_type.as_str() {
        "Add" => (0.0, 0..2),
        "Sub" => (0.0, 1..2),
        "Mul" => (1.0, 0..2),
        "Div" => (1.0, 1..2),
        _ => return None,
    };
    let is_neutral = |own: &Tensor| own.floats().is_ok_and(|all| all == [neutral]);
    let mut places = places.filter(|&k| call.optional(k).is_some_and(is_neutral));
    places.find(|&k| sources[k].is_folded()).map(|k| sources[1 - k])
}

impl Made<'_> {
    /// For a constant: whether onnxruntime takes it as stored.
    fn is_folded(&self) -> bool {
        !self.is_unfolded && self.by != "DequantizeLinear"
    }

    fn is_product(&self) -> bool {
        matches!(self.by, "MatMul" | "Gemm" | "Conv")
    }
}
