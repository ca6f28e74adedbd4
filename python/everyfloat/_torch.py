"""Copying a PyTorch module: a plain `Sequential` by its parts, and any other by way of ONNX."""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

Layers: TypeAlias = tuple[list[Any], list[Any], list[str]]
"""The weights, biases and activation of each layer."""

_ACTIVATIONS = {"ReLU": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
_PASSED_OVER = ("Identity", "Dropout", "Flatten")


class _NeedsExporter(Exception):
    """Says why a model can't be read directly."""


def copy(model: Any, example: Any, shape: Sequence[int] | None) -> Layers | bytes:
    """The model's dense layers, or else its ONNX file."""
    if example is not None and shape is not None:
        raise ValueError("give `example` or `shape`, not both")
    try:
        layers = _dense_layers(model)
    except _NeedsExporter as reason:
        if not hasattr(model, "named_modules"):
            raise ValueError(f"{reason}; give a torch.nn.Module") from None
        if example is None and shape is None and (shape := _implied_shape(model)) is None:
            raise ValueError(
                f"{reason} unless the model is exported, and that needs its input:"
                " give `example=` or `shape=`, as in shape=(1, 3)"
            ) from None
        return _export(model, _inputs(model, example, shape))
    if example is None and shape is None:
        return layers
    # On several vectors at once, as in a sequence, the layers make a larger network.
    inputs = _inputs(model, example, shape)
    is_one_vector = layers[0] and [x.numel() for x in inputs] == [layers[0][0].shape[1]]
    return layers if is_one_vector else _export(model, inputs)


def _dense_layers(model: Any) -> Layers:
    weights: list[Any] = []
    biases: list[Any] = []
    activations: list[str] = []
    for place, module in _leaves("model", model):
        kind = _kind(module)
        if _has_hooks(module):
            raise _NeedsExporter(f"{place}: a forward hook is not supported")
        if kind == "Linear":
            weights.append(module.weight)
            biases.append(module.bias)
            activations.append("none")
        elif kind in _ACTIVATIONS:
            if activations[-1:] != ["none"]:
                raise _NeedsExporter(f"{place}: {kind} must follow a Linear layer")
            activations[-1] = _ACTIVATIONS[kind]
        elif kind in _PASSED_OVER:
            _refuse_training(place, module)
        else:
            raise _NeedsExporter(f"{place}: {type(module).__name__} is not supported")
    return weights, biases, activations


def _leaves(place: str, module: Any) -> Iterator[tuple[str, Any]]:
    """The modules that nested `Sequential`s run, in order, each with its place."""
    if _kind(module) == "Sequential" and not _has_hooks(module):
        # `children` would skip a module that is used twice.
        for index, child in enumerate(module):
            yield from _leaves(f"{place}[{index}]", child)
    else:
        yield place, module


def _kind(module: Any) -> str:
    """The name of the PyTorch class whose `forward` it runs, or "" if that is not one of them."""
    owner = next((cls for cls in type(module).__mro__ if "forward" in vars(cls)), object)
    # Quantized layers, and users' own, have the same names and compute something else.
    return owner.__name__ if owner.__module__.startswith("torch.nn.modules.") else ""


def _has_hooks(module: Any) -> bool:
    return any(getattr(module, hooks, None) for hooks in ("_forward_hooks", "_forward_pre_hooks"))


def _refuse_training(place: str, module: Any) -> None:
    """Refuses a module that is in training mode, if it computes something else there."""
    kind = _kind(module)
    has_dropout = "Dropout" in kind or (kind == "MultiheadAttention" and module.dropout > 0)
    is_random = has_dropout or kind == "RReLU"
    if getattr(module, "training", False) and (is_random or "BatchNorm" in kind):
        cause = "is random" if is_random else "uses the batch's statistics"
        raise ValueError(
            f"{place}: {type(module).__name__} {cause} in training; call model.eval() first"
        )


def _implied_shape(model: Any) -> tuple[int, int] | None:
    """One vector, for a model that starts with a Linear layer."""
    _, first = next(_leaves("model", model))
    return (1, first.in_features) if _kind(first) == "Linear" else None


def _inputs(model: Any, example: Any, shape: Sequence[int] | None) -> tuple[Any, ...]:
    """The arguments to export with. What is not yet a tensor takes the model's type and device."""
    import torch

    floats = (tensor for tensor in model.parameters() if tensor.is_floating_point())
    like = next(floats, torch.zeros(()))
    if shape is not None:
        return (like.new_zeros(tuple(shape)),)
    examples = example if isinstance(example, tuple) else (example,)
    return tuple(x if torch.is_tensor(x) else like.new_tensor(x) for x in examples)


def _export(model: Any, inputs: tuple[Any, ...]) -> bytes:
    import torch

    for name, module in model.named_modules(prefix="model"):
        _refuse_training(name, module)
    try:
        with warnings.catch_warnings():
            # These are about PyTorch's own insides, and about the training mode, checked above.
            warnings.simplefilter("ignore", FutureWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.filterwarnings("ignore", "Exporting a model while it is in training mode")
            if isinstance(model, torch.jit.ScriptModule):
                # Only the older exporter takes TorchScript.
                torch.onnx.export(model, inputs, file := io.BytesIO(), dynamo=False)
                return file.getvalue()
            program = torch.onnx.export(model, inputs, dynamo=True, verbose=False)
    except ImportError as missing:
        raise ImportError(f"PyTorch's exporter needs `pip install onnxscript`: {missing}") from None
    except torch.onnx.OnnxExporterError as failure:
        shapes = " and ".join(str(tuple(x.shape)) for x in inputs)
        raise ValueError(f"PyTorch can't export the model on the shape {shapes}") from failure
    return bytes(program.model_proto.SerializeToString())
