"""One scorer under one method: its reply to any input, and whether each number of that reply is right."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.conformance.suite import Input
from pyirtbridge.errors import EngineError
from pyirtbridge.likelihood import Estimates
from pyirtbridge.scoring import METHODS
from pyirtbridge.validation import (
    Criterion,
    Diagnosis,
    Engine,
    Gaps,
    Inferred,
    MethodName,
    Ours,
    Reply,
    Request,
    Run,
    Tolerances,
    ask,
    causes,
)

CONVENTIONS = (
    *(name for name, cause in causes.CAUSES.items() if cause.origin == "convention" and name != causes.REQUESTED),
    causes.CLIPPED,
    causes.NUMERICAL_HESSIAN,
)
_NO_SE_FAULT = (causes.TOLERANCE, causes.FOLLOWS)  # the SE is ours, to its last digits or at the scorer's own θ


@dataclass(frozen=True, eq=False)
class Judgement:
    """The cause of each person's gap in θ and in the SE, or "" where the number is right."""

    gaps: Gaps
    diagnosis: Diagnosis

    @property
    def by_person(self) -> np.ndarray:
        """[θ or SE, person]."""
        se = self.diagnosis.se
        return np.array([self.diagnosis.theta, np.where([cause in _NO_SE_FAULT for cause in se], "", se)])

    @property
    def causes(self) -> list[str]:
        return sorted(set(self.by_person.ravel()) - {""})

    @property
    def faults(self) -> list[str]:
        return [cause for cause in self.causes if cause not in CONVENTIONS]

    def has(self, *wanted: str) -> Flags:
        """Whether each person's θ or SE has one of these causes."""
        return np.asarray(np.isin(self.by_person, wanted).any(axis=0))


@dataclass(frozen=True, eq=False)
class Judge:
    """
    Attributes:
        stated: the bounds and the grid that the user says the scorer has.
        inferred: its other conventions, once all its replies have been seen.
        expects_se: whether it has given SEs for any case, and so must for all.
    """

    engine: Engine
    method: str
    tolerance: float
    stated: dict[str, Any] = field(default_factory=dict)
    inferred: Inferred = field(default_factory=Inferred)
    expects_se: bool = False

    def criterion(self, given: Input) -> Criterion:
        prior = given.bank.prior if METHODS[self.method].uses_prior else None
        return Criterion(given.bank, given.codes, self.method, prior)

    def ask(self, given: Input) -> Run:
        method, prior = cast(MethodName, self.method), self.criterion(given).prior
        codes = given.codes.astype(np.int8)  # a copy, which the scorer may change
        request = Request(given.bank, codes, method, prior, people=given.people, columns=given.columns)
        run = ask(self.engine.name, self.engine, request, show_progress=False)
        if run.status == "unavailable":
            raise EngineError(run.reason)
        return run

    def gaps(self, given: Input, reply: Reply, expected: Floats | None = None) -> Gaps:
        """From the suite's values or, for an input that is not in the suite, from our own."""
        criterion, count = self.criterion(given), len(given.codes)
        if expected is None:
            estimates = criterion.solve()
        else:
            estimates = Estimates(expected[0], expected[1], np.zeros(count, np.int8), (given.codes >= 0).sum(axis=1))
        # A convention is followed if its value is met as nearly as the right one has to be.
        claims = replace(reply.claims, tolerance=0.0, **self.stated)
        reply = replace(reply, claims=claims, rounding=(0.99 * self.tolerance, self.tolerance / 2))
        tolerances = Tolerances(self.tolerance, self.tolerance, True, self.expects_se)
        return Gaps(
            Ours(replace(criterion, known=estimates), estimates, np.zeros(count, dtype=bool)), reply, tolerances
        )

    def judged(self, gaps: Gaps) -> Judgement:
        return Judgement(gaps, gaps.diagnosed(self.inferred.claims_for(gaps)))
