import pickle
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import everyfloat as ef


class Tensor:
    """Like a PyTorch parameter, it can't become an array until it is detached and widened."""

    def __init__(self, array, attached=True):
        self.array, self.attached = array, attached

    def detach(self):
        return Tensor(self.array, attached=False)

    def cpu(self):
        return self

    def is_floating_point(self):
        return True

    def double(self):
        return Tensor(self.array.astype(np.float64), self.attached)

    def __array__(self, dtype=None, copy=None):
        assert not self.attached
        assert self.array.dtype != ml_dtypes.bfloat16
        return self.array


def torch_class(name, base=SimpleNamespace):
    return type(name, (base,), {"__module__": "torch.nn.modules.fake", "forward": None})


Sequential = torch_class("Sequential", list)
Linear, ReLU, Tanh, Dropout, GELU = map(torch_class, ["Linear", "ReLU", "Tanh", "Dropout", "GELU"])
FIRST = np.array([[0.1, -2], [3, 0.7], [1, 1]], ml_dtypes.bfloat16)
BIAS = np.array([0.3, 0, -1], np.float16)
SECOND = np.array([[1, 2, 0.3]], np.float32)
LINEAR = Linear(weight=Tensor(FIRST), bias=Tensor(BIAS))


class Renamed(Linear):
    pass


class Doubled(Linear):
    def forward(self):
        pass


def test_from_torch_reads_nested_sequentials():
    last = Renamed(weight=Tensor(SECOND), bias=None)
    model = Sequential([Sequential([LINEAR, Dropout(training=False), ReLU()]), last, Tanh()])
    expected = ef.Network.from_arrays([FIRST, SECOND], [BIAS, None], ["relu", "tanh"])
    assert ef.Network.from_torch(model).to_json() == expected.to_json()
    assert (
        repr(ef.Network.from_torch(model, format="bf16")) == "<Network 2-3-1, 12 parameters, bf16>"
    )


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ([LINEAR, Sequential([GELU()])], r"model\[1\]\[0\]: GELU is not supported"),
        ([Doubled()], "Doubled is not supported"),
        ([LINEAR, Dropout(training=True)], "model.eval"),
        ([ReLU(), LINEAR], "ReLU must follow a Linear"),
        ([LINEAR, ReLU(), Tanh()], "Tanh must follow a Linear"),
        ([LINEAR, ReLU(_forward_hooks={0: print})], "forward hook"),
        ([], "at least one layer"),
    ],
)
def test_from_torch_refuses_what_it_cannot_copy(modules, message):
    with pytest.raises(ValueError, match=message):
        ef.Network.from_torch(Sequential(modules))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([FIRST, SECOND.T],), "layer 1, neuron 0: 1 weights for 3 inputs"),
        (([FIRST], [BIAS[:2]]), r"layer 0: the biases have the shape \(2,\)"),
        (([FIRST, SECOND], [BIAS]), "biases for 1"),
        (([BIAS],), r"give \[out, in\]"),
        (([[[1, np.inf]]],), "layer 0: neuron 0, weight 1: inf is not a finite number"),
        (([FIRST], None, ["gelu"]), "`gelu`.*`relu`"),
    ],
)
def test_from_arrays_names_the_fault(arguments, message):
    with pytest.raises(ValueError, match=message):
        ef.Network.from_arrays(*arguments)


def test_a_network_survives_files_and_pickling(tmp_path):
    network = ef.Network.from_arrays([FIRST, SECOND], [BIAS, [0.5]], format=np.float32)
    assert (network.inputs, network.outputs, network.format) == (2, 1, "fp32")
    assert pickle.loads(pickle.dumps(network)).to_json() == network.to_json()
    for name in ["net.json", "net.onnx"]:
        network.save(tmp_path / name)
        assert ef.Network.load(str(tmp_path / name)).to_json() == network.to_json()


def test_saving_as_c_warns_of_what_convert_prints(tmp_path, wave):
    with pytest.warns(UserWarning, match="there is no net_codes"):
        wave.with_format("fixed16i6+acc=fp32").save(tmp_path / "net.c")
    assert "void net(" in (tmp_path / "net.h").read_text()


def test_file_errors(tmp_path, wave):
    with pytest.raises(OSError, match=r"missing\.onnx"):
        ef.Network.load(tmp_path / "missing.onnx")
    with pytest.raises(OSError, match="nowhere"):
        wave.save(tmp_path / "nowhere" / "net.json")
    (tmp_path / "empty").touch()
    with pytest.raises(ValueError, match="the file is empty"):
        ef.Network.load(tmp_path / "empty")
