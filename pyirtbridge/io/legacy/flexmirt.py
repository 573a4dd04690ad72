"""flexMIRT's -prm.txt and -sco.txt files."""

import csv
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import choose
from pyirtbridge.io.legacy.lines import DECIMAL, Line, Lines
from pyirtbridge.io.tabular.cells import number, token
from pyirtbridge.items import MOST_CATEGORIES, from_logits
from pyirtbridge.priors import Histogram, Normal, Prior

NAME = "flexMIRT"
# An item's row within the first lines. A spreadsheet may have changed its tabs and added quotes.
BANK = re.compile(
    r"""^"?1(\.0*)?"?([\t;,])[^\t;,\n]+(\2 ?"?[1-9]\d?(\.0*)?"?){4}"""
    r"""(\2 ?"?-?\d"?)*(\2 ?"?[-−]?\d+[.,]\d{2}[\dEe+-]*"?){2}""",
    re.MULTILINE,
)
SCORES = re.compile(r"\A\s*\d+ +\d+( +\S+)?( +\d+)?( +-?\d+\.\d{6}){2}")
OPTIONS = ("form",)
_NO_SE = 99.99


def read_bank(lines: Lines, *, form: str | None) -> list[dict[str, Any]]:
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
    if model == 3 and 2 <= categories <= MOST_CATEGORIES:
        return _nominal(line, int(categories), parameters)
    if model not in (1, 2) or categories < 2 or (model == 1 and categories != 2):
        line.refuse(f"model {model} with {categories:g} categories is not an item that flexMIRT writes")
    expected = categories + 1 if model == 1 else categories  # a 3PL item also has its lower asymptote
    if len(parameters) != expected:
        line.refuse(f"the item should have {expected:g} parameters, but has {len(parameters)}")
    row: dict[str, Any] = {"model": "2PL" if categories == 2 else "GRM"}
    if model == 1:
        row = {"model": "3PL", "c": 1 / (1 + math.exp(min(-parameters.pop(0), 700)))}
    slope, stem = parameters.pop(), "intercept" if form == "intercept" else "b"
    row |= {"slope": slope} if form == "intercept" else {"a": slope, "D": 1.0}
    return row | {stem if categories == 2 else f"{stem}{k}": value for k, value in enumerate(parameters, 1)}


def _nominal(line: Line, categories: int, values: list[float]) -> dict[str, Any]:
    """Model 3 holds the scoring function's contrasts and coefficients, the slope, and the same for the intercepts.

    The logit of category k is slope·(Tα)[k]·θ + (Tγ)[k] (Thissen, Cai and Bock, 2010), whatever the file's form.
    """

    def take(count: int) -> Floats:
        if len(values) < count:
            line.refuse(f"the item has too few parameters for its {categories} categories")
        return np.array([values.pop(0) for _ in range(count)])

    def by_category(identity: Floats) -> Floats:
        if (code := take(1)[0]) not in (0, 1, 2):
            line.refuse(f"the code of the contrasts is {code:g}, but it should be 0, 1 or 2")
        contrasts = take(trend.size).reshape(trend.shape) if code == 2 else identity if code == 1 else trend
        return contrasts @ take(categories - 1)

    k, highest = np.arange(categories)[:, None], categories - 1
    trend = np.hstack([k, np.sin(np.pi * k * np.arange(1, highest) / highest)])
    trend[-1, 1:] = 0  # sin(jπ), without its rounding
    indicators = np.eye(categories)
    scoring = by_category(np.hstack([highest * indicators[:, -1:], indicators[:, 1:-1]]))
    slope, intercepts = take(1)[0], by_category(indicators[:, 1:])
    if values:
        line.refuse(f"the item has too many parameters for its {categories} categories")
    return from_logits(slope * scoring, intercepts)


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


def read_scores(lines: Lines, id: object) -> Iterator[dict[str, Any]]:
    """Group, row, any CaseID, the iterations of MAP or ML, θ and SE. An SE of 99.99 marks a capped ML estimate."""
    rows = list(_score_rows(lines))
    extras = [row.pop("extras") for row in rows]
    if not rows or not extras[0]:
        return iter(rows)
    labels = [fields[0] for fields in extras]
    # In five fields, the third is an id if it cannot be a count of iterations: those are small, and repeat.
    is_id = len(extras[0]) == 2 or not all(label.isdecimal() and len(label) < 4 for label in labels)
    if is_id or id is not None:
        return (row | {"id": label} for row, label in zip(rows, labels, strict=True))
    if len(set(labels)) == len(labels) > 1:
        lines.source.refuse(
            "the third field could be the CaseID or a count of iterations. For ids, pass id='id' (--scores-id id); "
            "otherwise read the file as a table, with theta=4 and se=5 (--theta-column, --se-column)"
        )
    return iter(rows)


def _score_rows(lines: Lines) -> Iterator[dict[str, Any]]:
    width, counted = 0, dict[str, int]()
    for line in lines:
        fields = line.text.split()
        width = width or len(fields)
        if len(fields) != width or not 4 <= width <= 6 or not all(map(str.isdecimal, fields[:2] + fields[3:-2])):
            line.refuse(
                "the line should hold the group, the row, any id and iterations, θ and its SE, for one dimension"
            )
        group, row, *extras, theta, se = fields
        decimals = {len(number.partition(".")[2]) for number in (theta, se)}
        if not (DECIMAL.fullmatch(theta) and DECIMAL.fullmatch(se)) or len(decimals) > 1:
            line.refuse(f"θ is {theta!r} and its SE is {se!r}, which are not two numbers printed alike")
        counted[group] = counted.get(group, 0) + 1
        if int(row) not in (counted[group], sum(counted.values())):
            line.refuse(f"row {row} stands where row {counted[group]} should")
        se = "" if float(se) == _NO_SE else se
        yield {"line": line.number, "group": group, "extras": extras, "theta": theta, "se": se}
