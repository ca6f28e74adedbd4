"""Networks, from files, arrays and PyTorch."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from numpy.typing import ArrayLike

from . import _native, _torch
from ._arrays import Numbers, as_array, numbers
from ._fields import Fields
from ._keywords import Format, Layers, Path, keywords


@runtime_checkable
class OnnxModel(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class Info(Fields):
    """What a network consists of. It prints as the tables of `everyfloat info`."""

    def __init__(self, json_text: str, tables: str) -> None:
        super().__init__(json.loads(json_text))
        self._tables = tables

    def __repr__(self) -> str:
        return self._tables


class Network:
    """A chain of layers or any other graph, which never changes.

    Make one with `load`, `from_arrays` or `from_torch`. Parameters stay exact until a run rounds
    them.
    """

    def __init__(self, native: _native.Network) -> None:
        self._native = native

    @classmethod
    def load(cls, path: Path | OnnxModel | bytes, *, axes: Mapping[str, int] | None = None) -> Self:
        """Reads an ONNX model, a .tflite file or a JSON network file.

        In place of a path, it takes an `onnx.ModelProto`, as skl2onnx gives, or a file's bytes.
        What should be known of the reading, such as an output that is left out, is a warning.

        Args:
            axes: The lengths of the axes that an ONNX model leaves open, as in {"time": 16}. Only
                the batch needs none. They also apply to a baseline that is given as a path.
        """
        source = path.SerializeToString() if isinstance(path, OnnxModel) else path
        lengths = list((axes or {}).items())
        if isinstance(source, bytes):
            return cls(_native.Network.from_bytes(source, lengths))
        return cls(_native.Network.load(source, lengths))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads the text of a JSON network file."""
        return cls(_native.Network.from_json(text))

    @classmethod
    def from_arrays(
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike | None] | None = None,
        activations: str | Sequence[str] = "relu",
        *,
        format: Format | None = None,
    ) -> Self:
        """A dense network. Every number is taken at its exact binary value.

        Args:
            weights: A matrix for each layer, with the shape [out, in].
            biases: A vector, or None, for each layer.
            activations: "relu", "step", "tanh", "sigmoid" or "none" for each layer. A single
                name is for the hidden layers, and leaves the last one with none.
            format: The arithmetic that runs use unless they name another.
        """
        count = len(weights)
        if biases is None:
            biases = [None] * count
        if isinstance(activations, str):
            activations = [activations if n < count - 1 else "none" for n in range(count)]
        if not count == len(biases) == len(activations):
            raise ValueError(
                f"there are weights for {count} layers, biases for {len(biases)} and activations"
                f" for {len(activations)}; give one of each for every layer"
            )
        layers = [(*_dense(n, weights[n], biases[n]), activations[n]) for n in range(count)]
        inputs = layers[0][0] if layers else 1
        return cls(_native.Network.from_layers(inputs, layers)).with_format(format)

    @classmethod
    def from_torch(
        cls,
        model: Any,
        *,
        example: Any = None,
        shape: Sequence[int] | None = None,
        format: Format | None = None,
    ) -> Self:
        """Copies a PyTorch module. Dropout and batch normalization must be in eval mode.

        A `Sequential` of Linear, ReLU, Tanh and Sigmoid is read directly. Any other module goes
        through `torch.onnx.export`, which needs the package onnxscript and one input to try.

        Args:
            example: One input with a batch of 1, or a tuple of them if the module takes several.
                A `Sequential` that starts with a Linear layer needs none.
            shape: The shape of the one input, such as (1, 3), in place of an example.
            format: The arithmetic that runs use unless they name another. By default, an exported
                module has that of its tensors, and one that is read directly has none.
        """
        copied = _torch.copy(model, example, shape)
        if isinstance(copied, bytes):
            return cls(_native.Network.from_bytes(copied, [])).with_format(format)
        return cls.from_arrays(*copied, format=format)

    def with_format(self, format: Format | None = None, *, layers: Layers | None = None) -> Self:
        """The same network, with arithmetics that runs use unless they name others.

        A JSON file keeps them, so this is the way to save what `tune` found.

        Args:
            format: The arithmetic of the network.
            layers: Arithmetics for single matrix layers, as for `sweep`.
        """
        return type(self)(self._native.with_arithmetics(keywords({}, format=format, layers=layers)))

    def info(self) -> Info:
        """The inputs, outputs and nodes, with the fields of `everyfloat info --json`."""
        return Info(*self._native.info())

    def save(self, path: Path) -> None:
        """Writes ONNX, JSON, or C with its header, by the ending .onnx, .json or .c.

        What should be known of the C, such as that it has no function on codes, is a warning.
        """
        self._native.save(path)

    def to_json(self) -> str:
        """The text of a JSON network file, with every parameter exact."""
        return self._native.to_json()

    @property
    def format(self) -> str | None:
        """The network's own arithmetic, if it has one."""
        return self._native.format

    @property
    def layers(self) -> dict[int, str]:
        """The matrix layers that have an arithmetic of their own, by number."""
        return self._native.layers

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return self._native.inputs

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self._native.outputs

    @property
    def parameters(self) -> int:
        """The number of weights, biases and other constants."""
        return self._native.parameters

    def __repr__(self) -> str:
        if widths := self._native.chain_widths:
            outline = "-".join(map(str, widths))
        else:
            outline = f"{self.inputs} to {self.outputs}, a graph of {self._native.nodes:,} nodes"
        arithmetic = f", {self.format}" if self.format else ""
        return f"<Network {outline}, {self.parameters:,} parameters{arithmetic}>"

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.from_json, (self.to_json(),)


def _dense(
    n: int, weights: ArrayLike, bias: ArrayLike | None
) -> tuple[int, Numbers, Numbers | None]:
    """Layer `n`'s number of inputs, its weights and its biases."""
    matrix = as_array(weights)
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"layer {n}: the weights have the shape {matrix.shape}; give [out, in]")
    vector = None if bias is None else as_array(bias)
    if vector is not None and vector.shape != matrix.shape[:1]:
        raise ValueError(
            f"layer {n}: the biases have the shape {vector.shape}, and the weights {matrix.shape};"
            " give [out] and [out, in]"
        )
    return matrix.shape[1], numbers(matrix), None if vector is None else numbers(vector)
