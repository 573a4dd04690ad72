"""How long the command line takes to start: with the kernels cached, and on its very first call."""

import os
from tempfile import TemporaryDirectory

from benchmarks.measure import print_table, python, seconds
from pyirtbridge.examples import path

SCORE = ("score", path("items.csv"), path("answers.csv"))


def best(*arguments):
    return seconds(min(python("-m", "pyirtbridge", *arguments).elapsed for _ in range(7)))


def first(*arguments):
    with TemporaryDirectory() as cache:
        return seconds(python("-m", "pyirtbridge", *arguments, env=os.environ | {"NUMBA_CACHE_DIR": cache}).elapsed)


def main():
    times = {
        "`--help`": best("--help"),
        "`score`, 200 people": best(*SCORE),
        "The first `score`, which compiles": first(*SCORE),
        "The first `score --method wle`": first(*SCORE, "--method", "wle"),
    }
    print_table("Starting", [{"Command": command, "Time": time} for command, time in times.items()])


if __name__ == "__main__":
    main()
