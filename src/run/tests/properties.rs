//! Random properties on random networks, against their meaning worked out in fractions.

use dashu_base::Abs;
use fastrand::Rng;

use super::oracle::{Judged, product};
use super::random::{assert_agrees, assert_proves, random_axis};
use super::{outside_run, small_tiles};
use crate::judge::Margin;
use crate::model::random::{self, arithmetics};
use crate::number::{Format, Rational, Real, Value};
use crate::{Backend, Claim, Network, Question, Report, Settings, Shard, Verdict};

const NAMES: [&str; 4] = ["X_0", "X_1", "Y_0", "Y_1"];

/// A formula without negations or bounds on inputs.
enum Formula {
    /// `and` if true, and otherwise `or`.
    Join(bool, Vec<Formula>),
    /// Σ coefficient·variable, an operator, and a constant.
    Compare(Vec<(Real, usize)>, &'static str, Real),
}

impl Formula {
    fn random(rng: &mut Rng, format: Format, depth: u32) -> Self {
        if depth > 0 && rng.bool() {
            let is_all = rng.u8(..3) > 0;
            return Self::Join(
                is_all,
                (0..2).map(|_| Self::random(rng, format, depth - 1)).collect(),
            );
        }
        let number = |text: &str| text.parse::<Real>().unwrap();
        let terms = match rng.u8(..8) {
            0..3 => vec![("1", rng.usize(2..4))],
            3 | 4 => vec![("1", 2), ("-1", 3)],
            5 => vec![("0.3", 0), ("-0.3", 1)],
            6 => vec![("-0.1", rng.usize(..2)), ("3", rng.usize(2..4))],
            _ => vec![("0.1", 2), ("0.7", 3)],
        };
        // Zero and the format's own values give ties, and 2.3 lies between two values.
        let constants = [Real::ZERO, Real::of(random::value(rng, format)), number("2.3")];
        let operator = ["<", "<=", ">", ">=", "==", "!="][rng.usize(..6)];
        let terms = terms.into_iter().map(|(coefficient, k)| (number(coefficient), k));
        Self::Compare(terms.collect(), operator, constants[rng.usize(..3)].clone())
    }

    fn text(&self) -> String {
        match self {
            Self::Join(is_all, parts) => {
                let parts: String = parts.iter().map(Self::text).collect();
                format!("({} {parts})", if *is_all { "and" } else { "or" })
            }
            Self::Compare(terms, operator, constant) => {
                let sum: String =
                    terms.iter().map(|(c, k)| format!("(* {c} {})", NAMES[*k])).collect();
                format!("({operator} (+ {sum}) {constant})")
            }
        }
    }

    fn reads(&self, variable: usize) -> bool {
        match self {
            Self::Join(_, parts) => parts.iter().any(|part| part.reads(variable)),
            Self::Compare(terms, ..) => terms.iter().any(|&(_, k)| k == variable),
        }
    }

    /// Its truth and its margin. False sorts before true, and never has the larger margin.
    fn at(&self, values: &[Value]) -> (bool, Margin) {
        let (terms, operator, constant) = match self {
            Self::Join(true, parts) => return parts.iter().map(|p| p.at(values)).min().unwrap(),
            Self::Join(false, parts) => return parts.iter().map(|p| p.at(values)).max().unwrap(),
            Self::Compare(terms, operator, constant) => (terms, *operator, constant),
        };
        let products = terms.iter().map(|(c, k)| c.to_rational() * values[*k].to_rational());
        let difference = products.fold(-constant.to_rational(), |sum, term| sum + term);
        let margin = match operator {
            ">" | ">=" => difference,
            "<" | "<=" => -difference,
            "==" => -difference.abs(),
            _ => difference.abs(),
        };
        let holds =
            margin > Rational::ZERO || (margin.is_zero() && matches!(operator, "<=" | ">=" | "=="));
        match (terms.iter().any(|&(_, k)| k >= 2), holds) {
            (true, _) => (holds, Margin::Finite(margin)),
            (false, true) => (true, Margin::Infinity),
            (false, false) => (false, Margin::NegativeInfinity),
        }
    }
}

fn ask<'a>(network: &'a Network, assertion: &str) -> Question<'a> {
    let inputs = (0..network.inputs()).map(|k| format!("(declare-const X_{k} Real)"));
    let outputs = (0..network.outputs()).map(|k| format!("(declare-const Y_{k} Real)"));
    let text = format!("{}(assert {assertion})", inputs.chain(outputs).collect::<String>());
    Question::new(network).claim(Claim::Property(text.parse().unwrap()))
}

fn merged(question: &Question, count: u32) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let run = |index: u32| {
        let path = folder.path().join(index.to_string());
        let report = question.sweep(&small_tiles().shard(Shard::new(index, count).unwrap()));
        std::fs::write(&path, report.unwrap().to_json()).unwrap();
        path
    };
    outside_run(Report::merge(&(0..count).rev().map(run).collect::<Vec<_>>()).unwrap())
}

#[test]
fn properties_over_unions_of_boxes_match_the_definitions() {
    let (mut held, mut deeper) = (0, 0);
    for (seed, arithmetic) in arithmetics().enumerate() {
        let (mut rng, format) = (Rng::with_seed(seed as u64), arithmetic.format());
        for round in 0..6 {
            let network = random::chain(&mut rng, arithmetic, 2, 2);
            let draw = |_| {
                let axes = [(); 2].map(|()| random_axis(&mut rng, format, 40));
                (axes, Formula::random(&mut rng, format, 2))
            };
            let mut cases: Vec<_> = (0..=round % 3).map(draw).collect();
            // Equal boxes are joined as they are read, which would renumber the later ones.
            cases.dedup_by(|a, b| a.0 == b.0);
            let texts = cases.iter().map(|(axes, formula)| {
                let [x, y] = [0, 1]
                    .map(|k| format!("(<= {} X_{k} {})", axes[k][0], axes[k][axes[k].len() - 1]));
                format!("(and {x} {y} {})", formula.text())
            });
            let question = ask(&network, &format!("(or {})", texts.collect::<String>()));
            let inside = |part: usize, at: &[Value]| {
                cases[part].0.iter().zip(at).all(|(axis, value)| axis.contains(value))
            };
            let margin = |at: &[Value], outputs: &[Value]| {
                let values = [at, outputs].concat();
                let is_read = |k: usize| cases.iter().any(|(_, formula)| formula.reads(k));
                if (2..4).any(|k| is_read(k) && !values[k].is_finite()) {
                    return Some(Margin::Infinity);
                }
                let applying = (0..cases.len()).filter(|&part| inside(part, at));
                let (holds, margin) = applying.map(|part| cases[part].1.at(&values)).max()?;
                holds.then_some(margin)
            };
            let points: Vec<_> = (0..cases.len())
                .flat_map(|part| product(&cases[part].0, part))
                .filter(|point| !(0..point.part).any(|earlier| inside(earlier, &point.at)))
                .collect();
            let truth = assert_agrees(&question, &points, &Judged::Unsafe(&margin));
            assert_proves(&question, truth.verdict);
            if round == 5 {
                assert_eq!(merged(&question, 3), truth);
            }
            held += usize::from(truth.verdict == Some(Verdict::Holds));
            deeper +=
                usize::from(truth.deepest().map(|d| &d.point) != truth.counterexample.as_ref());
        }
    }
    assert!(held > 10 && deeper > 30, "{held} held, and {deeper} have a deeper point");
}

const DIFFERENCE: &str = r#"{"version": 1, "format": "fp16", "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"weights": [1, -1]}]}]}"#;

#[test]
fn the_deepest_violation_is_the_same_on_every_engine() {
    let network = Network::from_json(DIFFERENCE).unwrap();
    // The margin peaks at Y = 0.3, which fp16 lacks. Many points share the nearest output.
    let question = ask(&network, "(and (<= 1 X_0 2) (<= 1 X_1 1.125) (<= 0.2 Y_0 0.4))");
    let backends = [Backend::Cpu, Backend::Reference, Backend::Gpu];
    for (backend, every_point) in backends.into_iter().zip([false, true, false]) {
        let report = question.sweep(&Settings::new().backend(backend).every_point(every_point));
        let report = report.unwrap();
        let deepest = report.deepest().unwrap();
        assert_eq!(deepest.point.at, [1331.0 / 1024.0, 1.0].map(Value::from));
        assert_eq!(deepest.exact.to_string(), "511/5120");
        assert!(report.to_string().contains("--at 0x1.4ccp+0,0x1p+0"), "{report}");
        assert_eq!(Report::from_json(&report.to_json()).unwrap(), report);
    }
}

#[test]
fn margins_are_exact_beyond_the_range_and_the_precision_of_f64() {
    let identity = r#"{"version": 1, "inputs": 1, "layers": [
        {"activation": "none", "neurons": [{"weights": [1]}]}]}"#;
    let network = Network::from_json(identity).unwrap();
    for scale in ["-9000", "0", "9000"] {
        // The box has 257 values, and those from the 129th on are unsafe.
        let at = |last: &str| format!("0x1.{last:0>28}p{scale}");
        let bounds = format!("(<= {} X_0 {})", at("0"), at("100"));
        let question =
            ask(&network, &format!("(and {bounds} (>= (* 3 Y_0) (+ X_0 (* 2 {}))))", at("80")));
        let report = question.arithmetic("fp128".parse().unwrap()).sweep(&Settings::new()).unwrap();
        assert_eq!(report.violations, Some(129));
        assert_eq!(report.deepest().unwrap().point.at, [at("100").parse().unwrap()]);
    }
}

#[test]
fn a_relation_between_inputs_is_judged_where_the_network_reads_neither() {
    let third = r#"{"version": 1, "format": "fp16", "inputs": 3, "layers": [
        {"activation": "none", "neurons": [{"inputs": [2], "weights": [1]}]}]}"#;
    let network = Network::from_json(third).unwrap();
    let bounds = "(<= 1 X_0 2) (<= 1 X_1 2) (<= 1 X_2 1.004)";
    let question = ask(&network, &format!("(and {bounds} (> X_0 X_1) (> Y_0 1))"));
    let report = question.sweep(&Settings::new().backend(Backend::Cpu)).unwrap();
    assert_eq!(report.violations, Some(1025 * 1024 / 2 * 4));
    let expected = [1025.0, 1024.0, 1028.0].map(|steps| Value::from(steps / 1024.0));
    assert_eq!(report.deepest().unwrap().point.at, expected);
}
