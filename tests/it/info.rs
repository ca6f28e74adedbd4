//! `everyfloat info`.

use serde_json::json;

use crate::program::Sandbox;

#[test]
fn info_shows_a_graph() {
    let sandbox = Sandbox::new();
    sandbox.write("graph.json", include_bytes!("../fixtures/network-v2.json"));
    let expected = "\
A graph of 13 nodes, 1 matrix layer, 6 neurons, 15 parameters, in fp16

input  name    shape      type  elements
    0  x       [1, 2, 2]  fp32  0 to 3
    1  gain 1  []         fp32  4

output  name    shape   type  elements
     0  scores  [1, 3]  fp32  0 to 2
     1  rest    [3]     fp32  3 to 5

node  name    operator                       source              type    reads         size  parameters  matrix layer
   0  conv    layer+relu                     Conv+Relu           fp16    input0           4           3             -
   1  mix     layer                          Gemm                fp16    input1, 0        2           8             0
   2  norm    constants                      LayerNormalization  fp16    -                2           2             -
   3  norm    layer_norm                     LayerNormalization  fp16    0, 1, 2          4           0             -
   4  selu    selu(alpha=1.5, gamma=1.0625)  Selu                fp16    3                4           0             -
   5  -       constants                      -                   fp16    -                2           2             -
   6  clip    min                            Clip                fp16    4, 5             4           0             -
   7  narrow  cast                           Cast                e4m3fn  6                4           0             -
   8  less    less                           Less                fp16    input0, 7        4           0             -
   9  pick    where                          Where               fp16    input0, 7, 8     4           0             -
  10  dot     products                       MatMul              fp16    4, 9             2           0             -
  11  mean    reduce_mean                    ReduceMean          fp16    9                1           0             -
  12  scores  log_softmax                    LogSoftmax          fp16    10, 11           3           0             -
";
    assert_eq!(sandbox.run("info graph.json", 0).stdout, expected);

    let info = sandbox.run("info graph.json --json", 0).json();
    let input = json!({"name": "gain 1", "shape": [], "type": "fp32", "first": 4, "size": 1});
    let node = json!({
        "name": "mix", "operator": "layer", "onnx": "Gemm", "type": "fp16",
        "reads": {"inputs": [1], "nodes": [0]}, "size": 2, "parameters": 8, "matrix_layer": 0,
    });
    assert_eq!((&info["inputs"][1], &info["nodes"][1]), (&input, &node));
}

#[test]
fn info_numbers_the_layers_of_a_chain() {
    let info = Sandbox::new().run("info wave.onnx --json", 0).json();
    let nodes = info["nodes"].as_array().unwrap();
    assert_eq!(nodes.iter().map(|node| &node["matrix_layer"]).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!((&info["is_chain"], &info["network"]["parameters"]), (&json!(true), &json!(337)));
}
