"""The estimates of an adaptive test beside another program's from the same answers, and why any of them differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.cat import AdaptiveEstimator, Proctor, State, Tests
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import UNBOUNDED
from pyirtbridge.responses import Patterns
from pyirtbridge.validation import causes
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.diagnosis import Names
from pyirtbridge.validation.gate import Gate

EQUAL = 1e-9  # merits, or values of a log posterior, that differ by less
MIXED = "mixed pattern"
FICTITIOUS_ANSWERS = (1, 0)

_ROOT_TOLERANCE = 1.3e-4  # of R's uniroot, which catR cannot tighten
_MEAN_TOLERANCE = 1e-8
_SE_TOLERANCE = 1e-3  # relative: what the tolerance in θ can move an SE by

Pair = tuple[Floats, Floats]  # θ and its SE


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimated:
    """A program's estimates in adaptive tests. The interim ones are [person, step], padded with NaN."""

    theta: Floats
    se: Floats
    final_theta: Floats
    final_se: Floats
    version: str = ""
    call: str = ""
    recorded: str | None = None
    warnings: Sequence[str] = ()


def state_before(step: int, people: Ints, start: State, ours: Tests, theta: Floats, se: Floats) -> State:
    """These people's tests before a step, counted from 0, with the interim estimates taken from `theta` and `se`."""
    state, items = start[people], ours.items[people, :step]
    if not step:
        return state
    np.put_along_axis(state.available, items, False, axis=1)
    return replace(
        state, theta=theta[people, step - 1], se=se[people, step - 1], items=items, codes=ours.codes[people, :step]
    )


def with_fictitious_items(bank: ItemBank) -> ItemBank:
    """As the manual states them. They are not taken from the engine, which is what is being checked."""
    return bank.parameters_only().join(ItemBank.from_frame({"a": [1, 1], "b": [-4, 4]}, D=1.7).parameters_only())


def gravest(found: Names, gate: Gate) -> Ints:
    """Each row's first cause that is unexplained, else its first that the gate refuses, else its first."""
    refused = [cause for cause in set(found.ravel().tolist()) if cause and not gate.accepts(cause)]
    gravity = np.select([found == causes.UNEXPLAINED, np.isin(found, refused), found != ""], [3, 2, 1])
    return np.asarray(gravity.argmax(axis=1))


def interim_causes(proctor: Proctor, ours: Tests, theirs: Estimated, compared: Flags) -> tuple[Names, Floats]:
    """The cause and the size of each gap, as [person, step]."""
    who, steps = np.nonzero(compared)
    so_far = Patterns(np.where(np.arange(compared.shape[1]) <= steps[:, None], ours.codes[who], -1), ours.items[who])
    found, gaps = np.full(compared.shape, "", dtype=object), np.zeros(compared.shape)
    theta, se, their_theta, their_se = (part[who, steps] for part in (ours.theta, ours.se, theirs.theta, theirs.se))
    found[who, steps] = _causes(proctor.interim, so_far, (theta, se), (their_theta, their_se), interim=True)
    gaps[who, steps] = np.abs(their_theta - theta)
    return found, gaps


def final_causes(proctor: Proctor, ours: Tests, theirs: Estimated, compared: Flags) -> tuple[Names, dict[str, Floats]]:
    """The cause of each person's gap, and the table's columns on the final estimates."""
    final, found = proctor.final.estimate(ours.patterns), np.full(len(compared), "", dtype=object)
    pairs = (final.theta[compared], final.se[compared]), (theirs.final_theta[compared], theirs.final_se[compared])
    found[compared] = _causes(proctor.final, ours.patterns[compared], *pairs)
    return found, {"theta": final.theta, "their_theta": theirs.final_theta, "gap": theirs.final_theta - final.theta}


def _causes(adaptive: AdaptiveEstimator, patterns: Patterns, ours: Pair, theirs: Pair, interim: bool = False) -> Names:
    """Nothing where θ and its SE agree. Else, what the likelihood shows the program's θ to be."""
    (theta, se), (their_theta, their_se) = ours, theirs
    bank, estimator = adaptive.bank, adaptive.estimator
    tolerance = _MEAN_TOLERANCE if estimator.traits.is_posterior_mean else _ROOT_TOLERANCE
    close = np.isclose(theta, their_theta, rtol=0, atol=tolerance, equal_nan=True)
    their_se = np.where(np.isinf(se) & np.isnan(their_se), np.inf, their_se)
    agree = close & np.isclose(se, their_se, rtol=_SE_TOLERANCE, atol=0, equal_nan=True)
    found = np.where(agree, "", causes.UNEXPLAINED).astype(object)
    rows = np.flatnonzero(~agree & np.isfinite(their_theta))
    if not estimator.traits.solves_score_equation or not len(rows):
        return found

    some, at, (low, high) = patterns[rows], their_theta[rows], estimator.bounds or UNBOUNDED
    curve = Criterion(bank, some.dense(len(bank)), estimator.method, estimator.prior)
    if adaptive.fictitious:
        added = np.tile(np.array(FICTITIOUS_ANSWERS, dtype=np.int8), (len(rows), 1))
        curve = replace(curve, bank=with_fictitious_items(bank), codes=np.hstack([curve.codes, added]))
    before, after = (curve.slope(at + side * tolerance) for side in (-1, 1))
    at_bound = np.minimum(np.abs(at - low), np.abs(at - high)) <= tolerance
    maximum, minimum = (before >= 0) & (after <= 0), (before <= 0) & (after >= 0)
    lower = ~close[rows] & (curve.rise(at, theta[rows]) >= -EQUAL)
    mixed = np.zeros(len(rows), dtype=bool)
    if interim and adaptive.infinite_rule:
        infinite = ~np.isfinite(adaptive.unbounded.estimate(bank, some).theta)
        mixed = (
            infinite & (some.codes == 0).any(axis=1) & (some.codes == 1).any(axis=1) & (at_bound | maximum | minimum)
        )
    found[rows] = np.select(
        [mixed, lower & at_bound, lower & maximum, lower & minimum],
        [MIXED, causes.WRONG_BOUND, causes.LOCAL_MAXIMUM, causes.MINIMUM],
        causes.UNEXPLAINED,
    )
    return found
