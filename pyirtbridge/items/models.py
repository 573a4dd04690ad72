"""The response models: how each one's row in a bank table becomes logits, and back."""

import re
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import isfinite
from typing import Literal, NamedTuple, NoReturn

import numpy as np

from pyirtbridge.errors import InputError, choose
from pyirtbridge.items.families import Cumulative, Curves, DivideByTotal, Logistic

Form = Literal["threshold", "intercept"]

PARAMETER = re.compile(r"[abcdD]|slope\d*|intercept\d*|[bt][1-9]\d*")
MOST_CATEGORIES = 127


class Logits(NamedTuple):
    """One item as its family takes it: a slope and an intercept for each category from 1 on."""

    slopes: list[float]
    intercepts: list[float]
    lower: float = 0.0
    upper: float = 1.0


class Row:
    """The filled parameter cells of one item. A model takes those that it uses, and none may be left."""

    def __init__(self, place: str, cells: dict[str, float]) -> None:
        self.place, self.cells = place, {name: value for name, value in cells.items() if value == value}

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{self.place}: {reason}.")

    def take(self, column: str, default: float | None = None) -> float:
        value = self.cells.pop(column, default)
        if value is None:
            self.refuse(f"{column} is blank or NaN. Fill it in, or remove the item")
        if not isfinite(value):
            self.refuse(f"{column} is {value}. Give a finite number")
        return value

    def take_series(self, stem: str) -> list[float]:
        """The columns stem1, stem2, ... up to the last one filled."""
        numbers = [name[len(stem) :] for name in self.cells if name.startswith(stem)]
        last = max((int(number) for number in numbers if number.isdigit()), default=1)
        if last >= MOST_CATEGORIES:
            self.refuse(f"{stem}{last} passes the limit of {MOST_CATEGORIES} categories. Merge some")
        return [self.take(f"{stem}{k}") for k in range(1, max(last, 1) + 1)]

    @property
    def form(self) -> Form:
        stated = any(name.startswith(("slope", "intercept")) for name in self.cells)
        return "intercept" if stated and not {"b", "b1"} & self.cells.keys() else "threshold"


@dataclass(frozen=True)
class Model:
    """A model with one slope: a·D in threshold form. `unit_slope` lets the slope be left out, as 1."""

    name: str
    family: type[Curves]
    unit_slope: bool = False

    def read(self, row: Row) -> Logits:
        raise NotImplementedError

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        raise NotImplementedError

    def _read_slope(self, row: Row) -> float:
        column = "a" if row.form == "threshold" else "slope"
        slope = row.take(column, 1.0 if self.unit_slope else None)
        if slope == 0:
            row.refuse(f"{column} is 0, so the item says nothing about θ. Remove it")
        return slope * row.take("D") if column == "a" else slope

    @staticmethod
    def _write_slope(slope: float, form: Form, D: float) -> dict[str, float]:
        return {"a": slope / D, "D": D} if form == "threshold" else {"slope": slope}


@dataclass(frozen=True)
class Dichotomous(Model):
    asymptotes: str = ""

    def read(self, row: Row) -> Logits:
        form, slope = row.form, self._read_slope(row)
        column = "b" if form == "threshold" else "intercept"
        value = row.take(f"{column}1" if f"{column}1" in row.cells else column)
        lower = row.take("c") if "c" in self.asymptotes else 0.0
        upper = row.take("d") if "d" in self.asymptotes else 1.0
        if not 0 <= lower < upper <= 1:
            row.refuse(
                f"c is {lower:g} and d is {upper:g}, but the asymptotes are probabilities with 0 ≤ c < d ≤ 1. "
                "Check that neither is a percentage, a logit or an intercept"
            )
        return Logits([slope], [-slope * value if form == "threshold" else value], lower, upper)

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        slope, intercept = item.slopes[0], item.intercepts[0]
        location = {"b": -intercept / slope} if form == "threshold" else {"intercept": intercept}
        asymptotes = dict(zip(self.asymptotes, (item.lower, item.upper), strict=False))
        return self._write_slope(slope, form, D) | location | asymptotes


@dataclass(frozen=True)
class Ordinal(Model):
    """Thresholds are b1, b2, ..., or a location b plus the steps t1, t2, ... (`with_steps` writes those)."""

    with_steps: bool = False

    def _read_thresholds(self, row: Row) -> list[float]:
        if "b" not in row.cells or "b1" in row.cells:
            return row.take_series("b")
        location = row.take("b")
        return [location + step for step in row.take_series("t")]

    def _write_thresholds(self, thresholds: list[float]) -> dict[str, float]:
        if not self.with_steps:
            return series("b", thresholds)
        location = float(np.mean(thresholds))
        return {"b": location} | series("t", [threshold - location for threshold in thresholds])


class Graded(Ordinal):
    def read(self, row: Row) -> Logits:
        form, slope = row.form, self._read_slope(row)
        given = self._read_thresholds(row) if form == "threshold" else row.take_series("intercept")
        intercepts = [-slope * b for b in given] if form == "threshold" else given
        if any(later >= earlier for earlier, later in pairwise(intercepts)):
            order = "ascend" if form == "threshold" and slope > 0 else "descend"
            row.refuse(
                f"the {form}s {', '.join(f'{value:g}' for value in given)} are out of order, which gives a "
                f"category no probability or a negative one. They must {order}, as the intercepts −D·a·b "
                "must decrease. Reorder them or, if they are partial credit steps, name the model GPCM"
            )
        return Logits([slope] * len(intercepts), intercepts)

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        slope = item.slopes[0]
        if form == "intercept":
            return {"slope": slope} | series("intercept", item.intercepts)
        return self._write_slope(slope, form, D) | self._write_thresholds([-d / slope for d in item.intercepts])


class PartialCredit(Ordinal):
    def read(self, row: Row) -> Logits:
        form, slope = row.form, self._read_slope(row)
        if form == "threshold":
            intercepts = [-slope * total for total in accumulate(self._read_thresholds(row))]
        else:
            base = row.take("intercept0", 0.0)
            intercepts = [value - base for value in row.take_series("intercept")]
        return Logits([slope * k for k in range(1, len(intercepts) + 1)], intercepts)

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        slope = item.slopes[0]
        if form == "intercept":
            return {"slope": slope} | series("intercept", item.intercepts)
        thresholds = [(earlier - later) / slope for earlier, later in pairwise([0.0, *item.intercepts])]
        return self._write_slope(slope, form, D) | self._write_thresholds(thresholds)


class Nominal(Model):
    """A slope and an intercept for each category, whatever the form. D does not apply."""

    def read(self, row: Row) -> Logits:
        base_slope, base_intercept = row.take("slope0", 0.0), row.take("intercept0", 0.0)
        slopes = [value - base_slope for value in row.take_series("slope")]
        intercepts = [row.take(f"intercept{k}") - base_intercept for k in range(1, len(slopes) + 1)]
        if not any(slopes):
            row.refuse("every category has the same slope, so the item says nothing about θ. Remove it")
        return Logits(slopes, intercepts)

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        return series("slope", item.slopes) | series("intercept", item.intercepts)


def series(stem: str, values: list[float]) -> dict[str, float]:
    return {f"{stem}{k}": value for k, value in enumerate(values, start=1)}


MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        Dichotomous("1PL", Logistic, unit_slope=True),
        Dichotomous("2PL", Logistic),
        Dichotomous("3PL", Logistic, asymptotes="c"),
        Dichotomous("4PL", Logistic, asymptotes="cd"),
        Graded("GRM", Cumulative),
        PartialCredit("GPCM", DivideByTotal),
        PartialCredit("PCM", DivideByTotal, unit_slope=True),
        PartialCredit("RSM", DivideByTotal, unit_slope=True, with_steps=True),
        Nominal("NRM", DivideByTotal),
    )
}
ALIASES = {"rasch": "1PL", "graded": "GRM", "nominal": "NRM"}


def model_named(name: object, argument: str) -> Model:
    return MODELS[choose(argument, ALIASES.get(str(name).strip().lower(), name), MODELS)]
