"""Every verb refuses a default, a bound or a cut that lies nowhere near the items, and its advice works."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyirtbridge as irt
from pyirtbridge.cat import Design
from tests import reference
from tests.banks import random_table

TABLE = random_table("2PL", 8, 3)
T_TABLE = TABLE.assign(a=TABLE["a"] / 10, b=50 + 10 * TABLE["b"])
STANDARD, T_SCORES = irt.ItemBank.from_frame(TABLE), irt.ItemBank.from_frame(T_TABLE)
PRIOR = irt.Normal(50, 10)
WITH_PRIOR = T_SCORES.replace(prior=PRIOR)
ANSWERS = irt.simulate_responses(STANDARD, np.linspace(-1, 1, 30), rng=1)


def simulate(bank, prior=None, **design):
    return irt.cat.simulate(bank, Design(length=3, prior=prior, **design), [45, 55], rng=1)


def study(bank):
    return irt.study(bank, ANSWERS, bank, ANSWERS, design=Design(length=8), population=PRIOR, replications=2, rng=1)


# Each verb, and the options that its message offers in place of a prior in the bank.
VERBS = {
    "score": (lambda bank, **own: irt.score(bank, ANSWERS, **own), {"prior": PRIOR}),
    "map": (lambda bank, **own: irt.score(bank, ANSWERS, "map", **own), {"prior": PRIOR}),
    "interval": (lambda bank, **own: irt.posterior_interval(bank, ANSWERS, **own), {"prior": PRIOR}),
    "plausible values": (lambda bank, **own: irt.plausible_values(bank, ANSWERS, rng=1, **own), {"prior": PRIOR}),
    "person fit": (lambda bank, **own: irt.person_fit(bank, ANSWERS, "map", **own), {"prior": PRIOR}),
    "sum scores": (irt.sum_score_table, {"prior": PRIOR}),
    "bias": (lambda bank, **own: irt.bias(bank, 50, "map", **own), {"prior": PRIOR}),
    "audit": (irt.audit, {"theta": [40, 60], "population": PRIOR, "prior": PRIOR}),
    "cat": (simulate, {"prior": PRIOR}),
    "cat's start": (lambda bank, **own: simulate(bank, interim="wle", final="wle", **own), {"prior": PRIOR}),
    "cat's likelihood": (
        lambda bank, **own: simulate(bank, PRIOR, selection="likelihood_kl", **own),
        {"bounds": (10, 90)},
    ),
    "assemble": (lambda bank, **own: irt.assemble(bank, 3, **own), {"population": PRIOR}),
    "study": (study, {}),
}


@pytest.mark.parametrize("name", VERBS)
def test_the_default_prior_is_refused_on_another_scale(name):
    verb, options = VERBS[name]
    with pytest.raises(irt.InputError, match=r"normal\(0, 1\), lies nowhere near the items") as error:
        verb(T_SCORES)
    assert all(f"--{option}" in str(error.value) for option in options)
    assert str(verb(WITH_PRIOR))
    if options:
        assert str(verb(T_SCORES, **options))


def test_a_stated_prior_is_honoured_wherever_it_lies():
    expected = reference.score(T_TABLE, ANSWERS, "eap", prior=(0.0, 1.0))["theta"]
    assert_allclose(irt.score(T_SCORES, ANSWERS, prior="normal(0, 1)")["theta"], expected, atol=1e-6)
    assert_allclose(irt.score(T_SCORES.replace(prior="normal(0, 1)"), ANSWERS)["theta"], expected, atol=1e-6)


def test_what_uses_no_prior_needs_none():
    assert_allclose(
        irt.score(T_SCORES, ANSWERS, "wle")["theta"], 50 + 10 * reference.score(TABLE, ANSWERS, "wle")["theta"]
    )
    best = TABLE["item"][np.argmax([reference.sums(TABLE[k : k + 1], [1], [0.2])["expected"].item() for k in range(8)])]
    form = irt.assemble(T_SCORES, 1, cut=52)
    assert form.bank.names == (best,)
    assert form.plot().axes


def test_an_adaptive_audit_keeps_the_designs_prior_for_every_method():
    design = Design(length=3, prior=PRIOR, interim="ml", infinite="map")
    result = irt.audit(T_SCORES, 50, ["ml", "eap"], design=design, population=[50], replications=100, rng=1)
    assert list(result.overall["prior"][:2]) == ["", "normal(50, 10)"]


def test_a_few_flat_items_do_not_hide_the_scale_or_move_it():
    flat = {"a": [0.001, *T_TABLE["a"][1:]], "b": [-300, *T_TABLE["b"][1:]]}
    with pytest.raises(irt.InputError, match="nowhere near"):
        irt.score(irt.ItemBank.from_frame(T_TABLE.assign(**flat)), ANSWERS)
    bank = irt.ItemBank.from_frame(TABLE.assign(b=[300, *TABLE["b"][1:]]))
    assert irt.score(bank, ANSWERS).attrs["settings"]["prior"] == "normal(0, 1)"


@pytest.mark.parametrize(
    ("call", "option"),
    [
        (lambda: irt.score(STANDARD, ANSWERS, bounds=(200, 800), scale=(500, 100)), "bounds"),
        (lambda: irt.score(STANDARD, ANSWERS, "ml", bounds=(20, np.inf)), "bounds"),
        (lambda: irt.score(WITH_PRIOR, ANSWERS, "ml", bounds=(-4, 4)), "bounds"),
        (lambda: irt.score(WITH_PRIOR, ANSWERS, "ml", like="catR"), "bounds"),
        (lambda: irt.score(WITH_PRIOR, ANSWERS, like="mirt"), "quadrature"),
        (lambda: irt.sum_score_table(WITH_PRIOR, quadrature="even(-4, 4, 41)"), "quadrature"),
        (lambda: simulate(WITH_PRIOR, interim="ml", final="ml", selection="posterior_kl", like="mirt"), "quadrature"),
        (lambda: simulate(STANDARD, cut=[0, 50]), "cut"),
        (lambda: irt.audit(STANDARD, cut=12), "cut"),
        (lambda: irt.audit(WITH_PRIOR, cut=0), "cut"),
        (lambda: irt.assemble(STANDARD, 3, cut=50), "cut"),
        (lambda: irt.assemble(WITH_PRIOR, 3, theta=[-1, 0, 1]), "theta"),
        (lambda: irt.assemble(WITH_PRIOR, 3, target={0: 2}), "target"),
    ],
)
def test_a_bound_a_grid_or_a_cut_on_another_scale_is_refused(call, option):
    with pytest.raises(irt.InputError, match=rf"nowhere near the items.*\(--{option}\)"):
        call()


def test_a_cut_within_a_stated_prior_is_near_enough():
    with pytest.raises(irt.InputError, match="nowhere near"):
        irt.assemble(T_SCORES, 3, cut=85)
    assert irt.assemble(WITH_PRIOR, 3, cut=85).settings["theta"] == [85]


def test_another_programs_conventions_serve_with_a_grid_on_the_items_scale():
    ours = irt.score(WITH_PRIOR, ANSWERS, like="mirt", quadrature="even(-10, 110, 121)")["theta"]
    assert_allclose(ours, 50 + 10 * reference.score(TABLE, ANSWERS, "eap")["theta"], atol=1e-5)


@pytest.mark.parametrize(
    ("verb", "remedy"),
    [
        (["simulate"], ["--population", "normal(50, 10)"]),
        (["simulate"], ["--theta", "50"]),
        (["bias"], ["--theta", "50"]),
        (["sum-score-table"], ["--prior", "normal(50, 10)"]),
        (["cat", "next", "--length", "3"], ["--prior", "normal(50, 10)"]),
    ],
)
def test_the_commands_name_a_flag_that_works(verb, remedy, command, tmp_path):
    T_TABLE.to_csv(bank := tmp_path / "bank.csv", index=False)
    code, _, error = command(*verb, bank)
    assert (code, remedy[0] in error) == (2, True)
    assert command(*verb, bank, *remedy)[0] == 0
