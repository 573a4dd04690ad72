"""How the kernels are compiled: once, cached on disk, and free of the GIL."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}  # inf and NaN hold


@cache
def _last_edit(package: str) -> int:
    """Numba's cache watches one file, but a kernel inlines code from its whole package and from `likelihood`."""
    root = Path(__file__).parent
    return max(path.stat().st_mtime_ns for name in (package, "likelihood") for path in (root / name).glob("*.py"))


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """A compiled function that Python calls."""
    function.__qualname__ += f"_{_last_edit(function.__module__.split('.')[1])}"
    try:
        return njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # no folder can be written, so compile in every process
        return njit(function, **_OPTIONS, **options)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that cannot allocate. It counts no references to shared tables, over which threads would contend."""
    return kernel(function, _nrt=False)


def inner(function: Callable[..., Any]) -> Any:
    """A compiled function that only kernels call. It cannot allocate."""
    return njit(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class _Notice(event.Listener):
    """Says once why a call pauses. Loading from the cache is silent."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.given and compiling.data["dispatcher"].__module__.startswith("pyirtbridge."):
            self.given = True
            print("pyirtbridge: compiling for this machine; later calls use the cache.", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
