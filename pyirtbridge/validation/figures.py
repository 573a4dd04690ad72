"""The figures of a comparison."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.priors import Histogram
from pyirtbridge.reporting import plots
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.recovery import US

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLOOR, _CEILING = 1e-8, 20.0  # smaller and larger gaps are drawn here
_EDGE = 6.0  # likewise for abilities
_MOST_POINTS = 5_000
_DEPTH = 6.0  # how far below the lowest estimate a curve is shown


def _styles(engines: pd.Series) -> dict[str, dict[str, Any]]:
    colours = plots.colours(name for name in engines.unique() if name != US)
    styles = {
        name: {"color": colour, "marker": plots.MARKERS[k % len(plots.MARKERS)]}
        for k, (name, colour) in enumerate(colours.items())
    }
    return styles | {US: {"color": plots.INK, "marker": ""}}


def gaps(table: pd.DataFrame, tolerance: float) -> "Figure":
    methods, styles = list(table.groupby("method", sort=False)), _styles(table["engine"])
    with plots.figure(len(methods), columns=4, height=2.9, sharex=True, sharey=True) as (figure, panels):
        for axes, (method, both) in zip(panels, methods, strict=True):
            for engine, rows in both.groupby("engine", sort=False):
                size = rows["gap"].abs().fillna(np.inf).clip(min(_FLOOR, tolerance / 10), _CEILING)
                kept = size.index[:: len(size) // _MOST_POINTS + 1].union(size.nlargest(_MOST_POINTS // 5).index)
                theta = rows["our_theta"][kept].clip(-_EDGE, _EDGE)
                axes.scatter(theta, size[kept], s=9, alpha=0.6, lw=0, label=engine, rasterized=True, **styles[engine])
            axes.axhline(tolerance, color=plots.GREY, linestyle="--", linewidth=1)
            axes.set(title=method.upper(), xlabel="our θ", yscale="log")
        panels[0].set_ylabel("gap in θ")
        plots.legend(figure)
    return figure


def curves(table: pd.DataFrame, worst: pd.DataFrame, criteria: Mapping[str, Criterion]) -> "Figure":
    styles = _styles(table["engine"])
    with plots.figure(len(worst), height=2.6) as (figure, panels):
        for axes, case in zip(panels, worst.itertuples(), strict=True):
            people = len(criteria[case.method])
            person = criteria[case.method][[case.Index % people]]
            rows = table.iloc[case.Index % people :: people]
            rows = rows[rows["method"] == case.method]
            points = pd.Series([case.our_theta, *rows["theta"]], [US, *rows["engine"]]).dropna()
            finite = points[np.isfinite(points)].clip(-25, 25)
            low, high = (finite.min() - 1.5, finite.max() + 1.5) if len(finite) else (-3.0, 3.0)
            low, high = (
                min(low, -_EDGE) if -np.inf in points.array else low,
                max(high, _EDGE) if np.inf in points.array else high,
            )
            grid = np.linspace(low, high, 401)
            height = _height(person, grid)
            axes.plot(grid, height, color=plots.GREY, linewidth=1.4)
            marked = np.interp(points.clip(low, high), grid, height)
            for k, (name, theta) in enumerate(points.items()):
                style = styles[name] | (
                    {"marker": "o", "ms": 5} if name == US else {"ms": 7 + 2 * k, "mfc": "none", "mew": 1.6}
                )
                axes.plot(
                    np.clip(theta, low, high), marked[k], linestyle="", label=name, clip_on=False, zorder=4, **style
                )
                if not low <= theta <= high:
                    axes.annotate(
                        f"{theta:g}",
                        (np.clip(theta, low, high), marked[k]),
                        (0, -17),
                        textcoords="offset points",
                        ha="center",
                        color=style["color"],
                    )
            floor = np.min(marked, initial=0, where=np.isfinite(marked))
            floor = max(floor - min(_DEPTH, max(-2 * floor, 0.5)), np.nanmin(height))
            axes.set_ylim(floor - 0.05 * abs(floor) - 1e-9, 0.12 * abs(floor) + 1e-9)
            axes.set(
                title=f"{case.method.upper()}, person {case.person!s:.18}\n{case.engine:.14}: {case.theta_cause}",
                xlabel="θ",
                ylabel=person.name,
            )
        plots.legend(figure)
    return figure


def _height(person: Criterion, grid: Floats) -> Floats:
    """One person's criterion along the grid, with its top at 0."""
    copies = person[np.zeros(len(grid) - 1, dtype=int)]
    with np.errstate(all="ignore"):
        if person.method == "wle":
            height = np.cumsum([0, *copies.rise(grid[:-1], grid[1:])])
        else:
            copies = person[np.zeros(len(grid), dtype=int)]
            inside = np.full(len(grid), np.mean(person.prior.mean if hasattr(person.prior, "mean") else 0.0))  # type: ignore[union-attr]
            height = copies.log_likelihood(grid) if isinstance(person.prior, Histogram) else copies.rise(inside, grid)
    height[~np.isfinite(height)] = np.nan
    return np.asarray(height - np.nanmax(height, initial=-1e300))


def recovery(bias: pd.DataFrame, prefix: str = "") -> "Figure":
    methods, styles = list(bias.groupby("method", sort=False)), _styles(bias["engine"])
    palette = {name: style["color"] for name, style in styles.items()}
    figures = {"bias": "bias"} | ({} if prefix else {"se": "SE", "rmse": "RMSE"})
    layout: dict[str, Any] = {"columns": len(methods), "sharey": "row"} if len(methods) > 1 else {}
    with plots.figure(len(methods) * len(figures), height=2.3, sharex=True, **layout) as (figure, panels):
        places = ((name, method, rows) for name in figures for method, rows in methods)
        for axes, (name, method, rows) in zip(panels, places, strict=True):
            rows = rows.assign(band=2 * rows[f"{prefix}{name}_mc"])
            options: dict[str, Any] = {"by": "engine", "palette": palette}
            plots.curves(axes, rows[rows["engine"] == US], prefix + name, band="band", zero=name == "bias", **options)
            plots.curves(axes, rows[rows["engine"] != US], prefix + name, linestyle="--", marker="o", ms=3, **options)
            axes.set(title=f"{method.upper()}: {'own ' * bool(prefix)}{figures[name]}", xlabel="true θ", ylabel="")
        plots.legend(figure)
    return figure
