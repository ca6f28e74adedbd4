//! Each long loop asks whether to stop.

use std::sync::Arc;
use std::time::Duration;

use crate::bounds::Shortened;
use crate::bounds::linear::{Relaxation, Tightening};
use crate::engine::cpu::Cpu;
use crate::engine::reference::Reference;
use crate::engine::{Engine, Job, Lane, Points};
use crate::model::{Activation, Layer, Network, Neuron};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Format, Real, Value};
use crate::program::Program;
use crate::watch::{Pace, Watch};
use crate::{Claim, ErrorKind, Question, Result, Settings, Verdict};

/// ReLU layers of one input, in which every neuron bends.
fn network(widths: &[usize]) -> Network {
    let layer = |pair: &[usize]| {
        let weight = |k: usize| Real::from([1, -1, 2][k % 3]);
        let neuron = |n| Neuron::dense((n..n + pair[0]).map(weight).collect(), None);
        Layer::new(Activation::Relu, (0..pair[1]).map(neuron).collect())
    };
    let network = Network::new(1, widths.windows(2).map(layer).collect()).unwrap();
    network.with_arithmetic(Format::FP32.into())
}

#[track_caller]
fn assert_heeds_a_stop<T>(work: impl Fn(&Watch) -> Result<T>) {
    assert!(work(&Watch::default()).is_ok());
    let stopped = work(&Watch::default().limited_to(Duration::ZERO));
    assert_eq!(stopped.err().map(|error| error.kind()), Some(ErrorKind::Stopped));
}

#[test]
fn a_single_wide_layer_can_be_stopped_at_each_stage() {
    let network = network(&[1, 1025, 1024]);
    let onnx = crate::onnx::export(&network).unwrap();
    assert_heeds_a_stop(|watch| Network::parse(&onnx, ".".as_ref(), &Default::default(), watch));
    assert_heeds_a_stop(|watch| network.hash_unless_stopped(watch));
    assert_heeds_a_stop(|watch| Program::lower_on(&network, None, None, watch));

    let program = Arc::new(Program::lower(&network, None).unwrap().0);
    let (whole, inputs) = (Shortened::whole(&program), [Extent::between(-Value::ONE, Value::ONE)]);
    assert_heeds_a_stop(|watch| whole.within(&inputs, watch));
    assert_heeds_a_stop(|watch| whole.strays((&inputs, Format::FP32), &[0.1], &[0], watch));
    let jobs = [Job { program, points: Points::Product(vec![Lane::Pinned(Value::ONE)]) }];
    assert_heeds_a_stop(|watch| Cpu::new().run(&jobs, watch));
    assert_heeds_a_stop(|watch| Reference.run(&jobs, watch));
}

/// Its intervals are too little work to be stopped, and its backward passes are not.
#[test]
fn tightening_can_be_stopped_and_then_gives_no_bounds() {
    let program = Arc::new(Program::lower(&network(&[1, 200, 200, 200]), None).unwrap().0);
    assert!(3 * program.cost() < Pace::TERMS as u64);
    assert_heeds_a_stop(|watch| {
        let inputs = [Interval { lo: -1.0, hi: 1.0 }].into_iter();
        let mut relaxation = Relaxation::new(inputs, Format::FP32, 0, watch).unwrap();
        let loaded = [Extent::between(-Value::ONE, Value::ONE)];
        relaxation.add_program(&Shortened::whole(&program), &loaded, false, Tightening::All)
    });
}

/// A stop can come between the counting and the confirming.
#[test]
fn violations_that_are_not_confirmed_never_hold() {
    let network = network(&[1, 2]);
    let question = Question::new(&network).domain("1".parse().unwrap()).output(0);
    let claimed = question.target("0".parse().unwrap()).claim(Claim::MaxError(Real::ZERO));
    let mut report = claimed.sweep(&Settings::new()).unwrap();
    assert!(report.counterexample.take().is_some());
    report.conclude(None);
    assert_eq!(report.verdict, Some(Verdict::Undecided));
}
