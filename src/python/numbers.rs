//! Arrays on their way in and out.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::environment::detach;
use crate::error::refuse;
use crate::number::Rounding;
use crate::{Arithmetic, Real, Result, Table, Value};

const ROUNDED_BETWEEN_SIGNALS: usize = 1 << 22;

/// The elements of an array, in row-major order.
pub(super) enum Numbers {
    Floats(Vec<f64>),
    /// Written out, where float64 would lose a bit of one.
    Written(Vec<String>),
}

impl<'py> FromPyObject<'_, 'py> for Numbers {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyList>() {
            return object.extract().map(Self::Written);
        }
        // Copied, since other threads may write to the array once the GIL is released.
        PyBuffer::get(&object)?.to_vec(object.py()).map(Self::Floats)
    }
}

impl Numbers {
    /// An error names its element by `place`.
    pub fn reals(&self, place: impl Fn(usize) -> String) -> Result<Vec<Real>> {
        let placed = |(index, real): (usize, Result<Real>)| real.map_err(|e| e.at(place(index)));
        match self {
            Self::Floats(floats) => {
                floats.iter().map(|&float| float.try_into()).enumerate().map(placed).collect()
            }
            Self::Written(texts) => {
                texts.iter().map(|text| text.parse()).enumerate().map(placed).collect()
            }
        }
    }

    /// Rows of `columns` numbers.
    pub fn table(&self, columns: usize) -> Result<Table> {
        let place = |i: usize| format!("element [{}, {}]", i / columns, i % columns);
        Table::from_rows(columns, self.reals(place)?)
    }
}

/// Memory that `numpy.asarray` takes over without a copy. The array keeps this alive.
#[pyclass(module = "everyfloat._native")]
pub(super) struct Floats(Vec<f64>);

impl From<Vec<f64>> for Floats {
    fn from(floats: Vec<f64>) -> Self {
        Self(floats)
    }
}

#[pymethods]
impl Floats {
    #[getter]
    fn __array_interface__<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "=f8")?;
        interface.set_item("shape", (self.0.len(),))?;
        interface.set_item("data", (self.0.as_mut_ptr().expose_provenance(), false))?;
        Ok(interface)
    }
}

fn rounding_of(arithmetic: Arithmetic) -> Result<Rounding> {
    if arithmetic.is_scaled() {
        refuse!(
            "the scales of {arithmetic} belong to a matrix layer, so one number has no rounding in it; \
             give a format such as e4m3fn+sat, or `evaluate` a network"
        );
    }
    Ok(arithmetic.result())
}

/// Rounds each number once, as an operation in `format` would.
#[pyfunction]
pub(super) fn round(py: Python, numbers: Numbers, format: &str) -> PyResult<Floats> {
    let rounding = rounding_of(format.parse()?)?;
    let float = |value: Value| match value.to_f64() {
        number if Value::from(number) == value => Ok(number),
        _ => refuse!("the value {value} of {} is not a float64", rounding.format),
    };
    let round_text = |text: &String| match text.parse::<Real>() {
        Ok(real) => float(rounding.round_real(&real)),
        Err(_) => float(rounding.round(text.parse()?)),
    };
    let mut floats = match numbers {
        Numbers::Floats(floats) => floats,
        Numbers::Written(texts) => {
            return Ok(Floats(detach(py, || texts.iter().map(round_text).collect::<Result<_>>())?));
        }
    };
    for chunk in floats.chunks_mut(ROUNDED_BETWEEN_SIGNALS) {
        let round = |x: &mut f64| float(rounding.round((*x).into())).map(|rounded| *x = rounded);
        detach(py, || chunk.iter_mut().try_for_each(round))?;
        py.check_signals()?;
    }
    Ok(Floats(floats))
}
