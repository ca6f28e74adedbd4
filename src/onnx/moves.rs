//! The ways of rearranging tensors that operators share. None adds arithmetic to the graph.

use std::rc::Rc;

use super::axes::OpenAxis;
use super::builder::Builder;
use super::tensor::{self, Content, Tensor};
use crate::error::{Result, refuse};
use crate::model::Operator;

impl Builder<'_> {
    /// For each element of `shape`, the sum of `offset(axis, index)` over its axes.
    pub fn offsets(
        &mut self,
        shape: &[usize],
        offset: impl Fn(usize, usize) -> usize,
    ) -> Result<Vec<usize>> {
        let count = tensor::count(shape)?;
        self.budget.spend(count, 1)?;
        let mut offsets = vec![0; count.min(1)];
        for (axis, &length) in shape.iter().enumerate().filter(|_| count > 0) {
            let steps: Vec<_> = (0..length).map(|index| offset(axis, index)).collect();
            let mut longer = Vec::with_capacity(offsets.len() * length);
            for start in offsets {
                longer.extend(steps.iter().map(|step| start + step));
            }
            offsets = longer;
        }
        Ok(offsets)
    }

    /// A tensor of `shape` and of the rank of `data`, which takes the index `source(axis, index)`
    /// on each axis of `data`.
    pub fn indexed(
        &mut self,
        data: &Tensor,
        shape: Vec<usize>,
        source: impl Fn(usize, usize) -> usize,
    ) -> Result<Tensor> {
        let strides = tensor::strides(&data.shape);
        let offsets = self.offsets(&shape, |axis, index| source(axis, index) * strides[axis])?;
        data.picked(&offsets).reshaped(shape)
    }

    pub fn broadcast_to(&mut self, data: &Tensor, shape: &[usize]) -> Result<Tensor> {
        if tensor::broadcast(&data.shape, shape)? != shape {
            refuse!("shape {:?} does not broadcast to {shape:?}", data.shape);
        }
        if tensor::count(shape)? == data.len() {
            return data.reshaped(shape.to_vec());
        }
        data.picked(&self.broadcast_offsets(&data.shape, shape)?).reshaped(shape.to_vec())
    }

    /// For each element of the shape `to`, the element of the shape `from` that broadcasts to it.
    pub fn broadcast_offsets(&mut self, from: &[usize], to: &[usize]) -> Result<Vec<usize>> {
        let from = [&vec![1; to.len() - from.len()], from].concat();
        let strides = tensor::strides(&from);
        self.offsets(to, |axis, index| index % from[axis] * strides[axis])
    }

    /// The shape that operands broadcast to.
    pub fn common_shape(&self, operands: &[&Tensor]) -> Result<Vec<usize>> {
        let widen = |shape: Vec<_>, operand: &&Tensor| tensor::broadcast(&shape, &operand.shape);
        let shape = operands.iter().try_fold(Vec::new(), widen)?;
        let stretched_batch = |operand: &&Tensor| {
            let batch = self.batch_of(operand)?;
            (shape[shape.len() - operand.rank() + batch.position] != 1).then_some(batch)
        };
        if let Some(axis) = operands.iter().find_map(stretched_batch) {
            refuse!(
                "it broadcasts an input whose open axis may not be a batch; give its length with \
                 {}, or export the model with a fixed shape",
                axis.flag()
            );
        }
        Ok(shape)
    }

    /// The open batch of a tensor that is one of the model's inputs.
    fn batch_of(&self, tensor: &Tensor) -> Option<&OpenAxis> {
        let values = tensor.values()?;
        let (input, axis) = self.batches.get(values.first()?)?;
        (input.shape == tensor.shape && Rc::ptr_eq(input.values()?, values)).then_some(axis)
    }

    /// Applies an operator to each element of operands that broadcast to one shape. With
    /// `saturate`, constants load as bounds do.
    pub fn elementwise(
        &mut self,
        operator: Operator,
        operands: &[&Tensor],
        saturate: bool,
    ) -> Result<Tensor> {
        let shape = self.common_shape(operands)?;
        let operands = self.alike(operands, saturate)?;
        let spread = operands.iter().map(|operand| self.broadcast_to(operand, &shape));
        let operands = spread.collect::<Result<Vec<_>>>()?;
        self.apply(operator, &Vec::from_iter(&operands))?.reshaped(shape)
    }

    /// The tensor whose axis k is axis `order[k]` of `data`.
    pub fn permuted(&mut self, data: &Tensor, order: &[usize]) -> Result<Tensor> {
        let shape = order.iter().map(|&axis| data.shape[axis]).collect::<Vec<_>>();
        if order.iter().filter(|&&axis| data.shape[axis] != 1).is_sorted() {
            return data.reshaped(shape);
        }
        let strides = tensor::strides(&data.shape);
        let offsets = self.offsets(&shape, |axis, index| index * strides[order[axis]])?;
        data.picked(&offsets).reshaped(shape)
    }

    /// Undoes [`permuted`](Self::permuted).
    pub fn unpermuted(&mut self, data: &Tensor, order: &[usize]) -> Result<Tensor> {
        self.permuted(data, &inverse(order))
    }

    /// One list of the elements of all `parts`.
    pub fn joined(&mut self, parts: &[&Tensor]) -> Result<Tensor> {
        let parts = self.alike(parts, false)?;
        let count = tensor::count(&[parts.iter().map(Tensor::len).sum()])?;
        self.budget.spend(count, 1)?;
        let (element, each) = (parts[0].element, parts.iter());
        Ok(match parts[0].content {
            Content::Floats(_) => {
                Tensor::of_floats(element, each.flat_map(Tensor::floats).flatten().copied())
            }
            Content::Integers(_) => {
                Tensor::of_integers(element, each.flat_map(Tensor::integers).flatten().copied())
            }
            Content::Computed(_) => {
                let values = each.flat_map(Tensor::values).flat_map(|values| values.iter());
                Tensor::of_values(element, values.copied())
            }
        })
    }

    /// The list of the elements of `data` at these offsets. One beyond its end gives `filler`.
    pub fn picked_or(
        &mut self,
        data: &Tensor,
        mut offsets: Vec<usize>,
        filler: &Tensor,
    ) -> Result<Tensor> {
        let end = data.len();
        if offsets.iter().all(|&at| at < end) {
            return Ok(data.picked(&offsets));
        }
        offsets.iter_mut().for_each(|at| *at = end.min(*at));
        Ok(self.joined(&[data, filler])?.picked(&offsets))
    }

    /// Puts together a list that was computed in parts. Each part comes with its elements' places.
    pub fn merged(&mut self, parts: &[(Vec<usize>, Tensor)]) -> Result<Tensor> {
        let places: Vec<_> = parts.iter().flat_map(|(places, _)| places).copied().collect();
        let parts: Vec<_> = parts.iter().map(|(_, part)| part).collect();
        Ok(self.joined(&parts)?.picked(&inverse(&places)))
    }
}

fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    permutation.iter().enumerate().for_each(|(k, &place)| inverse[place] = k);
    inverse
}
