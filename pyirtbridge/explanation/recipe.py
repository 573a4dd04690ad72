"""One way in which a program may have scored a test."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.explanation.grids import INTEGRAL, Grid
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Pair
from pyirtbridge.priors import Jeffreys, Normal, Prior
from pyirtbridge.responses import LongResponses, align
from pyirtbridge.scoring import MEANS

USUAL_D = (1.0, 1.7, 1.702)
UNSCALED = (0.0, 1.0)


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
class Recipe:
    """The options of `score`, with what comes before it (D, blanks) and after it (caps)."""

    D: float | None
    blanks: str = "missing"
    method: str = "eap"
    prior: Prior | None = None
    grid: Grid = INTEGRAL
    like: str | None = None
    bounds: Pair | None = None
    se: str | None = None
    scale: Pair = UNSCALED
    caps: Caps | None = None

    def keywords(self) -> dict[str, Any]:
        """For `score`."""
        values = {
            "method": self.method,
            "prior": self.prior,
            "quadrature": self.grid.text(self.prior) if self.method in MEANS else None,
            "like": self.like,
            "bounds": self.bounds,
            "se": self.se,
            "scale": None if self.scale == UNSCALED else self.scale,
        }
        return {name: value for name, value in values.items() if value is not None}

    def described(self) -> dict[str, Any]:
        return {"D": self.D, "blanks": self.blanks} | self.keywords() | {"caps": self.caps}

    @property
    def numbers(self) -> Floats:
        """What can be fitted: D, the prior's mean and SD, the scale's mean and SD."""
        prior = (self.prior.mean, self.prior.sd) if isinstance(self.prior, Normal) else UNSCALED
        return np.array([self.D or 1.0, *prior, *self.scale])

    def oddness(self, bank: ItemBank) -> float:
        """The price of each departure from the plainest settings. A number costs more if it is not round."""
        D, *rest = self.numbers.tolist()
        usual_prior = not isinstance(self.prior, Normal) or self.prior in (Normal(), bank.prior)
        fitted = rest[:2] * (not usual_prior) + rest[2:] * (self.scale != UNSCALED)
        return (
            sum(0.025 if round(value, 2) == value else 0.1 for value in fitted)
            + (0 if self.D == bank.D else 0.002 * D if D in USUAL_D else 0.15)
            + 0.005 * (self.blanks == "wrong")
            + 0.02 * (self.method not in ("ml", "map", "eap", "wle"))
            + 0.01 * (self.prior is not None and not isinstance(self.prior, Normal) and self.prior != bank.prior)
            + 0.01 * (self.like is not None)
            + 0.001 * (self.se == "observed")
            + 0.005 * np.isfinite(self.bounds or ()).sum()
            + 0.03 * (self.caps is not None)
            + self.grid.oddness
        )

    def is_fitted(self, bank: ItemBank) -> bool:
        """Whether D or the prior is one that a program would not use unasked."""
        return self.D not in (bank.D, *USUAL_D) or self.prior not in (None, Normal(), bank.prior, Jeffreys())

    def bank(self, bank: ItemBank) -> ItemBank:
        return bank if self.D == bank.D else bank.replace(D=self.D)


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
