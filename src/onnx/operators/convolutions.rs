//! Convolutions, as one layer that runs on each patch of the image.

use super::matrices::dense_neurons;
use super::windows::{Tap, Windows};
use crate::error::{Result, refuse};
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::tensor::{self, Tensor};

pub(super) fn conv(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, weights, groups) = operands(call)?;
    if weights.shape[1] * groups != data.shape[1] {
        return misfit(data, weights, groups);
    }
    let windows = Windows::sliding(call, &data.shape[2..], &weights.shape[2..], builder)?;
    let rows = weights.reshaped(vec![weights.shape[0], weights.shape[1..].iter().product()])?;
    convolve(builder, data, &windows, &rows, call.optional(2), groups)
}

pub(super) fn conv_transpose(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, weights, groups) = operands(call)?;
    if weights.shape[0] != data.shape[1] {
        return misfit(data, weights, groups);
    }
    let windows = Windows::transposed(call, &data.shape[2..], &weights.shape[2..], builder)?;
    // These weights have the input channels first, and a neuron needs those of one output channel.
    let (inputs, outputs) = (weights.shape[0] / groups, weights.shape[1]);
    let taps = weights.shape[2..].iter().product();
    let by_group = weights.reshaped(vec![groups, inputs, outputs, taps])?;
    let rows = builder.permuted(&by_group, &[0, 2, 1, 3])?;
    let rows = rows.reshaped(vec![groups * outputs, inputs * taps])?;
    convolve(builder, data, &windows, &rows, call.optional(2), groups)
}

/// The images, the weights and the number of groups.
fn operands<'a>(call: &'a Call) -> Result<(&'a Tensor, &'a Tensor, usize)> {
    let (data, weights) = (call.operand(0)?, call.operand(1)?);
    let groups = tensor::length(call.int("group")?.unwrap_or(1))?;
    let has_whole_groups =
        |channels: usize| channels > 0 && channels.checked_rem(groups) == Some(0);
    if data.rank() < 3 || weights.rank() != data.rank() || !has_whole_groups(weights.shape[0]) {
        return misfit(data, weights, groups);
    }
    if let Some(stated) = call.ints("kernel_shape")?.map(tensor::shape).transpose()?
        && stated != weights.shape[2..]
    {
        refuse!("`kernel_shape` is {stated:?}, but the weights have shape {:?}", weights.shape);
    }
    weights.floats()?;
    Ok((data, weights, groups))
}

fn misfit<T>(data: &Tensor, weights: &Tensor, groups: usize) -> Result<T> {
    refuse!(
        "weights of shape {:?} don't fit an input of shape {:?}, with `group` {groups}",
        weights.shape,
        data.shape
    )
}

/// Runs a neuron for each output channel, with a row of `weights` each, on every patch.
fn convolve(
    builder: &mut Builder,
    data: &Tensor,
    windows: &Windows,
    weights: &Tensor,
    biases: Option<&Tensor>,
    groups: usize,
) -> Result<Tensor> {
    let (images, channels) = (data.shape[0], data.shape[1]);
    let area: usize = data.shape[2..].iter().product();
    let size = tensor::count(&[images, channels, windows.iter().len(), windows.size])?;
    builder.budget.spend(size, 1)?;
    let mut offsets = Vec::with_capacity(size);
    for image in 0..images.min(size) {
        for window in windows.iter() {
            for channel in image * channels..(image + 1) * channels {
                offsets.extend(window.iter().map(|tap| match tap {
                    Tap::Image(offset) => channel * area + offset,
                    Tap::Padding | Tap::Beyond => data.len(),
                }));
            }
        }
    }
    let patches = builder.picked_or(data, offsets, &Tensor::scalar(data.element, 0.0))?;
    let neurons = dense_neurons(builder, weights, biases)?;
    let (outputs, positions) = (neurons.len(), windows.iter().len());
    let results = builder.layer(neurons, (images * positions, groups), &patches)?;
    builder.add_skipped(data, &patches);
    let results =
        builder.permuted(&results.reshaped(vec![images, positions, outputs])?, &[0, 2, 1])?;
    results.reshaped([&[images, outputs], &*windows.shape].concat())
}
