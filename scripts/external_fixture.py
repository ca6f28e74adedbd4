"""Writes tests/fixtures/external.onnx, a model of 3x whose weight lies in external.data."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"

x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT16, [1, 1]) for name in "xy")
weight = numpy_helper.from_array(np.array([[3]], dtype=np.float16), "w")
graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weight])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
# onnx appends to a data file that exists.
(FIXTURES / "external.data").unlink(missing_ok=True)
onnx.save(
    model,
    FIXTURES / "external.onnx",
    save_as_external_data=True,
    location="external.data",
    size_threshold=0,
)
