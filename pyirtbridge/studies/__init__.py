"""The paper's analysis of one sample's answers to a fixed and an adaptive test."""

from pyirtbridge.studies.api import study
from pyirtbridge.studies.result import Study

__all__ = ["Study", "study"]
