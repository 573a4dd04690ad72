"""`explain`: the search's best procedures are recomputed on everyone by `score`, and only then believed."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, Ints, finite
from pyirtbridge.errors import InputError
from pyirtbridge.explanation.check import Check, Dataset
from pyirtbridge.explanation.procedure import UNSCALED, USUAL_D, Procedure
from pyirtbridge.explanation.reported import TOLERANCE
from pyirtbridge.explanation.result import Explanation
from pyirtbridge.explanation.search import Search, rank_correlation
from pyirtbridge.explanation.subsample import Subsample
from pyirtbridge.io import COARSEST_ROUNDING, NO_ROW, MatchedScores, ScoreTable, as_score_table, roundings
from pyirtbridge.items import ItemBank, check_bank
from pyirtbridge.likelihood import Pair
from pyirtbridge.responses import align
from pyirtbridge.scoring import METHODS, Estimator, Methods, as_estimators

_ROUNDS = 4
_EQUAL = 0.25  # in cost: a few gaps just beyond the rounding


@checked
def explain(
    bank: ItemBank,
    responses: Any,
    scores: Any,
    *,
    methods: Methods = None,
    D: float | None = None,
    by: ArrayLike | None = None,
    tolerance: float | None = None,
    first_category: ArrayLike | None = None,
    workers: int | None = None,
) -> Explanation:
    """Find the settings that reproduce another program's scores.

    It searches the method, D, the prior, the quadrature, bounds and caps, the kind of SE, blanks as missing or as
    wrong, and a linear reporting scale. Whatever it reports, it has recomputed with `score` for every person.

    Args:
        bank: read with any D. Other values are tried if its items are in threshold form and share one.
        scores: one a person, or a table with `theta` and perhaps `se`, such as `read_scores` gives. People are
            matched by label where both sides have labels, else by position.
        methods, D: what you know already, if anything. The options of a method that is named are searched. An
            `Estimator` is taken as it stands, under each usual D, rule for blanks and reporting scale.
        by: each person's group, or its column in `scores`, if groups have reporting scales of their own. People
            who share no items are taken for such groups unasked.
        tolerance: the largest gap that matches, on the θ scale. By default, the scores' rounding plus 0.0005.
    """
    check_bank(bank)
    answers = align(bank, responses, first_category)
    table = as_score_table(scores, answers.index)
    theirs = table.for_people(answers.index)
    if isinstance(by, str):
        by = _groups_in(table, by, answers.index)
    data = Dataset(responses, answers, theirs, by, _checked_tolerance(tolerance), workers)
    coding = {} if first_category is None else {"first_category": first_category}
    return _explanation(data, _checks(data, methods, D), coding, tolerance is not None)


def explain_codes(
    bank: ItemBank,
    codes: Ints,
    theta: Floats,
    se: Floats | None = None,
    *,
    rounding: Pair | None = None,
    methods: Methods = None,
    D: float | None = None,
    tolerance: float | None = None,
    workers: int | None = None,
) -> Explanation:
    """`explain` for arrays with a row for each person. `codes` count from 0, with −1 for a blank.

    `rounding` is half a unit of the last digit of θ and of the SE. By default it is read from the numbers.
    """
    responses = np.where(codes < 0, np.nan, codes)
    theirs = MatchedScores(theta, se, rounding or roundings(theta, se))
    data = Dataset(responses, align(bank, responses, 0), theirs, None, _checked_tolerance(tolerance), workers)
    return _explanation(data, _checks(data, methods, D), {}, tolerance is not None)


def _checked_tolerance(tolerance: float | None) -> float:
    if tolerance is None:
        return TOLERANCE
    if not finite("tolerance", tolerance) >= 0:
        raise InputError(f"tolerance is {tolerance:g}. Give a gap of 0 or more, on the θ scale.")
    return float(tolerance)


def _groups_in(scores: ScoreTable, column: str, people: pd.Index) -> np.ndarray:
    if column not in scores.table:
        raise InputError(f"The scores have no column {column!r}. Name one of theirs, or give each person's group.")
    rows, groups = scores.rows_of(people), scores.table[column].to_numpy()
    unscored = (rows == NO_ROW) | (scores.table["theta"].isna().to_numpy() & pd.isna(groups))[rows]
    return groups[np.where(unscored, 0, rows)]  # any group serves for a person without a score


def _D_values(bank: ItemBank, D: float | None) -> list[float | None]:
    """The values of D to try."""
    if D is None:
        return list(dict.fromkeys([bank.D, *USUAL_D])) if bank.D else [None]
    if bank.D is None:
        raise InputError("D is given, but the bank's items do not share one D that it could replace. Leave it out.")
    return [bank.replace(D=D).D]


def _checks(data: Dataset, methods: Methods, D: float | None) -> list[Check]:
    """Each promising procedure, checked on everyone; the best first."""
    given = [methods] if isinstance(methods, Estimator | str) else list(METHODS if methods is None else methods)
    estimators, D_values = as_estimators(given, list(METHODS)), _D_values(data.bank, D)
    stated = [each for each in given if isinstance(each, Estimator)]
    names = [estimator.method for estimator in estimators if estimator not in stated]
    fixed = [
        Procedure(constant, blanks, estimator)
        for estimator in stated
        for constant in D_values
        for blanks in data.responses
    ]
    checks = {procedure: data.check(procedure, find_scale=True) for procedure in fixed}
    people = data.first_subsample()
    for _ in range(_ROUNDS):
        subsample = Subsample(data.bank, data.answers, data.theta, data.se, people)
        if subsample.has_raw_scores():
            raise InputError(
                "The scores are the sum of the answers, or a linear function of it, and no estimates of θ. Give the "
                "estimates; in a file, name their column with theta= (--theta-column)."
            )
        for procedure in Search(subsample, names, D_values).run() if names else ():
            if procedure not in checks:
                checks[procedure] = data.check(procedure)
        if not checks:
            raise InputError(f"{' and '.join(names)} cannot score these answers. Leave methods out.")
        ranked = sorted(checks.values(), key=lambda check: check.penalised_cost)
        if len(more := data.next_subsample(ranked[0], people)) == len(people):
            break
        people = more
    return ranked


def _explanation(data: Dataset, checks: list[Check], coding: dict[str, Any], tolerance_stated: bool) -> Explanation:
    best = checks[0]
    theta, se, matched = best.theta, best.se, best.matched
    procedures = [best.procedure, *(check.procedure for check in checks if _fits_equally(check, best))]
    if not best.se_matched:
        procedures = [procedure.with_options(se=None) for procedure in procedures]
    procedure, *rivals = procedures

    sd = np.broadcast_to(theta.sd, len(data.people))
    compared, wrong = ~np.isnan(theta.values), theta.in_allowances > 1
    if best.se_matched:
        wrong |= se.in_allowances > 1
    if tolerance_stated and matched:  # the search allows for rounding as well, but the verdict does not
        wrong |= np.abs(theta.values) > (data.theta.tolerance + 1e-12) * sd
    too_coarse = data.theta.rounding > COARSEST_ROUNDING * (1 + 1e-9) * sd[data.scored].min()
    no_score = np.isnan(data.theta.values) & np.isfinite(theta.ours) & (data.n_answered > 0)
    no_se = np.isnan(data.se.values) & np.isfinite(se.ours) & compared & ~best.at_limit
    table = pd.DataFrame(
        {
            "score": data.theta.values,
            "ours": theta.ours,
            "gap": 0.0 - theta.values,  # theirs less ours, as in compare, and never −0
            "se": data.se.values,
            "our_se": se.ours,
            "se_gap": 0.0 - se.values,
            "status": best.status.array,
            "match": pd.arrays.BooleanArray(~wrong, ~compared),
        },
        index=data.people.set_names("person") if data.people.names == [None] else data.people,
    )
    scales = item_groups = None
    if best.scales is not None:
        scales, rows = _scale_table(data, best.scales)
        table.insert(0, "group", pd.Categorical.from_codes(rows[data.groups], scales.index.rename(None)))
        item_groups = rows[data.item_sets] if data.group_names is None else None
    return Explanation(
        table=table,
        settings=procedure.keywords() | coding if matched else {},
        matched=matched,
        D=procedure.D if matched else None,
        blanks=procedure.blanks if matched and "wrong" in data.responses else None,
        caps=procedure.caps if matched else None,
        scales=scales if matched else None,
        largest_gap=float(table["gap"].abs().max()),
        se_matched=best.se_matched if matched else None,
        alternatives=tuple(rival.described() | coding for rival in dict.fromkeys(rivals)),
        closest=None if matched else procedure.described(),
        rounding=data.theta.rounding,
        tolerance=data.theta.tolerance,
        tolerance_stated=tolerance_stated,
        too_coarse=bool(too_coarse) and not tolerance_stated,
        missing_scores=int(no_score.sum()),
        missing_ses=0 if data.scores.se is None else int(no_se.sum()),
        left_over=data.scores.left_over,
        rank_correlation=rank_correlation(theta.ours, data.theta.values),
        bank=data.bank_with(procedure.D) if matched else data.bank,
        item_groups=item_groups,
    )


def _fits_equally(check: Check, best: Check) -> bool:
    """Whether it is as good, and another choice: not the same with more digits, or with a rule that does nothing."""
    rival, named = check.procedure, best.procedure
    both_usual = rival.D in USUAL_D and named.D in USUAL_D

    def choices(procedure: Procedure) -> tuple[Any, ...]:
        D = procedure.D if both_usual else None
        options = procedure.estimator.stated | {"prior": type(procedure.prior), "like": None}
        return D, procedure.blanks, procedure.estimator.method, procedure.grid, options

    needless = (rival.caps and not named.caps) or (rival.scale != UNSCALED and named.scale == UNSCALED)
    as_good = check.theta.misfit.unmatched <= best.theta.misfit.unmatched and check.cost <= best.cost + _EQUAL
    return check.matched and as_good and choices(rival) != choices(named) and not needless


def _scale_table(data: Dataset, scales: Floats) -> tuple[pd.DataFrame, Ints]:
    """A row for each scale, and each group's row, or −1. Unnamed groups that share a scale share a row."""
    if data.group_names is not None:
        rows, names = np.arange(len(scales)), data.group_names
    else:
        present = pd.unique(data.groups[data.scored])
        rows = np.full(len(data.bank), -1)
        rows[present], distinct = pd.Series(map(tuple, scales[present])).factorize()
        scales, names = np.array(list(distinct)), pd.RangeIndex(1, len(distinct) + 1)
    table = pd.DataFrame(scales, index=names.rename("group"), columns=["mean", "sd"])
    table["people"] = np.bincount(rows[data.groups[data.scored]], minlength=len(table))
    return table, rows
