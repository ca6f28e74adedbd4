//! A matrix layer, under any quantizers and `+bias`.

use super::calculator::{AtOnce, Calculator};
use super::integers::Integers;
use super::scales::{Quantized, Tensor, quantize};
use crate::error::{Result, refuse};
use crate::number::{Arithmetic, Binary, Format, Rounding, Unary, Value};
use crate::program::builder::{ProgramWriter, interleave};
use crate::program::matrix::Matrix;
use crate::program::{Losses, Operation, ValueId, Zip};

pub(in crate::program) struct MatrixLayer<'a> {
    pub matrix: Matrix<'a>,
    pub arithmetic: Arithmetic,
    pub activation: Option<Unary>,
    /// The amax of its activations, where calibration fixes it.
    pub calibrated: Option<Value>,
    /// The values of its input tensor that no vector has.
    pub skipped: &'a [ValueId],
}

impl MatrixLayer<'_> {
    /// Writes the layer, and returns its results. `operand` holds values of the format.
    pub fn lower(
        mut self,
        builder: &mut ProgramWriter,
        operand: &[ValueId],
        losses: &mut Losses,
    ) -> Result<Vec<ValueId>> {
        let (arithmetic, activation) = (self.arithmetic, self.activation);
        let rounding = arithmetic.result();
        let sums = if arithmetic.is_scaled() {
            self.scaled(builder, operand, losses)?
        } else {
            let operand = self.bare_activations(builder, operand);
            let biases = arithmetic.adds_bias_after().then(|| self.matrix.take_biases()).flatten();
            let Some(biases) = biases else {
                return Ok(builder.dot(self.matrix, &operand, arithmetic, activation));
            };
            let (sums, biases) =
                (builder.dot(self.matrix, &operand, arithmetic, None), builder.numbers(biases));
            let (operator, operands) = (Binary::Add, rounding.format);
            let zip = Zip { operator, rounding, operands, length: 2, is_loose: false };
            builder.zip(zip, interleave(&[&sums, &biases]))
        };
        Ok(match activation {
            Some(function) => {
                builder.push(Operation::Map { function, rounding: rounding.to_nearest() }, sums)
            }
            None => sums,
        })
    }

    /// Rounds to a bare format, and back to the layer's, as loading does with weights.
    fn bare_activations(&self, builder: &mut ProgramWriter, operand: &[ValueId]) -> Vec<ValueId> {
        let (held, mut operand) = (self.arithmetic.result().to_nearest(), operand.to_vec());
        let bare = self.arithmetic.bare_activations();
        if let Some(bare) = bare.filter(|bare| !bare.keeps(&held)) {
            operand =
                builder.run(Operation::Convert { from: held.format, rounding: bare }, &operand);
            if !held.keeps(&bare) {
                operand =
                    builder.run(Operation::Convert { from: bare.format, rounding: held }, &operand);
            }
        }
        operand
    }

    /// t ⊗ (s_w ⊗ s_x) ⊕ bias, rounded to the format.
    fn scaled(
        mut self,
        builder: &mut ProgramWriter,
        operand: &[ValueId],
        losses: &mut Losses,
    ) -> Result<Vec<ValueId>> {
        let (arithmetic, results) = (self.arithmetic, self.matrix.results());
        let row_scales = self.quantize_weights(losses)?;
        let Quantized { operands, scales } = self.quantize_activations(builder, operand);
        let of_rows =
            row_scales.map(|scales| builder.numbers(results.clone().map(|(_, row)| scales[row])));
        let of_parts = scales.map(|scales| Vec::from_iter(results.map(|(part, _)| scales[part])));
        let factors = match (of_rows, of_parts) {
            (Some(of_rows), Some(of_parts)) => {
                Some(builder.pairs(&of_rows, Binary::Mul, &of_parts))
            }
            (of_rows, of_parts) => of_rows.or(of_parts),
        };

        let (sums, integers) = (arithmetic.scaled_sums(), self.integers());
        // A sum in plain fp32 ends by adding its bias in just this way.
        let is_plain = sums == Arithmetic::from(Format::FP32).with_operands(sums.operand_format());
        let keeps_biases = factors.is_none() && (is_plain || integers.is_some());
        let biases = if keeps_biases { None } else { self.matrix.take_biases() };
        let mut values = match integers {
            Some(integers) => {
                builder.exact_sums(self.matrix, &operands, integers, sums.operand_format())
            }
            None => builder.dot(self.matrix, &operands, sums, None),
        };
        if integers.is_none() && sums.format() != Format::FP32 {
            values = builder.push(
                Operation::Convert { from: sums.format(), rounding: Rounding::SINGLE },
                values,
            );
        }
        if let Some(factors) = factors {
            values = builder.pairs(&values, Binary::Mul, &factors);
        }
        if let Some(biases) = biases {
            let biases = builder.numbers(biases);
            values = builder.pairs(&values, Binary::Add, &biases);
        }
        let rounding = arithmetic.result();
        Ok(if rounding.keeps(&Rounding::SINGLE) {
            values
        } else {
            builder.convert(&values, rounding)
        })
    }

    /// Replaces the weights with their operands, and returns the outer scale of each row.
    fn quantize_weights(&mut self, losses: &mut Losses) -> Result<Option<Vec<Value>>> {
        let (matrix, mut scales) = (&mut self.matrix, None);
        if let Some(quantizer) = self.arithmetic.quantizers()[0].filter(|q| q.is_scaled()) {
            let length = quantizer.block_length().unwrap_or(usize::MAX);
            let blocks = matrix.rows.iter().flat_map(|row| row.blocks(length));
            let tensor = Tensor {
                values: &matrix.weights,
                magnitudes: &Vec::from_iter(matrix.weights.iter().map(|weight| weight.abs())),
                rows: &Vec::from_iter(matrix.rows.iter().map(|row| row.weights.len())),
                blocks: &Vec::from_iter(blocks.map(|terms| terms.len())),
                held: Rounding::SINGLE,
                calibrated: None,
                skipped: &[],
                halves_operands: false,
            };
            let quantized = quantize(&mut AtOnce, quantizer, &tensor);
            let pairs = matrix.weights.iter().zip(&quantized.operands);
            losses.vanished_weights +=
                pairs.filter(|(old, new)| new.is_zero() && !old.is_zero()).count() as u64;
            (matrix.weights, scales) = (quantized.operands, quantized.scales);
        }
        if self.halves_activations() {
            self.matrix.weights.iter_mut().for_each(|weight| *weight = weight.scaled(1));
        }
        if self.matrix.weights.iter().any(|weight| weight.abs() > Format::FP32.limit()) {
            refuse!("`/mx-up` can't take weights of about 2^127 or more; use `/mx`");
        }
        Ok(scales)
    }

    fn quantize_activations(
        &self,
        builder: &mut ProgramWriter,
        values: &[ValueId],
    ) -> Quantized<ValueId> {
        let Some(quantizer) = self.arithmetic.quantizers()[1] else {
            return Quantized { operands: values.to_vec(), scales: None };
        };
        if self.arithmetic.traps() && !quantizer.is_scaled() {
            let operands = builder.convert(values, quantizer.rounding().trapping());
            return Quantized { operands, scales: None };
        }
        let is_static = quantizer.block_length().is_none()
            && quantizer.scaling.is_none_or(|s| s.spans_tensor() && self.calibrated.is_some());
        let spans_tensor = quantizer.scaling.is_some_and(|s| s.spans_tensor());
        let skipped = if spans_tensor && self.calibrated.is_none() { self.skipped } else { &[] };
        let [magnitudes, skipped] = [values, skipped].map(|values| {
            if is_static || values.is_empty() || builder.are_rectified(values) {
                return values.to_vec();
            }
            builder.run(Operation::Map { function: Unary::Abs, rounding: Rounding::SINGLE }, values)
        });
        let parts = self.matrix.shape.parts();
        let (width, length) =
            (values.len() / parts, quantizer.block_length().unwrap_or(usize::MAX));
        let tensor = Tensor {
            values,
            magnitudes: &magnitudes,
            rows: &vec![width; parts],
            blocks: &Vec::from_iter(values[..width].chunks(length).map(<[_]>::len)).repeat(parts),
            held: self.arithmetic.nearest(),
            calibrated: self.calibrated,
            skipped: &skipped,
            halves_operands: self.halves_activations(),
        };
        quantize(builder, quantizer, &tensor)
    }

    /// Activations that may round up to 2^128 are held at half their size, and weights at twice theirs.
    fn halves_activations(&self) -> bool {
        self.arithmetic.quantizers()[1].is_some_and(|q| q.may_pass_fp32(self.arithmetic.format()))
    }

    /// What is known of the activations, if both operands have integer elements.
    fn integers(&self) -> Option<Integers> {
        let [weights, activations] =
            self.arithmetic.quantizers().map(|q| q.filter(|q| q.element.is_integers()));
        let activations = weights.and(activations)?;
        let least_step = Format::E8M0.emin() + activations.rounding().format.last_place();
        let least = least_step.max(self.arithmetic.format().last_place());
        Some(Integers {
            most: activations.element.limit().to_f64(),
            blocks: activations.block_length().map(|length| (length, least)),
            sum_biases: false,
        })
    }
}
