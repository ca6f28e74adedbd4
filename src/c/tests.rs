//! Compiled C against the reference engine. `tests/it/c.rs` tests it as a user meets it.

use std::io::Write;
use std::process::Command;
use std::{fs, io};

use fastrand::Rng;

use super::ends::values_at;
use crate::model::random::parsed;
use crate::model::{
    Activation, Builtin, Code, Coding, Constant, Graph, Labels, Layer, Network, NeuronCodes, Node,
    Operator, Reduction, ValueId, random,
};
use crate::number::{Arithmetic, Binary, Format, Summation, Unary, Value};
use crate::program::Program;

/// Each file is compiled in one of these ways, which its length picks.
const COMPILERS: [&str; 7] = [
    "gcc -std=c99 -O0",
    "gcc -std=gnu99 -O3 -march=native -ffp-contract=fast",
    "clang -std=c99 -O0 -march=native -ffp-contract=fast",
    "gcc -std=c11 -Os",
    "clang -std=c99 -O2 -march=native -ffp-contract=fast",
    "gcc -std=c99 -O0 -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all",
    "gcc -std=gnu99 -O2 -march=native",
];

/// Runs `net` on the doubles in one file, and writes the outputs to another.
const MAIN: &str = r#"
#include <stdio.h>
#include "net.h"
int main(void) {
    FILE *from = fopen("inputs", "rb"), *to = fopen("outputs", "wb");
    double given[NET_INPUTS], got[NET_OUTPUTS];
    REAL x[NET_INPUTS], y[NET_OUTPUTS];
    while (fread(given, sizeof given, 1, from)) {
        for (int k = 0; k < NET_INPUTS; k++) x[k] = (REAL)given[k];
        net(x, y);
        for (int k = 0; k < NET_OUTPUTS; k++) got[k] = y[k];
        fwrite(got, sizeof got, 1, to);
    }
    return net_self_test();
}
"#;

fn has_compilers() -> bool {
    let is_missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
    let Some(tool) = ["gcc", "clang"].into_iter().find(is_missing) else { return true };
    assert!(std::env::var_os("EVERYFLOAT_REQUIRE_C").is_none(), "the tests of C need {tool}");
    // The test harness would hide what `eprintln!` prints.
    let notice = format!("SKIPPED a test of C, which needs {tool}\n");
    io::stderr().write_all(notice.as_bytes()).unwrap();
    false
}

/// Compares every bit at `points`, and returns the source. A failure leaves the files behind.
fn compare(network: &Network, points: &[Value]) -> String {
    let (files, mut folder) = (super::files(network, "net").unwrap(), tempfile::tempdir().unwrap());
    folder.disable_cleanup(true);
    let real = if files.header.contains("net(const float") { "float" } else { "double" };
    let given = |&x: &Value| if real == "float" { x.to_f32().into() } else { x };
    let points = Vec::from_iter(points.iter().map(given));
    let inputs = Vec::from_iter(points.iter().map(|x| x.to_f64()));
    for (name, bytes) in [
        ("net.c", files.source.as_bytes()),
        ("net.h", files.header.as_bytes()),
        ("main.c", MAIN.as_bytes()),
        ("inputs", bytemuck::cast_slice(&inputs)),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let compiler = COMPILERS[files.source.len() % COMPILERS.len()];
    let line =
        format!("{compiler} -Wall -Wextra -Werror -pedantic -DREAL={real} main.c net.c && ./a.out");
    let ran = Command::new("sh").args(["-c", &line]).current_dir(&folder).output().unwrap();
    let place = format!("{line}, in {}", folder.path().display());

    let (program, _) = Program::lower(network, None).unwrap();
    let bytes = fs::read(folder.path().join("outputs")).unwrap_or_default();
    let got = bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes));
    let wanted = values_at(&program, &program.outputs, &points);
    for (k, (got, wanted)) in got.zip(&wanted).enumerate() {
        let point = &points[k / network.outputs() * network.inputs()..][..network.inputs()];
        let (output, printed) = (k % network.outputs(), Value::from(got));
        assert!(
            got.to_bits() == wanted.to_f64().to_bits(),
            "output {output} at {point:?} is {printed}, not {wanted}: {place}"
        );
    }
    assert!(
        ran.status.success(),
        "{place}: {}\n{}",
        ran.status,
        String::from_utf8_lossy(&ran.stderr)
    );
    assert_eq!(bytes.len(), 8 * wanted.len());
    folder.disable_cleanup(false);
    files.source
}

/// Values of `format`, and now and then one that it has to round.
fn points(rng: &mut Rng, format: Format, count: usize) -> Vec<Value> {
    let value = |_| match rng.u8(..8) {
        0 => (rng.f64() * 2.0 - 1.0).into(),
        _ => random::value(rng, format),
    };
    (0..count).map(value).collect()
}

fn is_writable(network: &Network) -> bool {
    network.arithmetics(None).unwrap().iter().all(|own| {
        own.accumulator_format().is_bounded() && !matches!(own.summation(), Summation::Blocks(_))
    })
}

/// Builds a graph, a node at a time.
struct Builder {
    graph: Graph,
    next: ValueId,
}

impl Builder {
    fn new(inputs: usize) -> (Self, Vec<ValueId>) {
        let next = inputs as ValueId;
        (Self { graph: Graph { inputs, ..Graph::default() }, next }, (0..next).collect())
    }

    fn push(&mut self, operator: Operator, operands: &[&[ValueId]]) -> Vec<ValueId> {
        let operands = operands.iter().map(|operand| operand.to_vec()).collect();
        let (node, first) =
            (Node { operator, operands, own_type: None, is_pinned: false }, self.next);
        self.next += node.width(&self.graph.layers) as ValueId;
        self.graph.nodes.push(node);
        (first..self.next).collect()
    }

    fn layer(&mut self, layer: Layer, vectors: usize, x: &[ValueId]) -> Vec<ValueId> {
        self.graph.layers.push(layer);
        self.push(Operator::Layer { index: self.graph.layers.len() - 1, vectors, groups: 1 }, &[x])
    }

    fn requantized(&mut self, coding: &Coding, x: &[ValueId]) -> Vec<ValueId> {
        self.requantized_by(None, coding, x)
    }

    fn requantized_by(
        &mut self,
        builtin: Option<Builtin>,
        coding: &Coding,
        x: &[ValueId],
    ) -> Vec<ValueId> {
        let quantize = Operator::quantize(coding.clone(), builtin);
        let codes = self.push(quantize, &[x]);
        self.push(Operator::Dequantize(coding.clone()), &[&codes])
    }

    /// The patches of 3 × 3 in an image of `side` × `side`, whose channels change fastest.
    fn patches(&mut self, image: &[ValueId], side: usize) -> Vec<ValueId> {
        let values = vec![Constant::from(Value::ZERO)];
        let zero = self.push(Operator::Constants { values, saturate: false }, &[])[0];
        let channels = image.len() / (side * side);
        let source = |k: usize| {
            let (patch, channel, tap) = (k / (9 * channels), k / 9 % channels, k % 9);
            let [row, column] =
                [patch / side + tap / 3, patch % side + tap % 3].map(|at| at.wrapping_sub(1));
            if row < side && column < side {
                image[(row * side + column) * channels + channel]
            } else {
                zero
            }
        };
        (0..9 * image.len()).map(source).collect()
    }

    fn finish(self, outputs: Vec<ValueId>, arithmetic: Arithmetic) -> Network {
        let graph = Graph { outputs, ..self.graph };
        Network::of_graph(graph, Labels::default()).unwrap().with_arithmetic(arithmetic)
    }
}

/// Compares one in `every` of the networks of a seed.
fn compare_random_networks(seed: u64, every: usize) {
    let usual = parsed(
        "fp32 fp32+fma fp64 fp64+fma fp16 fp32+round=up+ftz fp64+round=odd+sat p30q8+fma bf16+acc=fp64 fp64+acc=fp32
        fixed16i6 fixed32i12+sat fixed20i4+acc=fixed32i20+fma posit32 posit16e1+acc=exact bf16+acc=exact
        fixed12i4+acc=posit16 fp32+acc=fixed24i8 hif8+round=odd+acc=exact fp16+quant=posit8 fp32+quant=fixed8i3",
    );
    let (rng, mut networks) = (&mut Rng::with_seed(seed), Vec::new());
    for arithmetic in random::arithmetics().chain(usual) {
        let kinds =
            [random::graph, random::chain, random::graph, random::layered, random::quantized_graph];
        let network = rng.choice(kinds).unwrap()(rng, arithmetic, 3, 3);
        networks.push(if rng.u8(..4) == 0 { random::calibrated(rng, network) } else { network });
    }
    networks.extend(random::scaled_arithmetics().map(|own| random::wide_chain(rng, own, 40)));
    networks.extend([Format::FP16, Format::FP32].map(|own| random::mixed_graph(rng, own, 3, 3)));
    networks.retain(|network| is_writable(network) && Program::lower(network, None).is_ok());
    assert!(networks.len() > 80);
    for network in networks.iter().step_by(every) {
        let format = network.arithmetic_or(None).unwrap().format();
        compare(network, &points(rng, format, 60 * network.inputs()));
    }
}

#[test]
fn random_networks_give_the_reference_bits() {
    if has_compilers() {
        compare_random_networks(0, 3);
    }
}

#[test]
#[ignore = "takes minutes"]
fn many_random_networks_give_the_reference_bits() {
    assert!(has_compilers());
    (1..6).for_each(|seed| compare_random_networks(seed, 1));
}

/// Each function, at ties where it has any, and at the ends of its range.
fn compare_functions(arithmetic: Arithmetic, count: usize) {
    use Unary::*;
    let number = Value::from;
    let powers = [3.0, -1.0, -2.0, 0.5, 1.5, 0.0, 0.3f32.into(), 1075.0, -1e30];
    let others = [
        Elu { alpha: number(1.0 + 2f64.powi(-11)) },
        Elu { alpha: number(1.5) },
        Selu { alpha: 1.673_263_2f32.into(), gamma: 1.050_701f32.into() },
        Celu { alpha: number(-0.75) },
        Swish { alpha: number(-0.1) },
        LeakyRelu { alpha: number(0.1) },
        HardSigmoid { alpha: 0.2f32.into(), beta: number(0.5) },
    ];
    let functions =
        Unary::ALL.into_iter().chain(others).chain(powers.map(|e| Pow { exponent: number(e) }));
    let (mut builder, x) = Builder::new(1);
    let outputs = functions.flat_map(|f| builder.push(Operator::Unary(f), &[&x])).collect();

    let (format, rng) = (arithmetic.format(), &mut Rng::with_seed(count as u64));
    let (smallest, largest) = (format.smallest().unwrap(), format.limit());
    let mut all = vec![smallest, format.advance(smallest, 2), largest, Value::INFINITY, Value::NAN];
    let edges = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 9.0, 14.0, 38.5, 103.5, 709.5, 745.0, 4096.0];
    all.extend(edges.map(number));
    // Its sigmoid is within 2^-72 of a tie of fp32, which no estimate in doubles can settle.
    all.push(number(1.5).scaled(-23));
    // The doubles that lie nearest to a multiple of π/2.
    all.extend([number(std::f64::consts::PI), number(6_381_956_970_095_103.0).scaled(797)]);
    all.extend((0..count).map(|_| number(rng.f64()).scaled(rng.i32(-3..6))));
    all.extend(points(rng, format, count));
    compare(
        &builder.finish(outputs, arithmetic),
        &Vec::from_iter(all.iter().flat_map(|&x| [x, -x])),
    );
}

#[test]
fn every_function_is_correctly_rounded() {
    if has_compilers() {
        parsed("fp32 fp64 fp16+ftz e4m3fn fixed12i8 posit12e3")
            .for_each(|arithmetic| compare_functions(arithmetic, 25));
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_function_is_correctly_rounded_at_many_points() {
    assert!(has_compilers());
    let arithmetics = parsed(
        "fp32 fp64 fp16 bf16+sat p30q8 p2q8 p40q11+ftz binary10p3se e2m1fn hif8 posit16 posit32e3
        fixed32i16+round=up fixed16i6+round=zero+sat fixed10i7+round=even fixed24i12+round=odd",
    );
    arithmetics.for_each(|arithmetic| compare_functions(arithmetic, 2000));
}

#[test]
fn every_operation_rounds_in_every_mode() {
    if !has_compilers() {
        return;
    }
    let names =
        "fp32+fma fp64+fma fp16+round=away+fma e4m3fn+round=down+fma p23q8+round=odd+fma+ftz
        fp32+round=zero+fma fp64+round=up+fma p40q6+sat+fma posit32e3+fma posit6e3 posit5e0+sat
        hif8+round=even+fma fixed32i4+round=away+fma fixed12i8+round=zero fixed9i3+sat+round=up
        fp64+acc=fixed12i5+round=zero+fma fp64+acc=exact posit32+acc=exact";
    for arithmetic in parsed(names) {
        let (format, rng) = (arithmetic.format(), &mut Rng::with_seed(1));
        let (mut builder, x) = Builder::new(2);
        let apply = |operator| builder.push(Operator::Binary(operator), &[&x[..1], &x[1..]]);
        let mut outputs = Vec::from_iter(Binary::ALL.into_iter().flat_map(apply));
        let weight = |rng: &mut Rng| crate::Real::of(random::value(rng, format));
        let neuron = |_| crate::Neuron::dense(vec![weight(rng), weight(rng)], None);
        outputs.extend(builder.layer(
            Layer::new(Activation::None, (0..8).map(neuron).collect()),
            1,
            &x,
        ));
        // Few bits at nearby sizes make ties and cancel.
        let mut all = points(rng, format, 2000);
        let reach = format.fraction_bits() as i32 + 3;
        all.extend(
            (0..2000).map(|_| Value::from(f64::from(rng.i8(-7..=7))).scaled(rng.i32(-reach..3))),
        );
        let specials = [Value::INFINITY, -Value::INFINITY, Value::NAN, Value::ZERO, -Value::ONE];
        all.extend(specials.iter().flat_map(|&a| specials.map(|b| [a, b])).flatten());
        compare(&builder.finish(outputs, arithmetic), &all);
    }
}

/// Each kind of step that has a form on codes, with all their results among the outputs.
fn fixed_point_network(rng: &mut Rng, arithmetic: Arithmetic) -> Network {
    let (format, (mut builder, x)) = (arithmetic.format(), Builder::new(6));
    let number =
        |rng: &mut Rng| crate::Real::of(format.round(&crate::Real::of(random::value(rng, format))));
    let layer = |rng: &mut Rng, activation| {
        let neuron = |_| {
            let weights = (0..6).map(|_| number(rng)).collect();
            crate::Neuron::dense(weights, Some(number(rng)))
        };
        Layer::new(activation, (0..6).map(neuron).collect())
    };
    let hidden = builder.layer(layer(rng, Activation::Relu), 1, &x);
    let y = builder.layer(layer(rng, Activation::None), 1, &hidden);
    let divisors = [format.lowest(), format.advance(Value::ZERO, 3), -format.smallest().unwrap()];
    let values = divisors.map(Constant::from).to_vec();
    let divisors = builder.push(Operator::Constants { values, saturate: false }, &[]).repeat(2);
    let mut outputs = [&hidden[..], &y].concat();
    let has_one = format.round(&1.into()) == Value::ONE;
    for operator in Binary::ALL {
        if has_one || !matches!(operator, Binary::Less | Binary::LessOrEqual | Binary::Equal) {
            let other = if operator == Binary::Div { &divisors } else { &y };
            outputs.extend(builder.push(Operator::Binary(operator), &[&x, other]));
        }
    }
    let leaky = Unary::LeakyRelu { alpha: (-1.3f32).into() };
    let tabulated = (format.bits() <= Some(12)).then_some(Unary::Tanh);
    let functions = [Unary::Neg, Unary::Abs, leaky].into_iter().chain(tabulated);
    for function in functions.chain(has_one.then_some(Unary::Step)) {
        outputs.extend(builder.push(Operator::Unary(function), &[&x]));
    }
    for reduction in [Reduction::Sum, Reduction::Mean, Reduction::Min] {
        outputs.extend(builder.push(Operator::Reduce { reduction, length: 3 }, &[&x]));
    }
    if has_one {
        outputs.extend(builder.push(Operator::Where, &[&hidden, &x, &y]));
    }
    builder.finish(outputs, arithmetic)
}

#[test]
fn fixed_point_gives_the_reference_bits_on_codes() {
    if !has_compilers() {
        return;
    }
    let names = "fixed16i6 fixed32i12+round=even fixed8i-2+round=zero+fma fixed5i7+round=odd+sat
        fixed12i4+round=away+acc=fixed20i14+order=bias-first fixed24i8+acc=exact+round=up
        fixed8i3+sat+acc=fixed6i4+order=pairwise";
    for arithmetic in parsed(names) {
        let (format, rng) = (arithmetic.format(), &mut Rng::with_seed(7));
        let mut all = points(rng, format, 6 * 300);
        all.extend(points(rng, Format::BF16, 6 * 50));
        let source = compare(&fixed_point_network(rng, arithmetic), &all);
        let (integers, _) = source.split_once("#ifndef NET_NO_FLOAT").expect("it has codes");
        let mut words = integers.split(|c: char| !c.is_alphanumeric());
        assert!(!words.any(|word| ["float", "double"].contains(&word)), "{arithmetic}");
    }
}

#[test]
fn fixed_point_that_needs_floats_has_no_codes_and_says_so() {
    // The exact sum of two products of 32 bits can reach 2^63.
    for (arithmetic, operator) in [
        ("fixed32i2+acc=exact", None),
        ("fixed16i6+acc=fp32", None),
        ("fixed8i4", Some(Unary::Log)),
        ("fixed17i4", Some(Unary::Tanh)),
    ] {
        let (mut builder, x) = Builder::new(2);
        let neuron = crate::Neuron::dense(vec![(-2).into(); 2], None);
        let y = builder.layer(Layer::new(Activation::None, vec![neuron]), 1, &x);
        let y = operator.map_or(y.clone(), |own| builder.push(Operator::Unary(own), &[&y]));
        let files = super::files(&builder.finish(y, arithmetic.parse().unwrap()), "net").unwrap();
        assert!(!files.header.contains("net_codes"), "{arithmetic}");
        assert!(files.notices[0].contains("there is no net_codes"), "{arithmetic}");
    }
}

/// Results on either side of 2^113 steps, and quotients whose last bits lie far below their first.
#[test]
fn huge_results_wrap_or_are_nan() {
    if !has_compilers() {
        return;
    }
    let [cube, power] = [3.0, -7.0].map(|exponent| Unary::Pow { exponent: exponent.into() });
    for arithmetic in parsed("fixed32i-30+round=even fixed16i40") {
        let (format, (mut builder, x)) = (arithmetic.format(), Builder::new(1));
        let leaky = Unary::LeakyRelu { alpha: Value::from(3.0).scaled(100) };
        let functions = [Unary::Reciprocal, Unary::Exp, cube, power, leaky];
        let outputs = functions.into_iter().flat_map(|f| builder.push(Operator::Unary(f), &[&x]));
        let mut outputs = Vec::from_iter(outputs);
        let values = vec![Constant::from(format.limit())];
        let largest = builder.push(Operator::Constants { values, saturate: false }, &[]);
        outputs.extend(builder.push(Operator::Binary(Binary::Div), &[&largest, &x]));
        let places = format.last_place()..=format.lowest().exponent();
        let all = places.flat_map(|at| [1.0, -1.0, 3.0, -7.0].map(|x| Value::from(x).scaled(at)));
        compare(&builder.finish(outputs, arithmetic), &Vec::from_iter(all));
    }
}

/// Neurons with so many weights of so many bits, which read codes of the coding `before`.
fn coded_layer(rng: &mut Rng, neurons: usize, weights: (usize, u32), before: &Coding) -> Layer {
    let neuron = |_| random::coded_neuron(rng, weights, Some(before.scale(0)));
    Layer::new(Activation::None, (0..neurons).map(neuron).collect())
}

/// A padded convolution, a function, pooling and a dense layer, each between codes.
fn network_of_integers(
    rng: &mut Rng,
    (code, bits): (&str, u32),
    side: usize,
    arithmetic: &str,
) -> Network {
    let code: Code = code.parse().unwrap();
    let [least, most] = code.range().unwrap();
    let coding = |rng: &mut Rng, reach: f32| {
        // A power of two makes ties.
        let scale =
            reach / (most - least + 1) as f32 * if rng.bool() { 1.0 } else { 0.5 + rng.f32() };
        Coding::new(code, vec![scale.into()], vec![rng.i32(least / 2 + most / 4..=most / 2)])
    };
    let [first, second, third, last] = [4.0, 16.0, 2.0, 64.0].map(|reach| coding(rng, reach));
    let (mut builder, x) = Builder::new(2 * side * side);
    let x = builder.requantized(&first, &x);
    let x = builder.patches(&x, side);
    let x = builder.layer(coded_layer(rng, 4, (18, bits), &first), side * side, &x);
    let mut x = builder.requantized(&second, &x);
    if most < 1 << 8 {
        x = builder.push(Operator::Unary(Unary::Tanh), &[&x]);
        x = builder.requantized(&third, &x);
        x = builder.push(Operator::Reduce { reduction: Reduction::Max, length: 4 }, &[&x]);
        x = builder.requantized(&third, &x);
    }
    let before = if most < 1 << 8 { &third } else { &second };
    let x = builder.layer(coded_layer(rng, 3, (x.len(), bits), before), 1, &x);
    let outputs = builder.requantized(&last, &x);
    builder.finish(outputs, arithmetic.parse().unwrap())
}

#[test]
fn models_of_integers_give_the_reference_bits() {
    if !has_compilers() {
        return;
    }
    // The sums of the last three pass 2^24, so the program has them in pieces or as exact sums.
    let rng = &mut Rng::with_seed(2);
    for (kind, side) in [
        (("int8", 8), 4),
        (("uint8", 8), 3),
        (("int4", 4), 5),
        (("int8", 10), 24),
        (("int8", 16), 4),
        (("int16", 8), 4),
    ] {
        let network = network_of_integers(rng, kind, side, "fp32+qdq=fused");
        let source = compare(&network, &points(rng, Format::FP16, 20 * network.inputs()));
        assert!(source.contains("net_codes("), "{kind:?}");
    }
    let network = network_of_integers(rng, ("int8", 8), 5, "fp32");
    assert!(!compare(&network, &points(rng, Format::FP16, 500)).contains("net_codes"));
}

/// Products that fp32 rounds onto a tie of the codes, from sums that it may have rounded already.
#[test]
fn a_rescaled_sum_rounds_as_often_as_in_fp32() {
    if !has_compilers() {
        return;
    }
    let (rng, (mut builder, x)) = (&mut Rng::with_seed(6), Builder::new(1));
    let coding = Coding::new("int8".parse().unwrap(), vec![Value::ONE], vec![0]);
    let neuron = |_| {
        let bias = rng.i32(200..400) << rng.choice([0, 16, 17, 18, 22]).unwrap();
        let scale =
            Value::from(((f64::from(rng.i8(..)) + 0.5) / f64::from(bias + rng.i32(-9..9))) as f32);
        let mut neuron = random::coded_neuron(rng, (1, 8), Some(Value::ONE));
        *neuron.codes.as_deref_mut().unwrap() =
            NeuronCodes { weights: vec![1], scale, bias: Some((bias, scale)) };
        neuron
    };
    let x = builder.requantized(&coding, &x);
    let sums = builder.layer(Layer::new(Activation::None, (0..200).map(neuron).collect()), 1, &x);
    let outputs = builder.requantized(&coding, &sums);
    let network = builder.finish(outputs, "fp32+qdq=fused".parse().unwrap());
    let all = Vec::from_iter((-64..64).map(|code| Value::from(f64::from(code))));
    assert!(compare(&network, &all).contains("ef_to_24_bits(sum)"));
}

#[test]
fn a_convolution_needs_no_table_of_its_terms() {
    let network = network_of_integers(&mut Rng::with_seed(3), ("int8", 8), 40, "fp32+qdq=fused");
    let source = super::files(&network, "net").unwrap().source;
    let tables = source
        .lines()
        .filter(|line| line.starts_with("static const int") && line.contains("ef_node"));
    let length = |line: &str| line.split(['[', ']']).nth(1).unwrap().parse::<usize>().unwrap();
    let others: usize = tables.filter(|line| !line.contains("weights")).map(length).sum();
    assert!((256..600).contains(&others), "{others}");
}

/// Every kernel of `runtime`, each with its results among the outputs.
fn tflite_network(rng: &mut Rng, runtime: &str, side: usize) -> Network {
    use Builtin::*;
    let int8 =
        |scale: f32, zero| Coding::new("int8".parse().unwrap(), vec![scale.into()], vec![zero]);
    let coding =
        |rng: &mut Rng, reach: f32| int8(reach / 256.0 * (0.5 + rng.f32()), rng.i32(-50..50));
    let [first, second, third] = [4.0, 16.0, 20.0 * side as f32].map(|reach| coding(rng, reach));
    let (mut builder, x) = Builder::new(2 * side * side);
    let x = builder.requantized_by(Some(Quantize), &first, &x);
    let patches = builder.patches(&x, side);
    let y = builder.layer(coded_layer(rng, 2, (18, 8), &first), side * side, &patches);
    let y = builder.requantized_by(Some(Conv2d), &second, &y);
    let sums = builder.layer(coded_layer(rng, 3, (y.len(), 8), &second), 1, &y);
    let mut outputs = builder.requantized_by(Some(FullyConnected), &third, &sums);
    let reduce = |reduction| Operator::Reduce { reduction, length: 6 };
    let kernels = [
        (Add, Operator::Binary(Binary::Add), coding(rng, 16.0)),
        (Sub, Operator::Binary(Binary::Sub), coding(rng, 8.0)),
        (Tanh, Operator::Unary(Unary::Tanh), int8(1.0 / 128.0, 0)),
        (MaxPool2d, reduce(Reduction::Max), second.clone()),
        (AveragePool2d, reduce(Reduction::Mean), second.clone()),
        (Mul, Operator::Binary(Binary::Mul), coding(rng, 16.0)),
        (Mean, reduce(Reduction::Mean), coding(rng, 8.0)),
        (Softmax, Operator::Softmax { length: 3, log: false }, int8(1.0 / 256.0, -128)),
        (Softmax, Operator::Softmax { length: 48, log: false }, int8(1.0 / 256.0, -128)),
    ];
    for (builtin, operator, coding) in
        kernels.into_iter().take(if runtime == "litert" { 5 } else { 9 })
    {
        let count = if matches!(operator, Operator::Binary(_)) { 2 } else { 1 };
        let results = builder.push(operator, &[&y[..48], &x[..48]][..count]);
        outputs.extend(builder.requantized_by(Some(builtin), &coding, &results));
    }
    builder.finish(outputs, runtime.parse().unwrap())
}

#[test]
fn the_kernels_of_tensorflow_lite_give_the_reference_bits() {
    if !has_compilers() {
        return;
    }
    let rng = &mut Rng::with_seed(4);
    for (runtime, side) in [("tflite-micro", 5), ("tflite-micro", 25), ("litert", 25)] {
        let mut network = tflite_network(rng, runtime, side);
        let all = points(rng, Format::FP16, 500 / side * network.inputs());
        assert!(compare(&network, &all).contains("net_codes("), "{runtime}");
        if side == 5 {
            // With an output that has no code, the kernels run on floats.
            std::sync::Arc::make_mut(&mut network.graph).outputs.push(0);
            assert!(!compare(&network, &all).contains("net_codes("));
        }
    }
}

#[test]
fn the_routines_of_onnxruntime_give_the_reference_bits() {
    if !has_compilers() {
        return;
    }
    let (rng, (mut builder, x)) = (&mut Rng::with_seed(5), Builder::new(270));
    let functions = [Unary::Tanh, Unary::Sigmoid, Unary::Erf, Unary::Gelu, Unary::GeluTanh];
    let mut outputs =
        Vec::from_iter(functions.into_iter().flat_map(|f| builder.push(Operator::Unary(f), &[&x])));
    outputs.extend(builder.push(Operator::Softmax { length: 5, log: false }, &[&x]));
    let norm = Operator::LayerNorm { length: 18, epsilon: 1e-5f32.into(), inner_type: None };
    outputs.extend(builder.push(norm, &[&x, &x, &x]));
    let neuron = |_| random::coded_neuron(rng, (270, 8), Some(Value::ONE));
    outputs.extend(builder.layer(
        Layer::new(Activation::None, (0..3).map(neuron).collect()),
        1,
        &x,
    ));
    let mut network = builder.finish(outputs, "onnxruntime".parse().unwrap());
    network.labels.onnxruntime = crate::model::Vetting::Passed(Vec::new());
    let all =
        [Format::FP32, Format::ieee(23, 4)].map(|format| points(rng, format, 10 * 270)).concat();
    compare(&network, &all);
}
