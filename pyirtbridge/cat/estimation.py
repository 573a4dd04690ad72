"""Interim and final estimates: those of `score`, and what takes their place where they are infinite."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.items import ItemBank, is_near, nowhere_near, thresholds
from pyirtbridge.likelihood import UNBOUNDED, Estimates, Status, category_curves, layout_of
from pyirtbridge.responses import BLANK, Patterns
from pyirtbridge.scoring import estimate

if TYPE_CHECKING:
    from pyirtbridge.cat.design import Design

LIKELIHOODS = ("ml", "ml_corrected", "huber", "biweight")  # the methods that can be infinite
BAYESIAN_RULES = ("map", "eap")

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
INFINITE_RULES = (*STEPS, *BAYESIAN_RULES, "fictitious")


class Estimator:
    """One method of `score` as a design applies it."""

    def __init__(self, bank: ItemBank, design: "Design", method: str) -> None:
        self.bank, self.design, self.settings = bank, design, design.settings(bank, method)
        likelihood = self.settings.method in LIKELIHOODS
        self.fictitious = likelihood and design.adds_fictitious_items
        self.rule = design.infinite if likelihood and design.infinite != "fictitious" else None
        if likelihood and not (self.rule or self.fictitious or np.isfinite(self.settings.bounds or UNBOUNDED).all()):
            self.rule = "dodd"
        self.fallback = design.settings(bank, self.rule) if self.rule in BAYESIAN_RULES else None
        if self.fictitious or self.rule == "truncated_normal":
            _check_standard_scale(bank, "fictitious" if self.fictitious else "truncated_normal")

    def final(self, patterns: Patterns) -> Estimates:
        if not self.fictitious:
            return self.settings.estimate(self.bank, patterns, adaptive=True)
        bank = self.bank.remember(
            "fictitious", lambda: self.bank.parameters_only().join(ItemBank.from_frame(_FICTITIOUS).parameters_only())
        )
        codes = np.where((patterns.codes >= 0).any(axis=1, keepdims=True), _FICTITIOUS_ANSWERS, BLANK)
        items = np.broadcast_to(np.arange(len(bank) - 2, len(bank), dtype=np.int32), (len(patterns.items), 2))
        longer = Patterns(
            np.hstack([patterns.codes, codes]), np.hstack([patterns.items, items]), patterns.most_answers + 2
        )
        found = estimate(bank, longer, self.settings)
        return found._replace(n_answered=np.maximum(found.n_answered - 2, 0))

    def interim(self, patterns: Patterns) -> tuple[Floats, Floats]:
        """θ and its SE. A θ that is not finite is left for `stepped`, and has the SE inf."""
        theta, se, status, _ = self.final(patterns)
        if self.rule and (self.fictitious or self.settings.bounds):  # these hide an infinite estimate
            hidden = np.flatnonzero(self.fictitious | (status == Status.CLIPPED))
            free = estimate(self.bank, patterns[hidden], self.settings.replace(bounds=None)).theta
            theta[hidden] = np.where(np.isfinite(free), theta[hidden], free)
        lost = ~np.isfinite(theta)
        if self.fallback and lost.any():
            theta[lost], se[lost], *_ = estimate(self.bank, patterns[lost], self.fallback)
        return theta, np.where(np.isfinite(theta) & (se >= 0), se, np.inf)

    def stepped(self, theta: Floats, before: Floats, items: Ints, codes: Ints) -> Floats:
        """A finite θ for everyone, given the estimate before the last item and the answer to it.

        A step is taken only where that answer points to the same infinity as the estimate, and never backward
        to the bank's extreme b. So a right answer never lowers θ, and a wrong one never raises it.
        """
        if np.isfinite(theta).all():
            return theta
        result = np.where(np.isfinite(theta), theta, before)
        if self.rule in STEPS:
            signs, low, high = self.bank.remember("steps", lambda: _step_table(self.bank))
            answer = signs[layout_of(self.bank).first[items] + codes] * (codes >= 0)
            moving = np.isinf(theta) & (np.sign(theta) == answer)
            start, sign = before[moving], answer[moving]
            extreme = np.where(sign > 0, np.maximum(start, high), np.minimum(start, low))
            reached = STEPS[self.rule](start, extreme, sign * self.design.step_size)
            low, high = self.design.bounds or UNBOUNDED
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
