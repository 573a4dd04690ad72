"""The exact audit's time and memory, simulation beside `score`, and `explain`: python -m benchmarks.audit"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import pyirtbridge as irt
from benchmarks.measure import peak_megabytes, print_table, rate, seconds, timed
from tests.banks import random_bank

THETA = np.linspace(-3, 3, 61)
REPLICATIONS = 20_000


def exact(name):
    """Run in a process of its own, so that the peak memory is the audit's, with Python and its libraries."""
    bank = irt.examples.paper_bank() if name == "the paper's 20 items" else random_bank("1PL", 500)
    irt.audit(bank[:5], THETA)  # loads the kernels
    elapsed, result = timed(partial(irt.audit, bank, THETA))
    peak = peak_megabytes()
    scored = result.settings.get("patterns") or result.settings["sum_scores"]
    return {"Test": name, "Patterns scored": f"{scored:,}", "Time": seconds(elapsed), "Peak memory": f"{peak:.0f} MB"}


def simulation(model, n_items, method):
    bank = random_bank(model, n_items, rng=7, categories=(5, 5))
    answers = irt.simulate_responses(bank, np.repeat(THETA, REPLICATIONS), rng=1).to_numpy()
    scoring, _ = timed(partial(irt.score, bank, answers, method))
    auditing, result = timed(partial(irt.audit, bank, THETA, method, replications=REPLICATIONS, rng=1))
    simulated = result.settings["simulated"]
    return {
        "Test": f"{n_items} {model}",
        "Method": method,
        "score": rate(len(answers), scoring),
        "audit": rate(simulated, auditing),
        "Ratio": f"{simulated / auditing / (len(answers) / scoring):.2f}",
    }


def explanation(n_people, noise):
    bank, rng = random_bank("3PL", 40, rng=7), np.random.default_rng(8)
    answers = irt.simulate_responses(bank, rng.normal(size=n_people), rng=rng)
    options = {"prior": "normal(0.2, 1.1)", "quadrature": "even(-4, 4, 21)", "scale": (500, 100)}
    scores = (irt.score(bank, answers, **options)["theta"] + rng.normal(0, noise, n_people)).round(2)
    elapsed, result = timed(partial(irt.explain, bank.replace(D=1), answers, scores))
    return {
        "People": f"{n_people:,}",
        "Outcome": "found" if result.matched else "nothing fits",
        "Time": seconds(elapsed),
    }


def main():
    with ProcessPoolExecutor(1, mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(exact, ["the paper's 20 items", "500 Rasch items"]))
    print_table("Exact audit of four methods at 61 values of θ", rows)
    tests = (("3PL", 30), ("3PL", 100), ("GRM", 30))
    rows = [simulation(*test, method) for test in tests for method in ("eap", "ml")]
    print_table("Synthetic people a second: scored, and drawn, scored and tallied", rows)
    rows = [explanation(*case) for case in ((3_000, 0), (1_000_000, 0), (3_000, 2))]
    print_table("explain, on synthetic scores from 40 3PL items", rows)


if __name__ == "__main__":
    main()
