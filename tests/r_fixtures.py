"""Fixtures for tests that need R. One worker serves the whole pytest process."""

import os
import warnings
from pathlib import Path

import pytest

from pyirtbridge.errors import EngineError
from r_comparison import packages, session


def need(package):
    """Skip without the package, unless this is CI, where only catR may be absent."""
    try:
        return packages.require(package)
    except EngineError as error:
        if os.environ.get("CI") and package != "catR":
            pytest.fail(str(error), pytrace=False)
        pytest.skip(f"live {package} is not run. {error}")


def evaluate(code, /, **variables):
    """The value of R code, which sees the keyword arguments as variables."""
    reply = session.call(Path(__file__).with_suffix(".R"), "evaluate", {"code": code, "variables": variables})
    for text in reply.warnings:
        warnings.warn(f"R: {text}", stacklevel=2)
    return reply.value


@pytest.fixture(scope="session")
def r():
    """R with mirt and TAM: r("as.matrix(mirt::expand.table(mirt::LSAT7))"), or r("x + 1", x=array)."""
    need("mirt")
    need("TAM")
    return evaluate


@pytest.fixture(scope="session")
def catr(r):
    """The same as `r`, for a test that needs live catR."""
    need("catR")
    return r


@pytest.fixture
def no_r(tmp_path, monkeypatch):
    """A machine with no R."""
    monkeypatch.setenv("PYIRTBRIDGE_R_FOLDER", str(tmp_path / "r"))
    monkeypatch.setenv("PYIRTBRIDGE_R", "private")
