"""`replicate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge import cat, examples, parallel
from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, whole
from pyirtbridge.auditing import bias, theory
from pyirtbridge.errors import EngineError, InputError
from pyirtbridge.io import read_bank
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import UNBOUNDED
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.replication.paper import Paper
from pyirtbridge.replication.result import ITEMS, QUANTILES, STAND_IN, SUMMARIES, Replication
from pyirtbridge.reporting import versions
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring import Estimator, draw_patterns
from pyirtbridge.studies import (
    FIXED_ML,
    Replicates,
    by_person,
    finite_only,
    fixed_estimators,
    simulated_column,
    simulations,
)
from pyirtbridge.validation import Request, ask, find_engine

_PAPER_REPLICATIONS = 100
_ADAPTIVE_REPLICATIONS = 60
_ENGINE_REPLICATIONS = 20
_MOST_REPLICATIONS = 100_000
_EARLY_RULES = ("dodd", "truncated_normal", "fixed_step", "map", "fictitious")


@checked
def replicate(
    *,
    replications: int = 1000,
    engines: Sequence[Any] | None = None,
    engine_replications: int | None = None,
    rng: Seed = 1,
    workers: int | None = None,
) -> Replication:
    """Run the paper of Abad, Olea, Real and Ponsoda again, and set each figure beside the published one.

    Args:
        replications: of each of the 88 abilities. The paper has 100; more leave less Monte Carlo error.
        engines: programs that also score a simulation, as MULTILOG and PARSCALE did in the paper. By default mirt
            and catR where they are installed; () for none.
        engine_replications: of that simulation, as those programs are slow; 20 by default.
    """
    replications = whole("replications", replications, 2, _MOST_REPLICATIONS)
    if engine_replications is None:
        engine_replications = _ENGINE_REPLICATIONS
    elif engines is not None and not engines:
        raise InputError("engine_replications (--engine-replications) has no effect without engines. Leave it out.")
    engine_replications = whole("engine_replications", engine_replications, 2, _MOST_REPLICATIONS)
    rng, seed = recorded(rng)
    paper, generator = Paper.read(), parallel.generator(rng)
    form, theta = paper.form, paper.abilities
    quoted = paper.table1.loc["simulation"]
    estimators = {name: fixed_estimators(form, paper.population)[name] for name in quoted.index}
    everything = np.ones((len(theta), len(form)), dtype=bool)
    drawn = simulations.fixed_test(form, estimators, np.tile(theta, (replications, 1)), everything, generator, workers)
    table1 = pd.DataFrame({name: simulated_column(drawn[name], theta) for name in drawn}).T.rename_axis("estimate")
    curves = _curves(form, theta, drawn)

    stand_in, rules, expected = _stand_in(paper, estimators[FIXED_ML], generator, workers)
    computed = {
        ITEMS: paper.from_items(),
        SUMMARIES: paper.from_summaries(),
        QUANTILES: _from_abilities(curves, theta, drawn),
        STAND_IN: stand_in,
    }
    rows = [(key, value, basis) for basis, figures in computed.items() for key, value in figures.items()]
    text = paper.figures.join(pd.DataFrame(rows, columns=["key", "computed", "basis"]).set_index("key"), how="inner")
    cells = pd.DataFrame({"published": quoted.stack(), "computed": table1[quoted.columns].stack()})
    cells = cells.assign(quantity=[f"{name} {figure}" for name, figure in cells.index], section="Table 1")
    table = pd.concat([cells.assign(basis=QUANTILES), text], ignore_index=True)
    table["difference"] = table["computed"] - table["published"]

    scored, notes, found = _in_other_programs(form, estimators, theta, engine_replications, engines, generator, workers)
    return Replication(
        table=table[["section", "quantity", "published", "computed", "difference", "basis"]],
        settings={"replications": replications} | seed,
        versions=versions("scipy") | found,
        table1=table1,
        curves=curves,
        early_rules=rules,
        both_tests=expected,
        programs=scored,
        notes=notes,
        paper=paper,
    )


def _curves(form: ItemBank, theta: Floats, drawn: Replicates) -> pd.DataFrame:
    """Bias and SE at each ability, by formula and by simulation."""
    frames = [bias(form, theta, method).assign(method=method, source="theory") for method in ("ml", "map")]
    frames += [
        by_person(estimates, theta).assign(theta=theta, method=name.removeprefix("fixed_"), source="simulation")
        for name, estimates in drawn.items()
    ]
    return pd.concat(frames, ignore_index=True)[["method", "source", "theta", "bias", "se"]]


def _from_abilities(curves: pd.DataFrame, theta: Floats, drawn: Replicates) -> dict[str, float]:
    formulas = curves[curves["source"] == "theory"].pivot(index="theta", columns="method").reset_index(drop=True)
    # Monte Carlo error lowers these correlations, so they get no more replications than the paper's.
    noisy = {name: by_person(estimates[:_PAPER_REPLICATIONS], theta)["bias"] for name, estimates in drawn.items()}
    return {
        **{
            f"{method}_{name}_mean": formulas[name, method].mean()
            for method in ("ml", "map")
            for name in ("bias", "se")
        },
        "ml_bias_min": formulas["bias", "ml"].min(),
        "ml_bias_r": formulas["bias", "ml"][:-2].corr(noisy[FIXED_ML]),  # the paper leaves out the two ablest
        "map_bias_r": formulas["bias", "map"].corr(noisy["fixed_map"]),
        "bayes_bias_r": noisy["fixed_eap"].corr(noisy["fixed_map"]),
    }


def _stand_in(
    paper: Paper, ml: Estimator, rng: np.random.Generator, workers: int | None
) -> tuple[dict[str, float], pd.DataFrame, dict[str, float]]:
    """The paper's adaptive test on the synthetic pool: its figures, its early rules, and the gap to expect."""
    pool, design = read_bank(examples.path("pool.csv")), cat.Design.paper()
    tests = cat.administer(pool, design, paper.abilities, rng)
    theta, se, *_ = design.estimate(pool, tests.patterns)
    errors = {"se": se, "bias": theory.on_answers(pool, tests.patterns, theta, Estimator("ml").for_bank(pool))[0]}
    figures = {
        f"adaptive_{name}_{summary}": float(getattr(values, summary)())
        for name, values in errors.items()
        for summary in ("min", "mean", "max")
    }

    truth, seed = np.tile(paper.abilities, _ADAPTIVE_REPLICATIONS), int(rng.integers(2**32))
    runs = {
        rule: cat.simulate(pool, design.replace(infinite=rule), truth, rng=seed, history=False, workers=workers)
        for rule in _EARLY_RULES
    }
    rules = pd.DataFrame({rule: run.overall for rule, run in runs.items()}).T.rename_axis("infinite")
    adaptive = pd.Series(runs[str(design.estimation.infinite)].scores["theta"].to_numpy())
    answers = Patterns(draw_patterns(paper.form, truth, rng))
    fixed = pd.Series(finite_only(ml.estimate(paper.form, answers).theta))
    gap = fixed - adaptive
    both = {"gap": gap.mean(), "gap_sd": gap.std(), "correlation": fixed.corr(adaptive), "t": paper.gap_t(gap.mean())}
    return figures, rules, both


def _in_other_programs(
    form: ItemBank,
    estimators: dict[str, Estimator],
    theta: Floats,
    replications: int,
    engines: Sequence[Any] | None,
    rng: np.random.Generator,
    workers: int | None,
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """Table 1's simulated columns from each program's scores of the same answers, with notes and versions."""
    codes = draw_patterns(form, np.tile(theta, replications), rng)
    ours = {
        name: finite_only(estimator.estimate(form, Patterns(codes)).theta) for name, estimator in estimators.items()
    }
    scores, notes, found = {(name, "pyirtbridge"): values for name, values in ours.items()}, [], {}
    if isinstance(engines, str):
        engines = [engines]
    for given in ("mirt", "catR") if engines is None else engines:
        engine = find_engine(given) if isinstance(given, str) else given
        for name, estimator in estimators.items():
            run = ask(engine.name, engine, Request(form, codes, estimator.method, estimator.prior, workers=workers))  # type: ignore[arg-type]
            if (reply := run.reply) is None:
                if engines is not None or run.status == "failed":
                    raise EngineError(f"{engine.name} could not score the {run.method.upper()} estimates: {run.reason}")
                notes.append(f"{engine.name} did not run. {run.reason}")
                break
            low, high = reply.claims.bounds or UNBOUNDED  # a bound stands for an infinite estimate
            inside = (reply.theta > low + 1e-3) & (reply.theta < high - 1e-3)
            scores[name, engine.name], found[engine.name] = np.where(inside, reply.theta, np.nan), reply.version
    rows = {}
    for name, program in sorted(scores, key=lambda key: list(estimators).index(key[0])):
        values = scores[name, program]
        row = simulated_column(pd.DataFrame(values.reshape(replications, -1)), theta)
        row["median_gap"] = pd.Series(values - ours[name]).abs().median()
        row["over_0.01"] = float(np.mean(~np.isclose(values, ours[name], rtol=0, atol=0.01, equal_nan=True)))
        rows[name, program] = row
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["estimate", "program"])
    return table if found else table[:0], notes, found
