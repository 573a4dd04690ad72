"""The usual spellings of a bank table, brought to the canonical columns.

A column is renamed only where its name and the table's other columns leave one reading.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError, choose, listed, suggestion
from pyirtbridge.items.models import ALIASES, MODELS, PARAMETER

Steps = Literal["add", "subtract"]


def _spelled(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


ROW_NAMES = ("", "unnamed0", "rowname", "rownames")
_LABELS = _spelled(  # of several columns with one meaning, the first listed here wins
    item="item itemname itemid items itemlabel itemcode name id label variable question",
    model="model irtmodel itemmodel itemtype type",
    first_category="firstcategory",
    prior="prior",
)
_SINGLE = _spelled(
    a="a aj alpha alphaj discrimination discrim disc dscrmn",
    b="b bj beta betaj delta deltaj lambdaj difficulty diff dffclt location loc threshold measure xsi",
    c="c cj g guess guessing gussng pseudoguessing lower lowerasymptote",
    d="u upper upperasymptote",
    D="scaling scalingconstant scalingfactor",
    slope="slope",
    intercept="intercept",
)
_SERIES = _spelled(  # "t" is a step whose sign is still open
    b="b bj cb beta betaj threshold thresh thr difficulty extrmt catgr",
    t="t step delta deltaj tau cat category c d",
    slope="slope a alpha",
    intercept="intercept",
    ak="ak",
)
_MODEL_NAMES = {name.lower(): name for name in MODELS} | ALIASES
_MODEL_NAMES |= {f"{k}plm": f"{k}PL" for k in range(1, 5)} | {"gr": "GRM", "gpc": "GPCM"}
_DECORATION = re.compile(r"^(nu)?(irt|item|parameter|param|par)|(parameter|param|par|estimate|est)$")
_STATISTIC = re.compile(
    r"(^|[^a-z])(s\.?e|sd|std|p|n)([^a-z]|$)|^se[a-dgu]\d*$|err|fit|pval|bis|corr|expos|time|second|minute"
    r"|weight|cost|mean|prop|rate|info"
)
_PARAMETER_WORD = re.compile(r"gues|chance|asympt|slip|discr|slope")


def plain(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def is_label(name: str) -> bool:
    """Whether this could head a column of item names, which are text even if they look like numbers."""
    return _LABELS.get(plain(name)) == "item" or plain(name) in ROW_NAMES


def is_known(name: str) -> bool:
    """Whether this could head a column of a bank."""
    return plain(name) in _LABELS or _meaning(name) is not None


def _meaning(name: str) -> tuple[str, str, str] | None:
    """The parameter that a name suggests, the word that says so, and its number in a series."""
    bare = plain(re.sub(r"(?<=\w)\s*\([^)]*\)$", "", name))
    for text in (bare, _DECORATION.sub("", bare)):
        word = text.rstrip("0123456789")
        number = text[len(word) :] and str(int(text[len(word) :]))
        if meaning := (_SERIES.get(word) if number else "d" if word == "d" else _SINGLE.get(word)):
            return meaning, word, number
    return None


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
        if frame.index.inferred_type == "string" or plain(frame.index.name) in _LABELS:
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
            if (earlier.notna() & column.notna()).any():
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
                ours = PARAMETER.fullmatch(name) or name in _LABELS.values()
                self.kept.append((f"{name}_attribute" if ours else name, self.take(name)))
        for ours, theirs in columns.items():
            if not (PARAMETER.fullmatch(ours) or ours in (*_LABELS.values(), "t")):
                self.refuse(
                    f"columns has the key {ours!r}. Its keys are our names (item, model, a, b, c, d, D, b1, t1, "
                    "slope, intercept, ...) and its values are the table's"
                )
            for name, number in matching(str(theirs)).items():
                self.assign(ours + number, name, self.take(name))
                self.declared.add(ours + number)

    def find_labels(self) -> None:
        for word, ours in _LABELS.items():
            for name, column in [pair for pair in self.open if plain(pair[0]) == word]:
                if ours in self.found:
                    if plain(self.origin[ours]) == word:
                        self.refuse(f"there is more than one column {name!r}. Keep one")
                    continue
                models = column.map(lambda cell: _MODEL_NAMES.get(plain(cell))) if ours == "model" else None
                if models is None:
                    self.assign(ours, name, self.take(name))
                elif word == "model" or models.notna().any():
                    self.assign(ours, name, models.astype(object).where(models.notna(), self.take(name)))
        if self.open and plain(self.open[0][0]) in ROW_NAMES:
            name, column = self.open.pop(0)
            counts = np.array_equal(np.diff(_values(column)), np.ones(self.length - 1))
            if "item" not in self.found and not (counts and _values(column)[:1].sum() in (0, 1)):
                self.assign("item", name, column)

    def find_parameters(self, steps: Steps | None) -> None:
        guesses = []
        for name, column in list(self.open):
            meaning = _meaning(name)
            if meaning and (PARAMETER.fullmatch(name) or _is_numeric(column)):
                guesses.append((name, self.take(name), *meaning))
        guesses.sort(key=lambda guess: not PARAMETER.fullmatch(guess[0]))  # our own spellings first
        present = {word + number for *_, word, number in guesses}
        meant = {ours + number for _, _, ours, _, number in guesses} | set(self.found)
        located, words = "b" in meant, {word for *_, word, number in guesses if number}
        thresholds = located or "b1" in meant or bool(words & {"step", "delta", "deltaj"})
        mirt = "a1" in present and not thresholds and bool(present & {"d", "d1"})
        nominal = not thresholds and {"alpha1", "c1"} <= present
        ds = {name: _values(column) for name, column, _, word, number in guesses if word + number == "d"}

        for name, column, ours, word, number in guesses:
            if word + number == "d":
                ours = self._read_d(name, column, mirt, thresholds or "intercept" in meant, len(ds), guesses)
            elif word in ("a", "alpha") and number and not nominal:
                if number != "1" and np.nan_to_num(_values(column)).any():
                    self.refuse(
                        f"the column {name!r} holds slopes on dimension {number}, and only unidimensional models "
                        "are supported. If these are a nominal item's, name them slope1, slope2, ..."
                    )
                if number != "1":
                    continue
                ours, number = "a" if thresholds else "slope", ""
            elif ours == "slope" and not number and thresholds and "a" not in meant:
                ours = "slope" if meant & {"intercept", "intercept1"} and "model" in meant else "a"
            elif ours == "a" and not thresholds and meant & {"intercept", "intercept1"} and "D" not in ds:
                ours = "slope"
            elif ours == "t" and ((mirt and word == "d") or (nominal and word == "c")):
                ours = "intercept"
            elif ours == "t" and not located:
                if word not in ("step", "delta", "deltaj"):
                    stem = name.rstrip("0123456789")
                    self.ask(stem, "and its series could be thresholds or intercepts", "b", "intercept")
                ours = "b"
            elif ours == "t" and name != f"t{number}" and steps is None:
                self.refuse(
                    f"{name!r} is a step from the item's location, and programs differ in its sign. Pass "
                    "steps='subtract' if threshold = location − step (PARSCALE, NAEP, TIMSS, catR's MGRM), or "
                    "steps='add' if it is location + step (Winsteps, ConQuest, TAM, catR's RSM); "
                    "--steps on the command line"
                )
            elif ours == "b" and number and located and steps and "t1" not in meant:
                ours = "t"
            ours += number
            second = ours in self.found and (self.found[ours].notna() & column.notna()).any()
            if second and name != ours and (ours in self.declared or self.origin[ours] == ours in ("a", "b")):
                self.kept.append((name, column))  # such as a classical difficulty beside b
            else:
                self.assign(ours, name, column)
        if steps == "subtract":
            for ours in [name for name in self.found if re.fullmatch(r"t\d+", name)]:
                self.found[ours] = self.found[ours].map(_negated)
        if any(name.startswith("ak") for name in self.found):
            self._apply_scoring_weights()

    def _read_d(self, name: str, column: pd.Series, mirt: bool, placed: bool, count: int, guesses: Any) -> str:
        """One letter names the upper asymptote, the scaling constant and mirt's intercept."""
        values = np.unique(_values(column)[~np.isnan(_values(column))])
        if mirt:
            return "D" if count > 1 and name == "D" else "intercept"
        if not placed and name != "D" and not any(number for *_, number in guesses):
            self.ask(name, "could be an intercept, as in mirt, or an upper asymptote", "intercept", "d")
        if len(values) and values.min() >= 1 and 1.6 < values.max() < 1.8:
            return "D"  # no asymptote is above 1
        if name != "D":
            return "d"
        if "D" in self.found or (len(values) and values.max() <= 1 and len(values) > 1 and self._shouts(guesses)):
            return "d"
        could_be_asymptote = len(values) and values.max() <= 1 and "d" not in self.found
        if could_be_asymptote and (self._shouts(guesses) or (len(values) > 1 and count == 1)):
            self.ask(name, "could be the scaling constant or the upper asymptote", "D", "d")
        return "D"

    @staticmethod
    def _shouts(guesses: Any) -> bool:
        """Whether other parameters are in capitals too, so that the case of D says nothing."""
        return any(name.isupper() and name != "D" for name, *_ in guesses)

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
        last = max((name for name in found if re.fullmatch(r"(b|t|intercept)\d+", name)), key=_order, default="")
        following = last and f"{last.rstrip('0123456789')}{_order(last) + 1}"
        modelled = "model" in found and self.found["model"].notna().all()
        dichotomous = np.isnan(_values(self.found[last])).any() if last else True
        for name, column in self.open:
            values = _values(column)[~np.isnan(_values(column))]
            if not values.any() or not _is_numeric(column) or _STATISTIC.search(name.casefold()):
                continue
            fractional, meaning = (values != np.round(values)).any(), None
            if fractional and last and str(_order(last) + 1) in re.findall(r"\d+", name):
                meaning = following
            elif modelled or not (fractional or _PARAMETER_WORD.search(plain(name))):
                continue
            elif not found & {"a", "slope", "slope1"}:
                meaning = "a"
            elif dichotomous and "d" not in found and values.min() > 0.5 and values.max() <= 1:
                meaning = "d"
            elif dichotomous and "c" not in found and values.min() >= 0 and values.max() < 1:
                meaning = "c"
            elif dichotomous and _PARAMETER_WORD.search(plain(name)) and not {"c", "d"} <= found:
                meaning = "d" if "c" in found or "slip" in plain(name) else "c"
            if meaning:
                self.ask(name, f"is not a spelling that we know, but it could hold the parameter {meaning}", meaning)

    def result(self) -> pd.DataFrame:
        named = [*self.found.items(), *self.kept, *self.open]
        table = pd.DataFrame({k: column for k, (_, column) in enumerate(named)}, index=range(self.length))
        return table.set_axis([name for name, _ in named], axis=1)


def _order(name: str) -> int:
    return int(re.sub(r"\D", "", name))


def _values(column: pd.Series) -> Floats:
    """The column's numbers, with NaN for everything else."""
    numbers = column if column.dtype.kind in "fiu" else pd.to_numeric(column.astype(object), errors="coerce")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _is_numeric(column: pd.Series) -> bool:
    """Whether it is a column of numbers, perhaps with a few mistyped."""
    return column.dtype.kind != "b" and 2 * np.isfinite(_values(column)).sum() >= column.notna().sum()


def _negated(cell: Any) -> Any:
    try:
        return -float(cell)
    except (TypeError, ValueError):
        return cell  # the bank's own check reports it, with the item's name
