import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyirtbridge import Histogram, InputError, Normal, read_bank, read_scores
from tests.io_tests import legacy_files as files

BANKS = {
    "bilog": (files.bilog_bank(), {"D": 1.7}),
    "parscale": (files.parscale_bank(), {"D": 1.7}),
    "multilog": (files.multilog_bank(), {"layout": ["2*2PL", "GRM4"]}),
    "flexmirt": (files.flexmirt_bank(), {"form": "intercept"}),
}
SCORES = {
    "bilog": files.bilog_scores(),
    "parscale": files.parscale_scores(),
    "multilog": files.multilog_scores(),
    "flexmirt": files.flexmirt_scores(),
}


def test_bilog(saved):
    bank = read_bank(saved(files.bilog_bank()), D=1.7)
    names, a, b, c = zip(*files.ITEMS, strict=True)
    assert bank.names == names
    assert_allclose(bank.slopes[:, 1], 1.7 * np.array(a))
    assert_allclose(bank.intercepts[:, 1], -1.7 * np.array(a) * b)
    assert_allclose(bank.lower, c)
    assert "".join(bank.attributes["key"]) == "CADB"


def test_one_of_several_subtests_must_be_chosen(saved):
    path = saved(files.bilog_bank([("ALG", files.ITEMS[:1]), ("GEO", files.ITEMS[1:])]))
    with pytest.raises(InputError, match="--bank-where subtest=ALG"):
        read_bank(path, D=1)
    assert read_bank(path, D=1, where={"subtest": "geo"}).names == ("ALG2", "GEO 1", "GEO2")


@pytest.mark.parametrize(("code", "model"), [(3, "GRM"), (7, "GPCM")])
def test_parscale_subtracts_the_categories_that_a_block_shares(saved, code, model):
    table = read_bank(saved(files.parscale_bank(code)), D=1).to_frame().set_index("item")
    assert table["model"].tolist() == ["3PL", "3PL", model, model, model]
    assert table.loc["0002", ["a", "b", "c"]].tolist() == [0.8, 1.125, 0.15]
    expected = [[-0.75, 0.25, 1.25], [0, 1, 2], [-1, 0, np.nan]]
    assert_allclose(table.loc[["E1", "E3", "E2"], ["b1", "b2", "b3"]], expected)


def test_multilog(saved):
    path = saved(files.multilog_bank())
    bank = read_bank(path, layout="2*2PL, GRM4")
    assert bank.models == ("2PL", "2PL", "GRM")
    assert_allclose(bank.intercepts[2, 1:], [1.125, -0.375, -1.875])
    for layout, message in [(None, "layout="), ("3*2PL", "line 3"), ("2*2PL", "line 3"), ("2*3PL,GRM4", "contrast")]:
        with pytest.raises(InputError, match=message):
            read_bank(path, layout=layout)


def test_flexmirt_forms_and_priors(saved):
    path = saved(files.flexmirt_bank())
    bank = read_bank(path, form="intercept")
    assert bank.models == ("3PL", "2PL", "GRM")
    assert_allclose(bank.lower, [0.2, 0, 0], atol=1e-7)
    assert_allclose(bank.intercepts[:, 1], [0.625, -0.9, 1.125])
    assert bank.prior == Normal(0.5, 2)
    two = saved(files.flexmirt_bank().replace("1.1250000\t-0.3750000\t-1.875", "-1.1250000\t0.3750000\t1.875"))
    assert_allclose(read_bank(two, form="threshold").intercepts[:, 1], [-1.25 * 0.625, 0.8 * 0.9, 1.5 * 1.125])
    histogram = saved(files.flexmirt_bank("1\t3\t2.0\t0.0\t1.0\t2.5e-001\t5.0e-001\t2.5e-001"))
    assert read_bank(histogram, form="intercept").prior == Histogram([-2, 0, 2], [1, 2, 1])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (files.bilog_bank(), {}, "no D"),
        ("flexMIRT(R) Engine\n", {}, "-prm.txt"),
        (files.parscale_bank(4), {"D": 1}, "line 3.*steps="),
        (files.flexmirt_bank(), {}, "form='intercept'"),
        (files.flexmirt_bank().replace("v2\t1\t1", "v2\t1\t2"), {"form": "intercept"}, "line 2.*unidimensional"),
        (files.flexmirt_bank().replace("1\t2\t4", "1\t3\t4"), {"form": "intercept"}, "line 3.*contrasts"),
        (files.flexmirt_bank("1\t3\t2.0\t0.0\t1.0\t0.5\t0.5"), {"form": "intercept"}, "line 4.*weights"),
    ],
)
def test_what_a_file_leaves_open_is_asked_for(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read_bank(saved(text), **options)


def parameters(bank):
    return repr([bank.models, bank.slopes.tolist(), bank.intercepts.tolist(), bank.lower.tolist(), bank.prior])


@pytest.mark.parametrize("program", BANKS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_windows_copy_gives_the_same_bank(saved, program, encoding):
    text, options = BANKS[program]
    copy = (text + "\n\n").replace("\n", "\r\n").encode(encoding)
    assert parameters(read_bank(saved(copy), **options)) == parameters(read_bank(saved(text), **options))


@st.composite
def damaged(draw, text, *, counted):
    """One line lost, doubled, joined to the next, shifted, cut short or left as the last."""
    lines = text.splitlines()
    k = draw(st.integers(0, len(lines) - 1))
    column = draw(st.integers(0, max(len(lines[k]) - 1, 0)))
    head, tail = lines[k][:column], lines[k][column:]
    changes = [[*lines[:k], lines[k], *lines[k:]], [*lines[:k], "".join(lines[k : k + 2]), *lines[k + 2 :]]]
    changes += [[*lines[:k], head, tail, *lines[k + 1 :]], lines[: max(k, 1)]]
    if counted:  # without counts or columns, a lost line or digit leaves a valid file
        changes += [lines[:k] + lines[k + 1 :], [*lines[:k], head + " " + tail, *lines[k + 1 :]]]
        changes += [[*lines[:k], new, *lines[k + 1 :]] for new in (head + tail[1:], head)]
    else:
        fields = lines[k].split("\t")
        del fields[column % len(fields)]
        changes.append([*lines[:k], "\t".join(fields), *lines[k + 1 :]])
    return "\n".join(draw(st.sampled_from(changes))) + "\n"


@pytest.mark.parametrize("program", BANKS)
def test_damage_gives_a_line_number_and_never_another_bank(saved, size, program):
    text, options = BANKS[program]
    intact, refusals = parameters(read_bank(saved(text), **options)), []

    @settings(max_examples=size(150, 1500))
    @given(damaged(text, counted=program != "flexmirt"))
    def check(broken):
        try:
            bank = read_bank(saved(broken), format=program, **options)
        except InputError as error:
            assert re.search(r", line \d+: ", str(error))
            refusals.append(error)
        else:
            assert parameters(bank) == intact  # the damage fell on a title or an unused field

    check()
    assert len(refusals) > 20


@pytest.mark.parametrize("program", SCORES)
def test_score_files(saved, program):
    scores = read_scores(saved(SCORES[program]))
    rounding = {"bilog": 5e-7, "parscale": 5e-5, "multilog": 5e-4, "flexmirt": 5e-7}[program]
    assert scores.attrs["program"].lower().startswith(program)
    assert scores.attrs["rounding"] == pytest.approx({"theta": rounding, "se": rounding})
    assert_allclose(scores.iloc[:2], [[-1.234567, 0.412345], [0.5, 0.3]], atol=rounding)
    labelled = program in ("bilog", "parscale")
    assert scores.index.name == ("person" if labelled else "file_row")
    assert scores.index.tolist() == (["007", "A 12", "x"] if labelled else [1, 2, 3])
    assert scores.iloc[2].isna().tolist() == [labelled, program != "multilog"]


@pytest.mark.parametrize("program", SCORES)
def test_a_shifted_line_of_scores_is_refused(saved, program):
    lines = SCORES[program].splitlines()
    lines[-1] = lines[-1].replace("0.000", "0.00", 1)
    with pytest.raises(InputError, match=f"line {len(lines)}: "):
        read_scores(saved("\n".join(lines)), format=program)


@pytest.mark.parametrize(
    ("program", "lost"), [("bilog", 4), ("bilog", 5), ("bilog", 7), ("parscale", 2), ("parscale", 3), ("flexmirt", 1)]
)
def test_a_lost_line_of_scores_is_refused(saved, program, lost):
    lines = SCORES[program].splitlines()
    with pytest.raises(InputError, match=r"line \d"):
        read_scores(saved("\n".join(lines[:lost] + lines[lost + 1 :])), format=program)


def test_scores_of_one_subtest(saved):
    path = saved(files.bilog_scores(["ALG", "GEO"]))
    with pytest.raises(InputError, match="subtest=ALG"):
        read_scores(path)
    assert read_scores(path, where={"subtest": "GEO"})["theta"]["A 12"] == 1.5
