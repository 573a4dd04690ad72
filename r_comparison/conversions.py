"""Fitted mirt models and catR item matrices to item banks, and back.

Whenever R takes part, the bank's probabilities are checked against the R package's own.
"""

from __future__ import annotations

import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import EngineError, InputError, choose, listed
from pyirtbridge.files import PathLike, replacing
from pyirtbridge.items import ItemBank, check_bank, layout_of, meaning_of, prior_for
from pyirtbridge.priors import Normal, Prior
from r_comparison import packages, session
from r_comparison.parameters import CatRItems, catr_matrix, intercept_row, mirt_items

_THETA = np.linspace(-4, 4, 17)
_TOLERANCE = 1e-9  # catR moves a probability of 0 or 1 by 1e-10
_CATR_MODELS = ("GRM", "MGRM", "GPCM", "PCM", "RSM", "NRM")
_RASCH_FAMILY = {("Rasch", "2PL"): "1PL", ("Rasch", "GPCM"): "PCM", ("rsm", "GPCM"): "RSM"}


def from_mirt(model: Any, *, group: str | None = None, prior: Prior | str | None = None) -> ItemBank:
    """The bank of a fitted unidimensional mirt model: an .rds file, or a live rpy2 object.

    It keeps the items' names, the code of each one's lowest category, and the latent mean and variance.

    Args:
        group: which group of a `multipleGroup` model.
        prior: a prior in place of the model's. A model with a latent regression needs one.
    """
    if isinstance(model, str | os.PathLike):
        return read_rds(model, group=group, prior=prior)
    if not hasattr(model, "rclass"):
        raise InputError(f"The model is a {type(model).__name__}. Give an .rds file or an rpy2 object.")
    from rpy2.rinterface import baseenv

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.rds")
        baseenv["saveRDS"](model, path)
        return read_rds(path, group=group, prior=prior)


def to_mirt(bank: ItemBank, path: PathLike) -> None:
    """Save a mirt model with every parameter fixed, for `fscores(readRDS(path), response.pattern = ...)`."""
    check_bank(bank)
    prior = prior_for(bank)
    if not isinstance(prior, Normal):
        raise InputError(f"A mirt model cannot hold the prior {prior!s:.60}. Give the bank a normal one.")
    if bank.first_category is None and bank.n_categories.max() > 2:
        raise InputError(
            "A mirt model must know whether the answers are coded from 0 or from 1. Give the bank a "
            "first_category (--first-category on the command line)."
        )
    packages.require("mirt")
    origin = 0 if bank.first_category is None else bank.first_category
    model = {"items": mirt_items(bank), "first_category": origin, "mean": prior.mean, "sd": prior.sd}
    with replacing(path) as draft:
        _check(bank, _call("write_mirt", path=draft.absolute(), theta=_THETA, **model), "mirt")


def from_catr(
    matrix: ArrayLike,
    *,
    D: float | None = None,
    model: str | None = None,
    names: Sequence[str] | None = None,
    source: str | None = None,
) -> ItemBank:
    """The bank of a catR item matrix, with the `model` and `D` that you pass to catR. Needs no R.

    A matrix of dichotomous items has the columns a, b, c, d and no model. Short rows are padded with NaN.
    """
    place = source or "The catR matrix"
    try:
        cells = np.atleast_2d(np.asarray(matrix, dtype=float))
    except ValueError as error:
        raise InputError(f"{place} must hold only the items' parameters: {error}.") from None
    if cells.ndim > 2:
        raise InputError(f"{place} has the shape {cells.shape}. Give a row for each item.")
    model = None if model is None else choose("model", model, _CATR_MODELS)
    columns = _catr_columns(model, cells.shape[1])
    headings = [str(name) for name in getattr(matrix, "columns", [])]
    polytomous = any(name.startswith(("alpha", "beta", "delta", "lambda")) for name in headings)
    if len(columns) != cells.shape[1] or (model is None and polytomous):
        raise InputError(
            f"{place} has {cells.shape[1]} columns, which do not fit "
            f"{model or 'dichotomous items (a, b, c, d)'}. Name catR's model: {', '.join(_CATR_MODELS)}."
        )
    _refuse_other_headings(headings, columns, place)
    table = pd.DataFrame(cells, columns=columns)
    if model == "MGRM":  # its thresholds are b − c
        table[columns[2:]] *= -1
    simplest = np.select([table.get("d", 1) != 1, table.get("c", 0) != 0], ["4PL", "3PL"], "2PL")
    table.insert(0, "model", "GRM" if model == "MGRM" else model or simplest)
    if names is None and isinstance(matrix, pd.DataFrame) and matrix.index.inferred_type == "string":
        names = list(matrix.index)
    if names is not None:
        if len(names) != len(table):
            raise InputError(f"{place} has {len(table)} rows and {len(names)} names. Give one name an item.")
        table.insert(0, "item", list(names))
    return ItemBank.from_frame(table, D=None if model == "NRM" else D, source=source)


def to_catr(bank: ItemBank, path: PathLike | None = None) -> CatRItems:
    """catR's `it`, `model` and `D`, with D folded into the slopes. With a path, also saved as that R list."""
    check_bank(bank)
    items = catr_matrix(bank)
    if path is not None:
        _check_catr(bank, items)
        with replacing(path) as draft:
            _call("write_catr", path=draft.absolute(), names=list(bank.names), **items._asdict())
    return items


def read_rds(
    path: PathLike,
    *,
    D: float | None = None,
    model: str | None = None,
    group: str | None = None,
    first_category: ArrayLike | None = None,
    prior: Prior | str | None = None,
) -> ItemBank:
    """The bank in an .rds file: a fitted mirt model, or a table of parameters, which may need `D` and `model`."""
    found = _read(path, D, model, group, prior)
    if isinstance(found, pd.DataFrame):
        return ItemBank.from_frame(
            found, D=D, model=model, first_category=first_category, prior=prior, source=str(path)
        )
    stated = {"first_category": first_category, "prior": prior}
    return found.replace(**{name: value for name, value in stated.items() if value is not None})


def read_table(
    path: PathLike, *, D: float | None = None, model: str | None = None, prior: Prior | str | None = None
) -> pd.DataFrame:
    """`read_rds` as `pyirtbridge.read_bank` asks for it."""
    found = _read(path, D, model, None, prior)
    return found if isinstance(found, pd.DataFrame) else found.to_frame()


def _read(
    path: PathLike, D: float | None, model: str | None, group: str | None, prior: Prior | str | None
) -> ItemBank | pd.DataFrame:
    """A table is read by its headings, like any other. Only catR's matrix, or one with none, goes by position."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Check the name.")
    saved = _call("read_rds", path=Path(path).absolute(), group=group and str(group), theta=_THETA)
    if "refusal" in saved:
        raise InputError(f"{path}: {saved['refusal'][0]}.")
    if saved["program"] == ["mirt"]:
        if D not in (None, 1):
            raise InputError(f"{path} is a mirt model, whose slopes have no D, but D is {D:g}. Leave D out.")
        return _mirt_bank(saved, str(path), own_prior=prior is None)
    if group is not None:
        raise InputError(f"{path} is a table, which has no groups. Leave group out.")
    table = pd.DataFrame(dict(enumerate(saved["cells"]))).replace("", None)
    headings = saved["columns"] or []
    # R's default row names are no names. A list with its D was written here, from a bank that has these.
    numbered = saved["D"] is None and saved["names"] == [str(row + 1) for row in range(len(table))]
    if saved["names"] and not numbered:
        table.index = pd.Index(saved["names"])
    if saved["D"] is not None or _is_unheaded(headings) or (model and _is_catrs(headings)):
        return _catr_bank(table, saved, str(path), D, model)
    return table.set_axis(headings, axis=1)


def _is_unheaded(headings: Iterable[object]) -> bool:
    """R and pandas number the columns that have no names."""
    return all(re.fullmatch(r"[VX]?\d*", str(heading)) for heading in headings)


def _is_catrs(headings: Iterable[str]) -> bool:
    return (layout := layout_of(headings)) is not None and layout.name.startswith("catR")


def write_rds(bank: ItemBank, path: PathLike, *, program: Literal["mirt", "catR"] = "mirt") -> None:
    """Save the bank for one of the two R packages."""
    (to_mirt if choose("program", program, ("mirt", "catR")) == "mirt" else to_catr)(bank, path)


def _mirt_bank(saved: dict[str, Any], source: str, *, own_prior: bool) -> ItemBank:
    rows = []
    for name, itemtype, item in zip(saved["names"], saved["itemtypes"], saved["items"], strict=True):
        kind, slopes = item["type"][0], item["slopes"]
        if kind == "gpcm" and not np.allclose(slopes, slopes[1] * np.arange(len(slopes)), rtol=1e-9):
            kind = "nominal"  # it has scoring weights of its own
        lower, upper = item.get("lower", [0.0])[0], item.get("upper", [1.0])[0]
        row = intercept_row(kind, slopes, item["intercepts"], lower, upper)
        rows.append({"item": name} | row | {"model": _RASCH_FAMILY.get((itemtype, row["model"]), row["model"])})
    if own_prior and saved["regression"].item():
        raise InputError(
            f"{source}: the model has a latent regression, so each person has a prior of their own. Give a "
            "prior for the bank, and score with Normal(fixef(model), sd) to use the regression."
        )
    prior = Normal(saved["mean"].item(), np.sqrt(saved["variance"].item())) if own_prior else None
    if own_prior and saved["density"] != ["Gaussian"]:
        warnings.warn(
            f"{source}: the model has a latent density of type {saved['density'][0]}. The bank's prior is "
            f"{prior}, as in fscores by default. Pass prior= for another.",
            stacklevel=3,
        )
    bank = ItemBank.from_frame(rows, first_category=saved["first_category"], prior=prior, source=source)
    _check(bank, saved["probabilities"], "mirt")
    return bank


def _catr_bank(table: pd.DataFrame, saved: dict[str, Any], source: str, D: float | None, model: str | None) -> ItemBank:
    stated: dict[str, Any] = {"D": D, "model": model and model.upper()}
    for name, given in stated.items():
        if saved[name] is not None:
            if given not in (None, saved[name][0]):
                raise InputError(f"{source} says that {name} is {saved[name][0]}, not {given}. Leave {name} out.")
            stated[name] = saved[name][0]
    bank = from_catr(table, source=source, **stated)
    _check_catr(bank, CatRItems(table.to_numpy(dtype=float), stated["model"], stated["D"] or 1.0))
    return bank


def _refuse_other_headings(headings: list[str], columns: list[str], place: str) -> None:
    """catR goes by position, so headings that say something else mark a table that is not catR's."""
    layout = None if _is_catrs(headings) else layout_of(headings)
    meanings = (meaning_of(heading) for heading in headings) if columns == ["a", "b", "c", "d"] else ()
    misplaced = any(meaning and meaning.parameter != ours for meaning, ours in zip(meanings, columns, strict=False))
    if layout or misplaced:
        raise InputError(
            f"{place} has the headings {listed(headings)}, which are not those of catR's columns in that order. "
            "Read it with ItemBank.from_frame, which goes by the headings."
        )


def _catr_columns(model: str | None, width: int) -> list[str]:
    """Our names for the columns of a catR matrix. Their number is not `width` if the model cannot fit it."""
    if model is None:
        return ["a", "b", "c", "d"]
    if model == "NRM":
        return [f"{stem}{k + 1}" for k in range(max(width // 2, 1)) for stem in ("slope", "intercept")]
    leading = {"MGRM": ["a", "b"], "RSM": ["b"], "PCM": []}.get(model, ["a"])
    stem = "t" if "b" in leading else "b"
    return leading + [f"{stem}{k + 1}" for k in range(max(width - len(leading), 1))]


def _check_catr(bank: ItemBank, items: CatRItems) -> None:
    if not packages.status(["catR"]).missing:
        _check(bank, _call("catr_probabilities", theta=_THETA, **items._asdict()), "catR")


def _check(bank: ItemBank, theirs: list[Floats], program: str) -> None:
    ours = bank.probabilities(_THETA)
    for k, table in enumerate(theirs):
        gap = np.abs(ours[:, k, : table.shape[1]] - table).max()
        if not gap <= _TOLERANCE:
            raise EngineError(
                f"Item {bank.names[k]!r} was not converted: its probabilities differ from {program}'s by {gap:.2g}."
            )


def _call(function: str, **arguments: Any) -> Any:
    return session.call("conversions.R", function, arguments).value
