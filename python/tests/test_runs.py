import html
import json
import pickle
import re
import runpy
from xml.etree import ElementTree

import numpy as np
import pytest

import everyfloat as ef

TARGET = "sin(3*x)*y"
PROPERTY = """
(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
(assert (>= X_0 0.5)) (assert (<= X_0 1)) (assert (>= X_1 0.5)) (assert (<= X_1 1))
(assert (>= Y_0 2))
"""


def findings(report):
    return {name: value for name, value in report.items() if name != "run"}


def test_sweep_gives_the_programs_report(wave, wave_file, program):
    report = ef.sweep(wave, format="bf16", domain=(0.1, 1), target=TARGET, eps=0.001)
    words = [
        "sweep",
        wave_file,
        "--format=bf16",
        "--domain=0.1:1",
        "--eps=0.001",
        "--target",
        TARGET,
    ]
    ran = program(*words, "--json")
    assert (ran.returncode, report.verdict) == (1, "violated")
    assert findings(report.to_dict()) == findings(json.loads(ran.stdout))
    assert str(report).splitlines()[:5] == program(*words).stdout.splitlines()[:5]

    point = report.counterexample
    outputs = ef.evaluate(wave, point.at, "bf16")
    assert outputs.tolist() == [float.fromhex(value) for value in point["output"]]


def test_a_report_is_a_mapping_with_attributes(wave):
    with pytest.raises(ValueError, match="auto, always and never"):
        ef.sweep(wave, format="e4m3fn", compile="soon")
    report = ef.sweep(wave, format="e4m3fn", backend="reference", threads=1, every_point=True)
    assert report.run.evaluated == report["points"] == 57**2
    assert (report.run.backend, report.run.threads) == ("reference", 1)
    assert report.outputs[0].max == report["outputs"][0]["max"]
    assert report.to_dict() == json.loads(report.to_json()) == pickle.loads(pickle.dumps(report))
    assert "digest" in dir(report)
    with pytest.raises(AttributeError, match="verdict"):
        _ = report.verdcit
    with pytest.raises(TypeError, match="verdict"):
        bool(report)


@pytest.mark.parametrize(
    ("domain", "written"),
    [
        ((-1, 0.1), "-1:0.1,-1:0.1"),
        ((0, 1, 5), "0:1:5,0:1:5"),
        ([(0, "0x1p-1"), 0.5], "0:0.5,0.5"),
        (("all", np.float32(0.5)), "all,0.5"),
        (["0:1", "1:2"], "0:1,1:2"),
        (np.array([[0, 1], [1, 2.5]]), "0:1,1:2.5"),
        (0.5, "0.5,0.5"),
    ],
)
def test_domains(wave, domain, written):
    assert ef.sweep(wave, format="e4m3fn", domain=domain).domain == written


@pytest.mark.parametrize(
    "options",
    [{"format": "fp17"}, {"target": "sin("}, {"domain": "1:0"}, {"eps": "1"}, {"threads": "0"}],
)
def test_errors_have_the_programs_words(wave, wave_file, program, options):
    options = {"format": "fp16", **options}
    with pytest.raises(ValueError) as caught:
        ef.sweep(wave, **options)
    ran = program("sweep", wave_file, *(f"--{name}={value}" for name, value in options.items()))
    assert (ran.returncode, ran.stderr) == (2, f"error: {caught.value}\n")


def test_misuse(wave):
    with pytest.raises(ValueError, match=r"--eps.*--max-ulp[^\n]*$"):
        ef.sweep(wave, format="fp16", target=TARGET, eps=1, max_ulp=1)
    with pytest.raises(ValueError, match="ambiguous"):
        ef.sweep(wave, format="fp16", domain=[0, 1])
    with pytest.raises(TypeError, match="from_torch"):
        ef.sweep("net.onnx", format="fp16")
    with pytest.raises(TypeError, match="max_eror"):
        ef.sweep(wave, format="fp16", max_eror=1)


def test_sweep_writes_files(wave, tmp_path, program):
    question = {"format": "e4m3fn", "domain": (0, 1, 3), "target": TARGET, "max_error": 0}
    dump, violations = tmp_path / "all.npy", tmp_path / "bad.csv"
    whole = ef.sweep(wave, **question, dump=dump, save_violations=violations)
    rows = [[x, y] for x in (0, 0.5, 1) for y in (0, 0.5, 1)]
    np.testing.assert_array_equal(np.load(dump), ef.evaluate(wave, rows, "e4m3fn"))
    assert violations.exists()

    shards = [tmp_path / f"{index}.json" for index in range(2)]
    for index, path in enumerate(shards):
        path.write_text(ef.sweep(wave, **question, shard=f"{index}/2").to_json())
    assert json.loads(program("merge", "--json", *shards).stdout)["digest"] == whole.digest


def test_prove(wave, tmp_path):
    path = tmp_path / "safe.vnnlib"
    path.write_text(PROPERTY)
    report = ef.prove(wave, format="fp32", property=path)
    assert (report.verdict, report.points) == ("holds", (2**23 + 1) ** 2)
    path.unlink()
    assert "<svg" in report.to_html()
    assert ef.prove(wave, format="fp32", target=TARGET, max_error=1e-6).verdict == "violated"


def test_prove_writes_the_competitions_result(wave, tmp_path):
    path, result = tmp_path / "safe.vnnlib", tmp_path / "result"
    path.write_text(PROPERTY)
    ef.prove(wave, format="fp32", property=path, vnncomp=result)
    assert result.read_text() == "unsat\n"
    with pytest.raises(ValueError, match="the property"):
        ef.prove(wave, property=path, vnncomp=path)
    assert path.read_text() == PROPERTY
    with pytest.raises(ValueError, match="give --property"):
        ef.prove(wave, target="0", max_error=1, vnncomp=result)


def test_a_count_may_have_thousands_of_digits():
    network = ef.Network.from_arrays([np.zeros((1, 784))])
    assert ef.prove(network, format="fp32", target="0", max_error=0).points == 1_065_353_217**784


def test_compare_gives_the_programs_rows(wave, wave_file, program):
    table = ef.compare(wave, ["bf16", np.float16], against="fp64", domain="0:1:20", max_error=0.005)
    words = ["--formats=bf16,fp16", "--against=fp64", "--domain=0:1:20", "--max-error=0.005"]
    expected = json.loads(program("compare", wave_file, *words, "--json").stdout)
    assert table.narrowest == expected["narrowest"] == "fp16"
    assert [*map(findings, table.reports)] == [*map(findings, expected["reports"])]
    assert "<svg" in table.to_html()


def test_approximate_is_correctly_rounded():
    built = ef.approximate("x^2", 0, format="bf16", domain=(1, 2), activation="step")
    assert built.report.verdict == "holds"
    x = 1 + np.arange(129)[:, None] / 128
    error = np.abs(ef.evaluate(built.network, x) - x**2)
    np.testing.assert_array_equal(error, np.abs(ef.round(x**2, "bf16") - x**2))
    assert "&lt;svg" in built._repr_html_()
    with pytest.raises(ValueError, match="limit is 10"):
        ef.approximate("x^2", 0, max_parameters=10)


def test_memorize_takes_an_array_or_a_file(tmp_path):
    data = np.random.default_rng(3).random((2000, 3)).astype(np.float32)
    network, report = ef.memorize(data, format="fp32")
    assert report.verdict == "holds"
    np.testing.assert_array_equal(ef.evaluate(network, data[:, :2]), data[:, 2:])

    (tmp_path / "data.csv").write_text("a,b\n1,2\n3,4\n")
    network, _ = ef.memorize(tmp_path / "data.csv", columns=["b", 0])
    assert ef.evaluate(network, [[2], [4]]).tolist() == [[1], [3]]
    with pytest.raises(ValueError, match="row 1 and row 2 have the same inputs"):
        ef.memorize([[1, 2], [1, 3]])


def test_a_notebook_gets_the_page_in_a_frame(wave):
    report = ef.sweep(wave, format="e4m3fn", target=TARGET)
    page = re.fullmatch('<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', report._repr_html_())[1]
    assert html.unescape(page) == report.to_html()
    assert "<svg" in report.to_html()


def test_the_manual_runs(checkout, tmp_path, monkeypatch, capsys):
    page = (checkout / "docs" / "python.md").read_text(encoding="utf-8")
    (tmp_path / "page.py").write_text("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)))
    monkeypatch.chdir(checkout)
    runpy.run_path(tmp_path / "page.py")
    printed = capsys.readouterr().out
    shown = re.search("```text\n(.*?)```", page, re.DOTALL)[1]
    assert re.match(".*".join(map(re.escape, shown.split("…"))), printed, re.DOTALL)
    assert "264,290,049" in printed


def test_a_study_is_the_programs(wave, wave_file, program, tmp_path):
    study = ef.compare(wave, ["mxfp4", "fp16", "bf16"], domain="0:1:20", sort="mean")
    assert [row.arithmetic for row in study.reports] == ["fp16", "bf16", "mxfp4"]
    csv, svg = tmp_path / "a.csv", tmp_path / "a.svg"
    words = ["--formats=mxfp4,fp16,bf16", "--domain=0:1:20", "--sort=mean"]
    program("compare", wave_file, *words, f"--csv={csv}", f"--svg={svg}")
    assert [study.to_csv(), study.to_svg()] == [path.read_text("utf-8") for path in (csv, svg)]
    assert ElementTree.fromstring(study.to_svg())[0].text == "Mean error against bits"

    alone = ef.sweep(wave, format="fp16", against="fp32", domain="0:1:20", mean=True)
    assert 0 < alone.mean_error == study.reports[0].mean_error < alone.rms_error
    with pytest.raises(ValueError, match="no order of rows"):
        ef.compare(wave, ["fp16"], domain=(0, 1), sort="best")
