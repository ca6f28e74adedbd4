//! Networks, as Python holds them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde::Deserialize;
use serde::de::value::{self, StrDeserializer};

use super::calls::Data;
use super::environment::detach;
use super::keywords::Keywords;
use super::numbers::Numbers;
use super::watcher::{warn, watch};
use crate::model::axis_lengths;
use crate::plan::Settings;
use crate::report::info::Info;
use crate::run::client::given;
use crate::watch::Watch;
use crate::{Activation, Arithmetic, Error, Layer, Network, Neuron, Result, Table};

/// Reports share it, to draw their plots later.
#[pyclass(name = "Network", module = "everyfloat._native", frozen)]
pub(super) struct PyNetwork(pub Arc<Network>);

/// A dense layer, with its weights neuron by neuron. The package has checked the shapes.
#[derive(FromPyObject)]
struct Dense(usize, Numbers, Option<Numbers>, String);

impl Dense {
    fn layer(&self) -> Result<Layer> {
        let Self(inputs, weights, biases, name) = self;
        let activation = activation(name).map_err(|e| e.at("activation"))?;
        let weights = weights.reals(|i| format!("neuron {}, weight {}", i / inputs, i % inputs))?;
        let biases = biases.as_ref().map(|biases| biases.reals(|i| format!("neuron {i}, bias")));
        let mut biases = biases.transpose()?.into_iter().flatten();
        let neurons = weights.chunks(*inputs).map(|row| Neuron::dense(row.into(), biases.next()));
        Ok(Layer::new(activation, neurons.collect()))
    }
}

pub(super) fn activation(name: &str) -> Result<Activation> {
    Activation::deserialize(StrDeserializer::new(name))
        .map_err(|cause: value::Error| Error::input(cause.to_string()))
}

impl From<Network> for PyNetwork {
    fn from(network: Network) -> Self {
        Self(Arc::new(network))
    }
}

impl PyNetwork {
    /// The network as a call runs it, after `layers` and `calibrate`.
    pub fn as_run(&self, keywords: &Keywords) -> PyResult<Arc<Network>> {
        self.as_run_sharing(keywords, false)
    }

    /// The same. With `shares_columns`, `columns` is also for a table of the call's own.
    pub fn as_run_sharing(
        &self,
        keywords: &Keywords,
        shares_columns: bool,
    ) -> PyResult<Arc<Network>> {
        let (network, py) = (self.with_layers(keywords)?, keywords.py());
        let columns: Vec<String> = keywords.get("columns")?.unwrap_or_default();
        let table = match keywords.get::<Data>("calibrate")? {
            Some(Data::File(path)) if shares_columns => {
                Table::load_beside(&path, &columns, network.inputs())
            }
            None | Some(Data::Rows(..)) if !shares_columns && !columns.is_empty() => {
                let cause =
                    "`columns` is for a file of points; for an array, write data[:, columns]";
                return Err(Error::input(cause).into());
            }
            Some(data) => data.table(&columns),
            None => return Ok(network),
        };
        let table = table.map_err(|e| e.at("--calibrate"))?;
        table.notices().iter().try_for_each(|notice| warn(py, notice))?;
        let list = |name| keywords.read(name, Arithmetic::list);
        let tested =
            list("candidates")?.or(list("formats")?).or(list("format")?).unwrap_or_default();
        let settings = keywords.settings()?;
        let calibrated =
            detach(py, || Arc::unwrap_or_clone(network).calibrated_for(&tested, &table, &settings));
        Ok(Arc::new(calibrated.map_err(|e| e.at("--calibrate"))?))
    }

    /// Reads the file of a baseline, whose open axes have the lengths that this network's were given.
    pub fn load_baseline(&self, py: Python, path: PathBuf) -> PyResult<Self> {
        with_warnings(
            py,
            loading(py, |watch| Network::read(&path, &self.0.labels.axis_lengths, watch))?,
        )
    }

    fn with_layers(&self, keywords: &Keywords) -> PyResult<Arc<Network>> {
        let Some(layers) = keywords.get::<Vec<(String, String)>>("layers")? else {
            return Ok(Arc::clone(&self.0));
        };
        let parsed = layers.into_iter().map(|(layer, text)| Ok((layer, text.parse()?)));
        let network = (parsed.collect::<Result<Vec<_>>>())
            .and_then(|layers| Network::clone(&self.0).with_layers(layers));
        Ok(Arc::new(network.map_err(|e| e.at("--layer"))?))
    }
}

/// Reads a network, unless Ctrl-C stops that.
fn loading(py: Python, read: impl FnOnce(&Watch) -> Result<Network> + Send) -> PyResult<Network> {
    watch(py, &Settings::new(), |settings| settings.watching(read))
}

fn with_warnings(py: Python, network: Network) -> PyResult<PyNetwork> {
    network.notices().iter().try_for_each(|notice| warn(py, notice))?;
    Ok(network.into())
}

#[pymethods]
impl PyNetwork {
    #[staticmethod]
    fn load(py: Python, path: PathBuf, axes: Vec<(String, usize)>) -> PyResult<Self> {
        let network = loading(py, |watch| Network::read(&path, &axis_lengths(axes)?, watch))?;
        network.refuse_unknown_axes(None)?;
        with_warnings(py, network)
    }

    #[staticmethod]
    fn from_json(py: Python, text: &str) -> Result<Self> {
        detach(py, || Network::from_json(text).map(Self::from))
    }

    #[staticmethod]
    fn from_bytes(py: Python, file: &[u8], axes: Vec<(String, usize)>) -> PyResult<Self> {
        // The folder of a model's external data is unknown. In an empty one, no file can be
        // taken for that data by mistake.
        let nowhere = tempfile::tempdir()?;
        let network =
            loading(py, |watch| Network::parse(file, nowhere.path(), &axis_lengths(axes)?, watch))?;
        network.refuse_unknown_axes(None)?;
        with_warnings(py, network)
    }

    #[staticmethod]
    fn from_layers(inputs: usize, layers: Vec<Dense>) -> Result<Self> {
        let layer = |(l, dense): (_, &Dense)| dense.layer().map_err(|e| e.at(format!("layer {l}")));
        let layers = layers.iter().enumerate().map(layer).collect::<Result<_>>()?;
        Network::new(inputs, layers).map(Self::from)
    }

    fn with_arithmetics(&self, keywords: Keywords) -> PyResult<Self> {
        let network = Arc::unwrap_or_clone(self.as_run(&keywords)?);
        Ok(given(network, keywords.parse("format")?, Network::with_arithmetic).into())
    }

    /// As JSON, and as text.
    fn info(&self) -> (String, String) {
        let info = Info::of(&self.0);
        (info.to_json(), info.to_string())
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let notices = detach(py, || self.0.save_with_notices(&path))?;
        notices.iter().try_for_each(|notice| warn(py, notice))
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    #[getter]
    fn format(&self) -> Option<String> {
        self.0.arithmetic().map(|arithmetic| arithmetic.to_string())
    }

    #[getter]
    fn layers(&self) -> BTreeMap<usize, String> {
        self.0.layer_arithmetics().iter().map(|(&k, own)| (k, own.to_string())).collect()
    }

    #[getter]
    fn inputs(&self) -> usize {
        self.0.inputs()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    #[getter]
    fn nodes(&self) -> usize {
        self.0.graph.nodes.len()
    }

    /// For a chain, the number of inputs, and then of each layer's neurons.
    #[getter]
    fn chain_widths(&self) -> Option<Vec<usize>> {
        let layers = self.0.layers().iter().map(|layer| layer.neurons().len());
        self.0.is_chain().then(|| [self.0.inputs()].into_iter().chain(layers).collect())
    }

    #[getter]
    fn parameters(&self) -> usize {
        self.0.parameters()
    }
}
