//! The errors that a check ends a run with.

use crate::engine::Job;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::number::{Arithmetic, Value};

/// An unbounded format has no infinities, so a non-finite point has no result.
pub(crate) fn check_exponents(arithmetic: &Arithmetic, non_finite: u64) -> Result<()> {
    if non_finite > 0 && !arithmetic.format().is_bounded() {
        refuse!(
            "a step has no result in {arithmetic}: it divides by zero, is undefined, or has an exponent \
             beyond ±{}; use a format with infinities and NaN, such as pPqQ",
            Value::MAX_EXPONENT
        );
    }
    Ok(())
}

pub(crate) fn mismatch(what: String) -> Error {
    Error::new(
        ErrorKind::Mismatch,
        format!(
            "mismatch: {what}. No result can be trusted; please report this, with the output of `everyfloat probe`"
        ),
    )
}

/// Names the output at `index` among those of `job`.
pub(super) fn place(job: &Job, index: usize) -> String {
    let width = job.program.outputs();
    let mut point = vec![Value::ZERO; job.program.inputs];
    job.point(index / width, &mut point);
    let at: Vec<_> = point.iter().map(Value::to_string).collect();
    format!("at the input {}, output {}", at.join(","), index % width)
}

pub(super) fn bits(job: &Job, value: Value) -> String {
    let pattern = job.program.output_format.bit_pattern(value);
    pattern.map_or(value.to_string(), |bits| format!("{value} (bits {bits:#x})"))
}
