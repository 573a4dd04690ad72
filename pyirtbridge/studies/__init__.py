"""The paper's analysis of one sample's answers to a fixed and an adaptive test."""

from pyirtbridge.studies import simulations
from pyirtbridge.studies.api import study
from pyirtbridge.studies.inference import against_population, reliability
from pyirtbridge.studies.result import Study, as_printed
from pyirtbridge.studies.sample import ADAPTIVE, FIXED_ML, fixed_estimators
from pyirtbridge.studies.simulations import Replicates, by_person, finite_only, simulated_column

__all__ = [
    "ADAPTIVE",
    "FIXED_ML",
    "Replicates",
    "Study",
    "against_population",
    "as_printed",
    "by_person",
    "finite_only",
    "fixed_estimators",
    "reliability",
    "simulated_column",
    "simulations",
    "study",
]
