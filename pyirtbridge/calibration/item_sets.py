"""Items that share a model and a number of categories, so that their curves and derivatives are computed together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.calibration.complex_step import difference_steps, differentiate
from pyirtbridge.items import Curves, Form, Logits, Model, Parameter

_LARGEST_SCORE = 1e30  # of an asymptote near 0 or 1, where one answer is all but impossible


@dataclass(frozen=True, eq=False)
class ItemSet:
    """`values` are those of all parameters; `own` are this set's, as [parameter, ..., item], perhaps complex."""

    model: Model
    n_categories: int
    parameters: list[Parameter]
    items: Ints
    positions: Ints  # [parameter, item], among all parameters

    @property
    def has_asymptotes(self) -> bool:
        """If so, an item's likelihood is skewed, and may have several peaks."""
        return any(parameter.role == "asymptote" for parameter in self.parameters)

    @property
    def blocks(self) -> tuple[Ints, slice]:
        """The index of the items' [item, parameter, parameter] in a block-diagonal matrix."""
        return self.positions.T, slice(len(self.parameters))

    def subset(self, chosen: Flags | Ints) -> ItemSet:
        return replace(self, items=self.items[chosen], positions=self.positions[:, chosen])

    def by_name(self, own: Any) -> dict[str, Any]:
        return {parameter.name: value for parameter, value in zip(self.parameters, own, strict=True)}

    def assign(self, values: Floats, by_name: Any) -> None:
        for parameter, positions in zip(self.parameters, self.positions, strict=True):
            values[positions] = by_name[parameter.name]

    def logits(self, own: Any) -> Logits:
        return self.model.logits(self.by_name(own))

    def columns(self, own: Any, form: Form, D: float) -> dict[str, Any]:
        """The items' parameters under the names that a bank table gives them."""
        written = self.model.columns(self.by_name(own), form, D)
        return {name: value for name, value in written.items() if name != "D"}

    def _coefficients(self, own: Any) -> Any:
        """The logits' slopes, their intercepts, and the two asymptotes, along the first axis."""
        item = self.logits(own)
        result = np.empty((2 * self.n_categories, *own.shape[1:]), own.dtype)
        for k, coefficient in enumerate([*item.slopes, *item.intercepts, item.lower, item.upper]):
            result[k] = coefficient
        return result

    def curves(self, values: Floats, theta: Floats) -> Curves:
        """As [category, item, θ]."""
        coefficients = self._coefficients(values[self.positions])[..., None]
        logits = np.zeros((2, self.n_categories, len(self.items), 1))  # category 0 has the logit 0
        logits[:, 1:] = coefficients[:-2].reshape(logits[:, 1:].shape)
        return self.model.family(theta[None], logits[0], logits[1], coefficients[-2], coefficients[-1])

    def _jacobian(self, own: Floats) -> Floats:
        """∂coefficient/∂parameter as [item, parameter, coefficient]."""
        return np.ascontiguousarray(differentiate(self._coefficients, own).T)

    def _chain_rule(self, jacobian: Floats, derivatives: Floats, theta: Floats) -> Floats:
        """Derivatives [logit or asymptote, any, item, θ] as derivatives [item, parameter, any, θ]."""
        n_logits, (count, _, n_items, n_nodes) = self.n_categories - 1, derivatives.shape
        by_coefficient = np.empty((n_items, n_logits + count, *derivatives.shape[1::2]))
        by_item = derivatives.transpose(2, 0, 1, 3)
        np.multiply(by_item[:, :n_logits], theta, out=by_coefficient[:, :n_logits])  # a slope multiplies θ
        by_coefficient[:, n_logits:] = by_item
        result = jacobian[..., : n_logits + count] @ by_coefficient.reshape(n_items, n_logits + count, -1)
        return result.reshape(n_items, len(self.parameters), -1, n_nodes)

    def scores(self, values: Floats, curves: Curves, theta: Floats) -> Floats:
        """∂log P/∂parameter as [item, parameter, category, θ]."""
        derivatives = curves.parameter_score if self.has_asymptotes else curves.logit_score
        scores = self._chain_rule(self._jacobian(values[self.positions]), derivatives, theta)
        return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE, out=scores)

    def observed_information(self, values: Floats, curves: Curves, theta: Floats, counts: Floats) -> Floats:
        """−∂²(Σ counts·log P) as [item, parameter, parameter]."""
        own = values[self.positions]
        jacobian = self._jacobian(own)
        with np.errstate(over="ignore", invalid="ignore"):  # only for an asymptote at 0 or 1
            curvature = np.nan_to_num(curves.parameter_curvature(counts)).clip(-(_LARGEST_SCORE**2), _LARGEST_SCORE**2)
        half = self._chain_rule(jacobian, curvature, theta)
        information = self._chain_rule(jacobian, half.transpose(2, 1, 0, 3), theta).sum(axis=-1)

        # One more term, which is 0 if the logits are linear in the parameters.
        by_node = (curves.parameter_score * counts).sum(axis=1)
        gradient = np.concatenate([by_node[: self.n_categories - 1] @ theta, by_node.sum(axis=-1)])
        for k, step in enumerate(difference_steps(own)):
            moved = own.copy()
            moved[k] += step
            change = (self._jacobian(moved) - jacobian)[..., : len(gradient)]
            information[:, k] -= np.einsum("ipc,ci->ip", change, gradient) / step[:, None]
        return information
