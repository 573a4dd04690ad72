"""A finished fit in the user's terms: its covariance, its tables of estimates and its bank."""

from functools import cache, cached_property
from math import log
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from pyirtbridge.calibration.covariance import StandardError, covariance
from pyirtbridge.calibration.diagnostics import Diagnostics
from pyirtbridge.calibration.estimates import EstimateTable, bank_rows, estimate_table
from pyirtbridge.calibration.fitting import Fit, runaway
from pyirtbridge.errors import choose
from pyirtbridge.items import PARAMETER, Form, ItemBank, column_order

_libraries = cache(ThreadpoolController)


class Solution:
    def __init__(
        self, fit: Fit, se: StandardError, *, automatic_grid: bool, unanswered_anchors: tuple[str, ...]
    ) -> None:
        self.fit, self.se, self.point, self.latent = fit, se, fit.point, fit.latent
        self.parameters = parameters = fit.point.objective.parameters
        self.data, constraints = parameters.data, parameters.constraints

        self.n_parameters, deviance = len(constraints), -2 * self.point.log_likelihood
        self.aic = deviance + 2 * self.n_parameters
        self.bic = deviance + log(self.data.n_people) * self.n_parameters

        low, high = parameters.limits(self.point.values)
        ran_away = constraints.free(parameters.of_items(runaway(self.point)))
        held = (self.point.x <= low) | (self.point.x >= high) | ran_away
        self.covariance, unidentified = None, np.zeros(len(self.point.values), dtype=bool)
        if se != "none":
            with _libraries().limit(limits=1, user_api="blas"):  # its threads would fight ours for the cores
                self.covariance, unidentified = covariance(self.point, se, held)
        self.diagnostics = Diagnostics(
            fit, constraints.for_all(held, False), unidentified, automatic_grid, unanswered_anchors
        )
        self._estimates: dict[str, EstimateTable] = {}

    @cached_property
    def settings(self) -> dict[str, Any]:
        objective, data = self.point.objective, self.data
        settings = {
            "model": list(dict.fromkeys(data.models)),
            "D": self.parameters.D,
            "item_priors": objective.priors.described(),
            "prior": str(self.latent),
            "quadrature": str(objective.quadrature or "the histogram's nodes"),
            "se": self.se,
            "weighted": bool((data.weights != 1).any()),
        }
        if data.weight_type:
            settings["weight_type"] = data.weight_type
        return settings

    @cached_property
    def bank(self) -> ItemBank:
        """Anchors keep their own cells, to the last digit, and their attributes."""
        data, D = self.data, self.parameters.D
        items = zip(data.shape.names, data.response_models, bank_rows(self.point, "threshold"), strict=True)
        rows: list[dict[Any, Any]] = [{"item": name, "model": model} | cells for name, model, cells in items]
        if data.anchors is not None:
            given = data.anchors.to_frame(D=None if data.anchors.D in (None, D) else D)
            given = given.drop(columns=["first_category", "prior"], errors="ignore")
            for k, row in zip(np.flatnonzero(data.is_anchor), given.to_dict("records"), strict=True):
                rows[k] = row
        table = pd.DataFrame(rows)
        if self.diagnostics.problems:  # so that the warning travels with the file
            table["calibration"] = self.diagnostics.item_status
        leading = ["item", "model", *_in_bank_order(table.columns)]
        table = table[leading + [name for name in table.columns if name not in leading]]
        if not data.named:  # so that our names for them never pass for the user's
            table = table.drop(columns="item")
        return ItemBank.from_frame(table, first_category=data.first_category, prior=self.latent)

    def estimates(self, form: Form) -> EstimateTable:
        form = choose("form", form, ("threshold", "intercept"))
        if form not in self._estimates:
            self._estimates[form] = estimate_table(self.point, form, self.covariance, self.diagnostics)
        return self._estimates[form]

    def coef(self, form: Form, *, se: bool = False) -> pd.DataFrame:
        estimates = self.estimates(form)
        table = estimates.table.iloc[: estimates.n_item_rows]
        wide = table.pivot(index="item", columns="parameter", values=["estimate", "se"]).loc[list(self.bank.names)]
        columns = {"model": table.groupby("item", sort=False)["model"].first()}
        for name in _in_bank_order(table["parameter"].unique()):
            columns[name] = wide["estimate", name]
            if se:
                columns[f"se_{name}"] = wide["se", name]
        return pd.DataFrame(columns)


def _in_bank_order(columns: Any) -> list[str]:
    """Those of the columns that are parameters, in a bank table's order."""
    return sorted(filter(PARAMETER.fullmatch, columns), key=column_order)
