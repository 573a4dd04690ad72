"""A table gives the same result however it was saved."""

import csv
import gzip
import io
import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyirtbridge import InputError, ItemBank, read_bank, read_responses, read_scores
from pyirtbridge.io import read_table

BANK = [
    ["item", "a", "b", "c"],
    ["Größe", "1.25", "-0.5", "0.2"],
    ["q2", "0.8", "1.125", "0.15"],
    ["q3", "2.0", "0.0", "0.1"],
]
ANSWERS = [["id", "Größe", "q2", "q3"], ["007", "1", "0", "NA"], ["Zoë", "0", "0", "1"], ["1e3", "NA", "1", "1"]]
SCORES = [["id", "theta", "se"], ["007", "-0.125", "0.41"], ["Zoë", "1.500", "0.52"], ["1e3", "NA", "NA"]]
bank = ItemBank.from_frame(pd.DataFrame(BANK[1:], columns=BANK[0]), D=1)


@st.composite
def resaved(draw, table):
    separator = draw(st.sampled_from(",;\t| "))
    case = draw(st.sampled_from([str, str.upper, str.title]))
    rows = [[case(name) for name in table[0]], *map(list, table[1:])]
    if separator != "," and draw(st.booleans()):
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    if separator != " ":
        before, after, blank = (draw(st.sampled_from(choices)) for choices in (["", " "], ["", " "], ["NA", "", "."]))
        rows = [[before + (blank if cell == "NA" else cell) + after for cell in row] for row in rows]
        rows = [[*row, ""] for row in rows] if draw(st.booleans()) else rows
    width = len(rows[0])
    empty = draw(st.sampled_from([[], [""] * width if separator != " " else []]))
    for place in draw(st.lists(st.integers(0, len(rows)), max_size=2)):
        rows.insert(place, empty)
    if title := draw(st.sampled_from(["", "Spring test", "Form A, 2024; final"])):
        rows.insert(0, [title, *empty[1:]])
    text, end = io.StringIO(), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(rows)
    content = text.getvalue().removesuffix(end if draw(st.booleans()) else "")
    return content.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


def check_bank(path, **options):
    again = read_bank(path, D=1, **options)
    assert again.names == bank.names
    assert_array_equal(again.probabilities([0.3]), bank.probabilities([0.3]))


def check_answers(path, **options):
    answers = read_responses(path, bank, **options)
    assert (answers.index.tolist(), tuple(answers.columns)) == (["007", "Zoë", "1e3"], bank.names)
    assert_array_equal(answers, [[1, 0, np.nan], [0, 0, 1], [np.nan, 1, 1]])


def check_scores(path, **options):
    scores = read_scores(path, **options)
    assert scores.index.tolist() == ["007", "Zoë", "1e3"]
    assert_array_equal(scores, [[-0.125, 0.41], [1.5, 0.52], [np.nan, np.nan]])
    assert scores.attrs["rounding"] == pytest.approx({"theta": 5e-4, "se": 5e-3})


KINDS = pytest.mark.parametrize(
    ("table", "check"),
    [(BANK, check_bank), (ANSWERS, check_answers), (SCORES, check_scores)],
    ids=["bank", "answers", "scores"],
)


@KINDS
def test_any_text_form(saved, size, table, check):
    @settings(max_examples=size(100, 1000))
    @given(resaved(table))
    def run(content):
        check(saved(content))

    run()


@KINDS
def test_any_container_whatever_its_name(tmp_path, saved, monkeypatch, table, check):
    frame = pd.DataFrame(table[1:], columns=table[0])
    frame[table[0][1:]] = frame[table[0][1:]].replace("NA", np.nan).astype(float)
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.set_index(table[0][0]).to_parquet(tmp_path / "t.parquet")
    pyreadstat.write_sav(frame, tmp_path / "t.sav")
    frame.to_csv(tmp_path / "t.csv.gz", index=False)
    for path in tmp_path.iterdir():
        check(saved(path.read_bytes(), "misnamed.txt"))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
        check("-")


def test_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    for row in ANSWERS:
        (book["first"] if "first" in book else book.create_sheet("first")).append(row)
    book["first"]["A2"].value, book["first"]["A2"].number_format = 7, "000"
    book.save(path := tmp_path / "book.xlsx")
    check_answers(path)
    book.copy_worksheet(book["first"])["C3"] = "#REF!"
    book.save(path)
    check_answers(path, sheet="first")
    for sheet, message in [(None, "Name one with sheet="), ("frist", "mean 'first'"), ("first Copy", "row 3.*#REF!")]:
        with pytest.raises(InputError, match=message):
            read_responses(path, bank, sheet=sheet)


def test_a_formula_that_was_never_computed_is_no_blank(tmp_path):
    pd.DataFrame({"id": ["=1+1", "b"], "q2": [1, 0]}).to_excel(path := tmp_path / "t.xlsx", index=False)
    assert read_responses(path, bank).index.tolist() == ["=1+1", "b"]
    pd.DataFrame({"id": ["a", "b"], "q2": [1, "=B2"]}).to_excel(path, index=False)
    with pytest.raises(InputError, match=r"row 3.*'=B2'"):
        read_responses(path, bank)
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(computed := tmp_path / "computed.xlsx", "w") as copy:
        for name in book.namelist():
            copy.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>1</v>", book.read(name)))
    assert read_responses(computed, bank)["q2"].tolist() == [1, 1]


def test_spss_missing_values_are_blank_unless_declared(tmp_path):
    frame = pd.DataFrame({"id": [1e10, 2.0], "q2": [8.0, 9.0], "q3": [1.0, 0.0]})
    pyreadstat.write_sav(frame, path := tmp_path / "t.sav", missing_ranges={"q2": [{"lo": 8, "hi": 9}]})
    assert read_responses(path, bank)["q2"].isna().all()
    answers = read_responses(path, bank, omit=8, omit_as="wrong")
    assert answers.index.tolist() == ["10000000000", "2"]
    assert_array_equal(answers["q2"], [0, np.nan])


def test_a_stated_encoding(saved):
    assert read_table(saved("id,x\nИван,1\n".encode("cp1251")), encoding="cp1251")["id"][0] == "Иван"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"id,q2,q3\n", "no people"),
        (b"PK\x03\x04 and no more", "Excel"),
        (b"PAR1\x15 and no more", "Parquet"),
        (gzip.compress(b"id,q2\n1,1\n")[:-9], "damaged"),
        (bytes(500), "not text"),
        (b"id,q2,q3\na,1,0\nb,1,1\n\nc,1\nd,0,0\n", "line 5: there are 2 fields"),
        (b"id,q2,q3\na,1,0\nb,1,1,1\nc,0,0\n", "line 3: there are 4 fields"),
        (b'id,q2,q3\na,1,0\n"b,1,1\nc,0,0\nd,0,0\n', "line 3"),
        (b"id,q2,q3\na,1,0\nb,0,0\nTotal,1,0\n", "line 4.*summary"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(saved, chunks, content, message):
    with pytest.raises(InputError, match=f"file.csv.*{message}"):
        read_responses(saved(content), bank)


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ('"",F1,SE_F1,n', {}, [1, 2]),
        ("student,eap,eap_se,mle", {"theta": "EAP"}, [1, 2]),
        ("student,eap,se,mle", {"theta": "mle"}, [3]),
        ("student,x,y,z", {"theta": 4, "se": "y"}, [3, 2]),
    ],
)
def test_score_columns(saved, header, options, expected):
    assert_array_equal(read_scores(saved(f"{header}\np,1,2,3\n"), **options).loc["p"], expected)


def test_doubtful_scores_are_refused(saved):
    for text, message in [
        ("id,eap,mle\np,1,2\n", "'eap', 'mle'"),
        ("id,theta\np,1\nq,2\nr,low\ns,3\n", "line 4.*'low'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_scores(saved(text))
