"""Trains wave.onnx: a 2-16-16-1 ReLU network for sin(3x)·y on the unit square.

Needs numpy and onnx. Run it as `python examples/train_wave.py`.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.float64]
Layer = tuple[Array, Array]

WIDTHS = (2, 16, 16, 1)
STEPS = 20_000
BATCH = 256


def target(points: Array) -> Array:
    return np.sin(3 * points[:, :1]) * points[:, 1:]


def forward(layers: list[Layer], points: Array) -> list[Array]:
    """The inputs, then the values of each layer."""
    values = [points]
    for weights, biases in layers[:-1]:
        values.append(np.maximum(values[-1] @ weights + biases, 0))
    weights, biases = layers[-1]
    return [*values, values[-1] @ weights + biases]


def gradients(layers: list[Layer], points: Array) -> list[Array]:
    """Of the mean squared error, for each layer's weights and then its biases."""
    *values, outputs = forward(layers, points)
    slope = 2 * (outputs - target(points)) / len(points)
    found: list[Array] = []
    for (weights, _), inputs in zip(reversed(layers), reversed(values), strict=True):
        found = [inputs.T @ slope, slope.sum(axis=0), *found]
        slope = slope @ weights.T * (inputs > 0)
    return found


def train() -> list[Layer]:
    """Adam, with a rate that falls to zero."""
    random = np.random.default_rng(1)
    layers = [
        (random.normal(0, np.sqrt(2 / inputs), (inputs, outputs)), np.zeros(outputs))
        for inputs, outputs in pairwise(WIDTHS)
    ]
    # Start each kink of the first layer inside the square.
    weights, biases = layers[0]
    biases -= (weights * random.random(weights.shape)).sum(axis=0)

    parameters = [array for layer in layers for array in layer]
    means = [np.zeros_like(array) for array in parameters]
    squares = [np.zeros_like(array) for array in parameters]
    for step in range(1, STEPS + 1):
        rate = 0.005 * (1 - step / STEPS) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        slopes = gradients(layers, random.random((BATCH, 2)))
        for array, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)
    return layers


def to_onnx(layers: list[Layer], title: str) -> onnx.ModelProto:
    nodes, tensors = [], []
    values = "input"
    for n, layer in enumerate(layers):
        names = [f"weights{n}", f"biases{n}"]
        for name, array in zip(names, layer, strict=True):
            tensors.append(numpy_helper.from_array(array.astype(np.float32), name))
        is_last = n == len(layers) - 1
        sums = "output" if is_last else f"sums{n}"
        nodes.append(helper.make_node("Gemm", [values, *names], [sums]))
        if not is_last:
            values = f"values{n}"
            nodes.append(helper.make_node("Relu", [sums], [values]))
    inputs, outputs = len(layers[0][0]), len(layers[-1][1])
    graph = helper.make_graph(
        nodes,
        title,
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["batch", inputs])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["batch", outputs])],
        tensors,
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    layers = train()
    axis = np.linspace(0, 1, 501)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    error = np.abs(forward(layers, points)[-1] - target(points)).max()
    print(f"largest error on a 501 by 501 grid: {error:.4f}")
    model = to_onnx(layers, "wave")
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("wave.onnx"))


if __name__ == "__main__":
    main()
