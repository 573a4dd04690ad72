"""An adaptive design as the arguments of catR's `randomCAT`, run live or read from a recording."""

import json
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from typing import Any

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats
from pyirtbridge.cat.estimation import STEPS
from pyirtbridge.cat.pool import thresholds
from pyirtbridge.files import write_text
from pyirtbridge.priors import Jeffreys, Normal, Uniform
from pyirtbridge.validation.adaptive import Replay, ReplayRequest
from pyirtbridge.validation.engine import Unavailable, Unsupported
from r_comparison import packages, session
from r_comparison.engines.base import r_call
from r_comparison.engines.catr import METHODS, supported_items
from r_comparison.recordings import FOLDER

RECORDING = FOLDER / "adaptive_catr.json"

_CRITERIA = {
    "information": "MFI",
    "nearest_b": "bOpt",
    "likelihood_information": "MLWI",
    "posterior_information": "MPWI",
    "likelihood_kl": "KL",
    "posterior_kl": "KLP",
    "posterior_variance": "MEPV",
}
_CONSTANT_PATTERNS = {"dodd": "var", "map": "BM", 0.4: "fixed4", 0.7: "fixed7"}
_PEOPLE_A_CALL = 5  # catR takes from a twentieth of a second to a minute for each


def replay(request: ReplayRequest) -> Replay:
    """catR's tests. Without catR, a request that was recorded is answered from the recording, and says so."""
    arguments = translate(request)
    try:
        version = packages.require("catR")
    except Unavailable as absent:
        try:
            return RecordedReplays().replay(request)
        except Unsupported:
            raise absent from None

    def run(people: slice) -> session.Reply:
        answers = np.where(request.codes[people] < 0, np.nan, request.codes[people])
        own = {"answers": answers, "start": arguments["start"] | {"theta": request.start[people]}}
        return session.call("adaptive.R", "replay", arguments | own, timeout=None)

    rows, warnings = [], []
    for reply in parallel.run(run, parallel.blocks(len(request.codes), _PEOPLE_A_CALL), workers=request.workers):
        rows.append(reply.value)
        warnings += reply.warnings
        request.advance(len(reply.value))
    session.close(keep=1)
    return _as_replay(np.vstack(rows), arguments, version, warnings=list(dict.fromkeys(warnings)))


def translate(request: ReplayRequest) -> dict[str, Any]:
    """D is folded into the slopes, and `sem.exact` is left out: catR takes even FALSE there for TRUE."""
    bank, design = request.bank, request.design
    items = supported_items(bank)
    rule = design.step_size if design.infinite == "fixed_step" else design.infinite
    prior, grid, b = design.prior_for(bank), design.quadrature, thresholds(bank)
    steps, by_posterior = design.infinite in STEPS, "posterior" in str(design.selection)
    outside = request.start.min() < np.nanmin(b) or request.start.max() > np.nanmax(b)
    first = bank.locate(list(design.start_items))
    for applies, what in (
        (design.selection not in _CRITERIA, "such selection rule"),
        (design.selection == "nearest_b" and items.model, "nearest b for polytomous items"),
        (not {design.interim, design.final} <= METHODS.keys(), f"method here but {', '.join(METHODS)}"),
        (design.fictitious or rule == "fictitious", "fictitious items"),
        (rule and items.model, "rule for an infinite estimate with polytomous items, only bounds"),
        (rule and rule not in _CONSTANT_PATTERNS, "rule for infinite ML but dodd, map and steps of 0.4 or 0.7"),
        (steps and len(design.start_items) > 1, "step after each of several first items"),
        (steps and (bank.slopes[:, 1] < 0).any(), "step that follows a reverse-keyed item"),
        (rule == "dodd" and outside, "forward step from outside the range of b"),
        (design.se not in (None, "posterior" if design.interim == "eap" else "expected"), f"{design.se} SE here"),
        (len(design.cut or ()) > 1, "stopping rule for several cut scores"),
        (not isinstance(prior, Normal | Uniform | Jeffreys), "histogram prior"),
        (by_posterior and not isinstance(prior, Normal), "posterior rule under this prior"),
        (grid and not grid.text.startswith("trapezoid"), "quadrature but the trapezoid rule"),
        ((request.codes[:, first] < 0).any(), "way to skip a first item that was left blank"),
    ):
        if applies:
            raise Unsupported(f"catR has no {what}")

    shared: dict[str, Any] = {"range": design.bounds or (-4, 4)}
    shared["parInt"] = (*grid.nodes[[0, -1]].tolist(), len(grid.nodes)) if grid else (-4, 4, 33)
    if isinstance(prior, Normal):
        shared |= {"priorDist": "norm", "priorPar": (prior.mean, prior.sd)}
    elif isinstance(prior, Uniform):
        shared |= {"priorDist": "unif", "priorPar": (prior.low, prior.high)}
    else:
        shared |= {"priorDist": "Jeffreys"}
    test = {"method": METHODS[design.interim], "itemSelect": _CRITERIA[str(design.selection)]} | shared
    if rule and design.interim == "ml":
        test["constantPatt"] = _CONSTANT_PATTERNS[rule]
    start: dict[str, Any] = {"startSelect": "bOpt" if design.selection == "nearest_b" else "MFI"}
    if design.start_items:
        start["fixItems"] = (first + 1).tolist()
    limits = {"length": design.length, "precision": design.target_se, "minInfo": design.min_information}
    limits["classification"] = design.cut[0] if design.cut else None
    limits = {name: limit for name, limit in limits.items() if limit is not None}
    return {
        "items": {"matrix": items.matrix, "model": items.model},
        "start": start,
        "test": test,
        "stop": {"rule": list(limits), "thr": list(limits.values()), "alpha": round(1 - design.confidence, 12)},
        "final": {"method": METHODS[design.final]} | shared,
        "min_length": design.min_length,
        "longest": design.longest(bank),
    }


def _as_replay(rows: Floats, arguments: dict[str, Any], version: str, **notes: Any) -> Replay:
    items, theta, se = np.split(rows[:, :-2], 3, axis=1)
    call = r_call("randomCAT", {name: arguments[name] for name in ("start", "test", "stop", "final")})
    return Replay(np.nan_to_num(items).astype(int) - 1, theta, se, rows[:, -2], rows[:, -1], version, call, **notes)


class RecordedReplays:
    """What the real catR did, for the requests in data/recorded. Needs no R."""

    name = "catR"

    def replay(self, request: ReplayRequest) -> Replay:
        arguments, recording = translate(request), _recording()
        if (case := recording["cases"].get(_fingerprint(request))) is None:
            raise Unsupported("catR's tests were not recorded for this bank, design and answers")
        request.advance(len(request.codes))
        origin = f"catR {recording['version']}, recorded in data/recorded/{RECORDING.name}"
        return _as_replay(np.array(case["rows"], dtype=float), arguments, recording["version"], recorded=origin)


def record(requests: Iterable[ReplayRequest], *, about: str, command: str) -> None:
    """Each row holds a person's items (from 1), interim θ and SE, then the final θ and SE."""
    head, cases = {"about": about, "command": command, "version": packages.require("catR")}, []
    for request in requests:
        done = replay(request)
        rows = np.column_stack([done.items + 1, done.theta, done.se, done.final_theta, done.final_se]).round(9)
        case = {"design": request.design.described(), "rows": np.where(np.isnan(rows), None, rows).tolist()}  # type: ignore[call-overload]
        cases.append(f'"{_fingerprint(request)}": {json.dumps(case, separators=(",", ":"))}')
    write_text(RECORDING, json.dumps(head)[:-1] + ', "cases": {\n' + ",\n".join(cases) + "\n}}\n")


@cache
def _recording() -> dict[str, Any]:
    return json.loads(RECORDING.read_text(encoding="utf-8"))


def _fingerprint(request: ReplayRequest) -> str:
    """A digest of all that catR would be given."""
    given = translate(request) | {"answers": request.codes, "theta": request.start}
    return sha256(json.dumps(given, default=lambda array: np.round(array, 8).tolist()).encode()).hexdigest()[:16]
