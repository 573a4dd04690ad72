"""Groups, covariates and estimated histograms, against the reference formulas and the truth of a simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import pyirtbridge as irt
from pyirtbridge.calibration import CalibrationWarning
from tests.calibration import naive
from tests.calibration.populations import EFFECTS, MEANS, Likelihood, log_likelihoods, surveyed

BANK, ANSWERS, PEOPLE = surveyed("2PL", 8, 1500)
GROUP, COVARIATES = PEOPLE["group"], PEOPLE[["age", "sex"]]


@pytest.fixture(scope="module")
def fit():
    return irt.calibrate(ANSWERS, groups=GROUP, covariates=COVARIATES, free_items=["q2"])


@pytest.mark.parametrize(
    ("model", "covariates", "free", "anchored"),
    [
        ("2PL", False, [], 0),
        ("2PL", True, ["q2"], 0),
        ("GRM", False, ["q1"], 0),
        ("Rasch", True, [], 0),
        ("2PL", True, [], 5),
    ],
)
def test_the_estimates_maximise_the_naive_likelihood_and_its_curvature_gives_the_ses(model, covariates, free, anchored):
    bank, answers, people = surveyed(model.replace("Rasch", "2PL"), 4 if model == "GRM" else 5, 400, 3, groups="AB")
    answers = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.05)
    options = {"covariates": people[["age", "sex"]] if covariates else None, "anchors": bank if anchored else None}
    fit = irt.calibrate(answers, model, groups=people["group"], free_items=free, tolerance=1e-11, **options)
    by_person = Likelihood(fit, answers, people, free)
    x = by_person.table["estimate"].to_numpy()

    def total(x):
        return by_person(x).sum()

    assert total(x) == pytest.approx(fit.log_likelihood, abs=1e-3)
    assert_allclose(naive.gradient(total, x) * by_person.table["se"], 0, atol=1e-3)
    assert_allclose(np.sqrt(np.diag(np.linalg.inv(-naive.hessian(total, x)))), by_person.table["se"], rtol=2e-3)


@pytest.mark.parametrize("covariates", [None, COVARIATES])
def test_the_sandwich_is_that_of_the_naive_gradients(covariates):
    weights = np.random.default_rng(1).uniform(0.5, 3, len(ANSWERS))
    options = {"groups": GROUP, "covariates": covariates, "weights": weights}
    fit, observed = (irt.calibrate(ANSWERS, **options, se=se) for se in ("sandwich", "observed"))
    by_person = Likelihood(fit, ANSWERS, PEOPLE)
    raw = pd.DataFrame({"age": PEOPLE["age"], "sex [m]": 1.0 * (PEOPLE["sex"] == "m")})
    centres = raw.mul(weights, axis=0).groupby(GROUP).sum().div(pd.Series(weights).groupby(GROUP).sum(), axis=0)
    by_person.x = raw - centres.loc[GROUP].to_numpy()
    labels, scaled = by_person.table.index, weights * weights.sum() / (weights**2).sum()
    gradients = naive.gradient(by_person, by_person.table["estimate"].to_numpy()) * scaled
    bread = observed.vcov().loc[labels, labels].to_numpy()
    assert_allclose(np.sqrt(np.diag(bread @ gradients @ gradients.T @ bread)), by_person.table["se"], rtol=1e-3)
    assert fit.groups["n"].tolist() == [500] * 3


@settings(max_examples=6)
@given(seed=st.integers(0, 2**32))
def test_order_layout_repetition_and_units_change_nothing(fit, seed):
    rng = np.random.default_rng(seed)
    unit, order = 10 ** rng.uniform(-6, 6), rng.permutation(len(ANSWERS))
    long = ANSWERS.stack().sample(frac=1, random_state=rng)
    layouts = ANSWERS.iloc[order], irt.LongResponses(*(long.index.get_level_values(k) for k in (0, 1)), long.to_numpy())
    covariates = COVARIATES.assign(age=(COVARIATES["age"] + 2000) * unit)
    options = {"groups": GROUP, "covariates": covariates, "free_items": "q2", "weight_type": "frequency"}
    other = irt.calibrate(layouts[seed % 2], weights=np.full(len(ANSWERS), 4), **options)
    assert other.log_likelihood == pytest.approx(4 * fit.log_likelihood, abs=1e-2)
    assert_allclose(other.groups, fit.groups * [4, 1, 0.5, 1, 0.5, 1, 0.5], atol=1e-4)
    assert other.regression.loc["age", "estimate"] * unit == pytest.approx(fit.regression.loc["age", "estimate"], 1e-3)
    assert_allclose(other.score().loc[ANSWERS.index, "theta"], fit.score()["theta"], atol=1e-3)


def test_another_reference_only_changes_the_scale():
    first, second = (irt.calibrate(ANSWERS, groups=GROUP, reference=label) for label in (None, "B"))
    mean, sd = first.groups.loc["B", ["mean", "sd"]]
    assert second.log_likelihood == pytest.approx(first.log_likelihood, abs=1e-3)
    assert_allclose(second.groups[["mean", "sd"]], (first.groups[["mean", "sd"]] - [mean, 0]) / sd, atol=1e-4)


def test_scores_use_each_persons_own_items_and_prior(fit):
    effect = fit.regression["estimate"]
    means = effect["(intercept)"] + effect["age"] * PEOPLE["age"] + effect["sex [m]"] * (PEOPLE["sex"] == "m")
    for label, bank in fit.banks.items():
        own = label == GROUP
        prior = irt.Normal(means[own] + effect.get(f"(group) [{label}]", 0), fit.groups.loc[label, "residual_sd"])
        assert (bank.names, bank.prior.mean) == (BANK.names, fit.groups.loc[label, "mean"])
        for method, options in (("eap", {"prior": prior}), ("map", {"prior": prior}), ("wle", {})):
            pd.testing.assert_frame_equal(fit.score(method)[own], irt.score(bank, ANSWERS[own], method, **options))
    with pytest.raises(irt.InputError, match="no item 'q2'"):
        irt.score(fit.bank, ANSWERS)


def test_people_of_weight_0_are_scored():
    weights = np.arange(len(ANSWERS)) >= 30
    fit = irt.calibrate(ANSWERS, groups=GROUP, weights=weights * 1)
    assert_allclose(fit.score()["theta"][GROUP == "B"], irt.score(fit.banks["B"], ANSWERS[GROUP == "B"])["theta"])


def test_a_refit_is_the_fit_with_those_items_freed(fit):
    for items in ([], ["q1", "q2", "q8"]):
        refit = fit.solution.search.refit(fit.solution.fit, items)
        fresh = irt.calibrate(ANSWERS, groups=GROUP, covariates=COVARIATES, free_items=items)
        assert refit.point.log_likelihood == pytest.approx(fresh.log_likelihood, abs=1e-3)
        assert refit.iterations < fresh.iterations
    assert fit.solution.search.refit(fit.solution.fit, ["q2"]).iterations == 0


def test_a_prior_by_name_reaches_every_version_of_a_free_item():
    fit = irt.calibrate(ANSWERS, groups=GROUP, free_items="q2", item_priors={"a": {"q2": "normal(3, 0.001)"}})
    assert_allclose(fit.coef().loc[["q2 [A]", "q2 [B]", "q2 [C]"], "a"], 3, atol=1e-3)


def test_likelihood_ratio_tests_need_nested_populations(fit):
    pooled, grouped = irt.calibrate(ANSWERS), irt.calibrate(ANSWERS, groups=GROUP)
    by_age = irt.calibrate(ANSWERS, covariates=PEOPLE["age"])
    assert [fit.lr_test(other).df for other in (pooled, grouped, by_age)] == [10, 6, 9]
    for other, reason in (
        (by_age, "covariate 'age' is only in the smaller"),
        (irt.calibrate(ANSWERS, groups=PEOPLE["sex"]), "groups of the larger"),
    ):
        with pytest.raises(irt.InputError, match=reason):
            grouped.lr_test(other)
    with pytest.raises(irt.InputError, match="'q1' is free only in the smaller"):
        fit.lr_test(irt.calibrate(ANSWERS, groups=GROUP, free_items="q1"))


def two_humps(n_people, seed):
    rng = np.random.default_rng(seed)
    group = np.resize(["A", "B"], n_people)
    humps = rng.choice([-0.9, 0.9], n_people) + rng.normal(0, np.sqrt(0.19), n_people)
    theta = np.where(group == "A", humps, 0.5 + stats.skewnorm.rvs(6, size=n_people, random_state=rng))
    return irt.simulate_responses(surveyed("2PL", 40, 9)[0], theta, rng=rng), group, theta


def test_an_estimated_histogram_finds_two_humps_and_a_skew():
    answers, group, theta = two_humps(10_000, 0)
    fit, normal = (irt.calibrate(answers, groups=group, latent=latent) for latent in ("histogram", "normal"))
    assert (fit.latent.mean, fit.latent.sd) == pytest.approx((0, 1), abs=1e-10)
    assert fit.lr_test(normal).p < 1e-10
    total = 0
    for label, bank in fit.banks.items():
        nodes, masses, own = bank.prior.nodes, bank.prior.weights, theta[group == label]
        true = np.mean(own[:, None] < nodes + (nodes[1] - nodes[0]) / 2, axis=0)
        assert np.abs(masses.cumsum() - true).max() < 0.04
        rows = bank.to_frame("threshold").to_dict("records")
        total += logsumexp(log_likelihoods(rows, answers[group == label], nodes), b=masses, axis=1).sum()
    assert total == pytest.approx(fit.log_likelihood, abs=1e-5)


def test_a_histograms_covariance_is_the_curvature_of_its_objective():
    answers, group, _ = two_humps(600, 1)
    solution = irt.calibrate(answers.iloc[:, :6], "Rasch", groups=group, latent="histogram", tolerance=1e-11).solution
    objective, x = solution.point.objective, solution.point.x
    assert_allclose(naive.gradient(lambda x: objective.at(x).log_posterior, x), 0, atol=1e-3)
    curvature = naive.gradient(lambda x: objective.at(x).gradient, x)
    assert_allclose(np.linalg.inv(-curvature), solution.covariance, atol=1e-5)


def test_item_fit_holds_its_level_when_groups_differ(size):
    p = []
    for seed in range(size(12, 200)):
        _, answers, people = surveyed("2PL", 10, 1500, seed)
        answers.loc[people["group"] == "B", ["q1", "q2"]] = np.nan
        p += irt.calibrate(answers, groups=people["group"], covariates=people["age"], se="none").item_fit["p"].tolist()
    print(f"S-X² rejected {np.mean(np.less(p, 0.05)):.1%} of {len(p)}")
    assert stats.binomtest(int(np.sum(np.less(p, 0.05))), len(p), 0.05, alternative="greater").pvalue > 0.001


def by_rubins_rules(design, draws, group):
    """The coefficients of a least-squares fit to each column of draws, pooled, and their 95% half-widths."""
    solver = np.linalg.pinv(design)
    estimates = solver @ draws
    variances = pd.DataFrame(draws - design @ estimates).groupby(group).transform("var").to_numpy()
    within, between, m = (solver**2 @ variances).mean(axis=1), estimates.var(axis=1, ddof=1), draws.shape[1]
    total = within + (1 + 1 / m) * between
    return estimates.mean(axis=1), stats.t.ppf(0.975, (m - 1) * (total / (total - within)) ** 2) * np.sqrt(total)


@pytest.mark.parametrize(("effects", "latent"), [(False, "normal"), (True, "normal"), (False, "histogram")])
def test_intervals_cover_the_truth_from_the_fit_and_from_plausible_values(effects, latent, size):
    covered = {}
    for seed in range(size(20, 300)):
        _, answers, people = surveyed("2PL", 12, 1800, seed, effects=effects)
        group, covariates = people["group"], people[["age", "sex"]] if effects else None
        fit = irt.calibrate(answers, groups=group, covariates=covariates, latent=latent)
        ends, means = fit.confint(), people.groupby("group")["expected"].mean()
        truth = {("means", f"(latent) [{label}]", "mean"): means[label] for label in "BC"}
        truth |= {("coefficients", "(regression)", term): value for term, value in EFFECTS.items() if effects}
        for (kind, *row), value in truth.items():
            lower, upper = ends.loc[tuple(row), ["lower", "upper"]]
            covered.setdefault(f"{kind} from the fit", []).append(lower < value < upper)
        columns = [np.ones(len(group)), group == "B", group == "C", people["age"], people["sex"] == "m"]
        design = np.array(columns[: 5 if effects else 3], float).T
        estimates, half = by_rubins_rules(design, fit.plausible_values(10, rng=seed).to_numpy(), group)
        hits = np.abs(estimates[1:] - [MEANS["B"], MEANS["C"], *EFFECTS.values()][: len(half) - 1]) < half[1:]
        covered.setdefault("group differences from plausible values", []).extend(hits[:2])
        if effects:
            covered.setdefault("coefficients from plausible values", []).extend(hits[2:])
    for name, hits in covered.items():
        print(f"{latent}, covariates {effects}: {name} {np.mean(hits):.1%} of {len(hits)}")
        assert stats.binomtest(int(np.sum(hits)), len(hits), 0.95).pvalue > 0.001


def test_plausible_values_repeat_with_a_seed_on_any_threads(fit):
    alone = irt.calibrate(ANSWERS, groups=GROUP, covariates=COVARIATES, free_items=["q2"], workers=1)
    assert alone.plausible_values(2, rng=3).equals(fit.plausible_values(2, rng=3))
    assert not alone.plausible_values(2, rng=4).equals(fit.plausible_values(2, rng=3))


APART = ANSWERS.mask((GROUP == "C").to_numpy()[:, None] != (np.arange(8) < 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": GROUP.mask(GROUP.index == 7)}, "person '7' has no group"),
        ({"groups": GROUP.replace("B", " ")}, "person '1' has no group, nor have 499 more"),
        ({"groups": GROUP.tolist()[1:]}, "1,499 values for 1,500 people"),
        ({"groups": GROUP.rename(index=str)[1:], "responses": ANSWERS.rename(index=str)}, "has none for '0'"),
        ({"groups": "grp"}, "no such column"),
        ({"groups": ["A"] * 1500}, "everyone's group is 'A'"),
        ({"groups": [1, "1", 2] * 500}, "look alike"),
        ({"groups": PEOPLE["age"]}, "fewer than two people"),
        ({"groups": ANSWERS["q1"]}, "would also be an item"),
        ({"groups": GROUP, "reference": "a"}, "Did you mean 'A'"),
        ({"reference": "A"}, "no groups"),
        ({"free_items": "q1"}, "no groups"),
        ({"groups": GROUP, "free_items": "q9"}, "no such item"),
        ({"groups": GROUP, "free_items": BANK.names}, "No common item links group 'B', 'C'"),
        ({"groups": GROUP, "responses": APART}, "No common item links group 'C'"),
        ({"groups": GROUP, "free_items": "q1", "anchors": BANK[:3]}, "both an anchor and free"),
        (
            {"groups": GROUP, "free_items": "q1", "responses": ANSWERS.assign(q1=ANSWERS["q1"] | (GROUP == "C"))},
            r"\[C\]",
        ),
        ({"groups": GROUP, "prior": "histogram(-1: 1, 1: 1)"}, "one distribution for everyone"),
        ({"latent": "histogram", "prior": "normal(0, 1)"}, "Keep one"),
        ({"latent": "histogram", "covariates": COVARIATES}, "normal residuals"),
        ({"latent": "histogram", "quadrature": "even(-4, 4, 4)"}, "cannot hold a histogram"),
        ({"covariates": COVARIATES.mask(COVARIATES == "m")}, "has no covariate 'sex'"),
        ({"covariates": PEOPLE["age"].mask(GROUP.index == 3)}, "person '3' has no finite value of the covariate 'age'"),
        ({"covariates": COVARIATES.assign(born=2020 - PEOPLE["age"])}, "'born' is collinear with 'age'"),
        ({"covariates": COVARIATES.assign(one=1)}, "'one' is the same for everyone"),
        ({"covariates": GROUP.map(MEANS), "groups": GROUP}, "same within each group"),
        ({"covariates": PEOPLE["age"].astype(str)}, "fewer than two people"),
        ({"latent": "histogram", "groups": np.arange(1500) % 101}, "limited to 100"),
        ({"groups": np.arange(3000) % 1001, "responses": pd.concat([ANSWERS] * 2)}, "1,001 labels"),
        ({"covariates": []}, "is empty"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(irt.InputError, match=message):
        irt.calibrate(**{"responses": ANSWERS} | options)


def test_a_group_that_answered_everything_right_is_a_problem():
    with pytest.warns(CalibrationWarning, match="in group 'C'"):
        irt.calibrate(ANSWERS.mask(GROUP == "C", 1, axis=0), groups=GROUP)


def test_a_covariate_made_of_the_answers_is_a_problem():
    with pytest.warns(CalibrationWarning, match="no covariate made of the answers"):
        irt.calibrate(ANSWERS, covariates=ANSWERS.sum(axis=1))


def test_a_sum_score_is_that_of_the_groups_own_items():
    fit, own = irt.calibrate(ANSWERS, groups=GROUP, free_items="q1"), GROUP == "C"
    pd.testing.assert_frame_equal(fit.score("eap_sum")[own], irt.score(fit.banks["C"], ANSWERS[own], "eap_sum"))


def test_mirt_cannot_repeat_groups_with_covariates(fit, r):
    with pytest.raises(irt.InputError, match="multipleGroup takes no covariates"):
        irt.compare(fit, ANSWERS)


def test_the_report_shows_groups_and_regression(fit):
    assert all(text in fit.to_html() for text in ("The reference group is", "sex [m]", "q2 [B]"))
    assert [len(fit.plot(name).axes) for name in ("groups", "regression")] == [2, 1]
    assert len(fit.plot_items(["q2", "q3"]).axes) == 4
    assert [row["group"] for row in json.loads(fit.to_json())["groups"]] == list("ABC")


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_the_command_gives_the_functions_results(layout, fit, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = ANSWERS.join(COVARIATES.assign(group=GROUP, sex=(PEOPLE["sex"] == "m") + 1)).rename_axis("id").reset_index()
    if layout == "long":
        table = table.melt(["id", "group", "age", "sex"], var_name="item", value_name="answer")
        table.to_csv("people.csv", index=False)
        code, _, error = command("calibrate", "people.csv")
        assert (code, "without their column 'group'" in error) == (2, True)
        assert command("calibrate", "people.csv", "--where", "group=A")[0] == 0
    table.to_csv("people.csv", index=False)
    options = "--groups Group --covariates age --categorical sex --free-items q2 --json --group-banks banks.csv"
    code, out, error = command(
        "calibrate", "people.csv", *f"{options} --scores s.csv --plausible-values 2 --seed 1".split()
    )
    assert code == 0, error
    assert_allclose([row["estimate"] for row in json.loads(out)["regression"]], fit.regression["estimate"], atol=1e-6)
    written = pd.read_csv("s.csv")
    assert written["group"].tolist() == GROUP.tolist()
    assert_allclose(
        written[["theta", "pv2"]].T, [fit.score()["theta"], fit.plausible_values(2, rng=1)["pv2"]], atol=1e-5
    )
    bank = irt.read_bank("banks.csv", where={"group": "B"})
    assert_allclose(bank.slopes, fit.banks["B"].slopes, atol=1e-6)
    assert bank.prior.sd == pytest.approx(fit.groups.loc["B", "sd"])


def test_a_fortran_group_field_is_used(command, tmp_path):
    codes, rows = GROUP.map({"A": 1, "B": 2, "C": 3}), ANSWERS.astype(int).astype(str).sum(axis=1)
    (file := tmp_path / "a.dat").write_text("".join(f"{k:04} {codes[k]} {row}\n" for k, row in rows.items()))
    _, out, _ = command(
        "calibrate", file, "--fortran", "(4A1,1X,I1,1X,8A1)", "--groups", "group", "--reference", 2, "--json"
    )
    expected = irt.calibrate(ANSWERS, groups=GROUP, reference="B").groups["mean"]
    assert_allclose([row["mean"] for row in json.loads(out)["groups"]], expected, atol=1e-6)
