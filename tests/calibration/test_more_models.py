"""The NRM, the RSM, the 4PL and blocks with shared steps, beside a naive likelihood and live mirt."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyirtbridge as irt
from pyirtbridge.items import MODELS
from tests.banks import random_table
from tests.calibration import naive
from tests.calibration.test_other_calibrations import DATA, assert_agrees, beside_mirt

LOGIT_PRIORS = {"logit_c": "normal(-1.4, 1)", "logit_d": "normal(3, 1)", "slope": "normal(1.5, 1)"}


def assert_is_the_maximum(fit, objective, x, se):
    information = -naive.hessian(objective, x)
    assert objective(x) == pytest.approx(fit.log_likelihood + fit.log_prior, abs=2e-3)
    assert np.abs(np.linalg.solve(information, naive.gradient(objective, x))).max() < 1e-3
    assert_allclose(se, np.sqrt(np.diag(np.linalg.inv(information))), rtol=2e-3)


def by_pattern(answers):
    patterns = answers.fillna(-1).value_counts()
    return patterns.index.to_frame().to_numpy(), patterns.to_numpy()


@pytest.mark.parametrize("model", ["NRM", "4PL"])
def test_estimates_and_errors_beside_a_naive_likelihood(model):
    answers = naive.simulated(model, 4 if model == "NRM" else 5, 3000, 3, blanks=0.05, categories=(3, 3))[1]
    fit = irt.calibrate(answers, model, item_priors={"a": "normal(1.5, 0.5)"} if model == "4PL" else None)
    patterns, counts = by_pattern(answers)
    likelihood = naive.Likelihood(fit, patterns)
    priors = {"a": stats.norm(1.5, 0.5), "c": stats.beta(5, 17), "d": stats.beta(20, 2)}
    names = np.array([name for _, name in likelihood.labels])

    def objective(x):
        return counts @ likelihood(x) + sum(prior.logpdf(x[names == name]).sum() for name, prior in priors.items())

    assert_is_the_maximum(fit, objective, likelihood.x, fit.table["se"])
    intervals = fit.confint()
    assert ((intervals["lower"] < intervals["estimate"]) & (intervals["estimate"] < intervals["upper"])).all()
    assert intervals.attrs["method"] == ("profile" if model == "4PL" else "wald")


@pytest.mark.parametrize("model", ["RSM", "GRM", "GPCM"])
def test_shared_steps_beside_a_naive_likelihood(model, monkeypatch):
    monkeypatch.setitem(MODELS, model, MODELS[model].in_block())
    answers = naive.simulated("RSM", 4, 1500, 1, blanks=0.05, categories=(4, 4))[1]
    fit = irt.calibrate(answers, model, D=1.7, tolerance=1e-10)
    patterns, counts = by_pattern(answers)
    found, has_slopes = fit.coef(se=True), model != "RSM"

    def objective(x):
        steps = np.array([x[4], x[5], -x[4] - x[5]])
        rows = [
            {"model": "GRM" if model == "GRM" else "GPCM", "a": a, "D": 1.7}
            | {f"b{k + 1}": b + step for k, step in enumerate(steps)}
            for a, b in zip(x[6:] if has_slopes else np.ones(4), x[:4], strict=True)
        ]
        return counts @ naive.by_person(rows, patterns, sd=1.0 if has_slopes else x[6])

    x, se = ([*found[f"{kind}b"], *found[[f"{kind}t1", f"{kind}t2"]].iloc[0]] for kind in ("", "se_"))
    scale = fit.table.query("parameter in ('a', 'sd') and not fixed")
    assert_is_the_maximum(fit, objective, np.array([*x, *scale["estimate"]]), [*se, *scale["se"]])
    assert_allclose(found[["t1", "t2", "t3"]].sum(axis=1), 0, atol=1e-12)
    assert_allclose(fit.bank.intercepts, fit.solution.fit.items.intercepts)


def test_only_ordered_polytomous_items_form_blocks():
    with pytest.raises(irt.InputError, match="NRM items have no category steps"):
        MODELS["NRM"].in_block()


def test_rating_scales_with_unused_categories_or_of_two_lengths():
    answers = naive.simulated("RSM", 6, 600, categories=(4, 4))[1]
    answers[["q1", "q2"]] = answers[["q1", "q2"]].clip(upper=2)
    with pytest.raises(irt.InputError, match=r"'q1', 'q2' end below the 4 categories.*n_categories=4"):
        irt.calibrate(answers, "RSM")
    one, two = (irt.calibrate(answers, "RSM", n_categories=count) for count in (4, {"q1": 3, "q2": 3, "*": 4}))
    assert (one.n_parameters, two.n_parameters, one.problems, two.problems) == (9, 10, (), ())
    assert [fit.coef()["t1"].round(9).nunique() for fit in (one, two)] == [1, 2]
    with pytest.raises(irt.InputError, match="'q1' was answered 0 by everyone"):
        irt.calibrate(answers.assign(q1=0), "RSM", n_categories=4)
    with pytest.raises(irt.InputError, match="nobody in category 4"):
        irt.calibrate(answers, "RSM", n_categories=5)


@pytest.mark.parametrize("seed", range(5))
def test_a_nominal_fit_does_not_depend_on_the_codes(seed):
    answers, rng = naive.simulated("GPCM", 8, 800, seed, categories=(3, 5))[1], np.random.default_rng(seed)
    shuffled = answers.apply(lambda column: rng.permutation(column.max() + 1)[column])
    one, other = (irt.calibrate(table, "NRM") for table in (answers, shuffled))
    assert other.log_likelihood == pytest.approx(one.log_likelihood, abs=2e-3)
    assert set(other.table["status"]) == {"ok"}
    assert "which end of θ is high" in other.notes[0]
    assert other.item_fit["p"].notna().all()
    assert other.item_statistics["item_rest"].isna().all()


def test_ordered_items_set_the_direction_of_theta():
    answers = naive.simulated(["2PL", "GPCM", "GPCM"], 9, 800, categories=(4, 4))[1]
    models = ["2PL", "NRM", "NRM"] * 3
    answers.loc[:, answers.max() > 1] = 3 - answers
    found = irt.calibrate(answers, models).coef()
    assert (found["a"].dropna() > 0).all()
    assert (found["slope3"].dropna() < 0).all()


def test_nested_models():
    answers = naive.simulated("RSM", 5, 800, categories=(4, 4))[1]
    rating, *larger = (irt.calibrate(answers, model) for model in ("RSM", "PCM", "GPCM", "NRM"))
    assert [rating.lr_test(fit).df for fit in larger] == [8, 12, 22]
    assert all(rating.lr_test(fit).p > 0.01 for fit in larger)


@pytest.mark.parametrize("model", ["RSM", "NRM", "4PL"])
@pytest.mark.filterwarnings("ignore::pyirtbridge.calibration.CalibrationWarning")
def test_intervals_cover_the_truth(model, size):
    """The 4PL's true asymptotes are drawn from their priors. `pytest --full -s` prints the figures."""
    rows, is_skewed = [], model == "4PL"
    for seed in range(size(6, 100)):
        rng = np.random.default_rng([seed, 1])
        table = random_table(model, 15, seed, slopes=(0.8, 2.2), categories=(4, 4), D=1.0)
        table = table.assign(c=rng.beta(5, 17, 15), d=rng.beta(20, 2, 15)) if is_skewed else table
        answers = irt.simulate_responses(irt.ItemBank.from_frame(table), rng.normal(size=3000), rng=rng)
        fit = irt.calibrate(answers.mask(rng.random(answers.shape) < 0.1), model, workers=1)
        found = fit.confint(method="wald")
        truth = table.set_index("item").T.to_dict() | {"(latent)": {"sd": 1.0}}
        rows.append(found.assign(truth=[truth[item][name] for item, name in found.index]))
    found = pd.concat(rows)
    covered, errors = found["truth"].between(found["lower"], found["upper"]), found["estimate"] - found["truth"]
    print(f"\n{model}: coverage {covered.mean():.3f}, errors {errors.median():.3f}, {errors.abs().median():.3f}")
    assert covered.mean() == pytest.approx(0.95, abs=size(0.1, 0.03))


@pytest.mark.parametrize("priors", [{"a": "normal(1, 1)"}, {"b": "normal(0, 1)"}, {"slope": "lognormal(0, 1)"}])
def test_priors_that_a_nominal_item_cannot_take(priors):
    with pytest.raises(irt.InputError, match="a nominal item takes only a normal prior"):
        irt.calibrate(naive.simulated("GPCM", 5, 300)[1], "NRM", item_priors=priors)


@pytest.mark.parametrize(
    ("source", "model", "options"),
    [
        (DATA["Science"], "RSM", {}),
        (DATA["Science"], "RSM", {"D": 1.7}),
        (DATA["Science"], "NRM", {}),
        (DATA["Science"], ["RSM", "NRM", "RSM", "GRM"], {"item_priors": {"slope": "normal(1, 2)"}}),
        ("mirt::expand.table(mirt::Bock1997) - 1", "NRM", {}),
        ("replace(mirt::SAT12, mirt::SAT12 == 8, NA)[1:8] - 1", "NRM", {}),
        (DATA["SAT12"] + "[, 1:12]", "4PL", {"item_priors": LOGIT_PRIORS}),
    ],
)
def test_beside_mirt(r, source, model, options):
    fit = irt.calibrate(r(f"as.matrix({source})"), model, tolerance=1e-10, **options)
    assert_agrees(beside_mirt(f"{source[:40]} {model} {list(options)}", fit))


def test_what_mirt_cannot_repeat_is_refused(r):
    with pytest.raises(irt.InputError, match=r"4PL item's beta priors.*logit_d"):
        irt.compare(irt.calibrate(naive.simulated("4PL", 10, 2000)[1], "4PL"))
    with pytest.raises(irt.InputError, match="no prior on the location"):
        irt.compare(irt.calibrate(naive.simulated("RSM", 5, 500)[1], "RSM", item_priors={"b": "normal(0, 2)"}))


def test_a_bank_of_every_model_is_written_and_read_back(tmp_path):
    models = ["4PL", "RSM", "NRM", "RSM", "2PL"] * 2
    answers = naive.simulated(models, 10, 2000, categories=(4, 4))[1]
    fit = irt.calibrate(answers, models)
    irt.write_bank(fit.bank, tmp_path / "bank.csv")
    pd.testing.assert_frame_equal(
        irt.score(irt.read_bank(tmp_path / "bank.csv"), answers), irt.score(fit.bank, answers)
    )
