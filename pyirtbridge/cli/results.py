"""The options and the ending that every command with a result shares."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from pyirtbridge.cli.options import File, output_option
from pyirtbridge.errors import InputError

if TYPE_CHECKING:
    from pyirtbridge.reporting import Result

Outcome = TypeVar("Outcome", bound="Result")

_PANEL = "Results"

ReportOption = Annotated[File, output_option(_PANEL, "--report", "Write the full report, as one HTML page.")]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, not as a summary.", rich_help_panel=_PANEL)
]


def deliver(
    work: Callable[[], Outcome],
    *,
    report: Path | None = None,
    json: bool = False,
    output: Path | None = None,
    private: Callable[[Outcome], str | None] | None = None,
) -> Outcome:
    """Do the work, then print and write its result. A failed check exits with 1.

    What `private` says follows the summary, and stays out of the report and the JSON, which get handed on.
    """
    from pyirtbridge.io import is_standard_output, write_table, writer_for

    piped = output is not None and is_standard_output(output)
    if piped and json:
        raise InputError("--json and --output - both need standard output. Give --output a file.")
    if output:
        writer_for(output)

    result = work()
    typer.echo(result.to_json().rstrip() if json else result.summary(), err=piped)
    if private and not json and (remark := private(result)):
        typer.echo(f"\n{remark}", err=piped)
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
