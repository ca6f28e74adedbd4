//! `everyfloat._native`, the extension module under the Python package.
//!
//! Options arrive as the program's own flags, so they mean the same and fail with the same words.

mod calls;
mod flags;
mod network;
mod numbers;
mod watcher;

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;

use crate::{Error, ErrorKind};

#[pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::calls::{Outcome, approximate, compare, evaluate, memorize, prove, sweep};
    #[pymodule_export]
    use super::network::PyNetwork;
    #[pymodule_export]
    use super::numbers::{Floats, round};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command_line(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| crate::run_command_line(arguments))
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
