"""PyPI's mirt: `fscores`, on a model that `FitResult.from_dict` restores from known parameters."""

import mirt
import numpy as np
import pandas as pd

from pyirtbridge import ItemBank, Normal
from pyirtbridge.validation import bank_table

# Its 1PL, PCM and RSM fix the slope at 1, so the models that contain them stand in.
FAMILIES = {"1PL": "2PL", "PCM": "GPCM", "RSM": "GPCM"}
NO_FIT = dict.fromkeys(("log_likelihood", "aic", "bic", "n_iterations", "n_observations", "n_parameters"), 0)


def scorer(bank: ItemBank, codes: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    table = bank_table(bank, Normal())
    groups = table.groupby(table["model"].replace(FAMILIES))
    parts = [(restored(family, items), items.index.to_numpy()) for family, items in groups]
    model = parts[0][0] if len(parts) == 1 else mirt.MixedItemModel(parts)
    prior = {}
    if method in ("map", "eap"):
        prior = {"prior_mean": np.array([bank.prior.mean]), "prior_cov": np.array([[bank.prior.sd**2]])}
    scores = mirt.fscores(model, codes, method.upper(), **prior)
    return np.ravel(scores.theta), np.ravel(scores.standard_error)


def restored(family: str, items: pd.DataFrame) -> object:
    model = {"name": family, "n_items": len(items), "item_names": list(items["item"])}
    if not family.endswith("PL"):
        model["n_categories"] = items["categories"].tolist()
    fit = {"model": model, "parameters": parameters(family, items), "converged": True, **NO_FIT}
    return mirt.FitResult.from_dict(fit).model


def parameters(family: str, items: pd.DataFrame) -> dict[str, np.ndarray]:
    def series(stem: str) -> np.ndarray:
        return items.reindex(columns=[f"{stem}{k}" for k in range(1, items["categories"].max())]).fillna(0).to_numpy()

    if family == "NRM":
        return {f"{stem}s": np.pad(series(stem), ((0, 0), (1, 0))) for stem in ("slope", "intercept")}
    slopes = {"discrimination": (items["D"] * items["a"]).to_numpy()}
    if family == "GRM":
        return slopes | {"thresholds": series("b")}
    if family == "GPCM":
        location = items.reindex(columns=["b"]).fillna(0).to_numpy()  # of a rating scale item
        return slopes | {"steps": series("b") + location + series("t")}
    columns = [("difficulty", "b"), ("guessing", "c"), ("upper", "d")][: int(family[0]) - 1]
    return slopes | {name: items[column].to_numpy() for name, column in columns}
