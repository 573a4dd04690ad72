"""The smallest input on which a scorer still fails in the same way, by delta debugging (Zeller and Hildebrandt)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Ints
from pyirtbridge.conformance.judging import Judge, Judgement
from pyirtbridge.conformance.suite import Input
from pyirtbridge.priors import Normal
from pyirtbridge.validation import answers_text, bank_text

_MOST_RUNS = 30  # of the scorer, for the people and again for the items
_LARGEST_SE = 20.0  # beyond it a peak is so flat that a gap would show nothing


class Failure(NamedTuple):
    given: Input
    judgement: Judgement | None  # None if the scorer gave no scores
    message: str = ""


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A small input on which the scorer is wrong.

    Attributes:
        bank, answers: the text of the two files.
        scores: each person's right θ and SE, and the returned ones.
        message: what the scorer said, if it gave no scores.
    """

    cause: str
    method: str
    case: str
    bank: str
    answers: str
    scores: pd.DataFrame
    message: str

    def to_frame(self) -> pd.DataFrame:
        """One row, for JSON."""
        return pd.DataFrame([vars(self)])


def smallest(judge: Judge, failure: Failure, cause: str) -> Failure:
    """`cause` is that of `compare`, or how the run failed."""

    def fails(given: Input) -> Failure | None:
        run = judge.ask(given)
        if run.reply is None:
            return Failure(given, None, run.reason) if run.failure == cause else None
        judgement = judge.judged(judge.gaps(given, run.reply))
        right = judgement.gaps.ours.estimates
        telling = ~(right.se > _LARGEST_SE) & ((right.n_answered > 0) | about_empty_rows)
        return Failure(given, judgement) if (judgement.has(cause) & telling).any() else None

    whole = failure.given
    about_empty_rows = bool((whole.codes < 0).all(axis=1).any())  # if not, no right number is cut away
    alone = None
    if failure.judgement is not None:
        alone = fails(whole.of_people(np.flatnonzero(failure.judgement.has(cause))[:1]))
    failure = alone or _reduced(failure, len(whole.people), lambda rows: fails(whole.of_people(rows)))
    few = failure.given
    return _reduced(failure, len(few.bank), lambda items: fails(few.of_items(items)))


def _reduced(failure: Failure, count: int, fails: Callable[[Ints], Failure | None]) -> Failure:
    """Leave out halves, then quarters and so on, wherever the rest still fails."""
    kept, size, start = np.arange(count), count // 2, 0
    for _ in range(_MOST_RUNS):
        if start >= len(kept):
            size, start = size // 2, 0
        size = min(size, len(kept) // 2 if start == 0 else size)
        if size == 0:
            break
        rest = np.delete(kept, slice(start, start + size))
        if len(rest) and (smaller := fails(rest)):
            kept, failure = rest, smaller
        else:
            start += size
    return failure


def counterexample(judge: Judge, failure: Failure, case: str, cause: str) -> Counterexample:
    given = failure.given
    right = judge.criterion(given).solve()
    scores = pd.DataFrame({"right_theta": right.theta, "right_se": right.se}, pd.Index(given.people, name="id"))
    if failure.judgement is not None:
        scores = scores.assign(theta=failure.judgement.gaps.reply.theta, se=failure.judgement.gaps.reply.se)
    assert isinstance(given.bank.prior, Normal)
    bank = bank_text(given.bank, given.bank.prior)
    answers = answers_text(given.bank, given.codes, given.people, given.columns)
    return Counterexample(cause, judge.method, case, bank, answers, scores, failure.message)
