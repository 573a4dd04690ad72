"""Selection rules. A rule gives each item a merit, as [person, item], and the highest available one is chosen.

An item of merit −inf is never chosen. To add a rule, write its function and enter it in `RULES`.
Below, L is the likelihood of the answers so far.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, Ints, in_order
from pyirtbridge.cat.state import State
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank, check_stated, latent_of, locations
from pyirtbridge.jit import lean_kernel
from pyirtbridge.likelihood import (
    UNBOUNDED,
    Grid,
    Quadrature,
    category_curves,
    discrete_grid,
    layout_of,
    prior_nodes,
    rows_of,
    weigh,
)
from pyirtbridge.priors import Jeffreys, Prior, Uniform
from pyirtbridge.scoring import CONVENTIONS, check_convention

if TYPE_CHECKING:
    from pyirtbridge.cat.design import Design

Rule = Callable[[State], Floats]

TIE = 1e-12  # merits this close, relatively, are equal, and the bank's order decides
_LIKELIHOOD_RANGE = np.array([-4.0, 4.0])  # in latent SDs; a likelihood alone need not have a finite integral
_NEGLIGIBLE = 1e-40  # prior mass at a node


def information(state: State) -> Floats:
    """Fisher information at the estimate (Birnbaum, 1968). catR: MFI."""
    return state.information


def nearest_b(state: State) -> Floats:
    """The b nearest the estimate (Urry, 1970); for a polytomous item, its mean threshold. catR: bOpt."""
    return -np.abs(state.theta[:, None] - locations(state.bank))


def random(state: State) -> Floats:
    return state.uniforms()


def weighted_information(state: State, nodes: "Nodes", weights: Floats) -> Floats:
    """∫ I·L (Veerkamp and Berger, 1997) or ∫ I·L·prior (van der Linden, 1998). catR: MLWI and MPWI."""
    return weights @ nodes.information


def kullback_leibler(state: State, nodes: "Nodes", weights: Floats) -> Floats:
    """∫ KL(P(estimate) ‖ P(t))·L(t), or times the prior too (Chang and Ying, 1996). catR: KL and KLP."""
    p = _chances(state)
    return _by_item(state.bank, p * (np.log(p) - weights @ nodes.log_p))


def posterior_variance(state: State, nodes: "Nodes", weights: Floats) -> Floats:
    """The expected fall in the posterior variance (van der Linden, 1998). catR: MEPV.

    Each answer is weighted by its posterior predictive probability; with like="catR", as there, by its
    probability at the estimate.
    """
    gap = nodes.theta - (weights @ nodes.theta)[:, None]
    mass = np.maximum(weights @ nodes.p, 1e-300)
    shift = (weights * gap) @ nodes.p / mass
    if state.design.like != "catR":
        return _by_item(state.bank, mass * shift**2)
    spread = weights * gap**2
    variances = spread @ nodes.p / mass - shift**2
    return spread.sum(axis=1, keepdims=True) - _by_item(state.bank, _chances(state) * variances)


@dataclass(frozen=True, eq=False)
class Nodes:
    """A grid over a prior, with the bank's curves on it as [node, item] or [node, category of an item]."""

    bank: ItemBank
    grid: Grid

    @property
    def theta(self) -> Floats:
        return self.grid.nodes

    @cached_property
    def information(self) -> Floats:
        return self.bank.item_information(self.theta)

    @cached_property
    def log_p(self) -> Floats:
        return category_curves(self.bank, "log_p", self.theta)[1:].T

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)


@dataclass(frozen=True)
class Weighted:
    """A rule that averages over the posterior or the likelihood. Before any answer it is maximum information."""

    merit: Callable[[State, Nodes, Floats], Floats]
    with_prior: bool

    def __call__(self, state: State) -> Floats:
        if state.step == 0:
            return state.information
        bank = state.bank
        prior, quadrature = self.measure(bank, state.design)
        nodes = bank.remember(("selection", prior, quadrature), lambda: _nodes(bank, prior, quadrature))
        rows, weights = rows_of(bank, state.patterns), np.empty((len(state), len(nodes.theta)))
        _posteriors(nodes.grid, rows.rows, rows.n_rows, weights)
        return self.merit(state, nodes, weights / weights.sum(axis=1, keepdims=True))

    def measure(self, bank: ItemBank, design: "Design") -> tuple[Prior, Quadrature | None]:
        """The prior that the rule integrates over, flat for a likelihood, and the grid if it is not exact."""
        quadrature = design.quadrature
        if quadrature is not None and quadrature.span is not None:
            low, high = quadrature.span
            check_stated(bank, "quadrature", low, high, [design.prior])
        if quadrature is None and design.like:
            quadrature = CONVENTIONS[design.like].quadrature
            check_convention(bank, design.like, "quadrature", quadrature.span, design.prior)
        if self.with_prior:
            return design.prior_for(bank), quadrature
        ends = np.array(design.bounds or UNBOUNDED) if quadrature is None else quadrature.nodes[[0, -1]]
        if not np.isfinite(ends).all():
            latent = latent_of(bank, "finite bounds (--bounds), between which the likelihood is integrated")
            ends = np.where(np.isfinite(ends), ends, latent.mean + latent.sd * _LIKELIHOOD_RANGE)
        return Uniform(*ends), quadrature


RULES: dict[str, Rule] = {
    "information": information,
    "nearest_b": nearest_b,
    "likelihood_information": Weighted(weighted_information, with_prior=False),
    "posterior_information": Weighted(weighted_information, with_prior=True),
    "likelihood_kl": Weighted(kullback_leibler, with_prior=False),
    "posterior_kl": Weighted(kullback_leibler, with_prior=True),
    "posterior_variance": Weighted(posterior_variance, with_prior=True),
    "random": random,
}


def merits(state: State) -> Floats:
    """The merits under the design's rule. Those of a user's own rule are checked."""
    rule = state.design.selection
    if isinstance(rule, str):
        return RULES[rule](state)
    merit = np.asarray(_in_bank_order(rule(state), state.bank), dtype=float)
    if merit.shape not in (state.available.shape, (len(state.bank),)):
        raise InputError(
            f"The selection rule returned the shape {merit.shape}. Return a merit for each person and item of "
            f"the bank, {state.available.shape}."
        )
    merit = np.array(np.broadcast_to(merit, state.available.shape), order="C")
    if len(gaps := np.argwhere(np.isnan(merit) & state.available)):
        raise InputError(
            f"The selection rule gave item {state.bank.names[gaps[0, 1]]!r} the merit NaN. Return numbers."
        )
    return merit


def _in_bank_order(merit: Any, bank: ItemBank) -> Any:
    """Merits in a Series, or in a DataFrame's columns, go to the items that they name."""
    if not isinstance(merit, pd.Series | pd.DataFrame):
        return merit
    places = pd.Series(np.arange(merit.shape[-1]), merit.axes[-1])
    order = in_order("The selection rule's result", places, pd.Index(bank.names), "items")
    return merit.to_numpy()[..., order.to_numpy()]


def _nodes(bank: ItemBank, prior: Prior, quadrature: Quadrature | None) -> Nodes:
    if isinstance(prior, Jeffreys):
        raise InputError("A selection rule cannot average over the Jeffreys prior. Give a normal or uniform one.")
    theta, log_weights = prior_nodes(bank, prior, quadrature)
    kept = log_weights > np.log(_NEGLIGIBLE)
    return Nodes(bank, discrete_grid(bank, theta[kept], log_weights[kept]))


def _chances(state: State) -> Floats:
    """The probabilities at the estimate, as [person, category of an item]."""
    return np.maximum(category_curves(state.bank, "p", state.theta)[1:].T, 1e-300)


def _by_item(bank: ItemBank, values: Floats) -> Floats:
    first, counts = layout_of(bank).first - 1, bank.n_categories
    sums = np.zeros((len(values), len(bank)))
    for category in range(counts.max()):
        some = slice(None) if category < counts.min() else counts > category
        sums[:, some] += values[:, first[some] + category]
    return sums


@lean_kernel
def _posteriors(grid: Grid, rows: Ints, counts: Ints, weights: Floats) -> None:
    for person in range(len(counts)):
        weigh(grid, rows, person, counts[person], weights[person])


def best(merit: Floats, eligible: Flags) -> Ints:
    """Each person's eligible item with the highest merit, or −1 if none is eligible."""
    items = np.empty(len(merit), dtype=np.int32)
    _find_best(np.ascontiguousarray(merit), eligible, items)
    return items


def highest(merit: Floats, eligible: Flags) -> Floats:
    """That item's merit. It means nothing where no item is eligible."""
    return merit[np.arange(len(merit)), best(merit, eligible)]


@lean_kernel
def _find_best(merit: Floats, eligible: Flags, items: Ints) -> None:
    for person in range(len(merit)):
        leader, bar = -1, -np.inf
        for item in range(merit.shape[1]):
            value = merit[person, item]
            if (value > bar or leader < 0) and eligible[person, item]:
                leader, bar = item, value * (1 + TIE if value > 0 else 1 - TIE)
        items[person] = leader
