"""Reports, as Python objects."""

import copy
import functools
import html
import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

from . import _native
from ._network import Network


class Fields(Mapping[str, Any]):
    """A JSON object whose fields are both keys and attributes, as are those of its parts."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain dicts and lists, just as `json.loads` gives them."""
        return copy.deepcopy(self._fields)

    def __getitem__(self, name: str) -> Any:
        return _wrap(self._fields[name])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields:
            raise AttributeError(f"there is no field {name!r}, only {', '.join(self)}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return repr(self._fields)


class Report(Fields):
    """What a run found, with the fields of the JSON report: `report.verdict`, `report["digest"]`.

    It prints as the program's text report, and a notebook shows its plots. Values of a format
    are exact hexadecimal strings, which `float.fromhex` reads.
    """

    def __init__(self, outcome: _native.Outcome) -> None:
        # A count of points can have more digits than `int` agrees to read.
        super().__init__(json.loads(outcome.json, parse_int=lambda digits: int(Decimal(digits))))
        self._outcome = outcome
        self._page = functools.cache(outcome.html)

    def to_json(self) -> str:
        """The JSON report."""
        return self._outcome.json

    def to_html(self) -> str:
        """A page with plots, which stands alone. The first call runs the network again."""
        return self._page()

    def __repr__(self) -> str:
        return self._outcome.text

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe title="everyfloat report" sandbox srcdoc="{html.escape(self.to_html())}"'
            ' style="width: 100%; height: 48rem; border: 0; resize: vertical"></iframe>'
        )

    def __bool__(self) -> NoReturn:
        # Otherwise `assert sweep(...)` would pass whatever was found.
        raise TypeError("a report is neither true nor false; test its verdict")

    def __reduce__(self) -> tuple[type[Fields], tuple[dict[str, Any]]]:
        """Only the fields are pickled."""
        return Fields, (self._fields,)


class Built(NamedTuple):
    """A network that was built, and the report of its verification."""

    network: Network
    report: Report

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def _wrap(value: Any) -> Any:
    if isinstance(value, list):
        return [_wrap(item) for item in value]
    return Fields(value) if isinstance(value, dict) else value
