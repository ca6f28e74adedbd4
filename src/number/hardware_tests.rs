//! Fixed point and tapered formats, against their definitions.

use fastrand::Rng;

use super::{
    Arithmetic, Binary, Extent, Format, Mode, Rational, Real, Rounding, Value, power_of_two,
};

fn format(name: &str) -> Format {
    name.parse().unwrap()
}

fn rounding(name: &str) -> Rounding {
    name.parse::<Arithmetic>().unwrap().result()
}

/// The positive posit with this `code`, read a bit at a time.
fn posit(bits: u32, exponent_bits: u32, code: u64) -> Value {
    let mut rest = (0..bits - 1).rev().map(|place| code >> place & 1).peekable();
    let first = *rest.peek().unwrap();
    let run = rest.by_ref().take_while(|&bit| bit == first).count() as i32;
    let regime = if first == 1 { run - 1 } else { -run };
    let exponent =
        (0..exponent_bits).fold(regime, |sum, _| 2 * sum + rest.next().unwrap_or(0) as i32);
    let (significand, length) = rest.fold((1, 0), |(sum, length), bit| (2 * sum + bit, length + 1));
    Value::from_parts(false, significand.into(), exponent - length)
}

fn beside(value: Value, steps: i32) -> Value {
    Rounding::new(Format::WIDEST, Mode::Even).add(value, value.scaled(-100).with_sign(steps < 0))
}

#[test]
fn a_posit_rounds_by_the_posit_with_one_more_bit() {
    let mut rng = Rng::with_seed(1);
    for (bits, exponent_bits) in (4..=32).flat_map(|bits| (0..=3).map(move |e| (bits, e))) {
        let name = format!("posit{bits}e{exponent_bits}");
        let (format, nearest, last) = (format(&name), rounding(&name), (1u64 << (bits - 1)) - 1);
        let ends = (1..last.min(70)).flat_map(|code| [code, last - code]);
        for code in ends.chain((0..60).map(|_| rng.u64(1..last))) {
            let [below, above] = [code, code + 1].map(|code| posit(bits, exponent_bits, code));
            assert_eq!(format.bit_pattern(below), Some(code.into()), "{name}");
            assert_eq!(format.bit_pattern(-below), Some(((1 << bits) - code).into()), "{name}");
            assert_eq!(
                (format.advance(below, 1), format.previous(above)),
                (above, below),
                "{name}"
            );
            let boundary = posit(bits + 1, exponent_bits, 2 * code + 1);
            let even = if code % 2 == 0 { below } else { above };
            for (x, result) in [
                (below, below),
                (beside(boundary, -1), below),
                (boundary, even),
                (beside(boundary, 1), above),
            ] {
                assert_eq!(
                    [nearest.round(x), nearest.round(-x)],
                    [result, -result],
                    "{x} in {name}"
                );
            }
            let outward =
                [Mode::Down, Mode::Up].map(|mode| Rounding::new(format, mode).round(boundary));
            assert_eq!(outward, [below, above], "{name}");
        }
        let ends = [-300, 300].map(|exponent| nearest.round(Value::power_of_two(exponent)));
        assert_eq!(ends, [1, last].map(|code| posit(bits, exponent_bits, code)), "{name}");
        assert_eq!(format.steps(format.lowest(), format.limit()), Some(2 * u128::from(last)));
        assert!(nearest.div(Value::ONE, Value::ZERO).is_nan());
    }
}

#[test]
fn hifloat8_rounds_ties_away_and_overflows_from_its_next_code() {
    let (format, nearest) = (format("hif8"), rounding("hif8"));
    let values = Vec::from_iter(format.values());
    let mut patterns =
        Vec::from_iter(values.iter().map(|&value| format.bit_pattern(value).unwrap()));
    patterns
        .extend([Value::INFINITY, -Value::INFINITY].map(|end| format.bit_pattern(end).unwrap()));
    patterns.sort_unstable();
    assert!(patterns.into_iter().eq((0..256).filter(|&code| code != 128)));
    for pair in values[values.len() / 2..].windows(2) {
        let tie = Value::from(pair[0].to_f64().midpoint(pair[1].to_f64()));
        assert_eq!([beside(tie, -1), tie].map(|x| nearest.round(x)), pair);
    }
    assert_eq!(
        [40959.0, 40960.0].map(|x| nearest.round(x.into()).to_f64()),
        [32768.0, f64::INFINITY]
    );
}

#[test]
fn fixed_point_keeps_the_last_bits_of_any_result() {
    let mut rng = Rng::with_seed(2);
    for (bits, before) in [(2, 1), (8, 3), (8, -20), (16, 40), (32, 32), (32, -32), (32, 64)] {
        let name = format!("fixed{bits}i{before}");
        let (down, step) = (rounding(&name), power_of_two(before - bits));
        let wrapped = |exact: Rational| {
            let (steps, turn) = ((exact / &step).floor(), Rational::from(1u64 << bits));
            let turns =
                ((Rational::from(steps.clone()) + &turn / Rational::from(2)) / &turn).floor();
            (Rational::from(steps) - turn * turns) * &step
        };
        for _ in 0..300 {
            let spread = rng.choice([4, 40, 200]).unwrap();
            let [a, b, c] = [(); 3].map(|()| {
                let scale = (before - bits) as i32 + rng.i32(-spread..=spread);
                Value::from_parts(rng.bool(), rng.u128(1..1 << 32), scale)
            });
            let [x, y, z] = [a, b, c].map(Value::to_rational);
            let results = [
                (down.round(a), x.clone()),
                (down.add(a, b), &x + &y),
                (down.mul(a, b), &x * &y),
                (down.div(a, b), &x / &y),
                (down.mul_add(a, b, c), &x * &y + &z),
                (down.sum_of_products([(a, b), (b, c)].into_iter()), &x * &y + &y * &z),
            ];
            for (result, exact) in results {
                assert_eq!(result.to_rational(), wrapped(exact), "{a}, {b}, {c} in {name}");
            }
        }
        assert!(Binary::Div.apply(Value::ONE, Value::ZERO, &down).is_nan());
    }
}

#[test]
fn an_extent_wraps_whole_only_where_it_passes_no_end() {
    let down = rounding("fixed4i4");
    for (min, max) in (-40..40).flat_map(|min| (min..min + 20).map(move |max| (min, max))) {
        let each = (min..=max).map(|x| Extent::of(down.round(f64::from(x).into())));
        let ends = Extent::between(f64::from(min).into(), f64::from(max).into());
        assert_eq!(down.wrap_extent(ends), each.fold(Extent::empty(), Extent::join));
    }
}

#[test]
fn a_format_contains_another_only_if_it_has_all_of_its_values() {
    let names =
        "fixed4i2 fixed6i2 fixed6i4 fixed5i7 fixed8i0 posit4e3 posit6e3 posit5e0 posit8e0 posit8
        posit10 posit12e1 hif8 e2m1fn e4m3fn e5m2 p4q3 p6q2";
    let formats = Vec::from_iter(names.split_whitespace().map(format));
    let mut count = 0;
    for (&wide, &narrow) in formats.iter().flat_map(|a| formats.iter().map(move |b| (a, b))) {
        let holds = narrow.values().all(|x| Rounding::new(wide, Mode::Zero).round(x) == x);
        assert!(holds || !wide.contains(narrow), "{wide} lacks some of {narrow}");
        count += usize::from(wide != narrow && wide.contains(narrow));
        assert!(narrow.envelope().contains(narrow));
    }
    assert!(count > 20, "{count}");
}

#[test]
fn a_decimal_reads_back_in_every_mode() {
    for name in ["fixed9i2", "fixed9i2+round=up", "posit9e1", "posit6e3", "hif8"] {
        let arithmetic: Arithmetic = name.parse().unwrap();
        for value in arithmetic.format().values() {
            let number: Real = arithmetic.format().decimal(value).parse().unwrap();
            assert_eq!(arithmetic.load(&number).unwrap().value, value, "{name}");
        }
    }
}

#[test]
fn one_arithmetic_has_one_name_and_a_wrong_one_says_how_to_write_it() {
    for (given, name) in [
        ("POSIT16e2+round=even", "posit16"),
        ("fixed16i6+round=down", "fixed16i6"),
        ("fixed8i-2+sat+round=even", "fixed8i-2+round=even+sat"),
        ("fixed8i3+acc=fp16+round=down", "fixed8i3+round=down+acc=fp16"),
        ("hifloat8+round=away+acc=exact", "hif8+acc=exact"),
        ("fp16+weights=fixed8i1+round=even", "fp16+round=even+weights=fixed8i1"),
    ] {
        let arithmetic: Arithmetic = given.parse().unwrap();
        assert_eq!(
            (arithmetic.to_string(), name.parse().ok()),
            (name.to_owned(), Some(arithmetic))
        );
    }
    for (given, words) in [
        ("ap_fixed<16,6>", "fixed16i6"),
        ("fixed33i3", "from 2 to 32"),
        ("ufixed8i3", "signed"),
        ("posit3", "from 4 to 32"),
        ("posit8e4", "from 0 to 3"),
        ("posit8+round=up", "nearest code"),
        ("posit8+ftz", "subnormals"),
        ("posit8+acc=quire", "+acc=exact"),
        ("fp16+acc=exact+fma", "only once"),
        ("posit8/row", "`posit8` alone"),
    ] {
        let error = given.parse::<Arithmetic>().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_parameter_that_would_wrap_is_an_error_and_an_input_wraps() {
    let [wrapping, saturating] =
        ["fixed8i3", "fixed8i3+sat"].map(|name| name.parse::<Arithmetic>().unwrap());
    let [lowest, beyond] = [-4, 4].map(Real::from);
    assert!(!wrapping.load(&lowest).unwrap().overflowed);
    assert!(wrapping.load(&beyond).unwrap_err().is_overflow());
    let upward: Arithmetic = "fixed8i3+round=up".parse().unwrap();
    assert!(upward.load(&"-4.03".parse().unwrap()).is_ok());
    assert!(upward.load(&"-4.03125".parse().unwrap()).is_err());
    assert_eq!(wrapping.load_input(&beyond).unwrap().value, Value::from(-4.0));
    assert_eq!(saturating.load(&beyond).unwrap().value, Value::from(3.96875));
    assert_eq!(saturating.load(&Real::from(-9)).unwrap().value, Value::from(-4.0));
}
