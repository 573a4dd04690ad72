"""Score tests under item response theory, audit the estimators, and check them against other programs."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each public name and its module. They load on first use, so that the command line starts at once.
_HOMES = {
    "InputError": "errors",
    "EngineError": "errors",
    "Normal": "priors",
    "Uniform": "priors",
    "Jeffreys": "priors",
    "Histogram": "priors",
    "ItemBank": "items",
    "LongResponses": "scoring",
    "Quadrature": "scoring",
    "score": "scoring",
    "log_likelihood": "scoring",
    "simulate_responses": "scoring",
    "sum_score_table": "scoring",
    "posterior_interval": "scoring",
    "plausible_values": "scoring",
    "person_fit": "scoring",
    "read_bank": "io",
    "read_responses": "io",
    "read_scores": "io",
    "read_table": "io",
    "write_bank": "io",
    "write_table": "io",
    "score_file": "io",
    "assemble": "assembly",
    "calibrate": "calibration",
    "bias": "auditing",
    "audit": "auditing",
    "study": "studies",
    "compare": "validation",
    "explain": "explanation",
    "replicate": "replication",
}
_MODULES = ("cat", "examples")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
