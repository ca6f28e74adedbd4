"""Compares each runtime's bits with ours, on seeded random models: compare.py PROGRAM [SEEDS]

Needs onnx, onnxruntime, tflite-micro and ai-edge-litert, on x86-64 with FMA.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx_cases
import tflite_cases
from case import Array, Case


def our_outputs(program: str, case: Case, folder: Path) -> Array | str:
    """The outputs for the case's inputs, or the message that refuses its model."""
    model, table = folder / "model", folder / "inputs.npy"
    model.write_bytes(case.model)
    np.save(table, case.inputs.reshape(len(case.inputs), -1))
    flags = ["--format", case.runtime, "--backend", "cpu", "--json"]
    command = [program, "eval", str(model), "--inputs", str(table), *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 2:
        return done.stderr
    rows = json.loads(done.stdout)["outputs"]
    return np.array([[float.fromhex(number) for number in row] for row in rows], np.float32)


def outcome(program: str, case: Case, folder: Path) -> str:
    """`same`, `refused`, or what is wrong."""
    ours = our_outputs(program, case, folder)
    if isinstance(ours, str):
        return "refused" if case.refusal and case.refusal in ours else f"refused: {ours}"
    if case.refusal and not case.may_run:
        return f"not refused for {case.refusal}"
    theirs = case.outputs().reshape(ours.shape)
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if not differs.any():
        return "same"
    first = tuple(np.argwhere(differs)[0])
    return f"{differs.sum()} of {differs.size} differ, as {ours[first]!r} from {theirs[first]!r}"


def cases(seeds: int) -> Iterator[tuple[int, Case]]:
    for seed in range(seeds):
        for source in (onnx_cases, tflite_cases):
            yield from ((seed, case) for case in source.cases(seed))


def main() -> None:
    program, seeds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 4
    counts = Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        for seed, case in cases(seeds):
            result = outcome(program, case, Path(folder))
            if result not in ("same", "refused"):
                print(f"{case.runtime}, {case.name}, seed {seed}: {result.strip()}", flush=True)
                result = "WRONG"
            counts[case.runtime, result] += 1
    for (runtime, result), count in sorted(counts.items()):
        print(f"{runtime}: {count} {result}")
    sys.exit(any(result == "WRONG" for _, result in counts))


if __name__ == "__main__":
    main()
