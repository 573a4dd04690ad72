"""How often `study` calls a gap unexplained, over synthetic studies: python -m tests.studies.trials [STUDIES]"""

import sys

import numpy as np

import pyirtbridge as irt
from pyirtbridge import examples
from pyirtbridge.cat import Design

FORM, POOL = examples.paper_bank(), irt.read_bank(examples.path("pool.csv"))
POPULATION = irt.Normal(0.57, 0.92)


def sample(rng, people=88, leaked=0, knowing=0.5):
    """Both tests' answers. A share of people know the answers to some fixed items, which are drawn at random."""
    rng = np.random.default_rng(rng)
    theta = POPULATION.sample(people, rng)
    fixed = irt.simulate_responses(FORM, theta, rng=rng)
    items = list(rng.choice(FORM.names, leaked, replace=False))
    fixed.loc[rng.random(people) < knowing, items] = 1
    history = irt.cat.simulate(POOL, Design.paper(), theta, rng=rng, workers=1).history
    return fixed, irt.LongResponses(history["person"], history["item"], history["response"]), items


def run(fixed, adaptive, **options):
    options = {"design": Design.paper(), "population": POPULATION, "replications": 20, "rng": 0, "workers": 1} | options
    # Bonferroni names an item exactly when Holm does, and statsmodels runs it far faster.
    options.setdefault("correction", "bonferroni")
    return irt.study(FORM, fixed, POOL, adaptive, **options)


def rates(count, **leak):
    """The share of unexplained gaps, that by the paper's version, the share that name an item, and the mean gap."""
    samples = (sample([seed, leak.get("leaked", 0)], **leak)[:2] for seed in range(count))
    results = (run(*answers, rng=seed) for seed, answers in enumerate(samples))
    rows = [
        (not r.explained, r.paper_version["p"].iloc[0] < 0.05, bool(r.suspect_items), r.gaps["difference"].iloc[0])
        for r in results
    ]
    return np.mean(rows, axis=0)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("| Leaked items | Studies | Mean gap left | Called unexplained | By the paper's version | An item is named |")
    print("|--:|--:|--:|--:|--:|--:|")
    for leaked, studies in ((0, count), (2, count // 5), (4, count // 5), (6, count // 5)):
        ours, paper, named, gap = rates(studies, leaked=leaked)
        print(f"| {leaked} | {studies} | {gap:z.3f} | {ours:.1%} | {paper:.1%} | {named:.1%} |", flush=True)
