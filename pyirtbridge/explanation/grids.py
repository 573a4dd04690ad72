"""The quadratures that a program may have used, and EAP under thousands of them at once."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e, legendre

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.jit import kernel
from pyirtbridge.priors import Normal, Prior

_STEP = 0.0025
LINE = 2 * np.sinh(_STEP * np.arange(-2000, 2001))  # where likelihoods are tabulated: ±148, finest near 0

_REACHES = (2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9, 10)
_COUNTS = (*range(3, 102), 120, 121, 141, 150, 151, 161, 181, 200, 201, 241, 401)
_FAMILIAR = {(4, 30), (4, 33), (4, 40), (4, 41), (4, 81), (4.5, 91), (5, 41), (6, 21), (6, 49), (6, 61), (6, 121)}


class Grid(NamedTuple):
    """A `relative` grid is in SDs from the prior's mean. The kind "integral" stands for no quadrature."""

    kind: str
    low: float
    high: float
    n: int
    relative: bool = False

    def text(self, prior: Prior | None) -> str | None:
        """The quadrature as `score` takes it."""
        if self.kind in ("integral", "gauss_hermite"):
            return None if self.kind == "integral" else f"gauss_hermite({self.n})"
        mean, sd = (prior.mean, prior.sd) if self.relative and isinstance(prior, Normal) else (0, 1)
        return f"{self.kind}({mean + sd * self.low:.10g}, {mean + sd * self.high:.10g}, {self.n})"

    @property
    def oddness(self) -> float:
        """Among grids that fit equally, the one with the least is named."""
        if self.kind == "integral":
            return 0.0
        unusual = [
            (self.high, self.n) not in _FAMILIAR,
            self.n % 10 > 1,
            self.high not in (0, 4, 5, 6),
            self.low != -self.high,
            self.relative,
            self.kind == "trapezoid" and self.n != 33,
        ]
        return 0.01 + 0.004 * sum(unusual) + 1e-6 * self.n


INTEGRAL = Grid("integral", -10, 10, 601, relative=True)
_HERMITE = tuple(Grid("gauss_hermite", 0, 0, n, relative=True) for n in range(3, 102))


class Stack(NamedTuple):
    """The nodes of some grids, end to end, with weights that leave out the prior."""

    nodes: Floats
    widths: Floats
    starts: Ints
    relative: Flags


@cache
def catalogue(flat: bool) -> tuple[Grid, ...]:
    """The grids that are tried under a normal prior, or under one that is `flat` between the grid's ends."""
    spans: list[tuple[float, float]] = [(-reach, reach) for reach in _REACHES]
    lopsided: list[tuple[float, float]] = [(-low, high) for low, high in permutations((3, 4, 5, 6), 2)]
    grids = [Grid(kind, low, high, n) for kind, (low, high), n in product(("even", "trapezoid"), spans, _COUNTS)]
    grids += [Grid("even", low, high, n) for (low, high), n in product(lopsided, _COUNTS[:79])]
    if flat:
        return (*grids, *(Grid("integral", low, high, 200) for low, high in spans + lopsided))
    grids += [Grid("even", -reach, reach, n, True) for reach, n in product((3, 4, 5, 6), _COUNTS[:79])]
    return (*grids, *_HERMITE, INTEGRAL)


@cache
def oddness(flat: bool) -> Floats:
    return np.array([grid.oddness for grid in catalogue(flat)])


def _rule(grid: Grid) -> tuple[Floats, Floats]:
    if grid.kind == "gauss_hermite":
        nodes, weights = hermite_e.hermegauss(grid.n)
        return nodes, weights * np.exp(nodes**2 / 2)
    if grid.kind == "integral" and not grid.relative:
        nodes, weights = _legendre(grid.n)
        return np.interp(nodes, (-1, 1), (grid.low, grid.high)), weights
    widths = np.ones(grid.n)
    widths[[0, -1]] = 0.5 if grid.kind == "trapezoid" else 1
    return grid.low + np.arange(grid.n) * ((grid.high - grid.low) / (grid.n - 1)), widths


_legendre = cache(legendre.leggauss)


def _stacked(grids: Sequence[Grid]) -> Stack:
    nodes, widths = map(np.concatenate, zip(*map(_rule, grids), strict=True))
    starts = np.cumsum([0, *(grid.n for grid in grids)])
    return Stack(nodes, widths, starts, np.array([grid.relative for grid in grids]))


@cache
def whole_catalogue(flat: bool) -> Stack:
    return _stacked(catalogue(flat))


@lru_cache(maxsize=256)
def alone(grid: Grid) -> Stack:
    return _stacked([grid])


def lookalikes(grid: Grid, prior: Normal, centre: float) -> Iterator[tuple[Grid, Normal]]:
    """Gauss-Hermite rules, each with a prior that gives it this grid's node and spacing at the centre."""
    nodes = prior.mean + prior.sd * alone(grid).nodes if grid.relative else alone(grid).nodes
    k = int(np.clip(np.searchsorted(nodes, centre), 1, len(nodes) - 1))
    for rule in _HERMITE:
        standard = alone(rule).nodes
        sds = (nodes[k] - nodes[k - 1]) / np.diff(standard)
        for mean, sd in zip(nodes[k] - sds * standard[1:], sds, strict=True):
            if abs(mean) < 2 and 0.5 < sd < 2.2:
                yield rule, Normal(mean, sd)


@np.errstate(invalid="ignore", divide="ignore")  # a grid may miss a likelihood altogether
def posteriors(likelihood: Floats, stack: Stack, prior: Prior | None) -> Floats:
    """The posterior mean, variance and Cov[θ, θ²], each as [grid, person], from likelihood[LINE, person].

    The last two are the mean's derivatives in a normal prior's natural parameters. Any other prior is flat.
    """
    normal = (prior.mean, prior.sd, prior.sd**-2) if isinstance(prior, Normal) else (0.0, 1.0, 0.0)
    sums = np.zeros((len(stack.relative), 4, likelihood.shape[1]))
    _moments(likelihood, *stack, *normal, sums)
    first, second, third = (sums[:, 1:] / sums[:, :1]).swapaxes(0, 1)
    return np.array([first, np.abs(second - first**2), third - first * second])


@kernel
def _moments(
    likelihood: Floats,
    nodes: Floats,
    widths: Floats,
    starts: Ints,
    relative: Flags,
    mean: float,
    sd: float,
    precision: float,
    sums: Floats,
) -> None:
    """Sum θ⁰ to θ³ times the prior and the likelihood, which is interpolated by a cubic."""
    here = np.empty(likelihood.shape[1])
    for grid in range(len(relative)):
        for node in range(starts[grid], starts[grid + 1]):
            theta = mean + sd * nodes[node] if relative[grid] else nodes[node]
            place = min(max(np.arcsinh(theta / 2) / _STEP + len(likelihood) // 2, 1.0), len(likelihood) - 3.0)
            row, x = int(place), place % 1
            a, b = -x * (x - 1) * (x - 2) / 6, (x + 1) * (x - 1) * (x - 2) / 2
            c, d = -(x + 1) * x * (x - 2) / 2, (x + 1) * x * (x - 1) / 6
            p, q, r, s = likelihood[row - 1], likelihood[row], likelihood[row + 1], likelihood[row + 2]
            for person in range(len(here)):
                here[person] = a * p[person] + b * q[person] + c * r[person] + d * s[person]
            weight = widths[node] * np.exp(-precision * (theta - mean) ** 2 / 2)
            for power in range(4):
                total = sums[grid, power]
                for person in range(len(here)):
                    total[person] += weight * here[person]
                weight *= theta
