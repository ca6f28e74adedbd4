//! Lowered layers, against the definitions written out plainly on exact numbers.

use fastrand::Rng;

use crate::engine::reference::Machine;
use crate::model::{Activation, Graph, Labels, Layer, Network, Neuron, Node, Operator, random};
use crate::number::{
    Arithmetic, Format, Mode, Quantizer, Rational, Real, Rounding, Scaling, Summation, Value,
};
use crate::program::Program;

/// A row or a vector: each value with its place.
type Placed = Vec<(usize, Value)>;

fn exactly() -> Rounding {
    Rounding::new(Format::FP128, Mode::Even)
}

fn amax<'a>(values: impl IntoIterator<Item = &'a (usize, Value)>) -> Value {
    values.into_iter().map(|(_, value)| value.abs()).max().unwrap_or(Value::ZERO)
}

/// The outer scale of a `row` of a tensor whose amax is `whole`, and its operands.
fn recode(quantizer: Option<Quantizer>, whole: Value, row: &Placed) -> (Value, Vec<Value>) {
    let Some(quantizer) = quantizer else { return (Value::ONE, row.iter().map(|v| v.1).collect()) };
    let (element, fp32) = (quantizer.rounding(), Rounding::SINGLE);
    let max = element.format.limit();
    let outer = |amax: Value, max| match fp32.div(amax, max) {
        _ if !amax.is_finite() => Value::NAN,
        Value::ZERO => Value::ONE,
        scale => scale,
    };
    let scale = match quantizer.scaling {
        Some(Scaling::Row) => outer(amax(row), max),
        Some(Scaling::Tensor) => outer(whole, max),
        Some(Scaling::Nv) => outer(whole, 2688f32.into()),
        _ => Value::ONE,
    };
    let operand = |&(place, v): &(usize, Value)| {
        let length = quantizer.block_length().unwrap_or(usize::MAX);
        let amax = amax(row.iter().filter(|(other, _)| other / length == place / length));
        match quantizer.scaling {
            None => element.round(v),
            Some(Scaling::Row | Scaling::Tensor) => element.round(fp32.div(v, scale)),
            _ if !amax.is_finite() => Value::NAN,
            Some(Scaling::Nv) => {
                let wanted = fp32.div(fp32.div(amax, 6f32.into()), scale);
                let held = if wanted.is_nan() {
                    wanted
                } else {
                    wanted.clamp(0.015625f32.into(), 448f32.into())
                };
                let x = Rounding::new(Format::E4M3FN, Mode::Even).round(held);
                let clamp = |v: Value| if v.is_nan() { v } else { v.min(Format::FP32.limit()) };
                let factor = clamp(fp32.div(clamp(fp32.div(Value::ONE, scale)), x));
                exactly().mul(x, element.round(fp32.mul(v, factor)))
            }
            Some(scaling) => {
                let exponent = match scaling {
                    Scaling::Mx => amax.exponent().saturating_sub(max.exponent()),
                    _ => (-127..127).find(|&k| amax <= max.scaled(k)).unwrap_or(127),
                };
                let exponent = exponent.clamp(-127, 127);
                element.round(v.scaled(-exponent)).scaled(exponent)
            }
        }
    };
    (scale, row.iter().map(operand).collect())
}

/// The results of a layer of these `rows` and `biases`, summed first to last or exactly.
fn by_definition(
    arithmetic: &Arithmetic,
    rows: &[Placed],
    biases: &[Value],
    x: &[Value],
    calibrated: Option<Value>,
) -> Vec<Value> {
    let (fp32, [weights, activations]) = (Rounding::SINGLE, arithmetic.quantizers());
    let vector = Placed::from_iter(x.iter().copied().enumerate());
    let (s_x, x) = recode(activations, calibrated.unwrap_or(amax(&vector)), &vector);
    let is_exact =
        [weights, activations].iter().all(|q| q.is_some_and(|q| q.element.is_integers()));
    let sums = arithmetic.scaled_sums();
    let (accumulator, is_fused) =
        (sums.accumulator(), matches!(sums.summation(), Summation::Chain { fused: true, .. }));
    let result = |(row, &bias): (&Placed, &Value)| {
        let (s_w, w) = recode(weights.filter(|q| q.is_scaled()), amax(rows.iter().flatten()), row);
        let terms = w.into_iter().zip(row.iter().map(|&(place, _)| x[place]));
        let t = match is_exact {
            true if terms.clone().any(|(_, x)| x.is_nan()) => Value::NAN,
            true => {
                let products = terms.map(|(w, x)| w.to_rational() * x.to_rational());
                fp32.round_rational(&products.fold(Rational::ZERO, |sum, product| sum + product))
            }
            false => fp32.round(terms.fold(Value::ZERO, |sum, (w, x)| match is_fused {
                true => accumulator.mul_add(w, x, sum),
                false => accumulator.add(sum, accumulator.mul(w, x)),
            })),
        };
        arithmetic.result().round(fp32.add(fp32.mul(t, fp32.mul(s_w, s_x)), bias))
    };
    rows.iter().zip(biases).map(result).collect()
}

#[test]
fn a_scaled_layer_follows_its_definition_all_over_the_range() {
    let (mut finite, mut all) = (0, 0);
    for (seed, arithmetic) in random::scaled_arithmetics().enumerate() {
        let sums = arithmetic.scaled_sums();
        if !matches!(sums.summation(), Summation::Chain { bias_first: false, .. }) {
            continue;
        }
        let mut rng = Rng::with_seed(seed as u64);
        let (format, loading) = (arithmetic.format(), arithmetic.nearest());
        for case in 0..24 {
            let width = [2, 7, 33, 70, 100][case % 5];
            let row = |_| {
                let (values, is_dense) = (random::tensor(&mut rng, format, width, 100), rng.bool());
                let held = values
                    .into_iter()
                    .map(|value| arithmetic.load_weight(&Real::of(value)).unwrap().value);
                Placed::from_iter(held.enumerate().filter(|_| is_dense || rng.bool()))
            };
            let rows = Vec::from_iter((0..3).map(row));
            let biases =
                Vec::from_iter((0..3).map(|_| loading.round(random::value(&mut rng, format))));
            let neuron = |(row, &bias): (&Placed, &Value)| {
                Neuron::sparse(
                    row.iter().map(|&(place, w)| (place, Real::of(w))),
                    Some(Real::of(bias)),
                )
            };
            let layer =
                Layer::new(Activation::None, rows.iter().zip(&biases).map(neuron).collect());
            let network = Network::new(width, vec![layer]).unwrap();
            if network.matrix_layers().next().is_none() {
                continue;
            }
            let network =
                if case % 3 == 0 { random::calibrated(&mut rng, network) } else { network };
            let calibrated = network.calibration().map(|calibration| calibration.amax[0]);
            let program = Program::lower(&network, Some(arithmetic)).unwrap().0;
            let mut machine = Machine::new(&program);
            for _ in 0..8 {
                let mut x = random::tensor(&mut rng, format, width, 127);
                if rng.u8(..8) == 0 {
                    x[rng.usize(..width)] = rng.choice([Value::INFINITY, Value::NAN]).unwrap();
                }
                x.iter_mut().for_each(|value| *value = loading.round(*value));
                machine.run_untraced(&x);
                let expected = by_definition(&arithmetic, &rows, &biases, &x, calibrated);
                assert_eq!(
                    Vec::from_iter(machine.outputs()),
                    expected,
                    "{arithmetic}: {rows:?} at {x:?}"
                );
                finite += expected.iter().filter(|value| value.is_finite()).count();
                all += expected.len();
            }
        }
    }
    assert!(finite * 2 > all && finite < all, "{finite} of {all}");
}

/// Rows of every length and width of code take every way to an exact sum, with and without biases.
#[test]
fn a_fused_layer_follows_its_definition() {
    let (mut rng, mut unsaturated) = (Rng::with_seed(0), 0);
    for _ in 0..300 {
        let (before, mut after) = (random::coding(&mut rng, 1), random::coding(&mut rng, 2));
        let (Some(range), Some([least, most])) = (before.code.range(), after.code.range()) else {
            continue;
        };
        let (width, bits) =
            (rng.choice([2u32, 30, 700, 3000]).unwrap(), rng.choice([4, 8, 12, 16]).unwrap());
        after.scales.iter_mut().for_each(|scale| *scale = scale.scaled(width.ilog2() as i32 / 2));
        let unit = rng.bool().then(|| before.scale(0));
        let neurons = Vec::from_iter(
            (0..2).map(|_| random::coded_neuron(&mut rng, (width as usize, bits), unit)),
        );
        let operators = [
            Operator::quantize(before.clone(), None),
            Operator::Dequantize(before.clone()),
            Operator::Layer { index: 0, vectors: 1, groups: 1 },
            Operator::Quantize {
                coding: after.clone(),
                saturate: true,
                is_fused: true,
                inner_type: None,
                builtin: None,
            },
        ];
        let node = |(n, operator): (u32, Operator)| {
            let operand = n * width..n * width + if n < 3 { width } else { 2 };
            Node { operator, operands: vec![operand.collect()], own_type: None, is_pinned: false }
        };
        let graph = Graph {
            inputs: width as usize,
            layers: vec![Layer::new(Activation::None, neurons.clone())],
            nodes: (0..).zip(operators).map(node).collect(),
            outputs: vec![3 * width + 2, 3 * width + 3],
            input_type: Some(Format::FP32),
        };
        let program =
            Program::lower(&Network::of_graph(graph, Labels::default()).unwrap(), None).unwrap().0;
        let x = Vec::from_iter((0..width).map(|_| rng.f32() * 8.0 - 4.0));
        let mut machine = Machine::new(&program);
        machine.run_untraced(&Vec::from_iter(x.iter().map(|&x| Value::from(x))));

        let (s_x, z_x) = (before.scale(0).to_f32(), before.zero_point(0));
        let centred =
            |x: &f32| ((x / s_x).round_ties_even() as i32 + z_x).clamp(range[0], range[1]) - z_x;
        for (k, (neuron, found)) in neurons.iter().zip(machine.outputs()).enumerate() {
            let codes = neuron.codes.as_ref().unwrap();
            let products = x
                .iter()
                .map(centred)
                .zip(&codes.weights)
                .map(|(x, &w)| i64::from(x) * i64::from(w));
            let sum = products.sum::<i64>() + i64::from(codes.bias.map_or(0, |(code, _)| code));
            let factor = (s_x * codes.scale.to_f32()) / after.scale(k).to_f32();
            let code = ((sum as f32 * factor).round_ties_even() as i32)
                .saturating_add(after.zero_point(k));
            assert_eq!(
                found.to_f64(),
                f64::from(code.clamp(least, most)),
                "{before:?} {after:?} {bits} {width}"
            );
            unsaturated += usize::from(least < code && code < most);
        }
    }
    assert!(unsaturated > 100, "{unsaturated}");
}

fn outputs(network: &str, arithmetic: &str, point: &[f64]) -> Vec<f64> {
    let network = Network::from_json(network).unwrap();
    let program = Program::lower(&network, arithmetic.parse().ok()).unwrap().0;
    let mut machine = Machine::new(&program);
    machine.run_untraced(&Vec::from_iter(point.iter().map(|&x| Value::from(x))));
    machine.outputs().map(Value::to_f64).collect()
}

fn one_neuron(weights: &str, bias: &str) -> String {
    let inputs = weights.split(',').count();
    format!(
        r#"{{"version": 1, "inputs": {inputs}, "layers": [
            {{"activation": "none", "neurons": [{{"weights": [{weights}], "bias": {bias}}}]}}]}}"#
    )
}

#[test]
fn a_bias_that_comes_after_meets_a_rounded_sum() {
    // 1 + 2^-11 is a tie in fp16, which the bias would break if it came before the rounding.
    let (network, point) = (one_neuron("1, 1", r#""0x1p-12""#), [1.0, 2f64.powi(-11)]);
    assert_eq!(outputs(&network, "fp16+acc=fp32", &point), [1.0 + 2f64.powi(-10)]);
    assert_eq!(outputs(&network, "fp16+acc=fp32+bias=after", &point), [1.0]);
}

#[test]
fn bare_activations_saturate_but_only_in_matrix_layers() {
    let arithmetic = "fp16+activations=e4m3fn";
    assert_eq!(outputs(&one_neuron("1, 1", "0"), arithmetic, &[1000.0, 1.1]), [449.0]);
    assert_eq!(outputs(&one_neuron("1", "0"), arithmetic, &[1000.0]), [1000.0]);
    assert_eq!(outputs(&one_neuron("1", "0"), "fp16+quant=mxfp4", &[1000.0]), [1000.0]);
}

#[test]
fn an_activation_that_rounds_up_to_2_to_the_128_is_still_exact() {
    let (network, top) = (one_neuron("0.25, 0", "0"), Format::BF16.limit().to_f64());
    assert_eq!(outputs(&network, "e4m3fn/mx-up", &[top, 0.0]), [2f64.powi(126)]);
    let huge = Network::from_json(&one_neuron("3e38, 0", "0")).unwrap();
    let refusal = Program::lower(&huge, "e4m3fn/mx-up".parse().ok()).unwrap_err();
    assert!(refusal.to_string().contains("use `/mx`"), "{refusal}");
}

#[test]
fn nvfp4_stays_finite_near_zero() {
    let arithmetic = "nvfp4".parse().ok();
    for weights in ["1, 1", r#""0x1p-125", 0"#] {
        let network = Network::from_json(&one_neuron(weights, "0")).unwrap();
        let program = Program::lower(&network, arithmetic).unwrap().0;
        let mut machine = Machine::new(&program);
        for x in (-133..=0).map(Value::power_of_two) {
            assert!(machine.run_untraced(&[x, Value::ZERO]), "{weights} at {x}");
            assert!(machine.outputs().all(|y| Value::ZERO <= y && y <= x), "{weights} at {x}");
        }
    }
}
