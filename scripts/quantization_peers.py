"""Checks quantizers and quantized models against others: quantization_peers.py PROGRAM [PEER]

The block quantizers are set beside torchao's, and integer models beside onnxruntime. Every value
must have the same bits. Needs onnx, and the peer that is named, or both.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Array = np.ndarray[Any, Any]
Case = tuple[str, Any, str, Array, Array]
"""A name, a model, an arithmetic, inputs, and the outputs that the peer gives."""

RNG = np.random.default_rng(0)
WIDTH = 64


def model_of(nodes: list[Any], shape: list[int], constants: dict[str, Array]) -> Any:
    """A model from the input `x`, with a batch of this `shape`, to the output `y`."""
    graph = helper.make_graph(
        nodes,
        "case",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *shape])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def random_singles(*shape: int) -> Array:
    return np.asarray(RNG.standard_normal(shape) / np.sqrt(shape[-1]), np.float32)


def torchao_cases() -> Iterator[Case]:
    """A product with the identity matrix shows each operand, times its outer scale."""
    import torch
    from torchao.prototype.mx_formats import kernels, mx_tensor, nvfp4_tensor

    def mx(values: Array, element: Any, mode: Any) -> Array:
        scales, codes = mx_tensor.to_mx(torch.from_numpy(values), element, 32, mode)
        return np.asarray(mx_tensor.to_dtype(codes, scales, element, 32, torch.float32))

    def nvfp4(values: Array) -> Array:
        """From torchao's elements and scales. Its own product of them takes another order."""
        tensor = torch.from_numpy(values)
        outer = nvfp4_tensor.per_tensor_amax_to_scale(tensor.abs().max())
        scales, codes = nvfp4_tensor.nvfp4_quantize(tensor, 16, outer)
        elements = kernels.f4_unpacked_to_f32(kernels.unpack_uint4(codes))
        return np.asarray(elements * scales.float().repeat_interleave(16, dim=1) * outer)

    # Rows of many sizes, half of them with the few bits that make ties.
    values = random_singles(200, WIDTH) * np.exp2(RNG.integers(-8, 8, (200, 1))).astype(np.float32)
    values[::2] = np.asarray(torch.from_numpy(values[::2]).bfloat16().float())
    identity = np.eye(WIDTH, dtype=np.float32)
    node = helper.make_node("Gemm", ["x", "w"], ["y"], transB=1)
    as_weights, as_activations = (model_of([node], [WIDTH], {"w": w}) for w in (values, identity))

    elements = {
        "e4m3fn": torch.float8_e4m3fn,
        "e5m2": torch.float8_e5m2,
        "e2m3fn": "fp6_e2m3",
        "e3m2fn": "fp6_e3m2",
        "e2m1fn": torch.float4_e2m1fn_x2,
    }
    ways = mx_tensor.ScaleCalculationMode
    expected = {"nvfp4": (nvfp4(values), np.vstack([nvfp4(row[np.newaxis]) for row in values]))}
    for (name, element), (scaling, mode) in product(
        elements.items(), {"mx": ways.FLOOR, "mx-up": ways.RCEIL}.items()
    ):
        expected[f"{name}/{scaling}"] = (mx(values, element, mode),) * 2
    for name, (whole, by_row) in expected.items():
        yield f"{name}, weights", as_weights, f"fp32+weights={name}", identity, whole.T
        yield f"{name}, activations", as_activations, f"fp32+activations={name}", values, by_row


def float_models() -> Iterator[tuple[str, Any, list[int]]]:
    node, weights = helper.make_node, random_singles
    dense = [
        node("Gemm", ["x", "w1", "b1"], ["s1"], transB=1),
        node("Relu", ["s1"], ["h1"]),
        node("MatMul", ["h1", "w2"], ["s2"]),
        node("Gemm", ["s2", "w3", "b3"], ["y"], transB=1),
    ]
    constants = {"w1": weights(600, 8), "b1": weights(600), "w2": weights(600, 20)}
    yield "dense", model_of(dense, [8], {**constants, "w3": weights(5, 20), "b3": weights(5)}), [8]
    image = [
        node("Conv", ["x", "k1", "b1"], ["s1"], pads=[1, 1, 1, 1]),
        node("Relu", ["s1"], ["h1"]),
        node("MaxPool", ["h1"], ["p1"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["p1", "k2"], ["y"], group=2),
    ]
    constants = {"k1": weights(4, 2, 3, 3), "b1": weights(4), "k2": weights(6, 2, 2, 2)}
    yield "convolutions", model_of(image, [2, 6, 6], constants), [2, 6, 6]


def onnxruntime_cases() -> Iterator[Case]:
    import onnxruntime
    from onnxruntime import quantization

    def run(model: Any, form: str, code: str, points: Array) -> Array:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # An x86 without VNNI saturates pairs of products of uint8 activations and int8 weights.
        # QDQ makes uint8 of int8 activations, and a convolution's weights for each channel are
        # int8 whatever was asked for. QOperator in int8 finds no kernel under this setting.
        if form == "QDQ" or code == "QUInt8":
            options.add_session_config_entry("session.x64quantprecision", "1")
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return np.asarray(session.run(None, {"x": points})[0]).reshape(len(points), -1)

    class Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self, points: Array) -> None:
            self.batches = iter([{"x": points}])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.batches, None)

    forms = {"QDQ": "fp32+qdq=fused", "QOperator": "fp32"}
    for (name, original, shape), (form, arithmetic), code, per_channel in product(
        float_models(), forms.items(), ["QInt8", "QUInt8"], [False, True]
    ):
        points = random_singles(2000, *shape)
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(original, path := Path(folder, "model.onnx"))
            quantization.quantize_static(
                path,
                path,
                Batches(points[:50]),
                quant_format=quantization.QuantFormat[form],
                activation_type=quantization.QuantType[code],
                weight_type=quantization.QuantType[code],
                per_channel=per_channel,
            )
            model = onnx.load(path)
        title = f"{name}, {form}, {code}, a scale for each {'channel' if per_channel else 'tensor'}"
        yield title, model, arithmetic, points, run(model, form, code, points)


def differences(program: str, case: Case, folder: Path) -> int:
    _, model, arithmetic, points, expected = case
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "points.npy", points.reshape(len(points), -1))
    command = [program, "eval", "model.onnx", "--inputs", "points.npy", "--format", arithmetic]
    printed = subprocess.check_output([*command, "--backend", "cpu", "--json"], cwd=folder)
    found = [[float.fromhex(value) for value in row] for row in json.loads(printed)["outputs"]]
    np.testing.assert_equal(np.shape(found), expected.shape)
    return int(np.count_nonzero(np.array(found) != expected))


def main(program: str, peer: str = "") -> int:
    peers = {"torchao": torchao_cases, "onnxruntime": onnxruntime_cases}
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in [peer] if peer else peers:
            for case in peers[name]():
                count = differences(str(Path(program).resolve()), case, Path(folder))
                print(f"{name}, {case[0]}: {count} of {case[4].size} values differ")
                failed += count > 0
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else __doc__)
