"""Write data/conformance.zip again: python -m data.make_conformance_suite

The expected values come from the naive reference in tests/, which shares no code with the package. A change to any
case is a new version of the suite, so raise VERSION with it.
"""

import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import pyirtbridge as irt
from pyirtbridge.conformance.suite import FORMAT, PACKAGED
from pyirtbridge.validation import answers_text, bank_text
from tests import reference

VERSION = 1
HERE = Path(__file__).parent

METHODS = ("ml", "map", "eap", "wle")
DICHOTOMOUS, POLYTOMOUS = ("1PL", "2PL", "3PL", "4PL"), ("GRM", "GPCM", "PCM", "RSM", "NRM")
ALL = DICHOTOMOUS + POLYTOMOUS
ONE_SLOPE = ("1PL", "PCM", "RSM")
WITH_D, GUESSING = ALL[:-1], ("3PL", "4PL")
NO_GUESSING = tuple(model for model in ALL if model not in GUESSING)
MIXTURES = (DICHOTOMOUS, ("2PL", "3PL"), ("1PL", "PCM"), ("2PL", "GRM"), ("2PL", "GPCM"), ("3PL", "GRM"))
MIXTURES += (("3PL", "GPCM"), ("GRM", "GPCM"), ALL)
CANDIDATES = 6  # people drawn for each one who is kept


@dataclass(frozen=True)
class Feature:
    """How the cases of one feature are drawn. The defaults give an easy test, so that each case tests one thing."""

    name: str
    description: str
    models: tuple = ALL  # one case for each entry, which is a model or a mixture
    methods: tuple = METHODS
    files_only: bool = False
    n_items: int = 10
    n_people: int = 12
    categories: tuple = (4,)
    slopes: tuple | None = None  # a range; by default 0.7 to 1.8, and 1 in the models with one slope
    centres: tuple = (0.0,)  # of the difficulties, in turn
    spread: float = 1.0  # of the difficulties and the abilities around those
    D: float = 1.0
    prior: tuple = (0.0, 1.0)
    first_categories: tuple = (0,)
    reach: float = 3.7  # of every kept person's estimates
    largest_se: float = 3.0
    abilities: Callable | None = None  # (rng, count) -> θ
    items: Callable | None = None  # (table, rng) -> table
    drawn: Callable | None = None  # (codes, table, rng) -> codes, before people are chosen
    choose: Callable | None = None  # (scores by method, codes, table) -> whom to keep
    kept: Callable | None = None  # (codes, table, rng) -> codes, after they are chosen
    ids: Callable = field(default=lambda count, rng: [f"p{k + 1}" for k in range(count)])
    shuffled_columns: bool = False


def series(stem, values):
    return {f"{stem}{k}": value for k, value in enumerate(values, start=1)}


def draw_items(feature, models, rng):
    low, high = feature.slopes or (0.7, 1.8)
    common = 1.0 if feature.slopes is None else rng.uniform(low, high)
    rows = []
    for k in range(feature.n_items):
        model, count = models[k % len(models)], feature.categories[k // len(models) % len(feature.categories)] - 1
        a = round(common if model in ONE_SLOPE else rng.uniform(low, high), 2)
        b = round(feature.centres[k % len(feature.centres)] + feature.spread * rng.uniform(-1.6, 1.6), 2)
        even = (np.arange(count) - (count - 1) / 2) * min(0.9, 4 / count) * min(feature.spread, 1)
        uneven = even + rng.uniform(-0.12, 0.12, count) * min(feature.spread, 1)
        row = {"item": f"q{k + 1}", "model": model}
        if model == "NRM":
            slopes = a * np.cumsum(rng.uniform(0.6, 1.2, count))
            intercepts = -np.cumsum(np.diff(slopes, prepend=0) * (b + uneven))
            row |= series("slope", slopes.round(2)) | series("intercept", intercepts.round(2))
        elif model == "RSM":
            row |= {"D": feature.D, "a": a, "b": b} | series("t", even.round(3))
        elif model in POLYTOMOUS:
            row |= {"D": feature.D, "a": a} | series("b", (b + uneven).round(2))
        else:
            row |= {"D": feature.D, "a": a, "b": b}
            row |= {"c": round(rng.uniform(0.08, 0.25), 2)} if model in GUESSING else {}
            row |= {"d": round(rng.uniform(0.88, 0.97), 2)} if model == "4PL" else {}
        rows.append(row)
    table = pd.DataFrame(rows)
    return feature.items(table, rng) if feature.items else table


def highest(table):
    return np.array([len(reference.curves(item, 0)[0]) - 1 for item in table.to_dict("records")], dtype=float)


def draw_answers(table, theta, rng):
    below = [np.cumsum(reference.curves(item, theta)[0], axis=0)[:-1] for item in table.to_dict("records")]
    return np.column_stack([(rng.random(len(theta)) > p).sum(axis=0) for p in below]).astype(float)


def scores_of(table, codes, prior, methods):
    distinct, rows = np.unique(np.nan_to_num(codes, nan=-1), axis=0, return_inverse=True)
    patterns = np.where(distinct < 0, np.nan, distinct)
    return {method: reference.score(table, patterns, method, prior).iloc[rows] for method in methods}


def rough_scores(table, codes, feature):
    """Our own, which are far quicker. They only choose the people."""
    bank = irt.ItemBank.from_frame(table, first_category=0, prior=irt.Normal(*feature.prior))
    scores = {method: irt.score(bank, codes, method) for method in feature.methods}
    return {method: own.assign(peaks=np.where(own.status == "multimodal", 2, 1)) for method, own in scores.items()}


def well_posed(feature):
    """People with one clear peak within reach, under every method."""

    def choose(scores, codes, table):
        fits = [
            (own.theta.abs() < feature.reach) & (own.se < feature.largest_se) & (own.peaks == 1)
            for own in scores.values()
        ]
        return np.all(fits, axis=0)

    return choose


# What sets the features apart


def with_blanks(codes, table, rng):
    codes = np.where(rng.random(codes.shape) < rng.choice([0.15, 0.4, 0.65], (len(codes), 1)), np.nan, codes)
    codes[::4, 0] = codes[1::4, -1] = np.nan
    return codes


def with_moved_answers(codes, table, rng):
    """Two people also give their answers to other items."""
    return np.vstack([codes, np.roll(codes[:2], 1, axis=1)])


def with_empty_rows(codes, table, rng):
    return np.insert(codes, [0, len(codes) // 2, len(codes)], np.nan, axis=0)


def with_perfect_patterns(codes, table, rng):
    top, bottom = highest(table), np.zeros(len(table))
    first, last = (np.arange(len(table)) == k for k in (0, len(table) - 1))
    nearly = [top - last, bottom + first, np.minimum(top, 1), np.maximum(top - 1, 0)]
    incomplete = [np.where(blank, np.nan, end) for end in (top, bottom) for blank in (first, last, ~last)]
    return np.vstack([top, bottom, *nearly, *incomplete, codes[:2]])


def with_end_codes(codes, table, rng):
    """Every answer in the top category, or in the bottom one, which is not an extreme score on these items."""
    return np.vstack([codes, highest(table), np.zeros(len(table))])


def with_repeats(codes, table, rng):
    """Some people twice, and some with another's answers in reverse order."""
    return rng.permutation(np.vstack([codes, codes[:4], codes[:2], codes[4:7, ::-1]]))


def every_pattern(codes, table, rng):
    return np.array(list(product(*map(np.arange, highest(table) + 1))))


def without_lowest_code(codes, table, rng):
    return np.maximum(codes, 1)


def reverse_some(table, rng):
    rows = table.index % 3 == 1
    slopes = table.columns[table.columns.str.fullmatch(r"a|slope\d+|b\d+")]
    table.loc[rows, slopes] *= -1
    return table


def disorder(table, rng):
    if (table["model"] == "NRM").all():  # relabel the categories, and measure the logits from the new category 0
        for row in table.index:
            order = rng.permutation(4)
            for stem in ("slope", "intercept"):
                values = np.append(0, table.filter(like=stem).loc[row])[order]
                table.loc[row, table.filter(like=stem).columns] = (values[1:] - values[0]).round(2)
        return table
    steps = table.columns[table.columns.str.fullmatch(r"[bt]\d+")]
    table[steps] = table[steps].to_numpy()[:, [2, 0, 1]]
    return table


def with_two_constants(table, rng):
    return table.assign(D=np.resize([1.7, 1.0], len(table)))


def uncentred_steps(table, rng):
    return table.assign(t1=0.0, t2=0.7, t3=1.6, b=(table["b"] - 0.8).round(2))


def all_centred(table, rng):
    """Two items alike, whose curves are symmetric about 0."""
    middle = {"a": 1.0, "b": 0.0, "b1": -1.0, "b2": 1.0, "t1": -1.0, "t2": 1.0, "c": 0.25, "d": 0.75}
    middle |= {"slope1": 1.0, "slope2": 2.0, "intercept1": 1.0, "intercept2": 0.0}
    return table.assign(**{name: value for name, value in middle.items() if name in table})


def close_thresholds(table, rng):
    return table.assign(b2=(table["b1"] + np.resize([0.01, 0.001, 0.00001], len(table))).round(5))


def large_asymptotes(table, rng):
    table["c"] = np.resize([0.5, 0.0, 0.00001, 0.4], len(table))
    return table.assign(d=np.resize([1.0, 0.7, 0.99999, 0.8, 0.6], len(table))) if "d" in table else table


def round_numbers(table, rng):
    """Zeros and ones, which a program may take for a missing value, and items that are all alike."""
    simple = {
        "a": 1.0,
        "b": 0.0,
        "b1": -1.0,
        "b2": 0.0,
        "b3": 1.0,
        "t1": -1.0,
        "t2": 0.0,
        "t3": 1.0,
        "c": 0.0,
        "d": 1.0,
    }
    simple |= {"slope1": 0.0, "slope2": 1.0, "slope3": 1.0, "intercept1": 0.0, "intercept2": 0.0, "intercept3": -1.0}
    for name in table.columns.intersection(list(simple)):
        table.loc[: len(table) - 3, name] = simple[name]
    if "b1" in table:
        table.loc[0, ["b1", "b2", "b3"]], table.loc[1, ["b1", "b2", "b3"]] = (0, 1, 2), (-2, -1, 0)
    return table


def with_remote_items(table, rng):
    """The first item is far too easy, and the second far too hard: their logits at θ = 0 are about ±40."""
    for row, shift in ((0, -40.0), (1, 40.0)):
        if (table["model"] == "NRM").all():
            slopes, intercepts = (table.filter(like=stem).columns for stem in ("slope", "intercept"))
            moved = table.loc[row, intercepts].to_numpy(float) - shift * table.loc[row, slopes].to_numpy(float)
            table.loc[row, intercepts] = moved.round(2)
        else:
            places = table.columns[table.columns.str.fullmatch(r"b\d*")]
            table.loc[row, places] += round(shift / table.loc[row, "a"])
    return table


def missing_the_remote_items(codes, table, rng):
    codes[::2, 0], codes[1::2, 1] = 0, highest(table)[1]
    return codes


def with_one_step(table, rng):
    """An item so steep and so easy that exp of its logit overflows."""
    if (table["model"] == "NRM").all():
        table.loc[0, ["slope1", "slope2", "slope3"]] = 30, 60, 90
        table.loc[0, ["intercept1", "intercept2", "intercept3"]] = 800, 1580, 2340
    else:
        table.loc[0, table.columns[table.columns.str.fullmatch(r"b\d*")]] -= 800
    return table


def at_random(codes, table, rng):
    """Half of the answers are as likely right as wrong, which the model does not expect."""
    return np.where(rng.random(codes.shape) < 0.5, rng.integers(0, highest(table) + 1, codes.shape), codes)


def within_reach(scores, codes, table):
    return np.all([(own.theta.abs() < 3) & (own.se < 1.5) for own in scores.values()], axis=0)


def several_peaks(scores, codes, table):
    peaked = np.any([scores[method].peaks > 1 for method in ("ml", "map", "wle")], axis=0)
    clear = [(own.theta.abs() < 3.9) & (own.se < 2) for own in scores.values()]
    return peaked & np.all(clear, axis=0)


def several_roots(scores, codes, table):
    return (scores["wle"].peaks > 1) & (scores["wle"].theta.abs() < 3.9) & (scores["wle"].se < 3)


def below_chance(scores, codes, table):
    return np.isinf(scores["ml"].theta) & (np.ptp(codes, axis=1) > 0)


def uniform(low, high):
    return lambda rng, count: rng.uniform(low, high, count)


def both_ends(low, high):
    return lambda rng, count: rng.uniform(low, high, count) * np.resize([1, -1], count)


def shuffled_ids(count, rng):
    return [f"p{number}" for number in rng.permutation(3 * count)[:count]]


def ids_like_numbers(count, rng):
    return ["007", "7", "010", "10", "2", "12345678901234567891", "12345678901234567892", "0"][:count]


BAYESIAN = ("map", "eap")
FEATURES = [
    Feature(
        "ordinary test", "Twenty items with D = 1, complete answers, and the prior N(0, 1).", n_items=20, n_people=30
    ),
    Feature("D = 1.7", "The constant D multiplies the slope.", WITH_D, D=1.7),
    Feature(
        "D = 1.702",
        "The items are flat, so that D = 1.7 would move θ by more than the tolerance.",
        WITH_D,
        D=1.702,
        n_items=24,
        slopes=(0.2, 0.35),
        abilities=both_ends(2.5, 3.5),
    ),
    Feature("D by item", "Some items have D = 1.7, and others D = 1.", WITH_D, items=with_two_constants),
    Feature("common slope", "The items share a slope that is not 1.", ONE_SLOPE, slopes=(1.3, 1.6)),
    Feature("prior mean", "The prior is N(1, 1).", methods=BAYESIAN, prior=(1.0, 1.0)),
    Feature("wide prior", "The prior has the SD 2.", methods=BAYESIAN, prior=(0.0, 2.0)),
    Feature("narrow prior", "The prior has the mean −0.5 and the SD 0.5.", methods=BAYESIAN, prior=(-0.5, 0.5)),
    Feature(
        "blanks",
        "An item that was not presented adds nothing to θ or to its SE.",
        n_people=16,
        drawn=with_blanks,
        kept=with_moved_answers,
    ),
    Feature("empty rows", "Someone with no answers has no score, and the others keep theirs.", kept=with_empty_rows),
    Feature(
        "perfect patterns",
        "All answers are in the top or the bottom category, with and without blanks, or nearly so.",
        kept=with_perfect_patterns,
    ),
    Feature(
        "round numbers", "Parameters are exactly 0 or 1, and most items are alike.", items=round_numbers, n_people=16
    ),
    Feature(
        "estimate of 0",
        "The test is symmetric, so that some estimates are exactly 0.",
        tuple(model for model in ALL if model != "3PL"),
        n_items=2,
        n_people=0,
        categories=(3,),
        items=all_centred,
        kept=every_pattern,
    ),
    Feature("uncentred steps", "The steps of the rating scale do not sum to 0.", ("RSM",), items=uncentred_steps),
    Feature("many categories", "Items have 12 categories.", POLYTOMOUS, categories=(12,), n_items=6),
    Feature(
        "unequal categories",
        "Items have from 2 to 6 categories.",
        ("GRM", "GPCM", "PCM", "NRM"),
        categories=(3, 2, 6, 4),
    ),
    Feature("unused category", "Nobody answers in the lowest category.", POLYTOMOUS, drawn=without_lowest_code),
    Feature(
        "unordered categories",
        "Steps, or the slopes of nominal categories, are not in ascending order.",
        POLYTOMOUS[1:],
        items=disorder,
        kept=with_end_codes,
    ),
    Feature("close thresholds", "Two thresholds nearly coincide.", ("GRM",), items=close_thresholds, drawn=at_random),
    Feature(
        "extreme asymptotes", "c runs from 0 to 0.5, and d from 0.6 to 1.", GUESSING, n_items=20, items=large_asymptotes
    ),
    Feature(
        "reverse-keyed items",
        "A third of the slopes are negative, so the top category everywhere is no perfect score.",
        tuple(model for model in ALL if model not in ONE_SLOPE),
        n_items=12,
        items=reverse_some,
        kept=with_end_codes,
    ),
    Feature(
        "one item", "The test has one item, and a person in each category.", n_items=1, n_people=0, kept=every_pattern
    ),
    Feature("one person", "There is one person.", n_people=1),
    Feature(
        "many people",
        "There are 1,030 people.",
        ("1PL", "2PL", "3PL", "GRM", "GPCM"),
        n_items=8,
        n_people=30,
        kept=lambda codes, table, rng: rng.choice(codes, 1030),
    ),
    Feature(
        "shuffled rows",
        "The ids are in no order, and some patterns repeat.",
        n_items=14,
        kept=with_repeats,
        ids=shuffled_ids,
    ),
    Feature(
        "long test",
        "The likelihood of 1,300 answers is below the smallest double.",
        n_items=1300,
        n_people=3,
        slopes=(0.4, 0.6),
        spread=0.5,
        abilities=uniform(-0.7, 0.7),
    ),
    Feature("narrow posterior", "Forty steep items leave an SE near 0.1.", n_items=40, slopes=(4.0, 6.0), spread=0.5),
    *(
        Feature(
            f"far {side} posterior",
            f"The items lie near {centre:+}, and so do the estimates.",
            n_items=40,
            n_people=6,
            centres=(centre,),
            slopes=(1.8, 2.6),
            spread=0.5,
            reach=12,
            abilities=uniform(centre - 0.7, centre + 0.7),
        )
        for side, centre in (("high", 6), ("low", -6))
    ),
    Feature(
        "flat items",
        "Slopes near 0.15 put some estimates beyond ±10.",
        n_items=16,
        slopes=(0.12, 0.2),
        reach=25,
        largest_se=12,
        abilities=both_ends(2, 14),
    ),
    Feature(
        "little information",
        "Two flat items leave the information below 0.01.",
        NO_GUESSING,
        METHODS[1:],
        n_items=2,
        n_people=0,
        categories=(3,),
        slopes=(0.1, 0.14),
        largest_se=20,
        kept=every_pattern,
    ),
    Feature(
        "unlikely answers",
        "Each person gives one answer whose probability is below 1e-16, where 1 − P rounds to 0.",
        NO_GUESSING,
        n_items=14,
        items=with_remote_items,
        drawn=missing_the_remote_items,
    ),
    *(
        Feature(
            "overflow",
            "One item's logit is about 800, whose exponential no double holds.",
            models,
            methods,
            items=with_one_step,
            choose=within_reach,
        )
        # Under guessing, Warm's equation has a further root at that item.
        for models, methods in ((NO_GUESSING, METHODS), (GUESSING, METHODS[:-1]))
    ),
    Feature(
        "several peaks",
        "Under guessing, the likelihood, the posterior or Warm's criterion has several peaks.",
        GUESSING,
        n_items=12,
        n_people=24,
        slopes=(2.5, 4.0),
        spread=1.5,
        drawn=at_random,
        choose=several_peaks,
    ),
    Feature(
        "close peaks",
        "Very steep items with guessing put several peaks within one unit of θ.",
        GUESSING,
        n_items=12,
        n_people=24,
        slopes=(9.0, 14.0),
        spread=0.45,
        drawn=at_random,
        choose=several_peaks,
    ),
    Feature(
        "several roots",
        "Between two clusters of items, Warm's equation has several roots.",
        ("1PL", "2PL", "GRM", "GPCM", "PCM", "RSM", "NRM"),
        ("wle",),
        n_items=7,
        n_people=1,
        centres=(-3.0, 3.0),
        slopes=(2.0, 3.0),
        spread=0.3,
        choose=several_roots,
    ),
    Feature(
        "below chance",
        "The pattern is not perfect, and yet the likelihood is highest at infinity.",
        GUESSING,
        n_people=8,
        abilities=both_ends(2, 5),
        choose=below_chance,
    ),
    Feature("mixed models", "One test has items of several models.", MIXTURES, n_items=18, categories=(4, 3)),
    Feature("categories from 1", "The answers count from 1.", files_only=True, first_categories=(1,)),
    Feature("mixed codes", "Some items count from 0, and others from 1.", files_only=True, first_categories=(1, 0, 0)),
    Feature(
        "shuffled columns",
        "The answers' columns are not in the bank's order.",
        files_only=True,
        n_items=12,
        shuffled_columns=True,
    ),
    Feature(
        "ids like numbers",
        "Ids such as 007 and 7 are text, and two people.",
        files_only=True,
        n_people=8,
        ids=ids_like_numbers,
    ),
]
HARD = Feature("hard cases", "Patterns on which established programs go wrong or disagree.")


def draw_people(feature, table, rng):
    count = feature.n_people * CANDIDATES * (8 if feature.choose else 1)
    theta = (feature.abilities or uniform(-2 * feature.spread, 2 * feature.spread))(rng, count)
    codes = draw_answers(table, theta, rng)
    codes = feature.drawn(codes, table, rng) if feature.drawn else codes
    codes = pd.DataFrame(codes).drop_duplicates().to_numpy()
    suit = (feature.choose or well_posed(feature))(rough_scores(table, codes, feature), codes, table)
    return codes[np.asarray(suit)][: feature.n_people]


def draw_case(feature, models, rng):
    """A table and its people's codes. Items are drawn again until enough people suit the feature."""
    for _ in range(200):
        table = draw_items(feature, models, rng)
        codes = draw_people(feature, table, rng) if feature.n_people else np.empty((0, feature.n_items))
        if len(codes) < feature.n_people:
            continue
        codes = feature.kept(codes, table, rng) if feature.kept else codes
        flattest = max(own.se.max() for own in rough_scores(table, codes, feature).values() if own.se.notna().any())
        if flattest < max(feature.largest_se, 8):
            return table, codes
    raise RuntimeError(f"No case was found for {feature.name} and {models}.")


def hard_cases():
    for case in json.loads((HERE.parent / "tests" / "hard_cases.json").read_text()):
        if (case["prior"] or {}).get("dist") == "jeffreys":
            continue
        table = pd.DataFrame(item | series("b", item.get("thresholds", ())) for item in case["items"])
        if "model" in table:
            table = table.drop(columns="thresholds")
        else:
            table = table.assign(model="3PL" if table["c"].any() else "2PL").drop(columns="d")
        table = table.assign(item=[f"q{k + 1}" for k in table.index], D=float(case["D"]))
        yield replace(HARD, methods=(case["method"].lower(),)), table, np.array([case["responses"]], dtype=float)


def all_cases():
    for feature in FEATURES:
        for models in feature.models:
            models = (models,) if isinstance(models, str) else models
            name = "-".join([slug(feature.name), *(("all",) if models == ALL else models)])
            yield name, feature, *draw_case(feature, models, np.random.default_rng(zlib.crc32(name.encode())))
    for number, case in enumerate(hard_cases(), start=1):
        yield f"hard-{number:02}", *case


def slug(name):
    return name.replace(" = ", "-").replace(" ", "-")


def files_of(name, feature, table, codes):
    rng, prior = np.random.default_rng(zlib.crc32(name.encode())), irt.Normal(*feature.prior)
    bank = irt.ItemBank.from_frame(table, first_category=np.resize(feature.first_categories, len(table)))
    people = feature.ids(len(codes), rng)
    columns = list(rng.permutation(bank.names)) if feature.shuffled_columns else bank.names
    text = bank_text(bank, prior)
    as_written = pd.read_csv(StringIO(text))
    expected = pd.concat(
        scores.reindex(columns=["theta", "se", "se_observed"]).set_axis(pd.MultiIndex.from_product([[method], people]))
        for method, scores in scores_of(as_written, codes, feature.prior, feature.methods).items()
    )
    return {
        "bank.csv": text,
        "answers.csv": answers_text(bank, np.nan_to_num(codes, nan=-1).astype(int), people, columns),
        "expected.csv": (expected.round(8) + 0.0).to_csv(index_label=["method", "id"], lineterminator="\n"),
    }


def main():
    files, index = {"README.md": (HERE / "conformance_readme.md").read_text()}, []
    for name, feature, table, codes in all_cases():
        print(name, codes.shape, flush=True)
        files |= {f"cases/{name}/{file}": text for file, text in files_of(name, feature, table, codes).items()}
        index.append(
            {
                "case": name,
                "feature": feature.name,
                "models": " ".join(dict.fromkeys(table["model"])),
                "methods": " ".join(feature.methods),
                "files_only": int(feature.files_only),
                "description": feature.description,
            }
        )
    files["cases.csv"] = pd.DataFrame(index).to_csv(index=False, lineterminator="\n")
    files["version.csv"] = f"format,suite\n{FORMAT},{VERSION}\n"
    with zipfile.ZipFile(PACKAGED, "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(path)  # with no date, so that the same cases give the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main()
