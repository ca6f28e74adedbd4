"""Verdicts around the rows of a table, and margins."""

import numpy as np
import pytest

import everyfloat as ef

LARGER = ef.Network.from_arrays([np.eye(2)], format="fp16")
ROWS = [[0.8, 0.3], [0.55, 0.5], [0.1, 0.7]]


def verdicts(report):
    return [row.verdict for row in report.rows]


def test_each_row_of_an_array_gets_a_verdict():
    report = ef.prove(LARGER, around=ROWS, radius=0.1, robust=True)
    assert (report.verdict, verdicts(report)) == ("violated", ["holds", "violated", "holds"])
    assert [row["class"] for row in report.rows] == [0, 0, 1]
    at = [float.fromhex(x) for x in report.rows[1].counterexample.at]
    assert ef.evaluate(LARGER, at).argmax() == report.rows[1].counterexample_class == 1
    assert "2 hold, 1 fails" in report.to_html()


def test_rows_and_radii_may_have_the_shape_of_an_image():
    images, radius = np.reshape(ROWS, (3, 2, 1)), np.array([[0.01], [0.02]], np.float32)
    report = ef.prove(LARGER, around=images, radius=radius, robust=True)
    assert (report.verdict, report.around.radius) == ("holds", ["0.01", "0.02"])


def test_a_file_has_columns_and_its_shards_merge(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("name,a,b\ncat,0.8,0.3\ndog,0.55,0.5\n")
    asked = {"around": path, "columns": ["a", "b"], "radius": 0.1, "robust": 0.5, "output": 0}
    parts = [ef.prove(LARGER, **asked, shard=f"{i}/2") for i in range(2)]
    assert verdicts(ef.merge(parts)) == ["holds", "violated"]


def test_a_margin_excuses_near_ties():
    asked = {"domain": (1, 2), "against": "fp32", "same_class": True}
    assert ef.prove(LARGER, **asked, margin=0.001).verdict == "holds"
    assert ef.sweep(LARGER, **asked, margin=0.0005).verdict == "violated"


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"around": ROWS, "robust": True}, "go together"),
        ({"around": [[1, 2, 3]], "radius": 0, "robust": True}, r"give \(rows, 2\)"),
        ({"around": np.empty((0, 2)), "radius": 0, "robust": True}, "no rows"),
        ({"around": ROWS, "radius": 0, "robust": True, "columns": [0, 1]}, "for a file"),
        ({"around": ROWS, "radius": 0, "robust": True, "same_class": True}, "two claims"),
        ({"around": ROWS, "radius": 0, "robust": True, "margin": 1}, "with --same-class"),
    ],
)
def test_what_has_no_meaning_is_refused(keywords, words):
    with pytest.raises(ValueError, match=words):
        ef.prove(LARGER, **keywords)
