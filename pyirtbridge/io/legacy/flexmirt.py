"""flexMIRT's -prm.txt and -sco.txt files."""

import csv
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyirtbridge.errors import choose
from pyirtbridge.io.cells import number, token
from pyirtbridge.io.legacy.lines import DECIMAL, Line, Lines
from pyirtbridge.priors import Histogram, Normal, Prior

NAME = "flexMIRT"
# An item's row within the first lines. A spreadsheet may have changed its tabs and added quotes.
BANK = re.compile(
    r"""^"?1(\.0*)?"?([\t;,])[^\t;,\n]+(\2 ?"?[1-9]\d?(\.0*)?"?){4}(\2 ?"?[-−]?\d+[.,]\d{2}[\dEe+-]*"?){2}""",
    re.MULTILINE,
)
SCORES = re.compile(r"\A\s*\d+ +\d+( +\d+)?( +-?\d+\.\d{6}){2}")
_NO_SE = 99.99


def read_bank(lines: Lines, *, form: str | None, **unused: Any) -> list[dict[str, Any]]:
    if form is None:
        lines.source.refuse(
            "a flexMIRT file holds intercepts or, after some runs, thresholds in their place, and does not say which. "
            "Compare an item with the c and b columns of the -irt.txt listing, then pass form='intercept' (the usual) "
            "or form='threshold' (--form)"
        )
    form = choose("form", form, ("intercept", "threshold"))
    items: dict[tuple[str, int], dict[str, Any]] = {}
    priors: dict[int, Prior] = {}
    for line in lines:
        separator = next((mark for mark in "\t;" if mark in line.text), ",")
        fields = [field.strip() for field in next(csv.reader([line.text.rstrip(separator)], delimiter=separator))]
        if not any(fields):
            continue
        counts = [token(field) for field in fields[:1] + fields[2:5]]
        if len(fields) < 7 or counts[0] not in ("0", "1") or not all(map(str.isdecimal, counts)) or not fields[1]:
            line.refuse("this is neither an item's row nor a group's: type, label, group, dimensions, model, ...")
        label, (is_item, group, dimensions, model) = fields[1], map(int, counts)
        if dimensions != 1:
            lines.source.refuse(
                f"{label!r} has {dimensions} dimensions, and only unidimensional models are supported", line.number
            )
        if (label, group) in items if is_item else group in priors:
            line.refuse(f"{label!r} appears twice in group {group}")
        values = [number(field) for field in fields[5:]]
        if None in values or not np.isfinite(numbers := np.array(values, float)).all():
            line.refuse(f"the parameters of {label!r} are not all numbers")
        if is_item:
            items[label, group] = {"item": label, "group": group} | _item(line, model, numbers.tolist(), form)
        else:
            priors[group] = _prior(line, model, numbers.tolist())
    if lacking := {group for _, group in items} - priors.keys():
        lines.next(f"the row of group {min(lacking)}")
    return [item | {"prior": str(priors[group])} for (_, group), item in items.items()]


def _item(line: Line, model: int, values: list[float], form: str) -> dict[str, Any]:
    """Model 1 holds the logit of guessing, the intercept and the slope; model 2 the intercepts, then the slope."""
    categories, *parameters = values
    if model == 3:
        line.source.refuse(
            "nominal and partial credit items are saved as contrast coefficients, which cannot be read without the "
            "contrasts. Copy their parameters from the -irt.txt listing into a table",
            line.number,
        )
    if model not in (1, 2) or categories < 2 or (model == 1 and categories != 2):
        line.refuse(f"model {model} with {categories:g} categories is not an item that flexMIRT writes")
    if len(parameters) != categories + (model == 1):
        line.refuse(f"the item should have {categories + (model == 1):g} parameters, but has {len(parameters)}")
    row: dict[str, Any] = {"model": "2PL" if categories == 2 else "GRM"}
    if model == 1:
        row = {"model": "3PL", "c": 1 / (1 + math.exp(min(-parameters.pop(0), 700)))}
    slope, stem = parameters.pop(), "intercept" if form == "intercept" else "b"
    row |= {"slope": slope} if form == "intercept" else {"a": slope, "D": 1.0}
    return row | {stem if categories == 2 else f"{stem}{k}": value for k, value in enumerate(parameters, 1)}


def _prior(line: Line, kind: int, values: list[float]) -> Prior:
    """0, mean, variance; or 1, nodes, half-range, mean, variance and a weight for each node."""
    if kind == 0 and len(values) == 2 and values[1] > 0:
        return Normal(values[0], math.sqrt(values[1]))
    weights = values[4:]
    if kind != 1 or not 1 < len(weights) == values[0] or abs(sum(weights) - 1) > 1e-4 or min(weights) < 0:
        line.refuse(
            "a group's row needs a mean and a variance above 0, or as many weights as it declares, summing to 1"
        )
    return Histogram(np.linspace(-values[1], values[1], len(weights)), weights)


def read_scores(lines: Lines) -> Iterator[dict[str, Any]]:
    """Group, row, the iterations of MAP or ML, θ and SE. An SE of 99.99 marks an ML estimate that was capped."""
    width, counted = 0, dict[str, int]()
    for line in lines:
        *counts, theta, se = ["", *line.text.split()]
        width, counts = width or len(counts), counts[1:]
        if len(counts) not in (2, 3) or len(counts) != width - 1 or not all(map(str.isdecimal, counts)):
            line.refuse("the line should hold the group, the row, any iterations, θ and its SE, for one dimension")
        if not (DECIMAL.fullmatch(theta) and DECIMAL.fullmatch(se)) or len(theta.partition(".")[2]) != len(
            se.partition(".")[2]
        ):
            line.refuse(f"θ is {theta!r} and its SE is {se!r}, which are not two numbers printed alike")
        counted[counts[0]] = counted.get(counts[0], 0) + 1
        if int(counts[1]) not in (counted[counts[0]], sum(counted.values())):
            line.refuse(f"row {counts[1]} stands where row {counted[counts[0]]} should")
        yield {"line": line.number, "group": counts[0], "theta": theta, "se": "" if float(se) == _NO_SE else se}
