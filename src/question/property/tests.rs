use super::*;
use crate::corrupt;

const DECLARATIONS: &str = "(declare-const X_0 Real) (declare-fun X_1 () Real) ; inputs
(declare-const Y_0 Real) (declare-const Y_1 Real)
";

const TENSORS: &str = "(vnnlib-version <2.0>)
(declare-network N (declare-input in float32 [2, 3]) (declare-output out Real []))
(assert (or (<= 0 in[1,0] 1) (> in [0, 2] (- 1.5)))) (assert (>= out 2))";

fn parse(assertions: &str) -> Result<Property> {
    format!("{DECLARATIONS}{assertions}").parse()
}

fn real(text: &str) -> Rational {
    text.parse::<Real>().unwrap().to_rational()
}

fn limit(at: &str, strict: bool) -> Option<Limit> {
    Some(Limit { at: real(at), strict })
}

fn at_most(output: usize, bound: &str) -> Condition {
    let terms = vec![(Variable::Output(output).into(), Rational::NEG_ONE)];
    Condition::Compare(Comparison::new(terms, real(bound), false).into())
}

/// A network whose input has the type `input`, and whose output has the type `output`.
fn typed(input: &str, output: &str, assertion: &str) -> Result<Property> {
    let tensors = format!("(declare-input X {input} [2]) (declare-output Y {output} [1])");
    format!("(vnnlib-version <2.0>) (declare-network N {tensors}) (assert {assertion})").parse()
}

/// The coefficients of the one comparison in a property, and then its constant.
fn numbers(property: &Property) -> Vec<Rational> {
    let Condition::Compare(comparison) = &property.cases[0].unsafe_when else { panic!() };
    let coefficients = comparison.terms.iter().map(|(_, coefficient)| coefficient);
    coefficients.chain([&comparison.constant]).map(|number| number.exact.clone()).collect()
}

#[test]
fn keeps_the_tightest_bounds_exactly() {
    let property = parse(
        "(set-logic QF_LRA) (assert (>= X_0 (- 0.1))) (assert (> X_0 -0.1)) (assert (<= X_0 2))
         (assert (>= 1e-1 X_0)) (assert (= X_1 0.3)) (assert (<= Y_1 0.7)) (check-sat)",
    )
    .unwrap();
    let bounds = vec![
        Bounds { lo: limit("-0.1", true), hi: limit("0.1", false) },
        Bounds { lo: limit("0.3", false), hi: limit("0.3", false) },
    ];
    assert_eq!((property.inputs(), property.outputs()), (2, 2));
    assert_eq!(property.cases, [Case { bounds, unsafe_when: at_most(1, "0.7") }]);
}

#[test]
fn merges_equal_boxes_in_file_order_and_drops_empty_ones() {
    let property = parse(
        "(assert (or (and (>= X_0 5) (<= Y_0 1)) (and (>= X_0 1) (<= Y_0 2))
                     (and (> X_0 1) (<= X_0 1)) (and (<= Y_0 3) (>= X_0 5.0))))",
    )
    .unwrap();
    let found: Vec<_> =
        property.cases.into_iter().map(|c| (c.bounds[0].lo.clone(), c.unsafe_when)).collect();
    let merged = Condition::Any(vec![at_most(0, "1"), at_most(0, "3")]);
    assert_eq!(found, [(limit("5", false), merged), (limit("1", false), at_most(0, "2"))]);
}

#[test]
fn reads_tensors_row_by_row() {
    let property: Property = TENSORS.parse().unwrap();
    assert_eq!((property.inputs, property.outputs, property.cases.len()), (6, 1, 2));
    assert_eq!(
        property.cases[0].bounds[3],
        Bounds { lo: limit("0", false), hi: limit("1", false) }
    );
    assert_eq!(property.cases[1].bounds[2], Bounds { lo: limit("-1.5", true), hi: None });
}

#[test]
fn several_tensors_are_numbered_in_order() {
    let property: Property = r#"(declare-network N
        (declare-input a real [2]) (declare-input b real [2, 2]) (declare-hidden h real [9] "relu")
        (declare-output y real []) (declare-output z real [3]))
        (assert (<= b[1, 0] 7)) (assert (<= z[1] 2))"#
        .parse()
        .unwrap();
    assert_eq!((property.inputs, property.outputs), (6, 4));
    assert_eq!(property.cases[0].bounds[4].hi, limit("7", false));
    assert_eq!(property.cases[0].unsafe_when, at_most(2, "2"));
    let hidden = property.text.replace("z[1]", "h[1]").parse::<Property>().unwrap_err();
    assert!(hidden.to_string().contains("`h` is hidden"), "{hidden}");
}

#[test]
fn a_linear_comparison_of_one_input_bounds_the_box() {
    let property = parse("(assert (< (- 1 (* 3 X_0)) (- X_1 X_1)))(assert (<= (/ X_0 4) 2))");
    let third = Limit { at: Rational::ONE / Rational::from(3), strict: true };
    assert_eq!(third.to_string(), "1/3");
    let expected = Bounds { lo: Some(third), hi: limit("8", false) };
    assert_eq!(property.unwrap().cases[0].bounds[0], expected);
}

#[test]
fn a_constant_is_rounded_to_the_type_that_it_meets() {
    let (single, half) = ("0x1.99999ap-4", "0x1.998p-4");
    for (name, tenth) in [
        ("float32", single),
        ("float16", half),
        ("bfloat16", "0x1.9ap-4"),
        ("float64", "0x1.999999999999ap-4"),
        ("float8e4m3fn", "0x1.ap-4"),
        ("real", "0.1"),
    ] {
        let property = typed(name, "real", "(and (<= X[0] 0.1) (<= Y[0] 0.1))").unwrap();
        assert_eq!(property.cases[0].bounds[0].hi, limit(tenth, false), "{name}");
        assert_eq!(property.cases[0].unsafe_when, at_most(0, "0.1"));
        assert_eq!(property.rounds_constants, name != "real");
    }
    assert!(!typed("float16", "int8", "(<= 0.5 X[0] Y[0] 3)").unwrap().rounds_constants);

    let sum = typed("real", "float16", "(<= Y[0] (+ 0.1 0.2))").unwrap();
    assert_eq!(sum.cases[0].unsafe_when, at_most(0, "0x1.33p-2"));
    // Only an operation on mixed types is exact.
    let mixed = typed("float32", "float16", "(>= (- Y[0] X[1]) 0.5)").unwrap();
    assert_eq!(numbers(&mixed), [Rational::NEG_ONE, Rational::ONE, real("-0.5")]);
    assert!(sum.rounds_operations && !mixed.rounds_operations);

    for (input, assertion, expected) in [
        ("float32", "(<= (- Y[0] X[0]) 0.1)", "`0.1` meets both fp16 and fp32"),
        ("float16", "(<= X[0] 1e5)", "overflows its type fp16"),
        ("float16", "(<= X[0] (* 300 300))", "overflow their type fp16"),
        ("float16", "(<= (* X[0] Y[0]) 1)", "not linear"),
        ("float16", "(<= (/ 1 X[0]) 1)", "divide only by a number"),
        ("float16", "(<= (/ X[0] 1e-9) 1)", "other than zero"),
        ("uint8", "(<= X[0] 0.5)", "can't be rounded to the type `uint8`"),
        ("fixed8i2", "(<= X[0] 0.5)", "can't be rounded to the type `fixed8i2`"),
        ("posit16", "(<= X[0] 0.5)", "can't be rounded to the type `posit16`"),
    ] {
        let message = typed(input, "float16", assertion).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_rounded_comparison_of_one_input_bounds_the_box() {
    let bounds =
        |assertion| typed("float16", "real", assertion).unwrap().cases[0].bounds[0].clone();
    // Up to the tie at 2^-11, adding 1 gives 1.
    assert_eq!(bounds("(<= (+ X[0] 1) 1)").hi, limit("0x1p-11", false));
    assert_eq!(bounds("(> (+ X[0] 1) 1)").lo, limit("0x1p-11", true));
    assert_eq!(bounds("(< (* -2 X[0]) 1)").lo, limit("-0.5", true));
    // Half of the least subnormal rounds to 0.
    assert_eq!(bounds("(>= (/ X[0] 2) 0)").lo, limit("-0x1p-24", false));
    // The product is infinite from 64 on, and stays so.
    assert_eq!(bounds("(<= (/ (* X[0] 1024) 1024) 100)").hi, limit("0x1.ffcp5", false));
    for everywhere in ["(<= (* 0 X[0]) 1)", "(<= (* 0 (* 9 X[0])) 1)", "(<= (+ X[0] X[0]) 1)"] {
        assert_eq!(bounds(everywhere), Bounds::default(), "{everywhere}");
    }
}

#[test]
fn declared_shapes_are_those_of_the_network() {
    let network = crate::Network::from_json(
        r#"{"version": 2, "inputs": [{"name": "x", "shape": [1, 2, 3]}],
            "nodes": [{"name": "n", "op": "neg", "reads": ["x"]}],
            "outputs": [{"name": "y", "values": "n"}, {"name": "z", "values": "x"}]}"#,
    )
    .unwrap();
    let check = |input: &str, output: &str| {
        let tensors = format!("(declare-input X real {input}) (declare-output Y real {output})");
        let property: Property = format!("(declare-network N {tensors}) (assert true)").parse()?;
        property.check_shapes(&network)
    };
    check("[1, 2, 3]", "[6]").unwrap();
    check("[2, 3]", "[1, 6]").unwrap();
    for (input, output) in
        [("[3, 2]", "[6]"), ("[6]", "[6]"), ("[2, 3]", "[5]"), ("[2, 3]", "[12]")]
    {
        assert!(check(input, output).unwrap_err().to_string().contains("shape"));
    }
}

/// A random linear expression, and its value where X_0, X_1, Y_0 and Y_1 are `point`.
fn expression(random: &mut fastrand::Rng, depth: u32, point: [i64; 4]) -> (String, i64) {
    let (variable, number, choice) = (random.usize(..4), random.i64(-2..=2), random.u8(..10));
    if depth == 0 || choice < 6 {
        let name = ["X_0", "X_1", "Y_0", "Y_1"][variable].to_owned();
        return if random.bool() { (name, point[variable]) } else { (number.to_string(), number) };
    }
    let [(first, a), (second, b)] = [(); 2].map(|()| expression(random, depth - 1, point));
    match choice {
        6 => (format!("(- {first})"), -a),
        7 => (format!("(+ {first} {number} {second})"), a + number + b),
        8 => (format!("(- {first} {second} {number})"), a - b - number),
        _ => (format!("(* {number} {first} 3)"), number * a * 3),
    }
}

/// A random formula, and whether it holds at `point`.
fn formula(random: &mut fastrand::Rng, depth: u32, point: [i64; 4]) -> (String, bool) {
    if depth == 0 || random.u8(..4) == 0 {
        let [(left, a), (right, b)] = [(); 2].map(|()| expression(random, 2, point));
        let orders = [("<", a < b), ("<=", a <= b), (">", a > b), (">=", a >= b)];
        let equations = [("=", a == b), ("==", a == b), ("!=", a != b)];
        let (operator, holds) = [&orders[..], &equations].concat()[random.usize(..7)];
        return (format!("({operator} {left} {right})"), holds);
    }
    let [(first, a), (second, b)] = [(); 2].map(|()| formula(random, depth - 1, point));
    match random.u8(..3) {
        0 => (format!("(not {first})"), !a),
        1 => (format!("(and {first} {second})"), a && b),
        _ => (format!("(or {first} {second})"), a || b),
    }
}

fn is_unsafe(case: &Case, point: &[Rational]) -> bool {
    let (inputs, outputs) = point.split_at(case.bounds.len());
    let below = |a: &Rational, b: &Rational, strict: bool| a < b || a == b && !strict;
    let is_inside = case.bounds.iter().zip(inputs).all(|(Bounds { lo, hi }, x)| {
        lo.iter().all(|lo| below(&lo.at, x, lo.strict))
            && hi.iter().all(|hi| below(x, &hi.at, hi.strict))
    });
    let mut holds = |comparison: &Comparison| {
        let products =
            comparison.terms.iter().map(|(term, coefficient)| match term.plain().unwrap() {
                Variable::Input(k) => &coefficient.exact * &inputs[k],
                Variable::Output(k) => &coefficient.exact * &outputs[k],
            });
        let margin = products.fold(comparison.constant.exact.clone(), |sum, term| sum + term);
        Some(below(&Rational::ZERO, &margin, comparison.strict))
    };
    is_inside && case.unsafe_when.truth(&mut holds).unwrap()
}

#[test]
fn cases_mean_what_the_formula_means() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let point = [(); 4].map(|()| random.i64(-2..=2));
        let (text, holds) = formula(&mut random, 4, point);
        match parse(&format!("(assert {text})")) {
            Ok(property) => {
                let found =
                    property.cases.iter().any(|case| is_unsafe(case, &point.map(Rational::from)));
                assert_eq!(found, holds, "{text} at {point:?}");
            }
            Err(e) => {
                assert!(!holds && e.to_string().contains("no input satisfies"), "{text}: {e}")
            }
        }
    }
}

#[test]
fn only_choices_between_inputs_multiply() {
    let outputs = parse(&"(assert (or (<= Y_0 1) (<= Y_1 1)))".repeat(100)).unwrap();
    assert_eq!(outputs.cases.len(), 1);
    let disjuncts: String =
        (0..30_000).map(|n| format!("(and (<= {n}.1 X_0 {n}.2) (<= Y_0 0.{n}))")).collect();
    assert_eq!(parse(&format!("(assert (or {disjuncts}))")).unwrap().cases.len(), 30_000);
}

#[test]
fn errors_give_the_place_and_the_cause() {
    let deep = format!("(assert {}", "(not ".repeat(50_000));
    let deep_sum = format!("(assert (<= {}", "(+ 1 ".repeat(50_000));
    let long = format!("(assert (<= Y_0 (* {})))", "0x1p999999 ".repeat(100));
    let vast = "(assert (or (<= X_0 1) (<= X_1 1)))".repeat(100);
    for (assertions, expected) in [
        ("(assert (<= X_2 1))", "line 3, column 13: X_2 is not declared"),
        ("(assert (<= X_0 1,5))", "line 3, column 17: `1,5` is not a number"),
        ("(assert (<= (* Y_0 Y_1) 1))", "line 3, column 25: this comparison is not linear"),
        ("(assert (<= (/ 1 Y_1) 1))", "divide only by a number"),
        ("(assert (<= (/ Y_1 0) 1))", "other than zero"),
        ("(assert (<= (abs Y_1) 1))", "line 3, column 14: unsupported operator `abs`"),
        ("(assert (!= Y_0 1 2))", "expected `)`"),
        (&long, "a coefficient has more than"),
        (&deep_sum, "expressions are nested more than 256 deep"),
        ("(assert (<= X_0))", "needs two sides"),
        ("(assert (xor true false))", "unsupported operator `xor`"),
        ("(assert (<= X_0 1)", "is a `)` missing"),
        ("(assert (<= X_0 1)))", "line 3, column 20: expected `(`"),
        ("(assert (<= 2 X_1 1))", "no input satisfies 2 <= X_1 <= 1"),
        ("(declare-const X_0 Real)", "declared twice"),
        ("(declare-const X_2 Int)", "expected `Real`"),
        ("(declare-const Y_3 Real) (assert true)", "Y_2 is missing"),
        ("(declare-network M)", "only one network"),
        ("", "nothing is asserted"),
        (&deep, "nested more than 256 deep"),
        (&vast, "split it into several files"),
    ] {
        let message = parse(assertions).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let outside = TENSORS.replace("[1,0]", "[0,3]").parse::<Property>().unwrap_err();
    assert!(outside.to_string().contains("no element [0, 3]"), "{outside}");
}

#[test]
fn a_corrupted_file_gives_an_error_or_a_sound_property() {
    let scalars = format!(
        "{DECLARATIONS}(assert (or (and (<= 0 X_0 1) (not (< Y_0 (* 2 (+ Y_1 X_0))))) (>= X_1 (- 2.5e1))))"
    );
    for copy in [&scalars, TENSORS].iter().flat_map(|text| corrupt::copies(text.as_bytes(), 20_000))
    {
        if let Ok(property) = files::decode(&copy).parse::<Property>() {
            assert!(!property.cases.is_empty());
            for case in &property.cases {
                assert_eq!(case.bounds.len(), property.inputs);
                case.unsafe_when.for_each(&mut |comparison| {
                    comparison.for_each_variable(|variable| match variable {
                        Variable::Input(k) => assert!(k < property.inputs),
                        Variable::Output(k) => assert!(k < property.outputs),
                    });
                });
            }
        }
    }
}
