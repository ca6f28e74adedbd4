//! What the device judges comes to the CPU's report. The suites for targets, properties and
//! baselines run their random graphs on the GPU too.

use fastrand::Rng;

use super::{Setup, available, on_cpu, on_gpu, wave};
use crate::model::{Activation, Layer, Neuron, random};
use crate::number::{Arithmetic, Format, Real, Value};
use crate::plan::Plan;
use crate::run::tests::{network, outside_run};
use crate::watch::Watch;
use crate::{Check, Claim, Compile, Network, Question, Run, Settings, Target, Verdict};

/// With so few points in a job, no list overflows, and so each verdict of the device counts.
const TINY_JOBS: u64 = 8;

const TARGETS: [&str; 16] = [
    "x",
    "-0.5*x - 0.4*sin(y)",
    "sin(3*x)*y",
    "(x - y)*(x + y) + 0.1",
    "sin(x*y)",
    "sqrt(x^2 + y^2)",
    "exp(-(x - y)^2)",
    "x/(y + 3*x)",
    "(x - y)^3 + 1/(x - 9*y)",
    "x^y",
    "(x + y)^(1/3)",
    "max(x*y, 0.3) - min(x, abs(y - x))",
    "tanh(x - 2*y)*log(x + y)",
    "erf(x*y) + atan(x - y)",
    "cos(5*x*y)*(0.7 - x - y)",
    "1e-30*x*y",
];

fn unchecked() -> Settings {
    on_gpu().check(Check::Off)
}

/// Returns how the GPU's sweep went.
fn assert_same(question: &Question, setup: &Setup) -> Run {
    let report = setup.sweep(question).unwrap();
    let run = report.run.clone();
    assert_eq!(outside_run(report), on_cpu(question).unwrap(), "{question:?}");
    run
}

fn is_sifted(run: &Run) -> bool {
    run.bytes_read_back * 100 <= run.evaluated * 4
}

fn real(number: f64) -> Real {
    number.try_into().unwrap()
}

/// `length` values of `format` from `first` on.
fn side(format: Format, first: f64, length: u128) -> String {
    let first = format.round(&real(first));
    format!("{first}:{}", format.advance(first, length - 1))
}

/// The plane that touches `target` at `at`.
fn tangent(target: &Target, at: [f64; 2]) -> Network {
    let value = |[x, y]: [f64; 2]| {
        target.enclose(&[x, y].map(crate::number::enclosure::Interval::point)).lo
    };
    let slopes = [[1e-7, 0.0], [0.0, 1e-7]]
        .map(|[dx, dy]| (value([at[0] + dx, at[1] + dy]) - value(at)) / 1e-7);
    let bias = value(at) - slopes[0] * at[0] - slopes[1] * at[1];
    let neuron = Neuron::dense(slopes.map(real).into(), Some(real(bias)));
    Network::new(2, vec![Layer::new(Activation::None, vec![neuron])]).unwrap()
}

/// The errors are of a few last places, and so is the bound. An enclosure that is rounded inward
/// anywhere gives a wrong count.
#[test]
fn errors_of_a_few_last_places_are_judged_as_on_the_cpu() {
    if !available() {
        return;
    }
    let (mut rng, mut mixed) = (Rng::with_seed(1), 0);
    for (case, text) in TARGETS.into_iter().cycle().take(3 * TARGETS.len()).enumerate() {
        let target: Target = text.parse().unwrap();
        let format = [Format::FP32, Format::FP32, Format::FP16, Format::BF16][rng.usize(..4)];
        let at = [(); 2].map(|()| 0.3 + rng.f64());
        let network = tangent(&target, at);
        let domain = at.map(|first| side(format, first, 20)).join(",").parse().unwrap();
        let question =
            Question::new(&network).arithmetic(format.into()).domain(domain).target(target);
        let claim_of = [Claim::MaxError, Claim::Eps, Claim::MaxUlp][case % 3];
        let loose = on_cpu(&question.clone().claim(claim_of(real(0.0)))).unwrap();
        let worst = loose.max_excess.or(loose.max_ulp_error).or(loose.max_error).unwrap().value;
        for share in [0.4, 1.0] {
            let question = question.clone().claim(claim_of(real(worst.to_f64() * share)));
            assert_same(&question, &Setup::new(unchecked().every_point(true), TINY_JOBS));
            mixed +=
                usize::from((1..400).contains(&on_cpu(&question).unwrap().violations.unwrap()));
        }
    }
    assert!(mixed >= 40, "{mixed}");
}

#[test]
fn the_mean_error_is_that_of_the_cpu() {
    if !available() {
        return;
    }
    let network = wave();
    let question = Question::new(&network).arithmetic(Format::BF16.into()).grid(Format::BF16);
    let question = question.domain("0.4:1".parse().unwrap()).mean(true);
    let target = "sin(3*x)*y".parse().unwrap();
    for question in [question.clone().against(Format::FP32.into()), question.target(target)] {
        assert!(on_cpu(&question).unwrap().mean_error > Some(Value::ZERO));
        assert_same(&question, &Setup::new(unchecked(), 1 << 14));
    }
}

#[test]
fn targets_of_every_kind_are_judged_on_the_device() {
    if !available() {
        return;
    }
    let mut unsifted = Vec::new();
    for (case, text) in TARGETS.into_iter().enumerate() {
        let target: Target = text.parse().unwrap();
        let network = tangent(&target, [0.6, 0.7]);
        // The second has an axis that is too long for a table.
        let domain = ["0.5:0.62,0.5:0.62", "0.5:0.502,0.1:1"][case % 2].parse().unwrap();
        let arithmetic = if text.contains("e-30") { "p10q8" } else { "fp16" }.parse().unwrap();
        let question = Question::new(&network).arithmetic(arithmetic).domain(domain).target(target);
        let worst = on_cpu(&question).unwrap().max_error.unwrap().value.to_f64();
        let question = question.claim(Claim::MaxError(real(worst * 0.37)));
        let run = assert_same(&question, &Setup::new(unchecked().every_point(true), 1 << 16));
        unsifted.extend((!is_sifted(&run)).then_some(text));
    }
    // The network for `x` is exact, so all points tie for the worst error. Near ties are rare.
    assert!(unsifted.contains(&"x") && unsifted.len() <= 3, "{unsifted:?}");
}

#[test]
fn little_is_read_back_for_any_kind_of_claim() {
    if !available() {
        return;
    }
    let (wave, sensor) = (wave(), Network::load("examples/sensor.onnx").unwrap());
    let question = Question::new(&wave).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let question = question.domain("0.5:0.6,0.5:0.7".parse().unwrap());
    let targeted = question.clone().target("sin(3*x)*y".parse().unwrap());
    let property = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
        (assert (<= 0.5 X_0 0.6)) (assert (<= 0.5 X_1 0.7))
        (assert (or (> Y_0 0.69) (and (<= (+ Y_0 (* 0.3 X_0)) 0.7) (>= X_0 X_1))))";
    let by_property = Question::new(&wave).arithmetic(Format::FP16.into());
    let of_sensor = Question::new(&sensor).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let of_sensor = of_sensor.domain("20:24,50:56,1000".parse().unwrap());
    let neurons = r#"[{"weights": [1, 0]}, {"weights": [0, 1]}, {"weights": [0.9, 0.11]}]"#;
    let scores = network(2, &format!(r#"{{"activation": "none", "neurons": {neurons}}}"#));
    let of_scores = Question { network: &scores, ..question.clone() };
    let sure = |threshold| Claim::SameClassWithMargin { threshold, margin: real(0.001) };
    for question in [
        of_scores.against(Format::BF16.into()).claim(sure(None)),
        question.clone().against(Format::BF16.into()).claim(sure(Some(real(0.6)))),
        targeted.clone().claim(Claim::Eps(real(0.003))),
        targeted.claim(Claim::MaxUlp(real(5.3))),
        by_property.claim(Claim::Property(property.parse().unwrap())),
        question.clone().against(Format::FP32.into()).claim(Claim::MaxError(real(0.0005))),
        question.against(Format::BF16.into()).claim(Claim::SameClass(Some(real(0.6)))),
        of_sensor.against(Format::BF16.into()),
    ] {
        let run = assert_same(&question, &Setup::new(unchecked().every_point(true), 1 << 16));
        assert!(is_sifted(&run), "{:?}: {run:?}", question.claim);
        // With the check, the host judges each tile too.
        assert_same(&question, &Setup::new(on_gpu().threads(2), 1 << 14));
        if question.claim.is_some() {
            let verdict = question.prove(&unchecked()).unwrap().verdict;
            assert_eq!(verdict, on_cpu(&question).unwrap().verdict);
        }
    }
}

#[test]
fn generated_kernels_give_the_same_reports() {
    if !available() {
        return;
    }
    let (wave, sensor) = (wave(), Network::load("examples/sensor.onnx").unwrap());
    let question = Question::new(&wave).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let question = question.domain("0.5:0.6,0.5:0.7".parse().unwrap());
    let of_sensor = Question::new(&sensor).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let of_sensor = of_sensor.domain("20:24,50:56,1000".parse().unwrap());
    for question in [
        question.clone().target("sin(3*x*y)".parse().unwrap()).claim(Claim::Eps(real(0.3))),
        question.against(Format::BF16.into()).claim(Claim::SameClass(Some(real(0.6)))),
        of_sensor.against(Format::FP32.into()),
    ] {
        let run =
            assert_same(&question, &Setup::new(unchecked().compile(Compile::Always), 1 << 16));
        assert!(run.kernels.contains(&"generated".to_owned()) && run.set_aside.is_empty());
        assert!(is_sifted(&run) && run.handed_back * 10_000 <= run.evaluated, "{run:?}");
    }
}

/// The boxes reach from the subnormals to overflow.
#[test]
fn random_graphs_have_the_same_reports_on_generated_kernels() {
    if !available() {
        return;
    }
    let mut rng = Rng::with_seed(2);
    let names = "e5m2 e4m3fn+sat e5m2+acc=fp32 p3q4+fma+round=up p2q5+order=pairwise p2q5+acc=fp16";
    for arithmetic in names.split(' ').map(|name| name.parse::<Arithmetic>().unwrap()) {
        let (network, limit) =
            (random::graph(&mut rng, arithmetic, 2, 1), arithmetic.format().limit());
        let question = Question::new(&network).domain(format!("-{limit}:{limit}").parse().unwrap());
        let question = question.target("x*y".parse().unwrap()).claim(Claim::MaxError(real(3.0)));
        let always = unchecked().every_point(true).compile(Compile::Always);
        let run = assert_same(&question, &Setup::new(always, 1 << 4));
        assert!(run.kernels.contains(&"generated".to_owned()), "{arithmetic}: {run:?}");
        assert_same(&question, &Setup::new(unchecked(), 1 << 10));
    }
}

#[test]
fn errors_at_the_bound_and_ties_for_the_worst_are_settled_exactly() {
    if !available() {
        return;
    }
    let network = network(2, r#"{"activation": "none", "neurons": [{"weights": [1, 1]}]}"#);
    let question = Question::new(&network).domain("1:1.1".parse().unwrap());
    let question = question.target("x + y".parse().unwrap());
    // Half of the sums are ties, with an error of exactly 2^-10.
    for (bound, verdict) in [("0x1p-10", Verdict::Holds), ("0.0009765624999999", Verdict::Violated)]
    {
        let question = question.clone().claim(Claim::MaxError(bound.parse().unwrap()));
        assert_eq!(on_cpu(&question).unwrap().verdict, Some(verdict));
        for job_points in [TINY_JOBS, 1 << 10, 1 << 16] {
            assert_same(&question, &Setup::new(unchecked(), job_points));
        }
    }
}

#[test]
fn more_points_in_doubt_than_a_list_holds_are_all_judged() {
    if !available() {
        return;
    }
    // No enclosure in f32 tells these errors from the bound.
    let network = network(2, r#"{"activation": "none", "neurons": [{"weights": [1, 0]}]}"#);
    let question = Question::new(&network).domain("1:1.1".parse().unwrap());
    let question = question.target("x + 0.1 + (y - 1.05)*1e-12".parse().unwrap());
    let question = question.claim(Claim::MaxError("0.1".parse().unwrap()));
    let run = assert_same(&question, &Setup::new(unchecked().every_point(true), 1 << 8));
    assert!(run.bytes_read_back >= 4 * run.evaluated);
    assert_eq!(on_cpu(&question).unwrap().violations, Some(103 * 51));
}

/// Near zero, a sigmoid is all but 1/2 + x/4, which in fp32 is often a tie.
#[test]
fn points_that_are_handed_back_are_judged_too() {
    if !available() {
        return;
    }
    let network = network(1, r#"{"activation": "sigmoid", "neurons": [{"weights": [1]}]}"#);
    let question = Question::new(&network).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let question = question.domain("0:0.01".parse().unwrap());
    let question = question.against(Format::FP32.into()).claim(Claim::MaxError(real(0.0001)));
    for job_points in [TINY_JOBS, 1 << 16] {
        let run = assert_same(&question, &Setup::new(unchecked().every_point(true), job_points));
        assert!(run.handed_back > 0, "{run:?}");
    }
}

#[test]
fn the_worst_error_is_the_one_that_the_cpu_finds() {
    if !available() {
        return;
    }
    let wave = wave();
    let question = Question::new(&wave).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let question = question.domain("0.5:0.6".parse().unwrap());
    let targeted = question.clone().target("sin(3*x)*y".parse().unwrap());
    for question in [targeted, question.against(Format::FP32.into())] {
        let report = question.worst(0.0, &on_gpu()).unwrap();
        assert!(report.run.evaluated > 0 && report.worst.unwrap().closed, "{:?}", report.run);
        let [ours, right] = [report, on_cpu(&question).unwrap()].map(|r| r.max_error.unwrap());
        assert_eq!(ours.value, right.value);
    }
}

#[test]
fn a_bound_beyond_f32_leaves_no_point_in_doubt() {
    if !available() {
        return;
    }
    let wave = wave();
    let question = Question::new(&wave).arithmetic(Format::FP16.into()).grid(Format::FP16);
    let question = question.domain("0.5:1".parse().unwrap()).target("sin(3*x)*y".parse().unwrap());
    let run = question.claim(Claim::MaxError(real(1e300))).sweep(&unchecked()).unwrap().run;
    assert!(run.bytes_read_back < run.evaluated, "{run:?}");
}

#[test]
fn unread_inputs_may_stand_for_more_points_than_can_be_counted() {
    if !available() {
        return;
    }
    let weights = [0.3].into_iter().chain([0.0; 12]).map(real).collect();
    let layer = Layer::new(Activation::None, vec![Neuron::dense(weights, Some(real(0.1)))]);
    let network = Network::new(13, vec![layer]).unwrap();
    let question = Question::new(&network).arithmetic(Format::FP16.into());
    let question = question.domain("0.5:1".parse().unwrap()).against(Format::FP32.into());
    let report = question.claim(Claim::MaxError(real(1e-4))).prove(&on_gpu().check(Check::Full));
    assert_eq!(report.unwrap().verdict, Some(Verdict::Violated));
}

#[test]
fn the_first_violations_are_saved() {
    if !available() {
        return;
    }
    let (wave, folder) = (wave(), tempfile::tempdir().unwrap());
    let question = Question::new(&wave).arithmetic(Format::FP16.into());
    let question =
        question.domain("0.5:0.6".parse().unwrap()).target("sin(3*x)*y".parse().unwrap());
    let worst = on_cpu(&question).unwrap().max_error.unwrap().value;
    for share in [0.5, 0.97] {
        let question = question.clone().claim(Claim::MaxError(real(Value::to_f64(worst) * share)));
        let [ours, right] = ["gpu.csv", "cpu.csv"].map(|name| folder.path().join(name));
        Setup::new(unchecked().save_violations(&ours), 1 << 10).sweep(&question).unwrap();
        question.sweep(&unchecked().backend(crate::Backend::Cpu).save_violations(&right)).unwrap();
        assert_eq!(std::fs::read_to_string(ours).unwrap(), std::fs::read_to_string(right).unwrap());
    }
}

#[test]
fn a_target_that_is_undefined_at_one_point_is_refused() {
    if !available() {
        return;
    }
    let network = network(2, r#"{"activation": "none", "neurons": [{"weights": [1, 1]}]}"#);
    for text in ["1e-9/(x*y - 1.025390625*1.0625)", "1e-9*log(abs(x - 1.03125) + abs(y - 1.0625))"]
    {
        let question = Question::new(&network).domain("1:1.1".parse().unwrap());
        let question = question.target(text.parse().unwrap());
        let plan = Plan::of_sweep(&question, &Watch::default()).unwrap();
        let error =
            crate::run::sweep::sweep(&question, &plan, (&unchecked(), &Watch::default()), None)
                .unwrap_err();
        assert!(error.to_string().contains("undefined at"), "{error}");
    }
}

#[test]
fn a_baseline_too_wide_for_the_device_runs_on_the_host() {
    if available() {
        let wave = wave();
        let question =
            Question::new(&wave).arithmetic(Format::FP16.into()).against(Format::FP64.into());
        let question = question.domain("0.5:0.55".parse().unwrap());
        assert_same(&question.claim(Claim::MaxError(real(0.0005))), &Setup::new(on_gpu(), 1 << 12));
    }
}
