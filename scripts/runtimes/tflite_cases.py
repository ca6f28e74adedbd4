"""Random int8 models of each operator, for TensorFlow Lite Micro and for LiteRT.

Every other seed has scales that are powers of two, which make ties. Outputs often saturate.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema
from case import Array, Case
from tflite_micro import runtime

ROWS = 300
TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int8": 9}
Coding = tuple[float, int]


class Writer:
    """A model with one input. Tensors are known by their numbers."""

    def __init__(self, seed: int, salt: int) -> None:
        self.rng, self.has_ties = np.random.default_rng([seed, salt]), seed % 2 == 1
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.input_scale = 1.0

    def between(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def scale(self, near: float) -> float:
        exponent = np.log2(near) + self.rng.uniform(-1, 1)
        return float(np.float32(2 ** (np.round(exponent) if self.has_ties else exponent)))

    def coding(self, near: float) -> Coding:
        return self.scale(near), int(self.rng.choice([-128, 0, self.between(-100, 100)]))

    def tensor(self, shape: Sequence[int], kind: str, scales: Any = (), zero: int = 0) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.type = list(shape), TYPES[kind]
        tensor.name = f"t{len(self.graph.tensors)}"
        if len(scales):
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = list(scales)
            tensor.quantization.zeroPoint = [zero] * len(scales)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, data: Any, kind: str = "int32", scales: Any = (), zero: int = 0) -> int:
        array, buffer = np.array(data, kind), schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.model.buffers.append(buffer)
        index = self.tensor(array.shape, kind, scales, zero)
        self.graph.tensors[index].buffer = len(self.model.buffers) - 1
        return index

    def shape(self, tensor: int) -> list[int]:
        return list(self.graph.tensors[tensor].shape)

    def coding_of(self, tensor: int) -> Coding:
        own = self.graph.tensors[tensor].quantization
        return own.scale[0], own.zeroPoint[0]

    def codes(self, shape: Sequence[int], coding: Coding, kind: str = "int8") -> int:
        return self.tensor(shape, kind, [coding[0]], coding[1])

    def add(
        self, name: str, reads: list[int], gives: list[int], table: str = "", **set: Any
    ) -> int:
        """Adds an operator, with a `table` of options, and returns its last result."""
        kind, operator = schema.OperatorCodeT(), schema.OperatorT()
        kind.builtinCode = kind.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = reads, gives
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            vars(operator.builtinOptions).update(set)
        self.model.operatorCodes.append(kind)
        self.graph.operators.append(operator)
        return gives[-1]

    def like(
        self, name: str, reads: list[int], shape: Sequence[int], *table: str, **set: Any
    ) -> int:
        """An operator whose result is coded as its first operand is."""
        return self.add(name, reads, [self.codes(shape, self.coding_of(reads[0]))], *table, **set)

    def input(self, *shape: int, near: float = 0.04) -> int:
        """The codes of an input of floats."""
        coding = self.coding(near)
        self.graph.inputs, self.input_scale = [self.tensor(shape, "float32")], coding[0]
        return self.add("QUANTIZE", self.graph.inputs, [self.codes(shape, coding)])

    def parameters(
        self, x: int, shape: list[int], axis: int, terms: int
    ) -> tuple[int, int, Coding]:
        """Weights, biases, and a coding that suits their sums."""
        count, step = shape[axis], self.coding_of(x)[0]
        scales = [
            self.scale(1 / 64 / terms**0.5) for _ in range(self.rng.choice([1, count, count]))
        ]
        weights = self.constant(self.rng.integers(-127, 128, shape), "int8", scales)
        codes = self.rng.integers(-3000, 3000, count)
        biases = self.constant(codes, "int32", [step * scale for scale in scales])
        self.graph.tensors[weights].quantization.quantizedDimension = axis
        return weights, biases, self.coding(step * 1.5)

    def activation(self) -> dict[str, int]:
        return {"fusedActivationFunction": int(self.rng.choice([0, 0, 1, 2, 3]))}

    def finish(self, last: int) -> tuple[bytes, Array]:
        """The file, and inputs that lie on codes, between them, and beyond their range."""
        if self.graph.tensors[last].quantization:
            last = self.add("DEQUANTIZE", [last], [self.tensor(self.shape(last), "float32")])
        self.graph.outputs = [last]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        shape = (ROWS, *self.shape(self.graph.inputs[0]))
        spread = self.rng.choice([3, 30, 140], (ROWS,) + (1,) * (len(shape) - 1))
        halves = np.round(2 * self.rng.normal(size=shape) * spread) / 2
        return bytes(builder.Output()), np.asarray(halves * self.input_scale, np.float32)


def dense(w: Writer, x: int, width: int) -> int:
    weights, biases, coding = w.parameters(x, [width, w.shape(x)[-1]], 0, w.shape(x)[-1])
    reads = [x, weights, biases if w.between(0, 3) else -1]
    result = w.codes([w.shape(x)[0], width], coding)
    return w.add("FULLY_CONNECTED", reads, [result], "FullyConnected", **w.activation())


def dead_channel(w: Writer) -> int:
    """The converter gives a channel of tiny weights a tiny scale, and so a huge bias."""
    x, scales = w.input(1, 300), [w.scale(2**-k) for k in (18, 21, 24, 26)]
    codes = [int(w.between(-60, 60) / scale) // 4 for scale in scales]
    weights = w.constant(w.rng.integers(-127, 128, (4, 300)), "int8", scales)
    biases = w.constant(codes, "int32", [w.coding_of(x)[0] * scale for scale in scales])
    result = w.codes([1, 4], (w.scale(0.01), 0))
    return w.add("FULLY_CONNECTED", [x, weights, biases], [result], "FullyConnected")


def thresholds(w: Writer) -> int:
    """Sums so near to where a code changes that the last bits of the multiplier decide."""
    x, scale = w.input(1, 1), w.scale(2**-18)
    weights, result = w.constant(np.ones((200, 1)), "int8", [scale]), w.coding(0.04)
    unit = w.coding_of(x)[0] * scale
    biases = w.constant((np.arange(-100, 100) + 0.5) * result[0] / unit, "int32", [unit])
    reads, gives = [x, weights, biases], [w.codes([1, 200], (result[0], 0))]
    return w.add("FULLY_CONNECTED", reads, gives, "FullyConnected")


def windows(w: Writer, x: int, kernel: list[int], dilations: list[int]) -> tuple[list[int], Any]:
    """The height and the width of the result, and the options that give them."""
    padding, strides = w.between(0, 1), [w.between(1, 3), w.between(1, 2)]
    sizes = zip(w.shape(x)[1:3], kernel, dilations, strides, strict=True)
    image = [-(-(size - padding * (k - 1) * d) // stride) for size, k, d, stride in sizes]
    return image, {
        "padding": padding,
        "strideH": strides[0],
        "strideW": strides[1],
        **w.activation(),
    }


def convolution(w: Writer, is_depthwise: bool) -> int:
    x, kernel, dilations = w.input(1, 7, 6, 3), [w.between(1, 3), 3], [w.between(1, 2), 1]
    image, options = windows(w, x, kernel, dilations)
    options |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
    count, terms = 3 * w.between(1, 2), kernel[0] * kernel[1]
    if is_depthwise:
        *reads, coding = w.parameters(x, [1, *kernel, count], 3, terms)
        names, options["depthMultiplier"] = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D"), count // 3
    else:
        *reads, coding = w.parameters(x, [count, *kernel, 3], 0, 3 * terms)
        names = ("CONV_2D", "Conv2D")
    return w.add(names[0], [x, *reads], [w.codes([1, *image, count], coding)], names[1], **options)


def pool(w: Writer, name: str) -> int:
    x, kernel = w.input(1, 7, 6, 2), [w.between(2, 4), w.between(1, 3)]
    image, options = windows(w, x, kernel, [1, 1])
    size = {"filterHeight": kernel[0], "filterWidth": kernel[1]}
    return w.like(name, [x], [1, *image, 2], "Pool2D", **options, **size)


def pair(w: Writer, name: str, is_constant: bool) -> int:
    x = w.input(2, 12)
    if is_constant:
        scale, zero = w.coding(0.03)
        other = w.constant(w.rng.integers(-128, 128, 12), "int8", [scale], zero)
    else:
        other = dense(w, x, 12)
    reads = [x, other] if w.between(0, 1) else [other, x]
    result = w.codes([2, 12], w.coding(0.06))
    return w.add(name, reads, [result], name.title(), **w.activation())


def all_pairs(w: Writer, name: str) -> int:
    """Each input meets every code."""
    x, (scale, zero) = w.input(1, 1), w.coding(0.03)
    other = w.constant([range(-128, 128)], "int8", [scale], zero)
    return w.add(name, [x, other], [w.codes([1, 256], w.coding(0.06))], name.title())


def mean(w: Writer) -> int:
    x, axes = w.input(1, w.between(2, 6), 4, 3), [[1, 2], [1], [-1]][w.between(0, 2)]
    keeps = bool(w.between(0, 1))
    shape = np.zeros(w.shape(x)).mean(tuple(axes), keepdims=keeps).shape
    coding = w.coding(0.02) if w.between(0, 1) else w.coding_of(x)
    return w.add("MEAN", [x, w.constant(axes)], [w.codes(shape, coding)], "Reducer", keepDims=keeps)


def greatest(w: Writer) -> int:
    return w.like("REDUCE_MAX", [w.input(1, 3, 4, 5), w.constant([1, 2])], [1, 5], "Reducer")


def function(w: Writer, name: str, coding: Coding | None = None) -> int:
    x = w.input(1, 16, near=w.rng.choice([0.005, 0.03, 0.2]))
    return w.add(name, [x], [w.codes([1, 16], coding or w.coding(0.04))])


def softmax(w: Writer, classes: int) -> int:
    x, beta = w.input(2, classes, near=w.rng.choice([0.01, 0.06, 0.4])), w.rng.choice([1, 1, 0.7])
    return w.add("SOFTMAX", [x], [w.codes([2, classes], (1 / 256, -128))], "Softmax", beta=beta)


def six_at_a_tie(w: Writer) -> int:
    x, w.input_scale = w.input(1, 16), 12 / 401
    coding = w.graph.tensors[x].quantization
    coding.scale, coding.zeroPoint = [w.input_scale], [-128]
    return w.like("RELU6", [x], [1, 16])


def unsigned(w: Writer) -> int:
    x = w.input(1, 8)
    scale, zero = w.coding_of(x)
    there = w.add("QUANTIZE", [x], [w.codes([1, 8], (scale, zero + 128), "uint8")])
    return w.add("QUANTIZE", [there], [w.codes([1, 8], (scale, zero))])


def moves(w: Writer) -> int:
    x = w.input(2, 3, 4)
    coding, ints = w.coding_of(x), w.constant
    x = w.like("TRANSPOSE", [x, ints([2, 0, 1])], [4, 2, 3], "Transpose")
    x = w.like("PAD", [x, ints([[1, 0], [0, 2], [1, 1]])], [5, 4, 5], "Pad")
    x = w.like("SLICE", [x, ints([0, 1, 0]), ints([-1, 3, 4])], [5, 3, 4], "Slice")
    limits = [ints([0, 1, -1]), ints([0, 2, 0]), ints([2, 1, -1])]
    masks = {"beginMask": 1, "endMask": 5, "shrinkAxisMask": 2}
    x = w.like("STRIDED_SLICE", [x, *limits], [3, 4], "StridedSlice", **masks)
    halves = [w.codes([3, 2], coding) for _ in range(2)]
    w.add("SPLIT", [ints(1), x], halves, "Split", numSplits=2)
    x = w.like("PACK", halves[::-1], [3, 2, 2], "Pack", valuesCount=2, axis=1)
    rows = [w.codes([2, 2], coding) for _ in range(3)]
    w.add("UNPACK", [x], rows, "Unpack", num=3, axis=0)
    stored = w.constant([[5, -7]], "int8", [coding[0]], coding[1])
    x = w.like("CONCATENATION", [rows[2], stored, *rows[:2]], [7, 2], "Concatenation", axis=0)
    x = w.like("GATHER", [x, ints([6, 0, 2, 3, 1])], [5, 2], "Gather", axis=0)
    return dense(w, w.like("RESHAPE", [x, ints([1, 10])], [1, 10], "Reshape"), 6)


def classifier(w: Writer) -> int:
    image = convolution(w, False)
    gate = w.add("LOGISTIC", [image], [w.codes(w.shape(image), (1 / 256, -128))])
    x = w.add("MUL", [image, gate], [w.codes(w.shape(image), w.coding(0.04))], "Mul")
    x = w.add("ADD", [x, image], [w.codes(w.shape(x), w.coding(0.08))], "Add")
    window = {"strideH": 1, "strideW": 1, "filterHeight": 2, "filterWidth": 2}
    x = w.like("MAX_POOL_2D", [x], w.shape(x), "Pool2D", **window)
    means = w.codes([1, w.shape(x)[3]], w.coding(0.05))
    x = dense(w, w.add("MEAN", [x, w.constant([1, 2])], [means], "Reducer"), 4)
    return w.add("SOFTMAX", [x], [w.codes([1, 4], (1 / 256, -128))], "Softmax", beta=1)


def floats(w: Writer) -> int:
    """No sum rounds, so every order of summation gives the same bits."""
    x = w.tensor([1, 4, 4, 2], "float32")
    w.graph.inputs = [x]

    def step(name: str, others: list[int], shape: Any = None, *table: str, **set: Any) -> None:
        nonlocal x
        x = w.add(name, [x, *others], [w.tensor(shape or w.shape(x), "float32")], *table, **set)

    def numbers(*shape: int) -> int:
        return w.constant(w.rng.integers(-2, 3, shape), "float32")

    step("CONV_2D", [numbers(3, 2, 2, 2), numbers(3)], [1, 4, 4, 3], "Conv2D", strideH=1, strideW=1)
    step("LEAKY_RELU", [], None, "LeakyRelu", alpha=0.25)
    step("NEG", [])
    step("PRELU", [numbers(1, 1, 3)])
    step("DIV", [w.constant([1, -2, 1], "float32")], None, "Div")
    step("MINIMUM", [w.constant([300], "float32")])
    step("REDUCE_MAX", [w.constant([1])], [1, 4, 3], "Reducer")
    step("MAXIMUM", [numbers(3)])
    step("SUM", [w.constant([1])], [1, 3], "Reducer")
    step("FULLY_CONNECTED", [numbers(4, 3), numbers(4)], [1, 4], "FullyConnected")
    step("ABS", [])
    step("SQUARED_DIFFERENCE", [numbers(4)])
    step("SQUARE", [])
    return x


# For each model, the words with which LiteRT's is refused. With a `?`, only some are.
MODELS: dict[str, tuple[Callable[[Writer], int], str]] = {
    "QUANTIZE": (lambda w: w.input(1, 16), ""),
    "FULLY_CONNECTED": (lambda w: dense(w, dense(w, w.input(2, 5), 40), 40), ""),
    "a long FULLY_CONNECTED": (lambda w: dense(w, w.input(1, 2500), 8), ""),
    "a dead channel": (dead_channel, ""),
    "thresholds": (thresholds, ""),
    "CONV_2D": (lambda w: convolution(w, False), ""),
    "DEPTHWISE_CONV_2D": (lambda w: convolution(w, True), ""),
    "AVERAGE_POOL_2D": (lambda w: pool(w, "AVERAGE_POOL_2D"), ""),
    "MAX_POOL_2D": (lambda w: pool(w, "MAX_POOL_2D"), ""),
    "ADD": (lambda w: pair(w, "ADD", False), ""),
    "ADD of a constant": (lambda w: pair(w, "ADD", True), ""),
    "SUB": (lambda w: pair(w, "SUB", False), ""),
    "SUB of a constant": (lambda w: pair(w, "SUB", True), ""),
    "ADD of all pairs": (lambda w: all_pairs(w, "ADD"), ""),
    "SUB of all pairs": (lambda w: all_pairs(w, "SUB"), ""),
    "MUL of all pairs": (lambda w: all_pairs(w, "MUL"), "MUL"),
    "MUL": (lambda w: pair(w, "MUL", False), "MUL"),
    "MUL by a constant": (lambda w: pair(w, "MUL", True), "MUL"),
    "MEAN": (mean, "MEAN"),
    "REDUCE_MAX": (greatest, ""),
    "TANH": (lambda w: function(w, "TANH", (1 / 128, 0)), "?near a tie"),
    "LOGISTIC": (lambda w: function(w, "LOGISTIC", (1 / 256, -128)), "?near a tie"),
    "SOFTMAX": (lambda w: softmax(w, w.between(2, 12)), "SOFTMAX"),
    "a long SOFTMAX": (lambda w: softmax(w, w.between(33, 100)), "SOFTMAX"),
    "RELU": (lambda w: function(w, "RELU"), "?RELU"),
    "RELU6": (lambda w: w.like("RELU6", [w.input(1, 16)], [1, 16]), "?is a tie"),
    "RELU6 at a tie": (six_at_a_tie, "is a tie"),
    "QUANTIZE of codes": (lambda w: function(w, "QUANTIZE"), "?QUANTIZE"),
    "uint8": (unsigned, ""),
    "moves": (moves, ""),
    "a classifier": (classifier, "? in litert"),
}


def micro_outputs(model: bytes, inputs: Array) -> Array:
    machine = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)

    def run(row: Array) -> Array:
        machine.set_input(row, 0)
        machine.invoke()
        return np.array(machine.get_output(0))

    return np.array([run(row) for row in inputs])


def litert_outputs(model: bytes, inputs: Array) -> Array:
    machine = interpreter.Interpreter(model_content=model)
    machine.allocate_tensors()
    first, last = machine.get_input_details()[0], machine.get_output_details()[0]

    def run(row: Array) -> Array:
        machine.set_tensor(first["index"], row)
        machine.invoke()
        return np.array(machine.get_tensor(last["index"]))

    return np.array([run(row) for row in inputs])


def cases(seed: int) -> Iterator[Case]:
    for salt, (name, (build, refusal)) in enumerate(MODELS.items()):
        writer = Writer(seed, salt)
        model, inputs = writer.finish(build(writer))
        yield Case("tflite-micro", name, model, inputs, partial(micro_outputs, model, inputs))
        outputs = partial(litert_outputs, model, inputs)
        yield Case("litert", name, model, inputs, outputs, refusal.lstrip("?"), "?" in refusal)
    writer = Writer(seed, len(MODELS))
    model, inputs = writer.finish(floats(writer))
    yield Case("fp32", "floats", model, inputs, partial(litert_outputs, model, inputs))
