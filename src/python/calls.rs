//! The package's functions.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;

use super::environment::detach;
use super::keywords::Keywords;
use super::network::{PyNetwork, activation};
use super::numbers::{Floats, Numbers};
use super::question::OwnedQuestion;
use super::watcher::watch;
use crate::error::refuse;
use crate::run::client::given;
use crate::run::vnncomp::ResultFile;
use crate::{
    Approximation, Arithmetic, Built, Comparison, Format, Memorization, Question, Recording,
    Report, Result, Settings, Sort, Table,
};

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

impl Data {
    /// Only a file has `columns` to choose from.
    pub fn table(self, columns: &[String]) -> Result<Table> {
        match self {
            Self::File(path) => Table::load_columns(path, columns),
            Self::Rows(columns, numbers) => numbers.table(columns),
        }
    }

    fn recording(&self, columns: &[String]) -> Result<Recording> {
        match self {
            Self::File(path) => Recording::load_columns(path, columns),
            _ if !columns.is_empty() => {
                refuse!("columns are chosen in a file; for an array, write data[:, columns]")
            }
            Self::Rows(width, Numbers::Floats(floats)) => Recording::from_floats(*width, floats),
            Self::Rows(width, Numbers::Written(texts)) => Recording::from_texts(*width, texts),
        }
    }
}

#[pyfunction]
pub(super) fn evaluate(
    py: Python,
    network: &PyNetwork,
    inputs: Numbers,
    keywords: Keywords,
) -> PyResult<Floats> {
    let (network, format) = (network.as_run(&keywords)?, keywords.parse("format")?);
    watch(py, &keywords.settings()?, |settings| {
        let evaluation = match &inputs {
            Numbers::Floats(floats) => network.evaluate_floats(format, floats, settings),
            written => network.evaluate(format, &written.table(network.inputs())?, settings),
        };
        evaluation?.to_f64().map(Floats::from)
    })
}

#[pyfunction]
pub(super) fn identify(
    py: Python,
    network: &PyNetwork,
    inputs: Data,
    outputs: Option<Data>,
    keywords: Keywords,
) -> PyResult<Outcome> {
    let formats = keywords.read("formats", Arithmetic::list)?.unwrap_or_default();
    let columns: Vec<String> = keywords.get("columns")?.unwrap_or_default();
    let output_columns: Vec<String> = keywords.get("output_columns")?.unwrap_or_default();
    let (network, settings) = (network.as_run_sharing(&keywords, true)?, keywords.settings()?);
    let found = watch(py, &settings, |settings| {
        let (inputs, outputs) = match (&inputs, &outputs) {
            (_, Some(outputs)) => {
                (inputs.recording(&columns)?, Some(outputs.recording(&output_columns)?))
            }
            (Data::File(path), None) => {
                (Recording::load_both(path, network.inputs(), [&columns, &output_columns])?, None)
            }
            (_, None) => (inputs.recording(&[&columns[..], &output_columns].concat())?, None),
        };
        network.identify(&inputs, outputs.as_ref(), &formats, settings)
    })?;
    let (json, text) = (found.to_json(), found.to_string());
    Ok(Outcome { json, text, page: Box::new(move |_| Ok(found.html(""))), settings })
}

#[pyfunction]
pub(super) fn sweep(py: Python, network: &PyNetwork, keywords: Keywords) -> PyResult<Outcome> {
    ask(py, network, &keywords, |question, settings| question.sweep(settings))
}

#[pyfunction]
pub(super) fn prove(py: Python, network: &PyNetwork, keywords: Keywords) -> PyResult<Outcome> {
    let Some(path) = keywords.get::<PathBuf>("vnncomp")? else {
        return ask(py, network, &keywords, |question, settings| question.prove(settings));
    };
    ask(py, network, &keywords, |question, settings| {
        let Some(property) = question.property().filter(|_| settings.shard.is_none()) else {
            refuse!(
                "--vnncomp gives the answer for a whole property; give --property, and no --shard"
            );
        };
        let mut file = ResultFile::begin(&path)?;
        file.check(&mut question.file_roles(settings)?)?;
        let report = file.hear(question.prove(settings))?;
        file.finish(&report, property, &network.0, settings).map(|()| report)
    })
}

#[pyfunction]
pub(super) fn worst(py: Python, network: &PyNetwork, keywords: Keywords) -> PyResult<Outcome> {
    let gap = keywords.get("gap")?.unwrap_or_default();
    ask(py, network, &keywords, |question, settings| question.worst(gap, settings))
}

/// The reports in the folder `scratch` were objects, and are no files of the user's.
#[pyfunction]
pub(super) fn merge(py: Python, reports: Vec<PathBuf>, scratch: PathBuf) -> PyResult<Outcome> {
    let mut report = detach(py, || Report::merge(&reports))?;
    report.run.files.retain(|file| !Path::new(&file.path).starts_with(&scratch));
    let (json, text) = (report.to_json(), report.to_string());
    Ok(Outcome {
        json,
        text,
        page: Box::new(move |_| Ok(report.html())),
        settings: Settings::new(),
    })
}

fn ask(
    py: Python,
    network: &PyNetwork,
    keywords: &Keywords,
    answer: impl Fn(&Question, &Settings) -> Result<Report> + Sync,
) -> PyResult<Outcome> {
    let asked = OwnedQuestion::new(network, keywords)?;
    let with_files = keywords.settings_with_files()?;
    let report = watch(py, &with_files, |settings| answer(&asked.question(), settings))?;
    let is_bracket = report.worst.is_some();
    Ok(Outcome {
        json: report.to_json(),
        text: report.to_string(),
        page: Box::new(move |settings| asked.question().html(&report, settings, "")),
        // The search for the worst error may take all of its time, and the page is not part of it.
        settings: match is_bracket {
            true => Settings { time_limit: None, ..keywords.settings()? },
            false => keywords.settings()?,
        },
    })
}

/// Also gives the CSV and the SVG.
#[pyfunction]
pub(super) fn compare(
    py: Python,
    network: &PyNetwork,
    keywords: Keywords,
) -> PyResult<(Outcome, String, String)> {
    let formats = keywords.read("formats", Arithmetic::list)?.unwrap_or_default();
    let (asked, settings) = (OwnedQuestion::new(network, &keywords)?, keywords.settings()?);
    let sort = keywords.parse::<Sort>("sort")?;
    let mean = keywords.is_on("mean")? || sort.is_some_and(Sort::needs_mean);
    let table = watch(py, &settings, |settings| {
        asked.question().mean(mean).compare(&formats, None, settings)
    })?;
    let table = given(table, sort, Comparison::sort);
    let (json, text, csv, svg) = (table.to_json(), table.to_string(), table.to_csv(), table.svg());
    Ok((Outcome { json, text, page: Box::new(move |_| Ok(table.html(""))), settings }, csv, svg))
}

#[pyfunction]
pub(super) fn tune(py: Python, network: &PyNetwork, keywords: Keywords) -> PyResult<Outcome> {
    let candidates = keywords.read("candidates", Arithmetic::list)?.unwrap_or_default();
    let (asked, settings) = (OwnedQuestion::new(network, &keywords)?, keywords.settings()?);
    let tuning = watch(py, &settings, |settings| asked.question().tune(&candidates, settings))?;
    let (json, text) = (tuning.to_json(), tuning.to_string());
    Ok(Outcome { json, text, page: Box::new(move |_| Ok(tuning.html(""))), settings })
}

#[pyfunction]
pub(super) fn approximate(py: Python, keywords: Keywords) -> PyResult<(PyNetwork, Outcome)> {
    let mut builder = Approximation::new(keywords.require("target")?, keywords.require("eps")?);
    builder = given(builder, keywords.parse("domain")?, Approximation::domain);
    builder = given(builder, keywords.read("format", plain_format)?, Approximation::format);
    builder = given(builder, keywords.read("activation", activation)?, Approximation::activation);
    builder = given(builder, keywords.whole("max_parameters")?, Approximation::max_parameters);
    let settings = keywords.settings()?;
    let built = watch(py, &settings, |settings| builder.build(settings))?;
    Ok(deliver(built, settings))
}

#[pyfunction]
pub(super) fn memorize(
    py: Python,
    data: Data,
    keywords: Keywords,
) -> PyResult<(PyNetwork, Outcome)> {
    let columns: Vec<String> = keywords.get("columns")?.unwrap_or_default();
    let format = keywords.read("format", plain_format)?;
    let activation = keywords.read("activation", activation)?;
    let max_parameters = keywords.whole("max_parameters")?;
    let settings = keywords.settings()?;
    let built = watch(py, &settings, |settings| {
        let table = data.table(&columns)?;
        let mut builder = given(Memorization::new(&table), format, Memorization::format);
        builder = given(builder, activation, Memorization::activation);
        given(builder, max_parameters, Memorization::max_parameters).build(settings)
    })?;
    Ok(deliver(built, settings))
}

fn plain_format(text: &str) -> Result<Format> {
    text.parse::<Arithmetic>()?.try_into()
}

fn deliver(built: Built, settings: Settings) -> (PyNetwork, Outcome) {
    let (json, text) = (built.report.to_json(), built.report.to_string());
    let network = built.network.clone().into();
    let page = Box::new(move |settings: &Settings| built.html(settings, ""));
    (network, Outcome { json, text, page, settings })
}
