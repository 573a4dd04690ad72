"""The response models: how each one's row in a bank table becomes logits and back, and what calibration estimates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import inf, isfinite
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.errors import InputError, choose
from pyirtbridge.items.families import Cumulative, Curves, DivideByTotal, Logistic

Form = Literal["threshold", "intercept"]
Constraint = Literal["free", "fixed", "shared"]
Values = Mapping[str, Any]  # parameters by name, each a number or an array over items

PARAMETER = re.compile(r"[abcdD]|slope\d*|intercept\d*|[bt][1-9]\d*")
MOST_CATEGORIES = 127

_LOGISTIC_VARIANCE_RATIO = 0.35  # 1/1.7²: a normal spread of s logits flattens a curve by about √(1 + 0.35·s²)


class Logits(NamedTuple):
    """One item as its family takes it: a slope and an intercept for each category from 1 on."""

    slopes: list[float]
    intercepts: list[float]
    lower: float = 0.0
    upper: float = 1.0


class Parameter(NamedTuple):
    """One parameter that calibration estimates, named as a column of a bank table.

    Attributes:
        role: a "slope" multiplies θ, an "asymptote" is a probability, and any other is a "location".
        constraint: "fixed" keeps its starting value, and "shared" makes it equal in all items of the model.
        limits: the range of its estimate. A slope's is also limited by the latent SD.
    """

    name: str
    role: Literal["slope", "location", "asymptote"] = "location"
    constraint: Constraint = "free"
    limits: tuple[float, float] = (-inf, inf)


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
    """A response model. `read` and `write` serve bank tables; `parameters`, `logits` and `start` serve calibration.

    Calibration differentiates `logits` and `write` by the complex step, so both must be plain arithmetic that also
    works on complex arrays.

    Attributes:
        family: the response function that takes its logits.
        slope: what calibration does with the slope, D·a. A fixed one has a = 1. Unless it is free, a bank table may
            leave it out, as 1.
        special_cases: the models that are nested in this one.
    """

    name: str
    family: type[Curves]
    slope: Constraint = "free"
    special_cases: tuple[str, ...] = ()
    can_be_calibrated: bool = True

    n_categories: ClassVar[int | None] = None  # if all its items have the same number
    has_ordered_categories: ClassVar[bool] = True

    def read(self, row: Row) -> Logits:
        raise NotImplementedError

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        raise NotImplementedError

    def parameters(self, n_categories: int) -> list[Parameter]:
        raise NotImplementedError

    def logits(self, values: Values) -> Logits:
        raise NotImplementedError

    def start(self, counts: Floats, mean: float, sd: float, D: float) -> Values:
        """Starting values, from the people in each [category, item] and the latent mean and SD."""
        raise NotImplementedError

    def is_valid(self, values: Values) -> Flags | bool:
        """Whether values within their limits give every category a probability."""
        return True

    def reflected(self, values: Values, centre: float) -> Values:
        """The parameters of the same curves, mirrored about θ = centre."""
        item = self.logits(values)
        intercepts = [d + 2 * centre * slope for slope, d in zip(item.slopes, item.intercepts, strict=True)]
        mirrored = item._replace(slopes=[-slope for slope in item.slopes], intercepts=intercepts)
        columns = self.write(mirrored, "threshold", 1.0) | self.write(mirrored, "intercept", 1.0)
        return {name: columns[name] for name in values}

    def equivalent(self, n_categories: int) -> str:
        """The usual name of this model for an item with so many categories."""
        return self.name

    @property
    def unit_slope(self) -> bool:
        return self.slope != "free"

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
    asymptotes: str = ""  # "c" for a lower one, and "cd" for both

    n_categories: ClassVar[int | None] = 2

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
        asymptotes = {name: {"c": item.lower, "d": item.upper}[name] for name in self.asymptotes}
        return self._write_slope(slope, form, D) | location | asymptotes

    def parameters(self, n_categories: int) -> list[Parameter]:
        limits = {"c": (0.0, 0.95), "d": (0.05, 1.0)}
        asymptotes = [Parameter(name, "asymptote", limits=limits[name]) for name in self.asymptotes]
        return [Parameter("slope", "slope", self.slope), Parameter("intercept"), *asymptotes]

    def logits(self, values: Values) -> Logits:
        return Logits([values["slope"]], [values["intercept"]], values.get("c", 0.0), values.get("d", 1.0))

    def start(self, counts: Floats, mean: float, sd: float, D: float) -> Values:
        (wrong, right), people = counts, counts.sum(axis=0)
        slope = D if self.slope == "fixed" else 1 / sd
        guessing = np.minimum(0.2, right / people / 2) if "c" in self.asymptotes else 0.0
        slipping = np.minimum(0.05, wrong / people / 2) if "d" in self.asymptotes else 0.0
        intercept = _intercept_for((right - guessing * people) / (wrong - slipping * people), slope, mean, sd)
        return {"slope": slope, "intercept": intercept, "c": guessing, "d": 1 - slipping}

    def is_valid(self, values: Values) -> Flags | bool:
        return values.get("c", 0.0) < values.get("d", 1.0)


@dataclass(frozen=True)
class Ordinal(Model):
    """Thresholds are b1, b2, ..., or a location b plus the steps t1, t2, ... (`with_steps` writes those)."""

    with_steps: bool = False

    def parameters(self, n_categories: int) -> list[Parameter]:
        return [Parameter("slope", "slope", self.slope), *(Parameter(f"intercept{k}") for k in range(1, n_categories))]

    def equivalent(self, n_categories: int) -> str:
        if n_categories == 2:
            return {"free": "2PL", "shared": "1PL", "fixed": "Rasch"}[self.slope]
        return self.name

    @staticmethod
    def _intercepts(values: Values) -> list[Any]:
        return [value for name, value in values.items() if name.startswith("intercept")]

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

    def logits(self, values: Values) -> Logits:
        intercepts = self._intercepts(values)
        return Logits([values["slope"]] * len(intercepts), intercepts)

    def start(self, counts: Floats, mean: float, sd: float, D: float) -> Values:
        slope = D if self.slope == "fixed" else 1 / sd
        odds = [counts[k:].sum(axis=0) / counts[:k].sum(axis=0) for k in range(1, len(counts))]
        return {"slope": slope} | series("intercept", [_intercept_for(each, slope, mean, sd) for each in odds])

    def is_valid(self, values: Values) -> Flags | bool:
        falling: Any = np.diff(self._intercepts(values), axis=0) < 0
        return falling.all(axis=0)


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

    def logits(self, values: Values) -> Logits:
        intercepts = self._intercepts(values)
        return Logits([k * values["slope"] for k in range(1, len(intercepts) + 1)], intercepts)

    def start(self, counts: Floats, mean: float, sd: float, D: float) -> Values:
        slope = D if self.slope == "fixed" else 1 / (sd * (len(counts) - 1) ** 0.5)
        intercepts = [np.log(counts[k] / counts[0]) - k * slope * mean for k in range(1, len(counts))]
        return {"slope": slope} | series("intercept", intercepts)

    def equivalent(self, n_categories: int) -> str:
        """One rating scale item, taken alone, is a partial credit item."""
        return "PCM" if self.with_steps and n_categories > 2 else super().equivalent(n_categories)


class Nominal(Model):
    """A slope and an intercept for each category, whatever the form. D does not apply."""

    has_ordered_categories = False

    def read(self, row: Row) -> Logits:
        base_slope, base_intercept = row.take("slope0", 0.0), row.take("intercept0", 0.0)
        slopes = [value - base_slope for value in row.take_series("slope")]
        intercepts = [row.take(f"intercept{k}") - base_intercept for k in range(1, len(slopes) + 1)]
        if not any(slopes):
            row.refuse("every category has the same slope, so the item says nothing about θ. Remove it")
        return Logits(slopes, intercepts)

    def write(self, item: Logits, form: Form, D: float) -> dict[str, float]:
        return series("slope", item.slopes) | series("intercept", item.intercepts)


def _intercept_for(odds: Floats, slope: float, mean: float, sd: float) -> Floats:
    """The intercept of a logistic curve that gives about these odds in a normal population."""
    return np.log(odds) * np.sqrt(1 + _LOGISTIC_VARIANCE_RATIO * (slope * sd) ** 2) - slope * mean


def series(stem: str, values: list[Any]) -> dict[str, Any]:
    return {f"{stem}{k}": value for k, value in enumerate(values, start=1)}


MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        Dichotomous("1PL", Logistic, slope="shared", special_cases=("Rasch",)),
        Dichotomous("Rasch", Logistic, slope="fixed"),
        Dichotomous("2PL", Logistic, special_cases=("Rasch", "1PL")),
        Dichotomous("3PL", Logistic, asymptotes="c", special_cases=("Rasch", "1PL", "2PL")),
        Dichotomous("4PL", Logistic, asymptotes="cd", can_be_calibrated=False),
        Graded("GRM", Cumulative),
        PartialCredit("GPCM", DivideByTotal, special_cases=("PCM",)),
        PartialCredit("PCM", DivideByTotal, slope="fixed"),
        PartialCredit("RSM", DivideByTotal, slope="fixed", with_steps=True, can_be_calibrated=False),
        Nominal("NRM", DivideByTotal, can_be_calibrated=False),
    )
}
ALIASES = {"graded": "GRM", "nominal": "NRM"}


def model_named(name: object, argument: str) -> Model:
    return MODELS[choose(argument, ALIASES.get(str(name).strip().lower(), name), MODELS)]
