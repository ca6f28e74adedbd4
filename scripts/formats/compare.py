"""Compares fixed point, posits and HiFloat8 with other implementations: compare.py PROGRAM [--all]

Needs softposit, apytypes, en-dtypes, hls4ml and g++. A GPU adapter takes long to open, so it gets
only some of the cases, unless --all is given.
"""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import en_dtypes
import hls4ml
import numpy as np
import softposit
from apytypes import APyFixedArray, OverflowMode, QuantizationMode
from numpy.typing import NDArray

Array = NDArray[np.float64]

MODES = {
    "down": QuantizationMode.TRN,
    "up": QuantizationMode.TRN_INF,
    "zero": QuantizationMode.TRN_ZERO,
    "even": QuantizationMode.RND_CONV,
    "away": QuantizationMode.RND_INF,
    "odd": QuantizationMode.JAM_UNBIASED,
}
SAMPLES = 2000
# The neurons of a case, and the inputs that each reads.
NEURONS, TERMS = 2, 3


@dataclass
class Case:
    oracle: str
    arithmetic: str
    network: dict[str, Any]
    inputs: Array
    outputs: Array
    engines: tuple[str, ...]


def engines(bits: int, wants_gpu: bool) -> tuple[str, ...]:
    """The GPU takes the formats whose values fp32 holds, which have up to 24 `bits`."""
    has_gpu = bits <= 24 and (wants_gpu or "--all" in sys.argv)
    return ("reference", "cpu", "gpu")[: 3 if has_gpu else 2]


def neurons(weights: Array, biases: Array) -> list[dict[str, Any]]:
    rows = zip(weights.tolist(), biases.tolist(), strict=True)
    return [{"weights": [w.hex() for w in row], "bias": bias.hex()} for row, bias in rows]


def operations(weights: Array, biases: Array) -> dict[str, Any]:
    """Gives the first input, its sum and its product with the second, and then the neurons."""
    nodes = [
        {"name": "sum", "op": "add", "reads": ["x[0]", "x[1]"]},
        {"name": "product", "op": "mul", "reads": ["x[0]", "x[1]"]},
        {"name": "dense", "op": "layer", "reads": ["x"], "neurons": neurons(weights, biases)},
    ]
    outputs = [{"name": "y", "values": "x[0] sum product dense"}]
    inputs = [{"name": "x", "shape": [TERMS]}]
    return {"version": 2, "inputs": inputs, "nodes": nodes, "outputs": outputs}


def draw_codes(rng: np.random.Generator, bits: int, *shape: int) -> NDArray[np.int64]:
    """Signed codes of every length, and as many that are as near to an end of the range."""
    half = 1 << bits - 1
    short = rng.integers(-half, half, shape) >> rng.integers(0, bits, shape)
    return np.where(rng.random(shape) < 0.5, short, short % (2 * half) - half)


def rows_of_codes(rng: np.random.Generator, bits: int) -> NDArray[np.int64]:
    """Up to 8 bits, the first two columns have every pair."""
    rows = draw_codes(rng, bits, 1 << 2 * bits if bits <= 8 else SAMPLES, TERMS)
    if bits <= 8:
        rows[:, :2] = np.indices((1 << bits, 1 << bits)).reshape(2, -1).T - (1 << bits - 1)
    return rows


def around(rng: np.random.Generator, numbers: Array) -> Array:
    """Rows of these numbers, and of their neighbours in fp32 or beyond, for loading to round."""
    near = np.outer(numbers, [1, 1 - 2.0**-40, 1 + 2.0**-40]).ravel()
    return np.column_stack([near, rng.choice(near, (len(near), TERMS - 1))])


class Posits:
    """SoftPosit's routines for one format. Its `posit_2` has two exponent bits at any width."""

    def __init__(self, bits: int, exponent_bits: int) -> None:
        is_generic = (bits, exponent_bits) not in [(8, 0), (16, 1), (32, 2)]
        kind, width = ("X2", (bits,)) if is_generic else (str(bits), ())

        def routine(name: str, more: tuple[int, ...] = width) -> Callable[..., Any]:
            function = getattr(softposit._softposit, name.format(kind))
            return lambda *arguments: function(*arguments, *more)

        self.bits, self.shift = bits, 32 - bits if is_generic else 0
        self.new = getattr(softposit, "posit_2_t" if is_generic else f"posit{bits}_t")
        self.add, self.mul = routine("p{}_add"), routine("p{}_mul")
        self.of_float, self.to_float = (
            routine("convertDoubleToP{}"),
            routine("convertP{}ToDouble", ()),
        )
        self.empty_quire, self.gather = routine("q{}Clr", ()), routine("q{}_fdp_add", ())
        self.of_quire = routine("q{0}_to_p{0}")

    def values(self, codes: NDArray[np.int64]) -> Array:
        """The smallest negative value stands in for NaR, which no table can hold."""
        posit, values = self.new(), []
        for code in np.maximum(codes, 1 - (1 << self.bits - 1)).ravel().tolist():
            posit.v = code % (1 << self.bits) << self.shift
            values.append(self.to_float(posit))
        return np.reshape(values, codes.shape)

    def outputs(self, inputs: Array, weights: Array, biases: Array) -> tuple[Array, Array]:
        """Those of `operations`, with rounded sums and with the quire."""
        zero, one = self.of_float(0.0), self.of_float(1.0)
        layer = [list(map(self.of_float, row)) for row in np.column_stack([weights, biases])]
        rounded, exact = [], []
        for row in inputs.tolist():
            x = [*map(self.of_float, row), one]
            first = [x[0], self.add(x[0], x[1]), self.mul(x[0], x[1])]
            sums, quires = [], []
            for neuron in layer:
                total, quire = zero, self.empty_quire()
                for factors in zip(neuron, x, strict=True):
                    total, quire = self.add(total, self.mul(*factors)), self.gather(quire, *factors)
                sums.append(total)
                quires.append(self.of_quire(quire))
            rounded.append(list(map(self.to_float, first + sums)))
            exact.append(list(map(self.to_float, first + quires)))
        return np.array(rounded), np.array(exact)


def posit_cases() -> Iterator[Case]:
    for bits, exponent_bits in [(8, 0), (16, 1), *((bits, 2) for bits in range(4, 33))]:
        rng, posits = np.random.default_rng(bits), Posits(bits, exponent_bits)
        weights = posits.values(rng.integers(-1 << bits - 1, 1 << bits - 1, (NEURONS, TERMS)))
        biases = posits.values(draw_codes(rng, bits, NEURONS))
        # Each boundary between two values is one of their two means.
        codes = draw_codes(rng, bits, 100).clip(max=(1 << bits - 1) - 2)
        low, high = posits.values(codes), posits.values(codes + 1)
        means = np.concatenate([(low + high) / 2, np.sign(low) * np.sqrt(low * high)])
        inputs = np.vstack([posits.values(rows_of_codes(rng, bits)), around(rng, means)])
        fits = bits - 2 << exponent_bits < 127
        taken = engines(bits - 2 - exponent_bits if fits else 32, bits in (8, 16))
        both = posits.outputs(inputs, weights, biases)
        for modifier, outputs in zip(["", "+acc=exact"], both, strict=True):
            arithmetic = f"posit{bits}e{exponent_bits}{modifier}"
            yield Case("SoftPosit", arithmetic, operations(weights, biases), inputs, outputs, taken)


def fixed_case(bits: int, before: int, mode: str, saturates: bool, is_exact: bool) -> Case:
    rng, step = np.random.default_rng([bits, len(mode)]), 2.0 ** (before - bits)
    overflow = OverflowMode.SAT if saturates else OverflowMode.WRAP

    def cast(x: Any) -> Any:
        # APyTypes 0.5.1 fails to wrap what it casts from over 64 bits to fewer, so this takes two.
        rounded = x.cast(before + 28, bits - before, MODES[mode], overflow)
        return rounded.cast(before, bits - before, overflow=overflow)

    def load(x: Array) -> Any:
        # So many bits hold each number exactly.
        return cast(APyFixedArray.from_array(np.ascontiguousarray(x), before + 4, 120))

    # Parameters have to fit, so they lie below the largest value.
    parameters = draw_codes(rng, bits, NEURONS, TERMS + 1).clip(max=(1 << bits - 1) - 2)
    parameters = parameters + rng.integers(0, 4, parameters.shape) / 4
    weights, biases = parameters[:, :-1] * step, parameters[:, -1] * step
    ends = np.add.outer([-1 << bits - 1, 0, 1 << bits - 1], np.arange(-6, 7) / 2).ravel()
    halves = np.concatenate([ends, draw_codes(rng, bits + 3, 100) / 2])
    inputs = np.vstack([rows_of_codes(rng, bits), around(rng, halves)]) * step

    x = [load(column) for column in inputs.T]
    outputs = [x[0], cast(x[0] + x[1]), cast(x[0] * x[1])]
    partly: Callable[[Any], Any] = (lambda exact: exact) if is_exact else cast
    for row, bias in zip(weights, biases, strict=True):
        total = load(np.zeros(1))
        for weight, column in zip(row, x, strict=True):
            total = partly(total + partly(column * load(weight[None])))
        outputs.append(cast(total + load(bias[None])))
    modifiers = f"+round={mode}" + "+sat" * saturates + "+acc=exact" * is_exact
    wanted = np.column_stack([column.to_numpy() for column in outputs])
    taken = engines(bits - 1, bits == 6 or (bits, mode) in [(8, "down"), (16, "down")])
    arithmetic = f"fixed{bits}i{before}{modifiers}"
    return Case("APyTypes", arithmetic, operations(weights, biases), inputs, wanted, taken)


def fixed_cases() -> Iterator[Case]:
    small = [(2, 1), (3, 5), (4, -1), (5, 2), (6, 3), (7, 7), (8, 3)]
    for bits, before in [*small, (16, 6), (25, 9), (32, 12)]:
        for mode, saturates in product(MODES, [False, True]):
            yield fixed_case(bits, before, mode, saturates, is_exact=False)
    for (bits, before), mode in zip([*small[3:], (16, 6), (32, 12)], MODES, strict=True):
        yield fixed_case(bits, before, mode, saturates=bits % 2 == 1, is_exact=True)


def hifloat8(x: Array) -> Array:
    return np.asarray(x.astype(en_dtypes.hifloat8).astype(np.float64))


def hifloat8_values() -> Array:
    """That of each bit pattern."""
    return np.asarray(np.arange(256, dtype=np.uint8).view(en_dtypes.hifloat8), np.float64)


def hifloat8_case() -> Case:
    rng, values = np.random.default_rng(0), hifloat8_values()
    values = np.sort(values[np.isfinite(values)])
    rows = rng.choice(values, (len(values) ** 2, TERMS))
    rows[:, :2] = list(product(values, values))
    # en-dtypes rounds a double to fp32 first, so these are values of fp32.
    ties = ((values[1:] + values[:-1]) / 2).astype(np.float32)
    near = np.concatenate([ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
    inputs = np.vstack([rows, np.column_stack([near, rng.choice(near, (len(near), TERMS - 1))])])
    weights, biases = hifloat8(rng.normal(size=(NEURONS, TERMS))), rng.choice(values, NEURONS)
    x = hifloat8(inputs).T
    outputs = [x[0], hifloat8(x[0] + x[1]), hifloat8(x[0] * x[1])]
    for row, bias in zip(weights, biases, strict=True):
        total = np.zeros(len(inputs))
        for weight, column in zip(row, x, strict=True):
            with np.errstate(invalid="ignore"):
                total = hifloat8(total + hifloat8(weight * column))
        outputs.append(hifloat8(total + bias))
    network, wanted = operations(weights, biases), np.column_stack(outputs)
    return Case("en-dtypes", "hif8", network, inputs, wanted, engines(4, wants_gpu=True))


def hifloat8_patterns_agree(program: str) -> bool:
    """The text lists those of zero and of the positive values, and the JSON all values."""
    text, facts = (run(program, "formats", "hif8", *flags) for flags in ([], ["--json"]))
    rows = re.findall(r"^\s*([01]{8})\s+(\S+)", text, re.MULTILINE)
    listed = {int(bits, 2): float.fromhex(value) for bits, value in rows}
    theirs = hifloat8_values()
    finite = {k: value for k, value in enumerate(theirs.tolist()) if np.isfinite(value)}
    values = [float.fromhex(value) for value in json.loads(facts)["values"]]
    positive = {k: value for k, value in finite.items() if value >= 0}
    return listed == positive and values == sorted(finite.values())


def hls4ml_cases(program: str) -> Iterator[Case]:
    """One dense ReLU network in several arithmetics, side by side so that it is compiled once."""
    usual, careful = "ap_fixed<16,6>", "ap_fixed<12,5,AP_RND_CONV,AP_SAT>"
    kinds = {
        "fixed16i6": (usual, usual),
        "fixed16i6+acc=fixed24i10": (usual, "ap_fixed<24,10>"),
        # hls4ml starts from the bias, which matters where sums saturate.
        "fixed12i5+round=even+sat+order=bias-first": (careful, careful),
    }
    rng, widths = np.random.default_rng(0), [4, 12, 8, 3]
    layers = [(rng.normal(size=(n, m)), rng.normal(size=n)) for m, n in pairwise(widths)]
    inputs = rng.normal(size=(5000, widths[0])) * rng.uniform(0, 10, (5000, 1))
    nodes: list[dict[str, Any]] = []
    precisions, ends = {}, []
    for k, (own, accumulator) in enumerate(kinds.values()):
        branch: list[dict[str, Any]] = [{"class_name": "InputLayer", "input_shape": widths[:1]}]
        for weights, biases in layers:
            sizes = {"n_in": weights.shape[1], "n_out": len(biases)}
            branch.append({"class_name": "Dense", "weight_data": weights.T, "bias_data": biases})
            branch[-1].update(sizes)
            branch.append({"class_name": "Activation", "activation": "relu"})
        for n, node in enumerate(branch[:-1]):
            reads = {"inputs": [f"net{k}_{n - 1}"]} if n > 0 else {}
            nodes.append({"name": f"net{k}_{n}", **reads, **node})
            types = {"result": own, "weight": own, "bias": own, "accum": accumulator}
            precisions[nodes[-1]["name"]] = {"Precision": types}
        ends.append((f"net{k}_0", nodes[-1]["name"]))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config.create_config(output_dir=folder, backend="Vitis")
        whole = {"Precision": usual, "ReuseFactor": 1}
        config["HLSConfig"] = {"Model": whole, "LayerName": precisions}
        firsts, lasts = (list(names) for names in zip(*ends, strict=True))
        model = hls4ml.model.ModelGraph.from_layer_list(config, nodes, firsts, lasts)
        model.compile()
        results = model.predict([inputs] * len(kinds))

    chain = [{"activation": "relu", "neurons": neurons(*layer)} for layer in layers]
    chain[-1]["activation"] = "none"
    network = {"version": 1, "inputs": widths[0], "layers": chain}
    # With the same steps and room for every sum, only the inputs that wrapped give other outputs.
    roomy = Case("", "fixed32i22", network, inputs, results[0], ())
    wrapped = (our_outputs(program, roomy, "reference") != results[0]).any(axis=1).sum()
    print(f"hls4ml: wrapping changes the outputs of {wrapped:,} of {len(inputs):,} inputs")
    assert len(inputs) / 4 < wrapped < len(inputs) * 3 / 4
    for arithmetic, outputs in zip(kinds, results, strict=True):
        yield Case("hls4ml", arithmetic, network, inputs, outputs, engines(24, wants_gpu=True))


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def our_outputs(program: str, case: Case, engine: str) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        network, table = Path(folder, "network.json"), Path(folder, "inputs.npy")
        network.write_text(json.dumps(case.network))
        np.save(table, case.inputs)
        flags = ["--format", case.arithmetic, "--backend", engine, "--check", "off", "--json"]
        answer = json.loads(run(program, "eval", str(network), "--inputs", str(table), *flags))
    if answer["run"]["backend"] != engine:
        raise RuntimeError(f"it ran on {answer['run']['backend']}")
    return np.array([[float.fromhex(number) for number in row] for row in answer["outputs"]])


def fault(program: str, case: Case, engine: str) -> str | None:
    try:
        ours, theirs = our_outputs(program, case, engine), case.outputs
    except RuntimeError as error:
        return str(error)
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if not differs.any():
        return None
    row, output = np.argwhere(differs)[0]
    return (
        f"{differs.sum(axis=0)} of {len(differs)} differ; output {output} at "
        f"{case.inputs[row].tolist()} is {ours[row, output]}, not {theirs[row, output]}"
    )


def cases(program: str) -> Iterator[Case]:
    yield from fixed_cases()
    yield hifloat8_case()
    yield from posit_cases()
    yield from hls4ml_cases(program)


def main() -> None:
    program, arithmetics, rows = sys.argv[1], Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    is_wrong = not hifloat8_patterns_agree(program)
    print("en-dtypes: the values and their bit patterns", "DIFFER" if is_wrong else "agree")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [
            (case, engine, pool.submit(fault, program, case, engine))
            for case in cases(program)
            for engine in case.engines
        ]
        for case, engine, outcome in runs:
            if message := outcome.result():
                print(f"WRONG: {case.oracle}, {case.arithmetic} on {engine}: {message}", flush=True)
                is_wrong = True
            else:
                arithmetics[case.oracle, engine] += 1
                rows[case.oracle, engine] += len(case.inputs)
    for (oracle, engine), count in arithmetics.items():
        print(f"{oracle}: {engine} agrees in {count} arithmetics, on {rows[oracle, engine]:,} rows")
    sys.exit(is_wrong)


if __name__ == "__main__":
    main()
