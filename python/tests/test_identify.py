import hashlib

import numpy as np
import pytest

import everyfloat as ef

WEIGHTS = np.array([0.37, -1.21, 0.052, 2.6, -0.83, 0.0094], np.float32)
NETWORK = ef.Network.from_arrays([[WEIGHTS]])
X = np.random.default_rng(1).uniform(-1, 1, (100, 6)).astype(np.float32)
Y = np.cumsum(X[:, ::-1] * WEIGHTS[::-1], axis=1)[:, -1]
TRIED = ["fp16", "fp32", "fp32+order=reverse"]


def test_arrays_of_any_fitting_shape_name_the_arithmetic():
    for rows in [(X, Y), (X.reshape(100, 1, 2, 3), Y[:, None]), (np.column_stack([X, Y]),)]:
        assert ef.identify(NETWORK, *rows).matches == ["fp32+order=reverse"]
    report = ef.identify(NETWORK, X, np.where(Y > 0, Y, np.nan), TRIED)
    assert report.matches == [] and report.candidates[0].largest_difference == "inf"
    assert "NO MATCH" in report.to_html()
    with pytest.raises(ValueError, match=r"give \(rows, 6\)"):
        ef.identify(NETWORK, X.T, Y)
    with pytest.raises(ValueError, match="100 rows of inputs, but 99 rows"):
        ef.identify(NETWORK, X, Y[1:])


def test_a_file_and_the_array_that_is_parsed_from_it_say_the_same(tmp_path):
    path = tmp_path / "y.csv"
    for style, matches in [("%.9g", TRIED[2:]), ("%.18e", TRIED[2:]), ("%f", [])]:
        np.savetxt(path, Y, fmt=style)
        for outputs in [path, np.loadtxt(path), path.read_text().split()]:
            report = ef.identify(NETWORK, X, outputs, TRIED)
            assert report.matches == matches
            assert TRIED[2] in report.matches + report.fits


def test_a_report_names_the_files_that_were_read(tmp_path, wave, wave_file):
    path = tmp_path / "log.npy"
    np.save(path, np.column_stack([Y, X]))
    report = ef.identify(NETWORK, path, columns=range(1, 7), output_columns=[0])
    assert report.matches == ["fp32+order=reverse"]
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert report.run.files == [
        {"role": role, "path": str(path), "sha256": digest} for role in ["inputs", "outputs"]
    ]
    parts = [ef.sweep(wave, format="bf16", domain=(0.5, 1), shard=f"{i}/2") for i in range(2)]
    assert [file.path for file in ef.merge(parts).run.files] == [str(wave_file)]
