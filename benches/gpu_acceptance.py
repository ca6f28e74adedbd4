"""Tests this machine's GPU, and times both kinds of kernel beside JAX, for docs/gpu.md.

    pip install 'jax[cuda12]'    # or the build of JAX for your card
    python benches/gpu_acceptance.py

Once the program is built, it takes under 8 minutes. It exits 1 if a test fails. The GPUs are those
that a sweep would take, so choose one card with CUDA_VISIBLE_DEVICES.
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
from gpu import ROOT, Layers, draw_layers, run, write_network
from numpy.typing import NDArray

# For each arithmetic, the type of its values and that of its sums.
ARITHMETICS = {
    "fp16": (jnp.float16, jnp.float16),
    "bf16": (jnp.bfloat16, jnp.bfloat16),
    "fp16+acc=fp32": (jnp.float16, jnp.float32),
    "fp32": (jnp.float32, jnp.float32),
}
# With two inputs of fp16, a large GPU would be through every point in a fraction of a second.
WIDTHS = [3, 32, 32, 1]
MACS = sum(a * b for a, b in pairwise(WIDTHS))
TARGET, BOUND = "sin(3*x)*y + z", 0.5
KINDS = {"tape": "never", "generated": "always"}


def values_up_to_one(dtype: Any, count: int) -> NDArray[Any]:
    bits = f"u{np.dtype(dtype).itemsize}"
    one = int(np.ones(1, dtype).view(bits)[0])
    values: NDArray[Any] = np.arange(one - count + 1, one + 1).astype(bits).view(dtype)
    return values


def time_everyfloat(program: Path, network: Path, name: str, kind: str, seconds: float) -> Any:
    """How a sweep went, with the claim and the default cross-check. Its `rate` leaves out `start`,
    which is what a tiny sweep takes to open the device, and to compile and test its kernels."""

    def sweep(side: int, *flags: str) -> Any:
        first = float(values_up_to_one(ARITHMETICS[name][0], side)[0])
        question = ["--domain", f"{first.hex()}:1", "--target", TARGET, "--max-error", str(BOUND)]
        how = ["--backend", "gpu", "--every-point", "--compile", KINDS[kind], *flags]
        return run(
            program,
            "sweep",
            network,
            "--format",
            name,
            "--grid",
            name.split("+")[0],
            *question,
            *how,
        )

    start = sweep(8)["seconds"]
    own = sweep(4096, "--time-limit", str(start + seconds))
    return own | {"start": start, "rate": own["evaluated"] / (own["seconds"] - start)}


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
    layers = draw_layers(WIDTHS)
    peer = f"JAX on {jax.devices()[0].device_kind}"
    head = ["Arithmetic", "Kind", "Kernels", "Start, s", "MACs a second", "Cross-checked", peer]
    lines = [f"| {' | '.join(head)} | Against JAX |", "|---|---|---|--:|--:|--:|--:|--:|"]
    with tempfile.TemporaryDirectory() as folder:
        network = write_network(layers, Path(folder, "network.json"))
        for name in ARITHMETICS:
            print(f"timing {name}", file=sys.stderr)
            theirs = time_jax(layers, name, seconds)
            for kind in KINDS:
                own = time_everyfloat(program, network, name, kind, seconds)
                checked = own["cross_checked"] / max(own["evaluated"], 1)
                cells = [f"`{name}`", kind, "; ".join(own["kernels"] + own.get("set_aside", []))]
                cells += [f"{own['start']:.1f}", f"{own['rate'] * MACS:.2e}", f"{checked:.2%}"]
                cells += [f"{theirs * MACS:.2e}", f"{own['rate'] / theirs:.2f}×"]
                lines.append(f"| {' | '.join(cells)} |")
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--program", type=Path, help="test and time this build, and make none")
    parser.add_argument("--tests", action="store_true", help="also run the GPU's test suite")
    parser.add_argument("--pairs", action="store_true", help="also run all pairs in 16 bits")
    parser.add_argument("--seconds", type=float, default=8, help="the time of each sweep")
    options = parser.parse_args()
    program = options.program or build()

    formats = [word for name in [*ARITHMETICS, "fp32+fma"] for word in ("--format", name)]
    probed = subprocess.run([program, "probe", "--json", *formats], stdout=subprocess.PIPE)
    probe = json.loads(probed.stdout or sys.exit("the probe gave no report"))
    trials = [trial for trial in probe["trials"] if trial["backend"] == "gpu"]
    if not trials:
        sys.exit("there is no GPU; `everyfloat sweep --backend gpu` says why")
    kernels = ", ".join(sorted({kernel for trial in trials for kernel in trial["kernels"]}))
    tests = {f"Self-tests, and the probe of {kernels}": probe["passed"]}
    if options.tests:
        tests["The GPU's tests"] = passes("gpu")
    if options.pairs:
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
