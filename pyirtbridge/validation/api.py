"""`compare`, in its four forms: for scores, for an adaptive test, for a calibration and for tests of DIF."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack, overload

from numpy.typing import ArrayLike

from pyirtbridge.calibration import Calibration
from pyirtbridge.cat import Design
from pyirtbridge.differential import DifAnalysis
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Pair
from pyirtbridge.parallel import Seed
from pyirtbridge.scoring import OPTIONS, EstimatorKeywords
from pyirtbridge.validation.adaptive import AdaptiveComparison, compare_adaptive
from pyirtbridge.validation.calibration import CalibrationComparison, compare_calibration
from pyirtbridge.validation.comparison import Comparison
from pyirtbridge.validation.dif import DifComparison, compare_dif
from pyirtbridge.validation.engine import Mode
from pyirtbridge.validation.gate import Accept, FailOn
from pyirtbridge.validation.scores import Methods, compare_scores


@overload
def compare(
    bank: ItemBank,
    responses: Any = None,
    engines: Any = None,
    methods: Methods = None,
    *,
    first_category: ArrayLike | None = None,
    mode: Mode = "defaults",
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
    show_slips: bool = False,
    scale: Pair | None = None,
    tolerance: float | None = None,
    se_tolerance: float | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
    theta: ArrayLike | None = None,
    replications: int | None = None,
    infinite: Literal["drop", "clip"] | None = None,
    margin: float | None = None,
    rng: Seed = None,
    workers: int | None = None,
    **options: Unpack[EstimatorKeywords],
) -> Comparison: ...


@overload
def compare(
    bank: ItemBank,
    responses: Any = None,
    engines: Any = None,
    *,
    design: Design,
    theta: ArrayLike | None = None,
    replications: int | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
    first_category: ArrayLike | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> AdaptiveComparison: ...


@overload
def compare(
    bank: Calibration,
    responses: Any = None,
    engines: Any = "mirt",
    *,
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
) -> CalibrationComparison: ...


@overload
def compare(
    bank: DifAnalysis,
    *,
    engines: Any = "mirt",
    items: Any = None,
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
) -> DifComparison: ...


def compare(
    bank: Any, responses: Any = None, engines: Any = None, methods: Methods = None, **keywords: Any
) -> Comparison | AdaptiveComparison | CalibrationComparison | DifComparison:
    """Do the same work here and in other programs, and give each gap a verified cause.

    Each form is a function of `pyirtbridge.validation`, which describes its arguments:

    - `compare(bank, responses)` is `compare_scores`.
    - `compare(bank, design=design)` is `compare_adaptive`, which replays an adaptive test.
    - `compare(calibration)` is `compare_calibration`, which has the calibration repeated.
    - `compare(dif_result)` is `compare_dif`, which has its model-based tests repeated.
    """
    if engines is not None:
        keywords["engines"] = engines
    if methods is not None:
        keywords["methods"] = methods
    if (design := keywords.pop("design", None)) is not None:
        if scoring := [name for name in keywords if name in ("methods", *OPTIONS)]:
            raise InputError(f"A design states its own scoring, so leave out {listed(scoring)}.")
        return compare_adaptive(bank, responses, design=design, **keywords)
    if isinstance(bank, Calibration):
        return compare_calibration(bank, responses, **keywords)
    if isinstance(bank, DifAnalysis):
        if responses is not None:
            raise InputError("A result of dif keeps its answers, so leave out the responses.")
        return compare_dif(bank, **keywords)
    return compare_scores(bank, responses, **keywords)
