//! Following a run from Python: Ctrl-C, warnings, and progress on `sys.stderr`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::exceptions::{PyException, PyUserWarning};
use pyo3::prelude::*;

use super::environment::detach;
use crate::run::client::{FIRST_LINE, LONGEST_SILENCE, describe};
use crate::sync::lock;
use crate::{Observer, Progress, Result, Settings};

/// How often a line that is rewritten in place changes.
const REDRAW: Duration = Duration::from_millis(500);
/// Points a warning past the package's own function, at its caller.
const STACK_LEVEL: i32 = 2;

/// Does `work` without the GIL, and raises whatever Python raised meanwhile.
pub(super) fn watch<T: Send>(
    py: Python,
    settings: &Settings,
    work: impl FnOnce(&Settings) -> Result<T> + Send,
) -> PyResult<T> {
    let watcher = Arc::new(Watcher::default());
    let result = detach(py, || work(&settings.clone().observer(watcher.clone())));
    watcher.clear(py);
    let exception = lock(&watcher.exception).take();
    exception.map_or_else(|| Ok(result?), Err)
}

/// An [`Observer`] is called on the thread that started the run, and no other sees signals.
#[derive(Default)]
struct Watcher {
    /// What Python raised meanwhile. It stops the run.
    exception: Mutex<Option<PyErr>>,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    at: Duration,
    /// Of the unfinished line on the screen.
    width: usize,
}

impl Watcher {
    /// Runs `call` with the GIL, and keeps the first exception.
    fn attach(&self, call: impl FnOnce(Python) -> PyResult<()>) {
        if let Some(Err(exception)) = Python::try_attach(call) {
            lock(&self.exception).get_or_insert(exception);
        }
    }

    fn clear(&self, py: Python) {
        let width = std::mem::take(&mut lock(&self.shown).width);
        if width > 0 {
            self.write(py, &format!("\r{:width$}\r", ""));
        }
    }

    /// A closed or missing stderr is no reason to stop, but Ctrl-C in the middle of a write is.
    fn write(&self, py: Python, text: &str) {
        let written = stderr(py).and_then(|stderr| {
            stderr.call_method1("write", (text,))?;
            stderr.call_method0("flush").map(drop)
        });
        if let Err(exception) = written
            && !exception.is_instance_of::<PyException>(py)
        {
            lock(&self.exception).get_or_insert(exception);
        }
    }
}

impl Observer for Watcher {
    fn notice(&self, message: &str) {
        self.attach(|py| {
            self.clear(py);
            warn(py, message)
        });
    }

    fn progress(&self, progress: &Progress) {
        let mut shown = lock(&self.shown);
        shown.at = shown.at.min(progress.elapsed);
        let silence = progress.elapsed - shown.at;
        if silence < REDRAW {
            return;
        }
        self.attach(|py| {
            let line = describe(progress);
            if can_redraw(py) {
                *shown = Shown { at: progress.elapsed, width: shown.width.max(line.len()) };
                self.write(py, &format!("\r{line:width$}", width = shown.width));
            } else if silence >= shown.at.clamp(FIRST_LINE, LONGEST_SILENCE) {
                shown.at = progress.elapsed;
                self.write(py, &format!("{line}\n"));
            }
            Ok(())
        });
    }

    fn should_stop(&self) -> bool {
        self.attach(|py| py.check_signals());
        lock(&self.exception).is_some()
    }
}

/// Gives a notice as a `UserWarning`.
pub(super) fn warn(py: Python, notice: &str) -> PyResult<()> {
    let warning = (notice, py.get_type::<PyUserWarning>(), STACK_LEVEL);
    py.import("warnings")?.call_method1("warn", warning).map(drop)
}

fn stderr(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    py.import("sys")?.getattr("stderr")
}

/// Whether stderr is a terminal or a notebook.
fn can_redraw(py: Python) -> bool {
    let is_notebook = || py.import("sys")?.getattr("modules")?.contains("ipykernel");
    let is_terminal = || stderr(py)?.call_method0("isatty")?.is_truthy();
    is_notebook().unwrap_or(false) || is_terminal().unwrap_or(false)
}
