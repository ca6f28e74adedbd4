import pickle

import pytest

import everyfloat as ef

ASKED = {"format": "bf16", "domain": (0.25, 1), "target": "sin(3*x)*y"}


def test_worst_brackets_what_a_sweep_finds(wave):
    truth = ef.sweep(wave, **ASKED).max_error.value
    report = ef.worst(wave, gap=0.25, **ASKED)
    assert report.worst.closed
    assert report.worst.lower <= truth * (1 + 2**-29) and truth <= report.worst.upper
    assert report.worst.upper <= 1.25 * report.worst.lower
    assert "Where the worst error lies" in report.to_html()
    with pytest.raises(ValueError, match="--gap"):
        ef.worst(wave, gap=-1, **ASKED)


def test_shards_merge_from_reports_pickles_and_files(wave, tmp_path):
    truth = ef.sweep(wave, **ASKED).max_error.value
    first, second, third = (ef.worst(wave, gap=0, shard=f"{n}/3", **ASKED) for n in range(3))
    (tmp_path / "third").write_text(third.to_json())
    merged = ef.merge([first, pickle.loads(pickle.dumps(second)), tmp_path / "third"])
    assert (merged.worst.closed, merged.max_error.value) == (True, truth)
    assert "WORST ERROR" in merged.to_html()

    parts = [ef.prove(wave, max_error=1, shard=f"{n}/2", **ASKED) for n in range(2)]
    assert ef.merge(parts).verdict == "holds"
    with pytest.raises(ValueError, match="missing"):
        ef.merge(parts[:1])
    with pytest.raises(TypeError, match="a list"):
        ef.merge(parts[0])


@pytest.mark.parametrize(("call", "claim"), [(ef.prove, {"max_error": 1}), (ef.worst, {})])
def test_a_checkpoint_is_resumed_and_never_replaces_the_network(wave, tmp_path, call, claim):
    wave.save(tmp_path / "wave.json")
    network, saved = ef.Network.load(tmp_path / "wave.json"), tmp_path / "saved"
    first = call(network, checkpoint=saved, **ASKED, **claim)
    again = call(network, checkpoint=saved, **ASKED, **claim)
    assert again.run.bounded == first.run.bounded > 0
    with pytest.raises(ValueError, match="another arithmetic of a layer"):
        call(network, checkpoint=saved, layers={0: "fp16"}, **ASKED, **claim)
    with pytest.raises(ValueError, match="the network"):
        call(network, checkpoint=tmp_path / "wave.json", **ASKED, **claim)
