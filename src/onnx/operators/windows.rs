//! The windows that convolutions and pooling slide over an image.

use crate::error::{Result, refuse};
use crate::onnx::budget::Budget;
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::tensor;

/// What one place of a window lies on. Of two, one for each axis, the later kind prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tap {
    /// An element of the image, by its offset within a channel.
    Image(usize),
    Padding,
    /// A place past the padding, which only `ceil_mode` reaches.
    Beyond,
}

pub(super) struct Windows {
    /// How many windows there are along each axis.
    pub shape: Vec<usize>,
    /// The number of taps in a window.
    pub size: usize,
    taps: Vec<Tap>,
}

#[derive(Clone, Copy, PartialEq)]
enum AutoPad {
    NotSet,
    Valid,
    /// Pads so as to keep the image's size, with any odd one at the end, or at the start.
    SameUpper,
    SameLower,
}

/// The settings for one axis of the image. None is above 2^30.
#[derive(Clone, Copy)]
struct Axis {
    length: i64,
    kernel: i64,
    stride: i64,
    dilation: i64,
    before: i64,
    after: i64,
}

impl Axis {
    /// The distance from a window's first tap to just past its last.
    fn span(&self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }

    fn share_padding(&mut self, total: i64, auto_pad: AutoPad) {
        let total = total.max(0);
        self.before = if auto_pad == AutoPad::SameUpper { total / 2 } else { total - total / 2 };
        self.after = total - self.before;
    }

    fn tap(&self, index: i64) -> Tap {
        match index {
            _ if (0..self.length).contains(&index) => Tap::Image(index as usize),
            _ if index < self.length + self.after => Tap::Padding,
            _ => Tap::Beyond,
        }
    }
}

impl Windows {
    /// The windows of `Conv`, and of pooling.
    pub fn sliding(
        call: &Call,
        image: &[usize],
        kernel: &[usize],
        builder: &mut Builder,
    ) -> Result<Self> {
        builder.images.push(image.to_vec());
        let (mut axes, auto_pad) = settings(call, image, kernel)?;
        let rounds_up = call.flag("ceil_mode")? && auto_pad == AutoPad::NotSet;
        let mut counts = Vec::new();
        for axis in &mut axes {
            if matches!(auto_pad, AutoPad::SameUpper | AutoPad::SameLower) {
                let last_start = (axis.length - 1) / axis.stride * axis.stride;
                axis.share_padding(last_start + axis.span() - axis.length, auto_pad);
            }
            let room = axis.before + axis.length + axis.after - axis.span();
            let mut last =
                (room + if rounds_up { axis.stride - 1 } else { 0 }).div_euclid(axis.stride);
            if auto_pad == AutoPad::Valid && room % axis.stride != 0 && call.flag("ceil_mode")? {
                refuse!(
                    "runtimes disagree on `ceil_mode` with auto_pad VALID; give `pads` instead"
                );
            }
            // Rounding up adds no window that would start past the image.
            if rounds_up && last * axis.stride >= axis.before + axis.length {
                last -= 1;
            }
            counts.push(last + 1);
        }
        Self::new(&axes, &counts, &mut builder.budget, |axis, window, k| {
            axis.tap(window * axis.stride + k * axis.dilation - axis.before)
        })
    }

    /// For each result of `ConvTranspose`, the element that each weight of the kernel meets.
    pub fn transposed(
        call: &Call,
        image: &[usize],
        kernel: &[usize],
        builder: &mut Builder,
    ) -> Result<Self> {
        builder.images.push(image.to_vec());
        let (mut axes, auto_pad) = settings(call, image, kernel)?;
        let extras = list(call, "output_padding", axes.len(), 0)?;
        // Some exporters put the batch and the channels in front.
        let wanted = call.ints("output_shape")?.filter(|shape| !shape.is_empty());
        if wanted.is_some_and(|shape| ![axes.len(), axes.len() + 2].contains(&shape.len())) {
            refuse!("`output_shape` needs a length for each of {} axes", axes.len());
        }
        let wanted = wanted.map(|shape| &shape[shape.len() - axes.len()..]);
        let is_same = matches!(auto_pad, AutoPad::SameUpper | AutoPad::SameLower);
        let mut counts = Vec::new();
        for (k, axis) in axes.iter_mut().enumerate() {
            let full = axis.stride * (axis.length - 1) + extras[k] + axis.span();
            let stated = wanted.map(|shape| tensor::distance(shape[k], "output_shape"));
            let stated = stated.transpose()?.or(is_same.then(|| axis.length * axis.stride));
            if let Some(count) = stated {
                axis.share_padding(full - count, auto_pad);
            }
            counts.push(stated.unwrap_or(full - axis.before - axis.after));
        }
        Self::new(&axes, &counts, &mut builder.budget, |axis, result, k| {
            let reach = result + axis.before - k * axis.dilation;
            if reach % axis.stride == 0 { axis.tap(reach / axis.stride) } else { Tap::Padding }
        })
    }

    /// `tap` says where, along one axis, a place of a window lies.
    fn new(
        axes: &[Axis],
        counts: &[i64],
        budget: &mut Budget,
        tap: impl Fn(&Axis, i64, i64) -> Tap,
    ) -> Result<Self> {
        if counts.iter().any(|&count| count < 1) {
            refuse!("its kernel does not fit the padded image");
        }
        let shape = tensor::shape(counts)?;
        let kernel = tensor::shape(&Vec::from_iter(axes.iter().map(|axis| axis.kernel)))?;
        budget.spend(tensor::count(&shape)?, tensor::count(&kernel)?)?;
        let (mut size, mut taps) = (1, vec![Tap::Image(0)]);
        for (axis, &count) in axes.iter().zip(counts) {
            let mut longer = Vec::with_capacity(taps.len() * (count * axis.kernel) as usize);
            for (window, position) in
                taps.chunks(size).flat_map(|w| (0..count).map(move |p| (w, p)))
            {
                for &outer in window {
                    longer.extend((0..axis.kernel).map(|k| {
                        match (outer, tap(axis, position, k)) {
                            (Tap::Image(a), Tap::Image(b)) => {
                                Tap::Image(a * axis.length as usize + b)
                            }
                            (a, b) => a.max(b),
                        }
                    }));
                }
            }
            (size, taps) = (size * axis.kernel as usize, longer);
        }
        Ok(Self { shape, size, taps })
    }

    /// The taps of each window, in the kernel's order. The last axis changes fastest.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Tap]> {
        self.taps.chunks(self.size)
    }
}

fn settings(call: &Call, image: &[usize], kernel: &[usize]) -> Result<(Vec<Axis>, AutoPad)> {
    use AutoPad::*;
    let rank = image.len();
    if kernel.len() != rank || kernel.contains(&0) || image.contains(&0) {
        refuse!("a kernel of shape {kernel:?} does not fit an image of shape {image:?}");
    }
    let (strides, dilations) = (list(call, "strides", rank, 1)?, list(call, "dilations", rank, 1)?);
    let pads = list(call, "pads", 2 * rank, 0)?;
    let ways = [
        ("NOTSET", NotSet),
        ("VALID", Valid),
        ("SAME_UPPER", SameUpper),
        ("SAME_LOWER", SameLower),
    ];
    let auto_pad = call.choice("auto_pad", &ways)?;
    if auto_pad != NotSet && pads.iter().any(|&pad| pad != 0) {
        refuse!("it has both `auto_pad` and `pads`, so its padding is unclear");
    }
    let axis = |k: usize| Axis {
        length: image[k] as i64,
        kernel: kernel[k] as i64,
        stride: strides[k],
        dilation: dilations[k],
        before: pads[k],
        after: pads[rank + k],
    };
    Ok(((0..rank).map(axis).collect(), auto_pad))
}

/// An attribute of `count` numbers. `least` is their default, and none may be smaller.
fn list(call: &Call, name: &str, count: usize, least: i64) -> Result<Vec<i64>> {
    match call.ints(name)? {
        None | Some([]) => Ok(vec![least; count]),
        Some(list) if list.len() != count || list.iter().any(|&number| number < least) => {
            refuse!("`{name}` needs {count} numbers of at least {least}")
        }
        Some(list) => list.iter().map(|&number| tensor::distance(number, name)).collect(),
    }
}
