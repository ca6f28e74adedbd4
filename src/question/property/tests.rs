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

fn real(text: &str) -> Real {
    text.parse().unwrap()
}

fn limit(at: &str, strict: bool) -> Option<Limit> {
    Some(Limit { at: real(at), strict })
}

fn at_most(output: usize, bound: &str) -> Condition {
    let (left, right) = (Operand::Output(output), Operand::Constant(real(bound)));
    Condition::Below { left, right, strict: false }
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

/// A random formula, and whether it holds where X_0, X_1, Y_0 and Y_1 are `point`.
fn formula(random: &mut fastrand::Rng, depth: u32, point: [i64; 4]) -> (String, bool) {
    if depth == 0 || random.u8(..4) == 0 {
        let variable = |v: usize| (["X_0", "X_1", "Y_0", "Y_1"][v].to_owned(), point[v]);
        let (v, number) = (random.usize(..4), random.i64(-1..=1));
        let is_pair = v >= 2 && random.bool();
        let mut sides =
            [variable(v), if is_pair { variable(5 - v) } else { (number.to_string(), number) }];
        random.shuffle(&mut sides);
        let [(left, a), (right, b)] = sides;
        let (operator, holds) =
            [("<", a < b), ("<=", a <= b), (">", a > b), (">=", a >= b), ("=", a == b)]
                [random.usize(..5)];
        return (format!("({operator} {left} {right})"), holds);
    }
    let [(first, a), (second, b)] = [(); 2].map(|()| formula(random, depth - 1, point));
    match random.u8(..3) {
        0 => (format!("(not {first})"), !a),
        1 => (format!("(and {first} {second})"), a && b),
        _ => (format!("(or {first} {second})"), a || b),
    }
}

fn is_unsafe(case: &Case, point: &[Real]) -> bool {
    fn holds(condition: &Condition, outputs: &[Real]) -> bool {
        let value = |operand: &Operand| match operand {
            Operand::Output(k) => outputs[*k].clone(),
            Operand::Constant(number) => number.clone(),
        };
        match condition {
            Condition::All(parts) => parts.iter().all(|part| holds(part, outputs)),
            Condition::Any(parts) => parts.iter().any(|part| holds(part, outputs)),
            Condition::Below { left, right, strict } => below(&value(left), &value(right), *strict),
        }
    }
    fn below(a: &Real, b: &Real, strict: bool) -> bool {
        a < b || a == b && !strict
    }
    let is_inside = case.bounds.iter().zip(point).all(|(Bounds { lo, hi }, x)| {
        lo.iter().all(|lo| below(&lo.at, x, lo.strict))
            && hi.iter().all(|hi| below(x, &hi.at, hi.strict))
    });
    is_inside && holds(&case.unsafe_when, &point[case.bounds.len()..])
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
                    property.cases.iter().any(|case| is_unsafe(case, &point.map(Real::from)));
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
    let vast = "(assert (or (<= X_0 1) (<= X_1 1)))".repeat(100);
    for (assertions, expected) in [
        ("(assert (<= X_2 1))", "line 3, column 13: X_2 is not declared"),
        ("(assert (<= X_0 1,5))", "line 3, column 17: `1,5` is not a number"),
        ("(assert (<= (+ Y_0 Y_1) 1))", "line 3, column 13: arithmetic is not supported"),
        ("(assert (<= X_0 Y_0))", "compared only with a number"),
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
fn damage_gives_an_error_or_a_sound_property() {
    let scalars = format!(
        "{DECLARATIONS}(assert (or (and (<= 0 X_0 1) (not (< Y_0 Y_1))) (>= X_1 (- 2.5e1))))"
    );
    for copy in [&scalars, TENSORS].iter().flat_map(|text| corrupt::copies(text.as_bytes(), 20_000))
    {
        if let Ok(property) = files::decode(&copy).parse::<Property>() {
            assert!(!property.cases.is_empty());
            for case in &property.cases {
                assert_eq!(case.bounds.len(), property.inputs);
                is_unsafe(case, &vec![Real::ZERO; property.inputs + property.outputs]);
            }
        }
    }
}
