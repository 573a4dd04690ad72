"""The paper, run again from its published items and figures."""

from pyirtbridge.replication.api import replicate
from pyirtbridge.replication.result import Replication

__all__ = ["Replication", "replicate"]
