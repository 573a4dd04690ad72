"""The study's tests of significance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.priors import Normal

CORRECTIONS = ("holm", "bonferroni", "sidak", "holm-sidak", "hommel", "fdr_bh", "fdr_by")

_LEAST_P = 1e-10  # below it, a convolution's rounding would show


@dataclass(frozen=True)
class Inference:
    """A level, and a multiplicity correction by its name in statsmodels."""

    alpha: float = 0.05
    correction: str = "holm"

    def paired(self, differences: Mapping[str, pd.Series], name: str) -> pd.DataFrame:
        """A t test and an interval for the mean of each difference, over the people who have it."""
        from statsmodels.stats.weightstats import DescrStatsW

        rows = []
        for difference in differences.values():
            values = difference.dropna().to_numpy()
            low = high = t = p = np.nan
            if len(values) > 1 and np.ptp(values) > 0:
                summary = DescrStatsW(values)
                low, high = summary.tconfint_mean(self.alpha)
                t, p, _ = summary.ttest_mean(0)
            rows.append([len(values), difference.mean(), low, high, t, p])
        columns = ["people", "difference", "low", "high", "t", "p"]
        table = pd.DataFrame(rows, pd.Index(list(differences), name=name), columns)
        return table.assign(p_adjusted=self.adjusted(table["p"]))

    def adjusted(self, p: pd.Series) -> pd.Series:
        from statsmodels.stats.multitest import multipletests

        known = p.dropna()
        with np.errstate(divide="ignore"):  # a p of exactly 1
            return pd.Series(multipletests(known, method=self.correction)[1] if len(known) else [], known.index, float)

    def correlation_interval(self, r: pd.Series, people: pd.Series) -> tuple[pd.Series, pd.Series]:
        """By Fisher's z."""
        from scipy.stats import norm

        z, half = np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15)), norm.isf(self.alpha / 2) / np.sqrt(people - 3)
        return np.tanh(z - half), np.tanh(z + half)

    def items(self, names: Sequence[str], codes: Ints, probabilities: Floats) -> pd.DataFrame:
        """Each item's mean score beside what these probabilities, [person, item, category], predict.

        p is the two-sided mid-p of the total's exact distribution. z would overstate it on easy and hard items.
        """
        answered, points = codes >= 0, np.arange(probabilities.shape[-1])
        probabilities = np.where(answered[..., None], probabilities, points == 0)
        expected, count = probabilities @ points, pd.Series(answered.sum(axis=0), pd.Index(names, name="item"))
        totals = np.where(answered, codes, 0).sum(axis=0)
        spread = np.sqrt((probabilities @ points**2 - expected**2).sum(axis=0))
        table = pd.DataFrame({"observed": totals / count, "expected": expected.sum(axis=0) / count})
        table["z"] = (table["observed"] - table["expected"]) * count / spread
        table["p"] = np.where(count > 0, list(map(_mid_p, probabilities.swapaxes(0, 1), totals)), np.nan)
        return table.assign(p_adjusted=self.adjusted(table["p"]))


def _mid_p(probabilities: Floats, total: int) -> float:
    """Of a sum of independent scores with these probabilities, [person, score], which are convolved pair by pair."""
    while len(probabilities) > 1:
        if len(probabilities) % 2:
            probabilities = np.vstack([probabilities, np.eye(1, probabilities.shape[1])])
        width = 2 * probabilities.shape[1] - 1
        transforms = np.fft.rfft(probabilities, size := 2 ** (width - 1).bit_length())
        probabilities = np.fft.irfft(transforms[::2] * transforms[1::2], size)[:, :width]
    tail = min(probabilities[0, :total].sum(), probabilities[0, total + 1 :].sum())
    return float(np.clip(2 * tail + probabilities[0, total], _LEAST_P, 1))


def against_population(mean: float, sd: float, people: int, population: Normal) -> pd.DataFrame:
    """A sample's mean (t) and variance (χ²) against a population's. `p` is two-sided; the paper gives `p_upper`."""
    from scipy import stats

    df = people - 1
    t, chi2 = (mean - population.mean) / sd * people**0.5, df * (sd / population.sd) ** 2
    upper = np.array([stats.t.sf(t, df), stats.chi2.sf(chi2, df)])
    lower = np.array([stats.t.cdf(t, df), stats.chi2.cdf(chi2, df)])
    columns = {"sample": [mean, sd], "population": [population.mean, population.sd], "statistic": [t, chi2], "df": df}
    index = pd.Index(["mean (t)", "SD (χ²)"], name="test")
    return pd.DataFrame(columns | {"p": 2 * np.minimum(upper, lower), "p_upper": upper}, index)


def reliability(mean_se: float, sd: float) -> float:
    """The paper's estimate for ML scores, 1 − (mean SE / SD)²; NaN if that is not above 0."""
    return 1 - (mean_se / sd) ** 2 if sd > mean_se else np.nan
