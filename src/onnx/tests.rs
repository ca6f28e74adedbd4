use std::path::Path;

use half::{bf16, f16};
use prost::Message;

use super::element::Element;
use super::proto::{Attribute, Entry, Graph, Model, Node, OperatorSet, Tensor};
use super::*;
use crate::error::Result;
use crate::model::{Activation, Layer, Network, Neuron};
use crate::{Real, corrupt};

const EXAMPLE: &[u8] = include_bytes!("../../examples/wave.onnx");

/// A model whose input is `x`, and whose output is the result of its last node. A node is written
/// as `result = Operator operand … attribute=value …`.
fn model(input_shape: &[i64], nodes: &[&str], stored: &[Tensor]) -> Model {
    let node = |text: &&str| {
        let words: Vec<_> = text.split(' ').collect();
        let (settings, operands): (Vec<&str>, Vec<_>) =
            words[3..].iter().partition(|w| w.contains('='));
        let settings = settings.iter().flat_map(|setting| setting.split_once('='));
        settings.fold(Node::new(words[2], &operands, words[0]), |node, (name, value)| {
            let empty = Attribute::default();
            if value.contains('.') {
                node.with(
                    name,
                    Attribute { f: value.parse().ok(), kind: Attribute::FLOAT, ..empty },
                )
            } else if value.contains(',') {
                let ints = value.split(',').flat_map(str::parse).collect();
                node.with(name, Attribute { ints, kind: Attribute::INTS, ..empty })
            } else {
                node.with_int(name, value.parse().unwrap())
            }
        })
    };
    let node: Vec<_> = nodes.iter().map(node).collect();
    let graph = Graph {
        input: vec![export::declare(
            "x",
            Element::Fp32,
            input_shape.iter().map(|&n| (n > 0).then_some(n)),
        )],
        output: vec![export::declare(&node[node.len() - 1].output[0], Element::Fp32, [])],
        initializer: stored.to_vec(),
        node,
        ..Graph::default()
    };
    let opset_import = vec![OperatorSet { domain: String::new(), version: 17 }];
    Model { ir_version: 8, graph: Some(graph), opset_import, ..Model::default() }
}

fn empty(name: &str, element: Element, dims: &[i64]) -> Tensor {
    Tensor { name: name.into(), dims: dims.into(), data_type: element as i32, ..Tensor::default() }
}

fn floats(name: &str, dims: &[i64], numbers: &[f32]) -> Tensor {
    Tensor { float_data: numbers.into(), ..empty(name, Element::Fp32, dims) }
}

fn ints(name: &str, dims: &[i64], numbers: &[i64]) -> Tensor {
    Tensor { int64_data: numbers.into(), ..empty(name, Element::Int64, dims) }
}

fn constants() -> Vec<Tensor> {
    vec![
        floats("W", &[2, 3], &[1., 2., 3., 4., 5., 6.]),
        floats("Wt", &[3, 2], &[1., 4., 2., 5., 3., 6.]),
        floats("b", &[3], &[7., 8., 9.]),
        floats("column", &[3, 1], &[7., 8., 9.]),
        floats("pair", &[2], &[7., 8.]),
        floats("half", &[], &[0.5]),
        floats("nan", &[1], &[f32::NAN]),
        floats("short", &[2], &[1.]),
        ints("zero", &[], &[0]),
        ints("one", &[1], &[1]),
        ints("rest", &[1], &[-1]),
        ints("same", &[2], &[0, -1]),
    ]
}

fn load(model: &Model) -> Result<Network> {
    import(&model.encode_to_vec(), Path::new("."))
}

/// The layers, as in `Relu(1x0 2x1 +3, 4x1) None(5x0)`.
fn shown(network: &Network) -> String {
    let neuron = |neuron: &Neuron| {
        let terms = neuron.terms().map(|(input, weight)| format!("{}x{input}", weight.readable()));
        let bias = neuron.bias().map(|bias| format!("+{}", bias.readable()));
        terms.chain(bias).collect::<Vec<_>>().join(" ")
    };
    let layer = |layer: &Layer| {
        let neurons: Vec<_> = layer.neurons.iter().map(neuron).collect();
        format!("{:?}({})", layer.activation, neurons.join(", "))
    };
    network.graph.layers.iter().map(layer).collect::<Vec<_>>().join(" ")
}

fn check(input_shape: &[i64], nodes: &[&str], expected: &str) {
    let network = load(&model(input_shape, nodes, &constants()));
    assert_eq!(shown(&network.unwrap_or_else(|e| panic!("{nodes:?}: {e}"))), expected, "{nodes:?}");
}

const AFFINE: &str = "None(1x0 4x1 +7, 2x0 5x1 +8, 3x0 6x1 +9)";
const LINEAR: &str = "None(1x0 4x1, 2x0 5x1, 3x0 6x1)";

const VIEW: [&str; 6] = [
    "s = Shape x",
    "n = Gather s zero axis=0",
    "u = Unsqueeze n axes=0,",
    "c = Concat u rest axis=0",
    "r = Reshape x c",
    "y = Gemm r Wt b transB=1",
];

#[test]
fn every_spelling_of_a_layer_reads_alike() {
    check(&[0, 2], &["y = Gemm x W b"], AFFINE);
    check(&[1, 2], &["y = Gemm x Wt b transB=1 alpha=1.0 beta=1.0"], AFFINE);
    check(&[2, 1], &["y = Gemm x W b transA=1"], AFFINE);
    check(&[1, 2], &["y = Gemm W x column transA=1 transB=1"], AFFINE);
    check(&[1, 1, 1, 2], &["y = Gemm x W b broadcast=1"], AFFINE);
    check(&[0, 1, 2], &["p = MatMul x W", "y = Add b p"], AFFINE);
    check(&[2], &["p = MatMul Wt x", "y = Add p b"], AFFINE);
    check(&[2, 1], &["p = MatMul Wt x", "q = Squeeze p", "y = Add q b"], AFFINE);
    check(&[2, 1], &["p = MatMul Wt x", "y = Add p b broadcast=1 axis=0"], AFFINE);
    check(&[0, 2], &["T = Transpose Wt perm=1,0", "p = MatMul x T", "y = Add p b"], AFFINE);
    check(
        &[1, 2, 1],
        &["f = Flatten x", "c = Cast f to=1", "d = Dropout c half", "y = Gemm d W b"],
        AFFINE,
    );
    check(&[0, 2, 1], &["r = Reshape x same", "i = Identity W", "y = Gemm r i b"], AFFINE);
    check(&[0, 2, 1], &VIEW, AFFINE);
    let sliced = ["s = Shape x", "n = Slice s starts=-9, ends=1,"];
    check(&[0, 2, 1], &[&sliced[..], &["u = Cast n to=6"], &VIEW[3..]].concat(), AFFINE);
}

#[test]
fn nothing_is_folded_into_weights() {
    check(&[2], &["y = Sub x pair"], "None(1x0 +-7, 1x1 +-8)");
    check(&[2], &["y = Sub half x"], "None(-1x0 +0.5, -1x1 +0.5)");
    check(&[1], &["y = Mul pair x"], "None(7x0, 8x0)");
    check(&[2, 1], &["y = Add x pair"], "None(1x0 +7, 1x0 +8, 1x1 +7, 1x1 +8)");
    check(&[1], &["r = Relu x", "y = Tanh r"], "Relu(1x0) Tanh(1x0)");
    check(&[1], &["y = Identity x"], "None(1x0)");
    check(
        &[2],
        &["p = MatMul x pair", "q = Add p half", "y = Add q half"],
        "None(7x0 8x1 +0.5) None(1x0 +0.5)",
    );
    check(
        &[2],
        &["p = MatMul x pair", "r = Sigmoid p", "y = Add r half"],
        "Sigmoid(7x0 8x1) None(1x0 +0.5)",
    );
    check(&[1, 2], &["y = Gemm x W alpha=2.0 beta=3.0"], &format!("{LINEAR} None(2x0, 2x1, 2x2)"));
    check(
        &[1, 2],
        &["y = Gemm x W half alpha=2.0 beta=3.0"],
        "None(1x0 4x1, 2x0 5x1, 3x0 6x1, +0.5, +0.5, +0.5) None(2x0 3x3, 2x1 3x4, 2x2 3x5)",
    );
}

#[test]
fn what_is_unsupported_is_refused_by_node() {
    for (shape, nodes, expected) in [
        (&[2][..], &["y = Relu x slope=1"][..], "attribute `slope`"),
        (&[2], &["y = Relu x x"], "takes at most 1"),
        (&[1, 2], &["y = Gemm x W alpha=2"], "`alpha` has the wrong type"),
        (&[2], &["r = Relu x", "r = Tanh r"], "already taken"),
        (&[2], &["y = Identity b"], "does not depend on the input"),
        (&[2], &["y = Relu z"], "`z` is missing"),
        (&[2], &["y = Dropout x half one"], "training mode"),
        (&[3], &["y = MatMul x W"], "can't be multiplied"),
        (&[1, 2], &["y = Gemm x W column"], "does not broadcast"),
        (&[2], &["y = Add x b"], "do not broadcast"),
        (&[2], &["y = Add x nan"], "nan is not a finite number"),
        (&[2], &["y = Add x one"], "a parameter is int64"),
        (&[2], &["y = Add x short"], "tensor `short`: shape [2] needs 2 values"),
        (&[1, 0], &["y = Add x pair"], "may not be a batch"),
        (&[0, 0], &["y = Relu x"], "only the batch"),
        (&[1 << 24], &["y = Relu x"], "far larger than its file"),
        (&[1 << 40, 1 << 40], &["y = Relu x"], "more than 2^30"),
    ] {
        let message = load(&model(shape, nodes, &constants())).unwrap_err().to_string();
        assert!(message.contains(expected), "{nodes:?}: {message}");
    }
}

#[test]
fn tensors_are_exact_in_every_storage() {
    let (half, brain) = (f16::from_f32(-0.1), bf16::from_f32(-0.1));
    let of = |element| empty("c", element, &[1]);
    for (typed, raw, expected) in [
        (
            Tensor { int32_data: vec![half.to_bits().into()], ..of(Element::Fp16) },
            &half.to_le_bytes()[..],
            "-0x1.998p-4",
        ),
        (
            Tensor { int32_data: vec![brain.to_bits().into()], ..of(Element::Bf16) },
            &brain.to_le_bytes(),
            "-0x1.9ap-4",
        ),
        (floats("c", &[1], &[0.1]), &0.1f32.to_le_bytes(), "0x1.99999ap-4"),
        (
            Tensor { double_data: vec![0.1], ..of(Element::Fp64) },
            &0.1f64.to_le_bytes(),
            "0x1.999999999999ap-4",
        ),
    ] {
        let element = Element::numbered(typed.data_type.into()).unwrap();
        for tensor in [typed, Tensor { raw_data: raw.into(), ..of(element) }] {
            let mut model = model(&[1], &["y = Mul x c"], &[tensor]);
            model.graph.as_mut().unwrap().input = vec![export::declare("x", element, [Some(1)])];
            let network = load(&model).unwrap();
            assert_eq!(network.graph.layers[0].neurons[0].weights, [expected.parse().unwrap()]);
            assert_eq!(network.arithmetic, element.format().map(Into::into));
        }
    }
}

#[test]
fn external_data_stays_in_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside"));
    std::fs::create_dir(&folder).unwrap();
    for path in [&folder.join("data"), &outside] {
        std::fs::write(path, [1., 2., 3.].map(f32::to_le_bytes).concat()).unwrap();
    }
    let load = |location: &str, offset: &str| {
        let entries = [("location", location), ("offset", offset), ("length", "8")];
        let tensor = Tensor {
            data_location: Tensor::EXTERNAL,
            external_data: entries.map(|(k, v)| Entry { key: k.into(), value: v.into() }).into(),
            ..empty("c", Element::Fp32, &[2])
        };
        let network = import(&model(&[2], &["y = MatMul x c"], &[tensor]).encode_to_vec(), &folder);
        network.map_or_else(|e| e.to_string(), |network| shown(&network))
    };
    assert_eq!(load("./data", "4"), "None(2x0 3x1)");
    assert!(load("data", "5").contains("cut short"));
    assert!(load("data", "-1").contains("not a number"));
    assert!(load("absent", "0").contains("keep it beside the model"));
    assert!(load(".", "0").contains("not a regular file"));
    assert!(load("../outside", "0").contains("outside the model's folder"));
    assert!(load(outside.to_str().unwrap(), "0").contains("outside the model's folder"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
        assert!(load("link", "0").contains("outside the model's folder"));
    }
}

/// A network with every kind of layer, each of whose neurons has a bias.
fn varied() -> Network {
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

fn round_trip(network: &Network) -> Result<Network> {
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
    assert!(load(&model).unwrap_err().to_string().contains("everyfloat.SparseLayer"));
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
        let layers = vec![Layer::new(Activation::None, vec![neuron])];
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
fn damage_gives_an_error_or_a_sound_network() {
    let scaled =
        ["s = Sub x pair", "T = Transpose Wt", "g = Gemm s T b beta=2.0", "y = Squeeze g axes=0,"];
    let built = [model(&[0, 2, 1], &VIEW, &constants()), model(&[1, 2], &scaled, &constants())];
    let built = built.map(|model| model.encode_to_vec());
    for file in [EXAMPLE, &export(&varied()).unwrap(), &built[0], &built[1]] {
        for copy in corrupt::copies(file, 10_000) {
            if let Ok(network) = import(&copy, Path::new("absent")) {
                assert!(
                    copy == file || !file.starts_with(&copy),
                    "{} bytes were enough",
                    copy.len()
                );
                assert_eq!(round_trip(&network).unwrap().neurons(), network.neurons());
            }
        }
    }
}
