"""Runs a small neural network on every floating-point input of a box.

>>> import everyfloat as ef
>>> thrice = ef.Network.from_arrays([[[3]]])
>>> ef.sweep(thrice, format="fp16", domain=(-4, 4), target="3*x", max_ulp=0.5).verdict
'holds'
"""

from . import _native
from ._calls import (
    approximate,
    compare,
    evaluate,
    identify,
    memorize,
    merge,
    prove,
    round,
    sweep,
    tune,
    worst,
)
from ._fields import Fields
from ._keywords import RunOptions
from ._network import Network
from ._report import Built, Comparison, Report

__version__ = _native.VERSION

__all__ = [
    "Built",
    "Comparison",
    "Fields",
    "Network",
    "Report",
    "RunOptions",
    "approximate",
    "compare",
    "evaluate",
    "identify",
    "memorize",
    "merge",
    "prove",
    "round",
    "sweep",
    "tune",
    "worst",
]
