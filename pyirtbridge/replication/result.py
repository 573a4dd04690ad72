"""The replication's report: what was computed, from what, and what could only be quoted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirtbridge.replication.paper import Paper
from pyirtbridge.reporting import Block, Bullets, Chart, Report, Result, Section, Table, palette, plots
from pyirtbridge.studies import FIXED_ML, as_printed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOLERANCE = 0.03  # of Table 1's simulated columns
MOST_DIFFERING = 0.05  # the share of another program's scores that may differ from ours
ITEMS, SUMMARIES, QUANTILES, STAND_IN = "published items", "quoted summaries", "assumed abilities", "synthetic bank"

_BASES = {
    ITEMS: "From the 20 published items alone. The paper counted its perfect patterns in 100 replications; "
    "these shares are exact.",
    SUMMARIES: "From the paper's own rounded means and SDs.",
    QUANTILES: "From the items and the assumed abilities. The students' own had other extremes, on which the least "
    "bias and the correlations depend; those also carry the noise of 100 replications.",
    STAND_IN: "From 88 simulated tests on the SYNTHETIC bank. The published values are context, not targets.",
}
_SOURCES = (
    "Quoted: every published value, and the empirical columns of Table 1.",
    "Synthetic: the abilities (88 normal quantiles with the published mean and SD), all answers, and "
    "the 201 adaptive items.",
    "Assumed: D = 1.7, which the paper omits; a = 1 and c = 0 for its two fictitious items; and s = (n − 1)/N as "
    "its progressive schedule.",
    "Not reproducible: the empirical results and the empirical points of figures 2 and 3, as the answers are not "
    "published; the real adaptive bank; and the early-estimate rule of Revuelta and Ponsoda (1997), whose text "
    "was not at hand.",
)


@dataclass(frozen=True, eq=False)
class Replication(Result):
    """The paper's figures, computed again.

    Attributes:
        table: each reproducible figure: `published`, `computed`, and the `basis` of the computation.
        table1: the simulated columns of Table 1, computed.
        curves: bias and SE along θ, as in figures 2 and 3.
        early_rules: the adaptive test on the synthetic bank, under each rule for an infinite estimate.
        both_tests: the ML gap and correlation from simulating both tests, and the t of the quoted gap against it.
        programs: Table 1's simulated columns from other programs' scores, if any ran.
    """

    table1: pd.DataFrame
    curves: pd.DataFrame
    early_rules: pd.DataFrame
    both_tests: Mapping[str, float]
    programs: pd.DataFrame
    notes: Sequence[str]
    paper: Paper = field(repr=False)

    @property
    def largest_difference(self) -> float:
        """From the paper, over the simulated columns of Table 1."""
        return float(self.table.loc[self.table["section"] == "Table 1", "difference"].abs().max(skipna=False))

    @property
    def differing_programs(self) -> list[str]:
        """Those whose scores, by some method, too often differ from ours by over 0.01 or are finite on one side."""
        differing = self.programs[self.programs["over_0.01"] > MOST_DIFFERING]
        return list(differing.index.unique("program"))

    def report(self) -> Report:
        from scipy.stats import t

        passed, both, quoted = self.largest_difference <= TOLERANCE, self.both_tests, self.paper.table1
        data, p = quoted.loc["data", FIXED_ML], 2 * t.sf(abs(both["t"]), self.paper.people - 1)
        verdict = (
            f"The simulated columns of Table 1 are {'' if passed else 'NOT '}reproduced to within {TOLERANCE}: "
            f"the largest difference is {self.largest_difference:.3f}.\n"
            f"The paper's conclusion {'holds' if p < 0.05 else 'does not hold'} when both tests are simulated, with a "
            f"synthetic adaptive bank. The estimators predict a gap of {both['gap']:+z.3f} between fixed and adaptive "
            f"ML, against the quoted {data['bias']:+.2f} (t({self.paper.people - 1}) = {both['t']:.2f}, p = {p:.2g}), "
            f"and a correlation of {both['correlation']:.2f}, against the quoted {data['correlation']:.2f}."
        )
        if programs := self.differing_programs:
            verdict += (
                f"\nThe check fails: more than {MOST_DIFFERING:.0%} of the scores of {' and '.join(programs)} differ "
                "from ours (see In other programs)."
            )
        sides = {"published": quoted.loc["simulation"], "computed": self.table1}
        simulated = pd.concat(sides, names=["source"]).swaplevel().loc[list(self.table1.index)]
        figures: list[Block] = [
            Chart(
                "figure1",
                self._plot_information,
                "Figure 1. The fixed test's information, item by item from the easiest.",
            ),
            Chart(
                "figure2",
                partial(self._plot_errors, ["map", "eap"]),
                "Figure 2. The Bayesian estimates, under N(0, 1).",
            ),
            Chart("figure3", partial(self._plot_errors, ["ml"]), "Figure 3. ML, without its infinite estimates."),
        ]
        text = self.table[self.table["section"] != "Table 1"]
        columns = ["quantity", "section", "published", "computed"]
        spread = np.ptp(self.early_rules["rmse"])
        sections = [
            Section(
                "Table 1: the simulated columns", [Table(as_printed(simulated), "Means (SD) over people", digits=2)]
            ),
            Section("Figures 1 to 3", figures),
            Section(
                "The figures in the text",
                [
                    Table(text.loc[text["basis"] == basis, columns], note, {"published": "g"})
                    for basis, note in _BASES.items()
                ],
            ),
            Section(
                "The rule for the first estimates",
                [
                    f"On the synthetic bank, with the same answers, the choice moves the RMSE by {spread:.3f}. "
                    "Every row keeps the two fictitious items; the last has no other rule.",
                    Table(self.early_rules),
                ],
            ),
            Section("In other programs", self._programs()),
            Section("Table 1: the empirical columns, QUOTED", [Table(as_printed(quoted.loc["data"]), digits=2)], False),
            Section("What is quoted, synthetic or out of reach", [Bullets(_SOURCES)]),
        ]
        return Report("Replication", verdict, sections, passed and not programs, "Abad, Olea, Real and Ponsoda")

    def _programs(self) -> list[Block]:
        if self.programs.empty:
            return [Bullets(self.notes or ["No other program was asked for."])]
        shown = self.programs[["theta", "se", "bias", "rmse", "correlation", "finite", "median_gap", "over_0.01"]]
        caption = (
            "A smaller simulation, scored by each program at its defaults, in the place of MULTILOG and PARSCALE. "
            "An estimate at a program's bound counts as infinite. The last two columns compare each score with ours;"
            " a score that is finite on one side only differs."
        )
        formats = {"finite": ".1%", "median_gap": ".0e", "over_0.01": ".1%"}
        table = Table(shown, caption, formats)
        return [table, Bullets(self.notes)] if self.notes else [table]

    def _plot_information(self) -> Figure:
        from matplotlib import colormaps

        theta, form = np.linspace(-3, 4, 281), self.paper.form
        with plots.figure(height=3.8) as (figure, (axes,)):
            shades = colormaps["viridis"](np.linspace(0, 1, len(form)))
            axes.stackplot(theta, form.item_information(theta).T, colors=shades, edgecolor="white", linewidth=0.3)
            axes.axhline(0.4**-2, color=palette.INK, linestyle="--", linewidth=1, label="SE = 0.4")
            axes.set(xlabel="θ", ylabel="information", xlim=theta[[0, -1]])
            axes.legend()
        return figure

    def _plot_errors(self, methods: list[str]) -> Figure:
        colours = plots.colours(["ml", "map", "eap"])
        with plots.figure(2, sharex=True) as (figure, axes):
            curves = self.curves[self.curves["method"].isin(methods)]
            for (method, source), rows in curves.groupby(["method", "source"], sort=False):
                style: dict[str, Any] = (
                    {} if source == "theory" else {"linestyle": "", "marker": "o", "markersize": 3, "alpha": 0.7}
                )
                for panel, name in zip(axes, ("bias", "se"), strict=True):
                    label = f"{method.upper()}, {source}"
                    plots.curves(panel, rows, name, label=label, color=colours[method], zero=name == "bias", **style)
            axes[1].set(ylabel="SE", ylim=(0, None))
            plots.legend(figure)
        return figure
