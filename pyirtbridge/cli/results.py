"""The options and the ending that every command with a result shares."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from pyirtbridge.errors import InputError
from pyirtbridge.files import PathLike, check_output

if TYPE_CHECKING:
    from pyirtbridge.reporting import Result

Outcome = TypeVar("Outcome", bound="Result")

_PANEL = "Results"

ReportOption = Annotated[
    Path | None,
    typer.Option("--report", help="Write the full report, as one HTML page.", rich_help_panel=_PANEL),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, not as a summary.", rich_help_panel=_PANEL)
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write the result's table to this file.", rich_help_panel=_PANEL),
]


def deliver(
    work: Callable[[], Outcome],
    *,
    inputs: Iterable[PathLike | None] = (),
    report: Path | None = None,
    json: bool = False,
    output: Path | None = None,
) -> Outcome:
    """Check the outputs, do the work, then print and write its result. A failed check exits with 1."""
    from pyirtbridge.io.output import is_standard_output, write_table, writer_for

    sources, piped = list(inputs), output is not None and is_standard_output(output)
    if piped and json:
        raise InputError("--json and --output - both need standard output. Give --output a file.")
    for target in filter(None, (report, None if piped else output)):
        check_output(target, sources)
    if output:
        writer_for(output)
    if report and output and report.resolve() == output.resolve():
        raise InputError(f"--report and --output are both {report}. Give each a file of its own.")

    result = work()
    typer.echo(result.to_json().rstrip() if json else result.summary(), err=piped)
    if output:
        write_table(result.table, output)
    if output and not piped:
        typer.echo(f"Table written to {output}", err=True)
    if report:
        result.to_html(report)
        typer.echo(f"Report written to {report}", err=True)
    if result.report().passed is False:
        raise typer.Exit(1)
    return result
