"""The base of every result: it describes itself once, as a `Report`, and gets each view from that."""

from __future__ import annotations

import json
import platform
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.metadata import version
from math import isfinite, isnan
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirtbridge import __version__
from pyirtbridge.errors import InputError, choose
from pyirtbridge.files import PathLike, write_text
from pyirtbridge.reporting import page, text
from pyirtbridge.reporting.document import Facts, Report, Section, with_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_version = cache(version)


def versions(*libraries: str) -> dict[str, str]:
    """The versions of this package, Python, the libraries behind every number, and any others named."""
    found = {name: _version(name) for name in ("numpy", "pandas", "numba", *libraries)}
    return {"pyirtbridge": __version__, "python": platform.python_version(), **found}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """A frozen result. A subclass is a `@dataclass(frozen=True, eq=False)` that writes `report()`.

    Its fields go into the JSON, except those declared with `field(repr=False)`.
    """

    table: pd.DataFrame
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=versions)

    def __init_subclass__(cls) -> None:
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # or `dataclass` would write its own

    @abstractmethod
    def report(self) -> Report:
        """What there is to say. The page adds the settings and versions itself."""

    def summary(self) -> text.Summary:
        """The result in words and small tables, verdict first."""
        return text.summary(self.report())

    def plot(self, name: str | None = None) -> Figure:
        """The report's first figure, or the one with this name."""
        charts = self.report().charts
        if not charts:
            raise InputError("This result has nothing to plot. Its summary() says why.")
        return charts[next(iter(charts)) if name is None else choose("name", name, charts)].draw()

    def to_html(self, path: PathLike | None = None) -> str:
        """The whole report as one self-contained page, also written to `path` if there is one."""
        report = self.report()
        made_with = Section("Settings and versions", [Facts(self.settings), Facts(self.versions)])
        return write_text(path, page.page(replace(report, sections=[*report.sections, made_with])))

    def to_json(self, path: PathLike | None = None) -> str:
        """The verdict and every field as strict JSON: NaN is null; the infinities are "inf" and "-inf"."""
        report = self.report()
        content = {"title": report.title, "verdict": report.verdict, "passed": report.passed}
        content |= {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.repr}
        return write_text(path, json.dumps(json_ready(content), allow_nan=False) + "\n")

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return page.fragment(self.report())


def json_ready(value: Any) -> Any:
    """The value in the types that JSON has."""
    match value:
        case float():
            return value if isfinite(value) else None if isnan(value) else str(value)
        case None | int() | str():
            return value
        case np.generic() | np.ndarray() | pd.Index():
            return json_ready(value.tolist())
        case Mapping() | pd.Series():
            return {str(key): json_ready(inner) for key, inner in value.items()}
        case list() | tuple():
            return [json_ready(inner) for inner in value]
        case pd.DataFrame():
            frame = with_labels(value)
            names = [str(name) for name in frame.columns]
            columns = [json_ready(column.tolist()) for _, column in frame.items()]
            return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        case Result():
            return json.loads(value.to_json())
        case _ if hasattr(value, "to_frame"):
            return json_ready(value.to_frame())
        case _:
            return None if value is pd.NA or value is pd.NaT else str(value)
