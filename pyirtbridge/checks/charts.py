"""The figures of the item checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyirtbridge.checks.dependence import BINS, LARGE, Dependence
from pyirtbridge.checks.distractors import N_GROUPS, Distractors
from pyirtbridge.reporting import palette, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS = 15
_MOST_TICKS = 40
_MOST_IN_MAP = 100  # items


def options(distractors: Distractors, items: pd.DataFrame) -> Figure:
    """`items` are some rows of `distractors.items`."""
    table, groups = distractors.options, np.arange(1, N_GROUPS + 1)
    colours = plots.colours(sorted(table["option"].unique()))
    with plots.figure(len(items), columns=4, height=1.9, sharex=True, sharey=True) as (figure, panels):
        for k, (axes, (item, row)) in enumerate(zip(panels, items.iterrows(), strict=True)):
            own = ((table["item"] == item) & (table["key"] == row["key"])).to_numpy()
            counts = distractors.by_group[own]
            filled = counts.any(axis=0)
            shares = counts[:, filled] / counts[:, filled].sum(axis=0)
            for option, is_key, line in zip(table["option"][own], table["is_key"][own], shares, strict=True):
                axes.plot(groups[filled], line, ".-", color=colours[option], linewidth=1.1, label=option)
                if is_key:
                    axes.plot(groups[filled], line, color=colours[option], linewidth=2.8)
            doubt = "" if pd.isna(row["likely_key"]) else f", or {row['likely_key']}?"
            axes.set_title(f"{item!s:.14}: {row['key']}{doubt}")
            axes.set(ylim=(-0.03, 1.03), xticks=groups, ylabel="" if k % 4 else "share")
            axes.set(xlabel="group, low to high" if k >= len(items) - 4 else "")
        plots.legend(figure)
    return figure


def mean_squares(table: pd.DataFrame, limit: float) -> Figure:
    table = table.drop_duplicates("item")
    with plots.figure(height=4.5) as (figure, (axes,)):
        for value, style in ((1.0, "-"), (limit, ":")):
            axes.axhline(value, color=palette.GREY, linewidth=0.8, linestyle=style)
            axes.axvline(value, color=palette.GREY, linewidth=0.8, linestyle=style)
        for misfit, rows in table.groupby("misfit"):
            label, colour = ("misfit", palette.COLOURS[1]) if misfit else ("not flagged", palette.COLOURS[0])
            axes.plot(rows["infit"], rows["outfit"], "o", color=colour, label=label, rasterized=len(rows) > 1000)
        for row in table[table["misfit"]].nlargest(_MOST_LABELS, "outfit").to_dict("records"):
            axes.annotate(f"{row['item']:.22}", (row["infit"], row["outfit"]), (4, 4), textcoords="offset points")
        axes.set(xlabel="infit", ylabel="outfit")
        plots.legend(figure)
    return figure


def q3(found: Dependence, items: pd.Index) -> Figure:
    """Its distribution and, for a test of usual length, a map of every pair."""
    has_map = len(items) <= _MOST_IN_MAP
    with plots.figure(2 if has_map else 1, height=4.2) as (figure, panels):
        used = np.flatnonzero(found.histogram)
        panels[0].stairs(found.histogram[used[0] : used[-1] + 1], BINS[used[0] : used[-1] + 2], fill=True)
        panels[0].axvline(found.mean + LARGE, color=palette.GREY, linestyle=":", label=f"mean + {LARGE:g}")
        panels[0].set(xlabel="Q3", ylabel="pairs", yscale="log", ylim=(0.5, None))
        if has_map:
            matrix = np.full((len(items), len(items)), np.nan)
            first, second = (items.get_indexer(pd.Index(found.pairs[name])) for name in ("first", "second"))
            matrix[first, second] = matrix[second, first] = found.pairs["adjusted"]
            image = panels[1].imshow(matrix, cmap="RdBu_r", vmin=-2 * LARGE, vmax=2 * LARGE, interpolation="nearest")
            figure.colorbar(image, label="Q3 less its mean", extend="both")
            ticks = range(0, len(items), -(-len(items) // _MOST_TICKS))
            labels = [f"{items[k]:.12}" for k in ticks]
            panels[1].set_xticks(ticks, labels, rotation=90, fontsize=7)
            panels[1].set_yticks(ticks, labels, fontsize=7)
            panels[1].grid(False)
        plots.legend(figure)
    return figure
