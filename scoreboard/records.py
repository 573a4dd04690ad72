"""A program's run through the suite, as it is kept in results/."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import pyirtbridge as irt
from scoreboard.programs import INSTALLED, PROGRAMS

RESULTS = Path(__file__).parent / "results"

Record = dict[str, Any]


def run(name: str) -> None:
    """Replace the program's record, and leave the whole report beside the installed programs."""
    program = PROGRAMS[name]
    result = irt.conform(program.scorer(), fail_on="never", **program.claims)
    scored = result.table[result.table["verdict"] != "unsupported"]
    wrong = scored[scored["verdict"] == "wrong"]
    record = {
        "version": program.version() if program.version else result.versions[result.scorer],
        "suite": result.settings["suite"],
        "date": date.today().isoformat(),
        "methods": list(scored["method"].unique()),
        "right": int((scored["verdict"] == "right").sum()),
        "convention": int((scored["verdict"] == "convention").sum()),
        "wrong": wrong[["method", "case", "feature", "cause", "note"]].to_dict("records"),
    }
    (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    result.to_html(INSTALLED / f"{name}.html")
    print(result.summary())


def recorded(name: str) -> Record | None:
    file = RESULTS / f"{name}.json"
    return json.loads(file.read_text(encoding="utf-8")) if file.exists() else None
