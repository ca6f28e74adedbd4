"""Runs the same networks and inputs through everyfloat, JAX, NumPy and APyTypes, on one core.

    pip install jax ml_dtypes apytypes
    python benches/peers.py target/release/everyfloat

Prints millions of MACs a second, and how many outputs differ from everyfloat's. Exits 1 if NumPy or
APyTypes disagree. JAX may flush subnormals and fuse, so its differences are only counted.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_allow_excess_precision=false"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import ml_dtypes
import numpy as np
from apytypes import APyFloatArray
from numpy.typing import NDArray

Array = NDArray[Any]
Layers = list[tuple[Array, Array]]
Runner = Callable[[Array], Any]


@dataclass(frozen=True)
class Format:
    name: str
    dtype: Any
    inputs: int
    side: int


FORMATS = [
    Format("fp16", np.float16, 2, 1024),
    Format("bf16", ml_dtypes.bfloat16, 2, 1024),
    Format("e5m2", ml_dtypes.float8_e5m2, 4, 32),
]


def random_layers(kind: Format, all_live: bool) -> Layers:
    """A dense network with two hidden layers of 32. With `all_live`, no ReLU is ever zero."""
    rng = np.random.default_rng(1)
    layers = []
    for before, neurons, lift in [(kind.inputs, 32, 4), (32, 32, 32), (32, 1, 0)]:
        shape = (neurons, before + 1)
        numbers = rng.uniform(0.125, 1, shape) * rng.choice([-1, 1], shape) / before**0.5
        numbers[:, -1] += lift * all_live
        layers.append((numbers[:, :-1].astype(kind.dtype), numbers[:, -1].astype(kind.dtype)))
    return layers


def grid(kind: Format) -> Array:
    """The values up to 1 on each input, as (inputs, points), in grid order."""
    bits = f"u{np.dtype(kind.dtype).itemsize}"
    one = int(np.ones(1, kind.dtype).view(bits)[0])
    axis = np.arange(one - kind.side + 1, one + 1).astype(bits).view(kind.dtype)
    return np.stack(np.meshgrid(*[axis] * kind.inputs, indexing="ij")).reshape(kind.inputs, -1)


def forward(layers: list[tuple[Any, Any]], x: Any, relu: Callable[[Any], Any]) -> Any:
    """Adds one term at a time, for all neurons and points at once."""
    for depth, (weights, biases) in enumerate(layers):
        total = weights[:, 0:1] * x[0:1, :]
        for k in range(1, weights.shape[1]):
            total = total + weights[:, k : k + 1] * x[k : k + 1, :]
        total = total + biases.reshape((biases.shape[0], 1))
        x = relu(total) if depth < len(layers) - 1 else total
    return x


def with_jax(layers: Layers, device: Any) -> Runner:
    held = jax.device_put(layers, device)
    compiled = jax.jit(lambda weights, x: forward(weights, x, lambda s: jax.numpy.maximum(s, 0)))
    return lambda x: compiled(held, jax.device_put(x, device))


def with_numpy(layers: Layers) -> Runner:
    return lambda x: forward(layers, x, lambda s: np.maximum(s, s.dtype.type(0)))


def with_apytypes(layers: Layers, kind: Format) -> Runner:
    info = ml_dtypes.finfo(kind.dtype)

    def load(values: Array) -> APyFloatArray:
        return APyFloatArray.from_float(values.astype(np.float64), info.nexp, info.nmant)

    held = [(load(weights), load(biases)) for weights, biases in layers]
    return lambda x: forward(held, load(x), lambda s: load(np.maximum(s.to_numpy(), 0))).to_numpy()


def best_rate(run: Runner, x: Array, batches: list[int]) -> tuple[float, Array]:
    """Points a second at the best batch size, and the outputs."""
    best = 0.0
    for batch in batches:
        parts = [np.ascontiguousarray(x[:, i : i + batch]) for i in range(0, x.shape[1], batch)]
        np.asarray(run(parts[0]))
        for _ in range(2):
            start = time.perf_counter()
            outputs = [np.asarray(output) for output in [run(part) for part in parts]]
            best = max(best, x.shape[1] / (time.perf_counter() - start))
    return best, np.concatenate(outputs, axis=1).astype(np.float64)[0]


def with_everyfloat(program: str, layers: Layers, kind: Format, x: Array) -> tuple[float, Array]:
    def neurons(weights: Array, biases: Array) -> list[dict[str, object]]:
        pairs = zip(weights.astype(float).tolist(), biases.astype(float).tolist(), strict=True)
        return [{"weights": [w.hex() for w in row], "bias": bias.hex()} for row, bias in pairs]

    named = zip(["relu", "relu", "none"], layers, strict=True)
    stored = [{"activation": name, "neurons": neurons(*layer)} for name, layer in named]
    with tempfile.TemporaryDirectory() as folder:
        network, dump = Path(folder, "network.json"), Path(folder, "outputs.npy")
        network.write_text(json.dumps({"version": 1, "inputs": kind.inputs, "layers": stored}))
        command = [program, "sweep", str(network), "--format", kind.name, "--json"]
        command += ["--domain", f"{float(x[0, 0]).hex()}:1", "--backend", "cpu"]
        command += ["--every-point", "--check", "off", "--threads", "1"]

        def seconds(*extra: str) -> float:
            done = subprocess.run([*command, *extra], check=True, capture_output=True)
            return float(json.loads(done.stdout)["run"]["seconds"])

        seconds("--dump", str(dump))
        return x.shape[1] / min(seconds() for _ in range(6)), np.load(dump)[:, 0]


def main(program: str) -> int:
    gpus = [device for device in jax.devices() if device.platform == "gpu"][:1]
    names = ["JAX", "NumPy", "APyTypes", *["JAX on the GPU" for _ in gpus]]
    print(f"| Format | Network | everyfloat | {' | '.join(names)} | Against JAX |")
    print("|---" * (len(names) + 4) + "|")
    agreed = True
    for kind in FORMATS:
        for all_live in (False, True):
            layers, x = random_layers(kind, all_live), grid(kind)
            macs = sum(weights.size for weights, _ in layers) / 1e6
            ours, truth = with_everyfloat(program, layers, kind, x)
            # The slow peers take every nth point, so that the table is ready in a minute or two.
            peers = [
                (with_jax(layers, jax.devices("cpu")[0]), 4, [1024, 4096, 16384]),
                (with_numpy(layers), 64, [1024, 8192]),
                (with_apytypes(layers, kind), 128, [2048]),
                *[(with_jax(layers, gpu), 1, [1 << 20]) for gpu in gpus],
            ]
            rates, cells = [], []
            for name, (run, step, batches) in zip(names, peers, strict=True):
                rate, outputs = best_rate(run, x[:, ::step], batches)
                wrong = int(np.count_nonzero(outputs != truth[::step]))
                agreed &= wrong == 0 or name.startswith("JAX")
                rates.append(rate)
                differing = f" ({wrong:,} of {outputs.size:,} differ)" if wrong else ""
                cells.append(f"{rate * macs:,.0f}{differing}")
            row = [kind.name, "all live" if all_live else "random", f"{ours * macs:,.0f}", *cells]
            print(f"| {' | '.join(row)} | {ours / rates[0]:.1f}× |", flush=True)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
