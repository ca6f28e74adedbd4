"""Quantizers, calibration and quantized models."""

import numpy as np
import pytest

import everyfloat as ef


def test_calibration_takes_an_array_or_a_file(wave, checkout):
    table = checkout / "examples" / "wave-points.csv"
    points = np.loadtxt(table, delimiter=",", skiprows=1)
    asked = {"format": "int8/tensor", "domain": (0.5, 1), "against": "fp32"}
    reports = [ef.sweep(wave, calibrate=seen, **asked) for seen in (table, points, None)]
    assert reports[0].calibration.rows == 64
    assert reports[0].digest == reports[1].digest != reports[2].digest


def test_calibration_takes_chosen_columns(tmp_path):
    total = ef.Network.from_arrays([np.ones((1, 2))], [np.zeros(1)])
    format, table = "fp32+activations=int4/tensor", tmp_path / "seen.csv"
    table.write_text("Label,A,B\n99,1,-3.5\n")
    assert ef.evaluate(total, [7, 0.6], format, calibrate=table, columns=["a", 2]) == [4]
    with pytest.raises(ValueError, match="`columns` is for a file"):
        ef.evaluate(total, [7, 0.6], format, calibrate=[[1, 2]], columns=[0, 1])


def test_calibrated_activations_saturate():
    total = ef.Network.from_arrays([np.ones((1, 2))], [np.zeros(1)])
    format = "fp32+activations=int4/tensor"
    assert ef.evaluate(total, [7, 0.6], format) == [8]
    assert ef.evaluate(total, [7, 0.6], format, calibrate=[[1, -3.5]]) == [4]
    with pytest.raises(ValueError, match="the table has 3 columns"):
        ef.evaluate(total, [7, 0.6], format, calibrate=np.ones((5, 3)))
