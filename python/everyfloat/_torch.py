"""Reading a PyTorch model by its shape, so that PyTorch need not be installed."""

from collections.abc import Iterator
from typing import Any

_ACTIVATIONS = {"ReLU": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
_KINDS = ("Sequential", "Linear", *_ACTIVATIONS, "Identity", "Dropout", "Flatten")


def read(model: Any) -> tuple[list[Any], list[Any], list[str]]:
    """The weights, biases and activation of each layer."""
    weights: list[Any] = []
    biases: list[Any] = []
    activations: list[str] = []
    for place, kind, module in _leaves("model", model):
        if kind == "Linear":
            weights.append(module.weight)
            biases.append(module.bias)
            activations.append("none")
        elif kind in _ACTIVATIONS:
            if activations[-1:] != ["none"]:
                raise ValueError(f"{place}: {kind} must follow a Linear layer")
            activations[-1] = _ACTIVATIONS[kind]
        elif kind == "Dropout" and module.training:
            raise ValueError(f"{place}: Dropout is random in training; call model.eval() first")
    return weights, biases, activations


def _leaves(place: str, module: Any) -> Iterator[tuple[str, str, Any]]:
    kind = _kind(module)
    if kind not in _KINDS:
        raise ValueError(
            f"{place}: {type(module).__name__} is not supported; use {', '.join(_KINDS)}"
        )
    if getattr(module, "_forward_hooks", None) or getattr(module, "_forward_pre_hooks", None):
        raise ValueError(f"{place}: a forward hook may change what it computes; remove the hook")
    if kind == "Sequential":
        # `children` would skip a module that is used twice.
        for index, child in enumerate(module):
            yield from _leaves(f"{place}[{index}]", child)
    else:
        yield place, kind, module


def _kind(module: Any) -> str:
    """The name of the PyTorch class whose `forward` it runs, or "" if that is not one of them."""
    owner = next((cls for cls in type(module).__mro__ if "forward" in vars(cls)), object)
    # Quantized layers, and users' own, have the same names and compute something else.
    return owner.__name__ if owner.__module__.startswith("torch.nn.modules.") else ""
