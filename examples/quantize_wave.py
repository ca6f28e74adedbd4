"""Makes wave-int8.onnx from wave.onnx with onnxruntime's quantizer, and wave-points.csv, the 64
random points that it calibrates on.

Needs numpy and onnxruntime. Run it as `python examples/quantize_wave.py`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

HERE = Path(__file__).parent
POINTS = np.random.default_rng(1).random((64, 2)).round(3)


class Points(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, points: NDArray[np.float64]) -> None:
        self.batches = iter([{name: point[np.newaxis]} for point in points.astype(np.float32)])

    def get_next(self) -> dict[str, Any] | None:
        return next(self.batches, None)


def quantize(name: str, points: NDArray[np.float64]) -> None:
    original = onnx.load(HERE / f"{name}.onnx")
    quantize_static(
        original,
        HERE / f"{name}-int8.onnx",
        Points(original.graph.input[0].name, points),
        quant_format=QuantFormat.QDQ,
        activation_type=QuantType.QInt8,
        weight_type=QuantType.QInt8,
        per_channel=True,
    )


def main() -> None:
    np.savetxt(HERE / "wave-points.csv", POINTS, "%.3f", ",", header="x,y", comments="")
    quantize("wave", POINTS)


if __name__ == "__main__":
    main()
