"""Reports, as Python objects."""

import functools
import html
import json
from typing import Any, NamedTuple, NoReturn

from . import _native
from ._fields import Fields
from ._network import Network


def _with_points_as_number(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has a count as a string where it has more digits than `int` agrees to read."""
    if isinstance(fields.get("points"), str):
        fields["points"] = int(fields["points"], 0)
    return fields


class Report(Fields):
    """What a run found, with the fields of the JSON report: `report.verdict`, `report["digest"]`.

    It prints as the program's text report, and a notebook shows its plots. Values of a format
    are exact hexadecimal strings, which `float.fromhex` reads.
    """

    def __init__(self, outcome: _native.Outcome) -> None:
        super().__init__(json.loads(outcome.json, object_hook=_with_points_as_number))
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


class Comparison(Report):
    """The report of `compare`, which also has the forms that a study is handed on in."""

    def __init__(self, outcome: _native.Outcome, csv: str, svg: str) -> None:
        super().__init__(outcome)
        self._csv = csv
        self._svg = svg

    def to_csv(self) -> str:
        """The rows, with a header."""
        return self._csv

    def to_svg(self) -> str:
        """The plot of error against bits: of the error that `sort` names, or else of the worst."""
        return self._svg


class Built(NamedTuple):
    """A network that was built, and the report of its verification."""

    network: Network
    report: Report

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
