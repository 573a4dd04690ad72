"""Who chose each option, and whether some option behaves more like the right answer than the key does.

A person's rest score is their mean on the other items that they answered, with each item's own mean taken off. With
no blanks, its correlations are those of the usual sum of the other items.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.checks.significance import critical_z
from pyirtbridge.io import OMITTED, Choices

N_GROUPS = 5
FEWEST_CHOOSERS = 5  # of an option that may be named as the key


class Distractors(NamedTuple):
    options: pd.DataFrame  # item, key, option, is_key, n, share, mean_rest, point_biserial, biserial, z
    by_group: Floats  # the people in each [row of options, group by rest score]
    items: pd.DataFrame  # indexed by item: n, key, proportion, point_biserial, biserial, likely_key


def distractors(choices: Choices) -> Distractors:
    """A likely key has a point-biserial significantly above 0, and choosers who outscore those of the stated key.

    If the stated key's own point-biserial is significant, that lead must be too.
    """
    tallies = _tally(choices)
    known = pd.DataFrame(
        [
            ("|".join(sorted(key)).upper(), option if option == OMITTED else option.upper(), option in key)
            for key, option, _ in choices.choices
        ],
        columns=["key", "option", "is_key"],
    )
    # An item gets a row for its key even if nobody chose that. Forms may give it several keys.
    used = tallies.index.to_frame(index=False).join(known["key"], on="choice")[["item", "key"]].drop_duplicates()
    rows = used.merge(known.reset_index(names="choice"), on="key").join(tallies, on=["item", "choice"]).fillna(0.0)
    rows = rows[(rows["n"] > 0) | rows["is_key"]].reset_index(drop=True)
    rows["item"] = np.array(choices.items, dtype=object)[rows["item"].to_numpy(dtype=int)]

    sums, by_key = rows[["scored", "rest", "square"]], [rows["item"], rows["key"]]
    everyone, right = (part.groupby(by_key).transform("sum") for part in (sums, sums.mul(rows["is_key"], axis=0)))
    mean = everyone["rest"] / everyone["scored"]
    sd = np.sqrt((everyone["square"] / everyone["scored"] - mean**2).where(lambda variance: variance > 1e-12))
    own, of_key = ((part["rest"] / part["scored"] - mean) / sd for part in (sums, right))
    options = rows[["item", "key", "option", "is_key"]].assign(
        n=rows["n"].astype(int),
        share=rows["n"] / rows["n"].groupby(by_key).transform("sum"),
        mean_rest=own,
        **_correlations(own, sums["scored"] / everyone["scored"]),
    )
    options["z"] = options["point_biserial"] * np.sqrt(everyone["scored"])
    rivals = options[~options["is_key"] & (options["option"] != OMITTED) & (options["n"] >= FEWEST_CHOOSERS)]
    critical, key = critical_z(len(rivals)), _correlations(of_key, right["scored"] / everyone["scored"])
    lead = (own - of_key) / np.sqrt(1 / sums["scored"] + 1 / right["scored"])
    key_works = key["point_biserial"] * np.sqrt(everyone["scored"]) > critical_z(1)
    key_stands = lead <= np.where(key_works, critical, 0.0)
    rivals = rivals[(rivals["z"] > critical) & ~key_stands[rivals.index]]
    likely = rivals.sort_values("point_biserial").groupby(["item", "key"])["option"].last()

    keys = options.assign(proportion=options["share"] * options["is_key"], **key)
    return Distractors(options, rows[list(range(N_GROUPS))].to_numpy(), _by_item(keys, likely))


def _correlations(standard_mean: pd.Series, share: pd.Series) -> dict[str, pd.Series]:
    """Of choosing an option with the rest score, from its choosers' share and their mean in SDs."""
    from scipy.stats import norm

    share = share.where((share > 0) & (share < 1))
    return {
        "point_biserial": standard_mean * np.sqrt(share / (1 - share)),
        "biserial": standard_mean * share / norm.pdf(norm.ppf(share)),
    }


def _by_item(keys: pd.DataFrame, likely: pd.Series) -> pd.DataFrame:
    """A row for each item under each of its keys."""
    rules = {"n": "sum", "proportion": "sum", "point_biserial": "first", "biserial": "first"}
    table = keys.groupby(["item", "key"], sort=False).agg(rules)
    return table.assign(likely_key=likely.reindex(table.index)).reset_index("key")


def _tally(choices: Choices) -> pd.DataFrame:
    """By item and choice: n; those with a rest score, its sum and its square's; and the people in each group."""
    n_items, n_choices = len(choices.items), len(choices.choices)
    counts, totals = np.zeros((2, n_items))
    for block in choices.entries():
        counts += np.bincount(block.item, minlength=n_items)
        totals += np.bincount(block.item, block.score, n_items)
    means = totals / np.maximum(counts, 1)

    def rest_scores(person: Ints, item: Ints, score: Floats) -> Floats:
        centred, others = score - means[item], np.bincount(person)[person] - 1
        return (np.bincount(person, centred)[person] - centred) / np.where(others > 0, others, np.nan)

    sample = np.concatenate([rest_scores(*block[:2], block.score)[::7] for block in choices.entries()])
    cuts = np.quantile(np.nan_to_num(np.append(sample, 0.0)), np.arange(1, N_GROUPS) / N_GROUPS)
    parts = []
    for person, item, choice, score in choices.entries():
        rest = rest_scores(person, item, score)[choice >= 0]
        which, cells = pd.factorize((item * n_choices + choice)[choice >= 0])
        scored, rest = ~np.isnan(rest), np.nan_to_num(rest)
        group = np.searchsorted(cuts, rest)
        terms: dict[object, np.ndarray | None] = {"n": None, "scored": scored, "rest": rest, "square": rest**2}
        terms |= {k: scored & (group == k) for k in range(N_GROUPS)}
        index = pd.MultiIndex.from_arrays(divmod(cells, n_choices), names=["item", "choice"])
        parts.append(pd.DataFrame({name: np.bincount(which, term) for name, term in terms.items()}, index=index))
    return pd.concat(parts).groupby(["item", "choice"]).sum()
