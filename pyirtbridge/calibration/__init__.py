"""Item parameters from answers, by marginal maximum likelihood."""

from pyirtbridge.calibration.api import CalibrationWarning, calibrate
from pyirtbridge.calibration.ratio import LikelihoodRatio
from pyirtbridge.calibration.result import Calibration

__all__ = ["Calibration", "CalibrationWarning", "LikelihoodRatio", "calibrate"]
