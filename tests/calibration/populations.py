"""Synthetic people in groups and with covariates, and their marginal likelihood from the reference formulas."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

import pyirtbridge as irt
from tests import reference
from tests.banks import random_bank

MEANS, SDS = {"A": 0.0, "B": -0.6, "C": 0.8}, {"A": 1.0, "B": 1.4, "C": 0.8}
EFFECTS = {"age": 0.04, "sex [m]": 0.3}
THETA = np.linspace(-12, 12, 161)


def surveyed(models, n_items, n_people, seed=0, *, groups="ABC", effects=True):
    """A true bank, the answers, and the people's group, age, sex and θ. Group A has the mean 0."""
    rng = np.random.default_rng(seed)
    group = np.resize(list(groups), n_people)
    people = pd.DataFrame(
        {
            "group": group,
            "age": rng.normal(40, 10, n_people) + 5 * (group == "B"),
            "sex": rng.choice(["f", "m"], n_people),
        }
    )
    predicted = (EFFECTS["age"] * people["age"] + EFFECTS["sex [m]"] * (people["sex"] == "m")) * effects
    people["expected"] = people["group"].map(MEANS) + predicted - predicted[group == "A"].mean()
    people["theta"] = rng.normal(people["expected"], people["group"].map(SDS))
    bank = random_bank(models, n_items, seed, slopes=(0.8, 2.2), categories=(3, 3), D=1.0)
    return bank, irt.simulate_responses(bank, people["theta"], rng=rng), people


def log_likelihoods(rows, answers, theta=THETA):
    """As [person, θ]."""
    total = np.zeros((len(answers), len(theta)))
    for row in rows:
        log_p, codes = np.log(np.maximum(reference.curves(row, theta)[0], 1e-300)), answers[row["item"]].to_numpy(float)
        total[codes >= 0] += log_p[codes[codes >= 0].astype(int)]
    return total


class Likelihood:
    """Each person's log-likelihood as a function of some rows of a fit's table that determine all the others."""

    def __init__(self, fit, answers, people, free=()):
        self.fit, self.group, self.answers = fit, people["group"], answers.astype(float)
        for item in free:
            for label in fit.groups.index:
                self.answers[f"{item} [{label}]"] = self.answers[item].where(self.group == label)
        self.x = pd.DataFrame({"age": people["age"], "sex [m]": 1.0 * (people["sex"] == "m")})
        self.x -= self.x.groupby(self.group).transform("mean")
        self.sd = "sd" if fit.regression is None else "residual_sd"
        self.all = fit.table.set_index(["item", "parameter"])
        names = self.all.index.get_level_values("parameter")
        derived = names.str.startswith("(") | ((names == "sd") & (self.sd != "sd"))
        self.table = self.all[~self.all["fixed"] & ~derived]
        self.rows = fit.bank.to_frame("threshold").replace({"model": {"Rasch": "1PL"}}).to_dict("records")

    def __call__(self, x):
        values = self.all["estimate"].to_dict() | dict(zip(self.table.index, x, strict=True))
        rows = [{name: values.get((row["item"], name), cell) for name, cell in row.items()} for row in self.rows]
        means, sds = (
            np.array([values[f"(latent) [{label}]", name] for label in self.group]) for name in ("mean", self.sd)
        )
        means = means + self.x.to_numpy() @ [values.get(("(regression)", term), 0.0) for term in self.x]
        prior = stats.norm.logpdf(THETA, means[:, None], sds[:, None]) + np.log(THETA[1] - THETA[0])
        return logsumexp(log_likelihoods(rows, self.answers) + prior, axis=1)
