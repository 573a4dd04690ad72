"""Calibration beside PyPI's mirt, R's mirt and TAM, on synthetic answers: python -m benchmarks.calibration"""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import pyirtbridge as irt
from benchmarks.measure import peak_megabytes, print_table, seconds, timed
from r_comparison import packages, session
from tests import r_fixtures
from tests.banks import random_bank

CASES = (("2PL", 40), ("3PL", 40), ("GRM", 20))
R_TYPES = {"GRM": "graded", "NRM": "nominal"}
SAME = 0.1  # a program this close to the highest log-likelihood has reached it
IN_R = """
suppressMessages(library(mirt))
colnames(x) <- seq_len(ncol(x))
elapsed <- system.time(fit <- mirt(x, 1, type, SE = se == 1, verbose = FALSE))[["elapsed"]]
c(elapsed, extract.mirt(fit, "logLik"))
"""
IN_TAM = """
colnames(x) <- seq_len(ncol(x))
control <- list(nodes = seq(-6, 6, length.out = nodes))
elapsed <- system.time(fit <- TAM::tam.mml.2pl(x, irtmodel = "2PL", control = control, verbose = FALSE))[["elapsed"]]
theta <- seq(-8, 8, length.out = 161)
joint <- matrix(dnorm(theta, log = TRUE) + log(diff(theta)[1]), nrow(x), length(theta), byrow = TRUE)
for (item in seq_len(ncol(x))) {
  odds <- exp(outer(fit$B[item, , 1], theta) + fit$AXsi[item, ])
  joint <- joint + log(prop.table(odds, 2))[x[, item] + 1, ]
}
c(elapsed, sum(log(rowSums(exp(joint)))))
"""


def answers(model, n_items, n_people, n_categories=5):
    bank = random_bank(model, n_items, rng=7, slopes=(0.7, 2.5), categories=(n_categories,) * 2, D=1.0)
    return irt.simulate_responses(bank, np.random.default_rng(8).normal(size=n_people), rng=9).to_numpy()


def ours(codes, model, se):
    """No program has a prior on guessing here, so that all maximise the same function."""
    options = {"item_priors": {"c": None}, "se": "observed" if se else "none"}
    elapsed, fit = timed(lambda: irt.calibrate(codes, model, **options))
    return "pyirtbridge", f"default, {fit.settings['quadrature']}", elapsed, fit.log_likelihood


def peer(codes, model, se, nodes, accelerate):
    import mirt

    codes, options = codes.astype(int), {"n_quadpts": nodes, "accelerate": accelerate, "compute_standard_errors": se}
    elapsed, fit = timed(lambda: mirt.fit_mirt(codes, model, **options), budget=1.0, most=3)
    return "mirt (PyPI)", f"{nodes} nodes, accelerate={accelerate}", elapsed, fit.log_likelihood


def peer_setting(codes, model, best):
    """Its fastest setting that reaches the highest log-likelihood or, if none does, the one that comes closest."""
    runs = {}
    for nodes in (21, 41, 61, 81):
        runs |= {(nodes, way): peer(codes, model, False, nodes, way) for way in ("none", "squarem")}
        setting = min(runs, key=lambda key: (max(abs(runs[key][3] - best), SAME), runs[key][2]))
        if abs(runs[setting][3] - best) <= SAME:
            break
    return setting


def r_mirt(codes, model, se):
    elapsed, log_likelihood = r_fixtures.evaluate(IN_R, x=codes, type=R_TYPES.get(model, model), se=float(se))
    return "mirt (R)", "default, 61 nodes", elapsed, log_likelihood


def compared(model, n_items, with_r):
    codes = answers(model, n_items, 10_000)
    setting = peer_setting(codes, model, ours(codes, model, False)[3])
    for se in (False, True):
        runs = [ours(codes, model, se), peer(codes, model, se, *setting)]
        runs += [r_mirt(codes, model, se)] if with_r else []
        yield from rows_of(runs, {"Items": f"{n_items} {model}", "SEs": "yes" if se else "no"})


def rows_of(runs, labels):
    """Our run is the first."""
    return [
        labels
        | {
            "Program": program,
            "Setting": used,
            "Time": seconds(elapsed),
            "Log-likelihood": f"{log_likelihood:,.3f}",
            "Times ours": f"{elapsed / runs[0][2]:.1f}",
        }
        for program, used, elapsed, log_likelihood in runs
    ]


def nominal(with_r):
    """Without SEs. TAM's estimates are evaluated on one fine grid, as its own deviance is not comparable."""
    codes = answers("NRM", 20, 5000, 4)
    runs = [own := ours(codes, "NRM", False)]
    runs.append(peer(codes, "NRM", False, *peer_setting(codes, "NRM", own[3])))
    if with_r:
        runs.append(r_mirt(codes, "NRM", False))
        for nodes in (21, 31, 41):
            elapsed, log_likelihood = min(tuple(r_fixtures.evaluate(IN_TAM, x=codes, nodes=nodes)) for _ in range(3))
            runs.append(("TAM", f"{nodes} nodes", elapsed, log_likelihood))
    return rows_of(runs, {"Items": "20 NRM", "SEs": "no"})


def million(model):
    """In a process of its own, whose peak memory includes Python, the libraries and the answers."""
    codes = answers(model, 60, 1_000_000)
    start = time.perf_counter()
    fit = irt.calibrate(codes, model)
    elapsed = time.perf_counter() - start
    peak = peak_megabytes()
    return {
        "Items": f"60 {model}",
        "Grid": fit.settings["quadrature"],
        "Iterations": fit.iterations,
        "Time": seconds(elapsed),
        "Peak memory": f"{peak / 1e3:.2f} GB",
    }


def main():
    try:
        with_r = bool(packages.require("mirt") and packages.require("TAM"))
    except irt.EngineError as error:
        with_r = False
        print(f"R's mirt and TAM are left out. {error}")
    irt.calibrate(answers("2PL", 5, 200))  # compile
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        large = list(pool.map(million, ("2PL", "3PL", "GRM")))
    with warnings.catch_warnings(action="ignore"):
        print_table("Calibrating 10,000 people", [row for case in CASES for row in compared(*case, with_r)])
        print_table("Calibrating 5,000 people on nominal items of four categories", nominal(with_r))
    print_table("Calibrating a million people, with standard errors", large)
    session.close()


if __name__ == "__main__":
    main()
