"""One way in which a program may have scored a test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.explanation.grids import INTEGRAL, CandidateGrid
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Pair
from pyirtbridge.priors import Jeffreys, Normal, Prior
from pyirtbridge.responses import LongResponses, align
from pyirtbridge.scoring import Estimator, EstimatorKeywords

USUAL_D = (1.0, 1.7, 1.702)
UNSCALED = (0.0, 1.0)

Fitted = tuple[int, ...]  # the parameters to fit, as places in `Procedure.parameters`
CONSTANT, PRIOR, SCALE = (0,), (1, 2), (3, 4)


class Caps(NamedTuple):
    """Scores that replace infinite estimates, on the reporting scale. With `clip` they limit finite ones too."""

    low: float
    high: float
    clip: bool = False

    def applied(self, scores: Floats) -> Floats:
        if self.clip:
            return np.clip(scores, self.low, self.high)
        return np.nan_to_num(scores, nan=np.nan, neginf=self.low, posinf=self.high)


@dataclass(frozen=True)
class Procedure:
    """An estimator, with what comes before it (D, the rule for blanks) and after it (the reporting scale, caps).

    The grid is held apart from the estimator, because its nodes may move as the prior is fitted.
    """

    D: float | None
    blanks: str
    estimator: Estimator
    grid: CandidateGrid = INTEGRAL
    scale: Pair = UNSCALED
    caps: Caps | None = None

    @property
    def prior(self) -> Prior | None:
        return self.estimator.prior

    @property
    def is_posterior_mean(self) -> bool:
        return self.estimator.traits.is_posterior_mean

    @property
    def parameters(self) -> Floats:
        """What can be fitted: D, the prior's mean and SD, and the scale's mean and SD."""
        prior = self.prior if isinstance(self.prior, Normal) else Normal()
        return np.array([self.D or 1.0, prior.mean, prior.sd, *self.scale])

    def with_parameters(self, parameters: Floats) -> Procedure:
        D, mean, sd, scale_mean, scale_sd = parameters.tolist()
        changed = replace(self, D=self.D and min(max(D, 0.1), 10), scale=(scale_mean, scale_sd))
        if isinstance(self.prior, Normal) and (mean, sd) != (self.prior.mean, self.prior.sd):
            return changed.with_options(prior=Normal(min(max(mean, -50), 50), min(max(sd, 0.05), 50)))
        return changed

    def with_options(self, **options: Unpack[EstimatorKeywords]) -> Procedure:
        return replace(self, estimator=self.estimator.replace(**options))

    def estimator_on_grid(self) -> Estimator:
        quadrature = self.grid.text(self.prior)
        return self.estimator if quadrature is None else self.estimator.replace(quadrature=quadrature)

    def keywords(self) -> dict[str, Any]:
        """For `score`."""
        keywords = {"method": self.estimator.method, **self.estimator.stated}
        if quadrature := self.grid.text(self.prior) or self.estimator.quadrature:
            keywords["quadrature"] = str(quadrature)
        if self.scale != UNSCALED:
            keywords["scale"] = self.scale
        return keywords

    def described(self) -> dict[str, Any]:
        return {"D": self.D, "blanks": self.blanks} | self.keywords() | {"caps": self.caps}

    def complexity(self, bank: ItemBank) -> float:
        """A penalty for each departure from the plainest settings. Of those that fit equally, the least is named."""
        estimator, prior, traits = self.estimator, self.prior, self.estimator.traits
        numbers: list[float] = []
        if isinstance(prior, Normal) and not estimator.differs_by_person and prior not in (Normal(), bank.prior):
            numbers += [float(prior.mean), float(prior.sd)]
        if self.scale != UNSCALED:
            numbers += self.scale
        total = sum(0.025 if round(number, 2) == number else 0.1 for number in numbers)
        if self.D and self.D != bank.D:
            total += 0.002 * self.D if self.D in USUAL_D else 0.15
        is_common_method = traits.solves_score_equation or (traits.is_posterior_mean and not traits.uses_sum_score)
        for penalty, applies in (
            (0.005, self.blanks == "wrong"),
            (0.02, not is_common_method),
            (0.01, prior is not None and not isinstance(prior, Normal) and prior != bank.prior),
            (0.01, estimator.like is not None),
            (0.001, estimator.se == "observed"),
            (0.005 * np.isfinite(estimator.bounds or ()).sum(), estimator.bounds is not None),
            (0.03, self.caps is not None),
        ):
            if applies:
                total += penalty
        return total + self.grid.complexity

    def is_unusual(self, bank: ItemBank) -> bool:
        """Whether D or the prior is one that a program would not use unasked."""
        return self.D not in (bank.D, *USUAL_D) or self.prior not in (None, Normal(), bank.prior, Jeffreys())


def with_D(bank: ItemBank, D: float | None) -> ItemBank:
    return bank if D == bank.D else bank.replace(D=D)


def blanks_as_wrong(bank: ItemBank, responses: Any) -> Any:
    """The responses with each blank in its item's lowest category. An item that is not listed stays out."""
    answers = align(bank, responses)
    blocks = [answers.block(people) for people in answers.blocks()]  # which also checks the codes
    if isinstance(responses, LongResponses):
        lowest = answers.first_category[bank.locate(responses.columns)][responses.item]
        given = pd.to_numeric(responses.answer, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        people = pd.Series(responses.index[responses.person])
        return LongResponses(people, responses.columns[responses.item], np.where(np.isnan(given), lowest, given))
    if not blocks:
        return responses
    items = blocks[0].items[0]
    lowest = answers.first_category[items]
    small = lowest.astype(np.int16 if np.abs(lowest).max() < 2**14 else np.int32)
    codes = np.vstack([np.maximum(block.codes, 0) + small for block in blocks])
    return pd.DataFrame(codes, index=answers.index, columns=[bank.names[k] for k in items], copy=False)
