//! One suite, run on every engine. To add an engine, add a line to the list at the end.

pub(crate) mod all_pairs;
pub(super) mod draw;
mod edges;
mod graphs;
mod hardware;
mod networks;
mod oracles;
mod pairs;
mod quantized;
mod runtimes;

use super::cpu::{self as simd, Cpu, InstructionSet};
use super::gpu::tests as kernels;
use super::reference::Reference;
use super::{Engine, Job, Outcome, Request, Values};
use crate::error::Result;
use crate::model::{Activation, Layer, Network, Neuron};
use crate::number::{Arithmetic, Value};
use crate::program::Program;
use crate::watch::Watch;

/// Readies an engine for an arithmetic. It may decline only one that is not narrow.
#[derive(Clone, Copy)]
struct Subject(fn(&Arithmetic) -> Option<Box<dyn Engine>>);

impl Subject {
    fn open(self, arithmetic: &Arithmetic) -> Option<Box<dyn Engine>> {
        let engine = self.0(arithmetic);
        let narrow = arithmetic.format().is_narrow() && arithmetic.accumulator_format().is_narrow();
        assert!(engine.is_some() || !narrow, "the engine declined {arithmetic}");
        engine
    }
}

/// Runs a batch, and returns every job's outputs.
fn outputs(engine: &dyn Engine, jobs: &[Job]) -> Vec<Values> {
    let outcomes = engine.run(jobs, &Watch::default()).unwrap();
    assert_eq!(outcomes.len(), jobs.len());
    outcomes.into_iter().map(|outcome| outcome.outputs.expect("outputs were wanted")).collect()
}

/// Asserts that a batch gives the reference's tallies and outputs, and returns the outcomes.
/// The last job of several is asked only for its tally.
pub(super) fn assert_matches_reference(engine: &dyn Engine, jobs: &[Job]) -> Vec<Outcome> {
    let request = |(k, job)| Request::of(job, k == 0 || k + 1 < jobs.len());
    let (requests, watch) = (jobs.iter().enumerate().map(request).collect(), &Watch::default());
    let answers = engine.submit(requests, watch).unwrap().wait(watch).unwrap();
    let outcomes = Vec::from_iter(answers.into_iter().map(|answer| answer.outcome));
    let truths = Reference.run(jobs, &Watch::default()).unwrap();
    assert_eq!(outcomes.len(), jobs.len());
    for (index, job) in jobs.iter().enumerate() {
        let (outcome, truth) = (&outcomes[index], &truths[index]);
        if index == 0 || index + 1 < jobs.len() {
            let [got, expected] = [outcome, truth].map(|outcome| outcome.outputs.as_ref().unwrap());
            assert_eq!(got.len(), expected.len());
            if let Some(k) = (0..got.len()).find(|&k| got.get(k) != expected.get(k)) {
                let (got, expected, width) = (got.get(k), expected.get(k), job.program.outputs());
                panic!("output {} is {got}, not {expected}, {}", k % width, place(job, k / width));
            }
        }
        assert_eq!(outcome.tally, truth.tally, "job {index}, starting {}", place(job, 0));
    }
    truths
}

fn place(job: &Job, index: usize) -> String {
    let program = &job.program;
    let mut point = vec![Value::ZERO; program.inputs];
    job.point(index, &mut point);
    let details = if program.cost() < 200 {
        format!("{point:?} {:?}", program.instructions)
    } else {
        String::new()
    };
    format!("at point {index} in {}: {details}", program.arithmetic)
}

/// Makes a test of each function of a [`Subject`].
macro_rules! tests {
    ($open:expr, $available:expr; $($(#[$attribute:meta])? $file:ident::$test:ident),*) => {$(
        #[test]
        $(#[$attribute])?
        fn $test() {
            if $available {
                $file::$test(Subject($open));
            }
        }
    )*};
}

/// The tests against outside oracles.
macro_rules! oracle_tests {
    ($open:expr, $available:expr) => {
        tests!($open, $available;
            pairs::every_pair_in_small_ieee_formats,
            pairs::every_pair_in_small_formats_without_infinities,
            pairs::samples_in_wide_formats,
            pairs::samples_in_native_floats,
            all_pairs::some_pairs_in_16_bits
        );
    };
}

/// `suite!(name, open)` makes a module of all the tests for a fast engine. With `, if available`
/// added, each returns early where that is false: the expression itself must say so, or fail.
macro_rules! suite {
    ($name:ident, $open:expr) => {
        suite!($name, $open, if true);
    };
    ($name:ident, $open:expr, if $available:expr) => {
        mod $name {
            use super::*;

            oracle_tests!($open, $available);
            tests!($open, $available;
                #[ignore = "takes minutes"] all_pairs::every_pair_in_16_bits,
                networks::random_networks,
                networks::tanh_and_sigmoid,
                networks::wide_layers_and_long_neurons,
                networks::batch_of_many_jobs,
                graphs::random_graphs,
                graphs::graphs_of_mixed_types,
                graphs::layers_in_their_own_arithmetics,
                graphs::operators_on_pairs,
                hardware::networks_in_fixed_point_and_tapered_formats,
                hardware::steps_in_fixed_point_and_tapered_formats,
                quantized::wide_quantized_layers,
                quantized::graphs_under_quantizers,
                quantized::quantized_models,
                quantized::exact_sums_at_ties_and_at_length,
                runtimes::random_networks_of_runtimes,
                runtimes::functions_of_onnxruntime,
                edges::products_at_the_ends_of_the_range,
                edges::products_that_all_but_cancel,
                edges::ties_decided_from_far_below,
                edges::zeros_beside_infinities
            );
        }
    };
}

fn boxed(engine: impl Engine + 'static) -> Box<dyn Engine> {
    Box::new(engine)
}

/// The SIMD engine on each instruction set that the processor has. All must agree.
pub(super) struct EverySet;

impl Engine for EverySet {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        let mut engines = InstructionSet::available().map(Cpu::with);
        let outcomes = engines.next().unwrap().run(jobs, watch)?;
        for other in engines {
            for ((job, ours), theirs) in jobs.iter().zip(&outcomes).zip(other.run(jobs, watch)?) {
                assert_eq!(ours.tally, theirs.tally, "on {}, {}", other.device(), place(job, 0));
            }
        }
        Ok(outcomes)
    }

    fn job_points(&self) -> u64 {
        Cpu::new().job_points()
    }

    fn device(&self) -> String {
        "every instruction set".to_owned()
    }
}

fn on_cpu(arithmetic: &Arithmetic) -> Option<Box<dyn Engine>> {
    let neuron = Layer::new(Activation::None, vec![Neuron::dense(vec![0.into()], None)]);
    let network = Network::new(1, vec![neuron]).unwrap();
    let program = Program::lower(&network, Some(*arithmetic)).unwrap().0;
    simd::can_run(&program).then(|| boxed(EverySet))
}

// The other tests compare with the reference, so they would say nothing of it.
mod reference {
    use super::*;

    oracle_tests!(|_| Some(boxed(Reference)), true);
}

suite!(cpu, on_cpu);
suite!(gpu, |arithmetic| kernels::fastest_for(arithmetic).map(boxed), if kernels::available());

// These are the tests in which a native kernel takes the place of a portable one.
mod gpu_portable {
    use super::*;

    tests!(|arithmetic| kernels::portable_for(arithmetic).map(boxed), kernels::available();
        pairs::samples_in_native_floats,
        all_pairs::some_pairs_in_16_bits,
        networks::random_networks,
        graphs::graphs_of_mixed_types,
        runtimes::functions_of_onnxruntime,
        edges::products_at_the_ends_of_the_range,
        edges::products_that_all_but_cancel,
        edges::ties_decided_from_far_below
    );
}
