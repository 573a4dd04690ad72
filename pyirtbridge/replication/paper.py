"""What the paper publishes, and the figures that follow from it without simulation."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from pyirtbridge import examples
from pyirtbridge.arrays import Floats
from pyirtbridge.auditing import bias
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Normal
from pyirtbridge.studies import ADAPTIVE, FIXED_ML, against_population, reliability

TOP, SECOND, HIGH = 2.67, 2.62, 2.10  # abilities that the text names


@dataclass(frozen=True, eq=False)
class Paper:
    form: ItemBank
    table1: pd.DataFrame
    figures: pd.DataFrame

    @classmethod
    def read(cls) -> "Paper":
        folder = examples.DATA / "paper"
        table1 = pd.read_csv(folder / "table1.csv", index_col=["source", "estimate"])
        figures = pd.read_csv(folder / "figures.csv", index_col="key", dtype={"section": str})
        return cls(examples.paper_bank(), table1, figures)

    @property
    def people(self) -> int:
        return int(self.figures.at["people", "published"])

    @property
    def population(self) -> Normal:
        return Normal(*self.figures.loc[["population_mean", "population_sd"], "published"])

    @property
    def abilities(self) -> Floats:
        """In place of the students' own: normal quantiles with their mean and SD."""
        z = np.array([NormalDist().inv_cdf((k + 0.5) / self.people) for k in range(self.people)])
        mean, sd = self.table1.loc[("data", ADAPTIVE), ["theta", "theta_sd"]]
        return mean + sd * z / z.std(ddof=1)

    def from_items(self) -> dict[str, float]:
        """The figures that depend on the 20 items alone."""
        line = np.arange(-4, 5, 0.001)
        precise = line[self.form.information(line) > 0.4**-2]
        perfect = self.form.probabilities([SECOND, TOP])[..., 1].prod(axis=1)
        top, high = bias(self.form, [TOP, HIGH], "map")["bias"]
        return {
            "precise_from": precise[0],
            "precise_to": precise[-1],
            "ml_bias_top": bias(self.form, TOP, "ml")["bias"].item(),
            "map_bias_top": top,
            "map_bias_high": high,
            "perfect_second": perfect[0],
            "perfect_top": perfect[1],
        }

    def from_summaries(self) -> dict[str, float]:
        """The statistics that follow from the quoted, rounded means and SDs."""
        adaptive = self.table1.loc["data", ADAPTIVE]
        tests = against_population(adaptive["theta"], adaptive["theta_sd"], self.people, self.population)
        mean, variance = tests.to_dict("records")
        share = reliability(adaptive["se"], adaptive["theta_sd"])
        return {
            "sample_t": mean["statistic"],
            "sample_t_p": mean["p"],
            "sample_chi2": variance["statistic"],
            "sample_chi2_p": variance["p_upper"],
            "gap_t": -self.gap_t(0.0),
            "gap_against_simulation_t": self.gap_t(self.table1.at[("simulation", FIXED_ML), "bias"]),
            "reliability": share,
            "corrected_r": self.table1.at[("data", "fixed_map"), "correlation"] / share**0.5,
        }

    def gap_t(self, expected: float) -> float:
        """The t of the quoted gap, fixed less adaptive ML, against an expected one."""
        gap, sd = self.table1.loc[("data", FIXED_ML), ["bias", "bias_sd"]]
        return (gap - expected) / sd * self.people**0.5
