"""Times `evaluate` on a million rows against an every-point sweep of the same million points.

    pip install .
    python benches/evaluate.py

The network is dense, 2-32-32-1. Exits 1 if `evaluate` falls below half the sweep's rate. The rows
are also timed in shuffled order, where no neuron is zero across a whole block and can be skipped.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

import everyfloat as ef

WIDTHS = (2, 32, 32, 1)
SIDE = 1024
REPEATS = 15
GOAL = 0.5


def seconds(calls: list[Callable[[], object]]) -> list[float]:
    """The best time of each call. They take turns, so that a busy machine slows all alike."""
    best = [float("inf")] * len(calls)
    for _ in range(REPEATS):
        for index, call in enumerate(calls):
            started = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - started)
    return best


def main() -> int:
    random = np.random.default_rng(1)
    weights = [random.normal(0, (2 / m) ** 0.5, (n, m)) for m, n in pairwise(WIDTHS)]
    biases = [random.normal(0, 0.1, n) for n in WIDTHS[1:]]
    network = ef.Network.from_arrays(weights, biases, format="fp16")

    # The fp16 values of [0.5, 1).
    axis = 0.5 + np.arange(SIDE) / (2 * SIDE)
    rows = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
    sweep = partial(ef.sweep, network, domain=(axis[0], axis[-1]), every_point=True)
    run = sweep().run
    assert run.evaluated == len(rows)

    orders = {"in grid order": rows, "shuffled": random.permutation(rows)}
    swept, *evaluated = seconds(
        [sweep, *(partial(ef.evaluate, network, inputs) for inputs in orders.values())]
    )
    print(f"{run.backend}, {run.device}, {run.threads} threads")
    print(f"{'sweep':24}{len(rows) / swept / 1e6:8.2f} million points/s")
    for name, taken in zip(orders, evaluated, strict=True):
        rate = f"{len(rows) / taken / 1e6:8.2f} million rows/s"
        print(f"{'evaluate, ' + name:24}{rate}, ratio {swept / taken:.2f}")
    return int(swept / max(evaluated) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
