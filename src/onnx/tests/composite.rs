//! Operators that become several nodes. ONNX's own cases cover their usual forms, in
//! scripts/onnx_node_tests.py, so these dwell on the rest, with numbers that need no rounding.

use super::*;
use crate::corrupt;

fn weights() -> Vec<Tensor> {
    vec![
        floats("one", &[1, 1, 1], &[1.]),
        floats("two", &[1, 1, 1], &[2.]),
        floats("ones", &[2, 1, 1], &[1., 1.]),
        floats("three", &[1, 3, 1], &[0.25, 0.5, 1.]),
        floats("biases", &[1, 6], &[0., 0., 0., 0., 0., 4.]),
        floats("four", &[1, 4, 1], &[1., 2., 3., 4.]),
        floats("peepholes", &[1, 3], &[1., 0.5, -1.]),
        stored("codes", Element::Int8, &[1, 1, 4], &[2, 4, 6, 8]),
        stored("zero", Element::Int8, &[1], &[0]),
        stored("hides", Element::Bool, &[2, 2], &[0, 0, 1, 0]),
    ]
}

fn with_weights(shape: &[i64], nodes: &[&str]) -> Result<Network> {
    load(&model(shape, nodes, &weights()))
}

fn at(shape: &[i64], nodes: &[&str], point: &[f64]) -> Vec<f64> {
    let network = with_weights(shape, nodes).unwrap_or_else(|e| panic!("{nodes:?}: {e}"));
    kept_outputs(&network, "", point)
}

#[test]
fn a_sequence_runs_in_each_direction_for_its_own_length() {
    let sums = "y,last = RNN x ones ones _ [3,1] direction=bidirectional activations=Relu,Relu";
    let point = [1., 10., 2., 20., 4., 40.];
    let each_step = [1., 10., 7., 10., 3., 0., 6., 0., 7., 0., 4., 0.];
    assert_eq!(at(&[3, 2, 1], &[sums], &point), [&each_step[..], &[7., 10., 7., 10.]].concat());
    let clipped = "y,last = RNN x one one clip=2.5 layout=1 activations=Affine, activation_alpha=1.0, activation_beta=0.5,";
    assert_eq!(at(&[1, 3, 1], &[clipped], &[1., 2., -4.]), [1.5, 3., -0.5, -0.5]);
}

#[test]
fn an_activation_with_disputed_defaults_must_state_its_parameters() {
    for name in ["Affine", "ScaledTanh", "ThresholdedRelu"] {
        let node = format!("y = RNN x one one activations={name},");
        assert_refused(with_weights(&[1, 1, 1], &[&node]), "activation_alpha");
    }
}

#[test]
fn gates_follow_their_formulas() {
    // With x = 1 and h = 1: z = 0.5 and r = 1. With h = 2: z = 0.75 and r = 1.5.
    let gru = |rest: &str| {
        let node = format!("y = GRU x three three biases _ {rest} activations=Relu,Relu");
        at(&[1, 1, 1], &[&node], &[1.])[0]
    };
    assert_eq!(gru("x"), 0.5 * (1. + 1. + 4.) + 0.5);
    assert_eq!(gru("two"), 0.25 * (1. + 1.5 * 2. + 4.) + 0.75 * 2.);
    assert_eq!(gru("two linear_before_reset=1"), 0.25 * (1. + 1.5 * (2. + 4.)) + 0.75 * 2.);
    // With x = 1, h = 1 and c = 2, the sums of i, o, f and the candidate are 2, 4, 6 and 8.
    let lstm = |rest: &str| {
        let node = format!("y,h,c = LSTM x four four _ _ x two {rest} activations=Relu,Relu,Relu");
        at(&[1, 1, 1], &[&node], &[1.])[1..].to_vec()
    };
    assert_eq!(lstm("_"), [4. * 28., 6. * 2. + 2. * 8.]);
    assert_eq!(lstm("peepholes"), [(4. + 20.) * 40., (6. - 2.) * 2. + (2. + 2.) * 8.]);
    assert_eq!(lstm("_ input_forget=1"), [4. * 14., (1. - 2.) * 2. + 2. * 8.]);
    assert_eq!(lstm("_ clip=3.0"), [3. * 12., 3. * 2. + 2. * 3.]);
}

#[test]
fn a_quantized_lstm_is_the_plain_one_where_its_codes_are_exact() {
    let plain = "y = LSTM x four four _ _ x activations=Relu,Relu,Relu";
    let quantized = "y = com.microsoft.DynamicQuantizeLSTM x codes codes _ _ x _ _ [0.5] zero [0.5] zero \
                     activations=Relu,Relu,Relu";
    let point = [255. / 256.];
    assert_eq!(at(&[1, 1, 1], &[quantized], &point), at(&[1, 1, 1], &[plain], &point));
}

#[test]
fn each_node_is_labelled_with_the_operator_that_it_came_from() {
    for (shape, node, name) in [
        ([3, 0, 1], "y = LSTM x four four", "LSTM"),
        ([0, 2, 2], "y = Attention x x x q_num_heads=1 kv_num_heads=1 is_causal=1", "Attention"),
        ([0, 2, 2], "y = RMSNormalization x two", "RMSNormalization"),
        ([0, 2, 2], "y = ReduceLogSumExp x axes=2,", "ReduceLogSumExp"),
    ] {
        let labels = with_weights(&shape, &[node]).unwrap().labels;
        assert!(labels.operators.len() > 3 && labels.operators.iter().all(|own| own == name));
    }
}

#[test]
fn a_constant_mask_needs_no_infinity() {
    let attend = |rest: &str, format: &str| {
        let node = format!("y = Attention x x x {rest} scale=0.0 q_num_heads=1 kv_num_heads=1");
        let network = with_weights(&[1, 2, 1], &["blind = Less x two", &node]).unwrap();
        let (found, is_finite) =
            run(&network, format.parse().ok(), &[2.0, 4.0].map(Value::from)).unwrap();
        (Vec::from_iter(found.into_iter().map(Value::to_f64)), is_finite)
    };
    assert_eq!(attend("is_causal=1", "e4m3fn"), (vec![2., 3.], true));
    assert_eq!(attend("hides", "e4m3fn"), (vec![0., 2.], true));
    assert_eq!(attend("[-inf,1.0]", "e4m3fn"), (vec![4., 4.], true));
    assert_eq!(attend("blind", "fp32"), (vec![0., 0.], false));
}

#[test]
fn norms_survive_zeros_and_large_values() {
    let point = [3., -4., 0., 0.];
    let [three_fifths, four_fifths] = [0.6f32, 0.8].map(f64::from);
    for node in ["y = LpNormalization x", "y = ai.onnx.ml.Normalizer x norm=L2"] {
        assert_eq!(at(&[2, 2], &[node], &point), [three_fifths, -four_fifths, 0., 0.]);
    }
    assert_eq!(
        at(&[2, 2], &["y = ai.onnx.ml.Normalizer x"], &[2., -4., 0., -1.]),
        [1., -2., 0., -1.]
    );
    assert_eq!(at(&[2, 2], &["y = ReduceL2 x axes=1,"], &point), [5., 0.]);
    assert_eq!(at(&[2, 2], &["y = ReduceL1 x noop_with_empty_axes=1"], &point), [3., 4., 0., 0.]);
    assert_eq!(at(&[2, 2], &["y = ReduceProd x axes=1,"], &point), [-12., 0.]);
    assert_eq!(at(&[2], &["y = ReduceLogSumExp x"], &[1000., -1000.]), [1000.]);
    let of_nothing = ["l = Log x", "y = ReduceLogSumExp l"];
    assert_eq!(at(&[2], &of_nothing, &[0., 0.]), [f64::NEG_INFINITY]);
}

#[test]
fn a_linear_model_is_one_layer_and_its_label_is_left_out() {
    let weights = "coefficients=1.0,2,3,4 intercepts=5.0,6";
    let regressor = format!("y = ai.onnx.ml.LinearRegressor x targets=2 {weights}");
    let mut alone = model(&[0, 2], &[&regressor], &[]);
    alone.opset_import = vec![OperatorSet { domain: "ai.onnx.ml".into(), version: 1 }];
    assert_eq!(shown(&load(&alone).unwrap()), "None(1x0 2x1 +5, 3x0 4x1 +6)");

    let classifier =
        format!("label,y = ai.onnx.ml.LinearClassifier x post_transform=LOGISTIC {weights}");
    let mut both = model(&[0, 2], &[&classifier], &[]);
    graph_of(&mut both).output[0] = declare("label", Element::Int64, []);
    let network = load(&both).unwrap();
    assert_eq!(shown(&network), "Sigmoid(1x0 2x1 +5, 3x0 4x1 +6)");
    assert!(network.notices()[0].contains("class label"));
    graph_of(&mut both).output.truncate(1);
    assert_refused(load(&both), "its label is not supported");
}

#[test]
fn what_does_not_fit_is_refused() {
    for (shape, node, words) in [
        (&[2, 1, 1][..], "y = GRU x four four", "operand 1 has shape [1, 4, 1], where [1, 3, 1]"),
        (&[2, 1, 1], "y = RNN x one one _ [3]", "must lie from 1 to 2"),
        (&[2, 1, 1], "y = RNN x one one _ _ x", "operand 5 has shape"),
        (&[1, 1, 1], "y = RNN x x one", "depends on the input"),
        (&[2, 1, 1], "y = RNN x one one activations=Gelu,", "`Gelu` is not supported"),
        (&[1 << 19, 1, 1], "y = LSTM x four four", "too large"),
        (&[1, 1, 1 << 16, 1], "y = Attention x x x", "too large"),
        (&[1, 2, 4], "y = Attention x x x q_num_heads=2 kv_num_heads=4", "don't fit"),
        (&[1, 2], "y = ai.onnx.ml.LinearRegressor x coefficients=1.0,", "for 2 features"),
    ] {
        assert_refused(with_weights(shape, &[node]), words);
    }
}

#[test]
fn damage_gives_an_error_or_a_network_that_runs() {
    let nodes = [
        "g,h = GRU x three three biases [2] two",
        "l,m,c = LSTM x four four _ _ h two peepholes",
        "a = Attention g l l [0.5] is_causal=1 softcap=2.0",
        "n = LpNormalization a axis=0",
        "q,s,z = DynamicQuantizeLinear n",
        "p = com.microsoft.QLinearAveragePool q [0.5] z0 [0.25] z0 kernel_shape=1,1",
        "y = com.microsoft.MatMulIntegerToFloat p codes s [0.5] z zero",
    ];
    let mut stored = weights();
    stored.push(super::stored("z0", Element::Uint8, &[], &[9]));
    let file = model(&[2, 1, 1], &nodes, &stored).encode_to_vec();
    assert_eq!(import(&file, Path::new("absent")).unwrap().outputs(), 8);
    for copy in corrupt::copies(&file, 5000) {
        if let Ok(network) = import(&copy, Path::new("absent"))
            && let Ok((found, _)) = run(&network, None, &vec![Value::ONE; network.inputs()])
        {
            assert_eq!(found.len(), network.outputs());
        }
    }
}
