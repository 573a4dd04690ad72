"""The estimators of θ, each on a block of checked answers.

Notation: l is the log-likelihood, I = Σ P′²/P and J = Σ P′P″/P, over the categories of the answered items.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Normal, Uniform
from pyirtbridge.scoring import posterior, robust, sum_scores
from pyirtbridge.scoring.modes import NO_PULL, Equation, Pull, solve
from pyirtbridge.scoring.panels import sum_at
from pyirtbridge.scoring.patterns import Estimates, Patterns, Status
from pyirtbridge.scoring.settings import UNBOUNDED, Settings
from pyirtbridge.scoring.tables import Rows, rows_of

Scores = tuple[Floats, Floats, Ints]  # theta, se, status

_LEAST_WEIGHT = 1e-9  # a mean robust weight below it is rounding


@dataclass(frozen=True)
class Job:
    bank: ItemBank
    patterns: Patterns
    rows: Rows
    settings: Settings

    @property
    def bounds(self) -> tuple[float, float]:
        return self.settings.bounds or UNBOUNDED

    def se(self, theta: Floats, extra: Floats | float = 0.0) -> Floats:
        """1/√(information + extra), with the information of the kind asked for."""
        quantity = "observed" if self.settings.se == "observed" else "information"
        return 1 / np.sqrt(sum_at(self.bank, quantity, self.patterns, self.rows, theta) + extra)

    def solve(self, equation: Equation, pull: Pull = NO_PULL) -> tuple[Floats, Ints]:
        return solve(self.bank, equation, self.patterns, self.rows, pull)

    def clip(self, theta: Floats, status: Ints) -> None:
        if self.settings.bounds:
            status[(theta < self.bounds[0]) | (theta > self.bounds[1])] = Status.CLIPPED
            np.clip(theta, *self.bounds, out=theta)


def estimate(bank: ItemBank, patterns: Patterns, settings: Settings) -> Estimates:
    """θ, its SE and a status for each row, on the calling thread."""
    rows = rows_of(bank, patterns)
    with np.errstate(invalid="ignore", divide="ignore"):  # no information, or a negative one, gives no SE
        theta, se, status = ESTIMATORS[settings.method](Job(bank, patterns, rows, settings))
    if not rows.n_rows.all():
        empty = rows.n_rows == 0
        theta[empty], se[empty], status[empty] = np.nan, np.nan, Status.NO_ANSWERS
    return Estimates(theta, se, status, rows.n_answered)


def maximum_likelihood(job: Job) -> Scores:
    """The global maximum of l (Birnbaum, 1968), with SE 1/√I.

    It is ±inf unless a finite peak beats the limit there by 1e-6, and NaN if both limits win equally.
    R: mirt's fscores(method="ML"), catR's thetaEst(method="ML"), TAM's tam.wle(WLE=FALSE).
    """
    equation = Equation(bounds=job.bounds)
    theta, status = job.solve(equation)
    if job.settings.extreme_adjustment and len(people := np.flatnonzero(np.isinf(theta))):
        inward = Pull(-np.sign(theta[people]) * job.settings.extreme_adjustment, NO_PULL.precision)
        moved, _ = solve(job.bank, equation, job.patterns[people], job.rows.of(people), inward)
        people, moved = people[np.isfinite(moved)], moved[np.isfinite(moved)]
        theta[people], status[people] = moved, Status.ADJUSTED
    return theta, job.se(theta), status


def posterior_mode(job: Job) -> Scores:
    """MAP: the global maximum of l + log prior (Samejima, 1969), with SE 1/√(I + 1/σ²) under N(μ, σ²).

    A uniform prior gives ML between its ends. The Jeffreys prior adds ½·log I, and its SE is 1/√I.
    R: mirt's fscores(method="MAP"), or method="WLE" for the Jeffreys mode; catR's thetaEst(method="BM").
    """
    prior, (low, high) = job.settings.prior, job.bounds
    if isinstance(prior, Uniform):
        low, high = max(low, prior.low), min(high, prior.high)
        if low >= high:
            raise InputError(f"The bounds {job.bounds} lie outside the prior {prior}. Make them overlap.")
    equation, pull = Equation.of("map", prior, (low, high)), _pull(job)
    theta, status = job.solve(equation, pull)
    if job.settings.jeffreys_curvature:
        return theta, job.se(theta, equation.penalty_curvature(job.bank, job.patterns, theta)), status
    return theta, job.se(theta, pull.precision), status


def _pull(job: Job) -> Pull:
    prior = job.settings.prior
    if not isinstance(prior, Normal):
        return NO_PULL
    precision = np.array(prior.sd, ndmin=1) ** -2.0
    return Pull(prior.mean * precision, precision)


def weighted_likelihood(job: Job) -> Scores:
    """WLE: the root of l′ + J/(2I) (Warm, 1989), with SE 1/√I.

    It is always finite. Of several roots, the one with the highest integral of that function wins.
    R: catR's thetaEst(method="WL"), TAM's tam.wle. With guessing, mirt's "WLE" is another estimator: see MAP.
    """
    theta, status = job.solve(Equation.of("wle", None, job.bounds))
    return theta, job.se(theta), status


def posterior_mean(job: Job) -> Scores:
    """EAP: ∫θ·L·prior / ∫L·prior (Bock and Mislevy, 1982), with the posterior SD as its SE.

    It is the integral itself unless a quadrature is given. Bounds clip it afterwards.
    R: mirt's fscores(method="EAP"), catR's eapEst, TAM's tam.mml.
    """
    assert job.settings.prior is not None
    theta, se = posterior.moments(job.bank, job.settings.prior, job.settings.quadrature, job.patterns, job.rows)
    status = np.zeros(len(theta), dtype=np.int8)
    job.clip(theta, status)
    return theta, se if job.settings.se == "posterior" else job.se(theta, _pull(job).precision), status


def sum_score_mean(job: Job) -> Scores:
    """The posterior mean and SD given the sum score alone (Thissen, Pommerich, Billeaud and Williams, 1995).

    The bank's `reverse` says which items are reversed first. A row with a blank has no sum score.
    R: mirt's fscores(method="EAPsum").
    """
    table = sum_scores.posteriors(job.bank, job.settings)
    complete = job.rows.n_answered == len(job.bank)
    sums = np.where(complete, sum_scores.sum_scores(job.bank, job.patterns, job.bank.reversed_in_sum), 0)
    theta, se = (np.where(complete, column[sums], np.nan) for column in (table.theta, table.se))
    status = np.where(complete, Status.OK, Status.INCOMPLETE).astype(np.int8)
    job.clip(theta, status)
    return theta, se, status


def corrected_likelihood(job: Job) -> Scores:
    """ML less its first-order bias at the estimate, θ + J/(2I²) (Lord, 1983; Samejima, 1993), with ML's SE.

    Infinite estimates stay so. Where the correction exceeds the SE, the expansion behind it does not hold,
    and the status is "unstable". Bounds clip the result. No R package here has it; WLE is usually better.
    """
    theta, se, status = maximum_likelihood(replace(job, settings=replace(job.settings, bounds=None)))
    information, warm = (sum_at(job.bank, name, job.patterns, job.rows, theta) for name in ("information", "warm"))
    bias = np.where(np.isfinite(theta), likelihood_bias(information, warm), 0.0)
    status[np.abs(bias) * np.sqrt(information) > 1] = Status.UNSTABLE
    theta -= bias
    job.clip(theta, status)
    return theta, se, status


def likelihood_bias(information: Floats, warm: Floats) -> Floats:
    """The first-order bias of ML, −J/(2I²)."""
    return -warm / information / (2 * information)


def robust_likelihood(job: Job) -> Scores:
    """The root of Σ w·l′ over dichotomous items, with SE √(Σ w²·I) / Σ w·I.

    With r = D·a·(θ − b), Huber's w is min(1, k/|r|) (Schuster and Yuan, 2011), and the biweight is
    (1 − (r/k)²)² for |r| < k, else 0 (Mislevy and Bock, 1982). Roots and infinities are chosen as for ML.
    Where no item has any weight, every θ nearby is a root: there is no SE, and the status is "unstable".
    R: catR's thetaEst(method="ROB"), with D folded into a.
    """
    assert job.settings.tuning is not None
    weight = robust.Weight(job.settings.method, job.settings.tuning)
    panels = robust.panels_for(job.bank, weight)
    theta, status = job.solve(Equation(robust.Weighted(weight, "score"), bounds=job.bounds, panels=panels))
    once, twice = (
        sum_at(job.bank, robust.Weighted(weight, "information", power), job.patterns, job.rows, theta, panels)
        for power in (1, 2)
    )
    se = np.sqrt(twice) / once
    if weight.can_vanish:
        weightless = once <= _LEAST_WEIGHT * sum_at(job.bank, "information", job.patterns, job.rows, theta)
        se[weightless], status[weightless & (status != Status.CLIPPED)] = np.nan, Status.UNSTABLE
    return theta, se, status


ESTIMATORS: dict[str, Callable[[Job], Scores]] = {
    "ml": maximum_likelihood,
    "map": posterior_mode,
    "eap": posterior_mean,
    "wle": weighted_likelihood,
    "eap_sum": sum_score_mean,
    "ml_corrected": corrected_likelihood,
    "huber": robust_likelihood,
    "biweight": robust_likelihood,
}
