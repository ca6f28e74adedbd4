"""Measures what can be known of the GPU engine on any adapter, and prints tables for docs/gpu.md.

    python benches/gpu.py target/release/everyfloat

The second table is of processor time, and so says something only of an adapter in software.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
WIDTHS = [2, 32, 32, 1]
# For each engine: its flags, and two boxes. What the larger takes more is free of all start-up.
ENGINES = {
    "cpu": (["--backend", "cpu"], ["0.5:1", "0.0625:1"]),
    "tape": (["--backend", "gpu", "--compile", "never"], ["0.9:1", "0.7:1"]),
    "generated": (["--backend", "gpu", "--compile", "always"], ["0.5:1", "0.0625:1"]),
}
RUNS = 3

Layers = list[tuple[NDArray[Any], NDArray[Any]]]


def draw_layers(widths: list[int], *, is_all_live: bool = True) -> Layers:
    """Weights and biases that every format holds. If all are positive, no term can be skipped."""
    rng = np.random.default_rng(1)
    layers = [
        (rng.integers(16, 64, (n, m)) / 2 ** (4 + m.bit_length()), rng.integers(1, 16, n) / 64)
        for m, n in pairwise(widths)
    ]
    if is_all_live:
        return layers
    return [(weights * rng.choice([-2, 2], weights.shape), biases) for weights, biases in layers]


def write_network(layers: Layers, path: Path) -> Path:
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
    path.write_text(json.dumps({"version": 1, "inputs": layers[0][0].shape[1], "layers": stored}))
    return path


def run(program: Path, *arguments: str | Path) -> Any:
    """The report's `run`, with the processor time of all threads as `processor`."""
    before = os.times()
    done = subprocess.run([program, *arguments, "--json"], capture_output=True, text=True)
    after = os.times()
    # A claim may be violated, and a time limit reached.
    if done.returncode not in (0, 1, 75):
        sys.exit(done.stderr)
    # The third and the fourth are the children's time in user code and in the system.
    return json.loads(done.stdout)["run"] | {"processor": sum(after[2:4]) - sum(before[2:4])}


def nanoseconds_a_point(program: Path, network: Path, arithmetic: str) -> dict[str, float]:
    """For each engine, from the best of several runs that take turns."""
    common = ["--format", arithmetic, "--grid", "fp16", "--every-point", "--check", "off"]
    runs: dict[tuple[str, str], list[Any]] = {}
    for _ in range(RUNS):
        for engine, (flags, boxes) in ENGINES.items():
            for box in boxes:
                own = run(program, "sweep", network, *common, *flags, "--domain", box)
                if ("generated" in own["kernels"]) != (engine == "generated"):
                    sys.exit(f"{engine} did not run: {own}")
                runs.setdefault((engine, box), []).append(own)

    def further(engine: str) -> float:
        boxes = ENGINES[engine][1]
        small, large = (min(runs[engine, box], key=lambda own: own["processor"]) for box in boxes)
        seconds: float = large["processor"] - small["processor"]
        return 1e9 * seconds / int(large["evaluated"] - small["evaluated"])

    return {engine: further(engine) for engine in ENGINES}


def print_times(program: Path) -> None:
    print("| Arithmetic | Network | CPU engine, ns | Tape | Generated |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for arithmetic in ["fp32", "fp16+acc=fp32"]:
            for name, is_all_live in [("all live", True), ("random", False)]:
                layers = draw_layers(WIDTHS, is_all_live=is_all_live)
                network = write_network(layers, Path(folder, "network.json"))
                cpu, tape, generated = nanoseconds_a_point(program, network, arithmetic).values()
                ratios = f"{tape / cpu:.0f}× | {generated / cpu:.1f}×"
                print(f"| `{arithmetic}` | {name} | {cpu:.0f} | {ratios} |", flush=True)


def print_traffic(program: Path) -> None:
    print("| Command | Points and cells | Read back | Handed back |\n|---|--:|--:|--:|")
    question = ["--format", "fp16", "--against", "fp32", "--domain", "20:30,40:60,1000"]
    for command, *flags in [["sweep", "--grid", "fp16"], ["sweep"]]:
        model = ROOT / "examples/sensor.onnx"
        own = run(program, command, model, *question, *flags, "--backend", "gpu")
        points = own["evaluated"] + own["cells"]
        shares = f"{own['bytes_read_back'] / (4 * points):.2%} | {own['handed_back'] / points:.4%}"
        print(f"| `{' '.join([command, *flags])}` | {points:,} | {shares} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program", type=Path, help="the build to measure")
    tables = {"traffic": print_traffic, "times": print_times}
    parser.add_argument("--only", choices=tables, help="print just this table")
    options = parser.parse_args()
    for name in [options.only] if options.only else tables:
        tables[name](options.program)
        print()


if __name__ == "__main__":
    main()
