//! `identify`, on outputs that are worked out here as a device's own code would.

use serde_json::{Value as Json, json};

use crate::program::{Sandbox, assert_says};

const WEIGHTS: [f32; 6] = [0.37, -1.21, 0.052, 2.6, -0.83, 0.0094];
const BIAS: f32 = 0.31;
const TWO_TABLES: &str = "identify net.json --inputs x.csv --outputs y.csv";

/// One neuron, and `rows` points for it in `x.csv`.
fn device(rows: usize) -> (Sandbox, Vec<[f32; 6]>) {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    let neuron = json!({"weights": WEIGHTS.map(f64::from), "bias": f64::from(BIAS)});
    let layer = json!({"activation": "none", "neurons": [neuron]});
    sandbox.write("net.json", json!({"version": 1, "inputs": 6, "layers": [layer]}).to_string());
    let points: Vec<_> = (0..rows).map(|_| [(); 6].map(|()| rng.f32() * 2.0 - 1.0)).collect();
    sandbox.write("x.csv", lines(&points, |x| x.map(|x| format!("{x:.8e}")).join(",")));
    (sandbox, points)
}

fn lines(points: &[[f32; 6]], line: impl Fn(&[f32; 6]) -> String) -> String {
    points.iter().map(|point| line(point) + "\n").collect()
}

fn fused_from_the_bias(x: &[f32; 6]) -> f32 {
    x.iter().zip(WEIGHTS).fold(BIAS, |sum, (x, w)| x.mul_add(w, sum))
}
const FUSED: &str = "fp32+fma+order=bias-first";

fn candidate<'a>(report: &'a Json, name: &str) -> &'a Json {
    let all = report["candidates"].as_array().unwrap();
    all.iter().find(|own| own["names"].as_array().unwrap().contains(&name.into())).unwrap()
}

#[test]
fn enough_digits_in_any_style_name_the_arithmetic() {
    let (sandbox, points) = device(100);
    let styles: [fn(f32) -> String; 4] = [
        |y| format!("{y:.8e}"),
        |y| format!("{y:?}"),
        |y| format!("{:?}", f64::from(y)),
        |y| everyfloat::Value::from(y).to_string(),
    ];
    for style in styles {
        sandbox
            .write("y.csv", "y\n".to_owned() + &lines(&points, |x| style(fused_from_the_bias(x))));
        let report = sandbox.run(&format!("{TWO_TABLES} --json"), 0).json();
        assert_eq!((&report["matches"], &report["ambiguous"]), (&json!([FUSED]), &json!(false)));
    }
    let text = sandbox.run(&format!("{TWO_TABLES} --html page"), 0).stdout;
    let headline = format!("MATCH: {FUSED} gives every bit of 100 rows");
    assert!(text.starts_with(&format!("{headline}\n\n")), "{text}");
    assert_says(&sandbox.read("page"), &headline);
}

#[test]
fn a_match_on_outputs_that_hardly_vary_says_so() {
    let (sandbox, _) = device(1);
    sandbox.write("x.csv", "0,0,0,0,0,0\n".repeat(9));
    sandbox.write("y.csv", "0.3100586\n".repeat(9));
    assert_says(&sandbox.run(&format!("{TWO_TABLES} --formats fp16"), 0).stdout, "only 1 value");
}

#[test]
fn one_wrong_bit_is_no_match() {
    let (sandbox, points) = device(100);
    let y = |x: &[f32; 6]| match fused_from_the_bias(x) {
        y if *x == points[41] => y.next_up(),
        y => y,
    };
    sandbox.write("y.csv", lines(&points, |x| format!("{:.8e}", y(x))));
    let report = sandbox.run(&format!("{TWO_TABLES} --json"), 1).json();
    assert_eq!((&report["matches"], &report["fits"]), (&json!([]), &json!([])));
    let gap = f64::from(y(&points[41]) - fused_from_the_bias(&points[41]));
    let nearest = json!({
        "names": [FUSED], "equal": 99, "unclear": 0, "different": 1, "share_equal": 0.99,
        "largest_difference": gap, "first_different_row": 41,
    });
    assert_eq!(report["candidates"][0], nearest);
    assert_says(&sandbox.run(TWO_TABLES, 1).stdout, "line 42");
}

#[test]
fn too_few_digits_claim_neither_a_match_nor_a_mismatch() {
    let (sandbox, points) = device(100);
    sandbox.write("y.csv", lines(&points, |x| format!("{:.6}", fused_from_the_bias(x))));
    let report = sandbox.run(&format!("{TWO_TABLES} --json"), 1).json();
    assert_eq!(report["matches"], json!([]));
    assert!(report["fits"].as_array().unwrap().contains(&FUSED.into()));
    assert!(candidate(&report, "fp16")["different"].as_u64() > Some(90));
    assert!(sandbox.run(TWO_TABLES, 1).stdout.starts_with("TOO FEW DIGITS"));

    sandbox.write("y.csv", lines(&points, |x| format!("{:.8e}", fused_from_the_bias(x))));
    sandbox.write("x.csv", lines(&points, |x| x.map(|x| format!("{x:.6}")).join(",")));
    assert_says(&sandbox.run(TWO_TABLES, 1).stdout, "this rules out no arithmetic");
}

#[test]
fn digits_that_name_a_coarse_value_are_no_match_while_a_finer_one_fits() {
    let sandbox = Sandbox::new();
    // Three times this is 3.00293, which is 3.00391 in fp16.
    sandbox.write("t.csv", "0x1.004p+0,3.00\n");
    let report =
        sandbox.run("identify thrice.json --inputs t.csv --formats bf16,fp32 --json", 1).json();
    assert_eq!(candidate(&report, "bf16")["equal"], 1);
    assert_eq!(report["fits"], json!(["bf16", "fp32"]));
}

#[test]
fn few_rows_are_said_to_be_few() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "1,3\n-0,-0\n");
    let printed = sandbox.run("identify thrice.json --inputs t.csv --formats fp16,fp32", 0);
    assert_says(&printed.stdout, "too few to tell 2 candidates apart");
    // Both take the same steps, so no number of rows would help.
    let line =
        "identify thrice.json --inputs t.csv --formats fp16,fp32+qdq=fused,fp16+acc=fp16,fp32";
    let report = sandbox.run(&format!("{line} --json"), 0).json();
    assert_eq!(report["candidates"][0]["names"], json!(["fp16", "fp16+acc=fp16"]));
    assert_eq!(report["candidates"].as_array().unwrap().len(), 2);
    assert_eq!(report["matches"].as_array().unwrap().len(), 4);
    sandbox.write("t.csv", "1,3\n0x1.004p+0,0x1.808p+1\n");
    assert_says(
        &sandbox.run(line, 0).stdout,
        "too few to be sure: fp32+qdq=fused differs in only 1",
    );
}

#[test]
fn inputs_that_were_printed_from_fp32_are_those_values() {
    let sandbox = Sandbox::new();
    // The input is 1 + 2^-11, a tie of fp16 that goes down, though its decimal lies above it.
    sandbox.write("t.csv", "1.0004883,3\n0.100000001,0x1.33p-2\n");
    sandbox.run("identify thrice.json --inputs t.csv --formats fp16", 0);
}

#[test]
fn infinities_and_nan_are_compared_and_refusals_are_listed() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "x,y\n30000,inf\n-30000,-Infinity\n");
    let line = "identify thrice.json --inputs t.csv --formats e4m3fn,fp32,fp16";
    let report = sandbox.run(&format!("{line} --json"), 0).json();
    assert_eq!(report["matches"], json!(["fp16"]));
    assert_eq!(candidate(&report, "fp32")["largest_difference"], "inf");
    assert_says(&sandbox.run(line, 0).stdout, "e4m3fn: line 2, input 0: `30000` overflows");
    sandbox.refuses("identify thrice.json --inputs t.csv --formats e4m3fn", "no candidate can run");
    sandbox.write("t.csv", "256,-nan(ind)\n-256,NaN\n");
    assert_eq!(sandbox.run(&format!("{line} --json"), 0).json()["matches"], json!(["e4m3fn"]));
    sandbox.write("t.csv", "1,3\nnan,nan\n");
    sandbox.refuses(line, "t.csv: line 2, input 0: nan is not a finite number");
}

#[test]
fn one_table_can_hold_both_and_tables_must_fit() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,y,x\n12:00,3,1\n12:01,6,2\n");
    let line = "identify thrice.json --formats fp16 --inputs t.csv";
    let swapped = sandbox.run(&format!("{line} --columns y,x"), 1).stdout;
    assert_says(&swapped, "The outputs were taken from `x`");
    for flags in ["x,y", "x --output-columns y", "2 --outputs t.csv --output-columns 1"] {
        sandbox.run(&format!("{line} --columns {flags}"), 0);
    }
    sandbox.refuses(
        &format!("{line} --columns x"),
        "1 column, but the network has 1 input and 1 output",
    );
    sandbox.refuses(&format!("{line} --output-columns x,y"), "name a column for each input");
    let tables = [
        ("3\n", "2 rows of inputs, but 1 row of outputs"),
        ("3,3\n6,6\n", "y.csv: the table has 2"),
        ("y\n", "no rows"),
    ];
    for (outputs, words) in tables {
        sandbox.write("y.csv", outputs);
        sandbox.refuses(&format!("{line} --columns x --outputs y.csv"), words);
    }
    sandbox.refuses(&format!("{line} --outputs y.csv --report y.csv"), "would replace the table");
}

#[test]
fn six_places_name_the_codes_of_a_quantized_model() {
    let sandbox = Sandbox::new();
    sandbox.write("q.onnx", include_bytes!("../../examples/wave-int8.onnx"));
    sandbox.write("x.csv", include_bytes!("../../examples/wave-points.csv"));
    let ran = sandbox.run("eval q.onnx --format fp32+qdq=fused --inputs x.csv --json", 0).json();
    let rows = ran["outputs"].as_array().unwrap().iter();
    let outputs = rows.map(|row| row[0].as_str().unwrap().parse::<everyfloat::Value>().unwrap());
    sandbox.write("y.csv", String::from_iter(outputs.map(|y| format!("{:.6}\n", y.to_f64()))));
    let line = "identify q.onnx --inputs x.csv --outputs y.csv";
    let report = sandbox.run(&format!("{line} --json"), 0).json();
    assert!(report["matches"].as_array().unwrap().contains(&"fp32+qdq=fused".into()));
    sandbox.write("y.csv", "-17\n".repeat(64));
    assert_says(&sandbox.run(line, 1).stdout, "If they are codes");
}
