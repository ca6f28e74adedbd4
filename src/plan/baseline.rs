//! The baseline of a question, checked and lowered.

use std::sync::Arc;

use super::inputs::check_loading;
use crate::error::{Result, refuse};
use crate::judge::BaselineJudge;
use crate::model::Network;
use crate::number::Arithmetic;
use crate::program::Program;
use crate::question::Question;
use crate::question::grid::Grid;
use crate::watch::Watch;

/// What stands in for a target.
#[derive(Clone)]
pub(crate) struct Baseline {
    pub program: Arc<Program>,
    pub judge: BaselineJudge,
    pub(crate) arithmetic: Arithmetic,
    /// Whether the network under test takes the very same steps.
    pub(crate) is_the_network: bool,
}

impl Baseline {
    /// `None` where the question has none.
    pub(crate) fn of(
        question: &Question,
        tested: &Program,
        grid: &Grid,
        notices: &mut Vec<String>,
        watch: &Watch,
    ) -> Result<Option<Self>> {
        let (network, name) = match (question.against_network, question.against) {
            (None, None) => return Ok(None),
            (None, Some(arithmetic)) => (question.network, format!("--against {arithmetic}")),
            (Some(other), _) => (other, "the network of --against".to_owned()),
        };
        // Nobody takes a runtime for the original: the question is then how two runtimes differ.
        let is_runtime = question.against.is_some_and(|own| own.runtime().is_some());
        let is_for_original = question.against_network.is_none() && !is_runtime;
        if is_for_original && stays_quantized(network, question.against) {
            refuse!(
                "the network is quantized, and stays so under {name}, so that is not its original; \
                 give the model that it was made from, as in --against original.onnx"
            );
        }
        let [ours, theirs] =
            [(tested.inputs, tested.outputs()), (network.inputs(), network.outputs())];
        if ours != theirs {
            refuse!(
                "{name} has {} inputs and {} outputs, but the one under test has {} and {}",
                theirs.0,
                theirs.1,
                ours.0,
                ours.1
            );
        }
        let Ok(arithmetic) = network.arithmetic_or(question.against) else {
            refuse!("{name} names no format; choose one, as in --against-format fp32");
        };
        // A calibration belongs to its file, or else to the network under test alone.
        let calibration = question.against_network.and_then(|other| other.calibration.clone());
        let uniform = question.against.map(|_| Network { calibration, ..network.uniform() });
        let network = uniform.as_ref().unwrap_or(network);
        let (program, losses) =
            Program::lower_on(network, question.against, Some(grid.format), watch)
                .map_err(|e| e.at(&name))?;
        let arithmetics = network.arithmetics(question.against)?;
        arithmetics.iter().try_for_each(Arithmetic::refuse_any_order).map_err(|e| e.at(&name))?;
        let saturated = check_loading(grid, &program).map_err(|e| e.at(&name))?;
        let own_notices = losses.notices(&arithmetic, network).into_iter().chain(saturated);
        notices.extend(own_notices.map(|notice| format!("{name}: {notice}")));

        let outputs = question.output.map_or(0..program.outputs(), |output| output..output + 1);
        let judge = BaselineJudge::new(name, outputs, question.claim.as_ref());
        let is_the_network = tested.is_same_as(&program);
        Ok(Some(Self { program: Arc::new(program), judge, arithmetic, is_the_network }))
    }
}

/// Whether the network has codes, quantized weights or narrow types that the arithmetic `chosen` leaves as they are.
fn stays_quantized(network: &Network, chosen: Option<Arithmetic>) -> bool {
    let mut kept = network.graph.nodes.iter().filter_map(|node| network.kept_type(node, chosen));
    network.graph.is_quantized() || network.labels.has_quantized_weights || kept.next().is_some()
}
