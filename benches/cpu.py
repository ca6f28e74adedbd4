"""Times the CPU engine beside JAX and onnxruntime, and each costly feature beside a plain run.

    pip install jax ml_dtypes apytypes onnx onnxruntime
    python benches/cpu.py target/release/everyfloat [SECTION ...] [RELU.onnx TANH.onnx]

The sections are `headline`, which is the default, `sweep`, `cliffs`, `runtimes`, `arithmetics`,
`families`, `quantizers` and `operators`. Two networks with two inputs replace the random ones in
the headline's last rows, and the first of them that of `families`.
`sweep` is the README's, as a user runs it. Every other run has `--every-point` and no cross-check.
Each ratio is of the best times of several runs that take turns.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Importing `peers` ties this process to one core.
CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None

import jax  # noqa: E402
import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime  # noqa: E402
import peers  # noqa: E402

ROUNDS = 4
# About a million neighbouring points just below 1, in each format.
FP16 = "0.5:1"
FP32 = "0x1.fff8p-1:1"
ARITHMETICS = {
    ("fp16", FP16): "+round=zero +round=up +round=odd +round=away +order=pairwise +order=reverse "
    "+sat +ftz +fma +acc=fp32 +acc=bf16 +acc=fp32+round=zero +unit=v100 +unit=a100 +unit=h100",
    ("bf16", "0x1p-8:1"): "+round=zero +order=pairwise +fma +unit=h100",
    ("fp32", FP32): "+fma +ftz +order=pairwise +acc=fp64 +round=zero",
}
QUANTIZERS = (
    "mxfp8 mxfp4 mxint8 nvfp4 e4m3fn/mx-up e4m3fn/row int8/row int8/tensor bf16+weights=int4/row "
    "e4m3fn/row+unit=h100 int16/row"
)
FAMILIES = (
    "fixed16i6 fixed16i6+sat fixed16i6+round=even fixed16i6+acc=fixed32i12 fixed16i6+acc=exact "
    "fixed32i16 posit8 posit8+acc=exact posit16 posit16+acc=exact posit32 posit32+acc=exact hif8 "
    "fp16+acc=exact"
)
# The yardstick of the quantizers.
BARE = "e4m3fn+sat+acc=fp32"
OPERATORS = "LeakyRelu Tanh Sigmoid Gelu Elu Softplus HardSwish LayerNormalization Softmax"
EXAMPLES = Path(__file__).parent.parent / "examples"
SENSOR = EXAMPLES / "sensor.onnx"
SENSOR_BOX = [(20, 30), (40, 60), (1000, 1010)]
BATCH = 4096


@dataclass(frozen=True)
class Sweep:
    network: Path
    arithmetic: str
    domain: str
    threads: int = 1
    flags: tuple[str, ...] = ("--every-point", "--check", "off")

    def report(self, program: str) -> Any:
        command = [program, "sweep", str(self.network), "--format", self.arithmetic, "--json"]
        command += ["--domain", self.domain, "--backend", "cpu", "--threads", str(self.threads)]
        command += self.flags
        # The program inherits this thread's cores.
        if CORES:
            os.sched_setaffinity(0, CORES if self.threads > 1 else {min(CORES)})
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    def seconds_a_point(self, program: str) -> float:
        report = self.report(program)
        return float(report["run"]["seconds"]) / float(report["points"])

    def processor_seconds_a_point(self, program: str) -> float:
        """With the start of the program, and without any time that it waited for a core."""
        before, report, after = os.times(), self.report(program), os.times()
        user = after.children_user - before.children_user
        return (user + after.children_system - before.children_system) / float(report["points"])


def race(program: str, sweeps: list[Sweep], count: int = ROUNDS) -> list[float]:
    """The best seconds a point of each."""
    rounds = [[sweep.seconds_a_point(program) for sweep in sweeps] for _ in range(count)]
    return [min(times) for times in zip(*rounds, strict=True)]


def write_network(folder: Path, operator: str, inputs: int = 2, gain: float = 1.0) -> Path:
    """Two hidden layers of 32, each followed by `operator`, with weights `gain` times the usual."""
    rng = np.random.default_rng(1)
    nodes, tensors, x = [], [], "x"
    for k, (before, after) in enumerate([(inputs, 32), (32, 32), (32, 1)]):
        shapes = {f"w{k}": (before, after), f"b{k}": (after,), f"scale{k}": (after,)}
        for name, shape in shapes.items():
            numbers = rng.uniform(0.125, 1, shape) * rng.choice([-1, 1], shape) * gain
            tensors.append(onnx.numpy_helper.from_array(np.float32(numbers / before**0.5), name))
        nodes.append(onnx.helper.make_node("Gemm", [x, f"w{k}", f"b{k}"], [x := f"sum{k}"]))
        if after > 1:
            operands = [x, f"scale{k}"] if operator == "LayerNormalization" else [x]
            nodes.append(onnx.helper.make_node(operator, operands, [x := f"out{k}"]))
    ends = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width])]
        for name, width in [("x", inputs), (x, 1)]
    ]
    graph = onnx.helper.make_graph(nodes, operator, *ends, tensors)
    path = folder / f"{operator}-{inputs}-{gain}.onnx"
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)]), path)
    return path


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


COMPARISON = ("Run, against a yardstick", "Its ns a point", "The yardstick's", "Ratio")


def compare(what: str, seconds: float, yardstick: float) -> None:
    row(what, f"{seconds * 1e9:.1f}", f"{yardstick * 1e9:.1f}", f"{seconds / yardstick:.2f}×")


def headline(program: str, relu: Path, tanh: Path) -> None:
    header(*COMPARISON)
    for kind in peers.FORMATS:
        for all_live in (False, True):
            layers, x = peers.random_layers(kind, all_live), peers.grid(kind)
            run = peers.with_jax(layers, jax.devices("cpu")[0])
            theirs, outputs = peers.best_rate(run, x[:, ::8], [1024, 4096, 16384])
            ours, truth = peers.with_everyfloat(program, layers, kind, x)
            wrong = np.count_nonzero(outputs != truth[::8])
            what = f"`{kind.name}`, {'all live' if all_live else 'random'}: JAX, against everyfloat"
            compare(what + (f" ({wrong:,} outputs differ)" if wrong else ""), 1 / theirs, 1 / ours)
    names = ["fp16+round=zero", "fp16+order=pairwise", "fp16+unit=h100"]
    plain, *others = race(program, [Sweep(relu, name, FP16) for name in ["fp16", *names]])
    for name, seconds in zip(names, others, strict=True):
        compare(f"`{name}`, against `fp16`", seconds, plain)
    for what, domain in [("neighbouring floats", "0x1.ffep-1:1"), ("4,096 steps", "0:1:4096")]:
        times = race(program, [Sweep(network, "fp32", domain) for network in (tanh, relu)])
        compare(f"`fp32`, {what}: tanh, against ReLU", *times)
    times = race(program, [Sweep(relu, "fp16", "0x1p-4:1", threads) for threads in (1, 2)])
    compare("One thread, against two", *times)


def onnxruntime_seconds_a_point(batches: int) -> float:
    """For the sensor's model in fp32, on one thread."""
    model = onnx.load(SENSOR)
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"
    del model.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    low, high = np.transpose(SENSOR_BOX)
    readings = np.random.default_rng(1).uniform(low, high, (BATCH, len(low))).astype(np.float32)
    feed = {model.graph.input[0].name: readings}
    session.run(None, feed)
    start = time.process_time()
    for _ in range(batches):
        session.run(None, feed)
    return (time.process_time() - start) / (batches * BATCH)


def readme_sweep(program: str) -> None:
    header(*COMPARISON)
    domain = ",".join(f"{low}:{high}" for low, high in SENSOR_BOX)
    flags = ("--grid", "fp16", "--against", "fp32", "--max-error", "0.055")
    sweep = Sweep(SENSOR, "fp16", domain, flags=flags)
    # Both run about as many points, so that neither is likelier to fit into a quiet moment.
    rounds = [
        (sweep.processor_seconds_a_point(program), onnxruntime_seconds_a_point(2000))
        for _ in range(2 * ROUNDS)
    ]
    ours, theirs = (min(times) for times in zip(*rounds, strict=True))
    compare("`sensor.onnx` in fp16 and fp32, against onnxruntime in fp32 alone", ours, theirs)


def cliffs(program: str, folder: Path) -> None:
    """A function, a rounding mode and a quantizer that plain kernels would make slow."""
    header(*COMPARISON)
    relu, tanh = (write_network(folder, name) for name in ("Relu", "Tanh"))
    wide, plain = write_network(folder, "Relu", inputs=4), Sweep(relu, "fp32", FP32)
    pairs = {
        "`Tanh` in `fp32`, against `Relu`": [Sweep(tanh, "fp32", FP32), plain],
        "`fp32+round=zero`, against `fp32`": [Sweep(relu, "fp32+round=zero", FP32), plain],
        f"`int16/row`, against `{BARE}`": [
            Sweep(wide, "int16/row", "0.875:1"),
            Sweep(wide, BARE, "0x1p-4:1"),
        ],
    }
    for what, sweeps in pairs.items():
        compare(what, *race(program, sweeps, 4 * ROUNDS))


def runtimes(program: str, folder: Path) -> None:
    """Each runtime, beside the nearest arithmetic that is none."""
    header(*COMPARISON)
    steps, fused = "0:1:2048", "fp32+qdq=fused"
    readings = ",".join(f"{low}:{high}:160" for low, high in SENSOR_BOX)
    networks = {name: write_network(folder, name) for name in ("Relu", "Tanh", "Gelu")}
    near, floats = "20:20.0003,40:40.0006,1000:1000.01", ("onnxruntime", "fp32+fma")
    rows = [
        (f"`{name}`, {what}", path, *floats, domain)
        for name, path in networks.items()
        for what, domain in [("even steps", steps), ("neighbouring floats", FP32)]
    ]
    rows += [
        ("`sensor.onnx`, even steps", SENSOR, *floats, readings),
        ("`sensor.onnx`, neighbouring floats", SENSOR, *floats, near),
        ("`wave-int8.onnx`", EXAMPLES / "wave-int8.onnx", "onnxruntime", fused, steps),
        ("`pump-int8.tflite`", EXAMPLES / "pump-int8.tflite", "tflite-micro", fused, steps),
        ("`pump-int8.tflite`", EXAMPLES / "pump-int8.tflite", "litert", fused, steps),
    ]
    for what, network, runtime, nearest, domain in rows:
        times = race(program, [Sweep(network, name, domain) for name in (runtime, nearest)])
        compare(f"{what}: `{runtime}`, against `{nearest}`", *times)


def arithmetics(program: str, folder: Path) -> None:
    header(*COMPARISON)
    relu = write_network(folder, "Relu")
    for (name, domain), listed in ARITHMETICS.items():
        modifiers = listed.split()
        plain, *others = race(program, [Sweep(relu, name + m, domain) for m in ["", *modifiers]])
        for modifier, seconds in zip(modifiers, others, strict=True):
            compare(f"`{name}{modifier}`, against `{name}`", seconds, plain)
    # The same weights, 64 times as large, take many sums near the largest value and beyond it.
    huge = write_network(folder, "Relu", gain=64.0)
    for name in ["fp16", "fp16+sat"]:
        times = race(program, [Sweep(huge, name, "16:32"), Sweep(relu, name, "16:32")])
        compare(f"`{name}`: sums that overflow, against none", *times)
    wide = write_network(folder, "Relu", inputs=5)
    domains = {"e4m3fn": "0.25:1", "e2m3fn": "0:2", "p3q2": "0:2", "e2m1fn": "-6:6"}
    plain, *others = race(program, [Sweep(wide, *pair) for pair in domains.items()])
    for name, seconds in zip(list(domains)[1:], others, strict=True):
        compare(f"`{name}`, against `e4m3fn`", seconds, plain)


def families(program: str, relu: Path) -> None:
    """Fixed point, tapered formats and exact sums, all on the values of fp16."""
    header(*COMPARISON)
    names = FAMILIES.split()
    flags = (*Sweep.flags, "--grid", "fp16")
    sweeps = [Sweep(relu, name, "0.1:1", flags=flags) for name in ["fp16", *names]]
    plain, *others = race(program, sweeps)
    for name, seconds in zip(names, others, strict=True):
        compare(f"`{name}`, against `fp16`", seconds, plain)


def quantizers(program: str, folder: Path) -> None:
    header(*COMPARISON)
    # Both grids have 33 values on each of 4 inputs.
    network, names = write_network(folder, "Relu", inputs=4), QUANTIZERS.split()
    plain = Sweep(network, BARE, "0x1p-4:1")
    first, *others = race(program, [plain, *(Sweep(network, name, "0.875:1") for name in names)])
    for name, seconds in zip(names, others, strict=True):
        compare(f"`{name}`, against `{plain.arithmetic}`", seconds, first)


def operators(program: str, folder: Path) -> None:
    formats = {"fp16": FP16, "fp32": FP32, "fp64": "0x1.ffffffffffep-1:1"}
    header("Times as slow as `Relu`", *(f"`{name}`" for name in formats))
    names = OPERATORS.split()
    networks = [write_network(folder, name) for name in ["Relu", *names]]
    columns = [race(program, [Sweep(n, *pair) for n in networks]) for pair in formats.items()]
    for k, name in enumerate(names, 1):
        row(f"`{name}`", *(f"{times[k] / times[0]:.1f}" for times in columns))


def main(program: str, *arguments: str) -> None:
    given = [Path(argument) for argument in arguments if argument.endswith(".onnx")]
    sections = [argument for argument in arguments if not argument.endswith(".onnx")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        networks = given or [write_network(folder, operator) for operator in ("Relu", "Tanh")]
        known = {
            "headline": lambda: headline(program, *networks),
            "sweep": lambda: readme_sweep(program),
            "cliffs": lambda: cliffs(program, folder),
            "runtimes": lambda: runtimes(program, folder),
            "arithmetics": lambda: arithmetics(program, folder),
            "families": lambda: families(program, networks[0]),
            "quantizers": lambda: quantizers(program, folder),
            "operators": lambda: operators(program, folder),
        }
        if len(networks) != 2 or not set(sections) <= set(known):
            sys.exit(__doc__)
        for section in sections or ["headline"]:
            known[section]()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
