"""Calibration of wide data, which have many items and few people, in time and memory that are linear in the answers."""

from pyirtbridge.calibration.wide.covariance import low_rank_covariance
from pyirtbridge.calibration.wide.objective import WidePoint, objective_for

__all__ = ["WidePoint", "low_rank_covariance", "objective_for"]
