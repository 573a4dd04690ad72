"""The data that ships with the package. `data/README.md` gives each file's provenance."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyirtbridge.items import ItemBank

_PACKAGE = Path(__file__).parent
DATA = _PACKAGE.parent / "data" if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "data"


def path(name: str) -> Path:
    """An example file, such as "items.csv" or "answers.csv"."""
    return DATA / "examples" / name


def paper_bank() -> ItemBank:
    """The 20 vocabulary items (3PL, D = 1.7) of the fixed test of Abad, Olea, Real and Ponsoda."""
    from pyirtbridge.io import read_bank

    return read_bank(path("items.csv"))
