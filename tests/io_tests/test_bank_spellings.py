import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyirtbridge import Histogram, InputError, ItemBank, read_bank, write_bank
from tests.banks import random_table

THETA = np.array([-1.5, 0.3, 2.0])
A, B, C, U = [1.2, 0.7], [-0.5, 1.25], [0.2, 0.1], [0.95, 0.9]
INTERCEPT = [0.6, -0.875]


def logistic(c=0.0, d=1.0, D=1.0):
    c, d = np.array(c), np.array(d)
    return c + (d - c) / (1 + np.exp(-D * np.array(A) * (THETA[:, None] - B)))


def graded(a, thresholds):
    above = 1 / (1 + np.exp(-a * (THETA[:, None] - thresholds)))
    return -np.diff(above, prepend=1, append=0)


def softmax(slopes, intercepts):
    odds = np.exp(THETA[:, None] * slopes + intercepts)
    return odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ({"Slope": A, "Difficulty": B, "Guessing": C}, {"D": 1.7}, logistic(C, D=1.7)),
        ({"slope": A, "location": B, "se_slope": C, "SE (location)": U}, {"D": 1}, logistic()),
        ({"Gussng": C, "Dffclt": B, "Dscrmn": A}, {"D": 1}, logistic(C)),
        ({"NU_PARAM_A": A, "NU_PARAM_B": B, "NU_PARAM_C": C}, {"D": 1}, logistic(C)),
        ({"a": A, "b": B, "g": C, "u": U}, {"D": 1}, logistic(C, U)),
        ({"a1": A, "d": INTERCEPT, "g": C, "u": U}, {}, logistic(C, U)),
        ({"A1": A, "D": INTERCEPT, "G": C, "U": U}, {}, logistic(C, U)),
        ({"a1": A, "a2": [0, 0], "d": INTERCEPT}, {}, logistic()),
        ({"a": A, "d": INTERCEPT}, {"columns": {"intercept": "d"}}, logistic()),
        ({"a": A, "b": B, "c": C, "d": U, "D": [1.7, 1.7]}, {}, logistic(C, U, 1.7)),
        ({"a": A, "b": B, "c": C, "D": [1, 1]}, {}, logistic(C)),
        ({"A": A, "B": B, "C": C, "D": U}, {"D": 1}, logistic(C, U)),
        ({"A": A, "B": B, "C": C, "D": [1.7, 1.7]}, {}, logistic(C, D=1.7)),
        ({"a": A, "b": B, "c": C, "d": [1.7, 1.7]}, {}, logistic(C, D=1.7)),
        ({"A": A, "B": B, "C": C, "D": [1, 1]}, {"D": 1.7, "columns": {"d": "D"}}, logistic(C, D=1.7)),
        ({"a": A, "b": B, "difficulty": U, "n": [900, 912], "seconds": [12.5, 40.1]}, {"D": 1}, logistic()),
        ({"a": A, "b": B, "luck": C}, {"D": 1, "columns": {"c": "Luck"}}, logistic(C)),
        ({"a": A, "b": B, "luck": C}, {"D": 1, "attributes": ["luck"]}, logistic()),
    ],
)
def test_dichotomous_spellings(table, options, expected):
    assert_allclose(ItemBank.from_frame(table, **options).probabilities(THETA)[..., 1], expected)


GRM, GPCM = graded(1.5, [-0.75, 1.25]), softmax([0, 1.5, 3], [0, 1.125, -0.75])


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        ({"a": 1.5, "cb1": -0.75, "cb2": 1.25}, {"model": "GRM"}, GRM),
        ({"alphaj": 1.5, "betaj1": -0.75, "betaj2": 1.25}, {"model": "GRM"}, GRM),
        ({"Type": "graded", "Slope": 1.5, "Threshold 1": -0.75, "Threshold 2": 1.25}, {}, GRM),
        ({"slope": 1.5, "location": 0.25, "cat1": 1, "cat2": -1}, {"model": "GRM", "steps": "subtract"}, GRM),
        ({"alphaj": 1.5, "bj": 0.25, "c1": 1, "c2": -1}, {"model": "GRM", "steps": "subtract"}, GRM),
        ({"a": 1.5, "b": 0.25, "tau1": -1, "tau2": 1}, {"model": "GPCM", "steps": "add"}, GPCM),
        ({"a": 1.5, "b": 0.25, "d1": 1, "d2": -1}, {"model": "GPCM", "steps": "subtract"}, GPCM),
        ({"alphaj": 1.5, "deltaj1": -0.75, "deltaj2": 1.25}, {"model": "GPCM"}, GPCM),
        ({"a1": 1.5, "d1": 1.125, "d2": -1.875}, {"model": "GRM"}, GRM),
        ({"a": 1.5, "c1": 1.125, "c2": -1.875}, {"model": "GRM", "columns": {"intercept": "c"}}, GRM),
        ({"a1": 1.5, "ak0": 0, "ak1": 1, "ak2": 2, "d0": 0, "d1": 1.125, "d2": -0.75}, {}, GPCM),
        ({"a1": 2, "ak0": 0, "ak1": 0.3, "ak2": 2, "d0": 0, "d1": 1, "d2": -1}, {}, softmax([0, 0.6, 4], [0, 1, -1])),
        ({"alpha1": 0.6, "c1": 1, "alpha2": 4, "c2": -1}, {}, softmax([0, 0.6, 4], [0, 1, -1])),
    ],
)
def test_polytomous_spellings(row, options, expected):
    assert_allclose(ItemBank.from_frame([row], D=1, **options).probabilities(THETA)[:, 0], expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": A, "b": B, "luck": C}, "parameter c.*'luck'"),
        ({"a": A, "b": B, "c_mean": C}, "parameter c.*'c_mean'"),
        ({"a": A, "b": B, "guess rate": [20, 25]}, "parameter c.*'guess rate'"),
        ({"a": A, "b": B, "guessing": ["20%", "25%"]}, "c is '20%'"),
        ({"a": A, "b": B, "c": C, "ceiling": U}, "parameter d.*'ceiling'"),
        ({"steepness": A, "b": B}, "parameter a.*'steepness'"),
        ({"model": "GRM", "a": A, "b1": B, "b2": [2, 3], "bb3": [3.5, 4]}, "parameter b3.*'bb3'"),
        ({"a": A, "d": INTERCEPT}, "intercept, as in mirt, or an upper asymptote"),
        ({"A": A, "B": B, "C": C, "D": [1, 1]}, "scaling constant or the upper asymptote"),
        ({"a": A, "b": B, "c": C, "D": U}, "scaling constant or the upper asymptote"),
        ({"a": A, "b": B, "c": C, "g": C}, "both read as c"),
        ({"a": [1, 1, 2], "b": [-0.2, -0.5, -0.4], "c": [0.2, 0.5, 0.8]}, "is an intercept"),
        ({"model": "GPCM", "slope": A, "location": B, "step1": C, "step2": U}, "steps='subtract'"),
        ({"model": "GRM", "a": A, "c1": U, "c2": C}, "thresholds or intercepts"),
        ({"a1": A, "a2": C, "d": INTERCEPT}, "unidimensional"),
        ({"alpha": A, "delta1": C, "delta2": U}, "does not name its model"),
        ({"a": A, "b": B, "p_value": C}, "parameter c.*'p_value'"),
        ({"a": A, "hardness": B, "luck": C}, "no column is a difficulty.*'hardness', 'luck'.*--columns OURS=THEIRS"),
        ({"model": "PCM", "Location": A, "Threshold 1": C, "Threshold 2": U}, "beside the location 'Location'"),
    ],
)
def test_nothing_ambiguous_is_guessed(table, message):
    with pytest.raises(InputError, match=message):
        ItemBank.from_frame(table, D=1)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"","a","b"\n"x",1.2,-0.5\n"007",0.7,1.25\n', ("x", "007")),
        ('"a" "b"\n"x" 1.2 -0.5\n"y z" 0.7 1.25\n', ("x", "y z")),
        ("      a     b\nx   1,2  -0,5\ny   0,7  1,25\n", ("x", "y")),
        ('"","a","b"\n"1",1.2,-0.5\n"2",0.7,1.25\n', ("item1", "item2")),
        (",Item ID,a,b\n0,007,1.2,-0.5\n1,1e3,0.7,1.25\n", ("007", "1e3")),
        ("name,a,b,c\nNA,1.2,-0.5,\nx,0.7,1.25,-\n", ("NA", "x")),
    ],
)
def test_item_names(saved, text, names):
    bank = read_bank(saved(text), D=1)
    assert bank.names == names
    assert_allclose(bank.probabilities(THETA)[..., 1], logistic())


def test_steps_that_were_turned_once_are_not_turned_again():
    bank = ItemBank.from_frame([{"a": 1.5, "b": 0.25, "cat1": 1, "cat2": -1}], D=1, model="GPCM", steps="subtract")
    with pytest.raises(InputError, match="our own column"):
        ItemBank.from_frame(bank.to_frame(), steps="subtract")


def test_a_frames_own_row_names_name_the_items():
    assert ItemBank.from_frame(pd.DataFrame({"a": A, "b": B}, index=["x", "y"]), D=1).names == ("x", "y")


def test_a_table_without_a_header_needs_its_columns_named(saved):
    path = saved("1.2 -0.5 0.2\n0.7 1.25 0.1\n")
    with pytest.raises(InputError, match="--columns a,b,c"):
        read_bank(path, D=1)
    assert_allclose(read_bank(path, D=1, columns=["a", "b", "c"]).probabilities(THETA)[..., 1], logistic(C))


def test_a_row_may_stop_early_only_where_items_differ(saved):
    assert read_bank(saved("a,b1,b2\n1,0\n1,0,1\n"), D=1, model="GRM").n_categories.tolist() == [2, 3]
    with pytest.raises(InputError, match="line 3: there are 2 fields"):
        read_bank(saved("a,b,c\n1,0,0.2\n1,0.2\n1,0,0.2\n1,0,0.2\n"), D=1)


def test_rows_are_chosen_and_sorted(saved):
    path = saved("item,form,place,a,b\nx,1,10,1,0\ny,,9,1,0\nx,2,1,1,0\n")
    assert read_bank(path, D=1, where={"form": [1, ""]}, sort="place").names == ("y", "x")
    with pytest.raises(InputError, match="no row has"):
        read_bank(path, D=1, where={"form": 3})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "csv.gz"])
@given(seed=st.integers(0, 999), count=st.integers(1, 12), form=st.sampled_from([None, "intercept"]))
def test_a_round_trip_is_exact(tmp_path_factory, suffix, seed, count, form):
    table = random_table("mixed", 12, seed, reverse=0.3).sample(count, random_state=seed)
    table = table.assign(item=["=1+1", "007", 'a "b", `c`', "'@x", "Größe", *"stuvwxy"][:count], luck=0.25, area="A;B")
    prior = Histogram(np.linspace(-3, 3, 7), np.random.default_rng(seed).random(7))
    bank = ItemBank.from_frame(table, first_category=1, prior=prior)
    write_bank(bank, path := tmp_path_factory.getbasetemp() / f"bank.{suffix}", form=form)
    again = read_bank(path)
    assert (again.names, again.models, again.prior) == (bank.names, bank.models, prior)
    for name in ("slopes", "intercepts", "lower", "upper", "first_category"):
        assert_array_equal(getattr(again, name), getattr(bank, name))
    assert again.attributes.to_numpy().tolist() == [[0.25, "A;B"]] * count


HEADINGS = ["difficulty", "Slope", "name", "id", "type", "X", "step1", "guess", "bb3", "luck", "a1", "par1", "SE"]
HEADINGS += ["assembled_form", "scaling", "attribute:x", "Prior", "items.a1", "u", "Item", "measure"]
NAMES = ["sum", "median", "Total", "SD", "N", "NA", "a", "model", "1", "2.5", "-", "x y", "#1"]


@settings(max_examples=80)
@given(
    headings=st.lists(st.sampled_from(HEADINGS), max_size=3, unique=True),
    cells=st.sampled_from([[0.25, 0.5, 0.75], [1, 2, 3], ["GRM", "x", "y"]]),
    names=st.none() | st.permutations(NAMES),
    kind=st.sampled_from(["1PL", "3PL", "GRM", "RSM", "NRM"]),
    form=st.sampled_from([None, "intercept"]),
)
def test_what_is_written_reads_back_whatever_its_names(tmp_path_factory, headings, cells, names, kind, form):
    table = random_table(kind, 3).drop(columns="item").assign(**{f"attribute:{name}": cells for name in headings})
    bank = ItemBank.from_frame(table if names is None else table.assign(item=names[:3]))
    write_bank(bank, path := tmp_path_factory.getbasetemp() / "names.csv", form=form)
    again = read_bank(path)
    assert (again.names, again.named) == (tuple(names[:3]) if names else ("item1", "item2", "item3"), bool(names))
    assert again.attributes.to_dict("list") == dict.fromkeys(headings, cells)
    assert_array_equal(again.probabilities(THETA), bank.probabilities(THETA))


def test_following_the_advice_on_thresholds_beside_a_location_gives_no_wrong_bank():
    table = {"Location": [0.25, 1.0], "Threshold 1": [-0.75, 0.5], "Threshold 2": [1.25, 1.5]}
    for steps in ("add", "subtract"):
        with pytest.raises(InputError, match="'Location' is the mean"):
            ItemBank.from_frame(table, D=1.5, model="PCM", steps=steps)
    bank = ItemBank.from_frame(table, D=1.5, model="PCM", attributes=["Location"])
    assert_allclose(bank.probabilities(THETA)[:, 0], GPCM)


def test_steps_that_end_in_zero_must_be_declared():
    table = {"b": [0.25, 1.0], "d1": [0.0, -0.5], "d2": [0.0, 0.5]}
    with pytest.raises(InputError, match="row 1, the steps from 'd1' on end in 0"):
        ItemBank.from_frame(table, D=1, model="PCM", steps="add")
    bank = ItemBank.from_frame(table, D=1, model="PCM", steps="add", columns={"t": "d"})
    assert_allclose(bank.probabilities(THETA)[:, 0], softmax([0, 1, 2], [0, -0.25, -0.5]))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,0\n", {"steps": "add"}, "no steps"),
        ("model,a,b1,b2\nGRM,1,0,1\n", {"model": "GPCM"}, "holds 'GRM' items, but model is 'GPCM'"),
        ("model,a,b\n2PL,1,0\n", {"model": "3PL"}, "holds '2PL' items"),
        ("a,b\n1,0\n", {"sheet": "items"}, "not a workbook"),
        ("a,b\n1,0\n", {"form": "threshold"}, "form does not apply"),
        ("a,b\n1,0\n", {"format": "table", "layout": ["2PL"]}, "layout does not apply"),
        ("a,b\n1,0\n", {"reverse": ["q9"]}, "no item 'q9'"),
        ('[{"a": 1, "b": 0}]', {}, "is JSON"),
        ('a,b\n1.5,"1,234"\n', {}, "b is '1,234'"),
    ],
)
def test_an_option_that_would_take_no_effect_is_an_error(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read_bank(saved(text), D=1, **options)
