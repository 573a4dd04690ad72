import json
import subprocess
import sys
from dataclasses import FrozenInstanceError, dataclass, field
from io import StringIO
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from pyirtbridge.cli.results import deliver
from pyirtbridge.errors import InputError
from pyirtbridge.reporting import Bullets, Chart, Code, Facts, Report, Result, Section, Table, plots

NAMES = ["<script>alert(1)</script>", r"$\oops$ costs $5"]


@dataclass(frozen=True, eq=False)
class Toy(Result):
    passed: bool | None = None
    private: str = field(default="kept out", repr=False)

    def report(self):
        blocks = [Table(self.table, "A caption."), Chart("lines", self.lines), Chart("bars", self.bars)]
        words = [NAMES[0], Facts({NAMES[0]: NAMES}), Bullets(NAMES), Code(NAMES[0])]
        sections = [Section("Numbers", blocks), Section("Words", words, in_summary=False)]
        return Report("Toy", "All is well.\nTruly.", sections, self.passed, "2 items")

    def lines(self):
        with plots.figure(2) as (figure, axes):
            plots.curves(axes[0], self.table.assign(half=0.1), "value", by="item", band="half", zero=True)
            axes[1].semilogy([1e-6, 1])
            plots.legend(figure)
        return figure

    def bars(self):
        with plots.figure() as (figure, (axes,)):
            axes.bar(NAMES, [1, 2])
        return figure


def toy(**fields):
    table = pd.DataFrame({"item": NAMES * 2, "theta": [0, 0, 1, 1], "value": [0.12345, -1e-9, np.inf, np.nan]})
    return Toy(table=table, settings={"bounds": (-4.0, np.inf)}, **fields)


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_summary_gives_the_verdict_first_and_aligned_tables():
    assert repr(toy()) == repr(toy().summary())
    assert toy().summary().splitlines() == [
        "Toy: 2 items",
        "",
        "All is well.",
        "Truly.",
        "",
        "Numbers:",
        "  item                       theta  value",
        "  <script>alert(1)</script>      0  0.123",
        r"  $\oops$ costs $5               0  0.000",
        "  <script>alert(1)</script>      1    inf",
        r"  $\oops$ costs $5               1      –",
        "  A caption.",
    ]


def test_a_long_table_says_what_it_leaves_out_and_control_characters_are_spelled():
    summary = Toy(table=pd.DataFrame({"n": range(100)}, pd.Index(["\x1b[2J"] * 100, name="who"))).summary()
    assert "and 40 more rows" in summary
    assert "\x1b" not in summary
    assert r"\x1b[2J" in summary


def test_a_result_is_frozen():
    with pytest.raises(FrozenInstanceError):
        toy().passed = True


def test_json_is_strict_and_holds_the_fields():
    content = strict(toy(passed=True).to_json())
    assert [row["value"] for row in content["table"]] == [0.12345, -1e-9, "inf", None]
    assert content["settings"] == {"bounds": [-4, "inf"]}
    assert content["passed"] is True
    assert content["versions"]["numpy"] == np.__version__
    assert "private" not in content


@given(st.lists(st.floats(), min_size=1))
def test_json_loses_no_digit(values):
    rows = strict(Toy(table=pd.DataFrame({"x": values})).to_json())["table"]
    np.testing.assert_array_equal([np.nan if row["x"] is None else float(row["x"]) for row in rows], values)


def test_names_stay_text_in_the_page_and_the_notebook():
    for html in (toy().to_html(), toy()._repr_html_()):
        assert "<script" not in html
        assert "&lt;script&gt;alert(1)" in html


@pytest.mark.parametrize("name", ["lines", "bars"])
def test_names_stay_text_in_figures(name):
    assert toy().plot(name)._repr_png_().startswith(b"\x89PNG")  # as mathematics, \oops would raise
    image = plots.svg(toy().report().charts[name].draw).decode()
    assert NAMES[1] in image
    assert "<script" not in image
    assert "mathdefault" not in image


def test_a_legend_keeps_a_name_that_begins_with_an_underscore():
    with plots.figure(1) as (canvas, (axes,)):
        plots.curves(axes, pd.DataFrame({"theta": [0, 1], "y": 0, "file": ["_old", "new"]}), "y", by="file", zero=True)
        plots.legend(canvas)
    assert [text.get_text().strip() for text in canvas.legends[0].get_texts()] == ["_old", "new"]


def test_plots_leave_matplotlib_as_it_was():
    before = matplotlib.rcParams.copy()
    toy().to_html()
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_pyplot_gets_the_plots_of_a_script_that_uses_it_but_not_those_of_a_page():
    from matplotlib import pyplot

    pyplot.close("all")
    toy().to_html()
    assert not pyplot.get_fignums()
    assert toy().plot() is pyplot.gcf()
    pyplot.close("all")


def test_importing_reporting_loads_no_heavy_library():
    code = "import sys, pyirtbridge.reporting; sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_deliver_refuses_an_unknown_format_before_the_work(tmp_path):
    with pytest.raises(InputError, match="docx"):
        deliver(pytest.fail, output=tmp_path / "table.docx")


def test_a_piped_table_has_standard_output_to_itself(capfd):
    deliver(toy, output=Path("-"))
    output, error = capfd.readouterr()
    assert pd.read_csv(StringIO(output)).shape == (4, 3)
    assert "All is well." in error


def test_deliver_writes_everything_before_a_failed_check_exits(tmp_path, capsys):
    with pytest.raises(typer.Exit) as stop:
        deliver(lambda: toy(passed=False), json=True, report=tmp_path / "page.html")
    assert stop.value.exit_code == 1
    assert strict(capsys.readouterr().out)["passed"] is False
    assert "All is well." in (tmp_path / "page.html").read_text(encoding="utf-8")
