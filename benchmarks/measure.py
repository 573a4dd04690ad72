"""What every benchmark shares: the clock, the machine's description, and Markdown tables."""

import platform
import resource
import subprocess
import sys
import time
from importlib.metadata import version
from typing import NamedTuple

from pyirtbridge.parallel import cores

_MEGABYTES = (1 if sys.platform == "darwin" else 1024) / 1e6  # in a unit of ru_maxrss

# Linux counts the parent's peak memory as its child's too, so a small process starts each measured one.
_LAUNCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Process(NamedTuple):
    elapsed: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{seconds(self.elapsed)}, {self.megabytes:,.0f} MB"


def python(*arguments, **options):
    """Run Python with these arguments, and measure the whole process: start, imports, work and exit."""
    command = [sys.executable, "-c", _LAUNCH, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stdout[-2000:]}{done.stderr}")
    *output, figures = done.stdout.splitlines()
    elapsed, peak = map(float, figures.split())
    return Process(elapsed, peak * _MEGABYTES, "\n".join(output))


def peak_megabytes():
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MEGABYTES


def timed(call, budget=2.0, most=200):
    """The best wall time of a call, repeated until the budget in seconds is spent, and its result.

    It runs twice at least, unless `most` is 1, as the first call may compile.
    """
    times = []
    while len(times) < most and (len(times) < 2 or sum(times[1:]) < budget):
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
