"""Sweeps properties, and replays their first and their deepest violations in onnxruntime.

    python scripts/replay_deepest.py --flags '--format fp16' NETWORK.onnx PROPERTY.vnnlib ...

It needs numpy and onnxruntime, and takes version 1 of VNN-LIB. The property is judged here, in
fractions, so the script also checks the margin that the report gives. It exits 1 if a margin is
wrong, if nothing was violated, or if onnxruntime doesn't confirm a deepest point.
"""

import argparse
import json
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Tree = str | list["Tree"]
Values = dict[str, Fraction]


def parse(tokens: Iterator[str]) -> list[Tree]:
    """The expressions up to the next unmatched closing bracket."""
    trees: list[Tree] = []
    for token in tokens:
        if token == ")":
            break
        trees.append(parse(tokens) if token == "(" else token)
    return trees


def read_formula(path: Path) -> Tree:
    tokens = re.findall(r"[()]|[^\s()]+", re.sub(r";.*", "", path.read_text()))
    return ["and", *(command[1] for command in parse(iter(tokens)) if command[0] == "assert")]


def number(tree: Tree, values: Values) -> Fraction:
    if isinstance(tree, str):
        return values[tree] if tree in values else Fraction(tree)
    first, *others = (number(operand, values) for operand in tree[1:])
    if tree[0] == "-":
        return first - sum(others) if others else -first
    return {"+": first + sum(others), "*": first * math.prod(others)}[str(tree[0])]


def judge(tree: Tree, values: Values) -> tuple[bool, Fraction | float]:
    """Whether a formula holds, and its margin."""
    operator, operands = tree[0], tree[1:]
    if operator in ("and", "or"):
        return (min if operator == "and" else max)(judge(part, values) for part in operands)
    left, right = (number(side, values) for side in operands)
    margin = {"<": right - left, ">": left - right}[str(operator)[0]]
    holds = margin > 0 or (margin == 0 and str(operator).endswith("="))
    if "Y_" in str(tree):
        return holds, margin
    return holds, math.inf if holds else -math.inf


def named(inputs: list[float], outputs: list[float]) -> Values:
    sides = {"X": inputs, "Y": outputs}
    return {f"{name}_{k}": Fraction(x) for name, xs in sides.items() for k, x in enumerate(xs)}


def floats(hexadecimal: list[str]) -> list[float]:
    return [float.fromhex(value) for value in hexadecimal]


def is_confirmed(network: Path, formula: Tree, point: dict[str, Any]) -> bool:
    session = onnxruntime.InferenceSession(network, providers=["CPUExecutionProvider"])
    (port,) = session.get_inputs()
    shape = [length if isinstance(length, int) else 1 for length in port.shape]
    inputs = floats(point["at"])
    (outputs,) = session.run(None, {port.name: np.array(inputs, np.float32).reshape(shape)})
    return judge(formula, named(inputs, outputs.ravel().tolist()))[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="networks, each with its property")
    parser.add_argument("--program", default="everyfloat")
    parser.add_argument("--flags", default="", help="more flags for each sweep")
    arguments = parser.parse_args()
    violated = first_confirmed = deepest_confirmed = 0
    for network, path in zip(arguments.files[::2], arguments.files[1::2], strict=True):
        command = [arguments.program, "sweep", network, "--property", path, "--json"]
        sweep = subprocess.run([*command, *shlex.split(arguments.flags)], capture_output=True)
        if sweep.returncode == 0:
            print(f"{network} {path}: holds")
            continue
        if sweep.returncode != 1:
            sys.exit(f"{network} {path}: {sweep.stderr.decode()}")
        report, formula = json.loads(sweep.stdout), read_formula(path)
        deepest = report["deepest"]
        margin = judge(formula, named(floats(deepest["at"]), floats(deepest["output"])))[1]
        if str(margin) != deepest["exact"]:
            sys.exit(f"{network} {path}: the margin is {margin}, not {deepest['exact']}")
        first = is_confirmed(network, formula, report["counterexample"])
        confirmed = is_confirmed(network, formula, deepest)
        print(f"{network} {path}: margin {deepest['margin']:.3g}, {first=}, deepest={confirmed}")
        violated += 1
        first_confirmed += first
        deepest_confirmed += confirmed
    print(f"{violated} violated; onnxruntime confirms {first_confirmed} first points", end="")
    print(f" and {deepest_confirmed} deepest ones")
    return 0 if 0 < violated == deepest_confirmed else 1


if __name__ == "__main__":
    sys.exit(main())
