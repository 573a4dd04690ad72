"""Fixed and equal parameters and blocks, beside a naive likelihood and live mirt."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyirtbridge as irt
from tests.calibration import naive
from tests.calibration.test_more_models import assert_is_the_maximum, by_pattern
from tests.calibration.test_other_calibrations import DATA, assert_agrees, beside_mirt

ITEMS = ["q1", "q2", "q3", "q4"]


def each(name, items=ITEMS):
    return [[(item, name)] for item in items]


def one(name, items=ITEMS):
    return [[(item, name) for item in items]]


def latent(*names, owner="(latent)"):
    return [[(owner, name)] for name in names]


def assert_maximises(fit, answers, free, *, groups=None, log_prior=lambda cells: 0.0):
    """`free` lists the cells of the table that each free parameter sets. In a block, t3 is what sums the steps to 0."""
    table = fit.table.set_index(["item", "parameter"])
    models = dict(zip(fit.bank.names, fit.bank.models, strict=True))
    parts = {"": answers} if groups is None else {f" [{g}]": answers[groups == g] for g in np.unique(groups)}
    parts = {suffix: by_pattern(part) for suffix, part in parts.items()}

    def row(cells, item):
        own = {name: value for (owner, name), value in cells.items() if owner == item}
        if "t1" in own:
            free_steps = {name for cell in free for owner, name in cell if owner == item}
            implied = "t2" if free_steps & {"t1", "t2", "t3"} == {"t1"} and table.loc[(item, "t3"), "fixed"] else "t3"
            own[implied] -= own["t1"] + own["t2"] + own["t3"]
            own = {"a": own["a"]} | {f"b{k}": own["b"] + own[f"t{k}"] for k in (1, 2, 3)}
        return own | {"model": {"Rasch": "2PL", "RSM": "GPCM"}.get(models[item], models[item]), "D": fit.settings["D"]}

    def objective(x):
        cells = table["estimate"].to_dict() | {cell: value for own, value in zip(free, x, strict=True) for cell in own}
        total = log_prior(cells)
        for suffix, (patterns, counts) in parts.items():
            rows = [row(cells, item if item in models else item + suffix) for item in answers]
            mean, sd = (cells.get(("(latent)" + suffix, name), start) for name, start in (("mean", 0), ("sd", 1)))
            total += counts @ naive.by_person(rows, patterns, mean, sd)
        return total

    first = table.loc[[own[0] for own in free]]
    assert (fit.n_parameters, fit.problems) == (len(free), ())
    assert_is_the_maximum(fit, objective, first["estimate"].to_numpy(), first["se"])
    for own in free:
        assert_allclose(
            table.loc[own, ["estimate", "se"]], np.tile(table.loc[own[:1], ["estimate", "se"]], (len(own), 1))
        )


def simulated(model, n_items=4, n_people=1500, seed=1, **options):
    model = "1PL" if model == "Rasch" else model
    return naive.simulated(model, n_items, n_people, seed, **{"categories": (4, 4)} | options)[1]


STEPS = one("t1") + one("t2")
CASES = {
    "a slope": ("2PL", {"fixed": {"a": {"q1": 0.8}}}, each("a", ITEMS[1:]) + each("b") + latent("sd")),
    "a threshold": ("2PL", {"fixed": {"b": {"q2": 0.5}}}, each("a") + each("b", ["q1", "q3", "q4"]) + latent("mean")),
    "equal thresholds": (
        "2PL",
        {"equal": {"b": ["q1", "q3"]}},
        each("a") + one("b", ["q1", "q3"]) + each("b", ["q2", "q4"]),
    ),
    "equal to a fixed one": (
        "2PL",
        {"fixed": {"a": {"q1": 0.9}}, "equal": {"slope": [["q1", "q2"], ["q3", "q4"]]}},
        one("a", ITEMS[2:]) + each("b") + latent("sd"),
    ),
    "one slope, one threshold": ("1PL", {"fixed": {"b": {"q1": 0}}}, one("a") + each("b", ITEMS[1:]) + latent("mean")),
    "guessing": ("3PL", {"fixed": {"c": 0.15}}, each("a") + each("b")),
    "graded": (
        "GRM",
        {"fixed": {"b2": {"q1": 1.5}}, "equal": {"a": "*", "b1": ITEMS[1:]}},
        one("a") + each("b1", ["q1"]) + one("b1", ITEMS[1:]) + each("b2", ITEMS[1:]) + each("b3") + latent("mean"),
    ),
    "partial credit": ("GPCM", {"equal": {"b2": "*"}}, each("a") + each("b1") + one("b2") + each("b3")),
    "graded block": ("GRM", {"blocks": "*"}, each("a") + each("b") + STEPS),
    "two blocks": (
        "GPCM",
        {"blocks": [ITEMS[:2], ITEMS[2:]]},
        each("a") + each("b") + [cell for own in (ITEMS[:2], ITEMS[2:]) for t in ("t1", "t2") for cell in one(t, own)],
    ),
    "the last step": ("GPCM", {"blocks": "*", "fixed": {"t3": 0.6}}, each("a") + each("b") + one("t1") + latent("sd")),
    "every step": (
        "GRM",
        {"blocks": {"agree": ITEMS}, "fixed": {"t1": -1, "t2": 0.1, "t3": 0.9}},
        each("a") + each("b") + latent("sd"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_beside_a_naive_likelihood(case):
    model, options, free = CASES[case]
    answers = simulated("RSM" if "blocks" in options else model)
    fit = irt.calibrate(answers, model, D=1.7, tolerance=1e-11, **options)
    assert_maximises(fit, answers, free)
    table = fit.table.set_index(["parameter", "item"])
    for name, given in options.get("fixed", {}).items():
        for item, value in given.items() if isinstance(given, dict) else dict.fromkeys(ITEMS, given).items():
            assert table.loc[(name, item), ["estimate", "fixed"]].tolist() == [pytest.approx(value, abs=1e-12), True]
    assert "Constraints" in fit.summary()
    assert fit.confint().notna().all(axis=None)


def test_a_prior_counts_each_free_parameter_once():
    answers, prior = simulated("GRM", n_people=300, categories=(3, 3)), stats.norm(0, 0.7)
    options = {"fixed": {"b2": {"q1": 1}}, "equal": {"b1": ITEMS[1:]}, "item_priors": {"b": "normal(0, 0.7)"}}
    located = each("b1", ["q1"]) + one("b1", ITEMS[1:]) + each("b2", ITEMS[1:])
    fit = irt.calibrate(answers, "GRM", tolerance=1e-11, **options)
    free = each("a") + located + latent("mean")
    assert_maximises(fit, answers, free, log_prior=lambda cells: prior.logpdf([cells[own[0]] for own in located]).sum())


VERSIONS = ["q1", "q2", "q3", "q4 [A]", "q4 [B]"]
SECOND = latent("mean", "sd", owner="(latent) [B]")
IN_STEPS = each("b", VERSIONS) + one("t1", VERSIONS) + one("t2", VERSIONS) + SECOND


@pytest.mark.parametrize(
    ("model", "options", "free", "df"),
    [
        ("RSM", {}, IN_STEPS + latent("sd", owner="(latent) [A]"), 1),
        ("GRM", {"blocks": "*"}, IN_STEPS + each("a", VERSIONS), 2),
        (
            "2PL",
            {"equal": {"a": ["q4", "q3"]}, "fixed": {"b": {"q1": 1}}},
            each("a", ITEMS[:2])
            + one("a", VERSIONS[2:])
            + each("b", VERSIONS[1:])
            + SECOND
            + latent("mean", owner="(latent) [A]"),
            1,
        ),
    ],
)
def test_a_free_item_keeps_its_constraints(model, options, free, df):
    answers, groups = simulated("2PL" if model == "2PL" else "RSM"), np.resize(["A", "B"], 1500)
    common, freed = (
        irt.calibrate(answers, model, groups=groups, free_items=items, tolerance=1e-11, **options)
        for items in ([], ["q4"])
    )
    assert_maximises(freed, answers, free, groups=groups)
    assert freed.lr_test(common).df == df
    refitted = common.solution.search.refit(common.solution.fit, ["q4"])
    assert refitted.point.log_likelihood == pytest.approx(freed.log_likelihood, abs=2e-3)


@pytest.mark.parametrize("seed", range(6))
def test_values_that_only_set_the_scale_leave_the_fit_as_it_is(seed):
    rng, model = np.random.default_rng(seed), ["2PL", "GRM", "GPCM"][seed % 3]
    answers, b = simulated(model, 6, 800, seed), "b" if model == "2PL" else "b2"
    free = irt.calibrate(answers, model)
    mean, sd, found = rng.normal(0, 300), np.exp(rng.normal(0, 3)), free.coef()
    ends = mean + sd * found[b][[found[b].idxmin(), found[b].idxmax()]]
    for fixed in ({b: ends}, {b: ends[:1], "a": found["a"][:1] / sd}):
        moved = irt.calibrate(answers, model, fixed=fixed)
        assert (moved.n_parameters, moved.problems) == (free.n_parameters, ())
        assert moved.log_likelihood == pytest.approx(free.log_likelihood, abs=2e-3)
        assert_allclose([(moved.latent.mean - mean) / sd, moved.latent.sd / sd], [0, 1], atol=2e-3)


def test_which_fits_are_nested():
    answers = simulated("RSM", 6, 800)
    halves, thirds = [ITEMS[:3], ["q4", "q5", "q6"]], [ITEMS[:2], ITEMS[2:], ["q5", "q6"]]
    fits = {
        "RSM": irt.calibrate(answers, "RSM"),
        "PCM": irt.calibrate(answers, "PCM"),
        "GPCM": irt.calibrate(answers, "GPCM"),
        "block": irt.calibrate(answers, "GPCM", blocks="*"),
        "halves": irt.calibrate(answers, "GPCM", blocks=halves),
        "thirds": irt.calibrate(answers, "GPCM", blocks=thirds),
        "as RSM": irt.calibrate(answers, "GPCM", blocks="*", equal={"a": "*"}),
        "rescaled": irt.calibrate(answers, "GPCM", fixed={"a": {"q1": 0.1}, "b1": {"q2": 40}}),
        "12": irt.calibrate(answers, "GPCM", equal={"a": ["q1", "q2"]}),
        "123": irt.calibrate(answers, "GPCM", fixed={"a": dict.fromkeys(ITEMS[:3], 2)}),
        "345": irt.calibrate(answers, "GPCM", equal={"a": ["q3", "q4", "q5"]}),
    }
    nested = {("RSM", "block"): 5, ("block", "halves"): 2, ("halves", "GPCM"): 8, ("as RSM", "PCM"): 10}
    nested |= {("PCM", "123"): 3, ("123", "12"): 1, ("12", "rescaled"): 1, ("block", "rescaled"): 10}
    assert {pair: fits[pair[0]].lr_test(fits[pair[1]]).df for pair in nested} == nested
    for smaller, larger in [("halves", "thirds"), ("block", "PCM"), ("345", "12"), ("block", "12")]:
        with pytest.raises(irt.InputError, match="not nested"):
            fits[smaller].lr_test(fits[larger])


def test_guessing_fixed_at_its_edge_is_noted():
    answers = simulated("3PL", 8)
    shared, none, some = (
        irt.calibrate(answers, "3PL", item_priors={"c": None}, **options)
        for options in ({"equal": {"c": "*"}}, {"fixed": {"c": 0}}, {"fixed": {"c": 0.1}})
    )
    assert none.log_likelihood == pytest.approx(irt.calibrate(answers, "2PL").log_likelihood, abs=2e-3)
    assert [len(shared.lr_test(fit).notes) for fit in (none, some)] == [1, 0]
    with pytest.raises(irt.InputError, match="not nested"):
        irt.calibrate(answers, "Rasch").lr_test(some)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("2PL", {"fixed": {"c": 0.2}}, "no item here estimates 'c'. The keys are parameters: a, slope, b, intercept"),
        ("2PL", {"fixed": {"b": {"q9": 0}}}, "names 'q9', but the responses have no such item"),
        ("2PL", {"fixed": {"b": "0"}}, "Give a finite number"),
        ("2PL", {"fixed": {"a": 0}}, "other than 0"),
        ("3PL", {"fixed": {"c": 20}}, "a probability"),
        ("4PL", {"fixed": {"c": 0.6, "d": 0.5}}, "no probability"),
        ("2PL", {"fixed": {"a": {"q1": 1, "q2": 2}}, "equal": {"a": "*"}}, "contradict.*'q2' is fixed at 2.*'q1'"),
        ("1PL", {"fixed": {"a": {"q1": 1, "q2": 2}}}, "contradict"),
        ("2PL", {"fixed": {"a": 1, "slope": 2}}, "contradict"),
        ("Rasch", {"fixed": {"a": {"q2": 2}}}, "held at 1 by its model"),
        ("Rasch", {"fixed": {"a": 2}}, "fixes nothing"),
        (
            "2PL",
            {"fixed": {"b": {"q1": 0}}, "equal": {"intercept": "*"}},
            "'q1' has constraints on both intercept and b",
        ),
        ("2PL", {"fixed": {"a": 1, "b": 0}, "prior": "normal(0, 1)"}, "nothing is left to estimate"),
        ("2PL", {"equal": {"a": ["q1"]}}, "changes nothing"),
        ("2PL", {"equal": {"a": [["q1", "q2"], ["q2", "q3"]]}}, "'q2' in two sets"),
        ("2PL", {"equal": {"a": "*", "b": "*"}, "groups": np.arange(300) % 2, "free_items": "q1"}, "changes nothing"),
        ("GRM", {"fixed": {"b1": {"q1": 1}, "b3": {"q1": 0}}}, "item 'q1' no probability"),
        ("RSM", {"fixed": {"t1": -1, "t2": 0, "t3": 2}}, "t3 follows from the others, as 1"),
        ("2PL", {"blocks": ITEMS}, "a 2PL item that has no category steps"),
        ("2PL", {"blocks": "*"}, "has no items"),
        (["GRM", "GPCM"] * 2, {"blocks": ITEMS}, "mixes the models"),
        ("GRM", {"blocks": {"q1": "A"}}, "takes the items of each block"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(irt.InputError, match=message):
        irt.calibrate(simulated(model, n_people=300), model, **options)


def test_empty_categories_that_a_block_or_fixed_values_place():
    answers = simulated("RSM", 6, 600)
    answers["q1"] = answers["q1"].clip(upper=2)
    with pytest.raises(irt.InputError, match="'q1' end below the 4 categories of other items of block 'A'"):
        irt.calibrate(answers, "GRM", blocks={"A": ITEMS})
    assert irt.calibrate(answers, "GRM", blocks=ITEMS, n_categories=4).problems == ()
    with pytest.raises(irt.InputError, match="'q1' has nobody in category 3"):
        irt.calibrate(answers, "GRM", blocks=[["q1"], ITEMS[1:]], n_categories=4)
    easy = simulated("Rasch", 6, 200).assign(q1=1)
    fit = irt.calibrate(easy, "Rasch", fixed={"b": {"q1": -5, "q2": 0}}, set_aside_constant=True)
    assert (len(fit.bank), fit.problems) == (6, ())


def test_constraints_that_run_against_the_answers_are_problems():
    answers = simulated("RSM", 8, 800)
    with pytest.warns(UserWarning, match="'q3': the answers run against the slope"):
        irt.calibrate(answers.assign(q3=3 - answers["q3"]), "GRM", blocks="*")
    hardest, easiest = answers.mean().idxmin(), answers.mean().idxmax()
    with pytest.warns(UserWarning, match="order of fixed locations"):
        irt.calibrate(answers, "GRM", fixed={"b2": {hardest: -1, easiest: 1}})


@pytest.mark.parametrize(
    ("source", "model", "options"),
    [
        ("LSAT7", "2PL", {"equal": {"a": [["item1", "item2"], ["item4", "item5"]], "intercept": ["item2", "item4"]}}),
        ("LSAT7", "3PL", {"fixed": {"c": 0.15, "a": {"item1": 1}, "intercept": {"item2": 0}}, "D": 1.7}),
        ("Science", "GRM", {"equal": {"a": "*"}, "fixed": {"intercept2": {"item1": 2}}}),
        (
            "Science",
            "GPCM",
            {"equal": {"intercept1": ["item2", "item4"]}, "fixed": {"slope": {"item1": 0.8, "item3": 2}}},
        ),
    ],
)
def test_beside_mirt(r, source, model, options):
    fit = irt.calibrate(np.asarray(r(f"as.matrix({DATA[source]})")), model, tolerance=1e-11, **options)
    assert_agrees(beside_mirt(f"{source} {model} {list(options)}", fit))


def test_a_graded_block_with_one_slope_is_mirts_grsm(r):
    """mirt adds an item's shift to the intercepts, which is a shift of θ only if the slopes are equal."""
    answers = np.asarray(r(f"as.matrix({DATA['Science']})"))
    theirs = r(
        "colnames(x) <- 1:4; equal <- mirt::mirt.model('F = 1-4\nCONSTRAIN = (1-4, a1)');"
        " m <- mirt::mirt(x, equal, 'grsm', TOL = 1e-8, verbose = FALSE,"
        " technical = list(NCYCLES = 5000)); c(m@Fit$logLik, m@Model$nest, mirt::coef(m)[[1]][1])",
        x=answers,
    )
    fit = irt.calibrate(answers, "GRM", blocks="*", equal={"a": "*"}, quadrature="even(-6, 6, 61)")
    print(f"\ngrsm: {np.array([fit.log_likelihood, fit.n_parameters, fit.coef()['a'].iloc[0]]) - theirs}")
    assert_allclose([fit.log_likelihood, fit.n_parameters, fit.coef()["a"].iloc[0]], theirs, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "options"),
    [("2PL", {"fixed": {"b": {"q1": 0}}}), ("RSM", {"blocks": ITEMS[:2]}), ("GRM", {"equal": {"b1": "*"}})],
)
def test_compare_refuses_what_it_cannot_pass_on(r, model, options):
    with pytest.raises(irt.InputError, match=r"cannot repeat a calibration with (blocks|a constraint on b)"):
        irt.compare(irt.calibrate(simulated(model, n_people=300), model, **options))


def test_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = simulated(["3PL", "RSM"], 6, 600).set_axis(["mc1", "e1", "mc2", "e2", "mc3", "e3"], axis=1)
    answers.rename_axis("id").to_csv("answers.csv")
    options = ["--model", "3PL,e*=GRM", "--fix", "c=0.2", "--fix", "mc1:b=-1", "--equal", "mc*,e1:a", "--block", "e*"]
    code, out, _ = command("calibrate", "answers.csv", *options, "-o", "bank.csv")
    stated = {"fixed": {"c": 0.2, "b": {"mc1": -1}}, "equal": {"a": ["mc1", "mc2", "mc3", "e1"]}, "blocks": "*"}
    fit = irt.calibrate(answers, ["3PL", "GRM"] * 3, **stated)
    assert (code, out.strip()) == (0, fit.summary())
    pd.testing.assert_frame_equal(irt.score(irt.read_bank("bank.csv"), answers), irt.score(fit.bank, answers))
    assert json.loads(fit.to_json())["settings"]["blocks"] == {"1": ["e1", "e2", "e3"]}
    for wrong in (["--fix", "c"], ["--equal", "a=mc1"], ["--fix", "x*:a=1"]):
        assert command("calibrate", "answers.csv", "--model", "3PL,e*=GRM", *wrong)[0] == 2
