"""A model that a runtime and everyfloat both run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


@dataclass
class Case:
    runtime: str
    name: str
    model: bytes
    inputs: Array
    outputs: Callable[[], Array]
    """Runs the runtime."""
    refusal: str = ""
    """Words of the message that has to refuse the model."""
    may_run: bool = False
    """Whether that refusal depends on the model's numbers."""
