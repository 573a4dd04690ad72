"""The usual spellings of a bank table, brought to the canonical columns.

A column is renamed only where its name and the table's other columns leave one reading.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError, choose, listed, suggestion
from pyirtbridge.items.models import PARAMETER
from pyirtbridge.items.vocabulary import (
    LABELS,
    MODEL_NAMES,
    PARAMETER_WORD,
    PRECISION,
    ROW_NAMES,
    STATISTIC,
    STEP_DIFFICULTIES,
    meaning_of,
    plain,
)

Steps = Literal["add", "subtract"]


class _Guess(NamedTuple):
    """A column whose name suggests a parameter."""

    name: str
    column: pd.Series
    ours: str  # the parameter, or the stem of its series
    word: str  # the part of the name that says so
    number: str  # its place in the series, or ""


def standardise(
    frame: pd.DataFrame,
    *,
    source: str | None = None,
    columns: Mapping[str, str] | None = None,
    steps: Steps | None = None,
    attributes: Iterable[str] = (),
) -> pd.DataFrame:
    """The table in the canonical columns. See `read_bank` for the options."""
    table = _Table(frame, source or "The bank")
    table.declare(columns or {}, [attributes] if isinstance(attributes, str) else attributes)
    table.find_labels()
    table.find_parameters(steps and choose("steps", steps, ("add", "subtract")))
    table.refuse_possible_parameters()
    return table.result()


class _Table:
    """Columns move from `open`, under the user's names, to `found`, under ours."""

    def __init__(self, frame: pd.DataFrame, where: str) -> None:
        self.where, self.length = where, len(frame)
        self.open = [(str(name).strip(), column.reset_index(drop=True)) for name, column in frame.items()]
        if frame.index.inferred_type == "string" or plain(frame.index.name) in LABELS:
            self.open.insert(0, (str(frame.index.name or ""), pd.Series(frame.index)))
        self.found: dict[str, pd.Series] = {}
        self.origin: dict[str, str] = {}
        self.declared: set[str] = set()
        self.kept: list[tuple[str, pd.Series]] = []

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{self.where}: {reason}.")

    def ask(self, name: str, reason: str, *meanings: str) -> NoReturn:
        python = " or ".join(f"columns={{{meaning!r}: {name!r}}}" for meaning in meanings)
        self.refuse(
            f"the column {name!r} {reason}. Rename it, or state its meaning: {python} (--columns "
            f"{meanings[0]}={name}); if it is no parameter, attributes=[{name!r}] (--attributes)"
        )

    def take(self, name: str) -> pd.Series:
        return self.open.pop([other for other, _ in self.open].index(name))[1]

    def assign(self, ours: str, name: str, column: pd.Series) -> None:
        """Two columns may share a meaning if they fill different rows, as b and location do."""
        if ours in self.found:
            earlier = self.found[ours]
            if _overlap(earlier, column):
                self.ask(name, f"and the column {self.origin[ours]!r} both read as {ours}", ours)
            column = earlier.astype(object).where(earlier.notna(), column)
        self.found[ours], self.origin[ours] = column, name

    def declare(self, columns: Mapping[str, str], attributes: Iterable[str]) -> None:
        def matching(theirs: str) -> dict[str, str]:
            """The column of this name, or the numbered series of this stem."""
            names = [name for name, _ in self.open]
            same = [name for name in names if name == theirs] or [n for n in names if plain(n) == plain(theirs)]
            pattern = re.compile(re.escape(plain(theirs)) + r"0*(\d+)")
            series = {name: match[1] for name in names if (match := pattern.fullmatch(plain(name)))}
            if not same and not series:
                hint = suggestion(theirs, names)
                self.refuse(f"there is no column {theirs!r}.{hint} Choose among {listed(names, 20)}")
            return {same[0]: ""} if same else series

        for theirs in attributes:
            for name in matching(theirs):
                reserved = PARAMETER.fullmatch(name) or name in LABELS.values()
                self.kept.append((f"{name}_attribute" if reserved else name, self.take(name)))
        for ours, theirs in columns.items():
            if not (PARAMETER.fullmatch(ours) or ours in (*LABELS.values(), "t")):
                self.refuse(
                    f"columns has the key {ours!r}. Its keys are our names (item, model, a, b, c, d, D, b1, t1, "
                    "slope, intercept, ...) and its values are the table's"
                )
            for name, number in matching(str(theirs)).items():
                self.assign(ours + number, name, self.take(name))
                self.declared.add(ours + number)

    def find_labels(self) -> None:
        for word, ours in LABELS.items():
            for name, column in [pair for pair in self.open if plain(pair[0]) == word]:
                if ours in self.found:
                    if plain(self.origin[ours]) == word:
                        self.refuse(f"there is more than one column {name!r}. Keep one")
                    continue
                models = column.map(lambda cell: MODEL_NAMES.get(plain(cell))) if ours == "model" else None
                if models is None:
                    self.assign(ours, name, self.take(name))
                elif word == "model" or models.notna().any():
                    self.assign(ours, name, models.astype(object).where(models.notna(), self.take(name)))
        for k, (name, column) in enumerate(self.open):  # the row names of R and pandas
            if plain(name) in ROW_NAMES and (k == 0 or not (_is_numeric(column) or column.isna().any())):
                values = _values(self.take(name))
                counts = any(np.array_equal(values, np.arange(self.length) + start) for start in (0, 1))
                if "item" not in self.found and not counts:
                    self.assign("item", name, column)
                break

    def find_parameters(self, steps: Steps | None) -> None:
        guesses = [
            _Guess(name, self.take(name), *meaning)
            for name, column in list(self.open)
            if (meaning := meaning_of(name)) and (PARAMETER.fullmatch(name) or _is_numeric(column))
        ]
        guesses.sort(key=lambda guess: not PARAMETER.fullmatch(guess.name))  # our own spellings first
        context = _Context(self, guesses, steps)
        for guess in guesses:
            if (ours := context.read(guess)) is None:
                continue
            settled = ours in self.declared or (ours in ("a", "b") and self.origin.get(ours) == ours)
            if settled and guess.name != ours and _overlap(self.found[ours], guess.column):
                self.kept.append((guess.name, guess.column))  # such as a classical difficulty beside b
            else:
                self.assign(ours, guess.name, guess.column)
        if steps == "subtract":
            for ours in [name for name in self.found if re.fullmatch(r"t\d+", name)]:
                self.found[ours] = self.found[ours].map(_negated)
        if any(name.startswith("ak") for name in self.found):
            self._apply_scoring_weights()

    def _apply_scoring_weights(self) -> None:
        """mirt's logit of category k is ak·a1·θ + dk. With ak = k it is the GPCM; otherwise it is nominal."""
        names = sorted((name for name in self.found if name.startswith("ak")), key=lambda name: int(name[2:]))
        weights = np.column_stack([_values(self.found.pop(name)) for name in names])
        if "slope" not in self.found:
            self.refuse("there are scoring weights ak0, ak1, ... but no slope a1. Add it")
        numbers = np.array([int(name[2:]) for name in names])
        weighted = ~np.isnan(weights).all(axis=1)
        nominal = (np.nan_to_num(weights - numbers) != 0).any(axis=1)
        slope = self.found["slope"]
        for number, column in zip(numbers, weights.T, strict=True):
            self.found[f"slope{number}"] = pd.Series(np.where(nominal, column * _values(slope), np.nan))
        self.found["slope"] = slope.mask(nominal)
        stated = self.found.get("model", pd.Series([None] * self.length)).astype(object)
        self.found["model"] = stated.mask(weighted, pd.Series(np.where(nominal, "NRM", "GPCM")))

    def refuse_possible_parameters(self) -> None:
        """A slope, an asymptote or a last threshold can be left out, so a misnamed one would go unnoticed."""
        found = self.found.keys()
        if not any(PARAMETER.fullmatch(name) for name in found - {"D"}):
            return
        if {"a", "b", "c"} <= found and "c" not in self.declared:
            a, b, c = (_values(self.found[name]) for name in "abc")
            if np.nan_to_num(c).any() and self.length > 2 and np.allclose(c, -a * b, atol=0.02):
                self.ask(self.origin["c"], "equals −a·b, so it is an intercept and not an asymptote", "c")
        series = [name for name in found if re.fullmatch(r"(b|t|intercept)\d+", name)]
        last = max(series, key=_order, default="")
        following = last and f"{last.rstrip('0123456789')}{_order(last) + 1}"
        modelled = "model" in found and self.found["model"].notna().all()
        dichotomous = not last or self.found[min(series, key=_order)].isna().any()
        for name, column in self.open:
            values, words = _values(column)[~np.isnan(_values(column))], name.casefold()
            hinted, fractional = PARAMETER_WORD.search(words), (values != np.round(values)).any()
            if PRECISION.search(words) or not _is_numeric(column):
                continue
            if not hinted and (not fractional or STATISTIC.search(words)):
                continue
            low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
            possible = {
                following: last and fractional and (not modelled or str(_order(last) + 1) in words),
                "a": not modelled and not found & {"a", "slope", "slope1"},
                "c": not modelled and dichotomous and (0 <= low <= high < 1 or (hinted and high != 0)),
                "d": not modelled and dichotomous and (0.5 < low <= high <= 1 or "slip" in words or "asym" in words),
            }
            for meaning in (name for name, could in possible.items() if could and name not in found):
                self.ask(name, f"has a spelling that we do not know, but could hold the parameter {meaning}", meaning)

    def result(self) -> pd.DataFrame:
        named = [*self.found.items(), *self.kept, *self.open]
        table = pd.DataFrame({k: column for k, (_, column) in enumerate(named)}, index=range(self.length))
        names = [name for name, _ in named]
        for k, (name, _) in enumerate(named):
            if PRECISION.search(name.casefold()) and (earlier := sum(other == name for other, _ in named[:k])):
                names[k] = f"{name} {earlier + 1}"  # papers head every standard error "SE"
        return table.set_axis(names, axis=1)


class _Context:
    """Reads each column in the light of the others: a1 and d are mirt's only where there is no b."""

    def __init__(self, table: _Table, guesses: list[_Guess], steps: Steps | None) -> None:
        self.table, self.guesses, self.steps = table, guesses, steps
        self.meant = {guess.ours + guess.number for guess in guesses} | set(table.found)
        spelled = {guess.word + guess.number for guess in guesses}
        self.thresholds = bool(self.meant & {"b", "b1"} or spelled & {f"{word}1" for word in STEP_DIFFICULTIES})
        self.intercepts = bool(self.meant & {"intercept", "intercept1"})
        self.mirt = not self.thresholds and "a1" in spelled and bool(spelled & {"d", "d1"})
        self.nominal = not self.thresholds and {"alpha1", "c1"} <= spelled  # catR's

    def read(self, guess: _Guess) -> str | None:
        """The column's canonical name, or None for an empty slope on a further dimension."""
        name, column, ours, word, number = guess
        if word + number == "d":
            return self._read_d(guess)
        if ours == "t" or (ours == "b" and number):
            return self._read_series(guess) + number
        if word in ("a", "alpha") and number and not self.nominal:
            if number != "1" and np.nan_to_num(_values(column)).any():
                self.table.refuse(
                    f"the column {name!r} holds slopes on dimension {number}, and only unidimensional models "
                    "are supported. If these are a nominal item's, name them slope1, slope2, ..."
                )
            return None if number != "1" else "a" if self.thresholds else "slope"
        if ours + number == "slope" and self.thresholds and "a" not in self.meant:
            return "slope" if self.intercepts and "model" in self.meant else "a"
        if ours == "a" and self.intercepts and not self.thresholds and not self.meant & {"d", "D"}:
            return "slope"
        return ours + number

    def _read_series(self, guess: _Guess) -> str:
        locations = [other.column for other in self.guesses if other.ours + other.number == "b"]
        locations += [self.table.found["b"]] if "b" in self.table.found else []
        located = any(_overlap(location, guess.column) for location in locations)
        if guess.ours == "b":
            return "t" if located and self.steps and "t1" not in self.meant else "b"
        if (self.mirt and guess.word == "d") or (self.nominal and guess.word == "c"):
            return "intercept"
        if not locations or (not located and guess.column.notna().any()):
            if guess.word not in STEP_DIFFICULTIES:
                stem = guess.name.rstrip("0123456789")
                self.table.ask(stem, "and its series could be thresholds or intercepts", "b", "intercept")
            return "b"
        if located and guess.name != f"t{guess.number}" and self.steps is None:
            self.table.refuse(
                f"{guess.name!r} is a step from the item's location, and programs differ in its sign. Pass "
                "steps='subtract' if threshold = location − step (PARSCALE, NAEP, TIMSS, catR's MGRM), or "
                "steps='add' if it is location + step (Andrich thresholds, catR's RSM); --steps on the command line"
            )
        if located and guess.name == f"t{guess.number}" and self.steps == "subtract" and "model" in self.meant:
            self.table.refuse(
                f"{guess.name!r} is our own column, which is added to b, but steps='subtract' was passed. Leave steps "
                "out if this package wrote the table; otherwise rename the columns step1, step2, ..."
            )
        return "t"

    def _read_d(self, guess: _Guess) -> str:
        """One letter names the upper asymptote, the scaling constant and mirt's intercept."""
        name, found = guess.name, self.table.found
        values = np.unique(_values(guess.column)[~np.isnan(_values(guess.column))])
        twins = sum(other.word + other.number == "d" for other in self.guesses) > 1
        if self.mirt:
            return "D" if twins and name == "D" else "intercept"
        if name != "D" and not (self.thresholds or self.intercepts or "slope1" in self.meant):
            self.table.ask(name, "could be an intercept, as in mirt, or an upper asymptote", "intercept", "d")
        if not len(values):
            return "D" if name == "D" else "d"
        if values[0] >= 1 and 1.6 < values[-1] < 1.8:
            return "D"  # no asymptote is above 1
        if not twins and not self.meant & {"b", "c", "intercept", "D"} and (name == "D" or (values == 1).all()):
            return "D"  # polytomous items have no asymptotes
        if name != "D" or "D" in found:
            return "d"
        # Where other parameters are in capitals too, the case of D says nothing.
        capitals = any(other.name.isupper() and other.name != "D" for other in self.guesses)
        if values[-1] <= 1 and "d" not in found:
            if capitals and len(values) > 1:
                return "d"
            if capitals or (len(values) > 1 and not twins):
                self.table.ask(name, "could be the scaling constant or the upper asymptote", "D", "d")
        return "D"


def _overlap(one: pd.Series, other: pd.Series) -> bool:
    return bool((one.notna().to_numpy() & other.notna().to_numpy()).any())


def _order(name: str) -> int:
    return int(re.sub(r"\D", "", name))


def _values(column: pd.Series) -> Floats:
    """The column's numbers, with NaN for everything else."""
    numbers = column if column.dtype.kind in "fiu" else pd.to_numeric(column.astype(object), errors="coerce")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _is_numeric(column: pd.Series) -> bool:
    """Whether any cell is a number, however it was typed, or the column is empty."""
    if column.dtype.kind in "fiub":
        return column.dtype.kind != "b"
    cells = column.dropna().astype(str)
    return cells.empty or bool(cells.str.fullmatch(r"[^A-Za-z]*\d[^A-Za-z]*([eE][-+]?\d+)?").any())


def _negated(cell: Any) -> Any:
    try:
        return -float(cell)
    except (TypeError, ValueError):
        return cell  # the bank's own check reports it, with the item's name
