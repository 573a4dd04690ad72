import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyirtbridge import InputError, ItemBank, LongResponses, read_responses, score
from pyirtbridge.io.response_files.fixed_width import parse_format

pytestmark = pytest.mark.usefixtures("chunks")

_ = np.nan
PARAMETERS = {"a": [1.0, 1.5, 0.7, 1.1], "b": [-1.0, 0.0, 0.5, 1.0], "D": 1}
BANK = ItemBank.from_frame(PARAMETERS | {"item": ["q1", "q2", "q3", "q4"], "key": list("BCAD")})
UNNAMED = ItemBank.from_frame(PARAMETERS)
MIXED = ItemBank.from_frame({"item": ["q1", "e"], "a": 1, "b1": -1, "b2": [_, 1]}, D=1, model="GRM")
ANSWERS = [[1, 0, 1, _], [0, 0, 1, 1], [0, 1, _, 0]]
IDS, ROWS = ["007", "b", "c"], [1, 2, 3]
RAW = {"key": "BCAD", "not_presented": "9"}


@pytest.mark.parametrize(
    ("text", "options", "people"),
    [
        ("q4,Q3,q2,q1,Student ID\n,1,0,1,007\n1,1,0,0,b\n0,NA,1,0,c\n", {}, IDS),
        ("Schüler,q1,q2,q3,q4,age\n007,1,0,1,,15\nb,0,0,1,1,16\nc,0,1,,0,15\n", {}, IDS),
        ("q1 q2 q3 q4\n007 1 0 1 NA\nb 0 0 1 1\nc 0 1 NA 0\n", {}, IDS),
        ('"","id","q1","q2","q3","q4"\n"1","007",1,0,1,NA\n"2","b",0,0,1,1\n"3","c",0,1,NA,0\n', {}, IDS),
        ("q1,q2,q3,q4\nTRUE,FALSE,1.0,\n0,0,1,1\n0,1,,0\n,,,\n,,,\n", {}, ROWS),
        ("q1,q2,q3,q4,sex\n1,0,1,,1\n0,0,1,1,0\n0,1,,0,1\n", {"ignore": "sex"}, ROWS),
        ("q1,q2,q3,q4,t1,t2\n1,0,1,,1,1\n0,0,1,1,0,1\n0,1,,0,1,1\n", {"ignore": "*"}, ROWS),
        ("1,0,1,\n0,0,1,1\n0,1,,0\n", {}, ROWS),
        ("1  0 1 -9\n 0 0 1  1\n0\t1 -9 0\n", {"not_presented": -9}, ROWS),
        ("007,1,0,1,\nb,0,0,1,1\nc,0,1,,0\n", {}, IDS),
        ("My test\n\n007,1,0,1,\nb,0,0,1,1\nc,0,1,,0\n", {}, IDS),
        ("My test,,,\n1,0,1,\n0,0,1,1\n0,1,,0\n", {}, ROWS),
        ("1,0,1,,007\n0,0,1,1,b\n0,1,,0,c\n", {"id": 5}, IDS),
        ("id,answers\n007,101.\nb,0011\nc,01.0\n", {}, IDS),
        ("id,answers\n007,101 \nb,0011\nc,01 0\n", {}, IDS),
        ("101.\n0011\n01.0\n", {}, ROWS),
        ("007 1019\nb 0011\nc 0190\n", {"not_presented": 9}, IDS),
        ("007,BAA9\nb,AEAD\nc,cc9A\n", RAW, IDS),
        ("id,q1,q2,q3,q4\n007,B,A,A,9\nb,A,E,A,D\nc,c,c,9,A\n", RAW, IDS),
        ("id,q2,q1,q3,q4\n007,A,B,A,\nb,E,A,A,D\nc,C,C,,A\n", {"key_column": "Key"}, IDS),
        ("id,q1,q2,q3,q4\n007,2,1,1,\nb,1,5,4,1\nc,3,3,,0\n", {"key": {"q3": "1|4", "q1": 2, "q2": 3, "q4": "-"}}, IDS),
        ("id,q1,q2,q3,q4\nKEY,B,C,A,D\n007,B,A,A,\nb,A,E,A,D\nc,C,C,,A\n", {"key_rows": "key"}, IDS),
        (
            "id,q1,q2,q3,q4\n007,1,8,1,9\nb,,0,1,1\nc,0,1,9,8\n",
            {"omit": [8, ""], "omit_as": "wrong", "not_presented": 9},
            IDS,
        ),
        ("id,q1,q2,q3,q4\n007,1,0,1,skip\nb,0,0,1,1\nc,0,1,skip,0\n", {"omit": "skip", "omit_as": "missing"}, IDS),
        ("id,s\n007,1X01.\nb,0X011\nc,0X1.0\n", {"items": ["q1", "old", "q2", "q3", "q4"], "ignore": "old"}, IDS),
        ("007 101.\nb   0011\nc   01.0\n", {"fortran": "(3A1,1X,4A1)"}, IDS),
        ("007 101\nb   0011\nc   01 0\n\n", {"fortran": "A3,T5,4I1", "not_presented": " "}, IDS),
        ("007 101.\nb   0011\nc   01.0\n", {"fortran": "(3A1,1X,4A1)", "key": "1111"}, IDS),
        ("101. x\n0011 y\n01.0 z\n", {"fortran": "(4A1)"}, ROWS),
        (
            "0071 1.5 1 0\n 1 .\nb  2 1.0 0 0\n 1 1\nc  1 0.5 0 1\n . 0\n",
            {"fortran": "(A3,I1,F4.1,2(1X,A1),/,2(1X,A1))"},
            IDS,
        ),
        (
            "KEY BCAD\nOMI ****\nNOT 9999\n007 B*A9\nb   AEAD\nc   CC9*\n",
            {"fortran": "(3A1,1X,4A1)", "key_rows": ["key", "omit", "not_presented"], "omit_as": "wrong"},
            IDS,
        ),
        ("f,q1,q2,q3,q4\nA,1,0,1,\nB,7,7,7,7\nA,0,0,1,1\na,0,1,,0\n", {"where": {"f": "A"}}, [1, 3, 4]),
    ],
)
def test_layouts_and_codes(saved, text, options, people):
    answers = read_responses(saved(text), BANK, **options)
    assert answers.index.tolist() == people
    assert_array_equal(answers[list(BANK.names)], ANSWERS)


@pytest.mark.parametrize("bank", [None, UNNAMED])
@pytest.mark.parametrize("header", ["", "id,V1,V2,V3,V4\n", "id,11,12,13,14\n", ",A,B,C,D\n"])
def test_items_that_are_matched_by_position(saved, bank, header):
    answers = read_responses(saved(header + "007,1,0,1,\nb,0,0,1,1\nc,0,1,,0\n"), bank)
    assert answers.index.tolist() == IDS
    assert_array_equal(score(UNNAMED, answers)["theta"], score(UNNAMED, ANSWERS)["theta"])


def test_key_files_share_the_layout_of_the_responses(saved):
    files = {
        "key_file": saved("KEY BCAD\n", "k"),
        "omit_file": saved("    **8*\n", "o"),
        "not_presented_file": saved("NP  9999", "n"),
    }
    answers = read_responses(
        saved("007 B*A9\nb   AEAD\nc   CC9*\n"), BANK, fortran="(A3,1X,4A1)", omit_as="wrong", **files
    )
    assert_array_equal(answers, ANSWERS)
    table = saved("id,q1,q2,q3,q4\n007,B,A,A,\nb,A,E,A,D\nc,C,C,,A\n")
    for key in ("BCAD\n", "B,C,A,D\n", "q4,q3,q2,q1\nD,A,C,B\n"):
        assert_array_equal(read_responses(table, BANK, key_file=saved(key, "k")), ANSWERS)


def test_an_empty_row_between_people_without_ids_keeps_its_place(saved):
    answers = read_responses(saved("q1,q2\n1,0\n,\n,\n\n0,0\n,\n"), BANK)
    assert answers.index.tolist() == [1, 2, 3, 4]
    assert_array_equal(answers, [[1, 0], [_, _], [_, _], [0, 0]])


def test_kept_columns_reach_the_scores(saved):
    answers = read_responses(saved('id,class,q1\n"a\nb",01,1\nÅsa,"x,y",0\n'), BANK, keep="Class")
    assert score(BANK, answers).index.tolist() == [("a\nb", "01"), ("Åsa", "x,y")]


def test_a_wrong_omit_is_the_lowest_category(saved):
    path, omits = saved("q1,e\n8,8\n2,3\n"), {"omit": 8, "omit_as": "wrong"}
    with pytest.raises(InputError, match="first_category"):
        read_responses(path, MIXED, **omits)
    assert_array_equal(read_responses(path, MIXED.replace(first_category=1), **omits), [[1, 1], [2, 3]])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Person,Item,Response,ms\n007,q2,0,5\nb,Q4,1,7\n007,q1,1,9\nb,q1,,3\n", {}),
        (
            "w,x,y\nq2,007,A\nq4,b,D\nold,b,A\nq1,007,B\n",
            {"long": ["x", "w", "y"], "key_column": "key", "ignore": "old"},
        ),
        ("007 q2 0\nb q4 1\n007 q1 1\n", {"long": [1, 2, 3]}),
    ],
)
def test_long_files_stay_long(saved, text, options):
    answers = read_responses(saved(text), BANK, **options)
    assert isinstance(answers, LongResponses)
    wide = pd.DataFrame([[1, 0, _, _], [_, _, _, 1]], index=["007", "b"], columns=BANK.names)
    assert score(BANK, answers)["theta"].to_dict() == pytest.approx(score(BANK, wide)["theta"].to_dict())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,q1,q2,q3,q44\na,1,0,1,1\n", {}, "no item 'q44'. Did you mean 'q4'"),
        ("id,q1,q2,q3,q44\na,1,0,1,\n", {}, "no item 'q44'"),
        ("id,q1,q2,q3,q44\na,1,0,1,1\n", {"ignore": "*"}, "no item 'q44'"),
        ("qq1,q2,q3,q4\n1,0,1,1\n0,0,1,1\n", {}, "no item 'qq1'"),
        ("id,q1,q2,q3,q4,sex\na,1,0,1,1,1\n", {}, "no item 'sex'.*ignore="),
        (",q2,q3,q4\n1,0,1,1\n1,0,1,1\n", {}, "no item ''.*No column is named 'q1'"),
        ("Ann Lee,,,,\nb,0,0,1,1\nc,0,1,,0\n", {}, "line 1: 'Ann Lee' could be a title, or the id"),
        ("Ann Lee,,,,\n1001,0,0,1,1\n1002,0,1,,0\n", {"header": False}, "line 1: 'Ann Lee' could be a title"),
        ("p1,1\np2,1,0,1,1\np3,1,0,1,1\n", {}, "line 1: there are 2 fields"),
        ("p1,BCA\np2,BCAD\np3,BCAA\n", {"key": "BCAD"}, "'BCA' could be a header"),
        ("id,item,answer\na,q1,1\na,q9,1\n", {"items": ["q1"]}, "line 3: the bank has no item 'q9'"),
        ("id,q1,Q1\na,1,0\n", {}, "more than one column 'q1'"),
        ("id,q1,q2\na,1,0\n\nb,0,9\n", {}, "line 4: the answer of 'b' to item 'q2' is '9'.*not_presented="),
        ("id,q1,q2\na,1,0\nb,0,0.5\n", {}, "line 3.*'0.5'"),
        ("id,q1,q2\na,B,C\n", {}, "line 2.*key="),
        ("id,q1,q2\na,B,*\n", {"key": "BC"}, r"line 2.*'\*'.*options="),
        ("id,q1,q2\na,B,C\n", {"key": "BCA"}, "3 entries for 2 items"),
        ("id,q1,q2\na,1,8\n", {"omit": 8}, "omit_as"),
        ("id,q1,q2\na,1,2\n", {"key": "12", "not_presented": 2}, "two meanings"),
        ("id,q1,q2\na,1,0\n", {"id": "di"}, "no column 'di'"),
        ("1,0,1\n0,0,1\n", {}, "3 answers a person for 4 items"),
        ("1,1,0,1,1\n0,0,0,1,1\n", {}, "5 answers a person for 4 items"),
        ("1,2,3,4\n4,3,2,1\n1,1,2,2\n", {"key": "1234"}, "line 1.*header="),
        ("id,answers\na,0011\nb,11\nc,1011\n", {}, "line 3.*2 answers for 4 items.*leading zeros"),
        ("a 0011\nb 011\n", {"fortran": "(A1,1X,4A1)"}, "line 2: the line has 5 characters"),
        ("a 0011\nb  0011\nc 0011\n", {"fortran": "(A1,1X,4A1)"}, "line 2: the line has 7 characters"),
        ("a 00\n11\nb 01\n", {"fortran": "(A1,1X,2A1,/,2A1)"}, "line 3: the last person"),
        ("a 00110\n", {"fortran": "(A1,1X,5A1)"}, "5 answers a person for 4 items"),
        ("id,item,answer\na,q1,1\na,q9,1\n", {}, "line 3: the bank has no item 'q9'"),
        ("id,item,answer\na,q1,1\n,q2,1\n", {}, "line 3: the person is blank"),
        ("id,item,answer\na,q1,1\na,q2,7\n", {}, "line 3: the answer of 'a' to item 'q2' is '7'"),
        ("id,item,response,score\na,q1,B,1\n", {}, "--long"),
    ],
)
def test_refusals(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read_responses(saved(text), BANK, **options)


@pytest.mark.parametrize("top", ["Ann Lee,NA,,,", "id,q1,q2,q3,q4\nAnn Lee,,,,"])
def test_a_first_person_with_no_answers_is_not_lost(saved, top):
    assert read_responses(saved(f"{top}\nb,0,0,1,1\nc,0,1,,0\n"), BANK).index.tolist() == ["Ann Lee", "b", "c"]


def test_someone_who_answered_only_ignored_items_is_not_lost(saved):
    answers = read_responses(
        saved("id,item,answer\na,old,7\nb,q1,1\nb,old,7\na,q2,1\nc,q2,0\n"), BANK, ignore=["old", "q2"]
    )
    assert score(BANK, answers)["n_answered"].to_dict() == {"a": 0, "b": 1, "c": 0}


def test_fortran_formats():
    fields, lines = parse_format("(2a1, T10, I2, TL4, F3.1 / 2(X, A1), TR2, A4)")
    places = [(0, 0, 1), (0, 1, 1), (0, 9, 2), (0, 7, 3), (1, 1, 1), (1, 3, 1), (1, 6, 4)]
    assert ([(field.record, field.start, field.width) for field in fields], lines) == (places, 2)
    for format in ("(4A1", "(4A1))", "(4Q1)", "(3X)", "(99999(99999(9A1)))", "(T99999999,A1)"):
        with pytest.raises(InputError, match="The format"):
            parse_format(format)
