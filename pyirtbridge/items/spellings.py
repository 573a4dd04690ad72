"""A bank table brought to the canonical columns.

A column's meaning comes from the user, else from the table's layout, else from its name. What is left is an
attribute, unless it could be a parameter that the table lacks.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError, UnusedOption, choose, listed, suggestion
from pyirtbridge.items.layouts import Layout, Steps, layout_of, unwrap_mirt
from pyirtbridge.items.models import MODELS, PARAMETER, Dichotomous, Row, model_named
from pyirtbridge.items.table import check_length, item_name, numbers_of
from pyirtbridge.items.vocabulary import (
    ATTRIBUTE_MARK,
    LABELS,
    MODEL_NAMES,
    ROW_NAMES,
    STEP_DIFFICULTIES,
    is_row_names,
    is_standard_error,
    meaning_of,
    parameters_within,
    plain,
)

_LOCATIONS = {"b", "b1", "intercept", "intercept1"}


class Standardised(NamedTuple):
    """The table, with the model and the D that the user or its layout states, and the layout's name."""

    table: pd.DataFrame
    model: str | None
    D: float | None
    layout: str | None


class _Spelled(NamedTuple):
    """A column whose heading names a parameter; see `Meaning`."""

    heading: str
    cells: pd.Series
    parameter: str
    word: str
    number: str


def standardise(
    frame: pd.DataFrame,
    *,
    D: float | None = None,
    model: str | None = None,
    source: str | None = None,
    columns: Mapping[str, str] | None = None,
    steps: Steps | None = None,
    attributes: Iterable[str] = (),
) -> Standardised:
    """The table in the canonical columns. See `read_bank` for the options."""
    where = source or "The bank"
    check_length(frame, where)
    table = _Table(unwrap_mirt(frame, where), where)
    model = None if model is None else model_named(model, "model").name
    steps = None if steps is None else choose("steps", steps, ("add", "subtract"))
    table.declare(columns or {}, [attributes] if isinstance(attributes, str) else attributes)
    table.find_labels()
    if layout := table.find_layout():
        model, D, steps = table.agree_with(layout, model, D, steps)
        table.convert(layout, model)
    table.find_names()
    _Parameters(table, steps).find()
    table.refuse_open_questions(model)
    return Standardised(table.result(), model, D, layout.name if layout else None)


class _Table:
    """Columns move from `open`, under the user's headings, to `found`, under ours, or to the attributes, `kept`."""

    def __init__(self, frame: pd.DataFrame, where: str) -> None:
        self.where, self.length = where, len(frame)
        self.open = [(str(name).strip(), column.reset_index(drop=True)) for name, column in frame.items()]
        if frame.index.inferred_type == "string" or plain(frame.index.name) in LABELS:
            self.open.insert(0, (str(frame.index.name or ""), pd.Series(frame.index)))
        self.headings = [name for name, _ in self.open]
        self.found: dict[str, pd.Series] = {}
        self.origin: dict[str, str] = {}
        self.declared: set[str] = set()
        self.kept: list[tuple[str, pd.Series]] = []

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{self.where}: {reason}.")

    def ask(self, heading: str, doubt: str, *meanings: str) -> NoReturn:
        remedies = [f"columns={{{meaning!r}: {heading!r}}} (--columns {meaning}={heading})" for meaning in meanings]
        self.refuse(f"the column {heading!r} {doubt}. State which: {' or '.join(remedies)}")

    def take(self, heading: str) -> pd.Series:
        return self.open.pop([other for other, _ in self.open].index(heading))[1]

    def assign(self, ours: str, heading: str, column: pd.Series) -> None:
        """Two columns may share a meaning if they fill different rows, as b and location do."""
        if ours in self.found:
            earlier = self.found[ours]
            if _overlap(earlier, column):
                self.refuse(
                    f"the columns {self.origin[ours]!r} and {heading!r} both read as {ours}. Declare the one that "
                    "is something else with attributes= (--attributes)"
                )
            column = earlier.astype(object).where(earlier.notna(), column)
        self.found[ours], self.origin[ours] = column, heading

    def keep(self, heading: str) -> None:
        name = heading.removeprefix(ATTRIBUTE_MARK)
        reserved = PARAMETER.fullmatch(name) or name in LABELS.values()
        self.kept.append((f"{name}_attribute" if reserved else name, self.take(heading)))

    def _matching(self, theirs: str) -> dict[str, str]:
        """The column of this heading, or the series of this stem with the number of each."""
        names = [name for name, _ in self.open]
        same = [name for name in names if name == theirs] or [name for name in names if plain(name) == plain(theirs)]
        pattern = re.compile(re.escape(plain(theirs)) + r"0*(\d+)")
        numbered = {name: match[1] for name in names if (match := pattern.fullmatch(plain(name)))}
        if not same and not numbered:
            self.refuse(f"there is no column {theirs!r}.{suggestion(theirs, names)} Choose among {listed(names, 20)}")
        return {same[0]: ""} if same else numbered

    def declare(self, columns: Mapping[str, str], attributes: Iterable[str]) -> None:
        marked = [name for name in self.headings if name.startswith(ATTRIBUTE_MARK)]
        for theirs in [*marked, *attributes]:
            for heading in self._matching(theirs):
                self.keep(heading)
        for ours, theirs in columns.items():
            if not (PARAMETER.fullmatch(ours) or ours in (*LABELS.values(), "t")):
                self.refuse(
                    f"columns has the key {ours!r}. Its keys are our names (item, model, a, b, c, d, D, b1, t1, "
                    "slope, intercept, ...) and its values are the table's"
                )
            for heading, number in self._matching(str(theirs)).items():
                self.assign(ours + number, heading, self.take(heading))
                self.declared.add(ours + number)

    def find_labels(self) -> None:
        for word, ours in LABELS.items():
            for heading, column in [pair for pair in self.open if plain(pair[0]) == word]:
                if ours in self.found:
                    if plain(self.origin[ours]) == word:
                        self.refuse(f"there is more than one column {heading!r}. Keep one")
                elif ours != "model" or word == "model" or any(plain(cell) in MODEL_NAMES for cell in set(column)):
                    self.assign(ours, heading, self.take(heading))
        for position, (heading, column) in enumerate(list(self.open)):
            leading = heading in takewhile(is_row_names, self.headings)
            if leading or (plain(heading) in ROW_NAMES and (position == 0 or _holds_names(column))):
                self.take(heading)
                if "item" not in self.found and not _counts_rows(column):
                    self.assign("item", heading, column)

    def find_names(self) -> None:
        """Under any other heading, a first column with another word in each row names the items."""
        if "item" not in self.found and self.length > 1 and self.open:
            heading, column = self.open[0]
            if heading == self.headings[0] and not meaning_of(heading) and _holds_names(column):
                self.assign("item", heading, column)
        if "model" in self.found:
            spelled = {cell: MODEL_NAMES.get(plain(cell), cell) for cell in set(self.found["model"].dropna())}
            self.found["model"] = self.found["model"].map(spelled)

    def _undeclared(self) -> list[str]:
        """The headings that a layout may claim. Beside a1 in lower case, D is our constant and not mirt's d."""
        return [name for name, _ in self.open if name != "D" or "a1" not in self.headings]

    def find_layout(self) -> Layout | None:
        return layout_of([*self._undeclared(), *self.found.keys() & {"model"}])

    def agree_with(
        self, layout: Layout, model: str | None, D: float | None, steps: Steps | None
    ) -> tuple[str | None, float | None, Steps | None]:
        """What the user states, completed by what the layout says. The two must not differ."""
        other_model = model and layout.model and MODELS[model].family is not MODELS[layout.model].family
        for option, stated, known, differs in (
            ("model", model, layout.model, other_model),
            ("D", D, layout.D, None not in (D, layout.D) and D != layout.D),
            ("steps", steps, layout.steps, steps and layout.steps and steps != layout.steps),
        ):
            if differs:
                self.refuse(
                    f"the table is laid out as {layout.name}, for which {option} is {known!r}, not {stated!r}. Leave "
                    f"{option} out or, if it is not that program's, say what its columns mean with columns= (--columns)"
                )
        has_D = "D" in self.found or any(name == "D" for name, _ in self.open)
        return model or layout.model, layout.D if D is None and not has_D else D, steps or layout.steps

    def convert(self, layout: Layout, model: str | None) -> None:
        """Replace the layout's own columns by canonical ones."""
        claimed = [name for name in self._undeclared() if name and re.fullmatch(layout.parameters, plain(name))]
        for heading in [name for name, _ in self.open if name and name not in claimed]:
            if re.fullmatch(layout.statistics, plain(heading)):
                self.keep(heading)
        if not claimed:
            return
        names = [item_name(name) for name in self.found.get("item", (f"item{k + 1}" for k in range(self.length)))]
        places = [f"{self.where}, item {name!r}" for name in names]
        numbers = {plain(name): numbers_of(name, self.take(name).array, places) for name in claimed}
        if len(numbers) < len(claimed):
            self.refuse(f"two of the columns {listed(claimed, 20)} have one name. Keep one of each")
        if layout.gather:
            (values,) = numbers.values()
            rows = layout.gather(dict(zip(names, values.tolist(), strict=True)), model, self.where)
            self.open, self.kept, self.found, self.length = [], [], {}, len(rows)  # they described other rows
        else:
            assert layout.read is not None
            rows, stated = [], self.found.pop("model", [None] * self.length)
            for place, own, values in zip(places, stated, np.column_stack(list(numbers.values())), strict=True):
                row = Row(place, dict(zip(numbers, values.tolist(), strict=True)))
                named = {} if pd.isna(own) else {"model": MODEL_NAMES.get(plain(own), own)}
                rows.append(named | layout.read(row, item_name(own) if named else model))
                for heading, value in row.cells.items():
                    row.refuse(f"{heading} is {value:g}, which fits no unidimensional item of {layout.name}. Clear it")
        for ours, column in pd.DataFrame(rows).items():
            if ours != "first_category" or ours not in self.found:  # the table's own column beats the layout
                self.assign(ours, ours, column)

    def refuse_open_questions(self, model: str | None) -> None:
        """One message says all that the table lacks, and names every column that could hold it."""
        unknown = [(name, column) for name, column in self.open if _is_numeric(column) and not is_standard_error(name)]
        if not _LOCATIONS & self.found.keys():
            lacking, suspects = ["b"], [name for name, _ in unknown]
            problem = "no column is a difficulty, a threshold or an intercept by its name"
            lacking += [name for name in self._optional(model) if any(_could_hold(name, *pair) for pair in unknown)]
        else:
            optional = self._optional(model)
            lacking = [name for name in optional if any(_could_hold(name, *pair) for pair in unknown)]
            suspects = [pair[0] for pair in unknown if any(_could_hold(name, *pair) for name in lacking)]
            problem = f"there is no column for the parameter {' or '.join(lacking)}"
        if lacking:
            doubt = f", and we do not know what is in {listed(suspects, 20)}" if suspects else ""
            self.refuse(
                f"{problem}{doubt}. The headings are {listed(self.headings, 30)}. Say which column holds which "
                "parameter with columns={OURS: THEIRS} (--columns OURS=THEIRS): a is the slope, b the difficulty, "
                "b1, b2, ... the thresholds, c and d the asymptotes, and slope and intercept those of a logit. "
                "Declare a column that is no parameter with attributes= (--attributes)"
            )

    def _optional(self, model: str | None) -> list[str]:
        """The parameters that the table lacks and could do without, so that a misnamed one would go unnoticed."""
        numbered = sorted((name for name in self.found if re.fullmatch(r"(b|t|intercept)\d+", name)), key=_number)
        optional = [f"{numbered[-1].rstrip('0123456789')}{_number(numbered[-1]) + 1}"] if numbered else []
        if "model" in self.found and self.found["model"].notna().all():
            # Models say which parameters there are, but not how many categories.
            return [
                name
                for name in optional
                if any(
                    str(_number(name)) in heading and _could_hold(name, heading, cells) for heading, cells in self.open
                )
            ]
        if not self.found.keys() & {"a", "slope", "slope1"}:
            optional.append("a")
        dichotomous_rows = not numbered or self.found[numbered[0]].isna().any()
        if dichotomous_rows and not (model and isinstance(MODELS[model], Dichotomous)):
            optional += [name for name in "cd" if name not in self.found]
        return optional

    def result(self) -> pd.DataFrame:
        named = [*self.found.items(), *self.kept, *self.open]
        table = pd.DataFrame({k: column for k, (_, column) in enumerate(named)}, index=range(self.length))
        names = [name for name, _ in named]
        for k, (name, _) in enumerate(named):
            if (earlier := sum(other == name for other, _ in named[:k])) and is_standard_error(name):
                names[k] = f"{name} {earlier + 1}"  # papers head every standard error "SE"
        return table.set_axis(names, axis=1)


def _could_hold(parameter: str, heading: str, column: pd.Series) -> bool:
    """Whether the heading has the parameter's name in it, or the column has fractions in the parameter's range."""
    values = _filled(column)
    if parameter in (named := parameters_within(heading)) or (parameter == "a" and "slope" in named):
        return True
    if (values == np.round(values)).all():
        return False
    low, high = {"a": (-10, 10), "c": (0, 1), "d": (0.5, 1)}.get(parameter, (-np.inf, np.inf))
    return bool(low <= values.min() and values.max() <= high)


class _Parameters:
    """The columns whose headings name parameters. Some names mean one thing or another by their company."""

    def __init__(self, table: _Table, steps: Steps | None) -> None:
        self.table, self.steps = table, steps
        self.columns = [
            _Spelled(heading, table.take(heading), *meaning)
            for heading, column in list(table.open)
            if (meaning := meaning_of(heading)) and (PARAMETER.fullmatch(heading) or _is_numeric(column))
        ]
        self.columns.sort(key=lambda column: not PARAMETER.fullmatch(column.heading))  # our own spellings first
        self.present = {column.parameter + column.number for column in self.columns} | set(table.found)
        step_difficulties = any(column.word in STEP_DIFFICULTIES and column.number for column in self.columns)
        self.has_thresholds = bool(self.present & {"b", "b1"}) or step_difficulties
        self.has_intercepts = bool(self.present & {"intercept", "intercept1"})

    def find(self) -> None:
        table = self.table
        for column in self.columns:
            if (ours := self._canonical_name(column)) is None:
                continue
            settled = ours in table.declared or (ours in ("a", "b") and table.origin.get(ours) == ours)
            if settled and column.heading != ours and _overlap(table.found[ours], column.cells):
                table.kept.append((column.heading, column.cells))  # such as a classical difficulty beside b
            else:
                table.assign(ours, column.heading, column.cells)
        self._check_asymptote()
        steps = sorted((name for name in table.found if re.fullmatch(r"t\d+", name)), key=_number)
        if self.steps and not steps:
            raise UnusedOption("steps", f"{table.where} has no steps beside a location. Leave steps out (--steps).")
        if steps:
            self._check_steps(steps)
        if self.steps == "subtract":
            for name in steps:
                table.found[name] = table.found[name].map(_negated)

    def _canonical_name(self, column: _Spelled) -> str | None:
        """None stands for an empty slope on a further dimension."""
        heading, cells, parameter, word, number = column
        if word + number == "d":
            return self._asymptote_or_constant(column)
        if parameter == "t" or (parameter == "b" and number):
            return self._threshold_or_step(column) + number
        if word in ("a", "alpha") and number:
            if number != "1" and _filled(cells).any():
                self.table.refuse(
                    f"the column {heading!r} holds slopes on dimension {number}, and only unidimensional models are "
                    "supported. For a nominal item, head the slopes slope0, slope1, ... and the intercepts "
                    "intercept0, intercept1, ..., from the lowest category on"
                )
            return None if number != "1" else "a" if self.has_thresholds else "slope"
        if parameter + number == "slope" and self.has_thresholds and "a" not in self.present:
            return "slope" if self.has_intercepts and "model" in self.present else "a"
        if parameter == "a" and self.has_intercepts and not self.has_thresholds and not self.present & {"d", "D"}:
            return "slope"
        return parameter + number

    def _threshold_or_step(self, column: _Spelled) -> str:
        table, stem = self.table, column.heading.rstrip("0123456789")
        locations = {other.heading: other.cells for other in self.columns if other.parameter + other.number == "b"}
        if "b" in table.found:
            locations[table.origin["b"]] = table.found["b"]
        location = next((heading for heading, cells in locations.items() if _overlap(cells, column.cells)), None)
        if location is None:
            if column.parameter == "b" or (locations and column.cells.isna().all()):
                return column.parameter
            if column.word not in STEP_DIFFICULTIES:
                table.ask(stem, "and its series could be thresholds or intercepts", "b", "intercept")
            return "b"
        if column.heading == f"t{column.number}":
            if self.steps == "subtract" and "model" in self.present:
                table.refuse(
                    f"{column.heading!r} is our own column, which is added to b, but steps='subtract' was passed. "
                    "Leave steps out if this package wrote the table; otherwise rename the columns step1, step2, ..."
                )
        elif column.parameter == "b" and "t1" in self.present:
            return "b"
        elif self.steps is None:
            table.refuse(
                f"{column.heading!r} stands beside the location {location!r}, and programs combine them in different "
                "ways. Pass steps='subtract' (--steps) if threshold = location − step, as in PARSCALE, NAEP, TIMSS "
                "and PISA; steps='add' if it is location + step, as with Andrich thresholds; or "
                f"attributes=[{location!r}] (--attributes) if they are the thresholds themselves"
            )
        return "t"

    def _check_steps(self, names: list[str]) -> None:
        """Another program's steps must be steps: not padding, and not thresholds around their mean."""
        table = self.table
        if names[0] in table.declared or table.origin[names[0]] == names[0] or "b" not in table.found:
            return
        steps = pd.DataFrame({name: _values(table.found[name]) for name in names}).dropna(how="all")
        if steps.empty:
            return
        first, locations = table.origin[names[0]], _values(table.found["b"])[steps.index]
        declare = f"columns={{'t': {first.rstrip('0123456789')!r}}} (--columns)"
        if (padded := (steps.ffill(axis=1).iloc[:, -1] == 0) & (steps.count(axis=1) > 1)).any():
            table.refuse(
                f"in row {padded.idxmax() + 1}, the steps from {first!r} on end in 0, which may only fill the cells "
                f"of an item with fewer categories. Clear such cells or, if these steps are real, pass {declare}"
            )
        if np.abs(locations).max() > 0.1 and np.allclose(steps.mean(axis=1), locations, atol=0.051):
            table.refuse(
                f"the location {table.origin['b']!r} is the mean of the columns from {first!r} on, so these are the "
                f"thresholds themselves. Leave steps out, and pass attributes=[{table.origin['b']!r}] (--attributes)"
            )

    def _check_asymptote(self) -> None:
        table = self.table
        if {"a", "b", "c"} <= table.found.keys() and "c" not in table.declared and table.length > 2:
            a, b, c = (_values(table.found[name]) for name in "abc")
            written_here = "model" in table.found and set(table.found["model"]) <= {"3PL", "4PL"}
            if np.nan_to_num(c).any() and np.allclose(c, -a * b, atol=0.02) and not written_here:
                table.refuse(
                    f"the column {table.origin['c']!r} equals −a·b, so it is an intercept and not an asymptote. "
                    f"Pass attributes=[{table.origin['c']!r}] (--attributes)"
                )

    def _asymptote_or_constant(self, column: _Spelled) -> str:
        """d is the upper asymptote and D the constant, unless the values say otherwise or all is in capitals."""
        heading, table, values = column.heading, self.table, np.unique(_filled(column.cells))
        if heading != "D" and not (self.has_thresholds or self.has_intercepts or "slope1" in self.present):
            table.ask(heading, "could be an intercept, as in mirt, or an upper asymptote", "intercept", "d")
        by_case = "D" if heading == "D" and "D" not in table.found else "d"
        if not len(values) or sum(other.word + other.number == "d" for other in self.columns) > 1:
            return by_case
        if values[0] >= 1 and 1.6 < values[-1] < 1.8:
            return "D"
        if not self.present & {"b", "c", "intercept", "D"} and (heading == "D" or (values == 1).all()):
            return "D"  # polytomous items have no asymptotes
        if by_case == "D" and values[-1] <= 1 and "d" not in table.found:
            capitals = any(other.heading.isupper() and other.heading != "D" for other in self.columns)
            if capitals and len(values) > 1:
                return "d"
            if capitals or (len(values) > 1 and "model" not in table.found):
                table.ask(heading, "could be the scaling constant or the upper asymptote", "D", "d")
        return by_case


def _overlap(one: pd.Series, other: pd.Series) -> bool:
    return bool((one.notna().to_numpy() & other.notna().to_numpy()).any())


def _number(name: str) -> int:
    return int(re.sub(r"\D", "", name))


def _values(column: pd.Series) -> Floats:
    """The column's numbers, with NaN for everything else."""
    numbers = column if column.dtype.kind in "fiu" else pd.to_numeric(column.astype(object), errors="coerce")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _filled(column: pd.Series) -> Floats:
    values = _values(column)
    return values[~np.isnan(values)]


def _is_numeric(column: pd.Series) -> bool:
    """Whether any cell is a number, however it was typed, or the column is empty."""
    if column.dtype.kind in "fiub":
        return column.dtype.kind != "b"
    cells = column.dropna().astype(str)
    return cells.empty or bool(cells.str.fullmatch(r"[^A-Za-z]*\d[^A-Za-z]*([eE][-+]?\d+)?").any())


def _holds_names(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and column.notna().all() and column.is_unique and not _is_numeric(column)


def _counts_rows(column: pd.Series) -> bool:
    return any(np.array_equal(_values(column), np.arange(len(column)) + start) for start in (0, 1))


def _negated(cell: Any) -> Any:
    try:
        return -float(cell)
    except (TypeError, ValueError):
        return cell  # the bank's own check reports it, with the item's name
