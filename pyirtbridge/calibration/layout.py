"""Where each item's parameters lie among all, and which of them are fixed or equal."""

from collections import defaultdict

import numpy as np

from pyirtbridge.arrays import Ints
from pyirtbridge.calibration.constraints import leaders_of
from pyirtbridge.calibration.data import CalibrationData
from pyirtbridge.calibration.item_constraints import ItemConstraints, Peers
from pyirtbridge.calibration.item_sets import ItemSet
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import Model


class ItemLayout:
    """A parameter that the user constrains is made one of its model's own, so every constraint is linear.

    Attributes:
        sizes: each item's number of parameters.
        equal: the sets of positions that are equal, by the models or by the user. They may overlap.
        fixed: the value of each parameter that is fixed, or equal to a fixed one; else NaN.
    """

    def __init__(self, data: CalibrationData, D: float) -> None:
        self._names = data.shape.names
        stated = data.constraints if data.free is None else data.constraints[data.free.item]
        all_peers = stated.peers(data.models, data.shape.n_categories)
        parts = [(peers, *part) for peers in all_peers for part in _parameterised(peers, stated)]
        self.sizes = np.zeros(len(data.shape), dtype=np.intp)
        for peers, model, items in parts:
            self.sizes[items] = len(model.parameters(peers.n_categories))
        first, self.item_sets = np.cumsum(self.sizes) - self.sizes, list[ItemSet]()
        self.fixed = np.full(self.sizes.sum(), np.nan)
        self._item_at = np.repeat(np.arange(len(self.sizes)), self.sizes)

        shared = defaultdict[tuple[str, int, str, str], list[Ints]](list)
        for peers, model, items in parts:
            own = model.parameters(peers.n_categories)
            positions = first[items] + np.arange(len(own))[:, None]
            self.item_sets.append(ItemSet(model, peers.n_categories, own, items, positions))
            for parameter, row in zip(own, positions, strict=True):
                if parameter.constraint == "shared":
                    shared[model.name, peers.n_categories, peers.block, parameter.name].append(row)
                elif parameter.constraint == "fixed":
                    counts = np.maximum(data.counts[items, : peers.n_categories].T, 1)
                    self.fixed[row] = model.start(counts, 0.0, 1 / D, D)[parameter.name]
        self.equal = [np.concatenate(rows) for rows in shared.values()]
        self._add(stated, D)
        for item_set in self.item_sets:
            self._check_implied(item_set, stated)

    def _positions(self, name: str) -> Ints:
        """That of one parameter in each item, or −1."""
        found = np.full(len(self.sizes), -1)
        for item_set in self.item_sets:
            found[item_set.items] = item_set.by_name(item_set.positions).get(_own_name(name), -1)
        return found

    def _add(self, stated: ItemConstraints, D: float) -> None:
        for name, numbers in stated.equal.items():
            positions = self._positions(name)
            chosen = np.flatnonzero((numbers >= 0) & (positions >= 0))
            chosen = chosen[np.argsort(numbers[chosen], kind="stable")]
            if len(chosen):
                self.equal += np.split(positions[chosen], np.flatnonzero(np.diff(numbers[chosen])) + 1)
        leaders, by_model = leaders_of(len(self.fixed), self.equal), np.flatnonzero(~np.isnan(self.fixed))
        source = np.full(len(self.fixed), -1)  # for each leader, the position that gave it its value
        source[leaders[by_model]], self.fixed[leaders[by_model]] = by_model, self.fixed[by_model]
        for name, values in stated.fixed.items():
            positions, unit = self._positions(name), D if name == "a" else 1.0
            for item in np.flatnonzero(~np.isnan(values) & (positions >= 0)).tolist():
                leader = leaders[positions[item]]
                if source[leader] < 0:
                    source[leader], self.fixed[leader] = positions[item], values[item] * unit
                elif abs(self.fixed[leader] - values[item] * unit) > 1e-9:
                    other = self._item_at[source[leader]]
                    why = f"must equal that of item {self._names[other]!r}, which is" if other != item else "is also"
                    cause = "by its model" if source[leader] in by_model else "by another constraint"
                    raise InputError(
                        f"The constraints contradict each other: {name} of item {self._names[item]!r} is fixed at "
                        f"{values[item]:g}, but {why} held at {self.fixed[leader] / unit:g} {cause}. Keep one value, "
                        "or choose a model that leaves it free."
                    )
        self.fixed = self.fixed[leaders]

    def _check_implied(self, item_set: ItemSet, stated: ItemConstraints) -> None:
        """A constrained column that is none of the model's parameters follows from other constrained ones."""
        own = item_set.by_name(self.fixed[item_set.positions])
        for name, flags in stated.constrained().items():
            if _own_name(name) in own or not (chosen := flags[item_set.items]).any():
                continue
            items = listed(self._names[item] for item in item_set.items[chosen])
            if not item_set.model.shares_steps(item_set.n_categories):
                raise InputError(
                    f"Item {items} has constraints on both {name} and {name.replace('intercept', 'b')}, which are one "
                    "parameter in two forms. Keep one."
                )
            implied = -np.sum([own[each.name] for each in item_set.parameters if each.role == "step"], axis=0)
            given = stated.fixed.get(name, np.full(len(flags), np.nan))[item_set.items]
            if not (np.abs(given - implied)[chosen] < 1e-9).all():
                value = "" if np.isnan(implied[0]) else f", as {implied[0]:.10g}"
                raise InputError(
                    f"The steps of item {items} sum to 0, so {name} follows from the others{value}. Leave out the "
                    "constraint on one step."
                )


def _own_name(column: str) -> str:
    return "slope" if column == "a" else column


def _parameterised(peers: Peers, stated: ItemConstraints) -> list[tuple[Model, Ints]]:
    """The items by the parameters that their constraints need. Those that share steps need the same."""
    constrained = {name: flags[peers.items] for name, flags in stated.constrained().items()}
    names, flags = np.array(list(constrained)), np.array(list(constrained.values())).T
    if not constrained:
        return [(peers.model, peers.items)]
    if peers.model.shares_steps(peers.n_categories):
        flags[:] = flags.any(axis=0)
    patterns, which = np.unique(flags, axis=0, return_inverse=True)
    models = [peers.model.estimating(set(names[pattern]), peers.n_categories) for pattern in patterns]
    kinds = np.array([models.index(model) for model in models])[which]
    return [(models[kind], peers.items[kinds == kind]) for kind in np.unique(kinds)]
