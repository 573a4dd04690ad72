"""How closely `score(like=...)` agrees with the live R packages. Run as a module, it prints the docs' table."""

from functools import cache

import numpy as np
import pandas as pd

import pyirtbridge as irt
from pyirtbridge.validation.engine import Request, Unsupported
from r_comparison.engines import CatR, Mirt, Tam
from tests import reference
from tests.banks import MODELS, random_table

METHODS = ("ml", "map", "eap", "wle")
PRIOR = (0.3, 1.2)
FULL = (500, 20)  # people and items

# The banks that each program shares with us. It must call every other one unsupported.
WITHOUT_GUESSING = ("1PL", "2PL", "GPCM", "PCM", "RSM", "NRM")
BANKS = {model: model for model in MODELS} | {
    "2PL+GRM": ("2PL", "GRM"),
    "2PL+GPCM+NRM": ("2PL", "GPCM", "NRM"),
    "all": "mixed",
}
SHARED = {
    **{(Mirt, method): tuple(BANKS) for method in METHODS},
    **{(CatR, method): tuple(BANKS)[:-1] for method in METHODS},
    (Tam, "ml"): (*WITHOUT_GUESSING, "2PL+GPCM+NRM"),
    (Tam, "wle"): (*WITHOUT_GUESSING, "2PL+GPCM+NRM"),
    (Tam, "eap"): (*WITHOUT_GUESSING, "3PL", "2PL+GPCM+NRM"),
    (Tam, "map"): (),
}
THETA_TOLERANCE = {"mirt": 1e-5, "TAM": 1e-5, "catR": 1.3e-4}
SE_TOLERANCE = 1e-3


@cache
def sample(name, n_people, n_items):
    """A table with some reverse-keyed items, its bank, and simulated codes of which a tenth are blank (−1)."""
    rng = np.random.default_rng(list(BANKS).index(name))
    table = random_table(BANKS[name], n_items, rng, reverse=0.2)
    bank = irt.ItemBank.from_frame(table, first_category=0)
    codes = irt.simulate_responses(bank, rng.normal(size=n_people), rng=rng).to_numpy(np.int8, copy=True)
    codes[rng.random(codes.shape) < 0.1] = -1
    return table, bank, codes


def answers(codes):
    return np.where(codes < 0, np.nan, codes)


def well_behaved(table, codes, method, prior=PRIOR):
    """The patterns for which the reference finds one peak, |θ| < 3.5 and SE < 2."""
    # Much further out, the reference's own rounding makes peaks.
    mode = reference.score(table, answers(codes), "map" if method == "eap" else method, prior, bounds=(-30, 30))
    found = reference.score(table, answers(codes), method, prior) if method == "eap" else mode
    return ((mode["peaks"] == 1) & (found["theta"].abs() < 3.5) & (found["se"] < 2)).to_numpy()


@cache
def _kept(name, size, method, prior):
    table, _, codes = sample(name, *size)
    return well_behaved(table, codes, method, prior)


def request(engine, name, method, size):
    """The program's defaults, but with TAM's solver tightened and items keyed upward for mirt's ML."""
    _, bank, codes = sample(name, *size)
    prior = irt.Normal(*PRIOR) if method in ("map", "eap") else None
    tightened = method != "eap" and engine is not CatR
    return Request(bank, codes, method, prior, mode="accurate" if tightened else "defaults", workers=1)


def gaps(ours, reply, kept):
    """The largest gap in θ and the largest relative gap in SE. A missing number makes them NaN."""
    theta, se = ours["theta"].to_numpy()[kept], ours["se"].to_numpy()[kept]
    return np.abs(reply.theta[kept] - theta).max(), np.abs(reply.se[kept] / se - 1).max()


def measure(engine, name, method, size):
    """The two gaps, and the share of patterns left out."""
    asked = request(engine, name, method, size)
    reply = engine().score(asked)
    ours = irt.score(asked.bank, answers(asked.codes), method, prior=asked.prior, like=engine.name)
    criterion = ("map", "jeffreys") if (engine, method) == (Mirt, "wle") else (method, PRIOR)
    kept = _kept(name, size, *criterion)
    return *gaps(ours, reply, kept), 1 - kept.mean()


def supports(engine, name, method):
    try:
        return bool(engine().translate(request(engine, name, method, (2, 18))))
    except Unsupported:
        return False


if __name__ == "__main__":
    print("| Program | Method | Banks | Largest gap in θ | Largest gap in SE | Left out | Most in one bank |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for (engine, method), names in SHARED.items():
        if names:
            found = pd.DataFrame([measure(engine, name, method, FULL) for name in names], index=names)
            theta, se, most = found.max(skipna=False)
            print(
                f"| {engine.name} | {method.upper()} | {len(names)} | {theta:.1e} | {se:.1e} | "
                f"{found[2].mean():.1%} | {most:.1%}{f' ({found[2].idxmax()})' * (most > 0)} |",
                flush=True,
            )
