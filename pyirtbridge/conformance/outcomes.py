"""One method through its cases: the scorer's replies, its conventions, and the verdict on each case."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyirtbridge.conformance.judging import Judge, Judgement
from pyirtbridge.conformance.mistakes import Attempt, verified_mistakes
from pyirtbridge.conformance.suite import Case
from pyirtbridge.validation import TIMEOUT, Gaps, Limits, Run, causes, infer

RIGHT = "right"
CONVENTION = "convention"
WRONG = "wrong"
UNSUPPORTED = "unsupported"
VERDICTS = (RIGHT, CONVENTION, WRONG, UNSUPPORTED)
NOT_RUN = "not run"

# Established programs go no further than this. A narrower range or a coarser grid must be stated by the user.
LIMITS = Limits(reach=4.0, nodes=15)
_MOST_TIMEOUTS = 3
_MOST_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Outcome:
    """One case under one method. A `mistake` takes the place of the faults that it reproduces."""

    case: Case
    judge: Judge
    run: Run
    judgement: Judgement | None = None
    mistake: str | None = None

    @property
    def faults(self) -> list[str]:
        if self.judgement is None:
            return [self.run.failure] if self.run.failure else []
        return [self.mistake] if self.mistake else self.judgement.faults

    @property
    def conventions(self) -> list[str]:
        if self.judgement is None or self.mistake:
            return []
        return [cause for cause in self.judgement.causes if cause not in self.faults]

    @property
    def verdict(self) -> str:
        if self.faults:
            return WRONG
        if self.judgement is None:
            return UNSUPPORTED
        return CONVENTION if self.conventions else RIGHT

    def row(self) -> dict[str, Any]:
        case, judgement = self.case, self.judgement
        row = {
            "method": self.judge.method,
            "case": case.name,
            "feature": case.feature,
            "models": " ".join(case.models),
            "verdict": self.verdict,
            "cause": "; ".join(self.faults or self.conventions),
            "people": len(case.input.people),
        }
        if judgement is None:
            return row | {"wrong": np.nan, "largest_gap": np.nan, "largest_se_gap": np.nan, "note": self.run.reason}
        gaps, wrong = judgement.gaps, judgement.has(*judgement.faults)
        return row | {
            "wrong": int(wrong.sum()),
            "largest_gap": np.fmax.reduce(np.abs(gaps.in_theta)),
            "largest_se_gap": np.fmax.reduce(np.abs(gaps.in_se)),
            "note": self._first_wrong(int(wrong.argmax())) if wrong.any() else "",
        }

    def _first_wrong(self, person: int) -> str:
        assert self.judgement is not None
        reply, right = self.judgement.gaps.reply, self.judgement.gaps.ours.estimates
        assert reply.se is not None
        name, theirs, ours = ("θ", reply.theta, right.theta)
        if self.judgement.by_person[0, person] not in self.judgement.faults:
            name, theirs, ours = ("the SE", reply.se, right.se)
        returned, expected = (
            "missing" if np.isnan(value) else f"{value:.6g}" for value in (theirs[person], ours[person])
        )
        return f"For {self.case.input.people[person]}, {name} is {returned}, and should be {expected}."


def outcomes_of(judge: Judge, cases: Sequence[Case], advance: Callable[[float], None]) -> list[Outcome]:
    runs = _runs(judge, cases, advance)
    replies = {case: run.reply for case, run in runs.items() if run.reply is not None}
    judge = replace(judge, expects_se=any(reply.se is not None for reply in replies.values()))
    gaps = {case: judge.gaps(case.input, reply, case.expected[judge.method]) for case, reply in replies.items()}
    judge, judgements = _with_conventions(judge, gaps)
    open_cases = [case for case, each in judgements.items() if {causes.UNEXPLAINED, causes.TOLERANCE} & {*each.faults}]
    mistakes = verified_mistakes({case.name: Attempt(case.input, replies[case], judge) for case in open_cases})
    return [Outcome(case, judge, runs[case], judgements.get(case), mistakes.get(case.name)) for case in cases]


def _with_conventions(judge: Judge, gaps: Mapping[Case, Gaps]) -> tuple[Judge, dict[Case, Judgement]]:
    """The conventions are inferred from a sample of the cases with gaps, and again from those that stay wrong."""
    judgements: dict[Case, Judgement] = {}
    open_cases = [case for case, each in gaps.items() if (each.theta_differs | each.se_differs).any()]
    for _ in range(_MOST_ROUNDS):
        inferred = infer(list(gaps.values()), [gaps[case] for case in open_cases], LIMITS, judge.inferred)
        if judgements and inferred == judge.inferred:
            break
        judge = replace(judge, inferred=inferred)
        # Where a convention has been replaced, what it explained must be judged again.
        again = [case for case in gaps if case not in judgements or judgements[case].causes]
        judgements |= {case: judge.judged(gaps[case]) for case in again}
        open_cases = [case for case in open_cases if judgements[case].faults]
    return judge, judgements


def _runs(judge: Judge, cases: Sequence[Case], advance: Callable[[float], None]) -> dict[Case, Run]:
    """A scorer that keeps hanging is not waited for on every case."""
    runs, timeouts = {}, 0
    for case in cases:
        if timeouts < _MOST_TIMEOUTS:
            runs[case] = judge.ask(case.input)
            timeouts = timeouts + 1 if runs[case].failure == TIMEOUT else 0
        else:
            reason = f"The scorer ran out of time on {_MOST_TIMEOUTS} cases in a row."
            runs[case] = Run(judge.engine.name, judge.method, "failed", reason=reason, failure=NOT_RUN)
        advance(1)
    return runs
