"""A calibration beside another program's calibration of the same answers, under the same priors and grid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from pyirtbridge.arguments import checked
from pyirtbridge.calibration import (
    Calibration,
    Specification,
    errors_with_theta_observed,
    estimated_parameters,
    has_answers,
    objective_at,
    specification,
)
from pyirtbridge.errors import EngineError, InputError, listed
from pyirtbridge.reporting import Bullets, Chart, Facts, Report, Result, Section, Table, counted, plots
from pyirtbridge.validation.engine import Unsupported, find_engine
from pyirtbridge.validation.gate import Accept, FailOn, Gate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OBJECTIVE_TOLERANCE = 1e-3
ESTIMATE_TOLERANCE = 1e-3
SE_TOLERANCE = 0.01  # relative

_SAME_FUNCTION = 1e-4  # between their objective and ours at their estimates
_CLOSE = 0.01  # estimates within this many SEs should have the same SEs
_WORST_SHOWN = 8

_NOT_CONVERGED, _SE_NOT_JUDGED, _THETA_OBSERVED = "not_converged", "se_not_judged", "theta_observed"
_ACCEPTABLE = ("stopped_short", "flat", _NOT_CONVERGED, _SE_NOT_JUDGED, _THETA_OBSERVED)


@dataclass(frozen=True, eq=False)
class CalibrationRequest:
    """Repeat this calibration from your own starting values: its answers, models, priors, anchors and grid."""

    specification: Specification
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the user's own, for the program


@dataclass(frozen=True, eq=False)
class CalibrationReply:
    """`table` is indexed by item and parameter, as the request's parameters are, and has `estimate` and `se`."""

    table: pd.DataFrame
    objective: float  # its log-likelihood plus its log prior
    converged: bool
    iterations: int
    version: str = ""
    call: str = ""
    warnings: Sequence[str] = ()
    doubtful_se: str = ""  # why its SEs are not comparable, if they are known not to be
    takes_theta_as_observed: bool = False  # in its information about the coefficients of a latent regression


@runtime_checkable
class Calibrator(Protocol):
    """An engine that can also calibrate."""

    @property
    def name(self) -> str: ...

    def calibrate(self, request: CalibrationRequest) -> CalibrationReply: ...


@dataclass(frozen=True, eq=False)
class CalibrationComparison(Result):
    """`table`: item, parameter, ours, theirs, gap, se, their_se, se_gap (relative), in intercept form.

    `cause` says why estimates differ, where they do: "stopped_short" if the other program ended lower on the same
    objective, "flat" if both ended equally high, "higher_peak" if it ended higher, and "other_objective" if ours
    does not reproduce its objective at its estimates. `se_cause` is "theta_observed" if their SEs of a latent
    regression differ, and ours become theirs under their information. `objections` holds each reason to fail the check.
    """

    engine: str
    objective: float
    their_objective: float
    objective_at_theirs: float
    largest_gap: float
    largest_se_gap: float
    cause: str | None
    se_judged: bool
    se_cause: str | None
    objections: tuple[str, ...]
    passed: bool
    notes: tuple[str, ...]

    def _verdict(self) -> str:
        lead, gaps = self.objective - self.their_objective, f"Estimates differ by up to {self.largest_gap:.1e}"
        errors = "" if np.isnan(self.largest_se_gap) else f", and standard errors by up to {self.largest_se_gap:.2%}"
        headline = {
            None: f"The estimates agree with {self.engine}'s.",
            "stopped_short": f"Our estimates are better: {self.engine} ended {lead:.2g} lower on the same objective.",
            "flat": f"Ours and {self.engine}'s estimates fit equally well: the objective is flat between them.",
            "higher_peak": f"{self.engine} found better estimates, {-lead:.2g} higher on the same objective.",
            "other_objective": f"{self.engine} maximised another objective: at its estimates, ours differs from its "
            f"own by {self.objective_at_theirs - self.their_objective:.2g}.",
        }[self.cause]
        if self.cause is None and self.se_judged and not (self.objections or self.se_cause):
            headline = f"The calibration agrees with {self.engine}'s."
        unjudged = "" if self.se_judged else " The standard errors were not judged."
        if self.se_cause:
            unjudged = f" That is because {self.engine} takes θ as observed in a latent regression, which was verified."
        return "\n".join([headline, *self.objections, f"{gaps}{errors}.{unjudged}"])

    def _draw(self) -> Figure:
        with plots.figure(2, columns=2) as (figure, (left, right)):
            for name, rows in self.table.groupby(self.table["parameter"].str.rstrip("0123456789"), sort=False):
                left.plot(rows["ours"], rows["gap"], "o", label=name)
                right.plot(rows["se"], 100 * rows["se_gap"], "o")
            left.set(xlabel="our estimate", ylabel=f"{self.engine}'s less ours")
            right.set(xlabel="our standard error", ylabel=f"{self.engine}'s less ours (%)")
            plots.legend(figure)
        return figure

    def report(self) -> Report:
        facts = {
            "Ours": f"{self.objective:.6f}",
            f"{self.engine}'s": f"{self.their_objective:.6f}",
            f"Ours at {self.engine}'s estimates": f"{self.objective_at_theirs:.6f}",
        }
        formats = {"gap": ".1e", "se_gap": "z.2%"}
        worst = self.table.loc[self.table["gap"].abs().nlargest(_WORST_SHOWN).index]
        sections = [
            Section("Log-likelihood plus log prior", [Facts(facts), Bullets(self.notes)]),
            Section("Largest gaps", [Table(worst, formats=formats, digits=4), Chart("gaps", self._draw)]),
            Section("All parameters", [Table(self.table, formats=formats, digits=4)], in_summary=False),
        ]
        subtitle = counted(len(self.table), "parameter")
        return Report(f"Calibration beside {self.engine}'s", self._verdict(), sections, self.passed, subtitle)


@checked
def compare_calibration(
    calibration: Calibration,
    responses: Any = None,
    *,
    engines: Any = "mirt",
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
) -> CalibrationComparison:
    """Have another program calibrate the same answers, run to tight convergence, and judge the gaps.

    It passes if both converge on the same objective, ours is no more than 1e-3 lower and, where the estimates agree,
    observed-information SEs agree to 1%. A calibration keeps its answers, so `responses` is only checked.

    Args:
        accept: all that may pass, of "stopped_short", "flat", "se_not_judged", "theta_observed" and the other
            program's "not_converged". By default, all but the last.
        fail_on: as in `compare_scores`.
    """
    engine, gate = calibrator(engines), calibration_gate(accept, fail_on)
    if responses is not None:
        _check_same(calibration, responses)
    solution = calibration.solution
    request = CalibrationRequest(specification(solution), arguments_for(engine.name, arguments))
    try:
        reply = engine.calibrate(request)
    except Unsupported as reason:
        raise InputError(f"{engine.name} cannot repeat this calibration: {reason}.") from None

    table = _table(estimated_parameters(solution), reply.table, engine.name)
    objective = calibration.log_likelihood + calibration.log_prior
    at_theirs = objective_at(solution, reply.table["estimate"])
    gap, se_gap = table["gap"].abs().max(skipna=False), table["se_gap"].abs().max()
    cause = _cause(objective, reply.objective, at_theirs, gap)
    doubt = reply.doubtful_se or _incomparable(calibration)
    if not doubt and cause is not None and not (table["gap"].abs() < _CLOSE * table["se"]).all():
        doubt = "they are taken at different estimates"
    notes = [f"{engine.name} warned: {' '.join(text.split())}" for text in reply.warnings]
    met = [cause] if cause in _ACCEPTABLE else []
    if doubt:
        notes.insert(0, f"Standard errors are not judged: {doubt}.")
        if calibration.settings["se"] != "none":
            met.append(_SE_NOT_JUDGED)
    if not reply.converged:
        notes.insert(0, f"{engine.name} did not converge in {reply.iterations:,} iterations.")
        met.append(_NOT_CONVERGED)
    se_gaps, se_cause = None if doubt else table["se_gap"], None
    if not doubt and reply.takes_theta_as_observed and se_gap > SE_TOLERANCE:
        left = table["their_se"] / errors_with_theta_observed(solution).to_numpy() - 1
        if (left.abs() <= SE_TOLERANCE).all():
            se_gaps, se_cause = left, _THETA_OBSERVED
            met.append(_THETA_OBSERVED)
            notes.append(
                f"{engine.name}'s information about the coefficients is what it would be if θ were observed, and its "
                f"cross terms with the items are halved. With that, our SEs match its to {left.abs().max():.2%}."
            )
    if calibration.regression is not None:
        notes.append("Covariates are centred within groups, and each coefficient is for one SD of its covariate.")
    if cause is not None:
        notes += calibration.notes  # a grid that cuts off a group, say, misleads other programs' M-steps
    objections = tuple(_objections(cause, se_gaps, met, gate))
    return CalibrationComparison(
        engine=engine.name,
        objective=objective,
        their_objective=reply.objective,
        objective_at_theirs=at_theirs,
        largest_gap=gap,
        largest_se_gap=se_gap,
        cause=cause,
        se_judged=not doubt,
        se_cause=se_cause,
        objections=objections,
        passed=gate.passes(objections),
        notes=tuple(notes),
        table=table,
        settings={**calibration.settings, **gate.described(), "their call": reply.call},
        versions={**calibration.versions, engine.name: reply.version},
    )


def _objections(cause: str | None, se_gaps: pd.Series | None, met: list[str], gate: Gate) -> Iterator[str]:
    if cause is not None and cause not in _ACCEPTABLE:
        yield "The check needs both programs to maximise one objective, and ours to be no lower."
    if se_gaps is not None and se_gaps.isna().any():
        yield f"The other program has no standard error for {counted(int(se_gaps.isna().sum()), 'parameter')}."
    if se_gaps is not None and (se_gaps.abs() > SE_TOLERANCE).any():
        yield f"The standard errors differ by more than {SE_TOLERANCE:.0%}."
    if refused := [repr(name) for name in met if not gate.accepts(name, by_default=name != _NOT_CONVERGED)]:
        yield gate.refusal(refused, met)


def calibration_gate(accept: Accept, fail_on: FailOn = "unexplained") -> Gate:
    return Gate.of(fail_on, accept, _ACCEPTABLE)


def arguments_for(engine: str, arguments: Mapping[str, Mapping[str, Any]] | None) -> Mapping[str, Any]:
    if unknown := set(arguments or {}) - {engine}:
        raise InputError(f"arguments names {listed(sorted(unknown))}. Give {{{engine!r}: {{...}}}}.")
    return (arguments or {}).get(engine, {})


def only_engine(engines: Any) -> Any:
    chosen = list(engines) if isinstance(engines, list | tuple) else [engines]
    if len(chosen) != 1:
        raise InputError(
            f"There are {len(chosen)} engines. A calibration is compared with one at a time, such as mirt."
        )
    return find_engine(chosen[0]) if isinstance(chosen[0], str) else chosen[0]


def calibrator(engines: Any) -> Calibrator:
    engine = only_engine(engines)
    if not isinstance(engine, Calibrator):
        raise InputError(f"The engine {getattr(engine, 'name', engine)} does not calibrate here. Use mirt or TAM.")
    return engine


def _check_same(calibration: Calibration, responses: Any) -> None:
    data, settings = calibration.solution.data.common, calibration.settings
    others = 1 + ("reference" in settings) + len(settings.get("covariates", ()))  # weights, groups and covariates
    if isinstance(responses, pd.DataFrame) and 0 < len(responses.columns) - len(data.shape) <= others:
        names = data.shape.names if calibration.bank.named else map(str, range(len(data.shape)))
        responses = responses.loc[:, responses.columns.map(str).isin(list(names))]
    with suppress(InputError):
        if has_answers(data, responses):
            return
    raise InputError("These are not the responses that were calibrated. Pass those, or none.")


def _cause(ours: float, theirs: float, at_theirs: float, gap: float) -> str | None:
    if not abs(at_theirs - theirs) <= _SAME_FUNCTION:
        return "other_objective"
    if theirs > ours + OBJECTIVE_TOLERANCE:
        return "higher_peak"
    if gap <= ESTIMATE_TOLERANCE:
        return None
    return "stopped_short" if theirs < ours - OBJECTIVE_TOLERANCE else "flat"


def _incomparable(calibration: Calibration) -> str:
    if calibration.settings["se"] != "observed":
        return f"ours were made with se={calibration.settings['se']!r}"
    incomplete = np.isnan(np.asarray(calibration.solution.covariance)).any()
    return "a parameter is at a limit or not identified" if incomplete else ""


def _table(ours: pd.DataFrame, theirs: pd.DataFrame, engine: str) -> pd.DataFrame:
    if len(missing := ours.index.difference(theirs.index, sort=False)):
        labels = listed(f"{parameter} of {item}" for item, parameter in missing)
        raise EngineError(
            f"{engine} returned no estimate of {labels}. It must return every parameter that is not fixed."
        )
    theirs = theirs.reindex(ours.index)
    columns = {
        "ours": ours["estimate"],
        "theirs": theirs["estimate"],
        "gap": theirs["estimate"] - ours["estimate"],
        "se": ours["se"],
        "their_se": theirs["se"],
        "se_gap": theirs["se"] / ours["se"] - 1,
    }
    return pd.DataFrame(columns).reset_index()
