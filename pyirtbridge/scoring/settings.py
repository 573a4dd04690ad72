"""The options of a scoring call, checked and completed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from pyirtbridge.arrays import positive
from pyirtbridge.errors import InputError, choose
from pyirtbridge.items import ItemBank
from pyirtbridge.items.bank import check_bank
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Prior, as_prior
from pyirtbridge.scoring.conventions import CONVENTIONS
from pyirtbridge.scoring.item_range import check_stated, is_near, logit_width, nowhere_near
from pyirtbridge.scoring.quadrature import Quadrature

Method = Literal["ml", "map", "eap", "wle", "eap_sum", "ml_corrected", "huber", "biweight"]
StandardError = Literal["expected", "observed", "posterior"]
Pair = tuple[float, float]

METHODS: tuple[str, ...] = get_args(Method)
MEANS = ("eap", "eap_sum")  # the methods that take a quadrature
BAYESIAN = ("map", *MEANS)  # the methods that take a prior
TUNING = {"huber": 1.0, "biweight": 4.0}  # the robust methods, with their default constants
UNBOUNDED = (-np.inf, np.inf)

_STANDARD_NORMAL = Normal()
_TAKERS: dict[str, Sequence[str]] = {"prior": BAYESIAN, "quadrature": MEANS, "tuning": tuple(TUNING)}
_WITH_SE = {  # the methods that have each kind of SE; a method's first is its default
    "posterior": set(MEANS),
    "expected": set(METHODS) - {"eap_sum"},
    "observed": set(METHODS) - {"eap_sum", *TUNING},
}


@dataclass(frozen=True)
class Settings:
    method: str
    prior: Prior | None = None
    se: str = "expected"
    bounds: Pair | None = None
    quadrature: Quadrature | None = None
    tuning: float | None = None
    like: str | None = None
    jeffreys_curvature: bool = False
    extreme_adjustment: float = 0.0

    @property
    def differ_by_person(self) -> bool:
        """Whether each person has a prior of their own."""
        return self.prior is not None and self.prior.n_people is not None

    def of(self, people: Any) -> "Settings":
        """The settings of some of the people."""
        return replace(self, prior=self.prior[people]) if self.prior and self.differ_by_person else self

    def for_people(self, people: pd.Index) -> "Settings":
        """The settings in which a prior for each person follows the rows."""
        return replace(self, prior=self.prior.for_people(people)) if self.prior and self.differ_by_person else self

    def described(self) -> dict[str, Any]:
        """The settings in force, as plain values."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: str(value) if isinstance(value, Prior | Quadrature) else value
            for name, value in values.items()
            if value
        }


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


def checked_methods(methods: Iterable[str] | str, choices: Sequence[str] = METHODS) -> list[str]:
    """One method or several, each once."""
    names = [choose("method", name, choices) for name in ([methods] if isinstance(methods, str) else methods)]
    if not names:
        raise InputError(f"methods is empty. Choose from {', '.join(choices)}, or leave it out.")
    return list(dict.fromkeys(names))


def options_of(
    method: str, among: Sequence[str], options: Mapping[str, Any], **takers: Sequence[str]
) -> dict[str, Any]:
    """The options that go to one of several methods. One that none of them takes is passed on, to be refused."""
    takers = _TAKERS | takers
    others = {name for name, some in takers.items() if method not in some and set(some).intersection(among)}
    return {name: value for name, value in options.items() if name not in others}


def resolve(
    bank: ItemBank,
    method: str = "eap",
    *,
    prior: Prior | str | None = None,
    se: str | None = None,
    bounds: Pair | None = None,
    quadrature: Quadrature | str | None = None,
    tuning: float | None = None,
    like: str | None = None,
) -> Settings:
    """Settings from the options of `score`. An option that is passed beats the convention of `like`."""
    check_bank(bank)
    method = choose("method", method, METHODS)
    for name, value in (("prior", prior), ("quadrature", quadrature), ("tuning", tuning)):
        if value is not None and method not in _TAKERS[name]:
            raise InputError(f"{method} uses no {name}. Leave {name} out, or choose {' or '.join(_TAKERS[name])}.")

    rule = None if quadrature is None else Quadrature.parse(quadrature)
    if rule is not None and rule.masses is not None:
        if prior is not None:
            raise InputError("The quadrature's weights are the prior. Give the nodes alone, or leave the prior out.")
        prior, rule = rule.masses, None
    latent = prior_for(bank, prior) if method in BAYESIAN else None
    if isinstance(latent, Histogram) and (method not in MEANS or rule is not None):
        whose = "The bank's" if prior is None else "The"
        raise InputError(
            f"{whose} prior is a histogram, which serves EAP alone, on its own nodes. "
            f"Pass another prior, such as normal({latent.mean:.3g}, {latent.sd:.3g})."
        )
    if method in TUNING:
        tuning = TUNING[method] if tuning is None else positive("tuning", tuning)

    kinds = [kind for kind, methods in _WITH_SE.items() if method in methods]
    kind = kinds[0] if se is None else choose(f"For {method}, se", se, kinds)
    settings = Settings(method, latent, kind, checked_bounds(bounds), rule, tuning)
    if settings.bounds is not None:
        check_stated(bank, "bounds", *settings.bounds, [latent])
    if rule is not None and rule.span is not None:
        check_stated(bank, "quadrature", *rule.span, [latent])
    if like is None:
        return settings
    followed = _follow(settings, choose("like", like, CONVENTIONS), se_given=se is not None)
    if settings.bounds is None:
        check_convention(bank, like, "bounds", followed.bounds, latent)
    if rule is None and followed.quadrature is not None:
        check_convention(bank, like, "quadrature", followed.quadrature.span, latent)
    return followed


def check_convention(bank: ItemBank, program: str, option: str, span: Pair | None, prior: Prior | None) -> None:
    """Refuse a program's default bounds or grid on a scale that they were not made for."""
    if span is not None and not is_near(bank, *span, [bank.prior, prior]):
        raise nowhere_near(
            bank,
            f"With like={program!r}, the default of {option}, from {span[0]:g} to {span[1]:g},",
            f"Give {option} (--{option}) on the items' scale, or leave like (--like) out.",
        )


def _follow(settings: Settings, program: str, se_given: bool) -> Settings:
    convention = CONVENTIONS[program]
    choose(f"With like={program!r}, method", settings.method, convention.methods)
    if settings.method in MEANS:
        own = isinstance(settings.prior, Histogram) or settings.quadrature is not None
        return replace(settings, like=program, quadrature=settings.quadrature if own else convention.quadrature)
    if settings.method == "wle" and convention.wle == "jeffreys":
        settings = replace(settings, method="map", prior=Jeffreys())
    return replace(
        settings,
        like=program,
        se=settings.se if se_given else convention.se,
        bounds=settings.bounds or convention.bounds,
        jeffreys_curvature=convention.jeffreys_curvature and isinstance(settings.prior, Jeffreys),
        extreme_adjustment=convention.extreme_adjustment if settings.method == "ml" else 0.0,
    )


def _pair(name: str, value: Any, example: str) -> Pair:
    try:
        first, second = map(float, value)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}. Give two numbers, such as {example}.") from None
    return first, second


def checked_bounds(bounds: Any) -> Pair | None:
    if bounds is None:
        return None
    low, high = _pair("bounds", bounds, "(-4, 4)")
    if not low < high:
        raise InputError(f"bounds is {bounds!r}. Give the lower bound first, below the upper.")
    return low, high


def checked_scale(scale: Any) -> Pair:
    """The reporting scale mean + sd·θ."""
    mean, sd = (0.0, 1.0) if scale is None else _pair("scale", scale, "(50, 10) for T = 50 + 10θ")
    if not (np.isfinite(mean + sd) and sd > 0):
        raise InputError(f"scale is {scale!r}. Give a finite mean, then an SD above 0.")
    return mean, sd
