"""Item parameters from answers, by marginal maximum likelihood."""

from pyirtbridge.calibration.api import CalibrationWarning, calibrate
from pyirtbridge.calibration.item_priors import ItemPrior
from pyirtbridge.calibration.parameters import GUESSING, LATENT, SD, SLOPE, Kind
from pyirtbridge.calibration.ratio import LikelihoodRatio
from pyirtbridge.calibration.result import Calibration
from pyirtbridge.calibration.sample import POLYTOMOUS
from pyirtbridge.calibration.solution import Solution

__all__ = [
    "GUESSING",
    "LATENT",
    "POLYTOMOUS",
    "SD",
    "SLOPE",
    "Calibration",
    "CalibrationWarning",
    "ItemPrior",
    "Kind",
    "LikelihoodRatio",
    "Solution",
    "calibrate",
]
