"""Which settings gave another program's scores: a search on a subsample of people, then a check on all of them."""

from pyirtbridge.explanation.api import explain, explain_codes
from pyirtbridge.explanation.result import Explanation

__all__ = ["Explanation", "explain", "explain_codes"]
