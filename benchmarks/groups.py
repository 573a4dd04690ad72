"""Groups and latent regression beside PyPI's mirt and TAM, on synthetic answers: python -m benchmarks.groups"""

import warnings

import numpy as np

import pyirtbridge as irt
from benchmarks.measure import print_table, seconds, timed
from r_comparison import packages, session
from tests import r_fixtures
from tests.banks import random_bank

BANK = random_bank("2PL", 40, rng=7, slopes=(0.7, 2.5), D=1.0)
NODES = (21, 41, 61)
SAME = 0.1  # estimates whose log-likelihood is this close to the highest have reached it
TAM = """
control <- list(nodes = seq(-6, 6, length = nodes))
elapsed <- system.time(fit <- if (is.matrix(x)) TAM::tam.mml.2pl(y, Y = x, control = control, verbose = FALSE) else
  TAM::tam.mml.2pl(y, group = x, control = control, verbose = FALSE))[["elapsed"]]
variances <- if (is.matrix(x)) fit$variance else tapply(fit$variance, x, mean)
c(elapsed, fit$B[, 2, 1], -fit$xsi$xsi, fit$beta, sqrt(variances))
"""


def log_likelihood(codes, slopes, intercepts, means, sds):
    """Every program's estimates are judged on this one fine grid."""
    theta = np.linspace(-10, 10, 201)
    logits = np.outer(slopes, theta) + intercepts[:, None]
    joint = codes @ logits - np.logaddexp(0, logits).sum(axis=0) - ((theta - means[:, None]) / sds[:, None]) ** 2 / 2
    return np.log(np.exp(joint).sum(axis=1) * (theta[1] - theta[0]) / (sds * np.sqrt(2 * np.pi))).sum()


def tam(codes, x, nodes):
    elapsed, *found = r_fixtures.evaluate(TAM, y=codes, x=x if x.ndim == 2 else x + 1.0, nodes=float(nodes))
    slopes, intercepts, latent = np.split(np.array(found), [len(BANK), 2 * len(BANK)])
    if x.ndim == 2:
        means, sds = latent[0] + x @ latent[1:-1], np.full(len(x), latent[-1])
    else:
        means, sds = latent.reshape(2, -1)[:, x]
    return elapsed, log_likelihood(codes, slopes, intercepts, means, sds)


def pypi_mirt(codes, group, nodes):
    from mirt.multigroup import fit_multigroup

    elapsed, fit = timed(lambda: fit_multigroup(codes.astype(int), group, invariance="scalar", n_quadpts=nodes), most=1)
    items = fit.model.get_group_model(0).parameters
    slopes, latent = items["discrimination"], fit.latent_distributions
    means, sds = np.array([(own.mean[0], np.sqrt(own.cov[0, 0])) for own in latent])[group].T
    return elapsed, log_likelihood(codes, slopes, -slopes * items["difficulty"], means, sds)


def compared(work, theta, x, peers):
    """Each peer takes the fewest nodes that reach the maximum. None computes the covariance, so ours is timed twice."""
    codes = irt.simulate_responses(BANK, theta, rng=9).to_numpy(float)
    option = {"covariates" if x.ndim == 2 else "groups": x}
    runs = []
    for se in ("none", "observed"):
        elapsed, fit = timed(lambda se=se: irt.calibrate(codes, se=se, **option), budget=1.0)
        runs.append(("pyirtbridge", "no SEs" if se == "none" else "with SEs", elapsed, fit.log_likelihood))
    for name, peer in peers.items():
        for nodes in NODES:
            elapsed, reached = peer(codes, x, nodes)
            if reached > fit.log_likelihood - SAME:
                break
        runs.append((name, f"{nodes} nodes", elapsed, reached))
    for program, setting, elapsed, reached in runs:
        yield {
            "Work": work,
            "Program": program,
            "Setting": setting,
            "Time": seconds(elapsed),
            "Log-likelihood": f"{reached:,.3f}",
            "Times ours": f"{elapsed / runs[0][2]:.1f}",
        }


def groups(n_groups, size, peers):
    rng, group = np.random.default_rng(8), np.repeat(np.arange(n_groups), size)
    means, sds = np.append(0, rng.uniform(-1, 1, n_groups - 1)), np.append(1, rng.uniform(0.8, 1.3, n_groups - 1))
    return compared(f"{n_groups} groups × {size:,}", rng.normal(means[group], sds[group]), group, peers)


def regression(peers):
    rng = np.random.default_rng(8)
    x = rng.normal(size=(20_000, 10))
    return compared("20,000 people, 10 covariates", rng.normal(x @ np.linspace(-0.3, 0.3, 10)), x, peers)


def main():
    try:
        in_r = {"TAM": tam} if packages.require("TAM") else {}
    except irt.EngineError as error:
        in_r = {}
        print(f"TAM is left out. {error}")
    peers = {"mirt (PyPI)": pypi_mirt} | in_r
    with warnings.catch_warnings(action="ignore"):
        print_table("Groups, 40 2PL items", [*groups(2, 5_000, peers), *groups(20, 1_000, peers)])
        print_table("Latent regression, 40 2PL items", list(regression(in_r)))
    session.close()


if __name__ == "__main__":
    main()
