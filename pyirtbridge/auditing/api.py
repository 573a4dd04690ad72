"""`audit`: its options, and the choice between enumeration and simulation."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from statistics import NormalDist
from typing import Any, Literal, Unpack, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, finite, refuse_unused, share, whole
from pyirtbridge.auditing import exact, figures, simulation, theory
from pyirtbridge.auditing.estimators import AuditedEstimator, Methods, Priors, audited_estimators
from pyirtbridge.auditing.points import Points, Population, choose_points, usual_abilities
from pyirtbridge.auditing.result import Audit
from pyirtbridge.auditing.tally import Criteria, Tally, of_formulas
from pyirtbridge.cat import Design
from pyirtbridge.errors import InputError, choose, listed
from pyirtbridge.items import ItemBank, check_bank, check_stated, latent_of
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.priors import Prior, as_population
from pyirtbridge.scoring import Estimator, KeywordsWithoutPrior

Source = Literal["theory", "exact", "simulation"]

EXACT_PATTERNS = 2**22  # up to which an audit is exact unless told otherwise
EXACT_WEIGHTS = 2**31  # likewise, patterns × abilities
MOST_PATTERNS = 2**30
MOST_ABILITIES = 10_000
MOST_SIMULATED = 10**10
USUAL_LEVEL = 0.95


@checked
def audit(
    bank: ItemBank,
    theta: ArrayLike | None = None,
    methods: Methods | None = None,
    *,
    prior: Priors | None = None,
    source: Source | str | None = None,
    replications: int | None = None,
    population: Prior | str | ArrayLike | None = None,
    cut: float | None = None,
    level: float = USUAL_LEVEL,
    design: Design | None = None,
    true_bank: ItemBank | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    **options: Unpack[KeywordsWithoutPrior],
) -> Audit:
    """The bias, SE, RMSE and interval coverage of estimators on this test, beside the asymptotic formulas.

    Over the finite estimates at a true θ: bias = E[θ̂] − θ, SE² = Var[θ̂], and RMSE² = SE² + bias². Infinite
    estimates are left out and counted, unless `bounds` clips them.

    Args:
        theta: the true abilities of the table; by default 25, within 3 SDs of the latent mean.
        methods: each an `Estimator` or the name of a method; the column `method` holds their names. By default
            ML, MAP, EAP and WLE, or the design's final estimator. A histogram prior has no MAP.
        prior: one or several, for MAP and EAP. The default is the bank's own, else N(0, 1).
        source: "exact" weighs every pattern by its probability. It is the default up to 2²² patterns, and at
            any length where the sum score is sufficient. Otherwise it is "simulation". "theory" gives the
            formulas alone.
        replications: at each θ, if the audit simulates: 10,000 by default, and 2,000 for an adaptive test.
            The population's abilities get at least 100 each.
        population: a distribution or a sample of abilities, for `.overall`. By default the latent distribution.
        cut: a cut score, for the accuracy of passing those with θ̂ ≥ cut.
        level: of the interval θ̂ ± z·SE.
        design: an adaptive test on this bank. Every method scores the same tests, under the design's options.
        true_bank: the items that produce the answers, where `bank` holds wrong parameters or a wrong D. An
            adaptive test then also selects and stops by the wrong ones.
        options: those of `Estimator`. Each goes to the methods that take it and have not stated their own, as
            `prior` does.
        rng, workers, executor: a seed gives the same result on any number of threads, and on an executor
            such as a process pool or a Dask client, which only simulation uses.
    """
    check_bank(bank)
    truth = _matched(bank, true_bank)
    if theta is None or population is None:
        latent = latent_of(
            bank if truth.prior is None else truth,
            "theta and population (--theta, --population), and prior (--prior) for MAP and EAP",
        )
        theta = usual_abilities(latent) if theta is None else theta
        population = latent if population is None else population
    abilities = _abilities(theta)
    if methods is not None:
        methods = [methods] if isinstance(methods, str | Estimator) else list(methods)
    estimators = audited_estimators(bank, methods, prior, design, **options)
    in_force = [each.in_force for each in estimators]
    given = {name: value for name, value in options.items() if value is not None}
    source = source if source is None else choose("source", source, get_args(Source))
    if source in ("exact", "theory"):
        refuse_unused(f"where the source is {source}", replications=replications, rng=rng)
    if source == "theory":
        refuse_unused("on the formulas", cut=cut, level=None if level == USUAL_LEVEL else level)
        for stated in (given, *(each.stated for each in methods or () if isinstance(each, Estimator))):
            refuse_unused("on the formulas", **{name: stated.get(name) for name in ("se", "bounds", "quadrature")})
    replications = _replications(replications, design, len(abilities))
    length = len(bank) if design is None else design.stopping.longest(bank)
    may_share = replications >= simulation.FEWEST_FOR_POPULATION
    points, people = choose_points(bank, abilities, population, length, may_share)
    criteria = _criteria(level, cut)
    if cut is not None:
        distribution = as_population(population) if isinstance(population, Prior | str) else None
        check_stated(bank, "cut", criteria.cut, criteria.cut, [distribution, *(each.prior for each in in_force)])
    by_sums = design is None and exact.sum_score_suffices(bank, in_force)
    source = _source(source, bank, design, by_sums, points)
    with_formula = [each for each in estimators if each.in_force.traits.has_bias_formula and truth is bank]
    lacks_formula = not with_formula or (methods is not None and len(with_formula) < len(estimators))
    if source == "theory" and lacks_formula:
        raise InputError(
            f"There are formulas only for {theory.methods_with_formula()}, and none with a true_bank. "
            "Leave source out, for the exact or simulated figures."
        )

    settings: dict[str, Any] = {"source": source, "population": people.name, "level": level, "cut": cut}
    settings |= {name: str(value) if name == "quadrature" else value for name, value in given.items()}
    settings["estimators"] = _described(methods or ())
    settings |= {"D": bank.D, "true_bank": None if truth is bank else repr(truth).splitlines()[0]}
    parts = []
    if source == "exact":
        enumeration = exact.Enumeration(bank, truth, in_force, points, criteria)
        if by_sums:
            parts.append((source, estimators, exact.over_sum_scores(enumeration, workers)))
            settings["sum_scores"] = int((bank.n_categories - 1).sum()) + 1
        else:
            parts.append((source, estimators, exact.over_patterns(enumeration, workers)))
            settings["patterns"] = exact.count_patterns(bank)
    elif source == "simulation":
        rng, seed = recorded(rng)
        ends = np.cumsum(simulation.allocate(points, people, len(abilities), replications))
        scorers = _scorers(estimators, with_formula, design)
        experiment = simulation.Experiment(bank, truth, design, scorers, points, criteria, ends)
        tally, missed_content = simulation.simulate(experiment, rng, workers, executor)
        parts.append((source, estimators, tally.of(slice(len(estimators)))))
        settings |= {"replications": replications, "simulated": int(ends[-1])} | seed
        settings["missed_content"] = missed_content if design and design.content else None
    if with_formula and design is None:
        formulas = np.array([theory.on_whole_test(bank, points.theta, each.in_force) for each in with_formula])
        parts.append(("theory", with_formula, of_formulas(formulas[:, 0], formulas[:, 1])))
    elif with_formula:
        parts.append(("theory", with_formula, tally.of(slice(len(estimators), None)).as_formulas()))
    settings["design"] = None if design is None else design.described()
    table, overall = _tables(parts, points, people, len(abilities), criteria.cut)
    used = {name: value for name, value in settings.items() if value is not None}
    return Audit(source=source, overall=overall, bank=bank, table=table, settings=used)


def _scorers(
    estimators: list[AuditedEstimator], with_formula: list[AuditedEstimator], design: Design | None
) -> list[simulation.Scorer]:
    """On an adaptive test the formulas differ by person, so they are simulated too, after the estimators."""
    if design is None:
        return [partial(simulation.by_estimator, each.in_force) for each in estimators]
    return [
        *(partial(simulation.by_design, design, each.stated) for each in estimators),
        *(partial(simulation.by_formula, each.in_force) for each in with_formula),
    ]


def _described(methods: Sequence[Estimator | str]) -> dict[str, Any] | None:
    """The options of those estimators that came with their own, by name."""
    return {each.name: each.described() for each in methods if isinstance(each, Estimator) and each.stated} or None


def _matched(bank: ItemBank, true_bank: ItemBank | None) -> ItemBank:
    """The bank that produces the answers, with its items in the order of the one that scores them."""
    if true_bank is None:
        return bank
    check_bank(true_bank, "true_bank")
    if bank.named and true_bank.named:
        if missing := [name for name in bank if name not in true_bank.position]:
            raise InputError(f"true_bank has no item {listed(missing)}. Give it every item of the bank.")
        true_bank = true_bank[list(bank)]
    if len(true_bank) != len(bank):
        raise InputError(f"true_bank has {len(true_bank)} items and the bank {len(bank)}. Name the items in both.")
    for k in np.flatnonzero(true_bank.n_categories != bank.n_categories):
        raise InputError(
            f"Item {bank.names[k]!r} has {bank.n_categories[k]} categories in the bank and "
            f"{true_bank.n_categories[k]} in true_bank. Make them agree."
        )
    return true_bank


def _abilities(theta: ArrayLike) -> Floats:
    abilities = np.atleast_1d(finite("theta", theta))
    if not 0 < len(abilities) <= MOST_ABILITIES:
        raise InputError(
            f"theta has {len(abilities):,} values. Give from 1 to {MOST_ABILITIES:,}; to average over a larger "
            "sample, pass it as population."
        )
    return abilities


def _criteria(level: Any, cut: Any) -> Criteria:
    if cut is not None and finite("cut", cut).ndim:
        raise InputError(f"cut is {cut!r}. Give one cut score, on the θ scale.")
    return Criteria(NormalDist().inv_cdf((1 + share("level", level)) / 2), np.nan if cut is None else float(cut))


def _replications(asked: Any, design: Design | None, n_abilities: int) -> int:
    if asked is None:
        return 10_000 if design is None else 2_000
    return whole("replications", asked, 2, MOST_SIMULATED // n_abilities)


def _source(source: str | None, bank: ItemBank, design: Design | None, by_sums: bool, points: Points) -> Any:
    if design is not None:
        if source not in (None, "simulation"):
            raise InputError(f"source is {source!r}, but an adaptive test can only be simulated. Leave it out.")
        return "simulation"
    patterns = 0 if by_sums else exact.count_patterns(bank)
    if source == "exact" and patterns > MOST_PATTERNS:
        raise InputError(
            f"These {len(bank)} items have about 2^{patterns.bit_length() - 1} patterns, and an exact audit "
            f"takes at most 2^{MOST_PATTERNS.bit_length() - 1}. Leave source out, to simulate."
        )
    few = patterns <= EXACT_PATTERNS and patterns * len(points.theta) <= EXACT_WEIGHTS
    return source or ("exact" if few else "simulation")


def _tables(
    parts: list[tuple[Any, list[AuditedEstimator], Tally]], points: Points, people: Population, n_table: int, cut: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    tables, averages = [], []
    for source, estimators, tally in parts:
        for k, estimator in enumerate(estimators):
            labels = estimator.labels | {"source": source}
            along = figures.at_points(*tally.of(k), points, cut).head(n_table)
            overall = figures.over_population(*tally.of(k), points, people, cut)
            if source == "theory":
                along, overall = map(figures.known_to_theory, (along, overall))
            tables.append(_labelled(along, labels | {"theta": points.theta[:n_table]}))
            # The formulas explode in the tails, so their mean over a normal population says nothing.
            if source == "theory" and not people.bounded:
                overall = overall[:0]
            averages.append(_labelled(overall, labels))
    return pd.concat(tables, ignore_index=True), pd.concat(averages, ignore_index=True)


def _labelled(frame: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(labels, index=frame.index), frame], axis=1)
