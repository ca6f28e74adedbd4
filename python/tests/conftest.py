import subprocess
import sysconfig
from pathlib import Path

import pytest

import everyfloat as ef


@pytest.fixture
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture
def wave_file(checkout):
    return checkout / "examples" / "wave.onnx"


@pytest.fixture
def wave(wave_file):
    return ef.Network.load(wave_file)


@pytest.fixture
def script():
    """The command that the wheel installs."""
    return Path(sysconfig.get_path("scripts")) / "everyfloat"


@pytest.fixture
def program(script):
    return lambda *words: subprocess.run([script, *words], capture_output=True, text=True)
