from fractions import Fraction
from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest

import everyfloat as ef

TYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3fn": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
IDENTITY = ef.Network.from_arrays([[[1]]])


def bits(array):
    """With one zero and one NaN, as a network has."""
    array = np.asarray(array).astype(np.float64)
    return np.where(np.isnan(array), np.nan, array + 0.0).view(np.uint64)


def loop(weights, biases, values):
    """Each operation is rounded by the arrays' own type."""
    for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        total = values[:, :1] * matrix[:, 0]
        for k in range(1, matrix.shape[1]):
            total = total + values[:, k : k + 1] * matrix[:, k]
        values = total + bias
        if layer < len(weights) - 1:
            values = np.where(values < 0, np.zeros_like(values), values)
        assert values.dtype == matrix.dtype
    return values


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", TYPES)
def test_evaluate_equals_an_explicit_loop(name, backend):
    dtype, random, widths = TYPES[name], np.random.default_rng(1), (3, 9, 7, 2)
    weights = [random.normal(size=(n, m)).astype(dtype) for m, n in pairwise(widths)]
    biases = [random.normal(size=n).astype(dtype) for n in widths[1:]]
    # Random bit patterns reach subnormals, overflow and NaN.
    patterns = np.frombuffer(random.bytes(60_000), dtype)
    with np.errstate(all="ignore"):
        finite = patterns[np.isfinite(patterns)][:15_000]
        inputs = np.concatenate([finite, random.normal(size=15_000).astype(dtype)]).reshape(-1, 3)
        expected = loop(weights, biases, inputs).astype(np.float64)
    assert 0.5 < np.isfinite(expected).mean() < 1
    outputs = ef.evaluate(ef.Network.from_arrays(weights, biases), inputs, name, backend=backend)
    np.testing.assert_array_equal(outputs.view(np.uint64), bits(expected))


@pytest.mark.parametrize("name", [*TYPES, "e4m3fnuz"])
def test_round_equals_a_cast_from_float32(name):
    dtype = TYPES.get(name, ml_dtypes.float8_e4m3fnuz)
    # Few fraction bits make many ties. Both infinities and NaN are among these.
    numbers = (np.arange(1 << 21, dtype=np.uint32) << 11).view(np.float32)
    with np.errstate(all="ignore"):
        expected = bits(numbers.astype(dtype))
    np.testing.assert_array_equal(ef.round(numbers, dtype).view(np.uint64), expected)


def test_round_follows_modifiers():
    assert ef.round([np.inf, -1e9, 1e-3], "e4m3fn+sat+ftz").tolist() == [448, -448, 0]
    assert ef.round([1.01, -1.01], "e4m3fn+round=up").tolist() == [1.125, -1]


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        ([1 + 2**-8 + 2**-40], "bf16", 1 + 2**-7),
        (np.array([2**60 + 2**36 + 1]), "fp32", 2**60 + 2**37),
        (np.array([-(2**60) - 2**36 - 1]), "fp32", -(2**60) - 2**37),
        (np.array([2**63 + 2**39 + 1], np.uint64), "fp32", 2**63 + 2**40),
        ([2**60 + 2**36 + 1, 0.5], "fp32", 2**60 + 2**37),
        ([2**100 + 2**76 + 1], "fp32", 2**100 + 2**77),
        (["1.003906250000000000000000001"], "bf16", 1 + 2**-7),
        ([True], "fp16", 1),
    ],
)
def test_data_is_rounded_once(data, name, expected):
    assert ef.round(data, name)[0] == expected
    assert ef.evaluate(IDENTITY, list(data[:1]), name)[0] == expected
    assert ef.evaluate(ef.Network.from_arrays([[data[:1]]]), [1], name)[0] == expected


def test_longdouble_is_rounded_once():
    above_tie = np.nextafter(np.longdouble(1 + 2**-8), 2)
    rounded = ef.round(np.array([above_tie, -np.inf, np.nan], np.longdouble), "bf16")
    np.testing.assert_array_equal(rounded, [1 + 2**-7, -np.inf, np.nan])


def test_shapes_and_layouts_are_kept(wave):
    inputs = np.random.default_rng(2).random((4, 5, 2))
    outputs = ef.evaluate(wave, inputs, "fp16")
    assert outputs.shape == (4, 5, 1)
    assert outputs.flags.writeable
    for same in [np.asfortranarray(inputs), inputs.astype(">f8"), inputs.tolist()]:
        np.testing.assert_array_equal(ef.evaluate(wave, same, "fp16"), outputs)
    np.testing.assert_array_equal(ef.evaluate(wave, inputs[::-2, 1], "fp16"), outputs[::-2, 1])
    assert ef.evaluate(wave, np.empty((0, 2)), "fp16").shape == (0, 1)
    for shape in [(), (0,), (2, 0), (2, 3, 4)]:
        assert ef.round(np.ones(shape), "fp16").shape == shape


@pytest.mark.parametrize(
    ("inputs", "name", "message"),
    [
        ([[0, 0, 0]], "fp16", r"shape \(1, 3\); give \(rows, 2\)"),
        ([[0, 0], [0, np.nan]], "fp16", "row 1, input 1: nan is not a finite number"),
        ([[1e6, 0]], "fp16", "overflows fp16"),
        ([[1j, 0]], "fp16", "complex128"),
        ([[Fraction(1, 3), 0]], "fp16", "`1/3` is not a number"),
        ([[0, 0]], None, "names no format"),
        ([[0, 0]], "e4m3", "e4m3fn"),
        ([[0.1, 0.7]], "fp128", "not a float64"),
    ],
)
def test_bad_inputs_are_refused(inputs, name, message):
    network = ef.Network.from_arrays([[[0.1, 0.3]]])
    with pytest.raises(ValueError, match=message):
        ef.evaluate(network, inputs, name)


def test_a_notice_is_a_warning_at_the_caller():
    with pytest.warns(UserWarning, match="saturated: 1") as caught:
        assert ef.evaluate(IDENTITY, [[1e6]], "fp16+sat") == 65504
    assert caught[0].filename == __file__
    # These tests turn warnings into errors.
    with pytest.raises(UserWarning):
        ef.evaluate(IDENTITY, [[1e6]], "fp16+sat")
