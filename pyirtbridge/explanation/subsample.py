"""The few people on whom settings are searched, and how well any procedure fits them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.explanation import fitting, grids
from pyirtbridge.explanation.procedure import UNSCALED, Procedure, with_D
from pyirtbridge.explanation.reported import PROHIBITIVE, SE_WEIGHT, Misfit, Reported
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Pair, Status, category_curves, row_index_of, sum_score_likelihood, sum_scores
from pyirtbridge.priors import Normal, Uniform
from pyirtbridge.responses import Answers, Patterns

_TAIL, _SPARSE, _SPREAD = 15, 12, 80  # people at each end, with the fewest answers, and in between
_ON_A_LINE = 4  # so many distinct estimates may lie on a line by symmetry or by rounding


def choose_people(scores: Floats, n_answered: Ints, eligible: Flags) -> Ints:
    """People all along the scale, and those on whom a grid's ends, a bound or a rule for blanks would tell."""
    people = np.flatnonzero(eligible)
    people = people[np.argsort(scores[people], kind="stable")]
    values = scores[people]
    distinct = people[np.diff(values, prepend=-np.inf) > 0]
    extremes = [evenly(people[values == end], 4) for end in values[[0, -1]]]
    inner = people[(values > values[0]) & (values < values[-1])]
    sparse = inner[np.argsort(n_answered[inner], kind="stable")[:_SPARSE]]
    tails = [distinct[:_TAIL], distinct[-_TAIL:]]
    return np.unique(np.concatenate([*extremes, *tails, sparse, evenly(inner, _SPREAD), evenly(distinct, _TAIL)]))


def evenly(people: Ints, most: int) -> Ints:
    return people[np.linspace(0, len(people) - 1, min(most, len(people))).round().astype(int)]


def pattern_likelihood(bank: ItemBank, codes: Ints) -> Floats:
    """[grids.ABILITIES, person], with a maximum of 1. It is NaN for a person with no answers."""
    blank, chosen = codes < 0, np.zeros((len(codes), bank.n_categories.sum() + 1))
    np.put_along_axis(chosen, np.where(blank, 0, row_index_of(bank).first + codes), 1, axis=1)
    logs = chosen @ category_curves(bank, "log_p", grids.ABILITIES)
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    likelihood[blank.all(axis=1)] = np.nan
    return _as_table(likelihood)


def _as_table(likelihood: Floats) -> Floats:
    return np.ascontiguousarray(np.maximum(likelihood, 1e-150).T)  # subnormal numbers are slow


class UnscaledEstimates(NamedTuple):
    theta: Floats
    se: Floats
    clipped: Flags


class Subsample:
    """Some people's codes, under each rule for blanks, and their scores. Those who repeat another are left out."""

    def __init__(self, bank: ItemBank, answers: Mapping[str, Answers], theta: Reported, se: Reported, people: Ints):
        codes = {
            blanks: np.concatenate([read.block(slice(k, k + 1)).dense(len(bank)) for k in people.tolist()])
            for blanks, read in answers.items()
        }
        _, first = np.unique(np.column_stack([codes["missing"], theta.values[people]]), axis=0, return_index=True)
        self.bank, self.theta, self.se = bank, theta[people[first]], se[people[first]]
        self.codes = {blanks: array[first] for blanks, array in codes.items()}
        self.has_se = bool(np.isfinite(self.se.values).any())
        self.n_distinct = len(np.unique(self.theta.values))
        # A score at either end that several patterns share may be a bound.
        ends = [self.theta.values == end(self.theta.values) for end in (np.min, np.max)]
        self._at_lower_bound, self._at_upper_bound = (at_end & (at_end.sum() > 1) for at_end in ends)
        self.test = lru_cache(maxsize=8)(self._test)
        self._likelihoods = lru_cache(maxsize=8)(self._likelihood)
        self._estimates = lru_cache(maxsize=512)(self._estimate)

    def has_raw_scores(self) -> bool:
        """Whether the scores are a straight line in the sum of the answers, which a fitted scale would pass near."""
        codes, scores = self.codes["missing"], self.theta.values
        terms = np.column_stack([np.maximum(codes, 0).sum(axis=1), (codes >= 0).sum(axis=1), np.ones(len(codes))])
        gaps = terms @ np.linalg.lstsq(terms, scores)[0] - scores
        return self.n_distinct > _ON_A_LINE and bool(np.abs(gaps).max() < 1e-6 * np.ptp(scores))

    def _test(self, D: float | None, blanks: str) -> tuple[ItemBank, Patterns]:
        """The items that these people answered, with this D, and their answers."""
        used = (self.codes[blanks] >= 0).any(axis=0)
        return with_D(self.bank if used.all() else self.bank[used], D), Patterns(self.codes[blanks][:, used])

    def likelihood(self, procedure: Procedure) -> Floats:
        """[grids.ABILITIES, person], of the pattern or of its sum score."""
        return self._likelihoods(procedure.D, procedure.blanks, procedure.estimator.traits.uses_sum_score)

    def _likelihood(self, D: float | None, blanks: str, of_sum_score: bool) -> Floats:
        bank, patterns = self.test(D, blanks)
        if not of_sum_score:
            return pattern_likelihood(bank, patterns.codes)
        reverse = bank.reversed_in_sum
        likelihood = sum_score_likelihood(bank, grids.ABILITIES, reverse)[sum_scores(bank, patterns, reverse)]
        likelihood[(patterns.codes < 0).any(axis=1)] = np.nan
        return _as_table(likelihood)

    def estimates(self, procedure: Procedure) -> UnscaledEstimates:
        return self._estimates(replace(procedure, scale=UNSCALED, caps=None))

    def _estimate(self, procedure: Procedure) -> UnscaledEstimates:
        estimator, prior = procedure.estimator, procedure.prior
        suits_table = isinstance(prior, Normal) or (isinstance(prior, Uniform) and procedure.grid != grids.INTEGRAL)
        if procedure.is_posterior_mean and suits_table and estimator.se in (None, "posterior") and not estimator.bounds:
            theta, variance, _ = grids.posteriors(self.likelihood(procedure), grids.single(procedure.grid), prior)[:, 0]
            return UnscaledEstimates(theta, np.sqrt(variance), np.zeros(len(theta), dtype=bool))
        bank, patterns = self.test(procedure.D, procedure.blanks)
        theta, se, status, _ = procedure.estimator_on_grid().for_bank(bank).estimate(bank, patterns)
        return UnscaledEstimates(theta, se, status == Status.CLIPPED)

    def rough_scale(self, procedure: Procedure) -> Pair:
        return fitting.rough_scale(self.estimates(procedure).theta, self.theta.values) or UNSCALED

    def gaps_within_limits(self, scores: Floats) -> Floats:
        """The gaps, less those that a bound or a cap could close."""
        theirs = self.theta.values
        beyond = (self._at_lower_bound & (scores < theirs)) | (self._at_upper_bound & (scores > theirs))
        return np.where(beyond | np.isinf(scores), np.nan, self.theta.gaps(scores))

    def gaps(self, procedure: Procedure, has_limits: bool = False) -> tuple[Floats, Floats]:
        """In the scores and in the SEs. Until a procedure `has_limits`, the gaps that they could close are left out."""
        theta, se, clipped = self.estimates(procedure)
        mean, sd = procedure.scale
        scores = mean + sd * theta
        capped = scores if procedure.caps is None else procedure.caps.applied(scores)
        gaps = self.theta.gaps(capped) if has_limits else self.gaps_within_limits(scores)
        return gaps, np.where(clipped | (capped != scores) | ~np.isfinite(gaps), np.nan, self.se.gaps(sd * se))

    def median_gap(self, procedure: Procedure) -> float:
        """On the θ scale."""
        gaps = self.gaps(procedure)[0]
        sizes = np.nan_to_num(np.abs(gaps[~np.isnan(gaps)]))
        return float(np.median(sizes)) / procedure.scale[1] if len(sizes) else np.inf

    def misfit(self, procedure: Procedure, has_limits: bool = False) -> Misfit:
        return self.joint_misfit(*self.gaps(procedure, has_limits), procedure.scale[1])

    def joint_misfit(self, gaps: Floats, se_gaps: Floats | None, sd: Any) -> Misfit:
        """That of the scores, with the cost of the SEs added to its loss."""
        misfit = self.theta.misfit(gaps, sd)
        too_few = misfit.compared < max(len(self.theta.values) / 4, 3)
        loss = np.where(too_few, misfit.loss + PROHIBITIVE, misfit.loss)[()]
        if self.has_se and se_gaps is not None:
            loss = loss + SE_WEIGHT * self.se.misfit(se_gaps, sd).cost
        return misfit._replace(loss=loss)

    def problem(self, procedure: Procedure, with_se: bool) -> fitting.Problem:
        """The fit of a procedure's parameters to the scores, and perhaps to the SEs."""
        theta_precision, se_precision = (reported.precision(procedure.scale[1]) for reported in (self.theta, self.se))

        def gaps(parameters: Floats) -> Floats:
            in_theta, in_se = self.gaps(procedure.with_parameters(parameters))
            if with_se:
                return np.concatenate([in_theta / theta_precision, in_se / se_precision])
            return in_theta / theta_precision

        return fitting.Problem(
            gaps,
            misfit=lambda parameters: self.misfit(procedure.with_parameters(parameters)),
            unit_of=[0, 2, 2, 4, 4],
        )
