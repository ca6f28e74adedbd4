use dashu_base::Abs;
use fastrand::Rng;

use super::directed::{add_down, add_up, div_down, div_up, mul_down, mul_up, sqrt_down, sqrt_up};
use super::{BigInterval, Doubt, Enclosure, Function, Interval, Precise};
use crate::number::{Rational, Real, Value, power_of_two};
use crate::question::target::Target;

const FUNCTIONS: [&str; 17] = [
    "abs", "sqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tan", "atan",
    "sinh", "cosh", "tanh", "erf", "sigmoid",
];

fn target(text: &str) -> Target {
    text.parse().unwrap()
}

fn value(text: &str) -> Value {
    text.parse().unwrap()
}

fn fraction(text: &str) -> Rational {
    text.parse::<Real>().unwrap().to_rational()
}

fn exact(x: f64) -> Rational {
    Value::from(x).to_rational()
}

fn precisely(text: &str, x: Value, bits: usize) -> Result<Precise, Doubt> {
    target(text).enclose_precisely(&[(x, x)], bits)
}

fn ends(precise: Result<Precise, Doubt>) -> (Rational, Rational) {
    let Precise { lo, hi } = precise.unwrap();
    (lo.unwrap(), hi.unwrap())
}

fn as_precise(interval: Interval) -> Precise {
    assert!(
        interval.lo <= interval.hi && interval.lo < f64::INFINITY && interval.hi > -f64::INFINITY
    );
    let end = |x: f64| x.is_finite().then(|| exact(x));
    Precise { lo: end(interval.lo), hi: end(interval.hi) }
}

/// Two true enclosures of one number must meet. Against a far narrower one, that is containment.
fn meet(a: &Precise, b: &Precise) -> bool {
    let ordered =
        |a: &Precise, b: &Precise| a.lo.as_ref().zip(b.hi.as_ref()).is_none_or(|(lo, hi)| lo <= hi);
    ordered(a, b) && ordered(b, a) && ordered(a, a) && ordered(b, b)
}

/// Mostly ordinary sizes, with short significands, neighbours of edges, and the whole range.
fn operand(rng: &mut Rng) -> f64 {
    const EDGES: [f64; 9] = [0.0, 0.5, 1.0, 2.0, 6.0, 709.0, 745.0, f64::MIN_POSITIVE, f64::MAX];
    let size = match rng.u8(..8) {
        0 => f64::from_bits(rng.u64(..f64::INFINITY.to_bits())),
        1 => {
            let edge = rng.choice(EDGES).unwrap();
            f64::from_bits(edge.to_bits().saturating_add_signed(rng.i64(-2..=2))).min(f64::MAX)
        }
        2 => f64::from(rng.u8(..40)) / 4.0,
        3 => f64::from(rng.u8(..20)) * std::f64::consts::FRAC_PI_2,
        4 => rng.f64() * 2f64.powi(rng.i32(-60..12)),
        _ => rng.f64() * 2f64.powi(rng.i32(-3..4)),
    };
    if rng.bool() { size } else { -size }
}

#[test]
fn every_function_agrees_with_mpmath() {
    let (mut text, mut checked) = ("", 0);
    for line in include_str!("../../../tests/fixtures/enclosures.txt").lines().skip(1) {
        let (first, second) = line.split_once(' ').unwrap();
        if first == "=" {
            text = second;
            continue;
        }
        let (x, y) = (value(first), fraction(second));
        let part = |bits: i64| y.clone().abs() * power_of_two(-bits);
        let truth = Precise { lo: Some(&y - part(191)), hi: Some(&y + part(191)) };
        for bits in [8, 53, 128, 600] {
            let enclosure = precisely(text, x, bits);
            assert!(meet(enclosure.as_ref().unwrap(), &truth), "{text} at {x}, {bits} bits");
            let (lo, hi) = ends(enclosure);
            assert!(hi - lo <= part(bits as i64), "{text} at {x} is wide at {bits} bits");
        }
        let input = Interval::between(x, x);
        let quick = target(text).enclose(&[input]);
        assert!(quick.is_unknown() || meet(&as_precise(quick), &truth), "{text} at {x}");
        let plain = text.strip_suffix("(x)").is_some() && input.lo == input.hi;
        if plain && (1e-300..1e300).contains(&y.to_f64().value().abs()) {
            assert!(exact(quick.hi) - exact(quick.lo) <= part(48), "{text} at {x} is {quick:?}");
        }
        checked += 1;
    }
    assert!(checked > 700);
}

#[test]
fn identities_hold_to_thousands_of_bits() {
    for zero in [
        "sin(x)^2 + cos(x)^2 - 1",
        "log(exp(x)) - x",
        "log2(exp2(x)) - log1p(expm1(x))",
        "tan(atan(x)) - x",
        "4*atan(1) - pi",
        "sinh(x)/cosh(x) - tanh(x)",
        "(x^pi)^(1/pi) - x",
    ] {
        let (lo, hi) = ends(precisely(zero, value("0x1.3cp+1"), 4096));
        assert!(lo <= Rational::ZERO && Rational::ZERO <= hi, "{zero}");
        assert!(hi - lo < power_of_two(-4080), "{zero}");
    }
}

#[test]
fn directed_operations_give_the_neighbours_of_the_exact_result() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let (a, b) = (operand(&mut rng), operand(&mut rng));
        let check = |lo, hi, truth| {
            assert_eq!(Interval { lo, hi }, Interval::of_rational(&truth), "{a:e} and {b:e}");
        };
        check(add_down(a, b), add_up(a, b), exact(a) + exact(b));
        check(mul_down(a, b), mul_up(a, b), exact(a) * exact(b));
        let b = b.abs();
        if b > 0.0 {
            check(div_down(a, b), div_up(a, b), exact(a) / exact(b));
        }
        let (lo, hi) = (sqrt_down(b), sqrt_up(b));
        assert!(exact(lo).sqr() <= exact(b) && exact(b) <= exact(hi).sqr());
        assert_eq!(hi, if exact(lo).sqr() == exact(b) { lo } else { lo.next_up() });
    }
}

/// Checks both kinds of enclosure, of a box and of a point in it, against a far narrower one.
fn check_box(f: &Target, rng: &mut Rng) {
    let mut side = || {
        let x = operand(rng);
        let mut reach = || match rng.u8(..8) {
            0..3 => 0.0,
            3 => f64::INFINITY,
            4 => x.abs(),
            _ => operand(rng).abs(),
        };
        (x, Interval { lo: x - reach(), hi: x + reach() })
    };
    let sides = [side(), side()];
    let (point, boxed) = (sides.map(|(x, _)| Interval::point(x)), sides.map(|(_, side)| side));
    let values = |sides: [Interval; 2]| sides.map(|side| (side.lo.into(), side.hi.into()));
    let truth = f.enclose_precisely(&values(point), 200);
    for sides in [point, boxed] {
        let quick = f.enclose(&sides);
        let quick = if quick.is_unknown() { Err(Doubt::Open) } else { Ok(as_precise(quick)) };
        for enclosure in [quick, f.enclose_precisely(&values(sides), rng.usize(..40))] {
            let sound = match (&truth, &enclosure) {
                (Err(Doubt::Open), _) | (_, Err(Doubt::Open)) => true,
                (Ok(truth), Ok(enclosure)) => meet(truth, enclosure),
                _ => truth.is_err() && enclosure.is_err(),
            };
            assert!(sound, "{f} on {sides:?}, at {point:?}");
        }
    }
}

#[test]
fn boxes_hold_the_values_at_their_points() {
    let mut rng = Rng::with_seed(2);
    let functions = FUNCTIONS.map(|name| format!("{name}(x)"));
    let operators = ["x+y", "x-y", "x*y", "x/y", "x^y", "abs(x)^y", "min(x,y)", "max(x,y)"];
    let powers = ["x^0", "x^2", "x^5", "x^-2", "x^-3", "x^(1/3)", "x^(2^40)", "x^(-1-2^40)"];
    for text in functions.iter().map(String::as_str).chain(operators).chain(powers) {
        let f = target(text);
        (0..cases(400)).for_each(|_| check_box(&f, &mut rng));
    }
}

/// Set `EVERYFLOAT_EFFORT` to a factor for a longer search.
fn cases(usual: usize) -> usize {
    usual * std::env::var("EVERYFLOAT_EFFORT").map_or(1, |factor| factor.parse().unwrap())
}

fn expression(rng: &mut Rng, depth: u8) -> String {
    let mut inner = || expression(rng, depth - 1);
    if depth == 0 {
        return rng
            .choice(["x", "y", "x", "y", "pi", "e", "0.1", "2", "(-3)", "0"])
            .unwrap()
            .into();
    }
    let (a, b) = (inner(), inner());
    match rng.u8(..8) {
        0..4 => format!("{}({a})", rng.choice(FUNCTIONS).unwrap()),
        4 => format!("{}({a}, {b})", rng.choice(["min", "max"]).unwrap()),
        _ => format!("({a} {} {b})", rng.choice(['+', '-', '*', '/', '^']).unwrap()),
    }
}

#[test]
fn random_expressions_hold_the_values_at_their_points() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..cases(600) {
        let f = target(&expression(&mut rng, 3));
        (0..3).for_each(|_| check_box(&f, &mut rng));
    }
}

#[test]
fn exact_results_stay_exact() {
    let both = [
        ("sqrt(1 - x^2)", "1", "0"),
        ("3*x/2", "0x1p-1073", "0x3p-1074"),
        ("sin(x) + tan(x) + atan(x) + sinh(x) + tanh(x) + erf(x) + expm1(x) + log1p(x)", "0", "0"),
        ("cos(x) + cosh(x) + exp(x) + sigmoid(x) + x^x + x^pi", "0", "4.5"),
        ("log(x) + x^pi", "1", "1"),
        ("exp2(x) + 2^x", "-1074", "0x1p-1073"),
        ("log2(x)", "0x1p-1074", "-1074"),
        ("x^(x + 5) + x^x", "-2", "-7.75"),
        ("0*sin(x) + min(sin(x), -2) + sqrt(x)", "2.25", "-0.5"),
    ];
    let precise_only = [
        ("(x/3 + 0.1)*30 - abs(x)^3", "-2", "-25"),
        ("sqrt(x/9)*3 + (2*x)^(-2/3)", "4", "2.25"),
        ("max(x/10, sin(x) - 1)", "1", "0.1"),
        ("sin(pi*x) + cos(x*pi/3) + tan(-pi*x/4) + sin(pi*x/6 + pi)", "-7", "-1"),
        ("cos(2*pi*x)", "0x1p16383", "1"),
        ("(1 + x) - 1", "0x1p-16494", "0x1p-16494"),
        ("x^(2^70 + 1)", "-1", "-1"),
    ];
    for (text, x, y) in both.iter().chain(&precise_only) {
        assert_eq!(ends(precisely(text, value(x), 16)), (fraction(y), fraction(y)), "{text}");
    }
    for (text, x, y) in both {
        let point = |text| Interval::point(value(text).to_f64());
        assert_eq!(target(text).enclose(&[point(x)]), point(y), "{text}");
    }
}

#[test]
fn rational_angles_match_their_series() {
    for name in ["sin", "cos", "tan"] {
        for n in (-30i64..30).filter(|n| name != "tan" || n.rem_euclid(12) != 6) {
            let at = |pi| precisely(&format!("{name}({pi}*{n}/12)"), Value::ZERO, 64).unwrap();
            assert!(meet(&at("pi"), &at("4*atan(1)")), "{name} at {n}");
        }
    }
}

#[test]
fn signs_and_ranges_are_kept() {
    let on = |text, lo, hi| target(text).enclose(&[Interval { lo, hi }]);
    for text in ["sin(x)", "tan(x)", "tanh(x)", "erf(x)", "expm1(x)", "x*x", "x^0.3", "exp(x) - 1"]
    {
        assert_eq!(on(text, 0.0, 5e-324).lo, 0.0, "{text}");
        assert!(on(text, 5e-324, 1e-300).lo >= 0.0, "{text}");
    }
    for (text, lo) in [("sin(x)", -1.0), ("tanh(x)", -1.0), ("erf(x)", -1.0), ("sigmoid(x)", 0.0)] {
        assert_eq!(on(text, -f64::INFINITY, f64::INFINITY), Interval { lo, hi: 1.0 }, "{text}");
    }
}

#[test]
fn what_is_undefined_stays_so() {
    let holes = [
        ("1/(x - 1)", "division by zero"),
        ("log(x - 1)", "not positive"),
        ("log2(-x)", "not positive"),
        ("log1p(-x)", "not above -1"),
        ("sqrt(-x)", "square root"),
        ("(-x)^0.1", "fractional power"),
        ("(-x)^pi", "fractional power"),
        ("(x - 1)^-2", "negative power of zero"),
        ("0^-sin(x)", "negative power of zero"),
        ("tan(pi*x/2)", "odd multiple"),
        ("1/0", "division by zero"),
    ];
    for (hole, reason) in holes {
        for wrap in
            ["#", "0*#", "#^0", "1^#", "min(#, -9)", "max(9, #)", "1/sin(4*atan(1)) + tanh(#)"]
        {
            let text = wrap.replace('#', &format!("({hole})"));
            assert!(target(&text).enclose(&[Interval::point(1.0)]).is_unknown(), "{text}");
            let doubt = precisely(&text, Value::ONE, 64).unwrap_err();
            assert!(matches!(doubt, Doubt::Undefined(why) if why.contains(reason)), "{text}");
        }
    }
    let across_zero = [(-Value::ONE, Value::ONE)];
    for text in ["1/x", "log(x)", "sqrt(x)", "x^-1", "x^0.3", "(-2)^x", "tan(2*x)"] {
        assert_eq!(target(text).enclose_precisely(&across_zero, 64), Err(Doubt::Open), "{text}");
    }
}

#[test]
fn extreme_intermediate_results_do_no_harm() {
    for x in [value("0x1p127"), value("0x1p1023"), value("0x1p16383")] {
        for one in
            ["1/(1 + exp(-x))", "exp(x)/(1 + exp(x))", "log(1 + exp(x))/x", "erf(x)", "tanh(x)"]
        {
            let (lo, hi) = ends(precisely(one, x, 128));
            assert!(
                (lo - Rational::ONE).abs().max((hi - Rational::ONE).abs()) < power_of_two(-120)
            );
        }
    }
    for x in [value("0x1p127"), Value::power_of_two(Value::MAX_EXPONENT)] {
        let large = precisely("exp(x)", x, 4096).unwrap();
        assert!(large.lo.unwrap() > power_of_two(1 << 20) && large.hi.is_none());
        let (lo, hi) = ends(precisely("exp(-x)", x, 4096));
        assert!(lo.is_zero() && hi > lo && hi < power_of_two(-1 << 20));
        let (lo, hi) = ends(precisely("sin(exp(exp(x)))", x, 128));
        assert_eq!((lo, hi), (-Rational::ONE, Rational::ONE));
    }
}

#[test]
fn erfc_in_f64_holds_the_precise_value() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..cases(2000) {
        let x = if rng.bool() { rng.f64() * 34.0 - 6.0 } else { operand(&mut rng) };
        let quick = Interval::point(x).apply(Function::Erfc);
        let precise = BigInterval::of(x.into(), 90).map(Function::Erfc);
        let [lo, hi] = [quick.lo, quick.hi].map(|end| Value::from(end).into());
        assert!(precise.lo >= lo && precise.hi <= hi, "{x:e}");
    }
}
