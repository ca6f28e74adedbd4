//! Operators that do arithmetic, as layers. Nothing is folded into a weight, since that would
//! change the roundings.

use super::node::Node;
use super::shapes;
use super::storage::Storage;
use super::tensor::{self, Content, Element, Tensor};
use crate::error::{Result, refuse};
use crate::model::{Activation, Layer, Neuron};
use crate::number::{Format, Real};

/// The memory of a neuron with one term, in numbers.
const NEURON_SIZE: usize = 8;

/// The layers so far.
pub(super) struct Chain<'a> {
    pub storage: Storage<'a>,
    pub layers: Vec<Layer>,
    pub input: Input,
    /// How many arithmetic operators have run.
    steps: usize,
    /// Whether the last of them was a `MatMul`.
    awaits_bias: bool,
}

/// What later operators must respect of the model's input.
#[derive(Clone, Copy, Default)]
pub(super) struct Input {
    pub format: Option<Format>,
    pub has_open_axis: bool,
}

impl<'a> Chain<'a> {
    pub fn new(storage: Storage<'a>) -> Self {
        Self { storage, layers: Vec::new(), input: Input::default(), steps: 0, awaits_bias: false }
    }

    pub fn is_newest(&self, tensor: &Tensor) -> bool {
        matches!(tensor.content, Content::Computed(steps) if steps == self.steps)
    }

    pub fn matmul(&mut self, node: &Node) -> Result<Tensor> {
        let result = self.product(node.operand(0)?, node.operand(1)?)?;
        self.awaits_bias = true;
        Ok(result)
    }

    /// alpha·A·B + beta·C.
    pub fn gemm(&mut self, node: &Node) -> Result<Tensor> {
        let matrix = |k, transposed| {
            let operand = node.operand(k)?;
            let matrix = match operand.shape.len() {
                2 => operand.clone(),
                // MATLAB passes an input of shape [1, 1, 1, n].
                _ if operand.is_computed() => operand.reshaped(vec![1, operand.len()])?,
                _ => refuse!("operand {k} has shape {:?}, and is not a matrix", operand.shape),
            };
            if node.flag(transposed)? { shapes::permuted(&matrix, &[1, 0]) } else { Ok(matrix) }
        };
        let result = self.product(&matrix(0, "transA")?, &matrix(1, "transB")?)?;
        let biases = node.optional(2).map(|c| spread(c, &result.shape)).transpose()?;
        let factor = |name| Real::try_from(f64::from(node.float(name)?.unwrap_or(1.0)));
        let (alpha, beta, one) = (factor("alpha")?, factor("beta")?, Real::from(1));
        let width = result.len();
        match biases {
            None if alpha == one => {}
            Some(biases) if alpha == one && beta == one => self.set_biases(biases),
            None => self.push(width, width, |n| Neuron::sparse([(n, alpha.clone())], None))?,
            Some(biases) => {
                // C joins the layer as constant neurons, so that beta·C is a rounded product too.
                let constants = biases.into_iter().map(|bias| Neuron::sparse([], Some(bias)));
                self.newest_neurons().extend(constants);
                let terms = |n| [(n, alpha.clone()), (width + n, beta.clone())];
                self.push(width, 2 * width, |n| Neuron::sparse(terms(n), None))?;
            }
        }
        Ok(result)
    }

    /// The matrix product of a constant and a computed vector, in either order.
    fn product(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        let (values, constant) = self.split(left, right)?;
        // A vector stands for a row on the left, and for a column on the right.
        let (left_stack, rows, inner) = match &left.shape[..] {
            [stack @ .., rows, inner] => (stack, Some(*rows), Some(*inner)),
            vector => (&[][..], None, vector.first().copied()),
        };
        let (right_stack, right_inner, columns) = match &right.shape[..] {
            [stack @ .., inner, columns] => (stack, Some(*inner), Some(*columns)),
            vector => (&[][..], vector.first().copied(), None),
        };
        let Some(inner) = inner.filter(|_| inner == right_inner) else {
            refuse!("shapes {:?} and {:?} can't be multiplied", left.shape, right.shape);
        };
        let mut shape = tensor::broadcast(left_stack, right_stack)?;
        if values.len() != inner || shape.iter().any(|&length| length != 1) {
            refuse!(
                "shapes {:?} and {:?} multiply several vectors at once; export the model with a \
                 batch size of 1, or a dynamic one",
                left.shape,
                right.shape
            );
        }
        shape.extend(rows.into_iter().chain(columns));
        let (weights, width) = (constant.parameters()?, tensor::count(&shape)?);
        let (neuron_step, term_step) = if left.is_computed() { (1, width) } else { (inner, 1) };
        self.push(width, weights.len(), |n| {
            let row = (0..inner).map(|k| weights[n * neuron_step + k * term_step].clone());
            Neuron::dense(row.collect(), None)
        })?;
        self.advance(values.element, shape)
    }

    /// `Add`, `Sub` or `Mul` of the computed values and a constant, in either order.
    pub fn elementwise(&mut self, operator: &str, node: &Node) -> Result<Tensor> {
        let (left, mut right) = (node.operand(0)?, node.operand(1)?.clone());
        if let Some(axis) = node.int("axis")? {
            // Before operator set 7, this says where the right operand's axes start.
            let rank = left.shape.len() - tensor::position(axis, left.shape.len())?;
            right.shape.resize(rank.max(right.shape.len()), 1);
        }
        let (values, constant) = self.split(left, &right)?;
        let shape = tensor::broadcast(&left.shape, &right.shape)?;
        let width = tensor::count(&shape)?;
        if self.input.has_open_axis && width != values.len() {
            refuse!(
                "it broadcasts an input whose open axis may not be a batch; export the model with a fixed shape"
            );
        }
        self.storage.spend(width.saturating_mul(2))?;
        let (inputs, constants) = (values.broadcast_to(&shape)?, spread(constant, &shape)?);
        if operator == "Add" && self.awaits_bias && width == values.len() {
            self.set_biases(constants);
        } else {
            self.push(width, width, |n| {
                let constant = constants[n].clone();
                let (weight, bias) = match operator {
                    "Mul" => (constant, None),
                    "Sub" if left.is_computed() => (Real::from(1), Some(-constant)),
                    "Sub" => (Real::from(-1), Some(constant)),
                    _ => (Real::from(1), Some(constant)),
                };
                Neuron::sparse([(inputs[n], weight)], bias)
            })?;
        }
        self.advance(values.element, shape)
    }

    pub fn activate(&mut self, activation: Activation, node: &Node) -> Result<Tensor> {
        let values = node.operand(0)?;
        self.check(values)?;
        if self.layers.last().is_none_or(|layer| layer.activation != Activation::None) {
            self.copy(values.len())?;
        }
        let last = self.layers.len() - 1;
        self.layers[last].activation = activation;
        self.advance(values.element, values.shape.clone())
    }

    /// `GreaterOrEqual`, which is the step activation where it compares with zero.
    pub fn step(&mut self, node: &Node) -> Result<Tensor> {
        let (values, threshold) = (node.operand(0)?, node.operand(1)?);
        if threshold.numbers()? != [0.0] {
            refuse!("only a comparison with a single 0 is supported");
        }
        let shape = tensor::broadcast(&values.shape, &threshold.shape)?;
        Ok(Tensor { element: Element::Bool, shape, ..self.activate(Activation::Step, node)? })
    }

    /// Adds a layer that passes its values on.
    pub fn copy(&mut self, width: usize) -> Result<()> {
        self.push(width, width, |n| Neuron::sparse([(n, Real::from(1))], None))
    }

    /// Adds a layer of `width` neurons, which have `terms` terms between them.
    pub fn push(
        &mut self,
        width: usize,
        terms: usize,
        neuron: impl FnMut(usize) -> Neuron,
    ) -> Result<()> {
        self.storage.spend(width.saturating_mul(NEURON_SIZE).saturating_add(terms))?;
        self.layers.push(Layer::new(Activation::None, (0..width).map(neuron).collect()));
        Ok(())
    }

    /// Ends an operator, and gives its result.
    pub fn advance(&mut self, element: Element, shape: Vec<usize>) -> Result<Tensor> {
        if shape.contains(&0) {
            refuse!("its result, of shape {shape:?}, is empty");
        }
        (self.steps, self.awaits_bias) = (self.steps + 1, false);
        Ok(Tensor { element, shape, content: Content::Computed(self.steps) })
    }

    /// Checks that the next layer can read `values`.
    pub fn check(&self, values: &Tensor) -> Result<()> {
        if !values.is_computed() {
            refuse!("it does arithmetic on constants alone; export with constant folding");
        }
        if !self.is_newest(values) {
            refuse!("the graph branches here, but a network must be one chain of layers");
        }
        if values.element.format().is_none() {
            refuse!("it does arithmetic in {}, and not in floating point", values.element);
        }
        if values.element.format() != self.input.format {
            refuse!(
                "it does arithmetic in {}, but a network keeps the type of its input",
                values.element
            );
        }
        Ok(())
    }

    /// The computed operand, and the constant one.
    fn split<'t>(&self, a: &'t Tensor, b: &'t Tensor) -> Result<(&'t Tensor, &'t Tensor)> {
        let (values, constant) = if a.is_computed() { (a, b) } else { (b, a) };
        if constant.is_computed() {
            refuse!(
                "two branches of the graph join here, but a network must be one chain of layers"
            );
        }
        self.check(values).map(|()| (values, constant))
    }

    fn newest_neurons(&mut self) -> &mut Vec<Neuron> {
        let last = self.layers.len() - 1;
        &mut self.layers[last].neurons
    }

    fn set_biases(&mut self, biases: Vec<Real>) {
        for (neuron, bias) in self.newest_neurons().iter_mut().zip(biases) {
            neuron.bias = Some(bias);
        }
    }
}

/// A constant's parameters, broadcast to `shape`.
fn spread(constant: &Tensor, shape: &[usize]) -> Result<Vec<Real>> {
    let parameters = constant.parameters()?;
    Ok(constant.broadcast_to(shape)?.into_iter().map(|at| parameters[at].clone()).collect())
}
