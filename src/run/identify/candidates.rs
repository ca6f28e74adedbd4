//! The arithmetics that are tried.

use crate::error::Result;
use crate::model::Network;
use crate::number::{Arithmetic, Format};
use crate::report::text::in_words;

/// What is tried unless others are named. Of those that are equally near, the first is shown first.
///
/// An arithmetic is left out where it would nearly always give the bits of another, as `+ftz` does.
const LIKELY: &[&str] = &[
    "onnxruntime",
    "tflite-micro",
    "litert",
    "fp32",
    "fp32+fma",
    "fp32+order=bias-first",
    "fp32+fma+order=bias-first",
    "fp32+order=reverse",
    "fp32+order=pairwise",
    "fp32+acc=fp64",
    "fp32+qdq=fused",
    "fp32+fma+qdq=fused",
    "fp64",
    "fp16",
    "fp16+fma",
    "fp16+order=bias-first",
    "fp16+fma+order=bias-first",
    "fp16+acc=fp32",
    "fp16+acc=fp32+bias=after",
    "fp16+unit=a100",
    "fp16+unit=h100",
    "bf16",
    "bf16+acc=fp32",
    "bf16+acc=fp32+bias=after",
    "bf16+unit=a100",
    "bf16+unit=h100",
];

pub(super) struct Choice {
    pub name: String,
    /// `None` runs each node in its own type.
    pub chosen: Option<Arithmetic>,
    pub format: Format,
}

/// The `named` arithmetics, or else the likely ones. Each comes once, beside those of its format.
pub(super) fn list(network: &Network, named: &[Arithmetic]) -> Result<Vec<Choice>> {
    let all = match named {
        [] => likely(network)?,
        _ => named.iter().copied().map(Some).collect(),
    };
    let mut choices: Vec<Choice> = Vec::new();
    for chosen in all {
        let arithmetic = network.arithmetic_or(chosen)?;
        let (name, format) = (in_words(arithmetic, chosen.is_none()), arithmetic.format());
        if choices.iter().all(|other| other.chosen != chosen) {
            let last_alike = choices.iter().rposition(|other| other.format == format);
            choices.insert(
                last_alike.map_or(choices.len(), |k| k + 1),
                Choice { name, chosen, format },
            );
        }
    }
    Ok(choices)
}

fn likely(network: &Network) -> Result<Vec<Option<Arithmetic>>> {
    let (is_quantized, needs_runtime) = (network.graph.is_quantized(), network.is_from_tflite());
    let is_likely = |arithmetic: &Arithmetic| match arithmetic.runtime() {
        Some(_) => true,
        // Such a model leaves its roundings to the runtime, and no device runs it without one.
        None if needs_runtime => false,
        // In fp64, the same codes would only stand for other last bits.
        None if is_quantized => arithmetic.format() != Format::FP64,
        None => !arithmetic.fuses_qdq(),
    };
    let listed = LIKELY.iter().map(|name| name.parse()).collect::<Result<Vec<_>>>()?;
    let own = network.arithmetic_or(None).is_ok().then(|| network.arithmetic());
    Ok(listed.into_iter().filter(is_likely).map(Some).chain(own).collect())
}
