//! Verdicts and brackets that rest on cells, against running every input of a tiny wide format.

use fastrand::Rng;

use super::oracle::{Found, at_and_beside_the_widest_margin};
use super::{network, prove_unaided, small_tiles};
use crate::model::{Network, Port, random};
use crate::number::{Format, Mode, Real, Rounding, Value};
use crate::plan::Plan;
use crate::watch::Watch;
use crate::{
    Arithmetic, Backend, Check, Claim, Compile, Question, Report, Settings, Shard, Verdict,
};

const WIDE: Format = Format::ieee(8, 5);

/// A network whose file says that it is fed values of [`WIDE`].
fn fed_wide(mut network: Network) -> Network {
    let (shape, element) = (vec![network.inputs()], WIDE.to_string());
    network.labels.inputs = vec![Port { name: "x".to_owned(), shape, element }];
    network
}

/// Some 100 neighbouring values: near 1, around zero, or where p3q4 overflows.
fn wide_axis(rng: &mut Rng) -> Vec<Value> {
    let first = match rng.u8(..12) {
        0 => -WIDE.advance(Value::ZERO, rng.u128(..90)),
        1 => Value::from(200.0),
        2 => Value::from(0.0008),
        _ => Value::from(rng.f64() * 6.0 - 3.0),
    };
    let first = WIDE.round(&Real::of(first));
    (0..rng.u128(60..140)).map(|steps| WIDE.advance(first, steps)).collect()
}

fn draw(rng: &mut Rng, case: usize) -> (Network, Arithmetic) {
    let parameters = Format::ieee(3, 3).into();
    let names = [
        "p3q4",
        "p3q4",
        "e4m3fn",
        "p3q4+sat+ftz",
        "p4q4+round=zero",
        "p3q4+acc=p8q5",
        "e2m3fn+sat",
    ];
    let narrow = rng.choice(names).unwrap().parse().unwrap();
    match case % 4 {
        0 => (random::chain(rng, parameters, 2, 2), narrow),
        1 | 2 => (random::graph(rng, parameters, 2, 2), narrow),
        _ => (random::quantized_graph(rng, WIDE.into(), 2, 2), WIDE.into()),
    }
}

/// Sweeps, and proves with no hunt, which would hide a cell that was wrongly cleared.
fn decide(question: &Question, settings: &Settings) -> [Report; 2] {
    [question.sweep(settings).unwrap(), prove_unaided(question, settings)]
}

#[test]
fn cells_agree_with_running_every_wide_input() {
    let (with_cells, overflows) = decide_random_cases(160, |case| match case % 3 {
        0 => Settings::new().backend(Backend::Cpu).threads(1).check(Check::Off),
        _ => small_tiles().check(if case % 2 == 0 { Check::Full } else { Check::Off }),
    });
    assert!(with_cells > 40 && overflows > 3, "{with_cells}, {overflows}");
}

#[test]
fn cells_that_a_gpu_judges_agree_with_running_every_wide_input() {
    if crate::engine::gpu::tests::available() {
        let gpu = Settings::new().backend(Backend::Gpu).threads(1).compile(Compile::Never);
        let check = |case: usize| [Check::Off, Check::Full, Check::Sample][case % 3];
        let (with_cells, _) = decide_random_cases(90, |case| gpu.clone().check(check(case)));
        assert!(with_cells > 10, "{with_cells}");
    }
}

/// Returns how many proofs ran cells, and how many cases overflow.
fn decide_random_cases(cases: usize, settings: impl Fn(usize) -> Settings) -> (usize, usize) {
    let (mut rng, mut with_cells, mut overflows) = (Rng::with_seed(0), 0, 0);
    for case in 0..cases {
        let ((tested, narrow), axes) =
            (draw(&mut rng, case), [(); 2].map(|()| wide_axis(&mut rng)));
        let original = fed_wide(random::chain(&mut rng, Format::ieee(3, 3).into(), 2, 2));
        let tested = fed_wide(tested);
        let domain = axes.each_ref().map(|axis| format!("{}:{}", axis[0], axis[axis.len() - 1]));
        let baseline = rng.choice(["p8q5", "p8q5", "fp32", "fp64", "p5q5", "p3q5+fma"]).unwrap();
        let question = Question::new(&tested).arithmetic(narrow).against(baseline.parse().unwrap());
        let question = question.domain(domain.join(",").parse().unwrap());
        let question = if tested.graph.is_quantized() {
            question.against_network(&original)
        } else {
            question
        };
        let is_plain = |plan: Plan| plan.on_zero_divisors().is_empty() && !plan.is_own_baseline();
        let by_class = question.clone().claim(Claim::SameClass(None));
        let is_plain = Plan::new(&question, &Watch::default()).is_ok_and(is_plain);
        let Some((found, exact)) = is_plain.then(|| Found::by_listing(&by_class, &axes)).flatten()
        else {
            continue;
        };
        let truth =
            exact.map(|worst| Rounding::new(Format::WIDEST, Mode::Up).round_rational(&worst));
        let settings = settings(case);

        let worst = question.worst(0.01, &settings).unwrap();
        for report in [&worst, &question.sweep(&settings).unwrap()] {
            let (bracket, truth) = (report.worst.unwrap(), truth.unwrap_or(Value::INFINITY));
            let holds_truth =
                Value::from(bracket.lower) <= truth && truth <= Value::from(bracket.upper);
            assert!(bracket.closed && holds_truth, "{bracket:?} for {truth}: {question:?}");
        }
        let mut claims = vec![(Claim::SameClass(None), found.violations == 0)];
        let margins = truth.and_then(|_| at_and_beside_the_widest_margin(&by_class, &axes));
        claims.extend(margins.into_iter().flatten().zip([false, true]));
        match truth {
            None => claims.push((Claim::MaxError(Real::from(1000)), false)),
            Some(worst) => {
                claims.push((Claim::MaxError(Real::of(worst)), true));
                let below = (!worst.is_zero()).then(|| Format::WIDEST.previous(worst));
                claims.extend(below.map(|below| (Claim::MaxError(Real::of(below)), false)));
            }
        }
        for (claim, holds) in claims {
            let question = question.clone().claim(claim);
            let expected = if holds { Verdict::Holds } else { Verdict::Violated };
            let [sweep, proof] = decide(&question, &settings);
            assert_eq!([sweep.verdict, proof.verdict], [Some(expected); 2], "{question:?}");
            with_cells += usize::from(holds && proof.run.cells > 0);
        }
        overflows += usize::from(truth.is_none());
    }
    (with_cells, overflows)
}

/// The error is largest at a kink inside a cell, where no corner shows it.
#[test]
fn a_peak_inside_a_cell_is_found() {
    let peak = network(
        1,
        r#"{"activation": "relu", "neurons": [{"weights": [1], "bias": -1.53}, {"weights": [-1], "bias": 1.53}]},
        {"activation": "relu", "neurons": [{"weights": [-1, -1], "bias": 0.01}]}"#,
    );
    let flat = network(1, r#"{"activation": "step", "neurons": [{"weights": [-1]}]}"#);
    let question = Question::new(&flat).arithmetic("p3q4".parse().unwrap());
    let question = question.against_network(&peak).against(Format::FP32.into());
    let question = question.domain("1:2".parse().unwrap());
    for (bound, verdict) in [("0.00999", Verdict::Violated), ("0.01", Verdict::Holds)] {
        let question = question.clone().claim(Claim::MaxError(bound.parse().unwrap()));
        let [sweep, proof] = decide(&question, &small_tiles());
        assert_eq!([sweep.verdict, proof.verdict], [Some(verdict); 2]);
        assert_eq!(sweep.violations, Some(0));
    }
}

fn wave_in_fp16(wave: &Network) -> Question<'_> {
    let question = Question::new(wave).arithmetic(Format::FP16.into()).against(Format::FP32.into());
    question.domain("0.5:0.7".parse().unwrap())
}

#[test]
fn a_sweep_lists_as_on_the_narrow_grid_and_covers_more_on_every_back_end() {
    let wave = Network::load("examples/wave.onnx").unwrap();
    let question = wave_in_fp16(&wave);
    let narrow = question.clone().grid(Format::FP16).sweep(&Settings::new()).unwrap();
    let gpu = crate::engine::gpu::tests::available().then_some(Backend::Gpu);
    let brackets = [Backend::Cpu].into_iter().chain(gpu).map(|backend| {
        let wide = question.sweep(&Settings::new().backend(backend)).unwrap();
        let (bracket, run) = (wide.worst.unwrap(), wide.run.clone());
        assert!(run.cells > 0 && run.cells_cross_checked > 0 && bracket.closed, "{wide}");
        let listed = Report {
            covers: None,
            worst: None,
            worst_point: None,
            run: narrow.run.clone(),
            ..wide
        };
        assert_eq!(listed, narrow);
        bracket
    });
    let brackets = Vec::from_iter(brackets);
    let listed = narrow.max_error.unwrap().value.to_f64();
    assert!(brackets.iter().all(|own| own.lower > listed && own.upper >= brackets[0].lower));
}

#[test]
fn shards_and_checkpoints_keep_what_a_sweep_covers() {
    let (wave, folder) =
        (Network::load("examples/wave.onnx").unwrap(), tempfile::tempdir().unwrap());
    let whole = wave_in_fp16(&wave).sweep(&Settings::new()).unwrap();
    let (bracket, listed) = (whole.worst.unwrap(), whole.max_error.unwrap().value.to_f64());
    let between = listed.midpoint(bracket.lower);
    for (bound, verdict) in [(between, Verdict::Violated), (bracket.upper, Verdict::Holds)] {
        let question = wave_in_fp16(&wave).claim(Claim::MaxError(Real::of(bound.into())));
        let run_shard = |index: u32| {
            let path = folder.path().join(format!("{bound}-{index}"));
            let settings = Settings::new().shard(Shard::new(index, 3).unwrap());
            let settings =
                settings.checkpoint(path.with_file_name(format!("{bound}-{index}.checkpoint")));
            let first = question.sweep(&settings).unwrap();
            // The checkpoint holds all of the work, that on the cells too.
            let again = question.sweep(&settings).unwrap();
            assert_eq!(
                (again.run.cells, again.run.evaluated),
                (first.run.cells, first.run.evaluated)
            );
            std::fs::write(&path, again.to_json()).unwrap();
            path
        };
        let merged = Report::merge(&[2, 0, 1].map(run_shard)).unwrap();
        let joined = merged.worst.unwrap();
        assert_eq!((merged.verdict, merged.violations), (Some(verdict), Some(0)));
        assert_eq!(merged.digest, whole.digest);
        assert!(joined.closed && joined.lower <= bracket.upper && bracket.lower <= joined.upper);
    }
}
