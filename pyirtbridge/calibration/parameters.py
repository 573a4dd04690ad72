"""What is estimated: a row of slots for each item and one for the latent distribution, and the free ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.calibration.sample import ANCHOR, Sample, bank_of
from pyirtbridge.errors import InputError
from pyirtbridge.items import MODELS, Cumulative, Curves, DivideByTotal, Form, ItemBank, Logits, Model, latent_of
from pyirtbridge.priors import Histogram, Normal

SLOPE, GUESSING = 0, 2  # an item's slots: the slope, the intercepts, then a 3PL item's c
LATENT, MEAN, SD = -1, 0, 1  # the last row, and its slots
FIXED = -1
UNIT_SLOPE = ("Rasch", "PCM")

STEEPEST = 50.0  # the limit of a slope, for each latent SD
_HIGHEST_GUESSING = 0.95
_IMAGINARY = 1e-30  # the complex step, which differentiates a formula with no rounding error


@dataclass(frozen=True, eq=False)
class Kind:
    """The estimated items that share a model and a number of categories. Their slots are [slot, ..., item]."""

    name: str
    n_categories: int
    items: Ints

    @property
    def model(self) -> Model:
        return MODELS["1PL" if self.name == "Rasch" else self.name]

    @property
    def width(self) -> int:
        return self.n_categories + (self.name == "3PL")

    @cached_property
    def multiples(self) -> Floats:
        """How many times the slope is in each logit."""
        k = np.arange(1.0, self.n_categories)
        return k if self.model.family is DivideByTotal else np.ones_like(k)

    def slots(self, values: Floats) -> Floats:
        return values[self.items, : self.width].T

    def logits(self, slots: Any) -> Logits:
        lower = slots[GUESSING] if self.name == "3PL" else 0 * slots[SLOPE]
        return Logits([k * slots[SLOPE] for k in self.multiples.tolist()], list(slots[1 : self.n_categories]), lower)

    def curves(self, values: Floats, theta: Floats) -> Curves:
        """As [category, item, θ]."""
        item = self.logits(self.slots(values)[..., None])
        lower = np.asarray(item.lower)
        slopes, intercepts = (np.array([0 * lower, *part]) for part in (item.slopes, item.intercepts))
        return self.model.family(theta[None], slopes, intercepts, lower, np.ones_like(lower))

    def by_slot(self, derivatives: Floats, theta: Floats) -> Floats:
        """Derivatives by the family's parameters, on the first axis, as derivatives by the slots."""
        slope = theta * np.einsum("x,x...->...", self.multiples, derivatives[: self.n_categories - 1])
        return np.concatenate([slope[None], derivatives[: self.width - 1]])

    def columns(self, slots: Any, form: Form, D: float) -> dict[str, Any]:
        """The items' parameters under the names that a bank table gives them."""
        written = self.model.write(self.logits(slots), form, D)
        return {name: value for name, value in written.items() if name != "D"}


def complex_steps(slots: Floats) -> Any:
    """The slots, each nudged in turn along a new second axis. `stepped` then gives a formula's derivatives."""
    nudges = np.eye(len(slots)).reshape(len(slots), len(slots), *[1] * (slots.ndim - 1))
    return slots[:, None] + 1j * _IMAGINARY * nudges


def stepped(result: Any) -> Floats:
    return np.imag(result) / _IMAGINARY


class Parameters:
    """The map between the free parameters x and the values[row, slot] that they fill.

    Attributes:
        index: the position in x of each slot, or FIXED. The slopes of all 1PL items share one.
        owner: the row of each free parameter.
    """

    def __init__(self, sample: Sample, latent: Normal | Histogram | None, D: float) -> None:
        self.sample, self.D = sample, D
        members: dict[tuple[str, int], list[int]] = {}
        for k, key in enumerate(zip(sample.models, sample.shape.n_categories.tolist(), strict=True)):
            members.setdefault(key, []).append(k)
        self.kinds = [Kind(*key, np.array(items)) for key, items in members.items() if key[0] != ANCHOR]
        models = np.array([*sample.models, "latent"])
        self.anchored = np.flatnonzero(models == ANCHOR)

        free = np.zeros((len(models), max([3, *(kind.width for kind in self.kinds)])), dtype=bool)
        for kind in self.kinds:
            free[kind.items, kind.name in UNIT_SLOPE : kind.width] = True
        if latent is None:
            free[LATENT, [MEAN, SD]] = len(self.anchored) > 0, np.isin(models, (ANCHOR, *UNIT_SLOPE)).any()
        self.sharing = np.flatnonzero(models == "1PL")
        free[self.sharing[1:], SLOPE] = False
        self.index = np.where(free, np.cumsum(free).reshape(free.shape) - 1, FIXED)
        self.index[self.sharing, SLOPE] = self.index[self.sharing[:1], SLOPE]
        self.free, self._own = self.index != FIXED, free
        self.owner = np.nonzero(free)[0]
        self.guessing = self.index[models == "3PL", GUESSING]
        self.slopes = np.unique(self.index[:LATENT, SLOPE][self.free[:LATENT, SLOPE]])

        stated = None if sample.anchors is None or latent else latent_of(sample.anchors, "prior (--prior)")
        self._latent = latent or (stated if isinstance(stated, Normal) else Normal())
        self.start = self._starting_values()
        self._check_count()
        self._check_unit_slope()

    def __len__(self) -> int:
        return len(self.owner)

    def values(self, x: Floats) -> Floats:
        return np.where(self.free, x[self.index], self.start)

    def packed(self, values: Floats) -> Floats:
        return values[self._own]

    def summed(self, by_slot: Floats) -> Floats:
        """Derivatives by the slots as derivatives by x."""
        return np.bincount(self.index[self.free], by_slot[self.free], len(self)).astype(float)

    def latent(self, values: Floats) -> Normal | Histogram:
        return Normal(values[LATENT, MEAN], values[LATENT, SD]) if self.free[LATENT].any() else self._latent

    def limits(self, values: Floats) -> tuple[Floats, Floats]:
        """The box that x stays in. The latent distribution stays near enough for a grid that was made for it."""
        mean, sd = values[LATENT, [MEAN, SD]]
        low, high = np.full((2, *values.shape), [[[-np.inf]], [[np.inf]]])
        low[:, SLOPE], high[:, SLOPE] = -STEEPEST / sd, STEEPEST / sd
        low[LATENT, :2], high[LATENT, :2] = (mean - sd, sd / 2), (mean + sd, sd * 1.5)
        low, high = self.packed(low), self.packed(high)
        low[self.guessing], high[self.guessing] = 0.0, _HIGHEST_GUESSING
        return low, high

    def ordered(self, values: Floats) -> Flags:
        """Whether each row gives every category a probability."""
        valid = np.ones(len(values), dtype=bool)
        for kind in self.kinds:
            if kind.model.family is Cumulative:
                valid[kind.items] = (np.diff(kind.slots(values)[1:], axis=0) < 0).all(axis=0)
        return valid

    def items(self, values: Floats) -> tuple[list[str], list[Logits]]:
        """The model and the logits of every item, anchors included."""
        found: dict[int, tuple[str, Logits]] = {}
        for kind in self.kinds:
            for k, slots in zip(kind.items.tolist(), kind.slots(values).T.tolist(), strict=True):
                found[k] = kind.model.name, kind.logits(slots)
        if (anchors := self.sample.anchors) is not None:
            for own, k in enumerate(self.anchored.tolist()):
                row = own, slice(1, anchors.n_categories[own])
                slopes, intercepts = anchors.slopes[row].tolist(), anchors.intercepts[row].tolist()
                found[k] = anchors.models[own], Logits(slopes, intercepts, anchors.lower[own], anchors.upper[own])
        return [found[k][0] for k in sorted(found)], [found[k][1] for k in sorted(found)]

    def bank(self, values: Floats) -> ItemBank:
        return bank_of(self.sample.shape.names, *self.items(values))

    def _starting_values(self) -> Floats:
        """Moderate slopes, and intercepts that roughly give the observed shares of the categories."""
        mean, sd = self._latent.mean, self._latent.sd
        if self.free[LATENT, SD] and not len(self.anchored):
            sd = 1 / self.D
        values = np.zeros(self.index.shape)
        values[LATENT, [MEAN, SD]] = mean, sd
        for kind in self.kinds:
            counts = self.sample.counts[kind.items, : kind.n_categories]
            slope = self.D if kind.name in UNIT_SLOPE else 1 / (sd * kind.multiples[-1] ** 0.5)
            if kind.model.family is DivideByTotal:
                intercepts = np.log(counts[:, 1:] / counts[:, :1])
            else:
                below, above = np.cumsum(counts, axis=1)[:, :-1], np.cumsum(counts[:, ::-1], axis=1)[:, -2::-1]
                if kind.name == "3PL":
                    guessing = np.minimum(0.2, above / (above + below) / 2)
                    values[kind.items, GUESSING] = guessing[:, 0]
                    above = above - guessing * (above + below)
                intercepts = np.log(above / below) * np.sqrt(1 + 0.35 * (slope * sd) ** 2)
            values[kind.items, SLOPE] = slope
            values[kind.items, 1 : kind.n_categories] = intercepts - slope * mean * kind.multiples
        return values

    def _check_unit_slope(self) -> None:
        """Rasch items join anchors that share one slope only if they have it too."""
        if (anchors := self.sample.anchors) is None or not set(self.sample.models) & set(UNIT_SLOPE):
            return
        slopes = anchors.slopes[:, 1]
        common = np.allclose(slopes, slopes[0]) and (len(slopes) > 1 or MODELS[anchors.models[0]].unit_slope)
        if common and not np.isclose(slopes[0], self.D, rtol=0.01):
            raise InputError(
                f"The anchors share the slope D·a = {slopes[0]:.6g}, but new Rasch and PCM items would have "
                f"{self.D:g}. Pass D={slopes[0]:.6g} (--D), or choose a model that estimates the slope."
            )

    def _check_count(self) -> None:
        if not len(self):
            raise InputError(
                "Every item is an anchor and the prior is given, so nothing is left to estimate. Leave out the "
                "prior to estimate the latent mean and SD."
            )
        shape = self.sample.shape
        if len(shape) < 20 and len(self) >= (patterns := np.prod(shape.n_categories.astype(float))):
            raise InputError(
                f"The model has {len(self)} parameters, but the {patterns:g} possible answer patterns can "
                f"determine only {patterns - 1:g}. Add items, or choose a simpler model."
            )
