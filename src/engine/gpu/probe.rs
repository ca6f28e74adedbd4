//! What a device's own floating-point arithmetic does. It is for people to read: a native kernel
//! relies on its own self-test instead.

use serde::Serialize;
use wgpu::BufferUsages;

use super::Gpu;
use super::context::{Context, Growing};
use super::dialect::Dialect;
use super::layout::constant;
use super::shader::Source;
use crate::engine::wait_until;
use crate::error::Result;
use crate::number::{Format, Value};
use crate::watch::Watch;

/// How a device computes in one of its own types, as seen from a WGSL shader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NativeArithmetic {
    /// The device's name.
    pub device: String,
    /// `f32` or `f16`.
    pub name: &'static str,
    /// How sums round: `to nearest, ties to even`, `toward zero` and so on.
    pub rounding: &'static str,
    /// Whether subnormal operands and results are kept, rather than flushed to zero.
    pub keeps_subnormals: bool,
    /// Whether `a * b + c` is rounded only once.
    pub fuses: bool,
    /// Whether `fma(a, b, c)` is rounded only once, which WGSL leaves open.
    pub has_fma: bool,
    /// Whether `(x + c) - c` is simplified to `x`.
    pub folds: bool,
}

/// Probes f32, and f16 where there is one, on each device.
pub(crate) fn probe_native(gpu: &Gpu) -> Result<Vec<NativeArithmetic>> {
    let mut facts = Vec::new();
    for card in gpu.runners.iter().map(|runner| &runner.card) {
        let (context, device) = (card.context()?, &card.device.name);
        let has_f16 = context.device.features().contains(wgpu::Features::SHADER_F16);
        let types =
            [("f32", Format::FP32)].into_iter().chain(has_f16.then_some(("f16", Format::FP16)));
        for (name, format) in types {
            facts.push(probe(&context, device, name, format).map_err(|error| error.at(device))?);
        }
    }
    Ok(facts)
}

fn probe(
    context: &Context,
    device: &str,
    name: &'static str,
    format: Format,
) -> Result<NativeArithmetic> {
    let ulp = Value::power_of_two(-(format.fraction_bits() as i32)).to_f32();
    let normal = Value::power_of_two(format.emin()).to_f32();
    let (up, scale) = (1.0 + ulp, 1024.0);
    // Each row is a, b and c. Two ties and a sum of each sign tell the rounding modes apart.
    let sums = [
        [1.0, ulp / 2.0, 0.0],
        [up, ulp / 2.0, 0.0],
        [1.0, 0.75 * ulp, 0.0],
        [-1.0, -0.75 * ulp, 0.0],
    ];
    // A subnormal is made and then used. The exact product of the next row has one more place.
    let others = [[normal, 0.5, scale], [up, 1.5, -1.5], [ulp / 4.0, 0.0, 1.0], [up, 1.5, -1.5]];
    let results = run(context, name, [&sums[..], &others].concat().as_flattened())?;
    let places = |k: usize| ((results[k].abs() - 1.0) / ulp) as i32;
    Ok(NativeArithmetic {
        device: device.to_owned(),
        name,
        rounding: match [0, 1, 2, 3].map(places) {
            [0, 2, 1, 1] => "to nearest, ties to even",
            [1, 2, 1, 1] => "to nearest, ties away",
            [0, 1, 0, 0] => "toward zero",
            [1, 2, 1, 0] => "up",
            [0, 1, 0, 1] => "down",
            _ => "irregular",
        },
        keeps_subnormals: results[4] != 0.0,
        fuses: results[5] == 1.5 * ulp,
        has_fma: results[7] == 1.5 * ulp,
        folds: results[6] == ulp / 4.0,
    })
}

/// Runs the probe's shader, and returns its result for each row of three operands.
fn run(context: &Context, name: &str, operands: &[f32]) -> Result<Vec<f32>> {
    let enable = if name == "f16" { "enable f16;\n" } else { "" };
    let rows = constant("ROWS", operands.len() as u32 / 3);
    let shader = include_str!("../../../shaders/probe.wgsl");
    let text = format!("{enable}alias Native = {name};\n{rows}{shader}");
    let pipeline = context.compile(&Source { text, dialect: Dialect::default() }, None)?;
    let buffer =
        |usage| Growing::new(usage | BufferUsages::COPY_DST).fit(&context.device, operands.len());
    let cells = buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let download = buffer(BufferUsages::MAP_READ);
    context.queue.write_buffer(&cells, 0, bytemuck::cast_slice(operands));
    let bindings = context.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: cells.as_entire_binding() }],
    });
    let mut encoder = context.encoder();
    let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bindings, &[]);
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    encoder.copy_buffer_to_buffer(&cells, 0, &download, 0, size_of_val(operands) as u64);
    context.queue.submit([encoder.finish()]);
    let download = context.download(download, operands.len())?;
    wait_until(&Watch::default(), || download.is_ready(context))?;
    download
        .read(context, |words| Ok(words.iter().step_by(3).copied().map(f32::from_bits).collect()))
}
