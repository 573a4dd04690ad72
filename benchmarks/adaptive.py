"""Adaptive tests beside PyPI's mirt, each with its error; then a live step, memory, assembly and `replicate`."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
from mirt.cat import CATEngine

import pyirtbridge as irt
from benchmarks.measure import print_table, python, rate, seconds, timed
from benchmarks.scoring import peer_model
from pyirtbridge.cat import Design, next_item, simulate
from pyirtbridge.cat.selection import RULES
from tests import reference
from tests.banks import random_table

TABLE = random_table("3PL", 200, 11)
BANK = irt.ItemBank.from_frame(TABLE)
THETA = np.random.default_rng(0).normal(size=50_000)
LENGTH, CHECKED = 20, 100
BOUNDS = (-4, 4)  # the peer's, so that both sides estimate the same thing
MILLION = """
import numpy as np, pyirtbridge as irt
from tests.banks import random_bank
irt.cat.simulate(random_bank("3PL", 200, 11), irt.cat.Design(length=20, interim="ml"), np.linspace(-3, 3, 10**6), rng=1)
"""


def errors(method, theta, tests):
    """The RMSE, and the largest distance of the first final estimates from the naive reference's."""
    patterns = np.full((CHECKED, len(BANK)), np.nan)
    for row, (items, answers) in zip(patterns, tests, strict=False):
        row[items] = answers
    exact = reference.score(TABLE, patterns, method, bounds=BOUNDS if method == "ml" else None)["theta"]
    return f"{np.sqrt(np.mean((theta - THETA[: len(theta)]) ** 2)):.3f}", f"{np.abs(theta[:CHECKED] - exact).max():.0e}"


def beside_the_peer(method, exposure):
    design = Design(
        length=LENGTH, interim=method, final=method, exposure=exposure, bounds=BOUNDS if method == "ml" else None
    )
    simulate(BANK, design, THETA[:10])
    ours, result = timed(partial(simulate, BANK, design, THETA, rng=1))
    tests = [
        (steps["item"].cat.codes, steps["response"])
        for _, steps in result.history[: CHECKED * LENGTH].groupby("person")
    ]
    our_errors = errors(method, result.scores["theta"].to_numpy(), tests)

    options = {"scoring_method": method.upper(), "se_threshold": 1e-9, "max_items": LENGTH, "seed": 1}
    engine = CATEngine(peer_model(TABLE), exposure_control=exposure, **options)
    people = 10_000 if (method, exposure) == ("eap", None) else 300
    theirs, runs = timed(partial(engine.run_batch_simulation, THETA[:people]))
    tests = [(run.items_administered, run.responses) for run in runs]
    their_errors = errors(method, np.array([run.theta for run in runs]), tests)
    return {
        "Estimate": method.upper(),
        "Exposure control": exposure or "none",
        "pyirtbridge": rate(len(THETA), ours),
        "PyPI mirt": rate(people, theirs),
        "Ratio": f"{len(THETA) / ours / (people / theirs):.0f}",
        "RMSE: ours, mirt": f"{our_errors[0]}, {their_errors[0]}",
        "Largest error: ours, mirt": f"{our_errors[1]}, {their_errors[1]}",
    }


def alone(name, design):
    history = simulate(BANK, design, 3.0, rng=1).history[: LENGTH - 1]
    answers = dict(zip(history["item"], history["response"], strict=True))
    usage = {"counts": {}, "tested": 0} if design.max_rate else {}
    patterns = (answers, dict.fromkeys(answers, 1))  # a step rule must retrace a perfect pattern
    step = max(timed(partial(next_item, BANK, design, given, rng=1, **usage), budget=0.1)[0] for given in patterns)
    elapsed, _ = timed(partial(simulate, BANK, design, THETA[:8000], rng=1), budget=0.5)
    return {"Design": name, "People a second": rate(8000, elapsed), "next_item after 19 answers": seconds(step)}


def assembly():
    rng = np.random.default_rng(0)
    table = random_table("3PL", 1000, 1).assign(content=rng.choice(list("abcde"), 1000))
    request = {"content": {"a": 10, "b": (6, 9), "c": (8, None), "d": (None, 5)}, "required": ["q1", "q2"]}
    request |= {"excluded": table["item"][100:150], "enemies": rng.choice(table["item"][2:], (200, 3))}
    for name, objective in {
        "population": {},
        "cut": {"cut": 1},
        "maximin at 5 θ": {"theta": [-2, -1, 0, 1, 2]},
        "target at 5 θ": {"target": pd.Series([5, 10, 14, 10, 5], [-2, -1, 0, 1, 2])},
        "population, 4 forms": {"forms": 4},
    }.items():
        elapsed, result = timed(partial(irt.assemble, irt.ItemBank.from_frame(table), 40, **request, **objective), 1)
        yield {"Objective": name, "Time": seconds(elapsed), "Status": result.status, "Gap": f"{result.gap:.2%}"}


def in_a_new_process(name, *arguments):
    elapsed, peak, _ = python(*arguments)
    return {"Job": name, "Time": seconds(elapsed), "Peak memory": f"{peak:,.0f} MB"}


def main():
    with tempfile.TemporaryDirectory() as folder:
        replicate = ("-m", "pyirtbridge", "replicate", "--no-r", "--report", f"{folder}/report.html")
        jobs = [in_a_new_process("replicate without R, with its report", *replicate)]
    jobs.append(in_a_new_process("A million simulees, ML, with their history", "-c", MILLION))
    print_table("Whole processes", jobs)
    cases = [("ml", None), ("ml", "progressive"), ("ml", "randomesque"), ("eap", None)]
    title = "Adaptive tests: people a second, 20 of 200 3PL items (RMSE over all that each ran; error over 100)"
    print_table(title, [beside_the_peer(*case) for case in cases])
    designs = {rule: Design(length=LENGTH, selection=rule) for rule in RULES} | {"the paper's": Design.paper()}
    designs["ML, truncated_normal"] = Design(length=LENGTH, interim="ml", infinite="truncated_normal")
    designs["ML, max_rate 0.25"] = Design(length=LENGTH, interim="ml", max_rate=0.25)
    print_table("Other designs", [alone(*entry) for entry in designs.items()])
    print_table("Assembly: 40 of 1,000 items, with content, required, excluded and 200 enemy groups", list(assembly()))


if __name__ == "__main__":
    main()
