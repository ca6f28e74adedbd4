//! Lowering for a runtime: each node as the steps that give that runtime's bits.

pub(super) mod onnxruntime;
pub(super) mod tflite;

use super::builder::ProgramWriter;
use super::matrix::Matrix;
use super::{ValueId, Zip};
use crate::number::{Arithmetic, Binary, Format, Rounding, Value};

impl ProgramWriter {
    /// For each result of `matrix`, a run of sums without its bias: one for each block of `length`
    /// places. Also returns the length of those runs.
    fn sums_of_blocks(
        &mut self,
        matrix: &Matrix,
        operand: &[ValueId],
        length: usize,
        arithmetic: Arithmetic,
    ) -> (Vec<ValueId>, usize) {
        let count = (operand.len() / matrix.shape.parts()).div_ceil(length);
        let (mut blocks, width) =
            (Matrix::new(matrix.shape), matrix.rows.len() / matrix.shape.groups);
        // Blocks that read the same values come side by side.
        for (rows, block) in
            matrix.rows.chunks(width).flat_map(|all| (0..count).map(move |k| (all, k)))
        {
            for row in rows {
                let terms = row.terms_within(block * length..(block + 1) * length);
                let places = terms.clone().map(|term| row.place(term)).collect();
                blocks.push(
                    Some(places),
                    matrix.weights_of(row)[terms].iter().copied(),
                    Value::ZERO,
                );
            }
        }
        let sums = self.dot(blocks, operand, arithmetic, None);
        let runs = sums.chunks(count * width).flat_map(|part| {
            (0..width).flat_map(move |row| part[row..].iter().step_by(width).copied())
        });
        (runs.collect(), count)
    }
}

/// Joins each run of `length` values in fp32.
fn join(w: &mut ProgramWriter, operator: Binary, length: usize, runs: &[ValueId]) -> Vec<ValueId> {
    let rounding = Rounding::SINGLE;
    w.zip(
        Zip { operator, rounding, operands: Format::FP32, length, is_loose: false },
        runs.to_vec(),
    )
}

/// Each value, `length` times over.
fn spread(values: &[ValueId], length: usize) -> Vec<ValueId> {
    values.iter().flat_map(|&value| std::iter::repeat_n(value, length)).collect()
}
