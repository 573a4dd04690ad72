"""Where on the θ scale a bank's items lie, and the refusal of a default, a bound or a cut that lies elsewhere."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError
from pyirtbridge.items.bank import ItemBank
from pyirtbridge.items.item_range import meets_range, quartiles_of, thresholds_of
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Prior, Uniform, as_prior

_PRIOR_SDS = 4.0
_STANDARD_NORMAL = Normal()


def thresholds(bank: ItemBank) -> Floats:
    """Each item's b or thresholds, padded with NaN."""
    return bank.remember("thresholds", lambda: thresholds_of(bank.models, bank.slopes, bank.intercepts))


def locations(bank: ItemBank) -> Floats:
    """Each item's b, or the mean of its thresholds."""
    return bank.remember("locations", lambda: np.nanmean(thresholds(bank), axis=1))


def quartiles(bank: ItemBank) -> list[float]:
    """The three quartiles of all the thresholds."""
    return bank.remember("quartiles", lambda: quartiles_of(thresholds(bank)))


def logit_width(bank: ItemBank) -> float:
    """The distance on the θ scale over which the median item's odds between two categories change by a factor e."""
    slopes = np.nanmax(np.abs(np.diff(bank.slopes)), axis=1)
    return float(1 / np.sort(slopes)[len(slopes) // 2])


def is_near(bank: ItemBank, low: float, high: float, priors: Iterable[object] = ()) -> bool:
    """Whether an interval meets the items' range, or comes within 4 SDs of the mean of one of these priors."""
    if meets_range(quartiles(bank), low, high):
        return True
    return any(
        np.any((low <= prior.mean + _PRIOR_SDS * prior.sd) & (prior.mean - _PRIOR_SDS * prior.sd <= high))
        for prior in priors
        if isinstance(prior, Normal | Uniform | Histogram)
    )


def nowhere_near(bank: ItemBank, subject: str, remedy: str) -> InputError:
    """The error for something that `is_near` has ruled out."""
    first, _, third = quartiles(bank)
    return InputError(
        f"{subject} lies nowhere near the items, the middle half of whose thresholds runs from {first:z.4g} to "
        f"{third:z.4g}. {remedy}"
    )


def check_stated(bank: ItemBank, option: str, low: float, high: float, priors: Iterable[object] = ()) -> None:
    """Refuse an option's value, or its interval, that is near neither the items nor a prior that the user stated."""
    if not is_near(bank, low, high, [bank.prior, *priors]):
        value = f"The value {low:g}" if low == high else f"The interval from {low:g} to {high:g}"
        raise nowhere_near(
            bank,
            f"{value} of {option}",
            f"Give {option} (--{option}) on the items' own θ scale, not on a reporting scale. If abilities do lie "
            "there, state their distribution in a column prior of the bank.",
        )


def prior_for(bank: ItemBank, prior: Prior | str | None = None) -> Prior:
    """The prior given, else the bank's, else N(0, 1) if that lies near the items."""
    if prior is not None:
        return as_prior(prior)
    return bank.prior or latent_of(bank, "prior (--prior)")


def latent_of(bank: ItemBank, instead: str | None = None) -> Any:
    """The bank's prior if it is a distribution, else N(0, 1) if that lies near the items.

    `instead` names the caller's options that would make it unnecessary.
    """
    if (latent := _latent_if_known(bank)) is None:
        raise nowhere_near(
            bank,
            "The bank states no distribution of ability, and the default, normal(0, 1),",
            "State it on the items' scale, such as normal(50, 10) for T scores, in a column prior of the bank or by "
            "bank.replace(prior=...)" + (f"; or give {instead}." if instead else "."),
        )
    return latent


def unit_of(bank: ItemBank) -> float:
    """The latent SD. On a scale whose latent distribution is unknown, the width of a logit stands in for it."""
    latent = _latent_if_known(bank)
    return logit_width(bank) if latent is None else float(latent.sd)


def _latent_if_known(bank: ItemBank) -> Any:
    if bank.prior is not None and not isinstance(bank.prior, Jeffreys):
        return bank.prior
    return _STANDARD_NORMAL if is_near(bank, 0.0, 0.0) else None
