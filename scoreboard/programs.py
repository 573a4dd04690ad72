"""The programs, and what each one claims."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import pyirtbridge as irt

ADAPTERS = Path(__file__).parent / "adapters"
INSTALLED = Path(__file__).parents[1] / ".scoreboard"  # by `make scoreboard`
RSCRIPT = INSTALLED / "r/bin/Rscript"

LOGISTIC = ["1PL", "2PL", "3PL", "4PL"]
# These would test how an adapter reads its files, and not the program.
FILES = ["categories from 1", "mixed codes", "shuffled columns", "ids like numbers"]


@dataclass(frozen=True)
class Program:
    """`scorer` and `version` are called only for a program that is run. `claims` are arguments of `conform`."""

    title: str
    scorer: Callable[[], Any]
    version: Callable[[], str] | None = None  # an engine reports its own
    claims: dict[str, Any] = field(default_factory=dict)
    documented: tuple[str, ...] = ()  # features where its manual states a rule that `conform` does not know


class GaussLegendre(irt.Quadrature):
    """The `n` Gauss-Legendre nodes within ±`end`, a rule that `Quadrature` lacks."""

    def __init__(self, end: float, n: int) -> None:
        nodes, weights = np.polynomial.legendre.leggauss(n)
        super().__init__(end * nodes)
        vars(self).update(text=f"gauss_legendre({-end:g}, {end:g}, {n})", weights=weights)

    def under(self, prior: Any) -> tuple[np.ndarray, np.ndarray]:
        nodes, log_weights = super().under(prior)
        return nodes, log_weights + np.log(self.weights)


def ours(bank: irt.ItemBank, codes: np.ndarray, method: str) -> Any:
    return irt.score(bank, np.where(codes < 0, np.nan, codes), method)


def from_pypi(name: str, documented: tuple[str, ...] = (), **claims: Any) -> Program:
    adapter = f"scoreboard.adapters.pypi_{name}"
    return Program(f"{name} (PyPI)", lambda: import_module(adapter).scorer, lambda: version(name), claims, documented)


def jscat_version() -> str:
    return json.loads((INSTALLED / "node/node_modules/@bdelab/jscat/package.json").read_text())["version"]


def rpf_version() -> str:
    code = "cat(sprintf('%s (R %s)', packageVersion('rpf'), getRversion()))"
    return subprocess.check_output([RSCRIPT, "-e", code], text=True)


PROGRAMS = {
    "pyirtbridge": Program("pyirtbridge", lambda: ours, lambda: irt.__version__),
    "mirt": Program("mirt (R)", lambda: "mirt"),
    # catR documents that it replaces a probability of 0 or 1.
    "catR": Program("catR (R)", lambda: "catR", documented=("unlikely answers",)),
    # Its engine is too slow on 1,300 items.
    "TAM": Program("TAM (R)", lambda: "TAM", claims={"methods": ["ml", "eap", "wle"], "skip": ["long test"]}),
    "rpf": Program(
        "rpf (R)",
        lambda: irt.Command([RSCRIPT, ADAPTERS / "rpf.R"]),
        rpf_version,
        {"methods": ["eap"], "skip": FILES},
    ),
    "pypi-mirt": from_pypi("mirt", bounds=(-6, 6), quadrature="gauss_hermite(49)"),
    # girth documents that equal answers get no ML, even where negative slopes make it finite.
    "girth": from_pypi(
        "girth",
        methods=["ml", "map", "eap"],
        models=LOGISTIC[:3],
        bounds=(-6, 6),
        quadrature=GaussLegendre(4.5, 41),
        documented=("reverse-keyed items",),
    ),
    "catsim": from_pypi("catsim", methods=["ml"], models=LOGISTIC, bounds=(-6, 6)),
    # catpie documents that it replaces a probability of 0 or 1, and has none after an overflow.
    "catpie": from_pypi(
        "catpie",
        models=LOGISTIC,
        documented=("unlikely answers", "overflow"),
        bounds=(-4, 4),
        quadrature="trapezoid(-4, 4, 33)",
    ),
    "jsCAT": Program(
        "jsCAT (npm)",
        lambda: irt.Command(["node", ADAPTERS / "jscat.js"]),
        jscat_version,
        {"methods": ["eap"], "models": LOGISTIC, "skip": FILES, "quadrature": "even(-6, 6, 121)"},
    ),
}
