"""Other programs as engines, and a verified cause for each gap between their scores and ours."""

from pyirtbridge.validation import causes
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
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.diagnosis import Diagnosis
from pyirtbridge.validation.dif import DifReply, DifRequest, compare_dif
from pyirtbridge.validation.engine import (
    Claims,
    Engine,
    Flag,
    MethodName,
    Reply,
    Request,
    Unavailable,
    Unsupported,
    find_engine,
    installed_engines,
)
from pyirtbridge.validation.failures import ACCEPTABLE
from pyirtbridge.validation.following import Followed
from pyirtbridge.validation.gaps import Gaps, Ours, Tolerances
from pyirtbridge.validation.gate import Accept, FailOn, Gate
from pyirtbridge.validation.inference import Inferred, Limits, infer
from pyirtbridge.validation.runs import CRASH, MALFORMED, TIMEOUT, Run, as_engine, ask, check_methods
from pyirtbridge.validation.scorer_files import answers_text, bank_table, bank_text
from pyirtbridge.validation.scorers import DEFAULT_TIMEOUT, Command, Scorer, as_reply, normal_prior
from pyirtbridge.validation.scores import COMPARED, compare_scores
from pyirtbridge.validation.steps import FICTITIOUS_ANSWERS, with_fictitious_items

__all__ = [
    "ACCEPTABLE",
    "COMPARED",
    "CRASH",
    "DEFAULT_TIMEOUT",
    "FICTITIOUS_ANSWERS",
    "MALFORMED",
    "TIMEOUT",
    "Accept",
    "CalibrationReply",
    "CalibrationRequest",
    "Claims",
    "Command",
    "Comparison",
    "Criterion",
    "Diagnosis",
    "DifReply",
    "DifRequest",
    "Engine",
    "FailOn",
    "Flag",
    "Followed",
    "Gaps",
    "Gate",
    "Inferred",
    "Limits",
    "MethodName",
    "Ours",
    "Replay",
    "ReplayRequest",
    "Reply",
    "Request",
    "Run",
    "Scorer",
    "Tolerances",
    "Unavailable",
    "Unsupported",
    "answers_text",
    "as_engine",
    "as_reply",
    "ask",
    "bank_table",
    "bank_text",
    "calibration_gate",
    "calibrator",
    "causes",
    "check_methods",
    "compare",
    "compare_adaptive",
    "compare_calibration",
    "compare_dif",
    "compare_scores",
    "find_engine",
    "infer",
    "installed_engines",
    "normal_prior",
    "with_fictitious_items",
]
