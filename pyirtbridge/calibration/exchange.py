"""A calibration in labelled tables, so that another program can repeat it and its answer can be judged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyirtbridge.calibration.latent import Distribution
from pyirtbridge.calibration.solution import Solution
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Quadrature


@dataclass(frozen=True, eq=False)
class Specification:
    """What was fitted.

    Attributes:
        answers: people by items, with categories from 0 and NaN for a blank. Only those who count are in it.
        weights: one for each of those people, if they are weighted.
        items: indexed by item: model, n_categories and is_anchor.
        parameters: indexed by item and parameter, in intercept form, without the anchors' and with the latent
            distribution's under `LATENT_NAME`: `start`, which a `fixed` one keeps; `equal`, a number that
            parameters share if they are constrained to be equal, and else −1; and `prior`, an `ItemPrior` or None.
        latent: the latent distribution at the start.
        quadrature: the grid, unless the latent distribution is a histogram.
    """

    answers: pd.DataFrame
    weights: pd.Series | None
    items: pd.DataFrame
    anchors: ItemBank | None
    parameters: pd.DataFrame
    latent: Distribution
    quadrature: Quadrature | None
    D: float


def _labels(solution: Solution) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(solution.parameters.labels(), names=["item", "parameter"])


def specification(solution: Solution) -> Specification:
    data, parameters, objective = solution.data, solution.parameters, solution.point.objective
    if parameters.latent.is_structured:
        raise InputError(
            "compare (--compare) cannot repeat a calibration with groups, covariates or an estimated histogram in "
            "another program. Compare a calibration without them."
        )
    constraints, names = parameters.constraints, pd.Index(data.shape.names, name="item")
    counts = data.n_answered > 0
    codes = data.dense()[counts]
    items = {"model": data.response_models, "n_categories": data.shape.n_categories, "is_anchor": data.is_anchor}
    columns = {
        "start": parameters.start,
        "fixed": ~constraints.estimated,
        "equal": np.where(constraints.shared, constraints.index, -1),
        "prior": objective.priors.by_parameter(),
    }
    return Specification(
        answers=pd.DataFrame(np.where(codes < 0, np.nan, codes), columns=names, copy=False),
        weights=pd.Series(data.weights[counts]) if solution.settings["weighted"] else None,
        items=pd.DataFrame(items, index=names),
        anchors=data.anchors,
        parameters=pd.DataFrame(columns, index=_labels(solution)),
        latent=parameters.latent.distribution(parameters.start),
        quadrature=objective.quadrature,
        D=parameters.D,
    )


def estimated_parameters(solution: Solution) -> pd.DataFrame:
    """The estimate and the se of each parameter of the specification that is not fixed."""
    constraints = solution.parameters.constraints
    variances = np.full(len(constraints), np.nan) if solution.covariance is None else np.diag(solution.covariance)
    columns = {"estimate": solution.point.values, "se": constraints.for_all(np.sqrt(variances), np.nan)}
    return pd.DataFrame(columns, index=_labels(solution))[constraints.estimated]


def objective_at(solution: Solution, estimates: pd.Series) -> float:
    """The log-likelihood plus the log prior at other estimates, which are indexed by item and parameter."""
    values = estimates.reindex(_labels(solution)).to_numpy(dtype=float)
    return solution.point.objective.at(solution.parameters.constraints.free(values)).log_posterior
