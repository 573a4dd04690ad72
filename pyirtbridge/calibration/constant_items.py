"""Items that everyone answered alike, which have no finite estimate, set aside before a calibration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.responses import BLANK, Patterns

REMEDY = (
    "Leave such items out (--ignore on the command line), or hold them fixed as anchors. To leave them all out and "
    "have them listed, pass set_aside_constant=True (--set-aside-constant)."
)


def table_of(names: Sequence[str], aside: Flags, counts: Floats, first_category: Ints) -> pd.DataFrame:
    """Each item's position among the responses' items, the one answer that it got, and from how many people."""
    positions, n = np.flatnonzero(aside), counts[aside].sum(axis=1)
    answer = pd.array(first_category[aside] + counts[aside].argmax(axis=1), dtype="Int64")
    answer[n == 0] = pd.NA
    index = pd.Index([names[k] for k in positions.tolist()], name="item", dtype=object)
    return pd.DataFrame({"position": positions, "answer": answer, "n": n}, index=index)


def without(coded: list[tuple[slice, Patterns]], aside: Flags) -> list[tuple[slice, Patterns]]:
    """The answers to the other items, which are numbered afresh."""
    if not aside.any():
        return coded
    renumbered, result = np.cumsum(~aside) - 1, []
    for people, patterns in coded:
        codes, items, kept = patterns.codes, patterns.items, ~aside[patterns.items]
        if len(items) < len(codes):  # everyone has the same columns
            codes, items = codes[:, kept[0]], renumbered[items[kept]]
        else:
            order = np.argsort(~kept, axis=1, kind="stable")[:, : len(aside) - aside.sum()]
            codes = np.take_along_axis(np.where(kept, codes, BLANK), order, axis=1)
            items = np.take_along_axis(np.where(kept, renumbered[items], 0), order, axis=1)
        result.append((people, Patterns(codes, items, min(patterns.most_answers, int((~aside).sum())))))
    return result
