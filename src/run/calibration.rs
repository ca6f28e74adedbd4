//! Calibrating a network on a table.

use crate::error::{Error, Result, refuse};
use crate::model::{Calibration, Graph, Network, Node, Operator, Reduction, ValueId, sha256};
use crate::number::{Arithmetic, Format, Scaling, Unary, Value};
use crate::plan::Settings;
use crate::question::table::Table;
use crate::report::Backend;

const TABLE: &str = "the calibration table";

impl Network {
    /// Fixes the scale that `/tensor` and `nvfp4` give each matrix layer's activations. It is then
    /// that of the largest magnitude which the layer reads on the rows of `table`, in plain fp32.
    /// Without this, each point has a scale of its own.
    ///
    /// ```
    /// use everyfloat::{Network, Table};
    ///
    /// let table = Table::from_rows(2, vec!["0.5".parse()?, "-0.75".parse()?])?;
    /// let network = Network::load("examples/wave.onnx")?.calibrated(&table)?;
    /// assert_eq!(network.calibration().unwrap().amax[0].to_f64(), 0.75);
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn calibrated(self, table: &Table) -> Result<Self> {
        self.calibrated_within(table, &Settings::new())
    }

    /// It keeps to the threads and the memory of `settings`.
    fn calibrated_within(mut self, table: &Table, settings: &Settings) -> Result<Self> {
        let Settings { threads, memory, .. } = *settings;
        let settings = &Settings { threads, memory, ..Settings::new().backend(Backend::Cpu) };
        let calibration = self.calibrate(table, settings).map_err(|e: Error| table.blame(e))?;
        // An earlier calibration is gone, so no report may name its table.
        self.labels.sources.retain(|source| source.role != TABLE);
        self.labels.sources.extend(table.source(TABLE, "calibration"));
        Ok(Self { calibration: Some(calibration), ..self })
    }

    /// As [`calibrated`](Self::calibrated), but refuses a calibration that no layer would use in
    /// any of the `tested` arithmetics. With none, the network runs in its own.
    pub(crate) fn calibrated_for(
        self,
        tested: &[Arithmetic],
        table: &Table,
        settings: &Settings,
    ) -> Result<Self> {
        let own = self.arithmetic_or(None).ok();
        let usual = if tested.is_empty() { own.as_slice() } else { tested };
        let has_fixed_scale = |arithmetic: &Arithmetic| {
            arithmetic.quantizers()[1].and_then(|q| q.scaling).is_some_and(Scaling::spans_tensor)
        };
        let layer_uses_it = |k| match self.layer_arithmetics.get(&k) {
            Some(own) => has_fixed_scale(own),
            // A network that names no arithmetic can only be saved, for a later run to choose one.
            None => usual.is_empty() || usual.iter().any(has_fixed_scale),
        };
        if !(0..self.matrix_layers().count()).any(layer_uses_it) {
            refuse!(
                "nothing here uses it, as it fixes only the scales that /tensor and nvfp4 give the \
                 activations of matrix layers; drop it, or choose a format such as int8/tensor"
            );
        }
        self.calibrated_within(table, settings)
    }

    fn calibrate(&self, table: &Table, settings: &Settings) -> Result<Calibration> {
        let (rows, columns) = (table.rows(), table.columns());
        if rows == 0 {
            refuse!("the table has no rows; give it some points that the network will meet");
        }
        if columns != self.inputs() {
            refuse!(
                "the table has {columns} columns, but the number of inputs is {}; give one column for each, or choose them with --columns",
                self.inputs()
            );
        }
        let single = Arithmetic::from(Format::FP32);
        let inputs = Vec::from_iter(
            self.load_table(&single, table, settings)?.into_iter().map(Value::to_f64),
        );
        let sha256 =
            sha256(Vec::from_iter(inputs.iter().flat_map(|&input| (input as f32).to_le_bytes())));
        let mut amax = vec![Value::ZERO; self.matrix_layers().count()];
        if !amax.is_empty() {
            let seen = self.measuring()?.evaluate_floats(Some(single), &inputs, settings)?;
            for row in 0..rows {
                // NaN sorts last, so it stays.
                amax.iter_mut().zip(seen.row(row)).for_each(|(amax, seen)| *amax = seen.max(*amax));
            }
        }
        Ok(Calibration { rows, sha256, amax })
    }

    /// The same graph, but its outputs are the largest magnitude that each matrix layer reads.
    fn measuring(&self) -> Result<Self> {
        let mut graph = Graph { outputs: Vec::new(), ..Graph::clone(&self.graph) };
        let mut next = self.sources().last().map_or(0, |values| values.end) as ValueId;
        for node in self.matrix_layers() {
            let mut read = self.graph.nodes[node].operands.concat();
            read.sort_unstable();
            read.dedup();
            let (length, largest) = (read.len(), next + read.len() as ValueId);
            let steps = [
                (Operator::Unary(Unary::Abs), read),
                (Operator::Reduce { reduction: Reduction::Max, length }, (next..largest).collect()),
            ];
            graph.nodes.extend(steps.map(|(operator, operand)| Node {
                operator,
                operands: vec![operand],
                own_type: None,
                is_pinned: false,
            }));
            graph.outputs.push(largest);
            next = largest + 1;
        }
        Self::of_graph(graph, self.labels.clone())
    }
}
