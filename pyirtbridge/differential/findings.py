"""What a test finds in one item, and the tables of all findings, with their correction for multiplicity."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

LIKELIHOOD_RATIO, WALD, MANTEL_HAENSZEL = TESTS = ("likelihood_ratio", "wald", "mantel_haenszel")
CORRECTIONS = {"holm": "holm", "bh": "fdr_bh", "none": None}  # with statsmodels' names

OK = "ok"
NEGLIGIBLE = "A"


class Effect(NamedTuple):
    """One focal group against the reference group. The last four are Mantel-Haenszel's alone."""

    group: int
    effect: float  # in points; positive if the item favours this group
    unsigned_effect: float = np.nan
    n_matched: float = np.nan
    delta: float = np.nan
    se_delta: float = np.nan
    ets: str | None = None


class Finding(NamedTuple):
    statistic: float = np.nan
    df: int | None = None
    effects: Sequence[Effect] = ()
    status: str = OK

    @property
    def largest(self) -> Effect:
        """The effect in the highest ETS class, and the largest of those."""
        return max(self.effects, key=lambda each: (each.ets or "", abs(each.effect)), default=Effect(-1, np.nan))


Findings = Mapping[int, Finding]  # by the item's position


class Rule(NamedTuple):
    """When an item is flagged."""

    level: float
    correction: str

    def judge(self, findings: Findings) -> pd.DataFrame:
        """A row for each item, by its position. The items of one test are the family."""
        from scipy.special import chdtrc
        from statsmodels.stats.multitest import multipletests

        found = list(findings.values())
        statistics = np.array([each.statistic for each in found])
        df = pd.array([each.df for each in found], dtype="Int64")
        p = chdtrc(df.to_numpy(float, na_value=np.nan), statistics)
        adjusted, tested = p.copy(), ~np.isnan(p)
        if (method := CORRECTIONS[self.correction]) and tested.any():
            adjusted[tested] = multipletests(p[tested], method=method)[1]
        largest = pd.DataFrame([each.largest for each in found])
        columns = {
            "statistic": statistics,
            "df": df,
            "p": p,
            "p_adjusted": adjusted,
            "effect": largest["effect"],
            "flagged": (adjusted < self.level) & (largest["ets"] != NEGLIGIBLE),
            **{name: largest[name] for name in ("group", "unsigned_effect", "delta", "ets")},
            "status": [each.status for each in found],
        }
        return pd.DataFrame(columns).set_axis(list(findings))


def labelled(table: pd.DataFrame, test: str, items: Sequence[str], groups: pd.Index) -> pd.DataFrame:
    """The table with names in place of the positions in its index and in its column `group`."""
    names = pd.DataFrame({"item": [items[k] for k in table.index], "test": test})
    labels = pd.Series([None if k < 0 else groups[k] for k in table["group"]], dtype=object)
    table = table.reset_index(drop=True).assign(group=labels)
    return names.join(table)


def effect_table(findings: Findings) -> pd.DataFrame:
    """A row for each item and focal group, by the item's position."""
    items = [item for item, finding in findings.items() for _ in finding.effects]
    effects = [effect for finding in findings.values() for effect in finding.effects]
    return pd.DataFrame(effects, index=items, columns=list(Effect._fields))
