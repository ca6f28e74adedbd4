"""Networks, from files, arrays and PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from . import _native, _torch
from ._arrays import Numbers, as_array, numbers
from ._keywords import Format, Path, text


class Network:
    """A list of layers, which never changes. Parameters stay exact until a run rounds them.

    Make one with `load`, `from_arrays` or `from_torch`.
    """

    def __init__(self, native: _native.Network) -> None:
        self._native = native

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads an ONNX model or a JSON network file."""
        return cls(_native.Network.load(path))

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
        arithmetic = None if format is None else text(format)
        return cls(_native.Network.from_layers(inputs, layers, arithmetic))

    @classmethod
    def from_torch(cls, model: Any, *, format: Format | None = None) -> Self:
        """Copies a `torch.nn.Sequential` of Linear, ReLU, Tanh and Sigmoid, which may be nested.

        Identity, Flatten, and Dropout in eval mode are passed over. Any other module, or a
        subclass with its own `forward`, is a ValueError that names it.
        """
        return cls.from_arrays(*_torch.read(model), format=format)

    def save(self, path: Path) -> None:
        """Writes ONNX if the name ends in .onnx, and otherwise JSON."""
        self._native.save(path)

    def to_json(self) -> str:
        """The text of a JSON network file, with every parameter exact."""
        return self._native.to_json()

    @property
    def format(self) -> str | None:
        """The network's own arithmetic, if it has one."""
        return self._native.format

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return self._native.widths[0]

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self._native.widths[-1]

    @property
    def parameters(self) -> int:
        """The number of weights and biases."""
        return self._native.parameters

    def __repr__(self) -> str:
        widths = "-".join(map(str, self._native.widths))
        arithmetic = f", {self.format}" if self.format else ""
        return f"<Network {widths}, {self.parameters:,} parameters{arithmetic}>"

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
