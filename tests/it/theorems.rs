//! The eight theorems, the sizes of their networks, and what the builders refuse.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use everyfloat::Activation::{self, Relu, Step};
use everyfloat::{
    Approximation, Backend, Built, Claim, ErrorKind, Format, Layer, Memorization, Network, Neuron,
    Observer, Question, Real, Settings, Table, Value, Verdict,
};

use crate::program::{Sandbox, assert_says};

/// Every pPqQ of at most 16 bits for which the theorems are stated.
fn bounded_formats() -> Vec<Format> {
    let widths = (5..=11).flat_map(|q| (4..=(15 - q).min((1 << (q - 2)) + 2)).map(move |p| (p, q)));
    let formats: Vec<_> = widths.map(|(p, q)| format(&format!("p{p}q{q}"))).collect();
    assert_eq!(formats.len(), 28);
    formats
}

fn unbounded_formats() -> [Format; 4] {
    ["p4", "p10", "p23", "p112"].map(format)
}

fn format(name: &str) -> Format {
    name.parse().unwrap()
}

fn real(text: &str) -> Real {
    text.parse().unwrap()
}

fn table(columns: usize, cells: &str) -> Table {
    Table::from_rows(columns, cells.split_whitespace().map(real).collect()).unwrap()
}

fn approximation(target: &str, eps: &str, domain: &str) -> Approximation {
    Approximation::new(target.parse().unwrap(), real(eps)).domain(domain.parse().unwrap())
}

fn refusal(approximation: &Approximation) -> String {
    let error = approximation.build(&Settings::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    error.to_string()
}

/// The boxes of a built network: each is a term of its output.
fn boxes(network: &Network) -> usize {
    network.layers().last().unwrap().neurons()[0].terms().len()
}

/// Checks the verdict, the activations, and the ceilings on layers and on parameters a box.
#[track_caller]
fn verified(built: everyfloat::Result<Built>, activation: Activation) -> Network {
    let Built { network, report, .. } = built.unwrap();
    assert_eq!((report.verdict, report.non_finite), (Some(Verdict::Holds), Some(0)), "{report}");
    let (output, hidden) = network.layers().split_last().unwrap();
    assert_eq!(output.activation(), Activation::None);
    assert!(hidden.iter().all(|layer| layer.activation() == activation));
    let is_bounded = network.arithmetic().unwrap().format().largest().is_some();
    let d = network.inputs();
    let (layers, per_box) =
        if activation == Relu && is_bounded { (5, 10 * d + 3) } else { (3, 6 * d + 2) };
    assert!(network.layers().len() <= layers, "{report}");
    assert!(network.parameters() <= boxes(&network) * per_box, "{report}");
    network
}

#[track_caller]
fn built(approximation: Approximation, format: Format, activation: Activation) -> Network {
    verified(
        approximation.format(format).activation(activation).build(&Settings::new()),
        activation,
    )
}

/// Both ends of the range and 1, each with its neighbour, in both signs, and 0.
fn awkward_values(format: Format) -> Vec<Real> {
    let p = format.fraction_bits() as i32;
    let emax = format.exponent_bits().map(|q| (1 << (q - 1)) - 1);
    let (top, bottom) = emax.map_or((20_000, -20_000), |emax| (emax - p, 1 - emax - p));
    let (one, full) = (1u128 << p, (2u128 << p) - 1);
    let parts = [(full, top), (full - 1, top), (one, -p), (one + 1, -p), (1, bottom), (2, bottom)];
    let signed =
        |(integer, scale)| ["", "-"].map(|sign| real(&format!("{sign}{integer:#x}p{scale}")));
    parts.into_iter().flat_map(signed).chain([Real::ZERO]).collect()
}

/// Memorizes random rows of awkward values, and reads them back on the reference engine.
fn memorizes(format: Format, activation: Activation) {
    let (values, mut rng) = (awkward_values(format), fastrand::Rng::with_seed(1));
    let mut draw = || values[rng.usize(..values.len())].clone();
    for (inputs, count) in [(1, 40), (2, 100), (16, 20)] {
        let rows: BTreeMap<Vec<_>, _> =
            (0..count).map(|_| ((0..inputs).map(|_| draw()).collect(), draw())).collect();
        let cells = rows.iter().flat_map(|(at, value)| at.iter().chain([value])).cloned();
        let data = Table::from_rows(inputs + 1, cells.collect()).unwrap();
        let memorization = Memorization::new(&data).format(format).activation(activation);
        let network = verified(memorization.build(&Settings::new()), activation);
        assert!(boxes(&network) <= rows.len());

        let points = Table::from_rows(inputs, rows.keys().flatten().cloned().collect()).unwrap();
        let plainly = Settings::new().backend(Backend::Reference).every_point(true);
        let outputs = network.evaluate(None, &points, &plainly).unwrap();
        for (row, value) in rows.values().enumerate() {
            assert_eq!(outputs.row(row), [value.as_value().unwrap()], "{format}");
        }
    }
}

fn approximates(format: Format, activation: Activation) {
    built(approximation("sin(3*x)*y", "0.1", "0:1"), format, activation);
    built(approximation("sqrt(abs(x)) - x*y", "0.25", "-1:1"), format, activation);
    built(approximation("exp(x)", "0", "2:2.5:100"), format, activation);
    if let Some(largest) = format.largest() {
        // The thresholds and the values are as large as they come.
        let emax: i32 = largest.to_string().split_once('p').unwrap().1.parse().unwrap();
        let request = approximation("-x", &format!("0x1p{}", emax - 2), "all");
        assert!(boxes(&built(request, format, activation)) >= 6);
    }
}

#[test]
fn theorem_2_step_networks_memorize_with_unbounded_exponents() {
    unbounded_formats().into_iter().for_each(|format| memorizes(format, Step));
}

#[test]
fn theorem_3_step_networks_approximate_with_unbounded_exponents() {
    unbounded_formats().into_iter().for_each(|format| approximates(format, Step));
}

#[test]
fn theorem_5_relu_networks_memorize_with_unbounded_exponents() {
    unbounded_formats().into_iter().for_each(|format| memorizes(format, Relu));
}

#[test]
fn theorem_6_relu_networks_approximate_with_unbounded_exponents() {
    unbounded_formats().into_iter().for_each(|format| approximates(format, Relu));
}

#[test]
fn theorem_8_step_networks_memorize_with_bounded_exponents() {
    bounded_formats().into_iter().for_each(|format| memorizes(format, Step));
}

#[test]
fn theorem_9_step_networks_approximate_with_bounded_exponents() {
    bounded_formats().into_iter().for_each(|format| approximates(format, Step));
}

#[test]
fn theorem_10_relu_networks_memorize_with_bounded_exponents() {
    bounded_formats().into_iter().for_each(|format| memorizes(format, Relu));
}

#[test]
fn theorem_11_relu_networks_approximate_with_bounded_exponents() {
    bounded_formats().into_iter().for_each(|format| approximates(format, Relu));
}

#[test]
fn wide_formats_work() {
    for (name, eps) in [("fp32", "1e37"), ("fp64", "1e307"), ("fp128", "1e4931")] {
        for activation in [Step, Relu] {
            memorizes(format(name), activation);
            built(approximation("x*y", "0.2", "-1:1"), format(name), activation);
            built(approximation("2*x", eps, "all"), format(name), activation);
        }
    }
    built(approximation("exp(x)", "0", "1:0x1.00000000000000000000000001p0"), format("p112"), Relu);
}

#[test]
fn changing_one_weight_makes_verification_fail() {
    for (name, activation) in [("p4q5", Step), ("p4q5", Relu), ("p4", Step), ("p4", Relu)] {
        let network = built(approximation("x", "0", "1:3"), format(name), activation);
        for l in 0..network.layers().len() {
            let mut layers = network.layers().to_vec();
            let mut neurons = layers[l].neurons().to_vec();
            let n = neurons.len() / 2;
            let terms = neurons[n].terms().enumerate();
            let terms = terms.map(|(k, (i, w))| (i, if k == 0 { -w.clone() } else { w.clone() }));
            neurons[n] = Neuron::sparse(terms, neurons[n].bias().cloned());
            layers[l] = Layer::new(layers[l].activation(), neurons);
            let changed = Network::new(1, layers).unwrap();
            let question = Question::new(&changed)
                .arithmetic(format(name).into())
                .domain("1:3".parse().unwrap())
                .target("x".parse().unwrap())
                .claim(Claim::Eps(Real::ZERO));
            for report in [question.sweep(&Settings::new()), question.prove(&Settings::new())] {
                assert_eq!(report.unwrap().verdict, Some(Verdict::Violated), "{name}, layer {l}");
            }
        }
    }
}

/// The fewest cells for `target` on the fp16 values of [0, 1], found point by point.
fn fewest_cells(target: fn(f64) -> f64, eps: f64) -> usize {
    let values: Vec<_> = Format::FP16.values().map(Value::to_f64).collect();
    let (mut cells, mut open) = (0, 0..0);
    for v in values.iter().filter(|x| (0.0..=1.0).contains(*x)).map(|&x| target(x)) {
        let slack = eps + (v - Format::FP16.round(&v.try_into().unwrap()).to_f64()).abs();
        let serving =
            values.partition_point(|&c| v - c > slack)..values.partition_point(|&c| c - v <= slack);
        open = open.start.max(serving.start)..open.end.min(serving.end);
        if open.is_empty() {
            (cells, open) = (cells + 1, serving);
        }
    }
    cells
}

#[test]
fn one_input_takes_close_to_the_fewest_cells() {
    assert_eq!(fewest_cells(|x| (6.0 * x).sin(), 0.001), 1391);
    let check = |text: &str, target: fn(f64) -> f64| {
        for eps in ["0", "0.0001", "0.001", "0.03"] {
            let network = built(approximation(text, eps, "0:1"), Format::FP16, Step);
            let (cells, fewest) = (boxes(&network), fewest_cells(target, eps.parse().unwrap()));
            assert!(cells * 10 <= fewest * 11, "{text} within {eps}: {cells} against {fewest}");
        }
    };
    check("sin(6*x)", |x| (6.0 * x).sin());
    check("x*(1 - x)", |x| x * (1.0 - x));
    check("exp(x) - x - x^2/2", |x| x.exp() - x - x * x / 2.0);
}

#[test]
fn halving_eps_multiplies_the_parameters_by_about_two_to_the_d() {
    let cases = [
        ("sin(6*x)", 1, 0.01),
        ("sin(3*x)*y", 2, 0.06),
        ("(x - y)^2", 2, 0.06),
        ("x*y + z", 3, 0.2),
    ];
    for (target, d, coarsest) in cases {
        let parameters = [1.0, 2.0, 4.0].map(|finer| {
            let request = approximation(target, &(coarsest / finer).to_string(), "0:1");
            built(request, Format::FP32, Step).parameters() as f64
        });
        for pair in parameters.windows(2) {
            let growth = pair[1] / pair[0] / f64::from(1 << d);
            assert!((0.8..1.25).contains(&growth), "{target}: {parameters:?}");
        }
    }
}

#[test]
fn cells_share_faces_and_leave_ignored_inputs_whole() {
    let network = built(approximation("sin(3*x1)*x3", "0.02", "0:1"), Format::FP16, Step);
    let faces = network.layers()[0].neurons();
    assert!(faces.len() * 5 < boxes(&network));
    assert!(faces.iter().flat_map(Neuron::terms).all(|(input, _)| input % 2 == 1));
    assert_eq!(built(approximation("x15", "0.1", "0:1"), format("p4q5"), Relu).inputs(), 16);
}

#[test]
fn eps_zero_rounds_correctly() {
    let p4q5 = format("p4q5");
    let finite: Vec<Real> = p4q5.values().map(|x| x.try_into().unwrap()).collect();
    let (points, largest) =
        (Table::from_rows(1, finite).unwrap(), p4q5.largest().unwrap().to_f64());
    // These are ties, exact values and overflows.
    let network = built(approximation("1.5*x", "0", "all"), p4q5, Relu);
    let outputs = network.evaluate(None, &points, &Settings::new()).unwrap().to_f64().unwrap();
    for (x, output) in p4q5.values().zip(outputs) {
        let exact = (1.5 * x.to_f64()).clamp(-largest, largest);
        let nearest = p4q5.round(&exact.try_into().unwrap()).to_f64();
        assert_eq!((output - exact).abs(), (nearest - exact).abs(), "at {x}");
    }
    built(approximation("sin(pi*x)", "0", "-4:4"), p4q5, Step);
    built(approximation("x/y", "0", "-1:1:9,0.5:2"), p4q5, Relu);
    built(approximation("x*y", "0", "-1:1:9,0.5"), format("p23"), Relu);
    built(approximation("exp(x)", "0", "all"), format("p4q8"), Step);
}

#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap().push(message.to_owned());
    }
}

fn with_notices(build: impl Fn(&Settings) -> everyfloat::Result<Built>) -> (Built, String) {
    let notices = Arc::new(Notices::default());
    let built = build(&Settings::new().observer(notices.clone())).unwrap();
    (built, notices.0.lock().unwrap().join("\n"))
}

#[test]
fn other_formats_work_with_a_notice_or_say_what_fails() {
    for name in ["e2m1fn", "e4m3fn", "e4m3fnuz", "e5m2", "p3q4", "p7q4", "fp16"] {
        for activation in [Step, Relu] {
            let request = approximation("x/2", "0", "-6:6:25").format(format(name));
            let request = request.activation(activation);
            let (built, notices) = with_notices(|settings| request.build(settings));
            assert!(built.is_verified(), "{name}");
            assert_eq!(notices.contains("theorems don't cover"), name != "fp16", "{name}");
        }
    }
    assert!(refusal(&approximation("x", "0", "all").format(format("p4q3"))).contains("overflows"));
    let wide = table(6, "0 0 0 0 0 1  1 1 1 1 1 2");
    let error = Memorization::new(&wide).format(format("p1q5")).build(&Settings::new());
    assert!(error.unwrap_err().to_string().contains("count 5 inputs"));
}

#[test]
fn impossible_requests_are_refused() {
    let cases = [
        ("x*y*z", "1e-9", "0:1", "fp32", "--max-parameters"),
        ("x", "0", "0:1", "fp32", "need about"),
        ("exp(x)", "0", "0:1", "fp128", "--max-parameters"),
        ("x", "0", "0:1", "p10", "finite grid"),
        ("x", "-1", "0:1", "fp16", "0 or more"),
        ("z", "0.1", "0:1,0:1", "fp16", "only 2 entries"),
        ("1/(x - 0.375)", "0.1", "0:1", "fp32", "undefined at x0 = 0.375"),
        ("log(x*y)", "0.1", "0:1", "fp16", "undefined at x0 = 0"),
        ("x/abs(x)", "0.1", "-1:1", "p10", "undefined at x0 = 0"),
        ("x^0.00001", "0.1", "0:1", "p10", "too steep"),
        ("x^y", "0.1", "0:1", "p10", "jumps"),
    ];
    for (target, eps, domain, name, cause) in cases {
        let message = refusal(&approximation(target, eps, domain).format(format(name)));
        assert!(message.contains(cause), "{target}: {message}");
    }
    let request = approximation("x", "0.01", "0:1");
    let needed = built(request.clone(), Format::FP16, Relu).parameters() as u64;
    built(request.clone().max_parameters(needed), Format::FP16, Relu);
    assert!(refusal(&request.clone().max_parameters(needed - 1)).contains(&needed.to_string()));
    assert!(refusal(&request.activation(Activation::Tanh)).contains("`relu` or `step`"));
}

#[test]
fn building_can_be_stopped() {
    let request = approximation("sin(x)/x", "1e-6", "1e-9:1").format(Format::FP32);
    let settings = Settings::new().time_limit(Duration::ZERO);
    let error = request.max_parameters(u64::MAX).build(&settings).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Stopped);
}

#[test]
fn rows_are_rounded_counted_once_and_must_agree() {
    let data = table(2, "0.1 1  2 0.3  0.1 1  3 0");
    let (built, notices) = with_notices(|settings| Memorization::new(&data).build(settings));
    assert!(built.is_verified());
    assert_eq!(built.report.points, Some(3.into()));
    assert_eq!(notices, "values rounded to fp16: 3 of 8");

    for plain in ["1 2 3", "1 2 0  3 4 0"] {
        assert!(Memorization::new(&table(3, plain)).build(&Settings::new()).unwrap().is_verified());
    }
    let refused = [
        (table(2, "5 7  1 1  1.0001 2"), "row 2 and row 3 round to the same inputs"),
        (table(2, "1 1  5 7  1 2"), "row 1 and row 3 have the same inputs"),
        (table(2, "1 1  1e5 2"), "row 2: "),
        (table(1, "1 2"), "nothing to memorize"),
    ];
    for (data, cause) in refused {
        let message = Memorization::new(&data).build(&Settings::new()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn ten_thousand_rows_are_memorized() {
    let mut rng = fastrand::Rng::with_seed(2);
    let cells = (0..50_000).map(|_| (rng.f64() * 200.0 - 100.0).try_into().unwrap());
    let data = Table::from_rows(5, cells.collect()).unwrap();
    for format in [Format::FP16, Format::BF16, Format::FP32] {
        for activation in [Step, Relu] {
            let memorization = Memorization::new(&data).format(format).activation(activation);
            assert_eq!(boxes(&verified(memorization.build(&Settings::new()), activation)), 10_000);
        }
    }
}

#[test]
fn the_commands_save_only_a_verified_network() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "y,name,x\n7,a,1\n8,b,1.001\n");
    let before = sandbox.files();
    let memorize = "memorize rows.csv --columns x,y -o net.json";
    sandbox.refuses(&format!("{memorize} --format bf16"), "line 2 and line 3");
    sandbox.refuses(&format!("{memorize} --format fp16+ftz"), "without modifiers");
    // No precision can tell which way this tie falls.
    let tie = "approximate sqrt(2)^2*x*0.75 --eps 0 --domain 0x1.004p0 -o net.json";
    assert_says(&sandbox.run(tie, 3).stderr, "not written");
    sandbox.refuses("approximate x --eps 0.1 -o missing/net.json", "missing");
    assert_eq!(sandbox.files(), before);

    sandbox.run(memorize, 0);
    assert_eq!(sandbox.run("eval net.json --at 1.001", 0).stdout, "8 (0x1p+3)\n");
    sandbox.run("approximate -x^2 --eps 0.01 --domain -1:1 -o net.onnx", 0);
    let claim = "--domain -1:1 --target -x^2 --eps 0.01";
    sandbox.run(&format!("sweep net.onnx --format fp16 {claim} --every-point"), 0);
}
