"""The program's commands, as functions."""

import json
import math
import os
import pathlib
import tempfile
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Floats, Numbers, as_array, numbers
from ._fields import Fields
from ._keywords import Domain, Format, Layers, Number, Path, RunOptions, keywords, text
from ._network import Network
from ._report import Built, Comparison, Report

Baseline: TypeAlias = Format | Path | Network
"""An arithmetic for the same network, or another network, or its file."""


def evaluate(
    network: Network,
    inputs: ArrayLike,
    format: Format | None = None,
    *,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    columns: Sequence[str | int] | None = None,
    **run: Unpack[RunOptions],
) -> Floats:
    """The network's outputs, with each operation rounded in `format`.

    Args:
        inputs: An array with the shape (..., inputs). Each number is rounded once into the
            format, and must be finite there.
        format: An arithmetic, such as "fp16" or "e4m3fn+acc=fp32". By default the network's own.
        layers, calibrate, columns: As for `sweep`.
        run: See `RunOptions`.

    Returns:
        A float64 array with the shape (..., outputs), which holds the format's values exactly.
    """
    native, array = _unwrap(network), as_array(inputs)
    if array.shape[-1:] != (network.inputs,):
        raise ValueError(f"the inputs have the shape {array.shape}; give (rows, {network.inputs})")
    given = keywords(run, format=format, layers=layers, calibrate=calibrate, columns=columns)
    outputs = _native.evaluate(native, numbers(array), given)
    return np.asarray(outputs).reshape(*array.shape[:-1], network.outputs)


def identify(
    network: Network,
    inputs: ArrayLike | Path,
    outputs: ArrayLike | Path | None = None,
    formats: str | Sequence[Format] | None = None,
    *,
    columns: Sequence[str | int] | None = None,
    output_columns: Sequence[str | int] | None = None,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    **run: Unpack[RunOptions],
) -> Report:
    """Finds the arithmetic that gives the `outputs` which a device recorded for `inputs`.

    Args:
        inputs: An array with a row for each run, in the model's own shape or flat; or the path of
            a CSV or .npy file.
        outputs: The same for the outputs. By default, they follow the inputs in each row.
        formats: The arithmetics to try. By default, each runtime and each likely arithmetic.
        columns, output_columns: For a file, the columns to use, by name or by number from 0.
        layers, calibrate: As for `sweep`.

    Returns:
        A report with the names that give every bit in `matches`, and all `candidates`, nearest
        first. It is `ambiguous` where the rows can't tell several apart.
    """
    native = _unwrap(network)
    given = keywords(
        run,
        formats=formats,
        columns=columns,
        output_columns=output_columns,
        layers=layers,
        calibrate=calibrate,
    )
    is_path = isinstance(inputs, str | os.PathLike) and isinstance(outputs, str | os.PathLike)
    if outputs is None or (is_path and text(inputs) == text(outputs)):
        both = _rows("rows", inputs, network.inputs + network.outputs)
        return Report(_native.identify(native, both, None, given))
    fed, recorded = (
        _rows("inputs", inputs, network.inputs),
        _rows("outputs", outputs, network.outputs),
    )
    return Report(_native.identify(native, fed, recorded, given))


def _rows(name: str, data: ArrayLike | Path, width: int) -> Path | tuple[int, Numbers]:
    if isinstance(data, str | os.PathLike):
        return data
    array = as_array(data)
    if array.shape[-1:] != (width,) and math.prod(array.shape[1:]) != width:
        raise ValueError(f"the {name} have the shape {array.shape}; give (rows, {width})")
    return width, numbers(array)


def round(array: ArrayLike, format: Format) -> Floats:
    """Each number rounded once into `format`, as a float64 array of the same shape.

    The modifiers `+round=`, `+sat` and `+ftz` apply. NaN stays NaN, infinities go as the
    format's overflows do, and every zero is +0. Quantizers with scales, as in "mxfp4", are refused.
    """
    given = as_array(array)
    return np.asarray(_native.round(numbers(given), text(format))).reshape(given.shape)


def sweep(
    network: Network,
    *,
    format: Format | None = None,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    columns: Sequence[str | int] | None = None,
    domain: Domain | None = None,
    grid: Format | None = None,
    round_inputs: bool = False,
    target: str | None = None,
    against: Baseline | None = None,
    against_format: Format | None = None,
    output: int | None = None,
    eps: Number | None = None,
    max_error: Number | None = None,
    max_ulp: Number | None = None,
    same_class: bool | Number = False,
    margin: Number | None = None,
    property: Path | None = None,
    no_overflow: bool = False,
    mean: bool = False,
    shard: str | None = None,
    checkpoint: Path | None = None,
    dump: Path | None = None,
    save_violations: Path | None = None,
    **run: Unpack[RunOptions],
) -> Report:
    """Accounts for every grid point: exact counts, extremes, worst error and digest.

    With a baseline and no `grid`, those are about the values of the network's own format. The
    verdict and the bracket `worst` then cover every input that could be fed.

    At most one of `eps`, `max_error`, `max_ulp`, `same_class`, `property` and `no_overflow` is
    the claim. In bounds and domains a float means the decimal that it prints as, so 0.1 is one
    tenth.

    Args:
        format: An arithmetic, such as "fp16" or "e4m3fn+acc=fp32". By default the network's own.
        layers: Runs some matrix layers in arithmetics of their own, as in {0: "fp16"}. A key is
            the layer's number, from 0, or its node's name. A list has an entry for each layer.
        calibrate: Points that fix the scales of activations under "/tensor" and "nvfp4": an array
            with the shape (..., inputs), or the path of a CSV or .npy file.
        columns: The columns of that file that hold the inputs, by name or by number from 0.
        domain: The box: (lo, hi) or "lo:hi" for all inputs, or a list with an entry for each.
            (lo, hi, n) takes n points, a number pins its input, and "all" is every finite
            value. A baseline needs it, and otherwise the default is (0, 1).
        grid: The inputs are exactly the values of this format. The network rounds them, and the
            target doesn't. By default they are all that could be fed.
        round_inputs: Takes all that the box's real points round to, not only the values inside.
        target: The function that errors are measured against, such as "sin(pi*x) + y^2".
        against: In place of a target, a baseline: the same network in this arithmetic, or another
            `Network`, or the path of one.
        against_format: The arithmetic of that other network. By default its own.
        output: The output that errors are measured at, from 0. A target needs it where there are
            several. Against a baseline, the default is the largest error of all outputs.
        eps: The error is at most this much more than that of the correctly rounded target.
        max_error: The error is at most this.
        max_ulp: The error is at most this many units in the last place of the target.
        same_class: True claims that the first largest output is the baseline's. A number claims
            that both outputs are above it, or neither is.
        margin: With `same_class`, lets the class change where the baseline's largest output leads
            its second by less than this, or its output is less than this from the threshold.
        property: A VNN-LIB file whose unsafe case no point meets. It also gives the domain.
        no_overflow: No step is infinite or NaN, wraps or saturates. It needs a domain.
        mean: Also reports `mean_error` and `rms_error`. Each listed point weighs as much as the
            part of the box that is nearest to it.
        shard: "I/N" covers only part I, from 0, of N. `merge` joins the parts.
        checkpoint: Saves progress in this file, and resumes from it if it exists.
        dump: Writes every output to this .npy file, in grid order.
        save_violations: Writes the first 1,000 violating points to this CSV file.
        run: See `RunOptions`. At the time limit, the verdict is "partial" or "violated".
    """
    given = keywords(
        run,
        format=format,
        layers=layers,
        calibrate=calibrate,
        columns=columns,
        domain=domain,
        grid=grid,
        round_inputs=round_inputs,
        target=target,
        against=_baseline(against),
        against_format=against_format,
        output=output,
        eps=eps,
        max_error=max_error,
        max_ulp=max_ulp,
        same_class=same_class,
        margin=margin,
        property=property,
        no_overflow=no_overflow,
        shard=shard,
        checkpoint=checkpoint,
        mean=mean,
        dump=dump,
        save_violations=save_violations,
    )
    return Report(_native.sweep(_unwrap(network), given))


def prove(
    network: Network,
    *,
    format: Format | None = None,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    columns: Sequence[str | int] | None = None,
    domain: Domain | None = None,
    around: ArrayLike | Path | None = None,
    radius: Number | ArrayLike | None = None,
    grid: Format | None = None,
    round_inputs: bool = False,
    target: str | None = None,
    against: Baseline | None = None,
    against_format: Format | None = None,
    output: int | None = None,
    eps: Number | None = None,
    max_error: Number | None = None,
    max_ulp: Number | None = None,
    same_class: bool | Number = False,
    margin: Number | None = None,
    robust: bool | Number = False,
    property: Path | None = None,
    no_overflow: bool = False,
    shard: str | None = None,
    checkpoint: Path | None = None,
    save_violations: Path | None = None,
    vnncomp: Path | None = None,
    **run: Unpack[RunOptions],
) -> Report:
    """Decides one claim, or finds a counterexample, on a grid too large to list.

    The arguments are those of `sweep`. At the time limit, the verdict is "undecided".

    Args:
        around: Decides the claim on a box around each of these rows, and gives their verdicts in
            `rows`. It is an array with a row for each point, in the model's own shape or flat; or
            the path of a CSV or .npy file, whose inputs `columns` chooses. `domain` then clips
            the boxes, and the rows share the time limit.
        radius: How far a box reaches to each side: one number, or one for each input.
        robust: True claims that every point of a box has the first largest output of its row. A
            number claims that the output is above it just if the row's is.
        vnncomp: With a property, writes the result file of the competition VNN-COMP.
    """
    given = keywords(
        run,
        format=format,
        layers=layers,
        calibrate=calibrate,
        columns=columns,
        domain=domain,
        around=None if around is None else _rows("rows", around, _unwrap(network).inputs),
        radius=radius,
        grid=grid,
        round_inputs=round_inputs,
        target=target,
        against=_baseline(against),
        against_format=against_format,
        output=output,
        eps=eps,
        max_error=max_error,
        max_ulp=max_ulp,
        same_class=same_class,
        margin=margin,
        robust=robust,
        property=property,
        no_overflow=no_overflow,
        shard=shard,
        checkpoint=checkpoint,
        save_violations=save_violations,
        vnncomp=vnncomp,
    )
    return Report(_native.prove(_unwrap(network), given))


def worst(
    network: Network,
    *,
    format: Format | None = None,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    columns: Sequence[str | int] | None = None,
    domain: Domain | None = None,
    grid: Format | None = None,
    round_inputs: bool = False,
    target: str | None = None,
    against: Baseline | None = None,
    against_format: Format | None = None,
    output: int | None = None,
    gap: float = 0.01,
    shard: str | None = None,
    checkpoint: Path | None = None,
    **run: Unpack[RunOptions],
) -> Report:
    """Brackets the largest error against a target or a baseline, on a grid too large to list.

    It ends once the upper end is within the share `gap` of the lower one, or at the time limit,
    which is 60 s by default. The other arguments are those of `sweep`.

    Returns:
        A report whose `worst` has the `lower` and the `upper` end, each a number or "inf", and
        says whether the gap is `closed`. Its `max_error` is the worst point found.
    """
    given = keywords(
        run,
        format=format,
        layers=layers,
        calibrate=calibrate,
        columns=columns,
        domain=domain,
        grid=grid,
        round_inputs=round_inputs,
        target=target,
        against=_baseline(against),
        against_format=against_format,
        output=output,
        gap=gap,
        shard=shard,
        checkpoint=checkpoint,
    )
    return Report(_native.worst(_unwrap(network), given))


def merge(shards: Iterable[Fields | Path]) -> Report:
    """Joins the reports of the shards of `sweep`, `prove` or `worst`, and gives the answer.

    Each is a report, or the path of one as JSON. Shards that are missing, repeated, unfinished
    or of another run raise `ValueError`.
    """
    if isinstance(shards, str | os.PathLike | Fields):
        raise TypeError("`merge` takes a list with a report, or its path, for each shard")
    with tempfile.TemporaryDirectory() as folder:
        paths: list[Path] = []
        for n, shard in enumerate(shards):
            if isinstance(shard, Fields):
                path = pathlib.Path(folder, f"report {n}")
                path.write_text(_json(shard), encoding="utf-8")
                paths.append(path)
            else:
                paths.append(shard)
        return Report(_native.merge(paths, folder))


def _json(report: Fields) -> str:
    # A report that came back from another process has only its fields.
    return report.to_json() if isinstance(report, Report) else json.dumps(report.to_dict())


def compare(
    network: Network,
    formats: str | Sequence[Format],
    *,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    columns: Sequence[str | int] | None = None,
    domain: Domain | None = None,
    grid: Format | None = None,
    round_inputs: bool = False,
    target: str | None = None,
    against: Baseline | None = None,
    against_format: Format | None = None,
    output: int | None = None,
    max_error: Number | None = None,
    same_class: bool | Number = False,
    margin: Number | None = None,
    property: Path | None = None,
    mean: bool = False,
    sort: Literal["bits", "cost", "worst", "mean", "rms", "given"] | None = None,
    **run: Unpack[RunOptions],
) -> Comparison:
    """Sweeps once in each of `formats`. By default, the counts of each are of fp16's values.

    With no target, errors are measured `against` a baseline, by default the same network in fp32.
    A range stands for a family, as in "p2..10q3..8". The other arguments are those of `sweep`.

    Args:
        sort: The order of the rows. "mean" and "rms" imply `mean`. By default `reports` is in the
            order given, and the text, the page and the CSV go by bits.

    Returns:
        A report with a row in `reports` for each format, and the `narrowest` that meets the claim.
    """
    given = keywords(
        run,
        formats=formats,
        layers=layers,
        calibrate=calibrate,
        columns=columns,
        domain=domain,
        grid=grid,
        round_inputs=round_inputs,
        target=target,
        against=_baseline(against),
        against_format=against_format,
        output=output,
        max_error=max_error,
        same_class=same_class,
        margin=margin,
        property=property,
        mean=mean,
        sort=sort,
    )
    return Comparison(*_native.compare(_unwrap(network), given))


def tune(
    network: Network,
    candidates: str | Sequence[Format],
    *,
    format: Format | None = None,
    layers: Layers | None = None,
    calibrate: ArrayLike | Path | None = None,
    columns: Sequence[str | int] | None = None,
    domain: Domain | None = None,
    grid: Format | None = None,
    round_inputs: bool = False,
    target: str | None = None,
    against: Baseline | None = None,
    against_format: Format | None = None,
    output: int | None = None,
    max_error: Number | None = None,
    same_class: bool | Number = False,
    margin: Number | None = None,
    property: Path | None = None,
    no_overflow: bool = False,
    **run: Unpack[RunOptions],
) -> Report:
    """Gives each matrix layer one of `candidates`, as cheaply as the claim allows at every point.

    The inputs, the baseline and the claims are those of `compare`. It ends once every cheaper
    assignment is refuted, or at the time limit, which is 60 s by default.

    Args:
        format: The arithmetic of all but the matrix layers. By default the network's own, or fp32.
        layers: The layers that keep a given arithmetic.
        no_overflow: No step overflows, alone or beside another claim. Of equal costs, the fewest
            integer bits win.

    Returns:
        A report with the `layers` that were proved, or None; their `cost` in bits; whether they are
        the `cheapest`; and for each layer its `sensitivity` to each candidate.
    """
    given = keywords(
        run,
        candidates=candidates,
        format=format,
        layers=layers,
        calibrate=calibrate,
        columns=columns,
        domain=domain,
        grid=grid,
        round_inputs=round_inputs,
        target=target,
        against=_baseline(against),
        against_format=against_format,
        output=output,
        max_error=max_error,
        same_class=same_class,
        margin=margin,
        property=property,
        no_overflow=no_overflow,
    )
    return Report(_native.tune(_unwrap(network), given))


def approximate(
    target: str,
    eps: Number,
    *,
    format: Format = "fp16",
    domain: Domain | None = None,
    activation: Literal["relu", "step"] = "relu",
    max_parameters: int | None = None,
    **run: Unpack[RunOptions],
) -> Built:
    """Builds a network for `target`, and verifies it at every point of the domain.

    Its error is at most `eps` more than that of the correctly rounded target.

    Returns:
        The network and the report. The network is verified if the verdict is "holds".
    """
    given = keywords(
        run,
        target=target,
        eps=eps,
        format=format,
        domain=domain,
        activation=activation,
        max_parameters=max_parameters,
    )
    network, outcome = _native.approximate(given)
    return Built(Network(network), Report(outcome))


def memorize(
    data: ArrayLike | Path,
    *,
    format: Format = "fp16",
    columns: Sequence[str | int] | None = None,
    activation: Literal["relu", "step"] = "relu",
    max_parameters: int | None = None,
    **run: Unpack[RunOptions],
) -> Built:
    """Builds a network that returns a table's last column from the others, and verifies it.

    Args:
        data: An array with the shape (rows, inputs + 1), or the path of a CSV or .npy file.
        columns: For a file, the columns to use, by name or by number from 0.

    Returns:
        The network and the report. The network is verified if the verdict is "holds".
    """
    given = keywords(
        run, format=format, columns=columns, activation=activation, max_parameters=max_parameters
    )
    if isinstance(data, str | os.PathLike):
        network, outcome = _native.memorize(data, given)
    else:
        table = as_array(data)
        if table.ndim != 2:
            raise ValueError(f"the data has the shape {table.shape}; give (rows, inputs + 1)")
        if columns is not None:
            raise ValueError("`columns` is for a file; for an array, write data[:, columns]")
        network, outcome = _native.memorize((table.shape[1], numbers(table)), given)
    return Built(Network(network), Report(outcome))


def _baseline(against: Baseline | None) -> object:
    if isinstance(against, Network):
        return against._native
    return against if against is None or isinstance(against, os.PathLike) else text(against)


def _unwrap(network: Network) -> _native.Network:
    if not isinstance(network, Network):
        raise TypeError(
            f"expected a Network, not {type(network).__name__};"
            " make one with Network.load, Network.from_arrays or Network.from_torch"
        )
    return network._native
