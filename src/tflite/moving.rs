//! The operators that only move values.

use super::import::{Call, misshapen};
use crate::error::{Result, refuse};
use crate::onnx::Setting::{Int, Ints};
use crate::onnx::{Element, Tensor};

pub(super) fn run(call: &mut Call) -> Result<Vec<Tensor>> {
    let data = &call.operand(0)?;
    let result = match call.name {
        "CONCATENATION" => {
            let parts = Vec::from_iter(call.operands.iter().flatten());
            if call.options.get(1, 0i8)? != 0 {
                refuse!("it has a fused activation, which no runtime applies");
            }
            call.draft.run("Concat", &parts, &[("axis", Int(call.options.get(0, 0i32)?.into()))])?
        }
        "PACK" => {
            let axis = call.int(1, 0)?;
            let widen = |part| call.draft.run("Unsqueeze", &[part], &[("axes", Ints(vec![axis]))]);
            let parts = call.operands.iter().flatten().map(widen).collect::<Result<Vec<_>>>()?;
            call.draft.run("Concat", &Vec::from_iter(&parts), &[("axis", Int(axis))])?
        }
        "UNPACK" => return split(call, data, call.int(1, 0)?, true),
        "SPLIT" => return split(call, &call.operand(1)?, only(&call.integers(0)?)?, false),
        "SPLIT_V" => return split(call, data, only(&call.integers(2)?)?, false),
        "SLICE" => {
            let (starts, sizes) = (call.integers(1)?, call.integers(2)?);
            let end = |(&start, size): (&i64, i64)| {
                if size < 0 { i64::MAX } else { start.saturating_add(size) }
            };
            let ends = starts.iter().zip(sizes).map(end).collect();
            call.draft.run("Slice", &[data], &[("starts", Ints(starts)), ("ends", Ints(ends))])?
        }
        "STRIDED_SLICE" => strided_slice(call, data)?,
        "PAD" | "PADV2" => {
            // The file has the two amounts of each axis side by side.
            let amounts = call.integers(1)?;
            let sides = amounts.iter().step_by(2).chain(amounts.iter().skip(1).step_by(2));
            let (pads, filler) = (list(sides.copied()), call.operand(2).ok());
            call.draft.run("Pad", &Vec::from_iter([data, &pads].into_iter().chain(&filler)), &[])?
        }
        "TRANSPOSE" => {
            call.draft.run("Transpose", &[data], &[("perm", Ints(call.integers(1)?))])?
        }
        _ if call.int(1, 0)? != 0 => refuse!("its `batch_dims` is not 0, which is not supported"),
        _ => {
            let (indices, axis) = (call.operand(1)?, Int(call.int(0, 0)?));
            call.draft.run("Gather", &[data, &indices], &[("axis", axis)])?
        }
    };
    Ok(vec![result])
}

/// `data`, in the shape that the file states for result `k`.
pub(super) fn reshape(call: &mut Call, data: &Tensor, k: usize) -> Result<Tensor> {
    let stated = &call.shapes[k];
    let size = stated.iter().try_fold(1, |size, &length| i64::checked_mul(size, length));
    if size != Some(data.len() as i64) {
        return misshapen(data, stated);
    }
    call.draft.run("Reshape", &[data, &list(stated.iter().copied())], &[("allowzero", Int(1))])
}

/// Each result takes the length that the file states for it, or just one place if the axis `is_dropped`.
fn split(call: &mut Call, data: &Tensor, axis: i64, is_dropped: bool) -> Result<Vec<Tensor>> {
    let (place, count, mut end) = (data.axis(axis)?, call.shapes.len(), 0);
    let part = |k: usize| {
        let (start, stated) = (end, call.shapes[k].get(place).copied());
        end += stated.filter(|_| !is_dropped).unwrap_or(1);
        let settings = [("starts", start), ("ends", end), ("axes", axis)];
        let part =
            call.draft.run("Slice", &[data], &settings.map(|(name, at)| (name, Ints(vec![at]))))?;
        reshape(call, &part, k)
    };
    (0..count).map(part).collect()
}

fn strided_slice(call: &mut Call, data: &Tensor) -> Result<Tensor> {
    let (mut starts, mut ends, mut steps) =
        (call.integers(1)?, call.integers(2)?, call.integers(3)?);
    let [from_first, to_last, is_one] = [call.int(0, 0)?, call.int(1, 0)?, call.int(4, 0)?];
    let is_plain = call.int(2, 0)? == 0 && call.int(3, 0)? == 0 && !call.options.get(5, false)?;
    if !is_plain || [ends.len(), steps.len()] != [starts.len(); 2] || starts.len() > data.rank() {
        refuse!("it has an ellipsis, a new axis or an offset, which is not supported");
    }
    for k in 0..starts.len() {
        let [first, last] = if steps[k] > 0 { [0, i64::MAX] } else { [i64::MAX, i64::MIN / 2] };
        starts[k] = if from_first >> k & 1 == 1 { first } else { starts[k] };
        ends[k] = if to_last >> k & 1 == 1 { last } else { ends[k] };
        if is_one >> k & 1 == 1 {
            (ends[k], steps[k]) =
                (if starts[k] == -1 { i64::MAX } else { starts[k].saturating_add(1) }, 1);
        }
    }
    let [axes, starts, ends, steps] =
        [(0..starts.len() as i64).collect(), starts, ends, steps].map(list);
    let part = call.draft.run("Slice", &[data, &starts, &ends, &axes, &steps], &[])?;
    reshape(call, &part, 0)
}

fn list(integers: impl IntoIterator<Item = i64>) -> Tensor {
    Tensor::of_integers(Element::Int64, integers)
}

fn only(integers: &[i64]) -> Result<i64> {
    match integers {
        &[axis] => Ok(axis),
        _ => refuse!("its axis must be one number"),
    }
}
