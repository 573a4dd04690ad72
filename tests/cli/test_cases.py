"""The inputs in tests/cases, each like a real user's. Its case.toml says what the trouble is, and what is right:

theta: these people with these scores, which are EAPs by plain NumPy.
prints, exit: this text on standard output; this exit code.
refusal_names: a refusal that has one of these words. Beside another key, either result is right.
"""

import io
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from tests.r_fixtures import need

CASES = sorted((Path(__file__).parents[1] / "cases").iterdir())


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder, command, monkeypatch):
    case = tomllib.loads((folder / "case.toml").read_text("utf-8"))
    if "catR" in case["command"]:
        need("catR")
    monkeypatch.chdir(folder)
    code, output, error = command(*shlex.split(case["command"]))
    if code == 2 or not {"theta", "prints", "exit"} & case.keys():
        refusal = error.partition("Error: ")[2].casefold()
        assert code == 2 and any(word.casefold() in refusal for word in case.get("refusal_names", ())), error
        return
    assert code == case.get("exit", 0), error
    assert case.get("prints", "") in output
    if "theta" in case:
        scores = pd.read_csv(io.StringIO(output), dtype={"person": str}).set_index("person")["theta"]
        assert scores.to_dict() == pytest.approx(case["theta"], abs=1e-4)
