"""An estimator's error on a test: by formula, over every possible pattern, or by simulation."""

from pyirtbridge.auditing.api import audit
from pyirtbridge.auditing.result import Audit
from pyirtbridge.auditing.theory import bias

__all__ = ["Audit", "audit", "bias"]
