"""Real models from PyTorch and scikit-learn. Without those packages, these tests are skipped."""

import importlib
import json
import os
import pickle

import numpy as np
import pytest

import everyfloat as ef

need = importlib.import_module if os.getenv("EVERYFLOAT_REQUIRE_MODELS") else pytest.importorskip
torch, skl2onnx, _ = need("torch"), need("skl2onnx"), need("onnxscript")
nn = torch.nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(3, 8), nn.Linear(8, 2)
        self.block = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8), nn.GELU(), nn.Dropout(0.1))

    def forward(self, x):
        hidden = self.embed(x)
        return self.head(hidden + self.block(hidden))


class Gated(nn.Module):
    def forward(self, x, gate):
        return x * torch.sigmoid(gate), x.amax(dim=1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def assert_computes_the_same(network, model, shape):
    """PyTorch's sums run in another order, so both work in fp64 and may differ in the last bits."""
    inputs = torch.randn(50, *shape[1:], dtype=torch.float64)
    expected = model.double()(inputs).detach().reshape(50, -1)
    outputs = ef.evaluate(network, inputs.reshape(50, -1), "fp64")
    # ONNX holds an attribute such as epsilon in fp32, and the exporter folds constants in fp32.
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_plain_sequential_needs_no_exporter(dtype, monkeypatch):
    monkeypatch.setattr(torch.onnx, "export", None)
    first, last = nn.Linear(3, 5), nn.Linear(5, 1, bias=False)
    model = nn.Sequential(nn.Flatten(), first, nn.ReLU(), nn.Dropout(), last, nn.Tanh())
    model.to(dtype).eval()
    weights, biases = [first.weight, last.weight], [first.bias, None]
    expected = ef.Network.from_arrays(weights, biases, ["relu", "tanh"])
    for options in [{}, {"shape": (1, 3)}, {"example": [[1, 2, 3]]}]:
        assert ef.Network.from_torch(model, **options).to_json() == expected.to_json()
    assert_computes_the_same(expected, model, (1, 3))


def test_a_residual_network_with_gelu_and_layer_norm():
    model = Residual().eval()
    network = ef.Network.from_torch(model, example=torch.zeros(1, 3))
    assert repr(network) == "<Network 3 to 2, a graph of 8 nodes, 138 parameters, fp32>"
    assert pickle.loads(pickle.dumps(network)).info() == network.info()
    assert_computes_the_same(network, model, (1, 3))


def test_a_convolutional_network():
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.SiLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 4, 2, groups=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 3),
        nn.Softmax(dim=1),
    )
    model(torch.randn(20, 2, 6, 6))
    with pytest.raises(ValueError, match=r"model\.1: BatchNorm2d .* model\.eval\(\)"):
        ef.Network.from_torch(model, shape=(1, 2, 6, 6))
    network = ef.Network.from_torch(model.eval(), shape=(1, 2, 6, 6), format="bf16")
    assert (network.inputs, network.outputs, network.format) == (72, 3, "bf16")
    assert_computes_the_same(network, model, (1, 2, 6, 6))


def test_a_sequential_that_starts_with_a_linear_layer_needs_no_example():
    model = nn.Sequential(nn.Linear(2, 4), nn.ELU(), nn.Linear(4, 1)).half()
    network = ef.Network.from_torch(model)
    assert (network.format, model.training) == ("fp16", True)
    assert_computes_the_same(network, model, (1, 2))


def test_a_plain_sequential_on_a_sequence_is_exported():
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
    assert_computes_the_same(ef.Network.from_torch(model, shape=(1, 4, 2)), model, (1, 4, 2))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torchscript():
    model = nn.Sequential(nn.Linear(2, 3), nn.Softplus())
    network = ef.Network.from_torch(torch.jit.script(model), shape=(1, 2))
    assert_computes_the_same(network, model, (1, 2))


def test_several_inputs_and_outputs():
    network = ef.Network.from_torch(Gated(), example=(np.ones((1, 2)), torch.ones(1, 1)))
    assert [(port.name, port.first) for port in network.info().inputs] == [("x", 0), ("gate", 2)]
    assert ef.evaluate(network, [3, 5, 0]).tolist() == [1.5, 2.5, 5]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Residual().eval(), {}, "model: Residual .* give `example=` or `shape=`"),
        (Residual().eval(), {"shape": (1, 3), "example": [[1, 2, 3]]}, "not both"),
        (Residual().eval(), {"shape": (1, 4)}, r"can't export the model on the shape \(1, 4\)"),
        (Residual(), {"shape": (1, 3)}, r"model\.block\.3: Dropout is random"),
        (nn.Upsample(scale_factor=2), {"shape": (1, 1, 2)}, "unsupported operator: Resize"),
        (torch.sin, {"shape": (1, 1)}, "give a torch.nn.Module"),
    ],
)
def test_from_torch_names_the_fault(model, options, message):
    with pytest.raises(ValueError, match=message):
        ef.Network.from_torch(model, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_pipelines(tmp_path, program):
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = np.random.default_rng(1).normal([1, 40], [1, 10], (100, 2)).astype(np.float32)
    options = {"hidden_layer_sizes": (6,), "max_iter": 20, "random_state": 1}
    regressor = make_pipeline(StandardScaler(), MLPRegressor(**options)).fit(x, x[:, 0])
    network = ef.Network.load(skl2onnx.to_onnx(regressor, x[:1]))
    np.testing.assert_allclose(ef.evaluate(network, x)[:, 0], regressor.predict(x), atol=1e-5)

    classifier = make_pipeline(StandardScaler(), MLPClassifier(**options))
    model = skl2onnx.to_onnx(classifier.fit(x, np.arange(100) % 3), x[:1])
    with pytest.warns(UserWarning, match="output_label") as caught:
        network = ef.Network.load(model)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(ef.evaluate(network, x), classifier.predict_proba(x), atol=1e-5)

    path = tmp_path / "classifier.onnx"
    path.write_bytes(model.SerializeToString())
    ran = program("info", path, "--json")
    assert json.loads(ran.stdout) == network.info().to_dict()
    assert str(caught[0].message) in ran.stderr


def test_subnormals_count_even_where_torch_flushes_them():
    network = ef.Network.from_arrays([np.array([[2.0**100]])], [np.zeros(1)], ["none"])
    asked = {"format": "bf16", "domain": "0:0x1p-126", "every_point": True, "check": "full"}
    right = ef.sweep(network, **asked).digest
    torch.set_flush_denormal(True)
    try:
        before = torch.tensor(1e-40) * 1
        assert ef.sweep(network, **asked).digest == right
        assert (torch.tensor(1e-40) * 1).view(torch.int32) == before.view(torch.int32)
    finally:
        torch.set_flush_denormal(False)
