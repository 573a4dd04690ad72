"""What plain floating-point arithmetic does to a likelihood, for verifying that it is behind another program's gap."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.items import Curves, Logistic
from pyirtbridge.likelihood import Quadrature
from pyirtbridge.priors import Normal
from pyirtbridge.validation.criterion import Criterion


class Guard(NamedTuple):
    """How a program keeps 1 − P from reaching 0."""

    largest_logit: float
    certain: float  # what it puts in place of a P of exactly 1


GUARDS = (Guard(35.0, 1.0), Guard(700.0, 1 - 1e-10))  # mirt's and catR's


def underflows(criterion: Criterion, theta: Floats) -> Flags:
    """Whether the likelihood, as a product of probabilities, is too small for a double."""
    return criterion.log_likelihood(theta) < np.log(np.finfo(float).tiny)


def rounding_noise(criterion: Criterion, theta: Floats) -> Floats:
    """A bound on the rounding error in a difference of log-likelihoods, where any P may be taken as 1 − Q."""
    inverses = criterion.total(lambda curves: 1 / curves.p, theta)
    return np.asarray(4 * np.finfo(float).eps * (inverses - criterion.log_likelihood(theta)))


def loses_digits(criterion: Criterion, grid: Quadrature) -> Flags:
    """Whether somewhere on the grid a wrong answer is so unlikely that 1 − P keeps few of its digits."""
    fragile = criterion.bank.probabilities(grid.nodes[[0, -1]])[:, :, 0].min(axis=0) < 1e-10
    return np.any(criterion.codes[:, fragile] == 0, axis=1)


def guarded_moments(criterion: Criterion, grid: Quadrature, guard: Guard) -> tuple[Floats, Floats]:
    """The posterior mean and SD on a grid, with a wrong answer's probability taken as 1 − P."""
    assert criterion.prior is not None
    nodes, log_weights = grid.under(criterion.prior)
    log_p = partial(_guarded_log_p, guard=guard)
    log_posterior = np.array([criterion.total(log_p, np.full(len(criterion), node)) for node in nodes])
    log_posterior += log_weights[:, None]
    if isinstance(criterion.prior, Normal) and criterion.prior.n_people is not None:
        log_posterior += criterion.prior.log_density(nodes[:, None])
    weights = np.exp(log_posterior - log_posterior.max(axis=0))
    weights /= weights.sum(axis=0)
    mean = nodes @ weights
    return mean, np.sqrt(((nodes[:, None] - mean) ** 2 * weights).sum(axis=0))


def _guarded_log_p(curves: Curves, guard: Guard) -> Floats:
    if not isinstance(curves, Logistic):
        return curves.log_p
    logit = np.clip(curves.slopes[1] * curves.theta + curves.intercepts[1], -guard.largest_logit, guard.largest_logit)
    right = curves.lower + (curves.upper - curves.lower) * np.exp(logit) / (1 + np.exp(logit))
    right = np.where(right == 1, guard.certain, right)
    return np.log([1 - right, right])
