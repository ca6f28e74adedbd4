//! The fixes that changed results, by which older work is kept apart from corrected work.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::bounds::linear::has_bias_below_fp64;
use crate::error::Result;
use crate::model::{Network, Operator};
use crate::number::{Arithmetic, Format, Real, Scaling};
use crate::program::Program;
use crate::question::Question;
use crate::question::grid::Shard;

/// A fix since everyfloat 0.1 that changes the results of some runs.
///
/// A report lists only the fixes that affect it, so stored work of all other runs is still used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Correction {
    /// A bias that comes first is rounded to the accumulator.
    FirstBias,
    /// The constants of VNN-LIB 2 are rounded to their declared types.
    TypedConstants,
    /// A grid with very many inputs is cut into fewer blocks, so each shard has other points.
    FewerBlocks,
    /// A bare `+weights` rounds only the weights of matrix layers.
    MatrixWeights,
    /// The reciprocals of `nvfp4` stop at the largest value of fp32.
    ClampedReciprocals,
    /// Nodes of different formats each round a point of the grid once.
    InputsOnce,
    /// The operations of VNN-LIB 2 are rounded to their declared types.
    TypedOperations,
    /// Planes allow for a bias that is too small for `f64`.
    TinyBias,
    /// A division by a zero that may be -0 decides nothing.
    ZeroSign,
}

impl Correction {
    /// The fixes that affect `question`, whose report is otherwise `asked`, and which runs `programs`.
    pub fn affecting(
        question: &Question,
        asked: &Report,
        programs: &[&Program],
    ) -> Result<Vec<Self>> {
        let mut all = Self::shown_by(asked);
        let rounds_constants = question.property().is_some_and(|p| p.rounds_constants);
        all.extend(rounds_constants.then_some(Self::TypedConstants));
        let rounds_operations = question.property().is_some_and(|p| p.rounds_operations);
        all.extend(rounds_operations.then_some(Self::TypedOperations));
        for program in programs {
            all.extend(has_bias_below_fp64(program).then_some(Self::TinyBias));
            let is_judged =
                asked.claim.is_some() || asked.target.is_some() || asked.against.is_some();
            all.extend(
                (is_judged && program.may_divide_by_negative_zero()).then_some(Self::ZeroSign),
            );
        }

        // A baseline in a named arithmetic has that throughout.
        let other = question.against_network;
        let uniform = question.against.map(|_| other.unwrap_or(question.network).uniform());
        let baseline = uniform.as_ref().or(other).map(|network| (network, question.against));
        for (network, chosen) in
            baseline.into_iter().chain([(question.network, question.arithmetic)])
        {
            all.extend(spares_factors(network, chosen)?.then_some(Self::MatrixWeights));
            let [held, before] =
                [asked.grid, Format::FP32].map(|grid| network.loading(chosen, Some(grid)));
            all.extend((held? != before?).then_some(Self::InputsOnce));
        }
        all.sort_unstable();
        all.dedup();
        Ok(all)
    }

    /// The fixes whose need can be told from a report alone.
    fn shown_by(report: &Report) -> Vec<Self> {
        let is_calibrated = report.calibration.is_some() || report.against_calibration.is_some();
        let may_clamp = |arithmetic: &Arithmetic| {
            let mut quantizers = arithmetic.quantizers().into_iter().flatten();
            // The reciprocals are at most 2688·2^6 / amax.
            let reaches_tiny = is_calibrated || arithmetic.format().last_place() < -110;
            reaches_tiny && quantizers.any(|quantizer| quantizer.scaling == Some(Scaling::Nv))
        };
        let layers = report.layers.values().chain(report.against_layers.values());
        let mut arithmetics = layers.chain(&report.against).chain([&report.arithmetic]);
        let network = &report.network;
        let all = [
            (Self::FirstBias, report.arithmetic.rounding_of_first_bias().is_some()),
            (Self::FewerBlocks, Shard::has_fewer_blocks(network.inputs, network.parameters)),
            (Self::ClampedReciprocals, arithmetics.any(may_clamp)),
        ];
        all.into_iter().filter_map(|(correction, affects)| affects.then_some(correction)).collect()
    }
}

/// Whether a bare `+weights` would change a weight of a layer that is no matrix layer.
fn spares_factors(network: &Network, chosen: Option<Arithmetic>) -> Result<bool> {
    let layers = network.layers();
    let mut nodes = network.graph.nodes.iter().zip(network.node_arithmetics(chosen)?);
    Ok(nodes.any(|(node, arithmetic)| {
        let Operator::Layer { index, .. } = node.operator else { return false };
        let changes = |weight: &Real| {
            let loads = [arithmetic.load_weight(weight), arithmetic.load(weight)];
            let [rounded, spared] = loads.map(|load| load.ok().map(|loaded| loaded.value));
            rounded != spared
        };
        let mut weights = layers[index].neurons().iter().flat_map(|neuron| &neuron.weights);
        !node.is_matrix_layer(layers) && weights.any(changes)
    }))
}

/// Who did the work that lacks this correction.
impl fmt::Display for Correction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::FirstBias => "everyfloat 0.1, which didn't round a first bias to the accumulator",
            Self::TypedConstants => {
                "everyfloat 0.1, which didn't round a property's constants to their declared types"
            }
            Self::FewerBlocks => "everyfloat 0.1, which cut a grid of so many inputs differently",
            Self::MatrixWeights => {
                "everyfloat 0.1, whose +weights also rounded the factors outside matrix layers"
            }
            Self::TypedOperations => {
                "everyfloat 0.1, which didn't round a property's operations to their declared types"
            }
            Self::TinyBias => "everyfloat 0.1, whose bounds lost a bias below the range of fp64",
            Self::ZeroSign => "everyfloat 0.1, which took every zero divisor for +0",
            Self::ClampedReciprocals => "everyfloat 0.1, whose nvfp4 gave NaN near zero",
            Self::InputsOnce => {
                "everyfloat 0.1, which rounded an input twice where two formats read it"
            }
        })
    }
}

impl Report {
    /// A fix that this work needs and lacks. No report holds its property or its network, so the
    /// need for some fixes shows only in `current`, which may be any report of the same run.
    pub(crate) fn missed_correction(&self, current: &Self) -> Option<Correction> {
        let mut needed = Correction::shown_by(self);
        needed.extend(current.corrections.iter().filter(|_| current.claim == self.claim));
        needed.into_iter().find(|correction| !self.corrections.contains(correction))
    }

    /// Whether everyfloat 0.1 read the property of this run, whose constants it may have misread.
    #[cfg(feature = "cli")]
    pub(crate) fn has_old_property(&self) -> bool {
        self.is_of_property() && self.empty_boxes.is_none()
    }
}
