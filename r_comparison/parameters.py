"""A bank's items as mirt, catR and TAM write them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.validation import Unsupported

_MIRT_TYPES = {"GRM": "graded", "GPCM": "gpcm", "PCM": "gpcm", "RSM": "gpcm", "NRM": "nominal"}

CATR_METHODS = {"ml": "ML", "map": "BM", "eap": "EAP", "wle": "WL"}


class CatRItems(NamedTuple):
    """catR's arguments `it`, `model` (None for dichotomous items) and `D`."""

    matrix: Floats
    model: str | None
    D: float


def item_types(bank: ItemBank) -> list[str]:
    """Each item's simplest type in mirt's words: 2PL, 3PL, 4PL, graded, gpcm or nominal."""
    return [
        _MIRT_TYPES[model] if count > 2 else "4PL" if upper < 1 else "3PL" if lower > 0 else "2PL"
        for model, count, lower, upper in zip(bank.models, bank.n_categories, bank.lower, bank.upper, strict=True)
    ]


def mirt_items(bank: ItemBank) -> dict[str, Any]:
    """The items in slope-intercept form, as the R files take them."""
    return {
        "names": list(bank.names),
        "types": item_types(bank),
        "categories": bank.n_categories,
        "slopes": bank.slopes,
        "intercepts": bank.intercepts,
        "lower": bank.lower,
        "upper": bank.upper,
    }


def catr_matrix(bank: ItemBank, *, D: float = 1.0) -> CatRItems:
    """The one catR model that holds every item. With D = 1, which avoids catR's slips, D is folded into a.

    A 2PL item is a graded, partial credit or nominal item of two categories, and PCM and RSM go as GPCM.
    """
    types = set(item_types(bank))
    slope, intercepts = bank.slopes[:, 1:2], bank.intercepts[:, 1:]
    if types <= {"2PL", "3PL", "4PL"}:
        return CatRItems(np.column_stack([slope / D, -intercepts / slope, bank.lower, bank.upper]), None, D)
    if types <= {"2PL", "graded"}:
        return CatRItems(np.hstack([slope / D, -intercepts / slope]), "GRM", D)
    if types <= {"2PL", "gpcm"}:
        return CatRItems(np.hstack([slope / D, -np.diff(bank.intercepts) / slope]), "GPCM", D)
    if types <= {"2PL", "gpcm", "nominal"}:
        return CatRItems(np.dstack([bank.slopes[:, 1:], intercepts]).reshape(len(bank), -1), "NRM", 1.0)
    models = ", ".join(dict.fromkeys(bank.models))
    raise InputError(f"catR takes one model at a time, and none of its models holds all of {models}.")


def keyed_upward(bank: ItemBank, codes: NDArray[np.int8]) -> tuple[ItemBank, NDArray[np.int8]]:
    """The same likelihood, with each item's categories renumbered to rise with θ.

    mirt and TAM recognise a perfect score by its codes, and so misjudge reverse-keyed and nominal items.
    """
    if not (bank.slopes[:, 1:] < 0).any() and not (np.diff(bank.slopes) < 0).any():
        return bank, codes
    rows, recoded = [], codes.copy()
    for k, kind in enumerate(item_types(bank)):
        slopes, intercepts = (array[k, : bank.n_categories[k]] for array in (bank.slopes, bank.intercepts))
        lower, upper, order = bank.lower[k], bank.upper[k], np.arange(len(slopes))
        if kind in ("gpcm", "nominal"):
            order = np.argsort(slopes, kind="stable")
            slopes, intercepts = slopes[order] - slopes[order[0]], intercepts[order] - intercepts[order[0]]
        elif slopes[1] < 0:
            order, lower, upper = order[::-1], 1 - upper, 1 - lower
            slopes, intercepts = -slopes, np.append(0, -intercepts[:0:-1])
        recoded[:, k] = np.append(np.argsort(order), -1)[codes[:, k]]
        rows.append(intercept_row(kind, slopes, intercepts, lower, upper))
    return ItemBank.from_frame(rows, first_category=0), recoded


def intercept_row(kind: str, slopes: Floats, intercepts: Floats, lower: float, upper: float) -> dict[str, Any]:
    """The bank table's row for an item of one of `item_types`. The arrays start at category 0."""
    steps = {f"intercept{k}": value for k, value in enumerate(intercepts) if k}
    if kind == "nominal":
        return {"model": "NRM"} | {f"slope{k}": value for k, value in enumerate(slopes) if k} | steps
    if kind in ("graded", "gpcm"):
        return {"model": "GRM" if kind == "graded" else "GPCM", "slope": slopes[1]} | steps
    asymptotes = {"c": lower, "d": upper} if upper < 1 else {"c": lower} if lower > 0 else {}
    return {"model": f"{2 + len(asymptotes)}PL", "slope": slopes[1], "intercept": intercepts[1]} | asymptotes


def supported_items(bank: ItemBank, D: float = 1.0) -> CatRItems:
    try:
        return catr_matrix(bank, D=D)
    except InputError as error:
        raise Unsupported(str(error).removesuffix(".")) from None
