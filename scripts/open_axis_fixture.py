"""Writes tests/fixtures/sum-over-time.onnx, which sums along an axis that it leaves open."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

graph = helper.make_graph(
    [helper.make_node("ReduceSum", ["x", "axes"], ["y"])],
    "sum",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "time"])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 1])],
    [helper.make_tensor("axes", TensorProto.INT64, [1], [1])],
)
model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
onnx.save(model, Path(__file__).resolve().parent.parent / "tests/fixtures/sum-over-time.onnx")
