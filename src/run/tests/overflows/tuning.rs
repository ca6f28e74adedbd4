//! Tuning for the fewest integer bits, against trying every assignment.

use fastrand::Rng;

use super::on_cpu;
use crate::{Activation, Arithmetic, Claim, Layer, Network, Neuron, Question, Real, Verdict};

fn random_chain(rng: &mut Rng) -> Network {
    let mut layer = |reads: usize, neurons| {
        let size = rng.choice([1.0, 3.0]).unwrap();
        let mut number = || Real::try_from(size * (2.0 * rng.f64() - 1.0)).unwrap();
        let neuron = |_| Neuron::dense((0..reads).map(|_| number()).collect(), Some(number()));
        Layer::new(Activation::Relu, (0..neurons).map(neuron).collect())
    };
    Network::new(2, vec![layer(2, 3), layer(3, 2)])
        .unwrap()
        .with_arithmetic("fp32".parse().unwrap())
}

fn integer_bits(layers: &[Arithmetic]) -> i32 {
    layers.iter().map(|own| own.format().integer_bits().unwrap()).sum()
}

#[test]
fn a_tuning_has_the_fewest_integer_bits_that_meet_its_claims() {
    let (mut rng, mut seen) = (Rng::with_seed(0), [0; 2]);
    for round in 0..12 {
        let network = random_chain(&mut rng);
        let candidates = Arithmetic::list(["fixed8i1..5", "fixed8i1..5+sat"][round % 2]).unwrap();
        let domain = ["-1.3:1.1", "-0.9:0.9", "-1:2:9"][round % 3];
        let bound = (round >= 8).then(|| Claim::MaxError("0.6".parse().unwrap()));
        let holds = |layers: &[Arithmetic; 2]| {
            let network = network.clone().with_layers(layers.iter().copied().enumerate()).unwrap();
            let question = Question::new(&network).domain(domain.parse().unwrap());
            let of_error = bound
                .clone()
                .map(|own| question.clone().against("fp32".parse().unwrap()).claim(own));
            [question.and_no_overflow()].into_iter().chain(of_error).all(|own| {
                match own.prove(&on_cpu()) {
                    Err(error) if error.is_overflow() => false,
                    report => report.unwrap().verdict == Some(Verdict::Holds),
                }
            })
        };
        let all = candidates.iter().flat_map(|&a| candidates.iter().map(move |&b| [a, b]));
        let fewest = all.filter(holds).map(|layers| integer_bits(&layers)).min();

        let question = Question { claim: bound.clone(), ..Question::new(&network) };
        let question = question.domain(domain.parse().unwrap()).and_no_overflow();
        let tuning = question.tune(&candidates, &on_cpu()).unwrap();
        assert_eq!(tuning.layers().map(integer_bits), fewest, "{tuning}");
        seen[usize::from(fewest.is_some())] += 1;
        let Some(&[first, second]) = tuning.layers() else {
            assert_eq!(tuning.verdict(), Verdict::Violated);
            continue;
        };
        assert!(tuning.is_cheapest() && holds(&[first, second]), "{tuning}");
        assert_eq!(tuning.overflow_report() == tuning.report(), bound.is_none());
        assert!(tuning.to_string().contains("cost  integer bits"), "{tuning}");
    }
    assert!(seen[1] > 6, "{seen:?}");
}

#[test]
fn of_equal_weights_the_narrower_accumulator_is_cheaper() {
    let network = random_chain(&mut Rng::with_seed(1));
    let question = Question::new(&network).domain("0:1:5".parse().unwrap());
    let question = question.claim(Claim::MaxError(100.into()));
    for (candidates, cheapest) in [
        ("posit8+acc=exact,posit8", "posit8"),
        ("posit8+acc=exact,posit8+acc=fp32", "posit8+acc=fp32"),
        ("fixed8i5+acc=fixed32i16,fixed8i5+acc=exact,posit16", "fixed8i5+acc=exact"),
    ] {
        let tuning = question.tune(&Arithmetic::list(candidates).unwrap(), &on_cpu()).unwrap();
        assert_eq!(tuning.layers().unwrap(), [cheapest.parse().unwrap(); 2]);
    }
}
