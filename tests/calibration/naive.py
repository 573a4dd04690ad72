"""The marginal likelihood from the reference formulas, on a plain grid, and its derivatives by differences."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import pyirtbridge as irt
from tests import reference
from tests.banks import random_bank

THETA = np.linspace(-12, 12, 241)


def simulated(models, n_items, n_people, seed=0, *, blanks=0.0, latent=(0, 1), **options):
    """A true bank with D = 1, and synthetic answers to it."""
    rng = np.random.default_rng(seed)
    bank = random_bank(models, n_items, seed, **{"slopes": (0.8, 2.2), "categories": (3, 4), "D": 1.0} | options)
    answers = irt.simulate_responses(bank, rng.normal(*latent, n_people), rng=rng)
    return bank, answers.mask(rng.random(answers.shape) < blanks) if blanks else answers


def by_person(rows, answers, mean=0.0, sd=1.0):
    log_joint = np.tile(stats.norm.logpdf(THETA, mean, sd) + np.log(THETA[1] - THETA[0]), (len(answers), 1))
    for row, column in zip(rows, np.asarray(answers, dtype=float).T, strict=True):
        log_p = np.log(np.maximum(reference.curves(row, THETA)[0], 1e-300))
        log_joint[column >= 0] += log_p[column[column >= 0].astype(int)]
    return logsumexp(log_joint, axis=1)


class Likelihood:
    """Each person's log-likelihood as a function of a fit's estimated a, b, c, mean and sd, as `vcov` orders them."""

    def __init__(self, fit, answers):
        self.fit, self.answers = fit, answers
        estimates = fit.table[~fit.table["fixed"]]
        self.labels = list(zip(estimates["item"], estimates["parameter"], strict=True))
        self.x = estimates["estimate"].to_numpy()
        self.rows = fit.bank.to_frame("threshold").replace({"model": {"Rasch": "1PL"}}).to_dict("records")

    def __call__(self, x):
        rows = {row["item"]: dict(row) for row in self.rows}
        rows["(latent)"] = {"mean": self.fit.latent.mean, "sd": self.fit.latent.sd}
        for (item, name), value in zip(self.labels, x, strict=True):
            rows[item][name] = value
        latent = rows.pop("(latent)")
        return by_person(rows.values(), self.answers, **latent)


def gradient(function, x, step=1e-5):
    return np.array([(function(x + move) - function(x - move)) / (2 * step) for move in step * np.eye(len(x))])


def hessian(function, x, step=2e-4):
    moves, result = step * np.eye(len(x)), np.empty((len(x), len(x)))
    centre, along = function(x), [function(x + move) + function(x - move) for move in moves]
    for i, j in zip(*np.triu_indices(len(x)), strict=True):
        both = function(x + moves[i] + moves[j]) + function(x - moves[i] - moves[j])
        result[i, j] = result[j, i] = (both - along[i] - along[j] + 2 * centre) / (2 * step**2)
    return result
