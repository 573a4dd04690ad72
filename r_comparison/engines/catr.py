"""catR's `thetaEst` and `semTheta`: live, or as recorded where catR is not installed."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Quadrature
from pyirtbridge.priors import Histogram, Jeffreys, Uniform
from pyirtbridge.scoring import CONVENTIONS
from pyirtbridge.validation import Claims, Reply, Request, Unavailable, Unsupported
from r_comparison import adaptive, packages, recordings
from r_comparison.engines.base import RCall, REngine, ends_and_count, fine_grid, numbers, r_call
from r_comparison.parameters import CATR_METHODS, CatRItems, supported_items

_DEFAULTS = CONVENTIONS["catR"]
_UNIROOT_TOLERANCE = float(np.finfo(float).eps ** 0.25)
_LARGEST_LOGIT = 30  # a little further out, catR's graded probabilities cancel to 0


class CatR(REngine):
    """Any bank that one of catR's models can hold. The user's arguments go to `thetaEst` and `semTheta`.

    D is folded into the slopes, which avoids catR's slips with D, unless the request asks to see them.
    Without catR, a request that was recorded is answered from the recording, and the reply says so.
    """

    name = "catR"
    reserved = ("it", "x", "thEst", "model", "D", "method", "trueTh")

    def score(self, request: Request) -> Reply:
        try:
            packages.require(self.name)
        except Unavailable as absent:
            self.translate(request)  # what catR cannot do is unsupported, installed or not
            try:
                return RecordedCatR().score(request)
            except Unsupported:
                raise absent from None
        return super().score(request)

    def uses_argument(self, name: str, method: str) -> bool:
        by_name = {
            "parInt": ("eap",),
            "range": ("ml", "map", "wle"),
            "priorDist": ("map", "eap"),
            "priorPar": ("map", "eap"),
        }
        return method in by_name.get(name, CATR_METHODS)

    def translate(self, request: Request) -> RCall:
        if isinstance(request.prior, Histogram):
            raise Unsupported("catR has no histogram prior")
        items = supported_items(request.bank, (request.bank.D or 1.0) if request.show_slips else 1.0)
        arguments = {"model": items.model, "D": items.D, "method": CATR_METHODS[request.method]}
        arguments |= _prior(request) | _accuracy(request) | dict(request.arguments)
        claims = _claims(items, arguments)
        evaluations = len(claims.quadrature.nodes) if claims.quadrature else 4
        if claims.se == "exact":
            evaluations *= 2 ** min(len(request.bank), 20)
        cost = evaluations * (6e-6 if items.model is None else 6e-5)
        return RCall({"matrix": items.matrix}, request.codes, arguments, claims, r_call("thetaEst", arguments), cost)

    def replay(self, request: Any) -> Any:
        """Adaptive tests on given answers."""
        return adaptive.run(request)

    follow = replay


class RecordedCatR:
    """What the real catR returned at its defaults, for the banks and patterns in data/recorded. Needs no R."""

    name = "catR"

    def score(self, request: Request) -> Reply:
        job, reply = CatR().translate(request), recordings.find(request)
        if reply is None:
            raise Unsupported("catR's scores were not recorded for these items, answers and settings")
        request.advance(len(request.codes))
        return replace(reply, claims=job.claims, call=job.call)


def _prior(request: Request) -> dict[str, Any]:
    """A normal prior is left out: it goes to R with each person."""
    if isinstance(request.prior, Uniform):
        return {"priorDist": "unif", "priorPar": (request.prior.low, request.prior.high)}
    return {"priorDist": "Jeffreys"} if isinstance(request.prior, Jeffreys) else {}


def _accuracy(request: Request) -> dict[str, Any]:
    if request.mode == "defaults":
        return {}
    return {"parInt": fine_grid(request)} if request.method == "eap" else {"range": _widest_range(request.bank)}


def _widest_range(bank: ItemBank) -> tuple[float, float]:
    """Up to ±10, as far as catR's equation can still be computed at both ends."""
    slopes, intercepts = np.abs(bank.slopes[:, 1:]), np.abs(bank.intercepts[:, 1:])
    graded = np.equal(bank.models, "GRM")[:, None] & ~np.isnan(slopes)
    reach = np.min((_LARGEST_LOGIT - intercepts[graded]) / slopes[graded], initial=10)
    end = max(4.0, float(np.floor(reach)))
    return -end, end


def _claims(items: CatRItems, arguments: dict[str, Any]) -> Claims:
    method, prior = arguments["method"], arguments.get("priorDist")
    exact = arguments.get("sem.exact") and items.model is None  # catR ignores it for polytomous items
    if method == "EAP":
        low, high, count = numbers("parInt", arguments, ends_and_count(_DEFAULTS.quadrature))
        return Claims(quadrature=Quadrature.trapezoid(low, high, int(count)), se="exact" if exact else "posterior")
    low, high = numbers("range", arguments, _DEFAULTS.bounds)
    if method == "BM" and prior == "unif":
        ends = numbers("priorPar", arguments, (0, 1))
        low, high = ends if items.model is None else (max(low, ends[0]), min(high, ends[1]))
    jeffreys = method == "BM" and prior == "Jeffreys"
    sandwich = arguments.get("sem.type") == "new" and items.model is None and method != "ML"
    weighted = jeffreys or (sandwich and method == "WL")
    return Claims.for_modes(
        _DEFAULTS,
        bounds=(low, high),
        tolerance=_UNIROOT_TOLERANCE,
        se="exact" if exact else "sandwich" if sandwich else _DEFAULTS.se,
        derivatives_omit_D=items.D if items.D != 1 and items.model == "GPCM" else None,
        weight_omits_D=items.D if items.D != 1 and items.model is None and weighted else None,
    )
