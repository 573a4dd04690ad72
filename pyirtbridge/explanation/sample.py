"""The few people on whom settings are searched, and how well any recipe fits them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.explanation import fitting, grids
from pyirtbridge.explanation.recipe import Recipe
from pyirtbridge.explanation.targets import Column, Misfit
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Status, category_curves, layout_of, sum_score_likelihood, sum_scores
from pyirtbridge.priors import Normal, Uniform
from pyirtbridge.responses import Answers, Patterns
from pyirtbridge.scoring import MEANS, estimate, resolve

Free = tuple[int, ...]  # the numbers to fit
D, PRIOR, SCALE = (0,), (1, 2), (3, 4)  # places in a recipe's numbers

_TAIL, _SPARSE, _SPREAD = 15, 12, 80  # people at each end, with the fewest answers, and in between
_ON_A_LINE = 4  # so many distinct estimates may lie on a line by symmetry or by rounding


def choose_people(scores: Floats, n_answered: Ints, eligible: Flags) -> Ints:
    """People all along the scale, and those on whom a grid's ends, a bound or a rule for blanks would tell."""
    people = np.flatnonzero(eligible & np.isfinite(scores))
    people = people[np.argsort(scores[people], kind="stable")]
    values = scores[people]
    distinct = people[np.diff(values, prepend=-np.inf) > 0]
    piles = [spread(people[values == end], 4) for end in values[[0, -1]]]
    inner = people[(values > values[0]) & (values < values[-1])]
    sparse = inner[np.argsort(np.where(n_answered[inner], n_answered[inner], np.inf), kind="stable")[:_SPARSE]]
    ends = [distinct[:_TAIL], distinct[-_TAIL:]]
    return np.unique(np.concatenate([*piles, *ends, sparse, spread(inner, _SPREAD), spread(distinct, _TAIL)]))


def spread(people: Ints, most: int) -> Ints:
    return people[np.linspace(0, len(people) - 1, min(most, len(people))).round().astype(int)]


def _codes(answers: Answers, people: Ints) -> Ints:
    return np.concatenate([answers.block(slice(k, k + 1)).dense(len(answers.bank)) for k in people.tolist()])


class Sample:
    """`readings` holds everyone's answers under each rule for blanks."""

    def __init__(self, bank: ItemBank, readings: Mapping[str, Answers], theta: Column, se: Column, people: Ints):
        codes = {blanks: _codes(answers, people) for blanks, answers in readings.items()}
        _, first = np.unique(np.column_stack([codes["missing"], theta.values[people]]), axis=0, return_index=True)
        self.bank, self.theta, self.se = bank, theta[people[first]], se[people[first]]
        self.codes = {blanks: array[first] for blanks, array in codes.items()}
        self.has_se = bool(np.isfinite(self.se.values).any())
        values = self.theta.values
        self.n_distinct = len(np.unique(values))
        # A score at either end that several patterns share may be a bound.
        ends = [(values.min(), -np.inf), (values.max(), np.inf)]
        self._piles = [end if (values == end).sum() > 1 else beyond for end, beyond in ends]
        self.version = lru_cache(maxsize=8)(self._version)
        self.likelihood = lru_cache(maxsize=8)(self._likelihood)
        self._estimates = lru_cache(maxsize=512)(self._estimate)

    def has_raw_scores(self) -> bool:
        """Whether the scores are a straight line in the sum of the answers, which a fitted scale would pass near."""
        codes, scores = self.codes["missing"], self.theta.values
        terms = np.column_stack([np.maximum(codes, 0).sum(axis=1), (codes >= 0).sum(axis=1), np.ones(len(codes))])
        gaps = terms @ np.linalg.lstsq(terms, scores)[0] - scores
        return self.n_distinct > _ON_A_LINE and bool(np.abs(gaps).max() < 1e-6 * np.ptp(scores))

    def _version(self, D: float | None, blanks: str) -> tuple[ItemBank, Patterns]:
        """The items that these people answered, with this D, and their answers."""
        used = (self.codes[blanks] >= 0).any(axis=0)
        return Recipe(D).bank(self.bank if used.all() else self.bank[used]), Patterns(self.codes[blanks][:, used])

    def _likelihood(self, D: float | None, blanks: str, method: str) -> Floats:
        """[grids.LINE, person], of the pattern or of its sum score."""
        bank, patterns = self.version(D, blanks)
        if method == "eap_sum":
            reverse = bank.reversed_in_sum
            likelihood = sum_score_likelihood(bank, grids.LINE, reverse)[sum_scores(bank, patterns, reverse)]
            likelihood[(patterns.codes < 0).any(axis=1)] = np.nan
        else:
            chosen = np.zeros((len(patterns), bank.n_categories.sum() + 1))
            np.put_along_axis(chosen, (layout_of(bank).first + patterns.codes) * (patterns.codes >= 0), 1, axis=1)
            logs = chosen @ category_curves(bank, "log_p", grids.LINE)
            likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
            likelihood[(patterns.codes < 0).all(axis=1)] = np.nan
        return np.ascontiguousarray(np.maximum(likelihood, 1e-150).T)  # subnormal numbers are slow

    def _estimate(self, recipe: Recipe) -> tuple[Floats, Floats, Flags]:
        on_own_grid = isinstance(recipe.prior, Uniform) and recipe.grid != grids.INTEGRAL
        tabulated = recipe.method in MEANS and (isinstance(recipe.prior, Normal) or on_own_grid)
        if tabulated and recipe.se in (None, "posterior") and recipe.bounds is None:
            likelihood = self.likelihood(recipe.D, recipe.blanks, recipe.method)
            theta, variance, _ = grids.posteriors(likelihood, grids.alone(recipe.grid), recipe.prior)[:, 0]
            return theta, np.sqrt(variance), np.zeros(len(theta), dtype=bool)
        bank, patterns = self.version(recipe.D, recipe.blanks)
        theta, se, status, _ = estimate(bank, patterns, resolve(bank, **recipe.keywords()))
        return theta, se, status == Status.CLIPPED

    def estimates(self, recipe: Recipe) -> tuple[Floats, Floats, Flags]:
        """θ, its SE and whether it is at a bound, before the scale and the caps."""
        return self._estimates(replace(recipe, scale=(0.0, 1.0), caps=None))

    def open_gaps(self, scores: Floats) -> Floats:
        """The gaps, less those that a bound or a cap could close."""
        closable = np.isinf(scores)
        for pile, beyond in zip(self._piles, (np.less, np.greater), strict=True):
            closable |= (self.theta.values == pile) & beyond(scores, pile)
        return np.where(closable, np.nan, self.theta.gaps(scores))

    def gaps(self, recipe: Recipe, final: bool = False) -> tuple[Floats, Floats]:
        """In the scores and in the SEs. Unless the recipe is `final`, its ends are still open."""
        (theta, se, clipped), (mean, sd) = self.estimates(recipe), recipe.scale
        scores = mean + sd * theta
        capped = scores if recipe.caps is None else recipe.caps.applied(scores)
        gaps = self.theta.gaps(capped) if final else self.open_gaps(scores)
        return gaps, np.where(clipped | (capped != scores) | ~np.isfinite(gaps), np.nan, self.se.gaps(sd * se))

    def misfit(self, recipe: Recipe, final: bool = False) -> Misfit:
        return self.joined(*self.gaps(recipe, final), recipe.scale[1])

    def joined(self, gaps: Floats, se_gaps: Floats | None, sd: Any) -> Misfit:
        """The misfit of the scores, and of the SEs where they are near enough to be of the same kind."""
        misfit = self.theta.misfit(gaps, sd)
        too_few = misfit.compared < max(len(self.theta.values) / 4, 3)
        loss = misfit.loss + 50 * too_few
        if self.has_se and se_gaps is not None:
            loss = loss + 0.3 * self.se.misfit(se_gaps, sd).cost
        return misfit._replace(loss=loss)

    def problem(self, recipe: Recipe, with_se: bool) -> fitting.Problem:
        floors = [column.floor(recipe.scale[1]) for column in (self.theta, self.se)]

        def gaps(numbers: Floats) -> Floats:
            parts = self.gaps(with_numbers(recipe, numbers))
            return np.concatenate([part / floor for part, floor in zip(parts, floors, strict=True)][: 1 + with_se])

        return fitting.Problem(
            gaps,
            lambda numbers: self.misfit(with_numbers(recipe, numbers)),
            lambda numbers: numbers[[0, 2, 2, 4, 4]],
            np.array([True, False, True, False, True]),
        )


def with_numbers(recipe: Recipe, numbers: Sequence[float] | Floats) -> Recipe:
    constant, mean, sd, origin, unit = map(float, numbers)
    prior = Normal(np.clip(mean, -50, 50), np.clip(sd, 0.05, 50)) if isinstance(recipe.prior, Normal) else recipe.prior
    return replace(recipe, D=recipe.D and min(max(constant, 0.1), 10), prior=prior, scale=(origin, unit))
