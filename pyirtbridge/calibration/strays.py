"""Columns that are evidently no items. With no bank to name the items, only the table itself can tell."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.errors import InputError
from pyirtbridge.items.vocabulary import plain

_BACKGROUND = re.compile(
    r"(is|age|sex|gender|male|female|race|ethnic(ity)?|education|educ|ses|income|language|lang|ell|iep|country|state"
    r"|region|district|site|school|class(room)?|teacher|grade|year|cohort|group|grp|condition|treat(ment|ed)?|arm|wave"
    r"|session|form|booklet|version|mode|rater|weight|wt|total|sum|score|pass(ed)?|student|person|id|code|level"
    r"|sexo|genero|género|edad|grupo|curso|geschlecht|gruppe|klasse|sexe|groupe)+"
)
_MOST = 0.75  # the share of the columns that makes a pattern
_FEWEST = 3  # columns, likewise
_PEOPLE = 5000  # whose answers are looked at
_WEAK = 0.4  # of the median column's correlation with the rest


def refuse_strays(responses: pd.DataFrame, names: Sequence[str], declared: Collection[str]) -> None:
    """`docs/calibration.md` gives the rules. A name of a numbered series, such as q7, is always an item's."""
    stems = pd.Series([re.sub(r"\d+", "0", name) for name in names])
    worded = ~stems.str.contains("0").to_numpy()
    background = np.array([bool(_BACKGROUND.fullmatch(plain(stem).replace("0", ""))) for stem in stems])
    doubtful = (worded | background) & ~stems.duplicated(keep=False) & ~np.isin(names, list(declared))
    if not doubtful.any():
        return
    some = responses.iloc[:: len(responses) // _PEOPLE + 1].apply(pd.to_numeric, errors="coerce").astype(float)
    some = some.where(np.isfinite(some))
    r, se = _correlations_with_the_rest(some.to_numpy())
    chance = r < 3 * se
    other_codes = _unlike_most(list(zip(some.min().fillna(0), some.max().fillna(0), strict=True)))
    outer = np.logical_and.accumulate(background) | np.logical_and.accumulate(background[::-1])[::-1]
    unlike = _unlike_most([None if word else "numbered" for word in worded]) | _unlike_most(list(map(_prefix, names)))
    signs = {
        "is not named like the others": worded & unlike,
        "is named like a background variable": background & (outer | other_codes | chance),
        "is unrelated to what the others measure": worded & chance & (r + 2 * se < _WEAK * np.median(r)),
    }
    strays = {
        names[k]: " and ".join(sign for sign, flags in signs.items() if flags[k])
        for k in np.flatnonzero(doubtful & np.any(list(signs.values()), axis=0)).tolist()
    }
    if strays:
        first = next(iter(strays))
        raise InputError(
            f"{responses.attrs.get('source', 'The responses')}: "
            f"{'; '.join(f'column {name!r} {why}' for name, why in strays.items())}. Leave out a column that is no "
            "item: responses.drop(columns=...) (--ignore). Declare one that is by naming it in the model: "
            f"model={{{first!r}: ..., '*': ...}} (--model MODEL,NAME=MODEL)."
        )


def _prefix(name: str) -> str | None:
    """Such as the dep of dep_sad."""
    return found[1].casefold() if (found := re.match(r"([^\W_]+)[_.:-]", name)) else None


def _unlike_most(traits: Sequence[object]) -> Flags:
    """Which columns lack a trait that most share. None is no trait."""
    usual, count = Counter(traits).most_common(1)[0]
    shared = usual is not None and count >= max(_MOST * len(traits), _FEWEST)
    return np.array([shared and trait != usual for trait in traits])


def _correlations_with_the_rest(answers: Floats) -> tuple[Floats, Floats]:
    """Their sizes and SEs. The rest is weighted by the first principal component, which reversed items need."""
    given = ~np.isnan(answers)
    count = np.maximum(given.sum(axis=0), 1)
    z = np.where(given, answers - np.nansum(answers, axis=0) / count, 0)
    z /= np.maximum(np.linalg.norm(z, axis=0), 1e-300)
    parts = z * np.linalg.eigh(z.T @ z)[1][:, -1]
    rest = (parts.sum(axis=1, keepdims=True) - parts) * given
    sizes = np.linalg.norm(rest, axis=0)
    known = (sizes > 1e-9) & z.any(axis=0)
    return np.abs((z * rest).sum(axis=0)) / np.where(known, sizes, 1), np.where(known, count**-0.5, np.inf)
