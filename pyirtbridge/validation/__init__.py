"""The harness: other programs as engines, and a verified cause for each gap between their scores and ours."""

from pyirtbridge.validation.adaptive import Replay, ReplayRequest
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
from pyirtbridge.validation.gaps import COARSEST_ROUNDING
from pyirtbridge.validation.harness import compare, compare_scores
from pyirtbridge.validation.runs import ask
from pyirtbridge.validation.score_file import as_scores, distinct, for_people, has_se, roundings
from pyirtbridge.validation.steps import FICTITIOUS_ANSWERS, with_fictitious_items

__all__ = [
    "COARSEST_ROUNDING",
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
    "as_scores",
    "ask",
    "calibration_gate",
    "calibrator",
    "compare",
    "compare_calibration",
    "compare_scores",
    "distinct",
    "find_engine",
    "for_people",
    "has_se",
    "roundings",
    "with_fictitious_items",
]
