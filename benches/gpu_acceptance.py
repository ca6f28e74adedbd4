"""Tests this machine's GPU in full, times it beside JAX, and prints tables for docs/gpu.md.

    pip install 'jax[cuda12]'    # or the build of JAX for your card
    python benches/gpu_acceptance.py

It needs cargo, and exits 1 if a test fails. The GPUs are those that a sweep would take, so choose
one card with CUDA_VISIBLE_DEVICES.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

# JAX would take most of the card's memory, and may keep more bits than the format has.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] = "--xla_allow_excess_precision=false"

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
# For each arithmetic, the type of its values and that of its sums.
ARITHMETICS = {
    "fp16": (jnp.float16, jnp.float16),
    "bf16": (jnp.bfloat16, jnp.bfloat16),
    "fp16+acc=fp32": (jnp.float16, jnp.float32),
    "fp32": (jnp.float32, jnp.float32),
}
WIDTHS = [3, 32, 32, 1]
MACS = sum(a * b for a, b in pairwise(WIDTHS))
TARGET, BOUND = "sin(3*x)*y + z", 0.5
LONGEST_SIDE = 8192

Layers = list[tuple[NDArray[Any], NDArray[Any]]]


def draw_layers() -> Layers:
    """Weights and biases that every format holds. They are positive, so no term can be skipped."""
    rng = np.random.default_rng(1)
    return [
        (rng.integers(16, 64, (n, m)) / 2 ** (4 + m.bit_length()), rng.integers(1, 16, n) / 64)
        for m, n in pairwise(WIDTHS)
    ]


def values_up_to_one(dtype: Any, count: int) -> NDArray[Any]:
    bits = f"u{np.dtype(dtype).itemsize}"
    one = int(np.ones(1, dtype).view(bits)[0])
    values: NDArray[Any] = np.arange(one - count + 1, one + 1).astype(bits).view(dtype)
    return values


def sweep(program: Path, network: Path, name: str, side: int) -> Any:
    """How a sweep of side³ points went, with the claim and the default cross-check."""
    first = float(values_up_to_one(ARITHMETICS[name][0], side)[0])
    command = [str(program), "sweep", str(network), "--format", name, "--backend", "gpu"]
    command += ["--domain", f"{first.hex()}:1", "--every-point", "--json"]
    command += ["--target", TARGET, "--max-error", str(BOUND)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return json.loads(done.stdout)["run"]


def time_everyfloat(program: Path, network: Path, name: str, seconds: float) -> Any:
    """Sweeps larger cubes until one takes long enough."""
    side = 32
    while (run := sweep(program, network, name, side))["seconds"] < seconds and side < LONGEST_SIDE:
        side = min(LONGEST_SIDE, side * 3 // 2)
    return run


def time_jax(layers: Layers, name: str, seconds: float) -> float:
    """Points a second at the best size of block. Points are made and judged on the device."""
    dtype, sums = ARITHMETICS[name]
    held = [(jnp.asarray(w, sums), jnp.asarray(b, sums)) for w, b in layers]

    def judge(parameters: Any, axis: Any, first: Any) -> Any:
        x, y, z = (v.ravel() for v in jnp.meshgrid(first, axis, axis, indexing="ij"))
        values = jnp.stack([x, y, z])
        for depth, (weights, biases) in enumerate(parameters, 1):
            total = jnp.zeros((), sums)
            for k, row in enumerate(values.astype(sums)):
                total = total + weights[:, k, None] * row
            values = (total + biases[:, None]).astype(dtype)
            values = values if depth == len(parameters) else jnp.maximum(values, 0)
        x, y, z, output = (v.astype(jnp.float32) for v in (x, y, z, values[0]))
        error = jnp.abs(output - jnp.sin(3 * x) * y - z)
        return error.max(), (error > BOUND).sum()

    best, compiled = 0.0, jax.jit(judge)
    for side in [64, 512, 2048] if jax.default_backend() != "cpu" else [64]:
        axis = jnp.asarray(values_up_to_one(dtype, side))
        rows = [axis[k : k + 1] for k in range(32)]
        jax.block_until_ready(compiled(held, axis, rows[0]))
        started, points = time.perf_counter(), 0
        while time.perf_counter() - started < seconds / 3:
            jax.block_until_ready([compiled(held, axis, row) for row in rows])
            points += len(rows) * side**2
        best = max(best, points / (time.perf_counter() - started))
    return best


def passes(*arguments: str) -> bool:
    command = ["cargo", "test", "--release", "--lib", *arguments]
    environment = os.environ | {"EVERYFLOAT_REQUIRE_GPU": "1"}
    return subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr).returncode == 0


def build() -> Path:
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    return ROOT / "target/release/everyfloat"


def speed_table(program: Path, seconds: float) -> list[str]:
    layers = draw_layers()
    stored = [
        {
            "activation": "relu" if len(biases) > 1 else "none",
            "neurons": [
                {"weights": row, "bias": bias}
                for row, bias in zip(weights.tolist(), biases.tolist(), strict=True)
            ],
        }
        for weights, biases in layers
    ]
    peer = f"JAX on {jax.devices()[0].device_kind}"
    lines = [
        f"| Arithmetic | Kernel | MACs a second | Cross-checked | {peer} | Against JAX |",
        "|---|---|--:|--:|--:|--:|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        network = Path(folder, "network.json")
        network.write_text(json.dumps({"version": 1, "inputs": WIDTHS[0], "layers": stored}))
        for name in ARITHMETICS:
            print(f"timing {name}", file=sys.stderr)
            run = time_everyfloat(program, network, name, seconds)
            ours, theirs = run["evaluated"] / run["seconds"], time_jax(layers, name, seconds)
            cells = [f"`{name}`", ", ".join(run["kernels"]), f"{ours * MACS:.2e}"]
            cells += [f"{run['cross_checked'] / run['evaluated']:.2%}", f"{theirs * MACS:.2e}"]
            lines.append(f"| {' | '.join(cells)} | {ours / theirs:.2f}× |")
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--program", type=Path, help="test and time this build, and skip cargo")
    parser.add_argument("--no-pairs", action="store_true", help="leave out all pairs in 16 bits")
    parser.add_argument("--seconds", type=float, default=5, help="the least time of each sweep")
    options = parser.parse_args()
    program = options.program or build()

    formats = [word for name in [*ARITHMETICS, "fp32+fma"] for word in ("--format", name)]
    probed = subprocess.run([program, "probe", "--json", *formats], stdout=subprocess.PIPE)
    probe = json.loads(probed.stdout or sys.exit("the probe gave no report"))
    trials = [trial for trial in probe["trials"] if trial["backend"] == "gpu"]
    if not trials:
        sys.exit("there is no GPU; `everyfloat sweep --backend gpu` says why")
    kernels = ", ".join(kernel for trial in trials for kernel in trial["kernels"])
    tests = {f"Self-tests, and the probe of {kernels}": probe["passed"]}
    if not options.program:
        tests["The GPU's tests"] = passes("gpu")
    if not options.program and not options.no_pairs:
        tests["All pairs of fp16 and bf16"] = passes("gpu::tests::pairs", "--", "--ignored")
    speeds = speed_table(program, options.seconds) if probe["passed"] else []

    drivers = {d["driver"] for d in probe["devices"] if d["name"] in trials[0]["device"]}
    print(f"{trials[0]['device']} ({', '.join(drivers)}), {probe['system']},", end=" ")
    print(f"{probe['threads']} threads, everyfloat {probe['program']}, JAX {jax.__version__}\n")
    rows = [f"| {name} | {'passed' if passed else 'FAILED'} |" for name, passed in tests.items()]
    print("| Test | Result |", "|---|---|", *rows, "", *speeds, sep="\n")
    return 0 if all(tests.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
