"""TAM's `tam.wle` and EAP, on a model whose parameters are all fixed."""

from typing import Any

import numpy as np

from pyirtbridge.arrays import finite
from pyirtbridge.likelihood import Quadrature
from pyirtbridge.priors import Normal
from pyirtbridge.scoring import CONVENTIONS
from pyirtbridge.validation import Claims, Request, Unsupported
from r_comparison.engines.base import RCall, REngine, ends_and_count, fine_grid, numbers, r_call
from r_comparison.parameters import item_types, keyed_upward, mirt_items

_DEFAULTS = CONVENTIONS["TAM"]


class Tam(REngine):
    """ML, WLE and EAP for 1PL, 2PL, GPCM, PCM, RSM and NRM items, mixed freely; EAP also with 3PL items.

    The user's arguments go to `tam.wle`, except `nodes`, which is the grid of the EAP.
    """

    name = "TAM"
    ignores = ("show_slips",)
    reserved = ("tamobj", "score.resp", "WLE", "progress", "output.prob", "pid", "theta_init")

    def uses_argument(self, name: str, method: str) -> bool:
        return method == "eap" if name == "nodes" else method in ("ml", "wle")

    def translate(self, request: Request) -> RCall:
        _check_support(request)
        bank, codes = request.bank, request.codes
        if request.method == "eap":
            low, high, count = (
                fine_grid(request) if request.mode == "accurate" else ends_and_count(_DEFAULTS.quadrature)
            )
            nodes = finite("The argument nodes", request.arguments.get("nodes", np.linspace(low, high, count)))
            function = "tam.mml.3pl" if bank.lower.any() else "tam.mml"
            call = r_call(function, {"control": {"nodes": nodes}}) + "$person$EAP"
            claims = Claims(quadrature=_grid(nodes), se="posterior")
            return RCall(mirt_items(bank), codes, {"nodes": nodes}, claims, call, 3e-8 * len(nodes))
        arguments: dict[str, Any] = {"WLE": request.method == "wle"}
        arguments |= {"convM": 1e-10, "Msteps": 200} if request.mode == "accurate" else {}
        arguments |= {name: value for name, value in request.arguments.items() if name != "nodes"}
        claims = Claims.for_modes(
            _DEFAULTS,
            tolerance=numbers("convM", arguments, 1e-4),
            extreme_adjustment=numbers("adj", arguments, _DEFAULTS.extreme_adjustment),
        )
        bank, codes = keyed_upward(bank, codes)  # TAM cannot start from a negative weighted score
        return RCall(mirt_items(bank), codes, arguments, claims, r_call("tam.wle", arguments), 2e-6)

    def calibrate(self, request: Any) -> Any:
        """TAM's own estimates of the items."""
        from r_comparison.tam_calibration import calibrate

        return calibrate(request)


def _check_support(request: Request) -> None:
    types, prior = item_types(request.bank), request.prior or Normal()
    if request.method == "map":
        raise Unsupported("TAM has no MAP")
    if "graded" in types or "4PL" in types:
        raise Unsupported(f"TAM has no {'graded response model' if 'graded' in types else 'upper asymptote'}")
    if request.method != "eap" and "3PL" in types:
        raise Unsupported("TAM's ML and WLE do not allow for guessing")
    if request.method == "eap" and not (isinstance(prior, Normal) and np.ptp(prior.sd) == 0):
        raise Unsupported("TAM's EAP needs a normal prior with one SD for everybody")


def _grid(nodes: Any) -> Quadrature | None:
    """TAM weights any nodes by the prior alone, which is a known rule only when they are evenly spaced."""
    even = np.allclose(nodes, np.linspace(nodes.min(), nodes.max(), nodes.size), rtol=0, atol=1e-12)
    return Quadrature.even(float(nodes.min()), float(nodes.max()), nodes.size) if even else None
