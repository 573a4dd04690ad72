"""The harness: other programs as engines, and a verified cause for each gap between their scores and ours."""

from pyirtbridge.validation.comparison import Comparison
from pyirtbridge.validation.engine import Claims, Engine, Flag, Reply, Request, Unavailable, Unsupported, find_engine
from pyirtbridge.validation.harness import compare, compare_scores

__all__ = [
    "Claims",
    "Comparison",
    "Engine",
    "Flag",
    "Reply",
    "Request",
    "Unavailable",
    "Unsupported",
    "compare",
    "compare_scores",
    "find_engine",
]
