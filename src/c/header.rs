//! The comment that both files start with, and the header's declarations.

use std::fmt::Write;

use super::Model;
use super::ends::{End, Ends};
use super::names::in_comment;
use crate::error::Result;
use crate::model::Port;
use crate::number::Format;
use crate::watch::Watch;

/// How both files start.
pub(crate) const MARK: &str = "/* Written by everyfloat";

impl Model<'_> {
    /// Says which network this is, in the words of a report.
    pub(super) fn title(&self) -> Result<String> {
        let network = self.network;
        let (hash, arithmetic) =
            (network.hash_unless_stopped(&Watch::default())?, network.arithmetic_or(None)?);
        let mut text =
            format!("{MARK} {}. An edit voids what was verified.\n\n", env!("CARGO_PKG_VERSION"));
        let own_types =
            if network.runs_in_own_types(None) { ", with each node in its own type" } else { "" };
        let _ = writeln!(text, "   network      {hash}\n   arithmetic   {arithmetic}{own_types}");
        for (layer, own) in network.layer_arithmetics() {
            let _ = writeln!(text, "                matrix layer {layer} in {own}");
        }
        if let Some(calibration) = &network.calibration {
            let hash: String = calibration.sha256.chars().filter(char::is_ascii_hexdigit).collect();
            let _ = writeln!(text, "   calibration  {hash}");
        }
        Ok(text + "*/\n")
    }

    /// All of the header but its title. `ends` are those of a model of integers, or in fixed point.
    pub(super) fn header(&self, ends: Option<&Ends>) -> String {
        let Self { network, name, .. } = self;
        let (outer, capitals) = (self.outer.name(), name.to_uppercase());
        let mut text = "/* Runs the network. The arrays must not overlap, and the last axis of a tensor changes fastest.\n".to_owned();
        text += &ports("inputs", &network.input_ports());
        text += &ports("outputs", &network.output_ports());
        let _ = writeln!(text, "*/\nvoid {name}(const {outer} *inputs, {outer} *outputs);\n");
        if let Some(Ends { inputs, outputs, .. }) = ends {
            let _ = writeln!(
                text,
                "/* The same on codes, with no floating point. A code q stands for (q - zero point) * scale.\n\
                 {}{}   Compiling with -D{capitals}_NO_FLOAT leaves `{name}` out, and all floating point with it.\n*/\n\
                 void {name}_codes(const {} *inputs, {} *outputs);\n",
                coding("inputs", inputs),
                coding("outputs", outputs),
                inputs.type_name(),
                outputs.type_name()
            );
        }
        let _ = writeln!(
            text,
            "/* 0 if stored inputs give the verified bits here, and 2 if they don't. 1 if floating point\n   \
             is not as it must be, as where subnormals are flushed or rounding is not to nearest. */\n\
             int {name}_self_test(void);"
        );
        include_str!("templates/header.h")
            .replace("$NAME", &capitals)
            .replace("$inputs", &network.inputs().to_string())
            .replace("$outputs", &network.outputs().to_string())
            .replace("$declarations", &text)
    }
}

/// A line for each tensor.
fn ports(array: &str, ports: &[Port]) -> String {
    let (mut text, mut first) = (String::new(), 0);
    for port @ Port { name, shape, .. } in ports {
        let name = if name.is_empty() { String::new() } else { in_comment(name) + ", " };
        let _ = writeln!(text, "   From {array}[{first}]: {name}of shape {shape:?}");
        first += port.size();
    }
    text
}

/// A line for all codes, or for each.
fn coding(array: &str, End { coding, values, fixed, .. }: &End) -> String {
    if let Some(format) = fixed {
        return format!(
            "   {array}: {format}, with scale 2^{} and zero point 0\n",
            format.last_place()
        );
    }
    let line = |place: String, k| {
        let (scale, zero) = (Format::FP32.decimal(coding.scale(k)), coding.zero_point(k));
        format!("   {array}{place}: {}, with scale {scale} and zero point {zero}\n", coding.code)
    };
    match coding.scales.len().max(coding.zero_points.len()) {
        1 => line(String::new(), 0),
        _ => (0..values.len()).map(|k| line(format!("[{k}]"), k)).collect(),
    }
}
