"""A finished fit in the user's terms: named estimates, their covariance, a bank, and what is wrong with them."""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration import strays
from pyirtbridge.calibration.covariance import StandardError, covariance
from pyirtbridge.calibration.fitting import GRID_TOLERANCE, RUNAWAY, Fit, runaway
from pyirtbridge.calibration.parameters import FIXED, GUESSING, LATENT, MEAN, SD, SLOPE, complex_steps, stepped
from pyirtbridge.calibration.sample import ANCHOR, POLYTOMOUS
from pyirtbridge.errors import choose, listed
from pyirtbridge.items import MODELS, PARAMETER, Form, ItemBank, column_order
from pyirtbridge.reporting import counted

LATENT_NAME = "(latent)"

_CONTRARY = 3.0  # as a z
_libraries = cache(ThreadpoolController)


class Estimates(NamedTuple):
    """A row for each parameter of each item, then the latent mean and SD if either is estimated."""

    table: pd.DataFrame  # item, model, parameter, estimate, se, fixed
    jacobian: Any  # sparse [row, free parameter]


class Solution:
    def __init__(self, fit: Fit, se: StandardError, *, automatic: bool, unanswered_anchors: tuple[str, ...]) -> None:
        self.fit, self.se, self.automatic, self.unanswered_anchors = fit, se, automatic, unanswered_anchors
        self.point, self.values = fit.point, fit.point.values
        self.parameters = parameters = fit.point.objective.parameters
        self.sample, self.latent = parameters.sample, parameters.latent(self.values)
        self.names = np.array(self.sample.shape.names, dtype=object)

        self.runaway = runaway(parameters, self.values)
        low, high = parameters.limits(self.values)
        held = (self.point.x <= low) | (self.point.x >= high) | self.runaway[parameters.owner]
        self.at_limit = np.zeros(len(self.values), dtype=bool)
        self.at_limit[parameters.owner[parameters.guessing]] = held[parameters.guessing]
        self.covariance, self.unidentified = None, np.zeros(len(self.values), dtype=bool)
        if se != "none":
            with _libraries().limit(limits=1, user_api="blas"):  # its threads would fight ours for the cores
                self.covariance, self.unidentified = covariance(self.point, se, held)
        self._estimates: dict[str, Estimates] = {}

    @cached_property
    def contrary(self) -> Flags:
        """Whether each row is an item with no slope of its own to turn, whose answers run against it."""
        bank, parameters = self.parameters.bank(self.values), self.parameters
        bound = ~parameters.free[:LATENT, SLOPE] | (np.array(self.sample.models) == "1PL")
        trends = self.point.trends * np.where(bank.reverse_keyed, -1, 1)
        return np.append(bound & (np.array(bank.models) != "NRM") & (trends < -_CONTRARY), False)

    @cached_property
    def unrelated(self) -> Flags:
        """Whether each row is a column that may be no item, as it has nothing in common with the rest."""
        reverse = self.parameters.bank(self.values).reverse_keyed if self.sample.undeclared.any() else False
        return np.append(strays.unrelated(self.sample, np.where(reverse, -1.0, 1.0)), False)

    @cached_property
    def status(self) -> list[str]:
        """Of each item, then of the latent distribution."""
        cases = {
            "unrelated": self.unrelated,
            "reversed": self.contrary,
            ANCHOR: np.array([*self.sample.models, ""]) == ANCHOR,
            "runaway_slope": self.runaway,
            "not_converged": not (self.fit.converged or self.fit.collapsed),
            "not_identified": self.unidentified | self.fit.collapsed,
            "guessing_at_limit": self.at_limit,
            "negative_slope": np.append(self.values[:LATENT, SLOPE] < 0, False),
        }
        return np.select(list(cases.values()), list(cases), "ok").tolist()

    def _having(self, flags: Any) -> str:
        names = self.names[flags[: len(self.names)]]
        return f"{'Item' if len(names) == 1 else 'Items'} {listed(names, 20)}"

    @cached_property
    def problems(self) -> tuple[str, ...]:
        """Why the estimates cannot be used as they are."""
        found, fit = [], self.fit
        if self.runaway.any():
            found.append(
                f"{self._having(self.runaway)}: the slope ran away (above {RUNAWAY:g} for each latent SD). Look for "
                "items that repeat each other, or give the slopes a prior: item_priors={'a': 'lognormal(0, 0.5)'}."
            )
        if self.contrary.any():
            found.append(
                f"{self._having(self.contrary)}: the answers run against the slope, which is fixed or shared. "
                "Check the key, or reverse the codes."
            )
        if self.unrelated.any():
            found.append(
                f"{self._having(self.unrelated)}: the answers are unrelated to the rest. "
                + strays.remedies(self.names[self.unrelated.argmax()])
            )
        if fit.collapsed:
            found.append("The latent SD fell to 0: the items measure nothing in common. Check how they are scored.")
        elif not fit.converged:
            found.append(
                f"The fit did not converge in {counted(fit.iterations, 'iteration')}. Raise max_iterations, add "
                "priors, or choose a simpler model."
            )
        elif self.unidentified.any():
            who = self._having(self.unidentified) if self.unidentified[:LATENT].any() else "The latent distribution"
            found.append(
                f"{who}: not identified, as other values fit these answers equally well. Add people who answer "
                "more items together, add priors, or choose a simpler model."
            )
        if self.automatic and fit.grid_error > GRID_TOLERANCE and not found:
            found.append(
                f"The finest grid still misses the log-likelihood by {fit.grid_error:.2g}. Give a finer quadrature."
            )
        return tuple(found)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about estimates that stand."""
        found, sample, status = [], self.sample, np.array(self.status)
        if not self.automatic and self.fit.grid_error > 10 * GRID_TOLERANCE:
            found.append(
                f"The quadrature is too coarse or too narrow for this test: a finer one changes the log-likelihood "
                f"by {self.fit.grid_error:.2g}. Leave it out to have one chosen."
            )
        if (negative := (self.values[:, SLOPE] < 0) & ~self.runaway)[:LATENT].any():
            found.append(f"{self._having(negative)}: the slope is negative. Check the key, or reverse the codes.")
        if (limit := status == "guessing_at_limit").any():
            value = ", ".join(f"{c:g}" for c in np.unique(self.values[limit, GUESSING]))
            found.append(f"{self._having(limit)}: c is at its limit ({value}). It has no SE, and the others assume it.")
        counts, ordinal = sample.shape.n_categories, np.isin(sample.models, POLYTOMOUS) & ~sample.counts_stated
        if ordinal.any() and (short := ordinal & (counts < counts[ordinal].max())).any():
            found.append(
                f"{self._having(short)}: fewer categories than the {counts[ordinal].max()} of other items. If a top "
                "category went unused, the bank cannot score it. State n_categories to have that checked."
            )
        if blank := int(np.sum((sample.n_answered == 0) & (sample.weights > 0))):
            found.append(f"{counted(blank, 'person', 'people')} answered nothing, and so do not count.")
        if self.unanswered_anchors:
            found.append(
                f"The responses lack {counted(len(self.unanswered_anchors), 'item')} of the anchor bank "
                f"({listed(self.unanswered_anchors)}), which the new bank therefore leaves out."
            )
        if (count := sample.count_unlinked()) > 1:
            found.append(
                f"The items fall into {count} sets that no person's answers link. They are on one scale only if the "
                "people who took each set are equally able, as when the sets are handed out at random."
            )
        if sample.weight_type == "sampling":
            found.append(
                f"The sampling weights are scaled to sum to the effective sample size, {sample.size:,.1f}. The "
                "log-likelihood, the priors' share, AIC, BIC and the tests take that as the number of people."
            )
        return tuple(found)

    def _rows(self, form: Form) -> list[dict[str, float]]:
        models, items = self.parameters.items(self.values)
        return [MODELS[model].write(item, form, self.parameters.D) for model, item in zip(models, items, strict=True)]

    @cached_property
    def bank(self) -> ItemBank:
        """Anchors keep their own cells, to the last digit, and their attributes."""
        rows: list[dict[Any, Any]] = [
            {"item": name, "model": model} | row
            for name, model, row in zip(
                self.names, self.parameters.items(self.values)[0], self._rows("threshold"), strict=True
            )
        ]
        if (anchors := self.sample.anchors) is not None:
            given = anchors.to_frame(D=None if anchors.D in (None, self.parameters.D) else self.parameters.D)
            given = given.drop(columns=["first_category", "prior"], errors="ignore")
            for k, row in zip(self.parameters.anchored, given.to_dict("records"), strict=True):
                rows[k] = row
        table = pd.DataFrame(rows)
        if self.problems:  # so that the warning travels with the file
            table["calibration"] = self.status[:LATENT]
        leading = ["item", "model", *ordered(table.columns)]
        table = table[leading + [name for name in table.columns if name not in leading]]
        if not self.sample.named:  # so that our names for them never pass for the user's
            table = table.drop(columns="item")
        return ItemBank.from_frame(table, first_category=self.sample.first_category, prior=self.latent)

    def estimates(self, form: Form) -> Estimates:
        form = choose("form", form, ("threshold", "intercept"))
        if form not in self._estimates:
            self._estimates[form] = self._estimated(form)
        return self._estimates[form]

    def _estimated(self, form: Form) -> Estimates:
        from scipy.sparse import csr_array

        parameters, models = self.parameters, [*self.sample.models, "normal"]
        rows = [{name: value for name, value in row.items() if name != "D"} for row in self._rows(form)]
        if parameters.free[LATENT].any():
            rows.append({"mean": self.values[LATENT, MEAN], "sd": self.values[LATENT, SD]})
        lengths = np.array([len(row) for row in rows])
        first, owner = np.cumsum(lengths) - lengths, np.repeat(np.arange(len(rows)), lengths)
        for k, model in zip(parameters.anchored.tolist(), getattr(self.sample.anchors, "models", ()), strict=True):
            models[k] = model

        by_slot = np.zeros((len(owner), self.values.shape[1]))
        for kind in parameters.kinds:
            columns = kind.columns(complex_steps(kind.slots(self.values)), form, parameters.D)
            for k, column in enumerate(columns.values()):
                by_slot[first[kind.items] + k, : kind.width] = stepped(column).T
        if parameters.free[LATENT].any():
            by_slot[-2:, :2] = np.eye(2)
        row, slot = np.nonzero((by_slot != 0) & (parameters.index[owner] != FIXED))
        jacobian = csr_array(
            (by_slot[row, slot], (row, parameters.index[owner[row], slot])), shape=(len(owner), len(parameters))
        )
        fixed = ~np.isin(np.arange(len(owner)), row)
        table = pd.DataFrame(
            {
                "item": np.append(self.names, LATENT_NAME)[owner],
                "model": np.array(models)[owner],
                "parameter": [name for row in rows for name in row],
                "estimate": [value for row in rows for value in row.values()],
                "se": np.where(fixed, np.nan, self._errors(jacobian)),
                "fixed": fixed,
                "status": np.array(self.status)[owner],
            }
        )
        return Estimates(table, jacobian)

    def _errors(self, jacobian: Any) -> Floats | float:
        """By the delta method. A sparse product keeps one parameter's NaN from the others."""
        if self.covariance is None:
            return np.nan
        row, column = np.repeat(np.arange(jacobian.shape[0]), np.diff(jacobian.indptr)), jacobian.indices
        terms = jacobian.data * (jacobian @ self.covariance)[row, column]
        return np.sqrt(np.bincount(row, terms, jacobian.shape[0]))


def ordered(columns: Any) -> list[str]:
    """Those of the columns that are parameters, in a bank table's order."""
    return sorted(filter(PARAMETER.fullmatch, columns), key=column_order)
