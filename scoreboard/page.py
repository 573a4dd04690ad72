"""The table of docs/scoreboard.md, from the records."""

import re
from collections import Counter
from pathlib import Path

from scoreboard.programs import PROGRAMS
from scoreboard.records import recorded

PAGE = Path(__file__).parents[1] / "docs/scoreboard.md"

# A wrong case counts under the kind of its input. Every feature that is not named here is ordinary.
KINDS = {
    **dict.fromkeys(("several peaks", "close peaks", "several roots", "below chance", "hard cases"), "hard"),
    **dict.fromkeys(("long test", "overflow", "unlikely answers", "close thresholds"), "extreme"),
    **dict.fromkeys(("far high posterior", "far low posterior", "flat items", "little information"), "extreme"),
}
_HEAD = """\
| Program | Version | Methods | Cases | Right | Convention | Wrong: ordinary | Wrong: hard | Wrong: extreme | Recorded |
|---|---|---|--:|--:|--:|--:|--:|--:|---|
"""
_TABLE = re.compile(r"^\| Program \| Version .*\n(?:\|.*\n)*", re.MULTILINE)


def table() -> str:
    return _HEAD + "".join(map(_row, PROGRAMS))


def _row(name: str) -> str:
    if (record := recorded(name)) is None:
        return f"| {PROGRAMS[name].title} {'| ' * 9}not yet |\n"
    kinds = KINDS | dict.fromkeys(PROGRAMS[name].documented, "documented")
    wrong = Counter(kinds.get(case["feature"], "ordinary") for case in record["wrong"])
    conventional = record["convention"] + wrong["documented"]
    counts = [record["right"], conventional, wrong["ordinary"], wrong["hard"], wrong["extreme"]]
    about = [PROGRAMS[name].title, record["version"], ", ".join(record["methods"]).upper()]
    cells = [*about, sum(counts), *counts, f"{record['date']}, suite {record['suite']}"]
    return f"| {' | '.join(map(str, cells))} |\n"


def rewrite() -> None:
    PAGE.write_text(_TABLE.sub(lambda _: table(), PAGE.read_text(encoding="utf-8")), encoding="utf-8")
