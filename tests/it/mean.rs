//! The mean and the RMS error, against sums over every point and against integrals.

use std::time::Duration;

use everyfloat::{Backend, Claim, Format, Network, Question, Report, Settings, Value};

use crate::program::{Sandbox, assert_says};

/// Its second input is unread where the first neuron is off, so that tiles collapse there.
const TWO_OUTPUTS: &str = r#"{"version": 1, "inputs": 2, "layers": [
    {"activation": "relu", "neurons": [{"weights": [0.73, 0.31], "bias": -1.1}, {"weights": [-0.57, 0]}]},
    {"activation": "none", "neurons": [{"weights": [0.9, -0.4], "bias": 0.05}, {"weights": [-0.3, 1.1]}]}]}"#;

fn scaling(weight: &str) -> Network {
    let layer = format!(r#"{{"activation": "none", "neurons": [{{"weights": ["{weight}"]}}]}}"#);
    Network::from_json(&format!(r#"{{"version": 1, "inputs": 1, "layers": [{layer}]}}"#)).unwrap()
}

fn ask<'a>(network: &'a Network, format: &str, domain: &str) -> Question<'a> {
    let question = Question::new(network).arithmetic(format.parse().unwrap());
    question.domain(domain.parse().unwrap()).mean(true)
}

fn averages(question: &Question, settings: &Settings) -> [Value; 2] {
    let report = question.sweep(settings).unwrap();
    assert_eq!(Report::from_json(&report.to_json()).unwrap().rms_error, report.rms_error);
    [report.mean_error.unwrap(), report.rms_error.unwrap()]
}

#[track_caller]
fn assert_near(question: &Question, [mean, square]: [f64; 2]) {
    let found = averages(question, &Settings::new()).map(Value::to_f64);
    let is_near = |(found, right): (f64, f64)| (found - right).abs() <= right * 2e-6;
    assert!(found.into_iter().zip([mean, square.sqrt()]).all(is_near), "{found:?} {mean} {square}");
}

/// The values of `format` in a range, each with the share of the range that is nearest to it.
fn weighed(format: Format, lo: f64, hi: f64) -> Vec<(f64, f64)> {
    let all = Vec::from_iter(format.values().map(Value::to_f64).filter(|x| (lo..=hi).contains(x)));
    let middles = all.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let edges = Vec::from_iter([lo].into_iter().chain(middles).chain([hi]));
    all.into_iter().zip(edges.windows(2).map(|pair| (pair[1] - pair[0]) / (hi - lo))).collect()
}

#[test]
fn they_are_the_weighed_sums_over_every_point_however_the_work_is_done() {
    let (network, grid) = (Network::from_json(TWO_OUTPUTS).unwrap(), "p4q4".parse().unwrap());
    let [xs, ys] = [weighed(grid, -2.3, 3.1), weighed(grid, -0.7, 0.9)];
    let points = Vec::from_iter(xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))));
    let inputs = Vec::from_iter(points.iter().flat_map(|(x, y)| [x.0, y.0]));
    let run = |format: &str| {
        let outputs = network.evaluate_floats(format.parse().ok(), &inputs, &Settings::new());
        outputs.unwrap().to_f64().unwrap()
    };
    let ours = run("e4m3fn");
    let question = ask(&network, "e4m3fn", "-2.3:3.1,-0.7:0.9").grid(grid);
    let against = |format: &str, outputs: &[usize]| {
        // No `f64` holds the outputs of fp128, but those of fp64 are near enough.
        let theirs = run(&format.replace("128", "64"));
        let at = |place: usize| (ours[place] - theirs[place]).abs();
        let error = |point: usize| outputs.iter().map(|k| at(2 * point + k)).fold(0.0, f64::max);
        (question.clone().against(format.parse().unwrap()), (0..points.len()).map(error).collect())
    };
    let of_target = points.iter().zip(ours.chunks(2));
    let of_target = of_target.map(|((x, y), ours)| (ours[1] - (3.0 * x.0).sin() * y.0).abs());
    let (one_output, its_errors) = against("fp64", &[0]);
    let cases: [(Question, Vec<f64>); 4] = [
        against("fp32", &[0, 1]),
        against("fp128", &[0, 1]),
        (one_output.output(0), its_errors),
        (question.clone().target("sin(3*x)*y".parse().unwrap()).output(1), of_target.collect()),
    ];
    for (question, errors) in cases {
        let terms = || points.iter().zip(&errors).map(|((x, y), error)| (x.1 * y.1, error));
        assert_near(&question, [1, 2].map(|n| terms().map(|(share, e)| share * e.powi(n)).sum()));
        let all = [
            Settings::new().backend(Backend::Cpu).threads(1),
            Settings::new().backend(Backend::Cpu).threads(2).every_point(true),
            Settings::new().backend(Backend::Reference).threads(3),
        ];
        // A single shard shows the exact sums, in which any difference between points would.
        let sums = all.map(|settings| {
            let report = question.sweep(&settings.shard("0/1".parse().unwrap())).unwrap();
            let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
            json["shard"]["error_sums"].clone()
        });
        assert!(sums[0].is_object() && sums[0] == sums[1] && sums[0] == sums[2], "{sums:?}");
    }
}

#[test]
fn each_kind_of_entry_weighs_its_values() {
    let zero = scaling("0");
    // The error is |x|, and the values of e2m1fn are 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
    let of = |domain| ask(&zero, "e2m1fn", domain).target("x".parse().unwrap());
    let expect = |question: Question, parts: &[(f64, f64)]| {
        let whole: f64 = parts.iter().map(|part| part.1).sum();
        let moment = |n| parts.iter().map(|(x, part)| x.powi(n) * part / whole).sum();
        assert_near(&question, [moment(1), moment(2)]);
    };
    expect(of("3"), &[(3.0, 1.0)]);
    expect(of("2.5:3.7"), &[(3.0, 1.0)]);
    expect(of("1.7:4.9"), &[(2.0, 0.8), (3.0, 1.0), (4.0, 1.4)]);
    expect(of("1.7:4.9").round_inputs(true), &[(1.5, 0.05), (2.0, 0.75), (3.0, 1.0), (4.0, 1.4)]);
    expect(of("2:4:3"), &[(2.0, 1.0), (3.0, 1.0), (4.0, 1.0)]);
    // The levels 4 and 5 both round to 4.
    expect(of("3:6:4"), &[(3.0, 1.0), (4.0, 2.0), (6.0, 1.0)]);
    let halves = [0.25, 0.5, 0.5, 0.5, 0.75, 1.0, 1.5, 1.0];
    let all = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0].into_iter().zip(halves);
    expect(of("all"), &Vec::from_iter(all));
    let property = "(declare-const X_0 Real) (declare-const Y_0 Real)
        (assert (<= 1.8 X_0 3.2)) (assert (>= Y_0 1))";
    let question = Question::new(&zero).arithmetic("e2m1fn".parse().unwrap()).mean(true);
    let question = question.claim(Claim::Property(property.parse().unwrap()));
    expect(question.target("x".parse().unwrap()), &[(2.0, 0.7), (3.0, 0.7)]);
}

#[test]
fn the_weights_follow_the_spacing_of_every_family() {
    let zero = scaling("0");
    for name in ["fixed7i4", "posit8", "posit6e3", "posit7e0", "hif8", "e5m2"] {
        let (grid, target) = (name.parse().unwrap(), "x + 10".parse().unwrap());
        let values = weighed(grid, -7.3, 6.1);
        let moment = |n| values.iter().map(|(x, share)| share * (x + 10.0).powi(n)).sum();
        assert_near(&ask(&zero, "fp32", "-7.3:6.1").grid(grid).target(target), [1, 2].map(moment));
    }
}

#[test]
fn weights_and_errors_may_lie_beyond_the_range_of_doubles() {
    let (zero, settings) = (scaling("0"), Settings::new());
    let of = |domain, target: &str| ask(&zero, "p1q15", domain).target(target.parse().unwrap());
    let usual = averages(&of("1:4", "x"), &settings).map(|average| average.to_string());
    for (domain, scale) in
        [("0x1p-3000:0x1p-2998", -3000), ("0x1p600:0x1p602", 600), ("0x1p-520:0x1p-518", -520)]
    {
        let scaled = averages(&of(domain, "x"), &settings).map(|average| average.to_string());
        assert_eq!(
            scaled,
            usual.clone().map(|text| text.replace("p+1", &format!("p{:+}", scale + 1)))
        );
    }
    // However little a binade weighs, its values 1 and 3/2 get widths of 3/8 and 1/2 of the first.
    let [mean, _] = averages(&of("0x1p-2000:1", "1/x"), &settings);
    assert!((mean.to_f64() / (2000.0 * (0.375 + 0.5 / 1.5)) - 1.0).abs() < 1e-8, "{mean}");
}

#[test]
fn an_error_far_below_the_output_keeps_its_digits() {
    let one = scaling("1");
    let of = |target: &str| ask(&one, "bf16", "1:2").target(target.parse().unwrap());
    assert_near(&of("x + 1e-30*pi"), [1, 2].map(|n| (1e-30 * std::f64::consts::PI).powi(n)));
    assert_near(&of("x/3*3"), [0.0; 2]);
}

#[test]
fn one_overflow_makes_them_infinite() {
    let network = scaling("3");
    let question = ask(&network, "e5m2", "0:20480").against(Format::FP32.into());
    assert_eq!(averages(&question, &Settings::new()), [Value::INFINITY; 2]);
}

#[test]
fn a_sweep_that_is_stopped_has_none() {
    let network = Network::from_json(TWO_OUTPUTS).unwrap();
    let question = ask(&network, "fp32", "0:1").target("x".parse().unwrap()).output(0);
    let report = question.sweep(&Settings::new().time_limit(Duration::from_millis(100))).unwrap();
    assert!(report.run.stopped && report.mean_error.is_none() && report.rms_error.is_none());
}

#[test]
fn shards_and_resumed_runs_give_the_same_digits() {
    let sandbox = Sandbox::new();
    let plain =
        "sweep wave.onnx --format fp16 --grid fp16 --against fp32 --domain 0.3:1,0.5:0.7 --json";
    let both = |line: &str| {
        let report = sandbox.run(line, 0).json();
        ["mean_error", "rms_error"].map(|name| report[name].as_f64())
    };
    let whole = both(&format!("{plain} --mean"));
    assert!(whole[0] > Some(0.0) && whole[0] < whole[1]);
    for index in 0..3 {
        assert_eq!(both(&format!("{plain} --mean --shard {index}/3 --report {index}")), [None; 2]);
    }
    assert_eq!(both("merge 2 0 1 --json"), whole);
    sandbox.run(&format!("{plain} --shard 1/3 --report other"), 0);
    sandbox.refuses("merge 0 other 2", "another choice of --mean");

    // The reference engine can't finish in the shortest turn.
    let resumable = format!("{plain} --mean --checkpoint saved");
    sandbox.run(&format!("{resumable} --backend reference --threads 1 --time-limit 0.2"), 75);
    sandbox.refuses(&format!("{plain} --checkpoint saved"), "another choice of --mean");
    assert_eq!([both(&resumable), both(&resumable)], [whole; 2]);
    sandbox.run(&format!("{plain} --checkpoint without"), 0);
    sandbox.refuses(&format!("{plain} --mean --checkpoint without"), "another choice of --mean");
}

#[test]
fn a_mean_that_has_no_meaning_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.refuses("sweep thrice.json --mean", "--mean needs errors");
    sandbox.refuses(
        "submit --shards 2 --dir run --dry-run -- sweep thrice.json --mean",
        "--mean needs errors",
    );
    sandbox.write(
        "two.vnnlib",
        "(declare-const X_0 Real) (declare-const Y_0 Real)
        (assert (or (<= 0 X_0 1) (<= 2 X_0 3))) (assert (>= Y_0 10))",
    );
    sandbox.refuses("sweep thrice.json --mean --target x --property two.vnnlib", "over one box");
    // Half of this box wraps, and none of the listed points would.
    let wrapping = "sweep thrice.json --format fixed8i3 --mean --against fp32 --domain";
    sandbox.refuses(&format!("{wrapping} -8:3"), "input 0 reaches -8, beyond them");
    sandbox.run(&format!("{wrapping} -8:3:99"), 0);
    let text = sandbox.run("sweep thrice.json --mean --against fp32 --domain 1:2", 0).stdout;
    assert_says(&text, "without what rounding adds");
}
