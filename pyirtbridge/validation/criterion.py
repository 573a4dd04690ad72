"""What an estimator maximises, evaluated straight from the models at any θ that another program returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.items import ItemBank, Quantity
from pyirtbridge.likelihood import Estimates, exact_sum
from pyirtbridge.priors import Jeffreys, Normal, Prior, Uniform
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring import METHODS, Estimator, Method, equation_of, log_likelihood

_BLOCK = 20_000
_NEAR = 0.2  # Warm's weight is integrated with a few nodes over less than this, and many beyond


@dataclass(frozen=True, eq=False)
class Criterion:
    """The log-likelihood plus the log of a weight, which is the prior or Warm's. Each θ is one a person."""

    bank: ItemBank
    codes: Ints
    method: str
    prior: Prior | None = None
    known: Estimates | None = None  # the exact estimates, if they need not be computed

    def __getitem__(self, people: Any) -> "Criterion":
        prior = self.prior[people] if isinstance(self.prior, Normal) else self.prior
        known = self.known and Estimates(*(column[people] for column in self.known))
        return replace(self, codes=self.codes[people], prior=prior, known=known)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def traits(self) -> Method:
        return METHODS[self.method]

    @property
    def name(self) -> str:
        if self.traits.uses_prior:
            return "log posterior"
        return "weighted log-likelihood" if self.method == "wle" else "log-likelihood"

    @property
    def exact_estimator(self) -> Estimator:
        """The method with no bounds, no grid and our own SE."""
        return Estimator(self.method, prior=self.prior).for_bank(self.bank)

    @property
    def has_jeffreys_weight(self) -> bool:
        return isinstance(self.prior, Jeffreys)

    @property
    def blank(self) -> Flags:
        return np.all(self.codes < 0, axis=1)

    def solve(self, estimator: Estimator | None = None, workers: int | None = None) -> Estimates:
        """Our estimates: the exact ones, unless another estimator is given."""
        if estimator is None and self.known is not None:
            return self.known
        chosen = self.exact_estimator if estimator is None else estimator

        def work(people: slice) -> Estimates:
            return chosen.for_rows(people).estimate(self.bank, Patterns(self.codes[people]))

        return Estimates(*parallel.joined(work, parallel.blocks(len(self), _BLOCK), workers))

    def total(self, quantity: Quantity, theta: Floats) -> Floats:
        """A quantity of `Curves`, summed over the items that each person answered."""
        return exact_sum(self.bank, quantity, Patterns(self.codes), theta)

    def log_likelihood(self, theta: Floats) -> Floats:
        """At ±inf, the limit."""
        answers = np.where(self.codes < 0, np.nan, self.codes)
        return log_likelihood(self.bank, answers, theta, first_category=0).to_numpy(copy=True)

    def slope(self, theta: Floats) -> Floats:
        """The estimating equation."""
        return self.total("score", theta) + self.weight_slope(theta)

    def weight_slope(self, theta: Floats) -> Floats:
        if isinstance(self.prior, Normal):
            return np.asarray((self.prior.mean - theta) / self.prior.sd**2)
        penalty = equation_of(self.method, self.prior).penalty(self.bank, Patterns(self.codes), theta)
        return penalty + np.zeros(len(self))

    def weight_curvature(self, theta: Floats) -> Floats | float:
        """Minus the second derivative of the log of Warm's or the Jeffreys weight; 0 without either."""
        return equation_of(self.method, self.prior).penalty_curvature(self.bank, Patterns(self.codes), theta)

    def rise(self, start: Floats, end: Floats) -> Floats:
        """How much higher the criterion is at `end` than at `start`. Warm's is known only in this form."""
        rise = self.log_likelihood(end) - self.log_likelihood(start)
        if self.method == "wle":
            near = np.abs(end - start) < _NEAR
            for rows, nodes in ((near, 3), (~near, 64)):
                if rows.any():
                    rise[rows] += self[rows]._integrated_weight(start[rows], end[rows], nodes)
        elif self.has_jeffreys_weight:
            rise += 0.5 * np.log(self.total("information", end) / self.total("information", start))
        elif isinstance(self.prior, Normal | Uniform):
            rise += self.prior.log_density(end) - self.prior.log_density(start)
        return rise

    def _integrated_weight(self, start: Floats, end: Floats, count: int) -> Floats:
        nodes, weights = np.polynomial.legendre.leggauss(count)
        half = (end - start) / 2
        return half * (weights @ np.array([self.weight_slope(start + half * (1 + node)) for node in nodes]))
