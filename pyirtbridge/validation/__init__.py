"""Other programs as engines, and a verified cause for each gap between their scores and ours."""

from pyirtbridge.validation.adaptive import Replay, ReplayRequest, compare_adaptive
from pyirtbridge.validation.api import compare
from pyirtbridge.validation.calibration import (
    CalibrationReply,
    CalibrationRequest,
    calibration_gate,
    calibrator,
    compare_calibration,
)
from pyirtbridge.validation.comparison import Comparison
from pyirtbridge.validation.engine import Claims, Engine, Flag, Reply, Request, Unavailable, Unsupported, find_engine
from pyirtbridge.validation.following import Followed
from pyirtbridge.validation.runs import ask
from pyirtbridge.validation.scores import compare_scores
from pyirtbridge.validation.steps import FICTITIOUS_ANSWERS, with_fictitious_items

__all__ = [
    "FICTITIOUS_ANSWERS",
    "CalibrationReply",
    "CalibrationRequest",
    "Claims",
    "Comparison",
    "Engine",
    "Flag",
    "Followed",
    "Replay",
    "ReplayRequest",
    "Reply",
    "Request",
    "Unavailable",
    "Unsupported",
    "ask",
    "calibration_gate",
    "calibrator",
    "compare",
    "compare_adaptive",
    "compare_calibration",
    "compare_scores",
    "find_engine",
    "with_fictitious_items",
]
