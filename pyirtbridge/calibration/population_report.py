"""The groups and the regression of a fit: their tables, their sections of the report and their figures."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirtbridge.calibration.latent import REGRESSION_NAME
from pyirtbridge.calibration.solution import Solution
from pyirtbridge.errors import listed
from pyirtbridge.priors import Histogram
from pyirtbridge.reporting import Chart, Section, Table, palette, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Z = 1.959964
_MOST_DRAWN = 60  # groups or terms


def _latent_rows(solution: Solution) -> pd.DataFrame:
    estimates = solution.estimates("threshold")
    return estimates.table.iloc[estimates.n_item_rows :]


def group_table(solution: Solution) -> pd.DataFrame | None:
    data, population = solution.data, solution.data.population
    if not solution.parameters.latent.is_structured:
        return None
    weights = data.weights > 0 if data.weight_type == "sampling" else data.weights
    people = np.bincount(population.group, weights * (data.n_answered > 0))
    columns: dict[str, Any] = {"n": people.astype(int) if (people % 1 == 0).all() else people}
    rows = _latent_rows(solution)
    for name, own in rows[rows["item"] != REGRESSION_NAME].groupby("parameter", sort=False):
        columns |= {str(name): own["estimate"].to_numpy(), f"se_{name}": own["se"].to_numpy()}
    return pd.DataFrame(columns, index=population.labels)


def regression_table(solution: Solution) -> pd.DataFrame | None:
    if not solution.data.population.terms:
        return None
    from scipy.special import ndtr

    rows = _latent_rows(solution)
    table = rows[rows["item"] == REGRESSION_NAME].set_index("parameter")[["estimate", "se"]].rename_axis("term")
    z = table["estimate"] / table["se"]
    return table.assign(z=z, p=2 * ndtr(-z.abs()))


def sections(solution: Solution) -> list[Section]:
    groups, regression, population = group_table(solution), regression_table(solution), solution.data.population
    if groups is None:
        return []
    caption = "A value with no SE is fixed, and sets the scale." if solution.se != "none" else ""
    if population.n_groups > 1:
        free = solution.data.free_items
        items = f"Items are equal across groups{', except ' + listed(free, 20) if free else ''}."
        caption = f"The reference group is {str(population.labels[population.reference])!r}. {items} {caption}"
    blocks: list[Any] = [Table(groups.dropna(axis=1, how="all"), caption.strip(), {"n": ",.10g"})]
    if population.n_groups > 1 or regression is None:
        caption = "The latent distributions, and each group's mean with its 95% interval and its SD on either side."
        blocks.append(Chart("groups", partial(_draw_groups, solution, groups.head(_MOST_DRAWN)), caption))
    found = [Section("Groups" if population.n_groups > 1 else "Latent distribution", blocks)]
    if regression is not None:
        formats = {"estimate": ".4g", "se": ".3g", "z": ".2f", "p": ".2g"}  # covariates come in any unit
        caption = "The change in θ for one unit of a covariate, or from the first level of a categorical one."
        chart = Chart("regression", partial(_draw_regression, solution, regression), "The bars are 95% intervals.")
        found.append(
            Section("Latent regression", [Table(regression.dropna(axis=1, how="all"), caption, formats), chart])
        )
    return found


def _draw_groups(solution: Solution, table: pd.DataFrame) -> Figure:
    latent, values = solution.parameters.latent, solution.point.values
    ends = (table["mean"] - 3.5 * table["sd"]).min(), (table["mean"] + 3.5 * table["sd"]).max()
    height = max(3.2, 0.22 * len(table) + 0.8)
    with plots.figure(2, columns=2, height=height, sharex=True) as (figure, (densities, means)):
        for k, (mean, sd, se) in enumerate(table[["mean", "sd", "se_mean"]].to_numpy()):
            colour, distribution = palette.COLOURS[k % len(palette.COLOURS)], latent.of_group(values, k)
            if isinstance(distribution, Histogram):
                theta, density = distribution.nodes, distribution.weights / np.gradient(distribution.nodes)
            else:
                theta = np.linspace(*ends, 301)
                density = np.exp(distribution.log_density(theta)) / (sd * np.sqrt(2 * np.pi))
            densities.plot(theta, density, color=colour)
            means.plot([mean - sd, mean + sd], [k, k], color=colour, alpha=0.25, linewidth=7, solid_capstyle="butt")
            means.errorbar(mean, k, xerr=_Z * np.nan_to_num(se), color=colour, marker="o", markersize=4, capsize=3)
        densities.set(xlabel="θ", ylabel="density", xlim=ends, ylim=(0, None))
        means.set_yticks(range(len(table)), [f"{label!s:.24}" for label in table.index])
        means.set(xlabel="θ", ylim=(len(table) - 0.5, -0.5))
    return figure


def _draw_regression(solution: Solution, table: pd.DataFrame) -> Figure:
    """Covariates have their own units, so each term is drawn for one of its SDs."""
    population = solution.data.population
    table = table.tail(len(population.terms))[["estimate", "se"]].mul(population.units, axis=0).head(_MOST_DRAWN)
    with plots.figure(height=max(1.8, 0.25 * len(table) + 0.8)) as (figure, (axes,)):
        axes.axvline(0, color=palette.GREY, linewidth=0.8)
        rows, half = range(len(table)), _Z * table["se"].fillna(0)
        axes.errorbar(table["estimate"], rows, xerr=half, fmt="o", color=palette.COLOURS[0], capsize=3)
        axes.set_yticks(rows, [f"{term:.40}" for term in table.index])
        axes.set(xlabel="change in θ for one SD of the term", ylim=(len(table) - 0.5, -0.5))
    return figure
