use fastrand::Rng;

use super::Target;
use crate::number::enclosure::{Interval, Precise};
use crate::number::{Rational, Real, Value};

fn target(text: &str) -> Target {
    text.parse().unwrap()
}

fn refusal(text: &str) -> String {
    text.parse::<Target>().unwrap_err().to_string()
}

#[test]
fn the_grammar_is_that_of_mathematics() {
    let at = [2.0, 3.0, 5.0].map(|x| (Value::from(x), Value::from(x)));
    for (text, result) in [
        ("-x^2", "-4"),
        ("x^y^2", "512"),
        ("x**-y*z", "0.625"),
        ("2^-x^2", "0.0625"),
        ("z - y - x", "0"),
        ("z/x/x", "1.25"),
        ("x + y*z", "17"),
        ("(x0 + x1)*x2", "25"),
        ("x - -+y \u{2212} 1", "4"),
        ("min(z, y, x, 7) + max(x, y)", "5"),
        ("0.1 + .2 + 3. + 1e-1 + 1E+1", "13.4"),
        ("0x1.8p-1 + 0xe+1", "15.75"),
        ("log(e) + e^0 + 4^0.5 + 0^0", "5"),
        (" abs (\n-x ) ", "2"),
    ] {
        let (f, result) = (target(text), result.parse::<Real>().unwrap().to_rational());
        let precise = f.enclose_precisely(&at, 64).unwrap();
        assert_eq!([precise.lo, precise.hi], [Some(result.clone()), Some(result)], "{text}");
        assert_eq!(f.to_string(), text);
    }
}

#[test]
fn inputs_follow_from_the_variables() {
    assert_eq!(["pi", "x", "z", "x1 + x783"].map(|text| target(text).inputs()), [0, 1, 3, 784]);
    assert_eq!([0, 1, 2, 3].map(|input| target("x2*x").uses(input)), [true, false, true, false]);
}

#[test]
fn constants_are_folded_and_equal_parts_shared() {
    assert_eq!(target("(1/3 + 2^-4)*abs(-7)").tape.steps.len(), 1);
    assert_eq!(target("sin(3*x) + sin((1 + 2)*x0)").tape.steps.len(), 5);
}

#[test]
fn errors_give_the_place_and_the_fix() {
    assert_eq!(refusal("1 + ln(x)"), "character 5 of `1 + ln(x)`: unknown name `ln`; write `log`");
    for (text, part) in [
        (" ", "is empty"),
        ("2x", "write `2*x`"),
        ("2e", "write `2*e`"),
        ("x(y)", "write `x*(`"),
        ("Sin(x)", "write `sin`"),
        ("x_1", "write `x1`"),
        ("np.sin(x)", "unknown name `np`"),
        ("asin(x)", "the functions are abs, min"),
        ("t", "the inputs are x, y, z"),
        ("sin x", "as in `sin(x)`"),
        ("sin(x, y)", "takes one argument"),
        ("min(x)", "two or more arguments"),
        ("2*(x + 1", "character 3 of `2*(x + 1`: this `(` is never closed"),
        ("x)", "closes nothing"),
        ("x +", "the expression ends"),
        ("x * / y", "but found `/`"),
        ("0,5", "`0.5`"),
        ("x[0]", "x0, x1"),
        ("y = x", "right-hand side"),
        ("x²", "write `^2`"),
        ("2*π", "write `pi`"),
        ("1.2.3", "is not a number"),
        ("1e999999999", "out of range"),
        ("x99999999", "the last possible input"),
    ] {
        assert!(refusal(text).contains(part), "{text}: {}", refusal(text));
    }
}

#[test]
fn nesting_and_size_are_limited() {
    for (open, close) in [("(", ")"), ("sin(", ")"), ("max(1, ", ")"), ("-", ""), ("x^", "")] {
        let nested = |depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert!(target(&nested(256)).enclose_precisely(&[(Value::ONE, Value::ONE)], 64).is_ok());
        assert!(refusal(&nested(257)).contains("256 levels"));
        assert!(refusal(&nested(100_000)).contains("256 levels"));
    }
    let flat = target(&format!("x{}", "+x".repeat(99_999)));
    assert_eq!(flat.enclose(&[Interval::point(1.0)]), Interval::point(1e5));
    assert!(refusal(&format!("x{}", "+x".repeat(599_999))).contains("longer than"));
    assert!(refusal(&["0x1p1000000"; 20].join("*")).contains("use shorter ones"));
    let tower = target("9^9^9^9^9").enclose_precisely(&[], 128).unwrap();
    assert!(tower.lo.is_some() && tower.hi.is_none());
}

#[test]
fn no_text_makes_the_parser_panic() {
    let pieces = [
        "x", "1", "0x", ".", "e", "p", "-", "\u{2212}", "*", "^", "/", "(", ")", ",", "min(", "é",
        " ",
    ];
    let mut rng = Rng::with_seed(1);
    let mut text = || (0..rng.u8(..9)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
    let accepted = (0..30_000).filter(|_| text().parse::<Target>().is_ok()).count();
    assert!(accepted > 300);
}

#[test]
fn a_grid_holds_the_enclosure_of_each_point_and_little_more() {
    let mut rng = Rng::with_seed(2);
    let texts = [
        "1",
        "y",
        "x3",
        "x*z",
        "z + x",
        "y - x3",
        "x/y",
        "x*y/x3",
        "1/(x*y)",
        "(x*y)^2",
        "(x*z)^3",
        "sin(3*x)*y*z*x3",
        "log(y)*x",
        "max(x, z)*y",
        "exp(x)*z",
        "sqrt(x + y)",
        "-abs(x - z)",
    ];
    for round in 0..1500 {
        let f = target(texts[round % texts.len()]);
        // The second and third reach the ends of the quick operations' range, and go beyond it.
        let scales = rng.choice([[-3, 0, 3], [-1074, -537, 497], [-600, 0, 1020]]).unwrap();
        let side = |rng: &mut Rng| {
            let scale = Value::power_of_two(rng.choice(scales).unwrap()).to_f64();
            let lo = (rng.f64() - 0.5) * scale * f64::from(rng.u8(..5));
            Interval { lo, hi: if rng.bool() { lo } else { lo + rng.f64() * scale } }
        };
        let axes: Vec<Vec<_>> =
            (0..4).map(|_| (0..rng.usize(1..4)).map(|_| side(&mut rng)).collect()).collect();
        let mut grid = vec![Interval::UNKNOWN];
        f.enclose_grid(&axes, &mut grid);
        assert_eq!(grid.len(), axes.iter().map(Vec::len).product::<usize>());
        for (mut index, wide) in grid.into_iter().enumerate() {
            let mut point = [Interval::UNKNOWN; 4];
            for (side, axis) in point.iter_mut().zip(&axes).rev() {
                (*side, index) = (axis[index % axis.len()], index / axis.len());
            }
            let tight = f.enclose(&point);
            let holds = wide.lo <= tight.lo && tight.hi <= wide.hi;
            assert!(wide.is_unknown() || holds, "{f} at {point:?}: {wide:?}, {tight:?}");
            if scales[0] == -3 && !tight.is_unknown() {
                let slack = 1e-14 * tight.lo.abs().max(tight.hi.abs()) + 1e-290;
                assert!(tight.lo - wide.lo <= slack && wide.hi - tight.hi <= slack, "{f}");
            }
        }
    }
}

#[test]
fn terms_that_cancel_leave_no_width_in_an_enclosure() {
    let sides = [Interval { lo: 1.0, hi: 2.0 }, Interval { lo: -3.0, hi: 5.0 }];
    for (text, lo, hi) in [
        ("x - x", 0.0, 0.0),
        ("y + x - y", 1.0, 2.0),
        ("x*y - y*x + 1", 1.0, 1.0),
        ("sin(x*y) - sin(y*x)", 0.0, 0.0),
        ("(x + 1)^2 - x^2 - 2*x", 1.0, 1.0),
        ("(x + y)*(x - y) + y*y", 1.0, 4.0),
        ("abs(x - 0.75*x) + exp(x)/exp(x)", 1.25, 1.5),
        ("max(y - y, x/2 - x)", 0.0, 0.0),
        ("exp(1000*x) - exp(1000*x)", 0.0, 0.0),
    ] {
        assert_eq!(target(text).enclose(&sides), Interval { lo, hi }, "{text}");
    }
}

#[test]
fn what_cancels_must_still_be_defined() {
    let at = [(Value::ZERO, Value::ZERO); 2];
    for text in ["log(y) - log(y)", "y/y", "1/y + x - 1/y", "1/(x - x)", "(y - y)/(y - y)"] {
        assert!(target(text).enclose(&[Interval::point(0.0); 2]).is_unknown(), "{text}");
        assert!(target(text).enclose_precisely(&at, 64).is_err(), "{text}");
    }
    assert_eq!(target("y - y").inputs(), 2);
}

#[test]
fn cancelling_keeps_exact_zeros() {
    let at = [(Value::ONE, Value::ONE); 2];
    for text in ["(x - 1)*(x + 1)*(x^2 + 1)*exp(x)", "sin(pi*(x + y - y))"] {
        let Precise { lo, hi } = target(text).enclose_precisely(&at, 64).unwrap();
        assert_eq!([lo, hi], [Some(Rational::ZERO), Some(Rational::ZERO)], "{text}");
    }
}
