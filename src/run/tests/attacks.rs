//! What one generation of the hunt finds among many inputs, with no help from bounds.

use fastrand::Rng;

use super::oracle::outputs_at;
use crate::judge::Records;
use crate::model::{Activation, random};
use crate::number::{Format, Value};
use crate::plan::Plan;
use crate::program::Program;
use crate::search::context::Context;
use crate::search::hunt::{Hunt, Hunting};
use crate::watch::Watch;
use crate::{Backend, Claim, Question, Settings};

fn is_refuted(question: &Question) -> bool {
    let watch = &Watch::default();
    let plan = Plan::of_proof(question, watch).unwrap();
    let engines = plan.open_engines(&Settings::new().backend(Backend::Cpu), watch).unwrap();
    let context =
        Context::new(&plan, &engines, &plan.grid.pieces, Records::keeping(1), true, watch);
    let hunting = Hunting { is_for_claim: true, ..Hunting::default() };
    Hunt::new(&plan.grid.pieces, hunting).run(&context).unwrap();
    !context.records().violations.is_empty()
}

#[test]
fn gradients_lead_far_beyond_what_random_points_reach() {
    let mut rng = Rng::with_seed(0);
    let names = "fp32 fp16 fp32+quant=int8/row fixed16i6 posit16 fp64";
    for (arithmetic, activation) in
        random::parsed(names).zip([Activation::Relu, Activation::Tanh].into_iter().cycle())
    {
        let network = random::dense(&mut rng, arithmetic, &[80, 8, 8, 1], activation);
        let program = Program::lower(&network, None).unwrap().0;
        let corner = |_| {
            let at = Vec::from_iter((0..80).map(|_| Value::from(0.0625).with_sign(rng.bool())));
            outputs_at(&program, &at)[0].to_f64()
        };
        let samples = Vec::from_iter((0..100).map(corner));
        let [least, most] =
            [f64::min, f64::max].map(|end| samples.iter().copied().reduce(end).unwrap());
        let question = Question::new(&network).domain("-0.0625:0.0625".parse().unwrap());
        let question = question.target(least.to_string().parse().unwrap());
        let claim = Claim::MaxError((1.3 * (most - least)).try_into().unwrap());
        assert!(is_refuted(&question.claim(claim)), "{arithmetic}");
    }
}

/// The two boundaries are some 10^-7 apart.
#[test]
fn bisection_finds_the_sliver_in_which_two_precise_formats_choose_different_classes() {
    let network =
        random::dense(&mut Rng::with_seed(1), Format::FP32.into(), &[30, 12, 5], Activation::Relu);
    let question = Question::new(&network).against("fp64".parse().unwrap());
    let question = question.domain("-1:1".parse().unwrap());
    assert!(is_refuted(&question.clone().claim(Claim::SameClass(None))));
    assert!(is_refuted(&question.output(0).claim(Claim::SameClass(Some("0.1".parse().unwrap())))));
}
