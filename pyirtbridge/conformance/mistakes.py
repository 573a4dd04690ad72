"""Mistakes that scorers are known to make. One is named only where making it reproduces all of a case's numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.conformance.judging import Judge
from pyirtbridge.conformance.suite import Input
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Normal
from pyirtbridge.scoring import METHODS
from pyirtbridge.validation import Reply

_MOST_MISSES = 3  # in a row, after which a mistake is not tried on further cases
_TOO_FEW_DIGITS = "too few digits"


class Attempt(NamedTuple):
    """A case as the scorer may have understood it, and its reply as it may have meant it."""

    given: Input
    reply: Reply
    judge: Judge


class Mistake(NamedTuple):
    meaning: str
    make: Callable[[Attempt], Attempt | None]  # None if it would change nothing in this case


def _blanks_as_wrong(attempt: Attempt) -> Attempt | None:
    given = attempt.given
    if (given.codes >= 0).all():
        return None
    return attempt._replace(given=replace(given, codes=np.maximum(given.codes, 0)))


def _columns_by_position(attempt: Attempt) -> Attempt | None:
    given = attempt.given
    codes = given.codes[:, given.bank.locate(list(given.columns))]
    if np.array_equal(codes, given.codes) or (codes >= given.bank.n_categories).any():
        return None
    return attempt._replace(given=replace(given, codes=codes))


def _with_bank(attempt: Attempt, bank: ItemBank) -> Attempt:
    return attempt._replace(given=replace(attempt.given, bank=bank))


def _other_prior(attempt: Attempt, moments: Callable[[float, float], tuple[float, float]]) -> Attempt | None:
    bank = attempt.given.bank
    if not METHODS[attempt.judge.method].uses_prior or not isinstance(prior := bank.prior, Normal):
        return None
    used = Normal(*moments(prior.mean, prior.sd))
    return None if used == prior else _with_bank(attempt, bank.replace(prior=used))


def _other_values(attempt: Attempt, column: str, change: Callable[[Any], Any]) -> Attempt | None:
    table = (bank := attempt.given.bank).to_frame()
    if column not in table or (values := table[column].map(change, na_action="ignore")).equals(table[column]):
        return None
    return _with_bank(attempt, ItemBank.from_frame(table.assign(**{column: values}), prior=bank.prior))


def _other_D(attempt: Attempt, D: Callable[[float], float]) -> Attempt | None:
    return _other_values(attempt, "D", D)


def _other_method(attempt: Attempt, method: str) -> Attempt | None:
    if attempt.judge.method == method:
        return None
    return attempt._replace(judge=replace(attempt.judge, method=method))


def _variance_for_se(attempt: Attempt) -> Attempt | None:
    reply = attempt.reply
    return None if reply.se is None else attempt._replace(reply=replace(reply, se=np.sqrt(np.abs(reply.se))))


def _se_without_prior(attempt: Attempt) -> Attempt | None:
    reply, prior = attempt.reply, attempt.given.bank.prior
    if attempt.judge.method != "map" or reply.se is None or not isinstance(prior, Normal):
        return None
    return attempt._replace(reply=replace(reply, se=(reply.se**-2.0 + prior.sd**-2) ** -0.5))


def _opposite_sign(attempt: Attempt) -> Attempt:
    return attempt._replace(reply=replace(attempt.reply, theta=-attempt.reply.theta))


def _few_digits(attempt: Attempt) -> Attempt | None:
    """The same reply, under a tolerance that covers its rounding, if that is still fine enough to tell."""
    rounding = max(attempt.reply.rounding)
    if not attempt.judge.tolerance / 2 < rounding <= 0.05:
        return None
    return attempt._replace(judge=replace(attempt.judge, tolerance=2 * rounding))


def _swapped(model: str) -> str:
    return {"GRM": "GPCM", "GPCM": "GRM"}.get(model, model)


MISTAKES: dict[str, Mistake] = {
    "blanks taken as wrong": Mistake("It puts a blank in the lowest category.", _blanks_as_wrong),
    "columns taken by position": Mistake("It ignores the names of the answers' columns.", _columns_by_position),
    "D ignored": Mistake("It uses D = 1, whatever the bank says.", partial(_other_D, D=lambda D: 1.0)),
    "D fixed at 1.7": Mistake("It uses D = 1.7, whatever the bank says.", partial(_other_D, D=lambda D: 1.7)),
    "D fixed at 1.702": Mistake("It uses D = 1.702, whatever the bank says.", partial(_other_D, D=lambda D: 1.702)),
    "D applied twice": Mistake("Its slope is D²·a.", partial(_other_D, D=lambda D: D * D)),
    "prior ignored": Mistake("It uses N(0, 1).", partial(_other_prior, moments=lambda mean, sd: (0, 1))),
    "prior's mean ignored": Mistake("It uses the mean 0.", partial(_other_prior, moments=lambda mean, sd: (0, sd))),
    "prior's SD ignored": Mistake("It uses the SD 1.", partial(_other_prior, moments=lambda mean, sd: (mean, 1))),
    "prior's SD taken for its variance": Mistake(
        "Its prior has the square root of the SD.", partial(_other_prior, moments=lambda mean, sd: (mean, sd**0.5))
    ),
    "prior's variance taken for its SD": Mistake(
        "Its prior has the square of the SD.", partial(_other_prior, moments=lambda mean, sd: (mean, sd**2))
    ),
    "c ignored": Mistake("Its lower asymptote is 0.", partial(_other_values, column="c", change=lambda c: 0.0)),
    "d ignored": Mistake("Its upper asymptote is 1.", partial(_other_values, column="d", change=lambda d: 1.0)),
    "a ignored": Mistake("Its slopes are all 1.", partial(_other_values, column="a", change=lambda a: 1.0)),
    "sign of a ignored": Mistake(
        "It takes a negative slope as positive.", partial(_other_values, column="a", change=abs)
    ),
    "GRM and GPCM confused": Mistake(
        "It reads one model's thresholds as the other's.", partial(_other_values, column="model", change=_swapped)
    ),
    "variance given as the SE": Mistake("Its SE is the square of the right one.", _variance_for_se),
    "SE without the prior": Mistake("The SE of its MAP leaves out the prior's precision.", _se_without_prior),
    "sign reversed": Mistake("It gives −θ.", _opposite_sign),
    **{
        f"gives {name.upper()}": Mistake(
            f"Its scores are those of {name.upper()}.", partial(_other_method, method=name)
        )
        for name in ("ml", "map", "eap", "wle")
    },
    _TOO_FEW_DIGITS: Mistake("It rounds by more than the tolerance. Write six decimals or more.", _few_digits),
}


@np.errstate(all="ignore")  # a wrong scorer's numbers may be anything
def verified_mistakes(wrong: Mapping[str, Attempt]) -> dict[str, str]:
    """The mistake behind each of these cases, by the case's name, where one is found.

    Where several reproduce a case, it goes to the one that reproduces most cases.
    """
    reproduced: dict[str, list[str]] = {name: [] for name in MISTAKES}
    for name, mistake in MISTAKES.items():
        misses = 0
        for case, attempt in wrong.items():
            if (outcome := _reproduces(mistake, attempt)) is None:
                continue
            misses = 0 if outcome else misses + 1
            if outcome:
                reproduced[name].append(case)
            elif misses == _MOST_MISSES:
                break
    most_first = sorted(reproduced, key=lambda name: -len(reproduced[name]))
    return {case: name for name in reversed(most_first) for case in reproduced[name]}


def _reproduces(mistake: Mistake, attempt: Attempt) -> bool | None:
    try:
        made = mistake.make(attempt)
    except InputError:  # it would make no valid bank
        return None
    return None if made is None else not made.judge.judged(made.judge.gaps(made.given, made.reply)).faults
