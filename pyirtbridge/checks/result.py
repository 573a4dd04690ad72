"""What `check_items` returns, and what it says."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from pyirtbridge import parallel
from pyirtbridge.checks import charts
from pyirtbridge.checks.dependence import LARGE, Dependence
from pyirtbridge.checks.distractors import Distractors
from pyirtbridge.checks.significance import FEWEST_PEOPLE, critical_z
from pyirtbridge.errors import listed
from pyirtbridge.io import OMITTED
from pyirtbridge.reporting import Block, Bullets, Chart, Report, Result, Section, Table, counted, versions

MISFIT = 1.3  # a mean square

_MOST_NAMED = 10
_PANELS, _MOST_DRAWN = 20, 100


class ModelFit(NamedTuple):
    mean_squares: pd.DataFrame
    dependence: Dependence
    scoring: dict[str, Any]
    n_people: int
    n_unscored: int
    nominal: list[str]
    unanswered: list[str]


@dataclass(frozen=True, eq=False)
class ItemCheck(Result):
    """The checks on some items. A part that was not asked for is None.

    Attributes:
        table: a row for each item. From a key: key, proportion, point_biserial, biserial and likely_key. From a
            bank: infit, outfit, their z, and misfit. An item whose key differs by form has a row for each key.
        options: a row for each option that was chosen: n, share, mean_rest (its choosers' rest score, in SDs),
            point_biserial, biserial, and z (the point-biserial over its SE).
        pairs: the 5,000 most dependent pairs of items: first, second, n, q3, adjusted (less `mean_q3`), z, flagged.
        findings: each alarm, in words; empty if the check `passed`.
    """

    options: pd.DataFrame | None
    pairs: pd.DataFrame | None
    mean_q3: float | None
    n_people: int
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    _distractors: Distractors | None = field(repr=False)
    _fit: ModelFit | None = field(repr=False)

    @classmethod
    def of(cls, distractors: Distractors | None, fit: ModelFit | None, n_people: int) -> ItemCheck:
        table = _item_table(distractors, fit)
        return cls(
            table=table,
            settings={} if fit is None else fit.scoring,
            versions=versions("scipy"),
            options=None if distractors is None else distractors.options,
            pairs=None if fit is None else fit.dependence.pairs,
            mean_q3=None if fit is None else fit.dependence.mean,
            n_people=n_people,
            findings=tuple(_findings(table, distractors, fit)),
            notes=tuple(_notes(distractors, fit)),
            _distractors=distractors,
            _fit=fit,
        )

    @property
    def passed(self) -> bool:
        return not self.findings

    def report(self) -> Report:
        sections = [self._items()]
        if self._distractors is not None:
            sections += self._options(self._distractors)
        if self._fit is not None:
            chart = Chart("fit", partial(charts.mean_squares, self.table, MISFIT))
            sections.append(Section("Infit and outfit", [chart], in_summary=False))
        if self._fit is not None and self._fit.dependence.n_pairs:
            sections.append(self._dependence(self._fit))
        subtitle = f"{counted(self.n_people, 'person', 'people')}, {counted(self.table['item'].nunique(), 'item')}"
        return Report("Item checks", self._verdict(), sections, self.passed, subtitle)

    def _verdict(self) -> str:
        if self.findings:
            return "\n".join(["The items need a look.", *self.findings])
        sought = {
            "no likely wrong key": self.options is not None,
            "no misfit": self._fit is not None,
            "no local dependence": self.pairs is not None and len(self.pairs) > 0,
        }
        found = ", ".join(text for text, was_sought in sought.items() if was_sought)
        return f"The checks found {found}."

    def _items(self) -> Section:
        table, captions = self.table, []
        is_flagged = table.get("misfit", False) | (table["likely_key"].notna() if "likely_key" in table else False)
        if self._distractors is not None:
            captions.append("The correlations are of the right answer with the score on the other items.")
        if self._fit is not None:
            captions.append(f"Infit and outfit are mean squares, at θ by {self._fit.scoring['method']}.")
        if is_flagged.any():
            table = pd.concat([table[is_flagged], table[~is_flagged]])
            captions.append("Flagged items come first.")
        formats = {"n": ",d", "infit": ".2f", "outfit": ".2f", "infit_z": "z.1f", "outfit_z": "z.1f"}
        shown = Table(table.dropna(axis=1, how="all"), " ".join(captions), formats)
        return Section("Items", [shown, Bullets(self.notes)])

    def _options(self, distractors: Distractors) -> list[Section]:
        options, formats = distractors.options, {"n": ",d", "share": ".1%", "mean_rest": "z.2f", "z": "z.1f"}
        caption = "mean_rest: the choosers' score on the other items, in SDs. z: the point-biserial over its SE."
        items = distractors.items.sort_values("likely_key", key=pd.isna, kind="stable")
        doubted = options[options["item"].isin(items.index[items["likely_key"].notna()])]
        blocks: list[Block] = [
            Chart(
                f"options {k + 1}" if k else "options",
                partial(charts.options, distractors, items.iloc[some]),
                "" if k else "Each option's share, in five groups by the score on the other items. The key is bold.",
            )
            for k, some in enumerate(parallel.blocks(min(len(items), _MOST_DRAWN), _PANELS))
        ]
        everything = Section(
            "Options", [*blocks, Table(options, caption, formats)], in_summary=self._fit is None and doubted.empty
        )
        return (
            [everything]
            if doubted.empty
            else [Section("Doubtful keys", [Table(doubted, caption, formats)]), everything]
        )

    def _dependence(self, fit: ModelFit) -> Section:
        found = fit.dependence
        pairs = found.pairs.sort_values("flagged", ascending=False, kind="stable")
        caption = (
            f"The strongest of {counted(found.n_pairs, 'pair')}. adjusted: Q3 less its mean, {found.mean:.3f}. A pair "
            f"is flagged if that is above {LARGE:g}, and Q3 is significantly above 0."
        )
        table = Table(pairs.head(pairs["flagged"].sum() + 5), caption, {"n": ",d", "z": "z.1f"})
        return Section("Local dependence", [table, Chart("q3", partial(charts.q3, found, fit.mean_squares.index))])


def _item_table(distractors: Distractors | None, fit: ModelFit | None) -> pd.DataFrame:
    if fit is None:
        assert distractors is not None
        return distractors.items.reset_index()
    table = fit.mean_squares
    critical = critical_z(2 * len(table))
    infit, outfit = ((table[name] > MISFIT) & (table[f"{name}_z"] > critical) for name in ("infit", "outfit"))
    table = table.assign(misfit=(infit | outfit) & (table["n"] >= FEWEST_PEOPLE))
    if distractors is None:
        return table.reset_index()
    items = pd.DataFrame({"item": table.index.union(distractors.items.index.unique(), sort=False)})
    joined = items.join(distractors.items, on="item").join(table.rename(columns={"n": "n_scored"}), on="item")
    counts = joined["n"].fillna(joined.pop("n_scored")).astype(int)
    return joined.assign(n=counts, misfit=joined["misfit"].eq(True)).reset_index(drop=True)


def _is_wholly_doubtful(distractors: Distractors) -> bool:
    """Then the rest score need not measure ability, and may even run against it."""
    items, options = distractors.items, distractors.options
    wrong = options[~options["is_key"] & (options["option"] != OMITTED)]
    rivals = items.join(wrong.groupby(["item", "key"])["share"].max(), on=["item", "key"])["share"]
    z = items["point_biserial"] * items["n"] ** 0.5
    return bool((rivals > items["proportion"]).mean() > 0.5 or not z.fillna(0).median() > critical_z(1))


def _findings(table: pd.DataFrame, distractors: Distractors | None, fit: ModelFit | None) -> list[str]:
    if table["n"].max() < FEWEST_PEOPLE:
        return [f"No item has {FEWEST_PEOPLE} answers, which are the fewest that can be checked."]
    found = []
    if distractors is not None and _is_wholly_doubtful(distractors):
        found.append(
            "The whole key may be wrong, as when it is shifted or is another form's: most keys are outvoted by another "
            "option, or show no relation to the other items. A very hard test, or few people, can also cause that. "
            "Settle this before you trust any other finding."
        )
    if distractors is not None and len(doubted := table.dropna(subset="likely_key")):
        named = [
            f"{row.item!r} is keyed {row.key}, but abler people chose {row.likely_key}" for row in doubted.itertuples()
        ]
        found.append(f"Likely wrong key: {_some(named)}. Check the key, then run the checks again.")
    if fit is None:
        return found
    if len(misfits := table.loc[table["misfit"], "item"].unique()):
        found.append(
            f"Misfit: the answers to {listed(misfits, _MOST_NAMED)} are noisier than the bank expects, with an infit "
            f"or outfit above {MISFIT:g}."
        )
    if len(pairs := fit.dependence.pairs.query("flagged")):
        named = [f"{row.first!r} and {row.second!r} (Q3 {row.q3:.2f})" for row in pairs.itertuples()]
        found.append(f"Local dependence: {_some(named)}. Such items share something besides θ, so SEs are too small.")
    return found


def _some(texts: list[str]) -> str:
    rest = f"; and {len(texts) - _MOST_NAMED:,} more" if len(texts) > _MOST_NAMED else ""
    return "; ".join(texts[:_MOST_NAMED]) + rest


def _notes(distractors: Distractors | None, fit: ModelFit | None) -> list[str]:
    found = []
    if distractors is not None and len(unchosen := distractors.items.query("proportion == 0")):
        found.append(f"Nobody chose the key of {listed(unchosen.index)}.")
    if fit is None:
        return found
    if fit.n_unscored:
        found.append(f"Infit, outfit and Q3 leave out {counted(fit.n_unscored, 'person', 'people')} with no finite θ.")
    if fit.nominal:
        found.append(f"Nominal items have no points, and so no infit, outfit or Q3: {listed(fit.nominal)}.")
    if fit.unanswered:
        found.append(f"Nobody answered {counted(len(fit.unanswered), 'item')} of the bank: {listed(fit.unanswered)}.")
    if not fit.dependence.n_pairs:
        found.append(f"Q3 is not given. It needs two items that {FEWEST_PEOPLE} or more people both answered.")
    return found
