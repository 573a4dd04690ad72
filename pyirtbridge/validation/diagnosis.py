"""Why another program's θ or SE is not ours.

A convention is verified by recomputing the program's number, and a solver's error from the curve at the point
that it returned. Nothing here knows a program by name, or repeats its search.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import UNBOUNDED, Estimates, Quadrature
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Uniform
from pyirtbridge.validation import arithmetic, causes
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.engine import Claims, Flag, Reply
from pyirtbridge.validation.exact_se import sampling_sd

Names = NDArray[np.object_]
Evidence = Iterator[tuple[Any, Flags]]  # a cause (or one a person), and for whom it holds; the first wins

TIE = 1e-6  # log-likelihoods that differ by less are equally high
BOUND_REACH = 1e-3  # a bound that is a penalty stops a search a little short of it

_EXACT = 2e-6  # what two exact computations of θ may differ by
_SE_EXACT = 2e-5  # likewise for an SE, relatively
_FLAT_SLOPE = 1e-4  # a slope at which a solver that watches the gradient may stop
_FLAT_REACH = 0.02  # and how far from a stationary point that may leave it
_GRADIENT_STEP = 1e-6  # of a numerical gradient
_LEFT_OVER = 0.05  # the share of a gap that recomputed rounding may leave, as its last bits cannot be repeated
_COMMON = 0.01  # of the people
_FIRST_FEW = 500  # people on whom a slow check is tried before it is applied to all
_DENSE_NODES = 1001
_TAIL = 20  # posterior SDs, beyond which no mass is lost
_STAND_INS = (9.99, 99, 99.99, 999)


class Diagnosis(NamedTuple):
    theta: Names  # "" where there is no gap
    se: Names
    claims: Claims

    @property
    def unexplained(self) -> Flags:
        return np.asarray((self.theta == causes.UNEXPLAINED) | (self.se == causes.UNEXPLAINED))


@dataclass(frozen=True)
class _Differing:
    """The people with a gap, and what the program said about them."""

    criterion: Criterion
    theta: Floats
    se: Floats
    flags: Ints
    requested: Flags  # the user's settings have moved our own number from the exact one
    claims: Claims
    rounding: tuple[float, float]

    def __getitem__(self, people: Flags) -> "_Differing":
        parts = {name: getattr(self, name)[people] for name in ("criterion", "theta", "se", "flags", "requested")}
        return replace(self, **parts)

    @property
    def precision(self) -> float:
        return self.claims.tolerance + self.rounding[0] + _EXACT

    def has_theta(self, theta: Any) -> Flags:
        return np.isclose(self.theta, theta, rtol=0, atol=self.precision)

    def has_se(self, *candidates: Floats) -> Flags:
        """Whether the SE lies among the candidates, which span what the precision of θ leaves open."""
        low, high = np.fmin.reduce(candidates), np.fmax.reduce(candidates)
        return (self.se >= low * (1 - _SE_EXACT) - self.rounding[1]) & (
            self.se <= high * (1 + _SE_EXACT) + self.rounding[1]
        )


def diagnose(
    criterion: Criterion, reply: Reply, theta_differs: Flags, se_differs: Flags, requested: Flags
) -> Diagnosis:
    """A cause for each gap. The reply must have its `se` and `flags`."""
    assert reply.se is not None and reply.flags is not None
    gaps = _Differing(criterion, reply.theta, reply.se, reply.flags, requested, reply.claims, reply.rounding)
    theta, se = np.full((2, len(criterion)), "", dtype=object)
    with np.errstate(all="ignore"):  # another program's θ may be anything, and NaN fails every check
        if theta_differs.any():
            found = _first_that_holds(_theta_evidence(gaps[theta_differs]), theta_differs.sum())
            theta[theta_differs] = _without_weak_causes(found, gaps.theta[theta_differs], len(theta))
        if se_differs.any():
            found = _first_that_holds(_se_evidence(gaps[se_differs], theta[se_differs]), se_differs.sum())
            se[se_differs] = _without_weak_causes(found, gaps.se[se_differs], len(se))
    return Diagnosis(theta, se, reply.claims)


def _first_few(people: Flags) -> Flags:
    return np.asarray(people & (np.cumsum(people) <= _FIRST_FEW))


def _first_that_holds(evidence: Evidence, people: int) -> Names:
    """Evidence is gathered only while someone still lacks a cause."""
    names, is_open = np.full(people, causes.UNEXPLAINED, dtype=object), np.ones(people, dtype=bool)
    for name, holds in evidence:
        names = np.where(is_open & holds, np.asarray(name, dtype=object), names)
        if not (is_open := is_open & ~holds).any():
            break
    return names


def _without_weak_causes(names: Names, theirs: Floats, people: int) -> Names:
    """Without the circumstantial causes, if unexplained gaps are common: that program is doing something else.

    A number that it does not give at all says nothing of how it computes the others.
    """
    weak = np.isin(names, [cause.name for cause in causes.CAUSES.values() if cause.circumstantial])
    suspect = ((names == causes.UNEXPLAINED) & ~np.isnan(theirs)).sum() > min(weak.sum(), _COMMON * people)
    return np.where(weak & suspect, causes.UNEXPLAINED, names)


def _theta_evidence(gaps: _Differing) -> Evidence:
    criterion, theta = gaps.criterion, gaps.theta
    exact = criterion.solve().theta
    says_nothing = gaps.has_theta(getattr(criterion.prior, "mean", np.nan)) | np.isposinf(gaps.se)
    yield causes.NO_ANSWERS, criterion.blank & says_nothing
    yield causes.FAILED, np.isnan(theta) & (gaps.flags & Flag.FAILED > 0)
    if np.isnan(theta).any():
        yield causes.UNDERFLOW, np.isnan(theta) & arithmetic.underflows(criterion, np.nan_to_num(exact))
    yield causes.NO_FINITE_ML, np.isnan(theta) & np.isinf(exact)
    if criterion.traits.is_posterior_mean:
        yield from _grid_evidence(gaps, "theta")
    else:
        yield from _mode_evidence(gaps, exact)
    yield np.where(gaps.requested, causes.REQUESTED, causes.TOLERANCE), gaps.has_theta(exact)


def _grid_evidence(gaps: _Differing, quantity: Literal["theta", "se"]) -> Evidence:
    """Its grid, recomputed. A dense grid over the same range tells the two ways in which a grid errs apart."""
    criterion, grid = gaps.criterion, gaps.claims.quadrature
    if grid is None or isinstance(criterion.prior, Histogram):
        return
    moment = ("theta", "se").index(quantity)
    theirs = getattr(gaps, quantity)
    matches = gaps.has_theta if quantity == "theta" else gaps.has_se
    assert criterion.prior is not None
    nodes = grid.under(criterion.prior)[0]

    def on(rule: Quadrature) -> Estimates:
        if rule.masses is not None:  # its weights take the prior's place
            return criterion.solve(criterion.exact_estimator.replace(prior=rule.masses))
        return criterion.solve(criterion.exact_estimator.replace(quadrature=rule))

    on_grid = on(grid)
    exact, claimed = getattr(criterion.solve(), quantity), getattr(on_grid, quantity)

    unweighted = matches((nodes.mean(), nodes.std())[moment] + np.zeros(len(criterion))) & ~matches(claimed)
    if unweighted.any():
        yield causes.UNDERFLOW, unweighted & arithmetic.underflows(criterion, np.nan_to_num(on_grid.theta))
    if (by_grid := matches(claimed) & ~matches(exact)).any():
        centre, spread, *_ = criterion.solve()
        dense = exact  # unless a posterior comes near an end of the grid
        if ((centre - _TAIL * spread < nodes[0]) | (nodes[-1] < centre + _TAIL * spread)).any():
            dense = getattr(on(Quadrature.trapezoid(nodes[0], nodes[-1], _DENSE_NODES)), quantity)
        is_truncated = np.abs(dense - exact) > np.abs(claimed - dense)
        yield np.where(is_truncated, causes.TRUNCATED_GRID, causes.COARSE_GRID), by_grid

    if criterion.has_jeffreys_weight or grid.span is None or matches(claimed).all():
        return
    if not (rest := ~matches(claimed) & (criterion.blank | arithmetic.loses_digits(criterion, grid))).any():
        return
    for guard in arithmetic.GUARDS:
        for people in (_first_few(rest), rest & ~_first_few(rest)):  # it is slow, so a few people come first
            guarded = np.full(len(criterion), np.nan)
            guarded[people] = arithmetic.guarded_moments(criterion[people], grid, guard)[moment]
            holds = matches(guarded) | (np.abs(theirs - guarded) < _LEFT_OVER * np.abs(theirs - claimed))
            yield np.where(criterion.blank, causes.NO_ANSWERS, causes.ROUNDING), holds
            if not holds.any() or rest.sum() <= _FIRST_FEW:
                break


def _claimed(criterion: Criterion, claims: Claims) -> tuple[Criterion, str]:
    """What the program says that it maximises, and the cause to give if that is not what we do."""
    if claims.wle == "jeffreys" and criterion.method == "wle":
        return Criterion(criterion.bank, criterion.codes, "map", Jeffreys()), causes.JEFFREYS
    if claims.derivatives_omit_D and isinstance(prior := criterion.prior, Normal):
        narrower = Normal(prior.mean, prior.sd / claims.derivatives_omit_D**0.5)
        return Criterion(criterion.bank, criterion.codes, criterion.method, narrower), causes.D_SLIP
    return criterion, ""


def _mode_evidence(gaps: _Differing, exact: Floats) -> Evidence:
    theta, claims = gaps.theta, gaps.claims
    criterion, difference = _claimed(gaps.criterion, claims)
    best = criterion.solve().theta
    point = np.where(np.isfinite(theta), theta, np.nan)
    slope = criterion.slope(point)
    flat = np.abs(slope) < np.maximum(_FLAT_SLOPE, claims.tolerance * criterion.total("information", point))
    reach = np.maximum(gaps.precision, np.where(flat, _FLAT_REACH, 0.0))
    before, after = criterion.slope(point - reach), criterion.slope(point + reach)
    peak, trough = (before > 0) & (after < 0), (before < 0) & (after > 0)
    found = (theta == best) | gaps.has_theta(best) | (peak & (np.abs(theta - best) <= reach))
    moved = ~np.isclose(best, exact, rtol=0, atol=gaps.precision)
    yield difference, found & moved
    yield causes.REQUESTED, found & gaps.requested
    yield causes.TOLERANCE, found

    if claims.extreme_adjustment:
        target = np.sign(best) * claims.extreme_adjustment
        around = [criterion.slope(point + side * gaps.precision) - target for side in (-1, 1)]
        yield causes.ADJUSTED, np.isinf(best) & (around[0] > 0) & (around[1] < 0)

    # If its point were higher than ours, the fault would be ours, and not its solver's.
    lower = ~np.isnan(theta) & ~found & ~criterion.blank
    maximum = np.where(np.isnan(best), np.inf, best)  # NaN is a tie between the two infinities
    lower[lower] = ~(criterion[lower].rise(maximum[lower], theta[lower]) > TIE)
    low, high = claims.bounds or UNBOUNDED
    at_low, at_high = (np.abs(point - end) <= BOUND_REACH + gaps.rounding[0] for end in (low, high))
    yield causes.CLIPPED, (at_low & (best < low)) | (at_high & (best > high))
    if claims.bounds and (beyond := lower & ((best < low) | (best > high))).any():
        within = criterion.solve(criterion.exact_estimator.replace(bounds=claims.bounds)).theta
        yield causes.WITHIN_BOUNDS, beyond & (np.abs(theta - within) <= BOUND_REACH + gaps.rounding[0])
    yield causes.LOCAL_MAXIMUM, lower & peak
    yield causes.MINIMUM, lower & trough
    yield causes.WRONG_BOUND, lower & ((at_low & (slope < _FLAT_SLOPE)) | (at_high & (slope > -_FLAT_SLOPE)))

    if criterion.traits.can_be_infinite and (infinite := lower & np.isinf(theta)).any():
        top = np.where(theta[:, None] > 0, criterion.bank.n_categories - 1, 0)
        yield causes.ALL_TOP, infinite & np.all((criterion.codes == top) | (criterion.codes < 0), axis=1)
        if limit := claims.infinite_above_se:
            curvature = criterion.total("observed", np.where(np.isfinite(best), best, np.nan))
            yield causes.FLAT_PEAK, infinite & (curvature < limit**-2) & (np.sign(theta) == np.sign(best))
            yield causes.FLAT_TAIL, infinite & np.isfinite(criterion.log_likelihood(np.where(infinite, theta, 0)))
    yield causes.NOT_CONVERGED, (lower | np.isnan(theta)) & (gaps.flags & Flag.NOT_CONVERGED > 0)
    yield causes.FLAT, lower & flat
    if claims.hessian_step:  # it takes its derivatives numerically
        yield causes.NOISY_SLOPE, lower & (np.abs(slope) < arithmetic.rounding_noise(criterion, point) / _GRADIENT_STEP)


def _se_evidence(gaps: _Differing, theta_causes: Names) -> Evidence:
    claims, criterion = gaps.claims, gaps.criterion
    if claims.se == "exact":
        spread = sampling_sd(criterion, gaps.theta, claims)
        yield causes.EXACT_SE, gaps.has_se(spread - gaps.precision, spread + gaps.precision)
        return
    if criterion.traits.is_posterior_mean:
        yield from _grid_evidence(gaps, "se")
        yield np.where(gaps.requested, causes.REQUESTED, causes.TOLERANCE), gaps.has_se(criterion.solve().se)
        return

    if gaps.rounding[1]:
        yield causes.TOLERANCE, ~gaps.requested & gaps.has_se(criterion.solve().se)

    def information(claimed: Claims) -> list[Floats]:
        return [_information(criterion, claimed, gaps.theta + side * gaps.precision) for side in (-1, 0, 1)]

    def gives(informations: list[Floats], noise: Any = 0.0) -> Flags:
        return gaps.has_se(*(np.maximum(value + side * noise, 0) ** -0.5 for value in informations for side in (-1, 1)))

    # From our formula to the program's, one difference at a time. The first that moves the SE is the cause.
    stage = Claims()
    values = information(stage)
    our_information = values[1]
    name = np.full(len(criterion), causes.FOLLOWS, dtype=object)
    yield np.where(gaps.requested & (theta_causes == ""), causes.REQUESTED, name), gives(values)
    for difference, changes in _differences(claims):
        before, values = values, information(stage := replace(stage, **changes))
        name[(name == causes.FOLLOWS) & ~np.isclose(values[1], before[1], rtol=_SE_EXACT, atol=0)] = difference
    yield name, gives(values)
    noise: Any = 0.0
    if step := claims.hessian_step:
        noise = arithmetic.rounding_noise(criterion, gaps.theta) / step**2
        values = [_information(criterion, stage, gaps.theta + step * np.maximum(gaps.theta, 1))]
        by_formula = np.abs(values[0] - our_information) > 10 * np.abs(gaps.se**-2.0 - values[0])
        yield np.where(by_formula & (name != causes.FOLLOWS), name, causes.NUMERICAL_HESSIAN), gives(values, noise)
    yield causes.NO_CURVATURE, ~np.isfinite(gaps.se) & (np.min(values, axis=0) <= noise)
    yield causes.PLACEHOLDER, (theta_causes == causes.CLIPPED) & (np.isnan(gaps.se) | np.isin(gaps.se, _STAND_INS))
    yield causes.NOT_CONVERGED, gaps.flags & Flag.NOT_CONVERGED > 0


def _differences(claims: Claims) -> Iterator[tuple[str, dict[str, Any]]]:
    """How the claimed SE departs from ours, the most serious first."""
    slips = {name: D for name in ("derivatives_omit_D", "weight_omits_D") if (D := getattr(claims, name))}
    if "derivatives_omit_D" in slips:
        yield causes.D_SLIP, slips
    if claims.se == "sandwich":
        yield causes.SANDWICH, {"se": claims.se}
    if claims.jeffreys_curvature:
        yield causes.WEIGHT_CURVATURE, {"jeffreys_curvature": True, "wle": claims.wle}
    if claims.se == "observed":
        yield causes.OBSERVED, {"se": claims.se}
    if "weight_omits_D" in slips:
        yield causes.D_SLIP, slips


def _information(criterion: Criterion, claims: Claims, theta: Floats) -> Floats:
    """1/SE² at θ, by the claimed formula."""
    omitted = (claims.derivatives_omit_D or 1.0) ** 2
    information = criterion.total("observed" if claims.se == "observed" else "information", theta) / omitted
    weighted = _claimed(criterion, claims)[0]
    adds_curvature = claims.se == "sandwich" or (claims.jeffreys_curvature and weighted.has_jeffreys_weight)
    if isinstance(criterion.prior, Normal):
        added = criterion.prior.sd**-2.0
    elif adds_curvature and not isinstance(criterion.prior, Uniform):
        if claims.weight_omits_D:
            weighted = replace(weighted, bank=_without_D(criterion.bank, claims.weight_omits_D), known=None)
        added = weighted.weight_curvature(theta) / omitted
    else:
        added = 0.0
    return np.asarray((information + added) ** 2 / information if claims.se == "sandwich" else information + added)


def _without_D(bank: ItemBank, D: float) -> ItemBank:
    return bank.remember(("without D", D), lambda: ItemBank.from_frame(bank.to_frame(D=D).assign(D=1.0)))
