"""A procedure recomputed on everyone by `score`. Nothing else counts as a match."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.errors import InputError
from pyirtbridge.explanation import groups
from pyirtbridge.explanation.procedure import UNSCALED, Procedure, blanks_as_wrong, with_D
from pyirtbridge.explanation.reported import FEWEST_SCORES, PROHIBITIVE, SE_WEIGHT, Misfit, Reported, theta_and_se
from pyirtbridge.explanation.subsample import choose_people
from pyirtbridge.io import MatchedScores
from pyirtbridge.responses import Answers, LongResponses, align
from pyirtbridge.scoring import score

MATCHING_SHARE = 0.8  # of the people, for settings to count as found
_SMALL_SUBSAMPLE = 30
_ADDED = 25  # people who did not match join the subsample for the next round


@dataclass(frozen=True, eq=False)
class Gaps:
    """Our scores or SEs beside the reported ones, for everyone."""

    theirs: Reported
    ours: Floats
    values: Floats  # ours less theirs, or NaN for a person who is not compared
    sd: Any  # of the reporting scale: one for all, or one for each person

    @cached_property
    def misfit(self) -> Misfit:
        return self.theirs.misfit(self.values, self.sd)

    @cached_property
    def in_allowances(self) -> Floats:
        """Each gap as a multiple of the largest that matches."""
        return np.abs(self.values) / self.theirs.allowance(self.sd)

    def excess(self) -> Floats:
        """Each gap over the largest expected: that of rounding if most stay within it, else the allowance."""
        precisions = np.abs(self.values) / self.theirs.precision(self.sd)
        return precisions if (precisions <= 1).sum() > 0.6 * self.misfit.compared else self.in_allowances


@dataclass(frozen=True, eq=False)
class Check:
    """How well a procedure reproduces everyone's scores."""

    data: "Dataset"
    procedure: Procedure
    scales: Floats | None  # of each group, where one does not serve all
    theta: Gaps
    se: Gaps
    status: pd.Series
    at_limit: Flags  # at a bound or a cap, or infinite

    @property
    def cost(self) -> float:
        return self.theta.misfit.cost + SE_WEIGHT * self.se.misfit.cost + (0 if self.matched else PROHIBITIVE)

    @cached_property
    def penalised_cost(self) -> float:
        complexity = self.procedure.complexity(self.data.bank) + (0 if self.scales is None else 0.5)
        return self.theta.misfit.penalised(complexity) + self.cost - self.theta.misfit.cost

    @cached_property
    def matched(self) -> bool:
        """Scores at a bound or a cap would match under any method, so they are no evidence."""
        theta = self.theta
        informative = self.data.scored & ~self.at_limit
        matching = informative & (theta.in_allowances <= 1)
        ours, theirs = np.sort(theta.ours[matching]), np.sort(theta.theirs.values[matching])
        if len(theirs) < MATCHING_SHARE * informative.sum() or len(np.unique(theirs)) < FEWEST_SCORES:
            return False
        # Fitted parameters can bend to pass near scores that they did not make. Many gaps then just miss.
        near_misses = ((theta.in_allowances > 1) & (theta.in_allowances < 10)).sum()
        if near_misses > max(2, 0.005 * informative.sum()) and self.procedure.is_unusual(self.data.bank):
            return False
        # The allowance must not be so wide that other people's scores would do.
        allowance = np.broadcast_to(theta.theirs.allowance(theta.sd), matching.shape)[matching]
        by_chance = np.abs(np.roll(ours, len(ours) // 2) - theirs) <= allowance
        return bool(by_chance.mean() < MATCHING_SHARE)

    @property
    def se_matched(self) -> bool | None:
        misfit = self.se.misfit
        return bool(misfit.unmatched <= (1 - MATCHING_SHARE) * misfit.compared + 1e-9) if misfit.compared else None


class Dataset:
    """Everyone's answers, under each rule for blanks, with their scores and groups."""

    def __init__(
        self, responses: Any, answers: Answers, scores: MatchedScores, by: Any, tolerance: float, workers: int | None
    ) -> None:
        self.bank = answers.bank.replace(first_category=answers.first_category)
        self.bank_with = cache(partial(with_D, self.bank))
        self.people, self.scores, self.workers = answers.index, scores, workers
        self.theta, self.se = theta_and_se(scores, tolerance)
        self.n_answered, first_item, self.item_sets = groups.linked_items(answers)
        self.scored = np.isfinite(self.theta.values) & (self.n_answered > 0)
        if not self.scored.any():
            raise InputError("Nobody has both an answer and a score. Check that the files belong together.")
        self.group_names: pd.Index | None
        if by is None:
            self.groups, self.group_names = self.item_sets[first_item], None
        else:
            self.groups, self.group_names = groups.stated(by, answers.index)

        self.responses, self.answers = {"missing": responses}, {"missing": answers}
        if isinstance(responses, LongResponses):
            cells = len(responses.answer)
        else:
            cells = len(answers) * answers.block(slice(0, 1)).codes.size
        if self.n_answered.sum() < cells:
            self.responses["wrong"] = blanks_as_wrong(self.bank, responses)
            self.answers["wrong"] = align(self.bank, self.responses["wrong"])

    def first_subsample(self) -> Ints:
        """People of the largest group."""
        largest = np.bincount(self.groups[self.scored]).argmax()
        return choose_people(self.theta.values, self.n_answered, self.scored & (self.groups == largest))

    def next_subsample(self, best: Check, people: Ints) -> Ints:
        """With nothing found in a small group, people of every group; else also those who fit worst."""
        if not best.matched:
            is_small = len(people) < _SMALL_SUBSAMPLE
            return choose_people(self.theta.values, self.n_answered, self.scored) if is_small else people
        excess = np.fmax(best.theta.excess(), best.se.excess()) if best.se_matched else best.theta.excess()
        if (excess[people] > 1).sum() > _ADDED:  # the search has failed on many already, and more will not help
            return people
        eligible = (excess > 1) & self.scored
        if best.scales is not None:
            same_scale = (best.scales == best.scales[self.groups[people[0]]]).all(axis=1)
            eligible &= same_scale[self.groups]
        misses = np.setdiff1d(np.flatnonzero(eligible), people)
        return np.union1d(people, misses[np.argsort(-excess[misses])[:_ADDED]])

    def check(self, procedure: Procedure, find_scale: bool = False) -> Check:
        """The procedure with its own scale or, if that leaves people out, one fitted to all or to each group.

        Unless asked to `find_scale`, one for all is fitted only to refine a scale that the search has found.
        """
        bank, responses = self.bank_with(procedure.D), self.responses[procedure.blanks]
        scores = score(bank, responses, procedure.estimator_on_grid(), workers=self.workers)
        checks = [first := self._compared(procedure, None, scores)]
        theta = np.where(first.at_limit, np.nan, scores["theta"])
        if first.theta.misfit.inexact and (find_scale or (first.matched and procedure.scale != UNSCALED)):
            scale = groups.fit_scale(theta, self.theta) or procedure.scale
            checks.append(self._compared(replace(procedure, scale=scale), None, scores))
        if checks[-1].theta.misfit.unmatched and len(np.unique(self.groups[self.scored])) > 1:
            scales = groups.own_scales(theta, self.theta, self.groups, procedure.scale, merge=self.group_names is None)
            checks.append(self._compared(replace(procedure, scale=UNSCALED), scales, scores))
        return min(checks, key=lambda check: check.penalised_cost)

    def _compared(self, procedure: Procedure, scales: Floats | None, scores: pd.DataFrame) -> Check:
        mean, sd = procedure.scale if scales is None else scales[self.groups].T
        uncapped, se = mean + sd * scores["theta"].to_numpy(), sd * scores["se"].to_numpy()
        theta = uncapped if procedure.caps is None else procedure.caps.applied(uncapped)
        capped = (theta != uncapped) & ~np.isnan(uncapped)
        at_limit = (scores["status"] == "clipped").to_numpy() | np.isinf(uncapped) | capped
        gaps = np.where(self.n_answered > 0, self.theta.gaps(theta), np.nan)
        se_gaps = np.where(at_limit | np.isnan(gaps), np.nan, self.se.gaps(se))
        both = Gaps(self.theta, theta, gaps, sd), Gaps(self.se, se, se_gaps, sd)
        return Check(self, procedure, scales, *both, scores["status"], at_limit)
