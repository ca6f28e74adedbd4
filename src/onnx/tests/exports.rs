//! Writing models, and reading them back.

use fastrand::Rng;

use super::*;
use crate::model::{Activation, Constant, Labels, Operator, random};
use crate::number::{Format, Real, Unary};

/// A network with every kind of layer, each of whose neurons has a bias.
pub(super) fn varied() -> Network {
    let sparse = |terms: &[(usize, i64)], bias: i64| {
        Neuron::sparse(terms.iter().map(|&(input, w)| (input, w.into())), Some(bias.into()))
    };
    let dense = |weights: &[i64]| {
        Neuron::dense(weights.iter().map(|&w| w.into()).collect(), Some(1.into()))
    };
    let layers = vec![
        Layer::new(Activation::None, vec![dense(&[1, 0]), dense(&[-2, 3])]),
        Layer::new(Activation::Relu, vec![sparse(&[(0, 1)], 4), sparse(&[(1, 1)], 5)]),
        Layer::new(
            Activation::Step,
            vec![sparse(&[(1, 0)], 6), sparse(&[], 7), sparse(&[(0, 8), (1, 9)], 0)],
        ),
        Layer::new(Activation::Tanh, vec![sparse(&[(0, 1), (2, -1)], 2), sparse(&[(1, 3)], 4)]),
        Layer::new(Activation::Sigmoid, vec![dense(&[5, 6])]),
    ];
    Network::new(2, layers).unwrap().with_arithmetic("bf16+fma".parse().unwrap())
}

pub(super) fn round_trip(network: &Network) -> Result<Network> {
    import(&export(network)?, Path::new("."))
}

#[test]
fn exports_read_back_term_for_term() {
    for network in [varied(), import(EXAMPLE, Path::new(".")).unwrap()] {
        assert_eq!(round_trip(&network).unwrap(), network);
    }
}

#[test]
fn sparse_layers_stay_small() {
    let neurons = (0..100_000).map(|n| Neuron::sparse([(n, Real::from(2))], Some(Real::ZERO)));
    let network =
        Network::new(100_000, vec![Layer::new(Activation::Relu, neurons.collect())]).unwrap();
    assert!(export(&network).unwrap().len() < 2_000_000);
    assert_eq!(round_trip(&network).unwrap().graph.layers, network.graph.layers);
}

#[test]
fn a_sparse_layer_must_have_its_own_definition() {
    let mut model = Model::decode(&*export(&varied()).unwrap()).unwrap();
    model.functions[0].node[1].op_type = "Div".into();
    assert!(load(&model).unwrap_err().to_string().contains("ScatterElements"));
}

#[test]
fn exports_round_only_what_they_must_and_only_to_the_own_format() {
    for (weight, own, expected) in [
        ("0x1.000002p0", None, "fp32 0x1.000002p+0"),
        ("0x1.000001p0", None, "fp64 0x1.000001p+0"),
        ("0x1p-150", None, "fp64 0x1p-150"),
        ("0x1.000001p0", Some("fp16"), "fp16 0x1.000001p+0"),
        ("0.1", Some("fp16"), "fp16 0x1.998p-4"),
        ("0.1", Some("fp32+weights=bf16"), "fp32+weights=bf16 0x1.9ap-4"),
        ("65504.1", Some("bf16+weights=fp16"), "bf16+weights=fp16 0x1.ffcp+15"),
        ("0.1", Some("fp128"), "can't hold the parameter"),
        ("0.1", None, "can't hold the parameter `0.1`"),
    ] {
        let neuron = Neuron::dense(vec![weight.parse().unwrap()], None);
        let layers = vec![Layer::new(Activation::None, vec![neuron; 2])];
        let network = Network {
            arithmetic: own.map(|a| a.parse().unwrap()),
            ..Network::new(1, layers).unwrap()
        };
        let found = round_trip(&network).map_or_else(
            |e| e.to_string(),
            |back| {
                format!(
                    "{} {}",
                    back.arithmetic.unwrap(),
                    back.graph.layers[0].neurons[0].weights[0]
                )
            },
        );
        assert!(found.contains(expected), "{weight} in {own:?}: {found}");
    }
}

#[test]
fn a_factor_outside_matrix_layers_is_exported_as_the_format_loads_it() {
    let neuron = Neuron::dense(vec!["0.1".parse().unwrap()], None);
    let network = Network::new(1, vec![Layer::new(Activation::None, vec![neuron])]).unwrap();
    let back = round_trip(&network.with_arithmetic("fp32+weights=bf16".parse().unwrap())).unwrap();
    assert_eq!(outputs(&back, "", &[1.0]), [f64::from(0.1f32)]);
}

/// Checks the outputs, and whether every step is finite, in several arithmetics.
fn assert_same_results(network: &Network, rng: &mut Rng) {
    let back = round_trip(network).unwrap_or_else(|e| panic!("{network:?}: {e}"));
    let all: Vec<_> = random::arithmetics().collect();
    for chosen in [None, rng.choice(all.clone()), rng.choice(all), "fp32+acc=bf16".parse().ok()] {
        let point: Vec<_> =
            (0..network.inputs()).map(|_| random::value(rng, Format::E5M2)).collect();
        let results = |network| run(network, chosen, &point).ok();
        assert_eq!(results(&back), results(network), "{network:?} in {chosen:?} at {point:?}");
    }
}

#[test]
fn random_graphs_keep_every_result() {
    let mut rng = Rng::with_seed(1);
    for arithmetic in (0..15).flat_map(|_| random::arithmetics()) {
        let uniform = random::graph(&mut rng, arithmetic, 3, 3);
        assert_same_results(&uniform, &mut rng);
        let mixed = random::mixed_graph(&mut rng, Format::FP16, 3, 2);
        assert_same_results(&mixed, &mut rng);
    }
}

#[test]
fn random_quantized_models_keep_every_result_in_both_files() {
    let mut rng = Rng::with_seed(2);
    for name in ["fp32", "fp16+qdq=fused", "fp64"].repeat(100) {
        let network = random::quantized_graph(&mut rng, name.parse().unwrap(), 3, 3);
        assert_eq!(Network::from_json(&network.to_json()).unwrap(), network);
        assert_same_results(&network, &mut rng);
    }
}

#[test]
fn imported_graphs_read_back_node_for_node() {
    let residual = ["p = Gemm x W b", "g = Gelu p", "r = Add g p", "y = Clip r [0.5] [6.5]"];
    let mixed = ["h = Cast x to=10", "e = Exp h", "q = Cast e to=17", "y = Cast q to=1"];
    let pooled =
        ["K = Reshape W [2,1,3]", "c = Conv x K pair pads=1,1", "y = MaxPool c kernel_shape=2,"];
    for network in
        [network(&[1, 2], &residual), network(&[2], &mixed), network(&[1, 1, 4], &pooled)]
    {
        assert_eq!(round_trip(&network).unwrap(), network);
    }
}

/// A graph in fp32, each of whose nodes has one result and reads just the values before it.
fn line(nodes: &[(Operator, usize)], output: u32) -> Network {
    let node = |(n, (operator, reads)): (usize, &(Operator, usize))| crate::model::Node {
        operator: operator.clone(),
        operands: (n + 1 - reads..=n).map(|value| vec![value as u32]).collect(),
        own_type: None,
        is_pinned: false,
    };
    let nodes = nodes.iter().enumerate().map(node).collect();
    let graph =
        crate::model::Graph { inputs: 1, nodes, outputs: vec![output], ..Default::default() };
    Network::of_graph(graph, Labels::default()).unwrap().with_arithmetic(Format::FP32.into())
}

#[test]
fn what_importing_would_simplify_is_kept() {
    use crate::number::Binary::{Add, Max};
    let third = Constant::from(Value::from(1f32 / 3.0));
    let constant = |saturate| (Operator::Constants { values: vec![third.clone()], saturate }, 0);
    let function = |function| (Operator::Unary(function), 1);
    for (nodes, output) in [
        (vec![], 0),
        (vec![function(Unary::Relu)], 1),
        (vec![function(Unary::Exp)], 0),
        (vec![constant(false), function(Unary::Exp)], 2),
        (vec![constant(true), (Operator::Binary(Add), 2)], 2),
        (vec![constant(false), (Operator::Binary(Max), 2)], 2),
        (vec![(Operator::Cast { saturate: true }, 1)], 1),
    ] {
        let network = line(&nodes, output);
        assert_eq!(round_trip(&network).unwrap(), network);
    }
}

#[test]
fn a_setting_that_onnx_would_round_is_refused() {
    let elu = Operator::Unary(Unary::Elu { alpha: 0.1f64.into() });
    let message = export(&line(&[(elu, 1)], 1)).unwrap_err().to_string();
    assert!(message.contains("node 0: ONNX stores its alpha in fp32"), "{message}");
}
