use dashu_base::Abs;
use dashu_int::UBig;
use fastrand::Rng;
use rustc_apfloat::ieee::{IeeeFloat, Semantics};
use rustc_apfloat::{Float, Round};

use super::*;

const MODES: [Mode; 6] = [Mode::Even, Mode::Away, Mode::Zero, Mode::Up, Mode::Down, Mode::Odd];

fn format(name: &str) -> Format {
    name.parse().unwrap()
}

fn real(text: &str) -> Real {
    text.parse().unwrap()
}

fn value(text: &str) -> Value {
    text.parse().unwrap()
}

fn refusal<T: std::str::FromStr<Err = crate::Error> + std::fmt::Debug>(text: &str) -> String {
    text.parse::<T>().unwrap_err().to_string()
}

/// A finite value near 2^`exponent`. Long runs of equal bits bring ties and carries.
fn operand_near(rng: &mut Rng, format: Format, exponent: i32) -> Value {
    let p = format.fraction_bits();
    let mut bit = || 1u128 << rng.u32(..=p);
    let (a, b) = (bit(), bit());
    let fraction = [0, u128::MAX, a, a | b, a.wrapping_sub(b), !a, rng.u128(..), rng.u128(..)];
    let significand = 1 << p | rng.choice(fraction).unwrap() & ((1 << p) - 1);
    let value = Value::from_parts(rng.bool(), significand, exponent - p as i32);
    Rounding::new(format, Mode::Zero).round(value)
}

fn operand(rng: &mut Rng, format: Format) -> Value {
    let p = format.fraction_bits() as i32;
    let emin = if format.is_bounded() { format.emin() } else { -2000 };
    let centre = rng.choice([0, 0, 0, emin - p / 2, emin / 2, -emin / 2, -emin]).unwrap();
    let spread = rng.choice([1, p + 3]).unwrap();
    let exponent = centre + rng.i32(-spread..=spread);
    operand_near(rng, format, exponent)
}

/// The second is often within a significand's length of the first, and the third of their product.
fn operands(rng: &mut Rng, format: Format) -> [Value; 3] {
    let p = format.fraction_bits() as i32;
    let beside = |rng: &mut Rng, other: Value| {
        let gap = rng.choice([0, 0, p, -p, 2 * p, -2 * p, 300, -300]).unwrap() + rng.i32(-3..=3);
        match rng.u8(..5) {
            _ if !other.is_ordinary() => operand(rng, format),
            0 => operand(rng, format),
            1 => -other,
            _ => operand_near(rng, format, other.exponent() + gap),
        }
    };
    let a = operand(rng, format);
    let b = beside(rng, a);
    [a, b, beside(rng, Rounding::new(format, Mode::Zero).mul(a, b))]
}

/// Rounding as it is defined, on fractions. `None` is an overflow to infinity.
fn by_definition(x: &Rational, format: Format, mode: Mode) -> Option<Rational> {
    let Some(exponent) = floor_log2(x) else { return Some(Rational::ZERO) };
    let unit = power_of_two(exponent.max(format.emin().into()) - i64::from(format.fraction_bits()));
    let negative = *x < Rational::ZERO;
    let (whole, rest) = (x.clone().abs() / &unit).split_at_point();
    let (half, odd) = (power_of_two(-1), &whole % 2 != 0);
    let outward = if negative { Mode::Down } else { Mode::Up };
    let grow = match mode {
        Mode::Even => rest > half || (rest == half && odd),
        Mode::Away => rest >= half,
        Mode::Odd => !rest.is_zero() && !odd,
        _ => !rest.is_zero() && mode == outward,
    };
    let size = match (unit * (whole + u8::from(grow)), format.largest().map(Value::to_rational)) {
        (size, Some(largest)) if size > largest => {
            (![Mode::Even, Mode::Away, outward].contains(&mode)).then_some(largest)?
        }
        (size, _) => size,
    };
    Some(if negative { -size } else { size })
}

fn assert_rounds(result: Value, exact: &Rational, format: Format, mode: Mode, operands: &[Value]) {
    let right = match by_definition(exact, format, mode) {
        Some(expected) => result.is_finite() && result.to_rational() == expected,
        None => result == Value::INFINITY.with_sign(*exact < Rational::ZERO),
    };
    assert!(right, "{format}, {mode:?}: {operands:?} gave {result}");
}

#[test]
fn wide_operations_round_the_exact_result() {
    let mut rng = Rng::with_seed(1);
    let widths = [24, 52, 54, 55, 56, 57, 63, 64, 112];
    let formats = widths.map(|p| [Format::ieee(p, 11), Format::unbounded(p)]).concat();
    for &to in &formats {
        for _ in 0..1000 {
            // An accumulator's operands may be of another format.
            let from = if rng.bool() { to } else { *rng.choice(&formats).unwrap() };
            let all @ [a, b, c] = operands(&mut rng, from);
            let [x, y, z] = all.map(Value::to_rational);
            let exact = [&x + &y, &x * &y, &x * &y + z, x.clone(), x / Rational::from(3)];
            for mode in MODES {
                let r = Rounding::new(to, mode);
                let results = [
                    r.add(a, b),
                    r.mul(a, b),
                    r.mul_add(a, b, c),
                    r.round(a),
                    r.round_rational(&exact[4]),
                ];
                for (result, exact) in results.into_iter().zip(&exact) {
                    assert_rounds(result, exact, to, mode, &all);
                }
            }
        }
    }
}

struct Layout<const P: usize, const Q: usize>;

impl<const P: usize, const Q: usize> Semantics for Layout<P, Q> {
    const BITS: usize = 1 + Q + P;
    const EXP_BITS: usize = Q;
}

fn compare_with_apfloat<const P: usize, const Q: usize>() {
    let (format, mut rng) = (Format::ieee(P as u32, Q as u32), Rng::with_seed(P as u64));
    let theirs = |value: Value| value.to_string().parse::<IeeeFloat<Layout<P, Q>>>().unwrap();
    let specials = [Value::ZERO, Value::INFINITY, -Value::INFINITY, Value::NAN];
    for _ in 0..2000 {
        let all @ [a, b, c] = operands(&mut rng, format)
            .map(|value| if rng.u8(..16) == 0 { rng.choice(specials).unwrap() } else { value });
        let [x, y, z] = all.map(theirs);
        for (mode, round) in [
            (Mode::Even, Round::NearestTiesToEven),
            (Mode::Away, Round::NearestTiesToAway),
            (Mode::Zero, Round::TowardZero),
            (Mode::Up, Round::TowardPositive),
            (Mode::Down, Round::TowardNegative),
        ] {
            let r = Rounding::new(format, mode);
            let ours = [r.add(a, b), r.mul(a, b), r.mul_add(a, b, c)];
            let expected = [x.add_r(y, round), x.mul_r(y, round), x.mul_add_r(y, z, round)];
            for (ours, expected) in ours.into_iter().zip(expected) {
                let same =
                    theirs(ours) == expected.value || ours.is_nan() && expected.value.is_nan();
                assert!(same, "{format}, {mode:?}: {all:?} gave {ours}");
            }
        }
    }
}

#[test]
fn wide_operations_agree_with_apfloat() {
    compare_with_apfloat::<24, 8>();
    compare_with_apfloat::<52, 11>();
    compare_with_apfloat::<54, 9>();
    compare_with_apfloat::<55, 8>();
    compare_with_apfloat::<56, 7>();
    compare_with_apfloat::<57, 11>();
    compare_with_apfloat::<63, 15>();
    compare_with_apfloat::<64, 15>();
    compare_with_apfloat::<112, 15>();
}

#[test]
fn running_out_of_machine_exponent_is_nan() {
    let (tiny, huge) = (value("0x1p-268435456"), value("0x1p268435456"));
    for mode in MODES {
        let r = Rounding::new(format("p23"), mode);
        assert_eq!(r.mul(tiny, huge), Value::ONE);
        assert_eq!([r.mul(tiny, tiny), r.mul(huge, huge), r.add(huge, huge)], [Value::NAN; 3]);
        assert_eq!(r.mul_add(huge, huge, tiny), Value::NAN);
    }
}

#[test]
fn conversion_to_f64_rounds_in_each_mode() {
    let mut rng = Rng::with_seed(2);
    for from in ["fp64", "p53q11", "p112q11", "p60q12", "fp128"].map(format) {
        for _ in 0..500 {
            let x = operand(&mut rng, from);
            for mode in MODES {
                assert_rounds(
                    x.to_f64_rounding(mode).into(),
                    &x.to_rational(),
                    Format::FP64,
                    mode,
                    &[x],
                );
            }
        }
    }
    for x in [0.0, 5e-324, -f64::MIN_POSITIVE, f64::MAX, f64::NEG_INFINITY, f64::NAN] {
        assert_eq!(Value::from(x).to_f64().to_bits(), x.to_bits());
    }
}

#[test]
fn literals_are_exact() {
    assert_eq!(real("0.1").to_rational() * Rational::from(10), Rational::ONE);
    for text in ["0.375", "+.375", " 375e-3 ", "0.03750E+1", "0x1.8p-2", "0X.6", "0x3P-3"] {
        assert_eq!(real(text).as_value(), Some(0.375.into()), "{text}");
    }
    assert_eq!(real("\u{2212}0.10"), -real("1e-1"));
    assert_eq!(real("-0"), Real::ZERO);
    assert!(real("0.1") < Real::try_from(0.1).unwrap());
    // By way of f64, this would become a tie and round down.
    assert_eq!(Format::FP16.round(&real("1.00048828125000000000001")), value("0x1.004p0"));
    assert_eq!(Format::E4M3FN.round(&real("464")), value("448"));
    assert_eq!(Format::E4M3FN.round(&real("464.001")), Value::NAN);
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let text = format!("{}.{}e{}", rng.i32(..), rng.u64(..), rng.i32(-340..310));
        assert_eq!(Format::FP64.round(&real(&text)), text.parse::<f64>().unwrap().into(), "{text}");
    }
}

#[test]
fn bad_and_oversized_literals_are_refused() {
    for text in [
        "", "-", ".", "e5", "1e", "1e+", "1.2.3", "--1", "1_000", "1,5", "0x", "0x1p", "inf",
        "nan", "１",
    ] {
        assert!(refusal::<Real>(text).contains("is not a number"), "{text}");
    }
    for text in ["1e100001", "1e-100001", "0x1p1000001", "1e99999999999999999999"] {
        assert!(refusal::<Real>(text).contains("out of range"), "{text}");
    }
    assert!(refusal::<Real>(&"1".repeat(100_001)).contains("100000 digits"));
    assert!(refusal::<Value>("0.1").contains("not a value"));
    assert!(refusal::<Value>(&format!("0x{}p-268435456", "f".repeat(40))).contains("not a value"));
    assert_eq!(Format::FP128.round(&real("1e100000")), Value::INFINITY);
    assert_eq!(Format::FP128.round(&real("0x1p-1000000")), Value::ZERO);
}

#[test]
fn what_is_printed_reads_back() {
    let mut rng = Rng::with_seed(4);
    let specials = [Value::ZERO, Value::NAN, -Value::INFINITY, Format::WIDEST.limit()];
    for x in (0..500).map(|_| operand(&mut rng, Format::FP128)).chain(specials) {
        assert_eq!(value(&x.to_string()), x);
    }
    let long = format!("0x{}p-9", "f".repeat(40));
    for text in
        ["0.1", "-1e-30", "1e300", "123456789.123456789", "0.00001", "0x1p-20000", "65504", &long]
    {
        assert_eq!(real(&real(text).to_string()), real(text));
        assert_eq!(real(&real(text).readable()), real(text));
    }
    assert_eq!(Value::from(-0.1875).to_string(), "-0x1.8p-3");
}

#[test]
fn decimals_are_as_short_as_can_be() {
    let digits = |text: &str| {
        let mantissa = text.split('e').next().unwrap().replace(['-', '.'], "");
        mantissa.trim_matches('0').len()
    };
    let check = |format: Format, x: Value, shortest: String| {
        let text = format.decimal(x);
        assert_eq!(format.round(&real(&text)), x);
        let in_full = (1.0..1e7).contains(&x.to_f64().abs()) && !text.contains('.');
        assert!(in_full || digits(&text) == digits(&shortest), "{text} or {shortest}");
    };
    let mut rng = Rng::with_seed(5);
    let powers = (-1074..1024).map(Value::power_of_two);
    for x in powers.chain((0..1000).map(|_| operand(&mut rng, Format::FP64))) {
        check(Format::FP64, x, format!("{:e}", x.to_f64()));
        let x = Rounding::new(Format::FP32, Mode::Zero).round(x);
        check(Format::FP32, x, format!("{:e}", x.to_f32()));
    }
    for format in Format::named().filter(|format| format.bits() <= Some(8)) {
        assert!(format.values().all(|x| format.round(&real(&format.decimal(x))) == x));
    }
    let written = ["0.1", "65504", "-6e-8", "0.000977", "0"];
    assert_eq!(written.map(|text| Format::FP16.decimal(Format::FP16.round(&real(text)))), written);
    assert_eq!(Format::FP32.decimal(value("9999999")), "9999999");
    assert_eq!(Format::BF16.decimal(value("8978432")), "8978432");
}

#[test]
fn formats_have_their_names_and_ranges() {
    for named in Format::named() {
        assert!(named.names().iter().all(|name| format(&name.to_uppercase()) == named));
    }
    for (name, printed, smallest, largest, count) in [
        ("p10q5", "fp16", "0x1p-24", "65504", 63_487),
        ("float8_e4m3fn", "e4m3fn", "0x1p-9", "448", 253),
        ("float8_e4m3", "p3q4", "0x1p-9", "240", 239),
        ("e4m3fnuz", "e4m3fnuz", "0x1p-10", "240", 255),
        ("e5m2fnuz", "e5m2fnuz", "0x1p-17", "57344", 255),
        ("p2q5", "e5m2", "0x1p-16", "57344", 247),
        ("e2m3fn", "e2m3fn", "0.125", "7.5", 63),
        ("e3m2fn", "e3m2fn", "0.0625", "28", 63),
        ("e2m1fn", "e2m1fn", "0.5", "6", 15),
        ("p1q2", "p1q2", "0.5", "3", 11),
    ] {
        let f = format(name);
        assert_eq!((f.to_string().as_str(), f.values().count()), (printed, count));
        assert_eq!((f.smallest(), f.largest()), (Some(value(smallest)), Some(value(largest))));
    }
    assert!(refusal::<Format>("e4m3").contains("`e4m3fn`"));
    for name in ["p0", "p113", "p3q1", "p3q16"] {
        assert!(refusal::<Format>(name).contains("out of range"), "{name}");
    }
    for name in ["", "fp9", "p", "p3q", "p+3"] {
        assert!(refusal::<Format>(name).contains("unknown format"), "{name}");
    }
}

#[test]
fn arithmetic_strings_are_canonical_or_refused() {
    for (text, canonical) in [
        ("FP16+round=even+order=forward", "fp16"),
        ("e4m3fn+acc=float32+sat", "e4m3fn+sat+acc=fp32"),
        ("bf16+order=reverse+fma+ftz+round=odd", "bf16+round=odd+ftz+fma+order=reverse"),
        ("half+unit=H100+weights=e5m2", "fp16+weights=e5m2+unit=h100"),
        ("p7+acc=p23", "p7+acc=p23"),
    ] {
        let arithmetic: Arithmetic = text.parse().unwrap();
        assert_eq!(arithmetic.to_string(), canonical);
        assert_eq!(canonical.parse::<Arithmetic>().unwrap(), arithmetic);
    }
    for (text, part) in [
        ("fp16+", "unknown modifier"),
        ("fp16+sat+sat", "twice"),
        ("fp16+sat=1", "takes no value"),
        ("fp16+acc", "needs a value"),
        ("fp16+round=nearest", "choose from even"),
        ("fp16+fma+order=pairwise", "running sum"),
        ("bf16+unit=v100", "it takes fp16"),
        ("p7+acc=fp32", "overflow"),
    ] {
        assert!(refusal::<Arithmetic>(text).contains(part), "{text}");
    }
    for other in ["fma", "acc=fp32", "order=forward", "round=up", "ftz"] {
        assert!(refusal::<Arithmetic>(&format!("fp16+{other}+unit=a100")).contains("no meaning"));
    }
}

#[test]
fn small_ladders_are_climbed_rung_by_rung() {
    for format in ["p1q2", "e2m1fn", "e4m3fn", "e5m2fnuz"].map(format) {
        let values: Vec<_> = format.values().collect();
        for (i, &lo) in values.iter().enumerate() {
            for (steps, &hi) in values[i..].iter().enumerate() {
                assert_eq!(format.steps(lo, hi), Some(steps as u128));
                assert_eq!(format.count(lo, hi), Some(UBig::from(steps + 1)));
                assert_eq!(format.advance(lo, steps as u128), hi);
            }
        }
        assert!(
            values.windows(2).all(|pair| pair[0] < pair[1] && format.previous(pair[1]) == pair[0])
        );
    }
}

#[test]
fn wide_ladders_count_and_step_exactly() {
    let mut rng = Rng::with_seed(6);
    for format in ["fp64", "fp128", "p1", "p23", "p112"].map(format) {
        for _ in 0..2000 {
            let (a, b) = (operand(&mut rng, format), operand(&mut rng, format));
            let (lo, hi) = (a.min(b), a.max(b));
            let Some(count) = format.count(lo, hi) else {
                assert!(!format.is_bounded() && lo.is_negative() != hi.is_negative());
                assert_eq!(format.steps(lo, hi), None);
                continue;
            };
            let steps = format.steps(lo, hi).unwrap();
            assert_eq!((count, format.advance(lo, steps)), (UBig::from(steps) + 1u8, hi));
            if lo < hi {
                let below = Rounding::new(format, Mode::Down).add(hi, value("-0x1p-20000"));
                assert_eq!(format.previous(hi), below);
            }
        }
    }
    let unit = |format: Format| format.steps(Value::ZERO, Value::ONE).unwrap() + 1;
    assert_eq!(
        [Format::FP16, Format::BF16, Format::FP32].map(unit),
        [15_361, 16_257, 1_065_353_217]
    );
    let (lo, hi) = (Value::ONE, value("0x1p65536"));
    assert_eq!(Format::WIDEST.steps(lo, hi), None);
    assert_eq!(Format::WIDEST.count(lo, hi), Some((UBig::ONE << 128) + 1u8));
    let (lo, hi) = (value("1.5"), value("0x1.4p65536"));
    assert_eq!(Format::WIDEST.steps(lo, hi), Some(u128::MAX - (1 << 110) + 1));
}

#[test]
fn a_digit_beyond_128_bits_still_breaks_a_tie() {
    let above_a_tie = real(&format!("2049.{}1", "0".repeat(60)));
    assert_eq!(Format::FP16.round(&above_a_tie), value("2050"));
}

#[test]
fn p3109_formats_agree_with_gfloat() {
    let (mut formats, mut current) = (0, Format::FP16);
    for line in include_str!("../../tests/fixtures/p3109.txt").lines().skip(1) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [name, count, hash] => {
                (formats, current) = (formats + 1, format(name));
                assert_eq!(current.to_string(), name);
                // Each code and its value, as a significand of 16 bits and an exponent.
                let entry = |x: Value| match current.bit_pattern(x).unwrap() {
                    code if !x.is_ordinary() => format!("{code} {}\n", x.to_f64()),
                    code => {
                        let significand = x.scaled(15 - x.exponent()).to_f64();
                        format!("{code} {significand} {}\n", x.exponent() - 15)
                    }
                };
                let infinity =
                    (current.overflow() == Some(Overflow::Infinity)).then_some(Value::INFINITY);
                let all =
                    infinity.map(|end| -end).into_iter().chain(current.values()).chain(infinity);
                let table: String = all.map(entry).collect();
                assert_eq!(table.lines().count().to_string(), count, "{name}");
                assert_eq!(&crate::model::sha256(table)[..16], hash, "{name}");
            }
            [x, ref rounded @ ..] => {
                for (mode, &rounded) in MODES.into_iter().zip(rounded) {
                    let ours = Rounding::new(current, mode).round(value(x));
                    assert_eq!(ours, value(rounded), "{x} in {current}, {mode:?}");
                }
            }
            [] => {}
        }
    }
    assert!(formats > 150);
    for name in ["binary8p1se", "binary8p8se", "binary17p8sf", "binary0p0se"] {
        assert!(refusal::<Format>(name).contains("2 ≤ P < K ≤ 16"));
    }
    for name in ["binary8p4", "binary8p4ue"] {
        assert!(refusal::<Format>(name).contains("`binary8p4se`"));
    }
}

#[test]
fn newer_units_sum_as_those_that_they_were_measured_to_match() {
    let summation = |format: Format, unit| {
        format!("{format}+unit={unit}").parse::<Arithmetic>().ok().map(|a| a.summation())
    };
    for format in Format::named() {
        let is_fp8 = [Format::E4M3FN, Format::E5M2].contains(&format);
        let ada = is_fp8.then_some(Summation::Blocks(Block { length: 16, kept_bits: 13 }));
        assert_eq!(summation(format, "ada"), ada.or(summation(format, "a100")));
        assert_eq!(summation(format, "l40s"), summation(format, "ada"));
        assert_eq!(summation(format, "h200"), summation(format, "h100"));
        assert_eq!(summation(format, "b200"), summation(format, "h100").filter(|_| !is_fp8));
    }
    assert!(refusal::<Arithmetic>("e4m3fn+unit=b200").contains("`+unit=h100`"));
}
