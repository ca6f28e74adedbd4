import pickle

import numpy as np
import pytest

import everyfloat as ef


def test_layers_are_given_by_number_or_as_a_list():
    twice = ef.Network.from_arrays([[[1, 1], [1, -1]], [[1, 1]]], activations="none")
    for layers in [{1: "e4m3fn"}, [np.float16, "e4m3fn"]]:
        assert ef.evaluate(twice, [1.1, 0], "fp16", layers=layers).tolist() == [2.25]
    with pytest.raises(ValueError, match="no matrix layer `2`"):
        ef.evaluate(twice, [1.1, 0], "fp16", layers={2: "fp32"})
    with pytest.raises(TypeError, match="each layer"):
        ef.evaluate(twice, [1.1, 0], "fp16", layers="fp32")


def test_tune_gives_layers_that_a_sweep_confirms(wave):
    asked = {"domain": (0, 1, 32), "grid": "fp16", "against": "fp32", "max_error": 0.02}
    tuned = ef.tune(wave, ["p3..10q5", "mxfp8"], **asked)
    assert (tuned.verdict, tuned.cheapest, len(tuned.candidates)) == ("holds", True, 9)
    assert ef.sweep(wave, layers=tuned.layers, **asked).verdict == "holds"
    [row] = ef.compare(wave, "fp32", layers=tuned.layers, **asked).reports
    assert row.cost == tuned.cost < 304 * 16
    assert tuned.sensitivity[1]["p3q5"] > tuned.sensitivity[1]["fp16"]
    assert tuned.flags in str(tuned) and tuned.flags in tuned.to_html()


def test_a_network_keeps_its_layers(wave, tmp_path):
    mixed = wave.with_format("mxfp8", layers={0: np.float16})
    mixed.save(tmp_path / "mixed.json")
    points = np.random.default_rng(0).random((50, 2))
    expected = ef.evaluate(wave, points, "mxfp8", layers={0: "fp16"})
    for copy in [ef.Network.load(tmp_path / "mixed.json"), pickle.loads(pickle.dumps(mixed))]:
        assert (copy.format, copy.layers) == ("mxfp8", {0: "fp16"})
        assert (ef.evaluate(copy, points) == expected).all()
    assert wave.layers == {}
    assert (ef.evaluate(wave, points, "mxfp8") != expected).any()


def test_round_takes_p3109_and_no_scales():
    assert ef.round([0.3, 1000], "binary8p4sf").tolist() == [0.3125, 240]
    with pytest.raises(ValueError, match="belong to a matrix layer"):
        ef.round([0.3], "mxfp4")


def test_tune_finds_the_fewest_integer_bits():
    twice = ef.Network.from_arrays([[[1, 1], [1, -1]], [[3, 1]]], activations="none")
    asked = {"domain": (-1, 1), "no_overflow": True}
    tuned = ef.tune(twice, "fixed16i1..8", **asked)
    assert (tuned.integer_bits, tuned.cheapest) == ([3, 4], True)
    assert ef.prove(twice, format="fixed16i4", **asked).verdict == "holds"
    first = ef.sweep(twice, format="fixed6i3", **asked).counterexample.overflow
    assert (first.node, first.neuron, float.fromhex(first.unlimited)) == (1, 0, -6)
    with pytest.raises(ValueError, match="takes both"):
        ef.prove(twice, format="fp16", against="fp32", max_error=1, **asked)
