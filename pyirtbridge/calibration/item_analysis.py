"""The item statistics of a fit, each computed when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pyirtbridge.calibration import classical
from pyirtbridge.calibration.item_fit import sum_score_fit
from pyirtbridge.calibration.objective import Point


@dataclass(frozen=True, eq=False)
class ItemAnalysis:
    point: Point

    @cached_property
    def booklets(self) -> list[classical.Booklet]:
        return classical.booklets(self.point.objective.data)

    @cached_property
    def booklet_table(self) -> pd.DataFrame:
        data = self.point.objective.data.common
        booklets = self.booklets if self.point.objective.data.free is None else classical.booklets(data)
        rows = [
            (each.weights.sum(), len(each.items), each.alpha if data.is_ordered[each.items].all() else np.nan)
            for each in booklets
        ]
        index = pd.RangeIndex(1, len(rows) + 1, name="booklet")
        return pd.DataFrame(rows, index=index, columns=["people", "items", "alpha"])

    @property
    def alpha(self) -> float:
        is_whole_test = self.booklet_table["items"] == len(self.point.objective.data.common.shape)
        return float(self.booklet_table["alpha"][is_whole_test].mean())

    @cached_property
    def item_statistics(self) -> pd.DataFrame:
        data = self.point.objective.data
        table = classical.item_statistics(data)
        table.loc[~data.is_ordered, table.columns.drop("n")] = np.nan  # a nominal item has no points
        return table

    @cached_property
    def item_fit(self) -> pd.DataFrame:
        return sum_score_fit(self.point, self.booklets)
