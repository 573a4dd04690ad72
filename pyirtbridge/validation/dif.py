"""Tests of DIF beside another program's, with the same anchors and grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from pyirtbridge.arguments import checked
from pyirtbridge.calibration import Specification, specification
from pyirtbridge.differential import LIKELIHOOD_RATIO, WALD, DifAnalysis
from pyirtbridge.errors import InputError, listed
from pyirtbridge.reporting import Bullets, Chart, Report, Result, Section, Table, counted, plots
from pyirtbridge.validation.calibration import arguments_for, only_engine
from pyirtbridge.validation.engine import Unsupported

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATISTIC_TOLERANCE = 0.02
WALD_TOLERANCE = 1e-3  # relative, where that is more: Wald's χ² rests on SEs, which mirt gets by finite differences


@dataclass(frozen=True, eq=False)
class DifRequest:
    """Test each of the `items`, while the other `free` ones differ by group. The specification has none free."""

    specification: Specification
    free: Sequence[str]
    items: Sequence[str]
    wald: bool
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the user's own, for the program


@dataclass(frozen=True, eq=False)
class DifReply:
    """`table` is indexed by item, and has the χ² as `likelihood_ratio` and `wald`, their `df`, and `converged`."""

    table: pd.DataFrame
    version: str = ""
    call: str = ""
    warnings: Sequence[str] = ()


@runtime_checkable
class DifTester(Protocol):
    """An engine that can also test for DIF."""

    @property
    def name(self) -> str: ...

    def test_dif(self, request: DifRequest) -> DifReply: ...


@dataclass(frozen=True, eq=False)
class DifComparison(Result):
    """`table`: item, test, ours, theirs, gap, df, their_df, converged (the other program) and agrees."""

    engine: str
    largest_gap: float
    passed: bool
    notes: tuple[str, ...]

    def _verdict(self) -> str:
        gaps = f"The χ² differ by up to {self.largest_gap:.2g}."
        if self.passed:
            return f"The tests of DIF agree with {self.engine}'s.\n{gaps}"
        differing = self.table.loc[~self.table["agrees"], "item"].unique()
        return (
            f"The tests of {listed(differing, 20)} do not agree with {self.engine}'s.\n{gaps} The check needs "
            f"converged fits, the same df, and χ² within {STATISTIC_TOLERANCE:g} (for Wald's, or {WALD_TOLERANCE:.1%})."
        )

    def _draw(self) -> Figure:
        with plots.figure() as (figure, (axes,)):
            for test, rows in self.table.groupby("test", sort=False):
                axes.plot(rows["ours"], rows["gap"], "o", label=test)
            axes.set(xlabel="our χ²", ylabel=f"{self.engine}'s less ours")
            plots.legend(figure)
        return figure

    def report(self) -> Report:
        table = Table(self.table.sort_values("agrees", kind="stable"), formats={"gap": ".1e"})
        section = Section("Tests", [table, Bullets(self.notes), Chart("gaps", self._draw)])
        subtitle = counted(self.table["item"].nunique(), "item")
        return Report(f"DIF beside {self.engine}'s", self._verdict(), [section], self.passed, subtitle)


@checked
def compare_dif(
    analysis: DifAnalysis,
    *,
    engines: Any = "mirt",
    items: Any = None,
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
) -> DifComparison:
    """Have another program repeat the likelihood-ratio and Wald tests. It is given the anchors, and does not purify.

    Args:
        items: the names of those to compare, as each takes the other program a fit or more. By default, all tested.
    """
    engine, baseline = dif_tester(engines), analysis.baseline
    shape, ours = baseline.data.shape, analysis.table[analysis.table["test"].isin([LIKELIHOOD_RATIO, WALD])]
    ours = ours[ours["statistic"].notna()]
    if items is not None:
        chosen = [shape.names[k] for k in shape.locate(items)]
        if untested := [item for item in chosen if item not in set(ours["item"])]:
            raise InputError(f"{listed(untested)} has no likelihood-ratio or Wald test to compare. Choose other items.")
        ours = ours[ours["item"].isin(chosen)]
    if ours.empty:
        raise InputError("Only likelihood-ratio and Wald tests can be compared, and there are none. Add one to tests.")
    request = DifRequest(
        specification(baseline.with_free(np.zeros(len(shape), dtype=bool)).solution("none")),
        free=[shape.names[k] for k in np.flatnonzero(baseline.free)],
        items=ours["item"].unique().tolist(),
        wald=bool((ours["test"] == WALD).any()),
        arguments=arguments_for(engine.name, arguments),
    )
    try:
        reply = engine.test_dif(request)
    except Unsupported as reason:
        raise InputError(f"{engine.name} cannot repeat these tests: {reason}.") from None

    table = _table(ours.reset_index(drop=True), reply.table)
    notes = [f"{engine.name} warned: {' '.join(text.split())}" for text in dict.fromkeys(reply.warnings)]
    if others := len(analysis.table) - len(table):
        notes.insert(0, f"{others:,} of the {len(analysis.table):,} rows of the analysis were not compared.")
    return DifComparison(
        engine=engine.name,
        largest_gap=table["gap"].abs().max(skipna=False),
        passed=bool(table["agrees"].all()),
        notes=(*notes, *analysis.notes),
        table=table,
        settings={**analysis.settings, "their call": reply.call},
        versions={**analysis.versions, engine.name: reply.version},
    )


def dif_tester(engines: Any) -> DifTester:
    engine = only_engine(engines)
    if not isinstance(engine, DifTester):
        raise InputError(f"The engine {getattr(engine, 'name', engine)} does not test for DIF here. Use mirt.")
    return engine


def _table(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    theirs, is_wald = theirs.reindex(ours["item"]).reset_index(drop=True), ours["test"] == WALD
    table = ours[["item", "test"]].assign(
        ours=ours["statistic"], theirs=theirs[WALD].where(is_wald, theirs[LIKELIHOOD_RATIO])
    )
    table = table.assign(
        gap=table["theirs"] - table["ours"],
        df=ours["df"],
        their_df=theirs["df"].astype("Int64"),
        converged=theirs["converged"].eq(True),
    )
    is_close = table["gap"].abs() <= np.maximum(STATISTIC_TOLERANCE, WALD_TOLERANCE * table["ours"] * is_wald)
    return table.assign(
        agrees=is_close & table["converged"] & table["df"].eq(table["their_df"]).fillna(False).astype(bool)
    )
