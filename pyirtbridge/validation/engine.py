"""What `compare` asks of another program, and what it gets back.

An engine is any object with a `name` and a `score(request)`. A package offers one to everybody by naming its
class, which takes no arguments, in the entry point group `pyirtbridge.engines`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntFlag
from importlib.metadata import entry_points
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import EngineError, choose
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Prior
from pyirtbridge.scoring import ScoringRules

MethodName = Literal["ml", "map", "eap", "wle"]
Mode = Literal["defaults", "accurate"]

UNKNOWN_SOLVER = 5e-4  # how far from its peak a program may have stopped; flexMIRT's files reach 3e-4


class Unsupported(Exception):
    """The program cannot score this model, method or prior. The message says why; it fails a comparison only
    if the user asked for it by name."""


class Unavailable(EngineError):
    """The program is not installed. That fails a comparison only if the program was asked for by name."""


class MalformedOutput(EngineError):
    """The program ran, but what it returned is not one score for each person."""


class Flag(IntFlag):
    """What a program's solver said about one person."""

    NOT_CONVERGED = 1  # it reported that it did not converge, or it used up its iterations
    FAILED = 2  # it raised an error for this person, whose theta is NaN


@dataclass(frozen=True, eq=False)
class Request:
    """One method, for everybody. A person may have no answers at all."""

    bank: ItemBank
    codes: NDArray[np.int8]  # [person, item] in the bank's order, categories from 0, -1 for a blank
    method: MethodName
    prior: Prior | None = None  # for "map" and "eap"; a Normal may hold one mean and SD a person
    mode: Mode = "defaults"  # the program as users meet it, or at its most accurate
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the user's own, laid over the mode's
    show_slips: bool = False  # let the program's known slips with D happen, instead of avoiding them
    workers: int | None = None  # processes that a slow engine may use; None leaves it to the engine
    advance: Callable[[float], None] = lambda people: None  # call it as people are finished
    people: Sequence[str] = ()  # for an engine that works on files: the ids to write, if not p1, p2, ...
    columns: Sequence[str] = ()  # and the order of the items' columns, if not the bank's


@dataclass(frozen=True, kw_only=True)
class Claims(ScoringRules):
    """How the program says it computed its numbers: its `ScoringRules`, and how its solver behaves.

    `compare` trusts none of it: a claim becomes a cause only where it reproduces the program's number.
    Leave out what does not apply to the method or is not known.

    Attributes:
        tolerance: how far in θ from a stationary point its solver may stop. It is believed up to `compare`'s own.
        infinite_above_se: an ML with a larger SE is reported as infinite.
        hessian_step: the curvature is taken at θ + step · max(θ, 1).
        derivatives_omit_D: this D is missing from the derivatives of the probabilities.
        weight_omits_D: this D is missing from the slopes in the SE's Jeffreys or Warm term.
    """

    tolerance: float = 0.0
    infinite_above_se: float | None = None
    hessian_step: float = 0.0
    derivatives_omit_D: float | None = None
    weight_omits_D: float | None = None

    @classmethod
    def for_modes(cls, rules: ScoringRules, **changes: Any) -> Claims:
        """What a program's rules say about ML, MAP and WLE, with some changes."""
        shared = {entry.name: getattr(rules, entry.name) for entry in fields(ScoringRules)}
        return replace(cls(**shared), quadrature=None, **changes)


@dataclass(frozen=True, eq=False)
class Reply:
    """The program's own numbers, untouched, in the request's order. Its NA is NaN."""

    theta: Floats
    se: Floats | None = None  # None when it gives no standard errors at all
    flags: NDArray[np.integer[Any]] | None = None  # a `Flag` for each person, 0 for none
    claims: Claims = Claims()
    version: str = ""  # such as "1.46.1 (R 4.5.3)"
    call: str = ""  # as its users would write it, such as 'fscores(method = "ML")'
    warnings: Sequence[str] = ()
    recorded: str | None = None  # for numbers that were not computed just now: where they come from
    rounding: tuple[float, float] = (0.0, 0.0)  # of printed θ and SE: half a unit in the last place


@runtime_checkable
class Engine(Protocol):
    """Another scoring program. If it has a `close()`, `compare` calls that on the engines that it created.

    So that an option without effect is refused, it may list "mode" or "show_slips" in `ignores`, and may have a
    `uses_argument(name, method)`.
    """

    @property
    def name(self) -> str: ...

    def score(self, request: Request) -> Reply:
        """Raise `Unsupported` for what it cannot do, `Unavailable` if it is absent, else `EngineError`."""


def installed_engines() -> list[str]:
    """The names of the engines that installed packages offer."""
    return list(dict.fromkeys(point.name for point in entry_points(group="pyirtbridge.engines")))


def find_engine(name: str) -> Engine:
    """A new instance of the installed engine with this name, in any letter case."""
    engine: Engine = entry_points(group="pyirtbridge.engines")[choose("engine", name, installed_engines())].load()()
    return engine
