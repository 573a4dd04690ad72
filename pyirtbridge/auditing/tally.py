"""What is counted about each estimate, summed over every pattern or over simulated ones."""

from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.auditing.points import ORDER, STEPS, Points
from pyirtbridge.jit import inner, kernel
from pyirtbridge.scoring.patterns import Status

# An infinite estimate counts only in ALL, PASSED and FAILED.
ALL, FINITE, ERROR, SQUARE, HAS_SE, SE, CLIPPED, PASSED, FAILED, COVERED = range(10)
N_FEATURES = 10

_CLIPPED = int(Status.CLIPPED)


class Rules(NamedTuple):
    z: float  # the interval is the estimate ± z·SE
    cut: float  # NaN for none


class Tally(NamedTuple):
    """The features' means as [estimator, point, feature], and the covariances of those that were simulated."""

    means: Floats
    covariances: Floats | None = None

    def of(self, estimators: int | slice) -> "Tally":
        return Tally(self.means[estimators], None if self.covariances is None else self.covariances[estimators])

    def as_formulas(self) -> "Tally":
        """Take the mean error for a theoretical bias, and the mean reported SE for a theoretical SE."""
        assert self.covariances is not None
        with np.errstate(invalid="ignore", divide="ignore"):
            bias = self.means[..., ERROR] / self.means[..., FINITE]
            se = self.means[..., SE] / self.means[..., HAS_SE]
        slopes = np.zeros(self.covariances.shape)
        slopes[..., ERROR, ERROR], slopes[..., SQUARE, ERROR], slopes[..., SQUARE, SE] = 1, 2 * bias, 2 * se
        slopes[..., SE, SE] = 1
        return Tally(of_formulas(bias, se).means, slopes @ self.covariances @ slopes.swapaxes(-1, -2))


def of_formulas(bias: Floats, se: Floats) -> Tally:
    """The tally of an estimator that obeys its formulas."""
    means = np.zeros((*bias.shape, N_FEATURES))
    with np.errstate(over="ignore"):
        means[..., FINITE], means[..., ERROR], means[..., SQUARE] = 1, bias, bias**2 + se**2
    means[..., HAS_SE], means[..., SE] = 1, se
    return Tally(means)


@inner
def _describe(theta: float, se: float, status: int, origin: float, cut: float, features: Floats) -> None:
    finite = abs(theta) < np.inf
    has_se = finite and se < np.inf
    error = theta - origin if finite else 0.0
    features[ALL], features[FINITE] = 1.0, finite
    features[ERROR], features[SQUARE] = error, error * error
    features[HAS_SE], features[SE] = has_se, se if has_se else 0.0
    features[CLIPPED] = status == _CLIPPED
    features[PASSED], features[FAILED], features[COVERED] = theta >= cut, theta < cut, 0.0


@inner
def _step(edges: Floats, panel: int, theta: float) -> int:
    across = (theta - edges[panel]) / (edges[panel + 1] - edges[panel])
    return int(min(max(across, 0.0), 1.0) * STEPS + 0.5)


@kernel
def weigh(theta: Floats, se: Floats, status: Ints, chance: Floats, points: Points, rules: Rules, sums: Floats) -> None:
    """Add to sums[feature, point] each pattern's features times chance[pattern, point]. Errors are from 0."""
    features, abilities, plain = np.empty(N_FEATURES), points.theta, points.n_plain
    for pattern in range(len(theta)):
        _describe(theta[pattern], se[pattern], status[pattern], 0.0, rules.cut, features)
        weights = chance[pattern]
        for feature in range(FINITE, COVERED):
            value = features[feature]
            if value != 0:
                total = sums[feature]
                for point in range(len(abilities)):
                    total[point] += value * weights[point]
        low, high = theta[pattern] - rules.z * se[pattern], theta[pattern] + rules.z * se[pattern]
        if not (features[FINITE] and low <= high):
            continue
        total = sums[COVERED]
        for point in range(plain):
            total[point] += weights[point] * ((low <= abilities[point]) & (abilities[point] <= high))
        for panel in range(len(points.edges) - 1):
            if low < points.edges[panel + 1] and points.edges[panel] < high:
                start, stop = _step(points.edges, panel, low), _step(points.edges, panel, high)
                for node in range(ORDER):
                    at = np.uintp(plain + panel * ORDER + node)
                    total[at] += weights[at] * (points.below[stop, node] - points.below[start, node])


@kernel
def count(
    theta: Floats, se: Floats, status: Ints, drawn_at: Ints, points: Points, rules: Rules, products: Floats
) -> None:
    """Add the products of each estimate's features to products[its point − the first point]."""
    features = np.empty(N_FEATURES)
    for person in range(len(theta)):
        point = drawn_at[person]
        ability = points.theta[point]
        _describe(theta[person], se[person], status[person], ability, rules.cut, features)
        low, high = theta[person] - rules.z * se[person], theta[person] + rules.z * se[person]
        if features[FINITE] and low <= high:
            if point < points.n_plain:
                features[COVERED] = (low <= ability) & (ability <= high)
            else:
                panel, node = (point - points.n_plain) // ORDER, (point - points.n_plain) % ORDER
                start, stop = _step(points.edges, panel, low), _step(points.edges, panel, high)
                features[COVERED] = points.below[stop, node] - points.below[start, node]
        total = products[point - drawn_at[0]]
        for row in range(N_FEATURES):
            value = features[row]
            if value != 0:
                for column in range(N_FEATURES):
                    total[row, column] += value * features[column]
