"""The choice between the two forms of the covariance: one that grows with the parameters, and one with the people."""

import numpy as np

from pyirtbridge.arrays import Flags
from pyirtbridge.calibration.covariance import MOST_PARAMETERS, Covariance, StandardError, dense_covariance
from pyirtbridge.calibration.objective import Point
from pyirtbridge.calibration.parameters import Parameters
from pyirtbridge.calibration.wide import WidePoint, low_rank_covariance
from pyirtbridge.errors import InputError

MOST_PEOPLE = 1_500  # of the low-rank form

_USUAL_RANK = 3  # of one person's missing information


def check_affordable(parameters: Parameters, se: StandardError) -> None:
    count = parameters.constraints.estimated.sum()
    if se == "none" or count <= MOST_PARAMETERS or _has_low_rank(parameters, se):
        return
    if _has_low_rank(parameters, "observed"):
        raise InputError(
            f"The cross-products of {_n_people(parameters):,} people's gradients cannot determine {count:,} "
            "parameters. Pass se='observed' (--se observed)."
        )
    raise InputError(
        f"There are {count:,} parameters and {_n_people(parameters):,} people. Standard errors are limited to "
        f"{MOST_PARAMETERS:,} parameters, unless the people are at most {MOST_PEOPLE:,} and no more than the items. "
        "Pass se='none' (--se none), or calibrate in parts that anchors link."
    )


def covariance(point: Point, se: StandardError, held: Flags) -> tuple[Covariance, Flags]:
    """The covariance, given the free parameters that are `held` at a limit, and which of all are not identified."""
    if isinstance(point, WidePoint) and _has_low_rank(point.objective.parameters, se):
        return low_rank_covariance(point, held, sandwich=se == "sandwich")
    return dense_covariance(point, se, held)


def _n_people(parameters: Parameters) -> int:
    return int(np.count_nonzero(parameters.data.n_answered))


def _has_low_rank(parameters: Parameters, se: StandardError) -> bool:
    count = parameters.constraints.estimated.sum()
    is_smaller = _n_people(parameters) <= min(MOST_PEOPLE, count / _USUAL_RANK)
    return bool(parameters.data.is_wide and se != "cross_product" and is_smaller)
