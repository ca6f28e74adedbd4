//! `everyfloat._native`, the extension module under the Python package.

mod calls;
mod environment;
mod keywords;
mod network;
mod numbers;
mod question;
mod watcher;

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;

use crate::{Error, ErrorKind};

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::calls::{
        Outcome, approximate, compare, evaluate, identify, memorize, merge, prove, sweep, tune,
        worst,
    };
    #[pymodule_export]
    use super::network::PyNetwork;
    #[pymodule_export]
    use super::numbers::{Floats, round};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The wheel's `everyfloat` script.
    #[cfg(feature = "cli")]
    #[pyo3::pyfunction]
    fn run_command_line(py: pyo3::Python, arguments: Vec<std::ffi::OsString>) -> u8 {
        super::environment::detach(py, || crate::run_command_line(arguments))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error.kind() {
            ErrorKind::Input => PyValueError::new_err(message),
            ErrorKind::Io => PyOSError::new_err(message),
            ErrorKind::Stopped => PyTimeoutError::new_err(message),
            ErrorKind::Device | ErrorKind::Mismatch => PyRuntimeError::new_err(message),
        }
    }
}
