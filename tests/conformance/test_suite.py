"""The suite's own values, in 30-digit arithmetic, and its stored form."""

import csv
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest

import pyirtbridge as irt
from pyirtbridge.conformance.suite import opened_suite
from tests.conformance.scorers import ours

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    irt.export_suite(folder := tmp_path_factory.mktemp("suite"))
    return folder


def rows(file):
    return list(csv.DictReader(file.read_text("utf-8").splitlines()))


def curves_of(item):
    """θ -> each category's probability, from the README's formulas and the file's own text."""
    count, model = int(item["categories"]) - 1, item["model"]

    def series(stem):
        return [mp.mpf(item[f"{stem}{k}"]) for k in range(1, count + 1)]

    def shares(logits):
        odds = [mp.exp(logit) for logit in (0, *logits)]
        return [value / mp.fsum(odds) for value in odds]

    if model == "NRM":
        pairs = list(zip(series("slope"), series("intercept"), strict=True))
        return lambda theta: shares(slope * theta + intercept for slope, intercept in pairs)
    slope = mp.mpf(item["D"]) * mp.mpf(item["a"])
    if model.endswith("PL"):
        b, c, d = (mp.mpf(item[name]) for name in "bcd")
        return lambda theta: [
            floor + (d - c) * mp.sigmoid(sign * slope * (theta - b)) for floor, sign in ((1 - d, -1), (c, 1))
        ]
    steps = [mp.mpf(item["b"]) + step for step in series("t")] if model == "RSM" else series("b")
    if model != "GRM":
        return lambda theta: shares(slope * (k * theta - mp.fsum(steps[:k])) for k in range(1, count + 1))

    def graded(theta):
        with mp.workdps(mp.mp.dps + 30):  # differences of cumulative curves lose digits
            above = [1, *(mp.sigmoid(slope * (theta - b)) for b in steps), 0]
            return [above[k] - above[k + 1] for k in range(count + 1)]

    return graded


def precise(answers, method, theta, se, mean, sd):
    """θ and its SE, near the stated ones. That a peak is the highest is for the reference's dense scan to say."""

    def density(at):
        return mp.fprod(curves(at)[code] for curves, code in answers) * mp.npdf(at, mean, sd)

    if method == "eap":
        # The trapezoid rule converges geometrically on a smooth density. Its tails are cut where they are nothing.
        step, top, points = min(se / 3, 0.1), density(theta), {}
        for side in (-1, 1):
            at, value = mp.mpf(theta), top
            while value > top * 1e-13 or (len(answers) < 30 and abs(at - mean) < 7 * sd):
                points[at] = value = density(at)
                at += side * step
        centre = mp.fsum(at * value for at, value in points.items()) / mp.fsum(points.values())
        spread = mp.fsum((at - centre) ** 2 * value for at, value in points.items()) / mp.fsum(points.values())
        return centre, mp.sqrt(spread)

    precision, h = (1 / sd**2 if method == "map" else 0), mp.mpf("1e-8")

    def equation(at):
        score = information = warm = 0
        for curves, code in answers:
            for k, (before, p, after) in enumerate(zip(curves(at - h), curves(at), curves(at + h), strict=True)):
                if p:
                    first, second = (after - before) / (2 * h), (after - 2 * p + before) / h**2
                    score += first / p if k == code else 0
                    information, warm = information + first**2 / p, warm + first * second / p
        return score - precision * (at - mean) + (warm / (2 * information) if method == "wle" else 0), information

    (here, information), (near, _) = equation(mp.mpf(theta)), equation(mp.mpf(theta) + 1e-6)
    assert near < here, "not a maximum"
    return theta - here * 1e-6 / (near - here), 1 / mp.sqrt(information + precision)


@mp.workdps(30)
def test_the_expected_values_hold_in_high_precision(exported, size):
    """One person of each case and method; by default, of every ninth short case."""
    cases, rng, checked = rows(exported / "cases.csv"), np.random.default_rng(0), 0
    for case in size([case for case in cases if case["feature"] != "long test"][::9], cases):
        bank, people, expected = (
            rows(exported / "cases" / case["case"] / f"{name}.csv") for name in ("bank", "answers", "expected")
        )
        curves, people = [curves_of(item) for item in bank], {person["id"]: person for person in people}
        for method in case["methods"].split():
            if not (finite := [row for row in expected if row["method"] == method and row["se"]]):
                continue
            row = finite[rng.integers(len(finite))]
            answers = [
                (own, int(cell) - int(item["first_category"]))
                for item, own in zip(bank, curves, strict=True)
                if (cell := people[row["id"]][item["item"]])
            ]
            stated = float(row["theta"]), float(row["se"])
            found = precise(answers, method, *stated, float(bank[0]["prior_mean"]), float(bank[0]["prior_sd"]))
            assert [*map(float, found)] == pytest.approx(stated, abs=1e-7, rel=1e-7), (case["case"], method)
            checked += 1
    assert checked > 80


def test_our_own_scores_are_right_to_a_millionth():
    result = irt.conform(ours(), tolerance=1e-6, fail_on="gap")
    assert result.passed
    assert set(result.table.verdict) == {"right"}
    assert set(result.table.method) == {"ml", "map", "eap", "wle"}


def test_an_exported_bank_is_read_with_its_prior(exported):
    folder = exported / "cases" / "narrow-prior-GPCM"
    bank = irt.read_bank(folder / "bank.csv")
    scores = irt.score(bank, irt.read_responses(folder / "answers.csv", bank))
    expected = [float(row["theta"]) for row in rows(folder / "expected.csv") if row["method"] == "eap"]
    np.testing.assert_allclose(scores.theta, expected, atol=1e-6)


def test_an_export_never_overwrites(exported, tmp_path):
    with pytest.raises(irt.InputError, match="not an empty folder"):
        irt.export_suite(exported)
    with pytest.raises(irt.InputError, match=r"version\.csv is not as a suite has it"):
        irt.conform(ours(), suite=tmp_path)


def test_the_manual_and_the_export_describe_the_suite(exported):
    assert (exported / "README.md").read_text("utf-8") == (ROOT / "data/conformance_readme.md").read_text("utf-8")
    page = (ROOT / "docs/conform.md").read_text("utf-8")
    with opened_suite(None) as suite:
        assert [feature for feature in suite.features if f"`{feature}`" not in page] == []
