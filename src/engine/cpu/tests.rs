use super::carrier::{MAX_POINTS, load, points, store};
use super::nearest::Nearest;
use super::simd::Simd;
use super::*;
use crate::engine::tests::draw::{Draw, neuron};
use crate::engine::tests::{EverySet, assert_matches_reference};
use crate::engine::{Lane, Points};
use crate::model::{Activation, Layer, Network, Neuron, random};
use crate::number::{Arithmetic, Binary, Overflow, Value};
use crate::program::{Instruction, Sum, Zip};

#[test]
fn each_arithmetic_gets_the_narrowest_exact_carrier() {
    let baseline = InstructionSet::available().last().unwrap();
    let kind = |name: &str| {
        let layer = Layer::new(Activation::None, vec![Neuron::dense(vec![1.into()], None)]);
        let arithmetic = name.parse().unwrap();
        let program =
            Program::lower(&Network::new(1, vec![layer]).unwrap(), Some(arithmetic)).unwrap().0;
        let is_fast =
            Fast::<f64>::new(&arithmetic).is_some() || Fast::<f32>::new(&arithmetic).is_some();
        can_run(&program).then(|| (if runs_in_f32(&program, baseline) { 32 } else { 64 }, is_fast))
    };
    let kinds = [
        (Some((32, true)), "fp16 tf32+ftz e4m3fn+sat fp32+fma p6q8+fma p21q8+acc=fp32"),
        (Some((64, true)), "p11q5 p23q7 bf16+fma p15q8+fma p22q8+acc=fp32 fp32+acc=fp64 fp64+sat"),
        (Some((32, false)), "p11q5+round=up fp16+acc=bf16 fp32+order=pairwise tf32+unit=a100"),
        (
            Some((64, false)),
            "p16q8+fma p12q5+round=up fp16+acc=fp32+round=zero fp64+order=pairwise",
        ),
        (None, "p24q8 p10q9 p10 fp128 fp64+round=up fp64+acc=fp32 fp16+acc=fp128"),
    ];
    for (expected, names) in kinds {
        for name in names.split(' ') {
            assert_eq!(kind(name), expected, "{name}");
        }
    }
}

/// Ties, and the ends of a binade, are where splitting tricks go wrong.
#[test]
fn every_significand_rounds_to_nearest_even() {
    for p in [1, 2, 7, 10] {
        dispatch!(InstructionSet::chosen(), simd => check_significands(simd, p));
    }
}

#[inline(always)]
fn check_significands<S: Simd>(simd: S, p: u32) {
    let nearest = Nearest::<f32>::new(Rounding::new(Format::ieee(p, 8), Mode::Even));
    let (shift, count) = (23 - p, points::<S, f32>());
    let even = |bits: u32| (bits + (1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift << shift;
    for first in (1f32.to_bits()..2f32.to_bits()).step_by(count) {
        let xs: [_; MAX_POINTS] = std::array::from_fn(|i| f32::from_bits(first + i as u32));
        let (mut rows, mut rounded) = ([load::<S, f32>(simd, &xs); 3], xs);
        for i in 0..rows[0].len() {
            rows[0][i] = nearest.round::<S>(rows[0][i]);
            rows[1][i] = nearest.round_normal::<S>(rows[1][i]);
            rows[2][i] = nearest.round_normal_by_products::<S>(rows[2][i]);
        }
        for row in &rows {
            store::<S, f32>(row, &mut rounded);
            let mut pairs = rounded.iter().zip(&xs).take(count);
            assert!(pairs.all(|(y, x)| y.to_bits() == even(x.to_bits())), "P = {p}, at {first:#x}");
        }
    }
}

/// Every product of two values, and every sum of two, in the orders that aren't a running sum.
#[test]
fn trees_and_blocks_give_the_reference_on_every_pair() {
    let names = "e5m2+unit=h100 e4m3fn+unit=h100 p2q3+order=pairwise e2m3fn+order=pairwise \
        p2q3+order=pairwise+round=up+ftz";
    for draw in names.split_whitespace().map(Draw::new) {
        let values: Vec<_> = draw.format.values().collect();
        let job = |lanes: Vec<Vec<Value>>, neurons| {
            let program = draw.lower(lanes.len(), vec![Layer::new(Activation::None, neurons)]);
            let lanes = lanes.into_iter().map(|values| Lane::Listed { values, position: 0 });
            Job { program: Arc::new(program), points: Points::Product(lanes.collect()) }
        };
        let products = values.iter().map(|&weight| neuron(&[(0, weight)], Value::ZERO)).collect();
        let sum = neuron(&[(0, Value::ONE), (1, Value::ONE)], Value::ZERO);
        let jobs = [job(vec![values.clone()], products), job(vec![values; 2], vec![sum])];
        assert_matches_reference(&EverySet, &jobs);
    }
}

/// Dead sources are left out of a sum, which must not regroup the others.
#[test]
fn every_pattern_of_dead_sources_keeps_the_shape_of_a_sum() {
    const INPUTS: usize = 9;
    for mut draw in
        ["p3q5+order=pairwise", "fp16+acc=p3q5+order=pairwise", "fp16+unit=v100"].map(Draw::new)
    {
        let neurons = (0..4).map(|_| draw.neuron(INPUTS, 1.0, 0.0)).collect();
        let program = Arc::new(draw.lower(INPUTS, vec![Layer::new(Activation::None, neurons)]));
        let job = |live: usize| {
            let inputs = (0..4 * INPUTS).map(|k| match live >> (k % INPUTS) & 1 {
                0 => Value::ZERO,
                _ => draw.value_at(k as i32 % 5 * 3 - 9),
            });
            let inputs = Values::new(program.arithmetic.format(), inputs);
            Job { program: Arc::clone(&program), points: Points::Rows(inputs) }
        };
        assert_matches_reference(&EverySet, &Vec::from_iter((0..1 << INPUTS).map(job)));
    }
}

/// The accumulator holds 2^-15, but as a subnormal, so adding it to a dead term flushes it.
#[test]
fn a_bias_beside_a_dead_term_is_flushed() {
    let draw = Draw::new("e5m2fnuz+acc=fp16+ftz+order=pairwise");
    let sum = neuron(&[0, 1, 2].map(|k| (k, Value::ONE)), Value::power_of_two(-15));
    let program = Arc::new(draw.lower(3, vec![Layer::new(Activation::None, vec![sum])]));
    let lanes = [Value::power_of_two(-14), Value::ZERO, Value::ZERO].map(Lane::Pinned);
    assert_matches_reference(&EverySet, &[Job { program, points: Points::Product(lanes.into()) }]);
}

/// Sixteen of the largest significands, and a running sum, have over 2^31 grains.
#[test]
fn the_fullest_blocks_do_not_overflow_their_count() {
    let draw = Draw::new("fp16+unit=h100");
    let (top, small) = (draw.format.previous(2.0.into()), Value::power_of_two(-5));
    for weight in [top, 1.9375.into(), 1.875.into()] {
        let terms = (0..32).map(|k| (k, if k < 16 { weight.scaled(-5) } else { weight }));
        let layer = Layer::new(Activation::None, vec![neuron(&Vec::from_iter(terms), small)]);
        let points = Points::Product(vec![Lane::Pinned(top); 32]);
        let program = Arc::new(draw.lower(32, vec![layer]));
        assert_matches_reference(&EverySet, &[Job { program, points }]);
    }
}

/// The processor's own modes give sums that are subnormal, overflow or have no terms left.
#[test]
fn directed_sums_in_fp32_give_the_reference_and_put_the_mode_back() {
    let names = "fp32+round=zero fp32+round=up+order=bias-first fp32+round=down+order=reverse \
        fp16+acc=fp32+round=zero bf16+acc=fp32+round=up+order=bias-first p22q8+acc=fp32+round=down";
    for mut draw in names.split_whitespace().map(Draw::new) {
        for wildness in [0.0, 0.03, 0.2, 0.8].repeat(4) {
            let program = draw.program(&[Activation::Relu, Activation::None], wildness);
            for set in InstructionSet::available() {
                assert_eq!(runs_in_f32(&program, set), set.directs_rounding());
            }
            let job = draw.job(Arc::new(program), 200, wildness);
            for set in InstructionSet::available() {
                assert_matches_reference(&Cpu::with(set), std::slice::from_ref(&job));
                // Each directed mode gets one of these wrong.
                let [one, most_of_a_place] = std::hint::black_box([1.0, 0.75 * f32::EPSILON]);
                assert_eq!(one + most_of_a_place, 1f32.next_up());
                assert_eq!(-one - most_of_a_place, -1f32.next_up());
            }
        }
    }
}

/// One source of many lies in each binade around the one where products turn subnormal, and where
/// a row stops being described by its ample exponent.
#[test]
fn one_small_source_among_large_ones_is_noticed() {
    for mut draw in ["fp16", "bf16", "e4m3fn", "fp16+ftz", "p16q5", "fp32+ftz"].map(Draw::new) {
        let (emin, p) = (draw.format.emin(), draw.format.fraction_bits() as i32);
        let neurons = (0..16).map(|k| neuron(&[(0, draw.value_at(-2 - k % 2))], Value::ZERO));
        let layer = Layer::new(Activation::None, neurons.collect());
        let program = Arc::new(draw.lower(1, vec![layer]));
        let job = |(exponent, are_all_small): (i32, bool)| {
            let size = |k| if are_all_small || k == 13 { exponent } else { 4 };
            let values = (0..MAX_POINTS).map(|k| draw.value_at(size(k))).collect();
            let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
            Job { program: Arc::clone(&program), points }
        };
        let cases = (emin - 2..emin + 2 * p + 8).flat_map(|k| [(k, false), (k, true)]);
        assert_matches_reference(&EverySet, &Vec::from_iter(cases.map(job)));
    }
}

/// Rows are stored before they are known to be finite, and one that is NaN at a single point and
/// zero at all others must not pass for dead. Huge values fail the test too, and are right as they are.
#[test]
fn a_lone_nan_among_zeros_is_counted() {
    for draw in ["fp16", "bf16", "fp32", "fp64"].map(Draw::new) {
        let (rounding, operands) = (draw.arithmetic.result(), draw.format);
        let zip = Zip { operator: Binary::Div, rounding, operands, length: 2, is_loose: false };
        let layer = Layer::new(Activation::None, vec![neuron(&[(0, Value::ONE)], Value::ZERO)]);
        let root = Operation::Map { function: Unary::Sqrt, rounding };
        for (operation, sources) in [(Operation::Zip(zip), vec![0, 1]), (root, vec![0])] {
            let mut program = draw.lower(2, vec![layer.clone()]);
            program.instructions[0].sources[0] = 2;
            program.instructions.insert(0, Instruction { operation, sources, node: 0 });
            program.outputs = vec![3];
            let job = |place: usize| {
                let mut rows = vec![[Value::ZERO, Value::ONE]; MAX_POINTS];
                rows[place] = match program.instructions[0].sources.len() {
                    1 => [-Value::ONE; 2],
                    _ => [Value::ZERO; 2],
                };
                rows.extend([[draw.format.limit().scaled(-2), Value::ONE]; MAX_POINTS]);
                let points = Points::Rows(Values::new(draw.format, rows.concat()));
                Job { program: Arc::new(program.clone()), points }
            };
            let jobs = Vec::from_iter((0..MAX_POINTS).step_by(5).map(job));
            for outcome in assert_matches_reference(&EverySet, &jobs) {
                assert_eq!(outcome.tally.non_finite, 1);
            }
        }
    }
}

/// Quarters, from beyond one end of a quantizer's range to beyond the other.
#[test]
fn saturating_conversions_give_the_reference_at_ties_and_ends() {
    let draw = Draw::new("fp32");
    let layer = Layer::new(Activation::None, vec![neuron(&[(0, Value::ONE)], Value::ZERO)]);
    let mut program = draw.lower(1, vec![layer]);
    let quarters = (-2400..2400).map(|k| f64::from(k) / 4.0).chain([f32::MAX.into(), -1e30, 1e-30]);
    let values: Vec<_> = quarters.map(|x| Value::from(x as f32)).collect();
    for format in [Format::integer(2), Format::integer(8), Format::integer(16), Format::E4M3FN] {
        for (mode, overflow) in [Mode::Even, Mode::Up]
            .into_iter()
            .flat_map(|mode| [Overflow::Saturate, Overflow::Nan].map(|overflow| (mode, overflow)))
        {
            let rounding = Rounding { overflow, ..Rounding::new(format, mode) };
            program.instructions[0].operation = Operation::Convert { from: Format::FP32, rounding };
            let points =
                Points::Product(vec![Lane::Listed { values: values.clone(), position: 0 }]);
            let job = Job { program: Arc::new(program.clone()), points };
            assert_matches_reference(&EverySet, &[job]);
        }
    }
}

/// Two vectors in one layer, so that the second must not get the first one's widened rows, and
/// sums on both sides of the most terms that are widened at once.
#[test]
fn exact_sums_of_short_integers_give_the_reference_at_every_length() {
    let mut draw = Draw::new("fp32");
    let arithmetic = Arithmetic::exact_sums().with_operands(Format::integer(16));
    for length in [1, 40, neurons::MAX_WIDENED_TERMS, neurons::MAX_WIDENED_TERMS + 1] {
        let bias = draw.value_at(20);
        let mut integer = || Value::from(f64::from(draw.rng.i32(-32767..=32767) | 1));
        let mut dot = Dot::new(arithmetic, None);
        dot.weights = Arc::new((0..2 * length).map(|_| integer()).collect());
        dot.closes = vec![0; 2 * length];
        for (source, weight) in [(0, 0), (0, length), (length, 0)] {
            let [first_source, first_weight, length] = [source, weight, length].map(|k| k as u32);
            dot.push(Sum { first_weight, first_source, length, bias });
        }
        let sources = (0..2 * length).map(|k| (k / length * 3 + k % 3) as u32).collect();
        let program = Program {
            arithmetic: Format::FP32.into(),
            inputs: 6,
            constants: Vec::new(),
            instructions: vec![Instruction { operation: Operation::Dot(dot), sources, node: 0 }],
            outputs: vec![6, 7, 8],
            output_format: Format::FP32,
        };
        let points = Points::Rows(Values::new(Format::FP32, (0..6 * 150).map(|_| integer())));
        assert_matches_reference(&EverySet, &[Job { program: Arc::new(program), points }]);
    }
}

/// Graphs in arithmetics that no list of cases would think of.
fn check_random_arithmetics(seeds: std::ops::Range<u64>) {
    let choices = [
        "fp16 bf16 tf32 fp32 e5m2 e5m2fnuz e4m3fn e2m1fn e4m3fnuz p1q8 p3q2 p10q7 p11q6 p11q8 p12q5 p22q8",
        "- - - +round=zero +round=up +round=down +round=odd +round=away",
        "- - - +acc=fp32 +acc=fp16 +acc=bf16 +acc=p21q8 +acc=e4m3fn +acc=p11q4 +acc=fp64",
        "- - +fma +order=pairwise +order=reverse +fma+order=bias-first +unit=h100",
        "- - - - +quant=mxfp8 +quant=nvfp4 +quant=int2/mx +quant=e4m3fn/row +weights=int8/row",
        "- - +sat",
        "- - +ftz",
    ];
    for seed in seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut choose =
            |words: &'static str| rng.choice(Vec::from_iter(words.split(' '))).unwrap();
        let name: String =
            choices.map(&mut choose).into_iter().filter(|&word| word != "-").collect();
        if name.parse::<Arithmetic>().is_err() {
            continue;
        }
        let mut draw = Draw { rng, ..Draw::new(&name) };
        for wildness in [0.0, 0.03, 0.2, 0.8] {
            let network = random::graph(&mut draw.rng, draw.arithmetic, 3, 3);
            let graph = Program::lower(&network, None).unwrap().0;
            let chain = (!draw.arithmetic.is_scaled())
                .then(|| draw.program(&[Activation::Relu, Activation::None], wildness));
            for program in chain.into_iter().chain([graph]).filter(can_run) {
                assert_matches_reference(&EverySet, &[draw.job(Arc::new(program), 60, wildness)]);
            }
        }
    }
}

#[test]
fn random_arithmetics_give_the_reference() {
    check_random_arithmetics(0..60);
}

#[test]
#[ignore = "takes a minute"]
fn random_arithmetics_give_the_reference_at_length() {
    check_random_arithmetics(60..10_000);
}
