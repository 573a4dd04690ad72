"""Groups and latent regression beside live mirt and TAM, and beside OpenMx's and ICL's recorded results.

With -s, it prints the figures of docs/groups.md.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import root
from scipy.special import logsumexp

import pyirtbridge as irt
from pyirtbridge.calibration.optimiser import maximise
from tests.calibration.populations import log_likelihoods

GRID = "even(-9, 9, 61)"  # ±6 cuts off a wide group, and the others then miss the maximum: see the test of OpenMx
MIRT = """
suppressMessages(library(mirt))
colnames(y) <- paste0("q", seq_len(ncol(y)))
control <- list(NCYCLES = 20000, theta_lim = c(-9, 9))
fit <- if (kind == "groups") {
  equal <- setdiff(colnames(y), free)
  multipleGroup(y, 1, factor(g), itemtype = type, invariance = c(equal, "free_means", "free_var"),
                TOL = 1e-8, SE = TRUE, verbose = FALSE, technical = control)
} else {
  mirt(y, 1, type, covdata = data.frame(g), formula = ~ ., TOL = 1e-8, SE = TRUE, verbose = FALSE, technical = control)
}
covariance <- vcov(fit)
numbers <- as.numeric(sub("^[^.]*[.]([0-9]+).*", "\\\\1", rownames(covariance)))
values <- mod2values(fit)
c(extract.mirt(fit, "logLik"), values$value[match(numbers, values$parnum)], sqrt(diag(covariance)),
  diag(solve(covariance)))
"""
TAM = """
control <- list(nodes = seq(-9, 9, length = 61), conv = 1e-7, convD = 1e-8, convM = 1e-7, maxiter = 5000)
fit <- if (kind == "groups") TAM::tam.mml.2pl(y, group = g, control = control, verbose = FALSE) else
  TAM::tam.mml.2pl(y, Y = g, control = control, verbose = FALSE)
latent <- if (kind == "groups") c(fit$beta[2], sqrt(tail(fit$variance, 1))) else fit$beta[-1]
c(rbind(fit$B[, 2, 1], -fit$xsi$xsi), latent)
"""


@pytest.fixture(scope="module")
def fims(r):
    table = r("data(data.fims.Aus.Jpn.scored, package = 'TAM'); unname(as.matrix(data.fims.Aus.Jpn.scored))")
    table = table[np.argsort(table[:, -1], kind="stable")]
    answers = pd.DataFrame(table[:, 1:-1], columns=[f"q{k}" for k in range(1, 15)])
    return answers, pd.DataFrame({"sex": table[:, 0], "country": table[:, -1]})


@pytest.fixture(scope="module")
def science(r):
    """It has no groups, so alternate people are given made-up ones, and a made-up covariate."""
    answers = pd.DataFrame(r("unname(as.matrix(mirt::Science))") - 1, columns=["q1", "q2", "q3", "q4"])
    return answers, pd.DataFrame(
        {"sex": np.random.default_rng(0).normal(size=392), "country": np.arange(392) % 2 + 1.0}
    )


def in_mirts_terms(fit):
    """Estimates and SEs in mirt's order: the reference group's items, then each other group's own and its moments."""
    table = fit.solution.estimates("intercept").table.query("not fixed").copy()
    table = table[~table["parameter"].str.startswith("(") & (fit.regression is None or table["parameter"] != "sd")]
    sd = table["parameter"] == "sd"
    table.loc[sd, "se"] *= 2 * table.loc[sd, "estimate"]
    table.loc[sd, "estimate"] **= 2
    group = table["item"].str.extract(r"\[(\d)\]")[0].fillna("1")
    return table.iloc[np.argsort(group.to_numpy(), kind="stable")]


def check_against_mirt(name, fit, theirs):
    ours, (estimates, errors, _) = in_mirts_terms(fit), theirs[1:].reshape(3, -1)
    gaps = (
        fit.log_likelihood - theirs[0],
        np.abs(ours["estimate"] - estimates).max(),
        np.abs(ours["se"] / errors - 1).max(),
    )
    print(f"{name}: objective {gaps[0]:.0e}, estimates {gaps[1]:.0e}, SEs {gaps[2]:.3%}")
    assert abs(gaps[0]) < 1e-3
    assert gaps[1] < 1e-3
    return gaps[2]


@pytest.mark.parametrize(
    ("data", "model", "free"), [("fims", "2PL", []), ("fims", "2PL", ["q3"]), ("science", "GRM", [])]
)
def test_groups_agree_with_mirt(data, model, free, r, request):
    answers, people = request.getfixturevalue(data)
    fit = irt.calibrate(answers, model, groups=people["country"], free_items=free, quadrature=GRID)
    variables = {"y": answers.to_numpy(), "g": people["country"].to_numpy(), "free": "".join(free)}
    theirs = r(MIRT, kind="groups", type=model.replace("GRM", "graded"), **variables)
    assert check_against_mirt(f"{data} groups {free}", fit, theirs) < 0.01


@pytest.mark.parametrize(("data", "model"), [("fims", "2PL"), ("science", "GRM")])
def test_a_regression_agrees_with_mirt(data, model, r, request):
    answers, people = request.getfixturevalue(data)
    fit = irt.calibrate(answers, model, covariates=people, quadrature=GRID)
    centred = (people - people.mean()).to_numpy()
    theirs = r(MIRT, kind="regression", type=model.replace("GRM", "graded"), y=answers.to_numpy(), g=centred)
    check_against_mirt(f"{data} regression", fit, theirs)
    # Its SEs differ, since its information about the coefficients is what it would be if θ were observed.
    information, count = theirs[1:].reshape(3, -1)[2], centred.shape[1]
    assert information[-count:] == pytest.approx((centred**2).sum(axis=0), rel=0.01)
    assert information[:-count] == pytest.approx(np.diag(np.linalg.inv(fit.solution.covariance))[:-count], rel=0.01)


@pytest.mark.parametrize("kind", ["groups", "covariates"])
def test_fims_agrees_with_tam(kind, fims, r):
    answers, people = fims
    given = people["country"] if kind == "groups" else people - people.mean()
    fit = irt.calibrate(answers, quadrature=GRID, **{kind: given})
    latent = fit.groups.loc[2, ["mean", "sd"]] if kind == "groups" else fit.regression["estimate"][1:]
    ours = np.append(fit.coef("intercept")[["slope", "intercept"]], latent)
    gap = np.abs(ours - r(TAM, kind=kind, y=answers.to_numpy(), g=given.to_numpy())).max()
    print(f"TAM, {kind}: estimates {gap:.0e}")
    assert gap < 1e-3


def by_posterior_moments(fit):
    """Where EM ends if it takes each group's mean and SD from its posteriors, as mirt, TAM and OpenMx do.

    That is the maximum only if the grid holds the whole group.
    """
    start, points = fit.solution.point, []

    def change(moments):
        low, high = fit.solution.parameters.limits(start.values)
        low[-4:] = high[-4:] = moments
        points.append(
            maximise(start.objective.at(start.x.clip(low, high)), (low, high), 1e-13, 200, lambda _: None).point
        )
        nodes, people = points[-1].expectation.nodes, points[-1].expectation.people[1:]
        means, squares = (people @ nodes**power / people.sum(axis=1) for power in (1, 2))
        return np.array([means, np.sqrt(squares - means**2)]).T.ravel() - moments

    change(root(change, start.x[-4:], options={"eps": 1e-8, "xtol": 1e-5}).x)
    return points[-1]


def test_openmx_and_mirts_recorded_tests_of_dif(real):
    folder = real / "groups-openmx-2pl"
    answers, expected = pd.read_csv(folder / "responses.csv"), pd.read_csv(folder / "groups.csv")
    fit = irt.calibrate(answers, groups="group", quadrature="even(-6, 6, 49)")
    theirs, deviance = by_posterior_moments(fit), pd.read_csv(folder / "fit.csv").iloc[0, 0]
    moments = theirs.x[-4:].reshape(2, 2) ** [1, 2]
    print(f"OpenMx {deviance}; by its rule {-2 * theirs.log_likelihood:.3f}, {moments}; ours {-2 * fit.log_likelihood}")
    assert -2 * theirs.log_likelihood == pytest.approx(deviance, abs=0.01)
    assert moments == pytest.approx(expected[["mean", "variance"]][1:].to_numpy(), abs=0.01)
    assert fit.log_likelihood > theirs.log_likelihood
    assert "too coarse or too narrow" in fit.notes[0]
    assert irt.calibrate(answers, groups="group").groups.loc[2, "sd"] ** 2 == pytest.approx(4.63, abs=0.01)

    def freeing(items):
        return by_posterior_moments(
            irt.calibrate(answers, groups="group", quadrature="even(-6, 6, 61)", free_items=items)
        )

    base, recorded = freeing([]), pd.read_csv(folder / "dif_mirt.csv")
    statistics = [2 * (freeing(f"i{item}").log_likelihood - base.log_likelihood) for item in recorded["item"]]
    print(f"DIF by that rule: χ² within {np.abs(statistics - recorded['chi_square']).max():.3f}")
    assert statistics == pytest.approx(recorded["chi_square"].tolist(), abs=0.02)


def test_the_gap_to_icl(real):
    """ICL's four-parameter beta priors have no match here, so the nearest of ours stand in for them."""
    folder = real / "groups-icl"
    answers, items = pd.read_csv(folder / "responses.csv"), pd.read_csv(folder / "items.csv")
    priors = {"a": "lognormal(0.2, 0.65)", "c": "beta(4.5, 11.5)"}  # about their modes and spreads
    fit = irt.calibrate(answers, "3PL", groups="group", D=1.7, item_priors=priors)
    grid, theirs = pd.read_csv(folder / "quadrature.csv"), 0.0
    rows = items.assign(item=answers.columns[1:], model="3PL", D=1.7).to_dict("records")
    for group, own in answers.groupby("group"):
        curves = log_likelihoods(rows, own, grid[f"theta_{group}"].to_numpy())
        theirs += logsumexp(curves, b=grid[f"weight_{group}"].to_numpy(), axis=1).sum()
    gaps = (fit.coef()[["a", "b", "c"]] - items[["a", "b", "c"]].to_numpy()).abs()
    print(f"ICL: log-likelihood {fit.log_likelihood:.2f} against {theirs:.2f}")
    print(gaps.agg(["median", "max"]), fit.groups, sep="\n")
    mean, sd = pd.read_csv(folder / "groups.csv").iloc[1, 1:]
    ours = fit.groups.loc[2]
    assert abs(ours["mean"] - mean) < ours["se_mean"] / 2
    assert abs(ours["sd"] - sd) < ours["se_sd"]
