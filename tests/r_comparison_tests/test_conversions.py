import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyirtbridge as irt
from r_comparison import conversions
from r_comparison.conversions import from_catr, from_mirt, read_rds, to_catr, to_mirt
from r_comparison.parameters import keyed_upward
from tests.banks import MODELS, random_bank

THETA = np.array([-2.3, 0.4, 1.7])
LSAT7 = "expand.table(LSAT7)"
SAT12 = "key2binary(SAT12, c(1,4,5,2,3,1,2,1,3,1,2,4,2,1,5,3,4,4,1,4,3,3,4,1,3,5,1,3,1,5,4,5))[, 1:6]"


@pytest.fixture
def saved(r, tmp_path):
    """Save the value of R code, with mirt attached, and return the file."""

    def save(code):
        path = tmp_path / "saved.rds"
        quick = "fit <- function(...) mirt(..., verbose = FALSE, TOL = 0.05)"
        r(f"suppressMessages(library(mirt)); {quick}; saveRDS(suppressMessages({{{code}}}), path)", path=path)
        return path

    return save


def side_by_side(bank):
    """Probabilities in the layout of mirt's probtrace."""
    return bank.probabilities(THETA)[:, np.arange(bank.slopes.shape[1]) < bank.n_categories[:, None]]


@pytest.mark.parametrize(
    ("fit", "models"),
    [
        (f"fit({LSAT7}, 1, 'Rasch')", {"1PL"}),
        (f"fit({SAT12}, 1, rep(c('2PL', '3PL', '4PL'), 2), SE = TRUE)", {"2PL", "3PL", "4PL"}),
        ("fit(Science, 1, c('graded', 'gpcm', 'nominal', 'gpcmIRT'))", {"GRM", "GPCM", "NRM"}),
        ("fit(Science, 1, 'Rasch')", {"PCM"}),
        ("fit(Science, 1, 'rsm')", {"RSM"}),
        ("fit(Science, 1, 'grsm')", {"GRM"}),
        ("fit(Science, 1, 'grsmIRT')", {"GRM"}),
        ("fit(Science, 1, 'gpcm', gpcm_mats = rep(list(matrix(c(0, 1, 1, 3))), 4))", {"NRM"}),
    ],
)
@pytest.mark.filterwarnings("ignore:R.")
def test_a_fitted_model_scores_its_own_data_as_mirt_does(r, saved, fit, models):
    path = saved(fit)
    bank = from_mirt(path)
    theirs = r(
        """model <- readRDS(path); data <- extract.mirt(model, "data")
        list(p = probtrace(model, matrix(theta)), data = data, names = colnames(data), eap = fscores(model))""",
        path=path,
        theta=THETA,
    )
    assert set(bank.models) == models
    assert list(bank.names) == theirs["names"]
    np.testing.assert_allclose(side_by_side(bank), theirs["p"], atol=1e-12)
    ours = irt.score(bank, theirs["data"], method="eap", like="mirt")  # with the bank's prior and codes
    np.testing.assert_allclose(ours["theta"], theirs["eap"][:, 0], atol=1e-10)


def test_a_group_must_be_named_and_brings_its_own_prior(r, saved):
    path = saved(
        """multipleGroup(Science, 1, rep(c("x", "y"), each = 196), verbose = FALSE, TOL = 0.05,
        invariance = c(colnames(Science), "free_means", "free_var"))"""
    )
    with pytest.raises(irt.InputError, match="groups x, y"):
        from_mirt(path)
    mean, variance = r("coef(readRDS(path))$y$GroupPars[1, ]", path=path)
    assert mean != 0
    assert from_mirt(path, group="y").prior == irt.Normal(mean, np.sqrt(variance))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("mirt(Science, 2, TOL = NaN, verbose = FALSE)", "2 dimensions"),
        (f"fit({LSAT7}, 1, 'ideal')", "'Item.1' is of mirt's class 'ideal'"),
        ("fit(Science, 1, covdata = data.frame(x = 1:392 %% 2), formula = ~x)", "latent regression"),
        ("lm(dist ~ speed, cars)", "neither a fitted mirt model nor a table of item parameters"),
        ("cbind(1:3, 0, 0, 1)", "no D"),
        ("data.frame(X1 = 1, X2 = 0, X3 = 0, X4 = 'x')", "only the items' parameters"),
        ("cbind(1, -1, 0)", "Name catR's model"),
    ],
)
def test_what_cannot_be_converted_is_refused(saved, code, message):
    with pytest.raises(irt.InputError, match=message):
        read_rds(saved(code))


def test_a_file_that_is_not_rds_is_refused(r, tmp_path):
    (tmp_path / "text.rds").write_text("item,a,b")
    with pytest.raises(irt.InputError, match="saveRDS"):
        read_rds(tmp_path / "text.rds")


def test_a_bank_survives_a_trip_through_mirt(r, tmp_path):
    table = random_bank("mixed", 18, reverse=0.3).to_frame()
    table.loc[:2, "item"] = ['"); stop("run', "θ `x`", "GROUP"]
    bank = irt.ItemBank.from_frame(table).replace(first_category=np.arange(18) % 2, prior="normal(0.5, 1.25)")
    path = tmp_path / "it's a model.rds"
    to_mirt(bank, path)
    back = from_mirt(path)
    assert (back.names, back.prior) == (bank.names, bank.prior)
    np.testing.assert_array_equal(back.first_category, bank.first_category)
    np.testing.assert_allclose(back.probabilities(THETA), bank.probabilities(THETA), atol=1e-14)
    answers = irt.simulate_responses(bank, THETA, rng=0)
    theirs = r("mirt::fscores(readRDS(path), response.pattern = x)", path=path, x=answers.to_numpy(float))
    np.testing.assert_allclose(irt.score(bank, answers, like="mirt")[["theta", "se"]], theirs, atol=1e-10)


def test_an_export_does_not_guess_the_category_codes(tmp_path):
    with pytest.raises(irt.InputError, match="first_category"):
        to_mirt(random_bank("GRM").replace(first_category=None), tmp_path / "model.rds")


def test_a_wrong_conversion_is_caught_and_writes_nothing(r, tmp_path, monkeypatch):
    right = conversions.mirt_items
    monkeypatch.setattr(conversions, "mirt_items", lambda bank: right(bank) | {"slopes": bank.slopes * 1.001})
    with pytest.raises(irt.EngineError, match="differ from mirt's"):
        to_mirt(random_bank(), tmp_path / "model.rds")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("model", [None, "GRM", "MGRM", "GPCM", "PCM", "RSM", "NRM"])
def test_a_catr_matrix_keeps_catrs_probabilities(catr, tmp_path, model):
    path = tmp_path / "items.rds"
    theirs = catr(
        """it <- if (is.null(model)) catR::genDichoMatrix(6, model = "4PL") else catR::genPolyMatrix(6, 5, model)
        saveRDS(it, path)
        list(it = as.matrix(it), p = catR::Pi(0.4, as.matrix(it), model = model, D = 1.702)$Pi)""",
        model=model,
        path=path,
    )
    for bank in (from_catr(theirs["it"], model=model, D=1.702), read_rds(path, model=model, D=1.702)):
        ours = bank.probabilities(0.4)
        np.testing.assert_allclose(ours if model else ours[:, 1], np.nan_to_num(theirs["p"]), atol=1e-14)


def test_a_bank_survives_a_catr_file(r, tmp_path):
    bank = random_bank(["2PL", "GRM"], 6)
    to_catr(bank, tmp_path / "items.rds")
    back = read_rds(tmp_path / "items.rds")
    assert back.names == bank.names
    np.testing.assert_allclose(back.probabilities(THETA), bank.probabilities(THETA), atol=1e-14)
    with pytest.raises(irt.InputError, match=r"says that D is 1\.0, not 1\.7"):
        read_rds(tmp_path / "items.rds", D=1.7)


@given(st.sampled_from([*MODELS, ("2PL", "GRM"), ("2PL", "RSM", "NRM")]), st.integers(0, 999))
def test_a_bank_survives_a_catr_matrix(models, seed):
    bank = random_bank(models, 5, seed, reverse=0.3)
    matrix, model, D = to_catr(bank)
    back = from_catr(pd.DataFrame(matrix, index=bank.names), model=model, D=D)
    assert back.names == bank.names
    np.testing.assert_allclose(back.probabilities(THETA), bank.probabilities(THETA), atol=1e-12)


@given(st.integers(0, 999))
def test_keying_upward_keeps_the_likelihood(seed):
    bank = random_bank("mixed", 9, seed, reverse=0.5)
    codes = np.random.default_rng(seed).integers(-1, bank.n_categories, (4, 9)).astype(np.int8)
    upward, recoded = keyed_upward(bank, codes)
    assert not (np.diff(upward.slopes) < 0).any()
    theta, items = np.full(codes.shape, 0.7), np.arange(9)
    np.testing.assert_allclose(
        upward.evaluate("log_p", theta, items, recoded), bank.evaluate("log_p", theta, items, codes), atol=1e-12
    )


@pytest.mark.parametrize("program", ["mirt", "catR"])
def test_the_command_line_exports_a_bank_and_scores_with_the_export(r, command, tmp_path, program):
    items, answers, saved = irt.examples.path("items.csv"), irt.examples.path("answers.csv"), tmp_path / "items.rds"
    assert command("r", "export", items, "-o", saved, "--program", program)[0] == 0
    for name, bank in (("csv", items), ("rds", saved)):
        assert command("score", bank, answers, "-o", tmp_path / f"{name}.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "csv.csv"), pd.read_csv(tmp_path / "rds.csv"), atol=1e-10)


def test_read_bank_reads_a_bare_catr_matrix_with_its_model_and_d(saved):
    bank = irt.read_bank(saved("rbind(c(1, -1, 0.2, 0.9), c(2, -1, 0, NA))"), model="GRM", D=1.7)
    assert (bank.models, bank.n_categories.tolist(), bank.slopes[1, 1]) == (("GRM", "GRM"), [4, 3], 3.4)


@pytest.mark.parametrize("program", ["mirt", "catR"])
@pytest.mark.parametrize("names", [["1", "2", "3"], ["GroupPars", "NA", "é 'x'"]])
def test_names_that_mean_something_to_r_survive(r, tmp_path, program, names):
    bank = irt.ItemBank.from_frame(random_bank("2PL", 3, 1).to_frame().assign(item=names))
    conversions.write_rds(bank, tmp_path / "bank.rds", program=program)
    assert list(irt.read_bank(tmp_path / "bank.rds").names) == names


def test_what_is_no_bank_or_no_matrix_is_refused():
    for convert in (lambda: to_catr("a.csv"), lambda: to_mirt("a.csv", "a.rds"), lambda: from_catr(np.ones((2, 4, 2)))):
        with pytest.raises(irt.InputError):
            convert()
