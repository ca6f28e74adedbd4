//! Calibrating a network on a table.

use crate::error::{Error, Result, refuse};
use crate::files::Source;
use crate::model::{Calibration, Graph, Network, Node, Operator, Reduction, ValueId, sha256};
use crate::number::{Arithmetic, Format, Scaling, Unary, Value};
use crate::question::table::Table;
use crate::report::Backend;
use crate::search::Settings;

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
    pub fn calibrated(mut self, table: &Table) -> Result<Self> {
        let calibration = self.calibrate(table).map_err(|e: Error| table.blame(e))?;
        let source =
            table.source().map(|source| Source { role: "the calibration table", ..source });
        self.labels.sources.extend(source);
        Ok(Self { calibration: Some(calibration), ..self })
    }

    /// Says so if calibration changes nothing in the network's own arithmetics.
    pub(crate) fn idle_calibration(&self) -> Option<&'static str> {
        let mut scalings =
            self.arithmetics(None).ok()?.into_iter().flat_map(|own| own.quantizers()[1]?.scaling);
        (!scalings.any(Scaling::spans_tensor)).then_some(
            "--calibrate changes nothing here; it fixes the scales of activations under /tensor and nvfp4",
        )
    }

    fn calibrate(&self, table: &Table) -> Result<Calibration> {
        let (rows, columns) = (table.rows(), table.columns());
        if rows == 0 {
            refuse!("the table has no rows; give it some points that the network will meet");
        }
        if columns != self.inputs() {
            refuse!(
                "the table has {columns} columns, but the number of inputs is {}; give one column for each, and no labels",
                self.inputs()
            );
        }
        let (single, settings) =
            (Arithmetic::from(Format::FP32), Settings::new().backend(Backend::Cpu));
        let inputs = Vec::from_iter(
            self.load_table(&single, table, &settings)?.into_iter().map(Value::to_f64),
        );
        let sha256 =
            sha256(Vec::from_iter(inputs.iter().flat_map(|&input| (input as f32).to_le_bytes())));
        let mut amax = vec![Value::ZERO; self.matrix_layers().count()];
        if !amax.is_empty() {
            let seen = self.measuring()?.evaluate_floats(Some(single), &inputs, &settings)?;
            for row in 0..rows {
                // NaN sorts last, so it stays.
                amax.iter_mut().zip(seen.row(row)).for_each(|(amax, seen)| *amax = seen.max(*amax));
            }
        }
        Ok(Calibration { rows, sha256, amax })
    }

    /// The same graph, but its outputs are the largest magnitude that each matrix layer reads.
    fn measuring(&self) -> Result<Self> {
        let mut graph = Graph { outputs: Vec::new(), ..self.graph.clone() };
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
            }));
            graph.outputs.push(largest);
            next = largest + 1;
        }
        Self::of_graph(graph, self.labels.clone())
    }
}
