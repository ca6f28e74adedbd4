//! Verdicts around the rows of a table, against running every point and against single proofs.

use fastrand::Rng;

use super::oracle::{class_of, outputs_at, product};
use super::{network, small_tiles};
use crate::model::random;
use crate::number::{Format, Value};
use crate::plan::rows::RowPlans;
use crate::program::Program;
use crate::search::goal::proof::Proof;
use crate::watch::Watch;
use crate::{Arithmetic, Claim, Network, Question, Real, Settings, Table, Verdict};

fn hundredths(count: i32) -> Real {
    format!("{count}e-2").parse().unwrap()
}

fn table(rows: &[[i32; 2]]) -> Table {
    Table::from_rows(2, rows.iter().flatten().map(|&cell| hundredths(cell)).collect()).unwrap()
}

/// In hundredths, clipped to ±2.
fn ends(row: [i32; 2], radius: [i32; 2]) -> [[Real; 2]; 2] {
    [0, 1].map(|k| [(row[k] - radius[k]).max(-200), (row[k] + radius[k]).min(200)].map(hundredths))
}

fn random_rows(rng: &mut Rng) -> ([[i32; 2]; 3], [i32; 2]) {
    let rows = [(); 3].map(|()| [(); 2].map(|()| rng.i32(-200..=200)));
    (rows, [(); 2].map(|()| [0, 5, 30, 120][rng.usize(..4)]))
}

fn verdicts(question: &Question) -> Vec<Verdict> {
    question.prove(&Settings::new()).unwrap().rows.iter().map(|row| row.verdict).collect()
}

#[test]
fn robustness_matches_running_every_point() {
    let (rng, watch, mut counts) = (&mut Rng::with_seed(0), &Watch::default(), [0; 3]);
    for case in 0..150 {
        let name = ["p3q4", "e4m3fn", "p2q3", "p3q4+round=zero", "fixed8i4"][case % 5];
        let (arithmetic, outputs): (Arithmetic, _) = (name.parse().unwrap(), rng.usize(1..=4));
        let network = random::chain(rng, arithmetic, 2, outputs);
        let (rows, radius) = random_rows(rng);
        let (table, question) = (table(&rows), Question::new(&network));
        let question = question.around(&table, radius.map(hundredths));
        let question = question.domain("-2:2".parse().unwrap());
        let question = match outputs == 1 || case % 4 == 0 {
            true => question
                .output(outputs - 1)
                .claim(Claim::Robust(Some(hundredths(25 * rng.i32(-1..2))))),
            false => question.claim(Claim::Robust(None)),
        };
        let program = Program::lower(&network, None).unwrap().0;
        let class_at = |at: &[Value]| class_of(&question, &outputs_at(&program, at));
        let loaded = |number: &Real| arithmetic.nearest().round_real(number);
        let report = question.prove(&small_tiles()).unwrap();
        let plans = RowPlans::new(&question, question.around.as_ref().unwrap(), watch).unwrap();
        assert_eq!(report.rows.len(), rows.len());
        for (row, found) in rows.into_iter().zip(&report.rows) {
            let class = class_at(&row.map(|cell| loaded(&hundredths(cell))));
            let axes = ends(row, radius).map(|[lo, hi]| {
                let range = loaded(&lo)..=loaded(&hi);
                Vec::from_iter(arithmetic.format().values().filter(|own| range.contains(own)))
            });
            let points = product(&axes, 0);
            let holds = class.is_some() && points.iter().all(|point| class_at(&point.at) == class);
            let verdict = if holds { Verdict::Holds } else { Verdict::Violated };
            assert_eq!((found.class, found.verdict), (class, verdict), "{question:?}");
            counts[class.map_or(2, |_| holds.into())] += 1;
            if let Some(point) = &found.counterexample {
                assert!(points.iter().any(|own| own.at == point.at));
                assert_eq!(found.counterexample_class, class_at(&point.at));
            }
            // The hunt would hide a wrong bound.
            if class.is_some() {
                let plan = plans.of_row(found.row, class, watch).unwrap();
                assert_eq!(plan.asked.points, Some((points.len() as u128).into()));
                let goal = Proof { is_unaided: true, ..Proof::default() };
                let unaided = crate::run::proof::prove(&plan, goal, (&small_tiles(), watch));
                assert_eq!(unaided.unwrap().verdict, Some(verdict), "{question:?}");
            }
        }
    }
    assert!(counts[0] > 50 && counts[1] > 50 && counts[2] > 0, "{counts:?}");
}

#[test]
fn other_claims_get_the_verdict_of_a_proof_on_each_box() {
    let (rng, mut counts) = (&mut Rng::with_seed(1), [[0; 2]; 4]);
    for case in 0..120 {
        let network = random::chain(rng, Format::ieee(3, 2).into(), 2, 2);
        let question = Question::new(&network).arithmetic("p2q4".parse().unwrap());
        let against = question.clone().against("p5q5".parse().unwrap());
        let question = match case % 4 {
            0 => against.claim(Claim::MaxError(hundredths(20))),
            1 => against.output(0).claim(Claim::SameClass(Some(hundredths(10)))),
            2 => question.output(0).target("x".parse().unwrap()).claim(Claim::MaxError(2.into())),
            // A box that reaches 2 overflows as it loads, and so has a grid of another format.
            _ => question.arithmetic("fixed8i2".parse().unwrap()).claim(Claim::NoOverflow),
        };
        let (rows, radius) = random_rows(rng);
        let alone = rows.map(|row| {
            let domain = ends(row, radius).map(|[lo, hi]| format!("{lo}:{hi}")).join(",");
            let question = question.clone().domain(domain.parse().unwrap()).round_inputs(true);
            question.prove(&Settings::new()).ok()?.verdict
        });
        let Some(alone) = alone.into_iter().collect::<Option<Vec<_>>>() else { continue };
        let table = table(&rows);
        let question = question.around(&table, radius.map(hundredths));
        assert_eq!(
            verdicts(&question.clone().domain("-2:2".parse().unwrap())),
            alone,
            "{question:?}"
        );
        alone.iter().for_each(|&own| counts[case % 4][usize::from(own == Verdict::Holds)] += 1);
    }
    assert!(counts.iter().flatten().all(|&count| count > 0), "{counts:?}");
}

fn robust<'a>(network: &'a Network, table: &'a Table, radius: i32) -> Question<'a> {
    Question::new(network).around(table, [hundredths(radius)]).claim(Claim::Robust(None))
}

const BOTH: &str =
    r#"{"activation": "none", "neurons": [{"weights": [1, 0]}, {"weights": [0, 1]}]}"#;

#[test]
fn a_tie_goes_to_the_first_class() {
    let (network, table) = (network(2, BOTH), table(&[[150, 100], [100, 150], [100, 100]]));
    let [holds, fails] = [Verdict::Holds, Verdict::Violated];
    assert_eq!(verdicts(&robust(&network, &table, 25)), [holds, fails, fails]);
    assert_eq!(verdicts(&robust(&network, &table, 0)), [holds; 3]);
}

/// The first layer sees the tenths of an input, which the network's own format has no value for.
#[test]
fn a_box_covers_what_the_first_layer_loads() {
    let layers = [("0".to_owned(), Format::FP32.into())];
    let scaled =
        r#"{"activation": "none", "neurons": [{"weights": [1, -1]}, {"weights": [0, 0]}]}"#;
    let network = network(2, &format!("{scaled}, {BOTH}")).with_layers(layers).unwrap();
    let table = table(&[[100_010, 100_000]]);
    assert_eq!(verdicts(&robust(&network, &table, 4)), [Verdict::Holds]);
    assert_eq!(verdicts(&robust(&network, &table, 6)), [Verdict::Violated]);
}

#[test]
fn under_any_order_a_class_must_be_kept_in_each() {
    // In fp16, 2048 + 1 - 2048 is 0 from the left and 1 from the right.
    let sum = r#"{"activation": "none", "neurons": [{"weights": [1, 1], "bias": -2048}]}"#;
    let (network, table) = (network(2, sum), table(&[[204_800, 100], [204_800, 800]]));
    let question = robust(&network, &table, 0).claim(Claim::Robust(Some(hundredths(50))));
    assert_eq!(verdicts(&question), [Verdict::Holds; 2]);
    let report = question.arithmetic("fp16+order=any".parse().unwrap()).prove(&Settings::new());
    let rows = report.unwrap().rows;
    assert_eq!((rows[0].class, rows[0].counterexample_class), (Some(0), Some(1)));
    assert_ne!(rows[1].verdict, Verdict::Violated);
}

#[test]
fn a_class_that_rests_on_the_sign_of_a_zero_decides_nothing() {
    let network = Network::from_json(
        r#"{"version": 2, "format": "fp16", "inputs": [{"name": "x", "shape": [1]},
        {"name": "y", "shape": [1]}], "outputs": [{"name": "out", "values": "s"}], "nodes": [
        {"name": "n", "op": "neg", "reads": ["y"]}, {"name": "q", "op": "div", "reads": ["x", "n"]},
        {"name": "s", "op": "sigmoid", "reads": ["q"]}]}"#,
    );
    let (network, table) = (network.unwrap(), table(&[[100, 0], [100, 100]]));
    let question = robust(&network, &table, 10).claim(Claim::Robust(Some(hundredths(50))));
    assert_eq!(verdicts(&question), [Verdict::Undecided, Verdict::Holds]);
}

#[test]
fn only_a_proof_takes_rows() {
    let (network, table, settings) = (network(2, BOTH), table(&[[0, 0]]), &Settings::new());
    let question =
        Question::new(&network).around(&table, [Real::ZERO]).against(Format::FP32.into());
    let (claimed, formats) =
        (question.clone().claim(Claim::SameClass(None)), [Format::BF16.into()]);
    let errors = [
        claimed.sweep(settings).map(drop),
        question.worst(0.01, settings).map(drop),
        claimed.compare(&formats, None, settings).map(drop),
        claimed.tune(&formats, settings).map(drop),
    ];
    for error in errors {
        assert!(error.unwrap_err().to_string().starts_with("only `prove` takes --around"));
    }
}
