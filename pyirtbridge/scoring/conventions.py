"""What other programs compute by default, as data. `score(like=...)` and the docs both read these records."""

from dataclasses import dataclass
from typing import Literal

from pyirtbridge.likelihood import Quadrature


@dataclass(frozen=True)
class Convention:
    program: str
    version: str  # on which the record was checked
    methods: tuple[str, ...]
    quadrature: Quadrature  # for EAP
    se: Literal["expected", "observed"]  # the information behind the SE of a mode
    bounds: tuple[float, float] | None = None  # of the search for a mode
    wle: Literal["warm", "jeffreys"] = "warm"  # what it calls WLE: Warm's estimator or the Jeffreys mode
    jeffreys_curvature: bool = False  # whether the SE of a Jeffreys mode adds the prior's curvature
    extreme_adjustment: float = 0.0  # how far ML moves a perfect or zero weighted score inward


CONVENTIONS = {
    record.program: record
    for record in (
        Convention(
            "mirt",
            "1.46.1",
            ("ml", "map", "eap", "wle", "eap_sum"),
            Quadrature.even(-6, 6, 121),
            "observed",
            wle="jeffreys",
            jeffreys_curvature=True,
        ),
        Convention(
            "catR",
            "3.17",
            ("ml", "map", "eap", "wle", "huber", "biweight"),
            Quadrature.trapezoid(-4, 4, 33),
            "expected",
            bounds=(-4.0, 4.0),
            jeffreys_curvature=True,
        ),
        Convention(
            "TAM",
            "4.3.25",
            ("ml", "eap", "wle"),
            Quadrature.even(-6, 6, 21),
            "expected",
            extreme_adjustment=0.3,
        ),
        Convention(
            "flexMIRT",
            "its output files",
            ("ml", "map", "eap", "eap_sum"),
            Quadrature.even(-6, 6, 49),
            "expected",
        ),
    )
}
