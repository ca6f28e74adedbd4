"""The types of keyword arguments, and the forms in which the extension module takes them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array, numbers

Path: TypeAlias = str | os.PathLike[str]
Number: TypeAlias = str | float | Decimal | np.integer[Any] | np.floating[Any]
"""A string is exact. A float means the decimal that it prints as, so 0.1 is one tenth."""
Format: TypeAlias = str | np.dtype[Any] | type[np.generic]
"""An arithmetic string such as "bf16+acc=fp32", or a NumPy or ml_dtypes type."""
Layers: TypeAlias = Mapping[int, Format] | Mapping[str, Format] | Sequence[Format]
"""Arithmetics for matrix layers, by number or by node's name; or a list with one for each."""
Domain: TypeAlias = Number | Sequence[Number | Sequence[Number]] | NDArray[Any]
"""As for `--domain`, or a tuple (lo, hi) for all inputs, or a list with an entry for each."""


class RunOptions(TypedDict, total=False):
    """The keyword arguments that choose engines and resources. Every run takes them."""

    backend: Literal["auto", "gpu", "cpu", "reference"]
    """The engine. "auto" takes a hardware GPU where one can run the job, and else the CPU."""
    device: str | int | None
    """GPUs, by index, PCI id or part of the name."""
    no_native: bool
    """On a GPU, uses no kernel that relies on the device's own rounding."""
    compile: Literal["auto", "always", "never"]
    """When a GPU gets a kernel made for this network. "auto" makes one during a long run."""
    check: Literal["full", "sample", "off"] | None
    """How much a second engine repeats."""
    every_point: bool
    """Runs each point through the whole network, with no pruning."""
    threads: int | None
    """By default, the cores of the machine or of the Slurm job."""
    memory: int | str | None
    """The most that the process may take, in bytes or as in "4GB". By default, its job's limit."""
    time_limit: float | None
    """Stops early after this many seconds."""


def keywords(run: RunOptions, **options: object) -> dict[str, object]:
    """The arguments that were given: a call's own `options`, and those that it left in `run`."""
    for name in run.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    return {
        name: _CONVERSIONS[name](value) if name in _CONVERSIONS else value
        for name, value in {**run, **options}.items()
        if value is not None
    }


def text(value: object) -> str:
    """A number, format or path, as it would be typed."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, type) and issubclass(value, np.generic):
        return np.dtype(value).name
    return str(value)


def _domain(domain: object) -> str:
    entries = _items(domain)
    if len(entries) > 1 and all(_is_number(entry) for entry in entries):
        if not isinstance(domain, tuple):
            raise ValueError(
                "a list of numbers is ambiguous as a domain: write the tuple (lo, hi) for a range,"
                " or [(a, a), (b, b)] to pin inputs"
            )
        entries = [domain]
    return ",".join(":".join(map(text, _items(entry))) for entry in entries)


def _flat(values: object) -> str:
    return ",".join(map(_flat, _items(values))) if _is_list(values) else text(values)


def _formats(formats: object) -> str:
    return ",".join(map(text, _items(formats)))


def _columns(columns: object) -> list[str]:
    return [text(column) for column in _items(columns)]


def _layers(layers: object) -> list[tuple[str, str]]:
    if not _is_list(layers):
        raise TypeError("`layers` gives each layer its arithmetic, as in {0: 'fp16'}")
    pairs = layers.items() if isinstance(layers, Mapping) else enumerate(_items(layers))
    return [(text(layer), text(format)) for layer, format in pairs]


def _points(points: Any) -> object:
    if isinstance(points, str | os.PathLike):
        return points
    table = as_array(points)
    if table.ndim == 0:
        raise ValueError("`calibrate` takes points with the shape (..., inputs), or a file")
    return table.shape[-1], numbers(table)


def _is_number(entry: object) -> bool:
    return not _is_list(entry) and ":" not in text(entry) and text(entry).lower() != "all"


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _items(value: Any) -> list[object]:
    return list(value) if _is_list(value) else [value]


_CONVERSIONS: dict[str, Callable[[object], object]] = {
    "format": text,
    "layers": _layers,
    "calibrate": _points,
    "grid": text,
    "against_format": text,
    "formats": _formats,
    "candidates": _formats,
    "columns": _columns,
    "output_columns": _columns,
    "domain": _domain,
    "radius": _flat,
}
