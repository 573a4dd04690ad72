"""Fixed grids for EAP, as other programs use them. Without one, EAP is the integral itself."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, finite, number_text, whole
from pyirtbridge.errors import InputError
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Prior, parse_call

MOST_NODES = 100_000
_MOST_HERMITE_NODES = 300  # beyond this the weights underflow


@checked
@dataclass(frozen=True, init=False, repr=False)
class Quadrature:
    """Nodes of your own, weighted by the prior's density.

    With `weights`, those are the prior's masses at the nodes, as BILOG-MG and PARSCALE print them, and they take
    the place of the prior. `even`, `trapezoid` and `gauss_hermite` make the usual rules.
    """

    text: str
    nodes: Floats = field(compare=False)
    masses: Histogram | None = field(compare=False)
    _widths: Floats = field(compare=False)
    _standardised: bool = field(compare=False)

    def __init__(self, nodes: ArrayLike, weights: ArrayLike | None = None) -> None:
        points = finite("nodes", nodes)
        _check_count(points.size, MOST_NODES)
        masses = None if weights is None else Histogram(points, weights)
        points = np.sort(points)
        text = f"nodes({', '.join(map(number_text, points))})" if masses is None else str(masses)
        vars(self).update(text=text, nodes=points, masses=masses, _widths=np.ones(len(points)), _standardised=False)

    @classmethod
    def even(cls, low: float, high: float, n: int) -> Quadrature:
        """`n` equally spaced nodes from `low` to `high`, each weighted by the prior's density."""
        return cls._spaced("even", low, high, n, end_weight=1.0)

    @classmethod
    def trapezoid(cls, low: float, high: float, n: int) -> Quadrature:
        """As `even`, with the weights of the two ends halved."""
        return cls._spaced("trapezoid", low, high, n, end_weight=0.5)

    @classmethod
    def gauss_hermite(cls, n: int) -> Quadrature:
        """The `n` Gauss-Hermite nodes of the normal prior."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(_check_count(n, _MOST_HERMITE_NODES))
        rule = cls(nodes)
        vars(rule).update(text=f"gauss_hermite({n:g})", _widths=weights, _standardised=True)
        return rule

    @classmethod
    def _spaced(cls, name: str, low: float, high: float, n: int, end_weight: float) -> Quadrature:
        if not np.diff(finite("An end of the quadrature", [low, high]))[0] > 0:
            raise InputError(f"The quadrature runs from {low:g} to {high:g}. Give low, high, then the node count.")
        rule = cls(np.linspace(low, high, _check_count(n, MOST_NODES)))
        rule._widths[[0, -1]] = end_weight
        vars(rule).update(text=f"{name}({number_text(low)}, {number_text(high)}, {n:g})")
        return rule

    @classmethod
    def parse(cls, text: str | Quadrature) -> Quadrature:
        """A quadrature from itself or from the text that it prints as, such as "even(-4, 4, 40)"."""
        if isinstance(text, Quadrature):
            return text
        match parse_call(text):
            case ("even" | "trapezoid" as name, [_, _, _] as numbers):
                return getattr(cls, name)(*numbers)
            case ("gauss_hermite" | "gauss-hermite", [n]):
                return cls.gauss_hermite(n)  # type: ignore[arg-type]  # checked to be whole
            case ("nodes", numbers):
                return cls(numbers)
            case ("histogram", numbers):
                return cls(numbers[::2], numbers[1::2])
        raise InputError(
            f"The quadrature is {text!r}. Give even(low, high, n), trapezoid(low, high, n), gauss_hermite(n), "
            "nodes(x1, x2, ...) or histogram(node: weight, ...)."
        )

    @property
    def span(self) -> tuple[float, float] | None:
        """The lowest and the highest node; None for nodes that follow the prior."""
        return None if self._standardised else (float(self.nodes[0]), float(self.nodes[-1]))

    def under(self, prior: Prior) -> tuple[Floats, Floats]:
        """The nodes and their log weights. They leave out a prior that differs by person."""
        log_widths = np.log(self._widths)
        if self._standardised:
            if not isinstance(prior, Normal) or prior.n_people is not None:
                raise InputError(
                    f"Gauss-Hermite nodes need one normal prior for everyone, but the prior is {prior}. "
                    "Use even nodes, or leave the quadrature out for the exact integral."
                )
            return prior.mean + prior.sd * self.nodes, log_widths
        if isinstance(prior, Jeffreys) or prior.n_people is not None:
            return self.nodes, log_widths
        log_weights = log_widths + prior.log_density(self.nodes)
        if not np.isfinite(log_weights).any():
            raise InputError(f"No node of {self} lies within the prior {prior}. Make their ranges overlap.")
        return self.nodes, log_weights

    def __repr__(self) -> str:
        return self.text


def _check_count(n: float, most: int) -> int:
    return whole("The quadrature's number of nodes", n, 2, most)
