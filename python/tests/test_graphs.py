"""Graphs, and baselines."""

import json
import pickle

import numpy as np
import pytest

import everyfloat as ef

ONCE = ef.Network.from_arrays([[[1]]], format="fp16")
SHIFTED = ef.Network.from_arrays([[[1]]], [[0.3]], format="e4m3fn")


@pytest.fixture
def sensor_file(checkout):
    return checkout / "examples" / "sensor.onnx"


def test_a_graph_describes_itself(sensor_file, program):
    sensor = ef.Network.load(sensor_file.read_bytes())
    assert repr(sensor) == "<Network 3 to 1, a graph of 13 nodes, 406 parameters, fp32>"
    info = pickle.loads(pickle.dumps(sensor)).info()
    assert info.inputs[0].name == "readings"
    assert info.to_dict() == json.loads(program("info", sensor_file, "--json").stdout)
    assert f"{info}\n" == program("info", sensor_file).stdout


def test_against_an_arithmetic_gives_the_programs_report(sensor_file, program):
    box = "20:21,40:41,1000"
    report = ef.sweep(ef.Network.load(sensor_file), format="fp16", domain=box, against=np.float32)
    ran = program(
        "sweep", sensor_file, "--format=fp16", "--domain", box, "--against=fp32", "--json"
    )
    assert report.max_error.value > 0
    assert report.covers.grid == "fp32" and report.worst.lower > report.max_error.value
    varying = dict.fromkeys(["run", "worst", "worst_point"])
    assert report.to_dict() | varying == json.loads(ran.stdout) | varying


def test_against_a_network_or_its_file(tmp_path):
    path = tmp_path / "shifted.json"
    SHIFTED.save(path)
    for against in [SHIFTED, path, str(path)]:
        assert ef.sweep(ONCE, domain=0, against=against).max_error.value == 0.3125
        claim = {"domain": 0, "against": against, "max_error": 0.31}
        assert ef.prove(ONCE, **claim).verdict == "violated"
        assert ef.prove(ONCE, **claim, against_format=np.float32).verdict == "holds"
        assert ef.compare(ONCE, ["bf16"], **claim, against_format="fp32").narrowest == "bf16"
    report = ef.sweep(ONCE, domain=(0, 1), against=path)
    path.unlink()
    assert "<svg" in report.to_html()


def test_same_class_is_a_switch_or_a_threshold():
    question = {"domain": (-1, 1, 9), "against": SHIFTED}
    assert ef.sweep(ONCE, **question, same_class=False).verdict is None
    # The baseline is above 0 from -0.25 on, and the network from 0.25 on.
    assert ef.sweep(ONCE, **question, same_class=0).violations == 2
    assert ef.sweep(ONCE, **question, same_class=2.5).verdict == "holds"

    signs, swapped = (ef.Network.from_arrays([[[w], [-w]]], format="fp16") for w in (1, -1))
    assert ef.sweep(signs, domain=(-1, 1, 9), against=swapped, same_class=True).violations == 8


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"against": "fp17"}, ValueError, "no file `fp17`, and it is no arithmetic"),
        ({"against": "missing.onnx"}, OSError, r"missing\.onnx"),
        ({"against": "fp32", "against_format": "fp32"}, ValueError, "needs another network"),
        ({"against_format": "fp32"}, ValueError, "needs another network"),
        ({"against": "fp32", "same_class": 0, "max_error": 1}, ValueError, "two claims"),
        ({"against": "fp32", "same_class": "yes"}, ValueError, "`yes` is not a number"),
        ({"threads": 1.5}, ValueError, "not a whole number"),
    ],
)
def test_misuse(options, error, message):
    with pytest.raises(error, match=message):
        ef.sweep(ONCE, **options)


def test_an_open_axis_needs_its_length(checkout):
    path = checkout / "tests" / "fixtures" / "sum-over-time.onnx"
    for source in path, path.read_bytes():
        with pytest.raises(ValueError, match="time=N"):
            ef.Network.load(source)
        with pytest.raises(ValueError, match="no input has an open axis `depth`"):
            ef.Network.load(source, axes={"time": 3, "depth": 2})
        network = ef.Network.load(source, axes={"time": 3})
        assert ef.evaluate(network, [1, 2, 4]).tolist() == [7]
        assert ef.sweep(network, format="fp16", domain="1:2:3", against=path).points == 27
