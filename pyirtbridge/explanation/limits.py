"""What a program does at the ends of its scale: bounds, caps on infinite estimates, or an adjusted score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.explanation.fitting import roundest
from pyirtbridge.explanation.procedure import Caps, Procedure
from pyirtbridge.explanation.reported import Reported
from pyirtbridge.explanation.subsample import Subsample
from pyirtbridge.likelihood import UNBOUNDED, Pair


def with_limits(subsample: Subsample, procedure: Procedure) -> list[Procedure]:
    """The procedure as it is, and with each rule for the ends that the scores suggest."""
    theirs, (mean, sd) = subsample.theta, procedure.scale
    ours = mean + sd * subsample.estimates(procedure).theta
    procedures = [procedure]
    lowest, highest = (_limit(ours, theirs, procedure.scale, side) for side in (-1, 1))
    if (lowest, highest) != UNBOUNDED:
        low, high = (roundest((limit - mean) / sd, theirs.precision(sd) / sd) for limit in (lowest, highest))
        procedures.append(procedure.with_options(bounds=(low, high)))
        if np.isinf(low - high) and 0 < (reach := min(-low, high)) < np.inf:  # only one end was reached
            procedures.append(procedure.with_options(bounds=(-reach, reach)))
        if not procedure.is_posterior_mean:  # a search within bounds may find another peak than clipping gives
            procedures.append(replace(procedure, caps=Caps(lowest, highest, clip=True)))
    if np.isinf(ours).any():
        low, high = (_commonest(theirs.values[ours == end], end) for end in UNBOUNDED)
        procedures.append(replace(procedure, caps=Caps(low, high)))
        if procedure.estimator.method == "ml":
            procedures.append(procedure.with_options(like="TAM"))
    return procedures


def _limit(ours: Floats, theirs: Reported, scale: Pair, side: int) -> float:
    """Their lowest (side −1) or highest score, if ours go beyond it. One outlier at the end is not yet a bound."""
    mean, sd = scale
    end = side * float(np.max(side * theirs.values))
    beyond = (theirs.values == end) & (side * (ours - end) > theirs.allowance(sd))
    theta = (end - mean) / sd
    is_round = abs(theta - round(2 * theta) / 2) <= theirs.precision(sd) / sd or end == round(end, 1)
    convincing = beyond.sum() > 1 or (beyond.any() and (is_round or np.isinf(ours[beyond]).all()))
    return end if convincing else side * np.inf


def _commonest(values: Floats, default: float) -> float:
    return float(pd.Series(values).mode().get(0, default))
