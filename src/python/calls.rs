//! The package's functions.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use super::flags::{Approximate, Ask, Asked, Compare, Evaluate, Memorize, parse};
use super::network::PyNetwork;
use super::numbers::{Floats, Numbers};
use super::watcher::watch;
use crate::cli::flags::given;
use crate::{Approximation, Built, Memorization, Question, Report, Result, Settings, Table};

/// A report in its three forms. The page is drawn on demand, since its plots take more runs.
#[pyclass(module = "everyfloat._native", frozen)]
pub(super) struct Outcome {
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    text: String,
    page: Box<Page>,
    settings: Settings,
}

type Page = dyn Fn(&Settings) -> Result<String> + Send + Sync;

#[pymethods]
impl Outcome {
    fn html(&self, py: Python) -> PyResult<String> {
        watch(py, &self.settings, &self.page)
    }
}

#[derive(FromPyObject)]
pub(super) enum Data {
    File(PathBuf),
    Rows(usize, Numbers),
}

#[pyfunction]
pub(super) fn evaluate(
    py: Python,
    network: &PyNetwork,
    inputs: Numbers,
    flags: Vec<OsString>,
) -> PyResult<Floats> {
    let ((Evaluate { format }, settings), network) = (parse(flags)?, &network.0);
    watch(py, &settings, |settings| {
        let evaluation = match &inputs {
            Numbers::Floats(floats) => network.evaluate_floats(format, floats, settings),
            written => network.evaluate(format, &written.table(network.inputs())?, settings),
        };
        evaluation?.to_f64().map(Floats::from)
    })
}

#[pyfunction]
pub(super) fn sweep(py: Python, network: &PyNetwork, flags: Vec<OsString>) -> PyResult<Outcome> {
    ask(py, network, flags, |question, settings| question.sweep(settings))
}

#[pyfunction]
pub(super) fn prove(py: Python, network: &PyNetwork, flags: Vec<OsString>) -> PyResult<Outcome> {
    ask(py, network, flags, |question, settings| question.prove(settings))
}

fn ask(
    py: Python,
    network: &PyNetwork,
    flags: Vec<OsString>,
    answer: fn(&Question, &Settings) -> Result<Report>,
) -> PyResult<Outcome> {
    let ((asked, settings), network) = (parse::<Ask>(flags)?, Arc::clone(&network.0));
    let with_files = asked.with_files(settings.clone());
    let asked = Asked::new(network, asked)?;
    let report = watch(py, &with_files, |settings| answer(&asked.question()?, settings))?;
    Ok(Outcome {
        json: report.to_json(),
        text: report.to_string(),
        page: Box::new(move |settings| asked.question()?.html(&report, settings, "")),
        settings,
    })
}

#[pyfunction]
pub(super) fn compare(py: Python, network: &PyNetwork, flags: Vec<OsString>) -> PyResult<Outcome> {
    let (Compare { formats, against, question }, settings) = parse(flags)?;
    let question = question.about(&network.0)?;
    let table = watch(py, &settings, |settings| question.compare(&formats, against, settings))?;
    Ok(Outcome {
        json: table.to_json(),
        text: table.to_string(),
        page: Box::new(move |_| Ok(table.html(""))),
        settings,
    })
}

#[pyfunction]
pub(super) fn approximate(py: Python, flags: Vec<OsString>) -> PyResult<(PyNetwork, Outcome)> {
    let (Approximate { target, eps, domain, build }, settings) = parse(flags)?;
    let approximation = given(Approximation::new(target, eps), domain, Approximation::domain)
        .format(build.format)
        .activation(build.activation)
        .max_parameters(build.max_parameters);
    let built = watch(py, &settings, |settings| approximation.build(settings))?;
    Ok(deliver(built, settings))
}

#[pyfunction]
pub(super) fn memorize(
    py: Python,
    data: Data,
    flags: Vec<OsString>,
) -> PyResult<(PyNetwork, Outcome)> {
    let (Memorize { columns, build }, settings) = parse(flags)?;
    let built = watch(py, &settings, |settings| {
        let table = match data {
            Data::File(path) => Table::load_columns(path, &columns)?,
            Data::Rows(columns, numbers) => numbers.table(columns)?,
        };
        Memorization::new(&table)
            .format(build.format)
            .activation(build.activation)
            .max_parameters(build.max_parameters)
            .build(settings)
    })?;
    Ok(deliver(built, settings))
}

fn deliver(built: Built, settings: Settings) -> (PyNetwork, Outcome) {
    let (json, text) = (built.report.to_json(), built.report.to_string());
    let network = built.network.clone().into();
    let page = Box::new(move |settings: &Settings| built.html(settings, ""));
    (network, Outcome { json, text, page, settings })
}
