"""Distractors, infit, outfit and Q3 beside naive formulas, mirt and TAM. `pytest --full -s` prints the alarm rates."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyirtbridge as irt
from tests import reference
from tests.banks import random_bank, random_table

SAT12_KEY = "14523121312421534414334135131545"


def simulated(models="3PL", n_items=20, n_people=1000, seed=0, blanks=0.0, **options):
    rng, bank = np.random.default_rng(seed), random_bank(models, n_items, seed, **options)
    answers = irt.simulate_responses(bank, rng.normal(size=n_people), rng=rng)
    return bank, answers.mask(rng.random(answers.shape) < blanks)


def as_options(answers, seed=0):
    """Raw options and their key. A wrong answer is one of the three others, which are unequally attractive."""
    rng = np.random.default_rng(seed)
    key = rng.integers(4, size=answers.shape[1])
    chosen = (key + np.where(answers == 1, 0, rng.choice([1, 2, 3], answers.shape, p=[0.6, 0.3, 0.1]))) % 4
    letters = np.array(list("ABCD"))
    return pd.DataFrame(letters[chosen], columns=answers.columns).mask(answers.isna()), "".join(letters[key])


def miskeyed(key, item):
    return key[:item] + "ABCD"[("ABCD".index(key[item]) + 1) % 4] + key[item + 1 :]


def as_long(table):
    cells = table.melt(ignore_index=False)
    return irt.LongResponses(cells.index, cells["variable"], cells["value"])


@pytest.mark.parametrize("blanks", [0, 0.3])
def test_distractors_beside_naive_correlations(blanks):
    answers = simulated(n_items=8, n_people=300, blanks=blanks)[1]
    raw, key = as_options(answers)
    found = irt.check_items(raw, key=key)
    assert found.options["n"].sum() == raw.count().sum()
    for row in found.options.itertuples():
        others = answers.drop(columns=row.item)
        rest = (others - others.mean()).mean(axis=1) if blanks else others.sum(axis=1)
        both = raw[row.item].notna() & rest.notna()
        chose = raw[row.item][both] == row.option
        r, p = stats.pointbiserialr(chose, rest[both])[0], chose.mean()
        assert row.point_biserial == pytest.approx(r)
        assert row.biserial == pytest.approx(r * np.sqrt(p * (1 - p)) / stats.norm.pdf(stats.norm.ppf(p)))
        assert row.share == pytest.approx((raw[row.item].dropna() == row.option).mean())
    assert_allclose(found.table["biserial"], found.options.query("is_key")["biserial"])
    pd.testing.assert_frame_equal(irt.check_items(as_long(raw), key=key).options, found.options)


@pytest.mark.parametrize("seed", range(3))
def test_residual_statistics_beside_naive_formulas(seed):
    table = random_table("mixed", 12, seed, reverse=0.2, categories=(3, 5))
    bank, answers = simulated("mixed", 12, 200, seed, blanks=0.3, reverse=0.2, categories=(3, 5))
    found, theta = irt.check_items(answers, bank), irt.score(bank, answers, "wle")["theta"].to_numpy()
    residuals = {}
    for row in table.query("model != 'NRM'").to_dict("records"):
        p = reference.curves(row, theta)[0]
        points = np.arange(len(p))[:, None]
        mean = (p * points).sum(axis=0)
        residual = residuals[row["item"]] = (answers[row["item"]] - mean) * np.sign(row["a"])
        variance = (p * (points - mean) ** 2).sum(axis=0)[residual.notna()]
        own = found.table.set_index("item").loc[row["item"]]
        assert own["infit"] == pytest.approx((residual**2).sum() / variance.sum())
        assert own["outfit"] == pytest.approx((residual.dropna() ** 2 / variance).mean())
    q3 = pd.DataFrame(residuals).corr()
    assert len(found.pairs) == 55
    assert_allclose(found.pairs["q3"], [q3.loc[pair.first, pair.second] for pair in found.pairs.itertuples()])
    assert found.mean_q3 == pytest.approx((q3.to_numpy().sum() - 11) / 110)
    assert "'q9'" in found.notes[0]
    pd.testing.assert_frame_equal(irt.check_items(as_long(answers), bank, workers=1).pairs, found.pairs)


def test_mean_squares_and_q3_in_mirt(r):
    answers = r("as.matrix(mirt::Science - 1)")
    fit = irt.calibrate(answers, "GRM", tolerance=1e-11)
    theirs = r(
        """suppressMessages(library(mirt)); colnames(x) <- 1:4
        fit <- mirt(x, 1, TOL = 1e-8, verbose = FALSE)
        list(fit = as.matrix(itemfit(fit, "infit", method = "EAP")[c("infit", "z.infit", "outfit", "z.outfit")]),
             q3 = unclass(residuals(fit, type = "Q3", method = "EAP", verbose = FALSE)))""",
        x=answers,
    )
    found = irt.check_items(answers, fit, method="eap")
    assert_allclose(found.table[["infit", "infit_z", "outfit", "outfit_z"]], theirs["fit"], rtol=1e-3)
    first, second = (fit.bank.locate(found.pairs[name].tolist()) for name in ("first", "second"))
    assert_allclose(found.pairs["q3"], theirs["q3"][first, second], atol=1e-4)


def test_sat12_in_mirt_and_tam_and_its_known_wrong_key(r):
    raw = r("as.matrix(mirt::SAT12)")
    found = irt.check_items(raw, key=SAT12_KEY, omit=8, omit_as="wrong")
    assert found.table.set_index("item")["likely_key"].dropna().to_dict() == {"item32": "3"}  # as mirt's manual says
    assert len(found.findings) == 1
    assert "whole key" in irt.check_items(raw, key=SAT12_KEY[1:] + "1", not_presented=8).findings[0]
    scored = (raw == np.array(list(SAT12_KEY), dtype=int)).astype(float)
    theirs = r("colnames(x) <- 1:32; mirt::itemstats(x)$itemstats$total.r_if_rm", x=scored)
    assert_allclose(found.table["point_biserial"], theirs)
    theirs = r(
        "subset(TAM::tam.ctt(data.frame(x), rowSums(y[, -32]), progress = FALSE), item == 'X32')$rpb.WLE",
        x=raw,
        y=scored,
    )
    assert_allclose(found.options.query("item == 'item32'")["point_biserial"], theirs, rtol=1e-6)


def test_each_planted_fault_is_named():
    bank, answers = simulated("2PL", 30)
    assert irt.check_items(answers, bank).passed
    answers["q5"] = np.random.default_rng(1).permutation(answers["q5"])
    answers.loc[:600, "q8"] = answers["q9"]
    raw, key = as_options(answers)
    found = irt.check_items(raw, bank, key=miskeyed(key, 2))
    table = found.table.set_index("item")
    assert table["likely_key"].dropna().to_dict() == {"q3": key[2]}
    assert table.loc[["q3", "q5"], "misfit"].all()
    assert found.pairs.query("flagged").iloc[0][["first", "second"]].tolist() == ["q8", "q9"]
    assert list(found.report().charts) == ["options", "options 2", "fit", "q3"]
    assert "Likely wrong key" in found.to_html()


def test_a_key_that_nobody_chose():
    raw, key = as_options(simulated()[1])
    found = irt.check_items(raw, key="E" + key[1:])
    assert found.table["likely_key"][0] == key[0]
    assert found.notes == ("Nobody chose the key of 'q1'.",)


def test_a_shifted_key_and_too_few_people_do_not_pass():
    bank, answers = simulated()
    raw, key = as_options(answers)
    assert "whole key may be wrong" in irt.check_items(raw, key=key[1:] + "A").findings[0]
    assert "No item has 20 answers" in irt.check_items(answers[:5], bank).findings[0]


def test_a_reverse_keyed_item_is_not_dependent():
    answers, bank = (irt.examples.path(f"graded_{name}.csv") for name in ("answers", "items"))
    assert irt.check_items(answers, irt.read_bank(bank)).passed


def names_a_key(raw, key):
    return irt.check_items(raw, key=key).table["likely_key"].notna().any()


@pytest.mark.parametrize(
    ("model", "n_items", "n_people"), [("3PL", 30, 200), ("3PL", 30, 2000), ("2PL", 6, 2000), ("GRM", 20, 500)]
)
def test_alarm_rates(model, n_items, n_people, size):
    runs, rows = size(5, 200), []
    for seed in range(runs):
        bank, answers = simulated(model, n_items, n_people, seed, categories=(4, 4))
        found = irt.check_items(answers, bank)
        rows.append({"misfit": found.table["misfit"].any(), "q3": found.pairs["flagged"].any()})
        if model == "GRM":  # partial knowledge: the second-best option draws able people too
            rows[-1]["key"] = names_a_key(answers + 1, "4" * n_items)
            continue
        raw, key = as_options(answers, seed)
        rows[-1] |= {
            "key": names_a_key(raw, key),
            "key of unrelated items": names_a_key(raw.apply(np.random.default_rng(seed).permutation), key),
            "power": irt.check_items(raw, key=miskeyed(key, 0)).table["likely_key"][0] == key[0],
        }
    rates = pd.DataFrame(rows).mean()
    print(f"\n{n_items} {model}, {n_people} people: {rates.round(3).to_dict()}")
    assert rates.drop("power", errors="ignore").max() <= stats.binom.ppf(0.999, runs, 0.05) / runs
    assert rates.get("power", 1) > 0.5


def test_q3_of_thousands_of_items_holds_no_matrix_of_them():
    bank, answers = simulated("2PL", 3000, 60)
    irt.check_items(answers.iloc[:, :50], bank[:50])
    irt.score(bank, answers, "wle")
    tracemalloc.start()
    found = irt.check_items(answers, bank, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 2
    assert len(found.pairs) == 5000
    assert "4,498,500 pairs" in found.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to check against"),
        ({"key": "AB"}, "2 entries for 3 items"),
        ({"key": "ABC", "method": "eap"}, "need a bank"),
        ({"key": "ABC", "sheet": "x"}, "describes a file"),
        ({"key": "ABC"}, "person '1' to item 'q3' is 'X'"),
        ({"kye": "ABC"}, "key"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(irt.InputError, match=message):
        irt.check_items(pd.DataFrame({"q1": ["A", "B"], "q2": ["B", "C"], "q3": ["C", "X"]}), **options)


def test_the_command_with_a_key_for_each_form(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bank, answers = simulated(n_items=10, n_people=2000, blanks=0.05)
    (one, first), (other, second) = as_options(answers[:1000], 1), as_options(answers[1000:].reset_index(drop=True), 2)
    pd.concat([one.assign(form="x"), other.assign(form="y")]).to_csv("raw.csv", index=False)
    keys = pd.DataFrame([list(first), list(miskeyed(second, 0))], columns=answers.columns)
    keys.assign(form=["x", "y"]).to_csv("keys.csv", index=False)
    irt.write_bank(bank, "bank.csv")
    arguments = "raw.csv --key-file keys.csv --bank bank.csv --json --distractors options.csv --pairs q3.csv"
    status, output, _ = command("check-items", *arguments.split())
    assert status == 1
    doubted = [row for row in json.loads(output)["table"] if row["likely_key"]]
    assert [(row["item"], row["likely_key"]) for row in doubted] == [("q1", second[0])]
    assert pd.read_csv("options.csv")["n"].sum() == answers.count().sum()
    assert len(pd.read_csv("q3.csv")) == 45
