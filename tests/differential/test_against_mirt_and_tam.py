"""`compare` for groups, covariates and tests of DIF, with live mirt and TAM. With -s, it prints the gaps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from pyirtbridge.validation.engine import find_engine
from tests.differential.samples import sample

pytestmark = pytest.mark.usefixtures("r")

ANSWERS, LABELS = sample(n_items=5, sizes=(250, 250), shifted=1, shift=1)
AGE = pd.DataFrame({"age": np.random.default_rng(5).normal(40 + 3 * (LABELS == "A"), 4)})
BOTH = ["likelihood_ratio", "wald"]


class Altered:
    """mirt, with a change to its reply."""

    name = "altered"

    def __init__(self, change):
        self.change = change

    def calibrate(self, request):
        reply = find_engine("mirt").calibrate(request)
        return replace(reply, table=self.change(reply.table))

    def test_dif(self, request):
        reply = find_engine("mirt").test_dif(request)
        return replace(reply, table=self.change(reply.table))


@pytest.mark.parametrize(
    ("engine", "model", "options"),
    [
        ("mirt", "2PL", {"groups": LABELS, "reference": "B", "free_items": "q1"}),
        ("mirt", "Rasch", {"groups": LABELS}),
        ("mirt", "2PL", {"covariates": AGE}),
        ("mirt", "Rasch", {"covariates": AGE}),
        ("TAM", "2PL", {"groups": LABELS, "reference": "B", "free_items": "q1"}),
        ("TAM", "2PL", {"covariates": AGE}),
        ("TAM", "Rasch", {"covariates": AGE}),
        ("TAM", "PCM", {}),
    ],
)
def test_a_fit_agrees(engine, model, options):
    answers = sample("PCM", 5, (250, 250))[0] if model == "PCM" else ANSWERS
    found = irt.compare(irt.calibrate(answers, model, **options), engines=engine)
    print(engine, model, list(options), found.largest_gap, found.largest_se_gap, found.notes)
    assert (found.passed, found.cause) == (True, None), found
    assert found.se_judged == (engine == "mirt" and (model == "2PL" or "covariates" not in options))
    assert found.se_cause == ("theta_observed" if found.se_judged and "covariates" in options else None)


def test_other_ses_of_a_regression_are_not_excused():
    fit = irt.calibrate(ANSWERS, covariates=AGE)
    found = irt.compare(fit, engines=Altered(lambda table: table.assign(se=table["se"] * 1.03)))
    assert (found.passed, found.se_cause) == (False, None)


def test_dif_agrees_on_real_answers(r, size):
    table = r("data(data.fims.Aus.Jpn.scored, package = 'TAM'); unname(as.matrix(data.fims.Aus.Jpn.scored))")
    answers = pd.DataFrame(table[:, 1 : size(7, -1)]).rename(columns=lambda k: f"q{k + 1}")
    analysis = irt.dif(answers, table[:, -1], tests=BOTH)
    found = irt.compare(analysis, items=size([analysis.anchors[0], analysis.flagged[0]], None))
    print(found)
    assert found.passed
    assert found.largest_gap < 0.02


def test_dif_agrees_for_graded_items_in_three_groups():
    answers, labels = sample("GRM", 4, (400, 400, 400), shifted=1)
    found = irt.compare(irt.dif(answers, labels, "GRM", purify=False), items="q1")
    print(found)
    assert found.passed


def test_another_statistic_fails():
    analysis = irt.dif(ANSWERS, LABELS, "Rasch", purify=False)
    higher = Altered(lambda table: table.assign(likelihood_ratio=table["likelihood_ratio"] + 0.05))
    found = irt.compare(analysis, engines=higher, items="q1")
    assert not found.passed
    assert found.largest_gap == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(
    ("result", "engine", "message"),
    [
        (lambda: irt.calibrate(ANSWERS, groups=LABELS, latent="histogram"), "mirt", "estimated histogram"),
        (lambda: irt.calibrate(ANSWERS, groups=LABELS, covariates=AGE), "TAM", "share coefficients"),
        (lambda: irt.calibrate(ANSWERS, "1PL", groups=LABELS), "TAM", "is set up for"),
        (lambda: irt.calibrate(ANSWERS, prior="normal(1, 1)"), "TAM", "sets the scale"),
        (lambda: irt.dif(ANSWERS, LABELS, tests="mantel_haenszel"), "mirt", "Only likelihood-ratio and Wald"),
        (lambda: irt.dif(ANSWERS, LABELS, item_priors={"a": "lognormal(0, 1)"}), "mirt", "under item priors"),
        (lambda: irt.dif(ANSWERS, LABELS), "TAM", "does not test for DIF"),
    ],
)
def test_what_cannot_be_compared_is_refused(result, engine, message):
    with pytest.raises(irt.InputError, match=message):
        irt.compare(result(), engines=engine)
