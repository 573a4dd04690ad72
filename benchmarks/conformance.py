"""What `conform` costs beyond the scorer's own time, on the whole suite.

Each scorer's replies are recorded first and then played back, so that it takes no time and warms no cache.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import pyirtbridge as irt
from benchmarks.measure import print_table, seconds, timed

CONVENTIONS = {
    "none": lambda method: {},
    "catR's": lambda method: {"like": "catR"},
    "mirt's": lambda method: {"like": "mirt"},
}


class Playback(irt.Command):
    """Writes and reads all of a command's files, but starts no program."""

    def __init__(self, options):
        super().__init__("playback {method}")
        self.options, self.recorded, self.runs = options, [], 0

    def score(self, request):
        self.request = request
        return super().score(request)

    def _run(self, arguments, log):
        if self.runs == len(self.recorded):
            bank, codes, method = self.request.bank, self.request.codes, self.request.method
            answers = pd.DataFrame(np.where(codes < 0, np.nan, codes), pd.Index(self.request.people, name="id"))
            self.recorded.append(irt.score(bank, answers, method, first_category=0, **self.options(method)).to_csv())
        Path(arguments[-1]).write_text(self.recorded[self.runs])
        self.runs += 1

    def conform(self):
        self.runs = 0
        return irt.conform(self)


def main():
    rows = []
    for name, options in CONVENTIONS.items():
        (command := Playback(options)).conform()
        elapsed, result = timed(command.conform, most=1)
        assert result.passed
        rows.append({"Its conventions": name, "Runs": f"{len(result.table):,}", "Our time": seconds(elapsed)})
    print_table("conform, for a command with all four methods and nine models", rows)


if __name__ == "__main__":
    main()
