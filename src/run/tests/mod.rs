//! Sweeps and proofs, against a brute-force oracle and against each other.

mod attacks;
mod baselines;
mod cells;
mod cross_check;
mod edges;
mod gpu;
mod oracle;
mod overflows;
mod planes;
mod properties;
mod random;
mod rows;
mod runtimes;
mod splits;
mod stops;
mod worst;
mod zero_sign;

use crate::model::Network;
use crate::plan::{Plan, Settings};
use crate::question::Question;
use crate::report::{Backend, Report, Run};
use crate::search::goal::proof::Proof;
use crate::watch::Watch;

/// The reference engine takes small jobs, so even tiny grids are cut into many tiles.
fn small_tiles() -> Settings {
    Settings::new().backend(Backend::Reference).threads(2)
}

/// Proves with no help from the hunt, which would hide a wrong bound.
fn prove_unaided(question: &Question, settings: &Settings) -> Report {
    let (goal, watch) = (Proof { is_unaided: true, ..Proof::default() }, &Watch::default());
    super::proof::prove(&Plan::of_proof(question, watch).unwrap(), goal, (settings, watch)).unwrap()
}

fn outside_run(report: Report) -> Report {
    Report { run: Run::default(), ..report }
}

fn network(inputs: usize, layers: &str) -> Network {
    Network::from_json(&format!(
        r#"{{"version": 1, "format": "fp16", "inputs": {inputs}, "layers": [{layers}]}}"#
    ))
    .unwrap()
}
