"""A recipe recomputed on everyone by `score`. Nothing else counts as a match."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.errors import InputError
from pyirtbridge.explanation import groups, targets
from pyirtbridge.explanation.recipe import UNSCALED, Recipe, blanks_as_wrong
from pyirtbridge.explanation.sample import choose_people
from pyirtbridge.explanation.targets import Column, Misfit
from pyirtbridge.items import ItemBank
from pyirtbridge.responses import LongResponses, align
from pyirtbridge.scoring import score
from pyirtbridge.validation import as_scores, for_people, has_se

MATCHING_SHARE = 0.8  # of the people, for settings to count as found
_SMALL_SAMPLE = 30
_ADDED = 25  # people who did not match join the sample for the next round


@dataclass(frozen=True, eq=False)
class Check:
    """A recipe's scores for everyone, beside the other program's."""

    recipe: Recipe
    scales: Floats | None  # of each group, where one does not serve all
    ours: pd.DataFrame  # theta, se, gap, se_gap, sd, at_end
    case: "Case"

    @cached_property
    def misfit(self) -> Misfit:
        return self.case.theta.misfit(self.ours["gap"].to_numpy(), self.ours["sd"].to_numpy())

    @cached_property
    def se_misfit(self) -> Misfit:
        return self.case.se.misfit(self.ours["se_gap"].to_numpy(), self.ours["sd"].to_numpy())

    @property
    def cost(self) -> float:
        return self.misfit.cost + 0.3 * self.se_misfit.cost + 50 * (not self.matched)

    @cached_property
    def price(self) -> float:
        oddness = self.recipe.oddness(self.case.bank) + 0.5 * (self.scales is not None)
        return self.misfit.price(oddness) + self.cost - self.misfit.cost

    def beyond(self, column: Column, gap: str) -> Flags:
        return np.abs(self.ours[gap].to_numpy()) > column.limit(self.ours["sd"].to_numpy())

    def excess(self, column: Column, gap: str) -> Floats:
        """Each gap over the largest expected: that of rounding if most stay within it, else the tolerance."""
        gaps, sd = np.abs(self.ours[gap].to_numpy()), self.ours["sd"].to_numpy()
        exact = (gaps <= column.floor(sd)).sum() > 0.6 * (gaps >= 0).sum()
        return gaps / (column.floor(sd) if exact else column.limit(sd))

    @cached_property
    def matched(self) -> bool:
        """Scores at a bound or a cap would match under any method, so they are no evidence."""
        theirs = self.case.theta
        counting = np.isfinite(theirs.values) & ~self.ours["at_end"].to_numpy() & (self.case.n_answered > 0)
        matching = counting & self.ours["gap"].notna().to_numpy() & ~self.beyond(theirs, "gap")
        distinct = len(np.unique(theirs.values[matching]))
        ours, limit = self.ours["theta"].to_numpy()[matching], theirs.limit(self.ours["sd"].to_numpy())[matching]
        by_chance = np.abs(np.roll(np.sort(ours), len(ours) // 2) - np.sort(theirs.values[matching])) <= limit
        # Fitted numbers can bend to pass near scores that they did not make. Such a fit frays at the tolerance.
        excess = np.abs(self.ours["gap"].to_numpy()) / theirs.limit(self.ours["sd"].to_numpy())
        frayed = ((excess > 1) & (excess < 10)).sum() > max(2, 0.005 * counting.sum())
        return bool(
            not (frayed and self.recipe.is_fitted(self.case.bank))
            and matching.sum() >= MATCHING_SHARE * counting.sum()
            and distinct >= targets.FEWEST_SCORES
            and by_chance.mean() < MATCHING_SHARE  # or the tolerance is so wide that other people's scores would do
        )

    @property
    def se_matched(self) -> bool | None:
        misfit = self.se_misfit
        return bool(misfit.unmatched <= (1 - MATCHING_SHARE) * misfit.compared + 1e-9) if misfit.compared else None


class Case:
    """Everyone's answers, under each rule for blanks, and their scores and groups."""

    def __init__(
        self, bank: ItemBank, responses: Any, scores: Any, by: Any, tolerance: float, first_category: Any, workers: Any
    ) -> None:
        answers = align(bank, responses, first_category)
        self.bank = bank.replace(first_category=answers.first_category)
        self.index, self.workers = answers.index, workers
        table = as_scores(scores, answers.index)
        self.has_se = has_se(table)
        if isinstance(by, str):
            if by not in getattr(scores, "columns", ()):
                raise InputError(f"The scores have no column {by!r}. Name one of theirs, or give each person's group.")
            table = table.assign(group=scores[by].to_numpy())
        theirs, self.left_over = for_people(table, answers.index)
        self.theta, self.se = targets.columns_of(theirs, tolerance)
        if isinstance(by, str):  # a person without a row has no score either, so any group serves
            by = (
                theirs["group"].mask(theirs["theta"].isna() & theirs["group"].isna(), table["group"].iloc[0]).to_numpy()
            )
        self.n_answered, anchor, linked = groups.survey(answers)
        self.scored = np.isfinite(self.theta.values) & (self.n_answered > 0)
        if not self.scored.any():
            raise InputError("Nobody has both an answer and a score. Check that the files belong together.")
        self.names: pd.Index | None
        self.groups, self.names = (linked[anchor], None) if by is None else groups.stated(by, answers.index)
        self.linked = linked
        self.responses, self.readings = {"missing": responses}, {"missing": answers}
        is_long = isinstance(responses, LongResponses)
        listed = len(responses.answer) if is_long else len(answers) * answers.block(slice(0, 1)).codes.size
        if self.n_answered.sum() < listed:
            self.responses["wrong"] = blanks_as_wrong(self.bank, responses)
            self.readings["wrong"] = align(self.bank, self.responses["wrong"])
        self._banks: dict[float | None, ItemBank] = {}

    def sample(self, eligible: Flags) -> Ints:
        return choose_people(self.theta.values, self.n_answered, eligible & self.scored)

    def next_sample(self, best: Check, people: Ints) -> Ints:
        """With nothing found in a small group, people of every group; else also those who fit worst."""
        if not best.matched:
            return self.sample(self.scored) if len(people) < _SMALL_SAMPLE else people
        excess = best.excess(self.theta, "gap")
        if best.se_matched:
            excess = np.fmax(excess, best.excess(self.se, "se_gap"))
        same_scale = (
            best.scales is None or (best.scales == best.scales[self.groups[people[0]]]).all(axis=1)[self.groups]
        )
        misses = np.setdiff1d(np.flatnonzero((excess > 1) & self.scored & same_scale), people)
        if (excess[people] > 1).sum() > _ADDED:  # the search has failed on many already, and more will not help
            return people
        return np.union1d(people, misses[np.argsort(-excess[misses])[:_ADDED]])

    def bank_of(self, recipe: Recipe) -> ItemBank:
        if recipe.D not in self._banks:
            self._banks[recipe.D] = recipe.bank(self.bank)
        return self._banks[recipe.D]

    def check(self, recipe: Recipe) -> Check:
        """The recipe with its own scale or, if that leaves people out, one refitted to all or to each group."""
        unscaled = replace(recipe, scale=UNSCALED)
        scores = score(self.bank_of(recipe), self.responses[recipe.blanks], **unscaled.keywords(), workers=self.workers)
        checks = [self._compared(recipe, None, scores)]
        inside = np.where(checks[0].ours["at_end"], np.nan, scores["theta"])
        if checks[0].misfit.inexact and checks[0].matched and recipe.scale != UNSCALED:
            scale = groups.fit_scale(inside, self.theta) or recipe.scale
            checks.append(self._compared(replace(recipe, scale=scale), None, scores))
        if checks[-1].misfit.unmatched and len(np.unique(self.groups[self.scored])) > 1:
            scales = groups.own_scales(inside, self.theta, self.groups, recipe.scale, merge=self.names is None)
            checks.append(self._compared(unscaled, scales, scores))
        return min(checks, key=lambda check: check.price)

    def _compared(self, recipe: Recipe, scales: Floats | None, scores: pd.DataFrame) -> Check:
        mean, sd = recipe.scale if scales is None else scales[self.groups].T
        plain, se = mean + sd * scores["theta"].to_numpy(), sd * scores["se"].to_numpy()
        theta = plain if recipe.caps is None else recipe.caps.applied(plain)
        at_end = (
            (scores["status"] == "clipped").to_numpy() | np.isinf(plain) | (np.abs(theta - np.nan_to_num(plain)) > 0)
        )
        gap = np.where(scores["n_answered"] > 0, self.theta.gaps(theta), np.nan)
        se_gap = np.where(at_end | np.isnan(gap), np.nan, self.se.gaps(se))
        columns = {"theta": theta, "se": se, "gap": gap, "se_gap": se_gap, "sd": sd, "at_end": at_end}
        return Check(recipe, scales, pd.DataFrame(columns).assign(status=scores["status"].array), self)
