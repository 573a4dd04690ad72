"""`explain`: the search's best recipes are recomputed on everyone by `score`, and only then believed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, Ints, finite
from pyirtbridge.errors import InputError
from pyirtbridge.explanation.check import Case, Check
from pyirtbridge.explanation.recipe import UNSCALED, USUAL_D, Recipe
from pyirtbridge.explanation.result import Explanation
from pyirtbridge.explanation.sample import Sample
from pyirtbridge.explanation.search import Search, rank_correlation
from pyirtbridge.explanation.targets import TOLERANCE
from pyirtbridge.items import ItemBank, check_bank
from pyirtbridge.scoring import METHODS, checked_methods
from pyirtbridge.validation import COARSEST_ROUNDING

_ROUNDS = 4
_EQUAL = 0.25  # in cost: a few gaps just beyond the rounding


@checked
def explain(
    bank: ItemBank,
    responses: Any,
    scores: Any,
    *,
    methods: Sequence[str] | str | None = None,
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
        methods, D: what you know already, if anything.
        by: each person's group, or its column in `scores`, if groups have reporting scales of their own. People
            who share no items are taken for such groups unasked.
        tolerance: the largest gap that matches, on the θ scale. By default, the scores' rounding plus 0.0005.
    """
    check_bank(bank)
    names = checked_methods(METHODS if methods is None else methods)
    if tolerance is not None and not finite("tolerance", tolerance) >= 0:
        raise InputError(f"tolerance is {tolerance:g}. Give a gap of 0 or more, on the θ scale.")
    if D is not None and bank.D is None:
        raise InputError("D is given, but the bank's items do not share one D that it could replace. Leave it out.")
    usual = USUAL_D if bank.D else ()
    constants = [bank.replace(D=D).D] if D is not None else list(dict.fromkeys([bank.D, *usual]))

    case = Case(
        bank, responses, scores, by, TOLERANCE if tolerance is None else float(tolerance), first_category, workers
    )
    people = case.sample(case.groups == np.bincount(case.groups[case.scored]).argmax())  # of the largest group
    checks: dict[Recipe, Check] = {}
    for _ in range(_ROUNDS):
        sample = Sample(case.bank, case.readings, case.theta, case.se, people)
        if sample.has_raw_scores():
            raise InputError(
                "The scores are the sum of the answers, or a linear function of it, and no estimates of θ. Give the "
                "estimates; in a file, name their column with theta= (--theta-column)."
            )
        checks |= {r: case.check(r) for r in Search(sample, names, constants).run() if r not in checks}
        if not checks:
            raise InputError(f"{' and '.join(names)} cannot score these answers. Leave methods out.")
        best = min(checks.values(), key=lambda check: check.price)
        if len(more := case.next_sample(best, people)) == len(people):
            break
        people = more
    coding = {} if first_category is None else {"first_category": first_category}
    return _explanation(case, sorted(checks.values(), key=lambda check: check.price), coding, tolerance)


def _explanation(case: Case, checks: list[Check], coding: dict[str, Any], stated: float | None) -> Explanation:
    best = checks[0]
    recipe, ours = best.recipe if best.se_matched else replace(best.recipe, se=None), best.ours
    wrong = best.beyond(case.theta, "gap") | (best.beyond(case.se, "se_gap") & bool(best.se_matched))
    unit = ours["sd"].to_numpy()  # of θ, on each person's reporting scale
    if stated is not None and best.matched:  # the search allows for rounding as well, but the verdict does not
        wrong |= np.abs(ours["gap"].to_numpy()) > (stated + 1e-12) * unit
    coarse = stated is None and case.theta.rounding > COARSEST_ROUNDING * (1 + 1e-9) * unit[case.scored].min()
    no_score = np.isnan(case.theta.values) & np.isfinite(ours["theta"].to_numpy())
    no_se = np.isnan(case.se.values) & ours["gap"].notna().to_numpy() & ~ours["at_end"].to_numpy()
    table = pd.DataFrame(
        {
            "score": case.theta.values,
            "ours": ours["theta"].to_numpy(),
            "gap": 0.0 - ours["gap"].to_numpy(),  # theirs less ours, as in compare
            "se": case.se.values,
            "our_se": ours["se"].to_numpy(),
            "se_gap": 0.0 - ours["se_gap"].to_numpy(),
            "status": ours["status"].array,
            "match": pd.arrays.BooleanArray(~wrong, ours["gap"].isna().to_numpy()),
        },
        index=case.index.set_names("person") if case.index.names == [None] else case.index,
    )
    scales = item_groups = None
    if best.scales is not None:
        scales, labels, of_group = _scale_table(case, best.scales)
        table.insert(0, "group", labels)
        item_groups = None if case.names is not None else of_group[case.linked]
    rivals = (check.recipe for check in checks if check.matched and _fits_equally(check, best))
    equal = dict.fromkeys(rival if best.se_matched else replace(rival, se=None) for rival in rivals)
    return Explanation(
        table=table,
        settings=recipe.keywords() | coding if best.matched else {},
        matched=best.matched,
        D=recipe.D if best.matched else None,
        blanks=recipe.blanks if best.matched and "wrong" in case.responses else None,
        caps=recipe.caps if best.matched else None,
        scales=scales if best.matched else None,
        largest_gap=float(ours["gap"].abs().max()),
        se_matched=best.se_matched if best.matched else None,
        alternatives=tuple(rival.described() | coding for rival in equal),
        closest=None if best.matched else recipe.described(),
        rounding=case.theta.rounding,
        tolerance=case.theta.tolerance,
        tolerance_stated=stated is not None,
        too_coarse=bool(coarse),
        missing_scores=int((no_score & (case.n_answered > 0)).sum()),
        missing_ses=int((no_se & np.isfinite(ours["se"].to_numpy())).sum()) if case.has_se else 0,
        left_over=case.left_over,
        rank_correlation=rank_correlation(ours["theta"].to_numpy(), case.theta.values),
        bank=case.bank_of(recipe) if best.matched else case.bank,
        item_groups=item_groups,
    )


def _fits_equally(check: Check, best: Check) -> bool:
    """Whether it is as good, and another choice: not the same with more digits, or with a rule that does nothing."""

    def choices(recipe: Recipe) -> tuple[Any, ...]:
        D = recipe.D if {check.recipe.D, best.recipe.D} <= {*USUAL_D} else None
        return D, recipe.blanks, recipe.method, type(recipe.prior), recipe.grid, recipe.bounds, recipe.se

    ours, theirs = check.recipe, best.recipe
    needless = (ours.caps and not theirs.caps) or ours.scale != UNSCALED == theirs.scale
    as_good = check.misfit.unmatched <= best.misfit.unmatched and check.cost <= best.cost + _EQUAL
    return as_good and choices(ours) != choices(theirs) and not needless


def _scale_table(case: Case, scales: Floats) -> tuple[pd.DataFrame, Any, Ints]:
    """A row for each scale, each person's label, and each group's row, or −1. Unnamed groups that share one are one."""
    if case.names is not None:
        rows, names, distinct = np.arange(len(scales)), case.names, scales
    else:
        present = pd.unique(case.groups[case.scored])
        numbers, pairs = pd.Series(map(tuple, scales[present])).factorize()
        rows, names, distinct = np.full(len(case.bank), -1), pd.RangeIndex(1, len(pairs) + 1), np.array(list(pairs))
        rows[present] = numbers
    table = pd.DataFrame(distinct, index=names.rename("group"), columns=["mean", "sd"])
    table["people"] = np.bincount(rows[case.groups[case.scored]], minlength=len(table))
    return table, pd.Categorical.from_codes(rows[case.groups], names), rows
