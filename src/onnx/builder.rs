//! The graph that an import is building.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::axes::OpenAxis;
use super::budget::{self, Budget};
use super::call::Call;
use super::element::{Element, is_wide};
use super::ends::Codings;
use super::folding;
use super::own::INNER_TYPE_KEY;
use super::proto::look_up;
use super::storage::Storage;
use super::tensor::{self, Codes, Content, Tensor};
use crate::error::{Error, Result, refuse};
use crate::model::{
    Activation, Coding, Constant, Layer, Neuron, Node, Operator, Reduction, ValueId,
};
use crate::number::{Format, Value};

pub(super) struct Builder<'a> {
    pub budget: Budget,
    pub storage: Storage<'a>,
    pub steps: Vec<DraftNode>,
    /// Where the next steps come from.
    pub origin: Origin,
    /// The inputs with an open axis that is taken as a batch of one, each by its first value.
    pub batches: BTreeMap<ValueId, (Tensor, OpenAxis)>,
    /// The shape of each image that windows slide over.
    pub images: Vec<Vec<usize>>,
    /// Whether the model is a graph that everyfloat wrote, whose nodes state their own types.
    pub is_exported_graph: bool,
    /// Whether some constants were dequantized, or cast up from a narrow type.
    pub has_quantized_weights: bool,
    /// Whether the next steps are [pinned](Node::is_pinned).
    pub is_pinning: bool,
    /// The scales that codes are made with, and read with.
    pub codings: Codings,
    /// The values that are sums of products of codes, as integers or cast to fp32.
    pub integer_sums: HashSet<ValueId>,
    /// The values that are scales for those.
    pub dynamic_scales: HashSet<ValueId>,
    /// The number of values so far.
    pub values: usize,
    /// The values that are codes, in order.
    codes: Vec<Range<ValueId>>,
}

/// A node of the graph, before layers take in their biases and activations.
pub(super) struct DraftNode {
    pub node: Node,
    /// What an [`Operator::Layer`] runs. Until the graph is finished, its index is 0.
    pub layer: Option<Layer>,
    pub bias: Bias,
    pub origin: Origin,
}

/// A step's part in the rule that `MatMul` and the `Add` of a constant after it are one layer.
#[derive(PartialEq)]
pub(super) enum Bias {
    Settled,
    /// It is a matrix product, whose results make up this tensor.
    Awaited(Rc<[ValueId]>),
    /// It only adds a constant to each value. Those may have codes.
    Offered(Option<Codes>),
}

/// The model's node that a step came from.
#[derive(Clone, Default)]
pub(super) struct Origin {
    pub name: String,
    pub operator: String,
    /// The type that the node's metadata states, which replaces that of its tensors.
    pub stated_type: Option<Format>,
}

impl DraftNode {
    pub fn width(&self) -> usize {
        self.node.width(self.layer.as_slice())
    }
}

impl<'a> Builder<'a> {
    pub fn new(storage: Storage<'a>, budget: Budget, is_exported_graph: bool) -> Self {
        let (steps, origin, batches, images, has_quantized_weights, codes) = Default::default();
        Self {
            budget,
            storage,
            steps,
            origin,
            batches,
            images,
            is_exported_graph,
            has_quantized_weights,
            is_pinning: false,
            codings: Codings::default(),
            integer_sums: HashSet::new(),
            dynamic_scales: HashSet::new(),
            values: 0,
            codes,
        }
    }

    /// A list of `count` values that have no numbers yet. The inputs must be numbered first.
    pub fn new_values(&mut self, element: Element, count: usize) -> Tensor {
        let first = self.values;
        self.values += count;
        Tensor::of_values(element, first as ValueId..self.values as ValueId)
    }

    /// The list of an operator's results, for operands that are [alike](Self::alike). They are
    /// constants if the operands are.
    pub fn apply(&mut self, operator: Operator, operands: &[&Tensor]) -> Result<Tensor> {
        self.add(operator, None, operands)
    }

    /// The list of a layer's results. See [`Operator::Layer`].
    pub fn layer(
        &mut self,
        neurons: Vec<Neuron>,
        (vectors, groups): (usize, usize),
        operand: &Tensor,
    ) -> Result<Tensor> {
        if neurons.is_empty() || operand.len() == 0 {
            refuse!("it has no weights, or no values to multiply them with");
        }
        let layer = Layer::new(Activation::None, neurons);
        self.add(Operator::Layer { index: 0, vectors, groups }, Some(layer), &[operand])
    }

    /// Has `build` add steps that run in their own types in every arithmetic.
    pub fn pinned<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = std::mem::replace(&mut self.is_pinning, true);
        let built = build(self);
        self.is_pinning = before;
        built
    }

    /// The codes of `element` that are nearest to some `numbers` of fp32, with `zero_point` added.
    pub fn codes_near(
        &mut self,
        numbers: &Tensor,
        element: Element,
        zero_point: i32,
    ) -> Result<Tensor> {
        let coding = Coding::new(element.to_string().parse()?, vec![Value::ONE], vec![zero_point]);
        let operator = Operator::quantize(coding, None);
        Ok(self
            .pinned(|builder| builder.elementwise(operator, &[numbers], false))?
            .retyped(element))
    }

    /// Gives the newest step, which is a layer on `patches` of `whole`, the values that it skips.
    pub fn add_skipped(&mut self, whole: &Tensor, patches: &Tensor) {
        let (Some(whole), Some(patches)) = (whole.values(), patches.values()) else { return };
        let mut skipped = BTreeSet::from_iter(whole.iter().copied());
        patches.iter().for_each(|value| _ = skipped.remove(value));
        if let Some(step) = self.steps.last_mut().filter(|_| !skipped.is_empty()) {
            step.node.operands.push(Vec::from_iter(skipped));
        }
    }

    /// Pays for `count` neurons of `terms` terms each, and then makes them.
    pub fn neurons(
        &mut self,
        count: usize,
        terms: usize,
        neuron: impl FnMut(usize) -> Neuron,
    ) -> Result<Vec<Neuron>> {
        self.budget.spend(count, budget::NEURON + terms * budget::PARAMETER)?;
        Ok((0..count).map(neuron).collect())
    }

    /// Whether a tensor of integers has quantized values or their sums, and not just truth values.
    pub fn holds_codes(&self, tensor: &Tensor) -> bool {
        let values = tensor.values().filter(|_| !tensor.element.is_float());
        let is_quantized =
            |value: &ValueId| self.is_code(*value) || self.integer_sums.contains(value);
        values.is_some_and(|values| values.iter().any(is_quantized))
    }

    fn is_code(&self, value: ValueId) -> bool {
        let next = self.codes.partition_point(|codes| codes.end <= value);
        self.codes.get(next).is_some_and(|codes| codes.contains(&value))
    }

    /// The [inner type](Operator::inner_type) of a node that ONNX has compute in `stated`, and that
    /// would otherwise compute in `usual`.
    pub fn inner_type(
        &self,
        call: &Call,
        stated: Element,
        usual: Element,
    ) -> Result<Option<Format>> {
        if self.is_exported_graph {
            let recorded = look_up(&call.node.metadata_props, INNER_TYPE_KEY).map(str::parse);
            return recorded.transpose().map_err(|e: Error| e.at(INNER_TYPE_KEY));
        }
        match stated.format().filter(|&format| is_wide(format)) {
            _ if stated == usual => Ok(None),
            None => refuse!("it computes in {stated}, where fp16, bf16, fp32 or fp64 is needed"),
            wide => Ok(wide),
        }
    }

    /// Says what the newest step has to do with biases.
    pub fn mark(&mut self, bias: Bias) {
        if let Some(step) = self.steps.last_mut() {
            step.bias = bias;
        }
    }

    /// Gives operands one type, and loads the constants among them unless all are constants.
    pub fn alike(&mut self, operands: &[&Tensor], saturate: bool) -> Result<Vec<Tensor>> {
        let computed = operands.iter().find(|operand| operand.is_computed());
        let element = computed.unwrap_or(&operands[0]).element;
        let are_codes = operands.iter().any(|operand| self.holds_codes(operand));
        let match_up = |operand: &&Tensor| {
            // A constant is exact whatever its type, so a slip there leaves no doubt.
            let is_near =
                !operand.is_computed() && operand.element.is_float() == element.is_float();
            if operand.element != element && !is_near {
                refuse!("its operands are {element} and {}, and must be alike", operand.element);
            }
            let operand = operand.retyped(element);
            if are_codes && !operand.is_computed() {
                // Constants among codes, such as padding, must escape the format too.
                let numbers = operand.retyped(Element::Fp32);
                let loaded = self.pinned(|builder| builder.load(&numbers, false))?;
                return self.codes_near(&loaded, element, 0);
            }
            if computed.is_some() { self.load(&operand, saturate) } else { Ok(operand) }
        };
        operands.iter().map(match_up).collect()
    }

    /// The tensor as values of the graph. With `saturate`, constants load as bounds do.
    pub fn load(&mut self, tensor: &Tensor, saturate: bool) -> Result<Tensor> {
        let numbers = match &tensor.content {
            Content::Computed(_) => return Ok(tensor.clone()),
            Content::Integers(integers) if integers.iter().any(|n| !(0..=1).contains(n)) => {
                return not_floating_point(tensor.element);
            }
            Content::Floats(_) | Content::Integers(_) => tensor.retyped(Element::Fp64),
        };
        self.budget.spend(tensor.len(), budget::PARAMETER)?;
        let values = numbers.floats()?.iter().map(|&n| Constant::from(Value::from(n))).collect();
        let operator = Operator::Constants { values, saturate };
        let node = Node { operator, operands: Vec::new(), own_type: None, is_pinned: false };
        self.push(node, None, tensor.element)?.reshaped(tensor.shape.clone())
    }

    fn add(
        &mut self,
        operator: Operator,
        layer: Option<Layer>,
        operands: &[&Tensor],
    ) -> Result<Tensor> {
        let (element, size) = (operands[0].element, operands[0].len());
        if !operands[0].is_computed() && folding::divides_by_zero(&operator, operands) {
            // As a node, it leaves undecided whatever depends on it.
            let loaded = operands.iter().map(|operand| self.load(operand, false));
            let loaded = loaded.collect::<Result<Vec<_>>>()?;
            return self.add(operator, layer, &Vec::from_iter(&loaded));
        }
        if !operands[0].is_computed() {
            let operations = match (&operator, &layer) {
                (&Operator::Layer { vectors, .. }, Some(layer)) => vectors * layer.term_count(),
                _ => size * operands.len(),
            };
            self.budget.spend(operations, folding::cost(&operator, element))?;
            return folding::work_out(operator, layer, operands);
        }
        let reads_codes = operands.iter().any(|operand| self.holds_codes(operand));
        let mut values =
            operands.iter().flat_map(|operand| operand.values()).flat_map(|all| all.iter());
        let is_supported = match reads_codes {
            true => operator.takes_extremes() && values.all(|&value| self.is_code(value)),
            false => element.is_float() || only_chooses(&operator),
        };
        if !is_supported {
            return not_floating_point(element);
        }
        let gives_codes = reads_codes || matches!(operator, Operator::Quantize { .. });
        // A value is listed in four bytes.
        self.budget.spend(size.div_ceil(4), operands.len())?;
        let operands = operands.iter().flat_map(|operand| operand.values());
        let operands = operands.map(|values| values.to_vec()).collect();
        let first = self.values as ValueId;
        let results = self.push(
            Node { operator, operands, own_type: None, is_pinned: false },
            layer,
            element,
        )?;
        self.codes.extend(gives_codes.then_some(first..self.values as ValueId));
        Ok(results)
    }

    fn push(&mut self, node: Node, layer: Option<Layer>, element: Element) -> Result<Tensor> {
        let own_type = self.own_type(element);
        let node = Node { own_type, is_pinned: self.is_pinning && own_type.is_some(), ..node };
        let step = DraftNode { node, layer, bias: Bias::Settled, origin: self.origin.clone() };
        let width = step.width();
        self.budget.spend(1, width + budget::NODE + self.origin.name.len() / 16)?;
        tensor::count(&[self.values + width])?;
        if width > 0 {
            self.steps.push(step);
        }
        Ok(self.new_values(element, width))
    }

    /// The type of a step that works on `element`. Truth values need none.
    fn own_type(&self, element: Element) -> Option<Format> {
        match self.is_exported_graph {
            true => self.origin.stated_type.or(element.format().filter(|&f| !is_wide(f))),
            false => element.format(),
        }
    }
}

/// Whether an operator gives only 0 and 1 where it reads only those.
fn only_chooses(operator: &Operator) -> bool {
    match operator {
        Operator::Binary(operation) => !operation.rounds(),
        Operator::Reduce { reduction, .. } => matches!(reduction, Reduction::Min | Reduction::Max),
        other => *other == Operator::Where,
    }
}

fn not_floating_point<T>(element: Element) -> Result<T> {
    refuse!(
        "it computes in {element} with values that depend on the input; only floating point and \
         truth values are supported there, so quantize a model to the QDQ form"
    )
}
