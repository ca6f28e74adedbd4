//! What planes decide, and intervals can't.

use super::{network, outside_run};
use crate::{Backend, Claim, Question, Settings, Verdict};

#[test]
fn a_sweep_runs_no_point_where_planes_show_the_last_relu_to_be_dead() {
    let layers = r#"{"activation": "relu", "neurons": [{"weights": [1, 1]}, {"weights": [1, 1]}]},
        {"activation": "relu", "neurons": [{"weights": [1, -1], "bias": -0.01}]}"#;
    let network = network(2, layers);
    let question = Question::new(&network).domain("0.5:1".parse().unwrap());
    let settings = Settings::new().backend(Backend::Cpu);
    let pruned = question.sweep(&settings).unwrap();
    assert_eq!(pruned.run.evaluated, 0);
    assert_eq!(
        outside_run(pruned),
        outside_run(question.sweep(&settings.every_point(true)).unwrap())
    );
}

/// Each output alone may have either sign. No point can be run to settle that, as the order is open.
#[test]
fn a_rounding_error_cancels_between_the_parts_of_a_conjunction() {
    let layers = r#"{"activation": "none", "neurons": [{"weights": [2048, 1, -2048]}]},
        {"activation": "none", "neurons": [{"weights": [1], "bias": -1.25}, {"weights": [-1], "bias": 0.75}]}"#;
    let network = network(3, layers);
    let inputs: String = (0..3)
        .map(|k| format!("(declare-const X_{k} Real) (assert (>= X_{k} 1)) (assert (<= X_{k} 1))"))
        .collect();
    let outputs =
        "(declare-const Y_0 Real) (declare-const Y_1 Real) (assert (>= Y_0 0)) (assert (>= Y_1 0))";
    let question = Question::new(&network).arithmetic("fp16+order=any".parse().unwrap());
    let question = question.claim(Claim::Property((inputs + outputs).parse().unwrap()));
    assert_eq!(question.prove(&Settings::new()).unwrap().verdict, Some(Verdict::Holds));
}

/// In bf16, what planes give away for rounding is more than the claim leaves, wherever they are cut.
#[test]
fn a_proof_stops_paying_for_planes_where_they_settle_nothing() {
    let wave = crate::Network::load("examples/wave.onnx").unwrap();
    let question = Question::new(&wave).arithmetic("bf16".parse().unwrap());
    let question = question.against("fp32".parse().unwrap()).grid("bf16".parse().unwrap());
    let (question, settings) = (question.domain("0x1p-8:1".parse().unwrap()), Settings::new());
    let sweep = question.sweep(&settings).unwrap();
    let bound = sweep.max_error.unwrap().value.to_f64() * 1.001;
    let claimed = question.claim(Claim::MaxError(bound.try_into().unwrap()));
    let proof = super::prove_unaided(&claimed, &settings);
    assert_eq!(proof.verdict, Some(Verdict::Holds));
    assert!(4 * proof.run.bounded <= 5 * sweep.run.bounded, "{:?} {:?}", proof.run, sweep.run);
}
