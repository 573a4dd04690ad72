"""What the estimates would be if both tests followed the model: in the paper's way, and by simulating both."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.auditing import without_small_sample_bias
from pyirtbridge.cat import administer
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import posterior, rows_of
from pyirtbridge.priors import Normal
from pyirtbridge.progress import progress
from pyirtbridge.responses import BLANK, Patterns
from pyirtbridge.scoring import Estimator, draw_patterns
from pyirtbridge.studies.sample import ADAPTIVE, PairedSample

Replicates = dict[str, pd.DataFrame]  # for each estimator, [replication, person], with NaN where it is not finite

_BLOCK = 4000  # simulated people
_EM_STEPS = 25
_SLICES = 12
_LEAST_SD = 0.125  # as a share of the population's


class _Task(NamedTuple):
    theta: Floats
    people: Ints
    seed: np.random.SeedSequence


def finite_only(theta: Floats) -> Floats:
    return np.where(np.isfinite(theta), theta, np.nan)


def fixed_test(
    form: ItemBank,
    estimators: Mapping[str, Estimator],
    theta: Floats,
    answered: Flags,
    rng: parallel.Seed,
    workers: int | None,
) -> Replicates:
    """The estimates of people with these abilities, [replication, person], who leave the same items blank."""
    return _replicated(partial(_take_fixed, form, estimators, answered), theta, rng, workers)


def both_tests(
    sample: PairedSample,
    estimators: Mapping[str, Estimator],
    replications: int,
    rng: np.random.Generator,
    workers: int | None,
) -> Replicates:
    """Each replication draws everyone's ability from their posterior given both tests, then gives both again.

    Pooling the tests makes the draws all but independent of the gap between them, which keeps the test's size.
    """
    pool, design = sample.pool, sample.design
    bank = pool.remember(("joined", sample.form), lambda: sample.form.parameters_only().join(pool.parameters_only()))
    codes = np.hstack([sample.fixed, sample.adaptive])
    theta = posterior_abilities(bank, codes, sample.population, rng.random((len(codes), replications)))
    lengths = (sample.adaptive >= 0).sum(axis=1)

    def take_both(task: _Task) -> dict[str, Floats]:
        tests = administer(pool, design, task.theta, task.seed.spawn(1)[0])
        if design.stopping.has_fixed_length:  # someone who gave fewer answers does so again
            tests.codes[np.arange(tests.codes.shape[1]) >= lengths[task.people, None]] = BLANK
        adaptive = design.estimate(pool, tests.patterns, "ml").theta
        return {ADAPTIVE: adaptive} | _take_fixed(sample.form, estimators, sample.fixed >= 0, task)

    return _replicated(take_both, theta, rng, workers)


def predicted_probabilities(sample: PairedSample, rng: np.random.Generator) -> Floats:
    """Of each answer to the fixed test, given the adaptive answers, as [person, item, category].

    Each draw has its own slice of the posterior. Independent draws would add noise, and so false alarms.
    """
    shares = (np.arange(_SLICES) + rng.random((len(sample.people), _SLICES))) / _SLICES
    draws = posterior_abilities(sample.pool, sample.adaptive, sample.population, shares)
    return sum(sample.form.probabilities(theta) for theta in draws) / _SLICES  # type: ignore[return-value]


def posterior_abilities(bank: ItemBank, codes: Ints, start: Normal, shares: Floats) -> Floats:
    """The posterior quantiles at `shares`, [person, draw], as [draw, person].

    The prior is the normal distribution that fits these people best, found by EM from `start`.
    """
    patterns, mean, sd = Patterns(codes), start.mean, start.sd
    rows = rows_of(bank, patterns)
    for _ in range(_EM_STEPS):
        prior = Normal(np.full(len(codes), mean), sd)  # a prior for each person reuses the bank's tables
        theta, se = posterior.moments(bank, prior, None, patterns, rows)
        before, spread = (mean, sd), np.sqrt(theta.var() + np.mean(se**2))
        mean, sd = theta.mean(), max(spread, _LEAST_SD * start.sd)
        if np.allclose((mean, sd), before, rtol=0, atol=1e-3 * start.sd):
            break
    return posterior.quantiles(bank, prior, None, patterns, rows, shares).T


def _take_fixed(form: ItemBank, estimators: Mapping[str, Estimator], answered: Flags, task: _Task) -> dict[str, Floats]:
    codes = draw_patterns(form, task.theta, np.random.default_rng(task.seed))
    patterns = Patterns(np.where(answered[task.people], codes, BLANK))
    return {name: estimator.estimate(form, patterns).theta for name, estimator in estimators.items()}


def _replicated(
    work: Callable[[_Task], dict[str, Floats]], theta: Floats, rng: parallel.Seed, workers: int | None
) -> Replicates:
    flat, people = theta.ravel(), np.arange(theta.size) % theta.shape[1]
    blocks = parallel.blocks(theta.size, _BLOCK)
    seeds = parallel.seeds(rng, len(blocks))
    tasks = [_Task(flat[block], people[block], seed) for block, seed in zip(blocks, seeds, strict=True)]
    parts = []
    with progress("Simulating", len(tasks)) as advance:
        for part in parallel.run(work, tasks, workers=workers):
            parts.append(part)
            advance(1)
    return {
        name: pd.DataFrame(finite_only(np.concatenate([part[name] for part in parts])).reshape(theta.shape))
        for name in parts[0]
    }


def by_person(estimates: pd.DataFrame, theta: Floats) -> pd.DataFrame:
    """The paper's figures over each person's finite replications. The divisor is their number: RMSE² = SE² + bias²."""
    mean, se = estimates.mean(), estimates.std(ddof=0)
    return pd.DataFrame({"theta": mean, "se": se, "bias": mean - theta, "rmse": np.hypot(se, mean - theta)})


def _monte_carlo_errors(estimates: pd.DataFrame, theta: Floats, people: pd.DataFrame) -> pd.DataFrame:
    """Those of each person's figures, by the delta method; 0 where the estimates do not vary."""
    errors = {
        "bias_mc": estimates.sem(),
        "se_mc": ((estimates - people["theta"]) ** 2).sem() / (2 * people["se"]),
        "rmse_mc": ((estimates - theta) ** 2).sem() / (2 * people["rmse"]),
    }
    return pd.DataFrame(errors).fillna(0.0)


def mean_correlation(estimates: pd.DataFrame, others: pd.DataFrame | Floats) -> float:
    """The correlation over people, averaged over the replications."""
    pairs = np.array(np.broadcast_arrays(estimates, others))
    both = ~np.isnan(pairs).any(axis=0)
    pairs = np.where(both, pairs, 0)
    with np.errstate(invalid="ignore"):  # a replication without variance has none
        means = pairs.sum(axis=2, keepdims=True) / both.sum(axis=1, keepdims=True)
        x, y = np.where(both, pairs - means, 0)
        return float(pd.Series((x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))).mean())


def simulated_column(estimates: pd.DataFrame, theta: Floats) -> dict[str, float]:
    """A simulated column of the paper's Table 1. Its mean SE and RMSE do not depend on the number of replications."""
    finite = np.isfinite(estimates.to_numpy()[:, np.isfinite(theta)]).mean()
    people = by_person(estimates, theta)
    se, rmse = without_small_sample_bias(people.join(_monte_carlo_errors(estimates, theta, people)))
    return summarised(people.assign(se=se, rmse=rmse)) | {
        "correlation": mean_correlation(estimates, theta),
        "finite": finite,
    }


def summarised(people: pd.DataFrame) -> dict[str, float]:
    """The mean of each figure over people, and its SD under the name `figure_sd`."""
    return {
        f"{name}{suffix}": float(value)
        for name, column in people.items()
        for suffix, value in (("", column.mean()), ("_sd", column.std()))
    }
