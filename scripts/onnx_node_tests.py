"""Runs ONNX's own node tests through the program: onnx_node_tests.py PROGRAM [TEXT]

Takes every case of the `onnx` package that uses only the operators in docs/operators.md, or those
of them whose names hold TEXT. Each runs in up to three forms, which differ in the operands that
are inputs and those that are stored constants. Shapes must match, and values must lie within the
case's tolerance. A case that can't apply must be refused, and is counted under its reason.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

Array = np.ndarray[Any, Any]

MANUAL = Path(__file__).resolve().parent.parent / "docs" / "operators.md"
FLOATS = re.compile(r"b?float(16|32|64|8_e[45].*|[46]_.*)")
OTHER_NUMBERS = re.compile(r"bool|u?int(2|4|8|16|32|64)")
# The first operand that must be a constant. So must those after it.
FIRST_CONSTANT = {
    "BatchNormalization": 1,
    "Conv": 1,
    "ConvInteger": 1,
    "ConvTranspose": 1,
    "DequantizeLinear": 1,
    "Dropout": 1,
    "GRU": 1,
    "If": 0,
    "LSTM": 1,
    "MatMulInteger": 2,
    "Pow": 1,
    "QLinearConv": 1,
    "QLinearMatMul": 1,
    "QuantizeLinear": 1,
    "RNN": 1,
    "Range": 0,
}
READ_CODES = {"ConvInteger", "DequantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul"}
# Cases that expect more precision than the manual's steps have in the case's own type, each with an
# arithmetic in which it must pass instead.
MORE_PRECISE = {
    r"test_logsoftmax_small_log_probability_.*": "fp128",
    r"test_attention_4d_causal_fp16(_expanded)?|test_reduce_log_sum_exp_float16_large_sum": "fp32",
    r"test_(attention|causal_conv)_.*(fp16|float16).*_expanded": "fp16+acc=fp32",
    r"test_attention_4d_(gqa_(with_past_and_present|causal_nonpad_decode)_)?fp16": "fp16+acc=fp32",
    r"test_attention_.*bf16_expanded": "bf16+acc=fp32",
}
# This case counts the places that `ceil_mode` adds as padding. PyTorch and onnxruntime don't.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def supported_operators() -> set[str]:
    section = MANUAL.read_text().split("## The supported operators")[1].split("##")[0]
    first_cells = [row.split("|")[1] for row in section.splitlines() if row.startswith("| `")]
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))


def nodes_of(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def as_array(value: Any) -> Array | None:
    """None stands for a sequence or an optional value."""
    if isinstance(value, TensorProto):
        return np.asarray(numpy_helper.to_array(value))
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic | float | int) else None


def is_float(array: Array) -> bool:
    return FLOATS.fullmatch(array.dtype.name) is not None


def reason_to_skip(graph: Any, inputs: list[Array], outputs: list[Array]) -> str | None:
    """Why the manual rules a case out."""
    for array in inputs + outputs:
        if not is_float(array) and not OTHER_NUMBERS.fullmatch(array.dtype.name):
            return "it has strings or float8e8m0"
    node = graph.node[0]
    settings = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if settings.get("training_mode") or (node.op_type == "Dropout" and len(inputs) == 3):
        return "it is in training mode"
    if node.op_type == "MaxPool" and len(outputs) == 2:
        return "it asks for the indices of MaxPool"
    if re.search(r"dynamicquantizelinear.*expanded", graph.name):
        return "its QuantizeLinear has a scale that depends on the input"
    if re.search(r"FLOAT(16)?_to_U?INT[24]", graph.name):
        return "it casts numbers to integers that can't hold them"
    if node.op_type == "Mod" and is_float(inputs[0]):
        return "Mod is supported only for shapes, and it has floats"
    return None


def forms(graph: Any, inputs: list[Array], outputs: list[Array]) -> dict[str, set[str]]:
    """For each form of a case, the operands that stay inputs."""
    fixed = {
        name
        for node in nodes_of(graph)
        for name in node.input[FIRST_CONSTANT.get(node.op_type, len(node.input)) :]
    }
    gives_integers = any(array.dtype.kind in "iu" for array in outputs)
    takes_codes = graph.node[0].op_type in READ_CODES
    # A table of points holds only finite numbers, and an input has at least one.
    free = [
        declared.name
        for declared, array in zip(graph.input, inputs, strict=True)
        if declared.name not in fixed
        and (is_float(array) or takes_codes or (array.dtype == bool and not gives_integers))
        and array.size > 0
        and np.isfinite(array.astype(np.float64)).all()
    ]
    # An operator on integers needs one factor that is no constant.
    found = {} if graph.node[0].op_type.startswith("QLinear") else {"only constants": set[str]()}
    if free:
        found["one input"] = {free[0]}
    if len(free) > 1:
        found["all inputs"] = set(free)
    return found


def from_floats(name: str, element: int) -> list[Any]:
    """Nodes that make truth values or codes of an input of floats."""
    if element == TensorProto.BOOL:
        return [helper.make_node("Cast", [f"{name} in"], [name], to=element)]
    return [
        helper.make_node("Constant", [], [one := f"{name} scale"], value_float=1.0),
        helper.make_node("QuantizeLinear", [f"{name} in", one], [name], output_dtype=element),
    ]


def rewritten(
    original: Any, free: set[str], inputs: list[Array], outputs: list[Array]
) -> tuple[Any, Array]:
    """The model with only floats going in and out, and the point to run it on.

    A spare input goes straight to a last output, since a network needs one of each.
    """
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    if not any(opset.domain == "" for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", 21))
    del graph.input[:], graph.output[:]
    # Codes at a model's ends would stand for their real values.
    reads_codes = graph.node[0].op_type in READ_CODES
    gives_codes = graph.node[-1].op_type == "QuantizeLinear"
    point = []
    for declared, array in zip(original.graph.input, inputs, strict=True):
        name, element = declared.name, declared.type.tensor_type.elem_type
        if name not in free:
            graph.initializer.append(numpy_helper.from_array(array, name))
            continue
        if not is_float(array) or (reads_codes and name == original.graph.node[0].input[0]):
            graph.node.extend(from_floats(name, element))
            name, element = f"{name} in", TensorProto.FLOAT
        graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
        point.append(array.astype(np.float64).ravel())
    for declared, array in zip(original.graph.output, outputs, strict=True):
        name = declared.name
        if not is_float(array) or gives_codes:
            cast = helper.make_node("Cast", [name], [f"{name} out"], to=TensorProto.DOUBLE)
            graph.node.append(cast)
            name = f"{name} out"
        graph.output.append(helper.make_empty_tensor_value_info(name))
    spare = helper.make_tensor_value_info("spare", TensorProto.FLOAT, [1])
    graph.input.append(spare)
    graph.output.append(spare)
    return model, np.concatenate([*point, [0.0]])


class RefusalError(Exception):
    """The program ended with an error message."""


def run(program: str, model: Any, point: Array, folder: Path, flags: list[str]) -> list[Array]:
    """The model's outputs, but for the spare one."""

    def ask(*arguments: str) -> Any:
        command = [program, *arguments, "model.onnx", "--json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
        if done.returncode == 2:
            raise RefusalError(done.stderr.strip())
        done.check_returncode()
        return json.loads(done.stdout)

    onnx.save(model, folder / "model.onnx")
    np.save(folder / "point.npy", point[np.newaxis])
    shapes = [output["shape"] for output in ask("info")["outputs"]]
    row = ask("eval", "--inputs", "point.npy", "--backend", "cpu", *flags)["outputs"][0]
    values = np.array([float.fromhex(value) for value in row])
    parts = np.split(values, np.cumsum([np.prod(shape, dtype=int) for shape in shapes[:-1]]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)][:-1]


def compare(case: Any, found: list[Array], expected: list[Array]) -> None:
    for got, wanted in zip(found, expected, strict=True):
        # ONNX's own runner widens the tolerance for bfloat16 in the same way.
        rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
        np.testing.assert_equal(got.shape, wanted.shape)
        np.testing.assert_allclose(got, wanted.astype(np.float64), rtol=rtol, atol=case.atol)


def check(program: str, case: Any, folder: Path, runs: Counter[str]) -> str:
    """Runs a case in each form. Returns `passed` or why it can't apply, and raises if it fails."""
    if case.name == DISPUTED:
        return "its average differs from that of PyTorch and onnxruntime"
    graph = case.model.graph
    given = [[as_array(value) for value in values] for values in case.data_sets[0]]
    inputs, outputs = ([array for array in arrays if array is not None] for arrays in given)
    if len(inputs + outputs) < len(given[0] + given[1]):
        return "it has sequences or optional values"
    reason = reason_to_skip(graph, inputs, outputs)
    wider = [text for names, text in MORE_PRECISE.items() if re.fullmatch(names, case.name)]
    flags = [f"--format={arithmetic}" for arithmetic in wider[:1]]
    for form, free in forms(graph, inputs, outputs).items():
        # Constants are worked out in the model's own types, whatever the arithmetic.
        if wider and form != "all inputs" and (len(inputs) > 1 or not free):
            continue
        try:
            found = run(program, *rewritten(case.model, free, inputs, outputs), folder, flags)
        except RefusalError as refusal:
            if reason:
                return reason
            # Constant keys make a layer of attention's product, and a bias of the mask after it.
            if form == "one input" and "(Add): parameter: -inf" in str(refusal):
                runs["one input, refused for an infinite bias"] += 1
                continue
            raise AssertionError(f"with {form}: {refusal}") from None
        compare(case, found, outputs)
        runs[form] += 1
    return (
        f"it expects more precision than its type has; it passes in {wider[0]}"
        if wider
        else "passed"
    )


def main(program: str, text: str = "") -> int:
    supported = supported_operators()
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if text in case.name]
    outcomes, runs, tested = Counter[str](), Counter[str](), set[str]()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            operators = {node.op_type for node in nodes_of(case.model.graph)}
            if not operators <= supported:
                continue
            try:
                outcome = check(str(Path(program).resolve()), case, Path(folder), runs)
            except (AssertionError, subprocess.SubprocessError) as error:
                outcome = "failed"
                print(f"{case.name}: {' '.join(str(error).split())[:400]}")
            outcomes[outcome] += 1
            tested |= operators if outcome == "passed" else set()
    print(f"onnx {onnx.__version__}: {outcomes.total()} cases use only supported operators")
    print(f"{outcomes.pop('passed', 0):5} passed, in these forms: {dict(runs)}")
    print(f"{(failed := outcomes.pop('failed', 0)):5} failed")
    for reason, count in outcomes.most_common():
        print(f"{count:5} can't apply: {reason}")
    if not text:
        print("No case covers:", ", ".join(sorted(supported - tested)))
    return 1 if failed or not tested else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else __doc__)
