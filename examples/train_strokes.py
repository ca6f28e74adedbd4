"""Trains strokes.onnx, a 25-16-4 ReLU network that tells the direction of a stroke in a noisy image
of 5 by 5 pixels. Also makes strokes-int8.onnx, and strokes.csv with 12 images that it never saw.

Needs numpy, onnx and onnxruntime. Run it as `python examples/train_strokes.py`.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from quantize_wave import quantize
from train_wave import Array, Layer, forward, to_onnx

HERE = Path(__file__).parent
SIDE = 5
HIDDEN = 16
STEPS = 3000
# Each class, with the direction across its stroke: to the right, and down.
ACROSS = {"flat": (0, 1), "upright": (1, 0), "rising": (0.7, 0.7), "falling": (0.7, -0.7)}


def draw(random: np.random.Generator, count: int) -> tuple[Array, NDArray[np.int64]]:
    """Images with pixels from 0 to 1, and their classes. Some strokes are faint."""
    classes = random.integers(len(ACROSS), size=count)
    down, right = np.mgrid[:SIDE, :SIDE].reshape(2, -1) - SIDE // 2
    across = np.array(list(ACROSS.values()))[classes]
    distance = across @ np.stack([right, down]) + random.uniform(-1, 1, (count, 1))
    ink = random.uniform(0.2, 1, (count, 1)) * np.exp(-2 * distance**2)
    return (ink + random.normal(0.1, 0.1, ink.shape)).clip(0, 1).round(2), classes


def train(random: np.random.Generator) -> list[Layer]:
    """Descends the gradient of the cross-entropy."""
    shapes = [(SIDE * SIDE, HIDDEN), (HIDDEN, len(ACROSS))]
    layers = [(random.normal(0, 0.2, shape), np.zeros(shape[1])) for shape in shapes]
    for _ in range(STEPS):
        images, classes = draw(random, 128)
        *values, scores = forward(layers, images)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        slope = (odds / odds.sum(axis=1, keepdims=True) - np.eye(len(ACROSS))[classes]) / len(odds)
        for (weights, biases), inputs in zip(reversed(layers), reversed(values), strict=True):
            step, slope = 0.2 * slope, slope @ weights.T * (inputs > 0)
            weights -= inputs.T @ step
            biases -= step.sum(axis=0)
    return layers


def main() -> None:
    random = np.random.default_rng(1)
    layers = train(random)
    images, classes = draw(random, 2000)
    print(f"accuracy: {np.mean(forward(layers, images)[-1].argmax(axis=1) == classes):.1%}")
    onnx.save(to_onnx(layers, "strokes"), HERE / "strokes.onnx")
    quantize("strokes", images[:256])

    images, classes = draw(random, 12)
    header = ",".join(["label", *(f"p{k}" for k in range(SIDE * SIDE))])
    table = np.column_stack([classes, images])
    np.savetxt(HERE / "strokes.csv", table, "%g", ",", header=header, comments="")


if __name__ == "__main__":
    main()
