//! The nodes of a quantized model: quantizing, dequantizing, and layers that sum in integers.

use std::collections::HashMap;

use super::calculator::Calculator;
use super::fusion::{Fused, Plan};
use super::integers::Integers;
use crate::error::Result;
use crate::model::{Coding, Network};
use crate::number::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::number::{Arithmetic, Binary, Format, Mode, Overflow, Rounding, Value};
use crate::program::builder::{ProgramWriter, interleave};
use crate::program::matrix::{Matrix, Shape};
use crate::program::{ValueId, Zip};

/// Lowers the quantized nodes of one network. Each method writes the builder's current node.
pub(in crate::program) struct Coded {
    pub is_quantized: bool,
    plan: Plan,
    /// For each dequantizing node so far, its codes less their zero points.
    centred: HashMap<usize, Vec<ValueId>>,
}

impl Coded {
    /// `arithmetics` has that of each node.
    pub fn new(network: &Network, arithmetics: &[Arithmetic]) -> Result<Self> {
        let (is_quantized, plan) = (network.graph.is_quantized(), Plan::new(network, arithmetics)?);
        Ok(Self { is_quantized, plan, centred: HashMap::new() })
    }

    /// Whether this node is a layer that sums in integers.
    pub fn is_fused(&self, node: usize) -> bool {
        self.plan.fused.contains_key(&node)
    }

    /// Whether this node takes its operand as the node before it left it, and must not round it.
    pub fn reads_as_is(&self, node: usize) -> bool {
        self.is_fused(node)
            || self.plan.multipliers.contains_key(&node)
            || self.plan.centred.contains(&node)
    }

    /// The codes for `x`, which are results of the rounding `held`.
    pub fn quantize(
        &self,
        builder: &mut ProgramWriter,
        (x, held): (&[ValueId], Rounding),
        (coding, saturate): (&Coding, bool),
        inner_type: Option<Format>,
    ) -> Vec<ValueId> {
        let (node, places) = (builder.node, 0..x.len());
        let quotients = if let Some(multipliers) = self.plan.multipliers.get(&node) {
            let factors =
                places.clone().map(|k| Rounding::SINGLE.div(multipliers[k], coding.scale(k)));
            let factors = builder.numbers(factors);
            builder.pairs(x, Mul, &factors)
        } else if let Some(inner_type) = inner_type {
            let rounding = Rounding::new(inner_type, Mode::Even);
            let x = builder.rounded(x, held, rounding);
            let scales = builder.numbers(places.clone().map(|k| rounding.round(coding.scale(k))));
            divide_in(builder, rounding, &x, &scales)
        } else {
            let scales = builder.numbers(places.clone().map(|k| coding.scale(k)));
            divide(builder, (x, held.format), &scales)
        };
        let Some(range) = coding.code.range() else {
            let saturating = Rounding { overflow: Overflow::Saturate, ..coding.nearest() };
            return builder
                .convert(&quotients, if saturate { saturating } else { coding.nearest() });
        };
        // The ends are integers, so it doesn't matter that they are applied before the rounding.
        let [least, most] = range.map(|end| {
            builder.numbers(places.clone().map(|k| integer(end - coding.zero_point(k))))
        });
        let raised = builder.pairs(&quotients, Max, &least);
        let limited = builder.pairs(&raised, Min, &most);
        let centred = builder.convert(&limited, coding.nearest());
        if self.plan.stay_centred.contains(&node) {
            centred
        } else {
            shifted(builder, &centred, Add, coding)
        }
    }

    /// The values that `codes` stand for, rounded by `nearest`.
    pub fn dequantize(
        &mut self,
        builder: &mut ProgramWriter,
        codes: &[ValueId],
        coding: &Coding,
        nearest: Rounding,
    ) -> Vec<ValueId> {
        let node = builder.node;
        let is_centred = self.plan.centred.contains(&node);
        let centred =
            if is_centred { codes.to_vec() } else { shifted(builder, codes, Sub, coding) };
        self.centred.insert(node, centred.clone());
        if self.plan.unread.contains(&node) {
            return centred;
        }
        let scales = builder.numbers((0..codes.len()).map(|k| coding.scale(k)));
        builder.pairs_to(nearest, (&centred, Mul, &scales))
    }

    /// The sums of a [fused](Self::is_fused) layer, rounded to fp32. Only quantizing nodes read them.
    pub fn sums(&self, builder: &mut ProgramWriter, shape: Shape) -> Vec<ValueId> {
        let Fused { sources, rows, most } = &self.plan.fused[&builder.node];
        let zero = builder.constant(Value::ZERO);
        let code = |source: &Option<(usize, usize)>| {
            source.map_or(zero, |(node, k)| self.centred[&node][k])
        };
        let rows = rows.iter().map(|(weights, bias)| (&weights[..], *bias));
        builder.integer_sums(shape, rows, &Vec::from_iter(sources.iter().map(code)), *most)
    }
}

impl ProgramWriter {
    /// The exact sum of each row of weights with its bias, rounded to fp32. `operand` holds integers of
    /// at `most` this magnitude.
    pub(in crate::program) fn integer_sums<'a>(
        &mut self,
        shape: Shape,
        rows: impl Iterator<Item = (&'a [i32], i32)>,
        operand: &[ValueId],
        most: u32,
    ) -> Vec<ValueId> {
        let (mut matrix, mut largest) = (Matrix::new(shape), most);
        for (weights, bias) in rows {
            matrix.push(None, weights.iter().copied().map(integer), integer(bias));
            largest = weights.iter().map(|w| w.unsigned_abs()).fold(largest, u32::max);
        }
        // Engines count on integer operands having at most 16 bits.
        let bits = largest.max(1).ilog2() + 2;
        let factors = if bits <= 16 { Format::integer(bits) } else { Format::FP32 };
        let integers = Integers { most: most.into(), blocks: None, sum_biases: true };
        self.exact_sums(matrix, operand, integers, factors)
    }
}

fn integer(number: i32) -> Value {
    f64::from(number).into()
}

/// Adds or subtracts the zero points.
fn shifted(
    builder: &mut ProgramWriter,
    codes: &[ValueId],
    operator: Binary,
    coding: &Coding,
) -> Vec<ValueId> {
    if coding.zero_points == [0] {
        return codes.to_vec();
    }
    let zero_points = builder.numbers((0..codes.len()).map(|k| integer(coding.zero_point(k))));
    builder.pairs(codes, operator, &zero_points)
}

/// Each exact quotient, rounded once to fp32.
///
/// Engines have no such step for fp64, but there the way through fp64 gives the same. A tie of fp32
/// times a scale has 49 bits. A dividend other than that is a whole last place away from it, which
/// keeps the quotient more than half a last place away from the tie.
fn divide(
    builder: &mut ProgramWriter,
    (x, format): (&[ValueId], Format),
    scales: &[ValueId],
) -> Vec<ValueId> {
    let operands = Format::FP32.hull(format);
    let rounding = if operands == Format::FP64 {
        Rounding::new(operands, Mode::Even)
    } else {
        Rounding::SINGLE
    };
    let zip = Zip { operator: Div, rounding, operands, length: 2, is_loose: false };
    let quotients = builder.zip(zip, interleave(&[x, scales]));
    builder.rounded(&quotients, rounding, Rounding::SINGLE)
}

/// The quotients of values of `rounding`, in that. The steps that follow take values of fp32, so a
/// quotient of fp64 is rounded to odd, which leaves it the same code.
fn divide_in(
    builder: &mut ProgramWriter,
    rounding: Rounding,
    x: &[ValueId],
    scales: &[ValueId],
) -> Vec<ValueId> {
    let zip =
        Zip { operator: Div, rounding, operands: rounding.format, length: 2, is_loose: false };
    let quotients = builder.zip(zip, interleave(&[x, scales]));
    builder.rounded(&quotients, rounding, Rounding::new(Format::FP32, Mode::Odd))
}
