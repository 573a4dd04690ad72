"""A live test, one item at a time, with nothing kept between calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Ints, finite
from pyirtbridge.cat.design import Design
from pyirtbridge.cat.draws import person_seeds
from pyirtbridge.cat.estimation import STEPS
from pyirtbridge.cat.exposure import RateLimit
from pyirtbridge.cat.proctor import Proctor
from pyirtbridge.cat.state import State
from pyirtbridge.cat.stopping import STOPS
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import STATUSES
from pyirtbridge.parallel import Seed
from pyirtbridge.responses import BLANK, Patterns, align


class Turn(NamedTuple):
    """The next item with the interim estimate or, once the test is over, the final estimate and why it ended."""

    item: str | None
    theta: float
    se: float
    n_answered: int
    stop: str | None = None
    status: str | None = None  # of the final estimate
    content_met: bool | None = None  # whether the finished test met the design's content shares, if it has any

    @property
    def done(self) -> bool:
        return self.item is None


@checked
def next_item(
    bank: ItemBank,
    design: Design,
    answers: Mapping[Any, Any] | Iterable[tuple[Any, Any]] = (),
    *,
    rng: Seed = None,
    first_category: ArrayLike | None = None,
    exclude: Iterable[str] = (),
    counts: Mapping[Any, int] | None = None,
    tested: int | None = None,
) -> Turn:
    """What comes next for one person. R: catR's nextItem.

    Args:
        answers: item names and answers in the order given, as a dict, a Series or pairs. An item with the
            answer None counts toward the length, but not toward the estimate.
        rng: this person's own seed, the same at every call. With one of a simulation's `seeds`, it gives that
            person's test again.
        exclude: items that this person must not get.
        counts, tested: for a design with `max_rate`, how often each item was given to the `tested` people before.
    """
    proctor = Proctor.of(bank, design)
    items, codes = _checked_answers(bank, answers, first_category)
    available = np.ones((1, len(bank)), dtype=bool)
    available[0, items] = available[0, bank.positions(exclude)] = False
    seeds = np.array([int(rng) % 2**63]) if isinstance(rng, int | np.integer) else person_seeds(rng, 1)
    state = proctor.begin(seeds, available)
    if rng is None and proctor.start.is_random and proctor.interim.infinite_rule in STEPS:
        raise InputError(
            "This design takes steps from a random start, which each call must draw again. Pass rng (--seed): "
            "a number of this person's own, the same at every call."
        )
    if len(items):
        state = _state_after(proctor, state, items, codes)

    (item,), (stop,) = proctor.decide(state, _quota(bank, proctor.rate_limit, counts, tested))
    n_answered = int((codes >= 0).sum())
    if item >= 0:
        return Turn(bank.names[item], float(state.theta[0]), float(state.se[0]), n_answered)
    (theta,), (se,), (status,), _ = proctor.final.estimate(state.patterns)
    content_met = bool(proctor.content.met(state.items)[0]) if proctor.content else None
    return Turn(None, float(theta), float(se), n_answered, STOPS[stop], STATUSES[status], content_met)


def _state_after(proctor: Proctor, start: State, items: Ints, codes: Ints) -> State:
    """The state after all the answers. Only a step rule looks back, as far as the last finite estimate."""
    state = replace(start, items=items[None].astype(np.int32), codes=codes[None].astype(np.int8))
    theta, se = proctor.interim.during_test(state.patterns)
    if not np.isfinite(theta[0]):
        prefixes = np.where(np.tri(len(items), dtype=bool), codes, BLANK)
        path = np.append(start.theta, proctor.interim.during_test(Patterns(prefixes, items, proctor.longest))[0])
        for step in range(np.flatnonzero(np.isfinite(path))[-1], len(items)):
            here = slice(step, step + 1)
            path[step + 1] = proctor.interim.stepped(path[1:][here], path[here], items[here], codes[here])[0]
        theta = path[-1:]
    return replace(state, theta=theta, se=se)


def _checked_answers(bank: ItemBank, answers: Any, first_category: ArrayLike | None) -> tuple[Ints, Ints]:
    """The positions of the items, in order, and the answers from 0."""
    pairs = list(answers.items() if hasattr(answers, "items") else answers)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(f"answers is {answers!r}. Name each item, as in {{{bank.names[0]!r}: 1}}.")
    items = bank.positions([name for name, _ in pairs])
    if len(twice := np.flatnonzero(np.bincount(items) > 1)):
        raise InputError(f"Item {bank.names[twice[0]]!r} is answered twice. Keep one answer.")
    row = np.full(len(bank), None)
    row[items] = [answer for _, answer in pairs]
    return items, align(bank, row, first_category).dense()[0, items]


def _quota(
    bank: ItemBank, limit: RateLimit | None, counts: Mapping[Any, int] | None, tested: int | None
) -> Ints | None:
    if limit is None and counts is None and tested is None:
        return None
    if limit is None or counts is None or tested is None:
        raise InputError(
            "max_rate, counts and tested go together: the design's rate, how often each item was given so far, "
            "and to how many people. Give all three, or none."
        )
    times, given = dict(counts.items()), np.zeros(len(bank), dtype=np.int64)
    given[bank.positions(times)] = finite("counts", list(times.values()))
    if not 0 <= given.min() <= given.max() <= tested or sum(times.values()) != given.sum():
        raise InputError(f"counts must be whole numbers from 0 to tested, which is {tested}. Give counts, not rates.")
    return limit.quota(given, tested + 1)
