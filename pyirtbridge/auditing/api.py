"""`audit`: its options, and the choice between enumeration and simulation."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, finite, refuse_unused, share, whole
from pyirtbridge.auditing import exact, figures, simulation, theory
from pyirtbridge.auditing.points import Points, Population, locate, usual_abilities
from pyirtbridge.auditing.result import Audit
from pyirtbridge.auditing.tally import Rules, Tally, of_formulas
from pyirtbridge.cat import Design
from pyirtbridge.errors import InputError, choose, listed
from pyirtbridge.items import ItemBank, check_bank, check_stated, latent_of
from pyirtbridge.likelihood import Pair, Quadrature
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.priors import Histogram, Prior, as_population, as_prior
from pyirtbridge.scoring import BAYESIAN, MEANS, METHODS, Settings, checked_methods, options_of, resolve

Source = Literal["theory", "exact", "simulation"]

EXACT_PATTERNS = 2**22  # up to which an audit is exact unless told otherwise
EXACT_WEIGHTS = 2**31  # likewise, patterns × abilities
MOST_PATTERNS = 2**30
MOST_ABILITIES = 10_000
MOST_SIMULATED = 10**10
USUAL_LEVEL = 0.95


class Case(NamedTuple):
    """One estimator, as the tables name it."""

    method: str
    prior: str
    settings: Settings


@checked
def audit(
    bank: ItemBank,
    theta: ArrayLike | None = None,
    methods: Sequence[str] | str | None = None,
    *,
    prior: Prior | str | Sequence[Prior | str] | None = None,
    source: Source | str | None = None,
    replications: int | None = None,
    population: Prior | str | ArrayLike | None = None,
    cut: float | None = None,
    level: float = USUAL_LEVEL,
    design: Design | None = None,
    true_bank: ItemBank | None = None,
    se: str | None = None,
    bounds: Pair | None = None,
    quadrature: Quadrature | str | None = None,
    tuning: float | None = None,
    like: str | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Audit:
    """The bias, SE, RMSE and interval coverage of estimators on this test, beside the asymptotic formulas.

    Over the finite estimates at a true θ: bias = E[θ̂] − θ, SE² = Var[θ̂], and RMSE² = SE² + bias². Infinite
    estimates are left out and counted, unless `bounds` clips them.

    Args:
        theta: the true abilities of the table; by default 25, within 3 SDs of the latent mean.
        methods: of `score`; by default ML, MAP, EAP and WLE, or the design's final method. A histogram
            prior has no MAP.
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
        se, bounds, quadrature, tuning, like: as in `score`, for the methods that take them.
        rng, workers, executor: a seed gives the same result on any number of threads, and on an executor
            such as a process pool or a Dask client, which only simulation uses.
    """
    options = {"se": se, "bounds": bounds, "quadrature": quadrature, "tuning": tuning, "like": like}
    given = {name: value for name, value in options.items() if value is not None}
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
    cases = _cases(bank, methods, prior, design, given)
    source = source if source is None else choose("source", source, get_args(Source))
    if source in ("exact", "theory"):
        refuse_unused(f"where the source is {source}", replications=replications, rng=rng)
    if source == "theory":
        stated_level = None if level == USUAL_LEVEL else level
        refuse_unused("on the formulas", cut=cut, level=stated_level, se=se, bounds=bounds, quadrature=quadrature)
    replications = _replications(replications, design, len(abilities))
    length = len(bank) if design is None else design.longest(bank)
    points, people = locate(bank, abilities, population, length, replications >= simulation.FEWEST_FOR_POPULATION)
    rules = _rules(level, cut)
    if cut is not None:
        distribution = as_population(population) if isinstance(population, Prior | str) else None
        check_stated(bank, "cut", rules.cut, rules.cut, [distribution, *(case.settings.prior for case in cases)])
    estimators = [case.settings for case in cases]
    by_sums = design is None and exact.sum_score_suffices(bank, estimators)
    source = _source(source, bank, design, by_sums, points)
    with_formula = [case for case in cases if case.settings.method in theory.WITH_FORMULA and truth is bank]
    if source == "theory" and len(with_formula) < (len(cases) if methods is not None else 1):
        raise InputError(
            f"There are formulas only for {', '.join(theory.WITH_FORMULA)}, and none with a true_bank. "
            "Leave source out, for the exact or simulated figures."
        )

    settings: dict[str, Any] = {"source": source, "population": people.name, "level": level, "cut": cut}
    settings |= {name: str(value) if name == "quadrature" else value for name, value in given.items()}
    settings |= {"D": bank.D, "true_bank": None if truth is bank else repr(truth).splitlines()[0]}
    parts = []
    if source == "exact":
        enumerate_ = exact.over_sum_scores if by_sums else exact.over_patterns
        parts.append((source, cases, enumerate_(exact.Enumeration(bank, truth, estimators, points, rules), workers)))
        counted = (bank.n_categories - 1).sum() + 1 if by_sums else exact.count_patterns(bank)
        settings["sum_scores" if by_sums else "patterns"] = int(counted)
    elif source == "simulation":
        rng, seed = recorded(rng)
        ends = np.cumsum(simulation.allocate(points, people, len(abilities), replications))
        trial = simulation.Trial(bank, truth, design, _scorers(cases, with_formula, design), points, rules, ends)
        tally, missed_content = simulation.simulate(trial, rng, workers, executor)
        parts.append((source, cases, tally.of(slice(len(cases)))))
        settings |= {"replications": replications, "simulated": int(ends[-1])} | seed
        settings["missed_content"] = missed_content if design and design.content else None
    if with_formula and design is None:
        formulas = np.array([theory.on_whole_test(bank, points.theta, case.settings) for case in with_formula])
        parts.append(("theory", with_formula, of_formulas(formulas[:, 0], formulas[:, 1])))
    elif with_formula:
        parts.append(("theory", with_formula, tally.of(slice(len(cases), None)).as_formulas()))
    settings["design"] = design and design.described()
    table, overall = _tables(parts, points, people, len(abilities), rules.cut)
    used = {name: value for name, value in settings.items() if value is not None}
    return Audit(source=source, overall=overall, bank=bank, table=table, settings=used)


def _cases(bank: ItemBank, methods: Any, prior: Any, design: Design | None, options: dict[str, Any]) -> list[Case]:
    if design is not None and not isinstance(design, Design):
        raise InputError(f"design is a {type(design).__name__}. Give a design, such as cat.Design(length=20).")
    if design is not None and options:
        raise InputError(f"An adaptive test takes {listed(options)} from its design. Set that there.")
    if not (priors := list(prior) if isinstance(prior, list | tuple) else [prior]):
        raise InputError("prior is empty. Give at least one, or leave it out.")
    usual = ["ml", "map", "eap", "wle"]
    if any(isinstance(bank.prior if each is None else as_prior(each), Histogram) for each in priors):
        usual.remove("map")
    names = checked_methods((usual if design is None else design.final) if methods is None else methods)
    with_se = MEANS if options.get("se") == "posterior" else METHODS
    cases: dict[tuple[str, str], Case] = {}
    for method in names:
        for latent in priors:
            own = options_of(method, names, options | {"prior": latent}, se=with_se)
            if design is not None and method in BAYESIAN:
                own["prior"] = own["prior"] or design.prior
            settings = resolve(bank, method, **own)
            if design is not None and not settings.differs_by_person:
                settings = replace(design, prior=own.get("prior") or design.prior).settings(bank, method)
            if settings.differs_by_person:
                raise InputError("An audit takes priors that all people share. Give one mean and one SD.")
            label = str(settings.prior) if method in BAYESIAN else ""
            cases[method, label] = Case(method, label, settings)
    return list(cases.values())


def _scorers(cases: list[Case], with_formula: list[Case], design: Design | None) -> list[simulation.Scorer]:
    if design is None:
        return [partial(simulation.by_settings, case.settings) for case in cases]
    return [
        *(partial(simulation.by_design, replace(design, prior=c.prior or design.prior), c.method) for c in cases),
        *(partial(simulation.by_formula, case.settings) for case in with_formula),
    ]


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


def _rules(level: Any, cut: Any) -> Rules:
    if cut is not None and finite("cut", cut).ndim:
        raise InputError(f"cut is {cut!r}. Give one cut score, on the θ scale.")
    return Rules(NormalDist().inv_cdf((1 + share("level", level)) / 2), np.nan if cut is None else float(cut))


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
    parts: list[tuple[Any, list[Case], Tally]], points: Points, people: Population, n_table: int, cut: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    tables, averages = [], []
    for source, cases, tally in parts:
        for k, case in enumerate(cases):
            labels = {"method": case.method, "prior": case.prior, "source": source}
            along = figures.at_points(*tally.of(k), points, cut).head(n_table)
            overall = figures.over_population(*tally.of(k), points, people, cut)
            if source == "theory":
                along, overall = map(figures.known_to_theory, (along, overall))
            tables.append(_labelled(along, labels | {"theta": points.theta[:n_table]}))
            # The formulas explode in the tails, so their mean over a normal population says nothing.
            averages.append(_labelled(overall, labels).head(int(source != "theory" or people.bounded)))
    return pd.concat(tables, ignore_index=True), pd.concat(averages, ignore_index=True)


def _labelled(frame: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(labels, index=frame.index), frame], axis=1)
