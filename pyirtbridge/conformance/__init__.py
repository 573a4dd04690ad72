"""`conform`: any scorer, in any language, against a versioned suite of cases with known answers."""

from pyirtbridge.conformance.api import conform
from pyirtbridge.conformance.result import Conformance
from pyirtbridge.conformance.suite import export_suite

__all__ = ["Conformance", "conform", "export_suite"]
