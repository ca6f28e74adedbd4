//! The cross-check fires on a planted fault of one bit.

use super::network;
use crate::engine::reference::Reference;
use crate::engine::{Engine, Job, Outcome, Values};
use crate::number::{Format, Value};
use crate::plan::Engines;
use crate::plan::Plan;
use crate::run::sweep::sweep_on;
use crate::watch::Watch;
use crate::{Backend, Check, Claim, Error, ErrorKind, Question, Result, Settings};

/// Flips the last bit of the output wherever the input is in this range.
struct Faulty(std::ops::RangeInclusive<f64>);

impl Engine for Faulty {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        let spoil = |(job, outcome): (&Job, Outcome)| {
            let (outputs, mut input) = (outcome.outputs.unwrap(), [Value::ZERO]);
            let spoilt = (0..job.len()).map(|index| {
                job.point(index, &mut input);
                let bits = half::f16::from_f32(outputs.get(index).to_f32()).to_bits();
                half::f16::from_bits(bits ^ u16::from(self.0.contains(&input[0].to_f64())))
                    .to_f32()
                    .into()
            });
            Outcome::new(job, Values::new(Format::FP16, spoilt), 0)
        };
        Ok(jobs.iter().zip(Reference.run(jobs, watch)?).map(spoil).collect())
    }

    fn job_points(&self) -> u64 {
        256
    }

    fn device(&self) -> String {
        "faulty".to_owned()
    }
}

/// Sweeps 2x with a fault in the main engine, and in the second one too if `shared`.
fn failure(
    check: Check,
    fault: std::ops::RangeInclusive<f64>,
    shared: bool,
    claim: Option<Claim>,
) -> Error {
    let network = network(1, r#"{"activation": "none", "neurons": [{"weights": [2]}]}"#);
    let question = Question::new(&network).domain("1:4".parse().unwrap());
    let question = claim
        .map_or(question.clone(), |claim| question.target("2*x".parse().unwrap()).claim(claim));
    let (plan, settings) = (
        Plan::of_sweep(&question, &Watch::default()).unwrap(),
        Settings::new().backend(Backend::Cpu).check(check),
    );
    let open = || {
        let mut engines = Engines::open(&plan.program, 0.0, &settings, &Watch::default())?;
        engines.main.engine = std::sync::Arc::new(Faulty(fault.clone()));
        engines
            .second
            .iter_mut()
            .filter(|_| shared)
            .for_each(|second| second.engine = std::sync::Arc::new(Faulty(fault.clone())));
        Ok(engines)
    };
    let error = sweep_on(&question, &plan, (&settings, &Watch::default()), None, open).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    error
}

#[test]
fn a_full_check_names_the_input_and_both_bit_patterns() {
    let message = failure(Check::Full, 1.5..=1.5, false, None).to_string();
    let expected = "input 0x1.8p+0, output 0 is 0x1.804p+1 (bits 0x4201) on cpu, but 0x1.8p+1 (bits 0x4200) on reference";
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_sample_finds_a_widespread_fault() {
    assert!(failure(Check::Sample, 1.0..=4.0, false, None).to_string().contains("on reference"));
}

#[test]
fn a_replay_finds_a_fault_that_both_engines_share() {
    assert!(failure(Check::Sample, 1.0..=4.0, true, None).to_string().contains("after pruning"));
}

#[test]
fn a_false_counterexample_is_never_reported() {
    let claim = Claim::MaxError("0".parse().unwrap());
    assert!(
        failure(Check::Off, 1.5..=1.5, false, Some(claim))
            .to_string()
            .contains("finds no violation")
    );
}
