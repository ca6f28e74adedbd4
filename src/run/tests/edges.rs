//! Single bad points, hidden NaNs, exact ties, and grids of every size.

use std::time::Duration;

use super::{network, small_tiles};
use crate::watch::Watch;
use crate::{Backend, Claim, Network, Question, Report, Result, Settings, Value, Verdict};

const IDENTITY: &str = r#"{"activation": "none", "neurons": [{"weights": [1]}]}"#;
const ONE: &str = r#"{"activation": "none", "neurons": [{"weights": [0], "bias": 1}]}"#;

fn ask<'a>(
    network: &'a Network,
    format: &str,
    domain: &str,
    target: &str,
    claim: fn(crate::Real) -> Claim,
    bound: &str,
) -> Question<'a> {
    let question =
        Question::new(network).arithmetic(format.parse().unwrap()).domain(domain.parse().unwrap());
    question.target(target.parse().unwrap()).claim(claim(bound.parse().unwrap()))
}

fn sweep(question: &Question) -> Result<Report> {
    question.sweep(&Settings::new().backend(Backend::Cpu))
}

fn prove(question: &Question) -> Option<Verdict> {
    question.prove(&Settings::new().backend(Backend::Cpu)).unwrap().verdict
}

#[test]
fn one_bad_point_is_found_on_grids_of_any_size() {
    let at: [Value; 2] = ["0x1.9ap-2", "0x1.f2p-10"].map(|text| text.parse().unwrap());
    let faces = (0..2).map(|k| format!(r#"{{"inputs": [{k}], "weights": [1], "bias": "{}"}}, {{"inputs": [{k}], "weights": [-1], "bias": "{}"}}"#, -at[k], at[k]));
    let layers = r#"{"activation": "step", "neurons": [FACES]}, {"activation": "step", "neurons": [{"weights": [1, 1, 1, 1], "bias": -4}]}"#;
    let needle = network(2, &layers.replace("FACES", &faces.collect::<Vec<_>>().join(",")));
    for format in ["bf16", "fp32", "fp64", "fp128", "p7", "p112"] {
        let question = ask(&needle, format, "-1:1", "0", Claim::MaxError, "0.5");
        assert_eq!(
            question.prove(&small_tiles()).unwrap().counterexample.unwrap().at,
            at,
            "{format}"
        );
        assert_eq!(
            prove(&question.domain("-1:1,0x1.f4p-10:1".parse().unwrap())),
            Some(Verdict::Holds),
            "{format}"
        );
    }
    let report = sweep(&ask(&needle, "fp32", "0:1", "0", Claim::MaxError, "0.5")).unwrap();
    assert_eq!(
        (report.violations, report.points),
        (Some(1), Some(1_065_353_217u128.pow(2).into()))
    );
}

#[test]
fn nan_inside_an_interval_is_not_missed() {
    let layers = r#"{"activation": "relu", "neurons": [{"weights": [2, -2]}]}, {"activation": "step", "neurons": [{"weights": [1]}]}"#;
    let network = network(2, layers);
    let question = ask(&network, "fp16", "16384:65504", "1", Claim::MaxError, "0.5");
    let report = sweep(&question).unwrap();
    assert_eq!((report.violations, report.non_finite), (Some(1 << 20), Some(3 << 20)));
    assert_eq!(prove(&question), Some(Verdict::Violated));
}

#[test]
fn a_constant_neuron_still_counts_its_overflows() {
    let network = network(1, r#"{"activation": "relu", "neurons": [{"weights": [-2]}]}"#);
    let question = ask(&network, "fp16", "1:65504", "0", Claim::MaxError, "0");
    assert_eq!(sweep(&question).unwrap().non_finite, Some(1024));
    assert_eq!(
        question.verify(false, (&small_tiles(), &Watch::default())).unwrap().non_finite,
        Some(1024)
    );
}

#[test]
fn ties_and_tiny_errors_are_decided_exactly() {
    let (identity, one) = (network(1, IDENTITY), network(1, ONE));
    let violations = |question: Question| {
        sweep(&question)
            .map(|report| (report.violations.unwrap(), report.undecided.unwrap()))
            .unwrap()
    };
    assert_eq!(
        violations(ask(&identity, "fp16", "1:2", "x + 1e-30", Claim::MaxError, "0")),
        (1025, 0)
    );
    assert_eq!(
        violations(ask(&identity, "bf16", "0x1p-100:0x1p-98", "sin(x)", Claim::MaxError, "0")),
        (257, 0)
    );
    assert_eq!(
        violations(ask(&identity, "bf16", "0x1p-100:0x1p-98", "sin(x)", Claim::Eps, "0")),
        (0, 0)
    );
    assert_eq!(violations(ask(&one, "fp64", "0:1", "0.7", Claim::MaxError, "0.3")), (0, 0));
    assert_eq!(
        violations(ask(&one, "fp64", "1:2", "0.7", Claim::MaxError, "0.2999999999999999999999")),
        ((1 << 52) + 1, 0)
    );
    assert_eq!(
        violations(ask(&one, "p2q3", "1:2", "sin(x)^2 + cos(x)^2", Claim::MaxError, "0")),
        (0, 5)
    );
    assert_eq!(
        prove(&ask(&one, "p2q3", "1:2", "sin(x)^2 + cos(x)^2", Claim::MaxError, "0")),
        Some(Verdict::Undecided)
    );
}

#[test]
fn a_constant_tile_is_judged_against_a_target_that_varies() {
    let report =
        sweep(&ask(&network(1, ONE), "fp32", "0:2", "x", Claim::MaxError, "0.75")).unwrap();
    assert_eq!(
        report.violations,
        Some(u128::from(0.25f32.to_bits() + (2f32.to_bits() - 1.75f32.to_bits())))
    );
    assert_eq!((report.max_error.unwrap().point.at, report.run.evaluated), (vec![Value::ZERO], 0));
}

#[test]
fn an_undefined_target_names_its_point_even_where_the_network_is_constant() {
    let error =
        sweep(&ask(&network(1, ONE), "fp32", "0:1", "1/(x - 0.375)", Claim::MaxError, "1e30"))
            .unwrap_err();
    assert!(error.to_string().contains("x0 = 0.375"), "{error}");
}

#[test]
fn a_stopped_proof_says_what_is_open() {
    let identity = network(1, IDENTITY);
    let question = ask(&identity, "p23", "0:1", "x", Claim::MaxError, "0");
    let report = question.prove(&small_tiles().time_limit(Duration::ZERO)).unwrap();
    assert_eq!(report.verdict, Some(Verdict::Undecided));
    assert!(report.run.stopped && !report.run.open.is_empty());
}

#[test]
fn a_machine_exponent_that_runs_out_is_an_error() {
    let layer = r#"{"activation": "none", "neurons": [{"weights": ["0x1p1000000"]}]},"#.repeat(300);
    let network = network(1, &(layer + r#"{"activation": "step", "neurons": [{"weights": [1]}]}"#));
    let error = sweep(
        &Question::new(&network).arithmetic("p3".parse().unwrap()).domain("1:2".parse().unwrap()),
    )
    .unwrap_err();
    assert!(error.to_string().contains("exponent"), "{error}");
}

#[test]
fn bounds_select_points_exactly() {
    let identity = network(1, IDENTITY);
    let ends = |domain: &str, round_inputs| {
        let report = sweep(
            &Question::new(&identity).domain(domain.parse().unwrap()).round_inputs(round_inputs),
        )?;
        Ok::<_, crate::Error>(
            [report.outputs[0].min, report.outputs[0].max].map(|end| end.unwrap().to_f64()),
        )
    };
    assert_eq!(ends("2049:2055", false).unwrap(), [2050.0, 2054.0]);
    assert_eq!(ends("2049:2055", true).unwrap(), [2048.0, 2056.0]);
    assert_eq!(ends("-65504:1e-9", false).unwrap(), [-65504.0, 0.0]);
    assert_eq!(ends("0:65519", true).unwrap(), [0.0, 65504.0]);
    for (domain, round_inputs) in [("-65505:0", false), ("0:65520", true)] {
        assert!(ends(domain, round_inputs).unwrap_err().to_string().contains("beyond fp16"));
        let named =
            Question::new(&identity).grid(crate::Format::FP16).domain(domain.parse().unwrap());
        assert_eq!(sweep(&named).unwrap().points, Some(0x7c00.into()));
    }
    assert_eq!(ends("all", true).unwrap(), [-65504.0, 65504.0]);
    let message = ends("2049", false).unwrap_err().to_string();
    assert!(
        ["input 0", "2048", "2050", "--round-inputs"].iter().all(|part| message.contains(part)),
        "{message}"
    );
    assert!(ends("1e9:1e10", false).is_err() && ends("1e9:1e10", true).is_err());
}

#[test]
fn a_dump_and_saved_violations_follow_grid_order_across_boxes() {
    let network = network(
        2,
        r#"{"activation": "none", "neurons": [{"weights": [1, 0]}, {"weights": [0, 1]}]}"#,
    );
    let property = "(declare-const X_0 Real)(declare-const X_1 Real)(declare-const Y_0 Real)(declare-const Y_1 Real)
        (assert (or (and (>= X_0 5) (<= X_0 5) (>= X_1 5) (<= X_1 5)) (and (> X_0 3.5) (< X_0 7) (>= X_1 4) (<= X_1 6))))
        (assert (>= Y_1 5))";
    let folder = tempfile::tempdir().unwrap();
    let [dump, saved] = ["out.npy", "bad.csv"].map(|name| folder.path().join(name));
    let question = Question::new(&network)
        .arithmetic("p2q3".parse().unwrap())
        .grid("p2q3".parse().unwrap())
        .claim(Claim::Property(property.parse().unwrap()));
    question.sweep(&small_tiles().dump(&dump).save_violations(&saved)).unwrap();
    let rows = |path| {
        let table = crate::Table::load(path).unwrap();
        (0..table.rows())
            .map(|row| table.row(row).iter().map(crate::Real::readable).collect::<String>())
            .collect::<Vec<_>>()
    };
    assert_eq!(rows(&dump), ["55", "44", "45", "46", "54", "56", "64", "65", "66"]);
    assert_eq!(rows(&saved), ["55", "45", "46", "56", "65", "66"]);
}

#[test]
fn errors_beyond_all_precision_settle_as_regions() {
    let tanh = network(1, r#"{"activation": "tanh", "neurons": [{"weights": [1]}]}"#);
    let worst = |domain| {
        let report = sweep(&ask(&tanh, "fp32", domain, "tanh(x)", Claim::MaxUlp, "1")).unwrap();
        assert_eq!(report.verdict, Some(Verdict::Holds));
        report.max_error.map(|worst| (worst.point.at[0].to_f64(), worst.value.exponent())).unwrap()
    };
    // 1 - tanh(x) is about 2·e^(-2x).
    assert_eq!(worst("100:1e30"), (100.0, -288));
    assert_eq!(worst("2000:1e30"), (2000.0, Value::ZERO.exponent()));
    let report = sweep(&ask(&network(1, ONE), "fp16", "1", "1 + 1e-5000", Claim::MaxError, "1"));
    assert_eq!(report.unwrap().max_error.unwrap().value.exponent(), -16610);
}

#[test]
fn a_plateau_of_excess_reports_its_first_point() {
    let report =
        sweep(&ask(&network(1, ONE), "fp64", "0:1e-17", "1 + x", Claim::Eps, "0")).unwrap();
    let worst = report.max_excess.unwrap();
    assert_eq!((worst.value, worst.point.at), (Value::ZERO, vec![Value::ZERO]));
}

#[test]
fn a_target_that_may_be_undefined_is_undecided() {
    let one = network(1, ONE);
    let question = Question::new(&one).domain("0.5:2:4".parse().unwrap());
    let report = sweep(&question.target("1/(sqrt(x)^2 - 2)".parse().unwrap())).unwrap();
    assert_eq!(report.undecided, Some(1));
}

#[test]
fn saturation_widens_what_reals_round_to() {
    let identity = network(1, IDENTITY);
    for (domain, points) in [("0:1e6:5", 2), ("1e5:1e6", 1)] {
        let question = Question::new(&identity).domain(domain.parse().unwrap()).round_inputs(true);
        assert!(sweep(&question).is_err());
        let report = sweep(&question.arithmetic("fp16+sat".parse().unwrap())).unwrap();
        assert_eq!(report.points, Some(points.into()));
    }
}

#[test]
fn an_unbounded_grid_has_no_value_next_to_zero() {
    let property = "(declare-const X_0 Real)(declare-const Y_0 Real)
        (assert (> X_0 0))(assert (<= X_0 1))(assert (<= Y_0 0))";
    let identity = network(1, IDENTITY).with_arithmetic("p10".parse().unwrap());
    let question = Question::new(&identity).claim(Claim::Property(property.parse().unwrap()));
    for round_inputs in [false, true] {
        assert!(question.clone().round_inputs(round_inputs).prove(&small_tiles()).is_err());
    }
}

#[test]
fn an_error_one_f64_step_above_the_bound_is_a_violation() {
    let identity = network(1, IDENTITY);
    // Only at x = 2 is the error 1, and the bound is the f64 just below that.
    let question = ask(&identity, "fp16", "1:2", "1", Claim::MaxError, "0x1.fffffffffffffp-1");
    let report = super::prove_unaided(&question, &small_tiles().every_point(true));
    assert_eq!(report.verdict, Some(Verdict::Violated));
}

#[test]
fn a_constant_beyond_113_bits_compares_exactly() {
    let (identity, hair) = (network(1, IDENTITY), "0".repeat(40));
    let (above, below) = (format!("1.{hair}1"), format!("0.{}", "9".repeat(41)));
    for operator in [">=", ">", "<=", "<"] {
        for (constant, is_above) in [(&above, true), (&below, false)] {
            let property = format!(
                "(declare-const X_0 Real)(declare-const Y_0 Real)(assert (= X_0 1))(assert ({operator} Y_0 {constant}))"
            );
            let question =
                Question::new(&identity).claim(Claim::Property(property.parse().unwrap()));
            let is_unsafe = operator.starts_with('<') == is_above;
            assert_eq!(sweep(&question).unwrap().violations, Some(is_unsafe.into()), "{property}");
        }
    }
}

#[test]
fn merged_extremes_come_from_whichever_shard_has_them() {
    let (identity, folder) = (network(1, IDENTITY), tempfile::tempdir().unwrap());
    let question = Question::new(&identity).domain("1:4".parse().unwrap());
    let mut paths = [0, 1, 2].map(|index| {
        let report = question.sweep(&small_tiles().shard(crate::Shard::new(index, 3).unwrap()));
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, report.unwrap().to_json()).map(|()| path).unwrap()
    });
    for _ in 0..3 {
        paths.rotate_left(1);
        let range = Report::merge(&paths).unwrap().outputs[0];
        assert_eq!([range.min, range.max], [1.0, 4.0].map(|end: f64| Some(end.into())));
    }
}

#[test]
fn long_bounds_are_listed_quickly_or_refused() {
    let identity = network(1, IDENTITY);
    let validate =
        |domain: &str| Question::new(&identity).domain(domain.parse().unwrap()).validate();
    let (lo, hi) = ("5".repeat(31), "5".repeat(30));
    assert!(validate(&format!("-1{lo}e-2605:{hi}e-2605:55550")).is_ok());
    assert!(validate("1e-99999:1:1000000").unwrap_err().to_string().contains("too long"));
}
