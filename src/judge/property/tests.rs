//! Properties that compute in a declared type, against the same arithmetic done as it is written.

use fastrand::Rng;

use super::Ranges;
use crate::judge::{Signal, UnsafeCase};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Format, Mode, Rounding, Value};
use crate::question::grid::Side;
use crate::question::property::{Comparison, Property};
use crate::{Claim, Network, Question, Settings, Verdict};

type Meaning<T> = Box<dyn Fn(&[Value; 3]) -> T>;

const NAMES: [&str; 3] = ["X[0]", "X[1]", "Y[0]"];

fn property(declared: &str, assertion: &str) -> crate::Result<Property> {
    let tensors = format!("(declare-input X {declared} [2]) (declare-output Y {declared} [1])");
    format!("(declare-network N {tensors}) (assert {assertion})").parse()
}

/// A random expression that reads some variable.
fn expression(
    rng: &mut Rng,
    values: &[Value],
    format: Format,
    depth: u32,
) -> (String, Meaning<Value>) {
    if depth == 0 || rng.u8(..4) == 0 {
        let k = rng.usize(..3);
        return (NAMES[k].into(), Box::new(move |point| point[k]));
    }
    let [(first, a), (second, b)] = [(); 2].map(|()| expression(rng, values, format, depth - 1));
    let (c, r) = (values[rng.usize(..values.len())], Rounding::new(format, Mode::Even));
    match rng.u8(..7) {
        0 => (format!("(- {first})"), Box::new(move |p| -a(p))),
        1 => (format!("(+ {first} {c} {second})"), Box::new(move |p| r.add(r.add(a(p), c), b(p)))),
        2 => (format!("(- {first} {second} {c})"), Box::new(move |p| r.add(a(p), -r.add(b(p), c)))),
        3 => (format!("(- {c} {first})"), Box::new(move |p| r.add(c, -a(p)))),
        4 if !c.is_zero() => (format!("(/ {first} {c})"), Box::new(move |p| r.div(a(p), c))),
        _ => (format!("(* {c} {first} 0.5)"), Box::new(move |p| r.mul(r.mul(c, a(p)), 0.5.into()))),
    }
}

/// A random comparison, or its negation.
fn formula(rng: &mut Rng, values: &[Value], format: Format) -> (String, Meaning<bool>) {
    let (left, a) = expression(rng, values, format, 2);
    let c = values[rng.usize(..values.len())];
    let (right, b): (_, Meaning<Value>) = if rng.bool() {
        expression(rng, values, format, 1)
    } else {
        (c.to_string(), Box::new(move |_| c))
    };
    let (operator, is_negated) = (rng.usize(..6), rng.bool());
    let text = format!("({} {left} {right})", ["<", "<=", ">", ">=", "==", "!="][operator]);
    let holds = move |point: &[Value; 3]| {
        let (a, b) = (a(point).to_f64(), b(point).to_f64());
        [a < b, a <= b, a > b, a >= b, a == b, a != b][operator] != is_negated
    };
    (if is_negated { format!("(not {text})") } else { text }, Box::new(holds))
}

/// Whether the forms, with their intervals at the worst, let `point` through.
fn is_dangerous(unsafe_case: &UnsafeCase, point: &[Value; 3]) -> bool {
    let may_hold = |&place: &usize| {
        let form = &unsafe_case.forms[place];
        let top = form.terms.iter().fold(form.constant, |sum, &(signal, coefficient)| {
            let value = if let Signal::Input(k) = signal { point[k] } else { point[2] };
            sum + coefficient * Interval::between(value, value)
        });
        top.hi >= 0.0
    };
    unsafe_case.clauses.iter().any(|clause| clause.iter().all(may_hold))
}

/// These formats overflow to infinity, to NaN and to their largest value, and all do so soon.
#[test]
fn boxes_points_ranges_and_forms_agree_with_the_rounded_arithmetic() {
    let mut rng = Rng::with_seed(1);
    for declared in ["p2q3", "e4m3fn", "e2m3fn"].into_iter().cycle().take(3000) {
        let format: Format = declared.parse().unwrap();
        let values = Vec::from_iter(format.values());
        let (text, holds) = formula(&mut rng, &values, format);
        let cases = property(declared, &text).map_or_else(
            |error| {
                assert!(error.to_string().contains("no input satisfies"), "{text}: {error}");
                Vec::new()
            },
            |property| property.cases,
        );
        let unsafe_cases =
            Vec::from_iter(cases.iter().map(|c| UnsafeCase::of_condition(&c.unsafe_when)));
        for _ in 0..20 {
            let places = [(); 3].map(|()| rng.usize(..values.len()));
            let point = places.map(|place| values[place]);
            let around = places.map(|place| {
                let hi = (place + rng.usize(..3)).min(values.len() - 1);
                Side { lo: values[place.saturating_sub(rng.usize(..3))], hi: values[hi] }
            });
            let outputs = [Extent::between(around[2].lo, around[2].hi)];
            let ranges = Ranges { inputs: &around[..2], outputs: &outputs };
            let mut is_unsafe = false;
            for (case, unsafe_case) in cases.iter().zip(&unsafe_cases) {
                let is_met = case.unsafe_when.is_met(&point[..2], &point[2..]);
                let on_ranges = case.unsafe_when.truth(&mut |c: &Comparison| ranges.truth(c));
                assert!(on_ranges != Some(!is_met), "{text} around {point:?}");
                assert!(!is_met || is_dangerous(unsafe_case, &point), "{text} at {point:?}");
                let is_inside = case.bounds.iter().zip(point).all(|(bounds, x)| {
                    let x = x.to_rational();
                    bounds.lo.iter().all(|lo| lo.at < x || (lo.at == x && !lo.strict))
                        && bounds.hi.iter().all(|hi| x < hi.at || (hi.at == x && !hi.strict))
                });
                is_unsafe |= is_inside && is_met;
            }
            assert_eq!(is_unsafe, holds(&point), "{text} at {point:?} in {declared}");
        }
    }
}

#[test]
fn proofs_see_the_rounding_and_the_overflow_of_a_declared_type() {
    let network = Network::from_json(
        r#"{"version": 1, "format": "fp32", "inputs": 2, "layers": [
            {"activation": "none", "neurons": [{"weights": [1, 0]}]}]}"#,
    )
    .unwrap();
    let verdict = |declared: &str, unsafe_when: &str| {
        let assertion = format!("(and (<= 1 X[0] 2) (<= 1 X[1] 2) {unsafe_when})");
        let claim = Claim::Property(property(declared, &assertion).unwrap());
        Question::new(&network).claim(claim).prove(&Settings::new()).unwrap().verdict.unwrap()
    };
    for unsafe_when in [
        "(<= (+ Y[0] 1e-8) 1)",
        "(<= (+ Y[0] 1e-8) X[0])",
        "(> (- (+ Y[0] 4096) 4096) (+ X[0] 1e-4))",
        "(>= (* (* Y[0] 1.8e38) 1e-38) (* 5 X[0]))",
    ] {
        assert_eq!(verdict("float32", unsafe_when), Verdict::Violated, "{unsafe_when}");
        assert_eq!(verdict("real", unsafe_when), Verdict::Holds, "{unsafe_when}");
    }
    assert_eq!(verdict("float32", "(> (- (+ Y[0] X[1]) X[0]) (+ X[1] 1e-5))"), Verdict::Holds);
}
