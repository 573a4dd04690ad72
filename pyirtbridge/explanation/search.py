"""The search for recipes that fit a sample: the usual ones first, and rarer ones while nothing fits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.auditing import sum_score_suffices
from pyirtbridge.errors import InputError
from pyirtbridge.explanation import fitting, grids
from pyirtbridge.explanation.ends import with_ends
from pyirtbridge.explanation.recipe import UNSCALED, Recipe
from pyirtbridge.explanation.sample import PRIOR, SCALE, D, Free, Sample, with_numbers
from pyirtbridge.explanation.scan import promising_grids, promising_hermite_rules
from pyirtbridge.explanation.targets import Misfit
from pyirtbridge.likelihood import sum_scores
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Prior, Uniform
from pyirtbridge.scoring import MEANS, TUNING, resolve

SPARE_SCORES = 4  # distinct scores beyond one for each fitted number; with fewer, anything would fit
_RELATED = 0.5  # a rank correlation
_FLAT_SD = 5.0  # a normal prior this wide probably stands in for a uniform one
_MOST_ALIASES = 8
_JEFFREYS_GRIDS = (grids.INTEGRAL, grids.Grid("even", -6, 6, 121), grids.Grid("trapezoid", -4, 4, 33))
_FINALISTS = 6


class Candidate(NamedTuple):
    price: float  # the misfit's cost, and the recipe's oddness
    recipe: Recipe
    free: Free  # the numbers that were fitted
    misfit: Misfit


def rank_correlation(ours: Floats, theirs: Floats) -> float:
    return float(pd.DataFrame({"ours": ours, "theirs": theirs}).dropna().rank().corr().iat[0, 1])


class Search:
    def __init__(self, sample: Sample, methods: Sequence[str], constants: Sequence[float | None]) -> None:
        self.sample, self.methods, self.constants = sample, methods, constants
        self.found: dict[tuple[Recipe, Free], Candidate] = {}
        self.scanned: set[tuple[Recipe, Free]] = set()
        self.priors: list[Prior] = list(dict.fromkeys([sample.bank.prior or Normal(), Normal()]))
        # 1.702 waits until 1.7 has shown promise.
        apart = [value for value in constants if value != 1.702 or 1.7 not in constants]
        self.versions = [Recipe(value, blanks) for value in apart for blanks in sample.codes]

    def run(self) -> list[Recipe]:
        """The best recipes, in order, complete with bounds and round numbers."""
        plain = replace(self.versions[0], prior=self.priors[0])
        self.versions = [version for version in self.versions if self._is_related(version)]
        if not self.versions:
            scale = fitting.rough_scale(self.sample.estimates(plain)[0], self.sample.theta.values)
            return [replace(plain, scale=scale or UNSCALED)]
        for stage in (self._usual, self._grids, self._hermite_rules, self._rarer, self._other_constants):
            stage()
            self._neighbours()
            if self._settled() and stage != self._usual:
                break
        return self._finalists()

    def _is_related(self, version: Recipe) -> bool:
        """Every method ranks people much as EAP does."""
        ours = self.sample.estimates(replace(version, prior=self.priors[0]))[0]
        return rank_correlation(ours, self.sample.theta.values) > _RELATED

    def ranked(self, methods: Sequence[str] | None = None) -> list[Candidate]:
        chosen = (c for c in self.found.values() if methods is None or c.recipe.method in methods)
        return sorted(chosen, key=lambda candidate: candidate.price)

    def _settled(self) -> bool:
        """Whether the best recipe leaves no gaps but those of a solver, or of a few wild rows."""
        if not self.found:
            return False
        _, recipe, _, misfit = self.ranked()[0]
        if isinstance(recipe.prior, Normal) and recipe.prior.sd > _FLAT_SD:
            return False
        exact = misfit.inexact <= (2 if self.sample.theta.rounding > 1e-4 * recipe.scale[1] else misfit.compared / 8)
        return exact or (misfit.unmatched <= 2 and recipe.method not in MEANS)

    def _usual(self) -> None:
        for version in self.versions:
            for method in ("ml", "wle"):
                self._try(replace(version, method=method))
            self._try(replace(version, method="map", prior=Jeffreys()))
            for method in ("map", *MEANS):
                for prior in self.priors:
                    self._try(replace(version, method=method, prior=prior))

    def _grids(self) -> None:
        """A coarse grid hides which D and which prior lie behind it, so each version may need a scan."""
        for start in self._starts():
            if self._settled() and start.price > self.ranked()[0].price + 3:
                break
            for prior in (prior for prior in self.priors if isinstance(prior, Normal)):
                self._scan(replace(start.recipe, prior=prior, scale=UNSCALED), [(), SCALE])
            if not self._settled():
                self._scan(start.recipe, [PRIOR + SCALE])
                self._scan_again()
            self._neighbours()
            if not self._settled() and self._typical_gap((best := self.ranked(MEANS)[0]).recipe) < 3e-3:
                for twin in self._twin(best.recipe):
                    self._scan(twin, [best.free])
            if self._settled():
                break

    def _hermite_rules(self) -> None:
        """Their nodes move with the prior, and many rules and priors share nearly the same nodes."""
        for start in self._starts():
            if self._settled():
                break
            for recipe in promising_hermite_rules(self.sample, start.recipe):
                self._fit(recipe, PRIOR + SCALE)
            self._climb_aliases()

    def _climb_aliases(self) -> None:
        """Step from the best Gauss-Hermite rule to a better one with the same central nodes, while there is one."""
        last = np.inf
        for _ in range(_MOST_ALIASES):
            best = next((found for found in self.ranked(MEANS) if found.recipe.grid.kind == "gauss_hermite"), None)
            if best is None or best.price > last - 0.01 or self._settled():
                return
            last, recipe = best.price, best.recipe
            assert isinstance(recipe.prior, Normal)
            for grid, prior in grids.aliases(recipe.grid, recipe.prior):
                self._fit(replace(recipe, grid=grid, prior=prior), PRIOR + SCALE)
            self._neighbours()

    def _starts(self) -> list[Candidate]:
        """The best integral of each version."""
        best: dict[tuple[object, ...], Candidate] = {}
        for found in self.ranked(MEANS):
            recipe = found.recipe
            if isinstance(recipe.prior, Normal) and Recipe(recipe.D, recipe.blanks) in self.versions:
                best.setdefault((recipe.D, recipe.blanks, recipe.method), found)
        return list(best.values())

    def _scan_again(self) -> None:
        best = self.ranked(MEANS)[0]
        if isinstance(best.recipe.prior, Normal | Uniform) and not self._settled():
            self._scan(best.recipe, [PRIOR * isinstance(best.recipe.prior, Normal) + SCALE])

    def _rarer(self) -> None:
        for version in self.versions:
            dichotomous = self.sample.version(version.D, version.blanks)[0].n_categories.max() == 2
            for method in ("ml_corrected", *(TUNING if dichotomous else ())):
                self._try(replace(version, method=method))
            for grid in _JEFFREYS_GRIDS:
                self._try(replace(version, prior=Jeffreys(), grid=grid))
        for start in self._starts():
            if not self._settled():
                self._scan(replace(start.recipe, prior=Uniform(-4, 4), scale=UNSCALED), [(), SCALE])
                self._neighbours()
        for flat in [found for found in self.ranked(MEANS) if isinstance(found.recipe.prior, Uniform)][:1]:
            for twin in self._twin(flat.recipe) * (not self._settled()):
                self._scan(replace(twin, scale=UNSCALED), [(), SCALE])
        if self.ranked(MEANS):
            self._scan_again()

    def _other_constants(self) -> None:
        if len(self.constants) == 1:
            return
        best: dict[tuple[str, type], Candidate] = {}
        for found in self.ranked():
            best.setdefault((found.recipe.method, type(found.recipe.prior)), found)
        for _, recipe, _, misfit in list(best.values())[:4]:
            if self._settled() or self._typical_gap(recipe) > 0.25 or not misfit.compared:
                continue
            free = D + PRIOR * isinstance(recipe.prior, Normal) + SCALE
            fitted = self._fit(recipe, free)
            if fitted and recipe.method in MEANS and isinstance(recipe.prior, Normal) and not self._settled():
                self._scan(fitted.recipe, [free])

    def _typical_gap(self, recipe: Recipe) -> float:
        gaps = np.abs(self.sample.gaps(recipe)[0])
        return float(np.median(np.nan_to_num(gaps[~np.isnan(gaps)]))) / recipe.scale[1] if (gaps >= 0).any() else np.inf

    def _neighbours(self) -> None:
        """The best recipes again, with the other usual D and the other rule for blanks."""
        for _, recipe, free, _ in self.ranked()[:3]:
            for twin in self._twin(recipe):
                self._fit(twin, free)
            for blanks in self.sample.codes.keys() - {recipe.blanks}:
                self._fit(replace(recipe, blanks=blanks), free)

    def _twin(self, recipe: Recipe) -> list[Recipe]:
        """The same with 1.702 for 1.7, or the reverse."""
        twins = {1.7, 1.702}
        return [
            replace(recipe, D=other) for other in twins - {recipe.D} if twins >= {recipe.D} and other in self.constants
        ]

    def _try(self, recipe: Recipe) -> None:
        """A recipe as it is, and with its prior, its scale or both fitted."""
        if not self._possible(recipe):
            return
        priors: list[Free] = [(), PRIOR] if isinstance(recipe.prior, Normal) else [()]
        for free in (prior + scale for scale in ((), SCALE) for prior in priors):
            self._fit(recipe, free)

    def _possible(self, recipe: Recipe) -> bool:
        if recipe.method not in self.methods or (recipe.method == "map" and isinstance(recipe.prior, Histogram)):
            return False
        if recipe.method != "eap_sum":
            return True
        bank, patterns = self.sample.version(recipe.D, recipe.blanks)
        complete = (patterns.codes >= 0).all(axis=1)

        def follow_sums(reverse: Flags) -> bool:
            sums = sum_scores(bank, patterns, reverse)[complete]
            return np.unique([sums, self.sample.theta.values[complete]], axis=1).shape[1] <= len(set(sums)) + 3

        if "eap" in self.methods and sum_score_suffices(bank, [resolve(bank, "ml")]):
            return False  # it is EAP itself
        if len(bank) < len(self.sample.bank) or complete.mean() <= 0.5:
            return False
        try:
            return follow_sums(bank.reversed_in_sum)
        except InputError:  # which items are reversed is worth asking only if these are scores of sums
            if follow_sums(bank.reverse_keyed) or follow_sums(np.zeros(len(bank), bool)):
                raise
            return False

    def _fit(self, start: Recipe, free: Free) -> Candidate | None:
        if (start, free) in self.found or self.sample.n_distinct < len(free) + SPARE_SCORES * bool(free):
            return self.found.get((start, free))
        if not self._possible(recipe := start):
            return None
        if SCALE[0] in free and recipe.scale == UNSCALED:
            scale = fitting.rough_scale(self.sample.estimates(recipe)[0], self.sample.theta.values)
            recipe = replace(recipe, scale=scale or UNSCALED)
        elif free and SCALE[0] not in free and self._typical_gap(recipe) > 2:
            return None  # no prior makes up for a scale
        recipe = with_numbers(recipe, fitting.fit(self.sample.problem(recipe, False), recipe.numbers, free)[0])
        found = self._with_se(recipe, free)
        if free and self._se_is_near(found.recipe):
            numbers = fitting.fit(self.sample.problem(found.recipe, True), recipe.numbers, free)[0]
            found = min(found, self._candidate(with_numbers(found.recipe, numbers), free), key=lambda c: c.price)
        self.found[start, free] = self.found[found.recipe, free] = found
        return found

    def _candidate(self, recipe: Recipe, free: Free, final: bool = False) -> Candidate:
        misfit = self.sample.misfit(recipe, final)
        return Candidate(misfit.price(recipe.oddness(self.sample.bank)), recipe, free, misfit)

    def _with_se(self, recipe: Recipe, free: Free) -> Candidate:
        """With the kind of SE that fits best. That is worth asking only once the scores are near."""
        kinds: list[dict[str, Any]] = [{}]
        if self.sample.has_se and self._typical_gap(recipe) < 0.01 + self.sample.theta.rounding / recipe.scale[1]:
            if recipe.method in MEANS:
                kinds = [{"se": "posterior"}]
                if recipe.method == "eap" and self._only_se_is_off(replace(recipe, se="posterior")):
                    kinds += [{"se": "expected"}, {"se": "observed"}]
            else:
                kinds = [
                    {"se": kind, "like": None} for kind in ("expected", "observed")[: 2 - (recipe.method in TUNING)]
                ]
                if isinstance(recipe.prior, Jeffreys):  # with the prior's curvature
                    kinds += [kind | {"like": "mirt"} for kind in kinds]
        return min((self._candidate(replace(recipe, **kind), free) for kind in kinds), key=lambda c: c.price)

    def _only_se_is_off(self, recipe: Recipe) -> bool:
        columns, sd = (self.sample.theta, self.sample.se), recipe.scale[1]
        theta, se = (column.misfit(gaps, sd) for column, gaps in zip(columns, self.sample.gaps(recipe), strict=True))
        return bool(theta.unmatched < theta.compared / 5 and se.unmatched > se.compared / 5)

    def _se_is_near(self, recipe: Recipe) -> bool:
        gaps = np.abs(self.sample.gaps(recipe)[1])
        near = 3 * self.sample.se.rounding + 0.002 * recipe.scale[1]
        return bool(recipe.se and (gaps < near).sum() > (gaps >= near).sum())

    def _scan(self, start: Recipe, freedoms: Sequence[Free]) -> None:
        """Fit the most promising grids in full."""
        start = replace(start, grid=grids.INTEGRAL, se="posterior" if self.sample.has_se else None)
        if (start, freedoms[0]) in self.scanned or not isinstance(start.prior, Normal | Uniform):
            return
        self.scanned.add((start, freedoms[0]))
        for recipe, free in promising_grids(self.sample, start, freedoms):
            self._fit(recipe, free)

    def _finalists(self) -> list[Recipe]:
        best = self._distinct([self._rounded(found) for found in self._distinct(self.ranked())])
        if best and best[0].misfit.unmatched < best[0].misfit.compared / 2:
            before, (_, recipe, free, misfit) = set(self.found), best[0]
            for rival in (recipe, *self._twin(recipe)):
                self._fit(rival, free)
                if recipe.method in MEANS:  # round numbers tell grids apart better
                    self._scan(rival, [(), free] if free and misfit.inexact else [()])
            fresh = [found for key, found in self.found.items() if key not in before]
            twins = [found for found in self.ranked() if found.recipe.D != recipe.D][:1]
            best = self._distinct([*best, *map(self._rounded, self._distinct(fresh) + twins)])
        complete = [
            self._candidate(recipe, found.free, final=True)
            for found in best
            for recipe in with_ends(self.sample, found.recipe)
        ]
        return [found.recipe for found in self._distinct(complete)]

    def _rounded(self, found: Candidate) -> Candidate:
        recipe = found.recipe
        problem = self.sample.problem(recipe, self._se_is_near(recipe))
        return self._candidate(with_numbers(recipe, fitting.rounded(problem, recipe.numbers, found.free)), found.free)

    @staticmethod
    def _distinct(candidates: list[Candidate]) -> list[Candidate]:
        """The best few, each once, without those that are far behind."""
        ranked = sorted(candidates, key=lambda found: found.price)
        kept = {repr(found.recipe.described()): found for found in ranked[::-1] if found.price < ranked[0].price + 2}
        ranked = sorted(kept.values(), key=lambda found: found.price)
        kinds = {(found.recipe.D, found.recipe.method, found.recipe.blanks): found for found in ranked[::-1]}
        return list(dict.fromkeys([*ranked[:_FINALISTS], *sorted(kinds.values(), key=ranked.index)[:4]]))
