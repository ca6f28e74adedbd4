"""Random ONNX models of each operator whose bits are known, and of the forms that are refused."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from case import Array, Case
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

ROWS = 200
onnxruntime.set_default_logger_severity(3)
logging.disable(logging.WARNING)


class Writer:
    """A model with one input, whose first axis is the batch."""

    def __init__(self, seed: int, salt: int) -> None:
        self.rng = np.random.default_rng([seed, salt])
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.shape: tuple[int, ...] = ()
        self.sizes = [1e-3, 0.3, 1.0, 1.0, 4.0, 12.0]
        """Each row of inputs has about one of these sizes."""

    def between(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def input(self, *shape: int) -> str:
        self.shape = shape
        return "x"

    def weights(self, *shape: int) -> Array:
        return np.asarray(self.rng.normal(size=shape) / np.sqrt(max(shape)), np.float32)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Adds a node. An operand that is no name is a constant."""
        names = [own if isinstance(own, str) else self.constant(own) for own in operands]
        result = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def constant(self, numbers: Any) -> str:
        array = np.asarray(numbers)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self("Gemm", x, self.weights(outputs, inputs), self.weights(outputs), transB=1)

    def finish(self, y: str) -> tuple[bytes, Array]:
        ends = [("x", ["batch", *self.shape]), (y, None)]
        first, last = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in ends)
        graph = helper.make_graph(self.nodes, "case", [first], [last], self.constants)
        opsets = [helper.make_opsetid("", 24), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        sizes = self.rng.choice(self.sizes, (ROWS,) + (1,) * len(self.shape))
        inputs = self.rng.normal(size=(ROWS, *self.shape)) * sizes
        return model.SerializeToString(), np.asarray(inputs, np.float32)


Build = Callable[[Writer], str]


def function(operator: str, *operands: float, **attributes: Any) -> Build:
    """It stands alone, from subnormals to overflow; after a layer; and after a bias."""

    def build(w: Writer) -> str:
        x, w.sizes = w.input(13), [*w.sizes, 1e-41, 1e-20, 1e12, 1e30]
        sources = [x, w.dense(x, 13, 13), w("Add", x, w.weights(13))]
        return w("Concat", *(w(operator, own, *operands, **attributes) for own in sources), axis=1)

    return build


def gated(w: Writer) -> str:
    """Below 17, where AVX-512 has the same bits."""
    x, w.sizes = w.input(19), [1e-3, 1.0, 2.0]
    plain, steep = w("Sigmoid", x), w("Sigmoid", w("Mul", x, 1.702))
    return w("Concat", w("Mul", x, plain), w("Mul", x, steep), w("Swish", x, alpha=0.8), axis=1)


def products(w: Writer) -> str:
    terms, width = int(w.rng.choice([1, 7, 256, 257, 700])), int(w.rng.choice([1, 5, 150]))
    x, weights, biases = w.input(terms), partial(w.weights, terms, width), partial(w.weights, width)
    forms = [
        w("Gemm", x, weights(), biases()),
        w("Gemm", x, weights()),
        w("Relu", w("MatMul", x, weights())),
        w("Add", biases(), w("MatMul", w("Div", x, 255.0), weights())),
        w("Tanh", w("Add", w("MatMul", x, w("Transpose", weights().T.copy())), biases())),
        w("Mul", w.dense(w("Mul", x, 0.3), terms, width), 0.7),
    ]
    return w("Concat", *forms, axis=1)


def stacks(w: Writer) -> str:
    x = w.input(5, 9)
    rows = w("Add", w("MatMul", x, w.weights(9, 5)), w.weights(5))
    columns = w("MatMul", w("Transpose", x, perm=[0, 2, 1]), w.weights(5, 5))
    return w("Concat", rows, columns, axis=1)


def elementwise(w: Writer) -> str:
    x, row = w.input(11), partial(w.weights, 11)
    y = w.dense(x, 11, 11)
    pairs = [
        w(own, x, other)
        for own in ("Add", "Sub", "Mul", "Div", "Min", "Max")
        for other in (y, row())
    ]
    others = [
        w("Sum", x, y, row()),
        w("PRelu", x, row()),
        w("Clip", y, -0.5, 6.0),
        w("Where", w("Less", x, y), x, w("Cast", w("GreaterOrEqual", y, 0.0), to=1)),
        w("Scaler", x, offset=row().tolist(), scale=row().tolist(), domain="ai.onnx.ml"),
        w("ReduceMax", x, [1]),
    ]
    return w("Concat", *pairs, *others, axis=1)


def softmax(w: Writer) -> str:
    """No score is 87 below the greatest, from where AVX-512 has other bits."""
    x, w.sizes = w.input(3, w.between(1, 16)), [1e-3, 1.0, 8.0]
    return w("Concat", w("Softmax", x), w("Softmax", x, axis=1), axis=1)


def layer_norm(least: int, most: int) -> Build:
    def build(w: Writer) -> str:
        length = w.between(least, most)
        x, row = w.input(length), partial(w.weights, length)
        # Values of very different sizes show the order of the sum in fp64.
        wild = w("Mul", x, 2.0 ** w.rng.integers(-30, 10, length))
        both = w("LayerNormalization", w("Add", x, w("Relu", x)), row(), row(), epsilon=1e-3)
        return w("Concat", both, w("LayerNormalization", wild, row()), axis=1)

    return build


def sensor(w: Writer) -> str:
    x = w("Div", w("Sub", w.input(3), w.weights(3)), w.weights(3))
    first = w("Gelu", w.dense(x, 3, 12))
    normal = w("LayerNormalization", first, w.weights(12), w.weights(12))
    return w.dense(w("Add", first, w("Gelu", w.dense(normal, 12, 12))), 12, 1)


def written_gelu(w: Writer) -> str:
    x = w.input(8)
    return w("Mul", w("Mul", x, w("Add", w("Erf", w("Div", x, 2**0.5)), 1.0)), 0.5)


def convolution(w: Writer) -> str:
    x = w("Conv", w.input(2, 6, 6), w.weights(4, 2, 3, 3), w.weights(4), pads=[1] * 4)
    return w.dense(w("Flatten", w("MaxPool", w("Relu", x), kernel_shape=[2, 2])), 100, 3)


def perceptron(activation: str) -> Build:
    return lambda w: w.dense(w(activation, w.dense(w.input(4), 4, 16)), 16, 3)


def residual(w: Writer) -> str:
    x = w.dense(w.input(4), 4, 8)
    return w("Add", x, w.dense(x, 8, 8))


def forked(w: Writer) -> str:
    x = w.dense(w.input(4), 4, 8)
    return w("Concat", w.dense(x, 8, 8), w.dense(x, 8, 8), axis=1)


def on_codes(*steps: str, bias: Build = lambda w: w.constant(w.weights(20))) -> Build:
    """A layer between codes, as training with quantization writes it, with `steps` after it."""

    def through_codes(w: Writer, x: str, zero: int) -> str:
        codes = w("QuantizeLinear", x, 0.03, np.uint8(zero))
        return w("DequantizeLinear", codes, 0.03, np.uint8(zero))

    def build(w: Writer) -> str:
        weights = w("DequantizeLinear", w.rng.integers(-60, 60, (8, 20), np.int8), 0.01, np.int8(0))
        x = w("Gemm", through_codes(w, w.input(8), 128), weights, bias(w))
        for step in steps:
            x = w(step, x)
        return through_codes(w, x, 0)

    return build


def coded_bias(kind: Any, zero: int) -> Build:
    return lambda w: w("DequantizeLinear", np.arange(20, dtype=kind), 0.0003, kind(zero))


PLAIN = (
    "Relu Tanh Sigmoid Erf Gelu HardSwish Softsign Abs Neg Sign Floor Ceil Round Sqrt Reciprocal"
)
# For each model, the words that refuse it.
FLOATS: dict[str, tuple[Build, str]] = {
    **{name: (function(name), "") for name in PLAIN.split()},
    "Gelu by tanh": (function("Gelu", approximate="tanh"), ""),
    "LeakyRelu": (function("LeakyRelu", alpha=0.1), ""),
    "HardSigmoid": (function("HardSigmoid", alpha=0.3, beta=0.4), ""),
    "a square": (function("Pow", 2.0), ""),
    "a cube": (function("Pow", 3.0), ""),
    "Swish": (gated, ""),
    "products": (products, ""),
    "stacks of products": (stacks, ""),
    "elementwise operators": (elementwise, ""),
    "Softmax": (softmax, ""),
    "a short LayerNormalization": (layer_norm(1, 7), ""),
    "LayerNormalization": (layer_norm(8, 16), ""),
    "a long LayerNormalization": (layer_norm(17, 80), ""),
    "the sensor": (sensor, ""),
    "Relu between codes": (on_codes("Relu"), ""),
    "Relu and Flatten between codes": (on_codes("Relu", "Flatten"), "follows its product"),
    "Flatten and Relu between codes": (on_codes("Flatten", "Relu"), "Relu unless"),
    "a bias with two axes": (on_codes(bias=lambda w: w.constant(w.weights(1, 20))), "its bias"),
    "a bias of int8": (on_codes(bias=coded_bias(np.int8, 0)), "its bias"),
    "a bias with a zero point": (on_codes(bias=coded_bias(np.int32, 500)), "zero point"),
    "Elu": (function("Elu"), "Elu"),
    "Conv": (convolution, "Conv"),
    "a long Softmax": (lambda w: w("Softmax", w.input(17)), "Softmax"),
    "a GELU that is written out": (written_gelu, "Erf"),
    "a scaled MatMul": (lambda w: w("Div", w("MatMul", w.input(4), w.weights(4, 4)), 3.0), "Div"),
    "MatMul of a scaled input": (
        lambda w: w("MatMul", w("Mul", w.input(4), 0.3), w.weights(4, 4)),
        "MatMul",
    ),
}
# The same for models that onnxruntime's own tool quantizes. With a `?`, only some are refused.
QUANTIZED: dict[str, tuple[Build, str]] = {
    "Relu": (perceptron("Relu"), ""),
    "Tanh": (perceptron("Tanh"), ""),
    "Sigmoid": (perceptron("Sigmoid"), "?Sigmoid"),
    "LeakyRelu": (perceptron("LeakyRelu"), "?LeakyRelu"),
    "Conv": (convolution, "?int8"),
    "Add": (residual, "onnxruntime's bits are not known"),
    "a fork": (forked, "?onnxruntime's bits are not known"),
}


def quantized(model: bytes, inputs: Array, seed: int) -> bytes:
    """With 7 bits for the weights, whose products no processor saturates."""

    class Rows(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter([{"x": inputs[np.abs(inputs).reshape(ROWS, -1).max(1) < 5]}])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.batches, None)

    kinds, forms = quantization.QuantType, quantization.QuantFormat
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "quantized.onnx")
        quantization.quantize_static(
            onnx.load_from_string(model),
            path,
            Rows(),
            quant_format=forms.QOperator if seed % 3 == 2 else forms.QDQ,
            activation_type=kinds.QInt8 if seed % 3 == 1 else kinds.QUInt8,
            per_channel=seed % 2 == 1,
            reduce_range=True,
        )
        return path.read_bytes()


def outputs(model: bytes, inputs: Array) -> Array:
    """The first rows run alone, and the others as a batch."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, {"x": x})[0] for x in np.split(inputs, range(1, 9))])


def with_codes_out(model: bytes, inputs: Array) -> tuple[bytes, Callable[[], Array]]:
    """The model without its last DequantizeLinear, and what gives its real outputs."""
    cut = onnx.load_from_string(model)
    last, stored = cut.graph.node.pop(), {own.name: own for own in cut.graph.initializer}
    scale, zero = (onnx.numpy_helper.to_array(stored[name]) for name in last.input[1:])
    kind = stored[last.input[2]].data_type
    cut.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(last.input[0], kind, None))
    model = cut.SerializeToString()
    return model, lambda: (outputs(model, inputs).astype(np.float32) - zero) * scale


def cases(seed: int) -> Iterator[Case]:
    for models in (FLOATS, QUANTIZED):
        for salt, (name, (build, refusal)) in enumerate(models.items()):
            writer = Writer(seed, salt)
            model, inputs = writer.finish(build(writer))
            if models is QUANTIZED:
                name, model = f"quantized {name}", quantized(model, inputs, seed)
            run = partial(outputs, model, inputs)
            yield Case("onnxruntime", name, model, inputs, run, refusal.lstrip("?"), "?" in refusal)
    writer = Writer(seed, 0)
    model, inputs = writer.finish(perceptron("Relu")(writer))
    model, real = with_codes_out(quantized(model, inputs, seed), inputs)
    yield Case("onnxruntime", "codes out", model, inputs, real, "int8" if seed % 3 == 1 else "")
