"""What is counted about each estimate, summed over every pattern or over simulated ones."""

from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.auditing.points import ORDER, STEPS, Points
from pyirtbridge.jit import inner, lean_kernel
from pyirtbridge.likelihood import WIDTH, Status, load, splat, store
from pyirtbridge.scoring import Scores

# The features: what is recorded about one estimate. An infinite one counts only in ALL, PASSED and FAILED.
ALL, FINITE, ERROR, SQUARE, HAS_SE, SE, CLIPPED, PASSED, FAILED, COVERED = range(10)
N_FEATURES = 10

_CLIPPED = int(Status.CLIPPED)


class Criteria(NamedTuple):
    """When an estimate covers the true θ, and when it passes."""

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


@lean_kernel
def add_weighted(
    scores: Scores, chance: Floats, points: Points, criteria: Criteria, features: Floats, sums: Floats
) -> None:
    """Add to sums[feature, point] each pattern's features times chance[pattern, point]. Errors are from 0.

    A row of `chance` is padded to whole lanes, and `features` is room to work in.
    """
    (theta, se, status), (abilities, plain, edges, below), width = scores, points, chance.shape[1]
    for pattern in range(len(theta)):
        _describe(theta[pattern], se[pattern], status[pattern], 0.0, criteria.cut, features)
        for feature in range(FINITE, COVERED):
            if features[feature] != 0:
                value = splat(features[feature])
                for at in range(0, width, WIDTH):
                    place = feature * width + at
                    store(sums, place, load(sums, place) + value * load(chance, pattern * width + at))
        low, high = theta[pattern] - criteria.z * se[pattern], theta[pattern] + criteria.z * se[pattern]
        if not (features[FINITE] and low <= high):
            continue
        weights, covered = chance[pattern], sums[COVERED]
        for point in range(plain):
            covered[point] += weights[point] * ((low <= abilities[point]) & (abilities[point] <= high))
        for panel in range(len(edges) - 1):
            if low < edges[panel + 1] and edges[panel] < high:
                start, stop = below[_step(edges, panel, low)], below[_step(edges, panel, high)]
                for node in range(ORDER):
                    index = np.uintp(plain + panel * ORDER + node)
                    covered[index] += weights[index] * (stop[node] - start[node])


@lean_kernel
def add_simulated(
    scores: Scores, drawn_at: Ints, points: Points, criteria: Criteria, features: Floats, products: Floats
) -> None:
    """Add the products of each estimate's features to products[its point − the first point].

    `features` is room to work in. It and the rows of `products` are padded to whole lanes.
    """
    (theta, se, status), (abilities, plain, edges, below) = scores, points
    for person in range(len(theta)):
        point = drawn_at[person]
        _describe(theta[person], se[person], status[person], abilities[point], criteria.cut, features)
        low, high = theta[person] - criteria.z * se[person], theta[person] + criteria.z * se[person]
        if features[FINITE] and low <= high:
            if point < plain:
                features[COVERED] = (low <= abilities[point]) & (abilities[point] <= high)
            else:
                panel, node = (point - plain) // ORDER, (point - plain) % ORDER
                features[COVERED] = below[_step(edges, panel, high), node] - below[_step(edges, panel, low), node]
        row = load(features, 0)
        for feature in range(N_FEATURES):
            place = ((point - drawn_at[0]) * N_FEATURES + feature) * WIDTH
            store(products, place, load(products, place) + splat(features[feature]) * row)
