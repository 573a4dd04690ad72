"""What every benchmark shares: the clock, the machine's description, and Markdown tables."""

import platform
import time
from importlib.metadata import version

from pyirtbridge.parallel import cores


def timed(call, budget=2.0, most=200):
    """The best wall time of a call, repeated until the budget in seconds is spent, and its result."""
    times = []
    while sum(times) < budget and len(times) < most:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def seconds(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def rate(count, elapsed):
    return f"{float(f'{count / elapsed:.3g}'):,.0f}"


def print_table(title, rows):
    """Rows are dicts with the same keys."""
    print(f"\n### {title}\n")
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def machine():
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "pandas", "mirt"))
    return f"{cores()} cores ({platform.machine()}), Python {platform.python_version()}, {packages}"
