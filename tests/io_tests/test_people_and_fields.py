"""Whose row it is, and what becomes of every other column and field."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from pyirtbridge import InputError, ItemBank, read_responses, read_scores, read_table, score, score_file

PARAMETERS = {"a": [1.0, 1.5], "b": [-1.0, 0.5], "D": 1}
BANK, UNNAMED = ItemBank.from_frame(PARAMETERS | {"item": ["q1", "q2"]}), ItemBank.from_frame(PARAMETERS)


@pytest.mark.parametrize(
    ("text", "bank", "options", "message"),
    [
        ("Email,Subject,q1,q2\na@x,Math,1,0\nb@x,Math,0,0\n", BANK, {}, "'Subject'.*one value.*'Email'.*--id"),
        ("Email,Subject,q1,q2\na@x,Math,1,0\nb@x,Art,0,0\nc@x,Art,0,1\n", BANK, {}, "'Subject'.*repeats"),
        ("Start,code,q1,q2\n1/3/2026 9:10,Ra,1,0\n2/3/2026 9:10,Rb,0,0\n", BANK, {}, "'Start'.*dates.*'code'"),
        ("id,user_id,q1,q2\n1,507,1,0\n2,311,0,0\n", BANK, {}, "'id'.*counts the rows.*'user_id'"),
        ('"",mail,q1,q2\n"1",a@x,1,0\n"2",b@x,0,0\n', BANK, {}, "counts the rows.*'mail'"),
        ("id,who,item,answer\n1,a,q1,1\n2,a,q2,0\n", BANK, {}, "each answer would be scored as a person"),
        ("id,item,answer,wave\na,q1,1,1\na,q1,0,2\n", BANK, {}, "line 3.*differ in 'wave'.*--where wave=1"),
        ("id,item,points\na,1,1\nb,2,0\n", None, {}, "looks like a long file"),
        ("student,task,points\na,1,1\na,2,0\nb,1,1\nb,2,1\n", None, {}, "looks like a long file"),
        ("student,task,points\na,1,1\na,2,0\nb,1,1\nb,2,1\n", UNNAMED, {}, "looks like a long file"),
        ("who,task,points\na,q1,1\na,q2,0\n", BANK, {}, "--long"),
        ("id,item,answer\na,item1,1\na,item2,0\n", UNNAMED, {}, "the bank does not"),
        ("id,item2,item1\na,1,0\n", UNNAMED, {}, "another order"),
        ("id,q1,q2\n1.2345678901234568e+17,1,0\n", BANK, {}, "rounded"),
        ("id,q1,q2\na,1,\nb,1,1\n", BANK, {}, "1 or blank.*--omit"),
        ("id,item,answer\na,q1,1\na,q2,\nb,q1,1\n", BANK, {}, "1 or blank"),
        ("id,q1,q2\na,1,0\n", BANK, {"ignore": "q_2"}, "'q_2', which leaves nothing out. Did you mean 'q2'"),
        ("id,q1,q2\na,1,0\n", None, {"ignore": "time*"}, "leaves nothing out"),
        ("id,item,answer\na,q1,1\na,q2,0\n", BANK, {"ignore": "q3"}, "leaves nothing out"),
        ("a 10\n", None, {"fortran": "(A1,1X,2A1)", "ignore": "item2"}, "leaves nothing out"),
        ("id,q1,q2\na,1,0\n", BANK, {"options": "ABC"}, "no key"),
        ("id,q1,q2\na,1,0\n", BANK, {"ignroe": "q1"}, "no keyword 'ignroe'. Did you mean 'ignore'"),
        ("id,q1,q2\na,1,0\n", BANK, {"header": "no"}, "header is 'no'. Give True or False"),
        ("a2 10\n", None, {"fortran": "(A1,A1,1X,2A1)"}, "the field group"),
        ("a 10 12\n", None, {"fortran": "(A1,1X,2A1,I3)"}, "the field weight"),
        ("a12 10\n", None, {"fortran": "(A1,I1,I1,1X,2A1)", "ignore": "group"}, "the field form,"),
    ],
)
def test_what_would_be_guessed_or_passed_over_is_asked(saved, chunks, text, bank, options, message):
    with pytest.raises(InputError, match=message):
        read_responses(saved(text), bank, **options)


@pytest.mark.parametrize(
    ("text", "options", "people"),
    [
        ("Email,Subject,q1,q2\na@x,Math,1,0\nb@x,Math,0,0\n", {"id": "Email"}, ["a@x", "b@x"]),
        ("Email,Subject,q1,q2\na@x,Math,1,0\nb@x,Math,0,0\n", {"ignore": "Subject"}, ["a@x", "b@x"]),
        ("id,name,q1,q2\n1,Ana,1,0\n2,Bo,0,0\n", {}, ["1", "2"]),
        ("X,q1,q2\nana,1,0\nbo,0,0\n", {}, ["ana", "bo"]),
        ("id,who,item,answer\n1,a,q1,1\n2,a,q2,0\n", {"long": ["who", "item", "answer"]}, ["a"]),
        ("id,item,answer,wave\na,q1,1,1\na,q1,0,2\n", {"where": {"wave": 1}}, ["a"]),
        ("id,q1,q2\na,1,\nb,1,1\n", {"omit": "", "omit_as": "missing"}, ["a", "b"]),
    ],
)
def test_the_remedies_work(saved, text, options, people):
    assert read_responses(saved(text), BANK, **options).index.tolist() == people


def test_an_item_that_the_file_does_not_name_can_be_ignored(saved):
    assert read_responses(saved("a 10\n"), BANK, fortran="(A1,1X,2A1)", ignore="q1").to_dict("list") == {"q2": [0]}


@pytest.mark.parametrize(
    ("index", "people"),
    [
        (pd.RangeIndex(1001, 1003), ["1001", "1002"]),
        (pd.RangeIndex(2, name="pupil"), ["0", "1"]),
        (pd.Index([7, 3], name="pupil"), ["7", "3"]),
        (pd.RangeIndex(2), [1, 2]),
    ],
)
def test_a_parquet_files_index_is_its_id(tmp_path, index, people):
    pd.DataFrame({"q1": [1, 0], "q2": [0, 0]}, index).to_parquet(path := tmp_path / "t.parquet")
    assert read_responses(path, BANK).index.tolist() == people
    pd.DataFrame({"theta": [0.5, -0.5]}, index).to_parquet(path)
    assert read_scores(path).index.tolist() == people


@pytest.mark.parametrize(
    ("text", "format", "fields"),
    [
        ("ab12  250 10", "(2A1,I1,I1,F5.2,1X,2A1)", {"form": 1, "group": 2, "weight": 2.5}),
        ("ab x 2.5 10", "(2A1,1X,1A1,1X,1F3.2,1X,2A1)", {"group": "x", "weight": 2.5}),
        ("ab 10  17", "(2A1,1X,2A1,F4.0)", {"weight": 17}),
        ("ab 3 1 0", "(A2,I2,1X,A1,1X,A1)", {"group": 3}),
        ("ab 1000", "(A2,1X,2F2.1)", {}),
    ],
)
@pytest.mark.parametrize("bank", [None, BANK])
def test_each_fortran_field_has_a_role(saved, bank, text, format, fields):
    answers = read_responses(saved(text), bank, fortran=format, keep=list(fields))
    assert answers.to_numpy().tolist() == [[1, 0]]
    assert answers.index.to_frame().iloc[0].to_dict() == {"person": "ab"} | fields


def test_each_form_has_its_key(saved, chunks):
    people, keys, format = "a 1 AB\nb 2 AB\nc 2 BA\n", "K 1 AB\nK 2 BB\n", "(A1,1X,I1,1X,2A1)"
    table = "id,form,q1,q2\na,1,A,B\nb,2,A,B\nc,2,B,A\n"
    for text, options in [
        (people, {"fortran": format, "key_file": saved(keys, "keys")}),
        (keys + people, {"fortran": format, "key_rows": ["key", "key"]}),
        (table, {"key_file": saved("Form,q2,q1\n2,B,B\n1,B,A\n", "keys.csv")}),
    ]:
        assert_array_equal(read_responses(saved(text), BANK, **options), [[1, 1], [0, 1], [1, 0]])
    for text, key, message in [
        (table + "d,3,A,A\n", "form,q1,q2\n1,A,B\n2,B,B\n", "line 5: the form is '3'"),
        (table, "form,q1,q2\n1,A,B\n", "line 3: the form is '2'"),
        (table, "q1,q2\nA,B\nB,B\n", "keys, line 3: this is a further key row"),
    ]:
        with pytest.raises(InputError, match=message):
            read_responses(saved(text), BANK, key_file=saved(key, "keys"))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Иванов", "Петрова"]),
        ("cp932", ["佐藤", "高橋"]),
        ("gbk", ["王伟", "李娜"]),
        ("big5", ["陳怡君", "林志明"]),
        ("cp1252", ["José", "Ana"]),
        ("cp1252", ["Größe", "Núñez"]),
    ],
)
def test_windows_encodings(saved, encoding, names):
    assert read_responses(saved("id,q1,q2\n{},1,0\n{},0,0\n".format(*names).encode(encoding))).index.tolist() == names


def test_a_stated_encoding_reaches_spss(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"id": ["xxxx"], "q1": [1.0]}), path := tmp_path / "t.sav")
    path.write_bytes(path.read_bytes().replace(b"xxxx", "Иван".encode("cp1251")))
    assert read_responses(path, BANK, encoding="windows-1251").index.tolist() == ["Иван"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('id,w\na,"1,234"\nb,987\n', "1,234"),
        ("id\tw\na\t1,234\nb\t987\n", "1,234"),
        ("id;w\na;1,234\nb;987\n", 1.234),
        ('id,w\na,"1,234"\nb,"0,5"\n', 1.234),
        ("id;w\na;1.234\nb;0,5\n", "1.234"),
    ],
)
def test_a_mark_that_could_part_thousands_is_no_decimal_mark(saved, text, value):
    assert read_table(saved(text))["w"][0] == value


CARRIED = {
    "age": [15, -3],
    "gain": [-1.5e-7, 0.25],
    "born": [dt.date(2010, 2, 1), dt.date(2011, 12, 31)],
    "began": [dt.datetime(2026, 3, 1, 9, 10), dt.datetime(2026, 3, 2, 17, 0, 5)],
    "zip": ["01234", "99501"],
    "account": ["123456789012345678", "5"],
}


def cells_of(path):
    if path.suffix == ".xlsx":
        columns = {name: cells for name, *cells in zip(*openpyxl.load_workbook(path).active.values, strict=True)}
        return columns | {"born": [moment.date() for moment in columns["born"]]}
    return (pyreadstat.read_sav(path)[0] if path.suffix == ".sav" else pd.read_parquet(path)).to_dict("list")


@pytest.mark.parametrize("source", ["csv", "xlsx", "parquet"])
def test_carried_numbers_and_dates_stay_what_they_are(tmp_path, chunks, source):
    frame, path = pd.DataFrame({"id": ["a", "b"], "q1": [1, 0], "q2": [0, 0]} | CARRIED), tmp_path / f"in.{source}"
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[source](path, index=False)
    for suffix in ("xlsx", "parquet", "sav"):
        score_file(BANK, path, output := tmp_path / f"out.{suffix}", keep=list(CARRIED))
        assert {name: cells_of(output)[name] for name in CARRIED} == CARRIED, suffix
    score_file(BANK, path, output := tmp_path / "out.csv", keep=list(CARRIED))
    assert np.array_equal(pd.read_csv(output)["gain"], CARRIED["gain"])


def test_options_that_would_be_lost_or_arbitrary_are_refused(tmp_path):
    bank = ItemBank.from_arrays(b=[0, 1], D=1, names=["x", "y"], first_category=0)
    (file := tmp_path / "answers.csv").write_text("id,x,y,m,s\na,1,1,0.5,1.5\n")
    with pytest.raises(InputError, match="the bank says 0"):
        read_responses(file, bank, first_category=1, ignore=["m", "s"])
    with pytest.raises(InputError, match="more than one entry for item 'x'"):
        read_responses(file, bank, key={"x": 1, "y": 1, "X": 2}, ignore=["m", "s"])
    with pytest.raises(InputError, match="no order"):
        read_responses(file, bank, key={1, 2}, ignore=["m", "s"])
    with pytest.raises(InputError, match="whole prior"):
        score_file(bank, file, tmp_path / "scores.csv", prior="normal(0, 2)", prior_mean="m", prior_sd="s")


def test_scores_that_were_kept_twice_all_stay(tmp_path):
    bank = ItemBank.from_arrays(b=[0, 1], D=1, names=["x", "y"])
    (tmp_path / "answers.csv").write_text("id,x,y,theta,input_theta\na,1,0,0.25,0.75\n")
    score_file(bank, tmp_path / "answers.csv", tmp_path / "scores.csv", keep=["theta", "input_theta"])
    kept = pd.read_csv(tmp_path / "scores.csv").filter(like="input_").iloc[0]
    assert kept.to_dict() == {"input_input_theta": 0.25, "input_theta": 0.75}


def test_arrays_in_either_byte_order_and_uneven_columns():
    bank = ItemBank.from_arrays(b=[0, 1], D=1, names=["x", "y"])
    assert score(bank, np.array([[1, 0]], ">i4")).equals(score(bank, np.array([[1, 0]], "<i4")))
    with pytest.raises(InputError, match="different lengths"):
        score(bank, {"x": [1, 0], "y": [1]})
