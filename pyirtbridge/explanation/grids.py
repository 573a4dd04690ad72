"""The quadratures that a program may have used, and EAP under thousands of them at once."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.jit import kernel
from pyirtbridge.likelihood import Quadrature
from pyirtbridge.priors import Normal, Prior, Uniform

_STEP = 0.0025
ABILITIES = 2 * np.sinh(_STEP * np.arange(-2000, 2001))  # of the likelihood tables: ±148, densest near 0

_REACHES = (2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9, 10)
_COUNTS = (*range(3, 102), 120, 121, 141, 150, 151, 161, 181, 200, 201, 241, 401)
_FAMILIAR = {(4, 30), (4, 33), (4, 40), (4, 41), (4, 81), (4.5, 91), (5, 41), (6, 21), (6, 49), (6, 61), (6, 121)}

_LATTICE_MEAN, _LATTICE_SDS = 1.6, (0.5, 2.1)
_LATTICE_STEP = 0.2  # of the spacing of the nodes
_COARSE = 0.35  # nodes closer than this leave EAP so near the integral that its prior is a good start
_SIMILAR_SIZE = 8  # nodes more or fewer
_HERMITE_REACH = 5  # SDs, beyond which a node is too light to matter for a start


class CandidateGrid(NamedTuple):
    """A `relative` grid is in SDs from the prior's mean. The kind "integral" stands for no quadrature."""

    kind: str
    low: float
    high: float
    n: int
    relative: bool = False

    def text(self, prior: Prior | None) -> str | None:
        """The quadrature as `score` takes it."""
        if self.kind == "integral":
            return None
        if self.kind == "gauss_hermite":
            return f"gauss_hermite({self.n})"
        mean, sd = (prior.mean, prior.sd) if self.relative and isinstance(prior, Normal) else (0, 1)
        return f"{self.kind}({mean + sd * self.low:.10g}, {mean + sd * self.high:.10g}, {self.n})"

    @property
    def complexity(self) -> float:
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


INTEGRAL = CandidateGrid("integral", -10, 10, 601, relative=True)
_HERMITE = tuple(CandidateGrid("gauss_hermite", 0, 0, n, relative=True) for n in range(3, 102))


class GridSet(NamedTuple):
    """The nodes of some grids, end to end, with weights that leave out the prior."""

    nodes: Floats
    widths: Floats
    starts: Ints
    relative: Flags


@cache
def catalogue(flat: bool) -> tuple[CandidateGrid, ...]:
    """The grids that are tried under a normal prior, or under one that is `flat` between the grid's ends."""
    spans: list[tuple[float, float]] = [(-reach, reach) for reach in _REACHES]
    lopsided: list[tuple[float, float]] = [(-low, high) for low, high in permutations((3, 4, 5, 6), 2)]
    grids = [
        CandidateGrid(kind, low, high, n) for kind, (low, high), n in product(("even", "trapezoid"), spans, _COUNTS)
    ]
    grids += [CandidateGrid("even", low, high, n) for (low, high), n in product(lopsided, _COUNTS[:79])]
    if flat:
        return (*grids, *(CandidateGrid("integral", low, high, 200) for low, high in spans + lopsided))
    grids += [CandidateGrid("even", -reach, reach, n, True) for reach, n in product((3, 4, 5, 6), _COUNTS[:79])]
    return (*grids, *_HERMITE, INTEGRAL)


@cache
def complexities(flat: bool) -> Floats:
    return np.array([grid.complexity for grid in catalogue(flat)])


@cache
def _standard_rule(kind: str, n: int) -> tuple[Floats, Floats]:
    """The nodes and weights on [0, 1] or, for Gauss-Hermite, under N(0, 1)."""
    if kind == "gauss_hermite":
        nodes, log_weights = Quadrature.gauss_hermite(n).under(Normal())
    else:
        nodes, log_weights = getattr(Quadrature, kind)(0, 1, n).under(Uniform(0, 1))
    return nodes, np.exp(log_weights)


def _nodes_and_widths(grid: CandidateGrid) -> tuple[Floats, Floats]:
    """Widths are weights that leave out the prior."""
    if grid.kind == "gauss_hermite":
        nodes, weights = _standard_rule(grid.kind, grid.n)
        return nodes, weights * np.exp(nodes**2 / 2)
    if grid.kind == "integral" and not grid.relative:  # an even grid would err at the ends of a uniform prior
        points, weights = _legendre(grid.n)
        return np.interp(points, (-1, 1), (grid.low, grid.high)), weights
    nodes, widths = _standard_rule("even" if grid.kind == "integral" else grid.kind, grid.n)
    return grid.low + (grid.high - grid.low) * nodes, widths


_legendre = cache(np.polynomial.legendre.leggauss)


def _joined(rules: Sequence[tuple[Floats, Floats]], relative: Sequence[bool]) -> GridSet:
    nodes, widths = zip(*rules, strict=True)
    return GridSet(np.concatenate(nodes), np.concatenate(widths), np.cumsum([0, *map(len, nodes)]), np.array(relative))


@cache
def whole_catalogue(flat: bool) -> GridSet:
    return _joined([_nodes_and_widths(grid) for grid in catalogue(flat)], [grid.relative for grid in catalogue(flat)])


@lru_cache(maxsize=256)
def single(grid: CandidateGrid) -> GridSet:
    return _joined([_nodes_and_widths(grid)], [grid.relative])


@cache
def hermite_lattice() -> tuple[list[tuple[CandidateGrid, float, float]], GridSet]:
    """Coarse Gauss-Hermite rules, each under many normal priors, and the set of them, with the prior in its widths.

    These nodes move with the prior, so a fit finds it only from a start whose nodes are nearly in place already.
    The steps in the mean and in the SD therefore move the nodes by a set share of their spacing.
    """
    points, rules = [], []
    for grid in _HERMITE:
        standard, weights = _standard_rule(grid.kind, grid.n)
        kept, sd = np.abs(standard) < _HERMITE_REACH, _LATTICE_SDS[1]
        while sd > _LATTICE_SDS[0] and (spacing := sd * _spacing(grid)) > _COARSE:
            step = min(spacing, 1) * _LATTICE_STEP
            for mean in np.arange(-_LATTICE_MEAN, _LATTICE_MEAN, step):
                points.append((grid, mean, sd))
                rules.append((mean + sd * standard[kept], weights[kept]))
            sd *= 1 - step / 2
    return points, _joined(rules, [False] * len(rules))


def similar_hermite_rules(grid: CandidateGrid, prior: Normal) -> Iterator[tuple[CandidateGrid, Normal]]:
    """Gauss-Hermite rules of about this size, each with a prior that puts its central nodes where these are."""
    spacing = prior.sd * _spacing(grid)
    for other in (rule for rule in _HERMITE if abs(rule.n - grid.n) <= _SIMILAR_SIZE):
        for shift in (-0.5, 0.5) if (other.n - grid.n) % 2 else (-1, 0, 1):
            yield other, Normal(prior.mean + shift * spacing, spacing / _spacing(other))


def _spacing(grid: CandidateGrid) -> float:
    """Between the central nodes of a Gauss-Hermite rule, in SDs."""
    return float(np.pi / np.sqrt(grid.n + 0.5))


@np.errstate(invalid="ignore", divide="ignore")  # a grid may miss a likelihood altogether
def posteriors(likelihood: Floats, grids: GridSet, prior: Prior | None) -> Floats:
    """The posterior mean, variance and Cov[θ, θ²], each as [grid, person], from likelihood[ABILITIES, person].

    The last two are the mean's derivatives in a normal prior's natural parameters. Any other prior is flat.
    """
    normal = (prior.mean, prior.sd, prior.sd**-2) if isinstance(prior, Normal) else (0.0, 1.0, 0.0)
    sums = np.zeros((len(grids.relative), 4, likelihood.shape[1]))
    _moments(likelihood, *grids, *normal, sums)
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
