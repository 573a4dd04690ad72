"""The harness: other programs as engines, and a verified cause for each gap between their scores and ours."""

from pyirtbridge.validation.engine import Claims, Engine, Flag, Reply, Request, Unsupported, find_engine

__all__ = ["Claims", "Engine", "Flag", "Reply", "Request", "Unsupported", "find_engine"]
