"""`score` beside PyPI's mirt, R's mirt and catR, on synthetic answers, each with its error."""

from functools import partial

import mirt
import numpy as np
from mirt.models import GradedResponseModel, NominalResponseModel, ThreeParameterLogistic

import pyirtbridge as irt
from benchmarks.measure import print_table, rate, seconds, timed
from pyirtbridge.validation.engine import Request, Unavailable, find_engine
from tests import reference
from tests.banks import random_table

TESTS = {
    "60 3PL items": random_table("3PL", 60, 11),
    "30 graded items": random_table("GRM", 30, 12, categories=(5, 5)),
}
METHODS = ("eap", "map", "ml", "wle")
PEOPLE = 200_000
PEER_SIZES = {"eap": (20_000, PEOPLE), "mode": (2_000, 20_000)}  # the peer's best rate counts
CHECKED = 400  # the first people, on whom the error is measured and R is timed


def peer_model(table):
    """The same items in PyPI's mirt, or None for a bank that is not of one of these three models."""
    kind, steps = set(table["model"]), table.filter(regex=r"^(b|slope)\d").to_numpy()
    if kind == {"NRM"}:
        model = NominalResponseModel(len(table), n_categories=steps.shape[1] + 1)
        parameters = {"slopes": steps, "intercepts": table.filter(like="intercept").to_numpy()}
        parameters = {name: np.pad(values, ((0, 0), (1, 0))) for name, values in parameters.items()}
    elif kind == {"GRM"}:
        model = GradedResponseModel(len(table), n_categories=steps.shape[1] + 1)
        parameters = {"discrimination": table["a"] * table["D"], "thresholds": steps}
    elif kind == {"3PL"}:
        model = ThreeParameterLogistic(len(table))
        parameters = {"discrimination": table["a"] * table["D"], "difficulty": table["b"], "guessing": table["c"]}
    else:
        return None
    model.set_parameters(**{name: np.array(values) for name, values in parameters.items()})
    model._is_fitted = True
    return model


def distinct_patterns(bank, rng):
    answers = irt.simulate_responses(bank, rng.normal(size=PEOPLE * 5 // 4), rng=rng).drop_duplicates()
    return np.ascontiguousarray(answers[:PEOPLE], dtype=np.int64)


def run_ours(bank, answers, method, workers=None):
    elapsed, scores = timed(partial(irt.score, bank, answers, method, workers=workers), budget=1.5)
    return len(answers) / elapsed, scores["theta"].to_numpy()


def run_peer(model, answers, method):
    runs = []
    for size in PEER_SIZES.get(method, PEER_SIZES["mode"]):
        elapsed, scores = timed(partial(mirt.fscores, model, answers[:size], method.upper(), n_jobs=-1), budget=1.5)
        runs.append((size / elapsed, np.ravel(scores.theta)))
    return max(runs, key=lambda run: run[0])


def run_r(name, bank, answers, method):
    """One R process, already started. EAP in mirt is fast enough to need more people."""
    prior = irt.Normal() if method in ("eap", "map") else None
    codes = answers[: 20_000 if (name, method) == ("mirt", "eap") else CHECKED].astype(np.int8)
    engine = find_engine(name)
    engine.score(Request(bank, codes[:2], method, prior, workers=1))
    elapsed, reply = timed(partial(engine.score, Request(bank, codes, method, prior, workers=1)), most=1)
    return len(codes) / elapsed, reply.theta


def cell(run, truth):
    """People a second, with the largest error where the true θ lies in every program's range."""
    speed, theta = run
    inside = np.abs(truth) < 3.5
    return f"{rate(speed, 1)} ({np.abs(theta[:CHECKED][inside] - truth[inside]).max():.0e})"


def main():
    rng, peers, ours_alone = np.random.default_rng(0), [], []
    for name, table in TESTS.items():
        bank, model = irt.ItemBank.from_frame(table, first_category=0), peer_model(table)
        answers = distinct_patterns(bank, rng)
        with_blanks = np.where(rng.random(answers.shape) < 0.2, np.nan, answers)
        for method in METHODS:
            truth = reference.score(table, answers[:CHECKED], method)["theta"].to_numpy()
            ours, peer = run_ours(bank, answers, method), run_peer(model, answers, method)
            label = {"Test": name, "Method": method.upper()}
            row = label | {"pyirtbridge": cell(ours, truth), "PyPI mirt": cell(peer, truth)}
            for engine in ("mirt", "catR"):
                try:
                    row[f"R {engine}"] = cell(run_r(engine, bank, answers, method), truth)
                except Unavailable:
                    row[f"R {engine}"] = "not installed"
            peers.append(row | {"Ratio to PyPI mirt": f"{ours[0] / peer[0]:.1f}"})
            blanks = run_ours(bank, with_blanks, method)[0]
            ours_alone.append(
                label
                | {
                    "One thread": rate(run_ours(bank, answers, method, workers=1)[0], 1),
                    "20% blank": f"{rate(blanks, 1)} ({blanks / ours[0]:.0%})",
                    "One person": seconds(timed(partial(irt.score, bank, answers[0], method))[0]),
                }
            )
    print_table("Scoring: people a second (largest error in θ)", peers)
    print_table("Scoring on one thread, with blanks, and for one person", ours_alone)


if __name__ == "__main__":
    main()
