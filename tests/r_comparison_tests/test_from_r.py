"""What a user of R does: calls us through reticulate, compares on mirt's data, or holds a live rpy2 object."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from r_comparison import installation, packages
from r_comparison.conversions import from_mirt
from tests.r_fixtures import need

PAGE = Path(__file__).parents[2] / "docs" / "r.md"


@pytest.fixture(scope="module")
def lsat7(r, tmp_path_factory):
    """A folder with mirt's LSAT7 answers, and the 2PL model that mirt fits to them."""
    folder = tmp_path_factory.mktemp("lsat7")
    r(
        """data <- mirt::expand.table(mirt::LSAT7)
        write.csv(data, file.path(folder, "answers.csv"), row.names = FALSE)
        saveRDS(mirt::mirt(data, 1, verbose = FALSE), file.path(folder, "model.rds"))""",
        folder=folder,
    )
    return folder


def test_the_pages_r_code_gets_data_frames_through_reticulate(r, tmp_path, paper_bank):
    need("reticulate")
    for name in ("items.csv", "answers.csv"):
        shutil.copy(irt.examples.path(name), tmp_path)
    checks = """
        stopifnot(is.data.frame(scores), is.factor(scores$status), max(abs(science$theta - mirt::fscores(fit))) < 1e-5)
        write.csv(scores, "scores.csv")
    """
    blocks = re.findall(r"```r\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    libraries = f".libPaths(c(.libPaths(), {r('getOption(name)', name='pyirtbridge.library')[0]!r}))"
    (tmp_path / "page.R").write_text("\n".join([libraries, *blocks, checks]), encoding="utf-8")
    ran = subprocess.run(
        [Path(packages.status(["mirt"]).home) / "bin" / "Rscript", "page.R"],
        cwd=tmp_path,
        env=installation.find().environment() | {"RETICULATE_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    if "Python shared library not found" in ran.stderr:
        pytest.skip("reticulate needs a Python that was built with its shared library")
    assert ran.returncode == 0, ran.stderr
    answers = pd.read_csv(tmp_path / "answers.csv", index_col="id").astype(float)
    answers.iloc[0, 1] = np.nan
    theirs, ours = pd.read_csv(tmp_path / "scores.csv", index_col=0), irt.score(paper_bank, answers, "wle")
    assert list(theirs.index) == list(ours.index)
    np.testing.assert_allclose(theirs[["theta", "se", "n_answered"]], ours[["theta", "se", "n_answered"]], atol=1e-10)


def test_compare_runs_on_lsat7_and_explains_every_gap(lsat7, command):
    arguments = ("compare", lsat7 / "model.rds", lsat7 / "answers.csv", "-o", lsat7 / "gaps.csv")
    code, output, _ = command(*arguments)
    table = pd.read_csv(lsat7 / "gaps.csv")
    assert code == 0, output
    assert {"mirt", "TAM"} <= set(table["engine"])
    assert table["person"].nunique() == 1000
    assert "unexplained" not in set(table["cause"])


def test_without_r_the_example_shows_recorded_catr(command, no_r):
    code, output, _ = command("compare", "--example")
    assert (code, "catR (recorded)" in output, "r setup" in output) == (0, True, True)


def test_a_live_object_goes_by_way_of_a_file(lsat7, monkeypatch):
    """rpy2 is not in this Python, so a stand-in plays its saveRDS."""
    rinterface = SimpleNamespace(baseenv={"saveRDS": lambda model, path: shutil.copy(model.saved, path)})
    monkeypatch.setitem(sys.modules, "rpy2.rinterface", rinterface)
    live = SimpleNamespace(rclass=["SingleGroupClass"], saved=lsat7 / "model.rds")
    assert from_mirt(live) == from_mirt(lsat7 / "model.rds")
