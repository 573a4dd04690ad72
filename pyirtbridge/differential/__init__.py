"""Differential item functioning: whether equally able people of different groups answer an item differently."""

from pyirtbridge.differential.api import DEFAULT_TESTS, dif
from pyirtbridge.differential.findings import LIKELIHOOD_RATIO, WALD
from pyirtbridge.differential.result import DifAnalysis

__all__ = ["DEFAULT_TESTS", "LIKELIHOOD_RATIO", "WALD", "DifAnalysis", "dif"]
