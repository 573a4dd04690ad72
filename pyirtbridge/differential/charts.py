"""The figures of a DIF analysis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyirtbridge.calibration import PartialInvariance
from pyirtbridge.differential.model_tests import expected_scores
from pyirtbridge.reporting import palette, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 4
_MOST_TICKS = 60


def curves(baseline: PartialInvariance, items: Sequence[int], flagged: Sequence[str]) -> Figure:
    """Each group's expected score, from the fit in which the item is free. A nominal item has a curve a category."""
    data, (means, sds) = baseline.data, baseline.moments.T
    theta, labels = np.linspace((means - 3 * sds).min(), (means + 3 * sds).max(), 121), data.population.labels
    colours, reference = plots.colours(labels), data.population.reference
    with plots.figure(len(items), columns=_COLUMNS, height=2.4, sharex=True) as (figure, panels):
        for place, (axes, item) in enumerate(zip(panels, items, strict=True)):
            freeing, name, is_ordered = baseline.freeing(item), data.shape.names[item], data.is_ordered[item]
            heights = expected_scores(freeing, theta) if is_ordered else freeing.versions().probabilities(theta)
            for column, group in enumerate(freeing.groups):
                label, line = (f"{labels[group]} (reference)", "--") if group == reference else (labels[group], "-")
                axes.plot(theta, heights[:, column], line, color=colours[labels[group]], label=str(label))
            top = data.shape.n_categories[item] - 1 if is_ordered else 1
            axes.set(title=f"{name:.18}{' (flagged)' if name in flagged else ''}", ylim=(-0.03 * top, 1.03 * top))
            axes.set(xlabel="θ" if place >= len(items) - _COLUMNS else "")
            axes.set(ylabel="probability" if not is_ordered else "" if place % _COLUMNS else "expected score")
        plots.legend(figure)
    return figure


def effects(table: pd.DataFrame, labels: pd.Index, flagged: Sequence[str]) -> Figure:
    """`table` has one test's effects, by item and focal group."""
    items, colours = pd.Index(table["item"].unique()), plots.colours(labels)
    with plots.figure(height=3.8) as (figure, (axes,)):
        axes.axhline(0, color=palette.GREY, linewidth=0.8)
        for label, rows in table.groupby("group", sort=False):
            places, is_flagged = items.get_indexer(pd.Index(rows["item"])), rows["item"].isin(flagged).to_numpy()
            axes.plot(places, rows["effect"], "o", color=colours[label], fillstyle="none", label=str(label))
            axes.plot(places[is_flagged], rows["effect"][is_flagged], "o", color=colours[label])
        ticks = range(0, len(items), -(-len(items) // _MOST_TICKS))
        axes.set_xticks(ticks, [f"{items[k]:.14}" for k in ticks], rotation=90, fontsize=7)
        axes.set(ylabel="points above the reference group", title="Effects (filled if the item is flagged)")
        plots.legend(figure)
    return figure
