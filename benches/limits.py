"""How well large networks keep to limits of time and memory: the tables of docs/limits.md.

Usage: python benches/limits.py PROGRAM [NETWORK PROPERTY]

It needs NumPy and onnx. With a network and a property, it also sets `prove` beside `sweep` in bf16.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

RANDOM = np.random.default_rng(0)


class Graph:
    """An ONNX graph with random weights, whose input is `x`."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def weight(self, scale: float, *shape: int) -> str:
        name, spread = f"w{len(self.weights)}", scale / np.sqrt(np.prod(shape[1:]))
        values = (RANDOM.standard_normal(shape) * spread).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def dense(self, x: str, inputs: int, outputs: int, scale: float = 1.4) -> str:
        weights, bias = self.weight(scale, outputs, inputs), self.weight(scale / 10, outputs)
        return self.node("Gemm", x, weights, bias, transB=1)

    def conv(self, x: str, inputs: int, outputs: int, size: int, stride: int) -> str:
        weights = self.weight(1, outputs, inputs, size, size)
        return self.node("Conv", x, weights, strides=[stride] * 2, pads=[size // 2] * 4)

    def save(self, name: str, shape: list[int], output: str) -> None:
        ports = [
            helper.make_tensor_value_info(port, TensorProto.FLOAT, lengths)
            for port, lengths in [("x", shape), (output, None)]
        ]
        graph = helper.make_graph(self.nodes, name, ports[:1], ports[1:], self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), name)


def save_dense(*widths: int) -> str:
    graph, x, name = Graph(), "x", "-".join(map(str, widths)) + ".onnx"
    for k, (inputs, outputs) in enumerate(pairwise(widths)):
        x = graph.dense(graph.node("Relu", x) if k else x, inputs, outputs)
    graph.save(name, [1, widths[0]], x)
    return name


def save_residual(blocks: int) -> str:
    graph = Graph()
    x = graph.dense("x", 2, 12)
    for _ in range(blocks):
        x = graph.node("Add", x, graph.node("Relu", graph.dense(x, 12, 12, 0.0003)))
    graph.save("residual.onnx", [1, 2], x)
    return "residual.onnx"


def save_resnet18() -> str:
    graph, width = Graph(), 64
    x = graph.node("Relu", graph.conv("x", 3, width, 7, 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for wider in [64, 64, 128, 128, 256, 256, 512, 512]:
        stride = wider // width
        y = graph.node("Relu", graph.conv(x, width, wider, 3, stride))
        skipped = x if stride == 1 else graph.conv(x, width, wider, 1, stride)
        x = graph.node("Relu", graph.node("Add", graph.conv(y, wider, wider, 3, 1), skipped))
        width = wider
    x = graph.node("Flatten", graph.node("GlobalAveragePool", x))
    graph.save("resnet18.onnx", [1, 3, 224, 224], graph.dense(x, width, 1000))
    np.save("images.npy", RANDOM.random((4, 3 * 224 * 224), dtype=np.float32))
    return "resnet18.onnx"


@dataclass
class Ending:
    seconds: float
    megabytes: float
    code: int


def run(program: Path, line: str, ctrl_c: float | None = None, cap: float | None = None) -> Ending:
    def limit_memory() -> None:
        if cap is not None:
            resource.setrlimit(resource.RLIMIT_AS, (int(cap), int(cap)))

    quiet, started = subprocess.DEVNULL, time.monotonic()
    child = subprocess.Popen(
        [program, *line.split()], stdout=quiet, stderr=quiet, preexec_fn=limit_memory
    )
    if ctrl_c is not None:
        time.sleep(ctrl_c)
        os.kill(child.pid, signal.SIGINT)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return Ending(time.monotonic() - started, usage.ru_maxrss / 1000, child.returncode)


def stops(program: Path) -> None:
    narrow = "--format fp16 --against fp32 --domain 0:1"
    resnet = save_resnet18()
    lines = [
        f"worst {save_dense(2, 1000, 1000, 1)} {narrow}",
        f"prove {resnet} {narrow} --max-error 0.1",
        f"eval {resnet} --inputs images.npy",
    ]
    print("| Run | Longest wait after Ctrl-C | After `--time-limit` |\n|---|--:|--:|")
    for line in lines:
        moments = [1, 3, 5, 8]
        signalled = max(run(program, line, ctrl_c=at).seconds - at for at in moments)
        limited = max(run(program, f"{line} --time-limit {at}").seconds - at for at in moments)
        print(f"| `{' '.join(line.split()[:2])}` | {signalled:.2f} s | {limited:.2f} s |")


def caps(program: Path) -> None:
    print("\n| Run | Cap | Exit code | Time | Peak memory |\n|---|--:|--:|--:|--:|")
    runs = [
        (f"{save_dense(3072, 64, 64, 10)} --domain 0.49:0.51 --against fp64 --max-error 1e-5", 4e9),
        (f"{save_dense(2, 5000, 5000, 1)} --domain 0:1 --against fp64 --max-error 1e-5", 2e9),
    ]
    for line, cap in runs:
        end = run(program, f"prove {line} --time-limit 60", cap=cap)
        ending = f"{end.code} | {end.seconds:.1f} s | {end.megabytes:.0f} MB"
        print(f"| `prove {line.split()[0]}` | {cap / 1e9:.0f} GB | {ending} |")


def ratios(program: Path, instance: list[Path]) -> None:
    deep = f"sweep {save_residual(6000)} --domain 0:1:32"
    pairs = [("6,000 residual blocks: pruned, against every point", deep, f"{deep} --every-point")]
    if instance:
        question = f"{instance[0]} --property {instance[1]} --format bf16 --grid bf16"
        pairs.append(
            ("The property: `prove`, against `sweep`", f"prove {question}", f"sweep {question}")
        )
    print("\n| Run, against a yardstick | The run's time | The yardstick's | Ratio |")
    print("|---|--:|--:|--:|")
    for name, *lines in pairs:
        first, second = (run(program, line) for line in lines)
        assert first.code == second.code == 0
        times = f"{first.seconds:.1f} s | {second.seconds:.1f} s"
        print(f"| {name} | {times} | {first.seconds / second.seconds:.2f}× |")


def main() -> None:
    program, *instance = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        stops(program)
        caps(program)
        ratios(program, instance)


if __name__ == "__main__":
    main()
