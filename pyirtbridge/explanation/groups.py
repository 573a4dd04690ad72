"""Groups of people who may each have a reporting scale, such as the subjects of one examination."""

from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats, Ints, in_order
from pyirtbridge.errors import InputError
from pyirtbridge.explanation import fitting
from pyirtbridge.explanation.reported import SPARE_SCORES, Reported
from pyirtbridge.io import distinct_finite
from pyirtbridge.likelihood import Pair
from pyirtbridge.responses import Answers, first_answered, linked_by

MOST_GROUPS = 200


def linked_items(answers: Answers) -> tuple[Ints, Ints, Ints]:
    """Each person's count of answers, one item that they answered, and each item's set of linked items.

    Two items are linked if someone answered both.
    """
    n_answered, first_item = np.zeros((2, len(answers)), dtype=int)
    linked: Ints = np.arange(len(answers.bank))
    for people in answers.blocks():
        patterns = answers.block(people)
        n_answered[people], first_item[people] = (patterns.codes >= 0).sum(axis=1), first_answered(patterns)
        linked = linked_by(patterns, linked)
    return n_answered, first_item, linked


def stated(by: Any, people: pd.Index) -> tuple[Ints, pd.Index]:
    """Each person's group by number, and the groups' names."""
    by = in_order("by", by, people)
    if np.ndim(by) != 1 or len(by) != len(people):
        raise InputError(f"by must give a group for each of the {len(people):,} people, such as a column of subjects.")
    numbers, names = pd.Series(by).factorize()
    if numbers.min() < 0:
        raise InputError(f"by gives person {str(people[numbers.argmin()])!r} no group. Fill it in.")
    if len(names) > MOST_GROUPS:
        raise InputError(f"by has {len(names):,} groups, and the limit is {MOST_GROUPS}. Explain some at a time.")
    return numbers, pd.Index(names)


def fit_scale(theta: Floats, scores: Reported) -> Pair | None:
    """The roundest scale that takes θ to the scores, if there are enough of them to check it."""
    start = fitting.rough_scale(theta, scores.values)
    different = distinct_finite(scores.values[np.isfinite(theta)])
    if start is None or len(different) < len(start) + SPARE_SCORES:
        return None
    precision = scores.precision(start[1])

    def gaps(scale: Floats) -> Floats:
        return scores.gaps(scale[0] + scale[1] * theta)

    problem = fitting.Problem(
        lambda scale: gaps(scale) / precision,
        misfit=lambda scale: scores.misfit(gaps(scale), scale[1]),
        unit_of=[1, 1],
    )
    mean, sd = fitting.rounded(problem, np.array(start), (0, 1)).tolist()
    return mean, sd


def own_scales(theta: Floats, scores: Reported, groups: Ints, fallback: Pair, merge: bool) -> Floats:
    """A scale for each group, as [group, (mean, sd)]. With `merge`, groups share one wherever they can."""

    def misses(people: Any, scale: Pair) -> int:
        return int(scores[people].misfit(scores[people].gaps(scale[0] + scale[1] * theta[people]), scale[1]).unmatched)

    sizes = np.bincount(groups)
    scales = np.tile(fallback, (len(sizes), 1))
    shared: list[list[int]] = []
    for group in np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_GROUPS)].tolist():
        people = groups == group
        alone = fit_scale(theta[people], scores[people])
        known = [(scales[members[0], 0], scales[members[0], 1]) for members in shared]
        scales[group] = alone or min([fallback, *known], key=lambda scale: misses(people, scale))
        if alone is None:
            continue
        for members, scale in zip(shared, known, strict=True) if merge else ():
            if np.abs(np.subtract(scale, alone)).max() < 0.02 * scale[1] + 3 * scores.rounding:
                others = np.isin(groups, members)
                joint = fit_scale(theta[people | others], scores[people | others]) or scale
                if misses(people | others, joint) <= misses(people, alone) + misses(others, scale):
                    members.append(group)
                    scales[members] = joint
                    break
        else:
            shared.append([group])
    return scales
