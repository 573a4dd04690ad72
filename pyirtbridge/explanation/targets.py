"""The scores to explain: whose they are, how they were rounded, and how near ours must come."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError
from pyirtbridge.validation import distinct, roundings

ARITHMETIC = 5e-6  # on the θ scale: what two programs that do the same sums may still differ by
TOLERANCE = 5e-4  # likewise, for a solver that stops early and for parameters that were printed
FEWEST_SCORES = 3


class Misfit(NamedTuple):
    """Of one candidate, or arrays for many. Gaps count from the rounding, so a perfect fit has a cost of 0."""

    loss: Any  # the mean log gap, which a few wild rows hardly move
    inexact: Any  # people whom rounding and arithmetic do not cover
    unmatched: Any  # people beyond the tolerance
    compared: Any

    @property
    def cost(self) -> Any:
        return self.loss + 0.15 * np.log1p(self.inexact) + np.log1p(self.unmatched)

    def price(self, oddness: Any) -> Any:
        """The cost, and that of odd settings. These weigh more where the fit is inexact, and gains are noise."""
        return self.cost + oddness * (1 + 3 * np.minimum(self.loss, 1))


@dataclass(frozen=True)
class Column:
    """Another program's scores or SEs, on its reporting scale, with NaN where it has none."""

    values: Floats
    rounding: float
    tolerance: float
    largest_unit: float  # of θ on their scale. A huge scale must not buy a huge tolerance
    is_se: bool = False

    def __getitem__(self, people: Any) -> "Column":
        return replace(self, values=self.values[people])

    def floor(self, sd: Any) -> Any:
        return self.rounding + ARITHMETIC * np.minimum(sd, self.largest_unit)

    def limit(self, sd: Any) -> Any:
        """The largest gap that still matches. A large SE marks a flat peak, where it changes fast."""
        stretch = np.fmax(self.values / sd, 1) ** 2 if self.is_se else 1
        return self.rounding + (self.tolerance * stretch + 1e-12) * np.minimum(sd, self.largest_unit)

    @np.errstate(invalid="ignore")
    def gaps(self, ours: Floats) -> Floats:
        """Ours less theirs: 0 for equal infinities, inf for a score that we lack, and NaN for one that they lack."""
        return np.where(
            ours == self.values, 0.0, np.where(np.isnan(ours), np.inf + np.abs(self.values), ours - self.values)
        )

    def misfit(self, gaps: Floats, sd: Any) -> Misfit:
        """Along the last axis of the gaps. NaN is left out."""
        sizes = np.abs(gaps)
        compared = (sizes >= 0).sum(axis=-1)
        excess = np.fmin(np.fmax(sizes / self.floor(sd), 1), 1e9)
        loss = np.log(excess).sum(axis=-1) / np.maximum(compared, 1)
        return Misfit(loss, (excess > 1).sum(axis=-1), (sizes > self.limit(sd)).sum(axis=-1), compared)


def columns_of(scores: pd.DataFrame, tolerance: float) -> tuple[Column, Column]:
    """The scores and the SEs of a table."""
    theta, se = scores["theta"].to_numpy(), scores["se"].to_numpy()
    if len(different := distinct(theta)) < FEWEST_SCORES:
        raise InputError(
            f"{scores.attrs.get('source', 'The scores')}: fewer than {FEWEST_SCORES} different finite scores cannot "
            "tell settings apart. Give more people."
        )
    rounding, unit = roundings(scores), 10 * float(np.ptp(np.quantile(different, [0.25, 0.75])))
    return Column(theta, rounding[0], tolerance, unit), Column(se, rounding[1], tolerance, unit, is_se=True)
