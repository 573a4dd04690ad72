"""Interim and final estimates: those of `score`, and what takes their place where they are infinite."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyirtbridge.arrays import Floats, Ints, positive, require
from pyirtbridge.cat.part import changed_fields, check_fields, no_effect
from pyirtbridge.errors import InputError, choose
from pyirtbridge.items import ItemBank, is_near, nowhere_near, thresholds
from pyirtbridge.likelihood import UNBOUNDED, Estimates, Status, category_curves, row_index_of
from pyirtbridge.responses import BLANK, Patterns
from pyirtbridge.scoring import METHODS, Estimator, Options

# The paper gives their b alone. They get a = 1 on its metric, and no guessing.
_FICTITIOUS = {"a": [1.0, 1.0], "b": [-4.0, 4.0], "D": [1.7, 1.7]}
_FICTITIOUS_ANSWERS = np.array([1, 0], dtype=np.int8)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def dodd(theta: Floats, extreme: Floats, size: Floats) -> Floats:
    """Half-way to the bank's most extreme b (Dodd, 1990). catR: constantPatt="var"."""
    return (theta + extreme) / 2


def truncated_normal(theta: Floats, extreme: Floats, size: Floats) -> Floats:
    """The mean of N(0, 1) between the estimate and that b."""
    offsets = np.outer(extreme - theta, (1 + _NODES) / 2)
    exponents = -((theta[:, None] + offsets) ** 2) / 2
    weights = _WEIGHTS * np.exp(exponents - exponents.max(axis=1, keepdims=True))
    return theta + (weights * offsets).sum(axis=1) / weights.sum(axis=1)


def fixed_step(theta: Floats, extreme: Floats, size: Floats) -> Floats:
    """A step of one size. catR: constantPatt="fixed4" or "fixed7"."""
    return theta + size


STEPS: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    step.__name__: step for step in (dodd, truncated_normal, fixed_step)
}
FALLBACKS = {name: Estimator(name) for name in ("map", "eap")}
INFINITE_RULES = (*STEPS, *FALLBACKS, "fictitious")


def checked_estimator(keyword: str, method: Estimator | str) -> Estimator:
    return method if isinstance(method, Estimator) else Estimator(choose(keyword, method, METHODS))


@dataclass(frozen=True)
class Estimation:
    """The two estimators, the options that they share, and the rule for an infinite estimate. See `Design`."""

    interim: Estimator
    final: Estimator
    shared: Mapping[str, Any] = field(hash=False)
    infinite: str | None = None
    step_size: float = 0.7
    fictitious: bool = False

    def __post_init__(self) -> None:
        check_fields(self, infinite=_checked_rule, step_size=positive, fictitious=_checked_flag)
        shared = Options(**self.shared)
        if any(options.differs_by_person for options in (shared, self.interim, self.final)):
            raise InputError("prior differs by person, but a design is the same for all. Give one distribution.")
        if shared.quadrature is not None and shared.quadrature.masses is not None:
            raise InputError("The quadrature's weights are a prior. Give them as prior=Histogram(nodes, weights).")
        self._refuse_unused()

    def _refuse_unused(self) -> None:
        both = self.interim, self.final
        if self.step_size != Estimation.step_size and self.infinite != "fixed_step":
            raise no_effect("step_size", "infinite='fixed_step'")
        if self.adds_fictitious_items and not any(map(_takes_fictitious_items, both)):
            raise no_effect("fictitious" if self.fictitious else "infinite", "an ML estimate")
        if self.infinite not in (None, "fictitious") and not self.interim.traits.can_be_infinite:
            raise no_effect("infinite", "an ML estimate as interim")
        if "tuning" in self.shared and not any(each.traits.tuning for each in both):
            raise no_effect("tuning", " or ".join(name for name, method in METHODS.items() if method.tuning))
        for estimator in both:
            self.completed(estimator)  # refuses an option that the method cannot follow
        for name, value in self.shared.items():
            # The start and the selection rule use the interim options, even a prior that ML does not take.
            takers = [each for each in both if each.traits.takes(name, value)]
            if name not in ("se", "tuning"):
                takers.append(self.interim)
            if all(each.stated.get(name, value) != value for each in takers):
                raise InputError(f"{name} has no effect, as the estimators state their own. Leave {name} out.")

    @property
    def keywords(self) -> dict[str, Any]:
        """Those apart from the shared options."""
        return {name: value for name, value in changed_fields(self).items() if name != "shared"}

    @property
    def adds_fictitious_items(self) -> bool:
        return self.fictitious or self.infinite == "fictitious"

    def options_of(self, estimator: Estimator) -> Options:
        """The shared options, under those that this estimator states."""
        return Options(**{**self.shared, **estimator.stated})

    @property
    def interim_options(self) -> Options:
        """Those that hold during the test, which the start and the selection rule follow."""
        return self.options_of(self.interim)

    def completed(self, estimator: Estimator) -> Estimator:
        """An estimator with the shared options that it takes and has not stated."""
        options = _taken_by(estimator, self.shared)
        is_own = estimator.method in (self.interim.method, self.final.method)
        if "se" in self.shared and estimator.se is None and estimator.is_built_in and is_own:
            options["se"] = self.shared["se"]  # which is refused if the method has no such SE
        return estimator.replace(**options)

    def for_bank(self, bank: ItemBank, estimator: Estimator) -> AdaptiveEstimator:
        """Any estimator, as this design applies it."""
        return AdaptiveEstimator(bank, self.completed(estimator), self)


def _taken_by(estimator: Estimator, options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in options.items()
        if value is not None and estimator.traits.takes(name, value) and name not in estimator.stated
    }


def _takes_fictitious_items(estimator: Estimator) -> bool:
    """ML and its variants do. A user's function sees the real items alone."""
    return estimator.traits.can_be_infinite and estimator.is_built_in


def _checked_rule(name: str, value: Any) -> str:
    return str(choose(name, value, INFINITE_RULES))


def _checked_flag(name: str, value: Any) -> bool:
    return bool(require(name, value, isinstance(value, bool | np.bool_), "true or false"))


class AdaptiveEstimator:
    """An estimator on one bank, with a design's fictitious items and its rule for an infinite estimate.

    Attributes:
        estimator, unbounded: the estimator with its defaults filled in, and the same without bounds.
        infinite_rule: the name of the step rule or the fallback that is in force, if any.
    """

    def __init__(self, bank: ItemBank, estimator: Estimator, estimation: Estimation) -> None:
        self.bank, self.estimator = bank, estimator.for_bank(bank)
        self.step_size, self.step_bounds = estimation.step_size, estimator.bounds or UNBOUNDED
        self.fictitious = estimation.adds_fictitious_items and _takes_fictitious_items(estimator)
        self.infinite_rule = self._rule_in_force(estimation.infinite)
        self.unbounded = self.estimator.replace(bounds=None) if self.infinite_rule else self.estimator
        self.fallback = None
        if fallback := FALLBACKS.get(self.infinite_rule or ""):
            options = _taken_by(fallback, vars(estimation.options_of(estimator)))
            self.fallback = fallback.replace(**options).for_bank(bank)
        if self.fictitious or self.infinite_rule == "truncated_normal":
            _check_standard_scale(bank, "fictitious" if self.fictitious else "truncated_normal")

    def _rule_in_force(self, asked: str | None) -> str | None:
        if not self.estimator.traits.can_be_infinite:
            return None
        if asked not in (None, "fictitious"):
            return asked
        stays_finite = self.fictitious or np.isfinite(self.estimator.bounds or UNBOUNDED).all()
        return None if stays_finite else "dodd"

    def estimate(self, patterns: Patterns) -> Estimates:
        """The estimates as they are reported, which may be infinite."""
        if not self.fictitious:
            return self.estimator.estimate(self.bank, patterns, adaptive=True)
        bank = self.bank.remember(
            "fictitious", lambda: self.bank.parameters_only().join(ItemBank.from_frame(_FICTITIOUS).parameters_only())
        )
        codes = np.where((patterns.codes >= 0).any(axis=1, keepdims=True), _FICTITIOUS_ANSWERS, BLANK)
        items = np.broadcast_to(np.arange(len(bank) - 2, len(bank), dtype=np.int32), (len(patterns.items), 2))
        longer = Patterns(
            np.hstack([patterns.codes, codes]), np.hstack([patterns.items, items]), patterns.most_answers + 2
        )
        found = self.estimator.estimate(bank, longer)
        return found._replace(n_answered=np.maximum(found.n_answered - 2, 0))

    def during_test(self, patterns: Patterns) -> tuple[Floats, Floats]:
        """θ and its SE. A θ that is not finite is left for `stepped`, and has the SE inf."""
        theta, se, status, _ = self.estimate(patterns)
        if self.infinite_rule and (self.fictitious or self.estimator.bounds):  # these hide an infinite estimate
            hidden = np.flatnonzero(self.fictitious | (status == Status.CLIPPED))
            unbounded = self.unbounded.estimate(self.bank, patterns[hidden]).theta
            theta[hidden] = np.where(np.isfinite(unbounded), theta[hidden], unbounded)
        if self.fallback and (infinite := ~np.isfinite(theta)).any():
            theta[infinite], se[infinite], *_ = self.fallback.estimate(self.bank, patterns[infinite])
        return theta, np.where(np.isfinite(theta) & (se >= 0), se, np.inf)

    def stepped(self, theta: Floats, before: Floats, items: Ints, codes: Ints) -> Floats:
        """A finite θ for everyone, given the estimate before the last item and the answer to it.

        A step is taken only where that answer points to the same infinity as the estimate, and never backward
        to the bank's extreme b. So a right answer never lowers θ, and a wrong one never raises it.
        """
        if np.isfinite(theta).all():
            return theta
        result = np.where(np.isfinite(theta), theta, before)
        if self.infinite_rule in STEPS:
            signs, low, high = self.bank.remember("steps", lambda: _step_table(self.bank))
            direction = np.where(codes >= 0, signs[row_index_of(self.bank).first[items] + codes], 0)
            moving = np.isinf(theta) & (np.sign(theta) == direction)
            start, sign = before[moving], direction[moving]
            extreme = np.where(sign > 0, np.maximum(start, high), np.minimum(start, low))
            reached = STEPS[self.infinite_rule](start, extreme, sign * self.step_size)
            low, high = self.step_bounds
            result[moving] = np.clip(reached, np.minimum(start, low), np.maximum(start, high))
        return result


def _check_standard_scale(bank: ItemBank, rule: str) -> None:
    """These rules hold numbers of the N(0, 1) scale. On T scores, say, they would drag every estimate toward 0."""
    if not is_near(bank, 0.0, 0.0):
        raise nowhere_near(
            bank,
            f"The rule {rule} is made for a θ scale like N(0, 1), which",
            "Use infinite='dodd' (--infinite dodd) and fictitious=False (--no-fictitious).",
        )


def _step_table(bank: ItemBank) -> tuple[Floats, float, float]:
    """Which way each category moves the likelihood, and the bank's lowest and highest b."""
    signs = np.sign(category_curves(bank, "score", np.zeros(1))[:, 0])
    return signs, float(np.nanmin(thresholds(bank))), float(np.nanmax(thresholds(bank)))
