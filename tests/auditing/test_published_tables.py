"""Sum-score tables, robust estimates and person fit, against other programs and published tables."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from r_comparison.conversions import to_mirt
from r_comparison.parameters import catr_matrix
from tests.banks import random_bank

SHORT_FORMS = {"4a": ["04", "06", "29", "41"], "8a": ["04", "05", "06", "09", "17", "22", "29", "41"]}


@pytest.mark.parametrize("model", ["2pl", "gpcm"])
def test_flexmirts_tables(real, model):
    folder = real / "flexmirt-sum-scores"
    bank = irt.read_bank(folder / f"{model}_items.csv", D=1, model=model)
    printed, ours = pd.read_csv(folder / f"{model}_table.csv"), irt.sum_score_table(bank, like="flexMIRT")
    assert list(ours["sum_score"]) == list(printed["score"])
    np.testing.assert_allclose(ours["theta"], printed["eap"], rtol=0, atol=5.1e-4)
    np.testing.assert_allclose(ours["probability"], printed["prob"], rtol=0, atol=1e-7)
    if "sd" in printed:
        np.testing.assert_allclose(ours["se"], printed["sd"], rtol=0, atol=5.1e-4)


@pytest.mark.parametrize(("form", "gap"), [("4a", 0.05), ("8a", 0.13)])
def test_promis_tables_from_the_command_line(real, command, tmp_path, form, gap):
    folder = real / "promis-depression"
    items = pd.read_csv(folder / "depression_items.csv", index_col=0)
    items.set_axis(["item", "a", "b1", "b2", "b3", "b4"], axis=1).to_csv(bank := tmp_path / "bank.csv", index=False)
    names = ",".join(f"EDDEP{number}" for number in SHORT_FORMS[form])
    options = ["--D", 1, "--model", "GRM", "--first-category", 1, "--quadrature", "even(-4.5, 4.5, 91)"]
    code, printed, _ = command("sum-score-table", bank, "--items", names, "--scale", "50,10", *options)
    ours, published = pd.read_csv(StringIO(printed)), pd.read_csv(folder / f"depression_{form}_table.csv")
    assert code == 0
    assert list(ours["sum_score"]) == list(published["raw"])
    np.testing.assert_allclose(ours["theta"], published["t_score"], rtol=0, atol=gap)
    mistyped = published.loc[(ours["se"] - published["se"]).abs() > gap, "raw"]
    assert list(mistyped) == ([20] if form == "4a" else [])


def test_the_command_names_the_items_to_reverse(command, tmp_path):
    (bank := tmp_path / "bank.csv").write_text("item,a,b,D\nhappy,-1,0,1\nsad,1,0,1\n")
    assert "Reverse these items before summing: 'happy'" in command("sum-score-table", bank, "--reverse=happy")[2]
    assert command("sum-score-table", bank, "--bounds", "-4,4")[0] == 2


@pytest.mark.parametrize("models", ["3PL", ("2PL", "GRM", "GPCM")])
def test_mirts_eapsum_and_zh(r, tmp_path, models):
    bank = random_bank(models, 12)
    answers = irt.simulate_responses(bank, np.linspace(-3, 3, 200), rng=1)
    ours = irt.score(bank, answers, "eap_sum", like="mirt")
    to_mirt(bank, path := tmp_path / "model.rds")
    theirs = r(
        """
        model <- readRDS(path)
        scores <- mirt::fscores(model, method = "EAPsum", response.pattern = x, verbose = FALSE)
        colnames(x) <- mirt::extract.mirt(model, "itemnames")
        fitted <- mirt::mirt(x, 1, itemtype = mirt::extract.mirt(model, "itemtype"), pars = mirt::mod2values(model),
                             TOL = NaN, verbose = FALSE)
        list(scores = unclass(scores)[, c("F1", "SE_F1")], zh = mirt::personfit(fitted, Theta = matrix(theta))$Zh)
        """,
        path=str(path),
        x=answers.to_numpy(),
        theta=ours["theta"].to_numpy(),
    )
    np.testing.assert_allclose(ours[["theta", "se"]], theirs["scores"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(irt.person_fit(bank, answers, theta=ours["theta"])["lz"], theirs["zh"], atol=2e-6)


@pytest.mark.parametrize(("method", "weight", "tuning"), [("huber", "Huber", 1.0), ("biweight", "Tukey", 4.0)])
@pytest.mark.parametrize("model", ["2PL", "3PL"])
def test_catrs_robust_estimates(catr, model, method, weight, tuning):
    bank = random_bank(model, 30, slopes=(0.4, 1.0))
    answers = irt.simulate_responses(bank, np.linspace(-1.5, 1.5, 60), rng=1).to_numpy()
    matrix, _, D = catr_matrix(bank)
    theirs = catr(
        """
        t(apply(x, 1, function(row) {
          theta <- catR::thetaEst(it, row, D = D, method = "ROB", weight = weight, tuCo = k)
          c(theta, catR::semTheta(theta, it, row, D = D, method = "ROB", weight = weight, tuCo = k))
        }))
        """,
        it=matrix,
        x=answers,
        D=D,
        weight=weight,
        k=tuning,
    )
    ours = irt.score(bank, answers, method, like="catR")
    single = (ours["status"] == "ok").to_numpy()  # of several roots, catR takes any
    assert D == 1
    assert single.mean() > 0.8
    np.testing.assert_allclose(ours.loc[single, ["theta", "se"]], theirs[single], rtol=0, atol=1.3e-4)
