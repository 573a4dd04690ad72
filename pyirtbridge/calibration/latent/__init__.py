"""The latent distributions of a calibration: their parameters, their weights on a grid, and the derivatives."""

from pyirtbridge.calibration.latent.histogram import EstimatedHistograms, FixedHistogram
from pyirtbridge.calibration.latent.normal import LATENT_NAME, Distribution, Expectation, Latent
from pyirtbridge.calibration.latent.regression import REGRESSION_NAME, LatentRegression

__all__ = [
    "LATENT_NAME",
    "REGRESSION_NAME",
    "Distribution",
    "EstimatedHistograms",
    "Expectation",
    "FixedHistogram",
    "Latent",
    "LatentRegression",
]
