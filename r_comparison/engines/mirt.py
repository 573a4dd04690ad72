"""mirt's `fscores`, on a model whose parameters are all fixed."""

from typing import Any

from pyirtbridge.likelihood import Quadrature
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Uniform
from pyirtbridge.scoring import CONVENTIONS
from pyirtbridge.validation import Claims, Request, Unsupported
from r_comparison.engines.base import RCall, REngine, ends_and_count, fine_grid, numbers, r_call
from r_comparison.parameters import keyed_upward, mirt_items

_DEFAULTS = CONVENTIONS["mirt"]
_SECONDS_PER_ANSWER = {"EAP": 3e-6, "ML": 3e-5, "MAP": 5e-5, "WLE": 3e-4}


class Mirt(REngine):
    """Every model, mixed freely. The user's arguments go to `fscores`, and through it to `nlm`.

    Its "WLE" is the mode under the Jeffreys prior, so that is also how MAP under that prior is run.
    At its most accurate, EAP has a finer grid and reverse-keyed items are keyed upward. `nlm` is left alone,
    as tightening it only makes it fail more often.
    """

    name = "mirt"
    ignores = ("show_slips",)
    reserved = (
        *("object", "method", "response.pattern", "append_response.pattern", "full.scores", "verbose"),
        *("returnER", "return.acov", "plausible.draws", "custom_den", "custom_theta", "start", "hessian"),
    )

    def translate(self, request: Request) -> RCall:
        method, prior = _method(request), request.prior
        arguments: dict[str, Any] = {"method": method}
        if method == "EAP" and request.mode == "accurate" and not isinstance(prior, Histogram):
            low, high, count = fine_grid(request)
            arguments |= {"theta_lim": (low, high), "quadpts": count}
        arguments |= request.arguments
        call, claims = r_call("fscores", arguments), _claims(request, arguments)
        if method == "EAP" and isinstance(prior, Uniform):
            arguments["uniform"] = (prior.low, prior.high)
        if method == "EAP" and isinstance(prior, Histogram):
            arguments["histogram"] = {"nodes": prior.nodes, "weights": prior.weights}
        bank, codes = request.bank, request.codes
        if request.mode == "accurate":
            bank, codes = keyed_upward(bank, codes)
        own_priors = isinstance(prior, Normal) and prior.n_people is not None  # a call for each person
        cost = _SECONDS_PER_ANSWER[method] + (3e-4 if own_priors else 0.0)
        return RCall(mirt_items(bank), codes, arguments, claims, call, cost)

    def calibrate(self, request: Any) -> Any:
        """mirt's own estimates of the items."""
        from r_comparison.calibration import calibrate

        return calibrate(request)

    def test_dif(self, request: Any) -> Any:
        """mirt's own tests of DIF."""
        from r_comparison.calibration import test_dif

        return test_dif(request)


def _method(request: Request) -> str:
    if request.method == "map" and isinstance(request.prior, Jeffreys):
        return "WLE"
    if request.method == "map" and isinstance(request.prior, Uniform | Histogram):
        raise Unsupported("mirt's MAP needs a smooth prior")
    if request.method == "eap" and isinstance(request.prior, Jeffreys):
        raise Unsupported("mirt has no EAP under the Jeffreys prior")
    return request.method.upper()


def _claims(request: Request, arguments: dict[str, Any]) -> Claims:
    method, limit = arguments["method"], numbers("max_theta", arguments, 20)
    if method == "EAP":
        low, high, count = ends_and_count(_DEFAULTS.quadrature)
        low, high = numbers("theta_lim", arguments, (low, high))
        grid = Quadrature.even(max(low, -limit), min(high, limit), int(numbers("quadpts", arguments, count)))
        return Claims(quadrature=None if isinstance(request.prior, Histogram) else grid, se="posterior")
    return Claims.for_modes(
        _DEFAULTS,
        bounds=(-limit, limit),
        tolerance=max(numbers("gradtol", arguments, 1e-6), numbers("steptol", arguments, 1e-6)),
        infinite_above_se=30 if method == "ML" else None,
        hessian_step=10 ** (-numbers("ndigit", arguments, 12) / 3),
    )
