"""Fixed forms: the paper's way of choosing items, and exact assembly under constraints."""

from pyirtbridge.assembly.api import assemble
from pyirtbridge.assembly.result import Assembly

__all__ = ["Assembly", "assemble"]
