//! The findings of a sweep, worked out point by point in fractions, straight from the definitions.

use dashu_base::Abs;

use crate::engine::reference::Machine;
use crate::judge::Margin;
use crate::number::{
    Family, Format, Mode, Rational, Real, Rounding, Value, floor_log2, power_of_two,
};
use crate::program::Program;
use crate::question::{Claim, Question};
use crate::report::{Deepest, OutputRange, Point, Report, Worst};

pub(super) type Exact = fn(&[Rational]) -> Rational;

/// A point of a grid, with its box and its position on each axis of that box.
pub(super) struct Listed {
    pub at: Vec<Value>,
    pub part: usize,
    pub positions: Vec<u64>,
}

/// Every combination, with the last axis changing fastest.
pub(super) fn product(axes: &[Vec<Value>], part: usize) -> Vec<Listed> {
    axes.iter().fold(
        vec![Listed { at: Vec::new(), part, positions: Vec::new() }],
        |points, axis| {
            let longer = |point: &Listed, (position, &value): (usize, &Value)| Listed {
                at: [&point.at[..], &[value]].concat(),
                part,
                positions: [&point.positions[..], &[position as u64]].concat(),
            };
            points
                .iter()
                .flat_map(|point| axis.iter().enumerate().map(move |entry| longer(point, entry)))
                .collect()
        },
    )
}

/// The margin at these inputs and outputs; `None` where they are safe.
type MarginAt<'a> = dyn Fn(&[Value], &[Value]) -> Option<Margin> + 'a;

/// What is claimed of the first output, or what is unsafe.
pub(super) enum Judged<'a> {
    Target(Exact, &'a Claim),
    Unsafe(&'a MarginAt<'a>),
}

/// `report`, with its findings replaced by the oracle's.
pub(super) fn expected(
    report: &Report,
    program: &Program,
    points: &[Listed],
    judged: &Judged,
) -> Report {
    let (format, mut machine) = (program.output_format, Machine::new(program));
    let values: Vec<_> = if format.bits() <= Some(8) {
        format.values().map(Value::to_rational).collect()
    } else {
        Vec::new()
    };
    let (mut violations, mut non_finite, mut digest) = (Vec::new(), 0, 0u64);
    let mut outputs = vec![OutputRange { min: None, max: None }; program.outputs()];
    let mut worst: [Option<Worst>; 3] = Default::default();
    let mut deepest: Option<Deepest> = None;
    for listed in points {
        non_finite += u128::from(!machine.run_untraced(&listed.at));
        let point = Point::new(listed.part, listed.at.clone(), machine.outputs().collect());
        digest = digest.wrapping_add(digest_term(listed, &point.output));
        for (range, &output) in
            outputs.iter_mut().zip(&point.output).filter(|(_, output)| !output.is_nan())
        {
            *range = OutputRange {
                min: Some(range.min.map_or(output, |min| min.min(output))),
                max: range.max.max(Some(output)),
            };
        }
        let violated = match judged {
            Judged::Unsafe(margin) => {
                let margin = margin(&point.at, &point.output);
                if margin.as_ref() > deepest.as_ref().map(|deepest| &deepest.exact) {
                    deepest = margin.clone().map(|margin| Deepest::new(margin, point.clone()));
                }
                margin.is_some()
            }
            Judged::Target(..) if !point.output[0].is_finite() => true,
            Judged::Target(target, claim) => {
                let exact =
                    target(&point.at.iter().map(|value| value.to_rational()).collect::<Vec<_>>());
                let error = (point.output[0].to_rational() - &exact).abs();
                let (slot, measure) = match claim {
                    Claim::Eps(_) => (1, &error - unavoidable_error(&exact, format, &values)),
                    Claim::MaxUlp(_) => (2, &error / last_place(&exact, format)),
                    _ => (0, error.clone()),
                };
                for (slot, measure) in [(0, &error), (slot, &measure)] {
                    let value =
                        Rounding::new(Format::unbounded(29), Mode::Even).round_rational(measure);
                    if worst[slot].as_ref().is_none_or(|worst| value > worst.value) {
                        worst[slot] = Some(Worst { value, point: point.clone() });
                    }
                }
                measure > claim.bound().unwrap().1.to_rational()
            }
        };
        violations.extend(violated.then_some(point));
    }
    let [max_error, max_excess, max_ulp_error] = worst;
    Report {
        points: Some((points.len() as u128).into()),
        verdict: Some(if violations.is_empty() {
            crate::Verdict::Holds
        } else {
            crate::Verdict::Violated
        }),
        violations: Some(violations.len() as u128),
        undecided: Some(0),
        counterexample: violations.into_iter().next(),
        deepest: matches!(judged, Judged::Unsafe(_)).then_some(deepest),
        non_finite: Some(non_finite),
        outputs,
        max_error,
        max_excess,
        max_ulp_error,
        digest: Some(format!("{digest:016x}")),
        ..report.clone()
    }
}

/// What a sweep against a baseline should find.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Found {
    pub violations: u128,
    pub first: Option<Vec<Value>>,
    pub worst: Option<(Value, Vec<Value>)>,
    pub changed: u128,
}

impl Found {
    pub fn of(report: Report) -> Self {
        Self {
            violations: report.violations.unwrap(),
            first: report.counterexample.map(|point| point.at),
            worst: report.max_error.map(|worst| (worst.value, worst.point.at)),
            changed: report.changed.unwrap_or(0),
        }
    }

    /// Also gives the exact worst error, unless a measured output is infinite or NaN. `None` where
    /// the baseline is not finite somewhere.
    pub fn by_listing(
        question: &Question,
        axes: &[Vec<Value>],
    ) -> Option<(Self, Option<Rational>)> {
        let (width, claim) = (question.network.outputs(), question.claim.as_ref().unwrap());
        let measured = question.output.map_or(0..width, |k| k..k + 1);
        let by_leader = claim.threshold() == Some(None);
        let watched = if by_leader { 0..width } else { measured.clone() };
        let (mut found, mut exact) = (Self::default(), Some(Rational::ZERO));
        for (point, [ours, theirs]) in run_both(question, axes) {
            watched.clone().all(|k| theirs[k].is_finite()).then_some(())?;
            found.changed += u128::from(width > 1 && leader(&ours) != leader(&theirs));
            let error = measured.clone().all(|k| ours[k].is_finite()).then(|| {
                let distance = |k: usize| (ours[k].to_rational() - theirs[k].to_rational()).abs();
                measured.clone().map(distance).fold(Rational::ZERO, Ord::max)
            });
            exact = exact.zip(error.clone()).map(|(a, b)| a.max(b));
            let reported = Rounding::new(Format::unbounded(29), Mode::Even);
            if let Some(value) = error.as_ref().map(|error| reported.round_rational(error))
                && found.worst.as_ref().is_none_or(|(worst, _)| value > *worst)
            {
                found.worst = Some((value, point.at.clone()));
            }
            let is_violated = !watched.clone().all(|k| ours[k].is_finite())
                || match claim {
                    Claim::MaxError(bound) => error.unwrap() > bound.to_rational(),
                    Claim::SameClassWithMargin { margin, .. } => {
                        lead_at_a_change(question, &ours, &theirs) >= Some(margin.to_rational())
                    }
                    _ => lead_at_a_change(question, &ours, &theirs).is_some(),
                };
            found.violations += u128::from(is_violated);
            found.first = found.first.or(is_violated.then_some(point.at));
        }
        Some((found, exact))
    }
}

/// Each point, with the outputs of the network and of its baseline.
fn run_both(
    question: &Question,
    axes: &[Vec<Value>],
) -> impl Iterator<Item = (Listed, [Vec<Value>; 2])> + use<> {
    let baseline = question.against_network.unwrap_or(question.network);
    let programs = [(question.network, question.arithmetic), (baseline, question.against)]
        .map(|(network, arithmetic)| Program::lower(network, arithmetic).unwrap().0);
    product(axes, 0).into_iter().map(move |point| {
        let outputs = programs.each_ref().map(|program| outputs_at(program, &point.at));
        (point, outputs)
    })
}

pub(super) fn outputs_at(program: &Program, at: &[Value]) -> Vec<Value> {
    let mut machine = Machine::new(program);
    machine.run_untraced(at);
    machine.outputs().collect()
}

fn leader(outputs: &[Value]) -> Option<usize> {
    let largest = outputs.iter().max().filter(|largest| !largest.is_nan());
    outputs.iter().position(|output| Some(output) == largest)
}

/// By the question's claim. `None` where an output that counts is not finite.
pub(super) fn class_of(question: &Question, outputs: &[Value]) -> Option<usize> {
    match question.claim.as_ref()?.threshold()? {
        None => leader(outputs).filter(|_| outputs.iter().all(|output| output.is_finite())),
        Some(threshold) => {
            Some(usize::from(Real::try_from(outputs[question.output?]).ok()? > *threshold))
        }
    }
}

/// How sure the baseline is of its class, if the network has another.
fn lead_at_a_change(question: &Question, ours: &[Value], theirs: &[Value]) -> Option<Rational> {
    (class_of(question, ours)? != class_of(question, theirs)?).then_some(())?;
    let mut sorted = theirs.to_vec();
    sorted.sort_by(|a, b| b.cmp(a));
    Some(match question.claim.as_ref()?.threshold()? {
        None => sorted[0].to_rational() - sorted[1].to_rational(),
        Some(threshold) => (theirs[question.output?].to_rational() - threshold.to_rational()).abs(),
    })
}

/// The question's claim about classes, with the widest margin that a change of class violates, and
/// with one that is wider by far less than any format resolves.
pub(super) fn at_and_beside_the_widest_margin(
    question: &Question,
    axes: &[Vec<Value>],
) -> Option<[Claim; 2]> {
    let leads = run_both(question, axes).map(|(_, [a, b])| lead_at_a_change(question, &a, &b));
    let (widest, threshold) = (leads.max()??, question.claim.as_ref()?.threshold()?.cloned());
    Some([widest.clone(), widest + power_of_two(-300)].map(|margin| Claim::SameClassWithMargin {
        threshold: threshold.clone(),
        margin: Real::of_rational(&margin).unwrap(),
    }))
}

/// The spacing of the values at the start of the binade of `exact`, or of the nearest that has any.
fn last_place(exact: &Rational, format: Format) -> Rational {
    let exponent = floor_log2(exact).unwrap_or(i64::MIN);
    match format.family() {
        Family::Float => {
            power_of_two(exponent.max(format.emin().into()) - i64::from(format.fraction_bits()))
        }
        Family::Fixed => format.smallest().unwrap().to_rational(),
        Family::Tapered => {
            let ends = [format.smallest(), format.largest()].map(|end| end.unwrap().exponent());
            let start = power_of_two(exponent.clamp(ends[0].into(), ends[1].into()));
            let values = Vec::from_iter(format.values().map(Value::to_rational));
            let count = values.iter().filter(|&own| (&start..&(&start + &start)).contains(&own));
            &start / Rational::from(count.count().max(1))
        }
    }
}

/// The distance to the nearest finite value: by search where `values` lists them all.
fn unavoidable_error(exact: &Rational, format: Format, values: &[Rational]) -> Rational {
    let above = values.partition_point(|value| value < exact);
    let listed =
        values[above.saturating_sub(1)..].iter().take(2).map(|value| (value - exact).abs()).min();
    listed.unwrap_or_else(|| {
        let nearest = Rounding::new(format, Mode::Even)
            .round_rational(exact)
            .clamp(format.lowest(), format.limit());
        (nearest.to_rational() - exact).abs()
    })
}

/// As docs/reports.md defines it, for formats within fp32.
fn digest_term(point: &Listed, outputs: &[Value]) -> u64 {
    const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |z: u64| {
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    let word = |value: &Value| {
        u64::from(if value.is_nan() { 0x7fc0_0000 } else { value.to_f32().to_bits() })
    };
    let hash = outputs
        .iter()
        .fold(0u64, |hash, value| mix(hash.wrapping_add(GAMMA).wrapping_add(word(value))));
    let positions = point.positions.iter().copied().chain([point.part as u64]);
    positions.zip(1u64..).fold(hash, |term, (i, k)| {
        let a = |i: u64| {
            mix(mix(GAMMA.wrapping_mul(k)).wrapping_add(i)).wrapping_mul(2).wrapping_add(i)
        };
        term.wrapping_mul(a(i + 1).wrapping_sub(a(i)))
    })
}
