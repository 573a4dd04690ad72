"""What a calibration says about itself."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Ints
from pyirtbridge.calibration.classical import FEWEST_IN_BOOKLET
from pyirtbridge.calibration.item_fit import LONGEST_BOOKLET, observed_curve
from pyirtbridge.calibration.parameters import LATENT
from pyirtbridge.calibration.solution import LATENT_NAME
from pyirtbridge.errors import listed
from pyirtbridge.priors import Normal
from pyirtbridge.reporting import Bullets, Chart, Facts, Report, Section, Table, counted, palette, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pyirtbridge.calibration.result import Calibration

_PANELS = 20  # items to a figure
_MOST_DRAWN = 100
_LEVEL = 0.05
_ERRORS = {
    "observed": "Standard errors are from the observed information.",
    "cross_product": "Standard errors are from the cross-products of the people's gradients.",
    "sandwich": "Standard errors are of the sandwich kind.",
    "none": "",
}


def describe(result: Calibration) -> Report:
    sample = result.solution.sample
    models = Counter(sample.models)
    kinds = ", ".join(f"{count:,} {model}" for model, count in models.items())
    people = counted(len(sample.weights), "person", "people")
    if sample.weight_type == "frequency":
        people = f"{sample.weights.sum():,.10g} people in {counted(len(sample.weights), 'row')}"
    return Report(
        "Calibration",
        _verdict(result),
        [_fit(result), _estimates(result), _statistics(result), _curves(result)],
        passed=not result.problems,
        subtitle=f"{people}, {counted(len(result.bank), 'item')} ({kinds})",
    )


def _verdict(result: Calibration) -> str:
    if result.problems:
        return "\n".join(["Do not use these estimates as they are.", *result.problems])
    return (
        f"Converged in {counted(result.iterations, 'iteration')}, to a log-likelihood of {result.log_likelihood:,.2f}."
    )


def _latent(result: Calibration) -> str:
    if not result.solution.parameters.free[LATENT].any():
        return f"{result.latent if isinstance(result.latent, Normal) else 'a histogram'}, fixed"
    parts = []
    for row in result.table[result.table["item"] == LATENT_NAME].tail(2).to_dict("records"):
        error = " (fixed)" if row["fixed"] else "" if np.isnan(row["se"]) else f" (SE {row['se']:.3f})"
        parts.append(f"{'SD' if row['parameter'] == 'sd' else 'mean'} {row['estimate']:.3f}{error}")
    return f"normal, {', '.join(parts)}"


def _fit(result: Calibration) -> Section:
    priors = result.settings["item_priors"]
    error = (
        "" if np.isnan(result.grid_error) else f"; a finer grid changes the log-likelihood by {result.grid_error:.0e}"
    )
    facts = {
        "−2 log-likelihood": f"{-2 * result.log_likelihood:,.2f}",
        "Parameters": result.n_parameters,
        "AIC, BIC": f"{result.aic:,.2f}, {result.bic:,.2f}",
        "Item priors": "; ".join(f"{name} ~ {text}" for name, text in priors.items()) or "none",
        "Log prior": f"{result.log_prior:,.2f}" if priors else None,
        "Latent distribution": _latent(result),
        "Grid": result.settings["quadrature"] + error,
    }
    return Section("Fit", [Facts(facts), Bullets(result.notes)] if result.notes else [Facts(facts)])


def _estimates(result: Calibration) -> Section:
    table, status = result.coef(se=result.settings["se"] != "none"), result.solution.status[:LATENT]
    if set(status) != {"ok"}:
        table["status"] = status
    caption = f"The logit is D·a·(θ − b), with D = {result.settings['D']:g}. {_ERRORS[result.settings['se']]}"
    return Section("Item parameters", [Table(table.dropna(axis=1, how="all"), caption)])


def _statistics(result: Calibration) -> Section:
    table, booklets = result.item_statistics.join(result.item_fit), result.booklets
    if (result.bank.n_categories == 2).all():
        table = table.drop(columns="mean")
    caption = "proportion: the share of the possible points. item_rest: the correlation with the other items."
    formats = {"n": ",.0f", "s_x2": ".1f", "df": ".0f"}
    blocks: list[Any] = [Table(table.dropna(axis=1, how="all"), caption, formats), _misfit(result)]
    if len(booklets) == 1 and booklets["items"].iloc[0] == len(table):
        complete = booklets["people"].iloc[0]
        among = f" among the {complete:,.0f} people who answered every item" if complete < result.n_people - 0.5 else ""
        blocks.append(f"Cronbach's alpha is {result.alpha:.3f}{among}.")
    elif len(booklets):
        caption = "The sets of items that people answered in full. S-X² is summed over them."
        blocks.append(Table(booklets, caption, {"people": ",.0f"}, most=12))
    return Section("Item statistics", blocks)


def _misfit(result: Calibration) -> str:
    p = result.item_fit["p"].dropna()
    if p.empty:
        return (
            f"S-X² is not given. It needs {FEWEST_IN_BOOKLET} or more people who answered the same items, at most "
            f"{LONGEST_BOOKLET} of them, and more sum scores than an item has parameters."
        )
    level = f"at the {_LEVEL:.0%} level, with Bonferroni's correction for {counted(len(p), 'item')}"
    poor = p[p < _LEVEL / len(p)].sort_values().index
    return f"S-X² rejects the fit of {listed(poor, 20) if len(poor) else 'no item'} ({level})."


def _curves(result: Calibration) -> Section:
    """Every item or, of a large bank, those that fit worst."""
    items, blocks = np.arange(len(result.bank)), list[Any]()
    if len(items) > _MOST_DRAWN:
        items = np.sort(np.argsort(result.item_fit["p"].to_numpy(), kind="stable")[:_MOST_DRAWN])
        blocks.append(f"The {_MOST_DRAWN} items with the smallest p of S-X². plot_items() draws any other.")
    caption = "Lines are the fitted curves. Dots are the observed shares, with each person spread by their posterior."
    for k, some in enumerate(parallel.blocks(len(items), _PANELS)):
        name = f"curves {k + 1}" if k else "curves"
        blocks.append(Chart(name, partial(draw_curves, result, items[some]), "" if k else caption))
    return Section("Observed and fitted curves", blocks, in_summary=False)


def draw_curves(result: Calibration, items: Ints) -> Figure:
    bank, latent = result.bank, result.solution.latent
    theta = latent.mean + latent.sd * np.linspace(-3.5, 3.5, 141)
    columns = 4 if len(items) > 6 else 3
    height = 1.9 if len(items) > 6 else 3.0
    with plots.figure(len(items), columns=columns, height=height, sharex=True, sharey=True) as (figure, panels):
        for k, (axes, item) in enumerate(zip(panels, items.tolist(), strict=True)):
            fitted, (points, shares) = (
                bank[[item]].probabilities(theta)[:, 0],
                observed_curve(result.solution.point, item),
            )
            for category in range(len(shares) == 2, len(shares)):
                colour = palette.COLOURS[category % len(palette.COLOURS) if len(shares) > 2 else 0]
                code = category + result.solution.sample.first_category[item]
                axes.plot(
                    theta, fitted[:, category], color=colour, label=f"category {code}" if len(shares) > 2 else None
                )
                axes.plot(points, shares[category], "o", color=colour, markersize=3.5)
            p = result.item_fit["p"].iloc[item]
            axes.set_title(
                f"{bank.names[item]:.22}" + ("" if np.isnan(p) else "  p < .001" if p < 1e-3 else f"  p = {p:.3f}")
            )
            axes.set(ylim=(-0.03, 1.03), xlim=theta[[0, -1]])
            axes.set(xlabel="θ" * (k >= len(items) - columns), ylabel="probability" * (k % columns == 0))
        plots.legend(figure)
    return figure
